"""Finding a node's best split in its histogram, eight thresholds at a time.

All sums are in the units of the tree's integers, and so are the limits that they are held to.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, signed, unsigned
from ..._runtime.rng import scramble
from ..._runtime.vectors import (
    bits_of_floats,
    convert,
    float_of_bits,
    greatest_lane,
    load,
    maximum,
    minimum,
    repeat,
    select,
)
from .histogram import COUNTS, GRADIENTS, HESSIANS

_LANES = 8
_IN_ORDER = np.arange(_LANES)
_FREE_BITS = 511  # of a gain, which carry the side of missing values and the bin

SPLIT = np.dtype(
    [
        *((name, np.float64) for name in ("gain", "sum_gradients", "sum_hessians")),  # on the left
        *((name, np.int64) for name in ("count", "feature", "bin", "missing_left", "unused")),
    ]
)


class Limits(NamedTuple):
    l2: float
    min_hessian: float
    min_count: int
    is_bounded: bool  # by monotonic constraints


@inline
def search_feature(
    histogram: np.ndarray, feature: Any, node: Any, limits: Limits, sign: int, draw: int
) -> int:
    """The best cut as a *score*: the bits of its gain plus the node's own term; negative if none.

    With a `draw` other than 0, only one random threshold is tried.
    """
    start, size = feature.first_bin, histogram.shape[1]
    first, end = 0, feature.n_values
    if draw:
        first = _random_bin(histogram[COUNTS, start : start + end], limits.min_count, draw)
        end = first + 1
    missing, best = missing_sums(histogram, feature), repeat(-1, _LANES)
    for missing_left in range(1 + (missing[COUNTS] > 0)):
        for bin_ in range(first, end, _LANES):
            at = start + bin_
            gradients = load(histogram, at, _LANES) + missing_left * missing[GRADIENTS]
            hessians = load(histogram, size + at, _LANES) + missing_left * missing[HESSIANS]
            counts = load(histogram, 2 * size + at, _LANES) + missing_left * missing[COUNTS]
            gains = _gains(
                node, limits, sign, convert(gradients, np.float64), convert(hessians, np.float64)
            )
            bins = load(_IN_ORDER, 0, _LANES) + bin_
            scores = (bits_of_floats(gains) | _FREE_BITS) - bins - 256 * missing_left
            fewer = minimum(counts, repeat(np.int32(node.count), _LANES) - counts)
            scores = select(fewer >= limits.min_count, select(bins < end, scores, -1), -1)
            best = maximum(best, scores)
    return greatest_lane(best)


@inline
def _gains(node: Any, limits: Limits, sign: int, gradients: Any, hessians: Any) -> Any:
    """Twice the fall in the loss's second-order estimate, for left sums; -1 where not allowed."""
    other_gradients = repeat(node.sum_gradients, _LANES) - gradients
    other_hessians = repeat(node.sum_hessians, _LANES) - hessians
    is_heavy = minimum(hessians, other_hessians) >= limits.min_hessian
    left, right = hessians + limits.l2, other_hessians + limits.l2
    if not limits.is_bounded:
        gains = gradients * gradients * right + other_gradients * other_gradients * left
        return select(is_heavy, gains / (left * right), -1.0)
    lower, upper = repeat(node.lower, _LANES), repeat(node.upper, _LANES)
    first = minimum(maximum(gradients / left * -1.0, lower), upper)
    second = minimum(maximum(other_gradients / right * -1.0, lower), upper)
    losses = first * (gradients * 2.0 + left * first)
    losses = losses + second * (other_gradients * 2.0 + right * second)
    gains = repeat(node.offset, _LANES) - losses
    return select(is_heavy, select((second - first) * sign >= 0.0, gains, -1.0), -1.0)


@inline
def _random_bin(counts: np.ndarray, min_count: int, draw: int) -> int:
    """Any of the bins that leave enough rows on both sides, from their running counts."""
    first = end = np.int32(0)
    for index in range(len(counts)):
        first = np.int32(first + (counts[index] < min_count))
        end = np.int32(end + (counts[index] <= counts[-1] - min_count))
    step = signed(scramble(draw) >> unsigned(32)) * max(end - first, 0) >> 32
    return min(first + step, len(counts) - 1)


@inline
def missing_sums(histogram: np.ndarray, feature: Any) -> tuple[int, int, int]:
    known = unsigned(feature.first_bin + feature.n_values - 1)
    last = unsigned(feature.first_bin + feature.n_bins - 1)
    return (
        histogram[GRADIENTS, last] - histogram[GRADIENTS, known],
        histogram[HESSIANS, last] - histogram[HESSIANS, known],
        histogram[COUNTS, last] - histogram[COUNTS, known],
    )


@inline
def gain_of(score: int) -> float:
    return float_of_bits(score & ~_FREE_BITS) if score >= 0 else -1.0


@inline
def write_split(histogram: np.ndarray, feature: Any, node: Any, score: int, split: Any) -> None:
    """If the node has no missing value, missing values will go to the larger child."""
    cut, missing = _FREE_BITS - (score & _FREE_BITS), missing_sums(histogram, feature)
    split.bin, split.missing_left, at = cut & 255, cut >> 8, feature.first_bin + (cut & 255)
    split.sum_gradients = histogram[GRADIENTS, at] + split.missing_left * missing[GRADIENTS]
    split.sum_hessians = histogram[HESSIANS, at] + split.missing_left * missing[HESSIANS]
    split.count = histogram[COUNTS, at] + split.missing_left * missing[COUNTS]
    if missing[COUNTS] == 0:
        split.missing_left = 2 * split.count > node.count
