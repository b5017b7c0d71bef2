"""Packing trees into the compact form that prediction reads. It is rebuilt, never saved.

Before rows descend, each value is replaced by its *key*: how many of the forest's thresholds on
that column lie below it. Comparing keys is exactly comparing float64 values, and a node fits one
int64. From the lowest bit up it holds:

    step       from this node to its left child; 0 in a leaf, which so holds on to its rows
    is_subset  1 bit
    side       1 bit, set if missing values go right
    column     among those that the forest uses
    operand    a threshold's rank, a subset's number, or `top_key` + where a leaf's votes begin
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, signed
from ..._runtime.threads import run_all
from ..ranks import count_below, starts_of
from .leaves import Tree, Votes
from .structure import Splits

VOTE = np.dtype([("amount", np.float64), ("column", np.uint32), ("is_last", np.bool_)])
# Bit `level % 64` of the filter is set for each listed level. Only columns with more levels than
# that need their list, `levels[start:end]`.
SUBSET = np.dtype([("filter", np.int64), ("start", np.int64), ("end", np.int64)])


class Fields(NamedTuple):
    step_bits: int
    operand_shift: int
    top_key: int  # above every rank and level


class PackedTrees(NamedTuple):
    nodes: np.ndarray
    roots: np.ndarray  # and the end of the last tree
    votes: np.ndarray  # starts with a vote of 1 for each column, which pure leaves share
    subsets: np.ndarray
    levels: np.ndarray
    fields: Fields


class KeyTables(NamedTuple):
    """For each column that the forest uses, what turns its values into keys."""

    columns: np.ndarray
    n_levels: np.ndarray  # 0 for numbers
    thresholds: np.ndarray
    starts: np.ndarray


def pack(
    trees: Sequence[Tree],
    votes_of: Callable[[Tree], Votes],
    width: int,
    n_levels: np.ndarray,
    n_threads: int,
) -> tuple[PackedTrees, KeyTables]:
    """`width` is the number of columns that votes go to, and `n_levels` has one item a column."""
    tables, ranks = _rank_thresholds(trees, n_levels, n_threads)
    votes = [votes_of(tree) for tree in trees]
    roots = starts_of([len(tree.splits.is_split) for tree in trees])
    most_votes = width + sum(len(of_tree.amounts) for of_tree in votes)
    n_subsets = sum(np.count_nonzero(tree.splits.n_levels) for tree in trees)

    top_key = int(max(np.diff(tables.starts).max(initial=0), tables.n_levels.max(initial=0)))
    step_bits = int(np.diff(roots).max()).bit_length()
    operand_shift = step_bits + 2 + len(tables.columns).bit_length()
    if operand_shift + (top_key + most_votes).bit_length() > 63 or roots[-1] >= 2**32:
        raise ValueError("The model is too large to predict with; limit max_depth or n_estimators.")
    packed = PackedTrees(
        np.empty(roots[-1], np.int64),
        roots,
        np.empty(most_votes, VOTE),
        np.zeros(n_subsets + 1, SUBSET),
        np.concatenate([tree.splits.levels for tree in trees]),
        Fields(step_bits, operand_shift, top_key),
    )
    shared = packed.votes[:width]
    shared["amount"], shared["column"], shared["is_last"] = 1.0, np.arange(width), True
    places = np.searchsorted(tables.columns, np.arange(len(n_levels)))
    used = np.array([0, width, 0, 0])
    for root, tree, of_tree in zip(roots, trees, votes, strict=False):
        _pack_tree(packed, root, tree.splits, of_tree, ranks, places, n_levels, used)
    return packed._replace(votes=packed.votes[: used[_VOTES]]), tables


def _rank_thresholds(
    trees: Sequence[Tree], n_levels: np.ndarray, n_threads: int
) -> tuple[KeyTables, np.ndarray]:
    """The tables, and the rank of every split's threshold in its column's."""
    narrow = np.min_scalar_type(len(n_levels))  # NumPy radix-sorts narrow integers
    columns = np.concatenate([tree.splits.column.astype(narrow) for tree in trees])
    thresholds = np.concatenate([tree.splits.threshold for tree in trees])
    by_column = np.argsort(columns, kind="stable")
    counts = np.bincount(columns, minlength=len(n_levels))
    starts, used = starts_of(counts), np.flatnonzero(counts)
    ranks = np.empty(len(columns), np.uint32)

    def rank_column(column: int) -> np.ndarray:
        splits = by_column[starts[column] : starts[column + 1]]
        of_column, counts = thresholds[splits], np.empty(len(splits), np.uint32)
        distinct = np.unique(of_column)
        count_below(distinct, of_column, counts)
        ranks[splits] = counts
        return distinct

    distinct = run_all(rank_column, used.tolist(), n_threads if len(columns) > 50_000 else 1)
    table_starts = starts_of([len(of_column) for of_column in distinct])
    return KeyTables(used, n_levels[used], np.concatenate([[], *distinct]), table_starts), ranks


_SPLITS, _VOTES, _SUBSETS, _LEVELS = range(4)  # what `used` counts, over the trees so far


@kernel
def _pack_tree(
    packed: PackedTrees,
    root: int,
    splits: Splits,
    votes: Votes,
    ranks: np.ndarray,
    places: np.ndarray,
    n_levels: np.ndarray,
    used: np.ndarray,
) -> None:
    step_bits, operand_shift, top_key = packed.fields
    split = first_vote = 0
    for node in range(len(splits.is_split)):
        if splits.is_split[node]:
            column, is_subset = splits.column[split], splits.n_levels[split] > 0
            operand = signed(ranks[used[_SPLITS] + split])
            if is_subset:
                operand = _pack_subset(packed, splits.n_levels[split], n_levels[column], used)
            test = places[column] << 2 | (not splits.missing_left[split]) << 1 | is_subset
            step = 2 * split + 1 - node
            packed.nodes[root + node] = operand << operand_shift | test << step_bits | step
            split += 1
        else:
            size = votes.sizes[node - split]
            operand = top_key + _pack_votes(packed, votes, first_vote, size, used)
            packed.nodes[root + node] = operand << operand_shift
            first_vote += size
    used[_SPLITS] += split


@inline
def _pack_subset(packed: PackedTrees, size: int, n_levels: int, used: np.ndarray) -> int:
    used[_SUBSETS] += 1  # subset 0 stays empty, for the nodes that have none
    subset, start = packed.subsets[used[_SUBSETS]], used[_LEVELS]
    for place in range(start, start + size):
        subset.filter |= 1 << (packed.levels[place] & 63)
    if n_levels >= 64:  # missing values are one more
        subset.start, subset.end = start, start + size
    used[_LEVELS] += size
    return used[_SUBSETS]


@inline
def _pack_votes(packed: PackedTrees, votes: Votes, first: int, size: int, used: np.ndarray) -> int:
    if size == 1 and votes.amounts[first] == 1.0:
        return signed(votes.columns[first])
    for offset in range(size):
        vote = packed.votes[used[_VOTES] + offset]
        vote.amount, vote.column = votes.amounts[first + offset], votes.columns[first + offset]
        vote.is_last = offset == size - 1
    used[_VOTES] += size
    return used[_VOTES] - size
