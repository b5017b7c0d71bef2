"""The tests of ferns on a table: a threshold on a column, or a subset of its categories."""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, read_only, unsigned
from ..arrays import narrowed, require, starts_of, widened
from ..ranks import RankedTable


class ColumnTests(NamedTuple):
    """The first four arrays are (ferns, tests). A fern's first test is its leaves' highest bit."""

    column: np.ndarray
    threshold: np.ndarray  # a value above it sets the bit
    missing_bit: np.ndarray
    category_start: np.ndarray  # where the test's `category_bits` begin; -1 for a threshold
    category_bits: np.ndarray

    def leaves(self, by_column: np.ndarray, ferns: slice) -> np.ndarray:
        """The (ferns, rows) leaves of a (columns, rows) table whose categories are all known."""
        first, end, _ = ferns.indices(len(self.column))
        leaves = np.zeros((end - first, by_column.shape[1]), np.uint32)
        _find_leaves(self, read_only(by_column, np.float64), first, leaves)
        return leaves

    def to_state(self) -> dict[str, np.ndarray]:
        return {
            "column": narrowed(self.column),
            "threshold": narrowed(self.threshold),
            "missing_bit": narrowed(self.missing_bit),
            "level_bits": narrowed(self.category_bits),
        }

    @classmethod
    def from_state(cls, arrays: dict[str, Any], n_categories: np.ndarray) -> "ColumnTests":
        shape = arrays["column"].shape
        column = widened(arrays["column"], np.int64, shape)
        require(column.ndim == 2 and column.size, "it has no ferns")
        require((column < len(n_categories)).all(), "a test reads a column that is not there")
        category_start, n_bits = _category_starts(column, n_categories)
        return cls(
            column,
            widened(arrays["threshold"], np.float64, shape),
            widened(arrays["missing_bit"], np.uint8, shape) & 1,
            category_start,
            widened(arrays["level_bits"], np.uint8, (n_bits,)) & 1,
        )


def draw_tests(
    table: RankedTable,
    weights: np.ndarray,
    n_categories: np.ndarray,
    shape: tuple[int, int],
    random: np.random.RandomState,
) -> ColumnTests:
    """Draw tests that part the training rows, as if a row of weight 2 were there twice.

    A column's chance is that of two random rows differing in it, so near-constant ones are rare.
    """
    shares = [
        np.bincount(table.codes.of_column(column, len(weights)), weights) / weights.sum()
        for column in range(len(n_categories))
    ]
    chances = np.array([max(1 - one @ one, 1e-12) * (np.count_nonzero(one) > 1) for one in shares])
    chances = chances if chances.any() else np.ones_like(chances)
    column = random.choice(len(chances), shape, p=chances / chances.sum()).astype(np.int64)
    category_start, n_bits = _category_starts(column, n_categories)
    missing_bit, category_bits = (
        random.randint(2, size=size, dtype=np.uint8) for size in (shape, n_bits)
    )
    tests = ColumnTests(column, np.full(shape, np.inf), missing_bit, category_start, category_bits)
    for one in np.unique(column):
        values = table.values[table.value_starts[one] : table.value_starts[one + 1]]
        _choose_thresholds(tests, column == one, values, shares[one][1:], random)
    return tests


def _choose_thresholds(
    tests: ColumnTests,
    chosen: np.ndarray,
    values: np.ndarray,
    shares: np.ndarray,
    random: np.random.RandomState,
) -> None:
    """Put each test of one column between two neighbouring values, favouring the middle ones."""
    starts = tests.category_start[chosen]
    if len(values) < 2:  # all that is left to ask is whether the value is missing
        tests.missing_bit[chosen] = 1
        if starts[0] >= 0:
            tests.category_bits[starts[:, None] + values.astype(int)] = 0
        return
    below = np.cumsum(shares[:-1])
    above = np.maximum(shares.sum() - below, 1e-12)
    gap_weights = np.cumsum((shares[:-1] + shares[1:]) * below * above)
    gaps = np.searchsorted(gap_weights, random.random_sample(len(starts)) * gap_weights[-1])
    low, high = values[gaps], values[gaps + 1]
    if starts[0] >= 0:
        bits = tests.category_bits
        bits[starts + high.astype(int)] = 1 - bits[starts + low.astype(int)]
    else:
        middle = low / 2 + high / 2
        tests.threshold[chosen] = np.where((low <= middle) & (middle < high), middle, low)


def _category_starts(column: np.ndarray, n_categories: np.ndarray) -> tuple[np.ndarray, int]:
    sizes = n_categories[column]
    starts = starts_of(sizes.ravel())
    return np.where(sizes > 0, starts[:-1].reshape(column.shape), -1), int(starts[-1])


@kernel
def _find_leaves(tests: ColumnTests, by_column: np.ndarray, first: int, leaves: np.ndarray) -> None:
    """Append each test's bit to the (ferns, rows) leaves of the ferns from `first` on."""
    for fern in range(first, first + len(leaves)):
        for test in range(tests.column.shape[1]):
            values = by_column[tests.column[fern, test]]
            _append_bit(tests, fern, test, values, leaves[fern - first])


@inline
def _append_bit(
    tests: ColumnTests, fern: int, test: int, values: np.ndarray, leaves: np.ndarray
) -> None:
    threshold, start = tests.threshold[fern, test], tests.category_start[fern, test]
    missing_bit, bits = tests.missing_bit[fern, test], tests.category_bits
    if start >= 0:
        for row in range(len(values)):
            is_known = values[row] >= 0
            bit = bits[unsigned(start + int(values[row]))] if is_known else missing_bit
            leaves[row] = 2 * leaves[row] + bit
    elif missing_bit:
        for row in range(len(values)):
            leaves[row] = 2 * leaves[row] + (not values[row] <= threshold)
    else:
        for row in range(len(values)):
            leaves[row] = 2 * leaves[row] + (values[row] > threshold)
