"""The target for absolute error.

Histograms give no medians. So this target sorts a node's rows, and sweeps them from both ends for
the cost and the median of each side of each cut.
"""

from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, signed
from ...ranks import MISSING
from ...sorting import payload_of, sort_items
from . import roles
from .constraints import Constraints, bounds_of, is_monotonic, narrow_bounds
from .criterion import ABSOLUTE_ERROR, NO_SCORE, NodeSummary, SampleStats, score_of
from .histograms import Cut, LeafLimits
from .sorted_search import SortWorkspace, sorted_items
from .splitter import SplitParams, SplitWorkspace, find_cut
from .targets import NumberTarget

_BEFORE, _AFTER = range(2)


class SweepWorkspace(NamedTuple):
    """Buffers of the sweeps. An index is a row's position in its node."""

    sorting: SortWorkspace
    by_value: np.ndarray  # (outputs, rows): the node's indexes in the order of their values
    links: np.ndarray  # (2, rows + 1): each index's neighbours in that order
    orders: np.ndarray  # (2, rows): the indexes sorted by a candidate, and reversed
    costs: np.ndarray  # (2, rows + 1): of each prefix of each order
    centres: np.ndarray  # likewise: the values that they would predict
    sides: np.ndarray  # (2, outputs): the medians of the two sides of a split


class MedianTarget(NamedTuple):
    numbers: NumberTarget
    ranks: np.ndarray  # of the values
    constraints: Constraints
    space: SweepWorkspace

    @classmethod
    def of(
        cls, numbers: NumberTarget, ranks: np.ndarray, constraints: Constraints
    ) -> "MedianTarget":
        n_rows, n_outputs = numbers.values.shape
        space = SweepWorkspace(
            SortWorkspace.allocate(n_rows),
            np.empty((n_outputs, n_rows), np.int64),
            np.empty((2, n_rows + 1), np.int64),
            np.empty((2, n_rows), np.int64),
            np.empty((2, n_rows + 1)),
            np.empty((2, n_rows + 1)),
            np.empty((2, n_outputs)),
        )
        return cls(numbers, ranks, constraints, space)

    def take(self, rows: np.ndarray) -> "MedianTarget":
        numbers, constraints = self.numbers.take(rows), self.constraints.take(rows)
        return MedianTarget(numbers, self.ranks.take(rows, 0), constraints, self.space)

    @property
    def criterion(self) -> int:
        return ABSOLUTE_ERROR

    @property
    def max_slots(self) -> int:
        return self.numbers.max_slots

    @property
    def max_stats(self) -> int:
        return self.numbers.max_stats


@kernel
def _order_by_value(target: MedianTarget, rows: np.ndarray) -> None:
    """Argsort the rows by target into `by_value`. Call it before `_sweep`."""
    sorting = target.space.sorting
    for output in range(target.ranks.shape[1]):
        items, highest = target.space.by_value[output, : len(rows)], 0
        for index in range(len(rows)):
            rank = signed(target.ranks[rows[index], output])
            items[index], highest = rank << 32 | index, max(highest, rank)
        sort_items(items, sorting.spare, sorting.digit_starts, highest)
        for index in range(len(rows)):
            items[index] = payload_of(items[index])


@kernel
def _sweep(target: MedianTarget, rows: np.ndarray, output: int, way: int) -> None:
    """Add one output's error to `costs[way]` and write its `centres[way]`, along `orders[way]`.

    The running weighted median comes from deleting from a sorted linked list. Rows are unlinked
    last to first, so the median only steps to neighbours and time is linear.
    """
    space, values, weights = target.space, target.numbers.values[:, output], target.numbers.weights
    links, end, origin = space.links, len(rows), values[rows[0]]
    last, weight, total = end, 0.0, 0.0
    for index in space.by_value[output, :end]:
        links[_BEFORE, index], links[_AFTER, last], last = last, index, index
        weight += weights[rows[index]]
        total += weights[rows[index]] * (values[rows[index]] - origin)
    links[_AFTER, last] = end

    median, weight_below, total_below = links[_AFTER, end], 0.0, 0.0
    for size in range(end, 0, -1):
        half = weight / 2 * (1 - 1e-12)  # rounding must not hide an exact half
        while weight_below >= half and links[_BEFORE, median] != end:
            median = links[_BEFORE, median]
            weight_below -= weights[rows[median]]
            total_below -= weights[rows[median]] * (values[rows[median]] - origin)
        while weight_below + weights[rows[median]] < half and links[_AFTER, median] != end:
            weight_below += weights[rows[median]]
            total_below += weights[rows[median]] * (values[rows[median]] - origin)
            median = links[_AFTER, median]

        centre, following = values[rows[median]], links[_AFTER, median]
        cost = total - 2 * total_below - (centre - origin) * (weight - 2 * weight_below)
        if weight_below + weights[rows[median]] <= weight - half and following != end:
            centre = centre / 2 + values[rows[following]] / 2
        space.costs[way, size] += cost
        space.centres[way, size] = centre

        index = space.orders[way, size - 1]
        row, before, after = rows[index], links[_BEFORE, index], links[_AFTER, index]
        rank, median_rank = target.ranks[row, output], target.ranks[rows[median], output]
        is_below = rank < median_rank
        if index == median:
            median = before if after == end else after
            if after == end and before != end:
                weight_below -= weights[rows[before]]
                total_below -= weights[rows[before]] * (values[rows[before]] - origin)
        links[_AFTER, before], links[_BEFORE, after] = after, before
        weight -= weights[row]
        total -= weights[row] * (values[row] - origin)
        weight_below -= is_below * weights[row]
        total_below -= is_below * weights[row] * (values[row] - origin)


@inline
def measure(target: MedianTarget, rows: np.ndarray, medians: np.ndarray) -> float:
    """Write the (outputs,) medians of some rows, and return their weighted absolute error."""
    space = target.space
    _order_by_value(target, rows)
    for index in range(len(rows)):
        space.orders[0, index], space.costs[0, index + 1] = index, 0.0
    for output in range(len(medians)):
        _sweep(target, rows, output, 0)
        medians[output] = space.centres[0, len(rows)]
    return space.costs[0, len(rows)]


def distinct_ranks(values: np.ndarray) -> np.ndarray:
    """The (rows, outputs) ordinal ranks of the values; ties get different ones."""
    return np.ascontiguousarray(np.argsort(np.argsort(values, axis=0), axis=0), np.uint32)


@roles.init_node.of(MedianTarget)
def _init_node(target: MedianTarget, rows: np.ndarray, stats: SampleStats) -> NodeSummary:
    node = roles.init_node(target.numbers, rows, stats)  # for ordering categories
    best_gain = np.inf if node.best_gain else 0.0
    if best_gain:
        _order_by_value(target, rows)
    return NodeSummary(
        len(rows),
        node.width,
        node.stats_per_row,
        node.weight,
        0.0,
        False,
        best_gain,
        node.gain_scale,
    )


@roles.after_split.of(MedianTarget)
def _after_split(target: MedianTarget, candidate: int, rows: np.ndarray, n_left: int) -> None:
    if target.constraints.signs[candidate] != 0:
        sides = target.space.sides
        measure(target, rows[:n_left], sides[0])
        measure(target, rows[n_left:], sides[1])
        middle = sides[0, 0] / 2 + sides[1, 0] / 2
        narrow_bounds(target.constraints, candidate, rows, n_left, middle)


@find_cut.of(MedianTarget)
def _find_cut(
    target: MedianTarget,
    space: SplitWorkspace,
    params: SplitParams,
    node: NodeSummary,
    rows: np.ndarray,
    candidate: int,
    ordinals: np.ndarray,
    span: tuple[int, int],
) -> Cut:
    low, high = span
    items, n_missing = sorted_items(space.sorting, ordinals[: len(rows)], low, high)
    best, sign = Cut(NO_SCORE, 0, 0, False), target.constraints.signs[candidate]
    for missing_left in range(1 + (n_missing > 0)):
        first = 0 if missing_left else n_missing
        score, key = _scan(target, rows, items, first, sign, params.leaf)
        if score > best.score and low + key != MISSING:
            best = Cut(score, low + key, 0, missing_left == 1)
    return best


@kernel
def _scan(
    target: MedianTarget,
    rows: np.ndarray,
    items: np.ndarray,
    first: int,
    sign: int,
    leaf: LeafLimits,
) -> tuple[int, int]:
    """Exact search over sorted `items`. Returns the best score, and the last key on its left.

    Items before `first`, the missing values, are moved to the end.
    """
    space, n_rows, right_weight = target.space, len(rows), 0.0
    for place in range(n_rows):
        index = payload_of(items[_rotated(place, first, n_rows)])
        space.orders[0, place] = space.orders[1, n_rows - 1 - place] = index
        space.costs[0, place + 1] = space.costs[1, place + 1] = 0.0
        right_weight += target.numbers.weights[rows[index]]
    for output in range(target.numbers.values.shape[1]):
        for way in range(2):
            _sweep(target, rows, output, way)

    best, best_key, left_weight = NO_SCORE, 0, 0.0
    bounds = bounds_of(target.constraints, rows)
    for n_left in range(1, n_rows - leaf.min_rows + 1):
        n_right, key = n_rows - n_left, items[_rotated(n_left - 1, first, n_rows)] >> 32
        left_weight += target.numbers.weights[rows[space.orders[0, n_left - 1]]]
        gain = space.costs[0, n_rows] - space.costs[0, n_left] - space.costs[1, n_right]
        left, right = space.centres[0, n_left], space.centres[1, n_right]
        if (
            n_left >= leaf.min_rows
            and items[_rotated(n_left, first, n_rows)] >> 32 != key
            and min(left_weight, max(right_weight - left_weight, 0.0)) >= leaf.min_weight
            and score_of(max(gain, 0.0)) > best
            and (sign == 0 or is_monotonic(sign, bounds, left, right))
        ):
            best, best_key = score_of(max(gain, 0.0)), key
    return best, best_key


@inline
def _rotated(place: int, first: int, size: int) -> int:
    return place + first - size * (place + first >= size)
