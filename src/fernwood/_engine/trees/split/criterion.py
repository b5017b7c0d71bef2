"""The split criteria: per-sample statistics, and the gain of a cut from their left-side sums.

Squared error, Gini impurity and entropy all need only sums, so the searches know no target.

Gains are compared as integer *scores*: a gain's bits, rounded to 32 binary digits. Cuts that tie
but for rounding then really tie, the first one wins whatever the target's scale, and the best of
a scan is found by an integer maximum, without a branch. The low bits are free to carry a bin.
"""

from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import Role, inline, unsigned
from ...._runtime.vectors import (
    bits_of_float,
    bits_of_floats,
    float_of_bits,
    load,
    minimum,
    repeat,
    select,
    split_exponent,
    store,
    sum_lanes,
    unpack,
)

SQUARED_ERROR, GINI, ENTROPY, POISSON, ABSOLUTE_ERROR = range(5)

PAIR = 2  # the width of a node that is summed as (weight, weight * response)
LANES = 4  # any other width is a multiple of this

# Rows are added to bins in batches: all their addresses are read first, then all are written.
# Where speculative store bypass is off, as on many cloud machines, a read cannot start until the
# address of every earlier write is known, and going row by row takes over twice as long.
BATCH = 4
WIDE = 8  # rows or cuts that are handled as one vector
IN_ORDER = np.arange(WIDE)
PADDING = 2 * WIDE

NO_SCORE = -1
FREE_BITS = (1 << 20) - 1

# The right side's weight comes from a subtraction, so below this share it is rounding error.
_MIN_SHARE = 1e-15
_TINY = 1e-200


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
    """What a target reports about the rows of a node.

    A target may report another class with these fields, and give it its own `score_pair`,
    `score_pairs` and `score_slots`. So the searches score every cut of such a class through those.
    """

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
    store(stats.slots, n_stats, repeat(np.uint32(0), WIDE))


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
def weight_on_right(node: Any, left_weight: float) -> float:
    return max(node.weight - left_weight, _MIN_SHARE * node.weight)


@Role
def score_pair(node: Any, left_weight: float, left_response: float, min_weight: float) -> int:
    """The decrease in squared error, written as a square so that it cannot be negative."""
    right_weight = weight_on_right(node, left_weight)
    excess = left_response - left_weight * (node.response / node.weight)
    score = score_of(excess * excess * node.weight / (left_weight * right_weight))
    return score if min(left_weight, right_weight) >= min_weight else NO_SCORE


@Role
def score_pairs(node: Any, left_weights: Any, left_responses: Any, min_weight: float) -> Any:
    """`score_pair` for vectors of WIDE cuts."""
    excess = left_responses - left_weights * (node.response / node.weight)
    return score_excesses(node, left_weights, excess * excess, min_weight)


@inline
def score_excesses(node: Any, left_weights: Any, squares: Any, min_weight: float) -> Any:
    """The scores of WIDE cuts, from the squared distances of their left sums from an even share."""
    right_weights = weights_on_right(node, left_weights)
    gains = squares * node.weight / (left_weights * right_weights)
    return scores_of(gains, minimum(left_weights, right_weights) >= min_weight)


@inline
def weights_on_right(node: Any, left_weights: Any) -> Any:
    weights, least = left_weights * -1.0 + node.weight, _MIN_SHARE * node.weight
    return select(weights > least, weights, least)


@inline
def scores_of(gains: Any, is_allowed: Any) -> Any:
    return select(is_allowed, (bits_of_floats(gains) + (FREE_BITS + 1) // 2) & ~FREE_BITS, NO_SCORE)


@Role
def score_slots(
    node: Any, stats: SampleStats, left: np.ndarray, left_weight: float, min_weight: float
) -> int:
    """The decrease in entropy, Gini impurity or squared error, from (width,) `left` sums."""
    right_weight = weight_on_right(node, left_weight)
    left_share = left_weight * (1 / node.weight)
    if node.by_entropy:
        gain = information_gain(node, stats, left, left_share, right_weight / node.weight)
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
def information_gain(
    node: Any, stats: SampleStats, left: np.ndarray, left_share: float, right_share: float
) -> float:
    """The decrease in weighted entropy, in bits."""
    bits = repeat(0.0, LANES)
    for slot in range(0, node.width, LANES):
        totals, on_left = load(stats.totals, slot, LANES), load(left, slot, LANES)
        bits = bits + relative_entropy(on_left, totals * repeat(left_share, LANES))
        bits = bits + relative_entropy(totals - on_left, totals * repeat(right_share, LANES))
    return abs(sum_lanes(bits))


@inline
def relative_entropy(seen: Any, expected: Any) -> Any:
    """`seen * log2(seen / expected)` in each lane, and next to 0 where nothing is seen."""
    seen = select(seen > _TINY, seen, _TINY)
    return seen * _log2(seen / select(expected > _TINY, expected, _TINY))


@inline
def _log2(numbers: Any) -> Any:
    # ln x = 2 (z + z^3/3 + z^5/5 + ...) with z = (x - 1) / (x + 1). Here |z| < 0.172.
    fraction, exponent = split_exponent(numbers)
    z = (fraction - 1.0) / (fraction + 1.0)
    series = z * z * (1 / 15) + 1 / 13
    for power in range(11, 0, -2):
        series = series * (z * z) + 1 / power
    return exponent + z * series * (2 / np.log(2.0))
