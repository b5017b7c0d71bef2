"""Taking groups of rows through packed trees, and adding up their votes.

A tree's *busy* splits test all the rows of a group at once, as vectors. Below them each row takes
its own steps, in `descent`.
"""

from typing import Any

import numpy as np

from ...._runtime.kernels import Role, inline, kernel, signed, unsigned
from ...._runtime.vectors import (
    convert,
    lane_bits,
    load,
    lowest_bit,
    pack,
    repeat,
    select,
    store,
    unpack,
    without_lowest_bit,
)
from .binning import MAX_GROUP, MIN_GROUP, BinnedRows
from .descent import Rows, Workspace, descend, fetch, goes_right_by_subset, plan_fetch, retire
from .packing import MARK, PackedTrees

_IN_ORDER = np.arange(MAX_GROUP, dtype=np.uint32)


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
        fetch(packed, space.ahead, rows.n_rows)  # what is left of this one
        plan_fetch(packed, min(tree + 1, len(packed.busy) - 1), rows.n_rows, space.ahead)
        column = -1 if len(abstains) else _tabulate(rows, packed, tree, space.amounts)
        for first in range(0, rows.n_rows, rows.group):
            size = min(rows.group, rows.n_rows - first)
            _start(rows, packed, tree, first, size, space)
            if column >= 0:
                _add_tabulated(space, size, totals[unsigned(first * width + column) :], width)
                continue
            if len(abstains):
                for row in range(size):
                    space.moving.at[row] |= MARK * abstains[tree, first + row]
                size = retire(space.moving, size, space.arrived, 0)
            descend(packed, rows, first, size, space)
            _vote(packed, size, space, totals[first * width :], width)


@kernel
def traverse(packed: PackedTrees, rows: Rows, space: Workspace, reached: np.ndarray) -> None:
    """Write each row's leaf to `reached`, of shape (trees, rows)."""
    for tree in range(len(reached)):
        for first in range(0, rows.n_rows, rows.group):
            size = min(rows.group, rows.n_rows - first)
            _start(rows, packed, tree, first, size, space)
            descend(packed, rows, first, size, space)
            for index in range(size):
                reached[tree, first + space.arrived.rows[index]] = space.arrived.at[index] - MARK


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


@inline
def _add_tabulated(space: Workspace, size: int, totals: np.ndarray, width: int) -> None:
    """Four rows at a time, if their totals are neighbours."""
    amounts, n_together = space.amounts, (size & -4) * (width == 1)
    for row in range(0, n_together, 4):
        at = space.nodes[unsigned(row) :]
        four = amounts[at[0]], amounts[at[1]], amounts[at[2]], amounts[at[3]]
        store(totals, row, load(totals, row, 4) + pack(four))
    for row in range(n_together, size):
        totals[unsigned(row * width)] += amounts[space.nodes[unsigned(row)]]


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
                    space.nodes[at] = left + signed(goes_right_by_subset(packed, record, category))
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
def _vote(packed: PackedTrees, size: int, space: Workspace, totals: np.ndarray, width: int) -> None:
    """Add each arrived row's first vote, then the second of those that have one, and so on."""
    arrived, cells, amounts = space.arrived, space.moving.rows, space.amounts
    if len(packed.votes) == width:  # every leaf is pure, so a vote's number is its column
        for index in range(size):
            column = packed.nodes[unsigned(arrived.at[index] - MARK)].operand - MARK
            cells[index] = arrived.rows[index] * width + column
        for index in range(0, size - 3, 4):
            for cell in unpack(load(cells, index, 4)):
                totals[cell] += 1.0
        for index in range(size & -4, size):
            totals[cells[index]] += 1.0
        return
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
        size = retire(arrived, size, space.moving, 0)
