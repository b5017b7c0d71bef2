"""Each library's random forest, set to 100 fully grown trees on two threads."""

import importlib
from typing import Any

import numpy as np
from tables import Split

THREADS = 2
MODULES = {
    "Fernwood": "fernwood",
    "scikit-learn": "sklearn.ensemble",
    "oneDAL": "sklearnex.ensemble",
}
NAMES = [*MODULES, "YDF"]


def forest(library: str, split: Split, seed: int) -> Any:
    if library == "YDF":
        return YdfForest(split.is_regression, seed)
    kind = "RandomForestRegressor" if split.is_regression else "RandomForestClassifier"
    module = importlib.import_module(MODULES[library])
    return getattr(module, kind)(100, n_jobs=THREADS, random_state=seed)


def as_taken_by(library: str, split: Split) -> Split:
    """Given a missing value, oneDAL hands the job to scikit-learn; so it gets medians instead."""
    if library != "oneDAL":
        return split
    medians = np.nanmedian(split.X_train, axis=0)
    train, test = (np.where(np.isnan(X), medians, X) for X in (split.X_train, split.X_test))
    return split._replace(X_train=train, X_test=test)


class YdfForest:
    def __init__(self, is_regression: bool, seed: int) -> None:
        import ydf

        ydf.verbose(0)
        self.is_regression = is_regression
        self.learner = ydf.RandomForestLearner(
            label="y",
            task=ydf.Task.REGRESSION if is_regression else ydf.Task.CLASSIFICATION,
            num_trees=100,
            max_depth=-1,
            min_examples=1,
            num_candidate_attributes=-1 if is_regression else 0,  # all columns; their root
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=THREADS,
            random_seed=seed,
        )

    def fit(self, X: np.ndarray, y: np.ndarray) -> "YdfForest":
        self.model = self.learner.train({"x": X.astype(np.float32), "y": y})
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        table = {"x": X.astype(np.float32)}
        if self.is_regression:
            return self.model.predict(table, num_threads=THREADS)
        return self.model.predict_class(table, num_threads=THREADS).astype(int)
