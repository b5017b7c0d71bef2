"""The shape and the tests of a tree: as the grower leaves them, and as they are kept."""

from typing import NamedTuple

import numpy as np

from ..arrays import starts_of


class Splits(NamedTuple):
    """A finished tree's shape and tests.

    Nodes are numbered level by level, so the children of the k-th split are nodes `2k + 1` and
    `2k + 2`. All arrays but the first and the last have one item a split.

    A row goes left if its value is at most the threshold. A split with `n_levels` is categorical:
    the levels that it lists go the other way than missing values do.
    """

    is_split: np.ndarray  # of each node
    column: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    n_levels: np.ndarray
    levels: np.ndarray  # each split's ascending, end to end

    def depths(self) -> np.ndarray:
        """The depth of each node."""
        splits_before = starts_of(self.is_split)
        ends = [1]
        while ends[-1] < len(self.is_split):
            ends.append(1 + 2 * int(splits_before[ends[-1]]))
        return np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))


class LeafRows(NamedTuple):
    """Leaf `i` holds `rows[starts[i] : ends[i]]`."""

    rows: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
