"""How often each input was missing from the chart or corrected: where a mapping needs work."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache

from webapp.audit.events import Event, Input

COLUMNS = ("reviews", "missing", "unreadable", "stale", "filled", "corrected")


def count_gaps(events: Iterable[Event]) -> dict[str, Counter[str]]:
    """Counts by input, worst first. A review counts once, as it last stood."""
    last: dict[str, dict[str, tuple[str, ...]]] = defaultdict(dict)
    for event in events:
        if event.review:
            last[event.review].update({name: _marks(each) for name, each in event.inputs.items()})
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for review in last.values():
        for name, marks in review.items():
            counts[name].update(marks)
    return dict(sorted(counts.items(), key=lambda item: (-_trouble(item[1]), item[0])))


@cache
def _marks(state: Input) -> tuple[str, ...]:
    marks = ("reviews", "missing" if state.missing else None, state.chart.value, state.edit)
    return tuple(mark for mark in COLUMNS if mark in marks)


def _trouble(count: Counter[str]) -> float:
    return (count["missing"] + count["corrected"]) / count["reviews"]
