"""Gradient boosting beside CatBoost, LightGBM and XGBoost. Needs Linux."""

import argparse
import multiprocessing
import warnings
from pathlib import Path
from statistics import geometric_mean, mean, median
from typing import Any

import catboost
import lightgbm
import numpy as np
import pandas as pd
import tables
import xgboost
from forests import seconds
from libraries import THREADS
from resources import peak_added
from sklearn.metrics import mean_tweedie_deviance
from suite import Table, suite

import fernwood as fw

LIBRARIES = ["Fernwood", "LightGBM", "XGBoost"]


def default_model(table: Table, seed: int) -> Any:
    is_regression = table.task == "regression"
    kind = fw.GradientBoostingRegressor if is_regression else fw.GradientBoostingClassifier
    return kind(random_state=seed, n_jobs=THREADS)


def catboost_figures(table: Table) -> tuple[float, float]:
    names = list(table.X.select_dtypes("category"))
    coded = table._replace(X=table.X.assign(**{name: table.X[name].cat.codes for name in names}))
    kind = catboost.CatBoostRegressor if table.task == "regression" else catboost.CatBoostClassifier
    model = kind(cat_features=names, thread_count=THREADS, verbose=0, allow_writing_files=False)
    taken = seconds(coded.fit, model)
    return coded.error(model), taken


def defaults(folder: Path) -> None:
    print(
        "\n| Table | Error | CatBoost | Ratio | Fit, s | CatBoost |\n|---|---:|---:|---:|---:|---:|"
    )
    rows, every = [], suite(folder)
    for table in every[0], every[-1]:  # loads the kernels
        table.fit(default_model(table, 0))
    for table in every:
        model = default_model(table, 0)
        taken, (peer, peer_taken) = seconds(table.fit, model), catboost_figures(table)
        rows.append((table.error(model) / peer, taken, peer_taken))
        cells = f"{table.error(model):.5g} | {peer:.5g} | {rows[-1][0]:.3f} | {taken:.1f}"
        print(f"| {table.name} | {cells} | {peer_taken:.1f} |", flush=True)
    ratios, own, peers = zip(*rows, strict=True)
    print(f"| The suite | | | {geometric_mean(ratios):.3f} | {sum(own):.1f} | {sum(peers):.1f} |")


def equal_model(library: str, is_regression: bool) -> Any:
    task = "Regressor" if is_regression else "Classifier"
    if library == "Fernwood":
        kind = getattr(fw, f"HistGradientBoosting{task}")
        return kind(max_iter=300, max_leaf_nodes=63, early_stopping=False, n_jobs=THREADS)
    shared = {"n_estimators": 300, "learning_rate": 0.1, "n_jobs": THREADS}
    if library == "LightGBM":
        return getattr(lightgbm, f"LGBM{task}")(num_leaves=63, verbose=-1, **shared)
    kind = getattr(xgboost, f"XGB{task}")
    return kind(max_leaves=63, max_depth=0, grow_policy="lossguide", **shared)


def equal_figures(folder: Path, name: str, library: str) -> tuple[float, ...]:
    """Seconds to fit, MB added, ms to predict the test set, µs for one row, and the score."""
    split = tables.synthetic(1_000_000) if name == "million" else tables.load(folder, name)
    X, y, X_test, y_test = split
    if not split.is_regression:
        classes, y = np.unique(y, return_inverse=True)
        y_test = np.searchsorted(classes, y_test)
    model, rounds = equal_model(library, split.is_regression), "n_estimators"
    rounds = "max_iter" if library == "Fernwood" else rounds
    model.set_params(**{rounds: 2}).fit(X[:20_000], y[:20_000]).predict(X_test)  # warms up
    model.set_params(**{rounds: 300})
    fit, memory = peak_added(lambda: seconds(model.fit, X, y))
    whole = median(seconds(model.predict, X_test) for _ in range(3))
    one = median(seconds(model.predict, X_test[row : row + 1]) for row in range(50))
    return fit, memory, 1e3 * whole, 1e6 * one, 100 * model.score(X_test, y_test)


def equal_settings(folder: Path, libraries: list[str]) -> None:
    print(f"\nEach cell is {' / '.join(libraries)}.\n")
    print(
        "| Table | Fit, s | Added, MB | Predict, ms | One row, µs | Score, % |"
        + "\n|---|---:|---:|---:|---:|---:|"
    )
    ratios = []
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh_processes:
        for name in [*tables.NAMES, "million"]:
            each = [fresh_processes.apply(equal_figures, (folder, name, one)) for one in libraries]
            columns, digits = list(zip(*each, strict=True)), (2, 0, 1, 0, 2)
            cells = (
                " / ".join(f"{value:,.{n}f}" for value in own)
                for own, n in zip(columns, digits, strict=True)
            )
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
            ratios.append([min(own[1:] or own) / own[0] for own in columns])
    fit, _, whole, one, _ = map(geometric_mean, zip(*ratios, strict=True))
    print(f"| Beside the faster peer | {fit:.1f}x | | {whole:.1f}x | {one:.1f}x | |")


def claims(folder: Path) -> None:
    """A rate for each year of exposure is predicted, and weighted by the exposure."""
    frame = pd.read_csv(folder / "suite" / "car_claims.csv.gz").sample(frac=1, random_state=0)
    X = frame.drop(columns=["ClaimNb", "ClaimAmount", "Exposure"])
    X = X.astype(dict.fromkeys(["VehAge", "VehBody", "Gender", "DrivAge"], "category"))
    years, n = frame["Exposure"].to_numpy(), len(frame) * 3 // 4
    print("\n| Deviance | Fernwood | LightGBM | A constant |\n|---|---:|---:|---:|")
    for loss, target, power in ("poisson", "ClaimNb", 1), ("tweedie", "ClaimAmount", 1.5):
        y = frame[target].to_numpy() / years
        models = [
            fw.GradientBoostingRegressor(loss=loss, random_state=0, n_jobs=THREADS),
            lightgbm.LGBMRegressor(objective=loss, verbose=-1, n_jobs=THREADS),
        ]
        rates = [model.fit(X[:n], y[:n], years[:n]).predict(X[n:]) for model in models]
        rates.append(np.full(len(y) - n, np.average(y[:n], weights=years[:n])))
        errors = [
            mean_tweedie_deviance(y[n:], own, sample_weight=years[n:], power=power) for own in rates
        ]
        print(f"| {loss} | {' | '.join(f'{error:.5g}' for error in errors)} |")


def intervals(folder: Path) -> None:
    print("\n| Table | Coverage of 90% intervals |\n|---|---:|")
    for table in suite(folder):
        if table.task == "regression":
            model, y = table.fit(default_model(table, 0)), table.y[table.n_train :]
            low, high = model.predict_interval(table.X[table.n_train :]).T
            print(f"| {table.name} | {mean(((low <= y) & (y <= high)).tolist()):.1%} |")


if __name__ == "__main__":
    parts = ["defaults", "equal", "claims", "intervals"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder for each table")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--peers", nargs="*", choices=LIBRARIES[1:], default=LIBRARIES[1:])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # of categories that only the test part has
    for part, measure in zip(parts, (defaults, None, claims, intervals), strict=True):
        if part in arguments.parts and measure:
            measure(arguments.folder)
        elif part in arguments.parts:
            equal_settings(arguments.folder, ["Fernwood", *arguments.peers])
