"""Boosted trees against plain NumPy, in every layout of the table and on any number of threads."""

import numpy as np
import pytest
from scipy import sparse

from fernwood._engine.gradient_boosting import booster as boosting
from fernwood._engine.gradient_boosting import layout, workspace
from fernwood._engine.gradient_boosting.binning import bin_table
from fernwood._engine.gradient_boosting.losses import Huber, LogLoss, Loss, Quantile, Tweedie
from fernwood._engine.gradient_boosting.workspace import NO_CONSTRAINTS, Constraints, Params

PARAMS = Params(0.5, max_leaf_nodes=8, min_samples_leaf=5, l2=1.0)
# The rows, each column's number of values, and the shares of values that are missing and zero.
TABLES = {
    "plain": (400, [200] * 3, 0, 0),
    "uneven panels": (300, [40] * 37, 0, 0),
    "missing": (500, [255, 50, 2, 1], 0.2, 0),
    "bundled": (3000, [2, 3, 2, 100, 5, 2, 2, 9, 4, 2, 2], 0, 0),
    "bundled and missing": (3000, [2, 3, 2, 60, 4, 2], 0.1, 0),
    "sparse": (1500, [9] * 5 + [30] * 8, 0, 0.92),
    "chunks": (20_000, [30, 2, 3, 40], 0.05, 0),
}


def table(name):
    """A dense matrix, the same as the booster gets it, a target and uneven weights."""
    (n_rows, sizes, missing, zeros), random = TABLES[name], np.random.default_rng(0)
    X = random.integers(0, sizes, (n_rows, len(sizes))) - np.array(sizes) // 3.0
    X[:, 3:] *= random.random(X[:, 3:].shape) >= zeros  # three dense columns pad their panel
    is_missing = random.random(X.shape) < missing
    effects = np.sin(5 * X / sizes) + 2 * is_missing * random.normal(size=len(sizes))
    y = effects.sum(axis=1) + effects[:, 0] * effects[:, -1] + random.normal(size=n_rows) / 3
    X[is_missing] = np.nan
    weights = random.exponential(size=n_rows) * (random.random(n_rows) > 0.2)
    return X, sparse.csr_array(X) if zeros else X, y - y.mean(), weights


def boosted(given, y, weights, loss, params=PARAMS, n_threads=1, constraints=NO_CONSTRAINTS):
    features = bin_table(given, np.ones(len(y)), 255, 1)
    scores = np.zeros((loss.n_scores, len(y)))
    booster = boosting.Booster(features, y, weights, scores, loss, params, constraints, n_threads)
    with booster.running():
        booster.add_rounds(3)
    return booster


def trees_of(booster, X):
    """For each tree its nodes, and for each of them the rows that reach it, and its first child."""
    forest, start = booster.forest(booster.n_rounds), 0
    for size in forest.sizes:
        nodes, reached, lefts = forest.nodes[start : start + size], [np.ones(len(X), bool)], []
        for index, node in enumerate(nodes):
            lefts.append(len(reached) if node["feature"] >= 0 else 0)
            if lefts[-1]:
                values, threshold = X[:, node["feature"]], forest.thresholds[start + index]
                is_left = np.where(np.isnan(values), node["missing_left"], values <= threshold)
                reached += [reached[index] & is_left, reached[index] & ~is_left]
        yield nodes, reached, lefts
        start += size


def added_by(tree):
    nodes, reached, _ = tree
    return (nodes["value"] * (nodes["feature"] < 0)) @ np.array(reached)


def gain(left, whole):
    """Of sums of gradients and hessians."""
    terms = [sums[0] ** 2 / (sums[1] + PARAMS.l2) for sums in (left, (whole - left.T).T, whole)]
    return terms[0] + terms[1] - terms[2]


def best_gain(X, amounts):
    """`amounts` are the (3, rows) gradients, hessians and ones."""
    best, whole = 0.0, amounts.sum(axis=1)
    for column in X.T:
        for gap in -1e9, 1e9:
            ranks = np.unique(np.nan_to_num(column, nan=gap), return_inverse=True)[1]
            left = np.cumsum([np.bincount(ranks, own) for own in amounts], axis=1)
            is_allowed = np.minimum(left[2], whole[2] - left[2]) >= PARAMS.min_samples_leaf
            best = gain(left, whole)[is_allowed].max(initial=best)
    return best


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("name", TABLES)
def test_each_split_is_the_best_one_and_each_leaf_a_newton_step(name, is_weighted):
    X, given, y, weights = table(name)
    weights, scores = weights if is_weighted else np.ones(len(y)), np.zeros(len(y))
    booster = boosted(given, y, weights, Loss())
    for nodes, reached, lefts in trees_of(booster, X):
        amounts = np.array([weights * (scores - y), weights, weights > 0])
        sums, gains, unused = [amounts @ rows for rows in reached], [], []
        for node, rows, left, own in zip(nodes, reached, lefts, sums, strict=True):
            best = best_gain(X[rows], amounts[:, rows])
            assert node["count"] == own[2] >= PARAMS.min_samples_leaf
            if left:
                gains.append(gain(sums[left], own))
                assert gains[-1] == pytest.approx(best, rel=1e-3)
            else:
                unused.append(best)
                assert node["value"] == pytest.approx(-own[0] / (own[1] + 1) / 2, abs=1e-6)
        assert len(unused) == PARAMS.max_leaf_nodes
        assert np.sort(unused)[-3] <= max(gains)
        scores += added_by((nodes, reached, lefts))
    np.testing.assert_allclose(booster.scores[0], scores, atol=1e-12)


def task(loss, y):
    if isinstance(loss, LogLoss):
        return 1.0 * (np.argsort(np.argsort(y)) * loss.parameter // len(y))
    return np.exp(y / 4) if isinstance(loss, Tweedie) else y


LOSSES = [Loss(), Quantile(0.3), Huber(0.8), Tweedie(1.5), LogLoss(2), LogLoss(3)]


@pytest.mark.parametrize("shift", [0, 1])
@pytest.mark.parametrize("name", TABLES)
def test_threads_change_no_bit_and_the_scores_are_the_trees_sums(name, shift, monkeypatch):
    monkeypatch.setattr(boosting, "_CELLS_A_THREAD", 1)
    monkeypatch.setattr(layout, "_LONG_ROWS", 0 if shift else 1 << 30)
    loss = LOSSES[(list(TABLES).index(name) + 3 * shift) % len(LOSSES)]
    X, given, y, weights = table(name)
    params = PARAMS._replace(subsample=0.7, max_features=0.6, random_thresholds=shift, seed=5)
    one, *others = (boosted(given, task(loss, y), weights, loss, params, n) for n in (1, 2, 5))
    for other in others:
        np.testing.assert_array_equal(other.scores, one.scores)
        np.testing.assert_array_equal(other.forest(3).nodes, one.forest(3).nodes)
    added = np.reshape([added_by(tree) for tree in trees_of(one, X)], (3, *one.scores.shape))
    np.testing.assert_allclose(one.scores, added.sum(axis=0), atol=1e-12)
    assert one.scores.std() > 0.01


@pytest.mark.parametrize(
    ("module", "limit", "name"),
    [
        (workspace, "_HISTOGRAM_BYTES", "missing"),
        (workspace, "_HISTOGRAM_BYTES", "chunks"),
        (layout, "_MOST_BUNDLED_BINS", "bundled and missing"),
        (layout, "_BINS_A_SPARSE_PANEL", "sparse"),
    ],
)
def test_no_spare_histograms_no_bundles_or_many_panels_change_nothing(
    module, limit, name, monkeypatch
):
    _, given, y, weights = table(name)
    params = PARAMS._replace(max_leaf_nodes=30)
    expected = boosted(given, y, weights, Loss(), params).scores
    monkeypatch.setattr(module, limit, 1)
    np.testing.assert_array_equal(boosted(given, y, weights, Loss(), params).scores, expected)


def test_a_quantile_leaf_has_that_share_of_its_weight_below_it():
    X, given, y, weights = table("missing")
    booster = boosted(given, y, weights, Quantile(0.3), PARAMS._replace(learning_rate=1))
    nodes, reached, _ = next(trees_of(booster, X))
    for leaf in np.flatnonzero(nodes["feature"] < 0):
        own, value = weights * reached[leaf], nodes["value"][leaf]
        assert own @ (y < value) <= 0.3 * own.sum() <= own @ (y <= value)


def test_the_limits_on_a_tree_and_the_sampling_of_rows_hold():
    X, given, y, _ = table("bundled")
    params = Params(0.5, 1000, max_depth=4, min_samples_split=300, min_gain=8.0, subsample=0.5)
    for nodes, _, lefts in trees_of(boosted(given, y, np.ones(len(y)), Loss(), params), X):
        depths = np.zeros(len(nodes), int)
        for index in np.flatnonzero(lefts):
            depths[lefts[index] : lefts[index] + 2] = depths[index] + 1
        assert 1400 < nodes["count"][0] < 1600
        assert 2 <= depths.max() <= 4
        assert nodes["count"][nodes["feature"] >= 0].min() >= 300
    for limit in {"min_samples_split": 3001}, {"min_gain": 1e6}:
        booster = boosted(given, y, np.ones(len(y)), Loss(), PARAMS._replace(**limit))
        assert booster.forest(3).sizes.tolist() == [1, 1, 1]


def test_the_columns_of_a_path_are_all_in_one_set():
    X, given, y, weights = table("bundled")
    sets = np.array(
        [np.isin(range(11), own) for own in ([0, 3], [3, 4, 7], [1, 2, 5, 6, 8, 9, 10])]
    )
    constraints = Constraints(NO_CONSTRAINTS.signs, sets)
    booster = boosted(given, y, weights, Loss(), Params(), constraints=constraints)
    for nodes, _, lefts in trees_of(booster, X):
        paths = [[] for _ in nodes]
        for index in np.flatnonzero(lefts):
            paths[lefts[index] : lefts[index] + 2] = [[*paths[index], nodes["feature"][index]]] * 2
        assert all(sets[:, path].all(axis=1).any() for path in paths)
        assert max(len(set(path)) for path in paths) > 1
