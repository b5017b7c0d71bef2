"""Depth-difference features, whose offsets shrink with the distance (Shotton et al., 2011).

Depth is float32, 1 at the usual distance of training and 0 for the background.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import kernel, signed, unsigned
from ..._runtime.shuffles import halves, join
from ..._runtime.vectors import bits_of_float, convert, float_of_bits, load, select, unpack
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
_BIAS = 8192  # keeps places near the image positive, so that cutting off a fraction rounds down
_STRETCH = 0.1  # the logarithm of the most by which a sample's offsets grow or shrink

# Vectors of four are x of both probes, and then y of both.
_RECORD = np.dtype(
    [("offsets", "f4", 4), ("weight", "f4"), ("threshold", "f4"), ("child", "u4"), ("plane", "u4")]
)
_PLACE = np.dtype(
    [("origin", "f4", 4), ("turn", "f4", 4), ("start", "i8"), ("scale", "f4")], align=True
)


class DepthFeatures(NamedTuple):
    """The first plane is the depth, and the others the context. Field names are keys in files."""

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
            on_context = tests[::2]
            on_context[:, FIRST] = 1 + random.integers(context.start, context.stop, len(on_context))
            on_context[:, WEIGHT] = 0
        return tests

    def new_maps(self, shapes: np.ndarray, n_context: int) -> "DepthMaps":
        _, height, width = shapes.max(axis=0) + 1
        planes = np.full((len(shapes), self.n_planes(n_context), height, width), FAR)
        return DepthMaps(self, shapes, planes)


class DepthPixels(NamedTuple):
    values: np.ndarray  # flat
    places: np.ndarray
    limits: np.ndarray  # four uint32: the last column or row, and then four strides
    plane_size: int
    grain: int = 1

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.places)


class DepthMaps(NamedTuple):
    """Feature maps of depth images. An extra row and column catch the probes that leave one."""

    family: DepthFeatures
    shapes: np.ndarray
    planes: np.ndarray  # (images, planes, height, width)
    layout: tuple = ()  # records suit any size

    def set_image(self, index: int, image: np.ndarray, corner: Any = 0, n_threads: int = 1) -> None:
        depth = image[0, 0]
        own = self.planes[index, 0, : depth.shape[0], : depth.shape[1]]
        np.copyto(own, depth.clip(NEAREST, FAR / 2), where=depth > 0)

    def set_context(
        self, index: int, first: int, shares: np.ndarray, corner: Any = 0, n_threads: int = 1
    ) -> None:
        for plane, share in zip(self.planes[index, 1 + first :], shares, strict=False):
            smooth = blurred(np.array(share, order="C"), _CONTEXT_GAPS)[0]
            plane[:] = 0
            plane[: smooth.shape[0], : smooth.shape[1]] = smooth / 255

    def foreground(self, index: int, top: int, bottom: int) -> tuple[np.ndarray, np.ndarray]:
        """y and x, in those rows."""
        places = np.flatnonzero(self.planes[index, 0, top:bottom] < FAR)
        y, x = np.divmod(places.astype(np.uint32), self.planes.shape[3])
        return y.astype(np.int64) + top, x.astype(np.int64)

    def pixels(self, images: Any, y: np.ndarray, x: np.ndarray) -> DepthPixels:
        places, (height, width) = np.zeros(len(x), _PLACE), self.planes.shape[2:]
        places["start"] = images * self.planes[0].size
        _place(self.planes.reshape(-1), width, y, x, places)
        limits = np.repeat(np.array([width - 1, height - 1, 1, width], np.uint32), 2)
        return DepthPixels(self.planes.reshape(-1), places, limits, height * width)

    def samples(
        self, images: Any, z: Any, y: Any, x: Any, max_turn: float, random: np.random.Generator
    ) -> DepthPixels:
        """Training pixels, augmented as if the body were rotated and scaled a little."""
        pixels = self.pixels(images, y, x)
        angles = random.uniform(-1, 1, len(x)) * np.radians(max_turn)
        scales = pixels.places["scale"] * np.exp(random.uniform(-_STRETCH, _STRETCH, len(x)))
        pixels.places["scale"] = scales * np.cos(angles)
        pixels.places["turn"] = np.outer(scales * np.sin(angles), [-1, -1, 1, 1])
        return pixels

    def candidates(self, tests: np.ndarray) -> np.ndarray:
        return self.records(
            tests, np.zeros(len(tests), np.float32), np.zeros(len(tests), np.uint32)
        )

    def records(self, tests: np.ndarray, thresholds: np.ndarray, children: np.ndarray) -> Any:
        records = np.empty(len(tests), _RECORD)
        records["offsets"] = tests[:, [FIRST + 3, SECOND + 3, FIRST + 2, SECOND + 2]]
        records["weight"], records["plane"] = tests[:, WEIGHT], tests[:, FIRST]
        records["threshold"], records["child"] = thresholds, children
        return records


def foreground_bounds(depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a part of a (1, height, width) frame that holds all but background.

    It starts at even places, so that cutting it out does not change which trees a pixel uses.
    """
    is_near = depth[0] > 0
    rows, columns = (np.flatnonzero(is_near.any(axis=axis)) for axis in (1, 0))
    if not len(rows):
        return np.zeros(3, int), np.ones(3, int)
    return np.array([0, rows[0], columns[0]]) & -2, np.array([0, rows[-1], columns[-1]]) + 1


@kernel
def _place(values: np.ndarray, width: int, y: np.ndarray, x: np.ndarray, places: Any) -> None:
    for index in range(len(places)):
        place = places[index]
        place.scale = np.float32(1) / values[place.start + y[index] * width + x[index]]
        place.origin[0] = place.origin[1] = x[index] + (_BIAS + 0.5)
        place.origin[2] = place.origin[3] = y[index] + (_BIAS + 0.5)


@probes.response.of(DepthPixels)
def _response(pixels: DepthPixels, record: Any, index: int) -> Any:
    """Only the first probe can read the context."""
    place, offsets = pixels.places[unsigned(index)], load(record.offsets, 0, 4)
    across, down = halves(offsets)
    reached = offsets * place.scale + join(down, across) * load(place.turn, 0, 4)
    # A negative place wraps to the top, so one limit serves both sides.
    cells = convert(convert(load(place.origin, 0, 4) + reached, np.int32), np.uint32) - _BIAS
    limits = load(pixels.limits, 0, 4)
    columns, rows = halves(select(cells < limits, cells, limits) * load(pixels.limits, 4, 4))
    first, second = unpack(columns + rows)
    value = pixels.values[unsigned(place.start + signed(record.plane) * pixels.plane_size + first)]
    return value + record.weight * pixels.values[unsigned(place.start + second)]


@probes.code_of.of(DepthPixels)
def _code_of(pixels: DepthPixels, value: float) -> int:
    size = (bits_of_float(abs(value) + _FINE) - bits_of_float(_FINE)) >> _DROPPED_BITS
    return _CODE_OF_ZERO + size * (2 * (value > 0) - 1)


@probes.value_at.of(DepthPixels)
def _value_at(pixels: DepthPixels, code: int) -> float:
    bits = (abs(code - _CODE_OF_ZERO) << _DROPPED_BITS) + bits_of_float(_FINE)
    return (float_of_bits(bits) - _FINE) * (1 if code > _CODE_OF_ZERO else -1)
