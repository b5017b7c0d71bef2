"""Rank encoding of dense and sparse tables, on which trees are grown.

A tree needs only the order of a column's values, and dense ranks keep all of it in the fewest
bytes: no two distinct values share a code. Code 0 is missing; code `k` is the k-th smallest value.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np

from .._runtime.kernels import inline, kernel, unsigned
from .._runtime.threads import run_all
from .._runtime.vectors import load_word
from .arrays import power_of_two_near, starts_of
from .categories import blank_identifiers
from .searching import allocate, dense_ranks, index_size

MISSING = 0
FLOAT_ZERO, FLOAT_SCALE = 1 << 30, 2.0**-40  # so that `float_codes` stay well within 31 bits
_FLOATS = np.dtype(np.float32), np.dtype(np.float64)
_CELLS_OF_A_LARGE_TABLE = 1 << 23
_CELLS_PER_TASK = 1 << 18
_CELLS_FOR_THREADS = 20_000

Matrix = Any  # a NumPy array; or a SciPy CSR array of float64, canonical, without missing values

# Sparse tables below either limit are encoded densely, and give the same trees as dense ones.
_CELLS_OF_A_SMALL_TABLE = 1 << 22
_CELLS_PER_VALUE = 8


class Encoding(NamedTuple):
    """What the reader of a dense table needs of it."""

    lists_values: bool = True  # else a column of many floats leaves its values in the table
    by_column: bool = True  # else a large table has only the row-major codes
    by_value: bool = False  # whether a column of many floats gets `float_codes` for its ranks


_FULL = Encoding()


class CodeMatrix(NamedTuple):
    """Codes of one to four bytes, in two copies, whose columns are numbered in one sequence.

    The first copy is column-major, which suits large nodes. The second is row-major, so that all
    that a small node and its descendants read stays in the cache. Both may be that second one.
    A row's code is at byte `starts[column] + row * strides[column]`.
    """

    data: np.ndarray  # with room to read four bytes anywhere
    starts: np.ndarray
    strides: np.ndarray
    widths: np.ndarray  # in bytes

    @classmethod
    def allocate(cls, widths: np.ndarray, n_rows: int, by_column: bool) -> "CodeMatrix":
        in_row, row_bytes = starts_of(widths)[:-1], int(widths.sum())
        starts, strides = [in_row, in_row], np.full((2, len(widths)), row_bytes)
        if by_column:
            starts[0], strides[0] = (row_bytes + in_row) * n_rows, widths
        data = np.empty(row_bytes * n_rows * (1 + by_column) + 3, np.uint8)
        return cls(data, np.concatenate(starts), strides.ravel(), np.tile(widths, 2))

    def of_column(self, column: int, n_rows: int) -> np.ndarray:
        words = np.ndarray(n_rows, "<u4", self.data, self.starts[column], self.strides[column])
        return words & np.uint32(256 ** int(self.widths[column]) - 1)

    def take(self, rows: np.ndarray) -> "CodeMatrix":
        """A row-major copy of some rows."""
        widths, row_bytes = self.widths[: len(self.widths) // 2], self.strides[-1]
        taken = CodeMatrix.allocate(widths, len(rows), by_column=False)
        by_row = self.data[: len(self.data) // row_bytes * row_bytes].reshape(-1, row_bytes)
        by_row.take(rows, 0, taken.data[:-3].reshape(-1, row_bytes), "clip")
        return taken


class RankedTable(NamedTuple):
    codes: CodeMatrix
    n_values: np.ndarray  # of each column
    values: np.ndarray  # the distinct values, ascending, of each column that lists them
    value_starts: np.ndarray
    is_categorical: np.ndarray
    scales: np.ndarray  # (columns, 2): the unit and the origin of `float_codes`, or zeros
    X: np.ndarray | None  # holds the values that are not listed


class _Ranked(NamedTuple):
    """One column."""

    n_values: int
    values: np.ndarray
    scale: tuple[float, float]
    width: int
    codes: np.ndarray | None


def rank_columns(
    X: Any, is_categorical: np.ndarray, n_threads: int, encoding: Encoding = _FULL
) -> RankedTable:
    """Encode a (rows, columns) array of numbers, NaN being missing; or a SciPy CSC array."""
    (n_rows, n_columns), is_categorical = X.shape, np.array(is_categorical, bool)
    n_threads = n_threads if X.size > _CELLS_FOR_THREADS else 1
    step = max(1, min(_CELLS_PER_TASK // n_rows, -(-n_columns // n_threads)))
    firsts, is_large = range(0, n_columns, step), n_rows * n_columns > _CELLS_OF_A_LARGE_TABLE
    may_refer = (
        isinstance(X, np.ndarray) and X.dtype in _FLOATS and X.flags.forc and X.flags.aligned
    )
    if encoding.by_value and not may_refer:  # so that a table's type and layout change no draw
        X = np.array(X if isinstance(X, np.ndarray) else X.toarray(), np.float64)
        may_refer = True
    is_listed = is_categorical | (encoding.lists_values or not may_refer)

    def rank_block(first: int) -> list[_Ranked]:
        block = X[:, first : first + step]
        block = block if isinstance(block, np.ndarray) else block.toarray()
        block = np.array(block.T, np.float64, order="C")
        blank_identifiers(block, is_categorical[first : first + step], n_columns)
        index, ranked = allocate(index_size(n_rows)), []
        for own, column in enumerate(block, first):
            codes, size = dense_ranks(column, index, MISSING + 1)
            ranked.append(_ranked(index[:size], codes, is_listed[own], encoding.by_value))
        return ranked

    def rank_unless_wide(first: int) -> list[_Ranked]:
        """Wide codes are made only once they have a place, so that they are never held twice."""
        if (
            is_large
            and step == 1
            and not is_listed[first]
            and len(np.unique(X[:80_000, first])) > 2**16
        ):
            return [
                _Ranked(
                    0, np.empty(0), (0.0, 0.0), 4 if encoding.by_value else _width(n_rows), None
                )
            ]
        return rank_block(first)

    def lay_out(index: int) -> _Ranked:
        column = columns[index] if columns[index].codes is not None else rank_block(index)[0]
        _write_codes(matrix, index, np.asarray(column.codes, np.uint32))
        return column._replace(codes=None)

    columns = list(itertools.chain(*run_all(rank_unless_wide, firsts, n_threads)))
    widths = np.array([column.width for column in columns])
    matrix = CodeMatrix.allocate(widths, n_rows, encoding.by_column or not is_large)
    columns = run_all(lay_out, range(n_columns), n_threads if n_rows > _CELLS_FOR_THREADS else 1)
    n_values, values, scales, _, _ = zip(*columns, strict=True)
    if matrix.starts[0]:
        rows = range(0, n_rows, max(64, _CELLS_PER_TASK // 4 // n_columns))
        run_all(lambda row: _copy_rows(matrix, row, min(row + rows.step, n_rows)), rows, n_threads)
    return RankedTable(
        matrix,
        np.array(n_values),
        np.concatenate(values),
        starts_of([len(own) for own in values]),
        is_categorical,
        np.array(scales),
        X if sum(map(len, values)) < sum(n_values) else None,
    )


def _ranked(values: np.ndarray, codes: np.ndarray, is_listed: bool, by_value: bool) -> _Ranked:
    width, narrow = _width(len(values)), codes.astype(np.min_scalar_type(len(values)), copy=False)
    if is_listed or width == 1:
        return _Ranked(len(values), values.copy(), (0.0, 0.0), width, narrow)
    if not by_value:
        return _Ranked(len(values), np.empty(0), (0.0, 0.0), width, narrow)
    of_rank, scale = float_codes(values)
    return _Ranked(
        len(values), np.empty(0), scale, 4, np.append(np.uint32(MISSING), of_rank)[codes]
    )


def _width(n_values: int) -> int:
    return (n_values.bit_length() + 7) // 8 or 1


def float_codes(values: np.ndarray) -> tuple[np.ndarray, tuple[float, float]]:
    """Codes of ascending values from which they can be estimated, and their unit and origin.

    A code is FLOAT_ZERO plus or minus the bits of `abs(value / unit - origin) * FLOAT_SCALE` as a
    float32. It is raised where it would equal the one before.
    """
    unit = power_of_two_near(max(-values[0], values[-1]))
    origin = values[len(values) // 2] / unit
    scaled = (values / unit - origin) * FLOAT_SCALE
    bits, steps = np.abs(scaled).astype(np.float32).view(np.int32), np.arange(len(values))
    codes = FLOAT_ZERO + np.where(scaled < 0, -bits, bits) - steps
    return (np.maximum.accumulate(codes) + steps).astype(np.uint32), (unit, origin)


@kernel
def _write_codes(matrix: CodeMatrix, column: int, codes: np.ndarray) -> None:
    """Into the first copy."""
    start, stride, width = matrix.starts[column], matrix.strides[column], matrix.widths[column]
    for row in range(len(codes)):
        _write_code(matrix.data, start + row * stride, width, codes[row])


@kernel
def _copy_rows(matrix: CodeMatrix, first_row: int, end_row: int) -> None:
    """Transpose a range of rows from the column-major copy into the row-major one."""
    n_columns, stride = len(matrix.widths) // 2, matrix.strides[-1]
    for column in range(n_columns):
        width, source, sink = (
            matrix.widths[column],
            matrix.starts[column],
            matrix.starts[n_columns + column],
        )
        for row in range(first_row, end_row):
            code = load_word(matrix.data, source + row * width)
            _write_code(matrix.data, sink + row * stride, width, code)


@inline
def _write_code(data: np.ndarray, start: int, width: int, code: int) -> None:
    """A byte at a time, since other threads write the neighbours."""
    data[unsigned(start)] = code
    if width > 1:
        data[unsigned(start + 1)] = code >> 8
    if width > 2:
        data[unsigned(start + 2)] = code >> 16
    if width > 3:
        data[unsigned(start + 3)] = code >> 24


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

    @property
    def n_values(self) -> np.ndarray:
        return np.diff(self.value_starts)


def rank_matrix(
    X: Matrix, is_categorical: np.ndarray, n_threads: int, encoding: Encoding = _FULL
) -> RankedTable | SparseTable:
    """Encode a table; as a `SparseTable` only if it is both large and very sparse."""
    if isinstance(X, np.ndarray):
        return rank_columns(X, is_categorical, n_threads, encoding)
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
