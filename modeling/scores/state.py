"""How the patient is now, apart from any model: NEWS2, and whether they are severely ill."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from feature_catalogue import CATALOGUE, FeatureValue, Snapshot, Status, Value
from feature_catalogue.normal import NORMAL
from feature_catalogue.oxygen import OXYGEN, ROOM_AIR
from feature_catalogue.phrases import in_sentence, listed
from modeling.prediction.encoding import as_number
from modeling.prediction.facts import Facts, fact, facts_of
from modeling.scores import NEWS2
from modeling.scores.points import Points, span, total

URGENT_TOTAL, URGENT_ITEM, HIGH_LACTATE, YOUNGEST = 5, 3, 4, 16
RECENT = timedelta(hours=24)
# Older signs of severe illness are still mentioned for this long, if nothing was measured since.
REMEMBERED = timedelta(days=3)
# A GCS and an ACVPU this close together describe the same moment, and the worse counts.
SAME_ROUND = timedelta(hours=1)

CONSCIOUSNESS = ("acvpu", "gcs", "confusion")
VITALS = ("respiratory_rate", "spo2", "systolic_bp", "heart_rate", "temperature")
READINGS = (*VITALS, *OXYGEN, "spo2_on_oxygen", *CONSCIOUSNESS, "lactate", "ventilated")
FEATURES = (*READINGS, "age", "pregnancy")
UNSCORED = (None, "under the age of 16", "in pregnancy")
# Without NEWS2, these signs still mean severe illness. The last two are normal in small children.
_UNSCORED_SIGNS = (
    "SpO₂ under 92%",
    "confused or less than alert",
    "respiratory rate of 30 or more",
    "systolic pressure under 90",
)
_SIGNS = (*_UNSCORED_SIGNS, f"lactate of {HIGH_LACTATE} mmol/L or more", "on a ventilator")


@dataclass(frozen=True)
class Severity:
    news2: tuple[int, int] | None  # None without recent vital signs, or where it is not used
    severe: bool | None  # None if there is nothing recent to judge by
    reasons: tuple[str, ...]
    unscored: str | None  # why NEWS2 is not used for this patient
    is_urgent: bool  # by NEWS2, which is then the first reason

    @classmethod
    def of(cls, row: Iterable[int]) -> Self:
        """From one row of `severities`."""
        assessed, unscored, low, high, *flags = map(int, row)
        news2 = (low, high) if assessed and not unscored else None
        items = [
            in_sentence(item.label) for item, at in zip(NEWS2.items, flags, strict=False) if at
        ]
        signs = [text for text, at in zip(_SIGNS, flags[len(NEWS2.items) :], strict=True) if at]
        if is_urgent := bool(news2 and (items or low >= URGENT_TOTAL)):
            urgent = f", with {URGENT_ITEM} points for {listed(items)}" if items else ""
            signs.insert(0, f"NEWS2 {span(low, high)}{urgent}")
        severe = bool(signs) or (False if assessed else None)
        return cls(news2, severe, (*signs,), UNSCORED[unscored], is_urgent)

    @property
    def warning(self) -> str | None:
        return f"Severely ill now: {'; '.join(self.reasons)}." if self.severe else None

    def as_json(self) -> dict[str, Any]:
        news2 = self.news2 and list(self.news2)
        return {"news2": news2, "severe": self.severe, "reasons": list(self.reasons)}


@dataclass(frozen=True)
class State:
    """One patient's latest readings, with what their clinician has said of them."""

    latest: Snapshot
    usual: Mapping[str, Value] = field(default_factory=dict)
    scale_2: bool = False

    @cached_property
    def readings(self) -> Snapshot:
        return current(self.latest)

    @cached_property
    def marks(self) -> Mapping[str, Value]:
        """What is usual. A usual amount of oxygen means that oxygen is usual."""
        given = any(float(self.usual.get(name, 0)) > air for name, air in ROOM_AIR.items())
        return {**self.usual, "supplemental_oxygen": True} if given else self.usual

    @cached_property
    def choices(self) -> dict[str, float]:
        marks = {f"usual:{name}": as_number(CATALOGUE[name], v) for name, v in self.marks.items()}
        return marks | {"scale_2": float(self.scale_2)}

    @cached_property
    def facts(self) -> Facts:
        return {**facts_of(self.readings, FEATURES), **self.choices}

    @cached_property
    def points(self) -> list[Points]:
        return news2_points(self.facts)

    @cached_property
    def severity(self) -> Severity:
        return Severity.of(severities(self.facts, self.points))

    @cached_property
    def as_usual(self) -> list[str]:
        """The readings that are no worse than what was marked as usual."""
        return [name for name in NORMAL if self.usual and is_usual(self.facts, name)]

    @cached_property
    def last_signs(self) -> tuple[str, ...]:
        """Signs of severe illness in vital signs that are too old to score, but not by much."""
        since = self.latest.at - REMEMBERED
        old = {
            name: replace(found, value=found.stale_value)
            for name in (*VITALS, "acvpu", "gcs")
            if (found := self.latest[name]).status is Status.STALE
            and (found.time and found.time >= since)
        }
        if self.severity.severe or not old:
            return ()
        then = replace(self.readings, values={**self.readings.values, **old})
        facts = {**facts_of(then, FEATURES), **self.choices}
        return Severity.of(severities(facts, news2_points(facts))).reasons


def current(snapshot: Snapshot) -> Snapshot:
    """Without the readings that no longer describe the patient at this hour."""
    values, at = dict(snapshot.values), snapshot.at

    def when(name: str) -> datetime | None:
        found = snapshot[name]
        return None if found.value is None and not found.bounds else found.time or at

    def drop(name: str) -> None:
        stale = replace(snapshot[name], status=Status.STALE, stale_value=snapshot[name].value)
        values[name] = replace(stale, value=None, bounds=None)

    if (drawn := when("lactate")) and drawn < at - RECENT:
        drop("lactate")
    assessed = {name: time for name in ("acvpu", "gcs") if (time := when(name))}
    for name, time in assessed.items():
        if time < max(assessed.values()) - SAME_ROUND:
            drop(name)
    # Older confusion still counts if it began in this stay, and nobody has assessed it since.
    if snapshot["confusion"].value and (began := when("confusion")) and began < at - RECENT:
        arrived = snapshot.situation.arrived
        if assessed or arrived is None or began < arrived:
            drop("confusion")
    if (oxygen := snapshot["supplemental_oxygen"]).stopped:
        values["supplemental_oxygen"] = replace(oxygen, value=False)
    # A ventilation's period may end with a billing day, so it takes a later sign to show it over.
    if (ventilator := snapshot["ventilated"]).stopped and (began := when("ventilated")):
        signs = {"gcs": 15, "supplemental_oxygen": False}
        charted = [(snapshot[name], sign) for name, sign in signs.items()]
        if any(each.value == sign and each.time and each.time > began for each, sign in charted):
            values["ventilated"] = replace(ventilator, value=False)
    return replace(snapshot, values=values)


def news2_points(facts: Facts) -> list[Points]:
    return NEWS2.points({"scale_2": 0.0, **facts, "not_alert": _not_alert(facts)})


def severities(facts: Facts, points: list[Points]) -> np.ndarray:
    """For one patient or each row, the small whole numbers that `Severity.of` puts into words.

    Only the low end of a range makes a patient severe. A reading that is usual for the patient
    keeps its points, but is no longer a sign by itself.
    """
    plain = as_signs(facts)
    not_alert, child = _not_alert(facts), fact(facts, "age") < YOUNGEST
    unscored = np.where(child, 1, np.where(fact(facts, "pregnancy") == 1, 2, 0))[()]
    assessed = ~np.isnan(not_alert)
    for name in VITALS:
        assessed = assessed | ~np.isnan(fact(facts, name)) | (f"lowest:{name}" in facts)
    items = [
        (unscored == 0) & (each.low >= URGENT_ITEM) & ~is_usual(facts, item.feature)
        for item, each in zip(NEWS2.items, points, strict=True)
    ]
    unscored_signs = [
        fact(plain, "spo2") < 92,
        not_alert == 1,
        (fact(plain, "respiratory_rate") >= 30) & ~child,
        (fact(plain, "systolic_bp") < 90) & ~child,
    ]
    flags = [
        *items,
        *((unscored > 0) & sign for sign in unscored_signs),
        _is_high_lactate(facts),
        fact(facts, "ventilated") == 1,
    ]
    alive, columns = fact(facts, "deceased") != 1, [assessed, unscored, *total(points), *flags]
    rows = np.empty((len(columns), *np.broadcast(alive, *columns).shape), np.int8)
    for place, column in enumerate(columns):
        rows[place] = column
    return (rows * alive).T


def _is_high_lactate(facts: Facts) -> np.ndarray:
    """As it is shown: 36 mg/dL is 4 mmol/L, not 3.996. A limit counts as the least it can be."""
    lactate = np.fmax(fact(facts, "lactate"), fact(facts, "lowest:lactate"))
    return np.asarray(np.round(lactate, 2) >= HIGH_LACTATE)


def is_concerning(name: str, found: FeatureValue) -> bool:
    """Whether a reading, by itself, scores points or is a sign of severe illness."""
    return _is_concerning(name, FeatureValue(found.value, found.status, bounds=found.bounds))


@lru_cache(maxsize=4096)
def _is_concerning(name: str, found: FeatureValue) -> bool:
    alone = State(Snapshot(None, datetime.now(UTC), {name: found}))
    return bool(alone.severity.severe or total(alone.points).low)


def is_usual(facts: Facts, name: str) -> np.ndarray:
    """Whether a reading is normal, or no further from it than what was marked as usual."""
    if f"usual:{name}" not in facts:
        return np.array(False)
    value, usual, (low, high) = fact(facts, name), facts[f"usual:{name}"], NORMAL[name]
    between = (np.minimum(usual, low) <= value) & (value <= np.maximum(usual, high))
    if name != "supplemental_oxygen":
        return between
    # More oxygen than usual is not usual, and nor is an amount that cannot be compared.
    for amount, air in ROOM_AIR.items():
        to_compare = (fact(facts, amount) > air) | (fact(facts, f"usual:{amount}") > air)
        between = between & (~to_compare | is_usual(facts, amount))
    return between


def as_signs(facts: Facts) -> Facts:
    """A reading that is as usual counts as normal, and a limit ("<90") as the best it can be."""
    signs = dict(facts)
    for name, (normal, top) in NORMAL.items():
        if f"usual:{name}" in facts:
            signs[name] = np.where(is_usual(facts, name), normal, fact(facts, name))
        if f"lowest:{name}" in facts:
            best = np.clip(normal, facts[f"lowest:{name}"], facts[f"highest:{name}"])
            signs[name] = np.where((normal <= best) & (best <= top), np.nan, best)
    return signs


def _not_alert(facts: Facts) -> np.ndarray:
    """NEWS2 scores only a change, so a usual GCS of 14 scores nothing."""
    signs = as_signs(facts)
    acvpu, gcs, confusion = (fact(signs, name) for name in CONSCIOUSNESS)
    changed = (acvpu > 0) | (gcs < 15) | (confusion == 1)
    return np.where(changed, 1.0, np.where((acvpu == 0) | (gcs == 15), 0.0, np.nan))
