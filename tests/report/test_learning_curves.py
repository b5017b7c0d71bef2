"""A point of a curve is the score of a model that was fitted with just so many members."""

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.metrics import brier_score_loss, r2_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor

import fernwood as fw
from fernwood._report.learning_curves import learning_curve
from fernwood._report.scored_rows import LabelledRows, ScoredRows

RANDOM = np.random.default_rng(0)
X = RANDOM.random((500, 4))
AMOUNT = X[:, 0] * X[:, 1] + X[:, 2] + RANDOM.normal(0, 0.2, 500)
GRADE = np.array(["low", "mid", "top"])[np.digitize(AMOUNT, [0.6, 1.0])]
BAGGED = [
    fw.RandomForestClassifier(),
    fw.RandomForestClassifier(voting="majority", max_depth=3, max_samples=0.5),
    fw.RandomForestRegressor(),
    fw.BaggingClassifier(max_features=2),
    fw.BaggingClassifier(GaussianNB(), bootstrap=False, max_samples=0.5),
    fw.BaggingRegressor(KNeighborsRegressor()),
]
pytestmark = pytest.mark.filterwarnings("ignore:.*in every member's sample")


def fitted(template, n_members, **settings):
    model = clone(template).set_params(**{"n_estimators": n_members, "random_state": 1} | settings)
    y = GRADE if is_classifier(model) else AMOUNT
    return model.fit(X[:300], y[:300]), y


def score(model, X, y):
    return (
        brier_score_loss(y, model.predict_proba(X)) if is_classifier(model) else model.score(X, y)
    )


@pytest.mark.parametrize(
    "template",
    [*BAGGED, fw.AdaBoostClassifier(), fw.AdaBoostRegressor(), fw.BoostingClassifier()],
    ids=repr,
)
def test_on_test_rows(template):
    model, y = fitted(template, 8)
    curve = learning_curve(
        model, ScoredRows.of(model, "test", LabelledRows.of(model, X[300:], y[300:]))
    )
    assert curve.counts == list(range(1, 9))
    for count in (1, 5, 8):
        if hasattr(model, "staged_predict_proba"):  # a shorter fit would scale its scores anew
            expected = brier_score_loss(y[300:], [*model.staged_predict_proba(X[300:])][count - 1])
        else:
            expected = score(fitted(template, count)[0], X[300:], y[300:])
        assert curve.scores[count - 1] == pytest.approx(expected)


@pytest.mark.parametrize("template", BAGGED, ids=repr)
def test_out_of_bag(template):
    model, y = fitted(template, 8, oob_score=True)
    curve = learning_curve(
        model, ScoredRows.out_of_bag(model, LabelledRows.of(model, X[:300], y[:300]))
    )
    for count in (1, 5, 8):
        shorter = fitted(template, count, oob_score=True)[0]
        expected = shorter.oob_score_
        if is_classifier(model):
            has_vote = ~np.isnan((votes := shorter.oob_decision_function_)[:, 0])
            expected = brier_score_loss(y[:300][has_vote], votes[has_vote])
        assert curve.scores[count - 1] == pytest.approx(expected)


def test_ferns_improve_up_to_their_score():
    model, y = fitted(fw.RandomFernsClassifier(n_tests=3), 200)
    curve = learning_curve(
        model, ScoredRows.of(model, "test", LabelledRows.of(model, X[300:], y[300:]))
    )
    assert curve.counts[0] == 1 and curve.counts[-1] == 200 and len(curve.counts) <= 60
    assert curve.scores[0] > curve.scores[-1] == pytest.approx(score(model, X[300:], y[300:]))


def test_several_targets_are_averaged():
    y = np.c_[AMOUNT, 1e200 * X[:, 3]]
    model = fw.RandomForestRegressor(5, random_state=0).fit(X[:300], y[:300])
    curve = learning_curve(
        model, ScoredRows.of(model, "test", LabelledRows.of(model, X[300:], y[300:]))
    )
    expected = r2_score(y[300:] / [1, 1e200], model.predict(X[300:]) / [1, 1e200])
    assert curve.scores[-1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("seed", "groups"), [(None, None), (np.random.RandomState(0), None), (0, np.arange(500) // 5)]
)
def test_any_bags_give_a_curve(seed, groups):
    model = fw.RandomForestRegressor(8, oob_score=True, random_state=seed)
    model.fit(X, AMOUNT, groups=groups)
    curve = learning_curve(model, ScoredRows.out_of_bag(model, LabelledRows.of(model, X, AMOUNT)))
    assert curve.scores[-1] == pytest.approx(model.oob_score_)
