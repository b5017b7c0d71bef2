"""AdaBoost.R2 (Drucker, 1997) on the same loop: a row's margin is how little it has lost so far."""

from collections.abc import Callable

import numpy as np

from .partitions import WeakFit
from .runs import BoostingRules, BoostingRun
from .targets import LEAST_ERROR, dot

_MOST_WATCHED = 2000  # rows on which `rounds_to_keep` measures the error
_WORSE = 1.1
LOSSES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": np.positive,
    "square": np.square,
    "exponential": lambda misses: -np.expm1(-misses),
}


class R2Rules(BoostingRules):
    def __init__(self, loss: str) -> None:
        self.loss = loss

    def step(self, run: BoostingRun) -> float:
        run.is_finished = run.error <= 0
        error = min(max(run.error, LEAST_ERROR), 0.5)
        return float(np.log((1 - error) / error))


class RegressionRun(BoostingRun):
    n_classes = 0
    rules: R2Rules
    _predictions: tuple[np.ndarray, ...] = ()  # of each member, on the watched rows

    @property
    def margins(self) -> np.ndarray:
        return self.scores

    def _evaluate(self, weak_fit: WeakFit) -> np.ndarray | None:
        values = weak_fit.values
        self._outputs = self.cells if values is None else values.take(self.cells)
        # Halves cannot overflow.
        misses = np.abs(self.outputs / 2 - self.y / 2) * (self.weights > 0)
        if not np.isfinite(misses).all():
            raise ValueError("A member predicted a value that is infinite or not a number.")
        self._losses = LOSSES[self.rules.loss](misses / (misses.max() or 1.0))
        self.error = dot(self.weights, self._losses)
        return values

    def _add(self, step: float) -> None:
        self.scores += step * (1 - self._losses)
        self._predictions += (self.outputs[self._watched].copy(),)

    @property
    def _watched(self) -> slice:
        return slice(None, None, 1 + len(self.y) // _MOST_WATCHED)

    def rounds_to_keep(self) -> int:
        """All, unless they end worse than the first, as they do when they chase outliers.

        The measure is the mean absolute error times the root of the mean squared error; the
        second alone would reward that chase.
        """
        predictions, n_rounds = np.column_stack(self._predictions) / 2, len(self.steps)
        y, prior = self.y[self._watched] / 2, self.prior[self._watched]
        unit = max(np.abs(y).max(), np.abs(predictions).max()) or 1.0

        def error(count: int) -> float:
            misses = np.abs(weighted_median(predictions[:, :count], self.steps[:count]) - y) / unit
            return dot(prior, misses) * dot(prior, misses * misses) ** 0.5

        if error(n_rounds) <= _WORSE * error(1):
            return n_rounds
        return min(np.unique(np.geomspace(1, n_rounds, 30).astype(int)).tolist(), key=error)


def weighted_median(predictions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The lower weighted median of each row of (rows, members) predictions."""
    order = np.argsort(predictions, axis=1)
    so_far = np.cumsum(weights[order], axis=1)
    places = (so_far >= so_far[:, -1:] / 2).argmax(axis=1, keepdims=True)
    return np.take_along_axis(predictions, np.take_along_axis(order, places, 1), 1)[:, 0]
