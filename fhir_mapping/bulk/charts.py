"""Every chart of a Bulk Data export, in bounded memory and on any executor.

An export lists resources by type, so one patient's are spread over all its files. Workers turn
blocks of lines into facts, which wait on disk in shards by patient. Then each shard becomes charts.
Tasks carry their own data, so a cluster's workers need no access to the files.
"""

import gc
import io
import json
import pickle
import zlib
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from feature_catalogue import BedsideError
from feature_catalogue.scratch import scratch_folder
from feature_catalogue.studies.disease import Disease
from fhir_mapping.bulk.losses import (
    NOBODY,
    hollow_files,
    incomplete,
    misfiled,
    passed_over,
    too_many,
)
from fhir_mapping.bulk.survey import Survey
from fhir_mapping.chart import DEATH, DRUGS, Chart, Record
from fhir_mapping.datatypes.elements import Json, address
from fhir_mapping.mapper import assemble, drugs_named
from fhir_mapping.mapper.completeness import Absent, Unread, parts_in, types_meant
from fhir_mapping.mapper.resource import contained, needs_patient, read_resource
from fhir_mapping.records.gathered import Gap, Gathered
from fhir_mapping.records.site_mapping import STANDARD, SiteMapping
from fhir_mapping.records.versions import Version, is_retracted, version_of
from fhir_mapping.records.vocabulary import vocabulary
from fhir_mapping.resources import ANY_TYPE, DRUG, OPTIONAL_TYPES, RESOURCE_TYPES, patient_of
from fhir_mapping.sources.files import ndjson
from fhir_mapping.sources.files.folders import Folder, open_folder
from fhir_mapping.sources.files.inventory import Inventory
from fhir_mapping.sources.files.references import MERGED

T = TypeVar("T")
U = TypeVar("U")

TASKS_IN_FLIGHT = 16
_SHARD_BYTES = 32 << 20  # of NDJSON
_FEWEST_SHARDS = 8
_UNWRITTEN_BYTES = 8 << 20
_GZIP_RATIO = 15
_PATIENTS_PER_DAMAGED = 20
_LINES_PER_UNOWNED = 1000
_CAUSES_NAMED = 3
_DECIDE_A_ROW = ("ventilated", DEATH)
_NO_PATIENT = Unread(("Patient",), "Some records refer to an id that no Patient resource has.")


@dataclass(frozen=True)
class Amendments:
    """What only the whole export shows about a patient's facts."""

    types: tuple[str, ...]  # those that the work depends on
    absent: list[Unread]
    split: set[str]
    revised: dict[str, set[Version]]
    mapping: SiteMapping

    @cached_property
    def diseases(self) -> tuple[Disease, ...]:
        return tuple(vocabulary(self.mapping).diseases.values())


@dataclass(frozen=True)
class Export:
    survey: Survey
    lacking: list[Unread]
    made: datetime | None  # by its manifest
    amendments: Amendments
    shards: list[Path]
    executor: Executor

    def require_whole(self) -> None:
        _refuse(self.lacking, self.amendments.types)

    def map(
        self, work: Callable[[Chart], T], wanted: Callable[[Gathered], bool] | None = None
    ) -> Iterator[T]:
        """The result of a picklable function on each chart. Raises if many charts are damaged.

        The chart of a patient who is not `wanted` has its failures, but no records or visits.
        """
        drugs = defaultdict(list)
        for record in self.survey.drugs.current().series[DRUGS]:
            drugs[record.source].append(record)
        named = self.survey.drugs_named
        contents = (
            (shard.read_bytes(), {each: drugs[each] for each in named[int(shard.name)]})
            for shard in self.shards
        )
        task = partial(_work_on_shard, work, wanted, self.amendments)
        patients, damage = 0, []
        for results, reasons in _in_turn(self.executor, task, contents):
            patients += len(results)
            damage += reasons
            yield from results
        if too_many(len(damage), patients, _PATIENTS_PER_DAMAGED):
            raise incomplete(
                f"{len(damage):,} of its {patients:,} patients have a record that cannot be used."
                + (self.survey.first_fault() or f" {damage[0]}")
            )


@contextmanager
def open_export(
    path: Path,
    executor: Executor,
    mapping: SiteMapping = STANDARD,
    progress: Callable[[int], object] = lambda lines: None,
    needs: tuple[str, ...] = (),
    outcome_only: tuple[str, ...] = (),
    optional: tuple[str, ...] = (),
) -> Iterator[Export]:
    """Reads all the files, and refuses an export that lacks records of a type that work `needs`.

    Observations and the `optional` types must be whole too, if there are any. The types in
    `outcome_only` matter only once there is an outcome to give: see `require_whole`. `progress` is
    told the lines read so far.
    """
    types = ("Patient", "Observation", *needs, *outcome_only)
    with by_shard(path, executor, mapping, progress, Sorter) as (folder, survey, shards):
        met = survey.inventory
        lacking = met.unread(folder, (*needs, *outcome_only))
        lacking += [*hollow_files(folder, met), *passed_over(outcome_only, folder, met)]
        _refuse(lacking, [*optional, *(type for type in types if type not in outcome_only)])
        if too_many(survey.unowned, met.lines.total(), _LINES_PER_UNOWNED):
            raise incomplete(
                f"{survey.unowned:,} records name no patient by id.{survey.first_fault()}"
            )
        expected = [type for type in ANY_TYPE if type not in OPTIONAL_TYPES]
        absent = [each for each in met.unread(folder, expected) if each not in lacking]
        absent += [
            Absent((type,), f"The export has no {type} records.")
            for type in ("MedicationRequest", "Immunization")  # most EHRs have no statements
            if type not in met.held_types
        ]
        amendments = Amendments(types, absent, survey.split_by_a_merge(), survey.revised(), mapping)
        yield Export(survey, lacking, folder.export_time(), amendments, shards, executor)


@contextmanager
def by_shard(
    path: Path,
    executor: Executor,
    mapping: SiteMapping,
    progress: Callable[[int], object],
    sorter: type["Sorter"],
) -> Iterator[tuple[Folder, Survey, list[Path]]]:
    """Reads all the files, and leaves what the sorter keeps of each patient in one shard."""
    _reuse_large_buffers()
    survey = Survey()
    met = survey.inventory
    with open_folder(path) as folder, scratch_folder() as scratch:
        size = sum(f.size * (_GZIP_RATIO if f.name.endswith(".gz") else 1) for f in folder.files)
        count = max(_FEWEST_SHARDS, size // _SHARD_BYTES)
        sort = partial(_sort_block, sorter, mapping, count, datetime.now(UTC).isoformat())
        writer = _ShardWriter(scratch)
        for shards, surveyed in _in_turn(executor, sort, _blocks(folder, met)):
            survey.merge(surveyed)
            progress(met.lines.total())
            writer.add(shards)
        writer.flush()
        if not any("Patient" in held for held in met.types.values()):
            fault = met.first_fault(folder) or survey.first_fault()
            raise BedsideError(f"{path} holds no FHIR Patient resource.{fault}")
        yield folder, survey, sorted(scratch.iterdir())


class _ShardWriter:
    """Appends in batches, since each block may have a little for every one of many shards."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._size = folder, 0
        self._waiting: dict[int, list[bytes]] = defaultdict(list)

    def add(self, shards: Mapping[int, bytes]) -> None:
        for number, content in shards.items():
            self._waiting[number].append(content)
            self._size += len(content)
        if self._size > _UNWRITTEN_BYTES:
            self.flush()

    def flush(self) -> None:
        for number, contents in self._waiting.items():
            with (self._folder / str(number)).open("ab") as shard:
                shard.writelines(contents)
        self._waiting.clear()
        self._size = 0


def shard_parts(content: bytes) -> Iterator[tuple[str, Any]]:
    """What was kept of each patient, block by block.

    The pickles are this run's own, from a folder that only its user can open.
    """
    stream = io.BytesIO(content)
    while stream.tell() < len(content):
        yield from pickle.load(stream).items()


def _refuse(lacking: list[Unread], types: Collection[str]) -> None:
    reasons = [each.reason for each in lacking if any(type in types for type in each.types)]
    if reasons:
        raise incomplete(" ".join(list(dict.fromkeys(reasons))[:_CAUSES_NAMED]))


def _blocks(folder: Folder, met: Inventory) -> Iterator[ndjson.Block]:
    for file in folder.files:
        if (documents := met.documents(file, folder)) is None:
            yield from ndjson.blocks(file)
        else:
            lines = "".join(f"{json.dumps(document)}\n" for document in documents)
            yield ndjson.Block(file.name, 1, lines.encode())


def _in_turn(executor: Executor, task: Callable[[T], U], inputs: Iterable[T]) -> Iterator[U]:
    """Like `Executor.map`, which would take in every input at once."""
    waiting: deque[Future[U]] = deque()
    for each in inputs:
        waiting.append(executor.submit(task, each))
        if len(waiting) == TASKS_IN_FLIGHT:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """Records are many small objects with no cycles, which the collector would keep scanning."""
    gc.disable()
    try:
        yield
    finally:
        # Counts what is still alive as old, which is scanned far less often.
        gc.freeze()
        gc.unfreeze()
        gc.enable()


@cache
def _reuse_large_buffers() -> None:
    """Saves asking the system for fresh pages for every copy of every block.

    glibc keeps freed memory up to twice the largest buffer yet freed: see M_MMAP_THRESHOLD in
    mallopt(3). This one is never touched, so it takes no memory.
    """
    bytes(4 * ndjson.BLOCK_BYTES)


class Sorter:
    """Turns one block's lines into facts by patient."""

    def __init__(self, file: str, mapping: SiteMapping, now: str) -> None:
        self.survey = Survey()
        self.by_patient: dict[str, Gathered] = defaultdict(Gathered)
        self._file, self._words, self._now = file, vocabulary(mapping), now
        self._deciding = {*_DECIDE_A_ROW, *self._words.diseases}

    def read(self, block: ndjson.Block) -> None:
        met, lines = self.survey.inventory, 0
        types = met.types[self._file]
        for number, line in enumerate(io.BytesIO(block.content), block.first_line):
            if line.isspace():
                continue
            lines += 1
            if (document := ndjson.parse_line(line)) is None:
                sound = self._take_malformed(line, number)
            elif (type := str(document["resourceType"])) in ("Bundle", "OperationOutcome"):
                sound = False not in list(map(self._take, met.held(self._file, document)))
            else:
                types.add(type)
                is_read = type in RESOURCE_TYPES or "contained" in document or types_meant(type)
                sound = not is_read or self._take(document)
            if not sound:
                self.survey.add_fault(self._file, number)
        met.lines[self._file] = lines
        for gathered in self.by_patient.values():
            self._note_versions(gathered)

    def gaps_of(self, owner: str) -> Counter[Gap]:
        """Where to count what cannot be mapped of a patient's records, or of a Medication."""
        return self.survey.gaps

    def kept(self) -> Iterable[tuple[str, object]]:
        return self.by_patient.items()

    def _note_versions(self, gathered: Gathered) -> None:
        for layer in (gathered, *gathered.rivals):
            if not layer.visits and self._deciding.isdisjoint(layer.series):
                continue
            sources = [r.source for name in self._deciding for r in layer.series.get(name, ())]
            sources += [visit.source for visit in layer.visits if visit.kind == "inpatient"]
            for source in sources:
                if version := layer.versions.get(source):
                    self.survey.versions[source].add(version)

    def _take(self, resource: Json) -> bool:
        """False if it is malformed, or its patient is not named."""
        patient = patient_of(resource)
        if resource.get("resourceType") == DRUG:
            gaps = self.gaps_of(address(resource))
            return read_resource(resource, self._words, self.survey.drugs, gaps)
        if "contained" in resource:
            for each in contained(resource):
                if patient_of(each) not in (patient, None):
                    self._take(each)
        gaps = self.gaps_of(patient or NOBODY)
        if patient:
            self.survey.see(resource, patient, self._now)
            return read_resource(resource, self._words, self.by_patient[patient], gaps)
        if needs_patient(resource):
            self.survey.unowned += 1
            read_resource(resource, self._words, self.by_patient[NOBODY], gaps)
            return False
        if is_retracted(resource) and "resourceType" in resource and address(resource):
            self.survey.versions[address(resource)].add(version_of(resource))
        return True

    def _take_malformed(self, line: bytes, number: int) -> bool:
        unread = ndjson.unread_line(line, self._file, number)
        # After a last line that is cut short, any number of records may be lost.
        ends = line.endswith(b"\n")
        if ends and (patients := ndjson.patients_on(line)):
            for patient in patients:
                self.by_patient[patient].failures += unread.failures(faulty=True)
        elif ends and unread.types in (("Observation",), ("Patient",)):
            self.survey.unowned += 1
        else:
            self.survey.inventory.fault(self._file, *unread)
        return False


@_without_cycle_collection()
def _sort_block(
    kind: type[Sorter], mapping: SiteMapping, count: int, now: str, block: ndjson.Block
) -> tuple[dict[int, bytes], Survey]:
    _reuse_large_buffers()
    sorter = kind(block.file, mapping, now)
    sorter.read(block)
    shards: dict[int, dict[str, object]] = defaultdict(dict)
    for patient, kept in sorter.kept():
        number = zlib.crc32(patient.encode(errors="replace")) % count
        shards[number][patient] = kept
        if named := drugs_named(sorter.by_patient[patient]):
            sorter.survey.drugs_named[number] |= named
    return {number: pickle.dumps(kept) for number, kept in shards.items()}, sorter.survey


@_without_cycle_collection()
def _work_on_shard(
    work: Callable[[Chart], T],
    wanted: Callable[[Gathered], bool] | None,
    amendments: Amendments,
    shard: tuple[bytes, Mapping[str, list[Record]]],
) -> tuple[list[T], list[str]]:
    """The results, and what is wrong with each damaged chart."""
    by_patient: dict[str, Gathered] = defaultdict(Gathered)
    content, drugs = shard
    for patient, gathered in shard_parts(content):
        by_patient[patient].merge(gathered)
    results, damage = [], []
    parts = parts_in(amendments.types)
    for patient, gathered in by_patient.items():
        gathered.series[DRUGS] = [each for name in drugs_named(gathered) for each in drugs[name]]
        chart = _chart(patient, gathered, amendments, wanted)
        if patient != NOBODY:
            results.append(work(chart))
            damage += [f.reason for f in chart.failures if f.faulty and f.part in parts][:1]
    return results, damage


def _chart(
    patient: str,
    gathered: Gathered,
    amendments: Amendments,
    wanted: Callable[[Gathered], bool] | None,
) -> Chart:
    for layer in (gathered, *gathered.rivals):
        for source in layer.versions.keys() & amendments.revised.keys():
            for version in amendments.revised[source]:
                gathered.for_version(source, version, apart=True)
    unread = [*amendments.absent, MERGED] if patient in amendments.split else amendments.absent
    gathered = gathered.current()
    if gathered.banner and wanted and not wanted(gathered):
        gathered = Gathered(gathered.banner, failures=gathered.failures)
    chart = assemble(patient, gathered, [failure for each in unread for failure in each.failures()])
    chart = replace(chart, diseases=amendments.diseases)
    if gathered.banner:
        return chart
    # Work on measurements alone is not changed by a finding that has gone astray.
    for study in amendments.mapping.studies:
        if cause := misfiled(chart, study):
            raise incomplete(cause)
    return replace(chart, failures=(*chart.failures, *_NO_PATIENT.failures(faulty=True)))
