"""Patient: the banner, sex, race, ethnicity and death."""

from collections import Counter
from collections.abc import Iterator

from fhir_mapping.chart import DEATH, NO_DATE, UNDATED, Failure, Part, Record
from fhir_mapping.datatypes.elements import Json, codes, ends, objects, plain
from fhir_mapping.datatypes.intervals import interval
from fhir_mapping.records.gathered import Banner, Gap, Gathered
from fhir_mapping.records.vocabulary import Vocabulary

_US_CORE = "http://hl7.org/fhir/us/core/StructureDefinition/us-core-"
_SEXES = {
    **dict.fromkeys(["F", "female", "248152002"], "female"),
    **dict.fromkeys(["M", "male", "248153007"], "male"),
}
_RACES = {
    "1002-5": "American Indian or Alaska Native",
    "2028-9": "Asian",
    "2054-5": "Black or African American",
    "2076-8": "Native Hawaiian or Other Pacific Islander",
    "2106-3": "White",
    "2131-1": "Other",
}
_ETHNICITIES = {"2135-2": "Hispanic or Latino", "2186-5": "Not Hispanic or Latino"}
_MERGED = "This record was merged into another patient record, which may hold more."


def read_patient(
    patient: Json, source: str, words: Vocabulary, gathered: Gathered, gaps: Counter[Gap]
) -> None:
    born, gender = plain(patient.get("birthDate")), plain(patient.get("gender"))
    gathered.banner = Banner(_name(patient), born, gender, _mrn(patient), _is_synthetic(patient))
    if any(link.get("type") == "replaced-by" for link in objects(patient.get("link"))):
        gathered.failures += [Failure(part, _MERGED) for part in Part]
    for name, record in _records(patient):
        gathered.series[name].append(record._replace(source=source))


def _records(patient: Json) -> Iterator[tuple[str, Record]]:
    if patient.get("deceasedBoolean") is True or patient.get("deceasedDateTime"):
        yield DEATH, Record.dated(interval(patient.get("deceasedDateTime")) or NO_DATE, True)
    if sex := _sex(patient):
        yield "sex", sex
    if races := _categories(patient, "race", _RACES):
        yield "race", Record(UNDATED, races[0] if len(races) == 1 else "More than one")
    if len(ethnicities := _categories(patient, "ethnicity", _ETHNICITIES)) == 1:
        yield "ethnicity", Record(UNDATED, ethnicities[0])


def _is_synthetic(patient: Json) -> bool:
    """Labelled as test data, or made by Synthea."""
    metas = objects([patient.get("meta")])
    labels = [
        each for meta in metas for key in ("security", "tag") for each in objects(meta.get(key))
    ]
    systems = (str(identifier.get("system")) for identifier in objects(patient.get("identifier")))
    return any(label.get("code") == "HTEST" for label in labels) or any(
        "synthetichealth/synthea" in system for system in systems
    )


def _sex(patient: Json) -> Record | None:
    extensions = _extensions(patient, "sex", "individual-sex", "birthsex")
    sexes = {_SEXES[code] for each in extensions for code in _codes(each) if code in _SEXES}
    gender = _SEXES.get(str(patient.get("gender")))
    if len(sexes) > 1:
        return Record(UNDATED, None, note="The recorded sex and the birth sex differ.")
    if sexes:
        sex = sexes.pop()
        note = None if gender in (sex, None) else f"The administrative gender is {gender}."
        return Record(UNDATED, sex, wording="Recorded sex", note=note)
    return Record(UNDATED, gender, wording="Administrative gender") if gender else None


def _categories(patient: Json, name: str, labels: dict[str, str]) -> list[str]:
    parts = (part for each in _extensions(patient, name) for part in objects(each.get("extension")))
    return sorted({labels[code] for part in parts for code in _codes(part) if code in labels})


def _extensions(patient: Json, *names: str) -> list[Json]:
    urls = [_US_CORE + name for name in names]
    return [each for each in objects(patient.get("extension")) if each.get("url") in urls]


def _codes(extension: Json) -> set[str]:
    """US Core's versions have used a code, a Coding and a CodeableConcept."""
    bare = extension.get("valueCode") or extension.get("valueCoding", {}).get("code", "")
    return {bare, *codes(extension.get("valueCodeableConcept"))}


def _current(entries: object) -> list[Json]:
    """Names or identifiers, the official ones first and those no longer in use last."""
    return sorted(
        objects(entries),
        key=lambda entry: (
            entry.get("use") in ("old", "maiden") or bool(interval(ends(entry.get("period"))[1])),
            entry.get("use") != "official",
        ),
    )


def _name(patient: Json) -> str | None:
    for name in _current(patient.get("name")):
        given = name.get("given")
        parts = [*(given if isinstance(given, list) else [given]), name.get("family")]
        if found := plain(" ".join(filter(None, map(plain, parts)))) or plain(name.get("text")):
            return found
    return None


def _mrn(patient: Json) -> str | None:
    for identifier in _current(patient.get("identifier")):
        type = identifier.get("type")
        if not isinstance(type, dict):
            continue
        coded = any(coding.get("code") == "MR" for coding in objects(type.get("coding")))
        # Epic's identifiers have a type in words only; EPI is its enterprise record number.
        if coded or type.get("text") in ("MRN", "EPI"):
            return plain(identifier.get("value"))
    return None
