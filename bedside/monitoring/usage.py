"""What the audit log says of each model's use, week by week.

A patient counts once in a week, by their first assessment, however often their chart was opened.
Memory grows with the days that the log covers, and not with its length.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from math import nan
from typing import NamedTuple

import numpy as np

from feature_catalogue import CATALOGUE, Feature, Status, Value
from modeling.bundle import Bundle
from modeling.evaluation.thresholds import AGE_BANDS, age_bands
from modeling.prediction.encoding import as_number
from webapp.audit.events import Event, Input

ASSESSMENTS = frozenset({"silent", "card", "list", "view"})
MOST_ROWS_A_DAY = 256  # enough to show any change worth a person's time
GROUPS = {
    "Age": [*AGE_BANDS, "Unknown"],
    "Sex": [*map(str.capitalize, CATALOGUE["sex"].choices), "Unknown"],
}
UNLOGGED = Input(Status.UNKNOWN)

Offer = tuple[float | None, dict[str, Input]]  # a patient's risk and inputs


class Kind(NamedTuple):
    """All that the report tells patients apart by."""

    age: str
    sex: str
    severe: bool | None  # None in format 1
    has_risk: bool
    flagged: bool | None  # None with no risk, or no threshold in the log


class Sample(NamedTuple):
    """A row for each patient, oldest first. NaN stands for what the log does not say."""

    days: np.ndarray  # ordinals
    risks: np.ndarray
    values: np.ndarray  # as charted, with a column for each input
    gaps: np.ndarray  # 1 where the chart gave no value, and 0 where it gave one

    def between(self, first_day: float, end_day: float) -> "Sample":
        rows = slice(*self.days.searchsorted([first_day, end_day]))
        return Sample(*(each[rows] for each in self))


@dataclass
class Week:
    uses: Counter[str] = field(default_factory=Counter)  # events, by action
    patients: Counter[Kind] = field(default_factory=Counter)
    edits: Counter[tuple[str, str]] = field(default_factory=Counter)  # by input, and what was done
    seen: set[tuple[str, ...]] = field(default_factory=set)
    without_inputs: set[tuple[str, str]] = field(default_factory=set)  # a card in format 1 has none


@dataclass
class Day:
    """Keeps every `step`th patient, so that a busy day is sampled evenly and in order."""

    patients: int = 0
    offered: int = 0
    step: int = 1
    rows: list[array | Offer] = field(default_factory=list)

    def pack(self, features: Sequence[Feature]) -> list[array]:
        """Most offers are dropped again, so they become numbers only when the day is over."""
        packed = [each if isinstance(each, array) else _row(features, *each) for each in self.rows]
        self.rows = [*packed]
        return packed


@dataclass
class Usage:
    bundle: Bundle
    weeks: dict[int, Week] = field(default_factory=dict)  # by their Monday's ordinal
    days: dict[int, Day] = field(default_factory=lambda: defaultdict(Day))  # by ordinal
    unrecorded: int = 0  # patients whose events, in format 1, hold no measurements
    _latest: Day = field(default_factory=Day)  # the only one that is not packed

    @cached_property
    def sample(self) -> Sample:
        days, features = sorted(self.days.items()), self.bundle.features
        numbers = np.repeat([number for number, _ in days], [len(day.rows) for _, day in days])
        rows = np.frombuffer(b"".join(row for _, day in days for row in day.pack(features)))
        rows = rows.reshape(-1, 1 + 2 * len(features))
        return Sample(numbers, rows[:, 0], rows[:, 1::2], rows[:, 2::2])

    @cached_property
    def population_levels(self) -> dict[str, float]:
        """A measurement's median, or else the share expected at this site's ages and sexes."""
        features, population = self.bundle.features, self.bundle.model.population
        levels = {each.input: each.value(np.zeros(1))[0] for each in population.margins}
        rows = self.sample.values.copy()
        for place, median in levels.items():
            rows[np.isnan(rows[:, place]), place] = median
        for rates in population.rates if len(rows) else ():
            levels[rates.input] = population.shares(rates, rows.T)[:, 1].mean()
        return {features[place].name: float(level) for place, level in levels.items()}

    def add(self, event: Event) -> None:
        number = event.time.toordinal()
        week = self.weeks.get(monday := number - event.time.weekday()) or self._begin_week(monday)
        week.uses[event.action] += 1
        patient = event.ehr, event.patient
        if event.action == "change":
            for name, state in event.inputs.items():
                if state.edit and (key := (*patient, name, state.edit)) not in week.seen:
                    week.seen.add(key)
                    week.edits[name, state.edit] += 1
        elif event.action in ASSESSMENTS and patient not in week.seen:
            week.seen.add(patient)
            week.patients[_kind(event)] += 1
            day = self.days[number]
            day.patients += 1
            self.unrecorded += event.format == 1
            # Another version's risks are on another scale, as after a recalibration.
            is_current = event.version == self.bundle.card.version
            self._offer(event, event.risk if is_current else None, day)
            if not event.inputs:
                week.without_inputs.add(patient)
        elif week.without_inputs and event.inputs and patient in week.without_inputs:
            week.without_inputs.remove(patient)
            self._offer(event, None, self.days[number])

    def _begin_week(self, monday: int) -> Week:
        for start, other in self.weeks.items():
            if abs(start - monday) > 7:
                other.seen.clear()
                other.without_inputs.clear()
        return self.weeks.setdefault(monday, Week())

    def _offer(self, event: Event, risk: float | None, day: Day) -> None:
        day.offered += 1
        if day.offered % day.step:
            return
        if day is not self._latest:
            self._latest.pack(self.bundle.features)
            self._latest = day
        day.rows.append((risk, event.inputs))
        if len(day.rows) >= MOST_ROWS_A_DAY:
            day.step, day.rows = 2 * day.step, day.rows[1::2]


def read_usage(
    events: Iterable[Event], models: Mapping[str, Bundle]
) -> tuple[list[Usage], Counter[str]]:
    """For each model that was used; and the events of models that are no longer on offer."""
    usages = {name: Usage(bundle) for name, bundle in models.items()}
    others: Counter[str] = Counter()
    for event in events:
        if usage := usages.get(event.model):
            usage.add(event)
        elif event.model:
            others[event.model] += 1
    return [usage for usage in usages.values() if usage.days], others


def _row(features: Sequence[Feature], risk: float | None, inputs: dict[str, Input]) -> array:
    row = [nan if risk is None else risk]
    for feature in features:
        logged = inputs.get(feature.name)
        row += (_number(feature, logged), logged.missing) if logged else (nan, nan)
    return array("d", row)


def _number(feature: Feature, logged: Input) -> float:
    value = logged.value
    # Format 1 has no values. A condition is recorded only when it is present, unlike smoking.
    if value is None and not logged.missing and feature.kind == "history":
        return nan if feature.name == "smoking" else logged.chart is Status.RECORDED
    # An earlier version of a model may have had other choices.
    is_foreign = isinstance(value, str) and value not in feature.choices
    return nan if is_foreign else as_number(feature, value)


def _kind(event: Event) -> Kind:
    age, sex = event.inputs.get("age", UNLOGGED).value, event.inputs.get("sex", UNLOGGED).value
    risk, threshold = event.risk, event.threshold
    flagged = None if risk is None or threshold is None else risk >= threshold
    severe = None if event.format == 1 else event.severe
    return _named_kind(age and int(age), sex, severe, risk is not None, flagged)


@cache
def _named_kind(
    age: int | None, sex: Value | None, severe: bool | None, has_risk: bool, flagged: bool | None
) -> Kind:
    band = GROUPS["Age"][age_bands(np.array([age], float))[0]]
    return Kind(band, str(sex or "unknown").capitalize(), severe, has_risk, flagged)
