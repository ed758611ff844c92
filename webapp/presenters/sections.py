"""Which features the page shows, and where. Each value can be edited in one place only."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from feature_catalogue import CATALOGUE, Feature
from feature_catalogue.features import DAYS_SINCE_ONSET
from feature_catalogue.normal import NORMAL
from feature_catalogue.oxygen import OXYGEN
from modeling.scores import FOUR_C
from modeling.scores import state as states
from patient_review.entries import NOW, USUAL
from patient_review.review import Review
from patient_review.treatment import EGFR
from webapp.presenters.fields import Changes, Field, as_typed

# The inputs of Giuste et al. that no public cohort has with outcomes.
PAPER_INPUTS = ("dementia", "prior_admissions", "glucose")
CARDIOVASCULAR = ("heart_failure", "myocardial_infarction", "stroke")
READINGS = (
    *("respiratory_rate", "spo2", *OXYGEN, "ventilated", "systolic_bp"),
    *("heart_rate", *states.CONSCIOUSNESS, "temperature", "lactate", "pregnancy"),
)


@dataclass(frozen=True)
class Sections:
    inputs: list[Field]
    readings: list[Field]  # what the patient's state is worked out from
    applies: list[Field]  # what else decides whether the model applies
    uncounted: list[Field]  # conditions that the patient has, or that were entered
    addable: list[Feature]  # the other conditions that the model does not count
    four_c: list[Field]
    unseen: dict[str, list[Field]]  # under their headings, and not to be edited
    treatment: list[tuple[Field, bool]]  # the onset and the eGFR, and whether each is editable

    def holding(self, name: str) -> Field | None:
        """Where the latest reading of a feature is edited."""
        rows = (*self.readings, *self.inputs)
        return next((row for row in rows if row.feature.name == name), None)


def sections(review: Review) -> Sections:
    card, placed = review.card, {*review.card.input_names, "spo2_on_oxygen"}

    def place(names: Iterable[str]) -> list[Field]:
        features = [card.study.catalogue[n] for n in dict.fromkeys(names) if n not in placed]
        placed.update(feature.name for feature in features)
        return [_field(review, feature) for feature in features]

    if review.takes_first_values:
        readings = [_field(review, CATALOGUE[name], NOW) for name in READINGS]
        placed.update(("ventilated", "pregnancy"))
    else:
        readings = place(READINGS)
    applies = place(
        name for name in card.rule_features() if name not in card.rule_features("too_low")
    )
    conditions = [rule.when[0].fact for rule in review.bundle.rules if rule.kind == "too_low"]
    named = {rule.when[0].fact for rule in review.assessment.rules if rule.kind == "too_low"}
    uncounted = place(name for name in conditions if name in named or review.inputs.is_edited(name))
    addable = [
        each for each in _features(conditions, placed) if not review.snapshot[each.name].value
    ]
    unseen = _unseen(review, {*placed}) if review.chart.patient else {}
    four_c = place(FOUR_C.features if review.has_four_c else ())
    inputs = [_field(review, feature) for feature in review.bundle.features]
    addable.sort(key=lambda feature: feature.label)
    treatment = _treatment(review, placed)
    return Sections(inputs, readings, applies, uncounted, addable, four_c, unseen, treatment)


def _treatment(review: Review, placed: set[str]) -> list[tuple[Field, bool]]:
    if review.treatment is None:
        return []
    values, prefix = review.treatment.present, NOW * review.takes_first_values
    onset = Field(DAYS_SINCE_ONSET, values, unit=DAYS_SINCE_ONSET.unit)
    egfr = replace(_field(review, EGFR, prefix), counted=values.snapshot[EGFR.name])
    return [(each, each.name not in placed) for each in (onset, egfr)]


def _field(review: Review, feature: Feature, prefix: str = "") -> Field:
    name, is_latest = feature.name, bool(prefix) or not review.takes_first_values
    values = review.present if prefix else review.inputs
    counted = taken_on = usual = None
    if name == "spo2":
        taken_on = _field(review, CATALOGUE["spo2_on_oxygen"], prefix)
    if name == "fio2" and not is_latest:
        taken_on = _field(review, CATALOGUE["oxygen_flow"])
    if is_latest and name in states.READINGS:
        as_input = name in review.card.input_names and not prefix
        counted, usual = None if as_input else review.state.latest[name], _usual(review, feature)
    unit = review.entries.units.get(prefix + name, feature.unit)
    return Field(feature, values, prefix, unit, counted, taken_on, usual)


def _usual(review: Review, feature: Feature) -> tuple[str, Changes] | None:
    name, latest = feature.name, review.state.latest
    if name not in NORMAL or name in OXYGEN[1:]:
        return None
    together = OXYGEN if name == "supplemental_oxygen" else (name,)
    if name in review.entries.usual:
        return "Unmark as usual", {USUAL + each: None for each in together}
    if latest[name].value is None or not states.is_concerning(name, latest[name]):
        return None
    return "Mark as usual", {
        USUAL + each: {"text": as_typed(CATALOGUE[each], value)}
        for each in together
        if (value := latest[each].value) is not None
    }


def _unseen(review: Review, placed: set[str]) -> dict[str, list[Field]]:
    as_one = CARDIOVASCULAR if "cardiovascular_disease" in review.card.input_names else ()
    groups = {
        "Counted only together, as cardiovascular disease": _features(as_one, placed),
        "Not counted": _features([*PAPER_INPUTS, *CARDIOVASCULAR], {*placed, *as_one}),
    }
    return {
        title: [Field(each, review.present) for each in features]
        for title, features in groups.items()
    }


def _features(names: Iterable[str], placed: set[str]) -> list[Feature]:
    return [CATALOGUE[name] for name in dict.fromkeys(names) if name not in placed]
