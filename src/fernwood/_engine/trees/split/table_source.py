"""The feature source over a dense table: its candidates are the columns."""

from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, signed, unsigned
from ...._runtime.rng import random_below, random_fraction
from ...arrays import starts_of
from ...categories import FEW_CATEGORIES
from ...ranks import RankedTable
from . import roles
from .categorical import rank_by, rank_by_target
from .splitter import EXACT, RANDOM, SplitParams, SplitWorkspace

_SPARSE = 32  # a node with under 1/32 of the rows reads the row-major codes
_LONG = 128  # from this many rows, a separate loop for the minimum and maximum is faster

_BY_TARGET, _BY_COUNT, _BY_CODE = range(3)
_EXPLAINED_BY_MEANS = 0.4  # of the variance; from here up, every tree orders by the means


class TableSource(NamedTuple):
    """One tree's view of a table.

    `order` holds the columns known to be constant in the node, then those that it has tried, then
    the rest. A node only shuffles what lies past its parent's constants, so in depth-first order
    those are still in place for its sibling.
    """

    table: RankedTable
    order: np.ndarray
    by_row_below: int
    max_categories: int
    category_starts: (
        np.ndarray
    )  # of each column in `category_ranks`, which is indexed by code from there
    category_ranks: np.ndarray

    @classmethod
    def over(cls, table: RankedTable, n_rows: int) -> "TableSource":
        order = np.arange(len(table.is_categorical), dtype=np.uint32)
        n_categories = np.diff(table.value_starts) * table.is_categorical
        starts = starts_of(n_categories + table.is_categorical)
        ranks = np.zeros(starts[-1], np.uint32)
        return cls(table, order, n_rows // _SPARSE, int(n_categories.max(initial=0)), starts, ranks)

    def for_another_tree(self, columns: np.ndarray | None) -> "TableSource":
        order = np.array(self.order if columns is None else columns, np.uint32)
        return self._replace(order=order, category_ranks=np.zeros_like(self.category_ranks))

    def take(self, rows: np.ndarray) -> "TableSource":
        return self._replace(table=self.table._replace(codes=self.table.codes.take(rows)))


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
    table = source.table.codes
    column = unsigned(
        candidate + len(source.table.is_categorical) * (len(rows) < source.by_row_below)
    )
    start, stride = table.starts[column], table.strides[column]
    if table.widths[column] == 1:
        return _gather(table.of_one_byte, start, stride, rows, codes)
    if table.widths[column] == 2:
        return _gather(table.of_two_bytes, start, stride, rows, codes)
    return _gather(table.of_four_bytes, start, stride, rows, codes)


@roles.value_of.of(TableSource)
def _value_of(source: TableSource, candidate: int, code: int) -> float:
    table = source.table
    return table.values[unsigned(table.value_starts[unsigned(candidate)] + code - 1)]


@roles.count_categories.of(TableSource)
def _count_categories(source: TableSource, candidate: int) -> int:
    starts = source.category_starts
    return max(starts[unsigned(candidate + 1)] - starts[unsigned(candidate)] - 1, 0)


@roles.read_ranks.of(TableSource)
def _read_ranks(
    source: TableSource, candidate: int, codes: np.ndarray, ranks: np.ndarray
) -> tuple[int, int]:
    return _gather(
        source.category_ranks, source.category_starts[unsigned(candidate)], 1, codes, ranks
    )


@inline
def _swap(order: np.ndarray, first: int, second: int) -> None:
    first, second = unsigned(first), unsigned(second)
    order[first], order[second] = order[second], order[first]


@inline
def _gather(
    view: np.ndarray, start: int, stride: int, rows: np.ndarray, codes: np.ndarray
) -> tuple[int, int]:
    """`codes[i] = view[start + rows[i] * stride]`. Returns their minimum and maximum."""
    low, high = np.uint32(0xFFFFFFFF), np.uint32(0)
    if stride == 1 and len(rows) >= _LONG:
        column = view[start:]
        for index in range(len(rows)):
            codes[index] = column[rows[index]]
        for index in range(len(rows)):  # on its own, this becomes vector code
            low, high = min(low, codes[index]), max(high, codes[index])
    else:
        for index in range(len(rows)):
            code = codes[index] = np.uint32(view[unsigned(start + rows[index] * stride)])
            low, high = min(low, code), max(high, code)
    return signed(low), signed(high)


def order_categories(
    source: TableSource, target: Any, rows: np.ndarray, params: SplitParams, rng: np.ndarray
) -> None:
    """Write `source.category_ranks` from `rows` alone, so that out-of-bag scores are unbiased."""
    if source.max_categories > (0 if params.method == RANDOM else FEW_CATEGORIES):
        space = SplitWorkspace.allocate(source, target, len(rows))
        _order_categories(source, target, rows.astype(np.uint32), space, params, rng)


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
        roles.read_codes(source, np.int64(column), rows, codes)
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
