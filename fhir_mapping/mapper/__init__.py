"""The one way from FHIR resources to a chart."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from operator import attrgetter

from fhir_mapping.chart import (
    DRUGS,
    FIRST_CONDITION,
    OPTIONAL_PARTS,
    ORDERS,
    UNDATED,
    Chart,
    Dated,
    Failure,
    Record,
    Visit,
)
from fhir_mapping.datatypes.elements import Json
from fhir_mapping.datatypes.intervals import Interval, interval
from fhir_mapping.mapper.dating import dated_by_age, dated_by_visit
from fhir_mapping.mapper.derived import with_derived
from fhir_mapping.mapper.resource import contained, read_resource, read_stray
from fhir_mapping.records.gathered import Banner, Gap, Gathered
from fhir_mapping.records.site_mapping import STANDARD, SiteMapping
from fhir_mapping.records.vocabulary import vocabulary
from fhir_mapping.resources import DRUG, patient_of

_SOURCE = attrgetter("source")


class ChartBuilder:
    """Maps resources as they arrive, in any order. Those of other patients are dropped."""

    def __init__(self, patient_id: str, mapping: SiteMapping = STANDARD) -> None:
        self.patient_id = patient_id
        self.gathered = Gathered()
        self._words = vocabulary(mapping)
        self._gaps: Counter[Gap] = Counter()

    def add(self, resource: Json) -> None:
        if not isinstance(resource, dict):
            return
        if patient_of(resource) == self.patient_id or resource.get("resourceType") == DRUG:
            read_resource(resource, self._words, self.gathered, self._gaps)
            return
        read_stray(resource, self._words, self.gathered)
        for each in contained(resource):
            if patient_of(each) == self.patient_id:
                read_resource(each, self._words, self.gathered, self._gaps)

    def build(self, failures: Iterable[Failure] = ()) -> Chart:
        chart = assemble(self.patient_id, self.gathered, failures)
        diseases = tuple(self._words.diseases.values())
        return replace(chart, site_coded=self._words.site_coded, diseases=diseases)


def build_chart(
    patient_id: str,
    resources: Iterable[Json],
    failures: Iterable[Failure] = (),
    mapping: SiteMapping = STANDARD,
) -> Chart:
    builder = ChartBuilder(patient_id, mapping)
    for resource in resources:
        builder.add(resource)
    return builder.build(failures)


def assemble(patient_id: str, gathered: Gathered, failures: Iterable[Failure] = ()) -> Chart:
    """Joins up a patient's facts. The result does not depend on their order."""
    gathered = gathered.current()
    visits = sorted(_once_each(gathered.visits), key=attrgetter("start", "source"))
    by_source = {visit.source: visit for visit in visits if visit.start != UNDATED}
    born = interval(gathered.banner and gathered.banner.birth_date)
    series = {
        name: sorted(_distinct(name, records, by_source, born), key=attrgetter("time", "source"))
        for name, records in sorted(with_derived(gathered.series, born).items())
        if records
    }
    if FIRST_CONDITION in series:
        del series[FIRST_CONDITION][1:]
    if drugs := series.pop(DRUGS, None):
        named = drugs_named(gathered)
        series |= {DRUGS: kept} if (kept := [e for e in drugs if e.source in named]) else {}
    failures = [*failures, *sorted(set(gathered.failures), key=str)]
    declined = [each for each in failures if each.refused and each.part in OPTIONAL_PARTS]
    skipped = sorted(Counter(gathered.skipped).items())
    return Chart(
        patient_id,
        *(gathered.banner or Banner()),
        series=series,
        visits=visits,
        failures=tuple(dict.fromkeys(each for each in failures if each not in declined)),
        not_provided={each.part: each.reason for each in declined},
        skipped=tuple(f"{what} were skipped: {count}." for what, count in skipped),
    )


def drugs_named(gathered: Gathered) -> set[str]:
    """The addresses of the Medications that any version of an order refers to."""
    return {
        each.order.reference
        for layer in (gathered, *gathered.rivals)
        for each in layer.series.get(ORDERS, ())
        if each.order and each.order.reference
    }


def _distinct(
    name: str, records: list[Record], visits: Mapping[str, Visit], born: Interval | None
) -> Iterable[Record]:
    return _once_each(
        [
            dated_by_visit(name, dated_by_age(record, born), visits.get(record.encounter or ""))
            if record.encounter or record.ages
            else record
            for record in records
        ]
    )


def _once_each(entries: list[Dated]) -> Iterable[Dated]:
    """Only those of one source can be the same, and sources are far quicker to compare."""
    return entries if len({*map(_SOURCE, entries)}) == len(entries) else dict.fromkeys(entries)
