"""A column of noise with many values does not lead the columns that a report lists."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fernwood as fw
from fernwood._report.importances import best_importances
from fernwood._report.scored_rows import LabelledRows

_RNG = np.random.default_rng(0)
X = pd.DataFrame({"noise": _RNG.random(4000), "flag": _RNG.integers(2, size=4000)})
Y = np.where(_RNG.random(4000) < 0.7, X["flag"], 1 - X["flag"])


@pytest.mark.parametrize(
    ("model", "measure"),
    [
        (fw.RandomForestClassifier(20, oob_score=True), "oob_importance"),
        (fw.BaggingRegressor(n_estimators=20, oob_score=True), "oob_importance"),
        (fw.RandomForestClassifier(20), "significant_importance"),
        (fw.ExtraTreesRegressor(20), "significant_importance"),
        (fw.DecisionTreeClassifier(), "significant_importance"),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore:.* in every member's sample")
def test_describe_ranks_the_real_column_first(model, measure):
    described = fw.describe(model.set_params(random_state=0).fit(X, Y))
    noise, flag = described["columns"]
    assert noise["importance"] > 0.7
    assert abs(noise[measure]) < 0.2 * flag[measure]
    assert str(described).index("flag") < str(described).index("noise")


def test_out_of_bag_importances_can_be_left_out():
    forest = fw.RandomForestClassifier(40, oob_score=True, oob_importance=False).fit(X, Y)
    assert not hasattr(forest, "oob_importances_")


@pytest.mark.parametrize("form", [lambda frame: frame, pl.from_pandas, pd.DataFrame.to_numpy])
@pytest.mark.parametrize(
    "model",
    [fw.RandomForestRegressor(20), fw.BoostingClassifier(), fw.RandomFernsClassifier()],
    ids=repr,
)
def test_test_rows_are_shuffled_for_any_model(model, form):
    training, test = X[:2000], X[2000:].sample(frac=1, random_state=0)
    model.set_params(random_state=0).fit(form(training), Y[:2000])
    found = best_importances(model, LabelledRows.of(model, form(test), Y[test.index]))
    assert found.measure == "test" and abs(found.values[0]) < 0.3 * found.values[1]


def test_the_page_says_which_rows_were_shuffled():
    model = fw.DecisionTreeClassifier().fit(X[:2000], Y[:2000])
    assert "Importances <small>on test rows" in fw.report(model, test=(X[2000:], Y[2000:])).html
