"""Flavours that descend a loss of their own, and search for each step.

SciPy is imported where it is used: it is slow to load, and prediction needs none of it.
"""

import inspect
from collections.abc import Callable
from dataclasses import field
from typing import Any, ClassVar

import numpy as np

from .._engine.boosting.runs import LEAST_STEP, BoostingRun
from .._engine.boosting.targets import dot
from .._parameters import NONE, Rule, estimator, number
from .._warnings import warn
from .base import Signs

_LONGEST_STEP = 16.0
_FIRST_TARGET, _LEAST_TARGET = 0.1, 1e-6

OfRows = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _takes_two_arguments(function: Any) -> bool:
    try:
        inspect.signature(function).bind("y", "scores")
    except TypeError:
        return False
    except ValueError:  # a compiled function need not tell
        pass
    return True


_FUNCTION = Rule(_takes_two_arguments, "a function of (y, scores)") | NONE


@estimator()
class AnyBoost(Signs):
    """Gradient descent on any differentiable loss (Mason, Baxter, Bartlett and Frean).

    The search for a step fails at a kink, as of the hinge, and where the loss falls for ever, as
    `1 - tanh` can. That member and the next are then those of the logistic loss.

    Parameters
    ----------
    loss : callable or None
        A function of `(y, scores)` that gives each row's loss. None is the logistic loss,
        `log(1 + exp(-2 y score))`.
    gradient : callable or None
        Its derivative by the score. Without it, differences of the loss are taken.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> squared_hinge = AnyBoost(lambda y, scores: np.maximum(1 - y * scores, 0) ** 2)
    >>> model = BoostingClassifier(flavor=squared_hinge).fit([[1], [2], [3], [4]], list("abba"))
    >>> model.predict([[1], [3]]).tolist()
    ['a', 'b']
    """

    loss: OfRows | None = field(default=None, kw_only=False)
    gradient: OfRows | None = None

    _rules: ClassVar[dict[str, Rule]] = {"loss": _FUNCTION, "gradient": _FUNCTION}

    def start(self, run: BoostingRun) -> None:
        self._is_stuck = False

    def weigh(self, run: BoostingRun) -> tuple[np.ndarray, np.ndarray]:
        slopes = (_logistic_slopes if self._is_stuck else self._slopes)(run.y, run.scores)
        if run.members and not dot(run.prior, np.abs(slopes)) and run.training_error:
            warn(
                "AnyBoost stopped early: its loss is flat at every row, though some are still "
                "wrong. Give it a loss that slopes there."
            )
        with np.errstate(divide="ignore"):
            return np.log(np.abs(slopes)), np.where(slopes > 0, -1.0, 1.0)

    def step(self, run: BoostingRun) -> float:
        if self._is_stuck:
            self._is_stuck = False
            return max(_downhill(_along_member(_logistic_slopes, run)), LEAST_STEP)
        slope = _along_member(self._slopes, run)
        step, edge = _downhill(slope), 1 - 2 * run.error
        is_at_kink = edge > 1e-3 and step < 1e-3 * edge
        is_endless = step > 1 and slope(2 * step) < 1e-9
        if is_at_kink or is_endless:
            self._is_stuck = True
            step = max(_downhill(_along_member(_logistic_slopes, run)), LEAST_STEP)
        run.is_finished = step == _LONGEST_STEP
        return step

    def _slopes(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        if self.gradient is not None:
            slopes = self.gradient(y, scores)
        elif self.loss is not None:
            slopes = (self.loss(y, scores + 1e-5) - self.loss(y, scores - 1e-5)) / 2e-5
        else:
            slopes = _logistic_slopes(y, scores)
        if np.shape(slopes) != y.shape or not np.isfinite(slopes).all():
            raise ValueError("AnyBoost's loss and gradient must give a finite number for each row.")
        return slopes

    def _log_odds_scale(self, n_classes: int) -> float | None:
        return 2.0 if self.loss is self.gradient is None else None


@estimator()
class Margin(Signs):
    """MarginBoost over convex combinations (Mason, Baxter, Bartlett and Frean).

    The steps add up to at most 1, so margins lie in [-1, 1] and cannot buy a lower cost by growing.

    Parameters
    ----------
    sharpness : float
        The cost of a margin `m` is `log(1 + exp(-sharpness m))`.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> model = BoostingClassifier(flavor=Margin()).fit([[1], [2], [3], [4]], list("abba"))
    >>> bool(model.estimator_weights_.sum() <= 1)
    True
    """

    sharpness: float = 20.0

    _rules: ClassVar[dict[str, Rule]] = {"sharpness": number(0.01, 1000)}

    def weigh(self, run: BoostingRun) -> tuple[np.ndarray, np.ndarray]:
        from scipy.special import log_expit

        return log_expit(-self.sharpness * run.margins), run.y

    def step(self, run: BoostingRun) -> float:
        from scipy.special import expit

        margins, agreement = run.margins, run.y * run.outputs
        along = run.prior * (margins - agreement)

        def slope(step: float) -> float:
            return dot(along, expit(-self.sharpness * (margins + step * agreement) / (1 + step)))

        step = _downhill(slope)
        run.is_finished = step == _LONGEST_STEP
        return step

    def revise(self, run: BoostingRun) -> None:
        total = 1 + run.steps[-1]
        run.scores, run.steps = run.scores / total, run.steps / total

    def _log_odds_scale(self, n_classes: int) -> float:
        return self.sharpness


@estimator()
class Brown(Signs):
    """BrownBoost (Freund): plays against a clock, and gives up on rows that stay far wrong.

    Parameters
    ----------
    target_error : float or None
        The soft error that it aims at; set it near the share of wrong labels. With unequal sides it
        is scaled by twice the smaller one's share. The fit ends once it is reached, whatever
        `n_estimators` is. None starts at 0.1, and halves it each time instead.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> X, y = np.arange(40)[:, None], np.arange(40) >= 20
    >>> y[5] = True  # a wrong label
    >>> BoostingClassifier(flavor=Brown(target_error=0.1)).fit(X, y).predict([[5]]).tolist()
    [False]
    """

    target_error: float | None = None

    _rules: ClassVar[dict[str, Rule]] = {"target_error": number(_LEAST_TARGET, 0.9) | NONE}

    def start(self, run: BoostingRun) -> None:
        self._aim_at(run, self.target_error or _FIRST_TARGET)

    def _aim_at(self, run: BoostingRun, target: float) -> None:
        from scipy.special import erfinv

        evenness = max(1 - abs(dot(run.prior, run.y)), 1e-6)
        self._target, self._potential = target, 1 - target * evenness
        self._time_left = self._time = float(erfinv(self._potential) ** 2)

    def weigh(self, run: BoostingRun) -> tuple[np.ndarray, np.ndarray]:
        return -np.square(run.margins + self._time_left) / self._time, run.y

    def step(self, run: BoostingRun) -> float:
        from scipy.optimize import brentq

        # The step that uses up most time, or just what is left.
        margins, agreement = run.margins, run.y * run.outputs

        def slope(step: float) -> float:
            moved = margins + step * agreement
            left = self._time_left_at(run, moved, step)
            weights = np.exp(-np.square(moved + left) / self._time)
            return -dot(run.prior * agreement, weights)

        def time_left(step: float) -> float:
            return self._time_left_at(run, margins + step * agreement, step)

        step = _downhill(slope)
        return brentq(time_left, 0, step) if time_left(step) < 0 else step

    def revise(self, run: BoostingRun) -> None:
        self._time_left = self._time_left_at(run, run.margins, run.steps[-1])
        while self._time_left < 1e-9 and self.target_error is None and self._target > _LEAST_TARGET:
            self._aim_at(run, self._target / 2)
            self._time_left = self._time_left_at(run, run.margins, np.abs(run.scores).max())
        run.is_finished = self._time_left < 1e-9

    def _time_left_at(self, run: BoostingRun, margins: np.ndarray, step: float) -> float:
        """What keeps the potential as it was, now that no margin has moved by more than `step`."""
        from scipy.optimize import brentq
        from scipy.special import erf

        def excess(left: float) -> float:
            return dot(run.prior, erf((margins + left) / self._time**0.5)) - self._potential

        return brentq(excess, self._time_left - step - 1e-3, self._time_left + step + 1e-3)


def _logistic_slopes(y: np.ndarray, scores: np.ndarray) -> np.ndarray:
    from scipy.special import expit

    return -2 * y * expit(-2 * y * scores)


def _along_member(slopes: OfRows, run: BoostingRun) -> Callable[[float], float]:
    """The slope of the mean loss, by the newest member's step."""
    along = run.prior * run.outputs
    return lambda step: dot(along, slopes(run.y, run.scores + step * run.outputs))


def _downhill(slope: Callable[[float], float]) -> float:
    """The first step at which a loss with this slope stops falling; 0 if it does not fall."""
    from scipy.optimize import brentq

    if slope(0.0) >= -1e-14:
        return 0.0
    low, high = 0.0, 0.125
    while slope(high) < 0:
        if high == _LONGEST_STEP:
            return high
        low, high = high, 2 * high
    return float(brentq(slope, low, high, xtol=1e-12))
