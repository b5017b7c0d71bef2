from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.datasets import load_digits
from sklearn.metrics import f1_score, r2_score, recall_score
from support import twins

import fernwood as fw
from fernwood._engine.trees import leaves as tree_leaves
from fernwood._runtime.rng import draw_counts, new_rng


@pytest.fixture(scope="module")
def table():
    X, y = twins.awkward_table(np.random.default_rng(0), 1200)
    return X, y, twins.into_classes(y, 4)


@pytest.mark.parametrize("name", ["RandomForestClassifier", "ExtraTreesClassifier"])
def test_digits_are_learned_as_well_as_by_scikit_learn(name):
    X, y = load_digits(return_X_y=True)
    ours, theirs = (
        np.mean(
            [
                kind(random_state=seed).fit(X[::2], y[::2]).score(X[1::2], y[1::2])
                for seed in range(6)
            ]
        )
        for kind in (getattr(fw, name), getattr(ensemble, name))
    )
    assert ours > theirs - 0.005


def test_a_seed_gives_the_same_bits_at_any_thread_count(table):
    X, y, _ = table
    model = fw.RandomForestRegressor(30, oob_score=True, oob_importance=True, random_state=0)
    results = set()
    for n_jobs in (1, 2, 5):
        model.set_params(n_jobs=n_jobs).fit(X, y)
        arrays = (model.predict(X), model.oob_prediction_, model.oob_importances_)
        results.add(b"".join(array.tobytes() for array in arrays))
    assert len(results) == 1
    with ThreadPoolExecutor(8) as callers:
        assert {one.tobytes() for one in callers.map(model.predict, [X] * 16)} == {
            arrays[0].tobytes()
        }


def test_each_way_of_voting(table):
    X, _, y = table
    forest = fw.RandomForestClassifier(15, max_depth=3, bootstrap=False, random_state=0).fit(X, y)
    counts = np.array(
        [
            np.array([np.bincount(y[at == leaf], minlength=4) for leaf in at])
            for at in forest.apply(X).T
        ]
    )
    expected = {
        "average": (counts / counts.sum(axis=2, keepdims=True)).sum(axis=0),
        "majority": np.eye(4)[counts.argmax(axis=2)].sum(axis=0),
        "weighted": counts.sum(axis=0),
    }
    for voting, totals in expected.items():
        shares = forest.set_params(voting=voting).predict_proba(X)
        np.testing.assert_allclose(shares, totals / totals.sum(axis=1, keepdims=True))
        np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-15)
        assert np.array_equal(forest.predict(X), shares.argmax(axis=1))


@pytest.mark.parametrize("voting", ["average", "majority", "weighted"])
def test_outputs_with_their_own_classes(table, voting):
    X, y, labels = table
    Y = np.column_stack([np.where(y > 1, "high", "low"), np.array(list("abcd"))[labels]])
    forest = fw.RandomForestClassifier(30, voting=voting, oob_score=True, min_samples_leaf=2)
    forest.set_params(random_state=0).fit(X, Y)
    assert [shares.shape[1] for shares in forest.predict_proba(X)] == forest.n_classes_ == [2, 4]
    assert ((forest.predict(X) == Y).mean(axis=0) > 0.85).all()
    assert forest.oob_decision_function_.shape == (1200, 4, 2)


def test_members_add_up_to_the_forest(table):
    X, y, _ = table
    forest = fw.ExtraTreesRegressor(7, categorical_features=[6], random_state=0).fit(X, y)
    mean = np.mean([tree.predict(X + np.eye(1, 7)) for tree in forest.estimators_], axis=0)
    np.testing.assert_allclose(forest.predict(X + np.eye(1, 7)), mean)


def test_a_pure_leaf_is_one_label_and_one_weight():
    X, y = np.arange(2000)[:, None], np.arange(2000) // 10
    leaves = fw.RandomForestClassifier(1).fit(X, y)._model.trees[0].leaves
    assert len(leaves.classes) == len(leaves.weights) == len(leaves.n_rows)


@pytest.mark.parametrize(("max_samples", "drawn"), [(None, 1200), (0.25, 300), (50, 50)])
def test_max_samples(table, max_samples, drawn):
    forest = fw.RandomForestRegressor(3, max_samples=max_samples).fit(*table[:2])
    assert [tree.leaves.weights.sum() for tree in forest._model.trees] == [drawn] * 3


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", {0: 1, 1: 9}])
def test_class_weights_even_out_the_root(class_weight):
    X, y = np.zeros((1000, 1)), (np.arange(1000) < 100) * 1
    forest = fw.RandomForestClassifier(class_weight=class_weight, random_state=0).fit(X, y)
    tolerance = 1e-12 if class_weight == "balanced_subsample" else 0.02
    assert forest.predict_proba(X[:1])[0] == pytest.approx([0.5, 0.5], abs=tolerance)


def test_out_of_bag_predictions_come_from_the_trees_without_the_row(table):
    X, y, _ = table
    forest = fw.RandomForestRegressor(4, oob_score=True, random_state=0)
    with pytest.warns(UserWarning, match="rows were in every member's sample"):
        forest.fit(X, y)
    votes = np.array([draw_counts(1200, 1200, new_rng(seed)) == 0 for seed in forest._seeds(4)])
    predictions = np.array([tree.predict(X) for tree in forest.estimators_])
    voted = votes.any(axis=0)
    expected = (predictions * votes).sum(axis=0)[voted] / votes.sum(axis=0)[voted]
    np.testing.assert_allclose(forest.oob_prediction_[voted], expected)
    assert np.isnan(forest.oob_prediction_[~voted]).all()
    assert forest.oob_score_ == pytest.approx(r2_score(y[voted], expected))


@pytest.mark.parametrize("by_rows", [False, True])
def test_rare_heavy_rows_get_out_of_bag_votes(by_rows):
    y = np.arange(1000) < 20
    X = np.random.default_rng(0).normal(size=(1000, 4)) + 6 * y[:, None]
    forest = fw.RandomForestClassifier(oob_score=recall_score, random_state=0)
    forest.set_params(class_weight=None if by_rows else "balanced")
    assert forest.fit(X, y, np.where(y, 49, 1) if by_rows else None).oob_score_ >= 0.95


def test_an_out_of_bag_metric_sees_the_users_labels(table):
    X, y, _ = table
    labels = np.where(y > 1, "high", "low")
    forest = fw.RandomForestClassifier(40, oob_score=lambda a, b: f1_score(a, b, pos_label="high"))
    assert 0.7 < forest.set_params(random_state=0).fit(X, labels).oob_score_ < 1


def test_groups_keep_near_copies_out_of_each_others_score():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 5)
    X = rng.normal(size=(60, 5))[groups] + rng.normal(scale=0.01, size=(300, 5))
    y = rng.integers(0, 2, 60)[groups]
    forest = fw.RandomForestClassifier(oob_score=True, random_state=0)
    assert forest.fit(X, y).oob_score_ > 0.98
    assert 0.3 < forest.fit(X, y, groups=groups.astype(str)).oob_score_ < 0.7


@pytest.mark.parametrize("kind", [fw.RandomForestClassifier, fw.RandomForestRegressor])
def test_permutation_importance_is_not_fooled_by_noise(kind):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 2000)
    X = np.column_stack([np.zeros(2000), y ^ (rng.random(2000) < 0.3), rng.random(2000)])
    X[::50, 2] = np.nan
    forest = kind(oob_importance=True, random_state=0).fit(X, y)
    assert forest.feature_importances_[2] > 0.7
    constant, useful, noise = forest.oob_importances_
    assert constant == 0
    assert useful > 0.05
    assert abs(noise) < useful / 4


def test_verbose_shows_progress_on_standard_error(table, capsys):
    fw.RandomForestRegressor(5, verbose=1).fit(*table[:2])
    shown = capsys.readouterr()
    assert (shown.out, "5/5" in shown.err) == ("", True)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_importances_are_the_same_a_few_classes_at_a_time(table, criterion, monkeypatch):
    forest = fw.RandomForestClassifier(3, criterion=criterion).fit(table[0], table[2])
    at_once = forest.feature_importances_
    monkeypatch.setattr(tree_leaves, "_CELLS_PER_BLOCK", 1)
    np.testing.assert_allclose(forest.feature_importances_, at_once)
