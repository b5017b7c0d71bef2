"""Coding a table's columns by rank.

Order is all that a tree needs of a number, and ranks keep all of it in the fewest bytes: no two
distinct values share a code. Code 0 is a missing value; code `k` is the k-th smallest value.
"""

from typing import NamedTuple

import numpy as np

from .._runtime.kernels import inline, kernel, unsigned
from .._runtime.threads import run_all

MISSING = 0
_CELLS_A_TASK = 1 << 18
_SEARCHED_TOGETHER = 128


class RankedTable(NamedTuple):
    """Each column's codes lie together, in the narrowest of three views of one buffer."""

    codes8: np.ndarray
    codes16: np.ndarray
    codes32: np.ndarray
    code_starts: np.ndarray  # where each column begins in its own view
    code_bytes: np.ndarray
    values: np.ndarray  # the distinct values, column after column, each ascending
    value_starts: np.ndarray
    is_categorical: np.ndarray


def rank_columns(X: np.ndarray, is_categorical: np.ndarray, n_threads: int) -> RankedTable:
    """Code a (rows, columns) array of numbers, NaN being missing."""
    n_rows, n_columns = X.shape
    step = max(1, _CELLS_A_TASK // n_rows)

    def rank_block(first: int) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        block = np.array(X[:, first : first + step].T, np.float64, order="C")
        values = np.sort(block, axis=1).ravel()
        counts, codes = np.empty(len(block), np.int64), np.empty(block.shape, np.uint32)
        _rank_block(block, values, counts, codes)
        narrowed = [
            row.astype(np.min_scalar_type(count)) for row, count in zip(codes, counts, strict=True)
        ]
        return values[: counts.sum()].copy(), counts, narrowed

    values, counts, blocks = zip(
        *run_all(rank_block, range(0, n_columns, step), n_threads), strict=True
    )
    columns = [column for block in blocks for column in block]
    code_bytes = np.array([column.itemsize for column in columns])
    byte_starts = starts_of(code_bytes * (n_rows + -n_rows % 4))  # padded, to align every view
    buffer = np.empty(byte_starts[-1], np.uint8)
    for column, start in zip(columns, byte_starts, strict=False):
        buffer[start : start + column.nbytes] = column.view(np.uint8)
    return RankedTable(
        buffer,
        buffer.view(np.uint16),
        buffer.view(np.uint32),
        byte_starts[:-1] // code_bytes,
        code_bytes,
        np.concatenate(values),
        starts_of(np.concatenate(counts)),
        np.array(is_categorical, bool),
    )


def starts_of(sizes: np.ndarray | list[int]) -> np.ndarray:
    """Where runs of these sizes begin when laid end to end, and where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


@kernel
def _rank_block(
    block: np.ndarray, values: np.ndarray, counts: np.ndarray, codes: np.ndarray
) -> None:
    """`values` comes as the sorted columns, and leaves with only their distinct numbers."""
    n_columns, n_rows = block.shape
    end = 0
    for column in range(n_columns):
        start, previous = end, np.nan
        for row in range(n_rows):
            value = values[column * n_rows + row]
            values[end] = value
            end += (value != previous) & (value == value)
            previous = value
        counts[column] = end - start
        count_below(values[start:end], block[column], codes[column])
        for row in range(n_rows):
            codes[column, row] += not np.isnan(block[column, row])


@kernel
def count_below(ascending: np.ndarray, queries: np.ndarray, counts: np.ndarray) -> None:
    """How many of `ascending` are less than each query; 0 for NaN."""
    for first in range(0, len(queries), _SEARCHED_TOGETHER):
        last = first + _SEARCHED_TOGETHER
        _search_together(ascending, queries[first:last], counts[first:last])


@inline
def _search_together(ascending: np.ndarray, queries: np.ndarray, counts: np.ndarray) -> None:
    # Binary searches in step and without branches, so that their cache misses overlap.
    for index in range(len(queries)):
        counts[index] = 0
    possible = len(ascending) + 1
    while possible > 1:
        half = possible // 2
        for index in range(len(queries)):
            is_below = ascending[unsigned(counts[index] + half - 1)] < queries[index]
            counts[index] += half * is_below
        possible -= half
