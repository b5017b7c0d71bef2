import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fernwood as fw
from fernwood._page import pictures

TRAIN = "train train.csv -o model.fw --target"


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(np.random.default_rng(0).random((200, 3)), columns=["a", "b", "noise"])
    frame["amount"] = frame.a + frame.b + frame.pop("noise")
    frame["grade"] = np.array(["low", "mid", "top"])[np.digitize(frame.amount, [1.2, 1.8])]
    frame[:150].to_csv("train.csv", index=False)
    frame[150:].to_csv("test.csv", index=False)


@pytest.mark.parametrize(
    ("choice", "sections"),
    [
        ("grade", "curve importances tree"),
        ("amount", "curve importances tree"),
        ("grade --model forest", "curve importances tree"),
        ("a,b --model extra-trees", "curve importances tree"),
        ("grade --model tree", "importances tree"),
        ("amount --model bagging --set n_estimators=30", "curve importances tree"),
        ("grade --model ferns", "curve importances"),
        ("grade --model boosting --set n_estimators=5", "curve importances tree"),
        ("amount --model adaboost --set n_estimators=5", "curve importances tree"),
        ("amount --model ransac --ignore grade", "importances"),
        ("amount --model ransac --set estimator=tree --set min_samples=20", "importances tree"),
    ],
)
def test_every_model_gets_the_sections_that_apply(run, choice, sections):
    positive = "--positive top" if choice.startswith("grade") else ""
    facts = json.loads(
        run(f"{TRAIN} {choice} {positive} --test test.csv --report page.html --json").out
    )
    html = Path("page.html").read_text("utf-8")
    sections = "errors " + sections.replace("importances", "importances dependence")
    sections = "ranking thresholds " * bool(positive) + sections
    assert re.findall('<section id="(.*?)"', html) == f"scores {sections} data".split()
    score = facts["test"].get("outputs", [facts["test"]])[0]
    assert re.search(rf">{score.get('log_loss', score.get('r2')):.4f}\s*<", html)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        (".", "is a folder"),
        ("lost/page.html", "does not exist"),
        ("train.csv", "is also an input"),
        ("./model.fw", "is also the model's file"),
    ],
)
def test_the_path_is_checked_before_training(run, path, message):
    error = run(f"{TRAIN} grade --report {path}", status=1).err
    assert message in error and "--report" in error and not Path("model.fw").exists()


def test_a_missing_extra_is_named_before_training(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert 'pip install "jinja2>=' in run(f"{TRAIN} grade --report page.html", status=1).err
    assert not Path("model.fw").exists()


def test_the_model_outlives_a_failed_drawing(run, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(pictures, "curves", fail)
    assert "Held-out" in run(f"{TRAIN} grade --report page.html", status=1).out
    assert fw.load("model.fw").n_features_in_ == 3 and not Path("page.html").exists()
