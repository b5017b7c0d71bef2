"""The estimator protocol."""

import inspect

import numpy as np
import pytest
import sklearn.ensemble
import sklearn.linear_model
import sklearn.tree
from sklearn.datasets import load_iris
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import fernwood as fw
from fernwood.flavors import BY_NAME

MODELS = [
    fw.DecisionTreeClassifier(),
    fw.DecisionTreeRegressor(),
    fw.RandomForestClassifier(10),
    fw.RandomForestRegressor(10),
    fw.ExtraTreesClassifier(10),
    fw.ExtraTreesRegressor(10),
    fw.BaggingClassifier(),
    fw.BaggingRegressor(),
    fw.AdaBoostClassifier(n_estimators=10),
    fw.AdaBoostRegressor(n_estimators=10),
    fw.RANSACRegressor(),
]
OTHERS = [
    fw.RANSACRegressor(Ridge(), min_samples=0.5, max_trials=10),
    fw.RandomFernsClassifier(20, n_tests=6),
    fw.BaggingClassifier(GaussianNB(), 3),
    fw.BaggingRegressor(Ridge(), 3),
    fw.BoostingClassifier(fw.DecisionTreeClassifier(max_depth=2), "logit", 5),
    fw.BoostingClassifier(fw.learners.RandomCircles(20), n_estimators=10),
    fw.BoostingClassifier(GaussianNB(), "discrete", 3),
    *(fw.BoostingClassifier(flavor=flavor, n_estimators=9) for flavor in BY_NAME),
]


def as_in_scikit_learn(model):
    if isinstance(model, fw.RANSACRegressor):
        check = "check_sample_weight_equivalence_on_{}_data"
        return {check.format(kind): "Samples are drawn from rows." for kind in ("dense", "sparse")}
    if not type(model).__name__.startswith(("RandomForest", "Bagging", "AdaBoostRegressor")):
        return {}
    return {"check_sample_weight_equivalence_on_dense_data": "Bags are drawn from the rows."}


@parametrize_with_checks(MODELS + OTHERS, expected_failed_checks=as_in_scikit_learn)
def test_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", MODELS + OTHERS, ids=repr)
def test_column_names_are_checked(model):
    check_dataframe_column_names_consistency(type(model).__name__, model)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_parameters_have_scikit_learns_defaults(model):
    name = type(model).__name__
    homes = sklearn.tree, sklearn.ensemble, sklearn.linear_model
    theirs = next(getattr(home, name) for home in homes if hasattr(home, name))
    ours, expected = (inspect.signature(one).parameters for one in (type(model), theirs))
    assert set(expected) - set(ours) <= {"warm_start", "monotonic_cst"}
    for shared in set(ours) & set(expected):
        assert ours[shared].default == expected[shared].default
        assert ours[shared].kind == expected[shared].kind


def test_a_pipeline_in_a_grid_search():
    pipeline = make_pipeline(StandardScaler(), fw.RandomForestClassifier(10, random_state=0))
    search = GridSearchCV(pipeline, {"randomforestclassifier__max_leaf_nodes": np.array([2, 8])})
    assert search.fit(*load_iris(return_X_y=True)).best_score_ > 0.9
