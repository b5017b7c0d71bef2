"""Other libraries' trees in Fernwood: prediction beside the source, and SHAP values beside shap."""

import argparse
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import shap
import tables
import xgboost
from forests import seconds
from libraries import THREADS
from sklearn import ensemble

import fernwood as fw

N_ROWS = 100_000
SOURCES: dict[str, Callable[[str], Any]] = {
    "LightGBM": lambda task: getattr(lightgbm, f"LGBM{task}")(verbose=-1, n_jobs=THREADS),
    "XGBoost": lambda task: getattr(xgboost, f"XGB{task}")(enable_categorical=True, n_jobs=THREADS),
    "Histogram boosting": lambda task: getattr(ensemble, f"HistGradientBoosting{task}")(),
    "Random forest": lambda task: getattr(ensemble, f"RandomForest{task}")(n_jobs=THREADS),
}
LLEAVES = f"""
import lleaves, pandas, timeit
model, rows = lleaves.Model("model.txt"), pandas.read_pickle("rows")
model.compile()
print(min(timeit.repeat(lambda: model.predict(rows, n_jobs={THREADS}), number=1, repeat=3)))
"""


def best_seconds(function: Callable[..., Any], *arguments: Any) -> float:
    return min(seconds(function, *arguments) for _ in range(3))


def lleaves_seconds(python: str, model: Any, rows: Any) -> float:
    """It needs an older llvmlite than Numba does, so it runs in another interpreter."""
    with tempfile.TemporaryDirectory() as folder:
        model.booster_.save_model(f"{folder}/model.txt")
        pd.to_pickle(rows, f"{folder}/rows")
        return float(subprocess.check_output([python, "-c", LLEAVES], cwd=folder))


def adult_with_categories(folder: Path) -> tables.Split:
    frame = pd.read_csv(folder / "adult" / "train.csv.gz", na_values="?")
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    y = frame.pop("income").cat.codes.to_numpy()
    return tables.Split(frame[:24_000], y[:24_000], frame[24_000:], y[24_000:])


def prediction(folder: Path, lleaves: str | None) -> None:
    print("\n| Source | Table | Its ms | Ours | Ratio | Largest difference | lleaves, ms |")
    print("|---|---|---:|---:|---:|---:|---:|")
    splits = {name: tables.load(folder, name) for name in ("california_housing", "optdigits")}
    splits |= {"synthetic": tables.synthetic(10_000), "adult": adult_with_categories(folder)}
    for source in SOURCES:
        ratios = []
        for name, (X, y, new, _) in splits.items():
            if name == "adult" and source == "Random forest":
                continue  # which takes no categories
            is_regression = splits[name].is_regression
            theirs = SOURCES[source]("Regressor" if is_regression else "Classifier").fit(X, y)
            ours, rows = fw.convert(theirs), new.take(np.arange(N_ROWS) % len(new), axis=0)
            calls = [one.predict if is_regression else one.predict_proba for one in (theirs, ours)]
            expected, found = (call(new) for call in calls)
            difference = np.abs(found - expected).max() / np.abs(expected).max()
            peer, own = (1e3 * best_seconds(call, rows) for call in calls)
            compiled = ""
            if lleaves and source == "LightGBM":
                compiled = f"{1e3 * lleaves_seconds(lleaves, theirs, rows):.0f}"
            ratios.append(peer / own)
            cells = f"{peer:.0f} | {own:.0f} | {peer / own:.1f} | {difference:.0e} | {compiled}"
            print(f"| {source} | {name} | {cells} |", flush=True)
        print(f"| {source} | geometric mean | | | {geometric_mean(ratios):.1f} | | |")


def explanations(folder: Path) -> None:
    print("\n| Trees | Table | shap, ms a row | Ours, one thread | Ratio | Largest difference |")
    print("|---|---|---:|---:|---:|---:|")
    for source, name, n_rows in [
        ("Random forest", "adult", 32),
        ("Random forest", "letter", 32),
        ("LightGBM", "california_housing", 2000),
    ]:
        X, y, new, _ = split = tables.load(folder, name)
        theirs = SOURCES[source]("Regressor" if split.is_regression else "Classifier").fit(X, y)
        ours = fw.convert(theirs).set_params(n_jobs=1)
        explainer, rows = shap.TreeExplainer(theirs), new[:n_rows]
        fw.explain(ours, rows[:1])
        # In CPU time, since shap hands LightGBM's trees to LightGBM, which uses every core.
        start, expected = time.process_time(), explainer.shap_values(rows)
        peer = time.process_time() - start
        own = best_seconds(fw.explain, ours, rows)
        difference = np.abs(fw.explain(ours, rows).values - expected).max() / np.abs(expected).max()
        cells = f"{1e3 * peer / n_rows:.3g} | {1e3 * own / n_rows:.3g} | {peer / own:.0f}"
        print(f"| {source} | {name} | {cells} | {difference:.0e} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--lleaves", metavar="PYTHON", help="An interpreter with lleaves, pandas and pyarrow."
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    prediction(arguments.folder, arguments.lleaves)
    explanations(arguments.folder)
