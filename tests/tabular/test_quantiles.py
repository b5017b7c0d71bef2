"""Quantiles and intervals from a regression forest."""

import numpy as np
import pytest
from support import twins

import fernwood as fw


@pytest.mark.parametrize("kind", [fw.RandomForestRegressor, fw.ExtraTreesRegressor])
@pytest.mark.parametrize("min_rows", [1, 20])
def test_quantiles_are_those_of_the_leaves_weighted_rows(kind, min_rows, tmp_path):
    rng = np.random.default_rng(0)
    X, y = twins.awkward_table(rng, 330)
    new, X, y, weights = (
        X[300:],
        X[:300],
        y[:300].round(1),
        rng.integers(0, 3, 300) * rng.random(300),
    )
    forest = kind(7, quantiles=True, min_samples_leaf=min_rows, categorical_features=[5, 6])
    fw.save(forest.set_params(random_state=0).fit(X, y, weights), tmp_path / "forest.fw")
    votes = (forest.apply(new)[:, None] == forest.apply(X)) * weights[:, None]
    votes, shares = (votes / votes.sum(axis=1, keepdims=True)).sum(axis=2), [0.9, 0.013, 0.51, 1]
    expected = [
        np.quantile(y[own > 0], shares, weights=own[own > 0], method="inverted_cdf")
        for own in votes
    ]
    assert np.array_equal(fw.load(tmp_path / "forest.fw").predict_quantiles(new, shares), expected)
    assert np.array_equal(forest.predict_quantiles(new, 0.9), np.array(expected)[:, 0])


def test_intervals_cover_their_share_and_widen_with_the_noise():
    rng = np.random.default_rng(0)
    X = rng.random((4000, 3))
    y = X[:, 0] * 3 + rng.normal(size=4000) * (0.2 + X[:, 1])
    forest = fw.RandomForestRegressor(50, quantiles=True, min_samples_leaf=10, random_state=0)
    low, high = forest.fit(X[:2000], y[:2000]).predict_interval(X[2000:], 0.8).T
    assert np.mean((low <= y[2000:]) & (y[2000:] <= high)) == pytest.approx(0.8, abs=0.04)
    assert np.corrcoef(high - low, X[2000:, 1])[0, 1] > 0.7
    assert (np.diff(forest.predict_quantiles(X, np.linspace(0, 1, 21))) >= 0).all()


@pytest.mark.parametrize(
    "forest",
    [
        fw.RandomForestRegressor(),
        fw.RandomForestRegressor(20),
        fw.RandomForestRegressor(30, min_samples_leaf=50),
        fw.ExtraTreesRegressor(30),
    ],
    ids=repr,
)
@pytest.mark.parametrize("n_columns", [1, 5])
def test_default_intervals_cover_nine_in_ten(forest, n_columns, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.random((7000, n_columns))
    y = 3 * X.sum(axis=1) + rng.standard_t(4, 7000) * (0.1 + X[:, 0])
    forest.set_params(quantiles=True, random_state=0).fit(X[:3000], y[:3000])
    fw.save(forest, tmp_path / "forest.fw")
    low, high = fw.load(tmp_path / "forest.fw").predict_interval(X[3000:]).T
    assert 0.88 <= np.mean((low <= y[3000:]) & (y[3000:] <= high)) <= 0.93
    inner = forest.predict_interval(X[3000:], 0.85)
    assert (low <= inner[:, 0]).all() and (inner[:, 1] <= high).all()


def test_near_copies_do_not_vouch_for_each_others_intervals():
    rng = np.random.default_rng(0)
    X, y = rng.random((3000, 3)), rng.normal(size=3000)
    groups = np.repeat(np.arange(600), 5)
    copies = X[groups] + rng.normal(0, 1e-4, (3000, 3))
    forest = fw.RandomForestRegressor(quantiles=True, random_state=0)
    low, high = forest.fit(copies, y[groups], groups=groups).predict_interval(X[600:]).T
    assert np.mean((low <= y[600:]) & (y[600:] <= high)) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("forest", [fw.RandomForestRegressor, fw.ExtraTreesRegressor])
def test_repeated_rows_do_not_shrink_intervals_to_nothing(forest):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    y, rows = X[:, 0] + rng.normal(size=3000), np.tile(np.arange(500), 3)
    X[::7, 1] = np.nan
    fitted = forest(quantiles=True, random_state=0).fit(X[rows], y[rows])
    low, high = fitted.predict_interval(X[500:]).T
    assert np.mean((low <= y[500:]) & (y[500:] <= high)) == pytest.approx(0.9, abs=0.05)


def test_rows_that_are_alike_by_chance_are_no_copies():
    rng = np.random.default_rng(0)
    X = rng.integers(6, size=(2000, 3))
    y = np.round(X[:, 0] / 2 + rng.normal(size=2000))
    forest = fw.RandomForestRegressor(quantiles=True, random_state=0).fit(X, y)
    assert np.diff(forest.predict_interval(X)).mean() < 5


def test_mistakes_are_named():
    X, y = np.eye(3), [1, 2, 3]
    with pytest.raises(ValueError, match="fit it with quantiles=True"):
        fw.RandomForestRegressor(2).fit(X, y).predict_interval(X)
    forest = fw.RandomForestRegressor(2, quantiles=True)
    with pytest.raises(ValueError, match="takes one target"):
        forest.fit(X, X)
    with pytest.raises(ValueError, match=r"a share such as 0\.9"):
        forest.fit(X, y).predict_interval(X, 90)
    with pytest.raises(ValueError, match="from 0 to 1"):
        forest.predict_quantiles(X, [0.5, np.nan])


def test_a_warm_start_needs_the_same_rows():
    X, y = np.eye(4), np.arange(4.0)
    forest = fw.RandomForestRegressor(2, quantiles=True, warm_start=True).fit(X, y)
    assert len(forest.set_params(n_estimators=3).fit(X, y)) == 3
    with pytest.raises(ValueError, match="rows of the first fit"):
        forest.set_params(n_estimators=4).fit(X, y + 100)
