"""SequenceClassifier beside aeon's QUANT, on sets of the UCR and UEA archives.

aeon pins an older Numba, so it runs in an interpreter of its own: `pip install aeon torch` there.
Without it, the table has no columns for QUANT.
"""

import argparse
import csv
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

THREADS = 2
MULTIVARIATE = ("BasicMotions", "JapaneseVowels")


def new_model(library: str, seed: int) -> object:
    if library == "Fernwood":
        import fernwood as fw

        return fw.SequenceClassifier(random_state=seed, n_jobs=THREADS)
    import torch
    from aeon.classification.interval_based import QUANTClassifier
    from sklearn.ensemble import ExtraTreesClassifier

    torch.set_num_threads(THREADS)
    # QUANT's own trees, which by default would take only one core.
    trees = ExtraTreesClassifier(200, max_features=0.1, criterion="entropy", n_jobs=THREADS)
    return QUANTClassifier(estimator=trees, random_state=seed)


def run(library: str, path: Path, seed: int) -> tuple[float, float]:
    """The accuracy, and the seconds to fit and to predict."""
    data = dict(np.load(path))
    train, test, model = data["X_train"], data["X_test"], new_model(library, seed)
    if library == "QUANT":  # which takes no padding
        train, test = np.nan_to_num(train), np.nan_to_num(test)
    start = time.perf_counter()
    predicted = model.fit(train, data["y_train"]).predict(test)
    return float(np.mean(predicted == data["y_test"])), time.perf_counter() - start


def measure(library: str, folder: Path, names: list[str], n_seeds: int) -> list:
    """For each set, the mean accuracy and the median time, once everything is loaded."""
    paths = [folder / f"{name}.npz" for name in names]
    run(library, paths[0], 0)
    runs = np.array([[run(library, path, seed) for path in paths] for seed in range(n_seeds)])
    return np.c_[runs[..., 0].mean(axis=0), np.median(runs[..., 1], axis=0)].tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME.npz and published_accuracy.csv")
    parser.add_argument("--aeon", default=sys.executable, help="a Python that has aeon and torch")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", choices=["Fernwood", "QUANT"], help="print its figures as JSON")
    given = parser.parse_args()
    with (given.folder / "published_accuracy.csv").open() as file:
        published = {row["set"]: float(row["MiniROCKET"]) for row in csv.DictReader(file)}
    names = [*published, *MULTIVARIATE]
    if given.only:
        return print(json.dumps(measure(given.only, given.folder, names, given.seeds)))
    finds = "import importlib.util as u; exit(not (u.find_spec('aeon') and u.find_spec('torch')))"
    pythons = {"Fernwood": sys.executable}
    if not subprocess.call([given.aeon, "-c", finds]):
        pythons["QUANT"] = given.aeon
    outputs = [
        subprocess.check_output([one, *sys.argv, "--only", name]) for name, one in pythons.items()
    ]
    figures = np.array(list(map(json.loads, outputs)))  # libraries, sets, accuracy and seconds

    def show(name: str, row: np.ndarray, rocket: float | None) -> None:
        accuracies = [f"{100 * one:.1f}" if one else "" for one in (*row[:, 0], rocket)]
        print(f"| {name} | {' | '.join([*accuracies, *(f'{one:.2f}' for one in row[:, 1])])} |")

    percents, seconds = (" | ".join(f"{name}, {unit}" for name in pythons) for unit in "%s")
    print(f"| Set | {percents} | MiniRocket, published | {seconds} |")
    print("|---" + "|---:" * (2 * len(pythons) + 1) + "|")
    for name, row in zip(names, figures.swapaxes(0, 1), strict=True):
        show(name, row, published.get(name))
    totals = figures[:, : len(published)].sum(axis=1) / (len(published), 1)
    show(f"The {len(published)} of one channel", totals, np.mean([*published.values()]))
    if "QUANT" in pythons:
        print(f"\nFernwood is {totals[1, 1] / totals[0, 1]:.1f} times as fast.")
    else:
        print("\nQUANT is left out: give --aeon a Python that has aeon and torch.")


if __name__ == "__main__":
    main()
