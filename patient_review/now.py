"""The patient's present state, in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from feature_catalogue import CATALOGUE, FeatureValue, Snapshot, Status
from feature_catalogue.normal import abnormality
from feature_catalogue.oxygen import OXYGEN, breathing
from feature_catalogue.phrases import capitalised, in_sentence, listed
from modeling.assess.wording import value_text
from modeling.scores import NEWS2
from modeling.scores.points import Points, span, total
from modeling.scores.state import CONSCIOUSNESS, VITALS, State, is_concerning
from patient_review.course import Comparison, Round, comparisons, oxygen_text, scored
from patient_review.evidence import minute

_READ_BY = {"not_alert": CONSCIOUSNESS, "supplemental_oxygen": (*OXYGEN, "ventilated")}


@dataclass(frozen=True)
class Item:
    """One of NEWS2's items, or the lactate."""

    label: str
    feature: str  # where it is corrected
    text: str | None  # None if it is not known
    points: tuple[int, int] | None  # the least and the most; None if unscored
    is_raised: bool
    is_usual: bool
    when: str | None
    is_entered: bool


@dataclass(frozen=True)
class Now:
    """What every output says of the present, worked out once for a review."""

    state: State
    course: Sequence[Round]

    @cached_property
    def headline(self) -> str:
        severity, latest = self.state.severity, self.state.latest
        if severity.warning:
            return severity.warning
        if latest.situation.deceased:
            return "Not assessed: the chart records that this patient has died."
        if severity.severe is None:
            if any(latest[name].status is Status.UNREADABLE for name in VITALS):
                return "Not assessed: the vital signs could not be read."
            when = "in the past 24 hours" if latest.patient else "entered"
            return f"Not assessed: no vital signs {when}."
        if severity.news2 is None:
            return f"NEWS2 is not used {severity.unscored}, so these vital signs are not scored."
        unknown = [in_sentence(each.label) for each in self.items if each.text is None]
        gaps = f", with {listed(unknown)} not known" if unknown else ""
        # NEWS2 gives 2 points for any oxygen, so a low total can hide a great need.
        given = oxygen_need(self.state)
        return f"NEWS2 {span(*severity.news2)}{f' on {given}' if given else ''}{gaps}."

    @cached_property
    def items(self) -> list[Item]:
        return _items(self.state)

    @cached_property
    def changes(self) -> list[Comparison]:
        return comparisons(self.course, self.state, self._points) if self.course else []

    @property
    def times(self) -> list[datetime]:
        """Of each earlier round, and then of the latest readings."""
        latest = last_measured(self.state) or self.state.latest.at
        return [*(each.time for each in self.course), latest]

    @property
    def totals(self) -> Points:
        """NEWS2 at those times."""
        return total(self._points)

    @cached_property
    def _points(self) -> list[Points]:
        return scored(self.course, self.state)

    def details(self) -> Iterator[str]:
        """All that stands under the headline, a line each."""
        for each in self.items:
            if each.text:
                when = "entered by the clinician" if each.is_entered else each.when
                plural = "s" * (each.points != (1, 1))
                points = each.points and f"{span(*each.points)} point{plural}"
                about = ", ".join(filter(None, [points, "usual" * each.is_usual, when]))
                yield f"{each.label}: {each.text}" + (f" ({about})" if about else "")
        for change in self.changes:
            yield f"{': '.join(change_text(change))} ({minute(change.time, self.state.latest.at)})"
        if usual := usual_text(self.state):
            yield usual


def oxygen_need(state: State) -> str | None:
    """As in "oxygen" or "4 L/min". None on room air, or where it is not known."""
    return oxygen_text(state.facts) if state.facts["supplemental_oxygen"] == 1 else None


def readings_age(state: State) -> str | None:
    """As in "20 min to 6 h old". One that has only a date may be as old as that day's start."""
    if not (measured := _measured(state)):
        return None
    times = [each.time for each in measured if each.time]
    if any(each.dated for each in measured):
        return f"up to {age(state.latest.at - min(times))} old"
    return f"{span(*(age(state.latest.at - time) for time in (max(times), min(times))))} old"


def last_measured(state: State) -> datetime | None:
    return max((each.time for each in _measured(state) if each.time), default=None)


def age(elapsed: timedelta) -> str:
    minutes = int(elapsed.total_seconds() // 60)
    if minutes < 60:
        return f"{minutes} min"
    return f"{minutes // 60} h" if minutes < 48 * 60 else f"{minutes // (24 * 60)} days"


def change_text(change: Comparison) -> tuple[str, str]:
    """As in "Worse since arrival", and what it was then."""
    then = [change.news2 and f"NEWS2 {change.news2}", change.oxygen or "oxygen not charted"]
    direction = {"mixed": "Lower NEWS2 but more oxygen", None: "Change"}.get(
        change.direction, capitalised(change.direction or "")
    )
    return f"{direction} {change.since}", f"was {', '.join(filter(None, then))}"


def usual_text(state: State) -> str | None:
    """What the clinician has said is usual, and where the patient is now worse than that."""
    marks = []
    for name in _marked(state):
        feature = CATALOGUE[name]
        if name == "supplemental_oxygen":
            amount = breathing(state.marks)
            mark = "oxygen" if amount == "oxygen" else f"oxygen at {amount}"
        else:
            value = state.marks[name]
            shown = "" if value is True else feature.format(value)
            mark = f"{in_sentence(feature.label)} {shown}".strip()
        if state.readings[name].value is not None and name not in state.as_usual:
            mark += " (now worse)" if _is_worse(state, name) else " (amounts cannot be compared)"
        marks.append(mark)
    said = [f"Marked by the clinician as usual for this patient: {listed(marks)}."] if marks else []
    if state.scale_2:
        said.append("The clinician chose NEWS2's SpO₂ scale 2, for a target of 88 to 92%.")
    return " ".join(said) or None


def _items(state: State) -> list[Item]:
    """NEWS2's items, and a lactate that is recent or was high when last measured."""
    snapshot, is_scored, found = state.readings, state.severity.news2 is not None, []
    for item, points in zip(NEWS2.items, state.points, strict=True):
        names = _READ_BY.get(item.feature, (item.feature,))
        sources = [snapshot[name] for name in names if _is_shown(snapshot, name)]
        text = _oxygen_text(state) if "fio2" in names else _values_text(snapshot, names)
        abnormal = [name for name in names if abnormality(name, snapshot[name].value)]
        found.append(
            Item(
                item.label + (", scale 2" if item.feature == "spo2" and state.scale_2 else ""),
                names[0],
                text and capitalised(text),
                (int(points.low), int(points.high)) if is_scored else None,
                is_raised=is_scored and bool(points.low),
                is_usual=bool(abnormal) and all(name in state.as_usual for name in abnormal),
                when=_when(sources, snapshot.at),
                is_entered=any(each.status is Status.ENTERED and not each.time for each in sources),
            )
        )
    lactate = state.latest["lactate"]
    high = is_concerning("lactate", lactate)
    if high or _is_shown(snapshot, "lactate"):
        text, entered = value_text(CATALOGUE["lactate"], state.latest), not lactate.time
        when = _when([lactate], snapshot.at)
        if not _is_shown(snapshot, "lactate"):
            text += ", over 24 hours ago"
        found.append(Item("Lactate", "lactate", text, None, high, False, when, entered))
    return found


def _when(sources: list[FeatureValue], at: datetime) -> str | None:
    last = max(sources, key=lambda each: (bool(each.time), each.time or at), default=None)
    return last.dated or minute(last.time, at) if last and last.time else None


def _measured(state: State) -> list[FeatureValue]:
    """The charted readings behind NEWS2. A diagnosis of oxygen dependence is not one."""
    names = (*VITALS, *OXYGEN, "acvpu", "gcs")
    shown = (state.readings[name] for name in names if _is_shown(state.readings, name))
    return [each for each in shown if each.time and str(each.source).startswith("Observation/")]


def _is_worse(state: State, name: str) -> bool:
    """For a reading that is not as usual. Oxygen may be charted in another measure, or in none."""
    amounts = [each for each in OXYGEN[1:] if each in state.marks and state.readings[each].value]
    return name != "supplemental_oxygen" or any(each not in state.as_usual for each in amounts)


def _marked(state: State) -> list[str]:
    """An amount of oxygen is part of the mark for oxygen."""
    return [
        name
        for name, value in state.marks.items()
        if name not in OXYGEN[1:] and abnormality(name, value)
    ]


def _is_shown(snapshot: Snapshot, name: str) -> bool:
    found = snapshot[name]
    if name in ("confusion", "ventilated"):
        return found.value is True
    return found.bounds is not None or (
        found.value is not None and found.status is not Status.NOT_RECORDED
    )


def _oxygen_text(state: State) -> str | None:
    text = oxygen_text(state.facts)
    if text != "oxygen":
        return text
    limits = (_value_text(state.readings, name) for name in OXYGEN if state.readings[name].bounds)
    return ", ".join(limits) or "on oxygen"


def _values_text(snapshot: Snapshot, names: tuple[str, ...]) -> str | None:
    shown = [name for name in names if _is_shown(snapshot, name)]
    if "confusion" in shown and snapshot["acvpu"].value == "confused":
        shown.remove("confusion")
    texts = [
        name if name == "confusion" else "GCS " * (name == "gcs") + _value_text(snapshot, name)
        for name in shown
    ]
    return ", ".join(texts) or None


def _value_text(snapshot: Snapshot, name: str) -> str:
    return value_text(CATALOGUE[name], snapshot)
