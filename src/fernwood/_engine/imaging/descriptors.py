"""An image's shape and colour in a grid of cells, for linear models and for trees.

Images come as (n, planes, height, width) uint8, with the one or three planes of `planes_of`.
Histograms are square-rooted, so that a dot product is Hellinger's kernel.
Saved models depend on these numbers.
"""

import numpy as np

from .histograms import N_DIRECTIONS, gradient_histograms, hue_histograms

_FLAT = 2.0  # gradients about this weak, in grey levels, are noise: normalising does not raise them
_HALF = N_DIRECTIONS // 2


def shape_cells(grey: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """Histograms of oriented gradients, as (n, down, across, 24): with their sign, and without.

    Each is normalised by the gradients of the 3x3 cells around it.
    """
    signed = gradient_histograms(grey, grid)
    cells = np.concatenate([signed, signed[..., :_HALF] + signed[..., _HALF:]], axis=-1)
    around = _smoothed(_smoothed(np.einsum("nyxb->nyx", signed), 1), 2)
    cells /= (around + np.float32(_FLAT))[..., None]
    return np.sqrt(cells, out=cells)


def colour_cells(images: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """Histograms of hues, as (n, down, across, 16). They are 0 where an image is grey."""
    return np.sqrt(hue_histograms(images[:, 1], images[:, 2], grid) / np.float32(32))


def rows_of(cells: np.ndarray) -> np.ndarray:
    return cells.reshape(len(cells), np.prod(cells.shape[1:], dtype=int))


def _smoothed(values: np.ndarray, axis: int) -> np.ndarray:
    """By 1 2 1, with the ends repeated."""
    places = np.arange(values.shape[axis])
    sides = values.take(places - 1, axis, mode="clip") + values.take(places + 1, axis, mode="clip")
    return (sides + 2 * values) / 4
