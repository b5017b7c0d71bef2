"""The ensemble that a model hands out predicts what the model does."""

import copy
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import scipy.special
import treelite
from sklearn.exceptions import NotFittedError

import fernwood as fw
from fernwood._estimator import model_of
from fernwood._models.base import NoTreeEnsembleError, TableModel
from fernwood._models.links import Link, log_softmax, softmax

X = np.random.default_rng(0).normal(size=(200, 3))
VALUES = X[:, 0] + X[:, 1] * X[:, 2]
TWO, THREE = VALUES > 0, np.digitize(VALUES, [-0.5, 0.5])
TREE = fw.DecisionTreeClassifier(max_depth=2)


def ensemble_of(estimator, y):
    return model_of(estimator.set_params(n_estimators=6).fit(X, y)).tree_ensemble()


@pytest.mark.parametrize(
    ("estimator", "y", "link"),
    [
        (fw.RandomForestRegressor(), VALUES, Link.IDENTITY),
        (fw.RandomForestClassifier(max_depth=3), THREE, Link.MEAN),
        (fw.RandomForestClassifier(max_depth=3, voting="weighted"), THREE, Link.NORMALIZE),
        (fw.BaggingClassifier(TREE, voting="majority"), THREE, Link.MEAN),
        (fw.BoostingClassifier(TREE), TWO, Link.SIGMOID),
        (fw.BoostingClassifier(TREE), THREE, Link.ONE_VS_REST),
        (fw.AdaBoostClassifier(TREE), THREE, Link.SOFTMAX),
        (fw.AdaBoostRegressor(), VALUES, Link.MEDIAN),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_every_link_gives_the_estimators_answers(estimator, y, link):
    ensemble = ensemble_of(estimator, y)
    assert ensemble.link is link
    np.testing.assert_array_equal(ensemble.predict(X), estimator.predict(X))
    if ensemble.targets.classes:
        np.testing.assert_array_equal(ensemble.predict_proba(X), estimator.predict_proba(X))


def test_the_link_follows_a_change_of_voting_and_the_packed_trees_are_kept():
    forest = fw.RandomForestClassifier()
    packed = ensemble_of(forest, THREE).predictor()
    assert model_of(forest.set_params(voting="weighted")).link is Link.NORMALIZE
    assert model_of(forest).predictor() is not packed
    assert model_of(forest.set_params(voting="average", n_jobs=1)).predictor() is packed


@pytest.mark.parametrize(("y", "intercept"), [(TWO, [0.5]), (THREE, [1.0, -2.0, 0.25])])
def test_an_intercept_is_added_to_the_scores_and_is_a_term_for_each(y, intercept):
    plain = ensemble_of(fw.BoostingClassifier(TREE), y)
    shifted = replace(plain, intercept=np.array(intercept))
    np.testing.assert_array_equal(shifted.scores(X), plain.scores(X) + intercept)
    added = shifted.terms()[len(plain.trees) :]
    assert [splits.is_split.tolist() for splits, _, _ in added] == [[False]] * len(intercept)
    assert [(*votes.columns, *votes.amounts) for _, votes, _ in added] == list(enumerate(intercept))


@pytest.mark.parametrize(("y", "intercept"), [(TWO, [0.5]), (THREE, [1.0, -2.0, 0.25])])
def test_exports_hold_an_intercept(y, intercept, monkeypatch):
    boosted = fw.AdaBoostClassifier(TREE)
    shifted = replace(ensemble_of(boosted, y), intercept=np.array(intercept))
    monkeypatch.setattr(type(model_of(boosted)), "tree_ensemble", lambda model: shifted)
    expected = shifted.predict_proba(X)
    session = onnxruntime.InferenceSession(fw.export.to_onnx(boosted).SerializeToString())
    np.testing.assert_allclose(session.run(["probabilities"], {"X": X})[0], expected, atol=1e-12)
    found = treelite.gtil.predict(fw.export.to_treelite(boosted), X)[:, 0]
    np.testing.assert_allclose(found, expected[:, -len(intercept) :], atol=1e-6)


def test_a_model_that_is_no_sum_of_trees_says_why():
    with pytest.raises(NoTreeEnsembleError, match="not a sum of trees"):
        ensemble_of(fw.RandomFernsClassifier(), TWO)
    with pytest.raises(NoTreeEnsembleError, match="members are fernwood's ExtraTreesRegressor"):
        ensemble_of(fw.BaggingRegressor(fw.ExtraTreesRegressor(2)), VALUES)


def test_the_links_equal_scipys_to_the_bit():
    scores = np.vstack([X * 30, [0.0, -800.0, 800.0]])
    np.testing.assert_array_equal(softmax(scores), scipy.special.softmax(scores, axis=1))
    np.testing.assert_array_equal(log_softmax(scores), scipy.special.log_softmax(scores, axis=1))
    expected = scipy.special.log_expit(scores) + 1e-6 * scores
    np.testing.assert_array_equal(Link.ONE_VS_REST.logits(scores), expected)


@pytest.mark.parametrize("kind", [fw.RandomForestClassifier, fw.PixelForest])
def test_there_is_no_model_before_fit(kind):
    with pytest.raises(NotFittedError, match=f"{kind.__name__} is not fitted"):
        model_of(kind())


def test_a_model_of_the_wrong_kind_is_refused():
    with pytest.raises(TypeError, match="model of tables, but got fernwood's PixelForest"):
        model_of(fw.PixelForest(), TableModel)


def test_trees_are_packed_once_even_if_a_parameter_changed_before_the_first_prediction():
    boosted = copy.deepcopy(fw.BoostingClassifier(TREE, n_estimators=3).fit(X, TWO))
    packed = model_of(boosted.set_params(n_jobs=1)).tree_ensemble().predictor()
    assert model_of(boosted).tree_ensemble().predictor() is packed
