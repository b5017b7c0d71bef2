"""Boxes of an image at one size, without aliasing: the triangle filter of Pillow's BILINEAR."""

import math

import numpy as np

from ..._runtime.kernels import inline, kernel, read_only, unsigned


def crops_of(planes: np.ndarray, boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(planes, H, W) uint8 as (boxes, planes, height, width), for a `size` of (width, height).

    A box is x, y, width and height, finite and not rounded. Past the image its border is repeated.
    """
    boxes = read_only(np.reshape(boxes, (-1, 4)), np.float64)
    crops = np.empty((len(boxes), len(planes), size[1], size[0]), np.uint8)
    most_taps = int(2 * (boxes[:, 2:] / size).max(initial=1)) + 1
    shares = np.empty((size[0] + 1, most_taps), np.float32)
    firsts, line = np.empty(size[0], np.uint64), np.zeros(planes.shape[2] + most_taps, np.float32)
    _crop(read_only(planes, np.uint8), boxes, firsts, shares, line, crops)
    return crops


@kernel
def _crop(
    planes: np.ndarray,
    boxes: np.ndarray,
    firsts: np.ndarray,
    shares: np.ndarray,
    line: np.ndarray,
    crops: np.ndarray,
) -> None:
    """`shares` has the filter of each column of a crop, and last that of the row in hand."""
    (_, n_rows, n_columns), (_, n_planes, height, width) = planes.shape, crops.shape
    for index in range(len(boxes)):
        across, down = boxes[index, 2] / width, boxes[index, 3] / height
        n_taps = 0
        for x in range(width):
            centre = boxes[index, 0] + (x + 0.5) * across
            firsts[x], count = _filter(centre, across, n_columns, shares[x])
            n_taps = max(n_taps, count)
        left = min(firsts[0], firsts[width - 1])
        right = min(max(firsts[0], firsts[width - 1]) + unsigned(n_taps), unsigned(n_columns))
        for y in range(height):
            top, count = _filter(boxes[index, 1] + (y + 0.5) * down, down, n_rows, shares[width])
            for plane in range(n_planes):
                for column in range(left, right):
                    line[column] = 0.5  # so that truncating rounds
                for tap in range(count):
                    row, share = planes[plane, top + tap], shares[width, tap]
                    for column in range(left, right):
                        line[column] += share * np.float32(row[column])
                out = crops[index, plane, y]
                for x in range(unsigned(width)):
                    total = np.float32(0)
                    for step in range(unsigned(n_taps)):
                        total += shares[x, step] * line[firsts[x] + step]
                    out[x] = np.int32(total)


@inline
def _filter(centre: float, step: float, length: int, shares: np.ndarray) -> tuple[int, int]:
    """Write the weights of the pixels around `centre`. Gives the first pixel, and their number."""
    reach = max(step, 1.0)
    start = math.floor(centre - reach + 0.5)
    first, count, total = min(max(start, 0), length - 1), 1, 0.0
    for tap in range(len(shares)):
        shares[tap] = 0
    for pixel in range(start, start + min(int(2 * reach) + 1, len(shares))):
        weight = reach - abs(pixel + 0.5 - centre)
        if weight > 0:
            count = min(max(pixel, 0), length - 1) - first + 1
            shares[count - 1] += weight
            total += weight
    for tap in range(count):
        shares[tap] /= total
    return first, count
