"""The ferns' binary tests on the patch around a point: is this pixel darker than that one?

The tests rotate with the patch's orientation, the direction to its intensity centroid, as in ORB.
The ferns then need not learn every rotation, and spend their leaves on changes of viewpoint.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, unsigned
from ..._runtime.vectors import convert, load, repeat, store, sum_lanes
from .pyramid import PATCH

RADIUS = PATCH // 2 - 1
_N_TURNS = 64
_LANES = 8
_SPREAD = 7.0  # of the tested pixels about the centre


def _direction_weights(spread: float) -> np.ndarray:
    offsets = np.indices((PATCH, PATCH))[::-1] - PATCH // 2
    squares = (offsets**2).sum(axis=0)
    return (offsets * np.exp(-squares / (2 * spread**2)) * (squares <= RADIUS**2)).astype("f4")


_DIRECTION_WEIGHTS = _direction_weights(7.0)


def directions_at(pixels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """In radians from the x axis to the y axis, for (x, y) of a smoothed image."""
    return PixelTests.of(np.zeros((0, 0, 2, 2))).apply(pixels, points)[1]


class PixelTests(NamedTuple):
    pairs: np.ndarray  # (ferns, tests, 2 pixels, x and y) from the centre, for the direction 0
    places: np.ndarray  # (turns, ferns, tests, 2 pixels) in a flat patch

    @classmethod
    def of(cls, pairs: np.ndarray) -> "PixelTests":
        turns = np.exp(2j * np.pi * np.arange(_N_TURNS) / _N_TURNS)
        turned = np.multiply.outer(turns, pairs @ [1, 1j]) + PATCH // 2 * (1 + 1j)
        return cls(pairs, (np.rint(turned.imag) * PATCH + np.rint(turned.real)).astype(np.uint16))

    @classmethod
    def draw(cls, n_ferns: int, n_tests: int, random: np.random.Generator) -> "PixelTests":
        pairs = random.normal(0, _SPREAD, (8 * n_ferns * n_tests + 64, 2, 2))
        is_inside = np.linalg.norm(pairs, axis=2).max(axis=1) <= RADIUS
        is_apart = np.linalg.norm(pairs[:, 0] - pairs[:, 1], axis=1) >= 3
        return cls.of(np.resize(pairs[is_inside & is_apart], (n_ferns, n_tests, 2, 2)))

    def apply(self, pixels: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (ferns, points) leaves and the directions, at (x, y) of a smoothed image.

        A point without room for its patch is moved inward.
        """
        last = np.array(pixels.shape[::-1]) - PATCH
        lefts, tops = (np.rint(points).astype(np.int64) - PATCH // 2).clip(0, last).T
        leaves, angles = np.empty((len(self.pairs), len(points)), np.uint16), np.empty(len(points))
        starts, patch = tops * pixels.shape[1] + lefts, np.empty(PATCH**2, np.uint8)
        _apply(pixels, starts, self.places, _DIRECTION_WEIGHTS, patch, leaves, angles)
        return leaves, angles


@kernel
def _apply(
    pixels: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    patch: np.ndarray,
    leaves: np.ndarray,
    angles: np.ndarray,
) -> None:
    for point in range(len(starts)):
        for row in range(PATCH):  # in a copy, the places do not depend on the image's width
            store(patch, row * PATCH, load(pixels, starts[point] + row * pixels.shape[1], PATCH))
        angles[point] = _direction(patch, weights)
        turn = unsigned(int(angles[point] * (_N_TURNS / math.tau) + _N_TURNS + 0.5) % _N_TURNS)
        for fern in range(places.shape[1]):
            leaf = 0
            for test in range(places.shape[2]):
                first, second = places[turn, fern, test, 0], places[turn, fern, test, 1]
                leaf = 2 * leaf + (patch[first] < patch[second])
            leaves[fern, point] = leaf


@inline
def _direction(patch: np.ndarray, weights: np.ndarray) -> float:
    across = down = repeat(np.float32(0), _LANES)
    for place in range(0, PATCH**2, _LANES):
        values = convert(load(patch, place, _LANES), np.float32)
        across = across + values * load(weights, place, _LANES)
        down = down + values * load(weights, PATCH**2 + place, _LANES)
    return math.atan2(sum_lanes(down), sum_lanes(across))
