"""The oracle is the plain command, on one file that holds all rows."""

import json
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fernwood as fw
from fernwood._cli.tables.options import ModelName, ReadOptions
from fernwood._cli.tables.predict import predict
from fernwood._cli.tables.train import train

FOLDER, WHOLE = Path("parts"), Path("whole.parquet")
ODD = "id,rooms,day,mass,text,empty"


@pytest.fixture
def frame(tmp_path, monkeypatch):
    """Each column would be misread in some third of the rows, were that read alone."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)

    def thirds(*choices):
        return [one[row % len(one)] for one in choices for row in random.permutation(60)]

    return pd.DataFrame(
        {
            "id": np.arange(180),
            "rooms": thirds(["1", "2"], ["few", "many"], ["many", "2", "none"]),
            "town": thirds(["paris", "Rome"], ["Paris", "Oslo"], ["Paris"]),
            "day": thirds(["01/02/2024", "03/02/2024"], ["02/25/2024"], [None]),
            "mass": thirds([None], ["12 kg", "3.5 kg"], ["7 kg"]),
            "text": thirds(["1.5", "2"], ["NA"], ["7", "1e3"]),
            "zip": thirds([10, 20], [20, 30], [40]),
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(180) % 7, "D"),
            "empty": [None] * 180,
            "flag": thirds([True], [True, False], [False]),
            "grade": thirds([1], [2, 3, None], [3]),
            "count": thirds(range(20), range(20, 40), range(40, 60)),
            "price": random.normal(size=180),
        }
    )


def write(frame):
    FOLDER.mkdir()
    frame.to_parquet(WHOLE)
    for index, (start, end) in enumerate([(0, 0), (0, 60), (60, 120), (120, 180)]):
        frame[start:end].to_parquet(FOLDER / f"{index}.parquet")


def train_there(address, target, model=None, settings=(), test=None, **options):
    options |= {"settings": ["n_estimators=4", *settings], "test": test, "as_json": True}
    train(FOLDER, [target], Path("there.fw"), model, cluster=address, **options)


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("grade", {"categorical": ["zip"], "ignore": ["ID,price"]}),
        ("count,price", {"model": ModelName.EXTRA_TREES, "ignore": [ODD]}),
        ("flag,town", {"ignore": [ODD]}),
        ("count", {"model": ModelName.FERNS, "task": "classification", "ignore": [ODD]}),
    ],
)
def test_a_folder_gives_the_model_of_one_file(
    cluster, frame, target, options, capfd, assert_same_model
):
    write(frame)
    settings = ["n_estimators=4"] + ["oob_score=false"] * (options.get("model") != ModelName.FERNS)
    named = {"model": ModelName.FOREST} | options  # which is the default on a cluster
    train(WHOLE, [target], Path("here.fw"), settings=settings, test=WHOLE, as_json=True, **named)
    here = capfd.readouterr()
    train_there(cluster.scheduler_address, target, test=WHOLE, **options)
    there = capfd.readouterr()
    assert_same_model(fw.load("there.fw"), fw.load("here.fw"))
    assert json.loads(there.out) | {"seconds": 0} == json.loads(here.out) | {"seconds": 0}
    own = "Trained", "whole", "The model was fitted on"  # shards leave no hashes of their rows
    notes = {line for line in here.err.splitlines() if not line.startswith(own)}
    assert notes <= set(there.err.splitlines())
    assert ("parts: left out 20 of 180 rows" in there.err) == (target == "grade")
    month_first = ReadOptions(date_order="mdy")
    predict(Path("there.fw"), FOLDER / "1.parquet", Path("found.csv"), read_options=month_first)
    assert len(pd.read_csv("found.csv")) == 60


def test_ids_of_text_are_left_out_and_those_of_numbers_named(cluster, frame, capfd):
    write(frame[["id", "town", "price"]].assign(who=[f"person {one}" for one in frame["id"]]))
    train_there(cluster.scheduler_address, "price")
    assert list(fw.load("there.fw").feature_names_in_) == ["id", "town"]
    assert "'id' seems to name the rows" in capfd.readouterr().err


def test_gradient_boosting_gives_the_file_and_the_score_of_one_machine(cluster, frame, capfd):
    write(frame)
    options = {"model": ModelName.GRADIENT_BOOSTING, "settings": ["n_iter_no_change=2"]}
    train_there(cluster.scheduler_address, "grade", ignore=[ODD], **options)
    there = json.loads(capfd.readouterr().out)
    options["settings"].append("n_estimators=4")
    train(WHOLE, ["grade"], Path("here.fw"), ignore=[ODD], as_json=True, **options)
    assert there["held_out_score"] == json.loads(capfd.readouterr().out)["held_out_score"] > 0.5
    assert Path("there.fw").read_bytes() == Path("here.fw").read_bytes()


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (
            lambda part: part.assign(text=["oops"] + ["1"] * 59),
            r"2.parquet, row 1: 'oops' in column 'text'.*--categorical text",
        ),
        (lambda part: part.assign(zip="ten"), r"'zip' is bigint in .* and text in .*2.parquet"),
        (lambda part: part.drop(columns="town"), "2.parquet has the column 'town'"),
        (lambda part: part.assign(price=np.inf), "2.parquet, row 1: 'inf' in column 'price'"),
    ],
)
def test_a_faulty_file_is_named(cluster, frame, change, complaint):
    frame = frame[["text", "zip", "town", "price", "grade"]]
    write(frame)
    change(frame[60:120]).to_parquet(FOLDER / "2.parquet")
    with pytest.raises(ValueError, match=complaint):
        train_there(cluster.scheduler_address, "grade")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"settings": ["oob_score=true"]}, "oob_score cannot work"),
        ({"model": ModelName.BOOSTING}, "cannot train --model boosting"),
        ({"groups": "grade"}, "--groups needs all rows"),
        ({"target": "empty"}, "No row of parts has a value for the target"),
        ({"target": "grad"}, "closest names are 'grade'"),
    ],
)
def test_mistakes_get_a_sentence(cluster, frame, options, complaint):
    write(frame[["empty", "grade"]])
    with pytest.raises(ValueError, match=complaint):
        train_there(cluster.scheduler_address, **{"target": "grade"} | options)


def test_a_column_in_the_names_of_folders_is_noted(cluster, frame, capfd):
    frame[["zip", "price", "count"]].to_parquet(FOLDER, partition_cols=["zip"])
    train_there(cluster.scheduler_address, "price")
    assert "Left out 'zip', which is in the names of folders" in capfd.readouterr().err


def test_an_address_without_a_scheduler_is_named(frame, monkeypatch):
    write(frame)
    monkeypatch.setattr("fernwood._cli.tables.cluster._SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ValueError, match="No Dask scheduler answers"):
            train_there(f"127.0.0.1:{deaf.getsockname()[1]}", "grade")
