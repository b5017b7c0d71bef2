"""Harris corners by Noble's measure: the structure tensor's determinant over its trace."""

from typing import Any

import numpy as np

from ..._runtime.kernels import inline, kernel
from ..._runtime.vectors import (
    convert,
    lane_bits,
    load,
    lowest_bit,
    maximum,
    store,
    without_lowest_bit,
)
from .pyramid import LEVEL_RATIO, PATCH, REACH, WINDOW

_LANES = 8
_MARGIN = PATCH // 2
_RING = 8  # rows of gradient products that are kept: a power of two that holds the window
_FAINTEST = 256.0  # the window weighs 256, so this is a slope of about half a grey level a pixel


def shares_of_levels(total: int, n_levels: int) -> np.ndarray:
    """How many of `total` points each level gets: in proportion to its side."""
    ends = np.cumsum(LEVEL_RATIO ** -np.arange(n_levels))
    return np.diff(np.rint(total * ends / ends[-1:]), prepend=0).astype(int)


def find_corners(pixels: np.ndarray, count: int) -> np.ndarray:
    """The (x, y) of up to `count` corners of a level, each with room for its patch."""
    return highest_peaks(corner_strengths(pixels), count, _FAINTEST)


def corner_strengths(pixels: np.ndarray) -> np.ndarray:
    """Set only as far out as `highest_peaks` reads: one pixel beyond where a patch fits."""
    strengths, width = np.empty(pixels.shape, np.float32), pixels.shape[1]
    products, sums = np.zeros((_RING, 3, width), np.float32), np.zeros((3, width), np.float32)
    _measure(pixels, products, sums, strengths)
    return strengths


def highest_peaks(heights: np.ndarray, count: int, threshold: float) -> np.ndarray:
    """The (x, y) of local maxima of a float32 map, to a fraction of a pixel, in reading order."""
    places = np.empty(heights.size // 4 + 1, np.int64)  # no two peaks touch
    places, flat = places[: _find_peaks(heights, np.float32(threshold), places)], heights.ravel()
    if len(places) > count:
        places = np.sort(places[np.argpartition(-flat[places], count)[:count]])
    steps = np.array([1, heights.shape[1]])
    top = flat[places, None]
    before, after = top - flat[places[:, None] - steps], top - flat[places[:, None] + steps]
    vertex = 0.499 * (before - after) / (before + after)  # of a parabola; rounds to its own pixel
    return np.column_stack(np.divmod(places, heights.shape[1])[::-1]) + vertex


@kernel
def _measure(
    pixels: np.ndarray, products: np.ndarray, sums: np.ndarray, strengths: np.ndarray
) -> None:
    """`products` is a ring of rows of gradient products, (8, 3, width); `sums` is (3, width)."""
    height, width = pixels.shape
    first, right, bottom = _MARGIN - 1, width - _MARGIN + 1, height - _MARGIN + 1
    for y in range(first - REACH, bottom + REACH):
        for x in range(first - REACH, right + REACH, _LANES):
            across, down = _slope(pixels, y * width + x, 1), _slope(pixels, y * width + x, width)
            place = (y & (_RING - 1)) * 3 * width + x
            store(products, place, across * across)
            store(products, place + width, down * down)
            store(products, place + 2 * width, across * down)
        if y < first + REACH:
            continue
        _sum_down(products, y - 2 * REACH, sums)
        for x in range(first, right, _LANES):
            xx, yy = _sum_across(sums, x), _sum_across(sums, width + x)
            xy = _sum_across(sums, 2 * width + x)
            store(strengths, (y - REACH) * width + x, (xx * yy - xy * xy) / (xx + yy + 1))


@inline
def _slope(pixels: np.ndarray, place: int, step: int) -> Any:
    after = convert(load(pixels, place + step, _LANES), np.int32)
    return convert(after - convert(load(pixels, place - step, _LANES), np.int32), np.float32)


@inline
def _sum_down(products: np.ndarray, top: int, sums: np.ndarray) -> None:
    for x in range(0, sums.size - _LANES, _LANES):  # what is left over lies in the margin
        total = load(products, (top & (_RING - 1)) * sums.size + x, _LANES)
        for tap in range(1, len(WINDOW)):
            row = (top + tap) & (_RING - 1)
            total = total + load(products, row * sums.size + x, _LANES) * WINDOW[tap]
        store(sums, x, total)


@inline
def _sum_across(sums: np.ndarray, x: int) -> Any:
    total = load(sums, x - REACH, _LANES)
    for tap in range(1, len(WINDOW)):
        total = total + load(sums, x - REACH + tap, _LANES) * WINDOW[tap]
    return total


@kernel
def _find_peaks(heights: np.ndarray, threshold: np.float32, places: np.ndarray) -> int:
    """3x3 non-maximum suppression. Writes flat indices to `places`, and returns their number."""
    height, width = heights.shape
    count = 0
    for y in range(_MARGIN, height - _MARGIN):
        end = (y + 1) * width - _MARGIN
        for at in range(y * width + _MARGIN, end, _LANES):
            here = load(heights, at, _LANES)
            earlier = maximum(_highest_of_three(heights, at - width), load(heights, at - 1, _LANES))
            later = maximum(_highest_of_three(heights, at + width), load(heights, at + 1, _LANES))
            # Of equal neighbours, the first is the peak.
            peaks = lane_bits((here > earlier) & (here >= later) & (here > threshold))
            peaks &= (1 << min(end - at, _LANES)) - 1
            while peaks:
                places[count] = at + lowest_bit(peaks)
                count, peaks = count + 1, without_lowest_bit(peaks)
    return count


@inline
def _highest_of_three(heights: np.ndarray, at: int) -> Any:
    sides = maximum(load(heights, at - 1, _LANES), load(heights, at + 1, _LANES))
    return maximum(sides, load(heights, at, _LANES))
