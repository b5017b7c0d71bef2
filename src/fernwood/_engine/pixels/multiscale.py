"""Multiscale features: tests on measures that ignore direction, learned from turned pixels.

Since turning an image only moves such measures, a training pixel is turned or mirrored by turning
its probes' offsets. It is relit by changing the values that they read, as a gain and an offset
would.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, signed, unsigned
from ..._runtime.threads import run_all
from . import probes
from .filters import paste
from .intensity import IntensityMaps, around, in_blocks, planes_shape
from .probes import FIRST, SECOND, TEST_WIDTH, WEIGHT, random_offsets
from .scale_space import MEASURES, halo_of, measures_of

# These, and the order of the planes, are part of the model format.
MOST_SCALES = 7
_N_BOXES = 3  # 1, 3 and 9 pixels wide
_MOST_MEASURED = 4  # channels; of more, only the mean is measured

_CONTEXT_SHARE = 0.3
_MIX_SHARE = 0.25  # of the tests add or subtract two channels at the pixel, which unmixes stains
_RELIT_SHARE = 0.6  # of the training pixels. The others keep close shades apart
_GAIN_SPREAD, _SHIFT_SPREAD = 0.25, 3  # standard deviations: of its logarithm, and in shades
_PLACE = np.dtype([("start", "i8"), ("strides", "i4", 3), ("gain", "i2"), ("shift", "i2")])
_CANDIDATE = np.dtype(
    [("planes", "i4", 2), ("offsets", "i2", 6), ("light", "u1", 6), ("weight", "i2")]
)
# How planes follow the light: the value that a gain leaves, twice its power, and 1 if they shift.
_SHADE, _TINT, _UNMOVED = (16, 2, 1), (128, 2, 0), (0, 0, 0)
_ROOT, _SIGNED_ROOT = (0, 1, 0), (128, 1, 0)
_DERIVED = [_ROOT, _SIGNED_ROOT, _SIGNED_ROOT, _ROOT, _ROOT, _UNMOVED, _UNMOVED, _UNMOVED]


class MultiscaleFeatures(NamedTuple):
    """Planes are the channels' box means, their measures scale by scale, and then the context.

    The field names are keys in model files.
    """

    n_inputs: int
    reach: tuple[int, ...]  # z, y and x of an offset
    steps: tuple[tuple[int, ...], ...]  # z, y and x between the taps of each scale

    @classmethod
    def of(
        cls, n_inputs: int, n_scales: int, reach: int | None, spacing: np.ndarray
    ) -> "MultiscaleFeatures":
        """`spacing` has two or three sizes of a pixel; `reach` is in the smallest of them."""
        ratios = np.append(np.zeros(3 - len(spacing)), spacing.min() / spacing)
        steps = np.floor(2.0 ** np.arange(n_scales)[:, None] * ratios + 0.4).astype(int)
        reaches = np.ceil((reach or max(2 ** (n_scales - 1), 3)) * ratios).astype(int)
        return cls(n_inputs, tuple(reaches.tolist()), tuple(map(tuple, steps.tolist())))

    @property
    def marks_border(self) -> bool:
        return False

    @property
    def gaps(self) -> tuple[tuple[int, ...], ...]:
        return self.steps[0], tuple(3 * step for step in self.steps[0])

    @property
    def n_measured(self) -> int:
        return self.n_inputs if self.n_inputs <= _MOST_MEASURED else 1

    @property
    def n_own(self) -> int:
        """The planes before the context, in runs as long as a channel's boxes."""
        return self.n_inputs + len(self.steps) * self.n_measured * len(MEASURES) // _N_BOXES

    def around(self, image: Any, start: Any, end: Any) -> tuple[np.ndarray, np.ndarray]:
        return around(image, start, end, halo_of(self.steps) + self.reach)

    def n_planes(self, n_context: int) -> int:
        return (self.n_own + n_context) * _N_BOXES

    def n_bytes(self, shape: np.ndarray, n_context: int) -> int:
        return int(np.prod(planes_shape(self, shape, n_context)))

    def draw(self, count: int, context: range, random: np.random.Generator) -> np.ndarray:
        """`count` random tests. Most compare one measure at two places, or at two scales."""
        likeness, mixing, kinds, weights, centring, reading = random.random((6, count))
        is_mix = (mixing < _MIX_SHARE) & (self.n_inputs > 1)

        def pairs(n_choices: int, are_equal: np.ndarray) -> np.ndarray:
            first, second = random.integers(n_choices, size=(2, count))
            return np.array([first, np.where(are_equal, first, second)])

        scales = pairs(len(self.steps), (likeness < 0.5) | is_mix)
        measures = pairs(len(MEASURES), (likeness < 0.8) | is_mix) * ~(is_mix & (likeness < 0.7))
        planes = (scales * self.n_measured + pairs(self.n_measured, ~is_mix)) * len(MEASURES)
        boxes = pairs(self.n_inputs, (likeness < 0.7) & ~is_mix) * _N_BOXES + pairs(
            _N_BOXES, is_mix
        )
        are_boxes = kinds < (0.25 if self.n_inputs <= _MOST_MEASURED else 0.6)
        planes = np.where(are_boxes, boxes, planes + measures + self.n_inputs * _N_BOXES)
        if context:
            ends = self.n_planes(context.start), self.n_planes(context.stop)
            planes = np.where(reading < _CONTEXT_SHARE, random.integers(*ends, (2, count)), planes)
        offsets = random_offsets((2, count), np.array(self.reach), random)
        offsets[0, centring < 0.4] = offsets[:, is_mix] = 0
        tests = np.empty((count, TEST_WIDTH), np.int16)
        tests[:, :WEIGHT] = np.column_stack([planes[0], offsets[0], planes[1], offsets[1]])
        tests[:, WEIGHT] = np.select([(weights < 0.35) & ~is_mix, weights < 0.45], [0, 1], -1)
        return tests

    def plain_tests(self) -> np.ndarray:
        """Those that only read a channel at the pixel, or its smallest box."""
        tests = np.zeros((2 * self.n_inputs, TEST_WIDTH), np.int16)
        tests[:, FIRST] = np.add.outer(np.arange(self.n_inputs) * _N_BOXES, (0, 1)).ravel()
        return tests

    def light_responses(self) -> np.ndarray:
        """A row for each plane before the context, and one for all of that."""
        channels = [_SHADE, _TINT, _TINT] if self.n_inputs == 3 else [_SHADE] * self.n_inputs
        measures = [row for own in channels[: self.n_measured] for row in (own, *_DERIVED)]
        return np.vstack([np.repeat(channels, _N_BOXES, 0), *measures * len(self.steps), _UNMOVED])

    def new_maps(self, shapes: np.ndarray, n_context: int) -> "MultiscaleMaps":
        shape = planes_shape(self, shapes.max(axis=0), n_context)
        return MultiscaleMaps(self, shapes, np.empty((len(shapes), *shape), np.uint8))


class TurnedPixels(NamedTuple):
    values: np.ndarray  # flat uint8
    places: np.ndarray  # each has its own strides for a probe's z, y and x

    def relight(self, random: np.random.Generator) -> None:
        """Give some pixels a gain, in 128ths above 1, and an offset."""
        count = len(self.places)
        gains, shifts = random.standard_normal((2, count)) * (random.random(count) < _RELIT_SHARE)
        self.places["gain"] = np.rint(128 * np.expm1(_GAIN_SPREAD * gains))
        self.places["shift"] = np.rint(_SHIFT_SPREAD * shifts)


class MultiscaleMaps(IntensityMaps):
    __slots__ = ()

    def set_image(self, index: int, image: np.ndarray, corner: Any = 0, n_threads: int = 1) -> None:
        family, reach = self.family, np.array(self.family.reach)
        start = np.maximum(corner - reach, 0)
        end = np.minimum(corner + self.shapes[index] + reach, image.shape[1:])
        where = tuple(corner - reach - start), tuple(in_blocks(self.shapes[index]) + 2 * reach)
        measured = image if len(image) == family.n_measured else image.mean(axis=0)[None]
        own = self.planes[index, family.n_inputs * _N_BOXES : family.n_planes(0)]
        own = own.reshape(len(family.steps), len(measured), len(MEASURES), *own.shape[1:])

        def work(channel: int) -> None:
            if channel == len(measured):
                return self.set_channels(index, 0, list(image), corner, 1)
            scales = measures_of(measured[channel], family.steps, start, end)
            for measures, planes in zip(scales, own[:, channel], strict=True):
                for measure, plane in zip(measures, planes, strict=True):
                    paste(measure, *where, False, plane)

        run_all(work, range(len(measured) + 1), n_threads)

    def samples(self, images: Any, z: Any, y: Any, x: Any, *draws: Any) -> Any:
        """Training pixels, each mirrored at random, and turned among the axes that are alike."""
        random, axes = draws[-1], np.array([self.family.reach, *self.family.steps]).T
        orders = [one for one in itertools.permutations(range(3)) if (axes[[*one]] == axes).all()]
        signs = np.array(list(itertools.product((1, -1), repeat=3)))
        turns = (np.take(self.layout[1:], orders)[:, None] * signs).reshape(-1, 3)
        places = np.zeros(len(x), _PLACE)
        places["start"] = self.pixels(images, z, y, x).places
        places["strides"] = turns[random.integers(len(turns), size=len(x))]
        return TurnedPixels(self.planes.reshape(-1), places)

    def candidates(self, tests: np.ndarray) -> np.ndarray:
        records = np.empty(len(tests), _CANDIDATE)
        records["planes"] = tests[:, [FIRST, SECOND]].astype(np.int32) * self.layout[0]
        records["offsets"] = np.delete(tests, [FIRST, SECOND, WEIGHT], axis=1)
        light = self.family.light_responses().take(tests[:, [FIRST, SECOND]], axis=0, mode="clip")
        records["light"] = light.reshape(len(tests), 6)
        records["weight"] = tests[:, WEIGHT]
        return records


@probes.response.of(TurnedPixels)
def _response(pixels: TurnedPixels, record: Any, index: int) -> int:
    place = pixels.places[unsigned(index)]
    first, second = place.start + record.planes[0], place.start + record.planes[1]
    for axis in range(3):
        first += record.offsets[axis] * place.strides[axis]
        second += record.offsets[3 + axis] * place.strides[axis]
    other = _relit(signed(pixels.values[unsigned(second)]), place, record, 3)
    return _relit(signed(pixels.values[unsigned(first)]), place, record, 0) + record.weight * other


@inline
def _relit(value: int, place: Any, record: Any, at: int) -> int:
    rise = (value - signed(record.light[at])) * signed(record.light[at + 1]) * place.gain
    return min(max(value + (rise + 128 >> 8) + signed(record.light[at + 2]) * place.shift, 0), 255)
