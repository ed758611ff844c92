"""All that a clinician has typed or chosen in one review, and the chart's values under it.

During a stay, today's SpO2 and the first one after arrival are two facts. So an entry of anything
that changes with time is kept under the timing of the model that it was typed for, unless its name
begins with "now:". With no stay, the two are one and the later entry counts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from types import EllipsisType
from typing import Literal, Self

from feature_catalogue import (
    CATALOGUE,
    BadValueError,
    BedsideError,
    Feature,
    Snapshot,
    Status,
    Timing,
    Value,
    find_feature,
)
from feature_catalogue.features import DAYS_SINCE_ONSET
from feature_catalogue.normal import NORMAL
from feature_catalogue.oxygen import OXYGEN, contradict
from modeling.assess.assessor import as_taken
from modeling.bundle.card import Card

FIRST, NOW, USUAL, DISEASE = "admission:", "now:", "usual:", "disease:"
SCALE = Feature("news2_scale", "NEWS2 SpO₂ scale", "other", "category", choices={"1": [], "2": []})
# What can be entered besides features.
_EXTRAS = {each.name: each for each in (SCALE, DAYS_SINCE_ONSET)}
UNKNOWN_WORDS = ("", "unknown", "null")
LONGEST_TEXT = 60
_OF_THE_SPO2 = ("supplemental_oxygen", "spo2_on_oxygen")


@dataclass(frozen=True)
class Typed:
    """A value as it was typed or chosen. No text marks it unknown."""

    text: str
    unit: str | None = None


@dataclass(frozen=True)
class UseStale:
    """The chart's value, although it is stale. A fresh one in the chart then replaces it."""

    stale: Literal[True]


@dataclass(frozen=True)
class Refused:
    """Text that is no possible value. It withholds the result until it is corrected or undone."""

    text: str
    reason: str


Change = Typed | UseStale | None  # None goes back to the chart's value
Entry = Value | UseStale | Refused | None  # None is marked unknown


@dataclass(frozen=True)
class Entries:
    values: dict[str, Entry] = field(default_factory=dict)  # oldest first
    units: dict[str, str] = field(default_factory=dict)  # that each measurement is shown in
    thresholds: dict[str, float] = field(default_factory=dict)  # by model
    model: str | None = None  # the one last on screen
    day: date | None = None  # that the typed days since onset are counted to

    @classmethod
    def given(cls, values: Mapping[str, object], card: Card) -> Self:
        """From a program, by name. A reading that is not the model's input is of the present."""
        own = {each.name: each.feature() for each in card.inputs}
        if disease := card.study.disease:
            own[disease.name] = disease.feature
        of_the_spo2 = (*_OF_THE_SPO2, "oxygen_flow") if "fio2" in own else _OF_THE_SPO2
        entries: dict[str, Entry] = {}
        for name, given in values.items():
            prefix, feature = _named(name, own)
            if not (prefix or feature.name in own or feature.name in of_the_spo2):
                prefix = NOW
            if (key := _key(prefix + feature.name, card.timing)) in entries:
                raise BedsideError(f"{feature.label} is given twice.")
            unknown = given is None or str(given).strip().casefold() in UNKNOWN_WORDS
            entries[key] = (
                None if unknown and given not in [*feature.choices] else feature.parse(given)
            )
        return cls(entries)

    def changed(
        self,
        changes: Mapping[str, Change],
        inputs: Sequence[Feature],
        timing: Timing,
        in_stay: bool,
    ) -> Self:
        """Each change stands alone: one that is refused leaves the others to be made."""
        values, own = dict(self.values), {each.name: each for each in inputs}
        for name, change in changes.items():
            prefix, feature = _named(name, own)
            name = prefix + feature.name
            values.pop(_key(name, timing), None)
            if not in_stay and prefix != USUAL:
                values.pop(feature.name, None)
                values.pop(FIRST + feature.name, None)
            if change is not None:
                values[key := _key(name, timing)] = _entry(feature, change)
                if key.startswith(FIRST):
                    values = _overruling(key, values, in_stay)
        return replace(self, values=values)

    def advanced_to(self, today: date) -> Self:
        """Typed days since onset go on counting, or a window would seem open that has closed."""
        name, passed = DAYS_SINCE_ONSET.name, max((today - (self.day or today)).days, 0)
        values = dict(self.values)
        if isinstance(days := values.get(name), int | float):
            values[name] = min(days + passed, DAYS_SINCE_ONSET.high)
        return replace(self, values=values, day=max(today, self.day or today))

    def showing(self, units: Mapping[str, str]) -> Self:
        for name, unit in units.items():
            _named(name, {})[1].conversion(unit)
        return replace(self, units={**self.units, **units})

    def of(self, timing: Timing, in_stay: bool) -> dict[str, Entry]:
        """By feature, the entries for the present or for the first values of the stay."""
        seen = {}
        for key, entry in self.values.items():
            name = key.removeprefix(FIRST)
            if not key.startswith(USUAL) and (not in_stay or key == _key(name, timing)):
                seen[name.removeprefix(DISEASE)] = entry
        return seen

    def get(self, name: str, timing: Timing) -> Entry | EllipsisType:
        """By the name that it was changed under. An ellipsis if there is none."""
        return self.values.get(_key(name, timing), self.values.get(DISEASE + name, ...))

    @property
    def usual(self) -> dict[str, Value]:
        return {
            key.removeprefix(USUAL): value
            for key, value in self.values.items()
            if key.startswith(USUAL) and isinstance(value, Value)
        }

    @property
    def scale_2(self) -> bool:
        return self.values.get(SCALE.name) == "2"


@dataclass(frozen=True)
class Values:
    """The chart's values at one timing, under the entries for it."""

    charted: Snapshot
    entries: Mapping[str, Entry]
    inputs: Sequence[Feature] = ()  # of the model that takes these values

    @cached_property
    def snapshot(self) -> Snapshot:
        """A stale value that is used keeps its date and its source."""
        typed = {
            name: entry if isinstance(entry, Value) else None
            for name, entry in self.entries.items()
            if not isinstance(entry, UseStale)
        }
        stale = {
            name: replace(found, value=found.stale_value, status=Status.ENTERED)
            for name in self.entries.keys() - typed.keys()
            if (found := self.charted[name]).stale_value is not None
        }
        charted = replace(self.charted, values={**self.charted.values, **stale})
        return as_taken(self.inputs, charted.with_entries(typed))

    def is_edited(self, name: str) -> bool:
        if isinstance(self.entries.get(name), UseStale):
            return self.charted[name].stale_value is not None
        return name in self.entries


def changes_with_time(name: str) -> bool:
    """A site's own input is taken to change.

    `ventilated` is not, since ventilation at any time in the stay rules a model out.
    """
    if name not in CATALOGUE:
        return name not in _EXTRAS
    return CATALOGUE[name].kind in ("vital", "lab", "symptom") or name in (*OXYGEN, *_OF_THE_SPO2)


def _key(name: str, timing: Timing) -> str:
    if name.startswith((NOW, USUAL, DISEASE)):
        return name.removeprefix(NOW)
    return FIRST + name if timing == "admission" and changes_with_time(name) else name


def _overruling(key: str, values: Mapping[str, Entry], in_stay: bool) -> dict[str, Entry]:
    """A first flow or FiO2 is that of the SpO2, so of it and "room air" the later entry stands."""
    latest = {key.removeprefix(FIRST): values[key]}
    return {
        other: entry
        for other, entry in values.items()
        if (in_stay and not other.startswith(FIRST))
        or not contradict({other.removeprefix(FIRST): entry, **latest})
    }


def _named(name: str, own: Mapping[str, Feature]) -> tuple[str, Feature]:
    """Any feature may be named: some that are not inputs decide whether a model applies."""
    prefix = next((each for each in (NOW, USUAL) if name.casefold().startswith(each)), "")
    bare = name[len(prefix) :]
    if not (feature := {**_EXTRAS, **own}.get(bare) or find_feature(bare)):
        inputs = f" This model takes {', '.join(own)}." if own else ""
        raise BedsideError(f"There is no feature {bare[:40]!r}.{inputs}")
    if prefix == USUAL and feature.name not in NORMAL:
        raise BedsideError(
            f"{feature.label} cannot be marked usual. These can: {', '.join(NORMAL)}."
        )
    # A study's disease is one fact for every timing, unlike a site's own input.
    return (
        DISEASE if feature.kind == "disease" and feature.name not in CATALOGUE else prefix,
        feature,
    )


def _entry(feature: Feature, change: Typed | UseStale) -> Entry:
    if isinstance(change, UseStale):
        return change
    try:
        return feature.parse(change.text, change.unit) if change.text.strip() else None
    except BadValueError as error:
        return Refused(change.text[:LONGEST_TEXT], str(error))
