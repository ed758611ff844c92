"""The strip at the top of the page: how the patient is now, and a small plot of their stay."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from feature_catalogue import CATALOGUE
from feature_catalogue.oxygen import ROOM_AIR
from modeling.prediction.facts import fact
from modeling.scores.points import span
from modeling.scores.state import RECENT, URGENT_TOTAL
from patient_review import now
from patient_review.review import Review

WIDTH = 100  # the plot's own units, which the style sheet stretches
ARROWS = {"worse": "▲", "better": "▼"}


@dataclass(frozen=True)
class PlotRow:
    """One row of the plot. Heights are percentages from its top."""

    label: str
    top: str  # the value at its top
    marks: list[tuple[float, float, float]]  # time, then the heights of the value's two ends
    joins: list[tuple[float, float, float, float]]
    guide: float | None = None


@dataclass(frozen=True)
class Strip:
    tone: str
    score: str | None
    headline: str
    age: str | None
    readings: list[now.Item]
    changes: list[tuple[str, str, str]]  # an arrow, its direction, and what it was
    usual: str | None
    plot: list[PlotRow]


def strip(review: Review) -> Strip:
    state = review.state
    severity, changes = state.severity, review.now.changes
    return Strip(
        tone={True: "severe", False: "assessed", None: "unassessed"}[severity.severe],
        score=severity.news2 and span(*severity.news2, "–"),
        headline=review.now.headline,
        age=now.readings_age(state),
        readings=review.now.items,
        changes=[
            (ARROWS.get(each.direction or "", ""), *now.change_text(each)) for each in changes
        ],
        usual=now.usual_text(state),
        plot=_plot(review),
    )


def _plot(review: Review) -> list[PlotRow]:
    state, course = review.state, review.chart.course
    arrived = review.chart.latest.situation.arrived
    if not (arrived and course):
        return []
    at, times, lines = state.latest.at, review.now.times, []
    places = [round(WIDTH * (time - arrived) / (at - arrived), 1) for time in times]
    rows = [*(each.facts for each in course), state.facts]
    if not state.severity.unscored:
        low, high = (ends.astype(float) for ends in review.now.totals)
        if state.severity.news2 is None:
            low[-1] = np.nan
        top = max(10, np.nanmax(low))
        lines.append(
            _line("NEWS2", f"{top:g}", times, places, low / top, high / top, URGENT_TOTAL / top)
        )
    # Room air gives both a flow and an FiO2, so the one charted more often above it is drawn.
    amounts = {name: np.array([fact(row, name) for row in rows]) for name in ROOM_AIR}
    name = max(amounts, key=lambda name: (amounts[name] > ROOM_AIR[name]).sum())
    if not np.isnan(amounts[name]).all():
        feature, air = CATALOGUE[name], ROOM_AIR[name]
        top = max(np.nanmax(amounts[name]), 6 if name == "oxygen_flow" else 50)
        shares = np.maximum(amounts[name] - air, 0) / (top - air)
        lines.append(_line(feature.label, feature.format(top), times, places, shares, shares))
    return lines


def _line(
    label: str,
    top: str,
    times: list[datetime],
    places: list[float],
    low: np.ndarray,
    high: np.ndarray,
    guide: float | None = None,
) -> PlotRow:
    """Rounds days apart are not joined: nothing is known of the time between."""
    known = np.flatnonzero(~np.isnan(low))
    marks = {n: (places[n], _height(low[n]), _height(high[n])) for n in known}
    joins = [
        (*marks[n][:2], *marks[n + 1][:2])
        for n in known
        if n + 1 in marks and times[n + 1] - times[n] <= 1.5 * RECENT
    ]
    return PlotRow(label, top, list(marks.values()), joins, guide and _height(guide))


def _height(share: float) -> float:
    return round(100 * (1 - min(float(share), 1)), 1)
