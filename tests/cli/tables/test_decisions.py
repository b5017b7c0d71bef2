"""From a rare class to a decision, with the commands alone."""

import json
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import fernwood as fw

TRAIN = "train old.csv -o m.fw --ignore cost --target"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(3000, 2)).round(3), columns=["a", "b"])
    frame["cost"] = (frame["a"] + random.normal(0, 1.5, 3000)).round(3)
    frame["kind"] = np.where(frame["cost"] > 2.2, "fraud", "legit")
    frame[:1500].to_csv("old.csv", index=False)
    frame[1500:].to_csv("new.csv", index=False)
    return frame[1500:]


def test_without_settings_train_shows_the_ranking_and_how_to_act(run):
    printed = run(f"{TRAIN} kind").out
    assert all(text in printed for text in ("constant guess", "rows flagged", "--threshold"))
    held_out = json.loads(run(f"{TRAIN} kind --json").out)["held_out"]
    tested = json.loads(run("evaluate m.fw new.csv --json").out)
    assert held_out["source"] == "held-out" and held_out["roc_auc"] > 0.7
    assert held_out["roc_auc"] == pytest.approx(tested["roc_auc"], abs=0.05)


@pytest.mark.parametrize(
    ("flags", "source"),
    [
        ("", "held-out"),
        ("--set n_estimators=20", "cross-validated"),
        ("--model forest --set min_samples_leaf=20 --set n_estimators=40", "out-of-bag"),
        ("--model ferns --set n_tests=3 --set n_estimators=40", "cross-validated"),
    ],
)
def test_a_goal_is_met_on_new_rows(run, table, flags, source):
    command = f"{TRAIN} kind {flags} --calibrate --threshold recall=0.7 --test new.csv --json"
    facts, model = json.loads(run(command).out), fw.load("m.fw")
    for scores in (facts["held_out"], facts["test"]):
        assert scores["classes"][0]["recall"] == pytest.approx(0.7, abs=0.1)
    listed = [
        [row["threshold"] for row in facts[key]["thresholds"]] for key in ("held_out", "test")
    ]
    assert facts["threshold"] == model.threshold_ in set(listed[1]) - set(listed[0])
    assert f"chosen for recall=0.7 on 1,500 {source} rows" in run("describe m.fw").out
    written = pd.read_csv(StringIO(run("predict m.fw new.csv --probabilities").out))
    assert written["kind"].tolist() == model.predict(table[["a", "b"]]).tolist()


def test_a_given_threshold_and_overruling_it(run, table):
    run(f"{TRAIN} kind --model tree --set max_depth=3 --threshold 0.9 --positive legit")
    shares = fw.load("m.fw").predict_proba(table[["a", "b"]])
    for flags, flagged in [
        ("", shares[:, 1] < 0.9),
        ("--threshold 0.5", shares[:, 1] < 0.5),
        ("--threshold 0.2 --positive fraud", shares[:, 0] >= 0.2),
    ]:
        scores = json.loads(run(f"evaluate m.fw new.csv --json {flags}").out)
        assert np.sum(scores["confusion"], axis=0)[0] == flagged.sum()


def test_the_report_of_a_saved_model(run):
    run(f"{TRAIN} kind --threshold f1")
    run("report m.fw new.csv -o page.html --threshold 0.125")
    html = Path("page.html").read_text("utf-8")
    scores = json.loads(run("evaluate m.fw new.csv --json").out)
    assert f"{scores['roc_auc']:.4f}" in html and "0.125 (in use)" in html
    assert "m.fw on new.csv" in html and "1,500 test rows" in html
    run("evaluate m.fw new.csv --report same.html --threshold 0.125")
    assert Path("same.html").read_text("utf-8") == html
    assert "leave out --split" in run("report m.fw new.csv -o a.html --split val", status=1).err
    assert "is also an input" in run("report m.fw new.csv -o m.fw", status=1).err
    assert "end page.pdf in .html" in run("report m.fw new.csv -o page.pdf", status=1).err


def test_calibrating_a_converted_model(run, table):
    old, X = pd.read_csv("old.csv"), table[["a", "b"]]
    theirs = RandomForestClassifier(10, max_depth=3, class_weight="balanced")
    fw.save(model := fw.convert(theirs.fit(old[["a", "b"]], old["kind"]), target="kind"), "m.fw")
    run("calibrate m.fw new.csv --only-threshold --threshold 0.3 --positive fraud -o given.fw")
    assert fw.load("given.fw").threshold_ == 0.3
    assert (fw.load("given.fw").predict_proba(X) == model.predict_proba(X)).all()
    done = run("calibrate m.fw new.csv --threshold f1 --positive fraud -o chosen.fw")
    model.calibrate(X, table["kind"]).set_threshold("f1", X, table["kind"], positive="fraud")
    assert fw.load("chosen.fw").threshold_ == model.threshold_ and "1,500 given rows" in done.err
    assert fw.load("chosen.fw").predict_proba(X) == pytest.approx(model.predict_proba(X))
    run(f"{TRAIN} kind --model tree")
    assert "fitted on these rows" in run("calibrate m.fw old.csv -o c.fw", status=1).err
    run("train old.csv -o m.fw --target cost --model tree")
    assert "need a classifier" in run("calibrate m.fw new.csv -o c.fw", status=1).err


def test_intervals(run):
    run("train old.csv -o m.fw --target cost --ignore kind")
    scores = json.loads(run("evaluate m.fw new.csv --interval 0.9 --json").out)
    assert scores["coverage"] == pytest.approx(0.9, abs=0.03)
    assert scores["mean_width"] == pytest.approx(2 * 1.645 * 1.5, rel=0.15)
    assert "such as 0.9" in run("evaluate m.fw new.csv --interval 90", status=1).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("kind --threshold 20", "--threshold takes a probability"),
        ("kind --positive scam", "one of 'fraud', 'legit'"),
        ("a --calibrate", "need one target, of classes"),
        ("kind --threshold f1 --cluster nowhere", "only --model gradient-boosting"),
    ],
)
def test_mistakes_are_refused_before_training(run, flags, message):
    error = run(f"{TRAIN} {flags}", status=1).err
    assert message in error and not Path("m.fw").exists()


@pytest.mark.parametrize("model", ["tree", "ferns", "boosting --set n_estimators=9"])
def test_a_classifier_that_holds_no_rows_out_is_cross_validated(run, model, monkeypatch):
    held_out = json.loads(run(f"{TRAIN} kind --model {model} --json").out)["held_out"]
    tested = json.loads(run("evaluate m.fw new.csv --json").out)
    assert held_out["source"] == "cross-validated"
    assert held_out["roc_auc"] == pytest.approx(tested["roc_auc"], abs=0.07)
    monkeypatch.setattr("fernwood._cli.tables.training._MOST_CELLS_TO_REFIT", 2999)
    done = run(f"{TRAIN} kind --model {model}")
    assert "ROC AUC" not in done.out and "give --test" in done.err


@pytest.mark.parametrize("target", ["kind", "a"])
def test_scores_on_training_rows_are_called_so(run, target):
    assert "too well" in run(f"{TRAIN} {target} --model tree --test old.csv").err
    assert "rows of old.csv, so it scores too well" in run("evaluate m.fw old.csv").err
    assert "too well" not in run("evaluate m.fw new.csv").err
