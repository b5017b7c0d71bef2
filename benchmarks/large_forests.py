"""Forests on up to a million rows, extra trees, and one tree, beside their peers. Needs Linux."""

import argparse
import ctypes
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import sklearn.tree
import sklearnex.ensemble
import tables
from forests import seconds
from libraries import THREADS
from resources import megabytes, peak_added

import fernwood as fw


def prediction_ms(model: Any, X: np.ndarray, n_calls: int = 5) -> float:
    return 1e3 * median(seconds(model.predict, X) for _ in range(n_calls))


def print_forests(split: tables.Split) -> None:
    print("\n| Fernwood / oneDAL | Rows | Fit, s | Predict 32,000 rows, ms | Accuracy, % |")
    print("|---|---:|---:|---:|---:|")
    (X, y, X_test, y_test), own = split, []
    for kind, n_rows in (
        ("ExtraTrees", 100_000),
        ("RandomForest", 100_000),
        ("RandomForest", len(X)),
    ):
        figures = []
        for module in fw, sklearnex.ensemble:
            model = getattr(module, f"{kind}Classifier")(n_jobs=THREADS, random_state=0)
            model.fit(X[:2000], y[:2000]).predict(X_test)  # warms up
            fit = seconds(model.fit, X[:n_rows], y[:n_rows])
            figures.append((fit, prediction_ms(model, X_test), 100 * model.score(X_test, y_test)))
        cells = (f"{ours:.2f} / {theirs:.2f}" for ours, theirs in zip(*figures, strict=True))
        print(f"| `{kind}Classifier` | {n_rows:,} | {' | '.join(cells)} |", flush=True)
        own.append(figures[0])
    fit, prediction, _ = np.divide(own[-1], own[-2])
    print(f"\nAt ten times the rows: the fit {fit:.1f}x, predicting a row {prediction:.1f}x.")


def print_memory(split: tables.Split, n_trees: int) -> None:
    X, y = split.X_train.astype(np.float32), split.y_train
    forest = fw.RandomForestClassifier(n_trees, n_jobs=THREADS, random_state=0)
    forest.fit(X[:2000], y[:2000])
    ctypes.CDLL(None).malloc_trim(0)
    before, peak = megabytes("VmRSS"), peak_added(lambda: forest.fit(X, y))[1]
    ctypes.CDLL(None).malloc_trim(0)
    kept = megabytes("VmRSS") - before
    print(f"\nOn a float32 table of {X.nbytes / 1e6:.0f} MB, {n_trees} trees add {peak:.0f} MB;")
    print(f"the model keeps {kept:.0f} MB of that.")


def print_one_tree(folder: Path) -> None:
    print("\n| One tree | Fit on one thread, ms | On two | Predict, ms | scikit-learn |")
    print("|---|---:|---:|---:|---:|")
    for name in tables.NAMES:
        X, y, X_test, _ = split = tables.load(folder, name)
        kind = "DecisionTree" + ("Regressor" if split.is_regression else "Classifier")
        tree, peer = (getattr(own, kind)(random_state=0).fit(X, y) for own in (fw, sklearn.tree))
        fits = [
            1e3 * median(seconds(tree.set_params(n_jobs=n_jobs).fit, X, y) for _ in range(3))
            for n_jobs in (1, 2)
        ]
        cells = *fits, prediction_ms(tree, X_test, 31), prediction_ms(peer, X_test, 31)
        print("| {} | {:.0f} | {:.0f} | {:.2f} | {:.2f} |".format(name, *cells))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder for each table")
    folder = parser.parse_args().folder
    million = tables.synthetic(1_000_000)
    print_memory(million, 100)
    print_memory(million, 4)
    print_forests(million)
    print_one_tree(folder)
