import gc
import weakref

import numpy as np
import pytest
from scipy import sparse
from support import twins

import fernwood as fw
from fernwood._engine.trees.predict import sparse as sparse_prediction
from fernwood._engine.trees.predict.predictor import Predictor


@pytest.fixture(params=[True, False], ids=["wide", "binned"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(Predictor, "is_wide", lambda _, X: request.param and sparse.issparse(X))


def table(n_rows):
    """Columns from full to empty, of both signs, with a few zeros that are stored."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 30)).round(1)
    is_stored = rng.random(X.shape) < np.linspace(1, 0, 30) ** 3
    is_stored[::7] = False
    stored = sparse.csr_array((X[is_stored], np.nonzero(is_stored)), X.shape)
    return stored, stored.toarray(), np.sin(2 * X * is_stored).sum(axis=1)


@pytest.mark.parametrize("kind", [fw.RandomForestRegressor, fw.ExtraTreesRegressor])
def test_rows_end_where_a_plain_walk_takes_them(either_way, kind):
    X, dense, y = table(700)
    model = kind(5, random_state=0).fit(dense[300:], y[300:])
    nodes = np.column_stack([twins.leaf_of_rows(tree.splits, dense) for tree in model._model.trees])
    for size in (1, 2, 63, 64, 65, 700):
        assert np.array_equal(model.apply(X[:size]), nodes[:size])


def test_a_value_on_a_threshold_goes_left(either_way):
    for values, middle in ([-1, 1], 0.0), ([-3, -1], -2.0), ([1, 3], 2.0):
        tree = fw.DecisionTreeClassifier().fit(np.c_[values], [0, 1])
        rows = sparse.csr_array([[middle], [np.nextafter(middle, 9)], [0.0]])
        assert tree.predict(rows).tolist() == [0, 1, middle < 0]


def test_a_tree_of_one_leaf(either_way):
    tree = fw.DecisionTreeRegressor().fit([[0], [1]], [3, 3])
    assert tree.predict(sparse.csr_array([[0], [5]])).tolist() == [3, 3]


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_votes_are_those_of_the_dense_table_to_the_bit(either_way, monkeypatch, n_jobs):
    monkeypatch.setattr(sparse_prediction, "_WALKS_PER_BLOCK", 3000)
    X, dense, y = table(1000)
    y, settings = twins.into_classes(y, 3), {"min_samples_leaf": 3, "random_state": 0}
    ours, expected = (
        fw.RandomForestClassifier(30, oob_score=True, n_jobs=n_jobs, **settings).fit(rows, y)
        for rows in (X, dense)
    )
    assert np.array_equal(ours.predict_proba(X), expected.predict_proba(dense))
    assert np.array_equal(ours.oob_decision_function_, expected.oob_decision_function_)
    stages = [
        [shares for shares, _ in ours._model.staged_out_of_bag(rows, np.arange(1000), [4, 9, 30])]
        for rows in (X, dense)
    ]
    assert np.array_equal(*stages, equal_nan=True)


def test_a_model_is_freed_without_the_garbage_collector():
    X, _, y = table(100)
    tree = fw.DecisionTreeRegressor().fit(X, y)
    tree.predict(X)
    gc.disable()
    try:
        predictor = weakref.ref(tree._model.predictor())
        del tree
        assert predictor() is None
    finally:
        gc.enable()
