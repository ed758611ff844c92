"""Adds up a points score, for one patient or a table. What is unknown gives a range, never a zero.

A score's file lists its items. An item reads a `feature`, in its own unit or in `unit`, rounded to
`decimals`; or it reads how many of the conditions under `count` are present. It scores the points
of the last of its `steps` that the value reaches, or 0. A step is reached `from` a value or `above`
it, and its points may be a range. An item with `cases` takes the steps of the one whose `when`
holds.
"""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from importlib.resources import files
from operator import and_, or_
from typing import Any, NamedTuple, Self

import numpy as np

from feature_catalogue import CATALOGUE
from modeling.prediction.facts import Facts, fact


class Points(NamedTuple):
    low: np.ndarray
    high: np.ndarray

    @property
    def text(self) -> str:
        """For one patient."""
        return span(int(self.low), int(self.high))


@dataclass(frozen=True)
class Scale:
    when: dict[str, bool]
    edges: np.ndarray
    least: np.ndarray  # at [i, j], the fewest points of the bands from i to j
    most: np.ndarray

    @classmethod
    def of(cls, case: dict[str, Any]) -> Self:
        steps = case["steps"]
        edges = [s["from"] if "from" in s else np.nextafter(s["above"], np.inf) for s in steps]
        bands = np.array([np.resize(each, 2) for each in (0, *(step["points"] for step in steps))])
        least, most = np.zeros((2, len(bands), len(bands)), int)
        for first, last in zip(*np.triu_indices(len(bands)), strict=True):
            least[first, last] = bands[first : last + 1].min()
            most[first, last] = bands[first : last + 1].max()
        return cls(case["when"], np.array(edges), least, most)

    def may_apply(self, facts: Facts) -> np.ndarray:
        return reduce(and_, (fact(facts, name) != (not on) for name, on in self.when.items()))

    def points(self, lowest: np.ndarray, highest: np.ndarray) -> Points:
        bands = self.edges.searchsorted(lowest, "right"), self.edges.searchsorted(highest, "right")
        return Points(self.least[bands], self.most[bands])


@dataclass(frozen=True)
class Item:
    label: str
    scales: list[Scale]
    feature: str = ""
    count: Sequence[Sequence[str]] = ()
    unit: str | None = None
    decimals: int = 6  # so that 7 mmol/L, converted there and back, is still 7

    @property
    def features(self) -> list[str]:
        return [name for forms in self.count for name in forms] or [self.feature]

    def reading(self, facts: Facts) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest that its value can be."""
        if self.count:
            present, absent = self.counted(facts)
            return _sum(present), len(self.count) - _sum(absent)
        factor = CATALOGUE[self.feature].conversion(self.unit)[0] if self.unit else 1
        steps = 10**self.decimals
        # Halves go up, as they do on a paper chart.
        value = np.floor(fact(facts, self.feature) / factor * steps + 0.5 + 1e-9)
        lowest = np.ceil(facts.get(f"lowest:{self.feature}", 0) / factor * steps)
        highest = np.floor(facts.get(f"highest:{self.feature}", np.inf) / factor * steps)
        unknown = np.isnan(value)
        return np.where(unknown, lowest, value) / steps, np.where(unknown, highest, value) / steps

    def counted(self, facts: Facts) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """For each condition, whether it is present and whether it is known to be absent."""
        present = [reduce(or_, (fact(facts, name) == 1 for name in forms)) for forms in self.count]
        pairs = zip(self.count, present, strict=True)
        return present, [(fact(facts, forms[0]) == 0) & ~found for forms, found in pairs]

    def points(self, facts: Facts) -> Points:
        reading = self.reading(facts)
        if not self.scales[0].when:  # it has no cases
            return self.scales[0].points(*reading)
        low, high = np.array(99), np.array(0)
        for scale in self.scales:
            applies, points = scale.may_apply(facts), scale.points(*reading)
            low = np.where(applies, np.minimum(low, points.low), low)
            high = np.where(applies, np.maximum(high, points.high), high)
        return Points(low, high)


@dataclass(frozen=True)
class Score:
    items: list[Item]
    bands: list[dict[str, float]]  # the published rate of the outcome `from` each total

    @classmethod
    def load(cls, name: str) -> Self:
        data = tomllib.loads(files(__package__).joinpath(f"{name}.toml").read_text("utf-8"))
        items = []
        for entry in data["item"]:
            cases = entry.pop("cases", None) or [{"when": {}, "steps": entry.pop("steps")}]
            items.append(Item(scales=[*map(Scale.of, cases)], **entry))
        return cls(items, data.get("band", []))

    @property
    def features(self) -> list[str]:
        return [name for item in self.items for name in item.features]

    def points(self, facts: Facts) -> list[Points]:
        return [item.points(facts) for item in self.items]

    def rate(self, points: int) -> float:
        return [band["rate"] for band in self.bands if points >= band["from"]][-1]


def total(points: Sequence[Points]) -> Points:
    return Points(*map(_sum, zip(*points, strict=True)))


def _sum(values: Sequence[np.ndarray]) -> np.ndarray:
    return sum(values, np.array(0))


def span(low: object, high: object, between: str = " to ") -> str:
    return str(low) if low == high else f"{low}{between}{high}"
