"""Default forests on real tables: categories beside integer codes, class weights and intervals."""

import argparse
import warnings
from pathlib import Path
from statistics import geometric_mean, mean, median

import numpy as np
import pandas as pd
import sklearn.ensemble
from forests import seconds
from libraries import THREADS
from suite import Table, diabetes130, suite

import fernwood as fw

SEEDS = range(3)


def forest_for(table: Table, seed: int, **settings: object) -> object:
    kind = fw.RandomForestRegressor if table.task == "regression" else fw.RandomForestClassifier
    return kind(random_state=seed, n_jobs=THREADS, **settings)


def error_of(table: Table) -> float:
    return mean(table.error(table.fit(forest_for(table, seed))) for seed in SEEDS)


def categories(tables: list[Table]) -> None:
    print("\n### Categories\n")
    print("| Table | Error | On integer codes | Ratio | Fit, s | Predict, ms |")
    print("|---|---:|---:|---:|---:|---:|")
    ratios = []
    for table in tables:
        own, coded, forest = (
            error_of(table),
            error_of(table.with_integer_codes()),
            forest_for(table, 0),
        )
        fit = seconds(table.fit, forest)
        predict = median(seconds(forest.predict, table.X[table.n_train :]) for _ in range(7))
        ratios.append(own / coded)
        cells = f"{own:.5g} | {coded:.5g} | {ratios[-1]:.3f} | {fit:.2f} | {1e3 * predict:.0f}"
        print(f"| {table.name} | {cells} |")
    print(f"| Geometric mean | | | {geometric_mean(ratios):.3f} | | |")


def noise() -> None:
    print("\n### A column of noise: error over that on its integer codes\n")
    sizes = {"10": 10, "100": 100, "1,000": 1000, "10,000": 10_000, "An id": None}
    print("| Categories |", *(f"{name} |" for name in sizes), "\n|---|" + "---:|" * len(sizes))
    for name in ("RandomForest", "ExtraTrees", "Bagging", "DecisionTree", "AdaBoost", "Boosting"):
        kind = getattr(fw, name + ("Classifier" if name == "Boosting" else "Regressor"))
        ratios = []
        for n_levels in sizes.values():
            errors = np.zeros(2)
            for seed in range(5):
                table = _with_noise(n_levels, seed, name == "Boosting")
                both = table, table.with_integer_codes()
                errors += [one.error(one.fit(kind(random_state=seed))) for one in both]
            ratios.append(f"{errors[0] / errors[1]:.3f} |")
        print(f"| `{kind.__name__}` |", *ratios)


def _with_noise(n_levels: int | None, seed: int, is_binary: bool, n_rows: int = 8000) -> Table:
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 4)), columns=list("abcd"))
    y = X.sum(axis=1).to_numpy() + random.normal(0, 0.3, n_rows)
    X["noise"] = pd.Categorical(random.integers(n_levels, size=n_rows) if n_levels else X.index)
    return Table("noise", X, y > 0 if is_binary else y, "binary" if is_binary else "regression")


def class_weights(tables: list[Table]) -> None:
    print('\n### Recall of the rarer class, without and with `class_weight="balanced"`\n')
    print("| Table | Fernwood | scikit-learn |\n|---|---:|---:|")
    for table in tables:
        table, cells = table.with_integer_codes(), []
        rare, y = pd.Series(table.y).value_counts().idxmin(), table.y[table.n_train :]
        for home in (fw, sklearn.ensemble):
            recalls = []
            for weight in (None, "balanced"):
                forest = home.RandomForestClassifier(
                    class_weight=weight, random_state=0, n_jobs=THREADS
                )
                guesses = table.fit(forest).predict(table.X[table.n_train :])
                recalls.append(f"{np.mean(guesses[y == rare] == rare):.2f}")
            cells.append(", ".join(recalls) + " |")
        print(f"| {table.name} |", *cells)


def intervals(tables: list[Table]) -> None:
    print("\n### Coverage of 90% intervals, %\n")
    print("| Table | `predict_interval` | Between the plain quantiles |\n|---|---:|---:|")
    for table in tables:
        forest = table.fit(forest_for(table, 0, quantiles=True))
        X, y = table.X[table.n_train :], table.y[table.n_train :]
        bounds = forest.predict_interval(X).T, forest.predict_quantiles(X, [0.05, 0.95]).T
        shares = [np.mean((low <= y) & (y <= high)) for low, high in bounds]
        print(f"| {table.name} |", *(f"{100 * share:.1f} |" for share in shares))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds suite, diabetes130 and california_housing")
    folder = parser.parse_args().folder
    warnings.filterwarnings("ignore", "Column .* has a category that training did not see")
    tables = suite(folder)
    categories([table for table in [*tables, diabetes130(folder)] if table.has_categories])
    noise()
    class_weights([table for table in tables if table.task == "binary" and table.has_categories])
    houses = pd.read_csv(folder / "california_housing" / "housing.csv.gz").sample(
        frac=1, random_state=0
    )
    prices = houses.pop("median_house_value").to_numpy()
    tables.append(Table("california_housing", houses, prices, "regression"))
    intervals([table for table in tables if table.task == "regression"])
