"""Robust estimates of the inliers' noise: from median residuals, and from rounding in the data."""

import math

import numpy as np

# What holds 99.7% of normal noise, in median residuals, by the number of axes that it has.
_MEDIANS = {1: 3 * 1.4826, 2: 2.921, 3: 2.446}
_FEW_ROWS = 12.0  # a fit to few rows follows their noise; this widens its threshold
_MOST_ROUNDS = 20
_STEPS = 1.25  # of rounding, so that points one step off are inliers
_ONE_STEP_OFF = 0.03  # the least rows there, for each exact one


class SortedResiduals:
    """A model's squared residuals, without the `n_fitted` smallest, which it can fit exactly."""

    def __init__(
        self,
        errors: np.ndarray,
        weights: np.ndarray | None,
        n_fitted: int,
        n_axes: int = 1,
        few_rows: float = _FEW_ROWS,
    ) -> None:
        n_fitted = min(n_fitted, len(errors) - 1)
        self._cumulative, self._medians, self._few_rows = None, _MEDIANS[n_axes], few_rows
        if weights is None:
            self._errors = np.sort(errors)[n_fitted:]
        else:
            order = np.argsort(errors)[n_fitted:]
            self._errors, self._cumulative = errors[order], np.cumsum(weights[order])

    def median(self) -> float:
        return self._median_of_first(len(self._errors))

    def threshold(self, start: float | None = None) -> float:
        """Three standard deviations of the residuals that are within it.

        The search widens from `start`, or else from the better half, so that it also ends right
        with somewhat more outliers.
        """
        threshold = self.median() if start is None else max(start, self._median_of_first(1))
        count = 0
        for _ in range(_MOST_ROUNDS):
            within = int(self._errors.searchsorted(threshold * threshold * (1 + 1e-12), "right"))
            if within in (count, 0):
                break
            count = within
            threshold = self._medians * (1 + self._few_rows / count) * self._median_of_first(count)
        return threshold

    def _median_of_first(self, count: int) -> float:
        middle = count // 2
        if self._cumulative is not None:
            middle = int(self._cumulative.searchsorted(self._cumulative[count - 1] / 2, "right"))
        error = float(self._errors[min(middle, count - 1)])
        return error**0.5 if error >= 0 else np.inf  # NaN is an outlier


def rounding_of_grid(points: np.ndarray, misses: np.ndarray) -> float:
    """The least threshold for a model that fits (axes, points) exactly; 0 unless all are rounded.

    A model can pass exactly through many rounded points, so their noise would seem to be 0.
    """
    steps = [step_of_grid(values) for values in points if values.min() < values.max()]
    return _if_noise_is_rounded(min(steps, default=0.0), misses)


def step_of_grid(values: np.ndarray) -> float:
    """The step to which values are rounded; 0 if they are not."""
    gaps = np.diff(np.unique(values))
    return float(gaps.min()) if len(gaps) and _are_even(gaps) else 0.0


def rounding_of(values: np.ndarray, misses: np.ndarray) -> float:
    """The same for one column, of which only the values that repeat need be rounded.

    Two levels alone may be a constant and a placeholder, unless they differ by a last decimal.
    """
    levels, counts = np.unique(values, return_counts=True)
    gaps = np.diff(levels[counts > 1])
    if not len(gaps):
        return 0.0
    step = float(gaps.min())
    is_decimal = step < 1.5 and abs(math.log10(step) - round(math.log10(step))) < 1e-3
    return _if_noise_is_rounded(step, misses) if is_decimal or _are_even(gaps) else 0.0


def _are_even(gaps: np.ndarray) -> bool:
    return bool(np.count_nonzero(gaps < 1.01 * gaps.min()) > 1)


def _if_noise_is_rounded(step: float, misses: np.ndarray) -> float:
    """Rounded noise leaves points about one step off."""
    n_exact, n_near = (np.count_nonzero(misses < steps * step) for steps in (0.01, _STEPS))
    return _STEPS * step if n_near - n_exact > _ONE_STEP_OFF * n_exact else 0.0
