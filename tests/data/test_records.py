"""A record, or a frame of one row, gets exactly what its row gets in a batch."""

import datetime
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression

import fernwood as fw
from fernwood._data.few_rows import MOST_ROWS
from fernwood._data.schema import Schema
from fernwood._report.scored_rows import LabelledRows

pytestmark = pytest.mark.filterwarnings("ignore:Column .* count as missing")
SECRET = "s3cret"


def visits(n_rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"age": random.integers(18, 90, n_rows), "dose": random.random(n_rows)})
    table["home town"] = random.choice(["Oslo", "Rome", "Lima", f"new{seed}"], n_rows)
    table["ward"] = pd.Categorical(random.integers(0, 5 + seed, n_rows))
    table["day"] = pd.to_datetime(random.integers(16e17, 17e17, n_rows), utc=True)
    table["insured"] = random.random(n_rows) < 0.5
    y = (
        table["age"] / 50
        + table["dose"]
        + (table["home town"] == "Rome")
        + table["day"].dt.year / 2
    )
    for name in ("dose", "home town", "ward", "day"):
        table[name] = table[name].mask(random.random(n_rows) < 0.15)
    return table, y - y.median()


@pytest.mark.parametrize(
    "model",
    [
        fw.DecisionTreeClassifier(),
        fw.RandomForestClassifier(9),
        fw.RandomForestRegressor(30, quantiles=True),
        fw.GradientBoostingClassifier(n_estimators=20),
        fw.GradientBoostingRegressor(n_estimators=20, quantiles=True),
        fw.HistGradientBoostingClassifier(max_iter=600, max_leaf_nodes=4),
        fw.BaggingClassifier(fw.RandomForestClassifier(2), 3, max_features=0.7),
        fw.BoostingClassifier(n_estimators=9),
        fw.RandomFernsClassifier(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_form_of_a_row_gets_the_answer_of_the_batch(model):
    (X, y), (new, _) = visits(200, 0), visits(2 * MOST_ROWS, 1)
    model.set_params(random_state=0, n_jobs=1).fit(
        X, y > 0 if hasattr(model, "predict_proba") else y
    )
    records = new.to_dict("records")
    for name in ("predict", "predict_proba", "predict_interval", "decision_function", "apply"):
        if (method := getattr(model, name, None)) is None:
            continue
        expected = method(new).tolist()
        assert [method(record).tolist()[0] for record in records] == expected
        assert [method(new[row : row + 1]).tolist()[0] for row in range(4)] == expected[:4]
        assert method(records).tolist() == method(new.to_dict("list")).tolist() == expected
        assert method(records[:5]).tolist() == method(new[:5].to_dict("list")).tolist()
        assert method(records[:5]).tolist() == expected[:5]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_short_frames_of_each_library_are_encoded_as_long_ones(library):
    (schema, _), (new, _) = Schema.learn(visits(200, 0)[0], None), visits(2 * MOST_ROWS, 1)
    frame = library(new)
    rows = [schema.encode(frame[row : row + 1]) for row in range(len(new))]
    np.testing.assert_array_equal(np.concatenate(rows), schema.encode(frame))


MOMENT = datetime.datetime(2300, 1, 2, 3, 4, 5, 678901)
CELLS = [
    *(None, np.nan, pd.NA, pd.NaT, np.inf, -np.inf, True, np.True_, 7, 7.0, -999, 2**70, 10**400),
    *(np.int8(7), np.float32(0.1), Decimal(7), 1j, b"7", np.str_("a"), datetime.timedelta(1)),
    *("a", "7", "07", " 7.5 ", "1.234", "1,5", "1e3", "1_0", "", "NA", "none", "-999", "true"),
    *("3 kg", "inf", "2024-01-31", "2024-01-31T09:30Z", "2024-02-30", "31.01.2024", "0000-01-01"),
    *(MOMENT, MOMENT.date(), np.datetime64(MOMENT), pd.Timestamp("2024-01-31 09:30:00.123456789")),
    MOMENT.replace(tzinfo=datetime.timezone(datetime.timedelta(hours=-5))),
]


@pytest.mark.parametrize("notation", [{}, {"decimal": ",", "missing": ["none", "-999"]}])
@pytest.mark.parametrize(
    ("kind", "categories"),
    [("number", []), ("date", []), ("category", ["7", "a", "true"]), ("category", [1, 7, 7.5])],
)
def test_a_lone_cell_is_read_as_in_a_long_column(kind, categories, notation):
    schema = Schema(["x"], [kind], [categories], notation=notation)

    def outcome(X):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                return repr(schema.encode(X)[0, 0]), len(caught)
            except (ValueError, TypeError) as error:
                return type(error)

    for cell in CELLS:
        assert outcome({"x": cell}) == outcome({"x": [cell] * (MOST_ROWS + 1)}), cell


def test_a_long_code_beside_floats_is_not_rounded():
    X = pd.DataFrame({"code": [2**60, 2**60 + 1], "x": 0.5})
    tree = fw.DecisionTreeClassifier(categorical_features=["code"]).fit(X, [0, 1])
    assert tree.predict(X).tolist() == [0, 1]


def test_threads_can_share_a_model():
    X, y = visits(200, 0)
    forest = fw.RandomForestRegressor(30, random_state=0).fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(forest.predict, X.to_dict("records") * 5))
    assert np.concatenate(found).tolist() == forest.predict(X).tolist() * 5


@pytest.mark.parametrize("n_rows", [1, 40])
@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_columns_are_found_by_name(library, n_rows):
    X, y = visits(200, 0)
    X = X[["age", "insured"]].assign(**{"home town": X["age"] % 7})
    other = X[:n_rows].rename(columns={"age": " AGE", "home town": "home_town"})
    other = other.assign(id="x").iloc[:, ::-1]
    for model in (fw.RandomForestClassifier(9), fw.BaggingClassifier(LogisticRegression(), 2)):
        expected = model.fit(X, y > 0).predict_proba(X[:n_rows])
        for form in (library(other), other.to_dict("records"), other.to_dict("list")):
            np.testing.assert_allclose(model.predict_proba(form), expected, rtol=1e-12)


def test_further_columns_do_not_disturb_importances():
    X, y = visits(200, 0)
    forest, wider = (
        fw.RandomForestRegressor(9, random_state=0).fit(X, y),
        X.assign(id=0).iloc[:, ::-1],
    )
    expected = LabelledRows.of(forest, X, y).table
    pd.testing.assert_frame_equal(LabelledRows.of(forest, wider, y).table, expected)
    assert fw.evaluate(forest, wider, y) == fw.evaluate(forest, X, y)


def test_a_name_that_is_in_doubt_is_not_guessed():
    tree = fw.DecisionTreeClassifier().fit(pd.DataFrame({"ab": [1, 2], "AB": [3, 4]}), [0, 1])
    for record in ({"ab": 1}, {"Ab": 1}, {"ab": 1, "Ab": 1, "aB": 1}):
        with pytest.raises(ValueError, match="X has no"):
            tree.predict(record)
        with pytest.raises(ValueError, match="should match"):
            tree.predict(pd.DataFrame([record]))


def test_each_record_may_spell_a_name_in_its_own_way():
    tree = fw.DecisionTreeClassifier().fit(pd.DataFrame({"age": [1, 2, None]}), [0, 1, 2])
    assert tree.predict([{"age": 1}, {"Age": 2}, {}]).tolist() == [0, 1, 2]


@pytest.mark.parametrize("name", ["number", "weight", "text", "date", "category"])
@pytest.mark.parametrize(
    "cell",
    [
        SECRET,
        f"12 {SECRET[2:]}",
        "31337,337",
        "31/12/31337",
        [SECRET],
        {SECRET: 1},
        SECRET.encode(),
    ],
)
def test_no_message_echoes_a_value(name, cell):
    numbers = np.arange(30)
    X = pd.DataFrame({"number": numbers, "weight": [f"{one} kg" for one in numbers]})
    X["text"], X["date"], X["category"] = numbers.astype(str), pd.to_datetime(numbers), "a"
    tree, good = fw.DecisionTreeRegressor().fit(X, numbers), X.to_dict("records")[0]
    bad = good | {name: cell}
    rows = [good, good | {name: "1.5 kg" if name == "weight" else good[name]}, bad]
    for form in (bad, rows, pd.DataFrame([bad]), pd.DataFrame(rows * 9), [list(bad.values())]):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                told = str(tree.predict(form).shape)
            except (ValueError, TypeError) as error:
                told = "".join(traceback.format_exception(error, limit=0))
        told += "".join(str(one.message) for one in caught)
        assert SECRET[2:] not in told
        assert "31337" not in told


def test_a_list_among_values_is_blamed_on_its_own_column():
    X, y = visits(50, 0)
    model = fw.DecisionTreeRegressor().fit(X, y)
    with pytest.raises(ValueError, match="X's 'ward' does not match"):
        model.predict(X.to_dict("records")[0] | {"ward": [1, 2]})


def test_a_short_frame_does_not_depend_on_the_internals_of_pandas(monkeypatch):
    X, y = visits(50, 0)
    model = fw.DecisionTreeRegressor().fit(X, y)
    monkeypatch.delattr(pd.arrays, "ArrowStringArray")
    assert model.predict(X[:3]).tolist() == model.predict(X)[:3].tolist()
