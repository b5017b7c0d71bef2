"""The out-of-bag votes of an ensemble's members, and the score that they give."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from .._data.training_set import TrainingSet
from .._engine.arrays import power_of_two_near
from .._warnings import warn

Metric = Callable[[np.ndarray, np.ndarray], float]


class Tally:
    """Members add to `totals` and `n_votes` for the rows that they did not see.

    A regressor's members may all add a fraction of their prediction, and the same of a vote.
    """

    def __init__(self, data: TrainingSet, metric: bool | Metric) -> None:
        self.data, self.metric = data, metric if callable(metric) else None
        self.totals = np.zeros((data.n_rows, data.targets.width))
        self.n_votes = np.zeros(data.n_rows)

    def score(self) -> float:
        """Over the rows that have weight and a vote: accuracy, R², or the user's metric."""
        outputs, rows = self.data.targets, self._scored_rows()
        if len(rows) == 0:
            return np.nan
        targets, values = self.data.y[rows], self._values()[rows]
        if outputs.classes:
            truth, guesses = targets - outputs.class_starts[:-1], outputs.likeliest(values)
            if self.metric is None:
                return float((truth == guesses).all(axis=1).mean())
            return float(self.metric(outputs.labels(truth), outputs.labels(guesses)))
        if self.metric is None:
            unit = power_of_two_near(np.abs(targets).max())  # keeps squares in range
            return float(r2_score(targets / unit, values / unit))
        return float(self.metric(_without_single_output(targets), _without_single_output(values)))

    def results(self) -> dict[str, Any]:
        """The model's `oob_` attributes. A row without a vote is NaN."""
        outputs, values, n_rows = self.data.targets, self._values(), len(self.data.kept)
        if n_unscored := n_rows - len(self._scored_rows()):
            warn(
                f"{n_unscored:,} of {n_rows:,} rows were in every member's sample, so the "
                "out-of-bag score leaves them out; it takes more n_estimators, rows or groups."
            )
        if not outputs.classes:
            return {"oob_score_": self.score(), "oob_prediction_": _without_single_output(values)}
        by_class = np.zeros((len(values), max(map(len, outputs.classes)), len(outputs.classes)))
        for output, shares in enumerate(outputs.by_output(values)):
            by_class[:, : shares.shape[1], output] = shares
        by_class = _without_single_output(by_class)
        return {"oob_score_": self.score(), "oob_decision_function_": by_class}

    def _scored_rows(self) -> np.ndarray:
        return self.data.kept[self.n_votes[self.data.kept] > 0]

    def _values(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            if self.data.targets.classes:
                return self.data.targets.shares(self.totals.copy())
            return self.totals / self.n_votes[:, None]


def _without_single_output(array: np.ndarray) -> np.ndarray:
    return array[..., 0] if array.shape[-1] == 1 else array
