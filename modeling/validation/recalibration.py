"""The same members, with a site's calibration, thresholds and population."""

import numpy as np

from feature_catalogue import BedsideError
from modeling import wording
from modeling.bundle import Bundle
from modeling.card import Evaluation
from modeling.evaluation.performance import SMALLEST_GROUP
from modeling.packaging import amended, package
from modeling.tables.table import FEWEST_EVENTS
from modeling.validation.result import Result
from modeling.validation.sample import Sample


def recalibrate(bundle: Bundle, sample: Sample, site: str, period: str) -> Result:
    """The result's figures are cross-fitted."""
    _check(bundle, sample)
    card = bundle.card
    where = " in ".join(filter(None, [site, period]))
    facts = card.facts.model_copy(
        update={
            "development": f"{card.facts.development} The calibration, thresholds and population "
            f"were then taken from {len(sample.outcomes):,} patients at {where}.",
            "limits": [
                f"It was recalibrated at {where}. Limits below that concern its original rates "
                "or calibration no longer apply.",
                *card.facts.limits,
            ],
            "updates": f"This is {card.name} {card.version}, recalibrated at {site}. It never "
            "changes by itself. Recalibrate or retrain it when validation says so.",
        }
    )
    about = card.about(
        setting=f"at {site}",
        period=period,
        synthetic=sample.synthetic,
        validation=None,
        lead_with_rank=False,
        facts=facts,
        provenance=card.provenance | {"recalibrated_from": f"{card.name} {card.version}"},
    )
    new = package(about, bundle.features, bundle.model.ensemble, sample.patients, rules=card.rules)
    own = Evaluation(title=wording.cohort(card), external=False, performance=card.performance)
    earlier = [
        each.model_copy(update={"title": f"Before recalibration: {each.title}"})
        for each in (own, *card.evaluations)
    ]
    new = amended(new, evaluations=earlier, spo2_on_oxygen_at_most=card.spo2_on_oxygen_at_most)
    return Result(new, sample, new.card.performance, site)


def _check(bundle: Bundle, sample: Sample) -> None:
    n, events = len(sample.outcomes), int(sample.outcomes.sum())
    if min(events, n - events) < FEWEST_EVENTS:
        left_out = sample.left_out.total()
        raise BedsideError(
            f"{sample.source} has {events:,} events in {n:,} rows"
            + (f", once {left_out:,} are left out" if left_out else "")
            + f". Recalibration needs {FEWEST_EVENTS} rows with the outcome, and as many without."
        )
    for feature, known in zip(bundle.features, (~np.isnan(sample.matrix)).sum(axis=0), strict=True):
        if known < SMALLEST_GROUP:
            raise BedsideError(
                f"{sample.source} has {feature.name} in {known} of the rows used. The site's "
                f"population needs at least {SMALLEST_GROUP}: map it, or train a model without it."
            )
