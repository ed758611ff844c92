"""A chart's episodes in a study as rows to validate or train on, or why each is left out."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from feature_catalogue import ADULT_AGE, CATALOGUE, Snapshot, Status, Value
from feature_catalogue.phrases import listed
from feature_catalogue.studies import Study
from feature_catalogue.studies.disease import CURRENT, Disease
from fhir_mapping.bulk.charts import Export
from fhir_mapping.bulk.losses import incomplete, is_damaged, may_enter, may_have_event, too_many
from fhir_mapping.bulk.outcomes import death_of, outcome
from fhir_mapping.chart import ONGOING, ORDERS, UNDATED, Chart, Record
from fhir_mapping.mapper.completeness import parts_in
from fhir_mapping.records.gathered import Gathered
from fhir_mapping.rules.disease import EPISODE
from fhir_mapping.rules.person import adult_from
from fhir_mapping.rules.stays import ARRIVAL_WINDOW, Stay, hospital_stays
from fhir_mapping.snapshot import snapshot

# An outcome in hospital is given this long, so that the longest stays are not the ones missed.
LONG_STAY = timedelta(days=90)
_EVENTS_PER_LOST_OUTCOME = 10
_DATES = " Dates must be written as FHIR's are, such as 2021-03-04."
_MAPPING = " Map the encounter classes and the codes for ventilation that your site uses."
# A disease and ventilation decide who is in the cohort, and have rules of their own.
_FINDINGS = {
    name
    for name, feature in CATALOGUE.items()
    if feature.type == "boolean" and feature.kind != "disease" and name != "ventilated"
}


class LeftOut(StrEnum):
    NO_DISEASE = "patients with no positive test or diagnosis"
    NO_STAY = "patients with no admission"
    UNDATED = "patients whose {entry} has no date"
    UNDATED_STAY = "patients with a stay that has no date"
    LOST_OUTCOME = (
        "patients with {entry} whose outcome may be lost with a malformed or missing record"
    )
    DAMAGED = "other patients with a malformed record, or no Patient resource"
    MERGED = "patients whose records are split by a merge"
    VAGUE = "episodes that are dated only to a month or a year"
    BEFORE = "episodes before --since"
    AFTER = "episodes after --until"
    TOO_RECENT = "episodes {recent} under {days} days before the export's end"
    NO_AGE = "episodes at an unknown age"
    CHILD = "episodes in children"
    RECORDED_LATE = "episodes first recorded over 14 days after they began"
    OTHER_STAY = "stays with no current {entry} on record by then"
    NOT_ADMITTED = "episodes with no admission"
    IN_HOSPITAL = "episodes first recorded over 24 hours into a stay"
    ADMITTED = "episodes in patients who were already in hospital"
    NO_DISCHARGE = "episodes whose stay had no recorded end by the export's"
    DIED_IN_HOSPITAL = "stays that ended in death"
    UNDATED_OUTCOME = "episodes whose {events} is in doubt, as for want of a date or a code"
    DIED_BEFORE = "episodes recorded after death"
    VENTILATED = "episodes in patients who were already ventilated"

    def worded(self, study: Study) -> str:
        return self.format(
            entry=study.disease.label if study.disease else "a hospital stay",
            recent="discharged" if study.start == "discharge" else "that began",
            days=(study.span or LONG_STAY).days,
            events=listed(study.events, "or"),
        )


_NOT_ASKED_FOR = (
    *(LeftOut.BEFORE, LeftOut.AFTER, LeftOut.TOO_RECENT),
    *(LeftOut.CHILD, LeftOut.NOT_ADMITTED),
)


class Row(NamedTuple):
    patient: str
    at: datetime
    values: tuple[Value | None, ...]  # in the order of the study's catalogue
    statuses: tuple[Status, ...]
    synthetic: bool
    outcome: int


def episode_types(study: Study) -> tuple[str, ...]:
    """Without these, a diagnosis or a stay could pass unseen."""
    return ("Condition", "Encounter") if study.disease else ("Encounter",)


def outcome_types(study: Study) -> tuple[str, ...]:
    """Without these, a ventilation could: as an event, or as a reason to leave out an admission."""
    return ("Procedure",) if "ventilation" in study.events or study.start == "admission" else ()


@dataclass(frozen=True)
class Criteria:
    study: Study
    export_end: datetime
    since: date = date.min
    until: date = date.max
    windows: Mapping[str, timedelta] = field(default_factory=dict)

    def needs_records(self, gathered: Gathered) -> bool:
        """If not, `rows` leaves the patient out, for a reason that only the failures decide."""
        return may_enter(gathered, self.study)

    def rows(self, chart: Chart) -> list[Row | LeftOut]:
        study, disease = self.study, self.study.disease
        enters = may_enter(chart, study)
        deciding = parts_in(("Patient", "Encounter", *outcome_types(study)))
        if is_damaged(chart):
            lost = enters and (is_damaged(chart, deciding) or may_have_event(chart, study))
            return [LeftOut.LOST_OUTCOME if lost else LeftOut.DAMAGED]
        if any(failure.part in deciding for failure in chart.failures):
            return [LeftOut.MERGED]
        if not enters:
            return [LeftOut.NO_DISEASE if disease else LeftOut.NO_STAY]
        if disease and (study.start == "diagnosis" or not self._by_stay):
            return list(self._episodes(chart, disease)) or [LeftOut.UNDATED]
        return list(self._stays(chart)) or [LeftOut.NO_STAY]

    @property
    def _by_stay(self) -> bool:
        """Whether each stay is a row. An acute disease has one admission for each episode."""
        disease = self.study.disease
        return disease is None or disease.is_chronic or self.study.start == "discharge"

    def _episodes(self, chart: Chart, disease: Disease) -> Iterator[Row | LeftOut]:
        firsts = list(_first_evidence(chart.series[disease.series]))
        for first in firsts[:1] if disease.is_chronic else firsts:
            index = first.time
            if reason := LeftOut.VAGUE if first.when.vague else self._not_asked_for(chart, index):
                yield reason
                continue
            whole = chart.as_of(self.export_end.astimezone(index.tzinfo))
            if self.study.start == "diagnosis":
                yield self._row(whole, index, index, None)
            elif stay := _stay_for(self._admissions(whole), index):
                yield self._on_admission(whole, stay, index)
            else:
                yield LeftOut.NOT_ADMITTED

    def _stays(self, chart: Chart) -> Iterator[Row | LeftOut]:
        admitted = [visit for visit in chart.visits if visit.kind == "inpatient"]
        dated = [visit for visit in admitted if visit.start != UNDATED]
        yield from (LeftOut.VAGUE for visit in dated if visit.vague)
        yield from [LeftOut.UNDATED_STAY] if len(dated) < len(admitted) else []
        yield from (LeftOut.TOO_RECENT for visit in dated[-1:] if visit.start > self.export_end)
        zone = dated[0].start.tzinfo if dated else None
        whole = chart.as_of(self.export_end.astimezone(zone))
        for stay in self._admissions(whole):
            if self.study.start == "admission":
                reason = self._not_asked_for(whole, stay.start)
                yield reason or self._on_admission(whole, stay, stay.start)
            else:
                yield self._on_discharge(whole, stay)

    def _admissions(self, chart: Chart) -> list[Stay]:
        stays = hospital_stays(chart.visits, self.export_end)
        return [stay for stay in stays if stay.first("inpatient")]

    def _not_asked_for(self, chart: Chart, index: datetime) -> LeftOut | None:
        if index.date() < self.since:
            return LeftOut.BEFORE
        if index.date() > self.until:
            return LeftOut.AFTER
        # Whatever its outcome: keeping only those with an early event would inflate the rate.
        if index + (self.study.span or LONG_STAY) > self.export_end:
            return LeftOut.TOO_RECENT
        # Quicker than a snapshot, which decides for those near their birthday.
        if (grown := adult_from(chart)) and index + LONG_STAY < grown:
            return LeftOut.CHILD
        return None

    def _on_admission(self, chart: Chart, stay: Stay, index: datetime) -> Row | LeftOut:
        span, over = self.study.span, stay.is_closed and stay.end <= self.export_end
        if not over and (span is None or "admission" in self.study.events):
            return LeftOut.NO_DISCHARGE
        if span and stay.start + span > self.export_end:
            return LeftOut.TOO_RECENT
        at = min(stay.start + ARRIVAL_WINDOW, stay.end if over else ONGOING)
        return LeftOut.IN_HOSPITAL if index > at else self._row(chart, stay.start, at, stay)

    def _on_discharge(self, chart: Chart, stay: Stay) -> Row | LeftOut:
        if (left := stay.discharge) is None:
            return LeftOut.NO_DISCHARGE
        if reason := self._not_asked_for(chart, left):
            return reason
        if (death := death_of(chart)) and death.time <= left:
            if death.time != UNDATED and (death.when.end <= left or not death.when.vague):
                return LeftOut.DIED_IN_HOSPITAL
            if chart.visits[-1].start <= left:  # nothing shows that the patient left alive
                return LeftOut.UNDATED_OUTCOME
        return self._row(chart, left, left, stay)

    def _row(self, chart: Chart, start: datetime, at: datetime, stay: Stay | None) -> Row | LeftOut:
        """Followed up from `start`, with the values known by `at`."""
        found = snapshot(_as_known(chart, at), at, self.study.timing, self.windows)
        if reason := self._not_at_risk(found, death_of(chart), start):
            return reason
        if (event := outcome(self.study, chart, start, at, stay)) is None:
            return LeftOut.UNDATED_OUTCOME
        features = [found[name] for name in self.study.catalogue]
        values, statuses = tuple(f.value for f in features), tuple(f.status for f in features)
        return Row(chart.patient_id, at, values, statuses, chart.synthetic, int(event))

    def _not_at_risk(
        self, found: Snapshot, death: Record | None, start: datetime
    ) -> LeftOut | None:
        study, age = self.study, found["age"].value
        if age is None:
            return LeftOut.NO_AGE
        if float(age) < ADULT_AGE:
            return LeftOut.CHILD
        if study.disease and not found[study.disease.name].value:
            by_stay = self._by_stay and study.start != "diagnosis"
            return LeftOut.OTHER_STAY if by_stay else LeftOut.RECORDED_LATE
        if death and UNDATED < death.when.end < start:
            return LeftOut.DIED_BEFORE
        if study.start == "diagnosis" and "admission" in study.events and found.situation.admitted:
            return LeftOut.ADMITTED
        matters = study.start != "discharge" or "ventilation" in study.events
        return LeftOut.VENTILATED if matters and found["ventilated"].value else None


def check_outcomes(
    export: Export, study: Study, rows: list[Row], left_out: Counter[LeftOut]
) -> None:
    if rows:
        export.require_whole()
    elif left_out.keys() == {LeftOut.NO_DISEASE} and (absent := export.amendments.absent):
        label = study.disease and study.disease.label
        raise incomplete(f"No patient in it has {label}. {absent[0].reason}")
    dated = len(rows) + sum(left_out[reason] for reason in _NOT_ASKED_FOR)
    for undated in (LeftOut.UNDATED, LeftOut.UNDATED_STAY):
        if too_many(left_out[undated], dated, 1):
            raise incomplete(f"It has {left_out[undated]:,} {undated.worded(study)}.{_DATES}")
    # Events are rare, so a handful of patients left out could hold most of them.
    events = sum(row.outcome for row in rows)
    lost, in_doubt = left_out[LeftOut.LOST_OUTCOME], left_out[LeftOut.UNDATED_OUTCOME]
    if too_many(lost + in_doubt, events, _EVENTS_PER_LOST_OUTCOME):
        reason = LeftOut.LOST_OUTCOME if lost > in_doubt else LeftOut.UNDATED_OUTCOME
        hint = export.survey.first_fault() if lost > in_doubt else _DATES + _MAPPING
        counted = f"{left_out[reason]:,} {reason.worded(study)}"
        raise incomplete(f"Beside {events:,} events, it has {counted}.{hint}")


def _first_evidence(records: list[Record]) -> Iterator[Record]:
    """What brought each episode to light. A backdated onset cannot regroup what came before it."""
    dated = [record for record in records if record.value and record.time != UNDATED]
    days = [record.time for record in dated if not record.when.vague]
    over = UNDATED
    for record in dated:
        when = record.when
        dated_better = when.vague and any(when.start <= day <= when.end for day in days)
        if record.onset >= over and not dated_better:
            yield record
            old_news = record.time - record.onset > CURRENT
            over = (record.onset if old_news else record.time) + EPISODE


def _as_known(chart: Chart, at: datetime) -> Chart:
    """An export has hindsight. What it cannot show to have held at the time is unknown."""
    series = dict(chart.series)
    for name in _FINDINGS & series.keys():
        series[name] = [
            record._replace(value=None, ended=None, ended_by=None)
            if _in_doubt(record, at, CATALOGUE[name].kind == "history")
            else record
            for record in series[name]
        ]
    if ORDERS in series:
        series[ORDERS] = [
            each._replace(value=None) if each.time == UNDATED or each.when.end > at else each
            for each in series[ORDERS]
        ]
    return replace(chart, series=series, hindsight=True)


def _in_doubt(record: Record, at: datetime, history: bool) -> bool:
    """A symptom of that day came with the diagnosis. History of that day may have followed it."""
    if record.time == UNDATED:
        return not record.has_ended(at) or record.ended_by == ONGOING
    may_be_later = record.when.end > at and (history or record.when.vague)
    return may_be_later or record.ended_by == ONGOING


def _stay_for(admissions: list[Stay], index: datetime) -> Stay | None:
    """The first that was going on at diagnosis, or began while it was current."""
    latest = index + CURRENT
    return next((stay for stay in admissions if stay.end >= index and stay.start <= latest), None)
