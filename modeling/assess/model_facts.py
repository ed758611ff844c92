"""What Model Facts says of a model that a site may since have recalibrated or validated."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from feature_catalogue import Feature
from feature_catalogue.phrases import capitalised
from modeling.assess import wording
from modeling.bundle.card import BEFORE_RECALIBRATION, Card, SourceAttributes
from modeling.bundle.performance import Performance

# A card's wording is free text, which a site may edit. These words mark what it says of the size
# of its risks, or of its figures, both of which recalibration replaces.
_OUTDATED = re.compile(
    r"calibrat|figures|risks? may be too|under-predict|over-predict|hardly ever known"
    r"|^Its patients",
    re.I,
)
_ORIGINAL = "Of the data on which it was fitted: "


@dataclass(frozen=True)
class Evidence:
    title: str
    method: str
    performance: Performance


def evidence(card: Card) -> list[Evidence]:
    """The strongest first: a site's own validation, then a test elsewhere, then the rest."""
    own = Evidence(capitalised(wording.cohort(card)), card.performance_method, card.performance)
    leading: list[Evidence] = []
    others: list[Evidence] = []
    if (done := card.validation) and done.counts and done.performance:
        title = f"Validated at {done.site} on {done.made}"
        whom = f"On patients{f' of {done.period}' if done.period else ''} whom it had not seen."
        leading.append(Evidence(title, whom, done.performance))
    for each in card.evaluations:
        method = each.method or ("An external test." if each.external else "An internal test.")
        leads = each.external and not each.title.startswith(BEFORE_RECALIBRATION)
        (leading if leads else others).append(Evidence(each.title, method, each.performance))
    return [*leading, own, *others]


def current_facts(card: Card) -> SourceAttributes:
    facts = card.facts
    if card.recalibrated_unrecorded:
        unmeasured = [each for each in facts.limits if "hardly ever known" in each]
        facts = recalibrated_facts(card)
        facts = facts.model_copy(update={"limits": [*unmeasured, *facts.limits]})
    if (done := card.validation) and done.counts:
        earlier = facts.external_validation.removeprefix(BEFORE_RECALIBRATION)
        tests = f"At {done.site}, on {done.made}." + (earlier and f" Until then: {earlier}")
        facts = facts.model_copy(update={"external_validation": tests})
    return facts


def recalibrated_facts(card: Card, unmeasured: Sequence[Feature] = ()) -> SourceAttributes:
    """From a recalibrated card that still has the wording of the model it came from."""
    old, usual = card.facts, SourceAttributes()
    where = " in ".join(filter(None, [card.setting, card.period]))
    limits = [
        f"Its calibration is of patients {where}, and drifts between hospitals and years.",
        *(
            f"{feature.label} was hardly ever known there, so what a missing one could be is "
            "still taken from the original patients."
            for feature in unmeasured
        ),
        *(limit for limit in old.limits if not _OUTDATED.search(limit)),
    ]
    then = (
        "The calibration, thresholds and population are taken from "
        f"{card.performance.patients.n:,} patients {where}."
    )
    changes = {
        "limits": limits,
        "development": f"{_still_true(old.development)} {then}".strip(),
        "method": f"{_still_true(old.method)} The calibration is a rising broken line in log odds.",
        "representativeness": old.representativeness
        if old.representativeness == usual.representativeness
        else _labelled(_ORIGINAL, old.representativeness),
        "external_validation": _labelled(BEFORE_RECALIBRATION, old.external_validation),
        "fairness": usual.fairness,
        "updates": f"This is {card.provenance['recalibrated_from']}, recalibrated {card.setting}. "
        "It never changes by itself. Recalibrate or retrain it when validation says so.",
    }
    return old.model_copy(update=changes)


def _labelled(label: str, text: str) -> str:
    kept = _still_true(text.removeprefix(label))
    return kept and label + kept


def _still_true(text: str) -> str:
    sentences = re.split(r"(?<=\.)\s+", text)
    return " ".join(each for each in sentences if not _OUTDATED.search(each))
