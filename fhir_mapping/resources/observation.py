"""Observation: measurements, test results and answers, on the resource or in its components."""

import re
from collections import Counter
from collections.abc import Mapping

from feature_catalogue import CATALOGUE
from feature_catalogue.measures import MEASURES, PANEL, PANELS
from feature_catalogue.oxygen import ROOM_AIR
from feature_catalogue.studies.disease import is_disease
from fhir_mapping.chart import NO_DATE, ONGOING, Record
from fhir_mapping.datatypes.elements import (
    MODIFIED,
    Json,
    encounter_of,
    ends,
    is_modified,
    objects,
    referenced_id,
)
from fhir_mapping.datatypes.intervals import DAY, Interval, interval, intervals
from fhir_mapping.datatypes.memo import by_content
from fhir_mapping.records.gathered import Gap, Gathered, unmapped
from fhir_mapping.records.vocabulary import Label, Vocabulary
from fhir_mapping.resources.condition import FINDINGS
from fhir_mapping.resources.results.answers import read_answer, read_organism, with_answer
from fhir_mapping.resources.results.corrections import STANDING
from fhir_mapping.resources.results.quantity import (
    Result,
    absent,
    has_value,
    read_quantity,
    result_text,
)

NEVER_COUNTED = ("entered-in-error", "cancelled")
# Features that an Observation gives as a coded answer.
QUESTIONS = {"smoking", "acvpu"} | {
    name for name, feature in CATALOGUE.items() if feature.kind in ("disease", "state", "symptom")
}
# A diagnosis, which an Observation gives only by a code that the site added.
DIAGNOSES = FINDINGS - QUESTIONS
# Over a period, these go on from its start. Any other result is known only at its end.
_OXYGEN = {"supplemental_oxygen", "ventilated", *ROOM_AIR}
_STATES = {name for name in QUESTIONS - {"acvpu"} - _OXYGEN if not is_disease(name)}
_FROM_A_LAB = {name for name, each in MEASURES.items() if CATALOGUE[each.serves].kind == "lab"}
_PRESSURES = re.compile(r"(\d{2,3}) ?/ ?(\d{1,3})(?: ?mm ?\[?Hg\]?)?", re.IGNORECASE)
_TO_THE_MINUTE = len("2020-03-04T09:30")

# The series that a result belongs to, the result, and its label.
Reading = tuple[str, Result, Label]


def read_observation(
    observation: Json, source: str, words: Vocabulary, gathered: Gathered, gaps: Counter[Gap]
) -> None:
    if (status := observation.get("status", "")) in NEVER_COUNTED:
        return
    labels, unused = _asked(observation, words)
    readings = _readings(observation, labels, words, gaps) if labels else []
    if "component" in observation:
        for component in objects(observation["component"]):
            named, gap = _asked(component, words)
            if not named:
                gaps[gap] += 1
                continue
            found = _readings(component, named, words, gaps)
            readings += _unreadable(found, MODIFIED) if is_modified(component) else found
    if labels and not readings:
        readings = _panel(observation, labels, words, gaps) or _withdrawn(status, labels)
    if "focus" in observation:
        readings = [each for each in readings if _of_the_patient(observation, each[0])]
    if not readings:
        if not labels:
            gaps[unused] += 1
        return

    taken, start, end, issued = _times(observation)
    time, last, zoneless = taken
    standing = STANDING.get(status, 0)
    until = None if last == time else last
    if taken is NO_DATE:
        gathered.skipped.append("Results with no date")
    for name, (value, note, bounds), (wording, code) in readings:
        if taken is NO_DATE and name != "smoking":
            value, note, bounds = None, "The result is not dated to a day.", None
        reported = issued.start if issued and name in _FROM_A_LAB else None
        record = Record(
            time, value, source, wording, code, note, zoneless, until, reported, bounds, standing
        )
        if start and (name in _OXYGEN or name in _STATES):
            record = record._replace(encounter=encounter_of(observation))
            gathered.series[name] += _lasting(name, record, start, end)
        elif end and value is True and name in _STATES:
            gathered.series[name] += _lasting(name, record, NO_DATE, end)
        else:
            gathered.series[name].append(record)


def _asked(result: Json, words: Vocabulary) -> tuple[Mapping[str, Label], Gap]:
    """What its code means, and what to count it under if that is nothing."""
    quantity = result.get("valueQuantity")
    unit = quantity.get("unit") or quantity.get("code") if isinstance(quantity, dict) else None
    return _meant(result.get("code"), words, unit if isinstance(unit, str) else None)


@by_content
def _meant(
    code: Json | None, words: Vocabulary, unit: str | None
) -> tuple[Mapping[str, Label], Gap]:
    return words.read(code), unmapped(code, "Observation", unit)


def _of_the_patient(observation: Json, name: str) -> bool:
    """A focus makes it about someone or something else: a fetus, a donor, a pacemaker.

    The oxygen that a device gives is the patient's all the same.
    """
    return all(
        referenced_id(focus, "Patient") == referenced_id(observation.get("subject"), "Patient")
        or (name in _OXYGEN and referenced_id(focus, "Device") is not None)
        for focus in observation["focus"]
    )


def _times(observation: Json) -> tuple[Interval, Interval | None, Interval | None, Interval | None]:
    """When it was taken, the start and end of its period, and when it was issued if later."""
    written = observation.get("effectiveDateTime") or observation.get("effectiveInstant")
    reported = observation.get("issued")
    # A report in the minute that the sample was taken is no later than it.
    if (taken := interval(written)) and not taken.zoneless:
        if reported is None or str(reported)[:_TO_THE_MINUTE] == str(written)[:_TO_THE_MINUTE]:
            return taken, None, None, None
        issued = interval(reported)
        return taken, None, None, issued and issued.in_zone(taken.start.tzinfo)
    timing = observation.get("effectiveTiming")
    between = observation.get("effectivePeriod") or (timing and _timing_period(timing))
    taken, start, end, issued = intervals(written, *ends(between), reported)
    if start and end and end.start < start.start <= end.end:
        end = Interval(start.start, end.end, end.zoneless)
    return taken or end or start or issued or NO_DATE, start, end, issued


def _timing_period(timing: Json) -> Json | None:
    """The bounds of a schedule, or the last of its events."""
    events = [each for each in timing.get("event", ()) if interval(each)]
    last = max(events, key=lambda each: interval(each) or NO_DATE, default=None)
    return {"start": last, "end": last} if last else timing.get("repeat", {}).get("boundsPeriod")


def _lasting(name: str, record: Record, start: Interval, end: Interval | None) -> list[Record]:
    """A state that held over a period. With no end, it still does."""
    record = record._replace(time=start.start, until=start.until)
    if name in _OXYGEN:
        return [record._replace(ended=end.end if end else ONGOING)]
    # A period of a day or less is when the question was asked, not how long the answer held.
    if end is None or not record.value or end.end - start.start <= DAY:
        return [record]
    if end.vague:
        record = record._replace(ended=end.start, ended_by=end.end)
    over = Record(
        end.end, False, record.source, record.wording, record.code, "It has ended.", end.zoneless
    )
    return [record, over]


def _readings(
    result: Json, labels: Mapping[str, Label], words: Vocabulary, gaps: Counter[Gap]
) -> list[Reading]:
    """What one code and value say. A result that is pending or was not taken says nothing."""
    readings: list[Reading] = []
    for meaning, label in labels.items():
        if meaning in QUESTIONS or meaning in words.diseases:
            if answer := read_answer(result, meaning, words):
                readings.append((meaning, answer, with_answer(label, result)))
        elif meaning in MEASURES and (number := read_quantity(result, meaning, words, gaps)):
            readings.append((MEASURES[meaning].quantity.name, number, label))
    if len(readings) > 1:
        readings = _told_apart(readings)
    if PANEL in labels:
        for name in (name for name in words.diseases if name not in labels):
            if answer := read_organism(result, name, words):
                readings.append((name, answer, with_answer(labels[PANEL], result)))
    if readings and readings[0][0] in ROOM_AIR:
        readings.append(_on_oxygen(*readings[0]))
    if readings and "spo2_on_room_air" in labels:
        readings.append(("supplemental_oxygen", Result(False), labels["spo2_on_room_air"]))
    return readings + _diagnoses(result, words) if words.has_added else readings


def _panel(
    panel: Json, labels: Mapping[str, Label], words: Vocabulary, gaps: Counter[Gap]
) -> list[Reading]:
    """A blood pressure with none in its components: written as "80/40", or withheld."""
    if (label := labels.get("blood_pressure_panel")) is None:
        return []
    names = PANELS["blood_pressure_panel"]
    if written := _PRESSURES.fullmatch(result_text(panel) or ""):
        results = [
            read_quantity({"valueString": f"{number} mm[Hg]"}, name, words, gaps)
            for name, number in zip(names, written.groups(), strict=True)
        ]
    else:
        unread = Result(None, "The result is not two pressures.") if has_value(panel) else None
        results = [absent(panel) or unread] * 2
    return [(name, found, label) for name, found in zip(names, results, strict=True) if found]


def _withdrawn(status: str, labels: Mapping[str, Label]) -> list[Reading]:
    """A correction that has no value still replaces what it corrects."""
    if STANDING.get(status, 0) <= 0:
        return []
    result = Result(None, "A correction withdrew the result.")
    return [
        (MEASURES[name].quantity.name if name in MEASURES else name, result, label)
        for name, label in labels.items()
        if name in MEASURES or name in QUESTIONS or is_disease(name)
    ]


def _diagnoses(result: Json, words: Vocabulary) -> list[Reading]:
    """A "no" is left out, so that it cannot hide a diagnosis."""
    added = words.read(result.get("code"), only=frozenset())
    answers = {name: read_answer(result, name, words) for name in added if name in DIAGNOSES}
    return [
        (name, answer, with_answer(added[name], result))
        for name, answer in answers.items()
        if answer and answer.value is not False
    ]


def _on_oxygen(name: str, amount: Result, label: Label) -> Reading:
    """What a flow or an FiO2 says of whether oxygen was given."""
    feature, air = CATALOGUE[name], ROOM_AIR[name]
    given, note = None, amount.note
    if amount.value is not None:
        given, note = float(amount.value) > air, f"{feature.label}: {feature.format(amount.value)}."
    elif amount.bounds:
        low, high = amount.bounds
        given = True if low > air else False if high <= air else None
        note = f"{feature.label}: {feature.format_bounds(amount.bounds)}."
    return "supplemental_oxygen", Result(given, note), label


def _told_apart(readings: list[Reading]) -> list[Reading]:
    """One value coded as several things is the one that its unit fits, if there is only one."""
    if all(is_disease(name) for name, _, _ in readings):  # as influenza, and influenza A
        return readings
    fitting = [each for each in readings if each[1].value is not None or each[1].bounds]
    if len({(name, result.value) for name, result, _ in fitting}) > 1:
        return _unreadable(fitting, "The result's codes contradict each other.")
    return fitting[:1] or readings


def _unreadable(readings: list[Reading], reason: str) -> list[Reading]:
    return [(name, Result(None, reason), label) for name, _, label in readings]
