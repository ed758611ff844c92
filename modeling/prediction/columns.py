"""Many rows as one array for each input, where the arrays broadcast against each other.

The ways to complete a patient, and the mixtures of an explanation, share most of their values. As
columns, a shared value is encoded and looked up once. A matrix's transpose is such columns.
"""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np

Columns = Sequence[np.ndarray] | np.ndarray
Sliced = TypeVar("Sliced", np.ndarray, Sequence)

ROWS_AT_ONCE = 1 << 15  # enough to outweigh the fixed cost of a call, and few enough for the cache
FEWEST_TO_COMPARE = 256


def in_parts(items: Sliced, size: int) -> list[Sliced]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def on_own_axes(choices: Sequence[np.ndarray], inner: int) -> list[np.ndarray]:
    """Every combination of the choices, outside `inner` axes. The first changes fastest."""
    return [each.reshape(-1, *[1] * axes) for axes, each in enumerate(choices, inner)]


def joined(operation: np.ufunc, arrays: Iterable[np.ndarray]) -> np.ndarray:
    """Arrays of one shape first, and then from the smallest up, so that few steps are large."""
    alike: dict[tuple[int, ...], np.ndarray] = {}
    for each in arrays:
        alike[each.shape] = operation(alike[each.shape], each) if each.shape in alike else each
    result, *others = sorted(alike.values(), key=lambda each: each.size)
    for each in others:
        result = operation(result, each)
    return result


def as_rows(columns: Columns) -> np.ndarray:
    """Written out, with the inputs as the last axis. It grows as the columns call for it."""
    rows = np.empty(len(columns), columns[0].dtype)
    for place in sorted(range(len(columns)), key=lambda place: columns[place].size):
        if columns[place].shape != rows.shape[:-1]:
            shape = np.broadcast(rows[..., 0], columns[place]).shape
            smaller, rows = rows, np.empty((*shape, len(columns)), rows.dtype)
            rows[...] = smaller
        rows[..., place] = columns[place]
    return rows


def ranks(cuts: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How many of the rising cuts each value has reached. None may be NaN.

    Comparing with every cut has no branches to mispredict, so it is ten times as fast as a search.
    """
    if values.size < FEWEST_TO_COMPARE or len(cuts) > 255:
        return cuts.searchsorted(values, "right")
    return np.less_equal.outer(cuts, values).view(np.uint8).sum(axis=0, dtype=np.uint8)
