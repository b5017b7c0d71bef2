"""Scoring a large CSV file as a whole process, and one record at a time, on the same trees."""

import argparse
import os
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from apart import run_apart
from sklearn import ensemble

import fernwood as fw

N_RUNS = 1
PEER = """
import sys, lightgbm, pandas as pd
booster, kinds = lightgbm.Booster(model_file="model.txt"), dict.fromkeys(sys.argv[1:], "category")
rows = pd.read_csv("rows.csv", dtype={"id": str, **kinds}, na_values="?")
shares = booster.predict(rows.drop(columns="id"))
scores = {"prediction": (shares > 0.5) * 1, "probability_0": 1 - shares, "probability_1": shares}
pd.DataFrame({"id": rows["id"], **scores}).to_csv("peer.csv", index=False)
"""
OURS = ["-m", "fernwood", "predict", "model.fw", "rows.csv", "--keep", "id", "--probabilities"]


def tables(folder: Path) -> dict[str, tuple[pd.DataFrame, np.ndarray]]:
    adult = pd.read_csv(folder / "adult" / "train.csv.gz", na_values="?")
    visits = pd.read_csv(
        folder / "diabetes130" / "diabetic_data.csv.gz", na_values="?", low_memory=False
    )
    visits = visits.drop(columns=["encounter_id", "patient_nbr"]).sample(frac=1, random_state=0)
    random = np.random.default_rng(0)
    floats = pd.DataFrame(random.normal(size=(30_000, 20))).add_prefix("x")
    signal = floats.x0 * floats.x1 + np.sin(floats).sum(axis=1) + random.normal(size=len(floats))
    return {
        "adult": (adult, (adult.pop("income").str.contains(">") * 1).to_numpy()),
        "diabetes130": (visits, ((visits.pop("readmitted") == "<30") * 1).to_numpy()),
        "20 floats": (floats, ((signal > 0) * 1).to_numpy()),
    }


def write_rows(X: pd.DataFrame, megabytes: int) -> int:
    """The table over and over, with an id for each row."""
    header, *lines = X.to_csv(index=False, na_rep="?").splitlines(keepends=True)
    n_rows = 0
    with Path("rows.csv").open("w") as file:
        file.write(f"id,{header}")
        while file.tell() < megabytes * 1e6:
            file.writelines(f"{row:09},{line}" for row, line in enumerate(lines, n_rows))
            n_rows += len(lines)
    return n_rows


def score_file(name: str, X: pd.DataFrame, y: np.ndarray, megabytes: int, n_runs: int) -> None:
    words = list(X.select_dtypes(exclude="number"))
    fitted = lightgbm.LGBMClassifier(verbose=-1).fit(X.astype(dict.fromkeys(words, "category")), y)
    fitted.booster_.save_model("model.txt")
    fw.save(fw.convert(fitted), "model.fw")
    write_rows(X[:20_000], 1)
    run_apart(*OURS, "-o", "ours.csv")  # compiles, if the installation did not
    n_rows = write_rows(X, megabytes)
    runs = [
        [run_apart(*OURS, "-o", "ours.csv"), run_apart("-c", PEER, *words)] for _ in range(n_runs)
    ]
    (ours, our_memory), (peer, peer_memory) = np.median(runs, axis=0)
    found, expected = (pd.read_csv(one, dtype={"id": str}) for one in ("ours.csv", "peer.csv"))
    assert found["id"].equals(expected["id"])
    np.testing.assert_allclose(found["probability_1"], expected["probability_1"], atol=1e-9)
    print(
        f"| {name} | {n_rows:,} | {ours:.2f} | {peer:.2f} | {peer / ours:.1f} "
        f"| {our_memory:,.0f} | {peer_memory:,.0f} |",
        flush=True,
    )


def microseconds(predict: Callable[[Any], Any], rows: list[Any]) -> float:
    times = []
    for row in rows:
        start = time.perf_counter()
        predict(row)
        times.append(time.perf_counter() - start)
    return 1e6 * median(times)


def serve(name: str, X: pd.DataFrame, y: np.ndarray) -> None:
    """Each call gets another row, which training did not see."""
    X, y, new = X[:20_000], y[:20_000], X[-300:]
    frames = [new.iloc[[row]] for row in range(len(new))]
    pairs = {
        "forest": (fw.RandomForestClassifier(), ensemble.RandomForestClassifier()),
        "boosting, 100 trees": (
            fw.HistGradientBoostingClassifier(early_stopping=False),
            ensemble.HistGradientBoostingClassifier(early_stopping=False),
        ),
    }
    for kind, (ours, peer) in pairs.items():
        ours.set_params(random_state=0).fit(X, y)
        codes = pd.concat([X, new]).apply(
            lambda one: one if one.dtype.kind in "if" else one.factorize()[0]
        )
        matrix = codes.to_numpy(np.float64)
        peer.set_params(random_state=0).fit(matrix[: len(X)], y)
        theirs = microseconds(peer.predict, list(matrix[len(X) :, None]))
        record, frame = (
            microseconds(ours.predict, one) for one in (new.to_dict("records"), frames)
        )
        print(
            f"| {name} | {kind} | {theirs:,.0f} | {record:.1f} | 1/{theirs / record:.0f} "
            f"| {frame:.0f} | 1/{theirs / frame:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder for each table")
    parser.add_argument("--only", choices=["files", "records"])
    parser.add_argument("--megabytes", type=int, default=300)
    parser.add_argument("--runs", type=int, default=N_RUNS)
    options = parser.parse_args()
    found = tables(options.folder)
    warnings.filterwarnings("ignore", "Column .* did not see")
    if options.only != "files":
        print("| Table | Model | scikit-learn, array, µs | Dict, µs | Share | Frame, µs | Share |")
        print("|---|---|---:|---:|---:|---:|---:|")
        for name in ("adult", "diabetes130"):
            serve(name, *found[name])
    if options.only != "records":
        print("\n| Table | Rows | Fernwood, s | pandas and LightGBM, s | Ratio | MB | Their MB |")
        print("|---|---:|---:|---:|---:|---:|---:|")
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            for name, table in found.items():
                score_file(name, *table, options.megabytes, options.runs)
