"""Recognises the table that a model was trained on, so that it cannot validate the model.

A card keeps a digest of the whole table, and one of each month. None is of few enough rows to be
guessed. A later export repeats some month exactly, though others may have been corrected.
"""

from collections.abc import Mapping, Sequence
from hashlib import sha256

import numpy as np
import pandas as pd

from feature_catalogue import Feature
from modeling.evaluation.performance import SMALLEST_GROUP
from modeling.tables import Table
from modeling.tables.matrix import input_matrix

WHOLE = "all"


def table_digests(table: Table, features: Sequence[Feature], outcome: str) -> dict[str, str]:
    times = pd.DatetimeIndex(table.times("at")) if "at" in table else None
    return _digests(input_matrix(table, features), table.outcome(outcome), times)


def trained_on(
    kept: Mapping[str, str],
    matrix: np.ndarray,
    outcomes: np.ndarray,
    times: pd.DatetimeIndex | None,
) -> np.ndarray:
    """If the table is the one that `kept` is of, its rows up to the last month of training."""
    found = _digests(matrix, outcomes, times) if kept else {}
    same = kept.items() & found.items()
    if not same or times is None or kept[WHOLE] == found[WHOLE]:
        return np.full(len(outcomes), bool(same))
    return _months(times) <= max(kept.keys() - {WHOLE})


def _digests(
    matrix: np.ndarray, outcomes: np.ndarray, times: pd.DatetimeIndex | None
) -> dict[str, str]:
    rows = np.column_stack([np.nan_to_num(matrix, nan=-1).round(4), outcomes])
    parts = {WHOLE: rows}
    if times is not None:
        months = pd.Series(_months(times)).groupby(_months(times)).indices
        parts |= {str(month): rows[places] for month, places in months.items() if month}
    return {
        name: sha256(part[np.lexsort(part.T)].tobytes()).hexdigest()[:12]
        for name, part in parts.items()
        if len(part) >= SMALLEST_GROUP
    }


def _months(times: pd.DatetimeIndex) -> np.ndarray:
    """As in "2024-03", or empty for a row with no date."""
    months = times.tz_localize(None).to_numpy().astype("datetime64[M]").astype(str)
    return np.where(times.isna(), "", months)
