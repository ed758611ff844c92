"""Turns single resources into facts. Each resource type has a module."""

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


def read_resource(resource: Json, words: Vocabulary, facts: Facts, gaps: Counter[Gap]) -> bool:
    """Adds what a resource says to its patient's facts. False if it is malformed."""
    type = resource.get("resourceType")
    if not isinstance(type, str) or type not in READERS:
        return True
    try:
        READERS[type](resource, words, facts, gaps)
    except MALFORMED:
        facts.skipped.append(f"Malformed {type} records")
        return False
    return True
