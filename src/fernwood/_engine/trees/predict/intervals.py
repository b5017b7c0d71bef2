"""Prediction intervals, calibrated on out-of-bag rows.

A forest's quantiles rest on a few dozen neighbours, so they seldom have nominal coverage. As in
conformalised quantile regression (Romano, Patterson and Candès, 2019), the interval is stretched
about its median by the factor that covers the wanted share of rows that the trees did not see.
"""

from typing import Any, NamedTuple

import numpy as np

from ...arrays import require, widened
from .quantiles import ABSTAINS, TrainingTargets

_MIN_ROWS = 20
_SLACK = 0.05  # of the mean width, so that an interval of no width can be stretched too
_COVERAGES = np.array([0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 1])


class IntervalCalibration(NamedTuple):
    """For each of some ascending coverages: a slack added to both half-widths, then a factor."""

    coverages: np.ndarray
    slacks: np.ndarray
    factors: np.ndarray

    @classmethod
    def learn(
        cls,
        targets: TrainingTargets,
        leaves: np.ndarray,
        rows: np.ndarray,
        groups: np.ndarray,
        n_trees: int,
        n_threads: int,
    ) -> "IntervalCalibration | None":
        """The calibration of a forest of `n_trees`; None if there are too few out-of-bag rows.

        `leaves` is (rows, trees), and ABSTAINS where the row was in the tree's bag. `rows` and
        `groups` are in the order of `targets`; no row's own group votes for it.
        """
        n_votes = np.cumsum(leaves != ABSTAINS, axis=1)
        halves = np.where(n_votes <= (n_votes[:, -1:] + 1) // 2, leaves, ABSTAINS)
        unit = np.abs(targets.values).max() or 1.0  # keeps differences in range
        by_all, by_half = (
            targets.quantiles(own, _shares(_COVERAGES), n_threads, groups, groups[rows]) / unit
            for own in (leaves, halves)
        )
        is_known = ~np.isnan(by_half[:, 0])
        if np.count_nonzero(is_known) < _MIN_ROWS:
            return None
        by_all, by_half, rows = by_all[is_known], by_half[is_known], rows[is_known]
        values, weights = targets.values[rows] / unit, targets.weights[rows]
        median, low, high = _median_and_bounds(by_all)
        slacks = _SLACK * np.maximum((high - low).mean(axis=0), np.abs(values - median.T).mean())
        needed, needed_by_half = (_stretch_needed(own, values, slacks) for own in (by_all, by_half))

        def factors_for(shares: np.ndarray) -> np.ndarray:
            pairs = zip(needed.T, np.clip(shares, 0, 1), strict=True)
            found = [np.quantile(*pair, weights=weights, method="inverted_cdf") for pair in pairs]
            return np.array(found) * (1 + 1e-9)  # rounding must not leave a tie outside

        def missed(needed: np.ndarray) -> np.ndarray:
            return np.average(needed > factors, axis=0, weights=weights) + 1 / len(rows)

        # A row's out-of-bag trees, about a third, miss more often than the whole forest would.
        # Comparing with half of them extrapolates how the odds of a miss fall with more trees.
        factors = factors_for(_COVERAGES)
        gain = np.maximum(missed(needed_by_half) / missed(needed), 1.0)
        gain **= 1 - n_votes[is_known, -1].mean() / n_trees
        shares = _COVERAGES / (_COVERAGES + (1 - _COVERAGES) * gain)
        return cls(_COVERAGES, slacks * unit, factors_for(shares * (1 + 1 / len(rows))))

    def intervals(
        self, targets: TrainingTargets, leaves: np.ndarray, coverage: float, n_threads: int
    ) -> np.ndarray:
        """The (rows, 2) bounds, within the range of the training targets."""
        # The union with lower coverages' intervals, so that intervals are nested.
        coverages = np.append(self.coverages[self.coverages < coverage], coverage)
        median, low, high = _median_and_bounds(
            targets.quantiles(leaves, _shares(coverages), n_threads)
        )
        slacks, factors = (np.interp(coverages, self.coverages, own) for own in self[1:])
        with np.errstate(over="ignore"):
            low = (median - factors * (median / 2 - low / 2 + slacks / 2) * 2).min(axis=1)
            high = (median + factors * (high / 2 - median / 2 + slacks / 2) * 2).max(axis=1)
        return np.clip(np.column_stack([low, high]), targets.values[0], targets.values[-1])

    def to_state(self) -> dict[str, Any]:
        return {"coverages": self.coverages, "slacks": self.slacks, "factors": self.factors}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "IntervalCalibration":
        shape = (state["coverages"].size,)
        arrays = [
            widened(state[name], np.float64, shape) for name in ("coverages", "slacks", "factors")
        ]
        is_sound = all(np.isfinite(one).all() and (one >= 0).all() for one in arrays)
        require(is_sound and shape[0] and arrays[0].max() <= 1, "its intervals are damaged")
        return cls(*arrays)


def _shares(coverages: np.ndarray) -> np.ndarray:
    return np.concatenate([[0.5], (1 - coverages) / 2, (1 + coverages) / 2])


def _median_and_bounds(quantiles: np.ndarray) -> list[np.ndarray]:
    """The medians, lower and upper bounds among the quantiles at `_shares`."""
    return np.split(quantiles, [1, (quantiles.shape[1] + 1) // 2], axis=1)


def _stretch_needed(quantiles: np.ndarray, values: np.ndarray, slacks: np.ndarray) -> np.ndarray:
    """The (rows, coverages) factors at which the intervals just reach the rows' values."""
    median, low, high = _median_and_bounds(quantiles)
    errors = values[:, None] - median
    widths = np.where(errors < 0, median - low, high - median) + slacks
    return np.abs(errors) / np.maximum(widths, 1e-300)
