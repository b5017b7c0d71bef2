"""Absolute error, Poisson deviance and monotonic constraints."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from support import twins

import fernwood as fw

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


def test_a_constrained_tree_is_scikit_learns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3)).astype(np.float32)
    y, settings = np.sin(2 * X).sum(axis=1), {"monotonic_cst": [1, 0, -1], "min_samples_leaf": 10}
    ours, theirs = (home.DecisionTreeRegressor(**settings).fit(X, y) for home in (fw, sklearn.tree))
    assert ours.predict(X) == pytest.approx(theirs.predict(X))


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
