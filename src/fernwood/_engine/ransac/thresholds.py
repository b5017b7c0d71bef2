"""A threshold from the residuals themselves, where the user gives none."""

import numpy as np

_MEDIANS = 3 * 1.4826  # three standard deviations of normal noise, in median residuals
_FEW_ROWS = 12.0  # a fit to few rows follows their noise; this widens its threshold
_MOST_ROUNDS = 20


class Spread:
    """The sizes of a model's residuals, without the `n_fitted` smallest, which it can make 0."""

    def __init__(self, errors: np.ndarray, weights: np.ndarray | None, n_fitted: int) -> None:
        n_fitted = min(n_fitted, len(errors) - 1)
        self._cumulative = None
        if weights is None:
            self._errors = np.sort(errors)[n_fitted:]
        else:
            order = np.argsort(errors)[n_fitted:]
            self._errors, self._cumulative = errors[order], np.cumsum(weights[order])

    def median(self) -> float:
        return self._median_of_first(len(self._errors))

    def threshold(self) -> float:
        """Three standard deviations of the residuals that are within it.

        The search starts from the better half, so it also ends right with somewhat more outliers.
        """
        threshold, count = self.median(), 0
        for _ in range(_MOST_ROUNDS):
            within = int(self._errors.searchsorted(threshold * threshold * (1 + 1e-12), "right"))
            if within in (count, 0):
                break
            count = within
            threshold = _MEDIANS * (1 + _FEW_ROWS / count) * self._median_of_first(count)
        return threshold

    def _median_of_first(self, count: int) -> float:
        middle = count // 2
        if self._cumulative is not None:
            middle = int(self._cumulative.searchsorted(self._cumulative[count - 1] / 2, "right"))
        error = float(self._errors[min(middle, count - 1)])
        return error**0.5 if error >= 0 else np.inf  # NaN is an outlier
