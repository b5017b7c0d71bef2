import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage
from support import pixel_twins as twins

from fernwood._engine.pixels.multiscale import MultiscaleFeatures
from fernwood._engine.pixels.scale_space import measures_of


def texture(shape):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(shape), 1.5)
    return (128 + 40 * noise / max(noise.std(), 0.01)).clip(0, 255).astype(np.uint8)


def measured(volume, spacing):
    steps = MultiscaleFeatures.of(1, 4, None, np.array(spacing)).steps
    scales = measures_of(volume, steps, np.zeros(3, int), np.array(volume.shape))
    return steps, np.array([one[..., : volume.shape[2]].astype(int) for one in scales])


@pytest.mark.parametrize(
    ("shape", "spacing"),
    [
        ((1, 45, 70), (1, 1)),
        ((1, 3, 5), (1, 1)),
        ((9, 20, 33), (1, 1, 1)),
        ((6, 20, 17), (3, 1, 1)),
    ],
)
def test_measures_equal_the_twins(shape, spacing):
    steps, ours = measured(volume := texture(shape), spacing)
    errors = abs(ours - twins.measures_of(volume, steps))
    assert errors.max() < 3 and errors.mean() < 0.3  # a root is steep near 0


@pytest.mark.parametrize(("shape", "order"), [((1, 30, 41), (0, 2, 1)), ((9, 14, 19), (2, 0, 1))])
def test_turning_an_image_only_moves_its_measures(shape, order):
    volume, spacing = texture(shape), [1] * (2 + (shape[0] > 1))
    turned = measured(volume.transpose(order)[..., ::-1], spacing)[1]
    moved = measured(volume, spacing)[1].transpose(0, 1, *np.add(order, 2))[..., ::-1]
    assert_allclose(turned, moved, atol=1)
