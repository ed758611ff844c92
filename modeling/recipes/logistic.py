"""Plain logistic regression on every feature: the baseline that a recipe should beat."""

from modeling.training.learners import LEARNERS
from modeling.training.steps.imputation import MEANS
from modeling.training.steps.quality import Limits
from modeling.training.study import Proposal, Study


def run(study: Study) -> Proposal:
    return Proposal(study.prepare(Limits(), MEANS), [LEARNERS["logistic"]], [], [])
