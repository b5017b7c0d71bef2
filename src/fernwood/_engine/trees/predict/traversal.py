"""Branchless, interleaved traversal of packed trees.

One row's traversal is a chain of loads, each waiting for the last. So eight rows go down a tree in
step, in registers, and the processor overlaps their waits. A lone row goes down many trees in
step instead.
"""

from typing import Any

import numpy as np

from ...._runtime.kernels import inline, kernel, signed, unsigned
from .binning import FEW_ROWS, GROUP, BinnedRows
from .packing import MARK, PackedTrees

_TREES_TOGETHER = 50
_Eight = tuple[int, ...]


@kernel
def add_votes(
    packed: PackedTrees,
    binned: BinnedRows,
    trees: tuple[int, int],
    abstains: np.ndarray,
    reached: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add the votes of a range of trees to the (rows, width) totals, in the order of the trees.

    `abstains` is a (trees, rows) mask, or empty if every tree votes on every row. `reached` is
    a buffer for `traverse`, with room for at least one tree.
    """
    for first in range(trees[0], trees[1], len(reached)):
        n_trees = min(len(reached), trees[1] - first)
        traverse(packed, binned, first, n_trees, reached)
        # Finding the votes has a loop of its own, so that its cache misses overlap.
        for tree in range(n_trees):
            for row in range(binned.n_rows):
                reached[tree, row] = packed.nodes[reached[tree, row]].operand - MARK
        for tree in range(n_trees):
            for row in range(binned.n_rows):
                if not (len(abstains) and abstains[first + tree, row]):
                    _add_leaf(packed.votes, reached[tree, row], totals, row)


@inline
def _add_leaf(votes: np.ndarray, first: int, totals: np.ndarray, row: int) -> None:
    place = unsigned(first)
    while True:
        vote = votes[place]
        totals[row, vote.column] += vote.amount
        if vote.is_last:
            return
        place += unsigned(1)


@kernel
def traverse(
    packed: PackedTrees, binned: BinnedRows, first_tree: int, n_trees: int, reached: np.ndarray
) -> None:
    """Write each row's leaf to `reached`, of shape (trees, rows rounded up to a GROUP)."""
    if binned.n_rows < FEW_ROWS < n_trees:
        _traverse_across_trees(
            packed, binned, packed.roots[first_tree : first_tree + n_trees], reached
        )
        return
    for tree in range(n_trees):
        root = unsigned(packed.roots[first_tree + tree])
        roots = (root, root, root, root, root, root, root, root)
        for row in range(0, binned.n_rows, GROUP):
            start = unsigned(row // GROUP * binned.group_stride)
            if len(packed.subsets) > 1:
                leaves = _traverse_eight(packed, binned, roots, start, True)
            else:
                leaves = _traverse_eight(packed, binned, roots, start, False)
            at = reached[tree, row : row + GROUP]
            at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7] = leaves


@inline
def _traverse_across_trees(
    packed: PackedTrees, binned: BinnedRows, roots: np.ndarray, reached: np.ndarray
) -> None:
    for row in range(binned.n_rows):
        for first in range(0, len(roots), _TREES_TOGETHER):
            at, moves = reached[first : min(first + _TREES_TOGETHER, len(roots))], True
            for tree in range(len(at)):
                at[tree, row] = roots[first + tree]
            while moves:
                moves = False
                for tree in range(len(at)):
                    node = unsigned(at[tree, row])
                    moves |= packed.nodes[node].step != 0
                    if len(packed.subsets) > 1:
                        at[tree, row] = _child(
                            packed, binned.bins, binned.slot_mask, node, row, True
                        )
                    else:
                        at[tree, row] = _child(
                            packed, binned.bins, binned.slot_mask, node, row, False
                        )


@inline
def _traverse_eight(
    packed: PackedTrees, binned: BinnedRows, at: _Eight, start: int, has_subsets: bool
) -> _Eight:
    """The leaves of a group. `has_subsets` must be a constant, so that it compiles away."""
    nodes, own = packed.nodes, binned.bins[start:]
    while _any_moves(nodes, at):
        at = (
            _child(packed, own, binned.slot_mask, at[0], 0, has_subsets),
            _child(packed, own, binned.slot_mask, at[1], 1, has_subsets),
            _child(packed, own, binned.slot_mask, at[2], 2, has_subsets),
            _child(packed, own, binned.slot_mask, at[3], 3, has_subsets),
            _child(packed, own, binned.slot_mask, at[4], 4, has_subsets),
            _child(packed, own, binned.slot_mask, at[5], 5, has_subsets),
            _child(packed, own, binned.slot_mask, at[6], 6, has_subsets),
            _child(packed, own, binned.slot_mask, at[7], 7, has_subsets),
        )
    return at


@inline
def _any_moves(nodes: np.ndarray, at: _Eight) -> int:
    steps = nodes[at[0]].step | nodes[at[1]].step | nodes[at[2]].step | nodes[at[3]].step
    return steps | nodes[at[4]].step | nodes[at[5]].step | nodes[at[6]].step | nodes[at[7]].step


@inline
def _child(
    packed: PackedTrees, bins: np.ndarray, slot_mask: int, node: int, lane: int, has_subsets: bool
) -> int:
    """The next node of the row in `lane`; a leaf is its own child."""
    record = packed.nodes[node]
    bin_ = bins[unsigned((record.slot & slot_mask) + lane)]
    goes_right = unsigned(bin_ > record.operand)
    if has_subsets:
        goes_right |= _goes_right_by_subset(packed, record, signed(bin_))
    return node + record.step + goes_right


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
