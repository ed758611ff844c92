"""Encounter: visits, and deaths in hospital."""

from collections import Counter

from fhir_mapping.chart import DEATH, Record, Visit, VisitKind
from fhir_mapping.elements import NO_MOMENT, Json, address, codes, objects, period, plain
from fhir_mapping.facts import Facts, Gap
from fhir_mapping.vocabulary import Vocabulary

NEVER_COUNTED = ("entered-in-error", "cancelled", "planned")
CLASSES: dict[str, VisitKind] = {
    **dict.fromkeys(["IMP", "ACUTE", "NONAC", "OBSENC", "SS"], "inpatient"),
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


def read_encounter(encounter: Json, words: Vocabulary, facts: Facts, gaps: Counter[Gap]) -> None:
    if encounter.get("status") in NEVER_COUNTED:
        return
    coding = encounter.get("class")
    coding = coding if isinstance(coding, dict) else {}
    system, code = plain(coding.get("system")) or "", plain(coding.get("code")) or ""
    token = f"{system}|{code}"
    mapped = words.mapping.encounter_classes
    kind = mapped.get(token) or mapped.get(code) or _standard_kind(encounter, system, code)
    if kind is None:
        gaps[Gap("Encounter class", token, plain(coding.get("display")) or "")] += 1

    start, end = period(encounter.get("period"))
    start = start or end or NO_MOMENT
    if encounter.get("status") == "finished":
        end = end or start
    ended = end and max(end.end, start.time)
    source = address(encounter)
    facts.visits.append(Visit(start.time, ended, kind, source, code, start.zoneless))
    if end and "exp" in codes(encounter.get("hospitalization", {}).get("dischargeDisposition")):
        facts.series[DEATH].append(Record(end.time, True, source, zoneless=end.zoneless))


def _standard_kind(encounter: Json, system: str, code: str) -> VisitKind | None:
    if any(each.get("system") == _MIMIC_STAY for each in objects(encounter.get("identifier"))):
        return "inpatient"
    return CLASSES.get(code) if system in _ACT_CODE else None
