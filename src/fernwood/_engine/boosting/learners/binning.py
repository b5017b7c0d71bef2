"""Binned features and their histograms, for learners that cut one column: 255 bins, and missing.

Bins hold equal numbers of distinct values, so they do not depend on the rows' weights.
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, signed, unsigned
from ...._runtime.threads import run_all
from ...._runtime.vectors import load, repeat, store
from ...categories import (
    BOOSTING_SIGNAL_MARGIN,
    FEW_CATEGORIES,
    CategorySums,
    blank_identifiers,
    shrink_means,
)
from ...trees.grow.partition import midpoint
from ..parts import parts_of, shares_of
from ..targets import NEGATIVE, POSITIVE, WeightedTargets, dot, sum_pairs

BINS = 256  # bin 0 is for missing values
PANEL = 4  # columns that are summed in one pass over the rows; their sums fit the fastest cache
LAST_OF_VALUE = 1 << 31
_VALUES_FOR_THREADS = 200_000
_NO_ROWS = np.empty(0, np.uint32)


class ColumnSplit(NamedTuple):
    """One split, with the meanings of `Splits`."""

    column: int
    threshold: float
    missing_left: bool
    categories: np.ndarray = np.empty(0, np.int32)


class OrderedCategories(NamedTuple):
    """A categorical column's categories that have weight, in the order in which they are cut."""

    column: int
    order: np.ndarray  # of codes: 0 for missing, else a category's number plus 1
    sums: np.ndarray

    def split(self, last_left: int) -> ColumnSplit:
        left, right = self.order[: last_left + 1], self.order[last_left + 1 :]
        left_share = self.sums[: last_left + 1].sum() / self.sums.sum()
        missing_left = bool(0 in left if 0 in self.order else left_share > 0.5 + 1e-9)
        listed = np.sort(right if missing_left else left) - 1
        return ColumnSplit(self.column, 0.0, missing_left, listed)


class _Noise(NamedTuple):
    """How far chance moves a mean of the rows' positive shares."""

    mean: float
    variance: float
    squared_weights: np.ndarray

    @classmethod
    def of(cls, pairs: np.ndarray) -> "_Noise":
        weights = pairs[:, NEGATIVE] + pairs[:, POSITIVE]
        mean = float(pairs[:, POSITIVE].sum() / max(weights.sum(), 1e-300))
        residuals, squares = pairs[:, POSITIVE] - mean * weights, weights * weights
        return cls(mean, dot(residuals, residuals) / max(squares.sum(), 1e-300), squares)


class BinnedColumns:
    def __init__(self, columns: np.ndarray, n_categories: np.ndarray, n_threads: int) -> None:
        self.columns, self.numeric = columns, np.flatnonzero(n_categories == 0)
        self.n_threads = n_threads if columns.size > _VALUES_FOR_THREADS else 1
        categorical = np.flatnonzero(n_categories)
        categories = columns[categorical]
        blank_identifiers(categories, n_categories[categorical] > 0, len(columns))
        codes = np.nan_to_num(categories + 1).astype(np.int64)
        # Of each categorical column: the rows' codes, and how many rows have each code.
        self.category_codes = {
            int(column): (own, np.bincount(own, minlength=n_categories[column] + 1).astype(float))
            for column, own in zip(categorical, codes, strict=True)
        }
        n_panels, n_rows = -(-len(self.numeric) // PANEL), columns.shape[1]
        self.panels = np.zeros((n_panels, n_rows, PANEL), np.uint8)
        self._words = self.panels.view(np.uint32).reshape(n_panels, n_rows)
        # The rows of each numeric column by rising value, each value's last one flagged.
        self.order = np.empty((len(self.numeric), n_rows), np.uint32)
        self.ends = np.empty((len(self.numeric), BINS), np.int64)  # of each bin in that order
        self.n_values = np.empty(len(self.numeric), np.int64)
        run_all(self._code_column, range(len(self.numeric)), self.n_threads)

    def _code_column(self, place: int) -> None:
        values, bins = self.columns[self.numeric[place]], np.zeros(self.columns.shape[1], np.uint8)
        is_missing = np.isnan(values)  # NumPy sorts far more slowly when there is a NaN
        self.order[place] = np.argsort(np.where(is_missing, np.inf, values))
        known = self.order[place, : len(values) - np.count_nonzero(is_missing)]
        self.n_values[place] = _code(values, known, bins, self.ends[place])
        self.panels[place // PANEL, :, place % PANEL] = bins

    def histograms(
        self, targets: WeightedTargets, then: Callable[[np.ndarray, range], None] | None = None
    ) -> np.ndarray:
        """The (numeric columns, BINS, 2) sums. `then` is called on each thread's share of them."""
        parts, n_threads = parts_of(len(targets.y)), min(self.n_threads, targets.n_threads)
        words, update = self._words, targets.update
        sums = np.empty((len(words) * PANEL, BINS, 2))
        of_parts = sums[None] if len(parts) == 1 else np.empty((len(parts), *sums.shape))

        def sum_part(task: tuple[int, range]) -> None:
            (number, panels), part = task, parts[task[0]]
            rows = update.rows[number] if update else _rows_if_few(targets.weights[part])
            listed, n_leading = (_NO_ROWS, part.stop - part.start) if rows is None else (rows, 0)
            span = panels.start, panels.stop, part.start
            _sum_panels(words, *span, targets.pairs[part], listed, n_leading, of_parts[number])

        def finish(panels: range) -> None:
            first, end = PANEL * panels.start, min(PANEL * panels.stop, len(self.numeric))
            if len(parts) == 1:
                sum_part((0, panels))
            else:
                _add_parts(of_parts.reshape(len(parts), -1), first, end, sums.ravel())
            if update:
                _apply_update(update.earlier, update.kept, update.added, first, end, sums)
            if then:
                then(sums, range(first, end))

        if len(parts) > 1:
            shares = shares_of(len(words), n_threads // math.gcd(n_threads, len(parts)))
            run_all(sum_part, list(itertools.product(range(len(parts)), shares)), n_threads)
        run_all(finish, shares_of(len(words), n_threads), n_threads)
        return sums[: len(self.numeric)]

    def sum_categories(self, targets: WeightedTargets) -> list[OrderedCategories]:
        """Each categorical column's categories, ordered by their mean target (Fisher).

        Many categories that differ no more than by chance keep the order of their codes.
        """
        found, noise = [], None
        for column, (codes, n_rows) in self.category_codes.items():
            sums = sum_pairs(targets.pairs, codes, len(n_rows))
            weights = sums[:, NEGATIVE] + sums[:, POSITIVE]
            order = np.flatnonzero(weights > 0)
            means = sums[:, POSITIVE] / np.where(weights > 0, weights, 1.0)
            is_telling = True
            if len(n_rows) > FEW_CATEGORIES + 1:
                noise = noise or _Noise.of(targets.pairs)
                squares = np.bincount(codes, noise.squared_weights, len(n_rows))
                means -= noise.mean
                stats = CategorySums(n_rows * (weights > 0), weights, squares, means)
                share = shrink_means(stats, len(n_rows), noise.variance, 1, BOOSTING_SIGNAL_MARGIN)
                is_telling = share > 0
            if is_telling:
                order = order[np.argsort(means[order].round(12), kind="stable")]
            found.append(OrderedCategories(column, order, sums[order]))
        return found

    def split(self, place: int, n_left: int, missing_left: bool) -> ColumnSplit:
        """The cut after the `n_left` least values of a numeric column."""
        column = int(self.numeric[place])
        if n_left in (0, self.ends[place, -1]):
            return ColumnSplit(column, np.inf if n_left else -np.inf, missing_left)
        rows = (self.order.item(place, at) & (LAST_OF_VALUE - 1) for at in (n_left - 1, n_left))
        below, above = (self.columns.item(column, row) for row in rows)
        return ColumnSplit(column, midpoint(below, above), missing_left)


def _rows_if_few(weights: np.ndarray) -> np.ndarray | None:
    """The rows that have weight; None if most do."""
    is_sparse = 3 * np.count_nonzero(weights[::16]) < 2 * len(weights[::16])
    return np.flatnonzero(weights > 0).astype(np.uint32) if is_sparse else None


@kernel
def _add_parts(of_parts: np.ndarray, first: int, end: int, sums: np.ndarray) -> None:
    """Add up the (parts, flat) histograms of columns `first` to `end`."""
    for index in range(2 * BINS * first, 2 * BINS * end, 16):
        total = load(of_parts[0], index, 16)
        for part in range(1, len(of_parts)):
            total = total + load(of_parts[part], index, 16)
        store(sums, index, total)


@kernel
def _apply_update(
    earlier: np.ndarray, kept: np.ndarray, added: np.ndarray, first: int, end: int, sums: np.ndarray
) -> None:
    for index in range(2 * BINS * first, 2 * BINS * end, 2):
        old = load(earlier, index, 2) * load(kept, 0, 2)
        store(sums, index, old + load(sums, index, 2) * load(added, 0, 2))


@kernel
def _code(values: np.ndarray, order: np.ndarray, bins: np.ndarray, ends: np.ndarray) -> int:
    """Flag `order`, write the rows' bins, and count the distinct values."""
    n_values = 0
    for index in range(len(order)):
        is_last = index + 1 == len(order) or values[order[index]] != values[order[index + 1]]
        order[index] |= is_last * LAST_OF_VALUE
        n_values += is_last
    index = rank = ends[0] = 0
    for bin_ in range(1, BINS):
        while rank < min(n_values, max(bin_, bin_ * n_values // (BINS - 1))):
            bins[unsigned(order[index] & (LAST_OF_VALUE - 1))] = bin_
            rank += signed(order[index]) >> 31
            index += 1
        ends[bin_] = index
    return n_values


@kernel
def _sum_panels(
    words: np.ndarray,
    first: int,
    end: int,
    first_row: int,
    pairs: np.ndarray,
    rows: np.ndarray,
    n_leading: int,
    sums: np.ndarray,
) -> None:
    """Write the histograms of panels `first` to `end`, over `rows` and the `n_leading` rows.

    Rows count from `first_row`. A row's word holds its bin in each of a panel's four columns.
    """
    for panel in range(first, end):
        own_words, own_sums = words[panel, first_row:], sums[PANEL * panel :]
        for index in range(0, PANEL * BINS * 2, 8):
            store(own_sums, index, repeat(0.0, 8))
        for index in range(len(rows)):
            _add_row(own_words, pairs, unsigned(rows[index]), own_sums)
        for row in range(n_leading):
            _add_row(own_words, pairs, unsigned(row), own_sums)


@inline
def _add_row(words: np.ndarray, pairs: np.ndarray, row: int, sums: np.ndarray) -> None:
    word, pair = signed(words[row]), load(pairs, 2 * signed(row), 2)
    first, second = 2 * (word & 255), 2 * (BINS + (word >> 8 & 255))
    third, fourth = 2 * (2 * BINS + (word >> 16 & 255)), 2 * (3 * BINS + (word >> 24))
    # All reads come before all writes, for the reason given at trees.split.criterion.BATCH.
    old = load(sums, first, 2), load(sums, second, 2), load(sums, third, 2), load(sums, fourth, 2)
    store(sums, first, old[0] + pair)
    store(sums, second, old[1] + pair)
    store(sums, third, old[2] + pair)
    store(sums, fourth, old[3] + pair)
