"""Time and memory of each model of tables, at a usual size and at ten times it. Needs Linux."""

import multiprocessing
import tempfile
from pathlib import Path

import numpy as np
import tables
from forests import seconds
from libraries import THREADS
from resources import peak_added
from sklearn.base import is_classifier

import fernwood as fw

USUAL_ROWS = 100_000
KINDS = ["DecisionTreeClassifier", "RandomForestClassifier", "ExtraTreesClassifier"]
KINDS += ["BaggingClassifier", "RandomFernsClassifier", "BoostingClassifier"]
KINDS += ["AdaBoostClassifier", "AdaBoostRegressor", "RANSACRegressor"]
KINDS += ["GradientBoostingClassifier", "HistGradientBoostingClassifier"]


def measure(kind: str, table: Path) -> tuple[str, str, str]:
    """Seconds to fit, MB that the fit adds, and seconds to predict the same rows."""
    model = getattr(fw, kind)(n_jobs=THREADS, random_state=0)
    X, y = np.load(table).values()
    if not is_classifier(model):
        y = X @ np.linspace(-1, 1, X.shape[1]) + np.random.default_rng(0).standard_t(2, len(X))
    model.fit(X[:2000], y[:2000]).predict(X[:2000])  # loads the kernels
    fit, memory = peak_added(lambda: seconds(model.fit, X, y))
    return f"{fit:.2f}", f"{memory:,.0f}", f"{seconds(model.predict, X):.2f}"


if __name__ == "__main__":
    print(f"\n### Tables: {USUAL_ROWS:,} / {10 * USUAL_ROWS:,} rows\n")
    print("| Model | Fit, s | Added by fit, MB | Predict them, s |\n|---|---:|---:|---:|")
    with (
        tempfile.TemporaryDirectory() as folder,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh_processes,
    ):
        files = [Path(folder, f"{times}.npz") for times in (1, 10)]
        for file in files:
            np.savez(file, *tables.synthetic(USUAL_ROWS * int(file.stem))[:2])
        for kind in KINDS:
            both = [fresh_processes.apply(measure, (kind, file)) for file in files]
            print(f"| `{kind}` |", *(" / ".join(pair) + " |" for pair in zip(*both, strict=True)))
