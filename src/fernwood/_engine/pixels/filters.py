"""Edges and box means of uint8 volumes. At the border, the last pixel is repeated."""

from typing import Any

import numpy as np

from ..._runtime.kernels import inline, kernel, unsigned
from ..._runtime.threads import run_all
from ..imaging.bands import BAND, by_band
from .probes import clamped

_PLANE_DIRECTIONS = [(0, 0, 1), (0, 1, 0), (0, 1, 1), (0, 1, -1)]
_VOLUME_DIRECTIONS = [(0, 0, 1), (0, 1, 0), (1, 0, 0)]


def directions_of(is_volume: bool) -> list[tuple[int, int, int]]:
    return _VOLUME_DIRECTIONS if is_volume else _PLANE_DIRECTIONS


def edges(volume: np.ndarray, is_volume: bool, n_threads: int = 1) -> np.ndarray:
    """Twice the change across each pixel along each direction; and then the mean of those."""
    directions = directions_of(is_volume)
    result = np.empty((len(directions) + 1, *volume.shape), np.uint8)
    flat = result.reshape(len(result), -1)

    def average(some: slice) -> None:
        flat[-1, some] = flat[:-1, some].sum(axis=0, dtype=np.uint16) // len(directions)

    n_threads = n_threads if volume.size > BAND // 2 else 1
    run_all(
        lambda at: _change(volume, directions[at], result[at]), range(len(directions)), n_threads
    )
    by_band(average, volume.size, 1, n_threads, BAND // 4)
    return result


def blurred(volume: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Means of three pixels that are `gaps` apart, along each axis.

    Gaps of 1, then 3, then 9 give boxes 3, 9 and 27 wide.
    """
    n_lines = 1
    for length, gap in zip(volume.shape, gaps.tolist(), strict=True):
        if gap and length > 1:
            source, volume = volume, np.empty(volume.shape, np.uint8)
            _blur(source.reshape(n_lines, -1), length, gap, volume.reshape(n_lines, -1))
        n_lines *= length
    return volume


@kernel
def paste(
    volume: np.ndarray, corner: tuple, shape: tuple, marks_border: bool, plane: np.ndarray
) -> None:
    """Fill the first `shape` of `plane` from the volume, from a corner that may be outside it.

    What is outside is 0 if the border is marked.
    """
    depth, height, width = volume.shape
    start, end = max(-corner[2], 0), min(width - corner[2], shape[2])
    for z in range(shape[0]):
        for y in range(shape[1]):
            near = clamped(z + corner[0], depth), clamped(y + corner[1], height)
            source, row = volume[near], plane[z, y]
            if marks_border and near != (z + corner[0], y + corner[1]):
                row[: shape[2]] = 0
                continue
            row[:start] = source[0] * (not marks_border)
            for x in range(start, end):
                row[unsigned(x)] = source[unsigned(x + corner[2])]
            row[end : shape[2]] = source[width - 1] * (not marks_border)


@kernel
def _change(volume: np.ndarray, direction: tuple[int, int, int], result: np.ndarray) -> None:
    (depth, height, width), (deeper, down, across) = volume.shape, direction
    for z in range(depth):
        for y in range(height):
            after = volume[clamped(z + deeper, depth), clamped(y + down, height)]
            before = volume[clamped(z - deeper, depth), clamped(y - down, height)]
            row = result[z, y]
            for x in range(1, width - 1):
                row[x] = _gap(after[unsigned(x + across)], before[unsigned(x - across)])
            for x in (0, width - 1):
                row[x] = _gap(after[clamped(x + across, width)], before[clamped(x - across, width)])


@inline
def _gap(first: int, second: int) -> Any:
    return min(2 * np.int16(max(first, second) - min(first, second)), 255)


@kernel
def _blur(lines: np.ndarray, length: int, gap: int, result: np.ndarray) -> None:
    """A line is `length` runs of pixels, end to end."""
    run = lines.shape[1] // length
    for index in range(len(lines)):
        line, out = lines[index], result[index]
        _means(line, out, gap * run, (length - gap) * run, -gap * run, gap * run)
        for edge in range(min(2 * gap, length)):
            place = edge if edge < gap or length < 2 * gap else length - 2 * gap + edge
            back, ahead = clamped(place - gap, length) - place, clamped(place + gap, length) - place
            _means(line, out, place * run, (place + 1) * run, back * run, ahead * run)


@inline
def _means(line: np.ndarray, out: np.ndarray, start: int, end: int, back: int, ahead: int) -> None:
    for at in range(start, end):
        total = line[unsigned(at + back)] + line[unsigned(at)] + line[unsigned(at + ahead)]
        out[unsigned(at)] = np.uint32(np.uint16(total + 1)) * np.uint32(21846) >> 16
