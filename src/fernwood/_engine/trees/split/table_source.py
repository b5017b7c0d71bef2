"""The feature source whose candidates are a table's columns."""

from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, signed, unsigned
from ...._runtime.rng import random_below, random_fraction
from ...arrays import starts_of
from ...categories import FEW_LEVELS
from ...ranks import RankedTable
from . import roles
from .categorical import rank_by, rank_by_target
from .splitter import EXACT, RANDOM, Search, Workspace

_SPARSE = 32  # a node with fewer than one row in so many reads the codes that are kept by row
_LONG = 128  # rows that repay a second loop


class TableSource(NamedTuple):
    """One tree's view of a table.

    `order` holds the columns known to be constant in the node, then those that it has tried, then
    the rest. A node only shuffles what lies past its parent's constants, so depth first these are
    still in place when the turn of its sibling comes.
    """

    table: RankedTable
    order: np.ndarray
    by_row_below: int
    most_levels: int
    level_starts: np.ndarray  # of each column in `level_ranks`, which is indexed by code from there
    level_ranks: np.ndarray

    @classmethod
    def over(cls, table: RankedTable, n_rows: int) -> "TableSource":
        order = np.arange(len(table.is_categorical), dtype=np.uint32)
        n_levels = np.diff(table.value_starts) * table.is_categorical
        starts = starts_of(n_levels + table.is_categorical)
        ranks = np.zeros(starts[-1], np.uint32)
        return cls(table, order, n_rows // _SPARSE, int(n_levels.max(initial=0)), starts, ranks)

    def for_another_tree(self, columns: np.ndarray | None) -> "TableSource":
        order = np.array(self.order if columns is None else columns, np.uint32)
        return self._replace(order=order, level_ranks=np.zeros_like(self.level_ranks))

    def take(self, rows: np.ndarray) -> "TableSource":
        return self._replace(table=self.table._replace(codes=self.table.codes.take(rows)))


@roles.draw_candidate.of(TableSource)
def draw_column(source: Any, n_constant: int, n_tried: int, stream: np.ndarray) -> int:
    place = n_constant + n_tried
    if place == len(source.order):
        return roles.NO_CANDIDATE
    _swap(source.order, place, place + random_below(stream, len(source.order) - place))
    return signed(source.order[unsigned(place)])


@roles.set_aside.of(TableSource)
def set_column_aside(source: Any, n_constant: int, n_tried: int) -> None:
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


@roles.count_levels.of(TableSource)
def _count_levels(source: TableSource, candidate: int) -> int:
    starts = source.level_starts
    return max(starts[unsigned(candidate + 1)] - starts[unsigned(candidate)] - 1, 0)


@roles.read_ranks.of(TableSource)
def _read_ranks(
    source: TableSource, candidate: int, codes: np.ndarray, ranks: np.ndarray
) -> tuple[int, int]:
    return _gather(source.level_ranks, source.level_starts[unsigned(candidate)], 1, codes, ranks)


@inline
def _swap(order: np.ndarray, first: int, second: int) -> None:
    first, second = unsigned(first), unsigned(second)
    order[first], order[second] = order[second], order[first]


@inline
def _gather(
    view: np.ndarray, start: int, stride: int, rows: np.ndarray, codes: np.ndarray
) -> tuple[int, int]:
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


_BY_TARGET, _BY_COUNT, _BY_CODE = range(3)
_EXPLAINED_BY_MEANS = 0.4  # of the variance; from here up, every tree goes by the means


def order_levels(
    source: TableSource, target: Any, rows: np.ndarray, search: Search, stream: np.ndarray
) -> None:
    """Write `source.level_ranks`. Only `rows` have a say, so out-of-bag scores stay honest."""
    if source.most_levels > (0 if search.method == RANDOM else FEW_LEVELS):
        space = Workspace.allocate(source, target, len(rows))
        _order_levels(source, target, rows.astype(np.uint32), space, search, stream)


@kernel
def _order_levels(
    source: TableSource,
    target: Any,
    rows: np.ndarray,
    space: Workspace,
    search: Search,
    stream: np.ndarray,
) -> None:
    levels, entries, codes = space.levels, space.entries, space.buffers[0, : len(rows)]
    node = roles.open_node(target, rows, entries)
    for column in source.order:
        n_levels = roles.count_levels(source, column)
        if node.best_gain == 0 or n_levels <= (0 if search.method == RANDOM else FEW_LEVELS):
            continue
        roles.read_codes(source, np.int64(column), rows, codes)
        highest, explained = rank_by_target(
            levels, space.sorting, entries, node, codes, n_levels, 4, search.caution, stream
        )
        # Rare levels have no mean to speak of, but how rare they are, or their names, may tell.
        # So some trees of an ensemble go by those instead: the fewer, the more the means explain.
        if search.method != EXACT and random_fraction(stream) > explained / _EXPLAINED_BY_MEANS:
            choice = random_below(stream, 3)
            if choice == _BY_COUNT:
                counts = levels.sums.n_rows if n_levels > FEW_LEVELS else levels.sums.weights
                highest = rank_by(counts, levels, space.sorting, n_levels + 1)
            elif choice == _BY_CODE:
                highest = 0
        start = source.level_starts[column]
        for code in range(n_levels + 1):
            source.level_ranks[start + code] = levels.ranks[code] if highest else code
