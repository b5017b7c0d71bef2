"""Training crops as they might look in another light, or at another magnification."""

import numpy as np

from .scaling import UNCHANGED, stretched

_AROUND = 96  # pixels that a zoomed crop keeps around it


def relit(pixels: np.ndarray, seed: int) -> np.ndarray:
    """A scaled image with another gamma, gain, haze and noise."""
    random, (black, white) = np.random.default_rng(seed), UNCHANGED
    gamma, gain = np.exp(random.uniform((-0.3, -0.5), (0.3, 0.25)))
    haze, noise = random.uniform(0, 0.08), random.uniform(0, 0.2) ** 2
    shades = ((np.arange(256) - black).clip(0) / (white - black)) ** gamma * gain + haze
    values = shades.astype(np.float32)[pixels]
    values += noise * random.standard_normal(pixels.shape, np.float32)
    return stretched(values, np.tile((0.0, 1.0), (len(pixels), 1)))


def zoomed(
    pixels: np.ndarray, labels: np.ndarray, start: np.ndarray, end: np.ndarray, zoom: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A crop of a grey picture, enlarged about its centre but of the same size.

    Gives its pixels and their surroundings, where among those it starts, and its labels.
    """
    from scipy import ndimage

    def resampled(plane: np.ndarray, margin: int, order: int) -> np.ndarray:
        shape = (end - start)[1:] + 2 * margin
        offset = (start + end - 1)[1:] / 2 - (shape - 1) / 2 / zoom
        matrix = np.eye(2) / zoom
        return ndimage.affine_transform(plane, matrix, offset, shape, order=order, mode="mirror")

    seen = resampled(pixels[0, 0], _AROUND, 1)[None, None]
    return seen, np.array([0, _AROUND, _AROUND]), resampled(labels[0], 0, 0)[None]
