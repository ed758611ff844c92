"""An audit event as a FHIR R4 AuditEvent.

It is plain JSON, since passing each event through fhirclient's class takes ten times as long.
"""

from typing import Any

from webapp.audit.events import Event

HL7 = "http://terminology.hl7.org/CodeSystem"
PATIENT_RECORD = {
    "system": "http://dicom.nema.org/resources/ontology/DCM",
    "code": "110110",
    "display": "Patient Record",
}
# FHIR's action code, and what happened in words.
ACTIONS = {
    "silent": ("E", "Was assessed in silent mode, and nothing was shown"),
    "card": ("R", "Was sent a CDS Hooks card"),
    "list": ("R", "Saw the patient on a ward list"),
    "view": ("R", "Viewed the review"),
    "change": ("U", "Changed an input of the review"),
    "copy": ("R", "Copied the review's note"),
    "print": ("R", "Printed the review"),
    "confirm": ("E", "Confirmed a save to the chart"),
    "save": ("C", "Saved to the chart"),
    "end": ("E", "Ended the review"),
}


def audit_event(event: Event) -> dict[str, Any]:
    action, wording = ACTIONS[event.action]
    patient = {
        "what": _reference(event, f"Patient/{event.patient}"),
        "type": {"system": f"{HL7}/audit-entity-type", "code": "1", "display": "Person"},
        "role": {"system": f"{HL7}/object-role", "code": "1", "display": "Patient"},
    }
    saved = [{"what": _reference(event, reference)} for reference in event.saved]
    assessment = {"name": "Assessment", "description": event.result or wording, **_details(event)}
    return {
        "resourceType": "AuditEvent",
        "id": event.id,
        "type": PATIENT_RECORD,
        "action": "E" if event.outcome == "nothing_new" else action,
        "recorded": event.time.isoformat(),
        **_outcome(event),
        "agent": [{**_who(event), "requestor": True}],
        "source": {"observer": {"display": "Bedside"}},
        "entity": [patient, assessment, *saved],
    }


def _reference(event: Event, reference: str) -> dict[str, str]:
    """Absolute, since one log may serve several EHRs."""
    return {"reference": reference if "://" in reference else f"{event.ehr}/{reference}"}


def _who(event: Event) -> dict[str, Any]:
    who = _reference(event, event.user) if event.user else {"display": "Not named by the EHR"}
    return {"who": who, **({"altId": event.subject} if event.subject else {})}


def _outcome(event: Event) -> dict[str, str]:
    if not event.problems:
        return {"outcome": "0"}
    # 4 is a minor failure and 8 a serious one.
    return {"outcome": "4" if event.saved else "8", "outcomeDesc": " ".join(event.problems)}


def _details(event: Event) -> dict[str, list[dict[str, str]]]:
    details = {
        "review": event.review,
        "model": event.model or None,
        "version": event.version or None,
        "risk": event.risk,
        "already in the chart": " ".join(event.found) or None,
        **{f"changed {name}": change for name, change in event.changes.items()},
    }
    known = [
        {"type": name, "valueString": str(value)}
        for name, value in details.items()
        if value is not None
    ]
    return {"detail": known} if known else {}  # FHIR has no empty lists
