"""Branchless, level-synchronous traversal of packed trees.

One row's traversal is a chain of loads, each waiting for the last. So a group of rows goes down a
tree in step, and the processor overlaps their waits. The tree's *busy* splits test all the rows at
once, as vectors. Below them each row takes its own steps, and leaves the group at its leaf. A lone
row goes down many trees in step instead.

The loops are split so that none reads after a write whose address is still being fetched: many
cloud machines would wait for it (see `criterion.BATCH`).
"""

from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import Role, inline, kernel, signed, unsigned
from ...._runtime.shuffles import compress
from ...._runtime.vectors import (
    convert,
    count_bits,
    lane_bits,
    load,
    lowest_bit,
    prefetch,
    repeat,
    select,
    store,
    unpack,
    without_lowest_bit,
)
from ...arrays import aligned
from .binning import MAX_GROUP, MIN_GROUP, BinMapper, BinnedRows, bin_few_rows
from .packing import MARK, PackedTrees

_LANES = 8
_LINES_A_PASS = 48
_IN_ORDER = np.arange(MAX_GROUP, dtype=np.uint32)


class RawRows(NamedTuple):
    """Rows that are compared as they are, where binning them would cost more than a tree does."""

    values: np.ndarray  # (rows, columns)
    mapper: BinMapper
    n_rows: int
    group: int = MAX_GROUP // 4


Rows = BinnedRows | RawRows


class LoneRow(NamedTuple):
    """One of a few binned rows. Its cursors stand for trees, and not for rows."""

    bins: np.ndarray  # from its own place in the group
    slot_mask: int
    slot_shift: int
    group: int


class Cursors(NamedTuple):
    """Rows of a group, and the node or vote at which each stands."""

    rows: np.ndarray
    at: np.ndarray


class Workspace(NamedTuple):
    moving: Cursors
    arrived: Cursors
    nodes: np.ndarray  # where a group's rows stand among the busy splits, counted from the root
    amounts: np.ndarray
    ahead: np.ndarray  # see `_plan_fetch`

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


class RowWorkspace(NamedTuple):
    """All the buffers for one row. Allocating them takes longer than a small model does."""

    binned: BinnedRows
    values: np.ndarray
    counts: np.ndarray
    space: Workspace
    reached: np.ndarray
    abstains: np.ndarray

    @classmethod
    def allocate(cls, mapper: BinMapper, n_trees: int) -> "RowWorkspace":
        bins = np.zeros((1, 2 * max(len(mapper.columns), 1)), np.uint32)
        buffers = np.empty(MAX_GROUP), np.empty(MAX_GROUP, np.uint32), Workspace.allocate()
        reached, abstains = np.empty((n_trees, 1), np.uint32), np.empty((0, 0), bool)
        return cls(BinnedRows(bins, 1, 1, -1, 0), *buffers, reached, abstains)


@kernel
def add_votes(
    packed: PackedTrees,
    rows: Rows,
    trees: tuple[int, int],
    abstains: np.ndarray,
    space: Workspace,
    totals: np.ndarray,
) -> None:
    """Add the votes of a range of trees to the flat (rows, width) totals, tree by tree.

    `abstains` is a (trees, rows) mask, or empty if every tree votes on every row.
    """
    width = len(totals) // rows.n_rows
    for tree in range(trees[0], trees[1]):
        _fetch(packed, space.ahead, rows.n_rows)  # what is left of this one
        _plan_fetch(packed, min(tree + 1, len(packed.busy) - 1), rows.n_rows, space.ahead)
        column = -1 if len(abstains) else _tabulate(rows, packed, tree, space.amounts)
        for first in range(0, rows.n_rows, rows.group):
            size = min(rows.group, rows.n_rows - first)
            _start(rows, packed, tree, first, size, space)
            if column >= 0:
                own = totals[unsigned(first * width + column) :]
                for row in range(size):
                    own[unsigned(row * width)] += space.amounts[space.nodes[row]]
                continue
            if len(abstains):
                for row in range(size):
                    space.moving.at[row] |= MARK * abstains[tree, first + row]
                size = _retire(space.moving, size, space.arrived, 0)
            _descend(packed, rows, first, size, space)
            _vote(packed, size, space, totals[first * width :], width)


@kernel
def traverse(packed: PackedTrees, rows: Rows, space: Workspace, reached: np.ndarray) -> None:
    """Write each row's leaf to `reached`, of shape (trees, rows)."""
    for tree in range(len(reached)):
        for first in range(0, rows.n_rows, rows.group):
            size = min(rows.group, rows.n_rows - first)
            _start(rows, packed, tree, first, size, space)
            _descend(packed, rows, first, size, space)
            for index in range(size):
                reached[tree, first + space.arrived.rows[index]] = space.arrived.at[index] - MARK


@inline
def _plan_fetch(packed: PackedTrees, tree: int, n_rows: int, ahead: np.ndarray) -> None:
    """The nodes and votes of a tree that the rows are likely to read, as two ranges."""
    ahead[0] = packed.roots[tree]
    ahead[1] = min(packed.roots[tree + 1], ahead[0] + 8 * n_rows)
    ahead[2] = packed.vote_spans[tree, 0]
    ahead[3] = min(packed.vote_spans[tree, 1], ahead[2] + 4 * n_rows)


@inline
def _fetch(packed: PackedTrees, ahead: np.ndarray, n_lines: int) -> None:
    """Prefetch some of the next tree. In order, and between other work, that is far quicker."""
    for node in range(ahead[0], min(ahead[1], ahead[0] + 8 * n_lines), 8):
        prefetch(packed.nodes, node)
    for vote in range(ahead[2], min(ahead[3], ahead[2] + 4 * n_lines), 4):
        prefetch(packed.votes, vote)
    ahead[0], ahead[2] = ahead[0] + 8 * n_lines, ahead[2] + 4 * n_lines


@Role
def _tabulate(rows: Rows, packed: PackedTrees, tree: int, amounts: np.ndarray) -> int:
    """If `_start` reaches the leaves, and all vote for one column: that, and their amounts by node.

    Else -1. This is the way of most boosted trees.
    """
    return -1


@_tabulate.of(BinnedRows)
def _tabulate_leaves(rows: BinnedRows, packed: PackedTrees, tree: int, amounts: np.ndarray) -> int:
    nodes = packed.nodes[packed.roots[tree] : packed.roots[tree + 1]]
    if len(nodes) // 2 > packed.busy[tree, 0]:
        return -1
    column, is_alike = packed.votes[nodes[-1].operand - MARK].column, True
    for node in range(len(nodes)):
        leaf = node if nodes[node].step == 0 else len(nodes) - 1
        vote = packed.votes[unsigned(nodes[leaf].operand - MARK)]
        amounts[node], is_alike = vote.amount, is_alike & vote.is_last & (vote.column == column)
    return signed(column) if is_alike else -1


@Role
def _start(
    rows: Rows, packed: PackedTrees, tree: int, first: int, size: int, space: Workspace
) -> None:
    """Put the `size` rows from `first` at the tree's root, or further down."""
    for row in range(size):
        space.moving.rows[row], space.moving.at[row] = row, packed.roots[tree]


@_start.of(BinnedRows)
def _pass_busy_splits(
    rows: BinnedRows, packed: PackedTrees, tree: int, first: int, size: int, space: Workspace
) -> None:
    """A split takes all the rows before the next does, so that no vector waits for the last."""
    bins, root, busy = rows.bins[first // rows.group], packed.roots[tree], packed.busy[tree]
    for row in range(0, size, MIN_GROUP):
        store(space.nodes, row, repeat(np.uint16(0), MIN_GROUP))
    for index in range(1, busy[0] + 1):
        node = busy[index]
        record = packed.nodes[unsigned(root + node)]
        start, left = (record.slot & rows.slot_mask) << rows.slot_shift, node + record.step
        if record.operand < MARK:
            threshold = record.operand
            for row in range(0, size, MIN_GROUP):
                _move(space.nodes, row, node, left, load(bins, start + row, MIN_GROUP) > threshold)
        elif packed.subsets[record.operand - MARK].end:  # of many categories, so row by row
            for first_row in range(0, size, MIN_GROUP):
                here = lane_bits(load(space.nodes, first_row, MIN_GROUP) == node)
                while here:
                    at, here = unsigned(first_row + lowest_bit(here)), without_lowest_bit(here)
                    category = signed(bins[unsigned(start) + at])
                    space.nodes[at] = left + signed(_goes_right_by_subset(packed, record, category))
        else:
            sides = packed.subsets[record.operand - MARK].sides
            for row in range(0, size, MIN_GROUP):
                _move(
                    space.nodes, row, node, left, _bits(sides, load(bins, start + row, MIN_GROUP))
                )
    for row in range(0, size, MIN_GROUP):
        store(space.moving.at, row, convert(load(space.nodes, row, MIN_GROUP), np.uint32) + root)
        store(space.moving.rows, row, load(_IN_ORDER, row, MIN_GROUP))


@inline
def _move(nodes: np.ndarray, row: int, node: int, left: int, goes_right: Any) -> None:
    at, children = load(nodes, row, MIN_GROUP), select(goes_right, np.uint16(left + 1), left)
    store(nodes, row, select(at == node, children, at))


@inline
def _bits(word: int, places: Any) -> Any:
    """A mask of whether these bits of an int64 are set. It is cut to suit 16-bit lanes."""
    places = convert(places, np.uint16)
    low = select(places < 16, np.uint16(word), word >> 16)
    high = select(places < 48, np.uint16(word >> 32), word >> 48)
    return select(places < 32, low, high) >> (places & 15) & 1 > 0


@inline
def _descend(packed: PackedTrees, rows: Any, first: int, size: int, space: Workspace) -> None:
    """Take the moving rows to their leaves, and into `arrived` as MARK plus the node."""
    group, moving, n_moving = unsigned(first // rows.group), space.moving, size
    while n_moving:
        _fetch(packed, space.ahead, _LINES_A_PASS)
        if len(packed.subsets) > 1:
            _step(packed, rows, group, moving, n_moving, True, False)
            _step(packed, rows, group, moving, n_moving, True, True)
        else:
            _step(packed, rows, group, moving, n_moving, False, False)
            _step(packed, rows, group, moving, n_moving, False, True)
        n_moving = _retire(moving, n_moving, space.arrived, size - n_moving)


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
    child = node + record.step + _side(rows, packed, group, record, row, has_subsets)
    if marks_leaves:
        child |= unsigned((record.step - 1 if has_subsets else record.operand) & MARK)
    return child


@inline
def _retire(moving: Cursors, size: int, arrived: Cursors, n_arrived: int) -> int:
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


@inline
def _vote(packed: PackedTrees, size: int, space: Workspace, totals: np.ndarray, width: int) -> None:
    """Add each arrived row's first vote, then the second of those that have one, and so on."""
    arrived, cells, amounts = space.arrived, space.moving.rows, space.amounts
    for index in range(size):
        arrived.at[index] = packed.nodes[unsigned(arrived.at[index] - MARK)].operand - MARK
    while size:
        for index in range(size):
            vote = packed.votes[arrived.at[index]]
            cells[index], amounts[index] = arrived.rows[index] * width + vote.column, vote.amount
            arrived.at[index] += 1 + MARK * vote.is_last
        for index in range(0, size - 3, 4):
            first, second, third, fourth = unpack(load(cells, index, 4))
            totals[first] += amounts[unsigned(index)]
            totals[second] += amounts[unsigned(index + 1)]
            totals[third] += amounts[unsigned(index + 2)]
            totals[fourth] += amounts[unsigned(index + 3)]
        for index in range(size & -4, size):
            totals[cells[index]] += amounts[index]
        size = _retire(arrived, size, space.moving, 0)


@kernel
def traverse_across_trees(
    packed: PackedTrees, binned: Any, first_tree: int, space: Workspace, reached: np.ndarray
) -> None:
    """`traverse` for fewer than FEW_ROWS rows, which are binned."""
    for row in range(binned.n_rows):
        lone = LoneRow(binned.bins[0, row:], binned.slot_mask, binned.slot_shift, binned.group)
        for first in range(0, len(reached), MAX_GROUP):
            size, roots = min(MAX_GROUP, len(reached) - first), packed.roots[first_tree + first :]
            for tree in range(size):
                space.moving.rows[tree], space.moving.at[tree] = first + tree, roots[tree]
            _descend(packed, lone, 0, size, space)
            for index in range(size):
                reached[space.arrived.rows[index], row] = space.arrived.at[index] - MARK


@kernel
def add_votes_of_row(
    packed: PackedTrees, mapper: BinMapper, X: np.ndarray, own: RowWorkspace, totals: np.ndarray
) -> None:
    """From one row's values to its totals in a single call."""
    bin_few_rows(X, mapper, own.binned, own.values, own.counts)
    traverse_across_trees(packed, own.binned, 0, own.space, own.reached)
    add_leaves(packed, own.reached, own.abstains, totals)


@kernel
def add_leaves(
    packed: PackedTrees, reached: np.ndarray, abstains: np.ndarray, totals: np.ndarray
) -> None:
    """Add the votes of the (trees, rows) leaves that are `reached`, which is overwritten."""
    n_trees, n_rows = reached.shape
    for tree in range(n_trees):  # in a loop of its own, so that its cache misses overlap
        for row in range(n_rows):
            reached[tree, row] = packed.nodes[reached[tree, row]].operand - MARK
    for tree in range(n_trees):
        for row in range(n_rows):
            place, is_done = unsigned(reached[tree, row]), len(abstains) > 0 and abstains[tree, row]
            while not is_done:
                vote = packed.votes[place]
                totals[row, vote.column] += vote.amount
                place, is_done = place + unsigned(1), vote.is_last


@Role
def _side(
    rows: Any, packed: PackedTrees, group: int, record: Any, row: int, has_subsets: bool
) -> int:
    """1 if a node sends a row of the group right; 0 if left, and at a leaf."""
    bin_ = rows.bins[group, unsigned(((record.slot & rows.slot_mask) << rows.slot_shift) + row)]
    return _side_of_bin(packed, record, bin_, has_subsets)


@_side.of(LoneRow)
def _side_of_lone_row(
    rows: LoneRow, packed: PackedTrees, group: int, record: Any, row: int, has_subsets: bool
) -> int:
    bin_ = rows.bins[unsigned((record.slot & rows.slot_mask) << rows.slot_shift)]
    return _side_of_bin(packed, record, bin_, has_subsets)


@inline
def _side_of_bin(packed: PackedTrees, record: Any, bin_: int, has_subsets: bool) -> int:
    goes_right = unsigned(bin_ > record.operand)
    if has_subsets:
        goes_right |= _goes_right_by_subset(packed, record, signed(bin_))
    return goes_right


@_side.of(RawRows)
def _side_of_value(
    rows: RawRows, packed: PackedTrees, group: int, record: Any, row: int, has_subsets: bool
) -> int:
    place, is_split, mapper = unsigned(record.slot >> 1), record.operand < MARK, rows.mapper
    value = rows.values[group * unsigned(rows.group) + row, unsigned(mapper.columns[place])]
    threshold = mapper.thresholds[unsigned(mapper.starts[place] + (record.operand & -is_split))]
    return unsigned(((value > threshold) | (value != value) & record.slot) & is_split)


@inline
def _goes_right_by_subset(packed: PackedTrees, record: Any, category: int) -> int:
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
