"""Values and weights at the edges of float64."""

import numpy as np
import pytest
from support import twins

import fernwood as fw

FAMILIES = ["DecisionTree", "RandomForest", "ExtraTrees"]


def on_all_rows(name, **parameters):
    extras = {} if name.startswith("Decision") else {"n_estimators": 5, "bootstrap": False}
    return getattr(fw, name)(random_state=0, **extras, **parameters)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "pair",
    [
        (1700000000, 1700000030),
        (0, 1e-7),
        (2**24, 2**24 + 1),
        (1.0, np.nextafter(1, 2)),
        (np.nextafter(1, 0), 1.0),
        (0, 5e-324),
        (-1.79e308, 1.79e308),
        (1.78e308, 1.79e308),
    ],
)
def test_any_two_values_are_separated(family, pair):
    X = np.array(pair)[:, None]
    assert on_all_rows(family + "Classifier").fit(X, [0, 1]).predict(X).tolist() == [0, 1]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_tiny_step_in_the_target_is_found(family):
    X = np.arange(100)[:, None]
    y = np.where(X[:, 0] > 49, 1e-9, 0)
    assert on_all_rows(family + "Regressor").fit(X, y).score(X, y) == pytest.approx(1)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("scale", "offset"), [(1e-250, 0), (1e250, 0), (3, 1e12), (-0.1, 0)])
def test_the_targets_scale_and_offset_do_not_matter(family, scale, offset):
    X, y = twins.awkward_table(np.random.default_rng(0), 500)
    y = (y * 100).round()
    plain, moved = (
        on_all_rows(family + "Regressor").fit(X, target) for target in (y, y * scale + offset)
    )
    assert np.array_equal(plain.apply(X + 0.1), moved.apply(X + 0.1))
    np.testing.assert_allclose(plain.feature_importances_, moved.feature_importances_, atol=1e-6)


def test_the_largest_targets_do_not_overflow_a_forests_mean():
    X, y = [[0], [1]], [1.7e308, -1.7e308]
    assert on_all_rows("RandomForestRegressor").fit(X, y).predict(X) == pytest.approx(y)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("scale", [1e-300, 1e200])
def test_the_weights_scale_does_not_matter(criterion, scale):
    rng = np.random.default_rng(0)
    X, y = twins.awkward_table(rng, 300)
    y, weights = twins.into_classes(y, 3), rng.uniform(1, 2, 300)
    model = fw.DecisionTreeClassifier(criterion=criterion, max_depth=5, random_state=0)
    plain = model.fit(X, y, weights).predict_proba(X)
    np.testing.assert_allclose(model.fit(X, y, weights * scale).predict_proba(X), plain)


@pytest.mark.parametrize("family", FAMILIES)
def test_rows_with_next_to_no_weight_are_still_learned(family):
    rng = np.random.default_rng(0)
    X, y = rng.random((200, 2)), rng.integers(0, 3, 200)
    weights = 10.0 ** rng.integers(-200, 100, 200)
    assert on_all_rows(family + "Classifier").fit(X, y, weights).score(X, y) == 1


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("y", [[0, 0, 0, 1, 1, 1], [1, 1, 0, 0, 1, 1], [0, 0, 1, 1, 1, 1]])
def test_the_side_of_missing_values_is_learned(family, y):
    X = np.array([np.nan, np.nan, 3, 4, 5, 6])[:, None]
    depth = None if family == "ExtraTrees" else 1
    assert on_all_rows(family + "Classifier", max_depth=depth).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("n_low", [2, 8])
def test_where_training_saw_no_missing_value_it_follows_the_majority(n_low):
    tree = fw.DecisionTreeClassifier().fit(np.arange(10)[:, None], np.arange(10) >= n_low)
    assert tree.predict([[np.nan]])[0] == (n_low < 5)
