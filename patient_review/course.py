"""The patient's course: NEWS2 and oxygen at earlier rounds, and how they have changed since."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from math import ceil, isnan, nan
from typing import Literal

import numpy as np

from feature_catalogue import Snapshot, Value
from feature_catalogue.oxygen import OXYGEN, ROOM_AIR, breathing
from fhir_mapping.chart import Chart
from fhir_mapping.rules.view import View
from fhir_mapping.snapshot import latest_values
from modeling.prediction.facts import Facts, fact, facts_of
from modeling.scores.points import Points, span, total
from modeling.scores.state import READINGS, RECENT, VITALS, State, current, news2_points

MOST_ROUNDS = 36
PLOTTED = timedelta(hours=48)  # in a ward's list
# Readings this soon after a round's first belong to it.
ROUND_TAKES = timedelta(minutes=15)

Direction = Literal["worse", "better", "mixed", "unchanged"]
OxygenDirection = Literal["rising", "falling", "steady"]


@dataclass(frozen=True)
class Round:
    time: datetime
    facts: dict[str, float]  # those that are known


@dataclass(frozen=True)
class Comparison:
    since: str  # as in "since arrival"
    time: datetime
    news2: str | None  # as it was then
    oxygen: str | None
    direction: Direction | None  # None where too little is known of one time or the other


def read_course(chart: Chart, latest: Snapshot) -> list[Round]:
    """The rounds of this stay, or else of two days. A long stay's are thinned, the older more."""
    at, names = latest.at, [name for name in READINGS if name not in ("spo2_on_oxygen", "lactate")]
    since = latest.situation.arrived or at - 2 * RECENT
    times = _round_times(_narrowed(chart, [*VITALS, *OXYGEN]), since, at)
    a_day_ago = [time for time in times if time <= at - RECENT][-1:]
    older = [time for time in times if time < at - PLOTTED]
    recent = _thinned(times[len(older) :], max(MOST_ROUNDS // 2, MOST_ROUNDS - len(older)))
    older = _thinned(older, max(MOST_ROUNDS - len(recent), 1))
    kept = sorted({*older, *recent, *a_day_ago, *times[-2:]})
    chart = _narrowed(chart, names)
    if kept and kept[-1] >= at - RECENT:
        kept.pop()  # it is the present, which the patient's state gives with any entries
    earlier = (Snapshot(None, t, latest_values(View(chart, t, {}), names)) for t in kept)
    return [Round(each.at, _known(facts_of(current(each), READINGS))) for each in earlier]


def _round_times(chart: Chart, since: datetime, at: datetime) -> list[datetime]:
    """When each round of readings ended, oldest first."""
    times = {record.time for records in chart.as_of(at).series.values() for record in records}
    ends: list[datetime] = []
    began = None
    for time in sorted(time for time in times if time >= since):
        if began and time - began <= ROUND_TAKES:
            ends.pop()
        else:
            began = time
        ends.append(time.astimezone(at.tzinfo))
    return ends


def _narrowed(chart: Chart, names: Collection[str]) -> Chart:
    return replace(chart, series={name: chart.series[name] for name in chart.series.keys() & names})


def scored(course: Sequence[Round], state: State) -> list[Points]:
    """Each item's points at every round, and then now."""
    rows = [*(each.facts for each in course), _known(state.facts)]
    columns = {name: np.array([row.get(name, np.nan) for row in rows]) for name in READINGS}
    earlier = news2_points({**columns, **state.choices})
    for points, now in zip(earlier, state.points, strict=True):
        points.low[-1], points.high[-1] = now
    return earlier


def comparisons(course: Sequence[Round], state: State, points: list[Points]) -> list[Comparison]:
    """With the stay's first round, and the last that is a day old. `points` are from `scored`."""
    at, arrived = state.latest.at, state.latest.situation.arrived
    if state.severity.severe is None:
        return []
    places: dict[int, list[str]] = {}
    if arrived and course[0].time <= arrived + RECENT:
        places[0] = ["since arrival"]
    day_old = [n for n, each in enumerate(course) if at - 2 * RECENT <= each.time <= at - RECENT]
    if day_old:
        places.setdefault(day_old[-1], []).append("over 24 hours")
    sums, has_score = total(points), state.severity.news2 is not None
    return [
        Comparison(
            " and ".join(since),
            course[place].time,
            span(sums.low[place], sums.high[place]) if has_score else None,
            oxygen_text(course[place].facts),
            _direction(points, place, course[place].facts, state.facts) if has_score else None,
        )
        for place, since in places.items()
    ]


def oxygen_text(facts: Facts) -> str | None:
    values: dict[str, Value | None] = {**_known(facts)}
    given = breathing(values)
    if values.get("ventilated"):
        return "ventilator" if given == "oxygen" else f"ventilator, {given}"
    return given


def oxygen_direction(course: Sequence[Round], state: State) -> OxygenDirection | None:
    """Over the last day. A need that rose at its last change is rising, whatever came before."""
    at = state.latest.at
    known = [e for e in course if e.time >= at - PLOTTED and "supplemental_oxygen" in e.facts]
    day = [
        *[e for e in known if e.time <= at - RECENT][-1:],
        *(e for e in known if e.time > at - RECENT),
    ]
    if not day or oxygen_text(state.facts) is None:
        return None
    changes = [_oxygen_change(each.facts, state.facts) for each in day]
    last = next((each for each in reversed(changes) if each != 0), 0)
    if last is None:
        return None
    if last > 0 or (changes[0] or 0) > 0:
        return "rising"
    return "falling" if last < 0 else "steady"


def _thinned(times: list[datetime], most: int) -> list[datetime]:
    return times[:: ceil(len(times) / most) or 1]


def _direction(points: list[Points], place: int, then: Facts, now: Facts) -> Direction | None:
    """By the items known at both times, and the oxygen. An item that is lost is no improvement."""
    shared = [each for each in points if all(each.low[n] == each.high[n] for n in (place, -1))]
    change = sum(each.low[-1] - each.low[place] for each in shared)
    sums = total(points)
    oxygen = _oxygen_change(then, now)
    up = change > 0 or sums.low[-1] > sums.high[place]
    if up or (oxygen and oxygen > 0):
        return "mixed" if change < 0 and not up else "worse"
    if oxygen is None or not shared or sums.low[-1] - sums.low[place] != change:
        return None
    return "better" if change < 0 or oxygen < 0 else "unchanged"


def _oxygen_change(then: Facts, now: Facts) -> float | None:
    """Above 0 for more support, and below for less. None for a flow against an FiO2."""
    if ventilator := int(fact(now, "ventilated") == 1) - int(fact(then, "ventilated") == 1):
        return ventilator
    changes = [float(fact(now, name) - fact(then, name)) for name in ROOM_AIR]
    if known := [each for each in changes if not np.isnan(each)]:
        return max(known) or min(known)
    before, after = (float(fact(facts, "supplemental_oxygen")) for facts in (then, now))
    if before == after == 1:
        return 0 if oxygen_text(then) == oxygen_text(now) else None
    return float(np.nan_to_num(after - before))


def _known(facts: Facts) -> dict[str, float]:
    return {name: float(facts[name]) for name in READINGS if not isnan(facts.get(name, nan))}
