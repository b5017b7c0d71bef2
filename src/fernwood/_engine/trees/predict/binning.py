"""Turning rows into keys: for each value, how many of the forest's thresholds lie below it.

Comparing a key with a threshold's rank is exactly comparing the float64 values, in 2 or 4 bytes.
"""

from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, read_only, signed, unsigned
from ...._runtime.vectors import highest_bit
from ...ranks import Matrix, count_below

GROUP = 8  # rows that descend a tree together
FEW_ROWS = 4  # with fewer, each row goes on its own
_STAGED_TOGETHER = 16 * GROUP


class KeyTables(NamedTuple):
    """For each column that the forest uses, what turns its values into keys."""

    columns: np.ndarray
    n_levels: np.ndarray  # 0 for numbers; a level is its own key, and a missing one's is this
    thresholds: np.ndarray
    starts: np.ndarray
    top_key: int  # above every rank, and no less than any key
    right_side: int  # a power of two, past the keys of one group; see Keys


class Keys(NamedTuple):
    """A block of rows, as `keys[group * a_group + place of the column * GROUP + row in group]`.

    A missing value's key is below every threshold. If the block has any, each group has a second
    set of keys `right_side` further on, in which they are above every threshold. A node picks its
    set by that bit of its slot, which `slot_mask` hides when there is only one.
    """

    keys: np.ndarray
    n_rows: int
    a_group: int
    slot_mask: int

    def places(self, tables: KeyTables, place: int) -> np.ndarray:
        """The (sets, rows) indexes of one column's keys."""
        groups, lanes = np.divmod(np.arange(self.n_rows), GROUP)
        sides = np.unique([0, tables.right_side & self.slot_mask])
        return sides[:, None] + groups * self.a_group + place * GROUP + lanes


def to_keys(X: np.ndarray, tables: KeyTables) -> Keys:
    """`X` must have been through `read_only`."""
    second_set = tables.right_side * _any_missing(X)
    a_group = second_set + GROUP * max(len(tables.columns), 1)  # leaves read a key too
    buffer = np.zeros(
        -(-len(X) // GROUP) * a_group, np.uint16 if tables.top_key < 2**16 else np.uint32
    )
    keys = Keys(buffer, len(X), a_group, second_set | tables.right_side - 1)
    _write_keys(X, tables, keys, np.empty(_STAGED_TOGETHER), np.empty(_STAGED_TOGETHER, np.uint32))
    return keys


class SparseKeys(NamedTuple):
    """What all blocks of a sparse table share."""

    zeros: Keys  # a group of rows without stored values
    place_of: np.ndarray  # each column's place in the tables, or -1

    @classmethod
    def of(cls, tables: KeyTables, n_columns: int) -> "SparseKeys":
        place_of = np.full(n_columns, -1)
        place_of[tables.columns] = np.arange(len(tables.columns))
        return cls(to_keys(read_only(np.zeros((GROUP, n_columns)), np.float64), tables), place_of)


def sparse_to_keys(X: Matrix, tables: KeyTables, shared: SparseKeys) -> Keys:
    """Every row starts with the keys of zeros."""
    zeros, place_of = shared
    keys = zeros._replace(keys=np.tile(zeros.keys, -(-X.shape[0] // GROUP)), n_rows=X.shape[0])
    rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    values, count = read_only(X.data, np.float64), np.empty(1, np.uint32)
    _write_stored_keys(rows, place_of[X.indices], values, tables, keys, count)
    return keys


@kernel
def _write_stored_keys(
    rows: np.ndarray,
    places: np.ndarray,
    values: np.ndarray,
    tables: KeyTables,
    keys: Keys,
    count: np.ndarray,
) -> None:
    for item, place in enumerate(places):
        if place >= 0:
            thresholds = tables.thresholds[tables.starts[place] : tables.starts[place + 1]]
            count_below(thresholds, values[item : item + 1], count)
            _put(keys, tables, rows[item], place, values[item : item + 1], count)


@kernel
def _any_missing(X: np.ndarray) -> bool:
    found = False
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            found |= X[row, column] != X[row, column]
    return found


@kernel
def _write_keys(
    X: np.ndarray, tables: KeyTables, keys: Keys, values: np.ndarray, counts: np.ndarray
) -> None:
    if len(X) < FEW_ROWS:
        for row in range(len(X)):
            for first in range(0, len(tables.columns), _STAGED_TOGETHER):
                size = min(_STAGED_TOGETHER, len(tables.columns) - first)
                for index in range(size):
                    values[index] = X[row, tables.columns[first + index]]
                _search_across_columns(tables, first, values[:size], counts)
                for index in range(size):
                    one = slice(index, index + 1)
                    _put(keys, tables, row, first + index, values[one], counts[one])
        return
    for first in range(0, len(X), _STAGED_TOGETHER):
        size = min(_STAGED_TOGETHER, len(X) - first)
        for place in range(len(tables.columns)):
            for index in range(size):
                values[index] = X[unsigned(first + index), unsigned(tables.columns[place])]
            thresholds = tables.thresholds[tables.starts[place] : tables.starts[place + 1]]
            count_below(thresholds, values[:size], counts[:size])
            _put(keys, tables, first, place, values[:size], counts)


@inline
def _search_across_columns(
    tables: KeyTables, first: int, values: np.ndarray, counts: np.ndarray
) -> None:
    """`count_below` for one row: its columns' searches go in step, so that cache misses overlap."""
    for index in range(len(values)):
        counts[index] = 0
    for bit in range(highest_bit(tables.top_key), -1, -1):
        for index in range(len(values)):
            start, end = tables.starts[first + index], tables.starts[first + index + 1]
            probe = start + counts[index] + (1 << bit) - 1
            is_below = tables.thresholds[unsigned(min(probe, end - 1))] < values[index]
            counts[index] += (is_below & (probe < end)) << bit


@inline
def _put(
    keys: Keys, tables: KeyTables, row: int, place: int, values: np.ndarray, counts: np.ndarray
) -> None:
    """Write one column's keys from `row` on. `counts` comes from `count_below`, and is used up."""
    n_levels, second_set = tables.n_levels[unsigned(place)], tables.right_side & keys.slot_mask
    if n_levels:
        for index, value in enumerate(values):
            counts[index] = signed(value) if 0 <= value < n_levels else n_levels
    _spread(counts[: len(values)], keys, row, place * GROUP)
    if second_set:
        for index in range(0 if n_levels else len(values)):
            counts[index] = tables.top_key if np.isnan(values[index]) else counts[index]
        _spread(counts[: len(values)], keys, row, place * GROUP + second_set)


@inline
def _spread(of_rows: np.ndarray, keys: Keys, first_row: int, slot: int) -> None:
    for index in range(len(of_rows)):
        row = unsigned(first_row + index)
        group, lane = row // unsigned(GROUP), row % unsigned(GROUP)
        keys.keys[group * unsigned(keys.a_group) + unsigned(slot) + lane] = of_rows[index]
