"""Every chart of a Bulk Data export, in bounded memory and on any executor."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from feature_catalogue.studies.disease import Disease
from fhir_mapping.bulk.losses import (
    NOBODY,
    hollow_files,
    incomplete,
    misfiled,
    passed_over,
    too_many,
)
from fhir_mapping.bulk.shards import Sorter, by_shard, shard_parts
from fhir_mapping.bulk.survey import Survey
from fhir_mapping.bulk.tasks import in_turn, without_cycle_collection
from fhir_mapping.chart import DRUGS, Chart, Record
from fhir_mapping.mapper import assemble, drugs_named
from fhir_mapping.mapper.completeness import Absent, Unread, parts_in
from fhir_mapping.records.gathered import Gathered
from fhir_mapping.records.site_mapping import STANDARD, SiteMapping
from fhir_mapping.records.versions import Version
from fhir_mapping.records.vocabulary import vocabulary
from fhir_mapping.resources import ANY_TYPE, OPTIONAL_TYPES
from fhir_mapping.sources.files.references import MERGED

T = TypeVar("T")

_PATIENTS_PER_DAMAGED = 20
_LINES_PER_UNOWNED = 1000
_CAUSES_NAMED = 3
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
        for results, reasons in in_turn(self.executor, task, contents):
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


def _refuse(lacking: list[Unread], types: Collection[str]) -> None:
    reasons = [each.reason for each in lacking if any(type in types for type in each.types)]
    if reasons:
        raise incomplete(" ".join(list(dict.fromkeys(reasons))[:_CAUSES_NAMED]))


@without_cycle_collection()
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
