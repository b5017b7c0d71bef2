"""From the values of users' images to those that a pixel forest tests."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from ..._engine.imaging.colour import planes_of
from .intensities import IntensityStats, data_limits, percentile_range, sampled
from .planes import scaled_to_bytes
from .profile import Profile
from .value_range import TAIL, black_and_white, eight_bit_white, usual_white
from .volumes import with_channels

_ALIKE = 2.5  # 8-bit colour images keep their values if nearly all ranges are within this ratio
_STEADY = 0.03  # of the range: classes that move less from image to image share one scale
_MOST_WIDENING = 20  # times a range, so that the common classes keep some shades
_SAMPLED = 10_000  # labelled pixels
_ROW_VALUES = 4_000_000
_UNCHANGED = (16.0, 239.0)  # the range that `_stretched` leaves as it is


class Scaling(NamedTuple):
    """From a user's values to the engine's."""

    kind: str  # "bytes", "each" image on its own range, "fixed" ranges, or "depth"
    ranges: np.ndarray  # (channels, 2); for depth, 0 and the usual distance
    profile: Profile | None = None  # None for depth, for normalize=False, and in format 1
    # Whether 8-bit images are mapped to the light of training too, and a shifted background is.
    follows_light: bool = False

    def applied(self, pixels: np.ndarray, name: str) -> np.ndarray:
        pixels = with_channels(pixels, len(self.ranges), name)
        if self.kind == "depth":
            return np.divide(distances(pixels, name), self.ranges[0, 1], dtype=np.float32)
        return _with_tints(self._to_bytes(pixels)(pixels))

    def deferred(self, pixels: Any, name: str) -> "ScaledImage":
        """For an image that is too large to copy, or is on disk. Not for depth."""
        some = np.asarray(pixels[:, :1, :1, :1])
        count = len(with_channels(some, len(self.ranges), name))
        to_bytes = self._to_bytes(pixels[:count])
        return ScaledImage(
            pixels, count, lambda part: _with_tints(to_bytes(with_channels(part, count, name)))
        )

    def _to_bytes(self, pixels: Any) -> Callable[[np.ndarray], np.ndarray]:
        """What scales this image, or any part of it."""
        if self.kind != "bytes":
            return partial(_stretched, ranges=self._ranges_for(pixels))
        if pixels.dtype == np.uint8:
            return self._of_bytes(pixels, 255) if self.follows_light else lambda part: part
        is_in_memory = isinstance(pixels, np.ndarray)
        rows = pixels.reshape(-1, pixels.shape[-1]) if is_in_memory else some_rows(pixels)
        exact = eight_bit_white(rows)
        if exact and self.follows_light:
            return self._of_bytes(pixels, exact)
        white = exact or usual_white(rows, IntensityStats.of(rows, TAIL))
        if self.profile is not None and not exact:
            own = intensities_of(pixels)
            in_bytes = IntensityStats(*np.multiply(own, 255 / (white or 1)))
            if not white or self.profile.is_rescaled(in_bytes, self.ranges).mean() > 0.5:
                unchanged = np.tile(_UNCHANGED, (len(pixels), 1))
                return partial(_stretched, ranges=self.profile.aligned(unchanged, own))
        ends = (0, white) if white else black_and_white(rows)
        return lambda part: scaled_to_bytes(part.reshape(-1, part.shape[-1]), *ends).reshape(
            part.shape
        )

    def _of_bytes(self, pixels: Any, white: int) -> Callable[[np.ndarray], np.ndarray]:
        """8-bit values, in any type, stay as they are in the light of training."""
        ranges = self._in_light_of(pixels, np.tile(_UNCHANGED, (len(pixels), 1)), 255 / white)
        return partial(_stretched, ranges=ranges * (white / 255))

    def _ranges_for(self, pixels: np.ndarray) -> np.ndarray:
        if self.kind == "fixed":
            return self._in_light_of(pixels, self.ranges)
        if self.profile is None:
            samples = (sampled(channel, count=100_000) for channel in pixels)
            return _shared_by_colours(np.array([*map(percentile_range, samples)]))
        return _shared_by_colours(self.profile.own_ranges(intensities_of(pixels)))

    def _in_light_of(self, pixels: Any, ranges: np.ndarray, factor: float = 1) -> np.ndarray:
        """`ranges`, moved if this image has another gain or black level than training had."""
        if self.profile is None:
            return ranges
        own = IntensityStats(*np.multiply(intensities_of(pixels), factor))
        is_rescaled = self.profile.is_rescaled(own, self.ranges)
        aligned = self.profile.aligned(ranges, own)
        moved = ranges + self.follows_light * self.profile.background_shift(own)[:, None]
        if len(ranges) == 3 and (self.ranges == self.ranges[0]).all():  # colours
            moved = np.tile(aligned.mean(axis=0), (3, 1)) if is_rescaled.sum() > 1 else moved
        else:
            moved = np.where(is_rescaled[:, None], aligned, moved)
        return self.profile.without_drift(moved, ranges, own) if self.follows_light else moved


class ScaledImage:
    """Scales each box, of all channels, when it is read."""

    def __init__(
        self, pixels: Any, n_channels: int, scale: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        self._pixels, self._scale = pixels, scale
        self.shape = (n_channels, *pixels.shape[1:])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, box: tuple[slice, ...]) -> np.ndarray:
        return self._scale(np.asarray(self._pixels[box]))


def some_rows(pixels: Any) -> np.ndarray:
    """Evenly spread ones, with a few million values in all."""
    n_rows, width = pixels.size // pixels.shape[-1], pixels.shape[-1]
    chosen = np.arange(0, n_rows, n_rows // max(_ROW_VALUES // width, 1) | 1)
    places = zip(*np.unravel_index(chosen, pixels.shape[:-1]), strict=True)
    return np.array([np.asarray(pixels[place]) for place in places])


class LabelledValues(NamedTuple):
    """What one training image tells about the scaling."""

    whole: IntensityStats  # of each channel
    quartiles: dict[int, np.ndarray]  # of each class, (channels, 2)
    classes: dict[int, IntensityStats]

    @classmethod
    def of(cls, pixels: np.ndarray, labels: np.ndarray, is_known: np.ndarray) -> Self:
        step = np.count_nonzero(is_known) // _SAMPLED | 1
        places = step * np.flatnonzero(is_known.flat[::step])
        both = [places, np.minimum(places + 1, labels.size - 1)]  # and their neighbours
        pairs = np.array([[channel.flat[one] for one in both] for channel in pixels], np.float64)
        limits = np.array([data_limits(sampled(channel)) for channel in pixels])
        least, most = limits.T[..., None, None]
        pairs[(pairs < least) | (pairs > most)] = np.nan
        has_data = ~np.isnan(pairs[:, 0]).any(axis=0)
        pairs, labels = pairs[..., has_data], labels.flat[places][has_data]
        quartiles, classes = {}, {}
        for label in map(int, np.unique(labels)):
            own = pairs[..., labels == label]
            quartiles[label] = np.percentile(own[:, 0], (25, 75), axis=1).T
            classes[label] = IntensityStats.stacked(IntensityStats.of_pairs(*one) for one in own)
        return cls(intensities_of(pixels), quartiles, classes)

    def widened(self) -> IntensityStats:
        """With a range that takes in the classes that are too rare for the percentiles."""
        low, median, high, noise = self.whole
        ends = np.hstack([np.column_stack([low, high]), *self.quartiles.values()])
        room = _MOST_WIDENING * (high - low)
        low = np.maximum(ends.min(axis=1), low - room)
        high = np.minimum(ends.max(axis=1), high + room)
        return IntensityStats(low, median, high, noise)

    def first(self, n_channels: int) -> Self:
        quartiles = {label: own[:n_channels] for label, own in self.quartiles.items()}
        classes = {label: own.first(n_channels) for label, own in self.classes.items()}
        return type(self)(self.whole.first(n_channels), quartiles, classes)


def scaling_for(images: list[LabelledValues], are_bytes: bool, normalize: bool | str) -> Scaling:
    """One range for all images, if their classes are steady on it, or far steadier than apart.

    In doubt each gets its own, which also suits new images of another exposure or black level.
    """
    whole = IntensityStats.stacked(one.whole for one in images)
    widened = IntensityStats.stacked(one.widened() for one in images)
    # The range of an image of one class says nothing about its gain.
    mixed = [one for one in images if len(one.quartiles) > 1] or images
    shown = IntensityStats.stacked(one.widened() for one in mixed)
    classes = [
        np.median([one.classes[label] for one in images if label in one.classes], axis=0)
        for label in sorted({label for one in images for label in one.classes})
    ]
    profile = Profile.of(whole, shown, _background_place(mixed), classes)
    ranges = _shared_by_colours(np.column_stack([widened.low.min(0), widened.high.max(0)]))
    if normalize != "auto":
        kind = "each" if normalize else "bytes" if are_bytes else "fixed"
        return Scaling(kind, ranges, profile if normalize else None)
    narrow, wide = np.percentile(shown.width.max(axis=1), (5, 95))
    if are_bytes and len(ranges) == 3 and wide <= _ALIKE * narrow:
        return Scaling("bytes", ranges, profile)
    usual = np.column_stack([profile.usual.low, profile.usual.high])
    together = _drift(images, [usual] * len(images))
    apart = _drift(images, [profile.own_ranges(one.whole) for one in images])
    kind = "each" if together > max(apart / 2, _STEADY) else "bytes" if are_bytes else "fixed"
    return Scaling(kind, ranges, profile)


def _drift(images: list[LabelledValues], ranges: list[np.ndarray]) -> float:
    """How far a class's quartiles usually move from image to image, in shares of these ranges."""
    places: dict[int, list[np.ndarray]] = {}
    for image, own in zip(images, map(_shared_by_colours, ranges), strict=True):
        for label, quartiles in image.quartiles.items():
            places.setdefault(label, []).append(_places(quartiles, own))
    moves = [np.abs(own - np.median(own, axis=0)) for own in places.values() if len(own) > 1]
    return float(np.concatenate(moves).mean()) if moves else 0.0


def _background_place(images: list[LabelledValues]) -> np.ndarray:
    """Of class 0. Scribbles have none, and their image's median stands for it."""
    places = []
    for image in images:
        (low, median, high, _), quartiles = image.widened(), image.quartiles
        middle = quartiles[0].mean(axis=1) if 0 in quartiles else median
        places.append(_places(middle[:, None], np.column_stack([low, high]))[:, 0])
    return np.median(places, axis=0).clip(0, 1)


def _places(values: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    widths = np.diff(ranges)
    return (values - ranges[:, :1]) / np.where(widths > 0, widths, 1)


def intensities_of(pixels: np.ndarray) -> IntensityStats:
    return IntensityStats.stacked(map(IntensityStats.of, pixels))


def relit(pixels: np.ndarray, seed: int) -> np.ndarray:
    """A scaled image as if it had another gamma, gain, haze and noise."""
    random, (black, white) = np.random.default_rng(seed), _UNCHANGED
    gamma, gain = np.exp(random.uniform((-0.3, -0.5), (0.3, 0.25)))
    haze, noise = random.uniform(0, 0.08), random.uniform(0, 0.2) ** 2
    shades = ((np.arange(256) - black).clip(0) / (white - black)) ** gamma * gain + haze
    values = shades.astype(np.float32)[pixels] + noise * random.standard_normal(
        pixels.shape, np.float32
    )
    return _stretched(values, np.tile((0.0, 1.0), (len(pixels), 1)))


def distances(depth: np.ndarray, name: str) -> np.ndarray:
    """Sensors mark what they cannot measure with 0, NaN, infinity, 65535 or one negative value.

    Here it is 0.
    """
    depth = np.nan_to_num(depth, posinf=0, neginf=0) if depth.dtype.kind == "f" else depth
    if depth.dtype == np.uint16 and depth.max() == 65535:
        depth = depth * (depth < 65535)
    if (least := depth.min()) < 0 and (depth := depth * (depth > least)).min() < 0:
        raise ValueError(f"{name} has negative depths; give distances, and 0 for the background.")
    return depth


def for_display(frames: list[Any]) -> Callable[[np.ndarray], np.ndarray]:
    """What shows any part of these images as (..., 3) uint8, all on one range.

    That is the first three channels, or the first as grey.
    """
    count, ranges = 3 if len(frames[0]) >= 3 else 1, np.array([_UNCHANGED] * 3)
    some = [frame[:count] for frame in frames[:: len(frames) // 8 + 1]]
    if frames[0].dtype != np.uint8 or max(some_rows(one).max() for one in some) < 128:
        own = IntensityStats.stacked(map(intensities_of, some))
        ranges = _shared_by_colours(np.column_stack([own.low.min(axis=0), own.high.max(axis=0)]))
    return lambda part: np.repeat(
        np.moveaxis(_stretched(part[:count], ranges[:count]), 0, -1), 3 // count, axis=-1
    )


def _stretched(pixels: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """As uint8, with a little room beyond each range. NaN is dark."""
    result = np.empty(pixels.shape, np.uint8)
    for out, channel, (low, high) in zip(result, pixels, ranges, strict=True):
        rows = max(1_000_000 // channel[:, 0].size, 1)  # in bands, to need no float copy of it all
        for top in range(0, channel.shape[1], rows):
            with np.errstate(over="ignore"):  # a no-data value may be the largest float
                band = (channel[:, top : top + rows] - low) * (223 / ((high - low) or 1)) + 16.5
            out[:, top : top + rows] = np.fmin(np.fmax(band, 0), 255)
    return result


def _with_tints(pixels: np.ndarray) -> np.ndarray:
    """Three uint8 channels become a brightness and two tints, which single tests part better."""
    if len(pixels) != 3:
        return pixels
    colours = np.moveaxis(pixels, 0, -1).reshape(-1, pixels.shape[-1], 3)
    return planes_of(colours, 3).reshape(pixels.shape)


def _shared_by_colours(ranges: np.ndarray) -> np.ndarray:
    """Three channels of like range are taken for colours, whose balance must not change."""
    low, high = ranges[:, 0].min(), ranges[:, 1].max()
    is_colour = len(ranges) == 3 and np.ptp(ranges, axis=1).min() > (high - low) / 8
    return np.tile([low, high], (3, 1)) if is_colour else ranges
