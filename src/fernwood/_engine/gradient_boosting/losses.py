"""Losses: each has a link, a best constant, a value, and derivatives with respect to the scores.

Scores are (n_scores, rows). Derivatives of the built-in losses are taken in a kernel.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..._runtime.kernels import inline, unsigned
from ..._runtime.vectors import bits_of_float, float_of_bits
from ..arrays import require

_SQUARED, _QUANTILE, _HUBER, _TWEEDIE, _BINOMIAL, _MULTINOMIAL, GIVEN = range(7)
LARGEST = 1e24  # of a score or a derivative, which is weighted in single precision


def weighted_quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    """The least value with at least this share of the weight at or below it; at a tie, a mean."""
    order = np.argsort(values)
    sums = np.cumsum(weights[order])
    ranks = np.searchsorted(sums, share * sums[-1] * np.array([1 - 1e-12, 1 + 1e-12]))
    low, high = values[order[np.minimum(ranks, len(values) - 1)]]
    return float(low / 2 + high / 2)


@dataclass
class Loss:
    """Half the squared error."""

    parameter: float = 0.0

    kind: ClassVar[int] = _SQUARED
    link: ClassVar[str] = "identity"
    max_step: ClassVar[float] = np.inf  # of a leaf, before the learning rate
    searches_leaves: ClassVar[bool] = False  # whether `leaf_value` replaces the Newton step

    @property
    def n_scores(self) -> int:
        return 1

    def takes(self, y: np.ndarray) -> bool:
        return True

    def origin_and_unit(self, y: np.ndarray) -> tuple[float, float]:
        """What the target is measured from and in while boosting, so that neither matters."""
        origin = float(np.quantile(y[:: 1 + len(y) // 1000], 0.5, method="lower"))
        halves = np.abs(y / 2 - origin / 2)
        if self.searches_leaves and halves.any():  # outliers must not set the unit
            return origin, float(np.quantile(halves[halves > 0], 0.75, method="lower"))
        return origin, float((halves / len(y)).sum()) or 1.0

    def intercept(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.array([np.average(y, weights=weights)])

    def values(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return np.square(y - scores[0]) / 2

    def loss_unit(self, unit: float) -> float:
        """The factor of the `values` when the target is multiplied by `unit`."""
        return unit * unit

    def prepare(self, y: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> float:
        """The parameter for the kernel in the next round."""
        return self.parameter

    def leaf_value(self, residuals: np.ndarray, weights: np.ndarray) -> float:
        raise NotImplementedError

    def derivatives(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The (n_scores, 2, rows) gradients and hessians of a loss of the kind GIVEN."""
        raise NotImplementedError


class Quantile(Loss):
    """The pinball loss at the quantile `parameter`."""

    kind, searches_leaves = _QUANTILE, True

    def intercept(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.array([self.leaf_value(y, weights)])

    def values(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return (y - scores[0]) * (self.parameter - (y < scores[0]))

    def loss_unit(self, unit: float) -> float:
        return unit

    def leaf_value(self, residuals: np.ndarray, weights: np.ndarray) -> float:
        return weighted_quantile(residuals, weights, self.parameter)


@dataclass
class Huber(Loss):
    """Squared for the share `parameter` of the rows with the least errors, and absolute beyond."""

    delta: float = 0.0  # the present edge between the two
    first_delta: float = 0.0  # for `values`, which must compare across rounds

    kind, searches_leaves = _HUBER, True

    def intercept(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.array([weighted_quantile(y, weights, 0.5)])

    def prepare(self, y: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> float:
        step = 1 + len(y) // 10_000
        errors = np.abs(y[::step] - scores[0, ::step])
        delta = weighted_quantile(errors, weights[::step], self.parameter)
        self.delta = delta or 1.0  # if nearly all errors are 0, a usual deviation of the target
        self.first_delta = self.first_delta or self.delta
        return self.delta

    def values(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        errors = np.abs(y - scores[0])
        near = np.minimum(errors, self.first_delta)
        return near * (errors - near / 2)

    def leaf_value(self, residuals: np.ndarray, weights: np.ndarray) -> float:
        """One step from the median (Friedman, 2001)."""
        median = weighted_quantile(residuals, weights, 0.5)
        steps = np.clip(residuals - median, -self.delta, self.delta)
        return median + float(np.average(steps, weights=weights))


class Tweedie(Loss):
    """Half the deviance of the power `parameter`: 1 is Poisson's, and 2 that of gamma."""

    kind, link, max_step = _TWEEDIE, "log", 3.0

    def takes(self, y: np.ndarray) -> bool:
        return bool(y.min() > 0 if self.parameter == 2 else y.min() >= 0)

    def origin_and_unit(self, y: np.ndarray) -> tuple[float, float]:
        return 0.0, float((y / y.max()).mean() * y.max())

    def loss_unit(self, unit: float) -> float:
        return float(unit ** (2 - self.parameter))

    def intercept(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(super().intercept(y, weights), 1e-12))

    def values(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        power, logs = self.parameter, np.log(np.where(y > 0, y, 1))
        if power == 1:
            return y * (logs - scores[0] - 1) + np.exp(scores[0])
        if power == 2:
            return scores[0] - logs + y * np.exp(-scores[0]) - 1
        rising, falling = np.exp((2 - power) * scores[0]), y * np.exp((1 - power) * scores[0])
        least = y ** (2 - power) / (1 - power) / (2 - power)
        return least + rising / (2 - power) - falling / (1 - power)


class LogLoss(Loss):
    """For `parameter` classes. Two have one score, the log odds of the second."""

    link, max_step = "logit", 10.0

    @property
    def kind(self) -> int:  # type: ignore[override]
        return _BINOMIAL if self.parameter == 2 else _MULTINOMIAL

    @property
    def n_scores(self) -> int:
        return 1 if self.parameter == 2 else int(self.parameter)

    def origin_and_unit(self, y: np.ndarray) -> tuple[float, float]:
        return 0.0, 1.0

    def intercept(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        totals = np.bincount(y.astype(np.intp), weights, int(self.parameter))
        logs = np.log(np.maximum(totals / totals.sum(), 1e-15))
        return np.diff(logs) if self.parameter == 2 else logs - logs.mean()

    def values(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        if self.parameter == 2:
            margins = scores[0] * (1 - 2 * y)
            return np.maximum(margins, 0) + np.log1p(np.exp(-np.abs(margins)))
        shifted = scores - scores.max(axis=0)
        return np.log(np.exp(shifted).sum(axis=0)) - shifted[y.astype(np.intp), np.arange(len(y))]


@dataclass
class OwnLoss(Loss):
    """A user's `function(y, scores)`, which gives gradients, hessians and, if it can, losses.

    Its scores are (rows,), or (rows, classes) for more than two classes.
    """

    function: Callable[..., Any] = print
    n_classes: int = 0
    has_curved: bool = False  # later hessians may round to 0

    kind = GIVEN

    @property
    def link(self) -> str:  # type: ignore[override]
        return "logit" if self.n_classes else "identity"

    @property
    def n_scores(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    def origin_and_unit(self, y: np.ndarray) -> tuple[float, float]:
        return 0.0, 1.0

    def intercept(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        usual = LogLoss(self.n_classes) if self.n_classes else Loss()
        return usual.intercept(y, weights)

    def derivatives(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        given, shape = self._call(y, scores), y.shape if len(scores) == 1 else scores.T.shape
        require(
            np.shape(given[0]) == shape and np.shape(given[1]) in (shape, ()),
            f"The loss must return gradients and hessians of shape {shape}.",
        )
        both = np.stack([np.atleast_2d(own.T) for own in np.broadcast_arrays(*given[:2])], axis=1)
        require(
            np.abs(both).max() < LARGEST and both[:, 1].min() >= 0,
            f"The loss gave a negative hessian, or a derivative that is NaN or over {LARGEST}.",
        )
        self.has_curved = self.has_curved or bool(both[:, 1].any())
        require(self.has_curved, "The loss's hessians are all 0; for a loss without any, give 1.")
        return both

    def values(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        given = self._call(y, scores)
        if len(given) < 3:
            raise ValueError(
                "Early stopping needs the loss to return (gradients, hessians, losses); "
                "or set the number of rounds, without early stopping."
            )
        values = np.asarray(given[2], np.float64)
        is_sound = values.shape == y.shape and np.isfinite(values).all()
        require(is_sound, "The loss's third result must be one finite number for each row.")
        return values

    def _call(self, y: np.ndarray, scores: np.ndarray) -> Any:
        labels = y.astype(np.intp) if self.n_classes else y.copy()
        given = self.function(labels, (scores[0] if len(scores) == 1 else scores.T).copy())
        is_pair = isinstance(given, tuple | list) and len(given) > 1
        require(is_pair, "The loss must return a tuple of gradients and hessians.")
        return given


@inline
def derive(
    loss: tuple[int, float],
    y: np.ndarray,
    scores: np.ndarray,
    first: int,
    derivatives: np.ndarray,
    room: np.ndarray,
) -> None:
    """Write the (n_scores, 2, rows) gradients and hessians of the rows of `y`, from row `first`."""
    kind, parameter = loss
    own = scores[0, first:]
    gradients, hessians = derivatives[0, 0, first:], derivatives[0, 1, first:]
    if kind == _SQUARED:
        for row in range(len(y)):
            gradients[row], hessians[row] = own[row] - y[row], 1.0
    elif kind == _QUANTILE:
        for row in range(len(y)):
            slope = (own[row] > y[row]) * (1 - parameter) - (own[row] < y[row]) * parameter
            gradients[row], hessians[row] = slope, 1.0
    elif kind == _HUBER:
        for row in range(len(y)):
            gradients[row], hessians[row] = min(max(own[row] - y[row], -parameter), parameter), 1.0
    elif kind == _TWEEDIE:
        for row in range(len(y)):
            rising = _exp((2 - parameter) * own[row])
            gradients[row] = rising - y[row] * _exp((1 - parameter) * own[row])
            hessians[row] = rising  # its expectation, which is steadier (Fisher scoring)
    elif kind == _BINOMIAL:
        for row in range(len(y)):
            chance = 1 / (1 + _exp(-own[row]))
            gradients[row], hessians[row] = chance - y[row], chance * (1 - chance)
    elif kind == _MULTINOMIAL:
        _derive_softmax(y, scores, first, derivatives, room)


@inline
def _derive_softmax(
    y: np.ndarray, scores: np.ndarray, first: int, derivatives: np.ndarray, room: np.ndarray
) -> None:
    tops, totals = room[0], room[1]
    for row in range(len(y)):
        tops[row], totals[row] = -np.inf, 0.0
    for label in range(len(scores)):
        own = scores[label, unsigned(first) :]
        for row in range(len(y)):
            tops[row] = own[row] if own[row] > tops[row] else tops[row]
    for label in range(len(scores)):
        own, powers = scores[label, unsigned(first) :], derivatives[label, 0, first:]
        for row in range(len(y)):
            powers[row] = _exp(own[row] - tops[row])
            totals[row] += powers[row]
    for label in range(len(scores)):
        gradients, hessians = derivatives[label, 0, first:], derivatives[label, 1, first:]
        for row in range(len(y)):
            chance = gradients[row] / totals[row]
            gradients[row], hessians[row] = chance - (y[row] == label), chance * (1 - chance)


@inline
def _exp(x: float) -> float:
    """To 1e-9, in steps that LLVM turns into vectors, and alike on every machine."""
    x = x if x > -60.0 else -60.0
    x = x if x < 60.0 else 60.0
    shifted = x * 1.4426950408889634 + 6755399441055744.0  # whose lowest bits are x / ln 2, rounded
    r = x - (shifted - 6755399441055744.0) * 0.6931471805599453
    tail = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320))))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * tail)))
    return series * float_of_bits((bits_of_float(shifted) + 1023) << 52)
