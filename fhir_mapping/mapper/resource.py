"""Reads one resource of any type, and allows for those that are malformed, modified or stray."""

import re
from collections import Counter
from contextlib import suppress

from fhir_mapping.chart import DEATH, FIRST_CONDITION, UNCODED
from fhir_mapping.datatypes.elements import MALFORMED, MODIFIED, Json, address, is_modified, objects
from fhir_mapping.mapper.completeness import lost, types_meant
from fhir_mapping.records.gathered import Gap, Gathered
from fhir_mapping.records.versions import is_retracted, version_of
from fhir_mapping.records.vocabulary import Vocabulary
from fhir_mapping.resources import DRUG, RESOURCE_TYPES, patient_field, patient_of
from fhir_mapping.resources.observation import read_observation

_NO_PATIENT = re.compile(r"(^|/)(Group|Device|Location)/")
# The subjects by which a contained record takes the patient of the one that contains it.
_CONTAINERS = (None, {"reference": "#"})
_EMPTY_QUANTITY = {"id", "extension", "_value", "comparator", "unit", "system", "code"}
_WHAT_AND_WHEN = ("resourceType", "id", "code", "issued", "effective")
# A modified record still shows that a history was taken. A death is believed, so no risk is shown.
_ALWAYS_TRUSTED = (FIRST_CONDITION, UNCODED, DEATH)


def needs_patient(resource: Json) -> bool:
    """Whether it is lost if its patient cannot be found."""
    subject = resource.get(patient_field(resource))
    return (
        types_meant(str(resource.get("resourceType"))) not in ((), (DRUG,))
        and not is_retracted(resource)
        and not (isinstance(subject, dict) and _NO_PATIENT.search(str(subject.get("reference"))))
    )


def read_resource(
    resource: Json, words: Vocabulary, gathered: Gathered, gaps: Counter[Gap]
) -> bool:
    """Adds what a resource, and any that it contains, says to its patient's facts.

    False if it is malformed. The facts then hold a failure for each part that it may belong to.
    """
    inner = contained(resource) if "contained" in resource else ()
    type = str(resource.get("resourceType"))
    source = address(resource) if type in RESOURCE_TYPES or (inner and type != "None") else ""
    version = version_of(resource)
    own = gathered.for_version(source, version, bool(inner)) if source else gathered
    if not (cause := _read(resource, source, words, own, gaps)) and not inner:
        return True
    faults = [(resource, cause)] if cause else []
    for each in inner:
        if each.get(patient_field(each)) not in _CONTAINERS and patient_of(each) != patient_of(
            resource
        ):
            faults.append((each, "A contained record's patient cannot be found."))
        elif cause := _read(each, "", words, own, gaps):
            faults.append((each, cause))
    if faults:
        # Apart, so that a later version which is sound clears them.
        own = gathered.for_version(source, version, apart=True) if source else gathered
        for each, cause in faults:
            _lose(each, words, own, cause)
    return not faults


def read_stray(resource: Json, words: Vocabulary, gathered: Gathered) -> None:
    """Notes how a resource that does not name this patient bears on the patient's facts."""
    updated, number, retracted = version_of(resource)
    patient, type = patient_of(resource), str(resource.get("resourceType"))
    source = address(resource) if type in RESOURCE_TYPES else ""
    if patient is None and needs_patient(resource):
        what = f"{type} record" if type in RESOURCE_TYPES else "record"
        _lose(resource, words, gathered, f"The patient of one {what} or more cannot be found.")
    # A later version may be a deletion, or may have moved the record to another patient.
    elif ((retracted and patient is None) or number not in ("", "1")) and source:
        gathered.for_version(source, (updated, number, retracted))


def _read(
    resource: Json, source: str, words: Vocabulary, gathered: Gathered, gaps: Counter[Gap]
) -> str | None:
    """Why it cannot be read, if it cannot."""
    if known := RESOURCE_TYPES.get(type := str(resource.get("resourceType"))):
        try:
            _check_shape(type, resource)
            if "modifierExtension" in resource and is_modified(resource):
                known.read(resource, source, words, own := Gathered(), gaps)
                gathered.merge(_distrusted(own))
            else:
                known.read(resource, source, words, gathered, gaps)
            return None
        except MALFORMED:
            return f"One {type} record or more is malformed."
    return "A record has no valid resourceType." if types_meant(type) else None


def _lose(resource: Json, words: Vocabulary, gathered: Gathered, cause: str) -> None:
    if not is_retracted(resource):
        gathered.failures += lost(resource, words, cause)
        if resource.get("resourceType") == "Observation":
            _keep_place(resource, words, gathered, cause)


def _keep_place(observation: Json, words: Vocabulary, gathered: Gathered, cause: str) -> None:
    """Adds each result whose code and time can be read, with no value, so no older one is used."""
    outline = {key: each for key, each in observation.items() if key.startswith(_WHAT_AND_WHEN)}
    for result in (observation, *objects(observation.get("component"))):
        found, bare = Gathered(), outline | {"code": result.get("code"), "valueString": "?"}
        with suppress(*MALFORMED):
            read_observation(bare, address(observation), words, found, Counter())
        for name, records in found.series.items():
            gathered.series[name] += [each._replace(value=None, note=cause) for each in records]


def _distrusted(gathered: Gathered) -> Gathered:
    """One resource's facts, each left in its place but unreadable."""
    for name in gathered.series.keys() - _ALWAYS_TRUSTED:
        gathered.series[name] = [
            record._replace(value=None, note=MODIFIED, bounds=None)
            for record in gathered.series[name]
        ]
    gathered.visits = [visit._replace(kind=None, code=MODIFIED) for visit in gathered.visits]
    return gathered


def _check_shape(type: str, resource: Json) -> None:
    """A damaged code would pass for one that bears on no feature, and a value for none yet."""
    quantity = resource.get("valueQuantity")
    if isinstance(quantity, dict) and "value" not in quantity and quantity.keys() - _EMPTY_QUANTITY:
        raise ValueError("no value")
    if ("code" in resource and type != DRUG) or type in ("Condition", "Observation"):
        concept = resource["code"]
        if codings := concept.get("coding"):
            sound = isinstance(codings[0], dict)
        else:
            sound = "text" in concept or "extension" in concept
        if not sound:
            raise ValueError("no code")


def contained(resource: Json) -> list[Json]:
    """The records inside a resource, without their ids, which mean nothing outside it."""
    inner = objects(resource.get("contained"))
    if not inner or is_retracted(resource):
        return []
    records = (each for each in inner if each.get("resourceType") != "Patient")
    return [each | {"id": None} for each in records if needs_patient(each)]
