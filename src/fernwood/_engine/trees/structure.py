"""The shape and the tests of a tree: as the grower leaves them, and as they are kept."""

from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import kernel
from ..ranks import starts_of

DRAFT_NODE = np.dtype(
    [
        ("threshold", np.float64),
        ("first_level", np.int64),
        *((name, np.uint32) for name in ("start", "middle", "end")),  # its rows; where they part
        *((name, np.uint32) for name in ("left", "depth", "n_constant", "candidate", "n_levels")),
        ("missing_left", np.bool_),
    ],
    align=True,
)


class Draft(NamedTuple):
    """A tree fresh from the grower. A node's children are `left` and `left + 1`; a leaf's is 0."""

    nodes: np.ndarray
    rows: np.ndarray  # every node owns `rows[start:end]`
    levels: np.ndarray

    @classmethod
    def of_root(cls, rows: np.ndarray) -> "Draft":
        root = np.zeros(1, DRAFT_NODE)
        root["end"] = len(rows)
        return cls(root, rows, np.empty(0, np.uint32))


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


def finish(draft: Draft) -> tuple[Splits, LeafRows, np.ndarray]:
    """Number the nodes that hang from the root. Also gives each one's place in the draft."""
    n_nodes, n_splits = len(draft.nodes), len(draft.nodes) // 2
    order = np.zeros(n_nodes, np.uint32)
    splits = Splits(
        np.empty(n_nodes, bool),
        np.empty(n_splits, np.int32),
        np.empty(n_splits),
        np.empty(n_splits, bool),
        np.empty(n_splits, np.int32),
        np.empty(len(draft.levels), np.int32),
    )
    starts, ends = np.empty((2, n_splits + 1), np.uint32)
    n_splits, n_levels = _number_by_level(draft, order, splits, LeafRows(draft.rows, starts, ends))
    splits = Splits(
        splits.is_split[: 2 * n_splits + 1],
        splits.column[:n_splits],
        splits.threshold[:n_splits],
        splits.missing_left[:n_splits],
        splits.n_levels[:n_splits],
        splits.levels[:n_levels].copy(),
    )
    if n_levels:
        owners = np.repeat(np.arange(n_splits), splits.n_levels)
        splits.levels[:] = np.sort(owners << 32 | splits.levels) & 0xFFFFFFFF
    leaf_rows = LeafRows(draft.rows, starts[: n_splits + 1], ends[: n_splits + 1])
    return splits, leaf_rows, order[: 2 * n_splits + 1]


@kernel
def _number_by_level(
    draft: Draft, order: np.ndarray, splits: Splits, leaves: LeafRows
) -> tuple[int, int]:
    node = split = n_levels = 0
    while node <= 2 * split:
        record = draft.nodes[order[node]]
        splits.is_split[node] = record.left != 0
        if record.left:
            order[2 * split + 1], order[2 * split + 2] = record.left, record.left + 1
            splits.column[split], splits.threshold[split] = record.candidate, record.threshold
            splits.missing_left[split] = record.missing_left
            splits.n_levels[split] = record.n_levels
            for offset in range(record.n_levels):
                splits.levels[n_levels] = draft.levels[record.first_level + offset]
                n_levels += 1
            split += 1
        else:
            leaves.starts[node - split], leaves.ends[node - split] = record.start, record.end
        node += 1
    return split, n_levels
