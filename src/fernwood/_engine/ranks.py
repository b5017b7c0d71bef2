"""Rank encoding of dense and sparse tables, on which trees are grown.

A tree needs only the order of a column's values, and dense ranks keep all of it in the fewest
bytes: no two distinct values share a code. Code 0 is missing; code `k` is the k-th smallest value.
"""

from typing import Any, NamedTuple

import numpy as np

from .._runtime.kernels import inline, kernel, unsigned
from .._runtime.threads import run_all
from .._runtime.vectors import highest_bit
from .arrays import starts_of
from .categories import blank_identifiers

MISSING = 0
_CELLS_PER_TASK = 1 << 18
_CELLS_FOR_THREADS = 20_000
_SEARCHED_TOGETHER = 128

Matrix = Any  # a NumPy array; or a SciPy CSR array of float64, canonical, without missing values

# Sparse tables below either limit are encoded densely, and give the same trees as dense ones.
_CELLS_OF_A_SMALL_TABLE = 1 << 22
_CELLS_PER_VALUE = 8


class CodeMatrix(NamedTuple):
    """Three views of one buffer. Each column is read through the narrowest that holds its codes.

    The code of a row is at `starts[column] + row * strides[column]` in that view.
    """

    of_one_byte: np.ndarray
    of_two_bytes: np.ndarray
    of_four_bytes: np.ndarray
    starts: np.ndarray
    strides: np.ndarray
    widths: np.ndarray  # in bytes

    def of_column(self, column: int) -> np.ndarray:
        """A view that starts with the column's codes, and runs on past them."""
        view = {1: self.of_one_byte, 2: self.of_two_bytes, 4: self.of_four_bytes}[
            self.widths[column]
        ]
        return view[self.starts[column] :: self.strides[column]]

    def take(self, rows: np.ndarray) -> "CodeMatrix":
        """A row-major copy of some rows."""
        n_columns, row_bytes = len(self.widths) // 2, self.strides[-1] * self.widths[-1]
        starts = (self.starts * self.widths)[n_columns:]
        by_row = self.of_one_byte[starts.min() :].reshape(-1, row_bytes)
        padded = np.resize(rows, len(rows) + -len(rows) % 4)  # so that every view fits
        return CodeMatrix.over(
            by_row.take(padded, axis=0).ravel(),
            np.tile(starts - starts.min(), 2),
            np.full(2 * n_columns, row_bytes),
            self.widths,
        )

    @classmethod
    def over(
        cls,
        buffer: np.ndarray,
        byte_starts: np.ndarray,
        byte_strides: np.ndarray,
        widths: np.ndarray,
    ) -> "CodeMatrix":
        views = buffer, buffer.view(np.uint16), buffer.view(np.uint32)
        return cls(*views, byte_starts // widths, byte_strides // widths, widths)


class RankedTable(NamedTuple):
    """Every code is stored twice; `codes` numbers the second copy's columns after the first's.

    The first copy is column-major, which suits large nodes. The second is row-major, so that all
    that a small node and its descendants read stays in the cache.
    """

    codes: CodeMatrix
    values: np.ndarray  # the distinct values, column after column, each ascending
    value_starts: np.ndarray
    is_categorical: np.ndarray


def rank_columns(X: Any, is_categorical: np.ndarray, n_threads: int) -> RankedTable:
    """Encode a (rows, columns) array of numbers, NaN being missing; or a SciPy CSC array."""
    (n_rows, n_columns), is_categorical = X.shape, np.array(is_categorical, bool)
    n_threads = n_threads if X.size > _CELLS_FOR_THREADS else 1
    step = max(1, min(_CELLS_PER_TASK // n_rows, -(-n_columns // n_threads)))

    def rank_block(first: int) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        block = X[:, first : first + step]
        block = block if isinstance(block, np.ndarray) else block.toarray()
        block = np.array(block.T, np.float64, order="C")
        blank_identifiers(block, is_categorical[first : first + step], n_columns)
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
    return RankedTable(
        _lay_out([column for block in blocks for column in block], n_threads),
        np.concatenate(values),
        starts_of(np.concatenate(counts)),
        is_categorical,
    )


def _lay_out(columns: list[np.ndarray], n_threads: int) -> CodeMatrix:
    """One buffer with the columns' codes in column-major and then in row-major order."""
    n_rows, widths = len(columns[0]), np.array([column.itemsize for column in columns])
    column_starts = starts_of(widths * (n_rows + -n_rows % 64))  # padding keeps the views aligned
    widest_first, row_bytes = np.argsort(-widths), widths.sum() + -widths.sum() % widths.max()
    in_row = starts_of(widths[widest_first])[np.argsort(widest_first)]
    buffer = np.empty(column_starts[-1] + row_bytes * (n_rows + -n_rows % 4), np.uint8)
    for column, start in zip(columns, column_starts, strict=False):
        buffer[start : start + column.nbytes] = column.view(np.uint8)
    codes = CodeMatrix.over(
        buffer,
        np.concatenate([column_starts[:-1], column_starts[-1] + in_row]),
        np.concatenate([widths, np.full_like(widths, row_bytes)]),
        np.tile(widths, 2),
    )
    step = max(64, _CELLS_PER_TASK // 4 // len(columns))
    firsts = range(0, n_rows, step)
    run_all(lambda first: _copy_rows(codes, first, min(first + step, n_rows)), firsts, n_threads)
    return codes


@kernel
def _copy_rows(codes: CodeMatrix, first_row: int, end_row: int) -> None:
    """Transpose a range of rows from the column-major copy into the row-major one."""
    n_columns, data = len(codes.widths) // 2, codes.of_one_byte
    for column in range(n_columns):
        width, stride = codes.widths[column], codes.strides[n_columns + column]
        source, sink = codes.starts[column], codes.starts[n_columns + column]
        for byte in range(width):
            for row in range(first_row, end_row):
                value = data[unsigned((source + row) * width + byte)]
                data[unsigned((sink + row * stride) * width + byte)] = value


@kernel
def _rank_block(
    block: np.ndarray, values: np.ndarray, counts: np.ndarray, codes: np.ndarray
) -> None:
    """Write the codes of a (columns, rows) block, and each column's count of distinct values.

    `values` holds the sorted columns, flat, and is compacted in place to their distinct values.
    """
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
    """`np.searchsorted(ascending, queries)` into `counts`, but 0 for NaN."""
    for first in range(0, len(queries), _SEARCHED_TOGETHER):
        last = first + _SEARCHED_TOGETHER
        _search_together(ascending, queries[first:last], counts[first:last])


@inline
def _search_together(ascending: np.ndarray, queries: np.ndarray, counts: np.ndarray) -> None:
    # Binary searches in step, so that their cache misses overlap. The first step leaves a power of
    # two of places, and the others add a shifted bit: a product would be compiled to a branch.
    n_bits = highest_bit(len(ascending) | 1)
    first_step = len(ascending) + 1 - (1 << n_bits)
    pivot = ascending[first_step - 1] if first_step else np.inf
    for index in range(len(queries)):
        counts[index] = first_step * (pivot < queries[index])
    for bit in range(n_bits - 1, -1, -1):
        probes = ascending[(1 << bit) - 1 :]
        for index in range(len(queries)):
            counts[index] += (probes[counts[index]] < queries[index]) << bit


class SparseTable(NamedTuple):
    """Rank codes of the stored values (*items*) alone, in CSC order, with an index by row."""

    rows: np.ndarray  # of each item
    columns: np.ndarray
    codes: np.ndarray
    column_starts: np.ndarray
    by_row: np.ndarray  # the items' numbers, row after row
    row_starts: np.ndarray
    zero_codes: np.ndarray  # of each column: the code of all other rows
    values: np.ndarray
    value_starts: np.ndarray


def rank_matrix(X: Matrix, is_categorical: np.ndarray, n_threads: int) -> RankedTable | SparseTable:
    """Encode a table; as a `SparseTable` only if it is both large and very sparse."""
    if isinstance(X, np.ndarray):
        return rank_columns(X, is_categorical, n_threads)
    if X.shape[0] * X.shape[1] <= max(_CELLS_OF_A_SMALL_TABLE, _CELLS_PER_VALUE * X.nnz):
        return rank_columns(X.tocsc(), is_categorical, n_threads)
    return rank_stored_values(X)


def rank_stored_values(X: Matrix) -> SparseTable:
    n_columns, X = X.shape[1], X.tocsc()
    X.eliminate_zeros()
    columns = np.repeat(np.arange(n_columns, dtype=np.uint32), np.diff(X.indptr))
    # Every column gets a zero, whether a row holds one or not.
    owners = np.concatenate([columns, np.arange(n_columns)])
    values, ranks = np.unique(np.concatenate([X.data, np.zeros(n_columns)]), return_inverse=True)
    pairs, places = np.unique(owners * len(values) + ranks, return_inverse=True)
    value_starts = starts_of(np.bincount(pairs // len(values)))
    codes = (places + 1 - value_starts[owners]).astype(np.uint32)
    by_row = type(X)((np.arange(X.nnz), X.indices, X.indptr), X.shape).tocsr()
    return SparseTable(
        X.indices.astype(np.uint32),
        columns,
        codes[: X.nnz],
        X.indptr.astype(np.int64),
        by_row.data,
        by_row.indptr.astype(np.int64),
        codes[X.nnz :],
        values[pairs % len(values)],
        value_starts,
    )
