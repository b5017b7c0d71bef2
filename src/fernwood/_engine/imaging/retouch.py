"""Photometric augmentation: random changes of focus, light, noise and saturation."""

from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import kernel, unsigned
from .colour import NO_TINT

_GRAIN_SIZE = 1 << 14


class _Looks(NamedTuple):
    """For each image."""

    curves: np.ndarray  # (n, 256) float32, from the old brightness to the new
    blurs: np.ndarray  # 1 averages 3x3 pixels; below 0 sharpens
    slopes: np.ndarray  # (n, 2), the change of light from the centre to the right and to the bottom
    noises: np.ndarray  # in grey levels
    grains: np.ndarray  # where in the grain its noise starts


def retouched(images: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A changed copy of (n, planes, height, width) uint8."""
    count, width = len(images), int(images.shape[3])
    greys = np.linspace(0, 1, 256, dtype=np.float32)
    gammas, contrasts, shifts = random.random((3, count, 1), np.float32)
    contrasts = 1 - 0.6 * contrasts**2
    curves = 255 * (greys ** np.exp(gammas - 0.5) * contrasts + shifts * (1 - contrasts))
    looks = _Looks(
        curves,
        random.triangular(-0.6, 0, 1.2, count).astype(np.float32),
        random.normal(0, 0.1, (count, 2)).astype(np.float32),
        6 * random.random(count, np.float32) ** 3,
        random.integers(_GRAIN_SIZE, size=count),
    )
    grain = random.standard_normal(_GRAIN_SIZE + width, np.float32)
    result = np.empty(images.shape, np.uint8)
    _retouch(np.array(images, order="C"), looks, grain, np.empty(width + 2, np.float32), result)
    # Some lose their colour, so that a model that has learned colours also works without them.
    saturations = random.uniform(-0.3, 2, (count, 1, 1, 1)).clip(0, 1).astype(np.float32)
    result[:, 1:] = (images[:, 1:] - np.float32(NO_TINT)) * saturations + (NO_TINT + 0.5)
    return result


@kernel
def _retouch(
    images: np.ndarray, looks: _Looks, grain: np.ndarray, columns: np.ndarray, result: np.ndarray
) -> None:
    count, _, height, width = images.shape
    one, half, white = np.float32(1), np.float32(0.5), np.float32(255)
    for index in range(count):
        grey, curve, blur = images[index, 0], looks.curves[index], looks.blurs[index]
        across, noise = np.float32(2 * looks.slopes[index, 0] / width), looks.noises[index]
        for y in range(height):
            above, row, below = grey[max(y - 1, 0)], grey[y], grey[min(y + 1, height - 1)]
            for x in range(width):
                columns[x + 1] = above[x] + row[x] + below[x]
            columns[0], columns[width + 1] = columns[1], columns[width]
            down = looks.slopes[index, 1] * (2 * y / height - 1)
            light = np.float32(one + down - looks.slopes[index, 0])
            start, out = (looks.grains[index] + 7919 * y) % _GRAIN_SIZE, result[index, 0, y]
            for x in range(width):
                mean = (columns[x] + columns[x + 1] + columns[x + 2]) * np.float32(1 / 9)
                value = min(max(row[x] + blur * (mean - row[x]) + half, half), white)
                value = curve[unsigned(np.int32(value))] * (light + across * np.float32(x))
                out[x] = np.int32(min(max(value + noise * grain[start + x] + half, half), white))
