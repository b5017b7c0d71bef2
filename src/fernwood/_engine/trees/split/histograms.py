"""Histogram-based split search, with at most 64 bins over the node's own range of codes.

Bins get finer as nodes get narrower. The set of occupied bins is one 64-bit mask, so a node of
five rows scans five bins. A scan zeroes the bins that it reads, so nothing else needs clearing.
"""

from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import inline, signed, unsigned
from ...._runtime.shuffles import evens_and_odds
from ...._runtime.vectors import (
    any_lane,
    convert,
    count_bits,
    greatest_lane,
    highest_bit,
    lane_bits,
    load,
    lowest_bit,
    maximum,
    pack,
    repeat,
    select,
    store,
    sum_lanes,
    unpack,
    without_lowest_bit,
)
from ...ranks import MISSING
from .criterion import (
    BATCH,
    FREE_BITS,
    IN_ORDER,
    LANES,
    NO_SCORE,
    PADDING,
    PAIR,
    WIDE,
    NodeSummary,
    SampleStats,
    add_batch,
    add_row,
    score_pairs,
    score_slots,
)

BINS = 64
_ALL_BINS = -1
_OUTSIDE_MODE = 4  # of the first PADDING rows, at most
_COPIES = np.arange(BATCH, dtype=np.uint32)


class Histogram(NamedTuple):
    sums: np.ndarray  # (BATCH, BINS, width), flat; all zero between searches
    n_rows: np.ndarray  # (BINS,); all zero between searches
    left: np.ndarray  # (width,): the sums left of a cut
    bins: np.ndarray  # of each row, where subtracting and shifting does not give it
    lefts: np.ndarray  # (BINS, PAIR), flat: the sums left of each cut of a scan
    marks: np.ndarray  # (BINS,): the last bin left of each; never out of range


class LeafLimits(NamedTuple):
    min_rows: int
    min_weight: float


class Cut(NamedTuple):
    """A cut point: codes up to `code` go left. It was chosen among every 2**shift-th code."""

    score: int
    code: int
    shift: int
    missing_left: bool


@inline
def go_right(codes: Any, cut: Cut) -> Any:
    """The mask of a vector of codes. Subtracting 1 wraps a missing value's around to the top."""
    missing_right = np.uint32(not cut.missing_left)
    return codes - missing_right > cut.code - missing_right


@inline
def shift_to_fit(span: int, n_bins: int) -> int:
    """The least shift that brings `span` under `n_bins`, which is more than half of BINS."""
    shift = max(0, highest_bit(span) - 5)
    return shift + (span >> shift >= n_bins)


@inline
def write_bins(codes: np.ndarray, base: int, shift: int, bins: np.ndarray) -> None:
    """Bin 0 is for missing values; codes beyond the ends of the other bins join the nearest."""
    for index in range(len(codes)):
        nearest = min(max((codes[index] - base) >> shift, 1), BINS - 1)
        bins[index] = 0 if codes[index] == MISSING else nearest


@inline
def search_bins(
    histogram: Histogram,
    stats: SampleStats,
    node: NodeSummary,
    limits: LeafLimits,
    codes: np.ndarray,
    binning: tuple[int, int, int],
    may_miss: bool,
) -> tuple[int, int, bool]:
    """Build a histogram and scan it for the best `(score, last bin on the left, missing_left)`.

    `binning` is `(base, shift, n_bins)`: a row's bin is `(code - base) >> shift`. With `may_miss`,
    bin 0 holds any missing values, and is tried on both sides. `codes` needs room for a batch past
    the node's rows.
    """
    store(codes, node.n_rows, repeat(codes[0], PADDING))  # pads the last batch
    if _has_mode(stats, node, codes, binning):
        occupied = _fill_around_mode(histogram.sums, stats, node, codes, binning)
    else:
        occupied = _fill(histogram.sums, stats, node, codes, binning)
    if limits.min_rows > 1:
        _count_rows(histogram.n_rows, node, codes, binning)
    top, has_missing = highest_bit(occupied), occupied & may_miss
    best, missing_left = NO_SCORE, False
    for missing_right in range(has_missing, -1, -1):
        # The scan with the missing values on the right comes first: it must leave the bins whole.
        walked = occupied & ~1 if missing_right else occupied ^ (1 << top)
        allowed = _ALL_BINS
        if limits.min_rows > 1:
            allowed = _with_enough_rows(histogram.n_rows, walked, node.n_rows, limits.min_rows)
        allowed &= ~has_missing
        if node.width == PAIR:
            found = _scan_pairs(histogram, node, walked, allowed, limits, missing_right)
        else:
            found = _scan_slots(histogram, stats, node, walked, allowed, limits, missing_right)
        if found & ~FREE_BITS > best:
            best, missing_left = found, not missing_right
    _empty_bin(histogram.sums, node, top)
    if limits.min_rows > 1:
        for bin_ in range(BINS):
            histogram.n_rows[bin_] = 0
    if best < 0:
        return NO_SCORE, 0, False
    return best & ~FREE_BITS, BINS - 1 - (best & FREE_BITS), missing_left


@inline
def _fill(
    sums: np.ndarray,
    stats: SampleStats,
    node: NodeSummary,
    codes: np.ndarray,
    binning: tuple[int, int, int],
) -> int:
    """Add the rows to their bins. Returns the bit mask of the occupied bins."""
    base, shift, n_bins = binning
    used = n_bins * node.width
    # An addition to a bin waits for the one before it. Where many rows share a bin, as in one-hot
    # columns, the rows of a batch go to separate copies of the histogram.
    stride = BINS * node.width if node.n_rows > 32 + 4 * used else 0
    occupied, one = repeat(unsigned(0), BATCH), repeat(unsigned(1), BATCH)
    width, copies = _in_each_lane(node.width), _in_each_lane(stride) * load(_COPIES, 0, BATCH)
    if node.width == PAIR:
        for index in range(0, node.n_rows, BATCH):
            bins = _bins_of_batch(codes, index, base, shift)
            occupied = occupied | one << convert(bins, np.uint64)
            starts = unpack(bins + bins + copies)
            _add_pair(sums, starts[0], stats, index)
            _add_pair(sums, starts[1], stats, index + 1)
            _add_pair(sums, starts[2], stats, index + 2)
            _add_pair(sums, starts[3], stats, index + 3)
    elif node.stats_per_row == 1:
        for index in range(0, node.n_rows, BATCH):
            bins = _bins_of_batch(codes, index, base, shift)
            occupied = occupied | one << convert(bins, np.uint64)
            add_batch(sums, bins * width + copies + load(stats.slots, index, BATCH), stats, index)
    else:
        stride = 0
        for index in range(node.n_rows):
            bin_ = (codes[index] - base) >> shift
            occupied = occupied | one << repeat(unsigned(bin_), BATCH)
            add_row(sums, bin_ * node.width, stats, node, index)
    if stride:
        _merge_copies(sums, used, stride)
    return signed(any_lane(occupied))


@inline
def _has_mode(
    stats: SampleStats, node: NodeSummary, codes: np.ndarray, binning: tuple[int, int, int]
) -> bool:
    """Whether most of the first rows share the first one's bin, which rounding could not empty."""
    if node.n_rows < PADDING or stats.amounts[0] < 1e-9 * node.weight:
        return False
    is_simple = node.width == PAIR or node.stats_per_row == 1
    return is_simple & (count_bits(_outside_mode(codes, 0, binning)) <= _OUTSIDE_MODE)


@inline
def _outside_mode(codes: np.ndarray, first: int, binning: tuple[int, int, int]) -> int:
    """The set of the PADDING rows from `first` that are in another bin than row 0."""
    base, shift, _ = binning
    bins = (load(codes, first, PADDING) - base) >> shift
    return lane_bits(bins == (codes[0] - base) >> shift) ^ (1 << PADDING) - 1


@inline
def _fill_around_mode(
    sums: np.ndarray,
    stats: SampleStats,
    node: NodeSummary,
    codes: np.ndarray,
    binning: tuple[int, int, int],
) -> int:
    """`_fill` by subtraction: the bin of row 0 gets all that the other rows leave of the totals."""
    base, shift, _ = binning
    mode = (codes[0] - base) >> shift
    occupied, start, rest = 1 << mode, mode * node.width, pack((node.weight, node.response))
    for slot in range(0, node.width - PAIR, LANES):
        store(sums, start + slot, load(stats.totals, slot, LANES))
    for first in range(0, node.n_rows, 64):
        others = 0
        for part in range(0, min(node.n_rows - first, 64), PADDING):
            others |= _outside_mode(codes, first + part, binning) << part
        while others:
            index = unsigned(first + lowest_bit(others))
            others, bin_ = without_lowest_bit(others), (codes[index] - base) >> shift
            occupied |= 1 << bin_
            if node.width == PAIR:
                _add_pair(sums, bin_ * PAIR, stats, signed(index))
                rest = rest - load(stats.amounts, signed(index) * PAIR, PAIR)
            else:
                sums[unsigned(bin_ * node.width + stats.slots[index])] += stats.amounts[index]
                sums[unsigned(start + stats.slots[index])] -= stats.amounts[index]
    if node.width == PAIR:
        store(sums, start, rest)
    return occupied


@inline
def _in_each_lane(number: int) -> Any:
    return repeat(np.uint32(number), BATCH)


@inline
def _bins_of_batch(codes: np.ndarray, index: int, base: int, shift: int) -> Any:
    return (load(codes, index, BATCH) - _in_each_lane(base)) >> _in_each_lane(shift)


@inline
def _add_pair(sums: np.ndarray, slot: int, stats: SampleStats, index: int) -> None:
    store(sums, slot, load(sums, slot, PAIR) + load(stats.amounts, index * PAIR, PAIR))


@inline
def _merge_copies(sums: np.ndarray, used: int, stride: int) -> None:
    for slot in range(0, used, LANES):
        total = load(sums, slot, LANES) + _take(sums, slot + stride)
        store(sums, slot, total + _take(sums, slot + 2 * stride) + _take(sums, slot + 3 * stride))


@inline
def _take(sums: np.ndarray, slot: int) -> Any:
    taken = load(sums, slot, LANES)
    store(sums, slot, repeat(0.0, LANES))
    return taken


@inline
def _empty_bin(sums: np.ndarray, node: NodeSummary, bin_: int) -> None:
    # For a pair this reaches into the next bin, which is past the top one and so empty anyway.
    slot = 0
    while slot < node.width:
        store(sums, bin_ * node.width + slot, repeat(0.0, LANES))
        slot += LANES


@inline
def _count_rows(
    n_rows: np.ndarray, node: NodeSummary, codes: np.ndarray, binning: tuple[int, int, int]
) -> None:
    base, shift, _ = binning
    for index in range(0, node.n_rows, BATCH):
        bins = unpack(_bins_of_batch(codes, index, base, shift))
        n_rows[bins[0]] += 1
        n_rows[bins[1]] += 1
        n_rows[bins[2]] += 1
        n_rows[bins[3]] += 1
    n_rows[unsigned(codes[0] - base >> shift)] -= -node.n_rows & BATCH - 1  # the padding


@inline
def _with_enough_rows(n_rows: np.ndarray, walked: int, total: int, min_rows: int) -> int:
    """The bit mask of the bins after which a cut leaves `min_rows` on both sides."""
    allowed = on_left = 0
    while walked:
        bin_ = lowest_bit(walked)
        walked = without_lowest_bit(walked)
        on_left += n_rows[unsigned(bin_)]
        allowed |= signed(min(on_left, total - on_left) >= min_rows) << bin_
    return allowed


@inline
def _ranked(score: int, bin_: int, allowed: int) -> int:
    """A score that carries its bin, so that the lowest bin wins a tie; negative if not allowed."""
    return score | (BINS - 1 - bin_) | ((allowed >> bin_ & 1) - 1)


@inline
def _scan_pairs(
    histogram: Histogram,
    node: NodeSummary,
    walked: int,
    allowed: int,
    limits: LeafLimits,
    keep: int,
) -> int:
    """Prefix-sum scan of the `walked` bins of a PAIR node. Zeroes them unless told to `keep`."""
    sums, lefts, marks = histogram.sums, histogram.lefts, histogram.marks
    left, n_cuts = repeat(0.0, PAIR), 0
    while walked:
        bin_ = lowest_bit(walked)
        walked = without_lowest_bit(walked)
        left = left + load(sums, bin_ * PAIR, PAIR)
        if not keep:
            store(sums, bin_ * PAIR, repeat(0.0, PAIR))
        store(lefts, n_cuts * PAIR, left)
        marks[unsigned(n_cuts)] = bin_
        n_cuts += 1
    bests = repeat(signed(NO_SCORE), WIDE)
    for cut in range(0, n_cuts, WIDE):
        weights, responses = evens_and_odds(load(lefts, cut * PAIR, PADDING))
        bins = load(marks, cut, WIDE)
        scores = score_pairs(node, weights, responses, limits.min_weight) | (bins ^ (BINS - 1))
        scores = scores | ((repeat(allowed, WIDE) >> bins & 1) - 1)
        bests = maximum(bests, select(load(IN_ORDER, 0, WIDE) < n_cuts - cut, scores, NO_SCORE))
    return greatest_lane(bests)


@inline
def _scan_slots(
    histogram: Histogram,
    stats: SampleStats,
    node: NodeSummary,
    walked: int,
    allowed: int,
    limits: LeafLimits,
    keep: int,
) -> int:
    """The same scan for wider bins, in vectors of LANES slots."""
    sums, left, best = histogram.sums, histogram.left, NO_SCORE
    carried = repeat(0.0, LANES)  # multiplies away what the last scan left, saving a loop
    while walked:
        bin_ = lowest_bit(walked)
        walked = without_lowest_bit(walked)
        weights = repeat(0.0, LANES)
        for slot in range(0, node.width, LANES):
            place = bin_ * node.width + slot
            on_left = load(left, slot, LANES) * carried + load(sums, place, LANES)
            store(left, slot, on_left)
            if not keep:
                store(sums, place, repeat(0.0, LANES))
            weights = weights + on_left * load(stats.is_weight, slot, LANES)
        carried = repeat(1.0, LANES)
        score = score_slots(node, stats, left, sum_lanes(weights), limits.min_weight)
        best = max(best, _ranked(score, bin_, allowed))
    return best
