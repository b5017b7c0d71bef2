import numpy as np
import pytest
from support import twins

import fernwood as fw
from fernwood._engine.trees.predict import binning, predictor


@pytest.mark.parametrize("n_categories", [None, 5, 63, 64, 300])
@pytest.mark.parametrize("kind", [fw.RandomForestRegressor, fw.ExtraTreesRegressor])
def test_rows_end_where_a_plain_walk_takes_them(kind, n_categories):
    rng = np.random.default_rng(0)
    X, y = twins.awkward_table(rng, 1500, n_categories or 5)
    model = kind(
        11, categorical_features=n_categories and twins.CATEGORY_COLUMNS, random_state=0
    ).fit(X, y)
    complete = np.nan_to_num(X[:203], nan=1.0) + np.eye(1, 7) * rng.normal(size=(203, 1))
    for rows in (complete, np.where(rng.random(complete.shape) < 0.2, np.nan, complete)):
        matrix, trees = model._model.encode(rows), model._model.trees
        nodes = np.column_stack([twins.leaf_of_rows(tree.splits, matrix) for tree in trees])
        means = [
            tree.leaves.means[np.cumsum(~tree.splits.is_split)[ends] - 1, 0]
            for tree, ends in zip(trees, nodes.T, strict=True)
        ]
        for size in (1, 3, 11, 12, 65, 203):
            assert np.array_equal(model.apply(rows[:size]), nodes[:size])
            assert np.array_equal(model.predict(rows[:size]), sum(means)[:size] / 11)


def test_a_value_on_a_threshold_goes_left_and_the_next_one_right():
    tree = fw.DecisionTreeClassifier().fit([[0.1], [0.2]], [0, 1])
    middle = 0.1 / 2 + 0.2 / 2
    assert tree.predict([[middle], [np.nextafter(middle, 1)]]).tolist() == [0, 1]


def test_a_tree_too_large_for_narrow_nodes_and_keys():
    x = np.random.default_rng(0).permutation(140_000)[:, None] * 1.0
    model = fw.DecisionTreeRegressor().fit(x, x[:, 0])
    assert model._model.predictor().packed.nodes.itemsize == 12
    assert np.array_equal(model.predict(x), x[:, 0])


def test_blocks_and_threads_do_not_change_a_bit(monkeypatch):
    X, y = twins.awkward_table(np.random.default_rng(0), 3001)
    model = fw.RandomForestRegressor(20, random_state=0, n_jobs=1).fit(X, y)
    whole = model.predict(X)
    monkeypatch.setattr(predictor, "_BLOCK_BYTES", 3000)
    monkeypatch.setattr(predictor, "_TRAVERSALS_PER_CALL", 1000)
    for n_jobs in (1, 2, 5):
        assert np.array_equal(model.set_params(n_jobs=n_jobs).predict(X), whole)


def test_one_tree_compares_values_without_binning_them():
    X, y = twins.awkward_table(np.random.default_rng(0), 1500)
    X = np.hstack([X, X[::-1]])
    model = fw.DecisionTreeRegressor(random_state=0).fit(X, y)
    rows = np.where(np.random.default_rng(1).random(X.shape) < 0.2, np.nan, X[::-1] * 1.01)
    assert isinstance(model._model.predictor()._rows_of(rows), predictor.RawRows)
    expected = twins.leaf_of_rows(model._model.trees[0].splits, rows)
    assert np.array_equal(model.apply(rows), expected)


@pytest.mark.parametrize("size", [2, 11, 12, 515, 1100])
def test_the_votes_of_pure_leaves_are_counted(size):
    rng = np.random.default_rng(0)
    X = rng.random((1100, 4))
    forest = fw.RandomForestClassifier(8, random_state=0).fit(X[::2], rng.integers(3, size=550))
    assert forest._model.predictor().has_whole_votes
    counts = np.zeros((size, 3))
    for tree in forest._model.trees:
        leaves = np.cumsum(~tree.splits.is_split)[twins.leaf_of_rows(tree.splits, X[:size])] - 1
        counts[np.arange(size), tree.leaves.classes[leaves]] += 1
    assert np.array_equal(forest.predict_proba(X[:size]), counts / 8)


@pytest.mark.parametrize("n_trees", [2, 40])
def test_few_and_many_thresholds_give_every_group_its_bins(n_trees):
    rng = np.random.default_rng(0)
    forest = fw.ExtraTreesRegressor(n_trees, random_state=0)
    own = forest.fit(rng.random((1200, 3)), rng.random(1200))._model.predictor()
    mapper, X = own.mapper, rng.random((1100, 3))
    assert (len(mapper.thresholds) > binning._THRESHOLDS_IN_CACHE) == (n_trees == 40)
    for place, values in enumerate(X.T):
        thresholds = mapper.thresholds[mapper.starts[place] :][: mapper.sizes[place]]
        bins = own.bin_rows(X).column(place).ravel()[: len(X)]
        assert np.array_equal(bins, np.searchsorted(thresholds, values))
