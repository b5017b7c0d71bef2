"""The best decision stump, by branch and bound over histograms.

Criteria are convex in the sums to the left of a cut, so the four corners of what a bin holds bound
every cut inside it. Only bins whose bound beats the best cut so far are searched, and in those,
by the same bound, only some stretches row by row. With targets beyond -1 and 1 the bound is not
strict, so a cut inside a bin can be missed.
"""

from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, signed, unsigned
from ...._runtime.vectors import load, repeat, unpack
from ...trees.split.criterion import NO_SCORE, score_of
from ..partitions import WeakFit
from ..targets import NEGATIVE, POSITIVE, WeightedTargets
from .binning import BINS, LAST_OF_VALUE, BinnedColumns, ColumnSplit
from .criteria import BinCut, Pair, SplitCriterion, best_cut, split_gain
from .trees import fit_intervals

_FEWEST_ROWS_TO_SEARCH = 50_000
_STRETCH = 24  # rows, and then those of the same value as the last


class _Found(NamedTuple):
    """Of each numeric column: its best cut so far, and the bound of each of its bins."""

    scores: np.ndarray
    n_left: np.ndarray
    missing_left: np.ndarray
    bounds: np.ndarray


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
        scores, n_left = np.empty((2, size), np.int64)
        found = _Found(scores, n_left, np.empty(size, bool), np.empty((size, BINS), np.int64))

        def scan(sums: np.ndarray, some: range) -> None:
            _scan(self.criterion, sums, binned.ends, binned.n_values, some.start, some.stop, found)

        sums = binned.histograms(targets, scan)
        promising = np.flatnonzero(found.bounds > scores.max(initial=NO_SCORE))
        if len(promising):
            promising = promising[np.argsort(-found.bounds.flat[promising], kind="stable")]
            room = np.empty((_STRETCH, 2))
            rows = binned.order, binned.ends, targets.pairs
            _search_bins(self.criterion, sums, rows, promising, self.most_rows, room, found)
        if scores.max(initial=NO_SCORE) == NO_SCORE:
            return NO_SCORE, [], sums
        place = int(scores.argmax())
        return scores[place], [binned.split(place, n_left[place], found.missing_left[place])], sums


@kernel
def _scan(
    kind: int,
    sums: np.ndarray,
    ends: np.ndarray,
    n_values: np.ndarray,
    first: int,
    end: int,
    found: _Found,
) -> None:
    """For columns `first` to `end` of (columns, BINS, 2) sums: the best cut between bins, and
    a bound for each bin that holds several values."""
    for place in range(first, end):
        own = sums[place, : min(BINS, n_values[place] + 1)]
        negative, positive = _total(own)
        criterion, missing = SplitCriterion(kind, negative, positive), _total(own[:1])
        cut = best_cut(criterion, own[1:], (0.0, 0.0), missing)
        found.scores[place], found.missing_left[place] = cut.score, cut.missing_left
        found.n_left[place] = ends[place, cut.last_left + 1]
        for bin_ in range(BINS):
            found.bounds[place, bin_] = NO_SCORE
        if n_values[place] >= BINS:
            _raise_bounds(criterion, own, (0.0, 0.0), found.bounds[place])
            if ends[place, -1] and missing[NEGATIVE] + missing[POSITIVE] > 0:
                _raise_bounds(criterion, own, missing, found.bounds[place])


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
    promising: np.ndarray,
    most_rows: int,
    room: np.ndarray,
    found: _Found,
) -> None:
    """Search inside the `promising` bins, listed as `place * BINS + bin` by falling bound."""
    order, ends, pairs = rows
    best_score = NO_SCORE
    for place in range(len(found.scores)):
        best_score = max(best_score, found.scores[place])
    for item in promising:
        place, bin_ = item // BINS, item % BINS
        if found.bounds[place, bin_] < best_score or most_rows < 0:
            return
        start, bin_end = ends[place, bin_ - 1], ends[place, bin_]
        most_rows -= bin_end - start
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
                _keep_if_better(found, place, cut, start + _rows_up_to(inside, cut.last_left))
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
def _keep_if_better(found: _Found, place: int, cut: BinCut, n_left: int) -> None:
    is_earlier_tie = cut.score == found.scores[place] and n_left < found.n_left[place]
    if cut.score > found.scores[place] or is_earlier_tie:
        found.scores[place], found.n_left[place] = cut.score, n_left
        found.missing_left[place] = cut.missing_left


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
