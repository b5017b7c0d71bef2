"""A whole image as histograms over a spatial pyramid (Bosch, Zisserman and Muñoz, 2007).

The features come in blocks, so that a classifier can weigh each kind. Saved models depend on them.
"""

import numpy as np

from .crops import crops_of
from .descriptors import colour_cells, rows_of, shape_cells
from .histograms import N_DIRECTIONS, gradient_histograms, texture_histograms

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
_THUMBNAIL = (12, 12)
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
    # Without their sign, edges are the same in a light figure on dark and in a dark one on light.
    signed = np.stack([gradient_histograms(octave, (4, 4)) for octave in octaves], axis=-2)
    edges = signed[..., : N_DIRECTIONS // 2] + signed[..., N_DIRECTIONS // 2 :]
    edges = edges.reshape(len(images), 4, 4, -1)
    edges /= edges.sum(axis=3).mean(axis=(1, 2))[:, None, None, None] + 4
    hues = np.zeros((len(images), 4, 4, N_DIRECTIONS), np.float32)
    if images.shape[1] == 3:
        hues = colour_cells(images, (4, 4)) ** 2 / 4
    thumbnail = rows_of(_shrunk(octaves[1], _THUMBNAIL)).astype(np.float32)
    thumbnail -= thumbnail.mean(axis=1, keepdims=True)
    thumbnail /= 6 * np.sqrt(np.square(thumbnail).mean(axis=1, keepdims=True)) + 48
    return [
        np.sqrt([_shades(one) for one in octaves[1]]),
        _pyramid(hues),
        np.sqrt(texture.mean(axis=(1, 2))),
        _pyramid(edges),
        np.sqrt(rows_of(texture)),
        rows_of(shape_cells(grey, (6, 6))),
        (thumbnail + 0.5).clip(0),
    ]


def _shrunk(grey: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return crops_of(grey, np.array([0, 0, grey.shape[2], grey.shape[1]]), size)[0]


def _shades(grey: np.ndarray) -> np.ndarray:
    """A histogram in which each grey level is shared between its two nearest bins."""
    return np.vecdot(_SHARING, np.bincount(grey.ravel(), minlength=256) / grey.size)


def _pyramid(cells: np.ndarray) -> np.ndarray:
    """The roots of 4x4 cells, of their 2x2 and of the whole. Each level weighs the same."""
    halves = cells.reshape(len(cells), 2, 2, 2, 2, -1).mean(axis=(2, 4))
    levels = [rows_of(cells) / 16, rows_of(halves) / 4, halves.mean(axis=(1, 2))]
    return np.sqrt(np.hstack(levels))
