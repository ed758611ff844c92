"""From feature values to a matrix, and from a matrix to the columns that members were fitted on.

A matrix has one column for each input, in its catalogue unit. Yes is 1 and no is 0, a category is
its place among the feature's choices, and NaN is missing.
"""

from collections.abc import Collection, Sequence

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat

from feature_catalogue import SMALLEST_GROUP, Feature, Value
from modeling.prediction.columns import Columns
from modeling.prediction.json_model import JsonModel


def as_number(feature: Feature, value: Value | None) -> float:
    if value is None:
        return np.nan
    return list(feature.choices).index(value) if isinstance(value, str) else float(value)


class Column(JsonModel):
    """One column of a design: an input held within limits, then logged, then standardised."""

    source: NonNegativeInt  # the input's place in the matrix
    choice: NonNegativeInt | None = None  # for a category: 1 where it has this choice, else 0
    limits: tuple[float, float] | None = None
    log: bool = False
    centre: float = 0
    scale: PositiveFloat = 1

    def apply(self, values: np.ndarray) -> np.ndarray:
        if self.choice is not None:
            return np.where(np.isnan(values), np.nan, values == self.choice)
        if self.limits:
            values = values.clip(*self.limits)
        return ((np.log(values) if self.log else values) - self.centre) / self.scale


class Encoding(JsonModel):
    columns: list[Column]

    @property
    def sources(self) -> list[int]:
        return [column.source for column in self.columns]

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        """The design. What was missing still is."""
        return np.column_stack(self.encode(matrix.T))

    def encode(self, inputs: Columns) -> list[np.ndarray]:
        return [each.apply(inputs[each.source]).astype(np.float32) for each in self.columns]


def fit_encoding(
    features: Sequence[Feature], matrix: np.ndarray, log: Collection[str] = ()
) -> Encoding:
    """`log` names inputs with a long upper tail."""
    columns = []
    for source, feature in enumerate(features):
        if feature.type == "number":
            known = ~np.isnan(matrix[:, source])
            columns.append(_scaled(source, matrix[known, source], feature.name in log))
        elif feature.type == "boolean" or len(feature.choices) == 2:
            columns.append(Column(source=source))
        else:
            columns += [Column(source=source, choice=each) for each in range(len(feature.choices))]
    return Encoding(columns=columns)


def _scaled(source: int, values: np.ndarray, log: bool) -> Column:
    """The limits stop a model from extrapolating, and are no single patient's extreme value."""
    if not len(values):
        return Column(source=source)
    tail = min(SMALLEST_GROUP / len(values), 0.05)
    low, high = np.quantile(values, [tail, 1 - tail], method="inverted_cdf")
    if log and low <= 0:
        low = values[values > 0].min(initial=1)
    limited = Column(source=source, limits=(low, max(low, high)), log=log)
    unscaled = limited.apply(values)
    centre, spread = unscaled.mean(), unscaled.std()
    return limited.model_copy(
        update={"centre": float(f"{centre:.6g}"), "scale": float(f"{spread:.6g}") or 1.0}
        if low < high
        else {"centre": float(unscaled[0])}
    )
