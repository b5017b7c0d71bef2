"""What is said and drawn of the four estimators of gradient boosting."""

import re

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_array_equal
from support.mixed_tables import MODELS, TARGETS, X_NEW, X, fitted

import fernwood as fw
from fernwood._estimator import model_of

matplotlib.use("agg")
pytestmark = pytest.mark.parametrize(
    "name", ["gradient flag", "gradient amount", "gradient count", "histogram grade"]
)


def test_the_description_has_the_own_columns_and_any_held_out_score(name):
    model = fitted(name)
    facts, score = fw.describe(model), getattr(model, "held_out_score_", None)
    assert [one["name"] for one in facts["columns"]] == list(X)
    assert [one["importance"] for one in facts["columns"]] == model.feature_importances_.tolist()
    assert facts["held_out_score"] == score
    assert ("Held-out score" in str(facts)) == (score is not None)


def test_the_report_says_which_scores_to_trust(name):
    model, y = fitted(name), TARGETS[MODELS[name][1]]
    html, holds_out = fw.report(model, X, y).html, hasattr(model, "held_out_score_")
    sections = re.findall('<section id="(.*?)"', html)
    assert sections[-6:] == ["errors", "curve", "importances", "dependence", "tree", "data"]
    assert ("ranking" in sections) == hasattr(model, "classes_")
    has_own = bool(re.search(r"On [\d,]* ?held-out rows", html))
    assert has_own == holds_out
    assert has_own != ("No rows were held out" in html)
    assert "share of the fall in loss" in html
    scores = fw.evaluate(model, X, y)
    assert scores.get("accuracy", scores.get("r2")) == pytest.approx(model.score(X, y))


def test_plots(name):
    model = fitted(name)
    errors = fw.plot.error_curve(model, X, TARGETS[MODELS[name][1]]).lines[0].get_ydata()
    assert len(errors) == fw.describe(model)["n_rounds"] and errors[-1] < errors[0]
    assert {one.get_text() for one in fw.plot.importances(model).get_yticklabels()} == set(X)
    texts = [one.get_text() for one in fw.plot.tree(model, max_depth=None).texts]
    pyplot.close("all")
    assert any(re.match("(colour|town) is ", text) for text in texts)
    assert not any(re.match("(colour|town) [<>]", text) for text in texts)


def test_the_tree_that_is_shown_sends_rows_where_the_first_does(name):
    model = model_of(fitted(name))
    matrix = model.extended(X_NEW)
    assert np.isnan(matrix[:, 1:3]).any(axis=0).all()
    expected = model.tree_ensemble().leaves(matrix)[:, :1]
    assert_array_equal(model.trees_to_show().leaves(matrix), expected)
