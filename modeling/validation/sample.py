"""The rows of a site's table on which a model is judged: those to which it gives a number."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import numpy as np
import pandas as pd

from feature_catalogue import BedsideError
from modeling.bundle import Bundle
from modeling.card import FEWEST_EVENTS_TO_PROVE
from modeling.packaging import Patients
from modeling.rules import as_counted
from modeling.scoring import score_table
from modeling.tables import Table
from modeling.tables.matrix import report_ages, report_groups
from modeling.training_rows import trained_on

TIME_COLUMNS = ("at", "date")
AMPLE_EVENTS = 200


@dataclass(frozen=True)
class Sample:
    source: str
    synthetic: bool
    matrix: np.ndarray
    outcomes: np.ndarray
    risks: np.ndarray
    ages: np.ndarray | None
    groups: dict[str, np.ndarray]
    times: pd.DatetimeIndex | None
    trained_on: np.ndarray  # the rows that the model has seen
    left_out: Counter[str]  # rows, by the reason
    unscreened: bool  # it keeps synthetic patients who are too ill for the model

    @property
    def patients(self) -> Patients:
        return Patients(self.matrix, self.outcomes, self.ages, self.groups, self.times)

    @property
    def years(self) -> str:
        """As in "2023" or "2024–2025". Empty if the rows have no dates."""
        if self.times is None:
            return ""
        return "–".join(dict.fromkeys(f"{end:%Y}" for end in (self.times.min(), self.times.max())))

    @property
    def span(self) -> str:
        if self.times is None:
            return ""
        return f"{self.times.min():%Y-%m-%d} to {self.times.max():%Y-%m-%d}"

    def without(self, reasons: np.ndarray) -> Self:
        """Leaves out each row whose reason is not empty."""
        kept = reasons == ""
        left_out = self.left_out + Counter(reasons[~kept].tolist())
        outcomes = self.outcomes[kept]
        if not 0 < outcomes.sum() < len(outcomes):
            reason, count = left_out.most_common(1)[0]
            raise BedsideError(
                f"{self.source} is left with {outcomes.sum()} events in {len(outcomes):,} rows, "
                f"which is too few to tell. {count:,} rows were left out: {reason}"
            )
        return replace(
            self,
            matrix=self.matrix[kept],
            outcomes=outcomes,
            risks=self.risks[kept],
            ages=None if self.ages is None else self.ages[kept],
            groups={heading: labels[kept] for heading, labels in self.groups.items()},
            times=None if self.times is None else self.times[kept],
            trained_on=self.trained_on[kept],
            left_out=left_out,
        )

    def since(self, day: date) -> Self:
        if self.times is None:
            raise BedsideError(
                f"--since needs dates. Name their column in {self.source} with --time."
            )
        earlier = self.times < pd.Timestamp(day, tz="UTC")
        return self.without(
            np.select([earlier, self.times.isna()], [f"Before {day}.", "No date."], "")
        )

    def recent(self) -> Self:
        """The latest whole months with ample events; past a year, only as many as prove a model."""
        if self.times is None:
            return self
        events = self.times[self.outcomes == 1].dropna().sort_values(ascending=False)
        if len(events) <= FEWEST_EVENTS_TO_PROVE:
            return self
        enough, ample = (events[:count][-1] for count in (FEWEST_EVENTS_TO_PROVE, AMPLE_EVENTS))
        start = min(enough, max(ample, self.times.max() - pd.DateOffset(months=11)))
        return self.since(start.date().replace(day=1))


def read_sample(
    bundle: Bundle,
    table: Table,
    executor: Executor,
    outcome: str,
    time: str | None = None,
    by: Sequence[str] = (),
) -> Sample:
    if table.header(outcome).name in bundle.card.input_names:
        raise BedsideError(
            f"{outcome} is an input of {bundle.card.name}, so it is not the outcome."
        )
    outcomes, ages, groups = (
        table.outcome(outcome, fewest=1),
        report_ages(table),
        report_groups(table, by),
    )
    time = time or next((name for name in TIME_COLUMNS if name in table), None)
    times = pd.DatetimeIndex(table.times(time)) if time else None
    # An outcome such as `ventilated` came later, so it is no reason to leave a patient out.
    scores = score_table(bundle, table, executor, unseen=[table.header(outcome).name])
    # Synthea makes nearly every COVID-19 patient hypoxic, which would leave nothing to practise on.
    if unscreened := table.synthetic and not outcomes[scores.applies].any():
        scores = score_table(bundle, table, executor, unseen=table.names)
    card, oxygen = bundle.card, scores.others.get("supplemental_oxygen", np.nan)
    whole = Sample(
        unscreened=unscreened,
        source=table.source,
        synthetic=table.synthetic or bundle.card.synthetic,
        matrix=as_counted(scores.matrix, card.input_names, oxygen, card.spo2_on_oxygen_at_most),
        outcomes=outcomes,
        risks=scores.risks.risk,
        ages=ages,
        groups={heading: labels.to_numpy() for heading, labels in groups.items()},
        times=None if times is None or times[scores.applies].isna().all() else times,
        trained_on=trained_on(card.training_digests, scores.matrix, outcomes, times),
        left_out=Counter(),
    )
    return whole.without(scores.reasons)
