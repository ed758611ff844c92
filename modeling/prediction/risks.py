"""The calibrated risk, averaged over what the missing inputs could be."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modeling.prediction.calibration import Calibration
from modeling.prediction.columns import ROWS_AT_ONCE, Columns, in_parts
from modeling.prediction.members import Ensemble
from modeling.prediction.population import Population

RANGE = (0.05, 0.95)


class Risks(NamedTuple):
    risk: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class RiskModel:
    ensemble: Ensemble
    calibration: Calibration
    population: Population

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        """Calibrated risks, for rows with nothing missing."""
        if np.isnan(matrix).any():
            raise ValueError("A row has a missing input: use risks_and_ranges.")
        return self.calibration.apply(self.ensemble.score(matrix))

    def predict_columns(self, inputs: Columns) -> np.ndarray:
        return self.calibration.apply(self.ensemble.score_columns(inputs))

    def risks_and_ranges(self, matrix: np.ndarray, far: np.ndarray | None = None) -> Risks:
        """For any rows. A row's result does not depend on the others.

        `far` has the other bound of each input that is known only within bounds, and else NaN.
        """
        far = np.broadcast_to(np.nan, matrix.shape) if far is None else far
        inexact = np.isnan(matrix).any(axis=1) | ~np.isnan(far).all(axis=1)
        results = np.empty((3, len(matrix)))
        for rows in batches(np.flatnonzero(~inexact), 1):
            results[:, rows] = self.predict(matrix[rows])
        if inexact.any():
            matrix, far = matrix[inexact], far[inexact]
            firsts, repeats = distinct_rows(np.hstack([matrix, far]))
            results[:, inexact] = self.averaged(matrix[firsts], far[firsts])[:, repeats]
        return Risks(*results)

    def averaged(self, matrix: np.ndarray, far: np.ndarray) -> np.ndarray:
        """The risks, lows and highs of rows that each have a gap or a bound."""
        missing, bounded, results = np.isnan(matrix), ~np.isnan(far), np.empty((3, len(matrix)))
        for alike in with_the_same_gaps(np.hstack([missing, bounded])):
            for rows in batches(alike, self.population.ways(missing[alike[0]], bounded[alike[0]])):
                ends = far[rows] if bounded[alike[0]].any() else None
                filled, chances = self.population.possibilities(matrix[rows], ends)
                results[:, rows] = _summary(self.predict_columns(filled), chances)
        return results

    def most_telling_gap(self, patient: np.ndarray) -> int | None:
        """The missing input that accounts for most of the variance of the possible risks."""
        missing = np.flatnonzero(np.isnan(patient))
        if len(missing) <= 1:
            return int(missing[0]) if len(missing) else None
        filled, chances = self.population.possibilities(patient[None])
        every = np.broadcast_arrays(self.predict_columns(filled), chances, *filled)
        risks, chances, *filled = (each.ravel() for each in every)
        spread = risks - risks @ chances
        return int(max(missing, key=lambda gap: _explained(filled[gap], spread, chances)))


def distinct_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row first is, and which of them each row is. NaN equals NaN."""
    whole_row = np.dtype((np.void, matrix.itemsize * matrix.shape[1]))
    keys = np.ascontiguousarray(matrix).view(whole_row).ravel()
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def with_the_same_gaps(gaps: np.ndarray) -> list[np.ndarray]:
    rows = np.flatnonzero(gaps.any(axis=1))
    if not len(rows):
        return []
    _, patterns = distinct_rows(np.packbits(gaps[rows], axis=1))
    return np.split(rows[patterns.argsort(kind="stable")], np.bincount(patterns).cumsum()[:-1])


def batches(rows: np.ndarray, ways: int) -> list[np.ndarray]:
    """Of rows that are each scored in so many ways."""
    return in_parts(rows, max(ROWS_AT_ONCE // ways, 1))


def _summary(risks: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """A rare, grave possibility can lift the mean above the middle 90%, which then stretches."""
    shape, rows = risks.shape, np.arange(risks.shape[-1])
    risks = risks.reshape(-1, len(rows)).T.copy()
    if chances.ndim:
        chances = np.broadcast_to(chances, shape).reshape(-1, len(rows)).T
        mean, order = (risks * chances).sum(axis=1), (rows[:, None], risks.argsort(axis=1))
        risks, reached = risks[order], chances[order].cumsum(axis=1)
    else:
        risks.sort(axis=1)
        mean, reached = risks.mean(axis=1), np.full(risks.shape[1], chances).cumsum()
    low, high = (risks[rows, (reached < level).sum(axis=-1)] for level in RANGE)
    return np.array([mean, np.minimum(low, mean), np.maximum(high, mean)])


def _explained(values: np.ndarray, spread: np.ndarray, chances: np.ndarray) -> float:
    """The variance between groups of like values."""
    distinct = np.unique(values)
    edges = distinct if len(distinct) <= 8 else np.quantile(values, np.arange(1, 8) / 8)
    groups = np.digitize(values, edges)
    sizes, sums = np.bincount(groups, chances), np.bincount(groups, chances * spread)
    return float((sums[sizes > 0] ** 2 / sizes[sizes > 0]).sum())
