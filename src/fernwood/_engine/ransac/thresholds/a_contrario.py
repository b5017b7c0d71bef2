"""A contrario RANSAC (Moisan and Stival): the first trials are scored at every threshold at once.

Squared errors are counted by their binary exponent, so thresholds are a factor of √2 apart. For
each, the model with the most inliers is kept. A structure shows as a threshold with far more
inliers than chance would give it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import kernel, unsigned
from ...._runtime.vectors import bits_of_float
from ..loop import FIRST_SOLUTION, Workspace
from ..problems.roles import solve, squared_residuals
from ..sampling import draw

_N_BINS = 128
_FOURFOLD = 4  # bins
_MOST_GROWTH = 2.5  # of a structure's inliers at four times its threshold; clutter's grow fourfold
_LEAST_CHANCE = 1e-4  # real points fit exactly now and then, as where matches share an end
_N_TESTS_A_TRIAL = 1000.0  # thresholds and solutions, and a wide margin for uneven clutter


class ThresholdScan(NamedTuple):
    """The best model so far at each threshold. A bin is one threshold."""

    least: float  # the threshold of the first bin
    is_counted: np.ndarray  # 1 or 0, for each of the first points
    counts: np.ndarray  # the current model's errors, by bin
    most_inliers: np.ndarray  # the most inliers that a model has had, by bin
    improved: np.ndarray  # the bins in which the current model is the new best
    models: np.ndarray  # the best, by bin

    @classmethod
    def blank(cls, least: float, is_counted: np.ndarray, models: np.ndarray) -> "ThresholdScan":
        counts, most_inliers, improved = np.zeros((3, _N_BINS), np.int64)
        best_models = np.empty((_N_BINS, models.shape[1]), models.dtype)
        return cls(least, is_counted, counts, most_inliers, improved, best_models)

    @property
    def n_points(self) -> int:
        return int(np.count_nonzero(self.is_counted))

    def threshold(self, bin_: int) -> float:
        """Infinite for -1, which is no bin."""
        return self.least * 2 ** (bin_ / 2) if bin_ >= 0 else math.inf

    def best_bins(
        self, n_trials: int, n_fitted: int, n_axes: int, layer: float
    ) -> tuple[int, int, bool]:
        """The first bin that holds half of the points, the most significant one well before it,
        and whether that is beyond chance.

        By chance, the half would lie evenly within its threshold, on the `n_axes` of a residual.
        The `n_fitted` points of a model's own sample are no evidence. More is asked of a
        structure if the half lies within `layer`.
        """
        layer = 2 * math.log2(max(layer / self.least, 1))
        half, best, log_ratio = _choose_bins(
            self.most_inliers, self.n_points, n_fitted, n_axes, layer
        )
        return half, best, log_ratio > math.log(_N_TESTS_A_TRIAL * n_trials)

    def record(self, errors: np.ndarray, model: np.ndarray) -> None:
        """Enter a model that no trial drew, such as a refined one."""
        n_improved = _count_inliers(errors[: len(self.is_counted)], *self[:5])
        self.models[self.improved[:n_improved]] = model


@kernel
def scan_trials(
    problem: Any, workspace: Workspace, models: np.ndarray, scan: ThresholdScan, last_trial: int
) -> None:
    """Run trials up to `last_trial`, and enter each model in the scan."""
    state, sampler = workspace.state[0], workspace.sampler
    errors = workspace.scorer.errors[: len(scan.is_counted)]
    least, is_counted, counts, most_inliers, improved, best_models = scan
    while state.n_trials < last_trial:
        state.n_trials += 1
        draw(sampler, state.n_trials)
        for solution in range(solve(problem, sampler.sample, models[FIRST_SOLUTION:])):
            model = models[FIRST_SOLUTION + solution]
            squared_residuals(problem, model, 0, errors)
            n_improved = _count_inliers(errors, least, is_counted, counts, most_inliers, improved)
            for place in range(n_improved):
                for one in range(len(model)):
                    best_models[improved[place], one] = model[one]


@kernel
def _count_inliers(
    errors: np.ndarray,
    least: float,
    is_counted: np.ndarray,
    counts: np.ndarray,
    most_inliers: np.ndarray,
    improved: np.ndarray,
) -> int:
    """Update `most_inliers`; list the bins in which it rose, and give their number."""
    per_least = 1 / (least * least)
    for point in range(len(errors)):
        exponent = bits_of_float(errors[point] * per_least) >> 52 & 2047  # the highest, for NaN
        counts[unsigned(min(max(exponent - 1022, 0), _N_BINS - 1))] += is_counted[point]
    n_improved, n_within = 0, 0
    for bin_ in range(_N_BINS - 1):  # the last one has no upper end
        n_within += counts[bin_]
        counts[bin_] = 0
        if n_within > most_inliers[bin_]:
            most_inliers[bin_], improved[n_improved] = n_within, bin_
            n_improved += 1
    return n_improved


@kernel
def _choose_bins(
    most_inliers: np.ndarray, n_points: int, n_fitted: int, n_axes: int, layer: float
) -> tuple[int, int, float]:
    """The two bins of `best_bins`, and the second's log-likelihood ratio against chance."""
    n_free, half = n_points - n_fitted, 0
    while most_inliers[half] < min(n_fitted + n_free // 2 + 1, n_points):
        half += 1
        if half == _N_BINS:
            return -1, -1, 0.0
    fewest, growth = n_fitted, math.pow(_MOST_GROWTH, n_axes)
    if half < layer:  # this may be just noise, and real noise has a sharp peak too
        fewest, growth = max(n_fitted, n_free // 10), _MOST_GROWTH
    best, most = -1, 0.0
    for bin_ in range(half - _FOURFOLD + 1):
        count = most_inliers[bin_] - n_fitted
        if count > fewest and most_inliers[bin_ + _FOURFOLD] - n_fitted <= growth * count:
            share = count / n_free
            chance = max(0.5 * math.pow(2.0, n_axes * (bin_ - half) / 2), _LEAST_CHANCE)
            log_ratio = count * math.log(share / chance)
            log_ratio += (n_free - count) * math.log((1 - share) / (1 - chance))
            if share > chance and log_ratio > most:
                best, most = bin_, log_ratio
    return half, best, most
