"""Binning rows for prediction: a value's bin is how many of its column's thresholds lie below it.

Comparing a bin with a threshold's rank is exactly comparing the float64 values, in 2 or 4 bytes.
"""

from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, read_only, signed, unsigned
from ...._runtime.vectors import highest_bit
from ...arrays import aligned
from ...ranks import Matrix
from ...searching import count_below

FEW_ROWS = 12  # with fewer, each row goes on its own
MIN_GROUP, MAX_GROUP = 64, 512  # rows that traverse a tree together
_THRESHOLDS_IN_CACHE = 1 << 15


class BinMapper(NamedTuple):
    """The distinct thresholds of each column that the trees use. A *place* indexes `columns`."""

    columns: np.ndarray
    n_categories: np.ndarray  # 0 if numeric. A category is its own bin; missing gets this one
    thresholds: np.ndarray  # for each column, an index of `searching`
    starts: np.ndarray  # of each place in `thresholds`
    sizes: np.ndarray  # how many each place has
    top_bin: int  # above every rank, and no less than any bin


class BinnedRows(NamedTuple):
    """A block of rows, in groups.

    A missing value's bin is below every threshold. If the block has any, each column has a second
    set of bins, in which they are above every threshold. A node's *slot* is twice its column's
    place, plus 1 for the second set; `slot_mask` hides that bit when there is only one.
    """

    bins: np.ndarray  # (groups, places * sets * rows of a group)
    n_rows: int
    group: int  # how many rows one has
    slot_mask: int
    slot_shift: int  # a slot's bins start at `(slot & slot_mask) << slot_shift`

    def column(self, place: int) -> np.ndarray:
        """A (groups, sets, rows of a group) view of one column's bins."""
        size = 2 << self.slot_shift
        return self.bins[:, place * size : (place + 1) * size].reshape(
            len(self.bins), -1, self.group
        )

    def shuffled(self, place: int, order: np.ndarray) -> np.ndarray:
        """What `column(place)` would hold with the rows in another order."""
        groups, lanes = np.divmod(np.resize(order, (len(self.bins), self.group)), self.group)
        return self.column(place)[groups, :, lanes].swapaxes(1, 2)


def bin_dense(X: np.ndarray, mapper: BinMapper) -> BinnedRows:
    """Bin a (rows, columns) array that has been through `read_only`."""
    has_missing, group = int(_any_missing(X)), 1 << max(len(X) - 1, 1).bit_length()
    is_wide = mapper.top_bin >= 2**16
    if len(X) >= FEW_ROWS:
        group = min(max(group, MIN_GROUP), MAX_GROUP // 2 if is_wide else MAX_GROUP)  # in L1
    size = max(len(mapper.columns), 1) * group << has_missing  # leaves read a bin too
    zeros: Any = np.zeros if len(X) < MIN_GROUP else aligned  # which takes a microsecond
    bins = zeros((-(-len(X) // group), size), np.uint32 if is_wide else np.uint16)
    binned = BinnedRows(bins, len(X), group, ~1 | has_missing, group.bit_length() - 2 + has_missing)
    _write_bins(X, mapper, binned, np.empty(MAX_GROUP), np.empty(MAX_GROUP, np.uint32))
    return binned


class SparseBinning(NamedTuple):
    """What all blocks of a sparse table share."""

    zeros: BinnedRows  # a group of rows without stored values
    place_of: np.ndarray  # each column's place in the mapper, or -1

    @classmethod
    def of(cls, mapper: BinMapper, n_columns: int) -> "SparseBinning":
        place_of = np.full(n_columns, -1)
        place_of[mapper.columns] = np.arange(len(mapper.columns))
        zeros = read_only(np.zeros((MIN_GROUP, n_columns)), np.float64)
        return cls(bin_dense(zeros, mapper), place_of)


def bin_sparse(X: Matrix, mapper: BinMapper, shared: SparseBinning) -> BinnedRows:
    """Bin a CSR array: copy the bins of zeros to every row, then bin the stored values."""
    zeros, place_of = shared
    bins = np.tile(zeros.bins, (-(-X.shape[0] // zeros.group), 1))
    binned = zeros._replace(bins=bins, n_rows=X.shape[0])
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
            thresholds = mapper.thresholds[mapper.starts[place] :]
            count_below(thresholds, mapper.sizes[place], values[item : item + 1], count)
            bins = binned.bins[rows[item] // binned.group, rows[item] % binned.group :]
            _put(bins, binned, mapper, place, values[item : item + 1], count)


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
        bin_few_rows(X, mapper, binned, values, counts)
        return
    # The cache keeps a group's values, if it has room for all thresholds; else a column's of those.
    n_places, n_groups = len(mapper.columns), len(binned.bins)
    is_by_group = len(mapper.thresholds) <= _THRESHOLDS_IN_CACHE
    for turn in range(n_places * n_groups):
        place = turn % n_places if is_by_group else turn // n_groups
        group = turn // n_places if is_by_group else turn % n_groups
        thresholds, first = mapper.thresholds[mapper.starts[place] :], group * binned.group
        column, size = unsigned(mapper.columns[place]), min(binned.group, len(X) - first)
        for index in range(size):
            values[index] = X[unsigned(first + index), column]
        count_below(thresholds, mapper.sizes[place], values[:size], counts[:size])
        _put(binned.bins[group], binned, mapper, place, values[:size], counts)


@inline
def bin_few_rows(
    X: np.ndarray, mapper: BinMapper, binned: BinnedRows, values: np.ndarray, counts: np.ndarray
) -> None:
    for row in range(len(X)):
        for first in range(0, len(mapper.columns), len(values)):
            size = min(len(values), len(mapper.columns) - first)
            for index in range(size):
                values[index] = X[row, mapper.columns[first + index]]
            _search_across_columns(mapper, first, values[:size], counts)
            for index in range(size):
                one, bins = slice(index, index + 1), binned.bins[0, row:]
                _put(bins, binned, mapper, first + index, values[one], counts[one])


@inline
def _search_across_columns(
    mapper: BinMapper, first: int, values: np.ndarray, counts: np.ndarray
) -> None:
    """`count_below` for one row. Its columns are searched in step, so cache misses overlap."""
    for index in range(len(values)):
        counts[index] = 0
    for bit in range(highest_bit(mapper.top_bin), -1, -1):
        for index in range(len(values)):
            start = mapper.starts[first + index]
            end = start + mapper.sizes[first + index]
            probe = start + counts[index] + (1 << bit) - 1
            is_below = mapper.thresholds[unsigned(min(probe, end - 1))] < values[index]
            counts[index] += (is_below & (probe < end)) << bit


@inline
def _put(
    bins: np.ndarray,
    binned: BinnedRows,
    mapper: BinMapper,
    place: int,
    values: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Write one column of a group's `bins`. `counts`, from `count_below`, is overwritten."""
    n_categories, start = mapper.n_categories[unsigned(place)], 2 * place << binned.slot_shift
    if n_categories:
        for index in range(len(values)):
            value = values[index]
            counts[index] = signed(value) if 0 <= value < n_categories else n_categories
    for index in range(len(values)):
        bins[unsigned(start + index)] = counts[index]
    if binned.slot_mask & 1:
        for index in range(len(values)):
            is_above = np.isnan(values[index]) & (n_categories == 0)
            bins[unsigned(start + binned.group + index)] = (
                mapper.top_bin if is_above else counts[index]
            )
