"""Importance sampling of a large node's rows, on which its candidates are compared.

Half of the sample is drawn by weight, and half by weighted deviation from the node's mean, so a
rare class or an extreme value is all there. A row's statistics are divided by its chance.
"""

from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import Role, inline, signed, unsigned
from ...._runtime.rng import random_below
from ...._runtime.shuffles import compress, evens_and_odds, gather
from ...._runtime.vectors import (
    absolute,
    convert,
    count_bits,
    lane_bits,
    load,
    repeat,
    store,
    sum_lanes,
    unpack,
)
from .criterion import IN_ORDER, PADDING, PAIR, WIDE, NodeSummary, SampleStats, pad_last_batch

MIN_ROWS = 8192  # of a node that is sampled
_FEWEST, _MOST, _ONE_IN = 2048, 8192, 8  # the size of a sample
_PERIOD = 1024
_FRACTIONS = (np.random.RandomState(0).permutation(_PERIOD) + 0.5) / _PERIOD


class RowSample(NamedTuple):
    rows: np.ndarray
    stats: SampleStats

    @classmethod
    def allocate(cls, n_rows: int, is_weight: np.ndarray) -> "RowSample":
        size = min(n_rows, 2 * _MOST) + PADDING
        stats = np.empty(PAIR * size), np.empty(PAIR * size, np.uint32), np.empty_like(is_weight)
        return cls(np.empty(size, np.uint32), SampleStats(*stats, is_weight))


@Role
def draw_sample(
    node: Any, rows: np.ndarray, stats: SampleStats, sample: RowSample, rng: np.ndarray
) -> Any:
    """Fill `sample`, and return its summary; or the node's own, if that is not to be sampled."""
    return node


@draw_sample.of(NodeSummary)
def _draw_sample(
    node: NodeSummary, rows: np.ndarray, stats: SampleStats, sample: RowSample, rng: np.ndarray
) -> NodeSummary:
    if node.width != PAIR and node.stats_per_row > 1:
        return node
    total, half = repeat(0.0, WIDE), min(max(node.n_rows / _ONE_IN, _FEWEST), _MOST) / 2
    for first in range(0, node.n_rows, WIDE):
        total = total + _deviations(node, stats, first)[1]
    factors = half / node.weight, half / max(sum_lanes(total), 1e-300)
    size, offset = 0, WIDE * random_below(rng, _PERIOD)
    for first in range(0, node.n_rows, WIDE):
        if size + PADDING > len(sample.rows):
            return node
        fractions = load(_FRACTIONS, (first + offset) & _PERIOD - 1, WIDE)
        drawn = lane_bits(_chances(node, stats, first, factors) > fractions)
        store(
            sample.rows, size, compress(convert(load(IN_ORDER, 0, WIDE) + first, np.uint32), drawn)
        )
        size += count_bits(drawn)
    if size < PADDING:
        return node

    own, weight, response = sample.stats, 0.0, 0.0
    for slot in range(node.width):
        own.totals[slot] = 0.0
    for place in range(size):
        index = signed(sample.rows[place])
        factor = 1 / min(unpack(_chances(node, stats, index, factors))[0], 1.0)
        sample.rows[place] = rows[unsigned(index)]
        if node.width == PAIR:
            pair = load(stats.amounts, index * PAIR, PAIR) * factor
            store(own.amounts, place * PAIR, pair)
            weight, response = weight + unpack(pair)[0], response + unpack(pair)[1]
        else:
            slot = own.slots[place] = stats.slots[unsigned(index)]
            amount = own.amounts[place] = stats.amounts[unsigned(index)] * factor
            own.totals[slot] += amount
            weight += amount
    pad_last_batch(own, size * node.stats_per_row)
    return NodeSummary(
        size, node.width, node.stats_per_row, weight, response, node.by_entropy, np.inf, 1.0
    )


@inline
def _chances(
    node: NodeSummary, stats: SampleStats, first: int, factors: tuple[float, float]
) -> Any:
    weights, deviations = _deviations(node, stats, first)
    return weights * factors[0] + deviations * factors[1]


@inline
def _deviations(node: NodeSummary, stats: SampleStats, first: int) -> tuple[Any, Any]:
    """The weights of WIDE rows, and those times their distances from the mean."""
    if node.width == PAIR:
        weights, responses = evens_and_odds(load(stats.amounts, first * PAIR, PADDING))
        return weights, absolute(responses - weights * (node.response / node.weight))
    weights = load(stats.amounts, first, WIDE)
    shares = gather(stats.totals, 1, stats.slots, first, first + WIDE) * (1 / node.weight)
    return weights, absolute(weights - weights * shares)
