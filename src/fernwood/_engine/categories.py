"""Target statistics of a categorical column, shrunk so that they do not fit noise.

Categories sorted by their mean target contain the best subset (Fisher, 1958), but with many of
them that subset overfits, and its gain beats any informative column's. So a significance test comes
first, and the means are shrunk towards the overall mean (empirical Bayes target encoding).
"""

from typing import NamedTuple

import numpy as np

from .._runtime.kernels import inline, kernel

# The best subset of so few categories overfits little more than a numeric column's best threshold.
FEW_CATEGORIES = 8
# A category with neither so many rows nor this signal-to-noise ratio gets the overall mean.
_MANY_ROWS, _CLEAR_SIGNAL = 5, 1.0
_DEVIATIONS = 2.0  # on the scale of the root of chi-square, whose deviation is 0.7
# A forest averages the noise in a category's mean away. Boosting adds it up, so it needs a margin.
BOOSTING_SIGNAL_MARGIN = 12.0
_SMALL_TABLE = 200  # rows
_MIN_IDENTIFIERS = 32


class CategorySums(NamedTuple):
    """Arrays indexed by code. Code 0, a missing value, counts as one more category."""

    n_rows: np.ndarray
    weights: np.ndarray
    squared_weights: np.ndarray
    means: np.ndarray  # of the target, minus the overall mean


@kernel
def shrink_means(
    sums: CategorySums, n_codes: int, variance: float, n_directions: int, signal_margin: float
) -> float:
    """Shrink the means in place; return the share of the variance that the categories explain.

    That is 0 if the means differ no more than by chance, at about the 1% level. `variance` is that
    of one row. The target may be a projection chosen among `n_directions` classes or outputs. A
    category keeps a mean of its own only if its signal-to-noise ratio is `signal_margin` times the
    share of noise in the spread of all the means.
    """
    # Rare categories dilute the test, so they join it only if it fails without them.
    for min_rows in (_MANY_ROWS, 2, 1):
        explained, noise_share = _explained(sums, n_codes, variance, n_directions, min_rows)
        if explained:
            break
    if not explained:
        return 0.0
    for code in range(n_codes):
        signal = _effective_rows(sums, code) * explained / (1 - explained)
        is_known = sums.n_rows[code] >= _MANY_ROWS or signal >= _CLEAR_SIGNAL
        is_known &= signal >= signal_margin * noise_share
        sums.means[code] *= signal / (1 + signal) if is_known else 0.0
    return explained


@inline
def _explained(
    sums: CategorySums, n_codes: int, variance: float, n_directions: int, min_rows: int
) -> tuple[float, float]:
    """One-way ANOVA of the categories with `min_rows`: the explained and the noise's share."""
    chi_square = n_rows = of_sums = all_rows = all_squares = 0.0
    freedom = -1
    for code in range(n_codes):
        all_rows += sums.n_rows[code]
        all_squares += sums.squared_weights[code]
        if sums.n_rows[code] >= min_rows:
            own = _effective_rows(sums, code)
            chi_square += own * sums.means[code] * sums.means[code]
            of_sums += (sums.weights[code] * sums.means[code]) ** 2 / sums.n_rows[code]
            n_rows, freedom = n_rows + own, freedom + 1
    chi_square /= max(variance, 1e-300)
    # Where a rare class is heavy, weighted means scatter more than their weights say. So the
    # categories' sums must also differ more than if the weighted rows were shuffled.
    of_sums *= all_rows / max(variance * all_squares, 1e-300)
    # The greatest singular value of a random matrix is about the sum of the roots of its sides.
    by_chance = np.sqrt(max(freedom, 1)) + np.sqrt(max(n_directions - 1, 0)) + _DEVIATIONS
    statistic = min(chi_square, of_sums)
    if min_rows == 1:
        if not 1.5 * (freedom + 1) <= all_rows <= _SMALL_TABLE:
            return 0.0, 1.0
        # Chi-square cannot exceed the number of rows, but Bartlett's likelihood ratio can.
        statistic = (freedom / 2 + 1 - all_rows) * np.log(max(1 - chi_square / n_rows, 0.01))
    if not statistic > by_chance * by_chance:
        return 0.0, 1.0
    return min((chi_square - freedom) / max(n_rows - freedom, 1.0), 0.99), freedom / chi_square


@inline
def _effective_rows(sums: CategorySums, code: int) -> float:
    """Kish's effective sample size."""
    return sums.weights[code] * sums.weights[code] / max(sums.squared_weights[code], 1e-300)


def blank_identifiers(columns: np.ndarray, is_categorical: np.ndarray, n_columns: int) -> None:
    """In (columns, rows) data, set categories seen once to NaN, where most rows have such a one.

    New rows will have unseen categories, which go where missing values do, so these rows teach
    that branch. A table of one column can only be meant as a lookup table, and is left as it is.
    """
    for column in np.flatnonzero(is_categorical & (n_columns > 1)):
        codes = np.nan_to_num(columns[column] + 1).astype(np.int64)
        is_single = (np.bincount(codes)[codes] == 1) & (codes > 0)
        n_single = np.count_nonzero(is_single)
        if n_single >= _MIN_IDENTIFIERS and 2 * n_single > np.count_nonzero(codes):
            columns[column, is_single] = np.nan
