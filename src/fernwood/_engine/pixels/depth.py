"""Differences of depth, at offsets that shrink with the distance (Shotton et al., 2011).

Depth is float32, 1 at the usual distance of training and 0 for the background.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, signed, unsigned
from ..._runtime.vectors import bits_of_float, float_of_bits
from . import probes
from .filters import blurred
from .probes import FIRST, SECOND, TEST_WIDTH, WEIGHT, random_offsets

# These are part of the model format.
FAR = np.float32(64)  # what a probe reads on the background, or off the image
NEAREST = np.float32(1 / 64)
_CONTEXT_GAPS = np.array([0, 1, 1])

_FINE = 1e-3  # codes grow with the logarithm of a difference from about here
_DROPPED_BITS = 36
_CODE_OF_ZERO = 1 << 24
_RECORD = np.dtype(
    [
        *((name, "f4") for name in ("x", "y", "other_x", "other_y", "weight", "threshold")),
        *[("child", "u4"), ("plane", "u2"), ("other_plane", "u2")],
    ]
)
_PLACE = np.dtype([("start", "i8"), ("x", "f4"), ("y", "f4"), ("scale", "f4")], align=True)


class Depth(NamedTuple):
    """The first plane is the depth, and the others are the context."""

    reach: tuple[int, ...]  # z, y and x of an offset at the usual distance
    n_inputs: int = 1

    def n_planes(self, n_context: int) -> int:
        return 1 + n_context

    def n_bytes(self, shape: np.ndarray, n_context: int) -> int:
        return 4 * self.n_planes(n_context) * int(np.prod(shape))

    def draw(self, count: int, context: range, random: np.random.Generator) -> np.ndarray:
        """Half of the tests read the `context` channels, if there are any."""
        tests = np.zeros((count, TEST_WIDTH), np.int16)
        offsets = random_offsets((2, count), np.array(self.reach), random)
        offsets[1, random.random(count) < 0.5] = 0
        tests[:, FIRST + 1 : SECOND], tests[:, SECOND + 1 : WEIGHT] = offsets
        tests[:, WEIGHT] = -1
        if context:
            asking = tests[::2]
            asking[:, FIRST] = 1 + random.integers(context.start, context.stop, len(asking))
            asking[:, WEIGHT] = 0
        return tests

    def canvas(self, shapes: np.ndarray, n_context: int) -> "DepthCanvas":
        _, height, width = shapes.max(axis=0) + 1
        planes = np.full((len(shapes), self.n_planes(n_context), height, width), FAR)
        return DepthCanvas(self, shapes, planes)


class DepthPixels(NamedTuple):
    values: np.ndarray  # flat
    places: np.ndarray
    height: int
    width: int


class DepthCanvas(NamedTuple):
    """Each plane has one more row and column, at which probes that leave it end."""

    family: Depth
    shapes: np.ndarray
    planes: np.ndarray  # (images, planes, height, width)
    layout: tuple = ()  # records suit any size

    def paint(self, index: int, image: np.ndarray, corner: Any = 0, n_threads: int = 1) -> None:
        depth = image[0, 0]
        own = self.planes[index, 0, : depth.shape[0], : depth.shape[1]]
        np.copyto(own, depth.clip(NEAREST, FAR / 2), where=depth > 0)

    def paint_context(
        self, index: int, first: int, shares: np.ndarray, corner: Any = 0, n_threads: int = 1
    ) -> None:
        for plane, share in zip(self.planes[index, 1 + first :], shares, strict=False):
            smooth = blurred(np.array(share, order="C"), _CONTEXT_GAPS)[0]
            plane[:] = 0
            plane[: smooth.shape[0], : smooth.shape[1]] = smooth / 255

    def needs_label(self, index: int) -> np.ndarray:
        _, height, width = self.shapes[index]
        return self.planes[index, :1, :height, :width] < FAR

    def pixels(self, images: Any, z: Any, y: Any, x: Any) -> DepthPixels:
        places = np.empty(len(x), _PLACE)
        places["start"], places["x"], places["y"] = images * self.planes[0].size, x, y
        places["scale"] = 1 / self.planes[images, 0, y, x]
        return DepthPixels(self.planes.reshape(-1), places, *self.planes.shape[2:])

    def records(self, tests: np.ndarray, thresholds: np.ndarray, children: np.ndarray) -> Any:
        plane, _, y, x, other_plane, _, other_y, other_x, weight = tests.T
        columns = x, y, other_x, other_y, weight, thresholds, children, plane, other_plane
        return np.rec.fromarrays(columns, _RECORD).view(np.ndarray).view(_RECORD)


@probes.response.of(DepthPixels)
def _response(pixels: DepthPixels, record: Any, index: int) -> Any:
    place = pixels.places[unsigned(index)]
    second = _probe(pixels, place, record.other_plane, record.other_x, record.other_y)
    return _probe(pixels, place, record.plane, record.x, record.y) + record.weight * second


@inline
def _probe(pixels: DepthPixels, place: Any, plane: int, across: float, down: float) -> Any:
    # A negative place wraps to the top, so one limit serves both sides.
    x = min(unsigned(_nearest(place.x + across * place.scale)), unsigned(pixels.width - 1))
    y = min(unsigned(_nearest(place.y + down * place.scale)), unsigned(pixels.height - 1))
    row = signed(plane) * pixels.height + signed(y)
    return pixels.values[unsigned(place.start + row * pixels.width + signed(x))]


@inline
def _nearest(number: float) -> int:
    return signed(np.rint(number))


@probes.code_of.of(DepthPixels)
def _code_of(pixels: DepthPixels, value: float) -> int:
    size = (bits_of_float(abs(value) + _FINE) - bits_of_float(_FINE)) >> _DROPPED_BITS
    return _CODE_OF_ZERO + (size if value > 0 else -size)


@probes.value_at.of(DepthPixels)
def _value_at(pixels: DepthPixels, code: int) -> float:
    bits = (abs(code - _CODE_OF_ZERO) << _DROPPED_BITS) + bits_of_float(_FINE)
    return (float_of_bits(bits) - _FINE) * (1 if code > _CODE_OF_ZERO else -1)
