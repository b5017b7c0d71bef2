"""The feature source over a dense table: its candidates are the columns."""

from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, signed, unsigned
from ...._runtime.rng import random_below, random_fraction
from ...._runtime.shuffles import take_eight
from ...._runtime.vectors import (
    bits_of_single,
    greatest_lane,
    least_lane,
    maximum,
    minimum,
    repeat,
    single_of_bits,
    store,
)
from ...arrays import starts_of
from ...categories import FEW_CATEGORIES
from ...ranks import FLOAT_SCALE, FLOAT_ZERO, CodeMatrix, RankedTable
from . import roles
from .categorical import rank_by, rank_by_target
from .criterion import WIDE
from .splitter import EXACT, RANDOM, SplitParams, SplitWorkspace, draw_cut, draw_listed_cut

_SPARSE = 32  # a node with under 1/32 of the rows reads the row-major codes

_BY_TARGET, _BY_COUNT, _BY_CODE = range(3)
_EXPLAINED_BY_MEANS = 0.4  # of the variance; from here up, every tree orders by the means


class TableSource(NamedTuple):
    """One tree's view of a table.

    `order` holds the columns known to be constant in the node, then those that it has tried, then
    the rest. A node only shuffles what lies past its parent's constants, so in depth-first order
    those are still in place for its sibling.
    """

    codes: CodeMatrix
    values: np.ndarray  # this and the next two are those of `RankedTable`
    value_starts: np.ndarray
    scales: np.ndarray
    order: np.ndarray
    by_row_below: int
    max_categories: int
    category_starts: np.ndarray  # where each column's code 0 is in `category_ranks`
    category_ranks: np.ndarray

    @classmethod
    def over(cls, table: RankedTable, n_rows: int) -> "TableSource":
        order = np.arange(len(table.is_categorical), dtype=np.uint32)
        n_categories = table.n_values * table.is_categorical
        starts = starts_of(n_categories + table.is_categorical)
        ranks = np.zeros(starts[-1], np.uint32)
        columns = table.codes, table.values, table.value_starts, table.scales
        return cls(*columns, order, n_rows // _SPARSE, int(n_categories.max()), starts, ranks)

    def for_another_tree(self, columns: np.ndarray | None) -> "TableSource":
        order = np.array(self.order if columns is None else columns, np.uint32)
        return self._replace(order=order, category_ranks=np.zeros_like(self.category_ranks))

    def take(self, rows: np.ndarray) -> "TableSource":
        return self._replace(codes=self.codes.take(rows))


@roles.draw_candidate.of(TableSource)
def draw_column(source: Any, n_constant: int, n_tried: int, rng: np.ndarray) -> int:
    """One step of a Fisher-Yates shuffle."""
    place = n_constant + n_tried
    if place == len(source.order):
        return roles.NO_CANDIDATE
    _swap(source.order, place, place + random_below(rng, len(source.order) - place))
    return signed(source.order[unsigned(place)])


@roles.mark_constant.of(TableSource)
def mark_column_constant(source: Any, n_constant: int, n_tried: int) -> None:
    _swap(source.order, n_constant, n_constant + n_tried)


@roles.read_codes.of(TableSource)
def _read_codes(
    source: TableSource, candidate: int, rows: np.ndarray, codes: np.ndarray
) -> tuple[int, int]:
    matrix = source.codes
    column = unsigned(candidate + len(source.scales) * (len(rows) < source.by_row_below))
    data, stride = matrix.data[unsigned(matrix.starts[column]) :], matrix.strides[column]
    mask = np.uint32((1 << 8 * matrix.widths[column]) - 1)
    low, high = repeat(mask, WIDE), repeat(np.uint32(0), WIDE)
    for first in range(0, len(rows), WIDE):
        batch = take_eight(data, stride, rows, first) & mask
        store(codes, first, batch)
        low, high = minimum(low, batch), maximum(high, batch)
    return signed(least_lane(low)), signed(greatest_lane(high))


@roles.value_of.of(TableSource)
def _value_of(source: TableSource, candidate: int, code: int) -> float:
    return source.values[unsigned(source.value_starts[unsigned(candidate)] + code - 1)]


@roles.lists_values.of(TableSource)
def _lists_values(source: TableSource, candidate: int) -> bool:
    return source.value_starts[unsigned(candidate)] < source.value_starts[unsigned(candidate + 1)]


@draw_cut.of(TableSource)
def _draw_cut(
    source: TableSource, candidate: int, low: int, high: int, rng: np.ndarray
) -> tuple[float, int]:
    unit, origin = source.scales[unsigned(candidate), 0], source.scales[unsigned(candidate), 1]
    if unit == 0:
        return draw_listed_cut(source, candidate, low, high, rng)
    least, most = _float_of_code(low), _float_of_code(high)
    drawn = least + random_fraction(rng) * (most - least)
    bits = signed(bits_of_single(np.float32(abs(drawn))))
    code = FLOAT_ZERO + (-bits if drawn < 0 else bits)
    return (drawn / FLOAT_SCALE + origin) * unit, min(max(code, low), high - 1)


@inline
def _float_of_code(code: int) -> float:
    """The inverse of `ranks.float_codes`, but for its scale."""
    return np.copysign(np.float64(single_of_bits(abs(code - FLOAT_ZERO))), code - FLOAT_ZERO)


@roles.count_categories.of(TableSource)
def _count_categories(source: TableSource, candidate: int) -> int:
    starts = source.category_starts
    return max(starts[unsigned(candidate + 1)] - starts[unsigned(candidate)] - 1, 0)


@roles.read_ranks.of(TableSource)
def _read_ranks(
    source: TableSource, candidate: int, codes: np.ndarray, ranks: np.ndarray
) -> tuple[int, int]:
    start, low, high = (
        source.category_starts[unsigned(candidate)],
        np.uint32(0xFFFFFFFF),
        np.uint32(0),
    )
    for index in range(len(codes)):
        rank = ranks[index] = source.category_ranks[unsigned(start + codes[index])]
        low, high = min(low, rank), max(high, rank)
    return signed(low), signed(high)


@inline
def _swap(order: np.ndarray, first: int, second: int) -> None:
    first, second = unsigned(first), unsigned(second)
    order[first], order[second] = order[second], order[first]


def order_categories(
    source: TableSource,
    target: Any,
    rows: np.ndarray,
    space: SplitWorkspace,
    params: SplitParams,
    rng: np.ndarray,
) -> None:
    """Write `source.category_ranks` from `rows` alone, so that out-of-bag scores are unbiased."""
    if source.max_categories > (0 if params.method == RANDOM else FEW_CATEGORIES):
        _order_categories(source, target, rows, space, params, rng)


@kernel
def _order_categories(
    source: TableSource,
    target: Any,
    rows: np.ndarray,
    space: SplitWorkspace,
    params: SplitParams,
    rng: np.ndarray,
) -> None:
    """Order each column of many categories by mean target, by frequency or by code."""
    categories, stats, codes = space.categories, space.stats, space.buffers[0, : len(rows)]
    node = roles.init_node(target, rows, stats)
    for column in source.order:
        n_categories = roles.count_categories(source, column)
        if node.best_gain == 0 or n_categories <= (
            0 if params.method == RANDOM else FEW_CATEGORIES
        ):
            continue
        roles.read_codes(source, np.int64(column), rows, space.buffers[0])
        highest, explained = rank_by_target(
            categories,
            space.sorting,
            stats,
            node,
            codes,
            n_categories,
            4,
            params.signal_margin,
            rng,
        )
        # A rare category's mean is noise, but its frequency or its name may be informative.
        # So some trees of an ensemble order by those; fewer do when the means explain more.
        if params.method != EXACT and random_fraction(rng) > explained / _EXPLAINED_BY_MEANS:
            choice = random_below(rng, 3)
            if choice == _BY_COUNT:
                counts = (
                    categories.sums.n_rows
                    if n_categories > FEW_CATEGORIES
                    else categories.sums.weights
                )
                highest = rank_by(counts, categories, space.sorting, n_categories + 1)
            elif choice == _BY_CODE:
                highest = 0
        start = source.category_starts[column]
        for code in range(n_categories + 1):
            source.category_ranks[start + code] = categories.ranks[code] if highest else code
