"""Condition: history, current states and symptoms."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from feature_catalogue import CATALOGUE
from fhir_mapping.chart import FIRST_CONDITION, FIRST_UNCODED, ONGOING, Record
from fhir_mapping.elements import (
    MALFORMED,
    NO_MOMENT,
    Json,
    Moment,
    address,
    codes,
    encounter_of,
    moment,
    objects,
    period,
)
from fhir_mapping.facts import Facts, Gap, unmapped
from fhir_mapping.vocabulary import Vocabulary

# Provisional and differential are kinds of unconfirmed.
NEVER_COUNTED = {"entered-in-error", "refuted", "unconfirmed", "provisional", "differential"}
# These stay in the history once resolved.
LASTING = {"myocardial_infarction", "stroke"}
# What a visit for COVID-19 records even when nobody has taken a history.
PRESENTING = {"covid19", *(name for name, each in CATALOGUE.items() if each.kind == "symptom")}
FINDINGS = {name for name, feature in CATALOGUE.items() if feature.type == "boolean"}
_MALFORMED = "The record is malformed."
_ASSERTED = "http://hl7.org/fhir/StructureDefinition/condition-assertedDate"


def findings(meanings: Iterable[str]) -> list[tuple[str, str, bool]]:
    """Each meaning that is for or against a finding, with that finding and which it is."""
    named = ((meaning, meaning.removeprefix("not_")) for meaning in meanings)
    return [(meaning, name, meaning == name) for meaning, name in named if name in FINDINGS]


def read_condition(condition: Json, words: Vocabulary, facts: Facts, gaps: Counter[Gap]) -> None:
    concept = condition.get("code")
    labels = words.read(concept)
    try:
        clinical = codes(condition.get("clinicalStatus"))
        if (codes(condition.get("verificationStatus")) | clinical) & NEVER_COUNTED:
            return
        record = _dated(condition)
        ended = None if LASTING & labels.keys() else _ended(condition, clinical, record.time)
    except MALFORMED:
        # Its code is known, so that finding must not read as absent.
        for meaning, name, _ in findings(labels):
            wording, code = labels[meaning]
            facts.series[name].append(
                _dated(condition)._replace(value=None, wording=wording, code=code, note=_MALFORMED)
            )
        raise
    for meaning, name, present in findings(labels):
        wording, code = labels[meaning]
        facts.series[name].append(
            record._replace(value=present, wording=wording, code=code, ended=ended)
        )
    if labels.keys() - PRESENTING:
        facts.series[FIRST_CONDITION].append(record)
    elif not labels:
        gaps[unmapped("Condition", concept)] += 1
        coded = any(map(words.knows_system, objects(concept and concept.get("coding"))))
        facts.series[FIRST_CONDITION if coded else FIRST_UNCODED].append(record)
        if not coded and ended in (None, ONGOING):
            facts.skipped.append("Conditions with no ICD or SNOMED CT code")


def _dated(condition: Json) -> Record:
    """Usable once it has both begun and been written down, so that no hindsight leaks in."""
    onset = moment(condition.get("onsetDateTime")) or period(condition.get("onsetPeriod"))[0]
    recorded = moment(condition.get("recordedDate")) or _asserted(condition)
    known = max(onset or NO_MOMENT, recorded or NO_MOMENT)
    return Record(
        known.time,
        True,
        address(condition),
        zoneless=known.zoneless,
        began=onset.time if onset and onset.time < known.time else None,
        encounter=encounter_of(condition),
        onset_only=onset is not None and recorded is None,
    )


def _asserted(condition: Json) -> Moment | None:
    dates = (each for each in objects(condition.get("extension")) if each.get("url") == _ASSERTED)
    return moment(next(dates, {}).get("valueDateTime"))


def _ended(condition: Json, clinical: set[str], known: datetime) -> datetime | None:
    if not clinical & {"recurrence", "relapse"}:
        start, end = period(condition.get("abatementPeriod"))
        if abated := moment(condition.get("abatementDateTime")) or end or start:
            return abated.time
        in_words = any(key in condition for key in ("abatementString", "abatementAge"))
        if clinical & {"resolved", "inactive"} or (in_words and "remission" not in clinical):
            return known
    categories = {code for each in objects(condition.get("category")) for code in codes(each)}
    of_one_visit = "encounter-diagnosis" in categories or "encounter" in condition
    return None if of_one_visit and "problem-list-item" not in categories else ONGOING
