import numpy as np
import pytest

from fernwood._engine import ranks
from fernwood._engine.arrays import narrowed, widened
from fernwood._engine.ranks import rank_columns
from fernwood._engine.searching import count_below, dense_ranks, index_size
from fernwood._engine.sorting import DIGITS, sort_items


@pytest.mark.parametrize(("n_threads", "is_large"), [(1, False), (3, False), (3, True)])
def test_codes_are_ranks_in_the_fewest_bytes(n_threads, is_large, monkeypatch):
    if is_large:
        monkeypatch.setattr(ranks, "_CELLS_OF_A_LARGE_TABLE", 0)
    rng = np.random.default_rng(0)
    n_rows = 70_001
    X = np.column_stack(
        [rng.permutation(n_rows) % count for count in (1, 255, 256, 65_535, 65_536)]
        + [np.where(rng.random(n_rows) < 0.5, np.nan, rng.choice([-0.0, 0.0, 5e-324], n_rows))]
        + [np.full(n_rows, np.nan)]
    )
    table = rank_columns(X, np.zeros(7, bool), n_threads, ranks.Encoding(by_column=False))
    assert table.codes.widths[:7].tolist() == [1, 1, 2, 2, 3, 1, 1]
    some = rng.choice(n_rows, 9)
    for index, column in enumerate(X.T):
        values = np.unique(column[~np.isnan(column)])
        expected = np.where(np.isnan(column), 0, np.searchsorted(values, column) + 1)
        for copy in (index, index + 7):
            assert np.array_equal(table.codes.of_column(copy, n_rows), expected)
            assert np.array_equal(table.codes.take(some).of_column(copy, 9), expected[some])
        assert np.array_equal(table.values[slice(*table.value_starts[index : index + 2])], values)


@pytest.mark.parametrize("size", [0, 1, 7, 8, 9, 63, 64, 65, 511, 512, 600])
def test_count_below_is_searchsorted(size):
    ascending, queries = np.arange(float(size)), np.r_[np.arange(-2, 1300) / 2, np.inf]
    counts, index = np.empty(len(queries), np.uint32), np.empty(index_size(2 * size))
    found, n_distinct = dense_ranks(np.tile(ascending[::-1], 2), index, 0)
    assert (found.tolist(), n_distinct) == (2 * ascending[::-1].tolist(), size)
    count_below(index, size, queries, counts)
    assert np.array_equal(counts, np.searchsorted(ascending, queries))


@pytest.mark.parametrize("size", [1, 48, 49, 1000])
@pytest.mark.parametrize("highest", [3, 300, 70_000, 2**31 - 1])
def test_sorting_is_stable(size, highest):
    items = np.random.default_rng(size).integers(0, highest + 1, size) << 32 | np.arange(size)
    expected = np.sort(items)
    sort_items(items, np.empty_like(items), np.empty(DIGITS, np.int64), highest)
    assert np.array_equal(items, expected)


@pytest.mark.parametrize(
    ("last", "dtype"),
    [(255, "u1"), (256, "u2"), (2**32 - 1, "u4"), (-1, "f4"), (np.inf, "f4"), (0.1, "f8")],
)
def test_narrowing_loses_nothing(last, dtype):
    array = np.append(np.ones(100), last)
    assert narrowed(array).dtype == dtype
    assert np.array_equal(widened(narrowed(array), np.float64, (101,)), array)
