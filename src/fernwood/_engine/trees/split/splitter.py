"""Choosing one node's split: draw candidates from the source, and find each one's best cut.

EXACT tries every cut, as CART does. BINNED tries a histogram's, and refines the winner. RANDOM
tries one random threshold a candidate, as in extremely randomized trees.
"""

from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import Role, inline, kernel, signed
from ...._runtime.rng import random_below, random_fraction
from ...._runtime.vectors import load, select, store
from ...ranks import MISSING
from . import roles
from .categorical import CategoryWorkspace, may_order, rank_by_target, trusts_order
from .criterion import (
    BATCH,
    LANES,
    NO_SCORE,
    PADDING,
    PAIR,
    WIDE,
    NodeSummary,
    SampleStats,
    pad_last_batch,
    score_of,
)
from .direct_search import MAX_ROWS, score_only_cut, search_all_pairs
from .histograms import (
    BINS,
    Cut,
    Histogram,
    LeafLimits,
    go_right,
    search_bins,
    shift_to_fit,
    write_bins,
)
from .row_sampling import MIN_ROWS, RowSample, draw_sample
from .sorted_search import SortWorkspace, search_sorted

# How a candidate's cut is found.
EXACT, BINNED, RANDOM = range(3)

# Bins blur a sharp boundary, so a large node refines its winning cut.
_MIN_ROWS_TO_REFINE = 256
_ZOOM = 16  # each refinement has bins this many times narrower
_HIGHEST_CODE = 2**31 - 1
_LEFT, _RIGHT = 1, 2  # the ordinals of a random cut


class SplitParams(NamedTuple):
    """How a node's split is searched for."""

    method: int
    n_candidates: int
    leaf: LeafLimits
    signal_margin: float = 0.0  # for ordering categories; see `shrink_means`
    samples_rows: bool = False  # whether a large node compares its candidates on a sample


class SplitWorkspace(NamedTuple):
    """The splitter's buffers.

    `buffers` is (4, rows). Rows 0 and 1 take turns to hold the codes of the best candidate so far,
    and of the next. What is cut are *ordinals*: mostly the codes themselves, but the ranks of
    categories, or the sides of a random threshold, which are written to row 2 or 3.
    """

    buffers: np.ndarray
    stats: SampleStats
    histogram: Histogram
    sorting: SortWorkspace
    categories: CategoryWorkspace
    sample: RowSample

    @classmethod
    def allocate(cls, source: Any, target: Any, n_rows: int) -> "SplitWorkspace":
        n_rows += PADDING
        width, n_stats = target.max_slots + LANES, n_rows * target.max_stats
        totals, is_weight = np.zeros((2, width + PADDING))
        return cls(
            np.empty((4, n_rows), np.uint32),
            SampleStats(np.empty(n_stats), np.empty(n_stats, np.uint32), totals, is_weight),
            Histogram(
                np.zeros(BATCH * BINS * width),
                np.zeros(BINS, np.int64),
                np.zeros(width),
                np.empty(n_rows, np.uint32),
                np.zeros(BINS * PAIR),
                np.zeros(BINS, np.int64),
            ),
            SortWorkspace.allocate(n_rows),
            CategoryWorkspace.allocate(source.max_categories + 1, width),
            RowSample.allocate(n_rows, is_weight),
        )


class Split(NamedTuple):
    """A node's best cut, and the rows of `SplitWorkspace.buffers` that it refers to."""

    candidate: int
    cut: Cut
    codes_buffer: int
    ordinals_buffer: int
    threshold: float  # of a random cut


@Role
def find_split(
    source: Any,
    target: Any,
    space: SplitWorkspace,
    params: SplitParams,
    node: NodeSummary,
    rows: np.ndarray,
    n_constant: int,
    rng: np.ndarray,
) -> tuple[Split, int]:
    """The best split after `init_node`, and how many candidates are now known to be constant."""
    return try_candidates(source, target, space, params, node, rows, n_constant, rng)


@inline
def try_candidates(
    source: Any,
    target: Any,
    space: SplitWorkspace,
    params: SplitParams,
    node: NodeSummary,
    rows: np.ndarray,
    n_constant: int,
    rng: np.ndarray,
) -> tuple[Split, int]:
    """Draw until `n_candidates` that are not constant were tried, or a split is perfect.

    If they were compared on a sample of the rows, the winner is tried again on all.
    """
    best = none = Split(roles.NO_CANDIDATE, Cut(NO_SCORE, 0, 0, False), 1, 1, 0.0)
    all_rows, whole, n_tried, n_wanted = rows, (space, node), 0, params.n_candidates
    pad_last_batch(space.stats, len(rows) * node.stats_per_row)
    if params.samples_rows and len(rows) >= MIN_ROWS:
        node = draw_sample(node, rows, space.stats, space.sample, rng)
        if node.n_rows < len(rows):
            space, rows = _on_sample(space), space.sample.rows[: node.n_rows]
    perfect = score_of(node.best_gain)
    while True:
        candidate, is_sample = roles.NO_CANDIDATE, len(rows) < len(all_rows)
        if n_tried < n_wanted and best.cut.score < perfect:
            candidate = roles.draw_candidate(source, n_constant, n_tried, rng)
        if candidate == roles.NO_CANDIDATE:
            if not is_sample or best.candidate == roles.NO_CANDIDATE:
                break
            candidate, best, n_tried = best.candidate, none, n_tried - 1
            n_wanted, perfect = 2 * n_wanted, 0  # others are drawn only if it has no cut
            (space, node), rows, is_sample = whole, all_rows, False
        turn, read = 1 - best.codes_buffer, rows
        while True:
            low, high = roles.read_codes(source, candidate, read, space.buffers[turn])
            if low < high or len(read) == len(all_rows):
                break
            read = all_rows
        if low == high:
            roles.mark_constant(source, n_constant, n_tried)
            n_constant += 1
            continue
        n_tried += 1
        if is_sample and best.candidate == roles.NO_CANDIDATE:  # in case the sample has no cut
            best = Split(candidate, none.cut, 1 - turn, 1 - turn, 0.0)
        if len(read) > len(rows):
            continue

        codes = space.buffers[turn, : len(rows)]
        ordinals_buffer, threshold, drawn = turn, 0.0, best.cut
        n_categories = roles.count_categories(source, candidate)
        # Two categories need no ordering, since a cut tries missing values on both sides.
        if params.method == RANDOM or (n_categories and high > max(low, 1) + 1):
            ordinals, ordinals_buffer = space.buffers[turn + 2, : len(rows)], turn + 2
            if n_categories:
                low, high = _rank_categories(
                    source, space, params, node, candidate, codes, ordinals, rng
                )
            else:
                threshold, drawn = _draw_cut(source, candidate, codes, low, high, rng)
                _write_sides(space.buffers[turn], len(rows), drawn, space.buffers[turn + 2])
                low, high = _LEFT, _RIGHT
        ordinals = space.buffers[ordinals_buffer]
        scoring = roles.for_candidate(target, node, candidate, 1)
        cut = find_cut(target, space, params, scoring, rows, candidate, ordinals, (low, high))
        if cut.score > best.cut.score:
            if params.method == RANDOM and not n_categories:
                cut, ordinals_buffer = Cut(cut.score, drawn.code, 0, drawn.missing_left), turn
            best = Split(candidate, cut, turn, ordinals_buffer, threshold)

    if best.cut.shift > 0 and len(rows) >= _MIN_ROWS_TO_REFINE:
        ordinals = space.buffers[best.ordinals_buffer]
        scoring = roles.for_candidate(target, node, best.candidate, 1)
        cut = refine(space.histogram, space.stats, scoring, params.leaf, ordinals, best.cut)
        best = Split(best.candidate, cut, best.codes_buffer, best.ordinals_buffer, best.threshold)
    return best, n_constant


@inline
def _on_sample(space: SplitWorkspace) -> SplitWorkspace:
    buffers, _, histogram, sorting, categories, sample = space
    return SplitWorkspace(buffers, sample.stats, histogram, sorting, categories, sample)


@Role
def find_cut(
    target: Any,
    space: SplitWorkspace,
    params: SplitParams,
    node: NodeSummary,
    rows: np.ndarray,
    candidate: int,
    ordinals: np.ndarray,
    span: tuple[int, int],
) -> Cut:
    """The best cut of a candidate's ordinals, whose minimum and maximum are `span`."""
    histogram, stats, (low, high) = space.histogram, space.stats, span
    if high - low == 1 and low != MISSING and node.width == PAIR and params.leaf.min_rows == 1:
        return score_only_cut(stats, node, params.leaf, ordinals, low)
    if (
        node.n_rows <= MAX_ROWS
        and low != MISSING
        and (node.width == PAIR or (node.stats_per_row == 1 and not node.by_entropy))
    ):
        return search_all_pairs(histogram, stats, node, params.leaf, ordinals)
    if params.method == EXACT and high - low >= BINS:
        return search_sorted(
            space.sorting, histogram.left, stats, node, params.leaf, ordinals, low, high
        )
    if low == MISSING:
        low = _least(ordinals[: node.n_rows])
        return _search_window(histogram, stats, node, params.leaf, ordinals, low, high)
    shift = shift_to_fit(high - low, BINS)
    binning = (low, shift, ((high - low) >> shift) + 1)
    score, bin_, _ = search_bins(histogram, stats, node, params.leaf, ordinals, binning, False)
    return Cut(score, low + ((bin_ + 1) << shift) - 1, shift, False)


@kernel
def _search_window(
    histogram: Histogram,
    stats: SampleStats,
    node: NodeSummary,
    limits: LeafLimits,
    ordinals: np.ndarray,
    low: int,
    high: int,
) -> Cut:
    """Histogram search between `low` and `high`, of ordinals that may be missing or outside."""
    shift = shift_to_fit(high - low, BINS - 1)
    base, bins = low - (1 << shift), histogram.bins
    write_bins(ordinals[: node.n_rows], base, shift, bins)
    binning = (0, 0, BINS)
    score, bin_, missing_left = search_bins(histogram, stats, node, limits, bins, binning, True)
    last_left = base + ((bin_ + 1) << shift) - 1 if bin_ < BINS - 1 else _HIGHEST_CODE
    return Cut(score, last_left, shift, missing_left)


@inline
def refine(
    histogram: Histogram,
    stats: SampleStats,
    node: NodeSummary,
    leaf: LeafLimits,
    ordinals: np.ndarray,
    cut: Cut,
) -> Cut:
    """Coarse-to-fine search: rebin the two bins around the cut, while rows are left in them."""
    n_rows_near = node.n_rows
    while cut.shift > 0 and n_rows_near >= _ZOOM:
        n_rows_near //= _ZOOM
        low, high = cut.code + 1 - (1 << cut.shift), cut.code + (1 << cut.shift)
        finer = _search_window(histogram, stats, node, leaf, ordinals, low, high)
        if finer.score < cut.score:
            break
        cut = finer
    return cut


@inline
def _least(codes: np.ndarray) -> int:
    """The least code that is not missing."""
    before_least = np.uint32(0xFFFFFFFF)
    for index in range(len(codes)):
        before_least = min(before_least, np.uint32(codes[index] - 1))  # missing wraps to the top
    return signed(before_least) + 1


@inline
def _rank_categories(
    source: Any,
    space: SplitWorkspace,
    params: SplitParams,
    node: NodeSummary,
    candidate: int,
    codes: np.ndarray,
    ordinals: np.ndarray,
    rng: np.ndarray,
) -> tuple[int, int]:
    """Write the ordinals of a categorical candidate. Returns their minimum and maximum."""
    n_categories, categories = roles.count_categories(source, candidate), space.categories
    if params.method != RANDOM and may_order(node, n_categories):
        steps = 8 if params.method == EXACT else 1
        high, explained = rank_by_target(
            categories,
            space.sorting,
            space.stats,
            node,
            codes,
            n_categories,
            steps,
            params.signal_margin,
            rng,
        )
        if trusts_order(node, n_categories, explained):
            for index in range(len(codes)):
                ordinals[index] = categories.ranks[codes[index]]
            return 1, high
    low, high = roles.read_ranks(source, candidate, codes, ordinals)
    if params.method != RANDOM:
        return low, high
    last_left = low + random_below(rng, high - low)
    for index in range(len(ordinals)):
        ordinals[index] = _LEFT + (ordinals[index] > last_left)
    return _LEFT, _RIGHT


@inline
def _draw_cut(
    source: Any, candidate: int, codes: np.ndarray, low: int, high: int, rng: np.ndarray
) -> tuple[float, Cut]:
    """A random threshold that separates the rows, and its cut, which has no score yet."""
    missing_left = False
    if low == MISSING:
        low, missing_left = _least(codes), random_below(rng, 2) == 0
    if low == high:
        return np.inf, Cut(NO_SCORE, high, 0, False)
    threshold, last_left = draw_cut(source, candidate, low, high, rng)
    return threshold, Cut(NO_SCORE, last_left, 0, missing_left)


@inline
def _write_sides(codes: np.ndarray, n_rows: int, cut: Cut, sides: np.ndarray) -> None:
    for first in range(0, n_rows, WIDE):
        goes_right = go_right(load(codes, first, WIDE), cut)
        store(sides, first, select(goes_right, np.uint32(_RIGHT), _LEFT))


@Role
def draw_cut(
    source: Any, candidate: int, low: int, high: int, rng: np.ndarray
) -> tuple[float, int]:
    """A threshold drawn evenly between the values of two codes, and the last code left of it."""
    return draw_listed_cut(source, candidate, low, high, rng)


@inline
def draw_listed_cut(
    source: Any, candidate: int, low: int, high: int, rng: np.ndarray
) -> tuple[float, int]:
    threshold = draw_threshold(source, candidate, low, high, rng)
    return threshold, last_code_up_to(threshold, source, candidate, low, high)


@inline
def draw_threshold(source: Any, candidate: int, low: int, high: int, rng: np.ndarray) -> float:
    """A value drawn uniformly between those of two codes."""
    least, most = roles.value_of(source, candidate, low), roles.value_of(source, candidate, high)
    fraction = random_fraction(rng)
    threshold = least * (1 - fraction) + most * fraction
    return threshold if least <= threshold < most else least


@inline
def last_code_up_to(threshold: float, source: Any, candidate: int, low: int, high: int) -> int:
    """Binary search for the greatest code whose value is at most `threshold`."""
    possible = high + 1 - low
    while possible > 1:
        half = possible >> 1
        low += half * (roles.value_of(source, candidate, low + half) <= threshold)
        possible -= half
    return low
