"""A whole image as histograms over a spatial pyramid (Bosch, Zisserman and Muñoz, 2007).

The features come in blocks, so that a classifier can weigh each kind. Saved models depend on them.
"""

from collections.abc import Sequence

import numpy as np

from .crops import crops_of
from .descriptors import rows_of, shape_cells
from .histograms import N_DIRECTIONS, gradient_histograms, hue_histograms, texture_histograms

# What each block counts, until the examples show otherwise. The first ones have few columns.
SHARES = {
    "brightness": 0.03,
    "colour": 0.1,
    "texture": 0.2,
    "outline": 0.15,
    "local texture": 0.35,
    "shape": 0.15,
    "thumbnail": 0.02,
}
N_COARSE = 4
# The octave, the radius and the margin of each local ternary pattern.
_PATTERNS = ((0, 1, 3), (0, 2, 12), (1, 2, 4))
_THUMBNAIL = 12
_SATURATED, _FAINT = 128, 4  # a tint and a gradient, in grey levels
_HALF = N_DIRECTIONS // 2
_SHARING = (1 - np.abs(np.arange(256) / 17 - np.arange(16)[:, None])).clip(0)


def pyramid_blocks(images: np.ndarray) -> list[np.ndarray]:
    """(n, planes, height, width) uint8 as the blocks of `SHARES`, each (n, columns) from 0 to 1."""
    grey, (height, width) = images[:, 0], images.shape[2:]
    octaves = grey, _shrunk(grey, (width // 2, height // 2))
    patterns = [
        texture_histograms(octaves[octave], (3, 3), radius, sign * margin)
        for octave, radius, margin in _PATTERNS
        for sign in (1, -1)
    ]
    texture = np.concatenate(patterns, axis=-1)
    colour = np.zeros((len(images), (16 + 4 + 1) * N_DIRECTIONS), np.float32)
    if images.shape[1] == 3:
        colour = _pyramid(hue_histograms(images[:, 1], images[:, 2], (4, 4)) / _SATURATED)
    return [
        np.sqrt([_shades(one) for one in octaves[1]]),
        colour,
        np.sqrt(np.einsum("nyxb->nb", texture) / 9),
        _outline(octaves),
        np.sqrt(rows_of(texture)),
        rows_of(shape_cells(grey, (6, 6))),
        _thumbnail(octaves[1]),
    ]


def _outline(octaves: Sequence[np.ndarray]) -> np.ndarray:
    """Edges without their sign, so the same for a light figure on dark as for a dark one."""
    signed = [gradient_histograms(octave, (4, 4)) for octave in octaves]
    edges = np.concatenate([one[..., :_HALF] + one[..., _HALF:] for one in signed], axis=-1)
    return _pyramid(edges / (rows_of(edges).sum(axis=1)[:, None, None, None] / 16 + _FAINT))


def _thumbnail(grey: np.ndarray) -> np.ndarray:
    """Three standard deviations from the mean are 0 and 1, unless the contrast is low."""
    values = rows_of(_shrunk(grey, (_THUMBNAIL, _THUMBNAIL))).astype(np.float32)
    values -= values.sum(axis=1, keepdims=True) / _THUMBNAIL**2
    spreads = np.sqrt(np.square(values).sum(axis=1, keepdims=True)) / _THUMBNAIL
    return np.maximum(values / (6 * (spreads + 2 * _FAINT)) + 0.5, 0)


def _shrunk(grey: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return crops_of(grey, np.array([0, 0, grey.shape[2], grey.shape[1]]), size)[0]


def _shades(grey: np.ndarray) -> np.ndarray:
    """A histogram in which each grey level is shared between its two nearest bins."""
    return np.vecdot(_SHARING, np.bincount(grey.ravel(), minlength=256) / grey.size)


def _pyramid(cells: np.ndarray) -> np.ndarray:
    """The roots of 4x4 cells, of their 2x2 and of the whole. Each level weighs the same."""
    levels = [cells / 16]
    while (last := levels[-1]).shape[1] > 1:
        rows = last[:, ::2] + last[:, 1::2]
        levels.append(rows[:, :, ::2] + rows[:, :, 1::2])
    return np.sqrt(np.concatenate(list(map(rows_of, levels)), axis=1))
