"""A classifier's scores against scikit-learn's, and a regressor's intervals."""

import json

import numpy as np
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier

import fernwood as fw

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(1500, 3))
AMOUNT = X[:, 0] + RANDOM.normal(0, 1.5, 1500)
TWO, THREE = np.where(AMOUNT > 2.2, "fraud", "legit"), np.digitize(AMOUNT, [0, 2.2])
OLD, SPARE, NEW = slice(500), slice(500, 1000), slice(1000, None)


def forest(y):
    settings = {"min_samples_leaf": 8, "oob_score": True, "random_state": 0}
    return fw.RandomForestClassifier(30, **settings).fit(X[OLD], y[OLD])


def expected(model, y, column):
    shares, predicted = model.predict_proba(X[NEW]), model.predict(X[NEW])
    is_class = y[:, None] == model.classes_
    return {
        "roc_auc": metrics.roc_auc_score(is_class[:, column], shares[:, column]),
        "average_precision": metrics.average_precision_score(
            is_class[:, column], shares[:, column]
        ),
        "log_loss": metrics.log_loss(y, shares),
        "brier": metrics.brier_score_loss(y, shares),
        "accuracy": metrics.accuracy_score(y, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted),
    }


@pytest.mark.parametrize(("y", "column"), [(TWO, 0), (THREE, slice(None))])
@pytest.mark.parametrize("has_ties", [False, True])
def test_measures_beside_a_constant_guess(y, column, has_ties):
    tree = fw.DecisionTreeClassifier(max_depth=3).fit(X[OLD], y[OLD]).calibrate(X[SPARE], y[SPARE])
    model = tree if has_ties else forest(y).calibrate().set_threshold("f1")
    scores = json.loads(json.dumps(fw.evaluate(model, X[NEW], y[NEW]), allow_nan=False))
    wanted = expected(model, y[NEW], column)
    assert {key: scores[key] for key in wanted} == pytest.approx(wanted)
    guess = DummyClassifier().fit(X[NEW], y[NEW])
    assert scores["constant_guess"] == pytest.approx(expected(guess, y[NEW], column))


def test_a_rare_class_is_shown_to_be_ranked_and_each_threshold_does_what_is_listed():
    scores = fw.evaluate(model := forest(TWO), X[NEW], TWO[NEW])
    assert "The positive class is 'fraud'" in str(scores) and "To find more" in str(scores)
    assert len(scores["thresholds"]) >= 4
    for row in scores["thresholds"]:
        overruled = fw.evaluate(model, X[NEW], TWO[NEW], threshold=row["threshold"])
        flags = model.predict_proba(X[NEW])[:, 0] >= row["threshold"]
        figures = metrics.precision_recall_fscore_support(TWO[NEW] == "fraud", flags)
        assert [*row.values()][1:] == pytest.approx(
            [flags.mean(), *(one[1] for one in figures[:3])]
        )
        assert overruled["classes"][0]["recall"] == row["recall"]
        assert "To find more" not in str(overruled)
    assert model.threshold_ is None


def test_another_positive_class():
    model = forest(TWO)
    scores = fw.evaluate(model, X[NEW], TWO[NEW], positive="legit")
    assert scores["average_precision"] == pytest.approx(
        expected(model, TWO[NEW], 1)["average_precision"]
    )
    with pytest.raises(ValueError, match="threshold is for the class 'fraud'"):
        fw.evaluate(model.set_threshold(0.2), X[NEW], TWO[NEW], positive="legit")


def test_rows_of_one_class_and_very_many_classes_have_no_ranking():
    scores = fw.evaluate(forest(TWO), X[:5], ["legit"] * 5)
    assert scores["roc_auc"] is scores["constant_guess"]["roc_auc"] is None
    assert scores["thresholds"] == [] and "ROC" not in str(scores)
    y = np.arange(1500) % 40
    scores = fw.evaluate(model := forest(y), X[NEW], y[NEW])
    assert scores["roc_auc"] is None
    assert scores["brier"] == pytest.approx(
        metrics.brier_score_loss(y[NEW], model.predict_proba(X[NEW]))
    )


def test_rows_that_chose_are_pointed_out():
    model = forest(TWO).calibrate().set_threshold("f1", X[SPARE], TWO[SPARE])
    with pytest.warns(UserWarning, match="chose the model's threshold"):
        fw.evaluate(model, X[SPARE], TWO[SPARE])
    with pytest.warns(UserWarning, match="chose the model's calibration"):
        fw.evaluate(model, X[OLD], TWO[OLD])
    assert "chose the model's threshold" in fw.report(model, test=(X[SPARE], TWO[SPARE])).html
    assert "was fitted on these test rows" in fw.report(model, test=(X[OLD], TWO[OLD])).html


def test_validation_rows_that_chose_are_pointed_out():
    model = fw.GradientBoostingClassifier(n_members=1, random_state=0)
    model.fit(X[OLD], TWO[OLD], X_val=X[SPARE], y_val=TWO[SPARE]).set_threshold("f1")
    with pytest.warns(UserWarning, match="chose the model's threshold"):
        fw.evaluate(model, X[SPARE], TWO[SPARE])


def test_the_description_says_what_was_chosen_and_on_which_rows():
    facts = fw.describe(forest(TWO).calibrate().set_threshold("cost=5", X[SPARE], TWO[SPARE]))
    assert (facts["positive"], facts["goal"]) == ("fraud", "cost=5")
    assert facts["calibrated_on"] == {"source": "out-of-bag", "n_rows": 500}
    assert f"{facts['threshold']}, chosen for cost=5 on 500 given rows" in str(facts)


def test_intervals():
    model = fw.RandomForestRegressor(20, quantiles=True, random_state=0).fit(X[OLD], AMOUNT[OLD])
    scores, y = fw.evaluate(model, X[NEW], AMOUNT[NEW], interval=0.8), AMOUNT[NEW]
    low, high = model.predict_interval(X[NEW], 0.8).T
    assert scores["coverage"] == np.mean((low <= y) & (y <= high)) and "Coverage" in str(scores)
    assert scores["mean_width"] == pytest.approx(np.mean(high - low))
    with pytest.raises(ValueError, match="gives no intervals"):
        fw.evaluate(forest(TWO), X, TWO, interval=0.8)
    with pytest.raises(ValueError, match="need a classifier"):
        fw.evaluate(model, X, AMOUNT, threshold=0.8)
