"""Sending rows down packed trees.

One row's descent is a chain of loads, each waiting for the last. So eight rows descend a tree in
step, in registers and without branches, and the processor overlaps their waits. A lone row descends
many trees in step instead.
"""

from typing import Any

import numpy as np

from ...._runtime.kernels import inline, kernel, signed, unsigned
from .binning import FEW_ROWS, GROUP, Keys
from .packing import MARK, PackedTrees

_TREES_TOGETHER = 50
_Eight = tuple[int, ...]


@kernel
def add_votes(
    packed: PackedTrees,
    keys: Keys,
    trees: tuple[int, int],
    abstains: np.ndarray,
    arrivals: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add the votes of a range of trees to the (rows, width) totals, in the order of the trees.

    `abstains` is a (trees, rows) mask, or empty if every tree votes on every row. `arrivals` is
    scratch for `descend`, with room for at least one tree.
    """
    for first in range(trees[0], trees[1], len(arrivals)):
        n_trees = min(len(arrivals), trees[1] - first)
        descend(packed, keys, first, n_trees, arrivals)
        # Finding the votes has a loop of its own, so that its cache misses overlap.
        for tree in range(n_trees):
            for row in range(keys.n_rows):
                arrivals[tree, row] = packed.nodes[arrivals[tree, row]].operand - MARK
        for tree in range(n_trees):
            for row in range(keys.n_rows):
                if not (len(abstains) and abstains[first + tree, row]):
                    _cast(packed.votes, arrivals[tree, row], totals, row)


@inline
def _cast(votes: np.ndarray, first: int, totals: np.ndarray, row: int) -> None:
    place = unsigned(first)
    while True:
        vote = votes[place]
        totals[row, vote.column] += vote.amount
        if vote.is_last:
            return
        place += unsigned(1)


@kernel
def descend(
    packed: PackedTrees, keys: Keys, first_tree: int, n_trees: int, arrivals: np.ndarray
) -> None:
    """Write the node in which each row ends to (trees, rows rounded up to a GROUP) `arrivals`."""
    if keys.n_rows < FEW_ROWS < n_trees:
        _descend_across_trees(
            packed, keys, packed.roots[first_tree : first_tree + n_trees], arrivals
        )
        return
    for tree in range(n_trees):
        root = unsigned(packed.roots[first_tree + tree])
        roots = (root, root, root, root, root, root, root, root)
        for row in range(0, keys.n_rows, GROUP):
            start = unsigned(row // GROUP * keys.a_group)
            if len(packed.subsets) > 1:
                leaves = _descend_eight(packed, keys, roots, start, True)
            else:
                leaves = _descend_eight(packed, keys, roots, start, False)
            at = arrivals[tree, row : row + GROUP]
            at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7] = leaves


@inline
def _descend_across_trees(
    packed: PackedTrees, keys: Keys, roots: np.ndarray, arrivals: np.ndarray
) -> None:
    for row in range(keys.n_rows):
        for first in range(0, len(roots), _TREES_TOGETHER):
            at, moves = arrivals[first : min(first + _TREES_TOGETHER, len(roots))], True
            for tree in range(len(at)):
                at[tree, row] = roots[first + tree]
            while moves:
                moves = False
                for tree in range(len(at)):
                    node = unsigned(at[tree, row])
                    moves |= packed.nodes[node].step != 0
                    if len(packed.subsets) > 1:
                        at[tree, row] = _child(packed, keys.keys, keys.slot_mask, node, row, True)
                    else:
                        at[tree, row] = _child(packed, keys.keys, keys.slot_mask, node, row, False)


@inline
def _descend_eight(
    packed: PackedTrees, keys: Keys, at: _Eight, start: int, has_subsets: bool
) -> _Eight:
    """`has_subsets` must be a constant, so that a forest without any pays nothing for them."""
    nodes, own = packed.nodes, keys.keys[start:]
    while _any_moves(nodes, at):
        at = (
            _child(packed, own, keys.slot_mask, at[0], 0, has_subsets),
            _child(packed, own, keys.slot_mask, at[1], 1, has_subsets),
            _child(packed, own, keys.slot_mask, at[2], 2, has_subsets),
            _child(packed, own, keys.slot_mask, at[3], 3, has_subsets),
            _child(packed, own, keys.slot_mask, at[4], 4, has_subsets),
            _child(packed, own, keys.slot_mask, at[5], 5, has_subsets),
            _child(packed, own, keys.slot_mask, at[6], 6, has_subsets),
            _child(packed, own, keys.slot_mask, at[7], 7, has_subsets),
        )
    return at


@inline
def _any_moves(nodes: np.ndarray, at: _Eight) -> int:
    steps = nodes[at[0]].step | nodes[at[1]].step | nodes[at[2]].step | nodes[at[3]].step
    return steps | nodes[at[4]].step | nodes[at[5]].step | nodes[at[6]].step | nodes[at[7]].step


@inline
def _child(
    packed: PackedTrees, keys: np.ndarray, slot_mask: int, node: int, lane: int, has_subsets: bool
) -> int:
    record = packed.nodes[node]
    key = keys[unsigned((record.slot & slot_mask) + lane)]
    goes_right = unsigned(key > record.operand)
    if has_subsets:
        goes_right |= _goes_right_by_subset(packed, record, signed(key))
    return node + record.step + goes_right


@inline
def _goes_right_by_subset(packed: PackedTrees, record: Any, level: int) -> int:
    """0 for a node that is no subset split."""
    is_subset = (record.operand >= MARK) & (record.step != 0)
    subset = packed.subsets[unsigned((record.operand - MARK) * is_subset)]
    goes_right = subset.sides >> (level & 63) & 1
    if subset.end < 0:
        is_listed = packed.levels[unsigned(subset.start + (level >> 5))] >> (level & 31) & 1
        goes_right = subset.missing_right ^ is_listed
    elif subset.end and goes_right != subset.missing_right:
        goes_right ^= not contains(packed.levels, subset.start, subset.end, level)
    return unsigned(goes_right)


@kernel
def contains(levels: np.ndarray, start: int, end: int, level: int) -> bool:
    size = end - start
    while size > 1:
        half = size >> 1
        start += half * (levels[unsigned(start + half)] <= level)
        size -= half
    return levels[unsigned(start)] == level
