"""Fitted learners as data, and their weighted mean: a model's score before calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from modeling.prediction.columns import ROWS_AT_ONCE, Columns, as_rows, joined
from modeling.prediction.encoding import Encoding
from modeling.prediction.trees import Trees

Format = Literal["xgboost", "onnx"]
GRAPH_ROWS = 4096  # ONNX Runtime keeps the memory of the largest batch that it has seen


@dataclass(frozen=True)
class Member:
    """XGBoost's own JSON, or an ONNX graph from a float32 design to probabilities.

    Of a graph's last output, the last column is the probability of the outcome.
    """

    name: str
    format: Format
    content: bytes
    weight: float = 1


def open_session(content: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # workers are forked, and a pool of threads is not
    options.log_severity_level = 4  # what matters is raised
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])


class Graph:
    def __init__(self, content: bytes) -> None:
        self._session = open_session(content)
        self._input = self._session.get_inputs()[0].name
        self._outputs = [self._session.get_outputs()[-1].name]

    def predict(self, design: np.ndarray) -> np.ndarray:
        scores = np.empty(len(design))
        for start in range(0, len(design), GRAPH_ROWS):
            batch = design[start : start + GRAPH_ROWS]
            (output,) = self._session.run(self._outputs, {self._input: batch})
            scores[start : start + GRAPH_ROWS] = output.reshape(len(batch), -1)[:, -1]
        return scores

    def score(self, design: Columns) -> np.ndarray:
        rows = as_rows(design)
        return self.predict(rows.reshape(-1, len(design))).reshape(rows.shape[:-1])


# A worker is sent the model with each task, and need make its tables only once.
_trees = lru_cache(4)(Trees)


class Ensemble:
    def __init__(self, encoding: Encoding, members: Sequence[Member]) -> None:
        self.encoding = encoding
        self.members = tuple(members)
        self._shares = np.array([each.weight for each in members], float)
        self._shares /= self._shares.sum()
        self._predictors: list[Trees | Graph] = [
            _trees(each.content, len(encoding.columns))
            if each.format == "xgboost"
            else Graph(each.content)
            for each in members
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process is sent the data, and opens its own sessions."""
        return Ensemble, (self.encoding, self.members)

    def score(self, matrix: np.ndarray) -> np.ndarray:
        """For rows with nothing missing."""
        scores = np.empty(len(matrix))
        for start in range(0, len(matrix), ROWS_AT_ONCE):
            batch = slice(start, start + ROWS_AT_ONCE)
            scores[batch] = self.score_columns(np.ascontiguousarray(matrix[batch].T))
        return scores

    def score_columns(self, inputs: Columns) -> np.ndarray:
        design = self.encoding.encode(inputs)
        pairs = zip(self._shares, self._predictors, strict=True)
        return joined(np.add, (share * each.score(design) for share, each in pairs))
