"""Procedure: ventilation, oxygen, and the end of a pregnancy."""

from collections import Counter
from datetime import timedelta

from fhir_mapping.chart import ONGOING, Record
from fhir_mapping.elements import NO_MOMENT, Json, address, encounter_of, moment, period
from fhir_mapping.facts import Facts, Gap, unmapped
from fhir_mapping.resources.condition import findings
from fhir_mapping.vocabulary import Vocabulary

NEVER_COUNTED = ("entered-in-error", "not-done", "preparation", "cancelled")
FROM_PROCEDURES = ("ventilated", "supplemental_oxygen", "pregnancy")
# A shorter period times the act of intubating or of starting a ventilator. Its end ends nothing.
_PLACING_A_TUBE = timedelta(hours=1)


def read_procedure(procedure: Json, words: Vocabulary, facts: Facts, gaps: Counter[Gap]) -> None:
    if procedure.get("status") in NEVER_COUNTED:
        return
    labels = words.read(procedure.get("code"), procedure=True)
    found = [finding for finding in findings(labels) if finding[1] in FROM_PROCEDURES]
    if not found:
        gaps[unmapped("Procedure", procedure.get("code"))] += 1
    for meaning, name, present in found:
        wording, code = labels[meaning]
        facts.series[name].append(
            _dated(procedure, name)._replace(value=present, wording=wording, code=code)
        )


def _dated(procedure: Json, name: str) -> Record:
    start, end = period(procedure.get("performedPeriod"))
    if name == "ventilated" and start and end and end.end - start.time < _PLACING_A_TUBE:
        end = None
    start = moment(procedure.get("performedDateTime")) or start or end or NO_MOMENT
    going_on = ONGOING if procedure.get("status") == "in-progress" else None
    return Record(
        start.time,
        True,
        address(procedure),
        zoneless=start.zoneless,
        ended=end.end if end else going_on,
        encounter=encounter_of(procedure),
    )
