"""Choosing one node's split: draw candidates from the source, and find each one's best cut."""

from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import Role, inline, kernel, signed
from ...._runtime.rng import random_below, random_bits, random_fraction
from ...ranks import MISSING
from ...sorting import DIGITS
from . import roles
from .categorical import LevelSpace, may_order, rank_by_target, trusts_order
from .criterion import BATCH, LANES, NO_SCORE, PADDING, Entries, Node, pad_last_batch, score_of
from .histograms import (
    BINS,
    Cut,
    Histogram,
    LeafLimits,
    search_bins,
    shift_to_fit,
    write_bins,
)
from .sorted_search import SortSpace, search_sorted

# How a candidate's cut is found.
EXACT, BINNED, RANDOM = range(3)

# Bins blur a sharp boundary, so a large node takes a closer look at its winning cut.
_FEWEST_ROWS_TO_REFINE = 256
_ZOOM = 16  # each look has bins this many times narrower
_FEWEST_ROWS_TO_SEARCH = 64  # for a threshold's code; fewer look up their own values
_HIGHEST_CODE = 2**31 - 1
_LEFT, _RIGHT = 1, 2  # the keys of a random cut


class Search(NamedTuple):
    method: int
    n_candidates: int
    leaf: LeafLimits
    caution: float = 0.0  # in ordering levels; see `shrink_means`


class Workspace(NamedTuple):
    """The splitter's scratch memory.

    Buffers 0 and 1 take turns to hold the codes of the best candidate so far, and of the next.
    What is cut are *keys*: mostly the codes themselves, but a level's rank or a random side is
    written to buffer 2 or 3.
    """

    buffers: np.ndarray
    entries: Entries
    histogram: Histogram
    sorting: SortSpace
    levels: LevelSpace

    @classmethod
    def allocate(cls, source: Any, target: Any, n_rows: int) -> "Workspace":
        n_rows += PADDING
        width, n_entries = target.most_slots + LANES, n_rows * target.most_entries
        return cls(
            np.empty((4, n_rows), np.uint32),
            Entries(np.empty(n_entries), np.empty(n_entries, np.uint32), *np.zeros((2, width))),
            Histogram(
                np.zeros(BATCH * BINS * width),
                np.zeros(BINS, np.int64),
                np.zeros(width),
                np.empty(n_rows, np.uint32),
            ),
            SortSpace(*(np.empty(size, np.int64) for size in (n_rows, n_rows, DIGITS))),
            LevelSpace.allocate(source.most_levels + 1, width),
        )


class Split(NamedTuple):
    candidate: int
    cut: Cut
    codes_buffer: int
    keys_buffer: int
    threshold: float  # of a random cut


@Role
def find_split(
    source: Any,
    target: Any,
    space: Workspace,
    search: Search,
    node: Node,
    rows: np.ndarray,
    n_constant: int,
    stream: np.ndarray,
) -> tuple[Split, int]:
    """The best split of an opened node, and how many candidates are now known to be constant."""
    return try_candidates(source, target, space, search, node, rows, n_constant, stream)


@inline
def try_candidates(
    source: Any,
    target: Any,
    space: Workspace,
    search: Search,
    node: Node,
    rows: np.ndarray,
    n_constant: int,
    stream: np.ndarray,
) -> tuple[Split, int]:
    best = Split(roles.NO_CANDIDATE, Cut(NO_SCORE, 0, 0, False), 1, 1, 0.0)
    perfect = score_of(node.best_gain)
    n_tried = 0
    pad_last_batch(space.entries, len(rows) * node.entries_a_row)
    while n_tried < search.n_candidates and best.cut.score < perfect:
        candidate = roles.draw_candidate(source, n_constant, n_tried, stream)
        if candidate == roles.NO_CANDIDATE:
            break
        turn = 1 - best.codes_buffer
        codes = space.buffers[turn, : len(rows)]
        low, high = roles.read_codes(source, candidate, rows, codes)
        if low == high:
            roles.set_aside(source, n_constant, n_tried)
            n_constant += 1
            continue
        n_tried += 1

        keys_buffer, threshold = turn, 0.0
        n_levels = roles.count_levels(source, candidate)
        # Two levels are in order as they are, and a cut tries missing values on both sides.
        if search.method == RANDOM or (n_levels and high > max(low, 1) + 1):
            keys, keys_buffer = space.buffers[turn + 2, : len(rows)], turn + 2
            if n_levels:
                low, high = _rank_levels(
                    source, space, search, node, candidate, codes, keys, stream
                )
            else:
                threshold = _draw_sides(source, candidate, codes, low, high, keys, stream)
                low, high = _LEFT, _RIGHT
        keys = space.buffers[keys_buffer]
        cut = find_cut(target, space, search, node, rows, candidate, keys, (low, high))
        if cut.score > best.cut.score:
            best = Split(candidate, cut, turn, keys_buffer, threshold)

    if best.cut.shift > 0 and len(rows) >= _FEWEST_ROWS_TO_REFINE:
        keys = space.buffers[best.keys_buffer]
        cut = _refine(space.histogram, space.entries, node, search.leaf, keys, best.cut)
        best = Split(best.candidate, cut, best.codes_buffer, best.keys_buffer, best.threshold)
    return best, n_constant


@Role
def find_cut(
    target: Any,
    space: Workspace,
    search: Search,
    node: Node,
    rows: np.ndarray,
    candidate: int,
    keys: np.ndarray,
    span: tuple[int, int],
) -> Cut:
    """The best cut of a candidate's keys, whose least and greatest are `span`."""
    histogram, entries, (low, high) = space.histogram, space.entries, span
    if search.method == EXACT and high - low >= BINS:
        return search_sorted(
            space.sorting, histogram.left, entries, node, search.leaf, keys, low, high
        )
    if low == MISSING:
        low = _least(keys[: node.n_rows])
        return _search_window(histogram, entries, node, search.leaf, keys, low, high)
    shift = shift_to_fit(high - low, BINS)
    binning = (low, shift, ((high - low) >> shift) + 1)
    score, bin_, _ = search_bins(histogram, entries, node, search.leaf, keys, binning, False)
    return Cut(score, low + ((bin_ + 1) << shift) - 1, shift, False)


@kernel
def _search_window(
    histogram: Histogram,
    entries: Entries,
    node: Node,
    limits: LeafLimits,
    keys: np.ndarray,
    low: int,
    high: int,
) -> Cut:
    """The best cut between `low` and `high`, when keys may be missing or lie outside that range."""
    shift = shift_to_fit(high - low, BINS - 1)
    base, bins = low - (1 << shift), histogram.bins
    write_bins(keys[: node.n_rows], base, shift, bins)
    binning = (0, 0, BINS)
    score, bin_, missing_left = search_bins(histogram, entries, node, limits, bins, binning, True)
    last_left = base + ((bin_ + 1) << shift) - 1 if bin_ < BINS - 1 else _HIGHEST_CODE
    return Cut(score, last_left, shift, missing_left)


@inline
def _refine(
    histogram: Histogram, entries: Entries, node: Node, leaf: LeafLimits, keys: np.ndarray, cut: Cut
) -> Cut:
    """Look more closely at the two bins around the cut, while they may still hide a better one."""
    n_rows_near = node.n_rows
    while cut.shift > 0 and n_rows_near >= _ZOOM:
        n_rows_near //= _ZOOM
        low, high = cut.code + 1 - (1 << cut.shift), cut.code + (1 << cut.shift)
        finer = _search_window(histogram, entries, node, leaf, keys, low, high)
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
def _rank_levels(
    source: Any,
    space: Workspace,
    search: Search,
    node: Node,
    candidate: int,
    codes: np.ndarray,
    keys: np.ndarray,
    stream: np.ndarray,
) -> tuple[int, int]:
    """Write the keys of a categorical candidate, and give the least and the greatest."""
    n_levels, levels = roles.count_levels(source, candidate), space.levels
    if search.method != RANDOM and may_order(node, n_levels):
        steps = 8 if search.method == EXACT else 1
        high, explained = rank_by_target(
            levels,
            space.sorting,
            space.entries,
            node,
            codes,
            n_levels,
            steps,
            search.caution,
            stream,
        )
        if trusts_order(node, n_levels, explained):
            for index in range(len(codes)):
                keys[index] = levels.ranks[codes[index]]
            return 1, high
    low, high = roles.read_ranks(source, candidate, codes, keys)
    if search.method != RANDOM:
        return low, high
    last_left = low + random_below(stream, high - low)
    for index in range(len(keys)):
        keys[index] = _LEFT + (keys[index] > last_left)
    return _LEFT, _RIGHT


@inline
def _draw_sides(
    source: Any,
    candidate: int,
    codes: np.ndarray,
    low: int,
    high: int,
    sides: np.ndarray,
    stream: np.ndarray,
) -> float:
    """Write the side of each row under a random threshold that parts them, and give that."""
    salt = signed(random_bits(stream) >> np.uint64(1))
    if low == MISSING:
        low = _least(codes)
    threshold, missing_side = np.inf, _RIGHT
    if low < high:
        threshold = draw_threshold(source, candidate, low, high, stream)
        missing_side = _LEFT + (salt & 1)
    if len(codes) < _FEWEST_ROWS_TO_SEARCH:
        for index in range(len(codes)):
            side = _LEFT + (roles.value_of(source, candidate, max(codes[index], low)) > threshold)
            sides[index] = missing_side if codes[index] == MISSING else side
        return threshold
    last_left = last_code_up_to(threshold, source, candidate, low, high)
    for index in range(len(codes)):
        side = _LEFT + (codes[index] > last_left)
        sides[index] = missing_side if codes[index] == MISSING else side
    return threshold


@inline
def draw_threshold(source: Any, candidate: int, low: int, high: int, stream: np.ndarray) -> float:
    """A value drawn evenly between those of two codes."""
    least, most = roles.value_of(source, candidate, low), roles.value_of(source, candidate, high)
    fraction = random_fraction(stream)
    threshold = least * (1 - fraction) + most * fraction
    return threshold if least <= threshold < most else least


@inline
def last_code_up_to(threshold: float, source: Any, candidate: int, low: int, high: int) -> int:
    possible = high + 1 - low
    while possible > 1:
        half = possible >> 1
        low += half * (roles.value_of(source, candidate, low + half) <= threshold)
        possible -= half
    return low
