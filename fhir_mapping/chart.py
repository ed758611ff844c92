"""A chart as Bedside keeps it: the dated records that bear on a feature, and the visits."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta, tzinfo
from enum import StrEnum
from operator import attrgetter
from typing import Any, Literal, NamedTuple, Self, TypeVar

from feature_catalogue import Value
from feature_catalogue.features import Bounds
from feature_catalogue.studies.disease import BUILT_IN, Disease
from feature_catalogue.values import Route
from fhir_mapping.datatypes.intervals import Interval

# Stand-ins that sort before and after every real time.
UNDATED = datetime(1800, 1, 1, tzinfo=UTC)
ONGOING = datetime(3000, 1, 1, tzinfo=UTC)
NO_DATE = Interval(UNDATED, UNDATED)

# Series that are no feature's.
DEATH = "death"
BED = "bed"  # where a stay was spent
SURGERY = "surgery"  # true for an operation, and false for critical care
FIRST_CONDITION = "first_condition"  # shows that someone has taken a history
UNCODED = "uncoded"  # Conditions in no code system that Bedside knows
ORDERS = "orders"  # of medicines, and the medicines that a patient reports
DRUGS = "drugs"  # the Medications that those refer to
UNCODED_VACCINES = "uncoded_vaccines"

VisitKind = Literal["inpatient", "emergency", "other"]

_TIME, _START, _ZONELESS = attrgetter("time"), attrgetter("start"), attrgetter("zoneless")


class Part(StrEnum):
    """A part of the chart that can fail to be read while the others succeed."""

    PATIENT = "patient"
    CONDITIONS = "conditions"
    ENCOUNTERS = "encounters"
    PROCEDURES = "procedures"
    VITALS = "vitals"
    LABS = "labs"
    SOCIAL = "social"
    MEDICINES = "medicines"
    REPORTED_MEDICINES = "reportedMedicines"
    VACCINES = "vaccines"


MEDICINE_PARTS = (Part.MEDICINES, Part.REPORTED_MEDICINES)
# A site need not grant or export these.
OPTIONAL_PARTS = frozenset({*MEDICINE_PARTS, Part.VACCINES})

PART_LABELS = {
    Part.PATIENT: "the patient's details",
    Part.CONDITIONS: "conditions",
    Part.ENCOUNTERS: "encounters",
    Part.PROCEDURES: "procedures",
    Part.VITALS: "vital signs",
    Part.LABS: "lab results",
    Part.SOCIAL: "social history",
    Part.MEDICINES: "medicines",
    Part.REPORTED_MEDICINES: "reported medicines",
    Part.VACCINES: "vaccines",
}


@dataclass(frozen=True)
class Failure:
    """A part that was refused or cut short. What was read of it still counts."""

    part: Part
    reason: str
    withheld: bool = False  # the server answered, but said that it keeps some records back
    refused: bool = False  # the server will not do the search, so asking again changes nothing
    faulty: bool = False  # a record arrived but cannot be used, which asking again will not mend


# The youngest and oldest that the patient can have been, in years.
Ages = tuple[float, float]


class Drug(NamedTuple):
    coded: bool = False  # in RxNorm
    codes: tuple[str, ...] = ()  # of the product and its ingredients
    ingredients: tuple[str, ...] = ()  # those that are in the tables
    route: Route | None = None  # where its code tells
    added: tuple[str, ...] = ()  # the features that the site counts it for
    removed: tuple[str, ...] = ()  # and those that it does not


class Order(NamedTuple):
    """What a record of a medicine says besides its times."""

    drug: Drug | None = None  # None if it is in another resource
    reference: str | None = None  # as "Medication/123"
    route: Route | None = None
    reported: bool = False  # taken down from the patient, so perhaps begun long before
    inpatient: bool = False
    for_home: bool = False
    may_have_run: timedelta | None = None  # at most, if it is over but does not say since when
    planned: bool = False  # `may_have_run` is the length that it was ordered for, not a guess
    occasional: bool = False  # taken as needed, or a short course that gives no end


class Record(NamedTuple):
    """What one resource says about one feature.

    There are millions in an export, so its three intervals are laid flat: `time` to `until`,
    `began` to `began_by`, and `ended` to `ended_by`. The second of each is None for an instant.
    """

    time: datetime  # from when it may be used
    value: Value | None  # in the catalogue's unit; None if it could not be read
    source: str = ""  # as "Condition/123"; empty for a resource with no id
    wording: str | None = None
    code: str | None = None
    note: str | None = None
    zoneless: bool = False  # none of its times has a zone; they are held as UTC
    until: datetime | None = None
    issued: datetime | None = None  # when the lab reported a sample taken at `time`
    bounds: Bounds | None = None  # of a result that is known only as a limit or a range
    standing: int = 0  # of a result: -1 if preliminary, 1 if corrected
    began: datetime | None = None  # a stated onset, which is no later than `time`
    began_by: datetime | None = None
    ended: datetime | None = None  # ONGOING if it is said to go on
    ended_by: datetime | None = None  # ONGOING if it is over, but nothing says since when
    encounter: str | None = None
    onset_only: bool = False  # a diagnosis that does not say when it was written down
    ages: tuple[Ages | None, Ages | None] | None = None  # at its onset and its end, for no dates
    reason: str | None = None  # why a patient was ventilated; see surgery.py
    order: Order | None = None

    @classmethod
    def dated(cls, when: Interval, value: Value | None, source: str = "", **more: Any) -> Self:
        return cls(when.start, value, source, zoneless=when.zoneless, until=when.until, **more)

    @property
    def when(self) -> Interval:
        return Interval(self.time, self.until or self.time, self.zoneless)

    @property
    def beginning(self) -> Interval:
        if self.began is None:
            return self.when
        return Interval(self.began, self.began_by or self.began, self.zoneless)

    @property
    def onset(self) -> datetime:
        """The earliest that it can have begun."""
        return self.began or self.time

    @property
    def states_onset(self) -> bool:
        return self.began is not None or self.onset_only

    @property
    def is_care(self) -> bool:
        """A procedure or a visit, which shows a condition without diagnosing it."""
        return self.source.startswith(("Procedure/", "Encounter/"))

    def has_ended(self, at: datetime) -> bool:
        """Whether it is over for certain. One whose end has no date counts as always over."""
        last = self.ended if self.ended_by in (None, ONGOING) else self.ended_by
        return last is not None and last <= at

    def in_zone(self, zone: tzinfo | None) -> Self:
        return _in_zone(self, zone)


class Visit(NamedTuple):
    start: datetime  # the earliest that it can have begun
    end: datetime | None  # the latest that it can have ended; None while it is open
    kind: VisitKind | None  # None if its class could not be read
    source: str
    code: str  # its class
    zoneless: bool = False  # neither end has a zone; they are held as UTC
    start_by: datetime | None = None  # the latest that it can have begun, unless that is `start`
    vague: bool = False  # one of its ends is not dated to a day

    @property
    def arrival(self) -> Interval:
        return Interval(self.start, self.start_by or self.start, self.zoneless)

    def in_zone(self, zone: tzinfo | None) -> Self:
        return _in_zone(self, zone)


def _in_zone(entry: Any, zone: tzinfo | None) -> Any:
    """A record or a visit that has no zone of its own, with its clock times read in this one."""
    if not entry.zoneless:
        return entry
    return entry._make(
        [
            each.replace(tzinfo=zone)
            if type(each) is datetime and UNDATED < each < ONGOING
            else each
            for each in entry
        ]
    )


Dated = TypeVar("Dated", Record, Visit)


@dataclass(frozen=True)
class Chart:
    patient_id: str
    name: str | None = None
    birth_date: str | None = None  # as FHIR writes it, so perhaps a year alone
    gender: str | None = None
    mrn: str | None = None
    synthetic: bool = False
    series: Mapping[str, list[Record]] = field(default_factory=dict)  # each oldest first
    visits: list[Visit] = field(default_factory=list)  # oldest first
    failures: tuple[Failure, ...] = ()
    skipped: tuple[str, ...] = ()  # single resources that could not be used, as sentences
    site_coded: frozenset[str] = frozenset()  # history that any type of resource may show here
    # The optional parts that the source does not offer, each with a sentence that says so.
    not_provided: Mapping[Part, str] = field(default_factory=dict)
    hindsight: bool = False  # it is from an export, made long after any time asked about
    diseases: tuple[Disease, ...] = BUILT_IN  # those that were looked for

    def as_of(self, at: datetime) -> Self:
        """The chart without what came after `at`. Records with no zone take that of `at`."""
        series = {name: _until(records, at, _TIME) for name, records in self.series.items()}
        return replace(self, series=series, visits=_until(self.visits, at, _START))

    def first_time(self) -> datetime | None:
        """When the earliest dated record or visit is from."""
        times = [record.time for records in self.series.values() for record in records]
        times += [visit.start for visit in self.visits]
        return min((time for time in times if time != UNDATED), default=None)


def between(records: list[Record], start: datetime, end: datetime) -> list[Record]:
    """Of a series, the records from `start` to `end`, both included."""
    return records[bisect_left(records, start, key=_TIME) : bisect_right(records, end, key=_TIME)]


def _until(entries: list[Dated], at: datetime, time: Callable[[Dated], datetime]) -> list[Dated]:
    if any(map(_ZONELESS, entries)):
        entries = sorted([entry.in_zone(at.tzinfo) for entry in entries], key=time)
    return entries[: bisect_right(entries, at, key=time)]
