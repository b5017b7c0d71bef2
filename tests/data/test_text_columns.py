"""Numbers and dates in columns of text; records; empty batches."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fernwood as fw

STEPS = np.random.default_rng(0).permutation(100)
DAYS = np.datetime64("2020-01-01") + STEPS
SECONDS = DAYS.astype("datetime64[s]").astype(float)
TABLES = {
    "pandas": lambda cells: pd.DataFrame({"x": cells}),
    "polars": lambda cells: pl.DataFrame({"x": cells}),
    "arrow": lambda cells: pa.table({"x": cells}),
    "objects": lambda cells: np.array(cells, object)[:, None],
}


def tree_on(X, **parameters):
    return fw.DecisionTreeRegressor(**parameters).fit(X, np.arange(len(X)))


def kind_in(X, **parameters):
    return fw.describe(tree_on(X, **parameters))["columns"][0]["kind"]


@pytest.mark.parametrize("library", TABLES)
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([f"{step / 8}" for step in STEPS], STEPS / 8),
        ([f"${step * 100:,.2f}" for step in STEPS], STEPS * 100),
        ([f"{step},5" for step in STEPS], STEPS + 0.5),
        ([str(day) for day in DAYS], SECONDS),
        ([f"{day}T02:00:00+02:00" for day in DAYS], SECONDS),
    ],
    ids=["plain", "money", "comma", "day", "moment"],
)
def test_text_is_read_as_the_values_that_it_spells(library, cells, expected):
    X = TABLES[library]([*cells, " ", "?", None])
    tree = pickle.loads(pickle.dumps(tree_on(X)))
    found = fw.export.to_matrix(tree, X)[:, 0]
    np.testing.assert_array_equal(found, [*expected, np.nan, np.nan, np.nan])
    assert tree.predict(X[:1]).tolist() == [0]


@pytest.mark.parametrize(
    "cells",
    [
        pd.Categorical(["1", "2", "3"]),
        ["02134", "10001", "94110"],
        ["12345678901234567890", "12345678901234567891"],
        ["0", "1", "2", "3+"],
        ["1", "2", "3", "unknown"],
        ["1 GB", "2 GB", "512 MB"],
        ["NA", "NA"],
        [*map(str, range(300)), "V57", "E888"],
    ],
)
def test_codes_stay_codes(cells):
    assert kind_in(pd.DataFrame({"x": cells})) == "category"


def test_a_stray_word_among_many_numbers_is_named():
    X = pd.DataFrame({"x": [*map(str, STEPS), "oops"]})
    with pytest.raises(ValueError, match=r"'oops' in column 'x'.*categorical_features"):
        tree_on(X)
    assert kind_in(X, categorical_features=["x"]) == "category"
    with pytest.warns(UserWarning, match="not numbers; these count as missing"):
        assert np.isnan(fw.export.to_matrix(tree_on(X[:100]), X)[100, 0])


def test_numbers_mixed_with_their_text_are_numbers():
    X = pd.DataFrame({"x": [1.5, "2.5", " ", 4]})
    np.testing.assert_array_equal(fw.export.to_matrix(tree_on(X), X)[:, 0], [1.5, 2.5, np.nan, 4])


def test_a_model_that_learned_text_as_categories_keeps_them():
    X = pd.DataFrame({"x": ["1", "10", "2"]})
    state = tree_on(X.astype("category")).__getstate__()
    del state["learned"]["schema"]["notation"]
    older = fw.DecisionTreeRegressor()
    older.__setstate__(state)
    assert older.predict(X).tolist() == [0, 1, 2]


@pytest.mark.parametrize("kind", ["timestamp[ns]", "duration[ns]", "int64", "uint64"])
def test_arrow_columns_of_64_bits(kind):
    values = [1_700_000_000_123_456_789 + 10**15 * row for row in range(3)]
    X = pa.table({"x": pa.array([*values, None], pa.type_for_alias(kind)), "site": list("aaaa")})
    tree = tree_on(X)
    for table in (X, X.to_pandas(types_mapper=pd.ArrowDtype), pl.from_arrow(X)):
        assert tree.predict(table).tolist() == [0, 1, 2, 3]


SHOP = pd.DataFrame({"size": STEPS / 10, "colour": ["red", "blue"] * 50, "day": DAYS})
ENCODED = make_column_transformer((OneHotEncoder(), ["colour"]), ("passthrough", ["size"]))
MODELS = [
    fw.DecisionTreeClassifier(),
    fw.DecisionTreeRegressor(),
    fw.RandomForestClassifier(3),
    fw.ExtraTreesRegressor(3, quantiles=True),
    fw.BaggingClassifier(n_estimators=3),
    fw.BaggingClassifier(make_pipeline(ENCODED, LogisticRegression()), 3),
    fw.BaggingRegressor(make_pipeline(ENCODED, LinearRegression()), 3),
    fw.RandomFernsClassifier(),
    fw.BoostingClassifier(n_estimators=3),
    fw.BoostingClassifier(estimator=fw.learners.RandomCircles(), n_estimators=3),
    fw.AdaBoostClassifier(make_pipeline(ENCODED, LogisticRegression()), n_estimators=3),
    fw.AdaBoostRegressor(n_estimators=3),
    fw.AdaBoostRegressor(make_pipeline(ENCODED, LinearRegression()), n_estimators=3),
    fw.RANSACRegressor(),
    fw.RANSACRegressor(make_pipeline(ENCODED, LinearRegression()), min_samples=30),
]
METHODS = "predict predict_proba predict_log_proba decision_function apply decision_path "
METHODS += "predict_quantiles predict_interval staged_predict staged_predict_proba "
METHODS += "staged_decision_function"


def answers(model, method, X):
    found = getattr(model, method)(X)
    if method == "decision_path":
        return (found[0] if isinstance(found, tuple) else found).toarray()
    return list(found)[-1] if method.startswith("staged") else found


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_every_method_takes_records_and_an_empty_batch(model):
    is_linear = isinstance(model, fw.RANSACRegressor) and model.estimator is None
    X = SHOP.drop(columns="colour") if is_linear else SHOP
    y = STEPS + 30 * np.sin(np.arange(100))
    model.set_params(random_state=0).fit(X, y > 50 if is_classifier(model) else y)
    some = X[:3].assign(extra=1).iloc[:, ::-1]
    for method in filter(lambda name: hasattr(model, name), METHODS.split()):
        expected = answers(model, method, X[:3])
        for orient in ("records", "list", "series", "dict"):
            np.testing.assert_array_equal(answers(model, method, some.to_dict(orient)), expected)
        np.testing.assert_allclose(answers(model, method, some.iloc[0].to_dict()), expected[:1])
        for empty in (X[:0], [], some[:0].to_dict("list"), pa.table(X[:0])):
            found = answers(model, method, empty)
            assert (found.shape, found.dtype) == ((0, *expected.shape[1:]), expected.dtype), method


def test_a_record_may_hold_text_and_any_kind_of_date():
    tree = fw.DecisionTreeRegressor().fit(SHOP, STEPS)
    noon = datetime.datetime(2020, 1, 2, 12, tzinfo=datetime.timezone(datetime.timedelta(hours=12)))
    days = ["2020-01-02", datetime.date(2020, 1, 2), np.datetime64("2020-01-02", "ns"), noon]
    for day in days:
        records = [{"size": "1.5", "colour": "red", "day": day}, {"size": ""}, {"size": 2}]
        expected = [[1.5, 1, SECONDS.min() + 86_400], [np.nan] * 3, [2, np.nan, np.nan]]
        np.testing.assert_array_equal(fw.export.to_matrix(tree, records), expected)


def test_an_empty_array_gives_no_predictions():
    forest = fw.RandomForestClassifier(3).fit(np.eye(3), ["a", "b", "c"])
    assert forest.predict_proba(np.empty((0, 3))).shape == (0, 3)
    with pytest.raises(ValueError, match="3 features"):
        forest.predict(np.empty((0, 2)))
