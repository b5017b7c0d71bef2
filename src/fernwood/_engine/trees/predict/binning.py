"""Binning rows for prediction: a value's bin is how many of its column's thresholds lie below it.

Comparing a bin with a threshold's rank is exactly comparing the float64 values, in 2 or 4 bytes.
"""

from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, read_only, signed, unsigned
from ...._runtime.vectors import highest_bit
from ...ranks import Matrix, count_below

GROUP = 8  # rows that traverse a tree together
FEW_ROWS = 4  # with fewer, each row goes on its own
_SEARCH_BATCH = 16 * GROUP


class BinMapper(NamedTuple):
    """The distinct thresholds of each column that the trees use. A *place* indexes `columns`."""

    columns: np.ndarray
    n_categories: np.ndarray  # 0 if numeric. A category is its own bin; missing gets this one
    thresholds: np.ndarray  # column after column, each ascending
    starts: np.ndarray  # of each place in `thresholds`
    top_bin: int  # above every rank, and no less than any bin
    right_side: int  # a power of two, past the bins of one group; see BinnedRows


class BinnedRows(NamedTuple):
    """A block of rows, as `bins[group * group_stride + place of the column * GROUP + lane]`.

    A missing value's bin is below every threshold. If the block has any, each group has a second
    set of bins `right_side` further on, in which they are above every threshold. A node picks its
    set by that bit of its slot, which `slot_mask` hides when there is only one.
    """

    bins: np.ndarray
    n_rows: int
    group_stride: int
    slot_mask: int

    def places(self, mapper: BinMapper, place: int) -> np.ndarray:
        """The (sets, rows) indexes of one column in `bins`."""
        groups, lanes = np.divmod(np.arange(self.n_rows), GROUP)
        sides = np.unique([0, mapper.right_side & self.slot_mask])
        return sides[:, None] + groups * self.group_stride + place * GROUP + lanes


def bin_dense(X: np.ndarray, mapper: BinMapper) -> BinnedRows:
    """Bin a (rows, columns) array that has been through `read_only`."""
    second_set = mapper.right_side * _any_missing(X)
    group_stride = second_set + GROUP * max(len(mapper.columns), 1)  # leaves read a bin too
    dtype = np.uint16 if mapper.top_bin < 2**16 else np.uint32
    buffer = np.zeros(-(-len(X) // GROUP) * group_stride, dtype)
    binned = BinnedRows(buffer, len(X), group_stride, second_set | mapper.right_side - 1)
    _write_bins(X, mapper, binned, np.empty(_SEARCH_BATCH), np.empty(_SEARCH_BATCH, np.uint32))
    return binned


class SparseBinning(NamedTuple):
    """What all blocks of a sparse table share."""

    zeros: BinnedRows  # a group of rows without stored values
    place_of: np.ndarray  # each column's place in the mapper, or -1

    @classmethod
    def of(cls, mapper: BinMapper, n_columns: int) -> "SparseBinning":
        place_of = np.full(n_columns, -1)
        place_of[mapper.columns] = np.arange(len(mapper.columns))
        return cls(bin_dense(read_only(np.zeros((GROUP, n_columns)), np.float64), mapper), place_of)


def bin_sparse(X: Matrix, mapper: BinMapper, shared: SparseBinning) -> BinnedRows:
    """Bin a CSR array: copy the bins of zeros to every row, then bin the stored values."""
    zeros, place_of = shared
    binned = zeros._replace(bins=np.tile(zeros.bins, -(-X.shape[0] // GROUP)), n_rows=X.shape[0])
    rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    values, count = read_only(X.data, np.float64), np.empty(1, np.uint32)
    _write_stored_bins(rows, place_of[X.indices], values, mapper, binned, count)
    return binned


@kernel
def _write_stored_bins(
    rows: np.ndarray,
    places: np.ndarray,
    values: np.ndarray,
    mapper: BinMapper,
    binned: BinnedRows,
    count: np.ndarray,
) -> None:
    """Binary search for each stored value. `rows`, `places` and `values` are (stored values,)."""
    for item, place in enumerate(places):
        if place >= 0:
            thresholds = mapper.thresholds[mapper.starts[place] : mapper.starts[place + 1]]
            count_below(thresholds, values[item : item + 1], count)
            _put(binned, mapper, rows[item], place, values[item : item + 1], count)


@kernel
def _any_missing(X: np.ndarray) -> bool:
    """Whether any value is NaN; without an early exit, so that the loop is vectorised."""
    found = False
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            found |= X[row, column] != X[row, column]
    return found


@kernel
def _write_bins(
    X: np.ndarray, mapper: BinMapper, binned: BinnedRows, values: np.ndarray, counts: np.ndarray
) -> None:
    """Batched binary searches, down each column or along a lone row. The last two are buffers."""
    if len(X) < FEW_ROWS:
        for row in range(len(X)):
            for first in range(0, len(mapper.columns), _SEARCH_BATCH):
                size = min(_SEARCH_BATCH, len(mapper.columns) - first)
                for index in range(size):
                    values[index] = X[row, mapper.columns[first + index]]
                _search_across_columns(mapper, first, values[:size], counts)
                for index in range(size):
                    one = slice(index, index + 1)
                    _put(binned, mapper, row, first + index, values[one], counts[one])
        return
    for first in range(0, len(X), _SEARCH_BATCH):
        size = min(_SEARCH_BATCH, len(X) - first)
        for place in range(len(mapper.columns)):
            for index in range(size):
                values[index] = X[unsigned(first + index), unsigned(mapper.columns[place])]
            thresholds = mapper.thresholds[mapper.starts[place] : mapper.starts[place + 1]]
            count_below(thresholds, values[:size], counts[:size])
            _put(binned, mapper, first, place, values[:size], counts)


@inline
def _search_across_columns(
    mapper: BinMapper, first: int, values: np.ndarray, counts: np.ndarray
) -> None:
    """`count_below` for one row. Its columns are searched in step, so cache misses overlap."""
    for index in range(len(values)):
        counts[index] = 0
    for bit in range(highest_bit(mapper.top_bin), -1, -1):
        for index in range(len(values)):
            start, end = mapper.starts[first + index], mapper.starts[first + index + 1]
            probe = start + counts[index] + (1 << bit) - 1
            is_below = mapper.thresholds[unsigned(min(probe, end - 1))] < values[index]
            counts[index] += (is_below & (probe < end)) << bit


@inline
def _put(
    binned: BinnedRows,
    mapper: BinMapper,
    row: int,
    place: int,
    values: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Write one column's bins from `row` on. `counts`, from `count_below`, is overwritten."""
    n_categories, second_set = (
        mapper.n_categories[unsigned(place)],
        mapper.right_side & binned.slot_mask,
    )
    if n_categories:
        for index, value in enumerate(values):
            counts[index] = signed(value) if 0 <= value < n_categories else n_categories
    _spread(counts[: len(values)], binned, row, place * GROUP)
    if second_set:
        for index in range(0 if n_categories else len(values)):
            counts[index] = mapper.top_bin if np.isnan(values[index]) else counts[index]
        _spread(counts[: len(values)], binned, row, place * GROUP + second_set)


@inline
def _spread(of_rows: np.ndarray, binned: BinnedRows, first_row: int, slot: int) -> None:
    for index in range(len(of_rows)):
        row = unsigned(first_row + index)
        group, lane = row // unsigned(GROUP), row % unsigned(GROUP)
        binned.bins[group * unsigned(binned.group_stride) + unsigned(slot) + lane] = of_rows[index]
