"""Whether a model has more inliers than chance would give it (a contrario; Moisan and Stival)."""

import math

import numpy as np

from .degeneracy import count_off_line
from .runs import RansacRun
from .thresholds.search import ResidualTraits, first_of_each

_MARGIN = math.log(30)  # for a sample's several solutions, and the choice of a threshold
_N_MISMATCHES = 256
_N_CLOSEST = 12
_LEAST_CHANCE = 1e-9
_ROUNDING = 1e-20  # a squared error


def surprise(count: float, n_points: float, chance: float) -> float:
    """Minus the log of Chernoff's bound on so many of the points fitting, each by this chance."""
    if count <= max(chance * n_points, 0):
        return 0.0
    share = count / n_points
    others = (n_points - count) * math.log((1 - share) / (1 - chance)) if share < 1 else 0.0
    return count * math.log(share / chance) + others


def log_samples(n_points: int, size: int) -> float:
    return math.log(max(math.comb(n_points, size), 1))


def stands_out(count: int, n_points: int, n_fitted: int, chance: float) -> bool:
    """Whether no model through any `n_fitted` of the points should get so many by chance."""
    evidence = surprise(count - n_fitted, n_points - n_fitted, chance)
    return evidence > log_samples(n_points, n_fitted) + _MARGIN


def chance_of_a_match(
    run: RansacRun, traits: ResidualTraits, rows: np.ndarray, limit: float
) -> float:
    """How often the model fits the two halves of different matches among `rows`, within `limit`."""
    points, pairs = run.problem.points, np.arange(_N_MISMATCHES)
    mixed = points.take(rows[pairs % len(rows)], axis=1)
    others = (pairs + 1 + pairs // len(rows) % max(len(rows) - 1, 1)) % len(rows)
    mixed[: traits.n_src] = points[: traits.n_src].take(rows[others], axis=1)
    trial = RansacRun(run.problem._replace(points=mixed), run.sample_size, pairs, run.options)
    trial.adopt(run.model)
    errors = np.sort(trial.errors)
    if (closest := errors[_N_CLOSEST]) <= limit:
        return int(errors.searchsorted(limit, "right")) / _N_MISMATCHES
    if not closest < np.inf:  # nearly all are behind a camera
        return 1 / _N_MISMATCHES
    # Too few fit to be counted, so extrapolate from the closest.
    share = (limit / closest) ** (traits.n_axes / 2)
    return max(float(share) * _N_CLOSEST / _N_MISMATCHES, _LEAST_CHANCE)


def is_determined(
    run: RansacRun,
    traits: ResidualTraits,
    n_fitted: int,
    not_collinear: list[np.ndarray],
    is_unique: bool = False,
) -> bool:
    """Whether a model of matches has inliers beyond chance, also away from any one line.

    `not_collinear` has the coordinates, in the residuals' units, in which a line is too little.
    """
    rows = first_of_each(run.problem.points[: traits.n_rows]).nonzero()[0]
    inliers = rows[run.errors[rows] <= run.limit]
    errors = run.errors[inliers]
    if len(inliers) <= n_fitted:
        return is_unique and len(inliers) == len(rows) == n_fitted
    if len(inliers) == n_fitted + 1 and 2 * len(inliers) < len(rows):
        return False  # a single witness, among many samples
    worst = float(errors.max()) * len(inliers) / (len(inliers) - n_fitted)  # a fit hides some
    chance = chance_of_a_match(run, traits, rows, worst)
    if not stands_out(len(inliers), len(rows), n_fitted, chance):
        return False
    noise, n_outliers = float(errors.mean()) + _ROUNDING, len(rows) - len(inliers)
    for points in not_collinear:
        count = count_off_line(points, inliers, noise)
        if 2 * count < len(inliers):
            n_free = n_fitted // 2  # the points that a model can still meet, given the line
            is_all = count >= n_free and not n_outliers
            if not (is_all or stands_out(count, count + n_outliers, n_free, chance)):
                return False
    return True
