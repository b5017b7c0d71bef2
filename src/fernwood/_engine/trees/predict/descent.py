"""Branchless, level-synchronous descent of packed trees.

One row's way down is a chain of loads, each waiting for the last. So a group of rows goes down a
tree in step, and the processor overlaps their waits. Each row leaves the group at its leaf.

The loops are split so that none reads after a write whose address is still being fetched: many
cloud machines would wait for it (see `criterion.BATCH`).
"""

from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import Role, inline, kernel, signed, unsigned
from ...._runtime.shuffles import compress
from ...._runtime.vectors import (
    count_bits,
    lane_bits,
    load,
    prefetch,
    repeat,
    store,
)
from ...arrays import aligned
from .binning import MAX_GROUP, BinMapper, BinnedRows
from .packing import MARK, PackedTrees

_LANES = 8
_LINES_A_PASS = 48


class RawRows(NamedTuple):
    """Rows that are compared as they are, where binning them would cost more than a tree does."""

    values: np.ndarray  # (rows, columns)
    mapper: BinMapper
    n_rows: int
    group: int = MAX_GROUP // 4


Rows = BinnedRows | RawRows


class Cursors(NamedTuple):
    """Rows of a group, and the node or vote at which each stands."""

    rows: np.ndarray
    at: np.ndarray


class Workspace(NamedTuple):
    moving: Cursors
    arrived: Cursors
    nodes: np.ndarray  # where a group's rows stand among the busy splits, counted from the root
    amounts: np.ndarray
    ahead: np.ndarray  # see `plan_fetch`

    @classmethod
    def allocate(cls) -> "Workspace":
        buffers = np.empty((4, MAX_GROUP + _LANES), np.uint32)
        return cls(
            Cursors(*buffers[:2]),
            Cursors(*buffers[2:]),
            aligned((MAX_GROUP,), np.uint16, np.empty),
            np.empty(MAX_GROUP + _LANES),
            np.zeros(4, np.int64),
        )


@inline
def plan_fetch(packed: PackedTrees, tree: int, n_rows: int, ahead: np.ndarray) -> None:
    """The nodes and votes of a tree that the rows are likely to read, as two ranges."""
    ahead[0] = packed.roots[tree]
    ahead[1] = min(packed.roots[tree + 1], ahead[0] + 8 * n_rows)
    ahead[2] = packed.vote_spans[tree, 0]
    ahead[3] = min(packed.vote_spans[tree, 1], ahead[2] + 4 * n_rows)


@inline
def fetch(packed: PackedTrees, ahead: np.ndarray, n_lines: int) -> None:
    """Prefetch some of the next tree. In order, and between other work, that is far quicker."""
    for node in range(ahead[0], min(ahead[1], ahead[0] + 8 * n_lines), 8):
        prefetch(packed.nodes, node)
    for vote in range(ahead[2], min(ahead[3], ahead[2] + 4 * n_lines), 4):
        prefetch(packed.votes, vote)
    ahead[0], ahead[2] = ahead[0] + 8 * n_lines, ahead[2] + 4 * n_lines


@inline
def descend(packed: PackedTrees, rows: Any, first: int, size: int, space: Workspace) -> None:
    """Take the moving rows to their leaves, and into `arrived` as MARK plus the node."""
    group, moving, n_moving = unsigned(first // rows.group), space.moving, size
    while n_moving:
        fetch(packed, space.ahead, _LINES_A_PASS)
        if len(packed.subsets) > 1:
            _step(packed, rows, group, moving, n_moving, True, False)
            _step(packed, rows, group, moving, n_moving, True, True)
        else:
            _step(packed, rows, group, moving, n_moving, False, False)
            _step(packed, rows, group, moving, n_moving, False, True)
        n_moving = retire(moving, n_moving, space.arrived, size - n_moving)


@inline
def _step(
    packed: PackedTrees,
    rows: Rows,
    group: int,
    moving: Cursors,
    size: int,
    has_subsets: bool,
    marks_leaves: bool,
) -> None:
    """Move each row one node down. The flags must be constants, so that they compile away."""
    store(moving.at, size, repeat(np.uint32(0), 4))  # so that the last four are whole
    store(moving.rows, size, repeat(np.uint32(0), 4))
    flags = has_subsets, marks_leaves
    for index in range(0, size, 4):
        first, second, third, fourth = (
            _child(packed, rows, group, moving, index, flags),
            _child(packed, rows, group, moving, index + 1, flags),
            _child(packed, rows, group, moving, index + 2, flags),
            _child(packed, rows, group, moving, index + 3, flags),
        )
        moving.at[unsigned(index)], moving.at[unsigned(index + 1)] = first, second
        moving.at[unsigned(index + 2)], moving.at[unsigned(index + 3)] = third, fourth


@inline
def _child(
    packed: PackedTrees,
    rows: Rows,
    group: int,
    moving: Cursors,
    index: int,
    flags: tuple[bool, bool],
) -> int:
    has_subsets, marks_leaves = flags
    node, row = moving.at[unsigned(index)], moving.rows[unsigned(index)]
    record = packed.nodes[node]
    child = node + record.step + side(rows, packed, group, record, row, has_subsets)
    if marks_leaves:
        child |= unsigned((record.step - 1 if has_subsets else record.operand) & MARK)
    return child


@inline
def retire(moving: Cursors, size: int, arrived: Cursors, n_arrived: int) -> int:
    """Stream compaction: append the rows with MARK to `arrived`. Returns how many are left."""
    n_left = 0
    for index in range(0, size, _LANES):
        rows, at = load(moving.rows, index, _LANES), load(moving.at, index, _LANES)
        marked, valid = lane_bits(at >= MARK), (1 << min(size - index, _LANES)) - 1
        n_arrived = _append(arrived, n_arrived, rows, at, marked & valid)
        n_left = _append(moving, n_left, rows, at, ~marked & valid)
    return n_left


@inline
def _append(to: Cursors, size: int, rows: Any, at: Any, mask: int) -> int:
    store(to.rows, size, compress(rows, mask))
    store(to.at, size, compress(at, mask))
    return size + count_bits(mask)


@Role
def side(
    rows: Any, packed: PackedTrees, group: int, record: Any, row: int, has_subsets: bool
) -> int:
    """1 if a node sends a row of the group right; 0 if left, and at a leaf."""
    bin_ = rows.bins[group, unsigned(((record.slot & rows.slot_mask) << rows.slot_shift) + row)]
    return side_of_bin(packed, record, bin_, has_subsets)


@inline
def side_of_bin(packed: PackedTrees, record: Any, bin_: int, has_subsets: bool) -> int:
    goes_right = unsigned(bin_ > record.operand)
    if has_subsets:
        goes_right |= goes_right_by_subset(packed, record, signed(bin_))
    return goes_right


@side.of(RawRows)
def _side_of_value(
    rows: RawRows, packed: PackedTrees, group: int, record: Any, row: int, has_subsets: bool
) -> int:
    place, is_split, mapper = unsigned(record.slot >> 1), record.operand < MARK, rows.mapper
    value = rows.values[group * unsigned(rows.group) + row, unsigned(mapper.columns[place])]
    threshold = mapper.thresholds[unsigned(mapper.starts[place] + (record.operand & -is_split))]
    return unsigned(((value > threshold) | (value != value) & record.slot) & is_split)


@inline
def goes_right_by_subset(packed: PackedTrees, record: Any, category: int) -> int:
    """1 if a categorical split sends `category` right; 0 at any other node."""
    is_subset = (record.operand >= MARK) & (record.step != 0)
    subset = packed.subsets[unsigned((record.operand - MARK) * is_subset)]
    goes_right = subset.sides >> (category & 63) & 1
    if subset.end < 0:
        is_listed = (
            packed.categories[unsigned(subset.start + (category >> 5))] >> (category & 31) & 1
        )
        goes_right = subset.missing_right ^ is_listed
    elif subset.end and goes_right != subset.missing_right:
        goes_right ^= not contains(packed.categories, subset.start, subset.end, category)
    return unsigned(goes_right)


@kernel
def contains(categories: np.ndarray, start: int, end: int, category: int) -> bool:
    """Branchless binary search of the sorted, non-empty `categories[start:end]`."""
    size = end - start
    while size > 1:
        half = size >> 1
        start += half * (categories[unsigned(start + half)] <= category)
        size -= half
    return categories[unsigned(start)] == category
