"""What a pixel forest remembers of its training images' values, to scale new images alike."""

from typing import Any, NamedTuple, Self

import numpy as np

from ..._engine.arrays import require, widened
from .intensities import MOST_VALUE, Intensities

_SHIFT = 0.1  # of the usual range
_GAIN, _OTHER_UNIT = np.log(1.05), np.log(8)
_SAME_CONTRAST = 1.5
_OF_NOISE = 5.5  # the contrast of Gaussian noise
_EMPTY_TO_FULL = (0.5, 0.75)  # of the way from that to the dullest training images' contrast
_BRIGHT = 0.6


class Profile(NamedTuple):
    """Every array has a number for each channel."""

    least: Intensities  # of all training images
    most: Intensities
    usual: Intensities  # of those that show several classes, as are the rest
    least_contrast: np.ndarray
    most_contrast: np.ndarray
    background: np.ndarray  # its place in an image's range, from 0 to 1

    @classmethod
    def of(cls, images: Intensities, mixed: Intensities, background: np.ndarray) -> Self:
        least, most = (Intensities(*end(images, axis=1)) for end in (np.min, np.max))
        dull, vivid = np.percentile(mixed.contrast, (10, 90), axis=0)
        return cls(least, most, Intensities(*np.median(mixed, axis=1)), dull, vivid, background)

    def own_ranges(self, own: Intensities) -> np.ndarray:
        """(channels, 2): an image's range, but never so narrow that noise looks like objects.

        An image with too little contrast is taken to show mostly background.
        """
        floor = np.maximum(own.noise * self.least_contrast, own.width)
        has, wants = (
            np.log(np.maximum(contrast / _OF_NOISE, 1.01))
            for contrast in (own.contrast, self.least_contrast)
        )
        width = own.width + np.interp(has / wants, _EMPTY_TO_FULL, (1, 0)) * (floor - own.width)
        low = np.minimum(
            np.maximum(own.median - self.background * width, own.high - width), own.low
        )
        # A flat image has no width. It is darker than anything, unless the background is bright.
        is_flat, width = width == 0, np.where(width > 0, width, np.maximum(abs(low), 1))
        low = low + is_flat * width * np.where(self.background > _BRIGHT, -self.background, 1)
        return np.column_stack([low, low + width])

    def aligned(self, ranges: np.ndarray, own: Intensities) -> np.ndarray:
        """What `ranges` are to a usual training image, the result is to this one."""
        (low, high), usual = self.own_ranges(own).T, self.usual
        gain = (high - low) / np.where(usual.width > 0, usual.width, 1)
        return (low + (ranges.T - usual.low) * gain).T

    def is_rescaled(self, own: Intensities, ranges: np.ndarray) -> np.ndarray:
        """For each channel, whether it has another gain or offset than the training images.

        Other content moves one end of the range, and keeps the noise. An offset moves both ends,
        and a gain changes the noise too.
        """
        least, most, usual = self.least, self.most, self.usual
        is_seen = (own.width > 0) & (usual.width > 0)
        # How far the ends lie beyond those of all training images, in usual widths.
        unit = np.where(is_seen, usual.width, 1)
        top = (own.high - own.high.clip(least.high, np.maximum(most.high, ranges[:, 1]))) / unit
        bottom = (own.low - own.low.clip(least.low, most.low)) / unit
        is_shifted = (np.sign(top) == np.sign(bottom)) & (
            np.minimum(abs(top), abs(bottom)) > _SHIFT
        )
        # The logarithms of the gains that the range and the noise speak for.
        known_noise = np.where(is_seen, own.noise.clip(least.noise, most.noise), 0)
        by_range = np.log(np.where(is_seen, own.width / unit, 1))
        by_noise = np.log(
            np.divide(own.noise, known_noise, np.ones(len(unit)), where=known_noise > 0)
        )
        agreed = np.where(by_range * by_noise > 0, np.minimum(abs(by_range), abs(by_noise)), 0)
        # A longer exposure raises the contrast too, as shot noise grows only with its root.
        slack = _SAME_CONTRAST * np.exp(abs(by_range) / 2 * (bottom < _SHIFT))
        is_like = own.contrast * slack > self.least_contrast
        is_like &= own.contrast < slack * self.most_contrast
        has_gain = (
            is_like
            & (np.sign(top) * by_range > 0)
            & (agreed > np.maximum(abs(by_range) / 3, _GAIN))
        )
        # A tile of one smooth class, such as water, has lost more noise than its level explains.
        is_plain = (own.contrast < 2 * _OF_NOISE) & (least.low < own.median)
        is_plain &= own.median < most.high
        is_plain &= 2 * np.exp(by_noise) * abs(usual.median) < abs(own.median)
        return is_seen & (is_shifted | (~is_plain & (has_gain | (agreed > _OTHER_UNIT))))

    def to_state(self) -> np.ndarray:
        return np.vstack([*self.least, *self.most, *self.usual, *self[3:]])

    @classmethod
    def from_state(cls, state: Any, n_channels: int) -> Self:
        rows = widened(state, np.float64, (15, n_channels))
        require((np.abs(rows) < 2 * MOST_VALUE).all(), "a statistic is impossible")
        least, most, usual = (Intensities(*rows[first : first + 4]) for first in (0, 4, 8))
        return cls(least, most, usual, *rows[12:])
