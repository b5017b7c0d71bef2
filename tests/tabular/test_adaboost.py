"""The drop-ins beside scikit-learn's."""

import numpy as np
import pytest
import sklearn.ensemble
import sklearn.tree
from sklearn.datasets import make_classification, make_friedman1
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB

import fernwood as fw


def classes(n_classes):
    X, y = make_classification(400, 6, n_informative=4, n_classes=n_classes, random_state=1)
    return X.astype(np.float32), np.array(list("abcd"))[y]


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("learning_rate", [1.0, 0.4])
@pytest.mark.parametrize("member", ["stump", "tree", GaussianNB(), LogisticRegression()], ids=str)
def test_the_classifier_is_scikit_learns(member, learning_rate, n_classes):
    (X, y), weights = classes(n_classes), np.random.default_rng(0).uniform(0.5, 2, 400)

    def fitted(ensembles, trees):
        # Columns would tie in cutting off a few rows, and importances go to either.
        tree = trees.DecisionTreeClassifier(max_depth=2, min_samples_leaf=10)
        named = {"stump": None, "tree": tree}
        model = ensembles.AdaBoostClassifier(named.get(member, member), n_estimators=8)
        return model.set_params(learning_rate=learning_rate, random_state=0).fit(X, y, weights)

    ours, theirs = fitted(fw, fw), fitted(sklearn.ensemble, sklearn.tree)
    assert ours.estimator_errors_ == pytest.approx(theirs.estimator_errors_)
    assert ours.estimator_weights_ == pytest.approx(theirs.estimator_weights_)
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X))
    stages = (np.array(list(model.staged_decision_function(X))) for model in (ours, theirs))
    np.testing.assert_allclose(*stages, atol=1e-6)
    assert (ours.predict(X) == theirs.predict(X)).all()
    for one, other in zip(ours.estimators_, theirs.estimators_, strict=True):
        assert one.predict_proba(X) == pytest.approx(other.predict_proba(X), abs=1e-4)
    if isinstance(member, str):
        assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_)


@pytest.mark.parametrize("member", [None, fw.DecisionTreeClassifier()])
@pytest.mark.parametrize("y", [[7, 7, 7, 7], [7, 7, 8, 8]])
def test_a_perfect_member_is_the_last(y, member, tmp_path):
    x = np.arange(4)[:, None]
    fw.save(fw.AdaBoostClassifier(member, n_estimators=3).fit(x, y), tmp_path / "model.fw")
    model = fw.load(tmp_path / "model.fw")
    (only,) = model.estimators_
    assert model.predict(x).tolist() == only.predict(x).tolist() == y
    assert (only.predict_proba(x).max(axis=1) == 1).all()
    by_succession = 5 / (4 + len(set(y)))  # four rows cannot make it surer
    assert model.predict_proba(x).max(axis=1) == pytest.approx(by_succession, abs=0.01)
    assert model.estimator_errors_ == pytest.approx([0, 1, 1])
    assert model.feature_importances_.tolist() == [len(set(y)) - 1]


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_the_regressor_is_as_good_as_scikit_learns(loss):
    X, y = make_friedman1(1500, noise=0.5, random_state=0)
    ours, theirs = (
        home.AdaBoostRegressor(loss=loss, random_state=0).fit(X[:700], y[:700])
        for home in (fw, sklearn.ensemble)
    )
    assert ours.score(X[700:], y[700:]) == pytest.approx(theirs.score(X[700:], y[700:]), abs=0.03)
    assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_, abs=0.06)


@pytest.mark.parametrize("member", [None, Ridge()])
def test_the_regressor_follows_druckers_rules(member):
    X, y = make_friedman1(200, random_state=0)
    model = fw.AdaBoostRegressor(member, n_estimators=6, learning_rate=0.5, random_state=0)
    predictions = np.array([one.predict(X) for one in model.fit(X, y).estimators_])
    weights, votes = np.ones(200), []
    for misses in np.abs(predictions - y):
        error = np.average(misses / misses.max(), weights=weights)
        votes.append(0.5 * np.log((1 - error) / error))
        weights *= np.exp(-votes[-1] * (1 - misses / misses.max()))
    assert model.estimator_weights_ == pytest.approx(votes)
    medians = np.quantile(predictions, 0.5, axis=0, weights=votes, method="inverted_cdf")
    assert model.predict(X) == pytest.approx(medians)
    assert list(model.staged_score(X, y))[-1] == model.score(X, y)


def test_the_old_algorithm_parameter_points_to_a_flavour():
    with pytest.raises(TypeError, match=r'always SAMME.*flavor="real"'):
        fw.AdaBoostClassifier(algorithm="SAMME.R")
    with pytest.raises(ValueError, match=r'always SAMME.*flavor="real"'):
        fw.AdaBoostClassifier().set_params(algorithm="SAMME")


def test_a_member_of_the_wrong_kind_is_refused():
    with pytest.raises(ValueError, match="needs a classifier"):
        fw.AdaBoostClassifier(Ridge()).fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="needs a regressor"):
        fw.AdaBoostRegressor(GaussianNB()).fit([[0], [1]], [0, 1])
