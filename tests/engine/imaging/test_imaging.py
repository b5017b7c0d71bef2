import cv2
import numpy as np
import pytest
from support.cascade_twins import photo, resize

from fernwood._engine.imaging.colour import planes_of
from fernwood._engine.imaging.resize import halved, resized, resized_parts
from fernwood._engine.imaging.warp import warped


@pytest.mark.parametrize("depth", [3, 4])
def test_brightness_and_tints_are_opencvs(depth):
    bgr = np.random.default_rng(0).integers(0, 256, (70, 91, depth), np.uint8)
    bgr[0, :3, :3] = 255 * np.eye(3)
    planes = planes_of(bgr, 3, is_bgr=True)
    assert np.array_equal(planes[0], cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY))
    tints = cv2.cvtColor(bgr[..., :3], cv2.COLOR_BGR2YCrCb).transpose(2, 0, 1)[[2, 1]]
    assert np.abs(planes[1:].astype(int) - tints).max() <= 2
    assert np.array_equal(planes, planes_of(bgr[..., 2::-1], 3))


def test_resizing_is_opencvs_to_the_bit():
    rng = np.random.default_rng(0)
    for _ in range(100):
        image = rng.integers(0, 256, rng.integers(1, 90, 2), np.uint8)
        size = tuple(rng.integers(1, 120, 2).tolist())
        assert np.array_equal(resized(image, size), resize(image, size))


def test_a_part_repeats_the_border():
    grey = photo(64)[..., 0]
    part = resized_parts(grey[None], np.array([[32, 40, -3, 30]]), (40, 15))[0, 0]
    assert np.array_equal(part[:10, 3:35], resize(grey, (32, 40))[30:])
    assert (part[:, :3] == part[:, :1]).all()
    assert (part[10:] == part[10]).all()


def test_halving_takes_means():
    grey = photo(64)[:74, :, 0]
    assert np.abs(halved(grey) - grey.reshape(37, 2, 32, 2).mean(axis=(1, 3))).max() <= 0.5


def test_warping_agrees_with_opencv():
    grey = cv2.GaussianBlur(photo(128)[..., 1], (0, 0), 1)
    matrix = np.array([[0.9, 0.3, -20], [-0.2, 1.1, 5], [1e-3, 0, 1]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    expected = cv2.warpPerspective(grey, matrix, (99, 160), None, flags, cv2.BORDER_REPLICATE)
    assert np.abs(warped(grey, matrix, (99, 160)).astype(int) - expected).max() <= 2
    assert warped(grey, np.zeros((3, 3)), (4, 4)).max() == grey[0, 0]
