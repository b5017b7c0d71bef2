"""Split searches that compare vectors of codes, for cases too simple to need a histogram."""

import numpy as np

from ...._runtime.kernels import inline, signed, unsigned
from ...._runtime.shuffles import evens_and_odds
from ...._runtime.vectors import greatest_lane, load, maximum, repeat, select, store, sum_lanes
from .criterion import (
    FREE_BITS,
    IN_ORDER,
    NO_SCORE,
    PADDING,
    PAIR,
    WIDE,
    NodeSummary,
    SampleStats,
    score_excesses,
    score_pair,
    score_pairs,
)
from .histograms import Cut, Histogram, LeafLimits

MAX_ROWS = 16  # of `search_all_pairs`


@inline
def search_all_pairs(
    histogram: Histogram,
    stats: SampleStats,
    node: NodeSummary,
    limits: LeafLimits,
    codes: np.ndarray,
) -> Cut:
    """Exact search of a small node: each lane cuts at one row's code, and sums the rows up to it.

    It takes the same steps for every candidate, so no branch is mispredicted. The node is a
    PAIR, or has one output of classes under Gini impurity.
    """
    best, zero, sums = repeat(signed(NO_SCORE), WIDE), repeat(0.0, WIDE), histogram.sums
    for first in range(0, node.n_rows, WIDE):
        cuts, weights, responses, n_left = load(codes, first, WIDE), zero, zero, best & 0
        if node.width == PAIR:
            for row in range(node.n_rows):
                is_left = cuts >= codes[row]
                weights = select(is_left, weights + stats.amounts[row * PAIR], weights)
                responses = select(is_left, responses + stats.amounts[row * PAIR + 1], responses)
                n_left = select(is_left, n_left + 1, n_left)
            scores = score_pairs(node, weights, responses, limits.min_weight)
        else:
            for row in range(node.n_rows):
                is_left, place = cuts >= codes[row], stats.slots[row] * WIDE
                added = select(is_left, repeat(stats.amounts[row], WIDE), 0.0)
                store(sums, place, load(sums, place, WIDE) + added)
                weights, n_left = weights + added, select(is_left, n_left + 1, n_left)
            shares, squares = weights * (1 / node.weight), zero
            for slot in range(node.width):
                excess = load(sums, slot * WIDE, WIDE) - shares * stats.totals[slot]
                store(sums, slot * WIDE, zero)
                squares = squares + excess * excess
            scores = score_excesses(node, weights, squares, limits.min_weight)
        rows = load(IN_ORDER, 0, WIDE) + first
        # The free bits carry the row, and let the lowest cut win a tie.
        scores = select(rows < node.n_rows, scores | ((n_left ^ 255) << 8) | rows, NO_SCORE)
        scores = select(n_left < limits.min_rows, NO_SCORE, scores)
        best = maximum(best, select(n_left > node.n_rows - limits.min_rows, NO_SCORE, scores))
    found = greatest_lane(best)
    if found < 0:
        return Cut(NO_SCORE, 0, 0, False)
    return Cut(found & ~FREE_BITS, signed(codes[unsigned(found & 255)]), 0, False)


@inline
def score_only_cut(
    stats: SampleStats, node: NodeSummary, limits: LeafLimits, codes: np.ndarray, low: int
) -> Cut:
    """The cut of a PAIR node after `low`, by masked sums. The last batch adds zeros."""
    weights = responses = repeat(0.0, WIDE)
    for first in range(0, node.n_rows, WIDE):
        is_left = load(codes, first, WIDE) == low
        row_weights, row_responses = evens_and_odds(load(stats.amounts, first * PAIR, PADDING))
        weights = select(is_left, weights + row_weights, weights)
        responses = select(is_left, responses + row_responses, responses)
    score = score_pair(node, sum_lanes(weights), sum_lanes(responses), limits.min_weight)
    return Cut(score, low, 0, False)
