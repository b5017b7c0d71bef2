"""Boosting's kernels against plain NumPy."""

import numpy as np
import pytest
from scipy.special import rel_entr
from support.twins import CATEGORY_COLUMNS, all_sides, awkward_table, leaf_of_rows

import fernwood as fw
from fernwood._engine.boosting.backfitting import MarginHistory
from fernwood._engine.boosting.inputs import Inputs
from fernwood._engine.boosting.learners.binning import BinnedColumns
from fernwood._engine.boosting.learners.criteria import CRITERIA, SplitCriterion, total_gain
from fernwood._engine.boosting.learners.projections import quadratic_information
from fernwood._engine.boosting.learners.shapes import EUCLIDEAN, LARGEST, SIGNED, Shapes, draw_axes
from fernwood._engine.boosting.learners.stumps import StumpLearner
from fernwood._engine.boosting.partitions import TreePartition
from fernwood._engine.boosting.targets import WeightedTargets, weights_from
from fernwood._estimator import model_of

LOSSES = {
    "error": lambda w, y: min(w[y < 0].sum(), w[y > 0].sum()),
    "squares": lambda w, y: w @ y**2 - (w @ y) ** 2 / max(w.sum(), 1e-300),
    "hellinger": lambda w, y: np.sqrt(w[y < 0].sum() * w[y > 0].sum()),
}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("criterion", [*LOSSES, "squares of fractions"])
def test_a_stump_is_the_best_of_all_cuts(criterion, seed):
    rng, regresses, name = np.random.default_rng(seed), " " in criterion, criterion.split()[0]
    X, signal = awkward_table(rng, [40, 900][seed % 2])  # the larger has several values in a bin
    y = np.tanh(signal - 1) if regresses else np.where(signal > 1, 1.0, -1.0)
    weights = rng.lognormal(0, 2, len(y)) * (rng.random(len(y)) < [1, 1, 0.4][seed % 3])
    targets = WeightedTargets.of(weights, y, 2)

    def loss(left):
        return sum(LOSSES[name](weights[side], y[side]) for side in (left, ~left))

    for columns in ([0], [4], [6], [1, 2, 3, 5], list(range(7))):
        n_categories = 5 * np.isin(columns, CATEGORY_COLUMNS)
        binned = BinnedColumns(np.ascontiguousarray(X.T[columns]), n_categories, 1)
        weak_fit = StumpLearner(binned, CRITERIA.index(name), regresses).fit(targets, rng)
        sides = [left for one in columns for left in all_sides(X[:, one], one in CATEGORY_COLUMNS)]
        assert loss(weak_fit.leaves == 0) == pytest.approx(min(map(loss, sides)), abs=1e-7)
        splits = weak_fit.partition.tree.splits
        assert (weak_fit.leaves == leaf_of_rows(splits, X[:, columns]) - len(splits.column)).all()


def test_divergences():
    def leaf_gain(name, sums):
        return total_gain(SplitCriterion.of(CRITERIA.index(name), sums), sums)

    shares = np.random.default_rng(0).dirichlet(np.ones(6), 2).T.copy()
    expected = rel_entr(shares, shares.mean(axis=1, keepdims=True)).sum() / 2
    assert leaf_gain("jensen-shannon", shares / 2) == pytest.approx(expected)
    assert leaf_gain("jensen-shannon", np.eye(3, 2) / 2) == pytest.approx(np.log(2))
    expected = rel_entr(shares + 1e-3, shares[:, ::-1] + 1e-3).sum()
    for sums in (shares, shares[:, ::-1].copy()):
        assert leaf_gain("kl", sums * [0.3, 0.7]) == pytest.approx(expected)


def test_quadratic_information_has_the_right_slopes():
    along, masses, direction = np.random.default_rng(0).normal(size=(3, 50))
    value, slopes = quadratic_information(along, masses)
    moved, _ = quadratic_information(along + 1e-7 * direction, masses)
    assert (moved - value) / 1e-7 == pytest.approx(slopes @ direction, rel=1e-4)
    alike, _ = quadratic_information(np.tile(along, 2), np.repeat([1.0, -1.0], 50))
    assert alike == pytest.approx(0)


def test_weights_are_exponentials_of_at_most_one():
    logs = np.append(np.linspace(801, 1000, 5000), [0, -np.inf])
    np.testing.assert_allclose(
        weights_from(logs.__getitem__, len(logs)), np.exp(logs - 1000), rtol=1e-13
    )


def test_trimming_drops_the_lightest_rows():
    targets = WeightedTargets.of(np.array([4.0, 1, 10, 2, 3]), np.ones(5), 2)
    assert targets.trimmed(0.2).weights * 17 == pytest.approx([4, 0, 10, 0, 3])


def test_errors_without_each_member():
    rng = np.random.default_rng(0)
    agreements, steps, prior = rng.normal(size=(11, 37)), rng.random(11), rng.dirichlet([1] * 37)
    history = MarginHistory(prior)
    for agreement in agreements:
        history.append(agreement)
    error, without = history.errors_without(steps)
    assert error == pytest.approx((steps @ agreements <= 0) @ prior)
    assert without == pytest.approx((steps * (1 - np.eye(11)) @ agreements <= 0) @ prior)


@pytest.mark.parametrize(("norm", "order"), [(SIGNED, None), (EUCLIDEAN, 2), (LARGEST, np.inf)])
def test_responses_of_shapes(norm, order):
    rng = np.random.default_rng(0)
    points, axes = rng.normal(size=(6, 21)), draw_axes(rng, 1, 6, 3)
    centres, matrices = rng.normal(size=(1, 3)), rng.normal(size=(1, 3 if order else 1, 3))
    mapped = matrices[0] @ (points[axes[0]] - centres.T)
    expected = np.linalg.norm(mapped, order, axis=0) if order else mapped[0]
    assert Shapes(axes, centres, matrices, norm).responses(points) == pytest.approx(expected)


def test_subsets_of_axes_are_drawn_evenly():
    axes = np.sort(draw_axes(np.random.default_rng(0), 10_000, 5, 3))
    subsets, counts = np.unique(axes, axis=0, return_counts=True)
    assert (np.diff(subsets) > 0).all()
    assert counts == pytest.approx([1000] * 10, rel=0.1)


@pytest.mark.parametrize("n_leaves", [3, 40, 128, 129])
def test_sweeping_a_tree_finds_the_leaves_of_walking_it(n_leaves):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((2500, 5)) < 0.1, np.nan, rng.normal(size=(2500, 5)))
    grown = fw.DecisionTreeRegressor(max_leaf_nodes=n_leaves).fit(X, rng.normal(size=2500))
    (tree,) = model_of(grown).trees
    expected = np.unique(grown.apply(X), return_inverse=True)[1]
    assert expected.max() == n_leaves - 1
    np.testing.assert_array_equal(TreePartition(tree).apply(Inputs(X)), expected)
