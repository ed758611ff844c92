"""Outcomes counted by distinct score: one sort, after which every metric is a pass over it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Tally:
    scores: np.ndarray  # distinct, rising
    cases: np.ndarray  # patients with the event, at each score
    controls: np.ndarray
    position: np.ndarray  # where each original row's score is

    @classmethod
    def of(cls, y: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> Self:
        outcome = np.asarray(y, float)
        counts = row_counts(weights, len(outcome))
        distinct, position = np.unique(np.asarray(scores, float), return_inverse=True)
        cases = np.bincount(position, counts * outcome)
        return cls(distinct, cases, np.bincount(position, counts * (1 - outcome)), position)

    @cached_property
    def patients(self) -> np.ndarray:
        return self.cases + self.controls

    @cached_property
    def n(self) -> float:
        return float(self.patients.sum())

    @cached_property
    def events(self) -> float:
        return float(self.cases.sum())

    @property
    def mean_score(self) -> float:
        return float(self.scores @ self.patients / self.n)

    def at_or_above(self, thresholds: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """For each threshold, the patients that it flags and the events among them."""
        first = np.searchsorted(self.scores, thresholds)
        flagged, caught = (
            np.append(counts[::-1].cumsum()[::-1], 0)[first]
            for counts in (self.patients, self.cases)
        )
        return flagged, caught


def row_counts(weights: ArrayLike | None, rows: int) -> np.ndarray:
    return np.ones(rows) if weights is None else np.asarray(weights, float)
