"""Sorting inside kernels. An item is `key << 32 | payload` in an int64, the key under 2**31."""

import numpy as np

from .._runtime.kernels import inline, kernel, unsigned

DIGITS = 256
_INSERTION_LIMIT = 48


@inline
def payload_of(item: int) -> int:
    return item & 0xFFFFFFFF


@kernel
def sort_items(items: np.ndarray, spare: np.ndarray, starts: np.ndarray, highest_key: int) -> None:
    """Stable sort by key: insertion sort if short, else LSD radix sort on bytes.

    `spare` is at least as long as `items`, and `starts` is DIGITS long.
    """
    if len(items) <= _INSERTION_LIMIT:
        for end in range(1, len(items)):
            item, place = items[end], end
            while place > 0 and items[unsigned(place - 1)] >> 32 > item >> 32:
                items[unsigned(place)] = items[unsigned(place - 1)]
                place -= 1
            items[unsigned(place)] = item
        return
    source, sink = items, spare[: len(items)]
    passes = 0
    while highest_key >> 8 * passes:
        _sort_by_digit(source, sink, starts, 32 + 8 * passes)
        source, sink = sink, source
        passes += 1
    if passes % 2:
        for index in range(len(items)):
            items[index] = source[index]


@inline
def _sort_by_digit(source: np.ndarray, sink: np.ndarray, starts: np.ndarray, shift: int) -> None:
    """One pass of counting sort."""
    for digit in range(DIGITS):
        starts[digit] = 0
    for index in range(len(source)):
        starts[(source[index] >> shift) & (DIGITS - 1)] += 1
    total = 0
    for digit in range(DIGITS):
        starts[digit], total = total, total + starts[digit]
    for index in range(len(source)):
        digit = (source[index] >> shift) & (DIGITS - 1)
        sink[unsigned(starts[digit])] = source[index]
        starts[digit] += 1
