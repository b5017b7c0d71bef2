"""Sparse input."""

import tracemalloc

import numpy as np
import pytest
import sklearn.ensemble
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.linear_model import Ridge
from support import twins

import fernwood as fw
from fernwood._engine import ranks as coding


@pytest.fixture
def stays_sparse(monkeypatch):
    monkeypatch.setattr(coding, "_CELLS_OF_A_SMALL_TABLE", 0)
    monkeypatch.setattr(coding, "_CELLS_PER_VALUE", 0)


def table(seed, n_rows=300, n_columns=12):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)).round(1)
    X *= rng.random(X.shape) < np.linspace(1, 0, n_columns) ** 2
    X[:, 2], X[:, 3] = np.abs(X[:, 2]), -np.abs(X[:, 3])
    return rng, X, np.sin(X[:, :5] * 2).sum(axis=1) + rng.normal(scale=0.1, size=n_rows)


@pytest.mark.parametrize(
    "model",
    [
        fw.DecisionTreeRegressor(),
        fw.RandomForestClassifier(30, oob_score=True, oob_importance=True),
        fw.ExtraTreesRegressor(5, quantiles=True),
        fw.BaggingClassifier(max_features=0.5),
        fw.BaggingRegressor(Ridge(tol=1e-12), 3),
        fw.AdaBoostClassifier(n_estimators=10),
        fw.AdaBoostRegressor(n_estimators=10),
        fw.HistGradientBoostingRegressor(max_iter=10, min_samples_leaf=5),
    ],
    ids=repr,
)
@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_a_small_table_gives_the_model_of_the_dense_one(model, container):
    rng, X, y = table(0)
    y, weights = y > 0 if is_classifier(model) else y, rng.integers(0, 3, len(y))
    dense = clone(model).set_params(random_state=0).fit(X, y, weights)
    fitted = clone(dense).fit(container(X), y, weights)
    for rows in X, X[:1]:
        assert fitted.predict(container(rows)) == pytest.approx(dense.predict(rows))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    "criterion", ["gini", "entropy", "squared_error", "absolute_error", "poisson"]
)
def test_every_node_gets_its_best_cut(stays_sparse, seed, criterion):
    rng, X, y = table(seed, 60, 6)
    kind, y = fw.DecisionTreeRegressor, np.exp(y)
    if criterion in ("gini", "entropy"):
        kind, y = fw.DecisionTreeClassifier, twins.into_classes(y, 2 + seed % 3)
    weights, min_rows = rng.exponential(size=len(y)), 1 + seed % 2 * 3
    tree = kind(criterion=criterion, max_depth=3, min_samples_leaf=min_rows)
    passes = tree.fit(sparse.csr_array(X), y, weights).decision_path(X).toarray().T > 0
    for node in np.flatnonzero(tree.tree_.children_left > 0):
        rows, left = passes[node], passes[tree.tree_.children_left[node]]
        expected = twins.best_gain(X[rows], y[rows], weights[rows], criterion, min_rows=min_rows)
        found = twins.gain(y[rows], weights[rows], left[rows], criterion)
        assert found == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        fw.RandomForestRegressor(20, max_features=2),
        fw.ExtraTreesRegressor(20, max_features=4),
        fw.ExtraTreesRegressor(20, max_features=2, criterion="absolute_error", max_leaf_nodes=99),
        fw.BaggingRegressor(n_estimators=20, max_features=0.7, bootstrap_features=True),
        fw.AdaBoostRegressor(n_estimators=20),
    ],
    ids=repr,
)
def test_ensembles_learn_as_well_as_on_the_dense_table(stays_sparse, model):
    _, X, y = table(1, 900)
    model.set_params(random_state=0)
    expected = model.fit(X[:600], y[:600]).score(X[600:], y[600:])
    model.fit(sparse.csr_array(X[:600]), y[:600])
    assert model.score(sparse.csr_array(X[600:]), y[600:]) > expected - 0.06
    for tree in [] if isinstance(model, fw.AdaBoostRegressor | fw.BaggingRegressor) else model:
        assert np.isin(np.flatnonzero(tree.tree_.children_left < 0), tree.apply(X[:600])).all()


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_a_constrained_tree_is_that_of_the_dense_table(stays_sparse, criterion):
    rng, X, y = table(2, 600, 6)
    signs, y, weights = [1, -1, 1, 1, 0, 0], np.exp(y / 2), rng.uniform(1, 2, 600)
    tree = fw.DecisionTreeRegressor(criterion=criterion, monotonic_cst=signs, min_samples_leaf=15)
    expected = tree.fit(X, y, weights).predict(X)
    assert tree.fit(sparse.csr_array(X), y, weights).predict(X) == pytest.approx(expected)


def word_counts(n_rows, n_words=8000):
    """Texts of 40 words by Zipf's law, 10 of them from the own words of one of 8 topics."""
    rng = np.random.default_rng(0)
    topics, chances = rng.integers(8, size=n_rows), 1 / np.arange(10, n_words + 10)
    words = rng.choice(n_words, (n_rows, 40), p=chances / chances.sum())
    words[:, :10] = (words[:, :10] + 499 * (1 + topics[:, None])) % n_words
    places = np.arange(n_rows, dtype=np.int32).repeat(40), words.ravel().astype(np.int32)
    return sparse.csr_array((np.ones(words.size), places), (n_rows, n_words)), topics


def test_a_forest_of_word_counts_is_like_scikit_learns():
    X, y = word_counts(5000)
    ours, theirs = (
        home.RandomForestClassifier(30, random_state=0).fit(X[:2000], y[:2000])
        for home in (fw, sklearn.ensemble)
    )
    assert ours.score(X[2000:], y[2000:]) > theirs.score(X[2000:], y[2000:]) - 0.01
    sizes = [sum(tree.get_n_leaves() for tree in forest) for forest in (ours, theirs)]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.1)


def test_a_node_draws_on_until_a_column_has_a_cut():
    X, y = word_counts(1000)
    tree = fw.DecisionTreeClassifier(max_features="sqrt", min_samples_leaf=5, random_state=0)
    assert tree.fit(X, y).get_n_leaves() > 40


def test_a_wide_table_is_never_made_dense():
    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, 100_000), density=1e-4, rng=rng, format="lil")
    y = rng.random(3000) < 0.5
    X[:, [7]] = y[:, None]
    models = fw.DecisionTreeClassifier(), fw.AdaBoostClassifier(n_estimators=2)
    for model in models:
        model.fit(X, y).predict(X)  # compiles
    tracemalloc.start()
    scores = [model.fit(X, y).score(X, y) for model in models]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scores == [1, 1] and peak < 3000 * 100_000 / 4


def test_what_cannot_be_sparse_is_refused():
    X, y = sparse.csr_array(np.eye(4)), [0, 1, 0, 1]
    for model in fw.BoostingClassifier(), fw.RandomFernsClassifier():
        with pytest.raises(TypeError, match="does not take sparse input"):
            model.fit(X, y)
        with pytest.raises(TypeError, match="does not take sparse input"):
            model.fit(X.toarray(), y).predict(X)
    tree = fw.DecisionTreeClassifier(categorical_features=[0])
    with pytest.raises(ValueError, match="cannot have categorical_features"):
        tree.fit(X, y)
    with pytest.raises(ValueError, match="categories or dates"):
        tree.fit(X.toarray(), y).predict(X)
    with pytest.raises(ValueError, match="NaN"):
        fw.DecisionTreeClassifier().fit(X * np.nan, y)
