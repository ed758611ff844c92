"""What `bedside audit` prints: which events are wanted, and their lines."""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from time import localtime, strftime

import orjson

from webapp.audit.events import Event, Input
from webapp.audit.fhir import audit_event

ROW = "%-25s  %-7s  %-28s  %-20s  %-24s  %s"  # twice as fast as str.format
COLUMNS = ("reviews", "missing", "unreadable", "stale", "filled", "corrected")
MOST_OPEN_REVIEWS = 10_000  # one that has had no event while so many others did is over


def table_lines(events: Iterable[Event]) -> Iterator[str]:
    number = 0
    for number, event in enumerate(events, start=1):
        if number == 1:
            yield ROW % ("Time", "Action", "User", "Patient", "Model", "What")
        yield _row(event)
    if not number:
        yield "No events."


def json_lines(events: Iterable[Event]) -> Iterator[str]:
    return (event.as_json() for event in events)


def fhir_lines(events: Iterable[Event]) -> Iterator[str]:
    return (orjson.dumps(audit_event(event)).decode() for event in events)


def gap_lines(events: Iterable[Event]) -> Iterator[str]:
    counts = _count_gaps(events)
    if not counts:
        yield "No reviews."
        return
    width = max(map(len, ["Input", *counts]))
    yield f"{'Input':{width}}" + "".join(f"{column.capitalize():>14}" for column in COLUMNS)
    for name, count in counts.items():
        shares = (f"{count[each]} ({count[each] / count['reviews']:.0%})" for each in COLUMNS[1:])
        yield f"{name:{width}}{count['reviews']:>14}" + "".join(f"{each:>14}" for each in shares)


LISTINGS = {"table": table_lines, "json": json_lines, "fhir": fhir_lines, "inputs": gap_lines}


def _row(event: Event) -> str:
    what = ["no risk given" if event.risk is None else f"risk {event.risk:.2%}"]
    if event.changes:
        what += (f"{name} = {change}" for name, change in event.changes.items())
    if result := event.result:
        what += (result, *event.saved, *(f"found {each}" for each in event.found), *event.problems)
    row = ROW % (
        _local(event.time),
        event.action,
        (event.user or event.subject or "-").removeprefix(f"{event.ehr}/"),
        event.patient,
        f"{event.model} {event.version}",
        "; ".join(what),
    )
    # Ids come from the EHR, and must not be able to start a line or steer a terminal.
    return row if row.isprintable() else row.encode("unicode_escape").decode()


def _local(time: datetime) -> str:
    """As `astimezone` and `isoformat` would give it, which took half the time of a row."""
    text = strftime("%Y-%m-%dT%H:%M:%S%z", localtime(time.timestamp()))
    return f"{text[:-2]}:{text[-2:]}"


def _count_gaps(events: Iterable[Event]) -> dict[str, Counter[str]]:
    """How often each input was missing or corrected, worst first."""
    states = Counter(
        (name, each.chart, each.missing, each.edit)
        for review in _as_they_last_stood(events)
        for name, each in review.items()
    )
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for (name, chart, missing, edit), count in states.items():
        marks = ("reviews", "missing" if missing else None, chart.value, edit)
        counts[name].update({mark: count for mark in COLUMNS if mark in marks})
    return dict(sorted(counts.items(), key=lambda item: (-_trouble(item[1]), item[0])))


def _as_they_last_stood(events: Iterable[Event]) -> Iterator[dict[str, Input]]:
    """The inputs of each review, once it is over."""
    reviews: OrderedDict[str, dict[str, Input]] = OrderedDict()
    for event in events:
        if event.review and event.action != "list":
            reviews[event.review] = reviews.pop(event.review, {}) | event.inputs
            if len(reviews) > MOST_OPEN_REVIEWS:
                yield reviews.popitem(last=False)[1]
    yield from reviews.values()


def _trouble(count: Counter[str]) -> float:
    return (count["missing"] + count["corrected"]) / count["reviews"]


@dataclass(frozen=True)
class Filter:
    patient: str | None = None
    user: str | None = None
    action: str | None = None
    model: str | None = None
    ehr: str | None = None
    since: datetime | None = None
    before: datetime | None = None

    def __call__(self, event: Event) -> bool:
        return (
            self.patient in (None, event.patient, f"Patient/{event.patient}")
            and (self.user is None or _is_user(event, self.user))
            and self.action in (None, event.action)
            and self.model in (None, event.model)
            and (self.ehr is None or self.ehr.rstrip("/") == event.ehr)
            and (self.since is None or event.time >= self.since)
            and (self.before is None or event.time < self.before)
        )


def _is_user(event: Event, user: str) -> bool:
    """By bare id, by reference whether relative or absolute, or by the EHR's login id."""
    return user == event.subject or f"{event.ehr}/{event.user}".endswith(f"/{user}")
