"""From the values of users' images to those that a pixel forest tests."""

from typing import NamedTuple

import numpy as np

from .._engine.imaging.colour import planes_of
from ._images import as_bytes
from ._volumes import with_channels

_SAMPLED = 100_000  # pixels, for an image's range
_PERCENTILES = (0.5, 99.5)
_ALIKE = 2.5  # nearly all images' ranges are within this ratio of each other


class Scaling(NamedTuple):
    """From a user's values to the engine's."""

    kind: str  # "bytes", "each" image on its own range, "fixed" ranges, or "depth"
    ranges: np.ndarray  # (channels, 2); for depth, 0 and the usual distance

    def applied(self, pixels: np.ndarray, name: str) -> np.ndarray:
        pixels = with_channels(pixels, len(self.ranges), name)
        if self.kind == "depth":
            return np.divide(distances(pixels, name), self.ranges[0, 1], dtype=np.float32)
        if self.kind == "bytes":
            return _with_tints(as_bytes(pixels.reshape(-1, pixels.shape[-1])).reshape(pixels.shape))
        ranges = self.ranges if self.kind == "fixed" else _shared_by_colours(ranges_of(pixels))
        return _with_tints(_stretched(pixels, ranges))


def scaling_for(ranges: np.ndarray, are_bytes: bool, normalize: bool | str) -> Scaling:
    """`ranges` are those of each training image."""
    narrow, wide = np.percentile(np.ptp(ranges, axis=2).max(axis=1), (5, 95))
    if normalize == "auto":
        normalize = not are_bytes or wide > _ALIKE * narrow
    whole = np.column_stack([ranges[..., 0].min(axis=0), ranges[..., 1].max(axis=0)])
    kind = "each" if normalize else "bytes" if are_bytes else "fixed"
    return Scaling(kind, _shared_by_colours(whole))


def distances(depth: np.ndarray, name: str) -> np.ndarray:
    """Sensors mark what they cannot measure with 0, NaN or infinity. Here it is 0."""
    depth = np.nan_to_num(depth, posinf=0, neginf=0) if depth.dtype.kind == "f" else depth
    if depth.min() < 0:
        raise ValueError(f"{name} has negative depths; give distances, and 0 for the background.")
    return depth


def ranges_of(pixels: np.ndarray) -> np.ndarray:
    """(channels, 2): what is dark and what is bright, apart from outliers and values not finite."""
    step = int(pixels[0].size / _SAMPLED) | 1
    ranges = np.zeros((len(pixels), 2))
    for own, channel in zip(ranges, pixels, strict=True):
        values = channel.flat[::step].astype(np.float64)
        if len(values := values[np.isfinite(values)]):
            own[:] = np.percentile(values, _PERCENTILES)
            own[:] = own if own[0] < own[1] else (values.min(), values.max())
    return ranges


def for_display(pixels: np.ndarray) -> np.ndarray:
    """(depth, height, width, 3) uint8: the first three channels, or the first as grey."""
    pixels = pixels[:3] if len(pixels) >= 3 else pixels[:1]
    if pixels.dtype != np.uint8 or pixels.max() < 128:
        pixels = _stretched(pixels, _shared_by_colours(ranges_of(pixels)))
    return np.repeat(np.moveaxis(pixels, 0, -1), 3 // len(pixels), axis=-1)


def _stretched(pixels: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """As uint8, with a little room beyond each range. NaN is dark."""
    result = np.empty(pixels.shape, np.uint8)
    for out, channel, (low, high) in zip(result, pixels, ranges, strict=True):
        rows = max(1_000_000 // channel[:, 0].size, 1)  # in bands, to need no float copy of it all
        for top in range(0, channel.shape[1], rows):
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
