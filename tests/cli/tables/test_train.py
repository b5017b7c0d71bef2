"""Which model `fernwood train` chooses, and the score that it prints."""

import json
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_predict

import fernwood as fw

TRAIN = "train t.csv -o m.fw --target"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.random(240).round(3)})
    frame["shop"] = [f"s{row // 2:03}" for row in range(240)]
    frame["price"] = (10 * frame["x"] + random.normal(size=240)).round(3)
    frame["sold"] = np.where(frame["price"] > 5, "yes", "no")
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.mark.parametrize(
    ("flags", "name", "measure"),
    [("sold --ignore price", "Classifier", "accuracy"), ("price --ignore sold", "Regressor", "R²")],
)
def test_the_default_is_gradient_boosting_with_its_held_out_score(run, flags, name, measure):
    facts = json.loads(run(f"{TRAIN} {flags} --json").out)
    score = fw.load("m.fw").held_out_score_
    assert (facts["model"], facts["held_out_score"]) == (f"GradientBoosting{name}", score)
    assert 0.8 < score < 0.95
    assert facts["oob_score"] is facts["cross_validated_score"] is None
    assert run(f"{TRAIN} {flags}").out.startswith(f"Held-out {measure}: {score:.4f}\n")
    assert facts["held_out"] is None if measure == "R²" else facts["held_out"]["accuracy"] == score
    assert json.loads(run("describe m.fw --json").out)["held_out_score"] == score


def test_a_fit_on_all_rows_is_cross_validated_unless_there_is_a_test(run, table):
    train = f"{TRAIN} sold --ignore price,shop --set n_estimators=20"
    printed, model = run(train).out, clone(fw.load("m.fw"))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    predicted = cross_val_predict(model, table[["x"]], table["sold"], cv=folds)
    accuracy = np.mean(predicted == table["sold"])
    assert printed.startswith(f"Cross-validated accuracy: {accuracy:.4f}\n")
    assert f"Accuracy {accuracy:.4f}" in " ".join(printed.split())
    assert "Cross-validated" not in run(f"{train} --test t.csv").out


def test_groups_stay_whole_in_both_scores(run, table):
    train, X, y = f"{TRAIN} price --ignore sold --groups shop --json", table[["x"]], table["price"]
    score = json.loads(run(train).out)["held_out_score"]
    model = clone(fw.load("m.fw"))
    assert score == model.fit(X, y, groups=table["shop"]).held_out_score_
    score = json.loads(run(f"{train} --set n_estimators=20").out)["cross_validated_score"]
    folds = GroupKFold(5, shuffle=True, random_state=0)
    predicted = cross_val_predict(clone(fw.load("m.fw")), X, y, groups=table["shop"], cv=folds)
    assert score == pytest.approx(1 - np.mean((predicted - y) ** 2) / y.var(ddof=0))


@pytest.mark.parametrize(("n_rows", "printed"), [(20, "Cross-validated R²"), (3, "")])
def test_a_tiny_table_trains_with_what_score_it_allows(run, table, n_rows, printed):
    table[:n_rows].to_csv("t.csv", index=False)
    result = run(f"{TRAIN} price")
    assert result.out.partition(":")[0] == printed and "Warning" not in result.err


@pytest.mark.parametrize("target", ["x,price", "shop"])
def test_a_job_for_forests_gets_one(run, target):
    assert "Training a forest" in run(f"{TRAIN} {target} --set max_samples=0.9").err
    assert fw.load("m.fw").max_samples == 0.9


@pytest.mark.parametrize(
    "setting", ["criterion=entropy", "bootstrap=false", "class_weight=balanced_subsample"]
)
def test_a_setting_of_forests_says_how_to_get_one(run, setting):
    assert "add --model forest" in run(f"{TRAIN} sold --set {setting}", status=1).err
    assert "RandomForestClassifier" in run(f"{TRAIN} sold --set {setting} --model forest").err


@pytest.mark.parametrize("flags", ["", "--set quantiles=True --set n_estimators=50"])
def test_intervals(run, table, flags):
    run(f"{TRAIN} price --ignore sold {flags}")
    found = pd.read_csv(StringIO(run("predict m.fw t.csv --interval 0.8").out))
    assert list(found) == ["price", "price_low", "price_high"]
    assert 0.7 < table["price"].between(found["price_low"], found["price_high"]).mean() < 0.97


def test_a_model_without_intervals_says_how_to_get_them(run):
    run(f"{TRAIN} price --set n_estimators=5")
    assert "--set quantiles=True" in run("predict m.fw t.csv --interval 0.8", status=1).err
