"""What a missing input could be, from a summary of a model's patients that holds no row of theirs.

Measurements form a Gaussian copula, and are drawn given the known measurements. History is drawn
given age and sex, and sex given age: drawn given other diseases, a disease could lower the risk.
For the same reason, a worse value of a measurement with a direction only ever draws worse values.

A measurement that is known only within bounds stands in a row at the limit that was given, with its
other bound in `far`. Missing inputs are drawn as if it were at that limit, and only then is it
drawn itself. So "44% or more" never has a lower risk than 44%, in a model where more is worse.
"""

from functools import cache, cached_property, lru_cache
from math import prod
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from pydantic import Field

from modeling.prediction.columns import Columns, as_rows, joined, on_own_axes, ranks
from modeling.prediction.json_model import JsonModel

POINTS = 512
MOST_EXACT_INPUTS = 10


class Margin(JsonModel):
    """A measurement's distribution: its quantiles at these normal scores."""

    input: int
    whole: bool
    scores: list[float]
    quantiles: list[float]
    direction: int = Field(0, ge=-1, le=1)  # the only way in which a higher value moves the risk

    def score(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, *self._without_ties)

    def value(self, scores: np.ndarray) -> np.ndarray:
        """As np.interp would give it, without a search for each score."""
        corners, starts, levels, slopes = self._segments
        place = ranks(corners, scores).astype(np.intp)
        values = slopes.take(place) * (scores - starts.take(place)) + levels.take(place)
        return values.round() if self.whole else values

    @cached_property
    def _segments(self) -> tuple[np.ndarray, ...]:
        """The corners, and each segment's first score, first value and slope. The ends are flat."""
        scores, quantiles = np.array(self.scores), np.array(self.quantiles)
        slopes = np.pad(np.diff(quantiles) / np.diff(scores), 1)
        return scores, np.pad(scores, (1, 0), "edge"), np.pad(quantiles, (1, 0), "edge"), slopes

    @cached_property
    def _without_ties(self) -> tuple[np.ndarray, np.ndarray]:
        distinct, place = np.unique(self.quantiles, return_inverse=True)
        scores = np.array(self.scores)
        density = np.exp(-(scores**2) / 2)
        return distinct, np.bincount(place, scores * density) / np.bincount(place, density)


class Rates(JsonModel):
    """How common each value of a yes/no input or a category is."""

    input: int
    shares: list[list[list[float]]]  # by age band, sex and value

    @cached_property
    def table(self) -> np.ndarray:
        shares = np.array(self.shares)
        return shares / shares.sum(axis=-1, keepdims=True)


class Population(JsonModel):
    margins: list[Margin]
    correlation: list[list[float]]  # of the margins' normal scores
    age: int | None  # the places of these two among the inputs
    sex: int | None
    age_edges: list[float]
    rates: list[Rates]  # sex comes first
    points: list[list[int]]  # for each input, Sobol points as ranks below POINTS
    background: list[list[float]] = Field([])  # made-up patients, to explain a risk against

    @property
    def directions(self) -> dict[int, int]:
        """Each measurement's direction, by its place among the inputs."""
        return {margin.input: margin.direction for margin in self.margins}

    def is_listed(self, missing: np.ndarray) -> bool:
        """Whether every possibility is listed with its chance, as against sampled."""
        sizes = [rates.table.shape[-1] for rates in self.rates if missing[rates.input]]
        few = len(missing) <= MOST_EXACT_INPUTS and prod(sizes) <= 4 << len(sizes)
        return not missing.any() or (few and len(sizes) == missing.sum())

    def ways(self, missing: np.ndarray, bounded: np.ndarray) -> int:
        """How many possibilities a row has."""
        points = len(self.points_for(missing))
        if not self.is_listed(missing):
            return points
        listed = prod(rates.table.shape[-1] for rates in self.rates if missing[rates.input])
        return listed * points if bounded.any() else listed

    def possibilities(
        self, rows: np.ndarray, far: np.ndarray | None = None
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """For rows that lack the same inputs: the ways to complete each, and their chances.

        The rows become the last axis. Where all ways are as likely, there is only one chance.
        """
        missing, inputs = np.isnan(rows[0]), rows.T[:, None]
        points = self.points_for(missing).T[..., None]
        if is_listed := self.is_listed(missing):
            filled, chances = self.listed(inputs)
        else:
            filled, chances = self.drawn(inputs, points), np.ones(())
        if far is not None:
            bounded = self.drawn_within(inputs, far.T[:, None], points)
            filled = [bounded.get(place, each) for place, each in enumerate(filled)]
        return filled, chances if is_listed and far is None else chances / points.shape[1]

    def points_for(self, missing: np.ndarray) -> np.ndarray:
        """Fewer gaps need fewer points, which keeps the cost of an explanation level."""
        count = min(POINTS, 32 << (0 if self.is_listed(missing) else int(missing.sum())))
        step = POINTS // count
        return self._points[:count] // step * 2 * step + step

    def fill(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        """`drawn`, for matrices."""
        return as_rows(self.drawn(rows.T, points.T))

    def within(self, rows: np.ndarray, far: np.ndarray, points: np.ndarray) -> np.ndarray:
        """`drawn_within`, for matrices."""
        bounded = self.drawn_within(rows.T, far.T, points.T)
        return as_rows([bounded.get(place, each) for place, each in enumerate(rows.T)])

    def drawn(self, inputs: Columns, points: Columns) -> list[np.ndarray]:
        """Completes rows that lack the same inputs, at points given in 2 × POINTS-ths of one."""
        filled, missing = list(inputs), _blank(inputs)
        if wanted := [margin for margin in self.margins if missing[margin.input]]:
            means, covariance = self._conditional(inputs, missing)
            noise = _normal_scores()[np.array([points[margin.input] for margin in wanted])]
            noise = np.einsum("ab,b...->a...", np.linalg.cholesky(covariance), noise)
            for margin, mean, own in zip(wanted, means, noise, strict=True):
                filled[margin.input] = margin.value(mean + own)
        for rates in self.rates:
            if missing[rates.input]:
                edges = self.shares(rates, filled).cumsum(axis=-1)[..., :-1] * 2 * POINTS
                filled[rates.input] = (points[rates.input][..., None] >= edges).sum(-1, float)
        return filled

    def drawn_within(self, inputs: Columns, far: Columns, points: Columns) -> dict[int, np.ndarray]:
        """The bounded inputs by their places, drawn given the exact measurements."""
        bounded, drawn = ~_blank(far), {}
        unsure = _blank(inputs) | bounded
        wanted = [margin for margin in self.margins if unsure[margin.input]]
        means, covariance = self._conditional(inputs, unsure)
        normal, shares = _normal_scores()[1:], np.arange(1, 2 * POINTS) / (2 * POINTS)
        for margin, mean, spread in zip(wanted, means, np.sqrt(covariance.diagonal()), strict=True):
            if bounded[place := margin.input]:
                ends = np.sort([inputs[place], far[place]], axis=0)
                low, high = np.interp((margin.score(ends) - mean) / spread, normal, shares)
                share = low + (high - low) * points[place] / (2 * POINTS)
                scores = mean + spread * np.interp(share, shares, normal)
                drawn[place] = margin.value(scores).clip(*ends)
        return drawn

    def listed(self, inputs: Columns) -> tuple[list[np.ndarray], np.ndarray]:
        """Every way to complete the rows, with a new axis for each gap, and its chance."""
        filled, missing = list(inputs), _blank(inputs)
        absent = [rates for rates in self.rates if missing[rates.input]]
        choices = [np.arange(rates.table.shape[-1]) for rates in absent]
        ways = on_own_axes(choices, max(each.ndim for each in filled))
        for rates, values in zip(absent, ways, strict=True):
            filled[rates.input] = values.astype(float)
        chances, (bands, sexes) = np.ones(()), self._cells(filled)
        for rates, values in zip(absent, ways, strict=True):
            chances = chances * rates.table[bands, 0 if rates.input == self.sex else sexes, values]
        return filled, chances

    def shares(self, rates: Rates, inputs: Columns) -> np.ndarray:
        bands, sexes = self._cells(inputs)
        return rates.table[bands, 0 if rates.input == self.sex else sexes]

    def _cells(self, inputs: Columns) -> tuple[np.ndarray, np.ndarray]:
        zero = np.zeros(1, int)
        bands = zero if self.age is None else np.digitize(inputs[self.age], self.age_edges)
        return bands, zero if self.sex is None else (inputs[self.sex] == 1).astype(int)

    def _conditional(
        self, inputs: Columns, unsure: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """The means and the covariance of the normal scores of the unsure measurements."""
        absent = tuple(unsure[margin.input] for margin in self.margins)
        slopes, covariance = _regression(self._copula, absent)
        known = [each.score(inputs[each.input]) for each in self.margins if not unsure[each.input]]
        means = [joined(np.add, [np.zeros(()), *map(np.multiply, known, own)]) for own in slopes.T]
        return means, covariance

    @cached_property
    def _copula(self) -> "_Copula":
        directions = tuple(margin.direction for margin in self.margins)
        return _Copula(np.array(self.correlation).tobytes(), directions)

    @cached_property
    def _points(self) -> np.ndarray:
        return np.array(self.points).T

    @cached_property
    def background_rows(self) -> np.ndarray:
        return np.array(self.background)


class _Copula(NamedTuple):
    correlation: bytes  # since an array cannot be a cache's key
    directions: tuple[int, ...]


@lru_cache(1024)
def _regression(copula: _Copula, gaps: tuple[bool, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The slopes of the absent normal scores on the others, and the covariance that is left."""
    absent, ways = np.array(gaps, bool), np.array(copula.directions)
    full = np.frombuffer(copula.correlation).reshape(len(ways), len(ways))
    among, across = full[~absent][:, ~absent], full[~absent][:, absent]
    slopes = np.linalg.solve(among, across)
    allowed = (ways[~absent, None] == 0) | (slopes * np.outer(ways[~absent], ways[absent]) > 0)
    dropped = np.where(allowed, 0, slopes)  # what these would have explained becomes spread
    covariance = full[absent][:, absent] - across.T @ slopes + dropped.T @ among @ dropped
    return slopes - dropped, covariance


def _blank(inputs: Columns) -> np.ndarray:
    """Which inputs the rows lack, as they all lack the same."""
    return np.isnan([each.flat[0] for each in inputs])


@cache
def _normal_scores() -> np.ndarray:
    inner = [NormalDist().inv_cdf(point / (2 * POINTS)) for point in range(1, 2 * POINTS)]
    return np.array([-np.inf, *inner])
