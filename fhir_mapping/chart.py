"""A chart as Bedside keeps it: the dated records that bear on a feature, and the visits."""

from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo
from enum import StrEnum
from functools import cache
from operator import attrgetter
from typing import Literal, NamedTuple, Self, TypeVar

from pydantic import TypeAdapter

from feature_catalogue import Value

# Stand-ins that sort before and after every real time.
UNDATED = datetime(1800, 1, 1, tzinfo=UTC)
ONGOING = datetime(3000, 1, 1, tzinfo=UTC)

# Series that are no feature's.
DEATH = "death"
FIRST_CONDITION = "first_condition"  # shows that someone has taken a history
FIRST_UNCODED = "first_uncoded"  # a Condition in no code system that Bedside knows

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


@dataclass(frozen=True)
class Failure:
    """A part that was refused or cut short. What was read of it still counts."""

    part: Part
    reason: str
    withheld: bool = False  # the server answered, but said that it keeps some records back
    refused: bool = False  # the server will not do the search, so asking again changes nothing


class Record(NamedTuple):
    """What one resource says about one feature."""

    time: datetime  # from when it may be used
    value: Value | None  # in the catalogue's unit; None if it could not be read
    source: str = ""  # as "Condition/123"; empty for a resource with no id
    wording: str | None = None
    code: str | None = None
    note: str | None = None
    zoneless: bool = False  # a date alone, or a time with no zone; held as UTC
    began: datetime | None = None  # an onset before `time`
    ended: datetime | None = None
    encounter: str | None = None
    onset_only: bool = False  # a diagnosis that does not say when it was written down
    issued: datetime | None = None  # when the lab reported a sample taken at `time`

    @property
    def onset(self) -> datetime:
        return self.began or self.time

    def in_zone(self, zone: tzinfo | None) -> Self:
        return self._replace(time=self.time.replace(tzinfo=zone))


class Visit(NamedTuple):
    start: datetime
    end: datetime | None  # None while it is open
    kind: VisitKind | None  # None if its class could not be read
    source: str
    code: str  # its class
    zoneless: bool = False

    def in_zone(self, zone: tzinfo | None) -> Self:
        end = self.end and self.end.replace(tzinfo=zone)
        return self._replace(start=self.start.replace(tzinfo=zone), end=end)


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

    def as_of(self, at: datetime) -> Self:
        """The chart without what came after `at`. A date alone is read in the zone of `at`."""
        series = {name: _until(records, at, _TIME) for name, records in self.series.items()}
        return replace(self, series=series, visits=_until(self.visits, at, _START))

    def first_time(self) -> datetime | None:
        """When the earliest dated record or visit is from."""
        times = [record.time for records in self.series.values() for record in records]
        times += [visit.start for visit in self.visits]
        return min((time for time in times if time != UNDATED), default=None)

    def to_bytes(self) -> bytes:
        return _json().dump_json(self)

    @staticmethod
    def from_bytes(stored: bytes) -> "Chart":
        return _json().validate_json(stored)


@cache
def _json() -> TypeAdapter[Chart]:
    return TypeAdapter(Chart)


def _until(entries: list[Dated], at: datetime, time: Callable[[Dated], datetime]) -> list[Dated]:
    if any(map(_ZONELESS, entries)):
        moved = (entry.in_zone(at.tzinfo) if entry.zoneless else entry for entry in entries)
        entries = sorted(moved, key=time)
    return entries[: bisect_right(entries, at, key=time)]
