"""The split criteria: per-sample statistics, and the gain of a cut from their left-side sums.

Squared error, Gini impurity and entropy all need only sums, so the searches know no target.

Gains are compared as integer *scores*: a gain's bits, rounded to 32 binary digits. Cuts that tie
but for rounding then really tie, the first one wins whatever the target's scale, and the best of
a scan is found by an integer maximum, without a branch. The low bits are free to carry a bin.
"""

from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import inline, unsigned
from ...._runtime.vectors import (
    bits_of_float,
    float_of_bits,
    load,
    maximum,
    repeat,
    split_exponent,
    store,
    sum_lanes,
    unpack,
)

PAIR = 2  # the width of a node that is summed as (weight, weight * response)
LANES = 4  # any other width is a multiple of this

# Rows are added to bins in batches: all their addresses are read first, then all are written.
# Where speculative store bypass is off, as on many cloud machines, a read cannot start until the
# address of every earlier write is known, and going row by row takes over twice as long.
BATCH = 4
PADDING = BATCH * PAIR

NO_SCORE = -1
FREE_BITS = (1 << 20) - 1

# The right side's weight comes from a subtraction, so below this share it is rounding error.
_MIN_SHARE = 1e-15


class SampleStats(NamedTuple):
    """What each of a node's rows adds to a histogram bin of `NodeSummary.width` slots.

    Row `i` has `stats_per_row` statistics, from index `i * stats_per_row`. Statistic `s` adds
    `amounts[s]` to slot `slots[s]`, and a row's first amount is its weight. In a node of width
    PAIR the slots are implicitly 0 and 1, and only `amounts` is written.
    """

    amounts: np.ndarray
    slots: np.ndarray
    totals: np.ndarray  # of each slot, over the node
    is_weight: np.ndarray  # 1.0 for the slots that add up to a bin's weight, else 0.0


class NodeSummary(NamedTuple):
    """What a target reports about the rows of a node."""

    n_rows: int
    width: int  # slots in a histogram bin
    stats_per_row: int
    weight: float
    response: float  # the total of slot 1 in a node of width PAIR
    by_entropy: bool  # else cuts are scored by squared error, which for classes is Gini
    best_gain: float  # no cut can gain more; 0 for a pure node, infinite when unknown
    gain_scale: float  # turns a gain into the decrease in weighted impurity


@inline
def pad_last_batch(stats: SampleStats, n_stats: int) -> None:
    """Append zero statistics, so that the last batch is whole."""
    store(stats.amounts, n_stats, repeat(0.0, PADDING))
    store(stats.slots, n_stats, repeat(np.uint32(0), BATCH))


@inline
def add_batch(sums: np.ndarray, places: Any, stats: SampleStats, stat: int) -> None:
    """Scatter-add the BATCH amounts from index `stat` to `sums`, at a vector of places."""
    first, second, third, fourth = unpack(places)
    sums[first] += stats.amounts[unsigned(stat)]
    sums[second] += stats.amounts[unsigned(stat + 1)]
    sums[third] += stats.amounts[unsigned(stat + 2)]
    sums[fourth] += stats.amounts[unsigned(stat + 3)]


@inline
def add_row(
    sums: np.ndarray, start: int, stats: SampleStats, node: NodeSummary, index: int
) -> None:
    """Add one row to the bin at `start`, in a node whose width is not PAIR."""
    for stat in range(index * node.stats_per_row, (index + 1) * node.stats_per_row):
        sums[unsigned(start + stats.slots[unsigned(stat)])] += stats.amounts[unsigned(stat)]


@inline
def score_of(gain: float) -> int:
    return (bits_of_float(gain) + (FREE_BITS + 1) // 2) & ~FREE_BITS


@inline
def gain_of(score: int) -> float:
    return float_of_bits(score)


@inline
def score_pair(
    node: NodeSummary, left_weight: float, left_response: float, min_weight: float
) -> int:
    """The decrease in squared error, written as a square so that it cannot be negative."""
    right_weight = max(node.weight - left_weight, _MIN_SHARE * node.weight)
    excess = left_response - left_weight * (node.response / node.weight)
    score = score_of(excess * excess * node.weight / (left_weight * right_weight))
    return score if min(left_weight, right_weight) >= min_weight else NO_SCORE


@inline
def score_slots(
    node: NodeSummary, stats: SampleStats, left: np.ndarray, left_weight: float, min_weight: float
) -> int:
    """The decrease in entropy, Gini impurity or squared error, from (width,) `left` sums."""
    right_weight = max(node.weight - left_weight, _MIN_SHARE * node.weight)
    left_share = left_weight * (1 / node.weight)
    if node.by_entropy:
        gain = _information_gain(node, stats, left, left_share, right_weight / node.weight)
    else:
        gain = _squared_excess(node, stats, left, left_share) / (left_share * right_weight)
    return score_of(gain) if min(left_weight, right_weight) >= min_weight else NO_SCORE


@inline
def _squared_excess(
    node: NodeSummary, stats: SampleStats, left: np.ndarray, left_share: float
) -> float:
    """The squared distance of the left sums from their share of the totals."""
    squares, share = repeat(0.0, LANES), repeat(left_share, LANES)
    for slot in range(0, node.width, LANES):
        excess = load(left, slot, LANES) - share * load(stats.totals, slot, LANES)
        squares = squares + excess * excess
    return sum_lanes(squares)


@inline
def _information_gain(
    node: NodeSummary, stats: SampleStats, left: np.ndarray, left_share: float, right_share: float
) -> float:
    """The decrease in weighted entropy, in bits."""
    bits = repeat(0.0, LANES)
    for slot in range(0, node.width, LANES):
        totals, on_left = load(stats.totals, slot, LANES), load(left, slot, LANES)
        bits = bits + _relative_entropy(on_left, totals * repeat(left_share, LANES))
        bits = bits + _relative_entropy(totals - on_left, totals * repeat(right_share, LANES))
    return abs(sum_lanes(bits))


@inline
def _relative_entropy(seen: Any, expected: Any) -> Any:
    """`seen * log2(seen / expected)` in each lane, and next to 0 where nothing is seen."""
    tiny = repeat(1e-200, LANES)
    seen = maximum(seen, tiny)
    return seen * _log2(seen / maximum(expected, tiny))


@inline
def _log2(numbers: Any) -> Any:
    # ln x = 2 (z + z^3/3 + z^5/5 + ...) with z = (x - 1) / (x + 1). Here |z| < 0.172.
    fraction, exponent = split_exponent(numbers)
    one = repeat(1.0, LANES)
    z = (fraction - one) / (fraction + one)
    series = repeat(1 / 15, LANES)
    for power in range(13, 0, -2):
        series = series * (z * z) + repeat(1 / power, LANES)
    return exponent + z * series * repeat(2 / np.log(2.0), LANES)
