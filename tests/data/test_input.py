"""Frames, categories, and input that is wrong."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import fernwood as fw

COLOURS = ["red", "green", "blue", None, "grey", "red", "green", "blue"]
IS_LIKED = [1, 0, 1, 1, 0, 1, 0, 1]
FRAMES = {
    "pandas text": pd.DataFrame({"colour": COLOURS}),
    "pandas object": pd.DataFrame({"colour": pd.Series(COLOURS, dtype=object)}),
    "pandas string": pd.DataFrame({"colour": pd.Series(COLOURS, dtype="string")}),
    "pandas category": pd.DataFrame(
        {"colour": pd.Categorical(COLOURS, ["unused", "red", "grey", "green", "blue"])}
    ),
    "polars text": pl.DataFrame({"colour": COLOURS}),
    "polars category": pl.DataFrame({"colour": COLOURS}, {"colour": pl.Categorical}),
    "polars enum": pl.DataFrame(
        {"colour": COLOURS}, {"colour": pl.Enum(["red", "grey", "green", "blue"])}
    ),
    "arrow": pa.table({"colour": COLOURS}),
}


@pytest.mark.parametrize("trained_on", FRAMES)
def test_categories_are_matched_by_value_across_libraries(trained_on):
    stump = fw.DecisionTreeClassifier(max_depth=1).fit(FRAMES[trained_on], IS_LIKED)
    for frame in FRAMES.values():
        assert stump.predict(frame).tolist() == IS_LIKED


@pytest.mark.parametrize(
    "choice", [["code"], [1], [-1], [False, True], np.array([False, True]), {1}]
)
def test_numbers_can_be_named_as_categories(choice):
    X = pd.DataFrame({"constant": 0.5, "code": [10, 20, 30, 40]})
    stump = fw.DecisionTreeClassifier(max_depth=1, categorical_features=choice)
    assert stump.fit(X, [0, 1, 0, 1]).predict(X.astype(float)).tolist() == [0, 1, 0, 1]


def test_a_list_of_rows_may_mix_text_and_numbers():
    rows = [["a", 1.0], ["b", np.nan], ["a", 3.0], [None, None]]
    tree = fw.DecisionTreeClassifier(categorical_features=[0]).fit(rows, [0, 1, 2, 3])
    assert tree.predict(rows).tolist() == [0, 1, 2, 3]


def test_an_unseen_category_is_counted_and_goes_where_missing_values_go():
    stump = fw.DecisionTreeClassifier(max_depth=1)
    for missing_label in (0, 1):
        stump.fit(pd.DataFrame({"c": ["a", "a", "b", None]}), [0, 0, 1, missing_label])
        with pytest.warns(UserWarning, match="'c' .* did not see, in 2 of 3 rows"):
            predicted = stump.predict(pd.DataFrame({"c": ["z", None, "y"]}))
        assert predicted.tolist() == [missing_label] * 3


def test_nullable_columns_dates_and_intervals():
    days = pd.date_range("2024-01-01", periods=4, tz="Europe/Paris")
    for column in [
        pd.array([1, 2, None, 4], "Int64"),
        pd.array([True, True, None, False], "boolean"),
        pd.Series([1, 2.5, None, 4], dtype=object),
        days.where([True, True, False, True]),
        days.date,
        days - days[0],
        pd.cut([1, 1, 5, 9], 3),
    ]:
        X = pd.DataFrame({"x": column})
        assert fw.DecisionTreeClassifier().fit(X, [0, 0, 1, 2]).predict(X).tolist() == [0, 0, 1, 2]


def test_dates_mean_the_same_in_any_unit_and_library():
    X = pd.DataFrame({"day": pd.to_datetime(["2024-01-01", "2024-03-01"]).as_unit("ns")})
    tree = fw.DecisionTreeClassifier().fit(X, ["winter", "spring"])
    days = pl.DataFrame({"day": [datetime.date(2024, 1, 30), datetime.date(2024, 2, 1)]})
    assert tree.predict(days).tolist() == ["winter", "spring"]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"a": ["1", "x"], "b": [1, 2]}), "'a' holds text, but held numbers"),
        (pd.DataFrame({"a": pd.to_datetime([0, 1]), "b": [1, 2]}), "'a' holds dates"),
        (pd.DataFrame({"a": [1, 2], "b": [1, np.inf]}), "infinity, in row 1 of column 'b'"),
        (pd.DataFrame({"b": [1, 2], "a": [1, 2]}), "same order"),
        (pd.DataFrame({"a": [], "c": []}), "should match"),
        ({"a": 1}, "no 'b'"),
        ({"a": [1, 2], "b": [1]}, "same length"),
        ({"a": [1, 2], "b": 1}, "same length"),
    ],
)
def test_a_table_that_does_not_suit_the_model(X, message):
    tree = fw.DecisionTreeClassifier().fit(pd.DataFrame({"a": [1, 2], "b": [1, 2]}), [0, 1])
    with pytest.raises(ValueError, match=message):
        tree.predict(X)


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"max_depth": 0}, {}, "'max_depth' .* whole number from 1 up, or None; got 0"),
        ({"criterion": "mse"}, {}, "one of 'gini', 'entropy', 'log_loss'"),
        ({"ccp_alpha": np.nan}, {}, "ccp_alpha"),
        ({"bootstrap": False, "oob_score": True}, {}, "oob_score needs bootstrap"),
        ({"categorical_features": ["nope"]}, {}, "'nope', which is not a column"),
        ({"categorical_features": [True, False]}, {}, "2 flags, but X has 1"),
        ({"class_weight": {0: -1, 1: 1}}, {}, "class_weight"),
        ({"class_weight": {0: 1e295, 1: 1}}, {}, "a weight passes"),
        ({}, {"X": [["a"], ["b"]]}, "categorical_features"),
        ({}, {"X": pd.DataFrame({"x": [1, "?"]})}, r"'x' mixes numbers with .* '\?'"),
        ({}, {"X": sparse.eye(2) * np.inf}, "infinit"),
        ({}, {"X": {"x": [1, 2]}}, "train on a data frame"),
        ({}, {"X": pl.LazyFrame({"x": [1, 2]})}, "collect"),
        ({}, {"y": ["a", None]}, "y has missing values"),
        ({}, {"y": pd.Series(["a", None])}, "missing values|NaN"),
        ({}, {"y": ["a", np.nan]}, "missing values|NaN"),
        ({}, {"y": ["a", 1]}, "all text or all numbers"),
        ({}, {"y": [0.5, 1.5]}, "Unknown label type"),
        ({}, {"sample_weight": [1, -1]}, "negative"),
        ({}, {"sample_weight": [0, 0]}, "weight of zero"),
        ({}, {"groups": [1]}, "groups has shape"),
        ({}, {"groups": [1, None]}, "groups has a missing value"),
    ],
)
def test_a_bad_fit_is_explained_and_loses_nothing(parameters, arguments, message):
    forest = fw.RandomForestClassifier(9, random_state=0).fit(np.eye(3), [5, 6, 7])
    before = forest.predict_proba(np.eye(3))
    with pytest.raises((ValueError, TypeError), match=message):
        forest.set_params(**parameters).fit(**{"X": [[0], [1]], "y": [0, 1]} | arguments)
    assert forest.classes_.tolist() == [5, 6, 7]
    assert np.array_equal(forest.predict_proba(np.eye(3)), before)


def test_a_new_fit_forgets_the_old_one():
    forest = fw.RandomForestClassifier(oob_score=True, random_state=0)
    forest.fit(FRAMES["pandas text"], IS_LIKED).set_params(oob_score=False).fit([[0], [1]], [0, 1])
    assert not hasattr(forest, "oob_score_")
    assert not hasattr(forest, "feature_names_in_")


def test_each_output_keeps_its_kind_of_label():
    y = pd.DataFrame({"count": [3, 4], "flag": [True, False], "word": ["a", "b"]})
    tree = fw.DecisionTreeClassifier().fit([[0], [1]], y)
    assert repr(tree.predict([[0]]).tolist()) == "[[3, True, 'a']]"
    report = fw.evaluate(tree, [[0], [1]], y[["word", "count", "flag"]])
    assert [output["accuracy"] for output in report["outputs"]] == [1, 1, 1]


def test_an_array_of_dates_is_dates_in_any_unit():
    days = np.array([["2024-01-01"], ["2024-03-01"]], "datetime64[D]")
    tree = fw.DecisionTreeClassifier().fit(days, [0, 1])
    assert tree.predict(days.astype("datetime64[ns]")).tolist() == [0, 1]
