import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from fernwood._engine.hough import peaks

SHAPES = [(1, 1), (2, 50), (40, 3), (37, 61)]


@pytest.fixture(autouse=True)
def small_bands(monkeypatch):
    monkeypatch.setattr(peaks, "_BAND", 200)


@pytest.mark.parametrize("shape", SHAPES)
def test_smoothing_is_scipys(shape):
    totals = np.random.default_rng(0).integers(0, 9999, np.add(shape, (4, 10)), np.uint32)
    inner = totals[2:-2, 5:-5].astype(float)
    expected = 0.5 * ndimage.gaussian_filter(inner, 1.7, mode="constant", truncate=3)
    assert_allclose(peaks.smoothed(totals, (5, 2), 1.7, 0.5, 2), expected, rtol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
def test_peaks_are_those_of_a_maximum_filter(shape):
    scores = np.random.default_rng(1).random(shape, np.float32)
    expected = (scores == ndimage.maximum_filter(scores, (3, 9))) & (scores >= 0.4)
    assert_array_equal(peaks.peaks_of(scores, (4, 1), 0.4, 2), np.nonzero(expected))


def test_a_plateau_has_one_peak():
    assert_array_equal(peaks.peaks_of(np.ones((30, 40), np.float32), (2, 2), 0, 1), [[0], [0]])
