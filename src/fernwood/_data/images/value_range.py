"""Which values are black and white, in an image that is not 8-bit."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from ..._engine.arrays import require
from .intensities import IntensityStats, sampled

_WHITES = (255, 1023, 4095, 16383, 65535)
_OVERSHOOT = 1.5  # sharpening and cubic resizing leave floats a little above white
_UNDERSHOOT = 0.1  # of the image's own range
TAIL = 0.1  # percent
_FAINT = 0.45  # of the way to white; detectors miss objects in an image that spans less
_DARK = 1 / 8
_ONLY_NOISE = 10  # a lower contrast-to-noise ratio shows nothing that stretching would bring out
_ALIKE = 8  # objects within this ratio of brightness can share one range
_OTHER_UNIT = 12  # so much more or less noise comes from another unit


class ValueRange(NamedTuple):
    """The one range of a detector's training images. An empty scene stays dark in it."""

    black: float
    white: float
    noise: float

    @classmethod
    def of(
        cls, objects: list[IntensityStats], scenes: list[IntensityStats], is_float: bool
    ) -> Self | None:
        """None if the pictures of objects have no range in common."""
        shown = IntensityStats.stacked(objects)
        noise = float(np.median(shown.noise))
        dim, bright = np.percentile(shown.high - shown.low.min(), (10, 90))
        if not noise or bright > _ALIKE * dim:
            return None
        around = [one for one in scenes if 1 / _OTHER_UNIT < one.noise / noise < _OTHER_UNIT]
        low = float(min([shown.low.min(), *(one.low for one in around)]))
        high = float(max([shown.high.max(), *(one.high for one in around)]))
        # One that is in a larger unit must not darken all the rest.
        high = min(high, low + _ALIKE * float(bright))
        white = _white_above(high, is_float)
        if _is_positive(low, high) and high - low >= _FAINT * white > 0:
            return cls(0.0, float(white), noise)
        return cls(low, high, noise)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "ValueRange | None":
        if (values := state.get("value_range", UNSTRETCHED)) is None:
            return None
        if tuple(values) == UNSTRETCHED:
            return UNSTRETCHED
        own = cls(*map(float, values))
        require(all(map(math.isfinite, own)) and own.black < own.white, "its range is impossible")
        return own

    def holds(self, own: IntensityStats) -> bool:
        """Whether an image is in the unit of the training images."""
        width = self.white - self.black
        is_inside = own.low > self.black - width / 4 and own.high < self.white + width
        return is_inside and own.noise * _OTHER_UNIT > self.noise


# A detector of format 1 learned from dim images as they were, so it must see them so.
UNSTRETCHED = ValueRange(0.0, 0.0, 0.0)


def black_and_white(pixels: np.ndarray, trained: ValueRange | None = None) -> tuple[float, float]:
    own = IntensityStats.of(pixels, TAIL)
    keeps_dim = trained == UNSTRETCHED
    if trained and not keeps_dim and trained.holds(own):
        return trained.black, trained.white
    if white := eight_bit_white(pixels):
        return 0, white
    white = usual_white(pixels, own)
    if white and (keeps_dim or own.width >= _FAINT * white or own.contrast < _ONLY_NOISE):
        return 0, white
    return own.low, own.high if own.width else own.low + max(abs(own.low), 1)


def eight_bit_white(pixels: np.ndarray) -> int:
    """The white of an 8-bit image in another type, as after dividing it by 255; or else 0."""
    values = sampled(pixels)
    white = _white_above(np.fmax.reduce(pixels, axis=None), pixels.dtype.kind in "bf")
    is_camera_data = pixels.dtype.kind in "iu" and pixels.itemsize == 2 and white == 255
    if not white or is_camera_data or not values.min() >= 0:
        return 0
    values *= 255 / white
    is_whole = np.abs(values - np.rint(values)).max() < 1e-3
    return white if is_whole and not 0 < values.max() < 0.5 else 0


def usual_white(pixels: np.ndarray, own: IntensityStats) -> int:
    """1 for fractions, or the least of 255, 1023, 4095... that holds the image; or else 0.

    No-data values and hot pixels need not be held.
    """
    if not _is_positive(own.low, own.high):
        return 0
    is_float = pixels.dtype.kind in "bf"
    of_most = _white_above(own.high, is_float)
    if of_most == _white_above(np.fmax.reduce(pixels, axis=None), is_float):
        return of_most
    # A highlight is wider than one pixel; a marker or a lamp would leave the rest in the dark.
    pairs = np.minimum(pixels[1:], pixels[:-1]) if len(pixels) > 1 else pixels
    blocks = np.minimum(pairs[:, 1:], pairs[:, :-1]) if pairs.shape[1] > 1 else pairs
    of_all = _white_above(max(np.fmax.reduce(blocks, axis=None), own.high), is_float)
    return of_all if own.high >= _DARK * of_all > 0 else of_most


def _is_positive(low: float, high: float) -> bool:
    return low >= -_UNDERSHOOT * (high - low)


def _white_above(value: float, is_float: bool) -> int:
    whites, slack = ((1, *_WHITES), _OVERSHOOT) if is_float else (_WHITES, 1)
    return next((white for white in whites if float(value) <= white * slack), 0)
