"""Observation: measurements, test results and answers, on the resource or in its components."""

from collections import Counter
from collections.abc import Iterator

from feature_catalogue import CATALOGUE, Value
from feature_catalogue.measures import MEASURES
from fhir_mapping.chart import Record
from fhir_mapping.elements import (
    NO_MOMENT,
    Json,
    Moment,
    address,
    codes,
    encounter_of,
    moment,
    objects,
    period,
    plain,
)
from fhir_mapping.facts import Facts, Gap, unmapped
from fhir_mapping.resources.quantity import read_quantity
from fhir_mapping.vocabulary import Label, Vocabulary

NEVER_COUNTED = ("entered-in-error", "cancelled")
# Findings that an Observation can answer yes or no to.
QUESTIONS = {"smoking"} | {
    name for name, feature in CATALOGUE.items() if feature.kind in ("state", "symptom")
}
# The most that room air can be. Above it, the patient is on oxygen.
ROOM_AIR = {"oxygen_flow": 0, "inhaled_oxygen": 21}
_ANSWERS = {
    **dict.fromkeys(["positive", "detected", "pos", "det", "yes"], True),
    **dict.fromkeys(["negative", "not detected", "undetected", "neg", "nd", "no"], False),
}

# The series that a result belongs to, its value, a note on it, and its label.
Reading = tuple[str, Value | None, str | None, Label]


def read_observation(
    observation: Json, words: Vocabulary, facts: Facts, gaps: Counter[Gap]
) -> None:
    if observation.get("status") in NEVER_COUNTED:
        return
    labels = words.read(observation.get("code"))
    readings = _readings(observation, labels, words, gaps) if labels else []
    for component in objects(observation.get("component")):
        readings += _readings(component, words.read(component.get("code")), words, gaps)
    if not readings:
        if not labels:
            gaps[unmapped("Observation", observation.get("code"))] += 1
        return

    when, source = _taken(observation), address(observation)
    if when is NO_MOMENT:
        facts.skipped["Results with no date"] += 1
    for name, value, note, label in readings:
        if when.precision in ("none", "year", "month") and name != "smoking":
            value, note = None, "The result is not dated to a day."
        record = Record(when.time, value, source, *label, note, when.zoneless)
        if name == "covid19":
            record = record._replace(encounter=encounter_of(observation))
        facts.series[name].append(record)


def _taken(observation: Json) -> Moment:
    if taken := moment(observation.get("effectiveDateTime")):
        return taken
    start, end = period(observation.get("effectivePeriod"))
    instant, issued = moment(observation.get("effectiveInstant")), observation.get("issued")
    return instant or end or start or moment(issued) or NO_MOMENT


def _readings(
    result: Json, labels: dict[str, Label], words: Vocabulary, gaps: Counter[Gap]
) -> list[Reading]:
    """What one code and value say. A result that is pending or was not taken says nothing."""
    readings: list[Reading] = []
    if _has_value(result):
        readings += _measurements(result, labels, words, gaps)
    for name in QUESTIONS.intersection(labels):
        readings += _answers(result, name, labels[name], words)
    return readings


def _has_value(result: Json) -> bool:
    quantity = result.get("valueQuantity")
    if isinstance(quantity, dict):
        return "value" in quantity
    return any(key.startswith("value") for key in result)


def _measurements(
    result: Json, labels: dict[str, Label], words: Vocabulary, gaps: Counter[Gap]
) -> Iterator[Reading]:
    found = {
        meaning: read_quantity(result, MEASURES[meaning], words, gaps)
        for meaning in labels
        if meaning in MEASURES
    }
    if len(found) > 1:
        found = _told_apart(found)
    for meaning, (value, note) in found.items():
        measure, label = MEASURES[meaning], labels[meaning]
        if meaning not in ROOM_AIR:
            yield measure.quantity.name, value, note, label
        elif value is None:
            yield measure.serves, None, note, label
        else:
            amount = f"{measure.quantity.label}: {measure.quantity.format(value)}."
            yield measure.serves, value > ROOM_AIR[meaning], amount, label
        if meaning == "spo2_on_room_air":
            yield "supplemental_oxygen", False, None, label


def _told_apart(
    found: dict[str, tuple[float | None, str | None]],
) -> dict[str, tuple[float | None, str | None]]:
    """One number coded as several things is the one that its unit fits, if there is only one."""
    fitting = {meaning: reading for meaning, reading in found.items() if reading[0] is not None}
    if len({(MEASURES[name].quantity.name, value) for name, (value, _) in fitting.items()}) > 1:
        return dict.fromkeys(found, (None, "The result's codes contradict each other."))
    return fitting or found


def _answers(result: Json, name: str, label: Label, words: Vocabulary) -> Iterator[Reading]:
    concept = result.get("valueCodeableConcept")
    meanings = words.read(concept)
    shown = [concept.get("text")] if concept else [result.get("valueString")]
    shown += [coding.get("display") for coding in objects(concept and concept.get("coding"))]
    text = next(filter(None, map(plain, shown)), None)

    said = {meaning in (name, "positive") for meaning in meanings if meaning in _for(name)}
    if isinstance(result.get("valueBoolean"), bool):
        said.add(result["valueBoolean"])
    if not said:
        flags = [flag for each in objects(result.get("interpretation")) for flag in codes(each)]
        spoken = (word.casefold() for word in [text or "", *flags])
        said = {_ANSWERS[word] for word in spoken if word in _ANSWERS}

    wording = ": ".join(filter(None, [label.wording, text])) or None
    if len(said) == 1:
        yield name, said.pop(), None, Label(wording, label.code)
    elif _has_value(result):
        yield name, None, "The answer is neither a yes nor a no.", Label(wording, label.code)


def _for(name: str) -> tuple[str, ...]:
    """The meanings that answer a question."""
    return name, f"not_{name}", "positive", "negative"
