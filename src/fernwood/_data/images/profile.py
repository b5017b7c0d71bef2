"""What a pixel forest remembers of its training images' values, to scale new images alike."""

from typing import Any, NamedTuple, Self

import numpy as np

from ..._engine.arrays import require, widened
from .intensities import MOST_VALUE, IntensityStats

_SHIFT = 0.1  # of the usual range
_GAIN, _OTHER_UNIT = np.log(1.05), np.log(8)
_SAME_CONTRAST = 1.5
_OF_NOISE = 5.5  # the contrast of Gaussian noise
_EMPTY_TO_FULL = (0.5, 0.75)  # of the way from that to the dullest training images' contrast
_DARK, _BRIGHT = 0.35, 0.6  # places of the background
_BEYOND = 0.15  # of a class's range: how far its ends move from image to image
_MIXED = 0.5  # of the usual range
_SAME_NOISE = 1.25
_STEP_ERROR, _STEP_SHARE = 0.1, 0.1  # how far the logarithms of one gain may differ
_SAME_SHAPE, _MOST_DRIFT = np.log(1.3), np.log(1.7)
_LEAST_DRIFT, _DISTINCT = 0.2, 3  # times the noise
_FARTHEST_DRIFT = 0.4  # of the usual range


class Profile(NamedTuple):
    """Every array has a number for each channel."""

    least: IntensityStats  # of all training images
    most: IntensityStats
    usual: IntensityStats  # of those that show several classes, as are the rest
    least_contrast: np.ndarray
    most_contrast: np.ndarray
    background: np.ndarray  # its place in an image's range, from 0 to 1
    classes: np.ndarray  # (classes, 4, channels): their usual IntensityStats. Older files have none

    @classmethod
    def of(
        cls, images: IntensityStats, mixed: IntensityStats, background: np.ndarray, classes: Any
    ) -> Self:
        least, most = (IntensityStats(*end(images, axis=1)) for end in (np.min, np.max))
        dull, vivid = np.percentile(mixed.contrast, (10, 90), axis=0)
        usual = IntensityStats(*np.median(mixed, axis=1))
        classes = np.reshape(classes, (-1, 4, len(dull)))
        return cls(least, most, usual, dull, vivid, background, classes)

    def own_ranges(self, own: IntensityStats) -> np.ndarray:
        """(channels, 2): an image's range, but never so narrow that noise looks like objects.

        An image with too little contrast is taken to show mostly background.
        """
        least_width = np.maximum(own.noise * self.least_contrast, own.width)
        has, wants = (
            np.log(np.maximum(contrast / _OF_NOISE, 1.01))
            for contrast in (own.contrast, self.least_contrast)
        )
        emptiness = np.interp(has / wants, _EMPTY_TO_FULL, (1, 0))
        width = own.width + emptiness * (least_width - own.width)
        low = np.maximum(own.median - self.background * width, own.high - width)
        low = np.minimum(low, own.low)
        # A flat image has no width. It is darker than anything, unless the background is bright.
        is_flat, width = width == 0, np.where(width > 0, width, np.maximum(abs(low), 1))
        low = low + is_flat * width * np.where(self.background > _BRIGHT, -self.background, 1)
        return np.column_stack([low, low + width])

    def aligned(self, ranges: np.ndarray, own: IntensityStats) -> np.ndarray:
        """`ranges`, moved by this image's gain and offset from a usual training image."""
        (low, high), usual = self.own_ranges(own).T, self.usual
        gain = (high - low) / np.where(usual.width > 0, usual.width, 1)
        return (low + (ranges.T - usual.low) * gain).T

    def is_rescaled(self, own: IntensityStats, ranges: np.ndarray) -> np.ndarray:
        """For each channel, whether it has another gain or offset than the training images.

        An offset moves both ends of the range, and a gain changes the noise too. Other content
        can do either, so neither counts if the image's content explains it.
        """
        least, most, usual = self.least, self.most, self.usual
        is_seen = (own.width > 0) & (usual.width > 0)
        # How far the ends lie beyond those of all training images, in usual widths.
        unit = np.where(is_seen, usual.width, 1)
        top = (own.high - own.high.clip(least.high, np.maximum(most.high, ranges[:, 1]))) / unit
        bottom = (own.low - own.low.clip(least.low, most.low)) / unit
        is_shifted = np.sign(top) == np.sign(bottom)
        is_shifted &= np.minimum(abs(top), abs(bottom)) > _SHIFT
        # Two estimates of the gain's logarithm: from the range, and from the noise.
        known_noise = np.where(is_seen, own.noise.clip(least.noise, most.noise), 0)
        by_range = np.log(np.where(is_seen, own.width / unit, 1))
        noise_gain = np.divide(own.noise, known_noise, np.ones(len(unit)), where=known_noise > 0)
        by_noise = np.log(noise_gain)
        agreed = np.where(by_range * by_noise > 0, np.minimum(abs(by_range), abs(by_noise)), 0)
        # A longer exposure raises the contrast too, as shot noise grows only with its root.
        slack = _SAME_CONTRAST * np.exp(abs(by_range) / 2 * (bottom < _SHIFT))
        is_like = own.contrast * slack > self.least_contrast
        is_like &= own.contrast < slack * self.most_contrast
        is_clear = agreed > np.maximum(abs(by_range) / 3, _GAIN)
        has_gain = is_like & is_clear & (np.sign(top) * by_range > 0)
        # A tile of one smooth class, such as water, has lost more noise than its level explains.
        is_within = (ranges[:, 0] < own.median) & (own.median < ranges[:, 1])
        is_smooth = is_within & (own.contrast < 2 * _OF_NOISE)
        is_smooth &= 2 * np.exp(by_noise) * abs(usual.median) < abs(own.median)
        has_gain = ~is_smooth & (has_gain | (agreed > _OTHER_UNIT))
        is_content = self._keeps_dark_half(own) | self._shows_classes(own)
        # Wide classes explain much, but not a level that has moved in step with range and noise.
        level = np.divide(own.median, usual.median, np.zeros(len(unit)), where=usual.median != 0)
        by_level = np.log(np.maximum(level, 1e-300))
        spread = np.ptp([by_range, by_noise, by_level], axis=0)
        is_in_step = spread < _STEP_ERROR + _STEP_SHARE * abs(by_range)
        is_content &= ~_if_most(is_in_step & (3 * by_level * by_range > by_range * by_range))
        # Noise alone, at a level that training has seen, is one material of some class.
        flat = np.minimum(_SAME_CONTRAST * _OF_NOISE, usual.contrast) / _SAME_NOISE
        is_content |= is_within & (own.contrast < flat)
        return is_seen & (is_shifted | has_gain) & ~_if_most(is_content)

    def background_shift(self, own: IntensityStats) -> np.ndarray:
        """For each channel, how far a dark background has risen, or a bright one has sunk.

        The other end of the range is no guide: it may be saturated, or show no object.
        """
        classes, width = IntensityStats(*self.classes.swapaxes(0, 1)), self.usual.width
        rise = np.maximum(own.low - self.most.low, 0) * (self.background < _DARK)
        fall = np.maximum(self.least.high - own.high, 0) * (self.background > _BRIGHT)
        is_content = (rise > 0) & _may_lack_ground(own, classes, width)
        is_content |= (fall > 0) & _may_lack_ground(_negated(own), _negated(classes), width)
        return (rise - fall) * ~is_content.any()

    def without_drift(self, ranges: np.ndarray, usual: np.ndarray, own: IntensityStats) -> Any:
        """`ranges`, moved by what is left of a change of light once they are mapped to `usual`.

        If half of the values, up to one end, have kept their spread relative to the noise, the
        median is still of the same material. Of several estimates of its move, the least counts.
        """
        (low, high), (black, white) = ranges.T, usual.T
        if not ((low < high) & (black < white)).all():
            return ranges
        factor = (white - black) / (high - low)
        own = IntensityStats._make([*(black + (own[:3] - low) * factor), own.noise * factor])
        known = IntensityStats(*np.clip(own, self.least, self.most))
        ends, known_ends = np.array(own[:3:2]), np.array(known[:3:2])
        with np.errstate(all="ignore"):  # NaN, as from a flat image, is no likeness
            by_noise, by_level = np.log([own.noise / known.noise, own.median / known.median])
            by_halves = np.log((ends - own.median) / (known_ends - known.median))
            misfits = np.nan_to_num(abs(by_halves - by_noise), nan=np.inf)
            half = misfits.argmin(axis=0), np.arange(len(ranges))
            gain = np.exp(_least_of(by_noise, by_level, by_halves[half]))
        shift = _least_of(own.median - gain * known.median, ends[half] - gain * known_ends[half])
        is_alike = (misfits[half] < _SAME_SHAPE) & (abs(by_noise) < _MOST_DRIFT)
        move = (gain - 1) * known.median + shift
        has_moved = abs(move) > _LEAST_DRIFT * known.noise
        has_moved &= abs(move) < _FARTHEST_DRIFT * self.usual.width
        # The median may now be of another class, or a class of like level may fill the image.
        classes = IntensityStats(*self.classes.swapaxes(0, 1))
        gaps = abs(known.median - classes.median)
        is_class = 2 * abs(own.median - classes.median) < gaps
        is_class &= classes.noise < _SAME_CONTRAST * own.noise
        is_class &= (gaps > _DISTINCT * own.noise) | (own.width < _SAME_CONTRAST * classes.width)
        if np.mean(is_alike & has_moved) <= 0.5 or is_class.all(axis=1).any():
            return ranges
        return (low + (gain * usual.T + shift - black) / factor).T

    def _keeps_dark_half(self, own: IntensityStats) -> np.ndarray:
        """For each channel, whether only what is brighter than the median has changed."""
        moves = np.abs(own - np.clip(own, self.least, self.most))[:2]
        return moves.max(axis=0) < _BEYOND * (self.usual.median - self.usual.low)

    def _shows_classes(self, own: IntensityStats) -> np.ndarray:
        """For each channel, whether some of the classes, as they are, give its ends and noise."""
        known = IntensityStats(*self.classes.swapaxes(0, 1))
        room = _BEYOND * known.width
        has_low = (known.low - room <= own.low) & (own.low <= known.median)
        has_high = (known.median <= own.high) & (own.high <= known.high + room)
        is_shown = (own.low <= known.median) & (known.median <= own.high)
        is_quieter = is_shown & (known.noise <= _SAME_NOISE * own.noise)
        is_noisier = is_shown & (own.noise <= _SAME_NOISE * known.noise)
        return np.any([has_low, has_high, is_quieter, is_noisier], axis=1).all(axis=0)

    def to_state(self) -> np.ndarray:
        return np.vstack([*self.least, *self.most, *self.usual, *self[3:6], *self.classes])

    @classmethod
    def from_state(cls, state: Any, n_channels: int) -> Self:
        n_classes = max(len(state) - 15, 0) // 4
        rows = widened(state, np.float64, (15 + 4 * n_classes, n_channels))
        require((np.abs(rows) < 2 * MOST_VALUE).all(), "a statistic is impossible")
        least, most, usual = (IntensityStats(*rows[first : first + 4]) for first in (0, 4, 8))
        classes = rows[15:].reshape(-1, 4, n_channels)
        return cls(least, most, usual, rows[12], rows[13], rows[14], classes)


def _may_lack_ground(own: IntensityStats, classes: IntensityStats, width: Any) -> np.ndarray:
    """For each channel, whether the dark end may be something that lies above the ground."""
    is_brighter = classes.median > classes.median.min(axis=0, initial=np.inf)
    has_low = (classes.low - _BEYOND * classes.width <= own.low) & (own.low <= classes.median)
    has_noise = (classes.low <= own.median) & (classes.noise <= _SAME_CONTRAST * own.noise)
    is_class = (is_brighter & has_low).any(axis=0) & (is_brighter & has_noise).any(axis=0)
    # A background of several materials, such as air and tissue, has no one level.
    is_mixed = ~is_brighter & (classes.width > _MIXED * width) & (own.low <= classes.high)
    return is_class | is_mixed.any(axis=0)


def _least_of(*estimates: np.ndarray) -> np.ndarray:
    """The one nearest to 0, if all have one sign; or else 0."""
    least, most = np.min(estimates, axis=0), np.max(estimates, axis=0)
    return np.fmax(least, 0) + np.fmin(most, 0)


def _negated(stats: IntensityStats) -> IntensityStats:
    return IntensityStats(-stats.high, -stats.median, -stats.low, stats.noise)


def _if_most(holds: np.ndarray) -> np.ndarray:
    """What holds for a few channels among many may be chance."""
    return holds & (holds.mean() > 0.5)
