"""Categories compete with other columns on an honest gain."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.metrics import roc_auc_score

import fernwood as fw

pytestmark = pytest.mark.filterwarnings("ignore:Column .* has a category that training did not see")

MODELS = [
    fw.RandomForestRegressor(40),
    fw.RandomForestClassifier(40),
    fw.ExtraTreesRegressor(40),
    fw.BaggingRegressor(),
    fw.DecisionTreeRegressor(min_samples_leaf=10),
    fw.AdaBoostRegressor(n_estimators=20),
    fw.AdaBoostClassifier(),
    fw.BoostingClassifier(),
    fw.BoostingClassifier(flavor="kl", n_estimators=30),
    fw.BoostingClassifier(fw.DecisionTreeClassifier(max_depth=3), n_estimators=30),
    fw.GradientBoostingClassifier(),
    fw.HistGradientBoostingRegressor(),
]


def held_out_error(model, X, y, n_train):
    model = clone(model).set_params(random_state=0).fit(X[:n_train], y[:n_train])
    error = 1 - model.score(X[n_train:], y[n_train:])
    return error if is_classifier(model) else np.sqrt(error)


def four_numbers(n_rows, model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    y = X.sum(axis=1).to_numpy() + rng.normal(0, 0.3, n_rows)
    return X, y > 0 if is_classifier(model) else y


@pytest.mark.parametrize("n_levels", [10, 50, 500, 10_000])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_column_of_noise_costs_what_its_integer_codes_do(model, n_levels):
    X, y = four_numbers(5000, model)
    codes = np.random.default_rng(1).integers(n_levels, size=len(X))
    as_levels, as_numbers = (X.assign(agent=one) for one in (pd.Categorical(codes), codes))
    margin = 0.015 if is_classifier(model) else 0.02
    assert (
        held_out_error(model, as_levels, y, 1000)
        < held_out_error(model, as_numbers, y, 1000) + margin
    )


@pytest.mark.parametrize("model", [*MODELS, fw.RandomFernsClassifier()], ids=repr)
def test_names_that_were_given_in_order_of_the_target_teach_nothing(model):
    X, y = four_numbers(3000, model)
    places = np.argsort(np.argsort(y, kind="stable"))
    named = X.assign(name=[f"case {place:04}" for place in places])
    assert held_out_error(model, named, y, 1000) < held_out_error(model, X, y, 1000) + 0.03


def test_a_table_of_names_alone_is_looked_up():
    X, y = pd.DataFrame({"name": [f"town {one}" for one in range(100)]}), np.arange(100) * 7 % 10
    assert fw.DecisionTreeClassifier().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(("rows_a_level", "most"), [(20, 0.3), (5, 0.55)])
@pytest.mark.parametrize("model", MODELS[:1] + MODELS[2:4], ids=repr)
def test_a_column_of_200_levels_that_matter_is_learned(model, rows_a_level, most):
    rng = np.random.default_rng(0)
    codes, size = rng.integers(200, size=6000), rng.normal(size=6000)
    X = pd.DataFrame({"size": size, "shop": pd.Categorical(codes)})
    y = size + rng.normal(size=200)[codes] + rng.normal(0, 0.3, 6000)
    assert held_out_error(model, X, y, 200 * rows_a_level) < most


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "model", [fw.RandomForestClassifier(20), fw.BoostingClassifier()], ids=repr
)
def test_classes_that_many_levels_decide_are_learned(model, n_classes):
    rng = np.random.default_rng(0)
    codes = rng.integers(100, size=4000)
    X = pd.DataFrame({"noise": rng.normal(size=4000), "shop": pd.Categorical(codes)})
    assert held_out_error(model, X, rng.integers(n_classes, size=100)[codes], 2000) < 0.02


def test_a_large_node_orders_the_levels_for_itself():
    rng = np.random.default_rng(0)
    side, codes = rng.integers(2, size=4000), rng.integers(20, size=4000)
    X = pd.DataFrame({"side": side, "shop": pd.Categorical(codes)})
    y = 5 * side + rng.integers(2, size=(2, 20))[side, codes]
    assert fw.DecisionTreeRegressor(max_depth=2).fit(X, y).score(X, y) == 1


def test_the_out_of_bag_score_stays_honest():
    rng = np.random.default_rng(0)
    codes = rng.integers(600, size=8000)
    X = pd.DataFrame({"size": rng.normal(size=8000), "shop": pd.Categorical(codes)})
    y = rng.normal(size=600)[codes] + rng.normal(size=8000)
    forest = fw.RandomForestRegressor(oob_score=True, random_state=0).fit(X[:3000], y[:3000])
    assert forest.oob_score_ == pytest.approx(forest.score(X[3000:], y[3000:]), abs=0.06)


@pytest.mark.parametrize(
    "model",
    [
        fw.AdaBoostClassifier(),
        fw.AdaBoostClassifier(fw.DecisionTreeClassifier(max_depth=3)),
        fw.DecisionTreeClassifier(class_weight="balanced", max_depth=5),
    ],
    ids=repr,
)
def test_weight_on_a_rare_class_does_not_make_noise_look_telling(model):
    rng = np.random.default_rng(1)
    X = np.column_stack([rng.normal(size=(6000, 3)), rng.integers(700, size=6000)])
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(0, 0.5, 6000) > 2.5
    errors = []
    for categorical in ([3], None):
        model.set_params(categorical_features=categorical, random_state=0)
        with warnings.catch_warnings(action="ignore"):  # of levels that training lacked
            shares = model.fit(X[:1500], y[:1500]).predict_proba(X[1500:])[:, 1]
        errors.append(1 - roc_auc_score(y[1500:], shares))
    assert errors[0] < 1.2 * errors[1]


def test_three_rows_a_level_are_enough_where_the_level_decides():
    rng = np.random.default_rng(0)
    codes = np.arange(1000) % 12
    X = pd.DataFrame({"kind": pd.Categorical(codes), "noise": rng.normal(size=1000)})
    y = (rng.permutation(12) % 3)[codes]
    assert held_out_error(fw.DecisionTreeClassifier(), X, y, 36) == 0
    assert held_out_error(fw.RandomForestClassifier(), X, y, 36) < 0.1
