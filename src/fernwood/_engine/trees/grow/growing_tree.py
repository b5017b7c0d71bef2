"""A tree while it grows: its node records, and the frontier of nodes that may still be split."""

from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, signed, unsigned
from ..structure import LeafRows, Splits

NODE_RECORD = np.dtype(
    [
        ("threshold", np.float64),
        ("first_category", np.int64),
        *((name, np.uint32) for name in ("start", "middle", "end")),  # `middle` divides its rows
        *(
            (name, np.uint32)
            for name in ("left", "depth", "n_constant", "candidate", "n_categories")
        ),
        ("missing_left", np.bool_),
        ("is_unfinished", np.bool_),  # its threshold is to lie between the values of these rows:
        *((name, np.uint32) for name in ("row_below", "row_above")),
    ],
    align=True,
)


class GrowingTree(NamedTuple):
    """Nodes in order of creation. A node's children are `left` and `left + 1`; a leaf has 0."""

    nodes: np.ndarray
    rows: np.ndarray  # every node owns `rows[start:end]`
    categories: np.ndarray

    @classmethod
    def of_root(cls, rows: np.ndarray) -> "GrowingTree":
        root = np.zeros(1, NODE_RECORD)
        root["end"] = len(rows)
        return cls(root, rows, np.empty(0, np.uint32))


def finish(growing: GrowingTree) -> tuple[Splits, LeafRows, np.ndarray]:
    """The fitted form of the nodes that the root reaches, and each one's index in `growing.nodes`.

    Setting a node's `left` to 0 beforehand prunes its subtree.
    """
    n_nodes, n_splits = len(growing.nodes), len(growing.nodes) // 2
    order = np.zeros(n_nodes, np.uint32)
    splits = Splits(
        np.empty(n_nodes, bool),
        np.empty(n_splits, np.int32),
        np.empty(n_splits),
        np.empty(n_splits, bool),
        np.empty(n_splits, np.int32),
        np.empty(len(growing.categories), np.int32),
    )
    starts, ends = np.empty((2, n_splits + 1), np.uint32)
    n_splits, n_categories = _number_breadth_first(
        growing, order, splits, LeafRows(growing.rows, starts, ends)
    )
    splits = Splits(
        splits.is_split[: 2 * n_splits + 1],
        splits.column[:n_splits],
        splits.threshold[:n_splits],
        splits.missing_left[:n_splits],
        splits.n_categories[:n_splits],
        splits.categories[:n_categories].copy(),
    )
    if n_categories:
        owners = np.repeat(np.arange(n_splits), splits.n_categories)
        splits.categories[:] = np.sort(owners << 32 | splits.categories) & 0xFFFFFFFF
    leaf_rows = LeafRows(growing.rows, starts[: n_splits + 1], ends[: n_splits + 1])
    return splits, leaf_rows, order[: 2 * n_splits + 1]


@kernel
def _number_breadth_first(
    growing: GrowingTree, order: np.ndarray, splits: Splits, leaves: LeafRows
) -> tuple[int, int]:
    """Breadth-first search with `order` as its queue. Returns how many splits and categories."""
    node = split = n_categories = 0
    while node <= 2 * split:
        record = growing.nodes[order[node]]
        splits.is_split[node] = record.left != 0
        if record.left:
            order[2 * split + 1], order[2 * split + 2] = record.left, record.left + 1
            splits.column[split], splits.threshold[split] = record.candidate, record.threshold
            splits.missing_left[split] = record.missing_left
            splits.n_categories[split] = record.n_categories
            for offset in range(record.n_categories):
                splits.categories[n_categories] = growing.categories[record.first_category + offset]
                n_categories += 1
            split += 1
        else:
            leaves.starts[node - split], leaves.ends[node - split] = record.start, record.end
        node += 1
    return split, n_categories


_PENDING, _READY = range(2)


class Frontier(NamedTuple):
    """The nodes that may still be split. Popping gives -1 when there is none."""

    pending: np.ndarray  # a stack of nodes that have not been searched
    ready: np.ndarray  # a max-heap of nodes whose split is known, by gain
    gains: np.ndarray  # of each node in `ready`
    sizes: np.ndarray  # of the stack and the heap

    @classmethod
    def allocate(cls, max_nodes: int) -> "Frontier":
        pending, ready = np.empty((2, max_nodes), np.uint32)
        return cls(pending, ready, np.empty(max_nodes), np.zeros(2, np.int64))

    def start_at(self, nodes: np.ndarray) -> None:
        self.pending[: len(nodes)], self.sizes[:] = nodes, (len(nodes), 0)

    def stack(self) -> np.ndarray:
        """The pending nodes, the next one last."""
        return self.pending[: self.sizes[_PENDING]]


@inline
def count_pending(frontier: Frontier) -> int:
    return frontier.sizes[_PENDING]


@inline
def push_pending(frontier: Frontier, node: int) -> None:
    frontier.pending[unsigned(frontier.sizes[_PENDING])] = node
    frontier.sizes[_PENDING] += 1


@inline
def pop_pending(frontier: Frontier) -> int:
    if frontier.sizes[_PENDING] == 0:
        return -1
    frontier.sizes[_PENDING] -= 1
    return signed(frontier.pending[unsigned(frontier.sizes[_PENDING])])


@inline
def push_ready(frontier: Frontier, node: int, gain: float) -> None:
    """Binary max-heap insertion, by gain."""
    ready, gains = frontier.ready, frontier.gains
    place = frontier.sizes[_READY]
    frontier.sizes[_READY] += 1
    while place > 0 and gains[(place - 1) // 2] < gain:
        parent = (place - 1) // 2
        ready[place], gains[place] = ready[parent], gains[parent]
        place = parent
    ready[place], gains[place] = node, gain


@inline
def pop_best(frontier: Frontier) -> int:
    """Remove and return the heap's top node."""
    ready, gains = frontier.ready, frontier.gains
    if frontier.sizes[_READY] == 0:
        return -1
    frontier.sizes[_READY] -= 1
    best, last, place = signed(ready[0]), frontier.sizes[_READY], 0
    while 2 * place + 1 < last:
        right = min(2 * place + 2, last - 1)
        child = right if gains[right] > gains[2 * place + 1] else 2 * place + 1
        if gains[child] <= gains[last]:
            break
        ready[place], gains[place] = ready[child], gains[child]
        place = child
    ready[place], gains[place] = ready[last], gains[last]
    return best
