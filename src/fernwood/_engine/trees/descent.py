"""Sending rows down packed trees.

One row's descent is a chain of loads, each waiting for the last. So many *walkers*, each a row in
a tree, take one step in turn, without branches, and the processor overlaps their waits.
"""

from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, signed, unsigned
from ..ranks import count_below
from .packing import KeyTables, PackedTrees

WALKERS = 512
_STEPS_BETWEEN_SWEEPS = 3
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
    states: np.ndarray  # where the row's keys begin << 32 | node
    numbers: np.ndarray  # of the walkers that are still under way
    rows: np.ndarray  # this and the next by number
    arrivals: np.ndarray

    @classmethod
    def allocate(cls) -> "Walkers":
        return cls(np.empty(WALKERS, np.int64), *np.empty((3, WALKERS), np.uint32))


def to_keys(X: np.ndarray, tables: KeyTables, top_key: int) -> Keys:
    """`X` must have been through `read_only`."""
    a_column = 1 + _any_missing(X)
    a_row = a_column * max(len(tables.columns), 1)  # leaves read a key too
    buffer = np.zeros(len(X) * a_row, np.uint16 if top_key < 2**16 else np.uint32)
    keys = Keys(buffer, len(X), a_column, a_row)
    values, counts = np.empty(_STAGED_TOGETHER), np.empty(_STAGED_TOGETHER, np.uint32)
    _write_keys(X, tables, top_key, keys, values, counts)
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
    top_key: int,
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
                    keys.keys[at + 1] = top_key if goes_above else counts[index]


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
        for number in range(size):
            place = packed.nodes[walkers.arrivals[number]] >> packed.fields.operand_shift
            place -= packed.fields.top_key
            while True:
                vote = packed.votes[unsigned(place)]
                totals[walkers.rows[number], vote.column] += vote.amount
                if vote.is_last:
                    break
                place += 1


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
        while row < end_row:
            at = unsigned(size)
            walkers.states[at] = row * keys.a_row << 32 | root
            walkers.numbers[at], walkers.rows[at] = size, row
            size += len(abstains) == 0 or not abstains[unsigned(tree), unsigned(row)]
            row += 1
        if row == keys.n_rows:
            tree, row = tree + 1, 0
    return size, tree, row


@kernel
def _walk(packed: PackedTrees, keys: Keys, walkers: Walkers, size: int) -> None:
    states, numbers = walkers.states, walkers.numbers
    has_subsets = len(packed.subsets) > 1
    while size:
        for _ in range(_STEPS_BETWEEN_SWEEPS):
            if has_subsets:
                for index in range(size):
                    states[index] += _step_with_subsets(packed, keys, states[index])
            else:
                for index in range(size):
                    states[index] += _step(packed, keys, states[index])
        under_way = 0
        for index in range(size):
            state, number = states[index], numbers[index]
            walkers.arrivals[number] = state
            states[unsigned(under_way)], numbers[unsigned(under_way)] = state, number
            under_way += _step_of(packed, packed.nodes[np.uint32(state)]) != 0
        size = under_way


@inline
def _step_of(packed: PackedTrees, node: int) -> int:
    return node & ((1 << packed.fields.step_bits) - 1)


@inline
def _key_for(packed: PackedTrees, keys: Keys, state: int, node: int) -> int:
    shift = packed.fields.step_bits + 3 - keys.a_column  # takes in the side bit if it matters
    slot = (node >> shift) & ((1 << packed.fields.operand_shift - shift) - 1)
    return signed(keys.keys[unsigned((state >> 32) + slot)])


@inline
def _step(packed: PackedTrees, keys: Keys, state: int) -> int:
    node = packed.nodes[np.uint32(state)]
    goes_right = _key_for(packed, keys, state, node) > node >> packed.fields.operand_shift
    return _step_of(packed, node) + goes_right


@inline
def _step_with_subsets(packed: PackedTrees, keys: Keys, state: int) -> int:
    node = packed.nodes[np.uint32(state)]
    key, operand = _key_for(packed, keys, state, node), node >> packed.fields.operand_shift
    flags = node >> packed.fields.step_bits
    is_subset = flags & 1
    subset = packed.subsets[unsigned(operand & -is_subset)]
    is_listed = subset.filter >> (key & 63) & 1
    if subset.end & -is_listed:
        is_listed = _contains(packed.levels, subset.start, subset.end, key)
    otherwise = (flags >> 1 & is_subset) | ((key > operand) & ~is_subset)
    return _step_of(packed, node) + (otherwise ^ is_listed)


@inline
def _contains(levels: np.ndarray, start: int, end: int, level: int) -> int:
    size = end - start
    while size > 1:
        half = size >> 1
        start += half * (levels[unsigned(start + half)] <= level)
        size -= half
    return signed(levels[unsigned(start)] == level)
