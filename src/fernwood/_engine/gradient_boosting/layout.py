"""Binned features, laid out for building histograms.

Features of few bins are *bundled*: a byte numbers the combinations of them that occur, as in
LightGBM's exclusive feature bundling. The bytes of up to 16 bundles, row by row, are a *panel*,
whose histogram fits the first-level cache. Sparse features make panels of their own.

A panel's rows are added to *cells*: 256 for each of its bytes, and then the bins of its bundled
or sparse features. These leave their default bin out, which is found by subtraction.
"""

from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import kernel, unsigned
from ..arrays import row_blocks, starts_of
from .binning import NO_TABLE, SLACK, Feature

PANEL_BYTES = 16
_MOST_BUNDLED_BINS = 32
_ROWS_A_COMBINATION = 100
_BINS_A_SPARSE_PANEL = 1 << 16
_BYTES_IN_CACHE = 1 << 18
_LONG_ROWS = 500_000


def _record(*names: str) -> np.dtype:
    return np.dtype([(name, np.int64) for name in names])


FEATURE = _record(
    "column",
    "n_bins",  # that of missing values included, if there are any
    "n_values",  # the bins that are not that one
    "default_bin",  # or -1
    "first_cell",
    "first_bin",  # in a histogram
    "bundle",  # the row of `by_bundle`; the last if it is sparse; ~column if in `by_column`
    "first_item",  # this and the next are its range of `items`
    "end_item",
)
PANEL = _record(
    "first_feature",
    "end_feature",
    "first_bin",
    "end_bin",
    "first_byte",  # in `by_row`; in `row_starts` if it is sparse
    "width",  # bytes a row, a multiple of 4; 0 if it is sparse
    "first_link",
    "end_link",
)


class Layout(NamedTuple):
    features: np.ndarray
    panels: np.ndarray
    by_row: np.ndarray  # the dense panels
    by_column: np.ndarray  # `Feature.table`, which boosters share
    by_bundle: np.ndarray  # (other bundles + 1, rows); the last is room for one sparse feature
    items: np.ndarray  # (n, 2): a bundle's byte, or a sparse feature's row, and the feature's bin
    links: np.ndarray  # (n, 2): a bundle's cell, and a cell of a feature that it adds to
    row_starts: np.ndarray  # this and the next are the sparse panels, in CSR form
    row_cells: np.ndarray

    @property
    def n_bins(self) -> int:
        return int(self.panels["end_bin"].max(initial=0)) + SLACK

    @property
    def n_cells(self) -> int:
        ends = self.features["first_cell"] + self.features["n_bins"]
        return max(int(ends.max(initial=0)), 256 * PANEL_BYTES)


class _Bundle(NamedTuple):
    features: list[Feature]
    codes: np.ndarray  # of each row
    bins: np.ndarray  # (codes, features)

    @property
    def is_in_table(self) -> bool:
        return len(self.features) == 1 and self.features[0].table.size > 0


def lay_out(features: list[Feature], n_rows: int, n_threads: int) -> tuple[Layout, list[Feature]]:
    """Also gives the features in their new order, which does not depend on `n_threads`."""
    dense = [one for one in features if not one.is_sparse and one.bins.min() < one.bins.max()]
    sparse = [one for one in features if one.is_sparse and len(one.rows)]
    bundles, maker = _bundled(dense, n_rows), _LayoutMaker(n_rows)
    n_panels = -(-len(bundles) // (PANEL_BYTES * n_threads)) * n_threads
    # A panel's rows are padded to four bytes. A long table avoids that, at uneven searches.
    step = 4 if n_rows >= _LONG_ROWS else 1
    for own in np.array_split(np.arange(0, len(bundles), step), max(n_panels, 1)):
        if len(own):
            maker.add_dense(bundles[own[0] : own[-1] + step])
    n_panels = n_threads * (1 + sum(len(one.thresholds) for one in sparse) // _BINS_A_SPARSE_PANEL)
    for own in np.array_split(np.arange(len(sparse)), n_panels):
        if len(own):
            maker.add_sparse([sparse[index] for index in own])
    return maker.layout(), maker.ordered


def _bundled(features: list[Feature], n_rows: int) -> list[_Bundle]:
    """Greedily: a feature of few bins joins the latest bundle, if the combinations stay few."""
    bundles: list[_Bundle] = []
    most, latest = min(n_rows // _ROWS_A_COMBINATION, 256), -1
    for feature in features:
        n_bins = len(feature.thresholds) + 2
        if n_bins <= _MOST_BUNDLED_BINS and latest >= 0:
            members, codes, bins = bundles[latest]
            joint, numbers = np.empty_like(codes), np.full(len(bins) * n_bins, -1)
            if _combine(codes, feature.bins, n_bins, most, numbers, joint):
                pairs = np.flatnonzero(numbers >= 0)
                old, new = np.divmod(pairs[np.argsort(numbers[pairs])], n_bins)
                bundles[latest] = _Bundle([*members, feature], joint, np.c_[bins[old], new])
                continue
        latest = len(bundles) if n_bins <= _MOST_BUNDLED_BINS else latest
        bundles.append(_Bundle([feature], feature.bins, np.arange(n_bins)[:, None]))
    return bundles


@kernel
def _combine(
    codes: np.ndarray,
    bins: np.ndarray,
    n_bins: int,
    most: int,
    numbers: np.ndarray,
    joint: np.ndarray,
) -> bool:
    """Number the pairs of a code and a bin that occur. False if there are more than `most`."""
    count = 0
    for row in range(len(codes)):
        pair = unsigned(codes[row] * n_bins + bins[row])
        if numbers[pair] < 0:
            if count == most:
                return False
            numbers[pair], count = count, count + 1
        joint[row] = numbers[pair]
    return True


class _LayoutMaker:
    def __init__(self, n_rows: int) -> None:
        self.n_rows = n_rows
        self.ordered: list[Feature] = []
        self.features: list[tuple[int, ...]] = []
        self.panels: list[tuple[int, ...]] = []
        self.items, self.links = [np.empty((0, 2))], [np.empty((0, 2))]
        self.row_starts: list[np.ndarray] = [np.empty(0)]
        self.row_cells: list[np.ndarray] = [np.empty(0)]
        self.dense: list[tuple[int, int, list[_Bundle]]] = []  # each panel's first byte and width
        self.by_column = NO_TABLE
        self.by_bundle: list[np.ndarray] = []
        self.n_bins = self.n_items = self.n_links = self.n_bytes = self.n_stored = 0

    def add_dense(self, bundles: list[_Bundle]) -> None:
        start, width = self._position(), -(-len(bundles) // 4) * 4
        cell = 256 * PANEL_BYTES
        for byte, bundle in enumerate(bundles):
            (features, codes, bins), home = bundle, len(self.by_bundle)
            if bundle.is_in_table:
                self.by_column, home = features[0].table, ~features[0].column
            else:
                self.by_bundle.append(codes)
            if len(features) == 1:
                self._add(features[0], int(codes.max()) + 1, -1, 256 * byte, home, bins[:0])
                continue
            for feature, own in zip(features, bins.T, strict=True):
                default, n_bins = int(np.bincount(own).argmax()), int(own.max()) + 1
                others = np.flatnonzero(own != default)
                self._add(feature, n_bins, default, cell, home, np.c_[others, own[others]])
                self.links.append(np.c_[256 * byte + others, cell + own[others]])
                self.n_links, cell = self.n_links + len(others), cell + n_bins
        self.dense.append((self.n_bytes, width, bundles))
        self._end_panel(start, self.n_bytes, width)
        self.n_bytes += width * self.n_rows

    def add_sparse(self, features: list[Feature]) -> None:
        """After all the dense panels."""
        start, cell, cells, bundle = self._position(), 0, [], len(self.by_bundle)
        for one in features:
            n_bins = len(one.thresholds) + 1
            self._add(one, n_bins, one.zero_bin, cell, bundle, np.c_[one.rows, one.bins])
            cells.append(cell + one.bins.astype(np.uint32))
            cell += n_bins
        rows = np.concatenate([one.rows for one in features])
        self._end_panel(start, sum(map(len, self.row_starts)), 0)
        self.row_starts.append(self.n_stored + starts_of(np.bincount(rows, None, self.n_rows)))
        self.row_cells.append(np.concatenate(cells)[np.argsort(rows, kind="stable")])
        self.n_stored += len(rows)

    def layout(self) -> Layout:
        by_row = np.zeros(self.n_bytes + SLACK, np.uint8)
        for start, width, bundles in self.dense:
            panel = by_row[start : start + width * self.n_rows].reshape(-1, width)
            for rows in row_blocks(self.n_rows, width, _BYTES_IN_CACHE):
                for byte, bundle in enumerate(bundles):
                    panel[rows, byte] = bundle.codes[rows]
        by_bundle = np.zeros((len(self.by_bundle) + 1, self.n_rows + SLACK), np.uint8)
        for row, codes in zip(by_bundle, self.by_bundle, strict=False):
            row[: self.n_rows] = codes
        return Layout(
            np.array(self.features, FEATURE),
            np.array(self.panels, PANEL),
            by_row,
            self.by_column,
            by_bundle,
            np.concatenate(self.items, dtype=np.uint32, casting="unsafe"),
            np.concatenate(self.links, dtype=np.uint32, casting="unsafe"),
            np.concatenate(self.row_starts, dtype=np.int64, casting="unsafe"),
            np.concatenate(self.row_cells, dtype=np.uint32, casting="unsafe"),
        )

    def _position(self) -> tuple[int, int, int]:
        return len(self.features), self.n_bins, self.n_links

    def _add(
        self, feature: Feature, n_bins: int, default: int, cell: int, bundle: int, items: np.ndarray
    ) -> None:
        sizes = n_bins, min(n_bins, len(feature.thresholds) + 1)
        span = self.n_items, self.n_items + len(items)
        self.features.append((feature.column, *sizes, default, cell, self.n_bins, bundle, *span))
        self.ordered.append(feature)
        self.items.append(items.reshape(-1, 2))
        self.n_bins, self.n_items = self.n_bins + n_bins, span[1]

    def _end_panel(self, start: tuple[int, int, int], first_byte: int, width: int) -> None:
        self.n_bins += -self.n_bins % SLACK
        spans = start[0], len(self.features), start[1], self.n_bins
        self.panels.append((*spans, first_byte, width, start[2], self.n_links))
        self.n_bins += SLACK  # so that two threads never read what the other writes
