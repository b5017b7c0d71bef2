import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fernwood as fw

TRAIN = "train shop.csv --target liked -o m.fw"


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    row = np.arange(120)
    frame = pd.DataFrame(
        {"size": row * 7 % 20 / 2, "colour": np.array(["red", "green", "blue"])[row % 3]}
    )
    frame["liked"] = np.where((frame["size"] > 4) & (frame["colour"] != "green"), "yes", "no")
    frame["price"] = frame["size"] * 1.5 + row % 3
    frame.to_csv("shop.csv", index=False)
    return frame


@pytest.mark.parametrize(
    "model",
    [
        "gradient-boosting",
        "forest",
        "extra-trees",
        "tree",
        "bagging",
        "ferns",
        "boosting",
        "adaboost",
    ],
)
def test_train_evaluate_predict(run, shop, model):
    trained = json.loads(run(f"{TRAIN} --model {model} --test shop.csv --json").out)
    assert (trained["task"], trained["n_rows"]) == ("classification", 120)
    assert trained["test"] == json.loads(run("evaluate m.fw shop.csv --json").out)
    assert run("predict m.fw shop.csv").out.split() == ["liked", *shop["liked"]]
    assert fw.load("m.fw").score(shop.drop(columns="liked"), shop["liked"]) == 1


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("boosting --set flavor=Jensen-Shannon", "flavor='jensen-shannon'"),
        ("boosting --set flavor.beta=0.25 --set flavor=weight", "Weight(beta=0.25)"),
        ("boosting --set estimator=tree --set flavor=m1", "Classifier(max_depth=3)"),
        ("boosting --set estimator=circles --set estimator__n_candidates=9", "n_candidates=9"),
        ("bagging --set estimator=stump", "Classifier(max_depth=1)"),
        ("bagging --set estimator.min_samples_leaf=2", "Classifier(min_samples_leaf=2)"),
        ("adaboost --set estimator.max_depth=2", "Classifier(max_depth=2)"),
        ("adaboost --task regression --set estimator=stump", "Regressor(max_depth=1)"),
    ],
)
def test_flavours_and_weak_learners_are_set_by_name(run, flags, expected):
    target = "price" if "regression" in flags else "liked"
    run(f"train shop.csv --target {target} -o m.fw --model {flags}")
    assert expected in run("describe m.fw").out
    facts = json.loads(run("evaluate m.fw shop.csv --json").out)
    assert facts.get("accuracy", facts.get("r2")) > 0.7
    assert len(run("predict m.fw shop.csv").out.split()) == 121


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("boosting --set flavor=mild", "'gentle'"),
        ("boosting --set flavor=mild --set flavor.beta=1", "gentle, modest"),
        ("boosting --set flavor=weight --set flavor.bet=1", "names are flavor.beta"),
        ("boosting --set estimator=svm", "stump, tree, circles"),
        ("adaboost --set estimator=circles", "stump, tree, and not"),
        ("boosting --groups colour", "has none"),
    ],
)
def test_mistakes_in_boosting(run, flags, message):
    assert message in run(f"{TRAIN} --model {flags}", status=1).err


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--model forest", ["size", "colour"]),  # on out-of-bag rows
        ("--model tree --test shop.csv", ["size", "colour"]),
        ("--model tree", []),  # no rows were held out
    ],
)
def test_training_names_the_columns_that_matter_on_held_out_rows(run, shop, flags, expected):
    shop.assign(same=1).iloc[:, ::-1].to_csv("shop.csv", index=False)
    train = f"{TRAIN} --ignore price {flags}"
    assert json.loads(run(f"{train} --json").out)["leading_columns"] == expected
    lines = [line for line in run(train).out.splitlines() if line.startswith("Most important")]
    assert lines == ["Most important: size, colour"] * bool(expected)


def test_training_names_at_most_five_columns_and_the_strongest_first(run):
    frame = pd.DataFrame(np.random.default_rng(0).random((400, 7)), columns=list("abcdefg"))
    frame.assign(y=frame @ 2 ** np.arange(7)).to_csv("t.csv", index=False)
    train = "train t.csv --target y -o m.fw --model ransac --test t.csv --json"
    assert json.loads(run(train).out)["leading_columns"] == list("gfedc")


def test_ransac_leaves_out_wrong_rows(run, shop):
    shop["price"] = 4 * shop["size"] + 100 * (shop.index % 10 == 0)
    shop.to_csv("shop.csv", index=False)
    train = "train shop.csv --target price -o m.fw --model ransac"
    assert "'colour' holds categories" in run(train, status=1).err
    assert "cannot do classification" in run(f"{train} --task classification", status=1).err
    assert "Inliers: 108 of 120 rows" in run(f"{train} --ignore colour,liked").out
    assert json.loads(run("describe m.fw --json").out)["n_outliers"] == 12
    predicted = run("predict m.fw shop.csv").out.split()[1:]
    assert list(map(float, predicted)) == pytest.approx(4 * shop["size"], abs=1e-9)
    run(f"{train} --set estimator.max_depth=2 --set min_samples=20")
    assert "Regressor(max_depth=2)" in run("describe m.fw").out


def test_columns_are_matched_by_name_in_any_form_of_file(run, shop):
    run(TRAIN)
    expected = run("predict m.fw shop.csv --probabilities").out
    assert expected.startswith("liked,probability_no,probability_yes\n")
    other = shop.assign(extra="x").iloc[:, ::-1].rename(columns=str.upper)
    other.to_csv("other.csv.gz", sep=";", decimal=",", index=False)
    other.to_parquet("other.parquet")
    in_its_dialect = expected.translate(str.maketrans(",.", ";,"))
    for name, text in {"other.csv.gz": in_its_dialect, "other.parquet": expected}.items():
        assert run(f"predict m.fw {name} --probabilities -o out.csv").out == ""
        assert Path("out.csv").read_text() == text


@pytest.mark.parametrize(
    ("target", "flags", "task", "classes"),
    [
        ([0.5, 1.5, 2.5], "", "regression", []),
        (range(120), "", "regression", []),
        (["1", "2.0", "2"], "", "classification", [[1, 2]]),
        ([1, 2, 3], "--task regression", "regression", []),
        ([0.5, 1.5], "--task classification", "classification", [["0.5", "1.5"]]),
        (["1", "2", "3+"], "--task classification", "classification", [["1", "2", "3+"]]),
        (["07", "7"], "--categorical y", "classification", [["07", "7"]]),
    ],
)
def test_the_task_follows_the_target_unless_it_is_given(run, shop, target, flags, task, classes):
    shop.assign(y=np.resize(target, 120)).to_csv("t.csv", index=False)
    assert "Warning" not in run(f"train t.csv --target y -o m.fw --test t.csv {flags}").err
    facts = json.loads(run("describe m.fw --json").out)
    assert (facts["task"], facts["classes"]) == (task, classes)


def test_rows_without_a_target_are_left_out_and_counted(run, shop):
    shop.loc[[3, 5, 8], "liked"] = ["?", "#N/A", ""]
    shop.to_csv("shop.csv", index=False)
    assert "3 of 120 rows that have no target, the first at line 5" in run(TRAIN).err
    assert json.loads(run("evaluate m.fw shop.csv --json").out)["n_rows"] == 117


def test_a_stray_word_among_numbers_is_named(run, shop):
    shop.astype(object).assign(
        size=shop["size"].astype(object).where(shop.index != 9, "big")
    ).to_csv("shop.csv", index=False)
    complaint = run(TRAIN, status=1).err
    assert all(part in complaint for part in ("line 11", "'big'", "--categorical size"))
    run(f"{TRAIN} --categorical size")
    assert "21 levels" in run("describe m.fw").out


def test_a_small_tree_prints_as_rules(run):
    run(f"{TRAIN} --model tree --ignore price --set MAX-DEPTH=2 --set criterion=Entropy")
    assert run("describe m.fw").out.splitlines()[-4:] == [
        "if size <= 4.25: no (100% of 54 rows)",
        "else:",
        "    if colour is green: no (100% of 22 rows)",
        "    else: yes (100% of 44 rows)",
    ]


def test_groups_and_several_targets(run):
    run("train shop.csv --target size,price --groups colour --model extra-trees -o m.fw")
    assert run("predict m.fw shop.csv").out.startswith("size,price\n")
    assert fw.load("m.fw").feature_names_in_.tolist() == ["liked"]


def test_a_model_from_python_without_names(run, shop):
    fw.save(
        fw.DecisionTreeRegressor().fit(shop[["size"]].to_numpy(), 2 * shop["size"].to_numpy()),
        "m.fw",
    )
    Path("new.csv").write_text("length,double\n3,6\n")
    assert json.loads(run("evaluate m.fw new.csv --target double --json").out)["mae"] == 0
    assert "without column names" in run("predict m.fw new.csv", status=1).err


def test_unseen_levels_are_a_warning(run):
    run(f"{TRAIN} --ignore price")
    Path("new.csv").write_text("size,colour\n1,pink\n9,RED\n")
    result = run("predict m.fw new.csv")
    assert result.out.split() == ["liked", "no", "yes"]
    assert "'pink', in 1 of 2 rows" in result.err


def test_labels_stay_text_in_a_spreadsheet(run):
    Path("t.csv").write_text("x,=y\n1,=1+1\n2,@cmd\n3,-\n4,plain\n")
    run("train t.csv --target =y --model tree -o m.fw")
    assert run("predict m.fw t.csv").out.split() == ["'=y", "'=1+1", "'@cmd", "-", "plain"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train shop.csv --target likd -o m.fw", "closest names are 'liked'"),
        ("train shop.csv --target liked -o shop.csv", "also an input"),
        ("train shop.csv --target liked -o no/m.fw", "folder no does not exist"),
        ("train nothing.csv --target liked -o m.fw", "nothing.csv does not exist"),
        (f"{TRAIN} --task regression", "not a number"),
        (
            "train shop.csv --target price --task regression --model ferns -o m",
            "cannot do regression",
        ),
        (f"{TRAIN} --set depth=3", "max_depth"),
        (f"{TRAIN} --set max_depth", "NAME=VALUE"),
        (f"{TRAIN} --set max_depth=deep", "whole number"),
        (f"{TRAIN} --ignore size,colour,price", "no column left"),
        ("describe shop.csv", "cannot be read as a Fernwood model"),
        ("predict nothing.fw shop.csv", "nothing.fw: No such file"),
    ],
)
def test_a_mistake_gets_one_sentence(run, command, cause):
    result = run(command, status=1)
    assert (result.out, result.err.count("\n")) == ("", 1)
    assert cause in result.err
    assert not Path("m.fw").exists()


def test_demo(run):
    shown = run("demo").out
    assert "Held-out accuracy: 0.9" in shown
    assert "setosa (100% of 50 rows)" in shown
    assert shown.count("new.jpg,0,") == 4
    assert Path("demo-detections.png").exists()


def test_help_imports_neither_numba_nor_scikit_learn():
    command = [sys.executable, "-X", "importtime", "-m", "fernwood", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "train" in result.stdout
    assert not any(heavy in result.stderr for heavy in ("numba", "sklearn", "duckdb"))


def test_predict_writes_a_row_for_each_row(run):
    run(f"{TRAIN} --ignore price")
    Path("new.csv").write_text("size,colour\n1,red\n,\n9,red\n5,Average\n")
    assert run("predict m.fw new.csv").out.split()[1::2] == ["no", "yes"]
    assert len(run("predict m.fw new.csv").out.split()) == 5
    assert "plain CSV" in run("predict m.fw new.csv -o out.xls", status=1).err


def test_a_model_refuses_another_unit_than_it_was_trained_on(run):
    Path("t.csv").write_text("w,y\n1 kg,a\n9 kg,b\n")
    run("train t.csv --target y --model tree -o m.fw")
    Path("t.csv").write_text("W\n500 g\n")
    assert "'w' is in 'g', but was in 'kg'" in run("predict m.fw t.csv", status=1).err


@pytest.mark.parametrize("codes", [("true", "FALSE"), ("1", "2"), ("0.10", "2.5")])
def test_levels_from_a_file_match_those_that_pandas_reads_from_it(run, codes):
    Path("t.csv").write_text("r,y\n{},a\n{},b\n".format(*codes))
    run("train t.csv --target y --model tree --categorical r -o m.fw")
    assert fw.load("m.fw").predict(pd.read_csv("t.csv")[["r"]]).tolist() == ["a", "b"]


def test_targets_of_text_and_of_numbers_together(run):
    Path("t.csv").write_text("x,y,k\n1,a,0\n2,b,1\n")
    run("train t.csv --target y,k --model tree --test t.csv -o m.fw")
    assert run("predict m.fw t.csv").out.split() == ["y,k", "a,0", "b,1"]
