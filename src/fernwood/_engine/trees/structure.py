"""The shape and the tests of a fitted tree, and sums over its nodes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..arrays import starts_of


class Splits(NamedTuple):
    """A binary tree without its leaves' contents.

    Nodes are numbered breadth first, so the children of the k-th split are nodes `2k + 1` and
    `2k + 2`, and no child index is stored.

    A row goes left if its value is at most the threshold. A split with `n_categories` is
    categorical: the categories that it lists go to the side that missing values do not.
    """

    is_split: np.ndarray  # (nodes,)
    column: np.ndarray  # (splits,), like the next three
    threshold: np.ndarray
    missing_left: np.ndarray
    n_categories: np.ndarray
    categories: np.ndarray  # the splits' lists, concatenated; each is ascending

    def depths(self) -> np.ndarray:
        """The depth of each node."""
        splits_before = starts_of(self.is_split)
        ends = [1]
        while ends[-1] < len(self.is_split):
            ends.append(1 + 2 * int(splits_before[ends[-1]]))
        return np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))

    def bottom_up(self) -> Iterator[tuple[np.ndarray, slice, slice]]:
        """For each depth, deepest first: its split nodes, and their left and right children."""
        nodes = np.flatnonzero(self.is_split)
        starts = starts_of(np.bincount(self.depths()[nodes]))
        for first, end in zip(starts[-2::-1], starts[:0:-1], strict=True):
            lefts, rights = (slice(2 * first + side, 2 * end + 1, 2) for side in (1, 2))
            yield nodes[first:end], lefts, rights

    def subtree_sums(
        self, of_leaves: np.ndarray, of_splits: np.ndarray | None = None
    ) -> np.ndarray:
        """(nodes, ...) sums of (leaves, ...) and (splits, ...) values over each node's subtree."""
        sums = np.zeros((len(self.is_split), *of_leaves.shape[1:]), of_leaves.dtype)
        sums[~self.is_split] = of_leaves
        if of_splits is not None:
            sums[self.is_split] = of_splits
        for parents, lefts, rights in self.bottom_up():
            sums[parents] += sums[lefts] + sums[rights]
        return sums

    def decreases(self, of_nodes: np.ndarray) -> np.ndarray:
        """For each split, its node's value minus the values of its two children."""
        return of_nodes[self.is_split] - of_nodes[1::2] - of_nodes[2::2]


class LeafRows(NamedTuple):
    """The training rows of each leaf: leaf `i` holds `rows[starts[i] : ends[i]]`."""

    rows: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    def sizes(self) -> np.ndarray:
        return (self.ends - self.starts).astype(np.int32)
