"""SHAP values of the risk that is shown, over the inputs that are known.

A coalition is worth the mean risk of the background's patients once its inputs are this patient's.
Inputs that the patient lacks are averaged out in every coalition, so they contribute nothing.
One that is known within bounds takes part, with one of its possible values in each row.
"""

from collections.abc import Sequence
from functools import cache
from math import comb
from typing import NamedTuple

import numpy as np

from modeling.prediction.columns import on_own_axes
from modeling.prediction.population import MOST_EXACT_INPUTS
from modeling.prediction.risks import RiskModel, batches

PERMUTED_ROWS = 1 << 14  # about how many rows the permutations of a larger model may cost
# An input that differs from the patient's in this share of the rows is mixed into all of them.
MOSTLY = 0.85


class Explanation(NamedTuple):
    baseline: float
    contributions: np.ndarray  # one for each input; with the baseline they add up to the risk


def explain(
    model: RiskModel, patient: np.ndarray, risk: float, far: np.ndarray | None = None
) -> Explanation:
    """Exact up to ten inputs, and from seeded permutations beyond."""
    known = np.flatnonzero(~np.isnan(patient))
    contributions = np.zeros(len(patient))
    if not len(known):
        return Explanation(risk, contributions)
    game = _Game(model, patient, far)
    solve = _exact if len(patient) <= MOST_EXACT_INPUTS else _permuted
    baseline, contributions[known] = solve(game, known, risk)
    if not np.isfinite(contributions).all():
        raise ValueError("The model gave no risk for a row of its background.")
    return Explanation(float(baseline), contributions)


class _Game:
    """The background, with this patient's gaps.

    Where gaps are sampled, each row takes one of the points behind the patient's own risk. The
    coalition of all inputs then gives that risk, without every row costing every point.
    """

    def __init__(self, model: RiskModel, patient: np.ndarray, far: np.ndarray | None) -> None:
        self.model, self.patient = model, patient
        missing, population = np.isnan(patient), model.population
        self.rows = np.where(missing, np.nan, population.background_rows)
        points = population.points_for(missing)
        self.points = None if population.is_listed(missing) else points
        # How many listed ways to complete it each row is averaged over.
        self.ways = population.ways(missing, np.zeros_like(missing)) if self.points is None else 1
        if self.points is not None:
            self.rows = np.resize(self.rows, points.shape)
        self.bounded = np.zeros(len(patient), bool) if far is None else ~np.isnan(far)
        drawn = (
            patient[None] if far is None else population.within(patient[None], far[None], points)
        )
        self.drawn = np.resize(drawn, self.rows.shape)  # the patient, as each row takes them

    def risks(self, rows: np.ndarray, taken: np.ndarray, mixed: Sequence[int] = ()) -> np.ndarray:
        """The risk of each of these rows, with the inputs marked as taken from the patient.

        The result has a line for each coalition of the `mixed` inputs, which are taken as well.
        """
        either = on_own_axes([np.array([False, True])] * len(mixed), 1)
        risks = np.empty((1 << len(mixed), len(rows)))
        for batch in batches(np.arange(len(rows)), len(risks) * self.ways):
            marks = dict(enumerate(taken[batch].T)) | dict(zip(mixed, either, strict=True))
            risks[:, batch] = self._risks(rows[batch], list(marks.values())).reshape(len(risks), -1)
        return risks

    def _risks(self, rows: np.ndarray, taken: list[np.ndarray]) -> np.ndarray:
        population = self.model.population
        sides = zip(taken, self.patient, self.rows[rows].T, strict=True)
        inputs = [np.where(is_taken, own, theirs) for is_taken, own, theirs in sides]
        if self.points is not None:
            inputs = population.drawn(inputs, self.points[rows].T)
        for place in np.flatnonzero(self.bounded):
            inputs[place] = np.where(taken[place], self.drawn[rows, place], inputs[place])
        if self.points is not None or not np.isnan(self.patient).any():
            return self.model.predict_columns(inputs)
        inputs, chances = population.listed(inputs)
        risks = self.model.predict_columns(inputs) * chances
        return risks.reshape(self.ways, -1).sum(axis=0)


def _exact(game: _Game, known: np.ndarray, risk: float) -> tuple[float, np.ndarray]:
    """Taking an input that a row already shares with the patient changes nothing.

    So of the inputs that are often shared, a row is scored only in coalitions of those that differ.
    """
    differs = ((game.rows != game.patient) | game.bounded)[:, known]
    mixed = differs.mean(axis=0) >= MOSTLY
    shared = known[~mixed]
    every = np.arange(1 << len(shared))
    same_as = every & (differs[:, ~mixed] @ (1 << np.arange(len(shared))))[:, None]
    rows, needed = np.divmod(np.flatnonzero(same_as == every), len(every))
    taken = np.zeros((len(rows), len(game.patient)), bool)
    taken[:, shared] = _coalitions(len(shared))[needed]
    places = np.empty(same_as.shape, int)
    places[rows, needed] = np.arange(len(rows))
    risks = game.risks(rows, taken, known[mixed].tolist())
    worth = risks.T[np.take_along_axis(places, same_as, axis=1)].mean(axis=0).ravel()
    worth[-1] = risk  # they differ by float32 rounding
    contributions = np.empty(len(known))
    contributions[np.argsort(~mixed, kind="stable")] = worth @ _shapley_weights(len(known))
    return worth[0], contributions


@cache
def _coalitions(players: int) -> np.ndarray:
    """Who is in each coalition: player p is in coalition c if bit p of c is set."""
    return (np.arange(1 << players)[:, None] >> np.arange(players) & 1).astype(bool)


@cache
def _shapley_weights(players: int) -> np.ndarray:
    """How much the worth of each coalition counts for each player."""
    inside = _coalitions(players)
    others = inside.sum(axis=1, keepdims=True) - inside
    weights = np.array([1 / (players * comb(players - 1, size)) for size in range(players)])
    return np.where(inside, 1, -1) * weights[others]


def _permuted(game: _Game, known: np.ndarray, risk: float) -> tuple[float, np.ndarray]:
    """Each row becomes the patient one input at a time, in a random order and in its reverse."""
    repeats = max(PERMUTED_ROWS // (2 * len(game.rows) * len(known)), 1)
    rows = np.tile(np.arange(len(game.rows)), 2 * repeats)
    turns = np.random.default_rng(0).random((len(rows) // 2, len(known))).argsort(axis=1)
    turns = np.vstack([turns, len(known) - 1 - turns])
    taken = np.zeros((len(rows), len(known) + 1, len(game.patient)), bool)
    taken[..., known] = turns[:, None] < np.arange(len(known) + 1)[:, None]
    risks = game.risks(rows.repeat(len(known) + 1), taken.reshape(-1, len(game.patient)))
    paths = risks.reshape(len(rows), -1)
    contributions = np.take_along_axis(np.diff(paths), turns, axis=1).mean(axis=0)
    return risk - contributions.sum(), contributions
