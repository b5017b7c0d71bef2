"""The search for one split, against trying them all."""

import numpy as np
import pytest
from support import twins

import fernwood as fw

CRITERIA = ["gini", "entropy", "squared_error"]


def stump(criterion, is_binned=False, **parameters):
    task = "Regressor" if criterion == "squared_error" else "Classifier"
    parameters |= {"criterion": criterion, "max_depth": 1, "max_features": None, "random_state": 0}
    if is_binned:
        return getattr(fw, "RandomForest" + task)(1, bootstrap=False, **parameters)
    return getattr(fw, "DecisionTree" + task)(**parameters)


def gain_of(model, X, y, weights):
    left = model.fit(X, y, weights).apply(X).ravel() == 1
    return twins.gain(y, weights, left, model.criterion)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("is_binned", [False, True])
def test_the_best_cut_of_every_column_is_found(seed, criterion, is_binned):
    rng = np.random.default_rng(seed)
    X, y = twins.awkward_table(rng, [20, 150, 400][seed % 3])
    X = X.round(1) if is_binned else X  # few enough values for a bin each
    X[:, 0], X[:, 4] = (X[:, 0].clip(-2, 2), X[:, 4].clip(0, 4)) if is_binned else X[:, [0, 4]].T
    y = y if criterion == "squared_error" else twins.into_classes(y, 2 + seed)
    y = np.column_stack([y, rng.permutation(y)]) if seed % 4 == 3 else y
    weights, min_rows = rng.exponential(size=len(y)), [1, 7][seed % 2]
    for column in (0, 1, 4):
        model = stump(criterion, is_binned, min_samples_leaf=min_rows)
        expected = twins.best_gain(X[:, [column]], y, weights, criterion, min_rows=min_rows)
        assert gain_of(model, X[:, [column]], y, weights) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_best_subset_is_found_for_a_number_or_two_classes(seed, criterion):
    rng = np.random.default_rng(seed)
    X, y = twins.awkward_table(rng, 200, n_categories=7)
    y = y if criterion == "squared_error" else twins.into_classes(y, 2)
    X, weights = X[:, [6]], rng.exponential(size=200)
    found = gain_of(stump(criterion, categorical_features=[0]), X, y, weights)
    assert found == pytest.approx(twins.best_gain(X, y, weights, criterion, [0]), rel=1e-8)


def test_subsets_for_many_classes_come_close_to_the_best():
    ratios = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        categories, shares = rng.integers(0, 7, 300), rng.dirichlet(np.ones(4), 7)
        X, y = (
            categories[:, None] * 1.0,
            np.array([rng.choice(4, p=shares[one]) for one in categories]),
        )
        found = gain_of(stump("gini", categorical_features=[0]), X, y, np.ones(300))
        ratios.append(found / twins.best_gain(X, y, np.ones(300), "gini", [0]))
    assert min(ratios) > 0.85
    assert np.mean(ratios) > 0.98


@pytest.mark.parametrize("is_binned", [False, True])
@pytest.mark.parametrize("n_categories", [4, 63, 64, 700])
def test_one_subset_split_parts_hundreds_of_categories(is_binned, n_categories):
    categories = np.tile(np.arange(n_categories), 5)[:, None]
    y = np.random.default_rng(0).permutation(n_categories)[categories[:, 0]] % 2
    assert (
        stump("gini", is_binned, categorical_features=[0]).fit(categories, y).score(categories, y)
        == 1
    )


@pytest.mark.parametrize("edge", [0, 1, 4_321, 70_000, 99_998])
@pytest.mark.parametrize("has_missing", [False, True])
def test_a_binned_cut_is_sharpened_to_the_exact_boundary(edge, has_missing):
    x = np.arange(100_000.0)
    y = x > edge
    if has_missing:
        x[50_000:50_100] = np.nan
    assert stump("gini", is_binned=True).fit(x[:, None], y).score(x[:, None], y) == 1


@pytest.mark.parametrize("kind", [fw.RandomForestClassifier, fw.ExtraTreesClassifier])
def test_constant_columns_do_not_use_up_max_features(kind):
    X = np.zeros((40, 50))
    X[:, 7], X[:, 30] = np.arange(40) % 2, np.arange(40) // 2 % 2
    y = X[:, 7] != X[:, 30]  # column 7 becomes constant once it has been used
    forest = kind(10, max_features=1, bootstrap=False, max_depth=2, random_state=0).fit(X, y)
    assert all(tree.score(X, y) == 1 for tree in forest.estimators_)


def test_random_thresholds_are_even_in_value_not_in_rank():
    X = np.append(np.linspace(0, 1, 99), 100.0)[:, None]
    forest = fw.ExtraTreesRegressor(400, max_depth=1, random_state=0).fit(X, X[:, 0])
    thresholds = [tree.splits.threshold[0] for tree in forest._model.trees]
    assert np.quantile(thresholds, [0.25, 0.5, 0.75]) == pytest.approx([25, 50, 75], abs=7)


def test_sharpening_does_not_stop_at_a_look_that_finds_nothing_better():
    X = np.arange(3000.0)[:, None]
    for edge in range(1000, 1130):
        assert stump("gini", is_binned=True).fit(X, X[:, 0] > edge).score(X, X[:, 0] > edge) == 1


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("criterion", CRITERIA)
def test_small_nodes_and_columns_with_a_mode_get_their_best_cut(seed, criterion):
    rng = np.random.default_rng(seed)
    n_rows = [5, 8, 9, 16, 17, 200][seed % 6]
    X = rng.integers(0, [2, 30][seed % 4 // 2], (n_rows, 1)).astype(float)
    X[rng.random(n_rows) < 0.85 * (n_rows > 16)], X[-2:, 0] = 1, [0, 1]
    y = rng.normal(size=n_rows)
    y = y if criterion == "squared_error" else twins.into_classes(y, 2 + seed // 12 * 2)
    weights = rng.exponential(size=n_rows)
    expected = twins.best_gain(X, y, weights, criterion, min_rows=1)
    assert gain_of(stump(criterion, True), X, y, weights) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("n_rare", [12, 3000])
def test_a_sample_of_a_large_node_finds_the_column_of_a_rare_target(criterion, n_rare):
    rng = np.random.default_rng(0)
    X = rng.random((70_000, 5))
    edge = np.sort(X[:, 3])[n_rare]
    y = (X[:, 3] < edge) * (1 + (X[:, 0] < 0.05 * (n_rare > 12)))
    splits = stump(criterion, is_binned=True).fit(X, y)._model.trees[0].splits
    assert splits.column[0] == 3
    assert splits.threshold[0] == pytest.approx(edge, abs=1e-4)


def test_a_column_that_varies_only_outside_the_sample_is_not_taken_for_constant():
    X, y = np.zeros((20_000, 3)), np.arange(20_000) % 2
    X[777, 1] = 1
    forest = fw.RandomForestClassifier(5, bootstrap=False, max_features=None, random_state=0)
    assert [tree.splits.column.tolist() for tree in forest.fit(X, y)._model.trees] == [[1]] * 5


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1.7e9, 1e-3), (-5e300, 1e299), (0, 1e-300)])
def test_random_thresholds_among_many_floats_are_even_at_any_scale(origin, unit):
    X = origin + unit * np.append(np.linspace(0, 1, 999), 100.0)[:, None]
    forest = fw.ExtraTreesRegressor(400, max_depth=1, random_state=0).fit(X, np.arange(1000))
    thresholds = [(tree.splits.threshold[0] - origin) / unit for tree in forest._model.trees]
    assert np.quantile(thresholds, [0.25, 0.5, 0.75]) == pytest.approx([25, 50, 75], abs=7)


def test_random_thresholds_part_values_that_float32_would_merge():
    x = np.r_[1 + np.arange(600) * 2.0**-52, np.arange(900) * 5e-324, -1e308, 1e308]
    y = np.random.default_rng(0).random(len(x))
    forest = fw.ExtraTreesRegressor(1, random_state=0).fit(x[:, None], y)
    assert np.array_equal(forest.predict(x[:, None]), y)
    assert forest._model.sizes()["depth"] < 100
