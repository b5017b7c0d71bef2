"""The feature source over a sparse table. A column's search costs only its nonzero values.

Here `max_features` counts every column that is drawn, even one that is empty in the node. Most of
a small node's are. Counting only the others would try nearly all that vary, so the trees would be
alike, and would fit their last rows by the rare columns that happen to separate them.
"""

from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import Role, inline, signed
from ...._runtime.rng import random_fraction
from ...ranks import SparseTable
from ...sorting import payload_of, sort_items
from . import roles
from .criterion import NO_SCORE, NodeSummary, score_of
from .histograms import Cut
from .median_target import MedianTarget
from .sorted_search import scan
from .splitter import (
    RANDOM,
    Split,
    SplitParams,
    SplitWorkspace,
    draw_threshold,
    find_cut,
    find_split,
    last_code_up_to,
)
from .table_source import draw_column, mark_column_constant

_UNLISTED, _FORBIDDEN = -1, -2
_LISTING_COST, _DRAWING_COST = 2, 16  # of an item and of a column, in items skipped


class SparseSource(NamedTuple):
    """A large node reads whole columns, and skips the stored values (items) of other rows.

    In a small node most columns are empty, so it first makes a linked list of each column's items.
    """

    table: SparseTable
    order: np.ndarray  # the columns to draw from
    is_listed: bool
    indexes: np.ndarray  # each row's place in the last node that held it
    listed: np.ndarray  # room for a small node's `order`
    heads: np.ndarray  # of each column: its first item in that node
    links: np.ndarray  # of each item: the next one

    @classmethod
    def over(cls, table: SparseTable, columns: np.ndarray | None) -> "SparseSource":
        n_rows, n_columns = len(table.row_starts) - 1, len(table.zero_codes)
        order = np.array(np.arange(n_columns) if columns is None else columns, np.uint32)
        heads = np.full(n_columns, _FORBIDDEN)
        heads[order] = _UNLISTED
        indexes, links = np.zeros(n_rows, np.int64), np.empty(len(table.rows), np.int64)
        return cls(table, order, False, indexes, np.empty_like(order), heads, links)

    @property
    def max_categories(self) -> int:
        return 0


roles.draw_candidate.of(SparseSource)(draw_column)
roles.mark_constant.of(SparseSource)(mark_column_constant)


@roles.value_of.of(SparseSource)
def _value_of(source: SparseSource, candidate: int, code: int) -> float:
    return source.table.values[source.table.value_starts[candidate] + code - 1]


@roles.read_codes.of(SparseSource)
def _read_codes(
    source: SparseSource, candidate: int, rows: np.ndarray, codes: np.ndarray
) -> tuple[int, int]:
    for index in range(len(rows)):
        codes[index] = source.table.zero_codes[candidate]
    item, index = _next_item(source, candidate, rows, -1)
    while index >= 0:
        codes[index] = source.table.codes[item]
        item, index = _next_item(source, candidate, rows, item)
    low = high = codes[0]
    for index in range(len(rows)):
        low, high = min(low, codes[index]), max(high, codes[index])
    return signed(low), signed(high)


@find_split.of(SparseSource)
def _find_split(
    source: SparseSource,
    target: Any,
    space: SplitWorkspace,
    params: SplitParams,
    node: NodeSummary,
    rows: np.ndarray,
    n_constant: int,
    rng: np.ndarray,
) -> tuple[Split, int]:
    n_columns = len(source.order)
    source = _enter(source, rows, params.n_candidates)
    # A node that lists its columns draws their share. It is rounded up or down at random.
    n_draws = signed(params.n_candidates * len(source.order) / n_columns + random_fraction(rng))
    split = _try_stored_values(source, target, space, params, node, rows, n_draws, rng)
    if source.is_listed:
        for column in source.order:
            source.heads[column] = _UNLISTED
    return split, 0


@inline
def _enter(source: SparseSource, rows: np.ndarray, n_candidates: int) -> SparseSource:
    """The source as this node reads it: with linked lists, if building them is cheaper."""
    table, heads, order, n_items = source.table, source.heads, source.order, 0
    for index in range(len(rows)):
        source.indexes[rows[index]] = index
        n_items += table.row_starts[rows[index] + 1] - table.row_starts[rows[index]]
    # A draw from all columns reads a whole one, and the draws go on until one of them varies.
    n_draws = max(n_candidates, len(order) / (n_items + 1))
    is_listed = _LISTING_COST * n_items <= n_draws * (_DRAWING_COST + len(table.rows) / len(heads))
    if is_listed:
        n_listed = 0
        for row in rows:
            for item in table.by_row[table.row_starts[row] : table.row_starts[row + 1]]:
                column = table.columns[item]
                if heads[column] == _UNLISTED:
                    source.listed[n_listed], heads[column] = column, len(table.rows)
                    n_listed += 1
                if heads[column] != _FORBIDDEN:
                    source.links[item], heads[column] = heads[column], item
        order = source.listed[:n_listed]
    return SparseSource(table, order, is_listed, source.indexes, source.listed, heads, source.links)


@inline
def _next_item(source: SparseSource, column: int, rows: np.ndarray, item: int) -> tuple[int, int]:
    """A column's next item in the node, the first after -1, and its row's index; -1 at the end."""
    table = source.table
    if source.is_listed:
        item = source.heads[column] if item < 0 else source.links[item]
        return item, source.indexes[table.rows[item]] if item < len(table.rows) else -1
    for item in range(max(item + 1, table.column_starts[column]), table.column_starts[column + 1]):  # noqa: B020
        index = source.indexes[table.rows[item]]
        if index < len(rows) and rows[index] == table.rows[item]:
            return item, index
    return item, -1


@inline
def _try_stored_values(
    source: SparseSource,
    target: Any,
    space: SplitWorkspace,
    params: SplitParams,
    node: NodeSummary,
    rows: np.ndarray,
    n_draws: int,
    rng: np.ndarray,
) -> Split:
    """Search the nonzero values of `n_draws` columns, and of more while none has a cut."""
    best = Split(roles.NO_CANDIDATE, Cut(NO_SCORE, 0, 0, False), 0, 0, 0.0)
    n_constant = n_tried = 0
    while n_tried < params.n_candidates and best.cut.score < score_of(node.best_gain):
        if n_constant + n_tried >= n_draws and best.candidate != roles.NO_CANDIDATE:
            break
        column = roles.draw_candidate(source, n_constant, n_tried, rng)
        if column == roles.NO_CANDIDATE:
            break
        items, low, high = _gather(source, column, rows, space.sorting.items)
        if low >= high:
            roles.mark_constant(source, n_constant, n_tried)
            n_constant += 1
            continue
        n_tried += 1
        zero, threshold = signed(source.table.zero_codes[column]), 0.0
        if params.method == RANDOM:
            threshold = draw_threshold(source, column, low, high, rng)
            last_left = last_code_up_to(threshold, source, column, low, high)
            for place in range(len(items)):  # two codes are left: those beside the cut
                code = last_left + (items[place] >> 32 > last_left)
                items[place] = code << 32 | payload_of(items[place])
            zero = last_left + (zero > last_left)
        cut = _cut_items(target, space, params, node, rows, column, items, (low, zero, high))
        if cut.score > best.cut.score:
            best = Split(column, cut, 0, 0, threshold)
    if best.candidate != roles.NO_CANDIDATE:
        roles.read_codes(source, best.candidate, rows, space.buffers[0])
    return best


@inline
def _gather(
    source: SparseSource, column: int, rows: np.ndarray, room: np.ndarray
) -> tuple[np.ndarray, int, int]:
    """The node's stored values as items to sort, and its least and greatest code."""
    size, low, high = 0, 2**31, 0
    item, index = _next_item(source, column, rows, -1)
    while index >= 0:
        code = signed(source.table.codes[item])
        room[size], size, low, high = code << 32 | index, size + 1, min(low, code), max(high, code)
        item, index = _next_item(source, column, rows, item)
    if size < len(rows):
        zero = signed(source.table.zero_codes[column])
        low, high = min(low, zero), max(high, zero)
    return room[:size], low, high


@Role
def _cut_items(
    target: Any,
    space: SplitWorkspace,
    params: SplitParams,
    node: NodeSummary,
    rows: np.ndarray,
    column: int,
    items: np.ndarray,
    codes: tuple[int, int, int],
) -> Cut:
    """Scan the negative values upwards and the positive ones downwards, skipping the zeros.

    `codes` are the least, that of zero, and the greatest.
    """
    sorting, left, (_, zero, high) = space.sorting, space.histogram.left, codes
    sort_items(items, sorting.spare, sorting.digit_starts, high)
    n_below = n_above = 0
    for place in range(len(items)):
        n_below += items[place] >> 32 < zero
        if items[len(items) - 1 - place] >> 32 > zero:
            sorting.spare[place], n_above = items[len(items) - 1 - place], place + 1
    upwards = roles.for_candidate(target, node, column, 1)
    downwards = roles.for_candidate(target, node, column, -1)
    below, last_left = scan(items[:n_below], left, space.stats, upwards, params.leaf)
    above, first_right = scan(sorting.spare[:n_above], left, space.stats, downwards, params.leaf)
    return Cut(max(below, above), last_left if below >= above else first_right - 1, 0, False)


@_cut_items.of(MedianTarget)
def _cut_all_rows(
    target: MedianTarget,
    space: SplitWorkspace,
    params: SplitParams,
    node: NodeSummary,
    rows: np.ndarray,
    column: int,
    items: np.ndarray,
    codes: tuple[int, int, int],
) -> Cut:
    """A side's median depends on each of its rows, so the zeros are written out."""
    ordinals, (low, zero, high) = space.buffers[0], codes
    for index in range(len(rows)):
        ordinals[index] = zero
    for item in items:
        ordinals[payload_of(item)] = item >> 32
    return find_cut(target, space, params, node, rows, column, ordinals, (low, high))
