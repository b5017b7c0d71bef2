"""scikit-learn's pipelines and wrappers around our models, in `evaluate` and `report`."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.inspection import partial_dependence as their_dependence
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fernwood as fw
from fernwood._report.dependence import partial_dependence
from fernwood._report.scored_rows import LabelledRows

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"age": RANDOM.uniform(18, 80, 600), "town": RANDOM.choice(list("abc"), 600)})
X.index = X.index[::-1] // 2
AMOUNT = (X["age"] / 20 + (X["town"] == "b") + RANDOM.normal(size=600)).rename("amount")
Y = pd.Series(np.where(AMOUNT > 4, "yes", "no"), X.index, name="ill")
OLD, NEW = slice(400), slice(400, None)


def forest():
    return fw.RandomForestClassifier(10, min_samples_leaf=5, random_state=0)


def pipeline(model):
    steps = (StandardScaler(), ["age"]), (OneHotEncoder(), ["town"])
    return make_pipeline(make_column_transformer(*steps), model)


def sections(page):
    return re.findall('<section id="(.*?)"', page.html)


@pytest.mark.parametrize(
    "wrapper",
    [
        pipeline(forest()),
        GridSearchCV(forest(), {"max_depth": [2, 4]}, cv=2),
        GridSearchCV(pipeline(forest()), {"randomforestclassifier__max_depth": [2]}, cv=2),
        CalibratedClassifierCV(forest(), cv=2),
        TunedThresholdClassifierCV(pipeline(forest()), cv=2),
        FixedThresholdClassifier(forest(), threshold=0.2),
        pipeline(OneVsRestClassifier(forest())),
        pipeline(StackingClassifier([("ours", forest())], cv=2)),
    ],
    ids=lambda one: type(one).__name__,
)
def test_the_scores_are_those_of_the_wrapper(wrapper):
    wrapper.fit(X[OLD], Y[OLD])
    scores, shares = fw.evaluate(wrapper, X[NEW], Y[NEW]), wrapper.predict_proba(X[NEW])[:, 1]
    assert scores["confusion"] == metrics.confusion_matrix(Y[NEW], wrapper.predict(X[NEW])).tolist()
    assert scores["roc_auc"] == pytest.approx(metrics.roc_auc_score(Y[NEW], shares))
    threshold = getattr(wrapper, "best_threshold_", getattr(wrapper, "threshold", None))
    assert (scores["positive"], scores["threshold"]) == ("yes", threshold)
    overruled = fw.evaluate(wrapper, X[NEW], Y[NEW], threshold=0.05)
    assert np.sum(overruled["confusion"], axis=0)[1] == np.sum(shares >= 0.05)


def test_the_page_has_the_columns_that_the_wrapper_takes():
    tuned = TunedThresholdClassifierCV(pipeline(forest()), cv=2).fit(X[OLD], Y[OLD])
    page = fw.report(tuned, X[OLD], Y[OLD], test=(X[NEW], Y[NEW]))
    found = " ".join(sections(page))
    assert found == "scores ranking thresholds errors importances dependence data"
    assert f"{tuned.score(X[NEW], Y[NEW]):.1%}" in page.html and "(in use)" in page.html
    assert "The mean prediction against town" in page.html
    assert "No rows were held out" in fw.report(tuned, X[OLD], Y[OLD]).html


def test_a_tuned_threshold_keeps_its_scorers_class():
    scoring = metrics.make_scorer(metrics.f1_score, pos_label="no")
    tuned = TunedThresholdClassifierCV(forest(), scoring=scoring, cv=2).fit(X[OLD], Y[OLD])
    scores = fw.evaluate(tuned, X[NEW], Y[NEW])
    (own,) = (row for row in scores["thresholds"] if row["threshold"] == tuned.best_threshold_)
    assert (scores["positive"], own["recall"]) == ("no", scores["classes"][0]["recall"])


def test_a_search_is_reported_as_its_best_model():
    search = GridSearchCV(forest(), {"max_depth": [3]}, cv=2).fit(X[OLD], Y[OLD])
    page = fw.report(search, test=(X[NEW], Y[NEW]))
    assert {"curve", "tree"} < set(sections(page)) and "max_depth=3" in page.html


def test_a_pipeline_of_documents_with_our_threshold():
    texts = [f"{town}town {'old' if age > 55 else 'young'}" for age, town in X.to_numpy()]
    model = make_pipeline(CountVectorizer(), forest()).fit(texts[OLD], Y[OLD])
    model[-1].set_threshold(0.15)
    scores = fw.evaluate(model, texts[NEW], Y[NEW])
    assert (scores["threshold"], scores["accuracy"]) == (0.15, model.score(texts[NEW], Y[NEW]))
    page = fw.report(model, texts[OLD], Y[OLD], test=(texts[NEW], Y[NEW]))
    assert sections(page) == ["scores", "ranking", "thresholds", "errors"]


def test_regressors():
    tree = fw.DecisionTreeRegressor(max_depth=3)
    model = TransformedTargetRegressor(tree, transformer=StandardScaler()).fit(X[OLD], AMOUNT[OLD])
    assert fw.evaluate(model, X, AMOUNT)["r2"] == pytest.approx(model.score(X, AMOUNT))
    assert "dependence" in sections(fw.report(model, test=(X[NEW], AMOUNT[NEW])))
    both = np.c_[AMOUNT, X["age"]]
    model = pipeline(MultiOutputRegressor(tree)).fit(X, both)
    found = [one["r2"] for one in fw.evaluate(model, X, both)["outputs"]]
    assert np.mean(found) == pytest.approx(model.score(X, both))


def test_what_is_refused():
    with pytest.raises(NotFittedError):
        fw.evaluate(pipeline(forest()), X, Y)
    with pytest.raises(TypeError, match="Expected a Fernwood model of tables"):
        fw.evaluate(pipeline(LogisticRegression()).fit(X, Y), X, Y)
    with pytest.raises(TypeError, match="gives no probabilities"):
        fw.evaluate(VotingClassifier([("ours", forest())]).fit(X, Y), X, Y)


@pytest.mark.parametrize("column", [0, 1])
def test_partial_dependence_is_scikit_learns(column):
    model, table = forest().fit(X, Y), X[NEW].reset_index(drop=True)
    found = partial_dependence(model, LabelledRows.of(model, X[NEW], Y[NEW]), column)
    values = np.array(list("abc"), object)[found.values.astype(int)] if column else found.values
    theirs = their_dependence(
        model, table, [column], custom_values={column: values}, method="brute"
    )
    np.testing.assert_allclose(found.means[:, 1], theirs["average"][0])
    assert len(values) == (3 if column else 20)
