"""Every figure that a card or a report gives, from outcomes and risks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from feature_catalogue import BedsideError
from modeling.evaluation.discrimination import auroc_estimate, auroc_gain, average_precision
from modeling.evaluation.intervals import proportion, ratio, rounded
from modeling.evaluation.performance import (
    SMALLEST_GROUP,
    AgeAlone,
    Breakdown,
    Group,
    Performance,
    Presets,
)
from modeling.evaluation.reliability import brier, calibration_bins, logistic_line, slope
from modeling.evaluation.tally import Tally, row_counts
from modeling.evaluation.thresholds import AGE_BANDS, age_bands, threshold_table

FEWEST_FOR_AUROC = 5  # of each outcome


@dataclass(frozen=True)
class _Rows:
    y: np.ndarray
    risks: np.ndarray
    weights: np.ndarray

    def tally(self, among: np.ndarray | slice = slice(None)) -> Tally:
        return Tally.of(self.y[among], self.risks[among], self.weights[among])

    def split(self, codes: np.ndarray, labels: Sequence[str]) -> tuple[dict[str, Tally], int]:
        """The groups that are large enough to show, and the number of others. -1 is unknown."""
        labels = [*labels, "Unknown"]
        codes = np.where(codes < 0, labels.index("Unknown"), codes)
        sizes = np.bincount(codes, self.weights)
        shown = np.flatnonzero(sizes >= SMALLEST_GROUP)
        tallies = {labels[code]: self.tally(codes == code) for code in shown}
        return tallies, int(np.count_nonzero(sizes)) - len(shown)


def evaluate(
    y: ArrayLike,
    risks: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    age: ArrayLike | None = None,
    groups: Mapping[str, ArrayLike] | None = None,
    times: ArrayLike | None = None,
    presets: Presets | None = None,
) -> Performance:
    """`groups` maps a heading, such as "Sex", to each row's label; a null one reads "Unknown".

    `presets` are thresholds that were chosen elsewhere. By default they come from these rows.
    """
    outcome = np.asarray(y, float)
    rows = _Rows(outcome, np.asarray(risks, float), row_counts(weights, len(outcome)))
    everyone = rows.tally()
    _check(everyone)
    ages = np.full(len(outcome), np.nan) if age is None else np.asarray(age, float)
    splits = {name: rows.split(*_labelled(labels)) for name, labels in (groups or {}).items()}
    bands: dict[str, Tally] = {}
    if not np.isnan(ages).all():
        by_age = rows.split(age_bands(ages), list(AGE_BANDS))
        splits = {"Age": by_age} | splits
        bands = {label: tally for label, tally in by_age[0].items() if label in AGE_BANDS}
    table = threshold_table(everyone, bands, presets)
    threshold = table.presets.balanced
    overall = _group("Everyone", everyone, threshold)
    return Performance(
        n=overall.n,
        events=overall.events,
        predicted=overall.predicted,
        auroc=auroc_estimate(everyone),
        auprc=average_precision(everyone),
        brier=brier(everyone),
        observed_expected=overall.observed_expected,
        slope=slope(everyone),
        calibration=calibration_bins(everyone),
        thresholds=table,
        breakdowns=[_breakdown(name, *split, threshold) for name, split in splits.items()],
        drift=None if times is None else _drift(rows, times, threshold),
        age_alone=_age_alone(rows, ages),
    )


def _check(tally: Tally) -> None:
    if not 0 < tally.events < tally.n:
        raise BedsideError("Figures need patients both with and without the outcome.")
    if not (tally.scores[0] >= 0 and tally.scores[-1] <= 1):
        raise ValueError("Risks must be between 0 and 1.")


def _labelled(labels: ArrayLike) -> tuple[np.ndarray, list[str]]:
    codes, distinct = pd.factorize(pd.Series(labels), sort=True)
    words = {"True": "Yes", "False": "No"}
    return codes, [words.get(str(label), str(label)) for label in distinct]


def _drift(rows: _Rows, times: ArrayLike, threshold: float) -> Breakdown:
    dates = pd.DatetimeIndex(times)
    codes, distinct = pd.factorize(dates.year * 4 + dates.quarter - 1, sort=True)
    labels = [f"{int(number) // 4} Q{int(number) % 4 + 1}" for number in distinct]
    quarters, hidden = rows.split(codes, labels)
    quarters.pop("Unknown", None)
    return _breakdown("Quarter", quarters, hidden, threshold)


def _breakdown(name: str, tallies: dict[str, Tally], hidden: int, threshold: float) -> Breakdown:
    groups = [_group(label, tally, threshold) for label, tally in tallies.items()]
    return Breakdown(name=name, groups=groups, hidden=hidden)


def _group(label: str, tally: Tally, threshold: float) -> Group:
    (flagged,), (caught,) = tally.at_or_above([threshold])
    controls = tally.controls.sum()
    observed = proportion(tally.events, tally.n)
    return Group(
        label=label,
        n=round(tally.n),
        events=round(tally.events),
        predicted=rounded(tally.mean_score),
        observed=observed,
        observed_expected=ratio(observed, tally.mean_score),
        auroc=auroc_estimate(tally) if min(tally.events, controls) >= FEWEST_FOR_AUROC else None,
        sensitivity=proportion(caught, tally.events) if tally.events else None,
        specificity=proportion(controls - flagged + caught, controls) if controls else None,
    )


def _age_alone(rows: _Rows, ages: np.ndarray) -> AgeAlone | None:
    known = ~np.isnan(ages)
    y, weights = rows.y[known], rows.weights[known]
    if not 0 < weights @ y < weights.sum():
        return None
    by_age = Tally.of(y, ages[known], weights)
    fitted, _, _ = logistic_line(by_age.scores, by_age)
    alone = Tally.of(y, fitted[by_age.position], weights)
    return AgeAlone(
        auroc=auroc_estimate(alone),
        gain=auroc_gain(y, rows.tally(known), alone, weights),
        brier=brier(alone),
        thresholds=threshold_table(alone),
    )
