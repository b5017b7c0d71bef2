"""Robust statistics of an image's values, from which its scaling is chosen."""

from typing import Any, NamedTuple, Self

import numpy as np

MOST_VALUE = 1e100
_SAMPLED = 20_000  # pixels
_MOST_CONTRAST = 200  # in units of noise, so that a drawing without noise has some too
_FEWEST_SHADES = 16  # an image with fewer is a drawing, whose shades lie far apart
_DRAWING_GAP = 30  # times the range of its other shades
_MOST_MARKERS = 3  # such as one for no data, and one for saturation


class IntensityStats(NamedTuple):
    """Of one channel. For several channels or images, each field is an array."""

    low: Any
    median: Any
    high: Any
    noise: Any  # the usual difference between neighbours

    @classmethod
    def of(cls, channel: np.ndarray, tail: float = 0.5) -> Self:
        """Apart from no-data values, and from `tail` percent at each end."""
        values, neighbours = sampled(channel), sampled(channel, 1)
        least, most = data_limits(values)
        for some in (values, neighbours):
            some[(some < least) | (some > most)] = np.nan
        return cls.of_pairs(values, neighbours, tail)

    @classmethod
    def of_pairs(cls, values: np.ndarray, neighbours: np.ndarray, tail: float = 0.5) -> Self:
        """Of some pixels, and the next of each. NaN is no data."""
        steps = np.abs(values[: len(neighbours)] - neighbours)
        steps, values = np.sort(steps[steps >= 0]), np.sort(values[~np.isnan(values)])
        low, high = percentile_range(values, tail)
        noise = steps[: len(steps) - len(steps) // 10].mean() if len(steps) else 0.0
        median = values[len(values) // 2] if len(values) else 0.0
        return cls(low, float(median), high, float(max(noise, (high - low) / _MOST_CONTRAST)))

    @classmethod
    def stacked(cls, several: Any) -> Self:
        """Each field gets a first axis."""
        return cls(*map(np.array, zip(*several, strict=True)))

    def first(self, n_channels: int) -> Self:
        return type(self)(*(one[:n_channels] for one in self))

    @property
    def width(self) -> Any:
        return self.high - self.low

    @property
    def contrast(self) -> Any:
        """The contrast-to-noise ratio, which no gain or offset changes. Noise alone has about 6."""
        return self.width / np.where(self.noise > 0, self.noise, 1)


def sampled(channel: np.ndarray, first: int = 0, count: int = _SAMPLED) -> np.ndarray:
    step = int(channel.size / count) | 1
    return channel.flat[first::step].astype(np.float64)


def percentile_range(values: np.ndarray, tail: float = 0.5) -> tuple[float, float]:
    if not len(values := values[np.isfinite(values)]):
        return 0.0, 0.0
    low, high = np.percentile(values, (tail, 100 - tail)).tolist()
    return (low, high) if low < high else (float(values.min()), float(values.max()))


def data_limits(values: np.ndarray) -> tuple[float, float]:
    """The least and greatest value, apart from markers such as -9999 or 65535.

    A marker is the extreme value, has a wide gap to the others, and is repeated.
    """
    # Some programs mark with the largest float, whose sums would overflow.
    values = np.sort(values[np.abs(values) < MOST_VALUE])
    for _ in range(_MOST_MARKERS):
        if np.count_nonzero(np.diff(values)) < _FEWEST_SHADES:
            return _limits_of_drawing(np.unique(values))
        tail = len(values) // 2000
        least, most = values[tail], values[-1 - tail]
        inner = values[values.searchsorted(least, "right") : values.searchsorted(most)]
        if len(inner) < _FEWEST_SHADES:
            break
        low, high = inner[len(inner) // 200], inner[-1 - len(inner) // 200]
        is_below, is_above = 2 * (low - least) > high - low, 2 * (most - high) > high - low
        is_below &= values[tail + 1] == least
        is_above &= values[-2 - tail] == most
        if not (is_below or is_above):
            break
        values = values[(values > least) | ~is_below]
        values = values[(values < most) | ~is_above]
    return float(values[0]), float(values[-1])


def _limits_of_drawing(shades: np.ndarray) -> tuple[float, float]:
    if len(shades) > 2 and shades[1] - shades[0] > _DRAWING_GAP * np.ptp(shades[1:]):
        shades = shades[1:]
    if len(shades) > 2 and shades[-1] - shades[-2] > _DRAWING_GAP * np.ptp(shades[:-1]):
        shades = shades[:-1]
    return (float(shades[0]), float(shades[-1])) if len(shades) else (0.0, 0.0)
