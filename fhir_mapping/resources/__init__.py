"""The resource types that are read. Searches, scopes, prefetch and exports follow this registry."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from fhir_mapping.chart import OPTIONAL_PARTS, Part
from fhir_mapping.datatypes.elements import Json, referenced_id
from fhir_mapping.records.gathered import Gap, Gathered
from fhir_mapping.records.vocabulary import Vocabulary
from fhir_mapping.resources.condition import read_condition
from fhir_mapping.resources.encounter import read_encounter
from fhir_mapping.resources.medicines.immunization import read_immunization
from fhir_mapping.resources.medicines.medication import read_medication
from fhir_mapping.resources.medicines.orders import read_order
from fhir_mapping.resources.observation import read_observation
from fhir_mapping.resources.patient import read_patient
from fhir_mapping.resources.procedure import read_procedure

DRUG = "Medication"


@dataclass(frozen=True)
class ResourceType:
    # The text is the address of the resource, as "Condition/123", or empty if it has no id.
    read: Callable[[Json, str, Vocabulary, Gathered, Counter[Gap]], None]
    parts: tuple[Part, ...]  # those of a chart that are incomplete if one of these is lost
    dates: tuple[str, ...]  # the elements that show how far an export runs
    # The parameters, besides `patient`, of the one search that finds them all. None for a type
    # that is fetched in a way of its own.
    search: Mapping[str, str] | None = field(default_factory=dict)
    patient_field: str = "subject"


RESOURCE_TYPES = {
    "Patient": ResourceType(read_patient, (Part.PATIENT,), ("deceasedDateTime",), search=None),
    # Conditions and encounters are read whole, since whether a chart has any earlier one decides
    # between "no" and "unknown", and Oracle Health cannot search conditions by code.
    "Condition": ResourceType(
        read_condition, (Part.CONDITIONS,), ("recordedDate", "onsetDateTime")
    ),
    "Encounter": ResourceType(read_encounter, (Part.ENCOUNTERS,), ("period",)),
    "Procedure": ResourceType(
        read_procedure, (Part.PROCEDURES,), ("performedDateTime", "performedPeriod")
    ),
    "Observation": ResourceType(
        read_observation, (Part.VITALS, Part.LABS, Part.SOCIAL), ("effectiveDateTime",), search=None
    ),
    "MedicationRequest": ResourceType(
        read_order, (Part.MEDICINES,), ("authoredOn",), {"_include": "MedicationRequest:medication"}
    ),
    "MedicationStatement": ResourceType(
        read_order,
        (Part.REPORTED_MEDICINES,),
        ("dateAsserted",),
        {"_include": "MedicationStatement:medication"},
    ),
    # It is no patient's. One that is lost shows in the orders that refer to it.
    DRUG: ResourceType(read_medication, (), (), search=None),
    "Immunization": ResourceType(
        read_immunization, (Part.VACCINES,), ("occurrenceDateTime",), patient_field="patient"
    ),
}
# Those that a site need not grant or export.
OPTIONAL_TYPES = tuple(
    name for name, type in RESOURCE_TYPES.items() if OPTIONAL_PARTS.issuperset(type.parts)
)
# What may be missing where nothing shows the type of what was lost.
ANY_TYPE = tuple(type for type in RESOURCE_TYPES if type != "Patient")
_PATIENT_FIELDS = {name: type.patient_field for name, type in RESOURCE_TYPES.items()}


def patient_field(resource: Json) -> str:
    """The name of the element by which a resource refers to its patient."""
    return _PATIENT_FIELDS.get(str(resource.get("resourceType")), "subject")


def patient_of(resource: Json) -> str | None:
    """The id of the patient whom a resource is about."""
    type = resource.get("resourceType")
    if type == "Patient":
        id = resource.get("id")
        return id if isinstance(id, str) and id.isprintable() else None
    return referenced_id(resource.get(_PATIENT_FIELDS.get(str(type), "subject")), "Patient")
