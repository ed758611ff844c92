"""What is stored of a launch, for one patient or for a ward.

A patient's launch is three records: itself, its chart, and the chart's summary. An edit reads the
summary, and writes only the launch, which is small.
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from secrets import token_urlsafe
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from fhir_mapping.chart import Chart
from patient_review.entries import Entries
from patient_review.last_good_chart import LastGoodChart
from patient_review.summary import ChartSummary
from webapp.runtime.current import current_models, current_secret, current_site, current_store
from webapp.runtime.errors import Refusal
from webapp.smart.handshake import Grant
from webapp.smart.scopes import allows
from webapp.store import Store

T = TypeVar("T")

_CHART, _SUMMARY = TypeAdapter(LastGoodChart), TypeAdapter(ChartSummary)


class EndedError(Refusal):
    def __init__(self) -> None:
        super().__init__(
            410,
            "This review has ended",
            "It was idle for too long, or your sign-in ran out, and Bedside no longer holds its "
            "data. Open Bedside again from the EHR.",
        )


class OtherVersionError(Refusal):
    """No kind of `EndedError`, since a ward goes on, and gives this as the fault of one row."""

    def __init__(self) -> None:
        super().__init__(
            410,
            "This review has ended",
            "Bedside was upgraded while it was open. Open Bedside again from the EHR.",
        )


@dataclass(frozen=True)
class IdleClock:
    """When a launch ends: with its keys in the store, so an ended review's data is gone."""

    store: Store
    keys: list[str]  # they live and end together
    idle_seconds: float
    sign_in_seconds: float  # how long the sign-in lasts from now, however much it is used

    @property
    def allowance(self) -> float:
        """The seconds that the launch would last if it were used now."""
        return min(self.idle_seconds, self.sign_in_seconds)

    def seconds_left(self) -> float:
        """0 once it has ended. Asking is not a use."""
        return max(0, min(self.store.seconds_left(self.keys[0]), self.sign_in_seconds))

    def restart(self) -> bool:
        """Counts a use. Gives False if the sign-in has run out, which ends the launch."""
        if (seconds := self.allowance) <= 0:
            self.stop()
            return False
        self.store.keep(self.keys, seconds)
        return True

    def stop(self) -> None:
        self.store.delete(*self.keys)


class BaseLaunch(Grant):
    """What both kinds of launch have."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)
    KIND: ClassVar[str]
    PAGE: ClassVar[str]  # its endpoint

    id: str

    @property
    def user(self) -> str | None:
        return self.identity.user

    @property
    def subject(self) -> str | None:
        return self.identity.subject

    @property
    def csrf_token(self) -> str:
        return current_secret().sign("csrf", self.id)

    @property
    def sign_in(self) -> "BaseLaunch":
        """The record that holds this one's tokens, and whose end is its own."""
        return self

    @property
    def clock(self) -> IdleClock:
        own, idle_seconds = self.sign_in, current_site().idle_minutes * 60
        return IdleClock(current_store(), own._keys(), idle_seconds, own._sign_in_seconds())

    @abstractmethod
    def time_to_read(self) -> datetime:
        """Now, unless the launch was made as of another time."""

    @classmethod
    def load(cls, launch_id: str) -> Self:
        return _parsed(_stored(f"{cls.KIND}:{launch_id}"), cls.model_validate_json)

    def change(self, changes: Callable[[Self], dict[str, Any]]) -> Self:
        """Applies `changes` to the launch as it is stored now, atomically."""
        launch = self

        def changed(stored: bytes) -> bytes:
            nonlocal launch
            current = self.model_validate_json(stored)
            # A copy of this one, so that its summary is not read again.
            launch = self.model_copy(update=dict(current) | changes(current))
            return launch._as_bytes()

        _present(current_store().update(f"{self.KIND}:{self.id}", changed))
        return launch

    @abstractmethod
    def _keys(self) -> list[str]:
        """All that ends with it, its own first."""

    def _sign_in_seconds(self) -> float:
        if self.access is None:
            return math.inf
        if self.ehr is None:  # taken off the list since the launch began
            return 0
        return math.inf if self.access.refresh_token else self.access.seconds_left

    def _as_bytes(self) -> bytes:
        return self.model_dump_json(exclude_defaults=True).encode()


class Launch(BaseLaunch):
    """One patient's. A row of a ward has no token of its own, so nothing is saved from it."""

    KIND = "launch"
    PAGE = "review.show"

    patient_id: str
    at_is_fixed: bool = False
    entries: Entries = Field(default_factory=Entries)
    ward_id: str | None = None

    @cached_property
    def summary(self) -> ChartSummary:
        return _parsed(self._stored_summary, _SUMMARY.validate_json)

    @cached_property
    def _stored_summary(self) -> bytes:
        return _stored(_Keys.of(self.id).summary)

    @property
    def content(self) -> bytes:
        """All that its review is made from, whatever has been stored since."""
        return self._as_bytes() + self._stored_summary

    @property
    def at(self) -> datetime:
        return self.summary.latest.at

    @property
    def sign_in(self) -> BaseLaunch:
        return Ward.load(self.ward_id) if self.ward_id else self

    def time_to_read(self) -> datetime:
        return self.at if self.at_is_fixed else now()

    def last_good_chart(self) -> LastGoodChart:
        """As it is stored now."""
        return _parsed(_stored(_Keys.of(self.id).chart), _CHART.validate_json)

    def allows(self, resource: str, letters: str) -> bool:
        """Whether the EHR granted these permissions, out of "cruds", on a resource type."""
        return self.access is not None and allows(self.access.scopes, resource, letters)

    @classmethod
    def create(cls, grant: Grant, chart: Chart, at: datetime, at_is_fixed: bool) -> Self:
        launch = cls(**dict(grant), id=token_urlsafe(18), at_is_fixed=at_is_fixed)
        launch._add(chart, at, launch.clock.allowance)
        return launch

    def replace_chart(self, held: LastGoodChart) -> "Launch":
        # Updates, not puts: a launch that ended during the read must not get its chart back.
        store, keys, (chart, summary) = current_store(), _Keys.of(self.id), _as_records(held)
        _present(store.update(keys.chart, lambda _: chart))
        _present(store.update(keys.summary, lambda _: summary))
        return self.load(self.id)

    def _add(self, chart: Chart, at: datetime, seconds: float) -> bool:
        """False if it is there already. The launch goes last, so it is never found half made."""
        keys, (held, summary) = _Keys.of(self.id), _as_records(LastGoodChart(chart, at))
        records = {keys.summary: summary, keys.chart: held, keys.launch: self._as_bytes()}
        return all(current_store().add(key, value, seconds) for key, value in records.items())

    def _keys(self) -> list[str]:
        return [*_Keys.of(self.id)]


class Ward(BaseLaunch):
    """A launch with no patient. Each patient on its lists gets a numbered row."""

    KIND = "ward"
    PAGE = "ward.show"

    lists: dict[str, str]  # the address of each, by its name
    fixed_at: datetime | None = None
    size: int = 0  # how many rows there may be

    @property
    def board_key(self) -> str:
        return f"board:{self.id}"

    def time_to_read(self) -> datetime:
        return self.fixed_at or now()

    def row_id(self, number: int) -> str:
        return f"{self.id}.{number}"

    def row_key(self, number: int) -> str:
        """The key of a ward's row, as it was last worked out from its launch."""
        return f"row:{self.row_id(number)}"

    @classmethod
    def create(cls, grant: Grant, lists: dict[str, str], at: datetime | None) -> Self:
        ward = cls(**dict(grant), id=token_urlsafe(18), lists=lists, fixed_at=at)
        for key, value in zip(ward._keys(), (ward._as_bytes(), b"{}"), strict=True):
            current_store().put(key, value, ward.clock.allowance)
        return ward

    def add_row(self, number: int, chart: Chart, at: datetime) -> bool:
        """False if it is there already."""
        row = Launch(
            issuer=self.issuer,
            identity=self.identity,
            patient_id=chart.patient_id,
            id=self.row_id(number),
            at_is_fixed=self.fixed_at is not None,
            ward_id=self.id,
        )
        clock = self.clock
        is_new = row._add(chart, at, clock.idle_seconds)
        current_store().add(self.row_key(number), b"", clock.idle_seconds)
        # Asked afterwards, so that a ward that ended meanwhile takes this row with it.
        current_store().keep(self._row_keys(number), current_store().seconds_left(clock.keys[0]))
        return is_new

    def _keys(self) -> list[str]:
        rows = (key for number in range(self.size) for key in self._row_keys(number))
        return [f"ward:{self.id}", self.board_key, *rows]

    def _row_keys(self, number: int) -> list[str]:
        return [*_Keys.of(self.row_id(number)), self.row_key(number)]


class _Keys(NamedTuple):
    launch: str
    chart: str
    summary: str

    @classmethod
    def of(cls, launch_id: str) -> Self:
        return cls(*(f"{kind}:{launch_id}" for kind in cls._fields))


def now() -> datetime:
    return datetime.now().astimezone()


def summarize(held: LastGoodChart) -> ChartSummary:
    cards = (bundle.card for bundle in current_models().values())
    return ChartSummary.of(held.chart, held.at, cards).cautioned(held.cautions())


def _as_records(held: LastGoodChart) -> tuple[bytes, bytes]:
    return _CHART.dump_json(held), _SUMMARY.dump_json(summarize(held), exclude_defaults=True)


def _stored(key: str) -> bytes:
    return _present(current_store().get(key))


def _parsed(stored: bytes, parse: Callable[[bytes], T]) -> T:
    try:
        return parse(stored)
    except ValidationError:
        raise OtherVersionError from None


def _present(stored: bytes | None) -> bytes:
    if stored is None:
        raise EndedError
    return stored
