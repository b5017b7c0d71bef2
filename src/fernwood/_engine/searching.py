"""Searching sorted numbers in a static B+ tree whose nodes are one vector, and one cache line.

An *index* starts with the numbers themselves. Each further layer holds every eighth number of the
one before, and each layer is filled up with infinity to the end of a node.
"""

import numpy as np

from .._runtime.kernels import inline, kernel, unsigned
from .._runtime.vectors import count_bits, lane_bits, load
from .arrays import aligned

_NODE = 8
_SEARCHED_TOGETHER = 256
_COUNTED = 8  # so few numbers are compared with vectors of queries instead


def index_size(size: int) -> int:
    """The room that an index of this many numbers needs."""
    return (size // _NODE + 1) * _NODE + (size >= _NODE and index_size(size // _NODE))


def allocate(size: int) -> np.ndarray:
    """Room for indexes, which starts at a cache line."""
    return aligned((size,), np.float64, np.empty)


def dense_ranks(values: np.ndarray, index: np.ndarray, first: int) -> tuple[np.ndarray, int]:
    """The ranks of float64 values, counted from `first` and 0 for NaN; and how many there are.

    `index` needs room for all the values, and becomes that of the distinct ones.
    """
    index[: len(values)], ranks = values, np.empty(len(values), np.uint32)
    index[: len(values)].sort()
    return ranks, _rank(values, index, first, ranks)


@kernel
def _rank(values: np.ndarray, index: np.ndarray, first: int, ranks: np.ndarray) -> int:
    size, previous = 0, np.nan
    for value in index[: len(values)]:
        index[unsigned(size)] = value
        size += (value != previous) & (value == value)
        previous = value
    _build_index(index, size)
    count_below(index, size, values, ranks)
    for row in range(len(values)):
        ranks[row] += first * (values[row] == values[row])
    return size


@inline
def _build_index(index: np.ndarray, size: int) -> None:
    """Complete an index whose first `size` numbers ascend."""
    start = 0
    while True:
        end = start + (size // _NODE + 1) * _NODE
        for place in range(start + size, end):
            index[place] = np.inf
        if size < _NODE:
            return
        for node in range(size // _NODE):
            index[end + node] = index[start + node * _NODE + _NODE - 1]
        start, size = end, size // _NODE


@kernel
def count_below(index: np.ndarray, size: int, queries: np.ndarray, counts: np.ndarray) -> None:
    """`np.searchsorted(index[:size], queries)` into `counts`, but 0 for NaN."""
    for first in range(0, len(queries), _SEARCHED_TOGETHER):
        last = first + _SEARCHED_TOGETHER
        _search_together(index, size, queries[first:last], counts[first:last])


@inline
def _search_together(index: np.ndarray, size: int, queries: np.ndarray, counts: np.ndarray) -> None:
    """All queries take a layer in step, so that their cache misses overlap."""
    for query in range(len(queries)):
        counts[query] = 0
    if size <= _COUNTED:
        for place in range(size):
            number = index[place]
            for query in range(len(queries)):
                counts[query] += number < queries[query]
        return
    start = shift = 0
    while size >> shift >= _NODE:
        start, shift = start + ((size >> shift + 3) + 1) * _NODE, shift + 3
    while shift >= 0:
        layer = index[unsigned(start) :]
        for query in range(len(queries)):
            first = counts[query] * _NODE
            counts[query] = first + count_bits(
                lane_bits(load(layer, first, _NODE) < queries[query])
            )
        start, shift = start - ((size >> shift) + 1) * _NODE, shift - 3
