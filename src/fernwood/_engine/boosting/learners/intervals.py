"""A weak learner that discretises one column: into equal weights, or by entropy and MDL."""

import numpy as np

from ...._runtime.kernels import inline, kernel
from ...trees.split.criterion import NO_SCORE, score_of
from ..partitions import WeakFit
from ..targets import NEGATIVE, POSITIVE, WeightedTargets
from .binning import BinnedColumns
from .criteria import SplitCriterion, total_gain
from .trees import fit_intervals

_NOISE = 1e-9  # of the weight


class IntervalLearner:
    """Cuts into `n_bins` of equal weight or, given `n_rows`, by entropy into at most as many."""

    def __init__(
        self, binned: BinnedColumns, criterion: int, n_bins: int, n_rows: float = 0.0
    ) -> None:
        self.binned, self.criterion, self.n_bins, self.n_rows = binned, criterion, n_bins, n_rows

    def fit(self, targets: WeightedTargets, random: np.random.Generator) -> WeakFit:
        binned, categories = self.binned, self.binned.sum_categories(targets)
        by_bin = zip(binned.histograms(targets), binned.n_values, strict=True)
        of_columns = [sums[: size + 1] for sums, size in by_bin] + [one.sums for one in categories]
        criterion = SplitCriterion.of(self.criterion, of_columns[0])
        scores, cuts = zip(*(self._cut(criterion, sums) for sums in of_columns), strict=True)
        best = int(np.argmax(scores))
        if best < len(binned.numeric):  # missing values count as the least
            splits = [binned.split(best, binned.ends[best, cut], True) for cut in cuts[best]]
        else:
            splits = [categories[best - len(binned.numeric)].split(cut) for cut in cuts[best]]
        return fit_intervals(splits, binned.columns, targets, False)

    def _cut(self, criterion: SplitCriterion, sums: np.ndarray) -> tuple[int, np.ndarray]:
        cuts, merged = np.empty(self.n_bins - 1, np.int64), np.zeros((self.n_bins, 2))
        if self.n_rows:
            cuts = cuts[: cut_by_entropy(sums, self.n_rows, cuts)]
        else:
            cuts = cuts[: cut_evenly(sums, cuts)]
        return _score_intervals(criterion, sums, cuts, merged), cuts


@kernel
def _score_intervals(
    criterion: SplitCriterion, sums: np.ndarray, cuts: np.ndarray, merged: np.ndarray
) -> int:
    interval = 0
    for index in range(len(sums)):
        merged[interval, NEGATIVE] += sums[index, NEGATIVE]
        merged[interval, POSITIVE] += sums[index, POSITIVE]
        interval += interval < len(cuts) and cuts[interval] == index
    return score_of(total_gain(criterion, merged)) if len(cuts) else NO_SCORE


@kernel
def cut_evenly(sums: np.ndarray, cuts: np.ndarray) -> int:
    """Write the last bins of intervals of about equal weight, and count them."""
    n_cuts, share, so_far, last_cut = 0, 1 / (len(cuts) + 1), 0.0, 0.0
    for index in range(len(sums) - 1):
        so_far += sums[index, NEGATIVE] + sums[index, POSITIVE]
        with_next = so_far + sums[index + 1, NEGATIVE] + sums[index + 1, POSITIVE]
        is_due = (so_far + with_next) / 2 - last_cut > share + _NOISE
        if is_due and last_cut + _NOISE < so_far < 1 - _NOISE and n_cuts < len(cuts):
            cuts[n_cuts], last_cut = index, so_far
            n_cuts += 1
    return n_cuts


@kernel
def cut_by_entropy(sums: np.ndarray, n_rows: float, cuts: np.ndarray) -> int:
    """The same by Fayyad and Irani's MDL rule; an interval has its weight's share of `n_rows`.

    The first cut is always made: else boosting would end as soon as no column alone is significant.
    """
    n_cuts = interval = 0
    while interval <= n_cuts < len(cuts):
        start = cuts[interval - 1] + 1 if interval else 0
        end = cuts[interval] + 1 if interval < n_cuts else len(sums)
        cut, pays = _best_entropy_cut(sums[start:end], n_rows)
        if cut >= 0 and (pays or n_cuts == 0):
            for later in range(n_cuts, interval, -1):
                cuts[later] = cuts[later - 1]
            cuts[interval] = start + cut
            n_cuts += 1
        else:
            interval += 1
    return n_cuts


@inline
def _best_entropy_cut(sums: np.ndarray, n_rows: float) -> tuple[int, bool]:
    """The cut, or -1; and whether it saves more bits than it costs."""
    negative, positive = sums[:, NEGATIVE].sum(), sums[:, POSITIVE].sum()
    weight, (entropy, n_sides) = negative + positive, _entropy(negative, positive)
    best, best_gain, model_bits, left_negative, left_positive = -1, 0.0, 0.0, 0.0, 0.0
    for index in range(len(sums) - 1):
        left_negative += sums[index, NEGATIVE]
        left_positive += sums[index, POSITIVE]
        left = left_negative + left_positive
        if min(left, weight - left) > _NOISE and sums[index, NEGATIVE] + sums[index, POSITIVE] > 0:
            on_left, left_sides = _entropy(left_negative, left_positive)
            on_right, right_sides = _entropy(negative - left_negative, positive - left_positive)
            gain = entropy - (left * on_left + (weight - left) * on_right) / weight
            if gain > best_gain + 1e-12:
                best, best_gain = index, gain
                model_bits = left_sides * on_left + right_sides * on_right - n_sides * entropy
    size = max(weight * n_rows, 2.0)
    return best, best_gain * size > np.log2(size - 1) + np.log2(7.0) + model_bits


@inline
def _entropy(negative: float, positive: float) -> tuple[float, int]:
    """In bits; and how many classes are present."""
    if min(negative, positive) <= _NOISE * (negative + positive):
        return 0.0, 1
    share = positive / (negative + positive)
    return -share * np.log2(share) - (1 - share) * np.log2(1 - share), 2
