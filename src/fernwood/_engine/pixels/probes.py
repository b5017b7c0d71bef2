"""Tests that read two places (probes) near a pixel, and the tree grower's source that draws them.

A stored test is a row of int16: plane, z, y and x of the first probe; those of the second; and the
second's weight, -1, 0 or 1. Feature maps turn it into a *record*, for their own memory layout.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import Role, inline, signed, unsigned
from ..._runtime.rng import random_below
from ..trees.split import roles

FIRST, SECOND, WEIGHT, TEST_WIDTH = 0, 4, 8, 9
SPARE = 512
_CODE_OF_ZERO = 256
_TOGETHER = 256  # pixels that take each step down a tree together, so that their reads overlap
_MOST_MISSES = 64  # constant tests in a row, after which a node's pixels count as all alike


@Role
def response(pixels: Any, record: Any, index: int) -> Any:
    """The first probe's value plus the weight times the second's, at one of the pixels."""
    raise NotImplementedError


@Role
def code_of(pixels: Any, value: Any) -> int:
    """Above 0, and ordered as responses are. Those of bytes need only a shift."""
    return value + _CODE_OF_ZERO


@Role
def value_at(pixels: Any, code: int) -> float:
    """The response that a code stands for."""
    return float(code - _CODE_OF_ZERO)


@Role
def descend(pixels: Any, first: int, records: Any, root: int, depth: int, space: Any) -> None:
    """Fill `space.nodes` with where the pixels from `first` on are, at most `depth` down.

    Unless their class has a better way, 256 go in step, and drop out of the list at their leaves.
    """
    moving = space.spare
    space.nodes[:] = root
    for start in range(0, len(space.nodes), _TOGETHER):
        n_moving = min(_TOGETHER, len(space.nodes) - start)
        for place in range(n_moving):
            moving[place] = start + place
        for _ in range(depth):
            count, n_moving = n_moving, 0
            for place in range(count):
                pixel = moving[unsigned(n_moving)] = moving[unsigned(place)]
                node = space.nodes[unsigned(pixel)]
                record = records[node]
                value = response(pixels, record, first + pixel)
                space.nodes[unsigned(pixel)] = record.child + (value > record.threshold)
                n_moving += record.child != node
            if not n_moving:
                break


class DescentBuffers(NamedTuple):
    nodes: np.ndarray  # uint32
    spare: np.ndarray  # SPARE int64


class PixelSource(NamedTuple):
    """Rows are pixels, and candidates a large pool of records."""

    pixels: Any
    pool: np.ndarray
    misses: np.ndarray  # one count
    max_categories: int = 0

    @classmethod
    def over(cls, pixels: Any, pool: np.ndarray) -> "PixelSource":
        return cls(pixels, pool, np.zeros(1, np.int64))

    def take(self, rows: np.ndarray) -> "PixelSource":
        return self._replace(pixels=self.pixels._replace(places=self.pixels.places.take(rows)))


@roles.draw_candidate.of(PixelSource)
def _draw_candidate(source: PixelSource, n_constant: int, n_tried: int, rng: np.ndarray) -> int:
    if source.misses[0] < _MOST_MISSES:
        return random_below(rng, len(source.pool))
    source.misses[0] = 0
    return roles.NO_CANDIDATE


@roles.mark_constant.of(PixelSource)
def _mark_constant(source: PixelSource, n_constant: int, n_tried: int) -> None:
    source.misses[0] += 1


@roles.read_codes.of(PixelSource)
def _read_codes(
    source: PixelSource, candidate: int, rows: np.ndarray, codes: np.ndarray
) -> tuple[int, int]:
    record, low, high = source.pool[unsigned(candidate)], np.uint32(0xFFFFFFFF), np.uint32(0)
    for index in range(len(rows)):
        codes[index] = code_of(source.pixels, response(source.pixels, record, rows[index]))
    for index in range(len(rows)):
        low, high = min(low, codes[index]), max(high, codes[index])
    source.misses[0] *= low == high
    return signed(low), signed(high)


@roles.value_of.of(PixelSource)
def _value_of(source: PixelSource, candidate: int, code: int) -> float:
    return value_at(source.pixels, code)


def random_offsets(shape: tuple[int, ...], reach: Any, random: np.random.Generator) -> np.ndarray:
    """z, y and x along a last axis, within `reach` of each. Near ones are the most likely."""
    directions = random.standard_normal((*shape, 3), np.float32) * np.sign(reach)
    lengths = random.random((*shape, 1), np.float32) ** 1.5
    return np.rint(directions * lengths * reach / np.linalg.norm(directions, axis=-1)[..., None])


@inline
def clamped(place: int, length: int) -> int:
    return min(max(place, 0), length - 1)
