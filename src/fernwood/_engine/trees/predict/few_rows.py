"""Predicting fewer than FEW_ROWS rows: each goes down many trees in step."""

from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import kernel, unsigned
from .binning import MAX_GROUP, BinMapper, BinnedRows, bin_few_rows
from .descent import Workspace, descend, side, side_of_bin
from .packing import MARK, PackedTrees


class LoneRow(NamedTuple):
    """One of a few binned rows. Its cursors stand for trees, and not for rows."""

    bins: np.ndarray  # from its own place in the group
    slot_mask: int
    slot_shift: int
    group: int


@side.of(LoneRow)
def _side_of_lone_row(
    rows: LoneRow, packed: PackedTrees, group: int, record: Any, row: int, has_subsets: bool
) -> int:
    bin_ = rows.bins[unsigned((record.slot & rows.slot_mask) << rows.slot_shift)]
    return side_of_bin(packed, record, bin_, has_subsets)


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
            descend(packed, lone, 0, size, space)
            for index in range(size):
                reached[space.arrived.rows[index], row] = space.arrived.at[index] - MARK


@kernel
def add_votes_of_rows(
    packed: PackedTrees, mapper: BinMapper, X: np.ndarray, own: RowWorkspace, totals: np.ndarray
) -> None:
    """From the rows' values to their totals in a single call."""
    for row in range(len(X)):
        bin_few_rows(X[row : row + 1], mapper, own.binned, own.values, own.counts)
        traverse_across_trees(packed, own.binned, 0, own.space, own.reached)
        add_leaves(packed, own.reached, own.abstains, totals[row : row + 1])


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
