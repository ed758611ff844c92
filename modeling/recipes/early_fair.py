"""The pipeline of Giuste et al. (Scientific Reports, 2023), in the order of its methods."""

from dataclasses import replace
from functools import partial

import numpy as np

from modeling.reports import early_fair as report
from modeling.training.contract import Learner
from modeling.training.design import Design
from modeling.training.learners import LEARNERS
from modeling.training.steps.ablation import contrast, leave_one_out, score_test_rows
from modeling.training.steps.imputation import NEIGHBORS
from modeling.training.steps.quality import Limits
from modeling.training.steps.ranking import Examined, examine, weighted_ranks
from modeling.training.steps.subphenotypes import CLUSTERED_ROWS, Space, describe, explore
from modeling.training.steps.tuning import Tuned, grid_search
from modeling.training.study import Proposal, Study

LIMITS = Limits(rarest=0.01, column_blanks=0.75, row_blanks=0.4)
CONVENTIONAL = ("logistic", "knn", "adaboost", "naive_bayes", "svc", "random_forest", "xgboost")
NETWORKS = ("relu", "sigmoid", "softmax", "gumbel_softmax")
FEW_WIDTHS = {"penultimate": (3, 10, 30)}
TOP = 10
NEVER_PROTECTIVE = ("history", "use_of_care")


def run(study: Study) -> Proposal:
    runner, seed = study.runner, study.seed
    design = study.prepare(LIMITS, NEIGHBORS)

    tuned = dict(zip((*CONVENTIONAL, *NETWORKS), _tune(study, design), strict=True))
    learners = [each.learner for each in tuned.values()]
    study.note_sampling_by(learners, design)

    examined = runner.map("Explaining each model", partial(examine, design, seed), learners)
    ranking = weighted_ranks(examined, [each.auroc for each in tuned.values()])
    top = design if study.named else design.only(ranking.order[:TOP])

    with_all = with_top = np.array([each.test_scores for each in examined])
    fewer = None
    if len(top.features) < len(design.features):
        task = partial(score_test_rows, top, seed)
        with_top = np.array(runner.map("Fitting on the top ten", task, learners))
        fewer = contrast("All but the top ten", design.test.y, with_top, with_all, seed)
    ablation = leave_one_out(runner, learners, top, with_top, seed)

    spaces = _subphenotypes(study, design, dict(zip(tuned, examined, strict=True)))

    models = report.Models(list(tuned.values()), design.test, with_all, with_top, fewer)
    return Proposal(
        top,
        _pair(tuned["xgboost"].learner, top),
        report.findings(models, design, ablation, spaces),
        [
            report.model_section(models, len(design.features)),
            report.ranking_section(design, ranking, top, len(CONVENTIONAL)),
            report.ablation_section(models, ablation),
            report.subphenotype_section(spaces),
        ],
    )


def _tune(study: Study, design: Design) -> list[Tuned]:
    rows = study.search_rows(design)
    conventional, networks = (
        [LEARNERS[name] for name in names] for names in (CONVENTIONAL, NETWORKS)
    )
    if study.is_small:
        networks = [replace(network, grid=FEW_WIDTHS) for network in networks]
        study.notes.append(
            "With so few events, three sizes of penultimate layer were tried, not 11."
        )
    return [
        *grid_search(study.runner, "Tuning seven learners", conventional, rows, study.seed),
        *grid_search(study.runner, "Tuning four networks", networks, rows, study.seed, folds=1),
    ]


def _subphenotypes(study: Study, design: Design, examined: dict[str, Examined]) -> list[Space]:
    """On test rows, since deep features separate the rows they were fitted on too well."""
    chosen = study.sample(design.test.y, CLUSTERED_ROWS, "Clusters and maps use", "test")
    rows = design.test.standing_for_all(chosen)
    deep = {name: replace(rows, x=examined[name].deep_features[chosen]) for name in NETWORKS}
    gumbel = deep.pop("gumbel_softmax")
    features = [("Clinical features", rows), *((LEARNERS[name].label, deep[name]) for name in deep)]
    spaces = study.runner.map("Finding subphenotypes", partial(explore, study.seed), features)
    label = LEARNERS["gumbel_softmax"].label
    own = describe(label, "Its own", gumbel.x.argmax(axis=1), gumbel)
    return [*spaces, Space(label, rows.y, None, [own])]


def _pair(xgboost: Learner, design: Design) -> list[Learner]:
    """The two kinds of model that the paper takes forward. In neither does illness lower risk."""
    rising = [int(design.features[source].kind in NEVER_PROTECTIVE) for source in design.sources]
    network = replace(LEARNERS["network"], label="ReLU network")
    return [each.using(monotone=rising) for each in (xgboost, network)]
