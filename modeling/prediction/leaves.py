"""The sum of the leaves that a row reaches, from tables that are made once for a model.

A leaf is a box. A column's cuts divide it into bins, and each bin has a code for each table. A
row's codes are joined over its columns, and then say where in each table its value is.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from modeling.prediction.columns import in_parts, joined

GRIDS_AT_ONCE = 16
MOST_CELLS = (1 << 16) // GRIDS_AT_ONCE  # so that a cell's place fits in 16 bits
MOST_GRIDS = 96  # more would be no faster than masks
MASKS_AT_ONCE = 32

Cuts = dict[int, set[float]]  # by column


class Leaf(NamedTuple):
    tree: int
    value: float
    sides: dict[int, tuple[float, float]]  # by column: the lower, which is inside, and the upper


class Grids:
    """For shallow trees. A grid spans a few columns, and a cell holds the sum of many leaves."""

    def __init__(self, grids: Sequence[Sequence[Leaf]], starts: Sequence[np.ndarray]) -> None:
        self._codes = [np.zeros((len(each), len(grids)), np.uint16) for each in starts]
        tables: list[np.ndarray] = []
        for place, leaves in enumerate(grids):
            self._codes[0][:, place] = sum(map(len, tables))
            cells, axes = 1, []
            for column in sorted({column for leaf in leaves for column in leaf.sides}):
                allowed = _allowed(leaves, column, starts[column])
                is_new = np.append(True, (allowed[1:] != allowed[:-1]).any(axis=1))
                steps = (is_new.cumsum() - 1) * cells
                self._codes[column][:, place] += steps.astype(np.uint16)
                cells *= int(is_new.sum())
                axes.append(allowed[is_new])
            tables.append(_summed(leaves, axes))
        self._values = np.concatenate(tables, dtype=np.float32)

    def sums(self, bins: Sequence[np.ndarray]) -> np.ndarray:
        return _sums(self._values, _code(np.add, self._codes, bins))


class Masks:
    """For any trees. A mask has a bit for each of up to 64 leaves of one tree.

    A bin sets the bits of the leaves that allow it, so their AND leaves one bit or none.
    """

    def __init__(self, masks: Sequence[Sequence[Leaf]], starts: Sequence[np.ndarray]) -> None:
        kind = np.min_scalar_type((1 << max(map(len, masks))) - 1)
        width = 8 * kind.itemsize
        values = np.zeros((len(masks), width + 1), np.float32)  # the last is for no bit
        self._codes = [np.zeros((len(each), len(masks)), kind) for each in starts]
        for place, leaves in enumerate(masks):
            values[place, : len(leaves)] = [leaf.value for leaf in leaves]
            bits = 1 << np.arange(len(leaves), dtype=kind)
            for column, codes in enumerate(self._codes):
                codes[:, place] = _allowed(leaves, column, starts[column]) @ bits
        self._values = values.ravel()
        self._offsets = np.arange(0, values.size, width + 1, dtype=np.uint16)

    def sums(self, bins: Sequence[np.ndarray]) -> np.ndarray:
        bits_below = np.bitwise_count(_code(np.bitwise_and, self._codes, bins) - 1)
        return _sums(self._values, bits_below + self._offsets)


def cuts_of(leaves: Iterable[Leaf]) -> Cuts:
    cuts: Cuts = defaultdict(set)
    for leaf in leaves:
        for column, both in leaf.sides.items():
            cuts[column].update(both)
    return {column: sides - {-np.inf, np.inf} for column, sides in cuts.items()}


def tables_of(leaves: Sequence[Leaf], starts: Sequence[np.ndarray]) -> Sequence[Grids | Masks]:
    """`starts` has, for each column, the lowest value of each bin."""
    if grids := _in_grids(leaves):
        return [Grids(each, starts) for each in in_parts(grids, GRIDS_AT_ONCE)]
    trees = (list(own) for _, own in groupby(leaves, lambda leaf: leaf.tree))
    masks = [mask for tree in trees for mask in in_parts(tree, 64)]
    return [Masks(each, starts) for each in in_parts(masks, MASKS_AT_ONCE)]


def _in_grids(leaves: Sequence[Leaf]) -> list[list[Leaf]] | None:
    """Leaves on the same columns go together, into the grid that they enlarge least."""
    alike = defaultdict(list)
    for leaf in leaves:
        alike[frozenset(leaf.sides)].append(leaf)
    grids: list[_Grid] = []
    groups = [(cuts_of(own), own) for own in alike.values()]
    for cuts, own in sorted(groups, key=lambda group: -_Grid().growth(group[0])):
        if fitting := [grid for grid in grids if grid.cells * grid.growth(cuts) <= MOST_CELLS]:
            min(fitting, key=lambda grid: grid.growth(cuts)).add(cuts, own)
        elif _Grid().growth(cuts) <= MOST_CELLS and len(grids) < MOST_GRIDS:
            grids.append(_Grid())
            grids[-1].add(cuts, own)
        else:
            return None
    return [grid.leaves for grid in grids]


class _Grid:
    def __init__(self) -> None:
        self.leaves: list[Leaf] = []
        self.cuts: Cuts = defaultdict(set)
        self.cells = 1

    def growth(self, cuts: Cuts) -> float:
        """How many times as many cells it would have with these cuts too."""
        ratio = 1.0
        for column, more in cuts.items():
            ratio *= (len(self.cuts[column] | more) + 1) / (len(self.cuts[column]) + 1)
        return ratio

    def add(self, cuts: Cuts, leaves: list[Leaf]) -> None:
        self.cells = round(self.cells * self.growth(cuts))
        self.leaves += leaves
        for column, more in cuts.items():
            self.cuts[column] |= more


def _allowed(leaves: Sequence[Leaf], column: int, starts: np.ndarray) -> np.ndarray:
    """For each of a column's bins, the leaves that allow it."""
    sides = [leaf.sides.get(column, (-np.inf, np.inf)) for leaf in leaves]
    lows, highs = np.array(sides, np.float32).T
    return (lows <= starts[:, None]) & (starts[:, None] < highs)


def _summed(leaves: Sequence[Leaf], axes: Sequence[np.ndarray]) -> np.ndarray:
    """Each cell's sum. The first axis changes fastest, and each is as `_allowed` gives it."""
    table = np.zeros([len(each) for each in axes], order="F")
    firsts = [each.argmax(axis=0) for each in axes]
    sides = [map(slice, at, at + each.sum(axis=0)) for at, each in zip(firsts, axes, strict=True)]
    for leaf, *box in zip(leaves, *sides, strict=True):
        table[tuple(box)] += leaf.value
    return table.ravel("F")


def _code(join: np.ufunc, codes: Sequence[np.ndarray], bins: Sequence[np.ndarray]) -> np.ndarray:
    return joined(join, (each.take(own, axis=0) for each, own in zip(codes, bins, strict=True)))


def _sums(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Nothing wraps, but that mode is the fastest, as einsum is for a short axis."""
    return np.einsum("...t->...", values.take(places, mode="wrap"))
