"""An export's facts, sorted by patient.

An export lists resources by type, so one patient's are spread over all its files. Workers turn
blocks of lines into facts, which wait on disk in shards by patient.
"""

import io
import json
import pickle
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from feature_catalogue import BedsideError
from feature_catalogue.scratch import scratch_folder
from fhir_mapping.bulk.losses import NOBODY
from fhir_mapping.bulk.survey import Survey
from fhir_mapping.bulk.tasks import in_turn, without_cycle_collection
from fhir_mapping.chart import DEATH
from fhir_mapping.datatypes.elements import Json, address
from fhir_mapping.mapper import drugs_named
from fhir_mapping.mapper.completeness import types_meant
from fhir_mapping.mapper.resource import contained, needs_patient, read_resource
from fhir_mapping.records.gathered import Gap, Gathered
from fhir_mapping.records.site_mapping import SiteMapping
from fhir_mapping.records.versions import is_retracted, version_of
from fhir_mapping.records.vocabulary import vocabulary
from fhir_mapping.resources import DRUG, RESOURCE_TYPES, patient_of
from fhir_mapping.sources.files import ndjson
from fhir_mapping.sources.files.folders import Folder, open_folder
from fhir_mapping.sources.files.inventory import Inventory

_SHARD_BYTES = 32 << 20  # of NDJSON
_FEWEST_SHARDS = 8
_UNWRITTEN_BYTES = 8 << 20
_GZIP_RATIO = 15
_DECIDE_A_ROW = ("ventilated", DEATH)


@contextmanager
def by_shard(
    path: Path,
    executor: Executor,
    mapping: SiteMapping,
    progress: Callable[[int], object],
    sorter: type["Sorter"],
) -> Iterator[tuple[Folder, Survey, list[Path]]]:
    """Reads all the files, and leaves what the sorter keeps of each patient in one shard."""
    survey = Survey()
    met = survey.inventory
    with open_folder(path) as folder, scratch_folder() as scratch:
        size = sum(f.size * (_GZIP_RATIO if f.name.endswith(".gz") else 1) for f in folder.files)
        count = max(_FEWEST_SHARDS, size // _SHARD_BYTES)
        sort = partial(_sort_block, sorter, mapping, count, datetime.now(UTC).isoformat())
        writer = _ShardWriter(scratch)
        for shards, surveyed in in_turn(executor, sort, _blocks(folder, met)):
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


def _blocks(folder: Folder, met: Inventory) -> Iterator[ndjson.Block]:
    for file in folder.files:
        if (documents := met.documents(file, folder)) is None:
            yield from ndjson.blocks(file)
        else:
            lines = "".join(f"{json.dumps(document)}\n" for document in documents)
            yield ndjson.Block(file.name, 1, lines.encode())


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


@without_cycle_collection()
def _sort_block(
    kind: type[Sorter], mapping: SiteMapping, count: int, now: str, block: ndjson.Block
) -> tuple[dict[int, bytes], Survey]:
    sorter = kind(block.file, mapping, now)
    sorter.read(block)
    shards: dict[int, dict[str, object]] = defaultdict(dict)
    for patient, kept in sorter.kept():
        number = zlib.crc32(patient.encode(errors="replace")) % count
        shards[number][patient] = kept
        if named := drugs_named(sorter.by_patient[patient]):
            sorter.survey.drugs_named[number] |= named
    return {number: pickle.dumps(kept) for number, kept in shards.items()}, sorter.survey
