"""The estimator protocol."""

import inspect

import numpy as np
import pytest
import sklearn.ensemble
import sklearn.linear_model
import sklearn.tree
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.feature_selection import RFE, SelectFromModel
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
    fw.ExtraTreeClassifier(),
    fw.ExtraTreeRegressor(),
    fw.RandomForestClassifier(10),
    fw.RandomForestRegressor(10),
    fw.ExtraTreesClassifier(10),
    fw.ExtraTreesRegressor(10),
    fw.BaggingClassifier(),
    fw.BaggingRegressor(),
    fw.AdaBoostClassifier(n_estimators=10),
    fw.AdaBoostRegressor(n_estimators=10),
    fw.RANSACRegressor(),
    fw.HistGradientBoostingClassifier(max_iter=10, min_samples_leaf=5),
    fw.HistGradientBoostingRegressor(max_iter=30, min_samples_leaf=5),
]
OTHERS = [
    fw.GradientBoostingClassifier(n_estimators=20, n_iter_no_change=5, n_members=2),
    fw.GradientBoostingRegressor(n_estimators=30, n_iter_no_change=5, n_members=2),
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
    counts_rows = ("RandomForest", "Bagging", "AdaBoostRegressor", "RANSAC", "Gradient", "Hist")
    kinds = ("dense", "sparse") if type(model).__name__.startswith(counts_rows) else ()
    reason = "It draws or counts rows."
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in kinds}


@parametrize_with_checks(MODELS + OTHERS, expected_failed_checks=as_in_scikit_learn)
def test_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", MODELS + OTHERS, ids=repr)
def test_column_names_are_checked(model):
    check_dataframe_column_names_consistency(type(model).__name__, model)


def counterpart(model):
    name, homes = type(model).__name__, (sklearn.tree, sklearn.ensemble, sklearn.linear_model)
    return next(getattr(home, name) for home in homes if hasattr(home, name))


def assert_takes_the_same(ours, theirs):
    ours, theirs = (inspect.signature(one).parameters for one in (ours, theirs))
    for place, (name, expected) in enumerate(theirs.items()):
        assert (ours[name].default, ours[name].kind) == (expected.default, expected.kind)
        if expected.kind == expected.POSITIONAL_OR_KEYWORD:
            assert list(ours)[place] == name


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_every_parameter_attribute_and_method_is_there(model):
    X, y = load_iris(return_X_y=True, as_frame=True)
    wanted = {"oob_score": True, "bootstrap": True, "n_estimators": 30, "random_state": 0}
    wanted = {name: wanted[name] for name in wanted if name in model.get_params()}
    wanted |= {"max_iter": 3} if "max_iter" in model.get_params() else {}
    ours, theirs = (kind(**wanted).fit(X, y) for kind in (type(model), counterpart(model)))
    assert_takes_the_same(type(ours), type(theirs))
    for name in dir(theirs):
        is_public = not name.startswith("_") or name in ("__len__", "__iter__", "__getitem__")
        if is_public and hasattr(theirs, name):
            assert hasattr(ours, name), name
            if inspect.ismethod(getattr(theirs, name)):
                assert_takes_the_same(getattr(ours, name), getattr(theirs, name))


def test_a_pipeline_in_a_grid_search():
    pipeline = make_pipeline(StandardScaler(), fw.RandomForestClassifier(10, random_state=0))
    grid = {"randomforestclassifier__max_leaf_nodes": np.array([2, 8])}
    search = GridSearchCV(pipeline, grid, cv=3, n_jobs=2)
    assert search.fit(*load_iris(return_X_y=True)).best_score_ > 0.9


def test_calibration_and_feature_selection():
    X, y = load_iris(return_X_y=True)
    forest = fw.RandomForestClassifier(20, random_state=0)
    assert CalibratedClassifierCV(forest, cv=3).fit(X, y).score(X, y) > 0.9
    assert SelectFromModel(forest).fit(X, y).get_support().tolist() == [False, False, True, True]
    assert RFE(forest, n_features_to_select=2).fit(X, y).support_[2:].all()


def test_weights_and_groups_are_routed():
    X, y = load_iris(return_X_y=True)
    extras = {"sample_weight": 1.0 * (y < 2), "groups": np.arange(150) // 2}
    with config_context(enable_metadata_routing=True):
        for model in fw.RandomForestClassifier(5), fw.BaggingClassifier():
            model.set_fit_request(sample_weight=True, groups=True)
            assert make_pipeline(model).fit(X, y, **extras).predict(X).max() == 1
            assert all(np.isin(rows ^ 1, rows).all() for rows in model.estimators_samples_)


class Shifted(Ridge):
    def fit(self, X, y, sample_weight=None, offsets=0):
        return super().fit(X, y - offsets, sample_weight)

    def predict(self, X, shift=0):
        return super().predict(X) + shift


@pytest.mark.parametrize("routes", [False, True])
def test_further_arguments_reach_baggings_members(routes):
    X, y = load_iris(return_X_y=True)
    with config_context(enable_metadata_routing=routes):
        member = Shifted()
        if routes:
            member.set_fit_request(offsets=True).set_predict_request(shift=True)
        bag = fw.BaggingRegressor(member, 3).fit(X, y, offsets=y)
        assert bag.predict(X, shift=5) == pytest.approx(5)
    with pytest.raises(TypeError, match="offsets"):
        fw.BaggingRegressor().fit(X, y, offsets=y)
