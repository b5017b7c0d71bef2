"""Synthetic training views of a target: random affine warps, with noise."""

import numpy as np

from ..._runtime.kernels import kernel
from ..imaging.affine import AffineSource
from ..imaging.warp import mapped

_MOST_TILT = 3.0  # one axis over the other: a view from 70 degrees
_MOST_ZOOM = 1.25  # a little more than half the way to the next level
_MOST_NOISE = 16.0  # grey levels either way
_NOISE_LENGTH = 8191


def random_stretch(random: np.random.Generator) -> np.ndarray:
    """The 2x2 matrix R(-phi) diag(a, b) R(phi). It needs no turn, since the tests make that."""
    phi, tilt = random.uniform(0, np.pi), _MOST_TILT ** random.random()
    zoom = _MOST_ZOOM ** random.uniform(-1, 1)
    turn = np.array([[np.cos(phi), -np.sin(phi)], [np.sin(phi), np.cos(phi)]])
    return zoom * turn.T @ np.diag([tilt**0.5, tilt**-0.5]) @ turn


def random_view(
    target: AffineSource, points: np.ndarray, margins: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A view that just holds each point with its margin, and the 3x3 matrix that leads to it."""
    matrix = np.eye(3)
    matrix[:2, :2] = random_stretch(random)
    moved = mapped(matrix, points)
    matrix[:2, 2] = random.random(2) - (moved - margins[:, None]).min(axis=0)
    width, height = np.ceil((moved + margins[:, None]).max(axis=0) + matrix[:2, 2]).astype(int)
    view = target.view(np.linalg.inv(matrix), (width, height))
    noise = random.uniform(-1, 1, _NOISE_LENGTH) * random.uniform(0, _MOST_NOISE)
    _add_noise(view.ravel(), np.rint(noise).astype(np.int16))
    return view, matrix


@kernel
def _add_noise(pixels: np.ndarray, noise: np.ndarray) -> None:
    """The noise repeats, which is much quicker than drawing it for every pixel."""
    for start in range(0, len(pixels), len(noise)):
        part = pixels[start : start + len(noise)]
        for index in range(len(part)):
            part[index] = min(max(np.int16(part[index] + noise[index]), np.int16(0)), np.int16(255))
