"""Which features the page shows, and where. Each can be edited in one place only."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from feature_catalogue import CATALOGUE, Feature
from modeling import four_c
from webapp.edits import Refused
from webapp.kept_entries import entered
from webapp.presenters.fields import Field, fields, shown_field
from webapp.reviewing import Review

# The inputs of Giuste et al. that no public cohort has with outcomes.
PAPER_INPUTS = ("dementia", "prior_admissions", "glucose")
CARDIOVASCULAR = ("heart_failure", "myocardial_infarction", "stroke")
VITALS = ("spo2", "respiratory_rate", "heart_rate", "systolic_bp", "diastolic_bp", "temperature")


@dataclass(frozen=True)
class Sections:
    inputs: list[Field]
    state: list[Field]  # what decides whether the model applies
    too_low: list[Field]
    four_c: list[Field]
    unseen: dict[str, list[Field]]  # under their headings, and not to be edited

    @property
    def editable(self) -> list[Field]:
        return [*self.inputs, *self.state, *self.too_low, *self.four_c]


def sections(review: Review, units: Mapping[str, str], refused: Mapping[str, Refused]) -> Sections:
    card, placed = review.card, set(review.card.input_names)

    def place(names: Iterable[str]) -> list[Field]:
        features = _features(names, placed)
        placed.update(feature.name for feature in features)
        return fields(review, features, units, refused)

    too_low = place(card.rule_features("too_low"))
    state = place(card.rule_features())
    # The items of 4C are folded away, so one that the model does not see is listed again.
    unseen = _unseen(review, {*placed}) if review.patient else {}
    scored = card.timing == "admission" and not review.assessment.reason
    score = place(four_c.FEATURES if scored else ())
    inputs = fields(review, review.bundle.features, units, refused)
    return Sections(inputs, state, too_low, score, unseen)


def _unseen(review: Review, placed: set[str]) -> dict[str, list[Field]]:
    card, latest = review.card, entered(review.latest, review.latest_entries)
    as_one = CARDIOVASCULAR if "cardiovascular_disease" in card.input_names else ()
    groups = {
        "Counted only together, as cardiovascular disease": _features(as_one, placed),
        "Not counted": _features([*PAPER_INPUTS, *CARDIOVASCULAR], {*placed, *as_one}),
        # A model of admission takes the first vital signs, so it sees none of the latest.
        "Latest vital signs": _features(VITALS, set() if review.takes_first_values else placed),
    }
    return {
        title: [shown_field(each, latest) for each in features]
        for title, features in groups.items()
    }


def _features(names: Iterable[str], placed: set[str]) -> list[Feature]:
    return [CATALOGUE[name] for name in dict.fromkeys(names) if name not in placed]
