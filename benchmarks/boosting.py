"""Boosted stumps beside their peers, and the accuracy of flavours and pools."""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import mean, median

import lightgbm
import numpy as np
import pandas as pd
import tables
from forests import PREDICTIONS_A_SEED, SEEDS, seconds
from libraries import THREADS
from sklearn.ensemble import AdaBoostClassifier

import fernwood as fw

N_STUMPS = 200
PARTS = ["stumps", "optdigits", "adult", "checkerboard"]
POOL_TARGETS = {
    "RandomProjections": 90,
    "RandomCircles": 94,
    "RandomRectangles": 86,
    "RandomGaussians": 94,
}

Result = tuple[str, float, float]  # what is measured, its target, and the measurement


def boosted(*arguments: object, seed: int = 0) -> fw.BoostingClassifier:
    return fw.BoostingClassifier(*arguments, n_jobs=THREADS, random_state=seed)


def print_stumps() -> list[Result]:
    """The libraries take turns. scikit-learn's fit is so long that it is timed once."""
    X, y, X_test, y_test = tables.synthetic(100_000)
    models = {
        "Fernwood, `gentle`": boosted(None, "gentle", N_STUMPS),
        "Fernwood, `AdaBoostClassifier`": fw.AdaBoostClassifier(
            n_estimators=N_STUMPS, n_jobs=THREADS
        ),
        "LightGBM": lightgbm.LGBMClassifier(
            n_estimators=N_STUMPS, num_leaves=2, n_jobs=THREADS, verbose=-1
        ),
        "scikit-learn": AdaBoostClassifier(n_estimators=N_STUMPS),
    }
    fits, predictions = defaultdict(list), defaultdict(list)
    for model in models.values():
        model.fit(X[:2000], y[:2000]).predict(X_test)  # warms up
    for turn in range(5):
        for name, model in models.items():
            if turn == 0 or name != "scikit-learn":
                fits[name].append(seconds(model.fit, X, y))
            predictions[name] += [seconds(model.predict, X_test) for _ in range(PREDICTIONS_A_SEED)]
    print(f"\n### {N_STUMPS} stumps on {len(X):,} x {X.shape[1]}\n")
    print(
        "| Model | Fit, seconds | LightGBM / this | scikit-learn / this "
        f"| Predict {len(X_test):,} rows, ms | scikit-learn / this | Accuracy, % |"
    )
    print("|---" + "|---:" * 6 + "|")
    for name, model in models.items():
        fit, prediction = median(fits[name]), median(predictions[name])
        print(
            f"| {name} | {fit:.2f} | {median(fits['LightGBM']) / fit:.1f} "
            f"| {median(fits['scikit-learn']) / fit:.0f} | {1e3 * prediction:.1f} "
            f"| {median(predictions['scikit-learn']) / prediction:.0f} "
            f"| {100 * model.score(X_test, y_test):.2f} |"
        )

    def speedup(times: dict[str, list[float]], peer: str) -> float:
        return median(times[peer]) / median(times["Fernwood, `gentle`"])

    return [
        ("Fitting stumps, times as fast as scikit-learn", 100, speedup(fits, "scikit-learn")),
        ("Fitting stumps, times as fast as LightGBM", 2, speedup(fits, "LightGBM")),
        ("Predicting, times as fast as scikit-learn", 20, speedup(predictions, "scikit-learn")),
    ]


def print_flavors(
    title: str, split: tables.Split, learner: object, flavors: list[str], n_rounds: int
) -> dict[str, float]:
    accuracies = {}
    print(f"\n### {title}\n\n| Flavour | Accuracy, % |\n|---|---:|")
    for flavor in flavors:
        model = boosted(learner, flavor, n_rounds).fit(split.X_train, split.y_train)
        accuracies[flavor] = 100 * model.score(split.X_test, split.y_test)
        print(f"| `{flavor}` | {accuracies[flavor]:.2f} |")
    return accuracies


def adult(folder: Path) -> tables.Split:
    """As data frames, so that text columns stay categories."""
    train, test = (
        pd.read_csv(folder / "adult" / f"{part}.csv.gz", na_values="?")
        for part in ("train", "test")
    )
    y_train, y_test = train.pop("income"), test.pop("income")
    return tables.Split(train, y_train, test, y_test)


def checkerboard(n_points: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    points = random.random((n_points, 2))
    return points, (4 * points).astype(int).sum(axis=1) % 2


def pool_accuracy(name: str) -> float:
    """On fresh points, after 120 rounds of `discrete` on 2,000, with 1,000 candidates each."""
    scores = []
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        model = boosted(getattr(fw.learners, name)(1000), "discrete", 120, seed=seed)
        model.fit(*checkerboard(2000, random))
        scores.append(model.score(*checkerboard(20_000, random)))
    return 100 * mean(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder for each table")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    results: list[Result] = []
    if "stumps" in arguments.parts:
        results += print_stumps()
    if "optdigits" in arguments.parts:
        title, flavors = (
            "optdigits, 100 rounds of depth-5 trees",
            ["discrete", "real", "gentle", "logit"],
        )
        split = tables.load(arguments.folder, "optdigits")
        found = print_flavors(title, split, fw.DecisionTreeClassifier(max_depth=5), flavors, 100)
        results.append((f"{title}, best flavour, %", 97, max(found.values())))
    if "adult" in arguments.parts:
        title = "adult, 500 stumps"
        found = print_flavors(title, adult(arguments.folder), None, ["gentle", "logit"], 500)
        results += [(f"{title}, `{name}`, %", 86.8, accuracy) for name, accuracy in found.items()]
    if "checkerboard" in arguments.parts:
        for name, target in POOL_TARGETS.items():
            results.append((f"4 x 4 checkerboard, `{name}`, %", target, pool_accuracy(name)))
    print("\n### Boosting's targets\n\n| | Target | Measured |\n|---|---:|---:|")
    for measure, target, measured in results:
        print(f"| {measure} | {target} | {measured:.1f} |")


if __name__ == "__main__":
    main()
