"""Tests on the pixels and box means of an image's channels, its edges, and any context."""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import kernel, signed, unsigned
from ..._runtime.threads import run_all
from . import probes
from .filters import blurred, directions_of, edges, paste
from .probes import FIRST, SECOND, TEST_WIDTH, WEIGHT, random_offsets

# These, and the order of the planes, are part of the model format.
MOST_BOXES = 4  # 1, 3, 9 and 27 pixels wide
_CODE_OF_ZERO = 256
_RECORD = np.dtype(
    [("first", "i4"), ("second", "i4"), ("child", "u4"), ("threshold", "i2"), ("weight", "i2")]
)


class Intensity(NamedTuple):
    """Channels are the image's, its edges, and the context. Each has a plane for each box."""

    n_inputs: int
    reach: tuple[int, ...]  # z, y and x of an offset
    gaps: tuple[tuple[int, ...], ...]  # from each box to the next

    @classmethod
    def reaching(cls, n_inputs: int, reach: int, spacing: np.ndarray) -> "Intensity":
        """`spacing` has two or three sizes of a pixel; `reach` is in the smallest of them."""
        scales = np.append(np.zeros(3 - len(spacing)), spacing.min() / spacing)
        gaps = [np.rint(3**box * scales) for box in range(MOST_BOXES - 1) if 3**box < reach]
        triples = np.array([np.ceil(reach * scales), *gaps], int).tolist()
        return cls(n_inputs, tuple(triples[0]), tuple(map(tuple, triples[1:])))

    @property
    def is_solid(self) -> bool:
        return self.reach[0] > 0

    @property
    def n_own(self) -> int:
        """The channels before the context."""
        return self.n_inputs + len(directions_of(self.is_solid)) + 1

    @property
    def halo(self) -> np.ndarray:
        """How far away a pixel can matter."""
        return np.sum([self.reach, (1, 1, 1), *self.gaps], axis=0)

    def n_planes(self, n_context: int) -> int:
        return (self.n_own + n_context) * (len(self.gaps) + 1)

    def n_bytes(self, shape: np.ndarray, n_context: int) -> int:
        return self.n_planes(n_context) * int(np.prod(shape + 2 * np.array(self.reach)))

    def draw(self, count: int, context: range, random: np.random.Generator) -> np.ndarray:
        """Half of the tests read the `context` channels, if there are any."""
        n_boxes, tests = len(self.gaps) + 1, np.zeros((count, TEST_WIDTH), np.int16)
        kinds = random.random(count)
        channels = np.where(
            random.random(count) < 0.5,
            random.integers(self.n_inputs, size=(2, count)),
            random.integers(self.n_inputs, self.n_own, (2, count)),
        )
        if context:
            asked = self.n_own + random.integers(context.start, context.stop, (2, count))
            channels = np.where(random.random(count) < 0.5, asked, channels)
        channels[1] = np.where(random.random(count) < 0.8, channels[0], channels[1])
        offsets = random_offsets((2, count), np.array(self.reach), random)
        offsets[0, random.random(count) < 0.3] = 0
        planes = channels * n_boxes + random.integers(n_boxes, size=(2, count))
        tests[:, :WEIGHT] = np.hstack(np.dstack([planes, offsets]))
        tests[:, WEIGHT] = np.select([kinds < 0.25, kinds < 0.35], [0, 1], -1)
        return tests

    def canvas(self, shapes: np.ndarray, n_context: int) -> "IntensityCanvas":
        size = shapes.max(axis=0) + 2 * np.array(self.reach)
        planes = np.empty((len(shapes), self.n_planes(n_context), *size), np.uint8)
        return IntensityCanvas(self, shapes, planes)


class IntensityPixels(NamedTuple):
    values: np.ndarray  # flat uint8
    places: np.ndarray  # int64, in the first plane of their image


class IntensityCanvas(NamedTuple):
    """Images of the given `shapes`, with margins, so that a probe is one addition away."""

    family: Intensity
    shapes: np.ndarray
    planes: np.ndarray  # (images, planes, depth, height, width)

    @property
    def layout(self) -> tuple[int, ...]:
        return self.planes.strides[1:]

    def paint(self, index: int, image: np.ndarray, corner: Any = 0, n_threads: int = 1) -> None:
        """An image's channels and edges. `corner` is where in it the canvas's own part starts."""
        brightness = image[0] if len(image) in (1, 3) else image.mean(axis=0).astype(np.uint8)
        derived = edges(np.array(brightness, order="C"), self.family.is_solid)
        self._paint(index, 0, [*image, *derived], corner, n_threads)

    def paint_context(
        self, index: int, first: int, shares: np.ndarray, corner: Any = 0, n_threads: int = 1
    ) -> None:
        self._paint(index, self.family.n_own + first, list(shares), corner, n_threads)

    def needs_label(self, index: int) -> np.ndarray:
        return np.ones(self.shapes[index], bool)

    def pixels(self, images: Any, z: Any, y: Any, x: Any) -> IntensityPixels:
        """The arguments broadcast."""
        image, _, *strides = self.planes.strides
        start = images * image + int(np.dot(self.family.reach, strides))
        places = np.ravel(start + z * strides[0] + y * strides[1] + x)
        return IntensityPixels(self.planes.reshape(-1), places)

    def records(self, tests: np.ndarray, thresholds: np.ndarray, children: np.ndarray) -> Any:
        records = np.empty(len(tests), _RECORD)
        _write_records(tests, thresholds, children, self.layout, records)
        return records

    def _paint(self, index: int, first: int, channels: list, corner: Any, n_threads: int) -> None:
        reach, gaps = np.array(self.family.reach), np.array([(0, 0, 0), *self.family.gaps])
        start, shape = tuple(corner - reach), tuple(self.shapes[index] + 2 * reach)

        def work(number: int) -> None:
            volume = np.array(channels[number], order="C")
            for box, own_gaps in enumerate(gaps):
                volume = blurred(volume, own_gaps)
                paste(volume, start, shape, self.planes[index, (first + number) * len(gaps) + box])

        run_all(work, range(len(channels)), n_threads)


@kernel
def _write_records(
    tests: np.ndarray, thresholds: np.ndarray, children: np.ndarray, strides: Any, records: Any
) -> None:
    for node in range(len(tests)):
        first = second = 0
        for axis in range(4):
            first += tests[node, FIRST + axis] * strides[axis]
            second += tests[node, SECOND + axis] * strides[axis]
        record = records[node]
        record.first, record.second, record.weight = first, second, tests[node, WEIGHT]
        record.threshold = np.floor(min(max(thresholds[node], -1000), 1000))
        record.child = children[node]


@probes.response.of(IntensityPixels)
def _response(pixels: IntensityPixels, record: Any, index: int) -> int:
    place = pixels.places[unsigned(index)]
    second = signed(pixels.values[unsigned(place + record.second)])
    return signed(pixels.values[unsigned(place + record.first)]) + record.weight * second


@probes.code_of.of(IntensityPixels)
def _code_of(pixels: IntensityPixels, value: int) -> int:
    return value + _CODE_OF_ZERO


@probes.value_at.of(IntensityPixels)
def _value_at(pixels: IntensityPixels, code: int) -> float:
    return float(code - _CODE_OF_ZERO)
