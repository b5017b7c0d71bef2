"""The best decision stump, by branch and bound over histograms.

Criteria are convex in the sums to the left of a cut, so the four corners of what a bin holds bound
every cut inside it. Only bins whose bound beats the best cut so far are searched, and in those,
by the same bound, only some stretches row by row. With targets beyond -1 and 1 the bound is not
strict, so a cut inside a bin can be missed.
"""

import numpy as np

from ...._runtime.kernels import inline, kernel, signed, unsigned
from ...._runtime.threads import run_all
from ...._runtime.vectors import load, repeat, unpack
from ...trees.split.criterion import NO_SCORE, score_of
from ..partitions import WeakFit
from ..parts import parts_of
from ..targets import NEGATIVE, POSITIVE, WeightedTargets
from .binning import BINS, LAST_OF_VALUE, BinnedColumns, ColumnSplit
from .criteria import Pair, SplitCriterion, best_cut, split_gain
from .trees import fit_intervals

_FEWEST_ROWS_TO_SEARCH = 50_000
_STRETCH = 24  # rows, and then those of the same value as the last
_BINS_A_THREAD = 8
_SCORE, _N_LEFT, _MISSING_LEFT = range(3)  # the rows of `cuts`, each column's best so far


class StumpLearner:
    def __init__(self, binned: BinnedColumns, criterion: int, regresses: bool) -> None:
        self.binned, self.criterion, self.regresses = binned, criterion, regresses
        self.most_rows = max(_FEWEST_ROWS_TO_SEARCH, binned.columns.shape[1] // 2)

    def fit(self, targets: WeightedTargets, random: np.random.Generator) -> WeakFit:
        best_score, splits, histograms = self._best_threshold(targets)
        for categories in self.binned.sum_categories(targets):
            criterion = SplitCriterion.of(self.criterion, categories.sums)
            cut = best_cut(criterion, categories.sums, (0.0, 0.0), (0.0, 0.0))
            if cut.score > best_score:
                best_score, splits = cut.score, [categories.split(cut.last_left)]
        weak_fit = fit_intervals(splits, self.binned.columns, targets, self.regresses)
        return weak_fit._replace(histograms=histograms)

    def _best_threshold(
        self, targets: WeightedTargets
    ) -> tuple[int, list[ColumnSplit], np.ndarray]:
        binned, size = self.binned, len(self.binned.numeric)
        # Bins are searched in a fixed number of shares, each of which keeps its own best cuts.
        n_shares = len(parts_of(len(targets.y)))
        cuts, bounds = np.empty((n_shares, 3, size), np.int64), np.empty((size, BINS), np.int64)

        def scan(sums: np.ndarray, some: range) -> None:
            columns = binned.ends, binned.n_values, some.start, some.stop
            _scan(self.criterion, sums, *columns, cuts[0], bounds)

        def search(share: int) -> None:
            rows, room = (binned.order, binned.ends, targets.pairs), np.empty((_STRETCH, 2))
            bins = promising, share, n_shares, self.most_rows
            _search_bins(self.criterion, sums, rows, bins, room, bounds, cuts[share])

        sums = binned.histograms(targets, scan)
        if not size:
            return NO_SCORE, [], sums
        cuts[1:], (promising,) = cuts[0], (bounds.ravel() > cuts[0, _SCORE].max()).nonzero()
        if len(promising):
            promising = promising[(-bounds.ravel()[promising]).argsort(kind="stable")]
            n_threads = min(targets.n_threads, -(-len(promising) // _BINS_A_THREAD))
            run_all(search, range(min(n_shares, len(promising))), n_threads)
        score, place, n_left, missing_left = _best_of(cuts)
        if score == NO_SCORE:
            return NO_SCORE, [], sums
        return score, [binned.split(place, n_left, bool(missing_left))], sums


@kernel
def _best_of(cuts: np.ndarray) -> tuple[int, int, int, int]:
    """Of all shares' cuts, the first of the best: its score, column, `n_left` and missing side."""
    best, first = 0, cuts[0]
    for place in range(cuts.shape[2]):
        for share in range(1, len(cuts)):
            own = cuts[share]
            _keep_if_better(
                first, place, own[_SCORE, place], own[_N_LEFT, place], own[_MISSING_LEFT, place]
            )
        if first[_SCORE, place] > first[_SCORE, best]:
            best = place
    return first[_SCORE, best], best, first[_N_LEFT, best], first[_MISSING_LEFT, best]


@kernel
def _scan(
    kind: int,
    sums: np.ndarray,
    ends: np.ndarray,
    n_values: np.ndarray,
    first: int,
    end: int,
    cuts: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """For columns `first` to `end` of (columns, BINS, 2) sums: the best cut between bins, and
    a bound for each bin that holds several values."""
    for place in range(first, end):
        own = sums[place, : min(BINS, n_values[place] + 1)]
        negative, positive = _total(own)
        criterion, missing = SplitCriterion(kind, negative, positive), _total(own[:1])
        cut = best_cut(criterion, own[1:], (0.0, 0.0), missing)
        cuts[_SCORE, place], cuts[_MISSING_LEFT, place] = cut.score, cut.missing_left
        cuts[_N_LEFT, place] = ends[place, cut.last_left + 1]
        for bin_ in range(BINS):
            bounds[place, bin_] = NO_SCORE
        if n_values[place] >= BINS:
            _raise_bounds(criterion, own, (0.0, 0.0), bounds[place])
            if ends[place, -1] and missing[NEGATIVE] + missing[POSITIVE] > 0:
                _raise_bounds(criterion, own, missing, bounds[place])


@inline
def _raise_bounds(
    criterion: SplitCriterion, sums: np.ndarray, before: Pair, bounds: np.ndarray
) -> None:
    """Bound each bin by two corners; the other two are the cuts beside it, already scored."""
    negative, positive = before
    for bin_ in range(1, BINS):
        more_negative = split_gain(criterion, negative + sums[bin_, NEGATIVE], positive)
        more_positive = split_gain(criterion, negative, positive + sums[bin_, POSITIVE])
        bounds[bin_] = max(bounds[bin_], score_of(max(more_negative, more_positive)))
        negative += sums[bin_, NEGATIVE]
        positive += sums[bin_, POSITIVE]


@kernel
def _search_bins(
    kind: int,
    sums: np.ndarray,
    rows: tuple[np.ndarray, np.ndarray, np.ndarray],
    bins: tuple[np.ndarray, int, int, int],
    room: np.ndarray,
    bounds: np.ndarray,
    cuts: np.ndarray,
) -> None:
    """Search a share of the `promising` bins, listed as `place * BINS + bin` by falling bound."""
    (order, ends, pairs), (promising, share, n_shares, most_rows) = rows, bins
    best_score = NO_SCORE
    for place in range(cuts.shape[1]):
        best_score = max(best_score, cuts[_SCORE, place])
    for index in range(len(promising)):
        place, bin_ = promising[index] // BINS, promising[index] % BINS
        if bounds[place, bin_] < best_score or most_rows < 0:
            return
        start, bin_end = ends[place, bin_ - 1], ends[place, bin_]
        most_rows -= bin_end - start
        if index % n_shares != share:
            continue
        before, missing = _total(sums[place, 1:bin_]), _total(sums[place, :1])
        negative, positive = _plus(_plus(before, missing), _total(sums[place, bin_:]))
        criterion = SplitCriterion(kind, negative, positive)
        while start < bin_end:
            end = min(start + _STRETCH, bin_end)
            while order[place, end - 1] < LAST_OF_VALUE:
                end += 1
            inside = order[place, start:end]
            held = _sum_rows(inside, pairs)
            bound = _bound(criterion, before, held)
            if missing[NEGATIVE] + missing[POSITIVE] > 0:
                bound = max(bound, _bound(criterion, _plus(before, missing), held))
            if bound >= best_score:
                n_values = _sum_by_value(inside, pairs, room)
                cut = best_cut(criterion, room[:n_values], before, missing)
                n_left = start + _rows_up_to(inside, cut.last_left)
                _keep_if_better(cuts, place, cut.score, n_left, cut.missing_left)
                best_score = max(best_score, cut.score)
            start, before = end, _plus(before, held)


@inline
def _bound(criterion: SplitCriterion, before: Pair, held: Pair) -> int:
    """An upper bound on the score of any cut among, or just after, rows whose sums are `held`."""
    negative, positive = _plus(before, held)
    more_negative = split_gain(criterion, negative, before[POSITIVE])
    more_positive = split_gain(criterion, before[NEGATIVE], positive)
    return score_of(max(more_negative, more_positive, split_gain(criterion, negative, positive)))


@inline
def _keep_if_better(
    cuts: np.ndarray, place: int, score: int, n_left: int, missing_left: int
) -> None:
    is_earlier_tie = score == cuts[_SCORE, place] and n_left < cuts[_N_LEFT, place]
    if score > cuts[_SCORE, place] or is_earlier_tie:
        cuts[_SCORE, place], cuts[_N_LEFT, place] = score, n_left
        cuts[_MISSING_LEFT, place] = missing_left


@inline
def _sum_rows(rows: np.ndarray, pairs: np.ndarray) -> Pair:
    total = repeat(0.0, 2)
    for index in range(len(rows)):
        total = total + load(pairs, 2 * signed(rows[index] & (LAST_OF_VALUE - 1)), 2)
    return unpack(total)


@inline
def _plus(first: Pair, second: Pair) -> Pair:
    return first[NEGATIVE] + second[NEGATIVE], first[POSITIVE] + second[POSITIVE]


@inline
def _sum_by_value(rows: np.ndarray, pairs: np.ndarray, sums: np.ndarray) -> int:
    n_values, negative, positive = 0, 0.0, 0.0
    for flagged in rows:
        row = unsigned(flagged & (LAST_OF_VALUE - 1))
        negative += pairs[row, NEGATIVE]
        positive += pairs[row, POSITIVE]
        if flagged & LAST_OF_VALUE:
            sums[n_values, NEGATIVE], sums[n_values, POSITIVE] = negative, positive
            n_values, negative, positive = n_values + 1, 0.0, 0.0
    return n_values


@inline
def _rows_up_to(rows: np.ndarray, last_value: int) -> int:
    n_rows = 0
    while last_value >= 0:
        last_value -= rows[n_rows] >= LAST_OF_VALUE
        n_rows += 1
    return n_rows


@inline
def _total(sums: np.ndarray) -> Pair:
    negative = positive = 0.0
    for index in range(len(sums)):
        negative += sums[index, NEGATIVE]
        positive += sums[index, POSITIVE]
    return negative, positive
