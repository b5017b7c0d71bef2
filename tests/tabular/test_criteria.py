"""Absolute error, Poisson deviance and monotonic constraints."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from sklearn.base import clone
from support import twins

import fernwood as fw
from fernwood._engine.trees.grow import grower

CRITERIA = ["absolute_error", "poisson"]


def counts_and_table(seed, n_rows):
    rng = np.random.default_rng(seed)
    X, signal = twins.awkward_table(rng, n_rows)
    return rng, X, rng.poisson(np.exp(signal / 2)) * (3.0 if seed % 2 else rng.random(n_rows))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_best_cut_is_found(seed, criterion):
    rng, X, y = counts_and_table(seed, [12, 70][seed % 2])
    y = np.column_stack([y, rng.permutation(y)]) if seed % 4 == 3 else y
    weights = rng.exponential(size=len(y)) ** 3 if seed % 3 else np.ones(len(y))
    min_rows = [1, 4][seed // 4]
    stump = fw.DecisionTreeRegressor(criterion=criterion, max_depth=1, min_samples_leaf=min_rows)
    for column in X[:, [0]], X[:, [1]], X[:, [4]]:
        left = stump.fit(column, y, weights).apply(column) == 1
        expected = twins.best_gain(column, y, weights, criterion, min_rows=min_rows)
        assert twins.gain(y, weights, left, criterion) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("limit", [{}, {"ccp_alpha": 0.03}, {"min_impurity_decrease": 0.03}])
def test_a_tree_is_scikit_learns(criterion, limit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 1)).astype(np.float32)
    y, weights = rng.gamma(2, 5 * np.exp(np.sin(3 * X[:, 0]))), rng.exponential(size=200)
    ours, theirs = (
        home.DecisionTreeRegressor(criterion=criterion, max_depth=3, **limit).fit(X, y, weights)
        for home in (fw, sklearn.tree)
    )
    assert ours.predict(X) == pytest.approx(theirs.predict(X))
    ours = pickle.loads(pickle.dumps(ours))
    for name in ("impurity", "value"):
        found, expected = (np.sort(getattr(one.tree_, name).ravel()) for one in (ours, theirs))
        assert found == pytest.approx(expected)


def test_absolute_error_searches_all_rows_of_a_large_node():
    _, X, y = counts_and_table(0, 10_000)
    settings = {"criterion": "absolute_error", "max_depth": 1}
    forest = fw.RandomForestRegressor(1, bootstrap=False, **settings).fit(X, y)
    assert np.array_equal(
        forest.predict(X), fw.DecisionTreeRegressor(**settings).fit(X, y).predict(X)
    )


def test_a_median_lies_between_two_middle_values():
    tree = fw.DecisionTreeRegressor(criterion="absolute_error")
    assert tree.fit([[0]] * 4, [1, 2, 4, 100]).predict([[0]]).tolist() == [3]
    assert tree.fit([[0]] * 4, [1, 2, 4, 100], [1, 1, 1, 3.5]).predict([[0]]).tolist() == [100]


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("kind", [fw.RandomForestRegressor, fw.ExtraTreesRegressor])
def test_forests_take_missing_values_and_categories(kind, criterion):
    _, X, y = counts_and_table(1, 600)
    forest = kind(20, criterion=criterion, categorical_features=[5, 6], random_state=0)
    assert (
        forest.set_params(min_samples_leaf=5).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.15
    )
    assert criterion != "poisson" or forest.predict(X).min() > 0


@pytest.mark.parametrize("settings", [{"criterion": "poisson"}, {"monotonic_cst": [1]}])
def test_a_forest_refines_its_bins_to_a_sharp_step(settings):
    x = np.random.default_rng(0).permutation(4000)[:, None] * 1.0
    y = np.where(x[:, 0] < 300, 9.0, 1.0) + 4 * (x[:, 0] > 2777)  # the larger step falls
    forest = fw.RandomForestRegressor(1, bootstrap=False, max_depth=1, **settings).fit(x, y)
    stump = sklearn.tree.DecisionTreeRegressor(max_depth=1, **settings).fit(x, y)
    assert forest[0].tree_.threshold[0] == stump.tree_.threshold[0]


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("kind", [fw.DecisionTreeRegressor, fw.RandomForestRegressor])
def test_rounding_does_not_let_a_poisson_leaf_predict_zero(kind, n_outputs):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(3000, 3)), rng.exponential(size=3000) ** 4
    y = rng.lognormal(0, 3, (3000, n_outputs)) * (X[:, [0]] + rng.normal(size=(3000, 1)) < 0)
    model = kind(criterion="poisson", random_state=0).fit(X, y.squeeze(), weights)
    trees = model if kind is fw.RandomForestRegressor else [model]
    assert min(tree.tree_.value.min() for tree in trees) > 0
    assert min(tree.get_n_leaves() for tree in trees) > 500


def test_an_output_of_zeros_does_not_stop_a_poisson_tree():
    tree = fw.DecisionTreeRegressor(criterion="poisson")
    X, y = [[0], [1], [2]], [[1, 0], [5, 0], [2, 0]]
    assert tree.fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("criterion", ["squared_error", *CRITERIA])
@pytest.mark.parametrize("signs", [None, [1, -1, 0, 0, 1, 0, 0]])
def test_threads_and_copies_of_subtrees_do_not_change_a_bit(monkeypatch, criterion, signs):
    _, X, y = counts_and_table(0, 2000)
    forest = fw.RandomForestRegressor(4, criterion=criterion, monotonic_cst=signs, random_state=0)
    expected = clone(forest).set_params(n_jobs=1).fit(X, y).predict(X)
    monkeypatch.setattr(grower, "_ROWS_PER_COPY", 200)
    assert np.array_equal(forest.set_params(n_jobs=3).fit(X, y).predict(X), expected)


@pytest.mark.parametrize("y", [[1, -1], [0, 0]])
def test_poisson_needs_counts(y):
    with pytest.raises(ValueError, match="not negative, and not all 0"):
        fw.DecisionTreeRegressor(criterion="poisson").fit([[0], [1]], y)


@pytest.mark.parametrize(
    "model",
    [
        fw.DecisionTreeRegressor(),
        fw.DecisionTreeRegressor(criterion="absolute_error", max_leaf_nodes=40),
        fw.DecisionTreeClassifier(criterion="entropy"),
        fw.RandomForestClassifier(10, class_weight="balanced"),
        fw.RandomForestRegressor(10, criterion="poisson", ccp_alpha=1e-3),
        fw.ExtraTreesRegressor(10),
    ],
    ids=repr,
)
def test_predictions_follow_constrained_columns(model):
    rng = np.random.default_rng(0)
    X, signal = twins.awkward_table(rng, 500)
    is_classifier = hasattr(model, "predict_proba")
    y, signs = signal > 1 if is_classifier else np.exp(signal / 2), [1, -1, 0, 0, 1, 0, 0]
    model.set_params(monotonic_cst=signs, categorical_features=[5, 6], random_state=0)
    assert model.fit(X, y, rng.random(500)).score(X, y) > 0.4
    predict = (lambda X: model.predict_proba(X)[:, 1]) if is_classifier else model.predict
    for column in np.flatnonzero(signs):
        moved = X.copy()
        moved[:, column] += signs[column] * rng.exponential(size=500)
        assert (predict(moved) >= predict(X)).all()


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "gini", "entropy"])
def test_a_constrained_tree_is_scikit_learns(criterion):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(600, 3)).astype(np.float32), rng.uniform(1, 2, 600)
    y, kind = 4 + np.sin(2 * X).sum(axis=1), "DecisionTreeRegressor"
    if criterion in ("gini", "entropy"):
        y, kind = y + rng.normal(size=600) > 4, "DecisionTreeClassifier"
    settings = {"criterion": criterion, "monotonic_cst": [1, 0, -1], "min_samples_leaf": 20}
    ours, theirs = (
        getattr(home, kind)(**settings).fit(X, y, weights) for home in (fw, sklearn.tree)
    )
    method = "predict_proba" if y.dtype == bool else "predict"
    assert getattr(ours, method)(X) == pytest.approx(getattr(theirs, method)(X))
    assert np.sort(ours.tree_.impurity) == pytest.approx(np.sort(theirs.tree_.impurity))


@pytest.mark.parametrize(
    ("constraints", "y", "complaint"),
    [
        ({"kind": 1}, [0, 1, 1], "no order"),
        ({"sise": 1}, [0, 1, 1], "'sise', which is not a column"),
        ([1], [0, 1, 1], "X has 2 columns"),
        ([2, 0], [0, 1, 1], "only -1, 0 and 1"),
        ({"size": 1}, [0, 1, 2], "multiclass"),
        ({"size": 1}, [[0, 1], [1, 0], [1, 1]], "multiple outputs"),
    ],
)
def test_impossible_constraints_are_refused(constraints, y, complaint):
    X = pd.DataFrame({"size": [1, 2, 3], "kind": list("aba")})
    with pytest.raises(ValueError, match=complaint):
        fw.DecisionTreeClassifier(monotonic_cst=constraints).fit(X, y)
