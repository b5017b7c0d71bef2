"""Sending rows down packed trees.

One row's descent is a chain of loads, each waiting for the last. So many *walkers*, each a row in
a tree, take one step in turn, without branches, and the processor overlaps their waits.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, signed, unsigned
from ..._runtime.vectors import lowest_bit, prefetch, without_lowest_bit
from ..ranks import count_below
from .packing import MARK, KeyTables, PackedTrees

import os
WALKERS = int(os.environ.get("WK",512))
_STEPS_BETWEEN_SWEEPS = int(os.environ.get("ST",4))
_NODES_A_ROW = int(os.environ.get("PF",32))
_STAGED_TOGETHER = 128


class Keys(NamedTuple):
    """A block of rows as keys, row after row.

    If any value is missing, each column has two keys, chosen by a node's side bit. They differ for
    a missing value: the first is below every threshold, and the second above.
    """

    keys: np.ndarray
    n_rows: int
    a_column: int  # 1 or 2
    a_row: int


class Walkers(NamedTuple):
    """The first three arrays list those that are under way; the others are indexed by number."""

    at: np.ndarray
    key_starts: np.ndarray
    numbers: np.ndarray
    rows: np.ndarray
    arrivals: np.ndarray

    @classmethod
    def allocate(cls) -> "Walkers":
        return cls(*np.empty((5, WALKERS), np.uint32))


def to_keys(X: np.ndarray, tables: KeyTables) -> Keys:
    """`X` must have been through `read_only`."""
    a_column = 1 + _any_missing(X)
    a_row = a_column * max(len(tables.columns), 1)  # leaves read a key too
    buffer = np.zeros(len(X) * a_row, np.uint16 if tables.top_key < 2**16 else np.uint32)
    keys = Keys(buffer, len(X), a_column, a_row)
    values, counts = np.empty(_STAGED_TOGETHER), np.empty(_STAGED_TOGETHER, np.uint32)
    _write_keys(X, tables, keys, values, counts)
    return keys


@kernel
def _any_missing(X: np.ndarray) -> bool:
    found = False
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            found |= np.isnan(X[row, column])
    return found


@kernel
def _write_keys(
    X: np.ndarray,
    tables: KeyTables,
    keys: Keys,
    values: np.ndarray,
    counts: np.ndarray,
) -> None:
    for first in range(0, len(X), _STAGED_TOGETHER):
        size = min(_STAGED_TOGETHER, len(X) - first)
        for place in range(len(tables.columns)):
            for index in range(size):
                values[index] = X[unsigned(first + index), unsigned(tables.columns[place])]
            n_levels = tables.n_levels[place]
            if n_levels:
                for index in range(size):
                    is_level = 0 <= values[index] < n_levels
                    counts[index] = values[index] if is_level else n_levels
            else:
                thresholds = tables.thresholds[tables.starts[place] : tables.starts[place + 1]]
                count_below(thresholds, values[:size], counts[:size])
            for index in range(size):
                at = unsigned((first + index) * keys.a_row + place * keys.a_column)
                keys.keys[at] = counts[index]
                if keys.a_column == 2:
                    goes_above = np.isnan(values[index]) and not n_levels
                    keys.keys[at + 1] = tables.top_key if goes_above else counts[index]


@kernel
def add_votes(
    packed: PackedTrees,
    keys: Keys,
    trees: tuple[int, int],
    abstains: np.ndarray,
    walkers: Walkers,
    totals: np.ndarray,
) -> None:
    """Add the votes of a range of trees to the (rows, width) totals, in the order of the trees.

    `abstains` is a (trees, rows) mask, or empty if every tree votes on every row.
    """
    tree, row = trees[0], 0
    while tree < trees[1]:
        size, tree, row = _launch(packed, keys, tree, trees[1], row, abstains, walkers)
        _walk(packed, keys, walkers, size)
        _cast_votes(packed, walkers, size, totals)


@inline
def _cast_votes(packed: PackedTrees, walkers: Walkers, size: int, totals: np.ndarray) -> None:
    # Fetching comes first, in a loop of its own, so that its cache misses overlap.
    places, columns = walkers.at, walkers.numbers
    for number in range(size):
        places[number] = packed.nodes[walkers.arrivals[number]].operand - MARK
        columns[number] = packed.votes[places[number]].column
    for number in range(size):
        row, place = walkers.rows[number], unsigned(places[number])
        totals[row, columns[number]] += packed.votes[place].amount
        while not packed.votes[place].is_last:
            place += unsigned(1)
            totals[row, packed.votes[place].column] += packed.votes[place].amount


@kernel
def find_leaves(
    packed: PackedTrees, keys: Keys, no_mask: np.ndarray, walkers: Walkers, leaves: np.ndarray
) -> None:
    """Write to the (rows, trees) `leaves` the node in which each row ends."""
    tree = row = arrived_in = 0
    while tree < leaves.shape[1]:
        size, tree, row = _launch(packed, keys, tree, leaves.shape[1], row, no_mask, walkers)
        _walk(packed, keys, walkers, size)
        for number in range(size):
            arrived_in += walkers.arrivals[number] >= packed.roots[arrived_in + 1]
            node = walkers.arrivals[number] - packed.roots[arrived_in]
            leaves[walkers.rows[number], arrived_in] = node


@inline
def _launch(
    packed: PackedTrees,
    keys: Keys,
    tree: int,
    end_tree: int,
    row: int,
    abstains: np.ndarray,
    walkers: Walkers,
) -> tuple[int, int, int]:
    """Put the next rows at their roots, tree after tree. Gives their number, and who is next."""
    size = 0
    while size < WALKERS and tree < end_tree:
        end_row, root = min(keys.n_rows, row + WALKERS - size), packed.roots[tree]
        if row == 0 and keys.n_rows * _NODES_A_ROW > packed.roots[tree + 1] - root:
            _prefetch_tree(packed, tree)
        while row < end_row:
            index = unsigned(size)
            walkers.at[index], walkers.key_starts[index] = root, row * keys.a_row
            walkers.numbers[index], walkers.rows[index] = size, row
            size += len(abstains) == 0 or not abstains[unsigned(tree), unsigned(row)]
            row += 1
        if row == keys.n_rows:
            tree, row = tree + 1, 0
    return size, tree, row


@inline
def _prefetch_tree(packed: PackedTrees, tree: int) -> None:
    """Memory streams far faster than it answers random questions."""
    for node in range(packed.roots[tree], packed.roots[tree + 1], 64 // packed.nodes.itemsize):
        prefetch(packed.nodes, node)
    for vote in range(packed.vote_starts[tree], packed.vote_starts[tree + 1], 64 // packed.votes.itemsize):
        prefetch(packed.votes, vote)


@kernel
def _walk(packed: PackedTrees, keys: Keys, walkers: Walkers, size: int) -> None:
    """Take every walker to its leaf. Those that have arrived are swept out now and then."""
    at, key_starts = walkers.at, walkers.key_starts
    while size:
        if len(packed.subsets) > 1:
            for _ in range(_STEPS_BETWEEN_SWEEPS):
                for index in range(size):
                    at[index] = _step_with_subsets(packed, keys, at[index], key_starts[index])
        else:
            for _ in range(_STEPS_BETWEEN_SWEEPS):
                for index in range(size):
                    at[index] = _step(packed, keys, at[index], key_starts[index])
        size = _sweep(packed, walkers, size)


@inline
def _sweep(packed: PackedTrees, walkers: Walkers, size: int) -> int:
    """Note where walkers have arrived, and close ranks. Gives the number still under way."""
    at, key_starts, numbers = walkers.at, walkers.key_starts, walkers.numbers
    under_way = unsigned(0)
    for first in range(0, size, 64):
        count, moving = min(64, size - first), 0
        for offset in range(count - 1, -1, -1):
            moving = moving << 1 | (packed.nodes[at[unsigned(first + offset)]].step != 0)
        arrived = ~moving & ~(-2 << count - 1)
        while arrived:
            index = unsigned(first + lowest_bit(arrived))
            arrived = without_lowest_bit(arrived)
            walkers.arrivals[numbers[index]] = at[index]
        while moving:
            index = unsigned(first + lowest_bit(moving))
            moving = without_lowest_bit(moving)
            at[under_way], numbers[under_way] = at[index], numbers[index]
            key_starts[under_way] = key_starts[index]
            under_way += unsigned(1)
    return signed(under_way)


@inline
def _key_for(keys: Keys, key_start: int, record: Any) -> int:
    return keys.keys[unsigned(key_start + (record.slot >> (2 - keys.a_column)))]


@inline
def _step(packed: PackedTrees, keys: Keys, node: int, key_start: int) -> int:
    record = packed.nodes[node]
    return node + record.step + unsigned(_key_for(keys, key_start, record) > record.operand)


@inline
def _step_with_subsets(packed: PackedTrees, keys: Keys, node: int, key_start: int) -> int:
    record = packed.nodes[node]
    key, operand = signed(_key_for(keys, key_start, record)), signed(record.operand)
    is_subset = (operand >> 31) & (record.step != 0)
    subset = packed.subsets[unsigned((operand - MARK) & -is_subset)]
    is_listed = subset.filter >> (key & 63) & 1
    if subset.end * is_listed:
        is_listed = _contains(packed.levels, subset.start, subset.end, key)
    unlisted_right = (key > operand) | (record.slot & is_subset)
    return node + record.step + (unlisted_right ^ is_listed)


@inline
def _contains(levels: np.ndarray, start: int, end: int, level: int) -> int:
    size = end - start
    while size > 1:
        half = size >> 1
        start += half * (levels[unsigned(start + half)] <= level)
        size -= half
    return signed(levels[unsigned(start)] == level)
