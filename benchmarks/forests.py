"""Forests beside their peers: speed, score and size. Prints the tables of docs/benchmarks.md."""

import argparse
import pickle
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, mean, median
from typing import Any

import libraries
import tables
from sklearn.metrics import accuracy_score, r2_score

import fernwood as fw

SEEDS = range(3)
LONG = 50_000  # rows. A longer table has only two seeds, since the peers take half a minute each
PREDICTIONS_A_SEED = 5

Figures = dict[tuple[str, str], list[float]]  # by (measure, library)


def seconds(call: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def measure(split: tables.Split, names: list[str]) -> Figures:
    """The libraries take turns, so that a busy spell on the machine falls on all of them."""
    figures: Figures = defaultdict(list)
    data = {name: libraries.as_taken_by(name, split) for name in names}
    for name, (X, y, X_test, _) in data.items():
        libraries.forest(name, split, 0).fit(X[:500], y[:500]).predict(X_test)  # warms up
    for seed in SEEDS[: 2 if len(split.y_train) > LONG else None]:
        models = {name: libraries.forest(name, split, seed) for name in names}
        for name, model in models.items():
            figures["fit", name].append(seconds(model.fit, data[name].X_train, split.y_train))
        for name, model in models.items():
            metric = r2_score if split.is_regression else accuracy_score
            figures["score", name].append(metric(split.y_test, model.predict(data[name].X_test)))
        for _ in range(PREDICTIONS_A_SEED):
            for name, model in models.items():
                figures["predict", name].append(seconds(model.predict, data[name].X_test))
        if "scikit-learn" in models:
            measure_beside_scikit_learn(models, split, figures)
    return figures


def measure_beside_scikit_learn(
    models: dict[str, Any], split: tables.Split, figures: Figures
) -> None:
    models["scikit-learn"].set_params(n_jobs=1)  # for one row, its faster setting by far
    for name in ("Fernwood", "scikit-learn"):
        rows = [split.X_test[row : row + 1] for row in range(100)]
        figures["row", name] += [seconds(models[name].predict, row) for row in rows]
    figures["bytes", "scikit-learn"].append(len(pickle.dumps(models["scikit-learn"])))
    with tempfile.TemporaryDirectory() as folder:
        fw.save(models["Fernwood"], Path(folder, "forest.fw"))
        figures["bytes", "Fernwood"].append(Path(folder, "forest.fw").stat().st_size)


def print_table(
    title: str, results: dict[str, Figures], measure: str, unit: float, peer: str
) -> None:
    names = [name for one, name in next(iter(results.values())) if one == measure]
    if not names:
        return
    ratio_heading = f" {peer} / Fernwood |" * (peer in names)
    print(f"\n### {title}\n\n| Table | {' | '.join(names)} |{ratio_heading}")
    print("|---" + "|---:" * (len(names) + (peer in names)) + "|")
    ratios = []
    for table, figures in results.items():
        middle = mean if measure == "score" else median
        values = {name: middle(figures[measure, name]) / unit for name in names}
        cells = [f"{value:,.2f}" if value < 100 else f"{value:,.0f}" for value in values.values()]
        if peer in names:
            ratios.append(values[peer] / values["Fernwood"])
            cells.append(f"{ratios[-1]:.1f}")
        print(f"| {table} | {' | '.join(cells)} |")
    if ratios:
        print(f"| geometric mean |{' |' * len(names)} **{geometric_mean(ratios):.1f}** |")


def print_optdigits(split: tables.Split) -> None:
    print("\n### Accuracy on optdigits, %\n\n| Model | Accuracy |\n|---|---:|")
    for model in (
        fw.RandomForestClassifier(),
        fw.ExtraTreesClassifier(),
        fw.DecisionTreeClassifier(max_depth=25),
    ):
        name = repr(model)
        scores = [
            model.set_params(random_state=seed).fit(*split[:2]).score(*split[2:]) for seed in SEEDS
        ]
        print(f"| `{name}` | {100 * mean(scores):.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder for each table")
    parser.add_argument("--tables", nargs="+", choices=tables.NAMES, default=tables.NAMES)
    parser.add_argument(
        "--peers", nargs="*", choices=libraries.NAMES[1:], default=libraries.NAMES[1:]
    )
    arguments = parser.parse_args()
    results = {
        name: measure(tables.load(arguments.folder, name), ["Fernwood", *arguments.peers])
        for name in arguments.tables
    }
    print_table("Fit, seconds", results, "fit", 1, "oneDAL")
    print_table("Predict the test set, milliseconds", results, "predict", 1e-3, "oneDAL")
    print_table("Predict one row, microseconds", results, "row", 1e-6, "scikit-learn")
    print_table("Accuracy or R², %", results, "score", 0.01, "")
    print_table("Saved model, MB", results, "bytes", 1e6, "scikit-learn")
    if "optdigits" in results:
        print_optdigits(tables.load(arguments.folder, "optdigits"))


if __name__ == "__main__":
    main()
