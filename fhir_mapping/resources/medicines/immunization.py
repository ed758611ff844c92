"""Immunization: the doses of the vaccines in the catalogue."""

from collections import Counter
from collections.abc import Mapping

from feature_catalogue import CATALOGUE
from feature_catalogue.studies.disease import BUILT_IN
from fhir_mapping.chart import NO_DATE, UNCODED_VACCINES, Record
from fhir_mapping.datatypes.elements import Json, objects, own_words
from fhir_mapping.datatypes.intervals import intervals
from fhir_mapping.datatypes.memo import by_content
from fhir_mapping.records.gathered import Gap, Gathered, unmapped
from fhir_mapping.records.vocabulary import Label, Vocabulary

NEVER_COUNTED = ("entered-in-error", "not-done")
_VACCINES = {name for name, feature in CATALOGUE.items() if feature.kind == "vaccine"}
_DISEASE_NAMES = [name.casefold() for disease in BUILT_IN for name in disease.lab_names]


def read_immunization(
    immunization: Json, source: str, words: Vocabulary, gathered: Gathered, gaps: Counter[Gap]
) -> None:
    if immunization.get("status") in NEVER_COUNTED or immunization.get("isSubpotent"):
        return
    concept = immunization["vaccineCode"]
    labels, unknown = _meant(concept, words)
    for name, label in labels.items():
        gathered.series[name].append(_dated(immunization, source)._replace(**label._asdict()))
    if unknown:
        gaps[unmapped(concept, "Immunization")] += 1
        record = _dated(immunization, source)._replace(wording=own_words(concept))
        gathered.series[UNCODED_VACCINES].append(record)


@by_content
def _meant(concept: Json, words: Vocabulary) -> tuple[Mapping[str, Label], bool]:
    """The listed vaccines that it names, and whether nothing shows which vaccine it is."""
    labels = {name: label for name, label in words.read(concept).items() if name in _VACCINES}
    return labels, not labels and not _is_another_vaccine(concept, words)


def _dated(immunization: Json, source: str) -> Record:
    """A dose that was given elsewhere is known from when it was recorded."""
    given, recorded = intervals(
        immunization.get("occurrenceDateTime") or immunization.get("occurrenceString"),
        immunization.get("recorded"),
    )
    if given and recorded and recorded.start > given.end:
        return Record.dated(recorded, True, source, began=given.start, began_by=given.until)
    return Record.dated(given or NO_DATE, True, source)


def _is_another_vaccine(concept: Json, words: Vocabulary) -> bool:
    """Each season brings new CVX codes, so its name must not be that of a listed one either."""
    wording = (own_words(concept) or "").casefold()
    coded = any(_is_cvx(each, words) for each in objects(concept.get("coding")))
    return coded and not any(name in wording for name in _DISEASE_NAMES)


def _is_cvx(coding: Json, words: Vocabulary) -> bool:
    return words.system(str(coding.get("system"))).list == "cvx" and bool(coding.get("code"))
