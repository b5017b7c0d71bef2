"""What a model gains from its points, and how much each should count when it is refined.

A curve gives the gain of a point by its squared error, from 1 at no error to 0 at the curve's
reach. Its slope is the point's weight, so that reweighted least squares climbs the same score.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, unsigned
from ..._runtime.streams import random_below

_WRONG_SUPPORT = 0.25  # of a wrong model, as a share of the leader's
_ODDS = 100.0  # at most one good model in so many is rejected early


class Curve(NamedTuple):
    gains: np.ndarray  # at even steps of the squared error; straight in between
    reach: float  # in thresholds


def _magsac_gains(n_steps: int = 256, quantile: float = 3.64) -> np.ndarray:
    """MAGSAC++ (Barath et al.): the weight is Γ(3/2, r²/2σ²), less its value at `quantile` σ."""

    def upper_gamma(x: float) -> float:
        return math.sqrt(math.pi) / 2 * math.erfc(math.sqrt(x)) + math.sqrt(x) * math.exp(-x)

    end = quantile**2 / 2
    weights = [upper_gamma(end * (at + 0.5) / n_steps) - upper_gamma(end) for at in range(n_steps)]
    losses = np.cumsum([0.0, *weights])
    return 1 - losses / losses[-1]


CURVES = {"magsac": Curve(_magsac_gains(), 2.5), "truncated": Curve(np.array([1.0, 0.0]), 1.0)}


class Scorer(NamedTuple):
    gains: np.ndarray
    errors: np.ndarray  # squared, of the model in hand
    point_weights: np.ndarray
    rows: np.ndarray  # the points to refine on
    row_weights: np.ndarray


def new_scorer(curve: Curve, point_weights: np.ndarray) -> Scorer:
    size = len(point_weights)
    rows = np.empty(size, np.int64)
    return Scorer(curve.gains, np.empty(size), point_weights, rows, np.empty(size))


@kernel
def count_within(errors: np.ndarray, reach: float) -> int:
    count = 0
    for point in range(len(errors)):
        count += errors[point] <= reach
    return count


@kernel
def total_gain(scorer: Scorer, reach: float) -> float:
    gains, total = scorer.gains, 0.0
    for point in range(len(scorer.errors)):
        step, beyond = _place_on(gains, scorer.errors[point], 1 / reach)
        gain = gains[step] + beyond * (gains[step + unsigned(1)] - gains[step])
        total += gain * scorer.point_weights[point]
    return total


@kernel
def choose_rows(scorer: Scorer, reach: float, most: int) -> int:
    """List the first points within reach, up to `most`, with their weights; give the count."""
    gains, count = scorer.gains, 0
    for point in range(len(scorer.errors)):
        step, _ = _place_on(gains, scorer.errors[point], 1 / reach)
        slope = gains[step] - gains[step + unsigned(1)]
        scorer.rows[count], scorer.row_weights[count] = point, slope * scorer.point_weights[point]
        count += scorer.errors[point] <= reach
        if count == most:
            break
    return count


@kernel
def thin_rows(scorer: Scorer, count: int, n_kept: int, stream: np.ndarray) -> None:
    """Bring a random few of the listed rows to the front, each with its point's own weight."""
    rows = scorer.rows
    for place in range(n_kept):
        other = place + random_below(stream, count - place)
        rows[place], rows[other] = rows[other], rows[place]
        scorer.row_weights[place] = scorer.point_weights[rows[place]]


@inline
def rejection_line(share: float) -> tuple[float, float]:
    """Wald's test (Matas and Chum): a model with fewer than `slope * seen - margin` points within
    reach is unlikely to match a leader that has this share of them."""
    share = min(share, 0.95)
    against = math.log((1 - _WRONG_SUPPORT * share) / (1 - share))
    swing = against - math.log(_WRONG_SUPPORT)
    return against / swing, math.log(_ODDS) / swing


@inline
def _place_on(gains: np.ndarray, error: float, per_reach: float) -> tuple[int, float]:
    share = error * per_reach
    position = (share if share < 1 else 1.0) * (len(gains) - 1)  # NaN goes to the end
    step = min(int(position), len(gains) - 2)
    return unsigned(step), position - step
