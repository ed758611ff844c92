"""Every recipe on the same split of each public cohort, beside the baselines."""

import re
import resource
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from feature_catalogue import CATALOGUE
from feature_catalogue.studies import load_study
from modeling.bundle import save_bundle
from modeling.bundle.card import About
from modeling.datasets import montefiore, stony_brook, tongji
from modeling.recipes.comparison.report import SHIPPED, ComparedModel
from modeling.recipes.job import RECIPES, Job, run_job
from modeling.recipes.shipped import admission, diagnosis
from modeling.reports.kit import report_beside, write_report
from modeling.tables import read_table, write_table
from modeling.training.data.columns import Roles, read_cohort
from modeling.training.experiment import Experiment, Proposal
from modeling.training.learners import LEARNERS
from modeling.training.learners.contract import Learner
from modeling.training.runner import Runner
from modeling.training.steps.imputation import CHAINED_EQUATIONS, MEANS, Imputation
from modeling.training.steps.quality import Limits

PLAIN = Roles("outcome")


@dataclass(frozen=True)
class PublicCohort:
    title: str
    read: Callable[[Path], pd.DataFrame]
    about: Mapping[str, Any]
    roles: Roles = PLAIN
    shipped: Any = None  # the recipe of the shipped model that was developed on it


def _mexico(path: Path) -> pd.DataFrame:
    return diagnosis.read_year(path, 2022).drop(columns=["state", "onset_year"])


_ADMITTED = {"study": load_study("admission"), "period": "2020", "lead_with_rank": True}
COHORTS = {
    "mexico": PublicCohort(
        "Mexico 2022",
        _mexico,
        {"study": load_study("diagnosis"), "period": "2022"},
        Roles("outcome", by=("indigenous",)),
        diagnosis,
    ),
    "montefiore": PublicCohort("Montefiore", montefiore.read_cohort, _ADMITTED, shipped=admission),
    # The file withholds sex for those who died young, so it is only a group here.
    "stony_brook": PublicCohort(
        "Stony Brook", stony_brook.read_cohort, _ADMITTED, Roles("outcome", ignore=("sex",))
    ),
    "tongji": PublicCohort("Tongji", tongji.read_cohort, _ADMITTED),
}

Entry = tuple[str, str, Job]  # a cohort's name, a line's label, and what to run


def entries(name: str, source: Path, folder: Path) -> list[Entry]:
    """Writes the cohort as a table, and reads that as `bedside train` would."""
    public, table = COHORTS[name], folder / f"{name}.csv"
    write_table(public.read(source), table)
    cohort = read_cohort(read_table(table), public.roles)
    logistic = partial(_fixed, [LEARNERS["logistic"]], MEANS)
    jobs = {
        "Age alone": Job(cohort.only([CATALOGUE["age"]]), logistic),
        "Logistic regression": Job(cohort, logistic),
        **{label: Job(cohort, recipe) for label, recipe in RECIPES.items()},
    }
    if public.shipped:
        refitted = partial(_fixed, public.shipped.MEMBERS, CHAINED_EQUATIONS)
        jobs[SHIPPED] = Job(cohort.only(public.shipped.FEATURES), refitted, named_inputs=True)
    return [(name, label, job) for label, job in jobs.items()]


def measure(folder: Path, entry: Entry) -> ComparedModel:
    """To be run in a new process, whose time and peak memory are then this job's alone."""
    name, label, job = entry
    stem = re.sub(r"[\W_]+", "-", f"{name}-{label}".lower())
    title = f"{label}, on {COHORTS[name].title}"
    about = About.of(name=stem, title=title, provenance={"Recipe": label}, **COHORTS[name].about)
    start = time.process_time()
    trained = run_job(job, about, Runner())
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    if label in RECIPES:
        save_bundle(trained.bundle, folder / stem)
        write_report(trained.report, report_beside(folder / stem))
    return ComparedModel(
        COHORTS[name].title, label, trained.bundle.card, trained.proposal.findings, seconds, peak
    )


def _fixed(learners: list[Learner], imputation: Imputation, experiment: Experiment) -> Proposal:
    """The recipe of a baseline or a shipped model: these learners on every input, untuned."""
    return Proposal(experiment.prepare(Limits(), imputation), learners, [], [])
