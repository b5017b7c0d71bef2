"""The nodes that a growing tree has yet to deal with. Taking from an empty list gives -1."""

from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import inline, signed, unsigned

_PENDING, _READY = range(2)


class Frontier(NamedTuple):
    pending: np.ndarray  # a stack of nodes that have not been searched
    ready: np.ndarray  # a heap of nodes whose split is known, the greatest gain on top
    gains: np.ndarray  # beside `ready`
    sizes: np.ndarray

    @classmethod
    def at(cls, nodes: np.ndarray, most_nodes: int) -> "Frontier":
        pending, ready = np.empty((2, most_nodes), np.uint32)
        pending[: len(nodes)] = nodes
        return cls(pending, ready, np.empty(most_nodes), np.array([len(nodes), 0]))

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
