"""SequenceClassifier beside aeon's QUANT, on sets of the UCR and UEA archives.

aeon pins an older Numba, so it runs in an interpreter of its own: `pip install aeon torch` there.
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
    ours, theirs = (
        np.array(json.loads(subprocess.check_output([python, *sys.argv, "--only", library])))
        for python, library in ((sys.executable, "Fernwood"), (given.aeon, "QUANT"))
    )

    def show(name: str, own: np.ndarray, peer: np.ndarray, rocket: float | None) -> None:
        accuracies = (f"{100 * one:.1f}" if one else "" for one in (own[0], peer[0], rocket))
        print(f"| {name} | {' | '.join(accuracies)} | {own[1]:.2f} | {peer[1]:.2f} |")

    print("| Set | Fernwood, % | QUANT, % | MiniRocket, published | Fernwood, s | QUANT, s |")
    print("|---|---:|---:|---:|---:|---:|")
    for name, own, peer in zip(names, ours, theirs, strict=True):
        show(name, own, peer, published.get(name))
    own, peer = (one[: len(published)].sum(axis=0) / (len(published), 1) for one in (ours, theirs))
    show(f"The {len(published)} of one channel", own, peer, np.mean([*published.values()]))
    print(f"\nFernwood is {peer[1] / own[1]:.1f} times as fast.")


if __name__ == "__main__":
    main()
