"""Whole trees: against scikit-learn's, and against the rows that they were grown on."""

import numpy as np
import pytest
from sklearn import tree as reference
from support import twins

import fernwood as fw
from fernwood._engine.trees.grow import builder, grower

LIMITS = [
    {"max_depth": 4},
    {"min_samples_leaf": 25},
    {"min_samples_leaf": 0.04},
    {"min_samples_split": 0.2, "min_samples_leaf": 10},
    {"min_weight_fraction_leaf": 0.05},
    {"max_leaf_nodes": 12},
    {"max_leaf_nodes": 12, "max_depth": 3},
    {"min_impurity_decrease": 0.01},
    {"ccp_alpha": 0.01, "min_samples_leaf": 10},
]


@pytest.mark.parametrize("limits", LIMITS, ids=str)
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_a_tree_equals_scikit_learns(limits, criterion, n_outputs):
    rng = np.random.default_rng(1)
    X, fresh = rng.normal(size=(2, 600, 4)).astype(np.float32)
    y = X[:, :2] + X[:, 2:] ** 2 + rng.normal(size=(600, 2))
    is_regression = criterion == "squared_error"
    y = (y if is_regression else twins.into_classes(y, 3))[:, :n_outputs].squeeze()
    weights = (
        rng.integers(512, 2048, 600) / 1024
    )  # with rounded sums, scikit-learn splits pure nodes
    name = "DecisionTreeRegressor" if is_regression else "DecisionTreeClassifier"
    ours, theirs = (
        getattr(library, name)(criterion=criterion, **{"min_samples_leaf": 8} | limits)
        .set_params(random_state=0)
        .fit(X, y, weights)
        for library in (fw, reference)
    )
    predict = "predict" if is_regression else "predict_proba"
    np.testing.assert_allclose(getattr(ours, predict)(fresh), getattr(theirs, predict)(fresh))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())


@pytest.mark.parametrize("seed", range(30))
def test_leaves_hold_the_rows_that_prediction_sends_there(seed):
    rng = np.random.default_rng(seed)
    X, y = twins.awkward_table(rng, rng.choice([2, 9, 300, 2000]), rng.choice([2, 40, 200]))
    weights = rng.exponential(size=len(y)) ** rng.choice([0, 1, 20])
    limits = {
        "min_samples_leaf": int(rng.choice([1, 5])),
        "min_weight_fraction_leaf": rng.choice([0, 0, 0.02]),
        "max_leaf_nodes": rng.choice([None, 20]),
        "max_features": rng.choice([None, 2]),
        "categorical_features": twins.CATEGORY_COLUMNS,
        "random_state": seed,
    }
    model = [
        fw.DecisionTreeRegressor(**limits),
        fw.RandomForestRegressor(1, bootstrap=False, **limits),
        fw.ExtraTreesRegressor(1, **limits),
    ][seed % 3].fit(X, y, weights)
    splits, leaves, _ = model._model.trees[0]
    leaf_of_row = (np.cumsum(~splits.is_split) - 1)[model.apply(X).ravel()]
    assert np.array_equal(np.bincount(leaf_of_row), leaves.n_rows)
    assert leaves.n_rows.min() >= min(limits["min_samples_leaf"], len(y))
    assert leaves.weights.min() >= limits["min_weight_fraction_leaf"] * weights.sum() * 0.999
    assert len(leaves.n_rows) <= (limits["max_leaf_nodes"] or len(y))
    sums = np.bincount(leaf_of_row, weights * y) / np.bincount(leaf_of_row, weights)
    np.testing.assert_allclose(leaves.means[:, 0], sums, atol=1e-9)


@pytest.mark.parametrize("kind", [fw.RandomForestClassifier, fw.ExtraTreesClassifier])
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_a_fully_grown_tree_learns_random_labels(kind, criterion):
    rng = np.random.default_rng(0)
    X, y = twins.awkward_table(rng, 3000, n_categories=150)[0], rng.integers(0, 11, 3000)
    model = kind(1, criterion=criterion, bootstrap=False, categorical_features=[5, 6])
    assert model.set_params(random_state=0).fit(X, y).score(X, y) == 1


def test_pausing_and_copying_subtrees_leave_no_trace(monkeypatch):
    X, y = twins.awkward_table(np.random.default_rng(0), 3000, n_categories=500)
    model = fw.DecisionTreeRegressor(categorical_features=[6], random_state=0)
    unbroken, pauses = model.fit(X, y).predict(X + np.eye(1, 7)), []
    monkeypatch.setattr(grower, "_ROW_VISITS_PER_CALL", 1000)
    monkeypatch.setattr(grower, "_ROWS_PER_COPY", 400)
    monkeypatch.setattr(grower, "checkpoint", lambda: pauses.append(None))
    assert np.array_equal(model.fit(X, y).predict(X + np.eye(1, 7)), unbroken)
    assert len(pauses) > 100


def test_a_chain_as_deep_as_the_table_is_long():
    X, y = np.arange(1500.0)[:, None], np.arange(1500) % 2
    tree = fw.DecisionTreeClassifier().fit(X, y)
    assert (tree.get_depth(), tree.score(X, y)) == (1499, 1)


@pytest.mark.parametrize("kind", [fw.DecisionTreeRegressor, fw.RandomForestRegressor])
def test_thresholds_from_the_table_equal_those_from_listed_values(kind):
    rng = np.random.default_rng(0)
    whole, y = rng.integers(-9000, 9000, (2000, 4)), rng.normal(size=2000)
    listed = kind(max_features=2, random_state=0).fit(whole, y)._model.trees[0].splits.threshold
    wider = np.repeat(whole, 2, axis=1).astype(float)
    for X in (whole.astype("f4"), whole.astype("f8", order="F"), wider[:, ::2]):
        model = kind(max_features=2, random_state=0).fit(X, y)._model
        assert np.array_equal(model.trees[0].splits.threshold, listed)


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("max_depth", [None, 1, 7])
def test_a_tree_that_grows_in_parts_is_whole_and_alike_on_any_threads(
    splitter, max_depth, monkeypatch
):
    monkeypatch.setattr(builder, "_CELLS_FOR_PARTS", 0)
    X, y = twins.awkward_table(np.random.default_rng(0), 16_000, n_categories=40)
    model = fw.DecisionTreeRegressor(splitter=splitter, max_depth=max_depth, random_state=0)
    model.set_params(categorical_features=twins.CATEGORY_COLUMNS)
    ends = model.set_params(n_jobs=1).fit(X, y).apply(X)
    assert np.array_equal(model.set_params(n_jobs=3).fit(X, y).apply(X), ends)
    _, leaf_of_row, counts = np.unique(ends, return_inverse=True, return_counts=True)
    leaves = model._model.trees[0].leaves
    assert np.array_equal(counts, leaves.n_rows)
    np.testing.assert_allclose(leaves.means[:, 0], np.bincount(leaf_of_row, y) / counts, atol=1e-9)
    assert model.get_depth() == max_depth or model.score(X, y) > 0.999


def test_random_thresholds_do_not_depend_on_the_tables_type_or_layout():
    rng = np.random.default_rng(0)
    whole, y = rng.integers(-9000, 9000, (900, 4)), rng.normal(size=900)
    tables = whole, whole.astype("f4"), np.repeat(whole, 2, axis=1).astype(float)[:, ::2]
    trees = (fw.ExtraTreeRegressor(random_state=0).fit(X, y)._model.trees[0] for X in tables)
    assert len({tree.splits.threshold.tobytes() for tree in trees}) == 1
