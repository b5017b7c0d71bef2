"""Turning rows into keys: for each value, how many of the forest's thresholds lie below it.

Comparing a key with a threshold's rank is exactly comparing the float64 values, in 2 bytes.
"""

from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import kernel, unsigned
from ..ranks import count_below

GROUP = 8  # rows that descend a tree together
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
    second_set = tables.right_side & keys.slot_mask
    for first in range(0, len(X), _STAGED_TOGETHER):
        size = min(_STAGED_TOGETHER, len(X) - first)
        for place in range(len(tables.columns)):
            column, n_levels = unsigned(tables.columns[place]), tables.n_levels[place]
            for index in range(size):
                values[index] = X[unsigned(first + index), column]
            if n_levels:
                for index in range(size):
                    counts[index] = values[index] if 0 <= values[index] < n_levels else n_levels
            else:
                thresholds = tables.thresholds[tables.starts[place] : tables.starts[place + 1]]
                count_below(thresholds, values[:size], counts[:size])
            start = first // GROUP * keys.a_group + place * GROUP
            for index in range(size):
                at = start + index // GROUP * keys.a_group + index % GROUP
                keys.keys[unsigned(at)] = counts[index]
                if second_set:
                    is_above = values[index] != values[index] and not n_levels
                    keys.keys[unsigned(at + second_set)] = (
                        tables.top_key if is_above else counts[index]
                    )
