"""How much a cut gains, from the sums of the rows to its left.

Gains are compared as integer *scores*: a gain's bits, rounded to 32 binary digits. Cuts that tie
but for rounding then really tie, the first one wins whatever the target's scale, and the best of
a scan is found by an integer maximum, without a branch. The low bits are free to carry a bin.
"""

from typing import Any

import numpy as np

from ..._runtime.kernels import inline
from ..._runtime.vectors import (
    bits_of_float,
    float_of_bits,
    load,
    maximum,
    repeat,
    split_exponent,
    sum_lanes,
)
from .entries import LANES, Entries, Node

NO_SCORE = -1
FREE_BITS = (1 << 20) - 1

# What lies right of a cut is found by subtraction, so below this share of the node it is noise.
_LEAST_SHARE = 1e-15


@inline
def score_of(gain: float) -> int:
    return (bits_of_float(gain) + (FREE_BITS + 1) // 2) & ~FREE_BITS


@inline
def gain_of(score: int) -> float:
    return float_of_bits(score)


@inline
def score_pair(node: Node, left_weight: float, left_response: float, min_weight: float) -> int:
    """The fall in squared error, as a square so that it neither cancels nor dips below 0."""
    right_weight = max(node.weight - left_weight, _LEAST_SHARE * node.weight)
    excess = left_response - left_weight * (node.response / node.weight)
    score = score_of(excess * excess * node.weight / (left_weight * right_weight))
    return score if min(left_weight, right_weight) >= min_weight else NO_SCORE


@inline
def score_slots(
    node: Node, entries: Entries, left: np.ndarray, left_weight: float, min_weight: float
) -> int:
    right_weight = max(node.weight - left_weight, _LEAST_SHARE * node.weight)
    left_share = left_weight * (1 / node.weight)
    if node.by_entropy:
        gain = _information(node, entries, left, left_share, right_weight / node.weight)
    else:
        gain = _squared_excess(node, entries, left, left_share) / (left_share * right_weight)
    return score_of(gain) if min(left_weight, right_weight) >= min_weight else NO_SCORE


@inline
def _squared_excess(node: Node, entries: Entries, left: np.ndarray, left_share: float) -> float:
    """How far the left sums are from their share of the totals: Gini and squared error alike."""
    squares, share = repeat(0.0, LANES), repeat(left_share, LANES)
    for slot in range(0, node.width, LANES):
        excess = load(left, slot, LANES) - share * load(entries.totals, slot, LANES)
        squares = squares + excess * excess
    return sum_lanes(squares)


@inline
def _information(
    node: Node, entries: Entries, left: np.ndarray, left_share: float, right_share: float
) -> float:
    """The fall in weighted entropy, in bits."""
    bits = repeat(0.0, LANES)
    for slot in range(0, node.width, LANES):
        totals, on_left = load(entries.totals, slot, LANES), load(left, slot, LANES)
        bits = bits + _surprise(on_left, totals * repeat(left_share, LANES))
        bits = bits + _surprise(totals - on_left, totals * repeat(right_share, LANES))
    return abs(sum_lanes(bits))


@inline
def _surprise(seen: Any, expected: Any) -> Any:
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
