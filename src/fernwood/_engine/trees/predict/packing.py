"""Packing trees into the compact form that prediction reads. It is rebuilt, never saved.

A node takes 8 bytes, or 12 in a very large or wide forest:

    step     from this node to its left child; 0 in a leaf, so that rows stay there
    slot     the column and the side of missing values; see `BinnedRows`
    operand  a threshold's rank; or MARK, which is above every bin, plus the number of a subset or
             of a leaf's first vote
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, signed, unsigned
from ...._runtime.threads import run_all
from ...arrays import starts_of
from ...searching import allocate, dense_ranks, index_size
from ..leaves import Votes
from ..structure import Splits
from ..tree import Tree
from .binning import BinMapper

MARK = 1 << 31
_NODES_FOR_THREADS = 100_000
_BUSY_SHARE, _MAX_BUSY = 1 / 24, 127  # testing every row pays at a split that this share reaches
_NODE = np.dtype([("step", np.uint16), ("slot", np.uint16), ("operand", np.uint32)])
_WIDE_NODE = np.dtype([("step", np.uint32), ("slot", np.uint32), ("operand", np.uint32)])
VOTE = np.dtype([("amount", np.float64), ("column", np.uint32), ("is_last", np.bool_)])
# A categorical split. Bit `category % 64` of `sides` is set if the category goes right. With more
# categories than that, `sides` is only a filter: a bit that differs from `missing_right` sends the
# search to the sorted list `categories[start:end]`. If a bitset takes no more room than the list,
# it replaces the list, and `end` is -1.
SUBSET = np.dtype([(name, np.int64) for name in ("sides", "missing_right", "start", "end")])


class PackedTrees(NamedTuple):
    nodes: np.ndarray
    roots: np.ndarray  # and the end of the last tree
    votes: np.ndarray  # starts with a vote of 1 for each column, which pure leaves share
    subsets: np.ndarray
    categories: np.ndarray
    busy: np.ndarray  # (trees, 1 + _MAX_BUSY): a count, then as many splits, parents first
    vote_spans: np.ndarray  # (trees, 2): where each one's own votes start and end


def pack(
    trees: Sequence[Tree],
    votes_of: Callable[[int], Votes],
    width: int,
    n_categories: np.ndarray,
    n_threads: int,
) -> tuple[PackedTrees, BinMapper]:
    """The packed trees, and the mapper that bins rows for them.

    `votes_of` takes a tree's index. Votes go to `width` totals; `n_categories` is (columns,).
    """
    n_nodes = [len(tree.splits.is_split) for tree in trees]
    n_threads = n_threads if sum(n_nodes) > _NODES_FOR_THREADS else 1
    mapper, ranks = _rank_thresholds(trees, n_categories, n_threads)
    # Where each tree's splits, votes, subsets and categories begin. Subset 0 is a dummy.
    starts = np.cumsum([(0, width, 1, 0), *map(_room_for, trees)], axis=0)
    roots, (_, max_votes, n_subsets, _) = starts_of(n_nodes), starts[-1]

    # No step is longer than the number of leaves.
    is_narrow = max(np.diff(roots).max() // 2 + 1, 2 * len(mapper.columns)) < 2**16
    if max(max_votes, roots[-1]) >= MARK:
        raise ValueError("The model is too large to predict with; limit max_depth or n_estimators.")
    packed = PackedTrees(
        np.empty(roots[-1], _NODE if is_narrow else _WIDE_NODE),
        roots,
        np.empty(max_votes, VOTE),
        np.zeros(n_subsets, SUBSET),
        np.concatenate([tree.splits.categories for tree in trees]),
        np.zeros((len(trees), 1 + _MAX_BUSY), np.uint16),
        starts[:-1, [_VOTES, _VOTES]].copy(),
    )
    shared = packed.votes[:width]
    shared["amount"], shared["column"], shared["is_last"] = 1.0, np.arange(width), True
    slots = 2 * np.searchsorted(mapper.columns, np.arange(len(n_categories)))

    def pack_tree(index: int) -> None:
        splits, votes = trees[index].splits, votes_of(index)
        _pack_tree(packed, roots[index], splits, votes, ranks, slots, n_categories, starts[index])
        n_rows = np.empty(len(splits.is_split), np.int64)
        _list_busy_splits(splits, trees[index].leaves.n_rows, n_rows, packed.busy[index])

    run_all(pack_tree, range(len(trees)), n_threads)
    packed.vote_spans[:, 1] = starts[:-1, _VOTES]
    n_votes = max_votes if np.diff(packed.vote_spans).any() else width
    return packed._replace(votes=packed.votes[:n_votes]), mapper


def _room_for(tree: Tree) -> tuple[int, ...]:
    splits, n_votes = tree.splits, tree.leaves.max_votes
    return (
        len(splits.column),
        n_votes,
        int(np.count_nonzero(splits.n_categories)),
        len(splits.categories),
    )


def _rank_thresholds(
    trees: Sequence[Tree], n_categories: np.ndarray, n_threads: int
) -> tuple[BinMapper, np.ndarray]:
    """The bin mapper, and the rank of every split's threshold among its column's."""
    counts = np.zeros(len(n_categories), np.int64)
    for tree in trees:
        _count_columns(tree.splits.column, counts)
    used, firsts = np.flatnonzero(counts), starts_of([len(tree.splits.column) for tree in trees])
    # A column's thresholds are collected where their index will be.
    starts = starts_of([index_size(count) for count in counts[used].tolist()])
    indexes, owners = allocate(starts[-1]), np.empty(starts[-1], np.uint32)
    ends, ranks = np.zeros_like(counts), np.empty(firsts[-1], np.uint32)
    ends[used] = starts[:-1]
    for tree, first in zip(trees, firsts, strict=False):
        _sort_by_column(tree.splits, first, ends, indexes, owners)

    def rank_column(place: int) -> int:
        own = slice(starts[place], ends[used[place]])
        ranks[owners[own]], size = dense_ranks(indexes[own].copy(), indexes[own.start :], 0)
        return size

    sizes = np.array(run_all(rank_column, range(len(used)), n_threads), np.int64)
    needed = starts_of([index_size(size) for size in sizes.tolist()])
    if 2 * needed[-1] < starts[-1]:
        kept = np.repeat(starts[:-1] - needed[:-1], np.diff(needed)) + np.arange(needed[-1])
        indexes, starts = indexes.take(kept, out=allocate(len(kept))), needed
    top_bin = int(max(sizes.max(initial=0), n_categories.max()))
    return BinMapper(used, n_categories[used], indexes, starts, sizes, top_bin), ranks


@kernel
def _count_columns(columns: np.ndarray, counts: np.ndarray) -> None:
    for column in columns:
        counts[unsigned(column)] += 1


@kernel
def _sort_by_column(
    splits: Splits, first: int, ends: np.ndarray, thresholds: np.ndarray, owners: np.ndarray
) -> None:
    """A counting sort's last pass: append each threshold, and its split's number, to its column."""
    for split in range(len(splits.column)):
        place = unsigned(ends[unsigned(splits.column[split])])
        thresholds[place], owners[place] = splits.threshold[split], first + split
        ends[unsigned(splits.column[split])] += 1


@kernel
def _list_busy_splits(
    splits: Splits, of_leaves: np.ndarray, n_rows: np.ndarray, busy: np.ndarray
) -> None:
    """Sum each node's training rows into `n_rows`, and fill a row of `PackedTrees.busy`."""
    split = len(splits.column)
    for node in range(len(n_rows) - 1, -1, -1):
        split -= splits.is_split[node]
        if splits.is_split[node]:
            n_rows[node] = n_rows[2 * split + 1] + n_rows[2 * split + 2]
        else:
            n_rows[node] = of_leaves[node - split]
    least = n_rows[0] * _BUSY_SHARE * (len(splits.column) > _MAX_BUSY)  # all, in a small tree
    for node in range(min(len(n_rows), 2**15 - 1)):  # so that its children's numbers fit a bin
        if splits.is_split[node] and n_rows[node] >= least and busy[0] < _MAX_BUSY:
            busy[0] += 1
            busy[busy[0]] = node


_SPLITS, _VOTES, _SUBSETS, _CATEGORIES = range(4)  # `used` holds the next free place for each


@kernel
def _pack_tree(
    packed: PackedTrees,
    root: int,
    splits: Splits,
    votes: Votes,
    ranks: np.ndarray,
    slots: np.ndarray,
    n_categories: np.ndarray,
    used: np.ndarray,
) -> None:
    """Write one tree's nodes from `root` on, with its votes and subsets.

    `ranks` is (all trees' splits,), and `slots` is (columns,).
    """
    split = first_vote = first_category = 0
    for node in range(len(splits.is_split)):
        record = packed.nodes[root + node]
        if splits.is_split[node]:
            column, size = splits.column[split], splits.n_categories[split]
            record.step = 2 * split + 1 - node
            missing_right = 1 - splits.missing_left[split]
            record.slot = slots[column] + missing_right
            record.operand = ranks[used[_SPLITS] + split]
            if size:
                own = splits.categories[first_category : first_category + size]
                first_category += size
                subset = _pack_subset(packed, own, n_categories[column], missing_right, used)
                record.operand = MARK + subset
            split += 1
        else:
            size = votes.sizes[node - split]
            record.step = record.slot = 0
            record.operand = MARK + _pack_votes(packed, votes, first_vote, size, used)
            first_vote += size


@inline
def _pack_subset(
    packed: PackedTrees,
    categories: np.ndarray,
    n_categories: int,
    missing_right: int,
    used: np.ndarray,
) -> int:
    """Write a categorical split, and return its index among the subsets."""
    subset, start, size, listed = (
        packed.subsets[used[_SUBSETS]],
        used[_CATEGORIES],
        len(categories),
        0,
    )
    for category in categories:
        listed |= 1 << (category & 63)
    subset.sides, subset.missing_right = ~listed if missing_right else listed, missing_right
    if n_categories >= 64:  # missing values are one more
        subset.start, subset.end = start, start + size
        if n_categories >> 5 < size:
            subset.end = -1
            for word in range(start, start + size):
                packed.categories[word] = 0
            for category in categories:
                packed.categories[start + (category >> 5)] |= 1 << (category & 31)
    used[_CATEGORIES] += size
    used[_SUBSETS] += 1
    return used[_SUBSETS] - 1


@inline
def _pack_votes(packed: PackedTrees, votes: Votes, first: int, size: int, used: np.ndarray) -> int:
    """Write a leaf's votes, and return the index of the first."""
    if size == 1 and votes.amounts[first] == 1.0:
        return signed(votes.columns[first])
    for offset in range(size):
        vote = packed.votes[used[_VOTES] + offset]
        vote.amount, vote.column = votes.amounts[first + offset], votes.columns[first + offset]
        vote.is_last = offset == size - 1
    used[_VOTES] += size
    return used[_VOTES] - size
