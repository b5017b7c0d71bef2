"""Each kernel of keypoint ferns against a plain NumPy twin."""

import numpy as np
import pytest
from scipy import ndimage
from support.targets import texture

from fernwood._engine.ferns.counts import SPARE_BYTES, LikelihoodTables
from fernwood._engine.imaging.affine import AffineSource
from fernwood._engine.keypoints import corners, matching, training
from fernwood._engine.keypoints.matching import Keypoints, Matches
from fernwood._engine.keypoints.pixel_tests import RADIUS, PixelTests
from fernwood._engine.keypoints.pyramid import WINDOW, pyramid, smoothed

SHAPES = [(36, 36), (41, 37), (50, 49), (64, 96)]


def noise(shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def windowed(values):
    return ndimage.correlate(values.astype(float), np.outer(WINDOW, WINDOW), mode="nearest")


@pytest.mark.parametrize("shape", [(1, 16), *SHAPES])
def test_smoothing(shape):
    for image in (noise(shape), np.full(shape, 255, np.uint8)):
        np.testing.assert_array_equal(smoothed(image), (windowed(image) + 128) // 256)


def test_a_spot_has_one_place_at_every_level():
    y, x = np.indices((301, 403))
    levels = pyramid((250 * np.exp(-((x - 170) ** 2 + (y - 131) ** 2) / 800)).astype("u1"), 20)
    assert len(levels) == 7
    for level in levels:
        centre = np.array(ndimage.center_of_mass(level.pixels)[::-1])
        np.testing.assert_allclose(level.to_image(centre), [170, 131], atol=0.2)
        np.testing.assert_allclose(level.from_image(level.to_image(centre)), centre)


@pytest.mark.parametrize("shape", SHAPES)
def test_corner_strengths(shape):
    down, across = 2 * np.array(np.gradient(noise(shape).astype(float)))
    xx, yy, xy = windowed(across**2), windowed(down**2), windowed(across * down)
    expected, inner = (xx * yy - xy**2) / (xx + yy + 1), np.s_[15:-15, 15:-15]
    found = corners.corner_strengths(noise(shape))
    np.testing.assert_allclose(found[inner], expected[inner], rtol=1e-4)


@pytest.mark.parametrize("count", [0, 5, 1000])
@pytest.mark.parametrize("shape", SHAPES)
def test_peaks(shape, count):
    heights = np.random.default_rng(0).random(shape, np.float32)
    is_peak = (heights == ndimage.maximum_filter(heights, 3)) & (heights > 0.8)
    peaks = np.argwhere(is_peak[16:-16, 16:-16]) + 16
    expected = peaks[np.sort(np.argsort(-heights[tuple(peaks.T)])[:count]), ::-1]
    np.testing.assert_array_equal(np.rint(corners.highest_peaks(heights, count, 0.8)), expected)


def test_a_peak_is_placed_between_pixels_and_a_plateau_has_one():
    y, x = np.indices((50, 60))
    hill = (9 - (x - 30.3) ** 2 - (y - 21.8) ** 2).astype("f4")
    np.testing.assert_allclose(corners.highest_peaks(hill, 9, 0), [[30.3, 21.8]], atol=0.01)
    assert len(corners.highest_peaks(hill.clip(0, 7.5), 9, 0)) == 1


def test_pixel_tests():
    image, random = smoothed(texture(0)), np.random.default_rng(0)
    tests, points = PixelTests.draw(5, 11, random), random.integers(-9, 250, (40, 2))
    cells, angles = tests.apply(image, points)
    y, x = np.indices((32, 32)) - 16
    weights = (x + 1j * y) * np.exp(-(x**2 + y**2) / 98) * (np.hypot(x, y) <= RADIUS)
    for (x, y), of_point, angle in zip(points.clip(16, (224, 184)), cells.T, angles, strict=True):
        slope = (image[y - 16 : y + 16, x - 16 : x + 16] * weights).sum()
        assert np.exp(1j * angle) == pytest.approx(slope / abs(slope), abs=1e-3)
        turn = np.exp(1j * round(angle * 32 / np.pi) * np.pi / 32)
        places = np.round(tests.pairs @ [1, 1j] * turn)
        values = image[y + places.imag.astype(int), x + places.real.astype(int)]
        expected = (values[..., 0] < values[..., 1]) @ 2 ** np.arange(11)[::-1]
        np.testing.assert_array_equal(of_point, expected)


@pytest.mark.parametrize(("n_ferns", "n_classes"), [(1, 2), (7, 63), (7, 64), (256, 130)])
def test_leaders(n_ferns, n_classes):
    evidence = noise(n_ferns * 4 * n_classes + SPARE_BYTES) | 192  # ties, and sums near 16 bits
    cells = noise((n_ferns, 50)).astype(np.uint16) % 4
    classes, leads = LikelihoodTables(evidence, 4, 0.5, np.zeros(n_classes)).leaders(cells)
    by_fern = evidence[:-SPARE_BYTES].reshape(n_ferns, 4, n_classes)
    totals = by_fern[np.arange(n_ferns)[:, None], cells].sum(axis=0)
    np.testing.assert_array_equal(classes, totals.argmax(axis=1))
    np.testing.assert_array_equal(leads, 0.5 * np.diff(np.sort(totals))[:, -1])


@pytest.mark.parametrize("count", [0, 1, 64, 99])
def test_support(count):
    random = np.random.default_rng(0)
    target, scene = (
        Keypoints(
            random.random((count, 2)) * 40, random.random(count), random.integers(0, 2, count)
        )
        for _ in range(2)
    )
    matches = Matches(target, scene, np.ones(count))
    factors = matches.similarities()[:, None]
    here, there = (side.points @ [1, 1j] - (side.points @ [1, 1j])[:, None] for side in matches[:2])
    agrees = (
        (abs(there - factors * here) < matching._SLACK * abs(factors * here))
        & (abs(factors.T - factors) < matching._SLACK * abs(factors))
        & (abs(here) > matching._NEAREST)
    )
    np.testing.assert_array_equal(matches.support(), agrees.sum(axis=1))


@pytest.mark.parametrize("shape", [(1, 1), *SHAPES])
def test_affine_views(shape):
    matrix = np.array([[0.83, -0.41, 3.2], [0.37, 1.21, -17.6], [0, 0, 1]])
    view = AffineSource.of(noise(shape)).view(matrix, (125, 70))
    y, x = np.indices((70, 128))
    places = np.tensordot(matrix, [x, y, np.ones_like(x)], 1)[1::-1]
    expected = ndimage.map_coordinates(noise(shape), places, float, order=1, mode="nearest")
    np.testing.assert_allclose(view, expected, atol=1.5)


def test_noise_repeats_and_saturates():
    pixels, added = noise(1000), np.arange(-30, 31, dtype=np.int16)
    expected = (pixels + np.resize(added, 1000)).clip(0, 255)
    training._add_noise(pixels, added)
    np.testing.assert_array_equal(pixels, expected)
