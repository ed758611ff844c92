"""MedicationRequest and MedicationStatement: what was ordered or is taken, and for how long."""

from collections import Counter
from collections.abc import Set
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from fhir_mapping.chart import NO_DATE, ONGOING, ORDERS, UNDATED, Order, Record
from fhir_mapping.datatypes.elements import (
    MODIFIED,
    Json,
    codes,
    encounter_of,
    is_modified,
    objects,
    plain,
    referenced_id,
)
from fhir_mapping.datatypes.intervals import DAY, interval
from fhir_mapping.datatypes.statuses import categories_of
from fhir_mapping.records.gathered import Gap, Gathered
from fhir_mapping.records.vocabulary import Vocabulary
from fhir_mapping.resources.medicines.medication import described, route_of
from fhir_mapping.resources.medicines.schedule import Schedule, is_as_needed, schedule_of

NEVER_COUNTED = ("entered-in-error", "cancelled", "draft", "not-taken", "intended")
# "No known medications", in SNOMED CT and in the International Patient Summary.
_NO_MEDICINE = frozenset({"787481004", "no-known-medications"})
# How long an order with no end may have run. A prescription lapses after a year.
_MAY_HAVE_RUN = {"stopped": timedelta(days=365), "completed": DAY}
_ANY_DRUG = Record(UNDATED, True, order=Order())
# Orders that are alike share one object, which is pickled once.
_order = lru_cache(maxsize=4096)(Order)


def read_order(
    resource: Json, source: str, words: Vocabulary, gathered: Gathered, gaps: Counter[Gap]
) -> None:
    if counts(resource):
        gathered.series[ORDERS].append(dated(resource, source, _drug(resource, words, gaps)))


def counts(resource: Json) -> bool:
    """A proposal is no order, but MEDITECH files the medicines that a patient reports as such."""
    proposed = resource.get("intent") in ("proposal", "option") and not _is_reported(resource)
    if resource.get("status") in NEVER_COUNTED or resource.get("doNotPerform") or proposed:
        return False
    return _NO_MEDICINE.isdisjoint(codes(resource.get("medicationCodeableConcept")))


def dated(resource: Json, source: str = "", drug: Record = _ANY_DRUG) -> Record:
    """An order of a drug. It is usable once written, and `began` may be before or after that."""
    dosages = objects(resource.get("dosageInstruction") or resource.get("dosage"))
    written, start, end, end_from = schedule = schedule_of(resource, dosages)
    known = written or start or NO_DATE
    status, categories = resource.get("status"), _categories(resource)
    routes = {route_of(each["route"]) for each in dosages if "route" in each} - {None}
    inpatient, may_have_run = "inpatient" in categories, None
    ended, ended_by = ONGOING if inpatient else None, None
    planned = status == "stopped" and end_from == "length"
    if end and not (planned or _was_over_before_its_end(schedule, resource)):
        ended, ended_by = (end.start, end.end) if end.vague else (end.end, None)
    elif status in _MAY_HAVE_RUN:
        ended, ended_by = (start or known).start, _updated(resource) or ONGOING
        may_have_run = end.end - ended if end and planned else _MAY_HAVE_RUN[status]
        if start is None and resource.get("resourceType") == "MedicationStatement":
            ended = UNDATED  # it tells of a medicine that may have been over for years
    assert drug.order
    order = _order(
        drug.order.drug,
        drug.order.reference,
        routes.pop() if len(routes) == 1 else drug.order.route,
        _is_reported(resource),
        inpatient,
        not categories.isdisjoint(("community", "discharge")),
        may_have_run,
        planned,
        (bool(dosages) and all(map(is_as_needed, dosages)))
        or (end is None and "acute" in codes(resource.get("courseOfTherapyType"))),
    )
    doubt = MODIFIED if any(map(is_modified, dosages)) else _doubt(status)
    return Record(
        known.start,
        None if doubt else drug.value,
        source,
        drug.wording,
        drug.code,
        doubt or drug.note,
        zoneless=(written or start or end or NO_DATE).zoneless,
        until=known.until,
        began=start.start if start else None,
        began_by=start.until if start else None,
        ended=ended,
        ended_by=ended_by,
        encounter=encounter_of(resource, "context" if "context" in resource else "encounter"),
        order=order,
    )


def _drug(resource: Json, words: Vocabulary, gaps: Counter[Gap]) -> Record:
    """Coded in place, contained, or else a reference, which the rules follow."""
    if concept := resource.get("medicationCodeableConcept"):
        return described({"code": concept}, words, gaps)
    reference = resource["medicationReference"]
    target, display = reference.get("reference"), plain(reference.get("display"))
    if target is None:
        return described({"code": {"text": display}}, words, gaps)
    for each in objects(resource.get("contained")):
        if target == f"#{each.get('id')}" and each.get("resourceType") == "Medication":
            if each.get("status") == "entered-in-error":
                break
            found = described(each, words, gaps)
            return found._replace(wording=found.wording or display)
    id = plain(referenced_id(reference, "Medication"))
    return Record(UNDATED, True, wording=display, order=Order(reference=id and f"Medication/{id}"))


def _was_over_before_its_end(schedule: Schedule, resource: Json) -> bool:
    """An end that was still to come when the order had been stopped is only the planned one.

    A prescription may also stay valid for months after its course is completed.
    """
    written, start, end, end_from = schedule
    over = ("stopped", "completed") if end_from == "validity" else ("stopped",)
    if end is None or resource.get("status") not in over:
        return False
    over_by = _updated(resource) or datetime.now(UTC)
    return (start or written or NO_DATE).start <= over_by < end.start - DAY


def _updated(resource: Json) -> datetime | None:
    updated = interval(resource.get("meta", {}).get("lastUpdated"))
    return updated.end if updated else None


def _doubt(status: object) -> str | None:
    if status == "on-hold":
        return "It is on hold."
    return None if status in ("active", *_MAY_HAVE_RUN) else "Its status is not known."


def _categories(resource: Json) -> Set[str]:
    """A request has a list of them, and a statement one."""
    category = resource.get("category")
    return categories_of(category if isinstance(category, list) else [category])


def _is_reported(resource: Json) -> bool:
    """Taken down from the patient or another record, so perhaps begun long before."""
    told = resource.get("reportedBoolean") is True or "reportedReference" in resource
    statement = resource.get("resourceType") == "MedicationStatement"
    return told or statement or resource.get("intent") == "plan"
