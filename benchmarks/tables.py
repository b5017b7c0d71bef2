"""The benchmark tables, as numeric arrays that every library takes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification


class Split(NamedTuple):
    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    @property
    def is_regression(self) -> bool:
        return self.y_train.dtype.kind == "f"


class Source(NamedTuple):
    files: list[str]
    target: str
    n_train: int
    is_shuffled: bool = False


SOURCES = {
    "optdigits": Source(["train", "test"], "digit", 3823),
    "letter": Source(["letter"], "letter", 16_000),
    "adult": Source(["train", "test"], "income", 32_561),
    "covertype": Source(["covertype"], "Cover_Type", 75_000, is_shuffled=True),
    "california_housing": Source(["housing"], "median_house_value", 16_000, is_shuffled=True),
}
NAMES = [*SOURCES, "synthetic"]


def load(folder: Path, name: str) -> Split:
    if name == "synthetic":
        return synthetic(100_000)
    source = SOURCES[name]
    frame = pd.concat([pd.read_csv(folder / name / f"{file}.csv.gz") for file in source.files])
    if source.is_shuffled:
        frame = frame.sample(frac=1, random_state=0)
    for column in frame.select_dtypes(exclude="number"):
        frame[column] = pd.factorize(frame[column], sort=True)[0]
    y = frame.pop(source.target).to_numpy()
    return _split(np.ascontiguousarray(frame.to_numpy(float)), y, source.n_train)


def synthetic(n_train: int) -> Split:
    X, y = make_classification(n_train + 32_000, 28, n_informative=18, random_state=0)
    return _split(X, y, n_train)


def _split(X: np.ndarray, y: np.ndarray, n_train: int) -> Split:
    return Split(X[:n_train], y[:n_train], X[n_train:], y[n_train:])
