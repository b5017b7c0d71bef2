"""`fernwood predict` gives an estimator's own answers, without the libraries that fitting needs."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from saved.make import columns_for, table

import fernwood as fw

SAVED = Path(__file__).parents[2] / "saved" / "v2"
PROGRAM = """
import json, sys
from fernwood._cli.app import app

slow = {"joblib", "numba", "pandas", "scipy", "sklearn"}
for words in json.load(sys.stdin):
    app(words, standalone_mode=False)
print(sorted({name.partition(".")[0] for name in sys.modules} & slow))
"""


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def predict_in_a_new_process(commands):
    """The slow libraries that it imported."""
    words = [["predict", *map(str, command)] for command in commands]
    for _ in range(2):  # again if it had to compile
        result = subprocess.run(
            [sys.executable, "-c", PROGRAM], input=json.dumps(words), capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        if "numba" not in result.stdout:
            break
    return result.stdout.strip()


def read(path):
    return pd.read_csv(path, float_precision="round_trip")


def test_every_saved_model_predicts_without_numba_scikit_learn_scipy_or_pandas():
    paths = [*SAVED.glob("*Classifier*.fw"), *SAVED.glob("*Regressor*.fw")]
    paths = [path for path in paths if not path.stem.startswith(("Image", "Sequence"))]
    models = {path: fw.load(path) for path in paths}
    assert len(set(map(type, models.values()))) == 21
    commands = []
    for path, model in models.items():
        columns_for(model).to_csv(f"{path.stem}.in.csv", index=False)
        flags = ["--probabilities"] * hasattr(model, "classes_")
        commands.append([path, f"{path.stem}.in.csv", "-o", f"{path.stem}.csv", *flags])
    assert predict_in_a_new_process(commands) == "[]"
    for path, model in models.items():
        found, X = read(f"{path.stem}.csv"), columns_for(model)
        assert found.iloc[:, 0].tolist() == model.predict(X).tolist(), path
        if hasattr(model, "classes_"):
            assert found.iloc[:, 1:].to_numpy().tolist() == model.predict_proba(X).tolist(), path


@pytest.mark.parametrize("kind", [fw.RandomForestRegressor, fw.GradientBoostingRegressor])
def test_intervals_and_every_form_of_file_need_none_of_them_either(kind):
    rows, targets = table()
    model = kind(n_estimators=10, quantiles=True, random_state=0)
    fw.save(model.fit(rows, targets["Regressor"]), "m.fw")
    rows.to_parquet("rows.parquet")
    rows.to_excel("rows.xlsx", index=False)
    long = pd.concat([rows] * (10_000 // len(rows)))  # which DuckDB reads
    long.to_csv("long.csv", index=False)
    tables = {"rows.parquet": rows, "rows.xlsx": rows, "long.csv": long}
    commands = [["m.fw", name, "--interval", 0.8, "-o", f"{name}.csv"] for name in tables]
    assert predict_in_a_new_process(commands) == "[]"
    for name, X in tables.items():
        expected = np.column_stack([model.predict(X), model.predict_interval(X, 0.8)])
        np.testing.assert_array_equal(read(f"{name}.csv"), expected, name)
