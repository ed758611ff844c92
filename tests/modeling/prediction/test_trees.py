import tracemalloc

import numpy as np
import pytest

from modeling.prediction import leaves
from modeling.prediction.columns import as_rows, on_own_axes
from modeling.prediction.trees import Trees
from modeling.training.learners import LEARNERS
from modeling.training.learners.contract import Rows

RANDOM = np.random.default_rng(0)
# Rounded, so that many values lie exactly on a cut.
X = RANDOM.normal(size=(600, 5)).round(1).astype(np.float32)
Y = RANDOM.random(600) < 1 / (1 + np.exp(-X[:, 0] * X[:, 1] - X[:, 2]))


@pytest.fixture(
    params=[
        LEARNERS["xgboost"].using(trees=20),
        LEARNERS["xgboost"].using(trees=5, max_depth=12, min_child_weight=0, reg_lambda=0),
        LEARNERS["xgboost"].using(trees=300, max_depth=4, min_child_weight=0),
        LEARNERS["xgboost"].using(trees=2, gamma=1e9),
        LEARNERS["random_forest"].using(trees=10),
    ],
    ids=["shallow", "deep", "many", "no splits", "forest"],
)
def trained(request):
    return request.param.fit(Rows.of(X, Y))


@pytest.fixture(params=[leaves.MOST_GRIDS, 0], ids=["grids if they fit", "masks"])
def ours(request, trained, monkeypatch):
    monkeypatch.setattr(leaves, "MOST_GRIDS", request.param)
    return Trees(trained.export().data, 5)


def test_trees_give_xgboosts_answers(trained, ours):
    rows = np.vstack([X, X * 100, np.nextafter(X, np.float32(-np.inf))])
    assert ours.score(rows.T) == pytest.approx(trained.predict(rows), abs=1e-6)
    assert (ours.score(rows[:9].T) == ours.score(rows.T)[:9]).all()


def test_columns_that_broadcast_equal_their_rows(trained, ours):
    columns = [
        X[:7, 0],
        X[:1, 1],
        *on_own_axes([X[:2, 2], X[:3, 3]], 1),
        X[:21, 4].reshape(3, 1, 7),
    ]
    rows = np.stack(np.broadcast_arrays(*columns), axis=-1)
    assert (as_rows(columns) == rows).all()
    theirs = trained.predict(rows.reshape(-1, 5)).reshape(3, 2, 7)
    assert ours.score(columns) == pytest.approx(theirs, abs=1e-6)


def test_a_forest_on_yes_and_no_inputs_opens_in_little_memory():
    random = np.random.default_rng(0)
    x = (random.random((4000, 12)) < 0.5).astype(np.float32)
    trained = LEARNERS["random_forest"].using(trees=40).fit(Rows.of(x, random.random(4000) < 0.3))
    content = trained.export().data
    tracemalloc.start()
    ours, (_, peak) = Trees(content, 12), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50 * len(content)
    assert ours.score(x.T) == pytest.approx(trained.predict(x), abs=1e-6)


def test_trees_for_other_columns_are_refused(trained):
    with pytest.raises(ValueError, match="4 columns"):
        Trees(trained.export().data, 4)
