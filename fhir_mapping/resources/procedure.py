"""Procedure: ventilation, oxygen, pregnancy, dialysis, transplants and chemotherapy."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import timedelta

from feature_catalogue import CATALOGUE
from fhir_mapping.chart import NO_DATE, ONGOING, SURGERY, Record
from fhir_mapping.datatypes.elements import Json, encounter_of, ends
from fhir_mapping.datatypes.intervals import intervals
from fhir_mapping.datatypes.memo import by_content
from fhir_mapping.records.gathered import Gap, Gathered, unmapped
from fhir_mapping.records.vocabulary import Label, Vocabulary
from fhir_mapping.resources.condition import ages_at, findings
from fhir_mapping.resources.surgery import is_operation, reason_for

NEVER_COUNTED = ("entered-in-error", "not-done", "preparation", "cancelled")
FROM_PROCEDURES = frozenset(
    {
        *("ventilated", "not_ventilated", "supplemental_oxygen", "pregnancy", "not_pregnancy"),
        *("dialysis", "chronic_kidney_disease", "care_home"),
        *("immunosuppression", "temporary_immunosuppression"),
    }
)
# History stays true when the procedure that shows it is over.
_OUTLAST = {name for name, feature in CATALOGUE.items() if feature.kind == "history"}
_OUTLAST -= {"dialysis", "care_home"}
# A shorter period times the act of intubating or of starting a ventilator. Its end ends nothing.
_PLACING_A_TUBE = timedelta(hours=1)


def read_procedure(
    procedure: Json, source: str, words: Vocabulary, gathered: Gathered, gaps: Counter[Gap]
) -> None:
    if procedure.get("status") in NEVER_COUNTED:
        return
    labels, found, unused, operation = _meant([*map(procedure.get, ("code", "category"))], words)
    if not found:
        gaps[unused] += 1
    if operation is not None:
        gathered.series[SURGERY].append(
            _dated(procedure, source, SURGERY)._replace(value=operation)
        )
    for meaning, name, present in found:
        wording, code = labels[meaning]
        gathered.series[name].append(
            _dated(procedure, source, name)._replace(value=present, wording=wording, code=code)
        )


@by_content
def _meant(
    concepts: list[Json | None], words: Vocabulary
) -> tuple[Mapping[str, Label], Sequence[tuple[str, str, bool]], Gap, bool | None]:
    """A procedure's labels, its findings, its gap if it has none, and whether it is surgery."""
    code, category = concepts
    labels = words.read(code, procedure=True, only=FROM_PROCEDURES)
    operation = None if "ventilated" in labels else is_operation(code, category)
    return labels, findings(labels), unmapped(code, "Procedure"), operation


def _dated(procedure: Json, source: str, name: str) -> Record:
    performed = procedure.get("performedDateTime") or procedure.get("performedString")
    once, start, end = intervals(performed, *ends(procedure.get("performedPeriod")))
    if name == "ventilated" and start and end and end.end - start.start < _PLACING_A_TUBE:
        end = None
    when = once or start or end or NO_DATE
    record = Record.dated(when, True, source, encounter=encounter_of(procedure))
    if when is NO_DATE and (ages := ages_at(procedure, "performed")):
        record = record._replace(ages=(ages, None))
    if name == "ventilated":
        record = record._replace(reason=reason_for(procedure))
    if name in _OUTLAST:
        return record
    if end is None:
        return record._replace(ended=ONGOING) if _goes_on(procedure) else record
    if end.vague:
        return record._replace(ended=end.start, ended_by=end.end)
    return record._replace(ended=end.end)


def _goes_on(procedure: Json) -> bool:
    """Where its status does not say, a period with no end does."""
    status, (start, end) = (
        procedure.get("status", "unknown"),
        ends(procedure.get("performedPeriod")),
    )
    return status == "in-progress" or (status == "unknown" and bool(start) and not end)
