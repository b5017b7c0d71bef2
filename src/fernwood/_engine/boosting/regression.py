"""AdaBoost.R2 (Drucker, 1997) on the same loop: a row's margin is how little it has lost so far."""

from collections.abc import Callable

import numpy as np

from .lessons import LEAST_ERROR, dot
from .partitions import Division
from .runs import Rules, Run

LOSSES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": np.positive,
    "square": np.square,
    "exponential": lambda misses: -np.expm1(-misses),
}


class R2(Rules):
    def __init__(self, loss: str) -> None:
        self.loss = loss

    def step(self, run: Run) -> float:
        run.is_finished = run.error <= 0
        error = min(max(run.error, LEAST_ERROR), 0.5)
        return float(np.log((1 - error) / error))


class RegressionRun(Run):
    n_classes = 0
    rules: R2

    @property
    def margins(self) -> np.ndarray:
        return self.scores

    def _examine(self, division: Division) -> np.ndarray | None:
        values = division.values
        self.outputs = self.cells if values is None else values.take(self.cells)
        # Halves cannot overflow.
        misses = np.abs(self.outputs / 2 - self.y / 2) * (self.weights > 0)
        if not np.isfinite(misses).all():
            raise ValueError("A member predicted a value that is infinite or not a number.")
        self._losses = LOSSES[self.rules.loss](misses / (misses.max() or 1.0))
        self.error = dot(self.weights, self._losses)
        return values

    def _add(self, step: float) -> None:
        self.scores += step * (1 - self._losses)


def weighted_median(predictions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each row of (rows, members) predictions: the least that half the weight is not above."""
    order = np.argsort(predictions, axis=1)
    so_far = np.cumsum(weights[order], axis=1)
    places = (so_far >= so_far[:, -1:] / 2).argmax(axis=1, keepdims=True)
    return np.take_along_axis(predictions, np.take_along_axis(order, places, 1), 1)[:, 0]
