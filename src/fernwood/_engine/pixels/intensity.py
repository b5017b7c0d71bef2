"""Intensity features: sums and differences of pixels or box means, as in semantic texton forests.

They read an image's channels, its edge strengths, and in an entangled forest the context.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, signed, unsigned
from ..._runtime.shuffles import join
from ..._runtime.threads import run_all
from ..._runtime.vectors import convert, lane_bits, load, lowest_bit, without_lowest_bit
from . import probes
from .filters import blurred, directions_of, edges, paste
from .probes import FIRST, SECOND, TEST_WIDTH, WEIGHT, DescentBuffers, random_offsets

# These, and the order of the planes, are part of the model format.
MOST_BOXES = 4  # 1, 3, 9 and 27 pixels wide
_CONTEXT_SHARE = 0.2  # the share of the tests that read the context, once there is any
_ACROSS, _DOWN = 16, 4  # a block of pixels, one for each bit of a word
_RECORD = np.dtype(
    [("first", "i4"), ("second", "i4"), ("child", "u4"), ("threshold", "i2"), ("weight", "i2")]
)


class IntensityFeatures(NamedTuple):
    """Channels are the image's, its edges, and the context. Each has a plane for each box size.

    The field names are keys in model files.
    """

    n_inputs: int
    reach: tuple[int, ...]  # z, y and x of an offset
    gaps: tuple[tuple[int, ...], ...]  # from each box to the next
    marks_border: bool  # outside is 0, so tests can tell a pixel's place; else the border repeats

    @classmethod
    def reaching(
        cls, n_inputs: int, reach: int, spacing: np.ndarray, marks_border: bool = False
    ) -> "IntensityFeatures":
        """`spacing` has two or three sizes of a pixel; `reach` is in the smallest of them."""
        scales = np.append(np.zeros(3 - len(spacing)), spacing.min() / spacing)
        gaps = [np.rint(3**box * scales) for box in range(MOST_BOXES - 1) if 3**box < reach]
        triples = np.array([np.ceil(reach * scales), *gaps], int).tolist()
        return cls(n_inputs, tuple(triples[0]), tuple(map(tuple, triples[1:])), marks_border)

    @property
    def is_volume(self) -> bool:
        return self.reach[0] > 0

    @property
    def n_own(self) -> int:
        """The channels before the context."""
        return self.n_inputs + len(directions_of(self.is_volume)) + 1

    def around(self, image: Any, start: Any, end: Any) -> tuple[np.ndarray, np.ndarray]:
        """All that tests can see from a part of an image, and where in that the part starts."""
        return around(image, start, end, np.sum([self.reach, (1, 1, 1), *self.gaps], axis=0))

    def n_planes(self, n_context: int) -> int:
        return (self.n_own + n_context) * (len(self.gaps) + 1)

    def n_bytes(self, shape: np.ndarray, n_context: int) -> int:
        return int(np.prod(planes_shape(self, shape, n_context)))

    def draw(self, count: int, context: range, random: np.random.Generator) -> np.ndarray:
        """`count` random tests, some of which read the `context` channels."""
        n_boxes, tests = len(self.gaps) + 1, np.zeros((count, TEST_WIDTH), np.int16)
        kinds = random.random(count)
        channels = np.where(
            random.random(count) < 0.5,
            random.integers(self.n_inputs, size=(2, count)),
            random.integers(self.n_inputs, self.n_own, (2, count)),
        )
        if context:
            of_context = self.n_own + random.integers(context.start, context.stop, (2, count))
            channels = np.where(random.random(count) < _CONTEXT_SHARE, of_context, channels)
        channels[1] = np.where(random.random(count) < 0.8, channels[0], channels[1])
        offsets = random_offsets((2, count), np.array(self.reach), random)
        offsets[0, random.random(count) < 0.3] = 0
        planes = channels * n_boxes + random.integers(n_boxes, size=(2, count))
        tests[:, :WEIGHT] = np.column_stack([planes[0], offsets[0], planes[1], offsets[1]])
        tests[:, WEIGHT] = np.select([kinds < 0.25, kinds < 0.35], [0, 1], -1)
        return tests

    def new_maps(self, shapes: np.ndarray, n_context: int) -> "IntensityMaps":
        shape = planes_shape(self, shapes.max(axis=0), n_context)
        return IntensityMaps(self, shapes, np.empty((len(shapes), *shape), np.uint8))


class IntensityPixels(NamedTuple):
    values: np.ndarray  # flat uint8
    places: np.ndarray  # int64, in the first plane of their image
    grain: int = 1

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.places)


class IntensityGrid(NamedTuple):
    """All pixels of an image that is filled up to whole blocks, row after row."""

    values: np.ndarray
    starts: np.ndarray  # of each row of blocks
    stride: int
    width: int

    @property
    def grain(self) -> int:
        return _DOWN * self.width

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.starts) * self.grain

    def pixels_at(self, numbers: np.ndarray) -> IntensityPixels:
        rows, x = np.divmod(numbers, self.width)
        starts = (self.starts[:, None] + self.stride * np.arange(_DOWN)).ravel()
        return IntensityPixels(self.values, starts[rows] + x)


class IntensityMaps(NamedTuple):
    """Feature maps of images of the given `shapes`. With margins, a probe is one addition away."""

    family: Any
    shapes: np.ndarray
    planes: np.ndarray  # (images, planes, depth, height, width)

    @property
    def layout(self) -> tuple[int, ...]:
        return self.planes.strides[1:]

    def set_image(self, index: int, image: np.ndarray, corner: Any = 0, n_threads: int = 1) -> None:
        """An image's channels and edges. `corner` is where in it the tile starts."""
        brightness = image[0] if len(image) in (1, 3) else image.mean(axis=0).astype(np.uint8)
        derived = edges(np.array(brightness, order="C"), self.family.is_volume, n_threads)
        self.set_channels(index, 0, [*image, *derived], corner, n_threads)

    def set_context(
        self, index: int, first: int, shares: np.ndarray, corner: Any = 0, n_threads: int = 1
    ) -> None:
        self.set_channels(index, self.family.n_own + first, list(shares), corner, n_threads)

    def image(self, index: int) -> np.ndarray:
        """The channels that `set_image` was given."""
        reach, n_boxes = self.family.reach, len(self.family.gaps) + 1
        channels = self.planes[index, ::n_boxes][: self.family.n_inputs]
        return channels[:, *map(slice, reach, reach + self.shapes[index])]

    def pixels(self, images: Any, z: Any, y: Any, x: Any) -> IntensityPixels:
        return IntensityPixels(self.planes.reshape(-1), self._places(images, z, y, x))

    def samples(self, images: Any, z: Any, y: Any, x: Any, *_: Any) -> Any:
        """Training pixels."""
        return self.pixels(images, z, y, x)

    def candidates(self, tests: np.ndarray) -> np.ndarray:
        """The records that `samples` respond to."""
        return self.records(
            tests, np.zeros(len(tests), np.float32), np.zeros(len(tests), np.uint32)
        )

    def grid(self, index: int) -> IntensityGrid:
        depth, height, width = in_blocks(self.shapes[index]).tolist()
        starts = self._places(index, np.arange(depth)[:, None], np.arange(0, height, _DOWN), 0)
        return IntensityGrid(self.planes.reshape(-1), starts, self.planes.shape[-1], width)

    def records(self, tests: np.ndarray, thresholds: np.ndarray, children: np.ndarray) -> Any:
        records = np.empty(len(tests), _RECORD)
        _write_records(tests, thresholds, children, self.layout, records)
        return records

    def _places(self, images: Any, z: Any, y: Any, x: Any) -> np.ndarray:
        image, _, *strides = self.planes.strides
        start = images * image + int(np.dot(self.family.reach, strides))
        return np.ravel(start + z * strides[0] + y * strides[1] + x)

    def set_channels(
        self, index: int, first: int, channels: list, corner: Any, n_threads: int
    ) -> None:
        reach, gaps = np.array(self.family.reach), np.array([(0, 0, 0), *self.family.gaps])
        start, shape = tuple(corner - reach), tuple(in_blocks(self.shapes[index]) + 2 * reach)

        def work(number: int) -> None:
            volume = np.array(channels[number], order="C")
            for box, own_gaps in enumerate(gaps):
                volume = blurred(volume, own_gaps)
                plane = self.planes[index, (first + number) * len(gaps) + box]
                paste(volume, start, shape, self.family.marks_border, plane)

        run_all(work, range(len(channels)), n_threads)


def around(image: Any, start: Any, end: Any, halo: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low = np.maximum(start - halo, 0)
    return np.asarray(image[:, *map(slice, low, end + halo)]), start - low


def planes_shape(family: Any, shape: np.ndarray, n_context: int) -> tuple[int, ...]:
    return family.n_planes(n_context), *(in_blocks(shape) + 2 * np.array(family.reach))


def in_blocks(shape: np.ndarray) -> np.ndarray:
    return shape + -shape % (1, _DOWN, _ACROSS)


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


@probes.descend.of(IntensityGrid)
def _descend(
    grid: IntensityGrid, first: int, records: Any, root: int, depth: int, space: DescentBuffers
) -> None:
    """Tree descent by 16x4 blocks. A block's pixels at one node take its test as one vector."""
    for top in range(0, len(space.nodes), _DOWN * grid.width):
        start = grid.starts[(first + top) // (_DOWN * grid.width)]
        for x in range(0, grid.width, _ACROSS):
            at, end = _spread(grid, start + x, records, root, depth, space.spare)
            for place in range(at, end, 2):
                node, members = space.spare[unsigned(place)], space.spare[unsigned(place + 1)]
                while members:
                    lane, members = lowest_bit(members), without_lowest_bit(members)
                    space.nodes[unsigned(top + (lane >> 4) * grid.width + x + (lane & 15))] = node


@inline
def _spread(
    grid: IntensityGrid, place: int, records: Any, root: int, depth: int, groups: np.ndarray
) -> tuple[int, int]:
    """A group is a node and the set of pixels there. Gives the range of those that have arrived.

    Two levels take turns in the first part of `groups`. Each store is kept only if the count
    behind it then moves on, which saves branches that could not be predicted.
    """
    level, arrived = 2 * (_ACROSS * _DOWN + 1), 4 * (_ACROSS * _DOWN + 1)
    groups[0], groups[1], start, end, n_arrived = root, -1, 0, 2, arrived
    for step in range(depth + 1):
        below = level - start
        for at in range(start, end, 2):
            node, members = groups[unsigned(at)], groups[unsigned(at + 1)]
            record = records[unsigned(node)]
            is_last = (record.child == node) | (step == depth)
            _put(groups, n_arrived, node, members)
            n_arrived, members = n_arrived + 2 * is_last, members & (signed(is_last) - 1)
            right = members & _above(grid, place, record)
            _put(groups, below, record.child, members ^ right)
            below += 2 * (members != right)
            _put(groups, below, record.child + 1, right)
            below += 2 * (right != 0)
        start, end = level - start, below
        if start == end:
            break
    return arrived, n_arrived


@inline
def _put(groups: np.ndarray, at: int, node: int, members: int) -> None:
    groups[unsigned(at)], groups[unsigned(at + 1)] = node, members


@inline
def _above(grid: IntensityGrid, place: int, record: Any) -> int:
    second = _block(grid, place + record.second) * record.weight
    return lane_bits(_block(grid, place + record.first) + second > record.threshold)


@inline
def _block(grid: IntensityGrid, place: int) -> Any:
    upper = join(_row(grid, place, 0), _row(grid, place, 1))
    return join(upper, join(_row(grid, place, 2), _row(grid, place, 3)))


@inline
def _row(grid: IntensityGrid, place: int, row: int) -> Any:
    return convert(load(grid.values, place + row * grid.stride, _ACROSS), np.int16)
