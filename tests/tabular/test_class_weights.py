"""Weights on a rare class raise its recall, even in trees with pure leaves."""

import numpy as np
import pytest
from sklearn.base import clone

import fernwood as fw

_RNG = np.random.default_rng(1)
X = _RNG.random((12_000, 3))
Y = (X[:, 0] + _RNG.normal(0, 0.25, len(X)) > 1.05).astype(int)


def recall(model, sample_weight=None):
    model = clone(model).set_params(random_state=0).fit(X[:2000], Y[:2000], sample_weight)
    return model.predict(X[2000:][Y[2000:] == 1]).mean()


@pytest.mark.parametrize(
    "model",
    [
        fw.RandomForestClassifier(class_weight="balanced"),
        fw.RandomForestClassifier(class_weight="balanced_subsample"),
        fw.RandomForestClassifier(class_weight={1: 12}),
        fw.ExtraTreesClassifier(class_weight="balanced"),
        fw.BaggingClassifier(fw.DecisionTreeClassifier(class_weight="balanced"), 50),
    ],
    ids=repr,
)
def test_class_weight_raises_the_recall_of_a_rare_class(model):
    assert recall(model) > 0.25 > 0.1 > recall(fw.RandomForestClassifier())


def test_row_weights_do_the_same_and_more_weight_does_more():
    mild, strong = (recall(fw.RandomForestClassifier(), 1 + one * Y[:2000]) for one in (11, 99))
    assert 0.25 < mild < strong - 0.2


def test_one_huge_weight_costs_no_rows():
    weights = np.where(np.arange(2000) == Y.argmax(), 1e9, 1.0)
    forest = fw.RandomForestClassifier(5, random_state=0).fit(X[:2000], Y[:2000], weights)
    assert min(tree.tree_.n_node_samples[0] for tree in forest) > 1200


def test_rare_rows_keep_their_out_of_bag_votes():
    forest = fw.RandomForestClassifier(class_weight="balanced", oob_score=True, random_state=0)
    votes = forest.fit(X[:2000], Y[:2000]).oob_decision_function_
    assert np.isfinite(votes).all()
    assert votes[Y[:2000] == 1].argmax(axis=1).mean() == pytest.approx(recall(forest), abs=0.1)


def test_keys_are_the_labels_as_they_are():
    rows, y = np.zeros((20, 1)), ["10"] * 8 + ["20"] * 12
    forest = fw.RandomForestClassifier(20, class_weight={"10": 9, "20": 1}, random_state=0)
    assert forest.fit(rows, y).predict(rows[:1]).tolist() == ["10"]
    with pytest.raises(ValueError, match="key 10 is no class"):
        forest.set_params(class_weight={10: 9, "20": 1}).fit(rows, y)


@pytest.mark.parametrize("model", [fw.RandomForestClassifier, fw.BaggingClassifier])
def test_weights_that_follow_a_column_cost_no_rows(model):
    y, weights = np.digitize(X[:, 0] + X[:, 1] * X[:, 2], [0.4, 0.7, 1]), np.exp(9 * X[:2000, 0])
    fitted = model(n_estimators=20, random_state=0).fit(X[:2000], y[:2000], weights)
    assert min(tree.tree_.n_node_samples[0] for tree in fitted.estimators_) > 1200
    assert fitted.score(X[2000:], y[2000:]) > 0.9


def test_one_rare_class_among_ten_gains_too():
    rng, shares = np.random.default_rng(1), np.r_[np.ones(9), 0.15]
    y = rng.choice(10, 14_000, p=shares / shares.sum())
    rows = rng.normal(size=(len(y), 8)) + 0.7 * rng.normal(size=(10, 8))[y]
    plain, balanced = (
        fw.RandomForestClassifier(50, class_weight=weight, random_state=0).fit(
            rows[:3000], y[:3000]
        )
        for weight in (None, "balanced")
    )
    rare = rows[3000:][y[3000:] == 9]
    assert np.mean(balanced.predict(rare) == 9) > np.mean(plain.predict(rare) == 9) + 0.05
