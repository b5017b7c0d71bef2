import numpy as np
import pytest
from PIL import Image
from support import descriptor_twins as twins

from fernwood._engine.imaging.crops import crops_of
from fernwood._engine.imaging.descriptors import colour_cells, rows_of, shape_cells
from fernwood._engine.imaging.histograms import (
    gradient_histograms,
    hue_histograms,
    texture_histograms,
)

SHAPES_AND_GRIDS = [((32, 48), (6, 4)), ((17, 23), (5, 3)), ((1, 1), (1, 1)), ((2, 3), (7, 5))]


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize(("shape", "grid"), SHAPES_AND_GRIDS)
def test_histograms_equal_their_twins(shape, grid):
    grey, other = noise(2, 2, *shape)
    expected = [twins.gradients(image, grid) for image in grey]
    assert np.allclose(gradient_histograms(grey, grid), expected, atol=2e-3)
    expected = [twins.directions(*pair, grid) for pair in np.stack([grey, other], 1) - 128.0]
    assert np.allclose(hue_histograms(grey, other, grid), expected, atol=2e-3)
    for radius, margin in [(1, 0), (1, 30), (3, -30)]:
        expected = [twins.patterns(image, grid, radius, margin) for image in grey]
        assert np.allclose(texture_histograms(grey, grid, radius, margin), expected)


def test_crops_are_pillows():
    random, planes = np.random.default_rng(0), noise(2, 200, 260)
    boxes = np.c_[random.uniform(30, 60, (30, 2)), random.uniform(3, 110, (30, 2))]
    for (x, y, width, height), crop in zip(boxes, crops_of(planes, boxes, (20, 12)), strict=True):
        image = Image.fromarray(planes[1].astype(np.float32))
        expected = image.resize((20, 12), Image.BILINEAR, (x, y, x + width, y + height))
        assert np.abs(crop[1] - np.asarray(expected)).max() < 0.51


def test_a_crop_repeats_the_border():
    planes = noise(1, 9, 14)
    boxes = np.array(
        [[-20, -7, 50, 30], [12, 5, 6, 9], [30, 20, 5, 5], [0, 0, 14, 9], [3, 3, 0, 0]]
    )
    padded = np.pad(planes, [(0, 0), (40, 40), (40, 40)], "edge")
    crops, moved = crops_of(planes, boxes, (14, 9)), np.add(boxes, [40, 40, 0, 0])
    assert np.abs(crops - crops_of(padded, moved, (14, 9)).astype(int)).max() <= 1
    assert np.array_equal(crops[3], planes)


def descriptors(images):
    return np.c_[rows_of(shape_cells(images[:, 0], (6, 6))), rows_of(colour_cells(images, (3, 3)))]


def test_cells_depend_on_their_own_image_and_hardly_on_its_contrast():
    images = noise(3, 3, 36, 36)
    images[2] = 128
    rows = descriptors(images)
    assert rows.shape == (3, 1008) and rows.dtype == np.float32 and np.isfinite(rows).all()
    assert np.array_equal(rows[1:2], descriptors(images[1:2]))
    assert descriptors(images[:0]).shape == (0, 1008)
    images[:, 0] //= 2
    assert np.abs(descriptors(images) - rows).mean() < 0.01
