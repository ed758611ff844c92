"""The same members, with a site's calibration, thresholds and population."""

from itertools import compress

import numpy as np

from feature_catalogue import BedsideError
from modeling import wording
from modeling.bundle import Bundle, risks_and_ranges
from modeling.card import Evaluation
from modeling.evaluation.performance import Performance
from modeling.packaging import amended, package
from modeling.summarising import FEWEST_KNOWN, summarise, with_drawn
from modeling.tables.table import FEWEST_EVENTS
from modeling.validation.result import Result
from modeling.validation.sample import Sample


def recalibrate(bundle: Bundle, sample: Sample, site: str, period: str) -> Result:
    """The result's figures are cross-fitted."""
    _check(sample)
    card = bundle.card
    # A site that hardly measures an input cannot say what it could be, so the old population does.
    rare = (~np.isnan(sample.matrix)).sum(axis=0) < FEWEST_KNOWN
    population = summarise(
        bundle.features, with_drawn(bundle.model.population, sample.matrix, rare)
    )
    where = " in ".join(filter(None, [site, period]))
    facts = card.facts.model_copy(
        update={
            "development": f"{card.facts.development} The calibration, thresholds and population "
            f"were then taken from {len(sample.outcomes):,} patients at {where}.",
            "limits": [
                f"It was recalibrated at {where}. Limits below that concern its original rates "
                "or calibration no longer apply.",
                *(
                    f"{feature.label} was hardly ever known there, so what a missing one could be "
                    "is still taken from the original patients."
                    for feature in compress(bundle.features, rare)
                ),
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
    new = package(
        about,
        bundle.features,
        bundle.model.ensemble,
        sample.patients,
        rules=card.rules,
        population=population,
    )
    own = Evaluation(title=wording.cohort(card), external=False, performance=card.performance)
    earlier = [
        each.model_copy(update={"title": f"Before recalibration: {each.title}"})
        for each in (own, *card.evaluations)
    ]
    new = amended(
        new,
        performance=_with_served_ranking(new, sample),
        evaluations=earlier,
        spo2_on_oxygen_at_most=card.spo2_on_oxygen_at_most,
    )
    return Result(new, sample, new.card.performance, site)


def _with_served_ranking(bundle: Bundle, sample: Sample) -> Performance:
    """One calibration keeps the patients' order. Pooling five shuffles it, and lowers the AUROC."""
    served = sample.patients.performance(risks_and_ranges(bundle, sample.matrix).risk)
    ranking = {name: getattr(served, name) for name in ("auroc", "auprc", "age_alone")}
    return bundle.card.performance.model_copy(update=ranking)


def _check(sample: Sample) -> None:
    n, events = len(sample.outcomes), int(sample.outcomes.sum())
    if min(events, n - events) < FEWEST_EVENTS:
        left_out = sample.left_out.total()
        raise BedsideError(
            f"{sample.source} has {events:,} events in {n:,} rows"
            + (f", once {left_out:,} are left out" if left_out else "")
            + f". Recalibration needs {FEWEST_EVENTS} rows with the outcome, and as many without."
        )
