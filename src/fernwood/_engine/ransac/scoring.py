"""Scoring a model, by MAGSAC++ or by MSAC's truncated squared error; and the SPRT's boundary.

A point scores from 1 at no error to 0 at the cutoff. The derivative of that is its weight in
iteratively reweighted least squares, so that refinement raises the same score.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, unsigned
from ..._runtime.rng import random_below
from ..._runtime.vectors import load, maximum, repeat, store, sum_lanes

_WRONG_SUPPORT = 0.25  # of a wrong model, as a share of the best one's
_ODDS = 100.0  # at most one good model in so many is rejected early
_LANES = 8
_N_TERMS = 8


class ScoreFunction(NamedTuple):
    """Polynomials, highest power first, in a point's closeness: 1 - squared error / squared cutoff.

    Unlike a table, they can be worked out for many points at once.
    """

    terms: np.ndarray  # (2, terms): of the score, and of its derivative
    cutoff: float  # in thresholds


def _score_function(slope: np.ndarray, cutoff: float) -> ScoreFunction:
    score, terms = np.polyint(slope), np.zeros((2, _N_TERMS))
    terms[0, -len(score) :], terms[1, -len(slope) :] = score, slope
    return ScoreFunction(terms / score.sum(), cutoff)


def _magsac_slope(quantile: float = 3.64) -> np.ndarray:
    """MAGSAC++ (Barath et al.): the weight is Γ(3/2, r²/2s²), less its value at `quantile` s."""

    def upper_gamma(x: float) -> float:
        return math.sqrt(math.pi) / 2 * math.erfc(math.sqrt(x)) + math.sqrt(x) * math.exp(-x)

    end, closeness = quantile**2 / 2, np.linspace(0.01, 1, 100)
    weights = np.array([upper_gamma(end * (1 - one)) - upper_gamma(end) for one in closeness])
    ratios = weights / closeness  # so that the weight ends at exactly 0
    return np.append(np.polyfit(closeness, ratios, _N_TERMS - 3, w=ratios**-0.5), 0.0)


SCORE_FUNCTIONS = {
    "magsac": _score_function(_magsac_slope(), 2.5),
    "truncated": _score_function(np.ones(1), 1.0),
}


class Scorer(NamedTuple):
    terms: np.ndarray
    errors: np.ndarray  # squared, of the current model
    point_weights: np.ndarray
    rows: np.ndarray  # the points to refine on
    row_weights: np.ndarray
    padded: np.ndarray  # the three arrays of floats, and zeros so that vectors can be loaded whole


def new_scorer(score_function: ScoreFunction, size: int, weights: np.ndarray | None) -> Scorer:
    padded = np.zeros((3, size + _LANES))
    padded[1, :size] = 1.0 if weights is None else weights
    rows = np.empty(size, np.int64)
    return Scorer(
        score_function.terms, padded[0, :size], padded[1, :size], rows, padded[2, :size], padded
    )


@kernel
def count_within(errors: np.ndarray, cutoff: float) -> int:
    count = 0
    for point in range(len(errors)):
        count += errors[point] <= cutoff
    return count


@kernel
def total_score(scorer: Scorer, cutoff: float) -> float:
    totals, errors, weights = repeat(0.0, _LANES), scorer.padded[0], scorer.padded[1]
    for at in range(0, len(scorer.errors), _LANES):
        scores = _polynomial(scorer.terms[0], load(errors, at, _LANES), 1 / cutoff)
        totals = totals + scores * load(weights, at, _LANES)
    return sum_lanes(totals)


@kernel
def choose_rows(scorer: Scorer, cutoff: float, most: int) -> int:
    """List the first points within the cutoff, up to `most`, with their weights; give the count."""
    terms, errors, point_weights, rows, _, padded = scorer
    count, weights = 0, padded[2]
    for point in range(len(errors)):
        rows[unsigned(count)], weights[unsigned(count)] = point, errors[point]
        count += errors[point] <= cutoff
        if count == most:
            break
    for at in range(0, count, _LANES):
        store(weights, at, _polynomial(terms[1], load(weights, at, _LANES), 1 / cutoff))
    for place in range(count):
        weights[place] *= point_weights[unsigned(rows[place])]
    return count


@kernel
def thin_rows(scorer: Scorer, count: int, n_kept: int, rng: np.ndarray) -> None:
    """Bring a random few of the listed rows to the front, each with its point's own weight."""
    rows = scorer.rows
    for place in range(n_kept):
        other = place + random_below(rng, count - place)
        rows[place], rows[other] = rows[other], rows[place]
        scorer.row_weights[place] = scorer.point_weights[rows[place]]


@inline
def sprt_boundary(share: float) -> tuple[float, float]:
    """Wald's SPRT (Matas and Chum): a model with fewer than `slope * seen - margin` points within
    the cutoff is unlikely to match the best, which has this share of them."""
    share = min(share, 0.95)
    against = math.log((1 - _WRONG_SUPPORT * share) / (1 - share))
    swing = against - math.log(_WRONG_SUPPORT)
    return against / swing, math.log(_ODDS) / swing


@inline
def _polynomial(terms: np.ndarray, errors: Any, per_cutoff: float) -> Any:
    """A polynomial at a vector of squared errors, by Horner's rule. NaN is beyond the cutoff."""
    closeness = maximum(errors * -per_cutoff + 1.0, repeat(0.0, _LANES))
    square, values = closeness * closeness, repeat(0.0, _LANES)
    for term in range(0, _N_TERMS, 2):  # in pairs, which halves the wait for each product
        values = values * square + (closeness * terms[term] + terms[term + 1])
    return values
