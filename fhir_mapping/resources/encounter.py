"""Encounter: visits, stays in a care home, and deaths in hospital."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import lru_cache

from fhir_mapping.chart import BED, DEATH, NO_DATE, ONGOING, Record, Visit
from fhir_mapping.datatypes.elements import Json, codes, ends, objects, plain
from fhir_mapping.datatypes.intervals import Interval, intervals
from fhir_mapping.datatypes.memo import by_content
from fhir_mapping.records.gathered import Gap, Gathered
from fhir_mapping.records.site_mapping import EncounterClass
from fhir_mapping.records.vocabulary import Label, Vocabulary
from fhir_mapping.resources.condition import findings

NEVER_COUNTED = ("entered-in-error", "cancelled", "planned")
CLASSES: dict[str, EncounterClass] = {
    **dict.fromkeys(["IMP", "ACUTE", "OBSENC", "SS"], "inpatient"),
    "NONAC": "care_home",
    "EMER": "emergency",
    **dict.fromkeys(["AMB", "FLD", "HH", "PRENC", "VR"], "other"),
}
_ACT_CODE = (
    "http://terminology.hl7.org/CodeSystem/v3-ActCode",
    "http://hl7.org/fhir/v3/ActCode",
    "urn:oid:2.16.840.1.113883.5.4",
    "",
)
# MIMIC's class says how a patient came in. Only this identifier marks a hospital stay.
_MIMIC_STAY = "http://mimic.mit.edu/fhir/mimic/identifier/encounter-hosp"
# A reason for a visit may be only a suspicion, so no standard code counts there.
_FROM_TYPES, _FROM_REASONS = frozenset({"care_home", "pregnancy"}), frozenset[str]()
# As a discharge disposition: HL7's code and MIMIC's.
_DIED = {"exp", "DIED"}


def read_encounter(
    encounter: Json, source: str, words: Vocabulary, gathered: Gathered, gaps: Counter[Gap]
) -> None:
    if encounter.get("status") in NEVER_COUNTED:
        return
    coding = encounter.get("class")
    coding = coding if isinstance(coding, dict) else {}
    system, code = str(coding.get("system") or ""), str(coding.get("code") or "")
    kind, token, code = _class(words, system, code, _is_mimic_stay(encounter))
    labels = _labels(encounter, words)
    if kind == "care_home" or "care_home" in labels:
        labels.setdefault("care_home", Label("Non-acute stay", code))
        kind = "other"
    elif kind is None:
        gaps[Gap("Encounter class", token, plain(coding.get("display")) or "")] += 1

    start, end = intervals(*ends(encounter.get("period")))
    start = start or end or NO_DATE
    left = end or (start if encounter.get("status") == "finished" else None)
    ended = left and start.through(left).end
    vague = start.vague or (end is not None and end.vague)
    gathered.visits.append(
        Visit(start.start, ended, kind, source, code, start.zoneless, start.until, vague)
    )
    if kind != "other" and "location" in encounter:
        gathered.series[BED] += _beds(encounter, source, start, ended)
    for meaning, name, present in findings(labels) if labels else ():
        record = Record.dated(start, present, source, **labels[meaning]._asdict())
        stayed = name == "care_home"
        gathered.series[name].append(record._replace(ended=ended or ONGOING) if stayed else record)
    if stay := encounter.get("hospitalization"):
        if "nursing" in codes(stay.get("admitSource")):
            admitted = Record.dated(start, True, source, wording="Admitted from a nursing home")
            gathered.series["care_home"].append(admitted)
        disposition = stay.get("dischargeDisposition")
        if left and (_DIED & codes(disposition) or "died" in words.read(disposition)):
            gathered.series[DEATH].append(Record.dated(left, True, source))


def _beds(
    encounter: Json, source: str, arrival: Interval, left: datetime | None
) -> Iterator[Record]:
    """Each place of the stay that has a name. Its code is "bd" for a bed, and "ro" for a room."""
    for each in objects(encounter["location"]):
        place, kind = each.get("location"), each.get("physicalType")
        name = plain(place.get("display")) if isinstance(place, dict) else None
        start, end = intervals(*ends(each.get("period")))
        ended = end.end if end else left
        over = each.get("status") == "completed" and not ended
        if name and not over and each.get("status") not in ("planned", "reserved"):
            coded = objects(kind.get("coding")) if isinstance(kind, dict) else []
            code = plain(coded[0].get("code")) if coded else None
            yield Record.dated(start or arrival, name, source, code=code, ended=ended)


def _labels(encounter: Json, words: Vocabulary) -> dict[str, Label]:
    labels = dict(_of_types([encounter.get("serviceType"), encounter.get("type")], words))
    if words.has_added:
        for reason in objects(encounter.get("reasonCode")):
            labels |= words.read(reason, only=_FROM_REASONS)
    return labels


@by_content
def _of_types(elements: list[Json | None], words: Vocabulary) -> Mapping[str, Label]:
    service, types = elements
    labels = words.read(service, only=_FROM_TYPES)
    for type in objects(types):
        labels |= words.read(type, only=_FROM_TYPES)
    return labels


@lru_cache(maxsize=256)
def _class(
    words: Vocabulary, system: str, code: str, mimic_stay: bool
) -> tuple[EncounterClass | None, str, str]:
    """The kind of visit, and the class as "system|code" and as its code."""
    system, code = plain(system) or "", plain(code) or ""
    token, mapped = f"{system}|{code}", words.mapping.encounter_classes
    standard = CLASSES.get(code) if system in _ACT_CODE else None
    kind = mapped.get(token) or mapped.get(code) or ("inpatient" if mimic_stay else standard)
    return kind, token, code


def _is_mimic_stay(encounter: Json) -> bool:
    return "identifier" in encounter and any(
        each.get("system") == _MIMIC_STAY for each in objects(encounter["identifier"])
    )
