"""Condition: history, current states and symptoms."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set

from feature_catalogue import CATALOGUE
from feature_catalogue.studies.disease import PAST_EVENTS, is_disease
from fhir_mapping.chart import FIRST_CONDITION, NO_DATE, ONGOING, UNCODED, Ages, Record
from fhir_mapping.datatypes.elements import (
    MALFORMED,
    Json,
    encounter_of,
    ends,
    objects,
    own_words,
    plain,
)
from fhir_mapping.datatypes.intervals import Interval, intervals, period
from fhir_mapping.datatypes.memo import by_content
from fhir_mapping.datatypes.statuses import categories_of, statuses
from fhir_mapping.records.gathered import Gap, Gathered, unmapped
from fhir_mapping.records.vocabulary import Label, Vocabulary

# Provisional and differential are kinds of unconfirmed.
NEVER_COUNTED = {"entered-in-error", "refuted", "unconfirmed", "provisional", "differential"}
_SYMPTOMS = {name for name, each in CATALOGUE.items() if each.kind == "symptom"}
FINDINGS = {name for name, feature in CATALOGUE.items() if feature.type == "boolean"}
FINDINGS -= {name for name, feature in CATALOGUE.items() if feature.kind == "medicine"}
FINDINGS |= {"acute_kidney_injury", "temporary_immunosuppression"}
_MALFORMED = "The record is malformed."
_IN_YEARS = {"a": 1, "mo": 1 / 12, "wk": 7 / 365.25, "d": 1 / 365.25}
_OLDEST = 130
_ABATED_WITH_NO_DATE = ("abatementString", "abatementAge", "abatementRange")
_BY_AGE = {"onsetAge", "onsetRange", "abatementAge", "abatementRange"}
_ASSERTED = "http://hl7.org/fhir/StructureDefinition/condition-assertedDate"


def findings(meanings: Iterable[str]) -> list[tuple[str, str, bool]]:
    """Each meaning that is for or against a finding, with that finding and which it is."""
    named = ((meaning, meaning.removeprefix("not_")) for meaning in meanings)
    return [
        (meaning, name, meaning == name)
        for meaning, name in named
        if name in FINDINGS or is_disease(name)
    ]


def is_presenting(name: str) -> bool:
    """Whether a visit for an illness records it, even when nobody has taken a history."""
    return name in _SYMPTOMS or is_disease(name)


def read_condition(
    condition: Json, source: str, words: Vocabulary, gathered: Gathered, gaps: Counter[Gap]
) -> None:
    concept = condition.get("code")
    labels = _meant(concept, words)
    try:
        clinical = statuses(condition.get("clinicalStatus"))
        if (statuses(condition.get("verificationStatus")) | clinical) & NEVER_COUNTED:
            return
        record = _dated(condition, source, None if PAST_EVENTS & labels.keys() else clinical)
    except MALFORMED:
        # Its code is known, so that finding must not read as absent.
        for meaning, name, _ in findings(labels):
            wording, code = labels[meaning]
            gathered.series[name].append(
                _dated(condition, source, None)._replace(
                    value=None, wording=wording, code=code, note=_MALFORMED
                )
            )
        raise
    for meaning, name, present in findings(labels):
        wording, code = labels[meaning]
        gathered.series[name].append(record._replace(value=present, wording=wording, code=code))
    if not all(map(is_presenting, labels)):
        gathered.series[FIRST_CONDITION].append(record)
    elif not labels:
        gaps[unmapped(concept, "Condition")] += 1
        codings = objects(concept and concept.get("coding"))
        if any(words.knows_system(coding) and coding.get("code") for coding in codings):
            gathered.series[FIRST_CONDITION].append(record)
        else:
            gathered.series[UNCODED].append(record._replace(wording=_own_words(concept, codings)))


@by_content
def _meant(concept: Json | None, words: Vocabulary) -> Mapping[str, Label]:
    return words.read(concept)


def _own_words(concept: Json | None, codings: list[Json]) -> str:
    named = [own_words(concept), *(f"Code {each['code']}" for each in codings if each.get("code"))]
    return next(filter(None, map(plain, named)), "A problem with no name")


def _dated(condition: Json, source: str, clinical: Set[str] | None) -> Record:
    """Usable once it has both begun and been written down, so that no hindsight leaks in.

    Its end is read only if its clinical status is given.
    """
    recorded, *times = intervals(
        condition.get("recordedDate") or _asserted(condition),
        *_written(condition, "onset"),
        *_written(condition, "abatement"),
    )
    onset, abated = period(*times[:2]), period(*times[2:])
    known, began = _known(onset, recorded)
    over = clinical is not None and _is_over(condition, clinical, abated is not None)
    ended = ended_by = None
    if over:
        ended, ended_by = (abated.start, abated.until) if abated else (known.start, ONGOING)
    elif clinical is not None and not _of_one_visit(condition):
        ended = ONGOING
    ages = None
    if not _BY_AGE.isdisjoint(condition):
        ages = ages_at(condition, "onset"), ages_at(condition, "abatement") if over else None
    return Record(
        known.start,
        True,
        source,
        zoneless=(recorded or onset or abated or NO_DATE).zoneless,
        until=known.until,
        began=began.start if began else None,
        began_by=began.until if began else None,
        ended=ended,
        ended_by=ended_by,
        encounter=encounter_of(condition),
        onset_only=onset is not None and recorded is None,
        ages=ages if ages and any(ages) else None,
    )


def _known(onset: Interval | None, recorded: Interval | None) -> tuple[Interval, Interval | None]:
    """When it came to be known, and its onset if it has one besides."""
    if onset is None or recorded is None:
        return onset or recorded or NO_DATE, None
    if onset.start > recorded.start:
        return onset, onset
    if onset.end >= recorded.start and onset.vague and not recorded.vague:
        return recorded, None  # "in March" adds nothing to a note of 19 March
    if onset.start == recorded.start:
        return min(onset, recorded), min(onset, recorded)
    return recorded, onset


def _written(condition: Json, event: str) -> tuple[object, object]:
    """The first and last time given for the onset or the abatement. Its text may be a date."""
    time = condition.get(f"{event}DateTime") or condition.get(f"{event}String")
    return (time, None) if time else ends(condition.get(f"{event}Period"))


def ages_at(resource: Json, event: str) -> Ages | None:
    age, between = resource.get(f"{event}Age"), resource.get(f"{event}Range")
    low, high = (between.get("low"), between.get("high")) if type(between) is dict else (age, age)
    if not (oldest := _in_years(high)):
        return None
    return (_in_years(low) or (0, 0))[0], oldest[1]


def _in_years(age: object) -> Ages | None:
    """An age of 71 lasts until the 72nd birthday."""
    if not isinstance(age, dict) or "comparator" in age:
        return None
    number, years = age.get("value"), _IN_YEARS.get(str(age.get("code", "a")))
    if not isinstance(number, int | float) or not years or not 0 <= number <= _OLDEST / years:
        return None
    return number * years, (number + 1) * years


def _asserted(condition: Json) -> object:
    dates = (each for each in objects(condition.get("extension")) if each.get("url") == _ASSERTED)
    return next(dates, {}).get("valueDateTime")


def _is_over(condition: Json, clinical: Set[str], dated: bool) -> bool:
    if clinical & {"recurrence", "relapse"}:
        return False
    if dated or clinical & {"resolved", "inactive"}:
        return True
    return "remission" not in clinical and not condition.keys().isdisjoint(_ABATED_WITH_NO_DATE)


def _of_one_visit(condition: Json) -> bool:
    categories = categories_of(condition.get("category"))
    of_a_visit = "encounter-diagnosis" in categories or "encounter" in condition
    return of_a_visit and "problem-list-item" not in categories
