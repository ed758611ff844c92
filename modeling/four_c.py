"""The 4C Mortality Score, as a second opinion. A missing item gives a range, never a zero."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.resources import files
from itertools import chain
from typing import Any

from feature_catalogue import CATALOGUE, Snapshot
from modeling.encoding import as_number
from modeling.rules import on_oxygen

_SCORE = tomllib.loads(files(__package__).joinpath("four_c.toml").read_text("utf-8"))
ROOM_AIR = "Was this SpO₂ measured on room air?"


@dataclass(frozen=True)
class Item:
    label: str
    value_text: str
    low: int
    high: int
    features: tuple[str, ...]  # what it reads
    question: str | None = None  # answered by an entry of supplemental_oxygen

    @property
    def points_text(self) -> str:
        return _span(map(str, (self.low, self.high)))


@dataclass(frozen=True)
class FourC:
    items: list[Item]

    @property
    def low(self) -> int:
        return sum(item.low for item in self.items)

    @property
    def high(self) -> int:
        return sum(item.high for item in self.items)

    @property
    def points_text(self) -> str:
        return _span(map(str, (self.low, self.high)))

    @property
    def rates(self) -> tuple[float, float]:
        return _deaths(self.low), _deaths(self.high)

    @property
    def rate_text(self) -> str:
        share = _span(f"{rate:.1%}" for rate in self.rates)
        return f"In UK hospitals in 2020, {share} of patients with such a score died."


def four_c(snapshot: Snapshot) -> FourC:
    return FourC(
        [(_counted if "count" in item else _measured)(item, snapshot) for item in _SCORE["item"]]
    )


def _measured(item: dict[str, Any], snapshot: Snapshot) -> Item:
    feature = CATALOGUE[item["feature"]]
    most = max(step["points"] for step in item["steps"])
    unknown = Item(item["label"], "Not known", 0, most, _features(item))
    if (value := snapshot[feature.name].value) is None:
        return unknown
    number, text = as_number(feature, value), feature.format(value)
    if unit := item.get("unit"):
        number = round(number / feature.conversion(unit)[0], 6)  # 7 mmol/L must come back as 7
        text = f"{number:.4g} {unit} ({feature.label} {text})"
    if item.get("room_air") and (oxygen := on_oxygen(snapshot)) is not False:
        if oxygen:
            return replace(unknown, value_text=f"{text} on oxygen, so not counted")
        return replace(unknown, value_text=text, question=ROOM_AIR)
    points = _points(item, number)
    return replace(unknown, value_text=text, low=points, high=points)


def _counted(item: dict[str, Any], snapshot: Snapshot) -> Item:
    answers = [
        any(snapshot[name].value for name in names) or snapshot[names[0]].value
        for names in item["count"]
    ]
    found, unknown = answers.count(True), answers.count(None)
    text = f"{found} found, {unknown} not known" if unknown else str(found)
    points = _points(item, found), _points(item, found + unknown)
    return Item(item["label"], text, *points, _features(item))


def _points(item: dict[str, Any], number: float) -> int:
    reached = [
        step["points"]
        for step in item["steps"]
        if (number >= step["from"] if "from" in step else number > step["above"])
    ]
    return reached[-1] if reached else 0


def _features(item: dict[str, Any]) -> tuple[str, ...]:
    if "count" in item:
        return tuple(chain.from_iterable(item["count"]))
    return (item["feature"], "supplemental_oxygen") if item.get("room_air") else (item["feature"],)


def _deaths(points: int) -> float:
    return [band["deaths"] for band in _SCORE["band"] if points >= band["from"]][-1]


def _span(ends: Iterable[str]) -> str:
    return " to ".join(dict.fromkeys(ends))


FEATURES = [name for item in _SCORE["item"] for name in _features(item)]
