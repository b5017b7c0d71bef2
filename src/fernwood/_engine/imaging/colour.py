"""From RGB to luma and chroma (YCbCr), here called brightness and tints."""

import numpy as np

from ..._runtime.kernels import inline, kernel, read_only, unsigned
from .bands import by_band

_WHOLE = 1 << 15
# Weights of red, green and blue, and an offset. The first row is OpenCV's grey, to the bit.
_BRIGHTNESS_AND_TINTS = np.array(
    [
        [9798, 19235, 3735, _WHOLE // 2],
        [-5529, -10855, 16384, 128 * _WHOLE],
        [16384, -13720, -2664, 128 * _WHOLE],
    ],
    np.int32,
)
NO_TINT = 128


def planes_of(
    pixels: np.ndarray, n_planes: int, is_bgr: bool = False, n_threads: int = 1
) -> np.ndarray:
    """Grey, RGB or RGBA uint8 as (1, H, W) brightness, or as (3, H, W) with two tints after it."""
    if pixels.ndim == 2:
        tints = [np.full_like(pixels, NO_TINT)] * 2 if n_planes == 3 else []
        return np.array([pixels, *tints]) if tints else pixels[None]
    planes = np.empty((n_planes, *pixels.shape[:2]), np.uint8)
    mixes = _BRIGHTNESS_AND_TINTS[:, [2, 1, 0, 3]].copy() if is_bgr else _BRIGHTNESS_AND_TINTS

    def mix(rows: slice) -> None:
        values = read_only(pixels[rows], np.uint8).reshape(-1)
        for plane, weights in zip(planes, mixes, strict=False):
            _mix(values, pixels.shape[2], weights, plane[rows].reshape(-1))

    by_band(mix, len(pixels), pixels.shape[1], n_threads)
    return planes


@kernel
def _mix(values: np.ndarray, depth: int, weights: np.ndarray, plane: np.ndarray) -> None:
    if depth == 3:  # a constant depth lets the loop be vectorised
        _mix_pixels(values, unsigned(3), weights, plane)
    else:
        _mix_pixels(values, unsigned(4), weights, plane)


@inline
def _mix_pixels(values: np.ndarray, depth: int, weights: np.ndarray, plane: np.ndarray) -> None:
    first, second, third, offset = weights[0], weights[1], weights[2], weights[3]
    for pixel in range(unsigned(len(plane))):
        at = pixel * depth
        total = first * values[at] + second * values[at + unsigned(1)]
        plane[pixel] = np.uint32(total + third * values[at + unsigned(2)] + offset) >> 15
