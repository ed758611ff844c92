"""Turns single resources into facts. Each resource type has a module."""

import re
from collections import Counter

from fhir_mapping.elements import MALFORMED, Json
from fhir_mapping.facts import Facts, Gap
from fhir_mapping.resources.condition import read_condition
from fhir_mapping.resources.encounter import read_encounter
from fhir_mapping.resources.observation import read_observation
from fhir_mapping.resources.patient import read_patient
from fhir_mapping.resources.procedure import read_procedure
from fhir_mapping.vocabulary import Vocabulary

READERS = {
    "Patient": read_patient,
    "Condition": read_condition,
    "Encounter": read_encounter,
    "Observation": read_observation,
    "Procedure": read_procedure,
}
_TYPE_NAME = re.compile("[A-Z][a-z][A-Za-z]+")


def needs_patient(resource: Json) -> bool:
    """Whether it is of a type that is read, and so is lost if it names no patient."""
    return str(resource.get("resourceType")) in READERS


def read_resource(resource: Json, words: Vocabulary, facts: Facts, gaps: Counter[Gap]) -> bool:
    """Adds what a resource says to its patient's facts. False if it is malformed."""
    type = str(resource.get("resourceType") or "")
    if type not in READERS:
        if _TYPE_NAME.fullmatch(type):
            return True
        facts.skipped.append("Records with no valid resourceType")
        return False
    try:
        READERS[type](resource, words, facts, gaps)
    except MALFORMED:
        facts.skipped.append(f"Malformed {type} records")
        return False
    return True
