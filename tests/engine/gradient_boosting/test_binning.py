import numpy as np
import pytest

from fernwood._engine.gradient_boosting.binning import bins_of, thresholds_of

RANDOM = np.random.default_rng(0)
COLUMNS = {
    "normal": RANDOM.normal(size=20_000),
    "single precision": RANDOM.normal(size=500).astype(np.float32),
    "mostly zero": RANDOM.normal(size=9000) * (RANDOM.random(9000) < 0.2),
    "neighbours": 1 + np.finfo(float).eps * RANDOM.integers(0, 9, 100),
    "extremes": np.array([-1.7e308, -5e-324, 0, 5e-324, 1.6e308, 1.7e308, np.nan]),
    "missing": np.full(5, np.nan),
}


@pytest.mark.parametrize("max_bins", [2, 16, 255])
@pytest.mark.parametrize("name", COLUMNS)
def test_a_bin_is_the_number_of_thresholds_below_and_none_is_empty(name, max_bins):
    values = COLUMNS[name]
    thresholds, is_known = thresholds_of(values, None, max_bins), values == values
    bins, n_wanted = bins_of(values, thresholds), min(len(set(values[is_known])), max_bins)
    expected = np.where(is_known, np.searchsorted(thresholds, values), len(thresholds) + 1)
    np.testing.assert_array_equal(bins, expected)
    assert 0.9 * n_wanted <= len(set(bins[is_known])) <= n_wanted
    assert np.bincount(bins[is_known]).all()


def test_bins_hold_even_shares_of_the_weight():
    values = COLUMNS["normal"]
    counts = 1 + 4 * (values > 0)
    thresholds = thresholds_of(values, 1.0 * counts, 20)
    np.testing.assert_array_equal(thresholds, thresholds_of(values.repeat(counts), None, 20))
    shares = np.bincount(bins_of(values, thresholds), counts) / counts.sum()
    np.testing.assert_allclose(shares, 1 / 20, rtol=0.01)
