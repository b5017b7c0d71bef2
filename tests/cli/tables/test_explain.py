"""`fernwood explain` against `fw.explain`, and `fernwood convert`."""

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestRegressor

import fernwood as fw
from fernwood._io.tables.formats import source

COLUMNS = ["size in m", "colour", "day", "same"]


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(source, "_MAX_PART_ROWS", 150)
    random = np.random.default_rng(0)
    size, days = random.normal(size=400).round(2), random.integers(0, 50, 400)
    colour = random.choice(["red", "=1+1", "blue"], 400)
    value = size + (colour == "red") + days / 25
    size[::9] = np.nan
    cells = size, colour, np.datetime64("2024-01-01") + days, 1
    table = pd.DataFrame(dict(zip(COLUMNS, cells, strict=True)))
    table = table.assign(id=[f"{row:04}" for row in range(400)], value=value, twice=2 * value)
    table["risk"] = np.where(value > 2.5, "alarm", "calm")
    table["level"] = np.array(["a", "b", "c"])[np.digitize(value, [0.8, 1.8])]
    table.to_csv("t.csv", index=False)
    return table


def explained(run, table, kind, target, *flags):
    model = kind(n_estimators=5, random_state=0).fit(table[COLUMNS], table[target])
    fw.save(model, "m.fw")
    run(["explain", "m.fw", "t.csv", "--keep", "id", "-o", "out.csv", *flags])
    return model, fw.explain(model, table[COLUMNS]), pd.read_csv("out.csv", dtype={"id": str})


@pytest.mark.parametrize(
    ("kind", "target", "up"),
    [
        (fw.GradientBoostingClassifier, "risk", "For alarm"),
        (fw.RandomForestRegressor, "value", "Raised by"),
        (fw.RandomForestClassifier, "level", None),
    ],
)
def test_the_words_say_what_the_numbers_do(run, table, kind, target, up):
    out = explained(run, table, kind, target)[2]
    for row in out.to_dict("records"):
        sides = dict(part.split(": ") for part in row["why"].split(". "))
        raising = sides.get(up or f"For {row['level']}", "")
        for rank in (1, 2):
            name, value = row[f"reason_{rank}"], row[f"value_{rank}"]
            said = (
                f"{name} is missing" if pd.isna(value) else f"{name} = {str(value).strip(chr(39))}"
            )
            assert said in row["why"] and (said in raising) == (row[f"effect_{rank}"] > 0)


def test_reasons_are_the_largest_effects_on_the_positive_class(run, table):
    model, whole, out = explained(run, table, fw.GradientBoostingClassifier, "risk", "--top", "9")
    assert model.positive_class_ == "alarm"  # the first, for which the log odds are negated
    assert_array_equal(out["id"], table["id"])
    assert_array_equal(out["risk"], model.predict(table[COLUMNS]))
    first = np.abs(whole.values).argmax(axis=1)
    assert_array_equal(out["reason_1"], np.array(COLUMNS)[first])
    assert_allclose(out["effect_1"], -whole.values[np.arange(400), first])
    total = out["base"] + out.filter(like="effect_").sum(axis=1)
    assert_allclose(1 / (1 + np.exp(-total)), out["probability_alarm"])
    assert "log odds of 'alarm'" in run("explain m.fw t.csv").err
    assert out["reason_4"].isna().all() and "reason_5" not in out
    for name, written in [("day", table["day"].astype(str)), ("colour", table["colour"])]:
        rows = out["reason_2"] == name
        assert rows.any() and (out["value_2"] == written.replace("=1+1", "'=1+1"))[rows].all()
    rows = out["reason_1"] == "size in m"
    assert_array_equal(out["value_1"][rows].astype(float), table["size in m"][rows])


def test_among_even_classes_each_row_is_told_of_its_own(run, table):
    model, whole, out = explained(run, table, fw.RandomForestClassifier, "level")
    own = whole.values[np.arange(400), :, np.searchsorted(model.classes_, out["level"])]
    assert_allclose(out["effect_1"].abs(), np.abs(own).max(axis=1))
    out = explained(run, table, fw.RandomForestClassifier, "level", "--positive", "B", "--all")[2]
    assert_allclose(out.filter(like="effect_"), whole.values[:, :, 1], atol=1e-15)


def test_a_rare_class_among_several_is_explained_only_if_it_is_sought(run, table):
    table["grade"] = table["level"].mask(table["value"] > 3, "rare")
    model, whole, out = explained(run, table, fw.RandomForestClassifier, "grade")
    assert model.positive_class_ == "rare"
    assert_allclose(out["base"], whole.base_values[0, model.classes_.searchsorted(out["grade"])])
    fw.save(model.set_threshold(0.2), "m.fw")
    assert "probability of 'rare'" in run("explain m.fw t.csv").err


@pytest.mark.parametrize(
    ("kind", "target", "last"),
    [
        (fw.GradientBoostingClassifier, "level", "c_"),
        (fw.RandomForestRegressor, ["value", "twice"], "twice_"),
    ],
)
def test_all_values_of_all_classes_and_targets(run, table, kind, target, last):
    _, whole, out = explained(run, table, kind, target, "--all")
    assert_allclose(out[[f"{last}effect_{name}" for name in COLUMNS]], whole.values[:, :, -1])
    assert_allclose(out[f"{last}base"], whole.base_values[:, -1])


def test_parquet_has_the_same_reasons(run, table):
    out = explained(run, table, fw.RandomForestRegressor, "value")[2]
    run("explain m.fw t.csv -o out.parquet")
    stored = pd.read_parquet("out.parquet")
    assert_array_equal(stored["reason_1"], out["reason_1"])
    assert_array_equal(stored["value_1"].fillna(""), out["value_1"].fillna("").str.lstrip("'"))


def test_a_converted_file_scores_a_table(run, table):
    X = table[COLUMNS[:2]].astype({"colour": "category"})
    theirs = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1).fit(X, table["risk"])
    theirs.booster_.save_model("model.txt")
    assert "--classes gives" in run("convert model.txt -o m.fw").err
    assert (
        "--classes" not in run("convert model.txt -o m.fw --target risk --classes alarm,calm").err
    )
    run("predict m.fw t.csv --probabilities -o out.csv")
    out = pd.read_csv("out.csv")
    assert_array_equal(out["risk"], theirs.predict(X))
    assert_allclose(out["probability_calm"], theirs.predict_proba(X)[:, 1])
    model = fw.load("m.fw").calibrate(X, table["risk"]).set_threshold("f1", X, table["risk"])
    fw.save(model, "m.fw")
    assert_array_equal(fw.load("m.fw").predict(X), model.predict(X))


def test_a_pickle_is_opened_only_on_request(run, table):
    X = table[COLUMNS[:1]]
    joblib.dump(theirs := RandomForestRegressor(2).fit(X, table["value"]), "forest.joblib", 3)
    assert "--unpickle" in run("convert forest.joblib -o m.fw", 1).err
    run("convert forest.joblib -o m.fw --unpickle")
    assert_allclose(fw.load("m.fw").predict(X), theirs.predict(X))
