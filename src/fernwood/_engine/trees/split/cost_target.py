"""The target for absolute error, Poisson deviance and monotonic constraints.

Histograms give no medians, nor the sides' values that a constraint needs. So this target sorts
a node's rows, and sweeps them from both ends for the cost and the value of each side of each cut.

Below a split of a constrained column, one side's values must stay under the midpoint of the two
sides' values, and the other side's over it. A constrained column is not cut where that would pass
such a bound. Other columns are, and `grow.node_costs` clips the values.
"""

from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, signed
from ...ranks import MISSING
from ...sorting import payload_of, sort_items
from . import roles
from .criterion import NO_SCORE, NodeSummary, SampleStats, score_of
from .histograms import Cut, LeafLimits
from .sorted_search import SortWorkspace, sorted_items
from .splitter import SplitParams, SplitWorkspace, find_cut
from .targets import NumberTarget

# With classes, there are two of them, and the values are 0 and 1.
SQUARED_ERROR, GINI, ENTROPY, POISSON, ABSOLUTE_ERROR = range(5)
_BEFORE, _AFTER = range(2)


class CostWorkspace(NamedTuple):
    """Buffers of the sweeps. An index is a row's position in its node."""

    sorting: SortWorkspace
    by_value: np.ndarray  # (outputs, rows): the node's indexes in the order of their values
    links: np.ndarray  # (2, rows + 1): each index's neighbours in that order
    orders: np.ndarray  # (2, rows): the indexes sorted by a candidate, and reversed
    costs: np.ndarray  # (2, rows + 1): of each prefix of each order
    centres: np.ndarray  # likewise: the values that they would predict


class CostTarget(NamedTuple):
    numbers: NumberTarget
    criterion: int
    ranks: np.ndarray  # of the values; only absolute error reads them
    monotonic_cst: np.ndarray  # (columns,): 1 if increasing, -1 if decreasing, else 0
    bounds: np.ndarray  # (rows, 2): what the prediction of the row's node must stay between
    space: CostWorkspace

    @classmethod
    def of(
        cls, numbers: NumberTarget, criterion: int, ranks: np.ndarray, monotonic_cst: np.ndarray
    ) -> "CostTarget":
        n_rows, n_outputs = numbers.values.shape
        space = CostWorkspace(
            SortWorkspace.allocate(n_rows),
            np.empty((n_outputs, n_rows), np.int64),
            np.empty((2, n_rows + 1), np.int64),
            np.empty((2, n_rows), np.int64),
            *np.empty((2, 2, n_rows + 1)),
        )
        bounds = np.tile([-np.inf, np.inf], (n_rows, 1))
        return cls(numbers, criterion, ranks, monotonic_cst, bounds, space)

    def take(self, rows: np.ndarray) -> "CostTarget":
        ranks, bounds = self.ranks.take(rows, 0), self.bounds.take(rows, 0)
        return self._replace(numbers=self.numbers.take(rows), ranks=ranks, bounds=bounds)

    @property
    def max_slots(self) -> int:
        return self.numbers.max_slots

    @property
    def max_stats(self) -> int:
        return self.numbers.max_stats


@kernel
def order_by_value(target: CostTarget, rows: np.ndarray) -> None:
    """Argsort the rows by target into `by_value`, for absolute error. Call it before `sweep`."""
    if target.criterion != ABSOLUTE_ERROR:
        return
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
def sweep(target: CostTarget, rows: np.ndarray, output: int, way: int) -> None:
    """Prefix costs and values of one output, with the rows in the order `orders[way]`.

    Adds to `costs[way]` and writes `centres[way]`. Terms that depend on single rows are left out
    of a cost, since they are the same for every cut.
    """
    if target.criterion == ABSOLUTE_ERROR:
        _sweep_medians(target, rows, output, way)
        return
    space, values, weights = target.space, target.numbers.values[:, output], target.numbers.weights
    origin = values[rows[0]] if target.criterion == SQUARED_ERROR else 0.0
    weight = total = 0.0
    for place in range(len(rows)):
        row = rows[space.orders[way, place]]
        weight += weights[row]
        total += weights[row] * (values[row] - origin)
        space.costs[way, place + 1] += _cost_of_sums(target.criterion, weight, total)
        space.centres[way, place + 1] = origin + total / weight


@inline
def _cost_of_sums(criterion: int, weight: float, total: float) -> float:
    if criterion == POISSON:  # a side that would predict 0 is ruled out
        return -total * np.log(total / weight) if total > 0 else np.inf
    if criterion == ENTROPY:
        share = total / weight
        if not 0 < share < 1:
            return 0.0
        return -weight * (share * np.log2(share) + (1 - share) * np.log2(1 - share))
    return -total * total / weight * (2 if criterion == GINI else 1)


@inline
def _sweep_medians(target: CostTarget, rows: np.ndarray, output: int, way: int) -> None:
    """Running weighted median and absolute error, by deleting from a sorted linked list.

    Rows are unlinked last to first, so the median only steps to neighbours and time is linear.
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
def measure(target: CostTarget, rows: np.ndarray, output: int) -> tuple[float, float]:
    """The cost and the predicted value of some rows, after `order_by_value`."""
    space = target.space
    for index in range(len(rows)):
        space.orders[0, index], space.costs[0, index + 1] = index, 0.0
    sweep(target, rows, output, 0)
    return space.costs[0, len(rows)], space.centres[0, len(rows)]


def distinct_ranks(values: np.ndarray) -> np.ndarray:
    """The (rows, outputs) ordinal ranks of the values; ties get different ones."""
    return np.ascontiguousarray(np.argsort(np.argsort(values, axis=0), axis=0), np.uint32)


@roles.init_node.of(CostTarget)
def _init_node(target: CostTarget, rows: np.ndarray, stats: SampleStats) -> NodeSummary:
    node = roles.init_node(target.numbers, rows, stats)  # for ordering categories
    best_gain = np.inf if node.best_gain else 0.0
    if best_gain:
        order_by_value(target, rows)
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


@roles.after_split.of(CostTarget)
def _after_split(target: CostTarget, candidate: int, rows: np.ndarray, n_left: int) -> None:
    """Narrow the rows' bounds at the midpoint of the two sides, if the column is constrained."""
    sign = target.monotonic_cst[candidate]
    if sign != 0:
        middle = 0.0
        for side in (rows[:n_left], rows[n_left:]):
            order_by_value(target, side)
            _, centre = measure(target, side, 0)
            middle += centre / 2
        for index in range(len(rows)):
            is_upper_bound = (index < n_left) == (sign > 0)
            target.bounds[rows[index], signed(is_upper_bound)] = middle


@find_cut.of(CostTarget)
def _find_cut(
    target: CostTarget,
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
    best = Cut(NO_SCORE, 0, 0, False)
    for missing_left in range(1 + (n_missing > 0)):
        first = 0 if missing_left else n_missing
        score, key = _scan(target, rows, items, first, target.monotonic_cst[candidate], params.leaf)
        if score > best.score and low + key != MISSING:
            best = Cut(score, low + key, 0, missing_left == 1)
    return best


@kernel
def _scan(
    target: CostTarget, rows: np.ndarray, items: np.ndarray, first: int, sign: int, leaf: LeafLimits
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
            sweep(target, rows, output, way)

    best, best_key, left_weight = NO_SCORE, 0, 0.0
    for n_left in range(1, n_rows - leaf.min_rows + 1):
        n_right, key = n_rows - n_left, items[_rotated(n_left - 1, first, n_rows)] >> 32
        left_weight += target.numbers.weights[rows[space.orders[0, n_left - 1]]]
        gain = space.costs[0, n_rows] - space.costs[0, n_left] - space.costs[1, n_right]
        if (
            n_left >= leaf.min_rows
            and items[_rotated(n_left, first, n_rows)] >> 32 != key
            and min(left_weight, max(right_weight - left_weight, 0.0)) >= leaf.min_weight
            and gain > -np.inf
            and score_of(max(gain, 0.0)) > best
            and _is_monotonic(
                target, rows, sign, space.centres[0, n_left], space.centres[1, n_right]
            )
        ):
            best, best_key = score_of(max(gain, 0.0)), key
    return best, best_key


@inline
def _rotated(place: int, first: int, size: int) -> int:
    return place + first - size * (place + first >= size)


@inline
def _is_monotonic(
    target: CostTarget, rows: np.ndarray, sign: int, left: float, right: float
) -> bool:
    least, most = target.bounds[rows[0], 0], target.bounds[rows[0], 1]
    is_within = least <= min(left, right) and max(left, right) <= most
    return sign == 0 or (is_within and sign * (right - left) >= 0)
