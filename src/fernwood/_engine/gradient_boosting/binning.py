"""Binning a table once for a whole fit. A value's bin is the number of thresholds below it."""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import kernel, read_only
from ..._runtime.threads import run_all
from ..ranks import Matrix
from ..searching import allocate, count_below, dense_ranks, index_size

SLACK = 16  # past an array's end, for vectors that reach over it
NO_TABLE = np.empty((0, 0), np.uint8)
_SAMPLED_ROWS = 200_000
_ROWS_A_BLOCK = 8192
_CELLS_FOR_THREADS = 50_000
_ALL_ROWS = np.empty(0, np.uint32)


class Feature(NamedTuple):
    """One binned column. Missing values have the bin after the last."""

    column: int
    thresholds: np.ndarray
    bins: np.ndarray  # of every row, or of those in `rows`
    rows: np.ndarray = _ALL_ROWS  # a sparse column's stored values
    zero_bin: int = -1  # of a sparse column's other rows
    table: np.ndarray = NO_TABLE  # (columns, rows + SLACK), if `bins` is a view of its row there

    @property
    def is_sparse(self) -> bool:
        return self.zero_bin >= 0


def thresholds_of(values: np.ndarray, weights: np.ndarray | None, max_bins: int) -> np.ndarray:
    """Midpoints between distinct values, as near to even shares of the weight as ties allow."""
    is_known = values == values
    if weights is None:
        distinct, totals = np.unique(values[is_known], return_counts=True)
    else:
        distinct, ranks = np.unique(values[is_known], return_inverse=True)
        totals = np.bincount(ranks, weights[is_known])
    lasts = np.arange(len(distinct) - 1)
    if len(distinct) > max_bins:
        lasts = lasts[: _even_cuts(totals.astype(np.float64), max_bins, lasts)]
    below, above = distinct[lasts].astype(np.float64), distinct[lasts + 1].astype(np.float64)
    middles = below / 2 + above / 2
    return np.where((below <= middles) & (middles < above), middles, below)


@kernel
def _even_cuts(totals: np.ndarray, max_bins: int, lasts: np.ndarray) -> int:
    """Write each bin's last value but the top one's. A heavy value gets a bin of its own."""
    whole = 0.0
    for total in totals:
        whole += total
    heavy, rest, n_light = whole / max_bins, whole, max_bins
    for total in totals:
        if total >= heavy:
            rest, n_light = rest - total, n_light - 1
    n_cuts, held = 0, 0.0
    for value in range(len(totals) - 1):
        is_heavy, share = totals[value] >= heavy, rest / max(n_light, 1)
        held += 0.0 if is_heavy else totals[value]
        is_full = held >= share * (1 - 1e-9) or (totals[value + 1] >= heavy and 2 * held >= share)
        if n_cuts < max_bins - 1 and (is_heavy or is_full):
            lasts[n_cuts] = value
            n_cuts, n_light, rest, held = n_cuts + 1, n_light - (held > 0), rest - held, 0.0
    return n_cuts


def bins_of(
    values: np.ndarray, thresholds: np.ndarray, out: np.ndarray | None = None
) -> np.ndarray:
    index = allocate(index_size(len(thresholds)))
    bins = np.empty(len(values), np.uint8) if out is None else out[: len(values)]
    dense_ranks(thresholds.copy(), index, 0)
    counts = np.empty(min(len(values), _ROWS_A_BLOCK), np.uint32)
    for first in range(0, len(values), _ROWS_A_BLOCK):
        block = read_only(values[first : first + _ROWS_A_BLOCK], np.float64)
        _write_bins(index, len(thresholds), block, counts, bins[first:])
    return bins


@kernel
def _write_bins(
    index: np.ndarray, size: int, values: np.ndarray, counts: np.ndarray, bins: np.ndarray
) -> None:
    count_below(index, size, values, counts)
    for row in range(len(values)):
        bins[row] = counts[row] if values[row] == values[row] else size + 1


def binned(column: int, values: np.ndarray, learned: np.ndarray, max_bins: int) -> Feature:
    """The thresholds come from the `learned` values."""
    thresholds = thresholds_of(learned, None, max_bins)
    return Feature(column, thresholds, bins_of(values, thresholds))


def sampled_rows(n_rows: int) -> Any:
    """Those from which thresholds are learned."""
    if n_rows <= _SAMPLED_ROWS:
        return slice(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, _SAMPLED_ROWS, replace=False))


def bin_table(X: Matrix, weights: np.ndarray, max_bins: int, n_threads: int) -> list[Feature]:
    """Only the first rows, which have `weights`, decide the thresholds. `max_bins` is under 256."""
    n_threads = n_threads if X.size > _CELLS_FOR_THREADS else 1
    if not isinstance(X, np.ndarray):
        return _bin_sparse(X.tocsc(), weights, max_bins)
    sample = sampled_rows(len(weights))
    shares = None if weights.min() == weights.max() else weights[sample]
    table = np.zeros((X.shape[1], len(X) + SLACK), np.uint8)

    def bin_column(column: int) -> Feature:
        values = X[:, column]
        thresholds = thresholds_of(values[sample], shares, max_bins)
        return Feature(column, thresholds, bins_of(values, thresholds, table[column]), table=table)

    return run_all(bin_column, range(X.shape[1]), n_threads)


def _bin_sparse(X: Any, weights: np.ndarray, max_bins: int) -> list[Feature]:
    features, whole, n_rows = [], weights.sum(), X.shape[0]
    for column in np.flatnonzero(np.diff(X.indptr)).tolist():
        stored = slice(X.indptr[column], X.indptr[column + 1])
        rows, values = X.indices[stored].astype(np.uint32), X.data[stored]
        is_learned = rows < len(weights)
        shares, learned = weights[rows[is_learned]], values[is_learned]
        if len(shares) < len(weights):
            shares, learned = np.append(shares, max(whole - shares.sum(), 0)), np.append(learned, 0)
        thresholds = thresholds_of(learned, shares, max_bins)
        bins = np.searchsorted(thresholds, values).astype(np.uint8)
        zero_bin = int(np.searchsorted(thresholds, 0))
        if 8 * len(rows) > n_rows:
            dense = np.full(n_rows, zero_bin, np.uint8)
            dense[rows] = bins
            features.append(Feature(column, thresholds, dense))
        else:
            is_other = bins != zero_bin
            features.append(Feature(column, thresholds, bins[is_other], rows[is_other], zero_bin))
    return features
