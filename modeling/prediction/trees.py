"""Trees, read from XGBoost's JSON and evaluated without it.

Importing XGBoost costs a second and a hundred megabytes, and it cannot use what the rows of an
explanation share.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from modeling.prediction.calibration import expit, logit
from modeling.prediction.columns import Columns, ranks
from modeling.prediction.leaves import Leaf, cuts_of, tables_of

# From a probability to a sum of leaves, and back. A random forest sums probabilities themselves.
LINKS: dict[str, tuple[Callable, Callable]] = {
    "binary:logistic": (logit, expit),
    "reg:squarederror": (float, lambda margins: margins.clip(0, 1)),
}


class Trees:
    def __init__(self, content: bytes, columns: int) -> None:
        learner = json.loads(content)["learner"]
        booster, settings = learner["gradient_booster"], learner["learner_model_param"]
        objective = learner["objective"]["name"]
        if objective not in LINKS or int(settings["num_feature"]) != columns:
            raise ValueError(f"expected trees that give a probability from {columns} columns")
        to_margin, self._to_probability = LINKS[objective]
        self._base = float(to_margin(float(settings["base_score"].strip("[]"))))
        trees = enumerate(booster["model"]["trees"])
        leaves = [leaf for number, tree in trees for leaf in _leaves(number, tree)]
        cuts = cuts_of(leaves)
        if not leaves or not cuts.keys() <= set(range(columns)):
            raise ValueError(f"expected trees that split on {columns} columns")
        starts = [np.array(sorted([-np.inf, *cuts.get(c, ())]), np.float32) for c in range(columns)]
        self._cuts, self._tables = [each[1:] for each in starts], tables_of(leaves, starts)

    def score(self, design: Columns) -> np.ndarray:
        bins = [ranks(cuts, values) for cuts, values in zip(self._cuts, design, strict=True)]
        margins = sum((each.sums(bins) for each in self._tables), np.float64(self._base))
        return self._to_probability(margins)


def _leaves(number: int, tree: dict[str, Any]) -> Iterator[Leaf]:
    if any(tree["split_type"]):
        raise ValueError("splits on categories are not supported")
    pending: list[tuple[int, dict[int, tuple[float, float]]]] = [(0, {})]
    while pending:
        node, sides = pending.pop()
        column, cut = tree["split_indices"][node], tree["split_conditions"][node]
        if tree["left_children"][node] == -1:
            yield Leaf(number, cut, sides)  # a leaf keeps its value where a split keeps its cut
            continue
        low, high = sides.get(column, (-np.inf, np.inf))
        pending.append((tree["left_children"][node], sides | {column: (low, min(cut, high))}))
        pending.append((tree["right_children"][node], sides | {column: (max(cut, low), high)}))
