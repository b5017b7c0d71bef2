"""Bilinear resizing, equal to OpenCV's INTER_LINEAR_EXACT, of any part of an image."""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, read_only, signed
from ..._runtime.shuffles import gather_pairs, join
from ..._runtime.vectors import convert, load, store
from .bands import BAND, by_band

STRIDE = 16  # rows are written this many pixels at a time
_WIDE = 32  # and source rows are mixed so many at a time


class Resampler(NamedTuple):
    """Working space."""

    columns: np.ndarray  # int32, the source column to the left of each new one
    shares: np.ndarray  # uint32, the weight of the column after it, in 256ths
    line: np.ndarray  # uint16, two source rows blended


def rounded_up(count: int) -> int:
    return -(-count // STRIDE) * STRIDE


def new_resampler(source_width: int, part_width: int) -> Resampler:
    width = rounded_up(part_width)
    return Resampler(
        np.zeros(width, np.int32), np.zeros(width, np.uint32), np.zeros(source_width + 1, np.uint16)
    )


def resized(image: np.ndarray, size: tuple[int, int], n_threads: int = 1) -> np.ndarray:
    """A uint8 image, or its (planes, height, width), at another (width, height)."""
    planes = read_only(image if image.ndim == 3 else image[None], np.uint8)
    result = np.empty((len(planes), size[1], size[0]), np.uint8)

    def resize(rows: slice) -> None:
        corner = np.array([[*size, 0, rows.start]])
        result[:, rows] = resized_parts(planes, corner, (size[0], rows.stop - rows.start))[0]

    by_band(resize, size[1], len(planes) * size[0], n_threads, BAND // 2)
    return result if image.ndim == 3 else result[0]


def resized_parts(planes: np.ndarray, places: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Parts of one (width, height), as (n, planes, height, width).

    A row of `places` is the width and height of the resized image, and x and y of a part in it.
    """
    parts = np.empty((len(places), len(planes), size[1], rounded_up(size[0])), np.uint8)
    resampler = new_resampler(planes.shape[2], size[0])
    _resize_parts(read_only(planes, np.uint8), read_only(places, np.int64), parts, resampler)
    return parts[..., : size[0]]


def halved(image: np.ndarray, n_threads: int = 1) -> np.ndarray:
    """Half the size along the last two axes. Each pixel is the mean of about four."""
    size = max(1, round(image.shape[-1] / 2)), max(1, round(image.shape[-2] / 2))
    return resized(image, size, n_threads)


@kernel
def _resize_parts(
    planes: np.ndarray, places: np.ndarray, parts: np.ndarray, resampler: Resampler
) -> None:
    for index in range(len(places)):
        size, corner = (places[index, 0], places[index, 1]), (places[index, 2], places[index, 3])
        extent = parts.shape[3], parts.shape[2]
        resize_part(planes, size, corner, extent, parts[index], resampler)


@inline
def resize_part(
    planes: np.ndarray,
    size: tuple[int, int],
    corner: tuple[int, int],
    extent: tuple[int, int],
    part: np.ndarray,
    resampler: Resampler,
) -> None:
    """Write to `part` the `extent` from `corner` of the image at `size`. Borders are repeated."""
    (n_planes, height, width), (columns, shares, line) = planes.shape, resampler
    n_columns = (extent[0] + STRIDE - 1) // STRIDE * STRIDE
    across, down = 1 / (size[0] / width), 1 / (size[1] / height)  # rounds as OpenCV does
    for x in range(n_columns):
        columns[x], shares[x] = _source(corner[0] + x, across, width)
    first, end = signed(columns[0]), min(columns[n_columns - 1] + 2, width)
    for plane in range(n_planes):
        for y in range(extent[1]):
            row, share = _source(corner[1] + y, down, height)
            above, below = planes[plane, row], planes[plane, min(row + 1, height - 1)]
            _mix_rows(above, below, share, first, end, line)
            out = part[plane, y]
            for x in range(0, n_columns, STRIDE):
                pixels = join(_blend(resampler, x), _blend(resampler, x + 8))
                store(out, x, convert(pixels, np.uint8))


@inline
def _mix_rows(
    above: np.ndarray, below: np.ndarray, share: int, first: int, end: int, line: np.ndarray
) -> None:
    if end - first < _WIDE:
        for x in range(first, end):
            line[x] = above[x] * (256 - share) + below[x] * share
        return
    for start in range(first, end, _WIDE):
        x = min(start, end - _WIDE)
        upper, lower = (
            convert(load(above, x, _WIDE), np.uint16),
            convert(load(below, x, _WIDE), np.uint16),
        )
        store(line, x, (upper << 8) + (lower - upper) * share)


@inline
def _source(index: int, ratio: float, length: int) -> tuple[int, int]:
    place = min(max(ratio * (index + 0.5) - 0.5, 0.0), length - 1.0)
    before = math.floor(place)
    return before, int(np.rint(256 * (place - before)))


@inline
def _blend(resampler: Resampler, x: int) -> np.ndarray:
    pairs = gather_pairs(resampler.line, resampler.columns, x)
    left, right = pairs & 0xFFFF, pairs >> 16
    return ((left << 8) + (right - left) * load(resampler.shares, x, 8) + 32768) >> 16
