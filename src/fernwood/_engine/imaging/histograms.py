"""Histograms of gradients, hues and local binary patterns, in a grid of cells over each image.

Images come as (n, height, width) uint8, and a grid is (across, down). Each function gives
(n, down, across, bins) float32: means over a cell's pixels. Saved models depend on these numbers.
"""

import math
from typing import Any

import numpy as np

from ..._runtime.kernels import inline, kernel, read_only, unsigned
from ..._runtime.vectors import load, maximum, repeat, store
from .colour import NO_TINT

N_DIRECTIONS = 16
N_PATTERNS = 59
_ANGLES = np.arange(N_DIRECTIONS) * (2 * np.pi / N_DIRECTIONS)
_COSINES, _SINES = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)
_REACH = math.cos(math.radians(30))  # a vector votes for the directions within this angle


def _uniform_patterns() -> np.ndarray:
    """A bin for each ring of eight bits that changes at most twice, and one for the rest."""
    codes = np.arange(256, dtype=np.uint8)
    is_uniform = np.bitwise_count(codes ^ (codes << 1 | codes >> 7)) <= 2
    return np.where(is_uniform, is_uniform.cumsum() - 1, N_PATTERNS - 1).astype(np.uint8)


_UNIFORM = _uniform_patterns()


def gradient_histograms(grey: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """The strength of the gradient in 16 directions (Dalal and Triggs), not normalised."""
    return _directions(grey, grey, True, grid)


def hue_histograms(blue: np.ndarray, red: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """The saturation in 16 hues, from the two tints of `planes_of`."""
    return _directions(blue, red, False, grid)


def texture_histograms(
    grey: np.ndarray, grid: tuple[int, int], radius: int = 1, margin: int = 1
) -> np.ndarray:
    """The shares of the uniform local binary patterns (Ojala, Pietikäinen and Mäenpää).

    A neighbour sets its bit if it is brighter by `margin` or more; if that is negative, if it is
    so much darker. The two signs make a local ternary pattern (Tan and Triggs).
    """
    cells = np.zeros((len(grey), grid[1], grid[0], N_PATTERNS), np.float32)
    rows = np.empty((3, grey.shape[2] + 2 * radius), np.int16)
    _count_patterns(read_only(grey, np.uint8), margin, rows, np.empty_like(rows[0]), cells)
    cells *= np.float32(grid[0] * grid[1] / (grey.shape[1] * grey.shape[2]))
    return cells


def _directions(
    first: np.ndarray, second: np.ndarray, is_gradient: bool, grid: tuple[int, int]
) -> np.ndarray:
    cells = np.zeros((len(first), grid[1], grid[0], N_DIRECTIONS), np.float32)
    vectors = np.empty((4, first.shape[2]), np.float32)
    first, second = read_only(first, np.uint8), read_only(second, np.uint8)
    _vote(first, second, is_gradient, vectors, cells)
    cells *= np.float32(grid[0] * grid[1] / (first.shape[1] * first.shape[2] * (1 - _REACH)))
    return cells


@kernel
def _vote(
    first: np.ndarray, second: np.ndarray, is_gradient: bool, vectors: np.ndarray, cells: np.ndarray
) -> None:
    """A pixel's vector votes for directions, in the four nearest cells, weighted bilinearly."""
    (count, height, width), (_, n_down, n_across, _) = first.shape, cells.shape
    across, down, least, shares = vectors[0], vectors[1], vectors[2], vectors[3]
    cosines, sines = load(_COSINES, 0, N_DIRECTIONS), load(_SINES, 0, N_DIRECTIONS)
    zeros = repeat(np.float32(0), N_DIRECTIONS)
    for x in range(width):
        shares[x] = _between_cells(x, width, n_across)[1]
    for index in range(count):
        for y in range(height):
            if is_gradient:
                _differences(first[index], y, across, down)
            else:
                for x in range(width):
                    across[x] = np.float32(first[index, y, x]) - np.float32(NO_TINT)
                    down[x] = np.float32(second[index, y, x]) - np.float32(NO_TINT)
            for x in range(width):
                least[x] = np.sqrt(across[x] * across[x] + down[x] * down[x]) * np.float32(_REACH)
            row, lower = _between_cells(y, height, n_down)
            above, below = cells[index, max(row, 0)], cells[index, min(row + 1, n_down - 1)]
            start = 0
            for cell in range(-1, n_across):  # the pixels between its centre and the next
                end = min(((2 * cell + 3) * width + n_across - 1) // (2 * n_across), width)
                both, right = zeros, zeros
                for at in range(unsigned(start), unsigned(end)):
                    votes = maximum(cosines * across[at] + sines * down[at] - least[at], zeros)
                    both, right = both + votes, right + votes * shares[at]
                _add(above, below, lower, max(cell, 0), both - right)
                _add(above, below, lower, min(cell + 1, n_across - 1), right)
                start = end


@inline
def _between_cells(pixel: int, length: int, n_cells: int) -> tuple[int, float]:
    """The last cell whose centre is not past the pixel, and the share of the one after it."""
    place = (2 * pixel + 1) * n_cells + length
    return place // (2 * length) - 1, place % (2 * length) / (2 * length)


@inline
def _differences(grey: np.ndarray, y: int, across: np.ndarray, down: np.ndarray) -> None:
    row, last = grey[y], len(across) - 1
    above, below = grey[max(y - 1, 0)], grey[min(y + 1, len(grey) - 1)]
    for x in range(len(down)):
        down[x] = np.float32(below[x]) - np.float32(above[x])
    for x in range(last - 1):
        across[x + 1] = np.float32(row[x + 2]) - np.float32(row[x])
    across[0] = np.float32(row[min(1, last)]) - np.float32(row[0])
    across[last] = np.float32(row[last]) - np.float32(row[max(last - 1, 0)])


@inline
def _add(above: np.ndarray, below: np.ndarray, lower: float, cell: int, votes: Any) -> None:
    at = cell * N_DIRECTIONS
    store(above, at, load(above, at, N_DIRECTIONS) + votes * (1 - lower))
    store(below, at, load(below, at, N_DIRECTIONS) + votes * lower)


@kernel
def _count_patterns(
    grey: np.ndarray, margin: int, rows: np.ndarray, codes: np.ndarray, cells: np.ndarray
) -> None:
    """`rows` holds the rows above, at and below a pixel, with their ends repeated."""
    (count, height, width), (_, n_down, n_across, _) = grey.shape, cells.shape
    radius = (rows.shape[1] - width) // 2
    one, two = unsigned(radius), unsigned(2 * radius)
    above, middle, below = rows[0], rows[1], rows[2]
    sign = np.int16(-1 if margin < 0 else 1)
    for index in range(count):
        for y in range(height):
            for row in range(3):
                source = grey[index, min(max(y + (row - 1) * radius, 0), height - 1)]
                for at in range(unsigned(width)):
                    rows[row, at + one] = sign * np.int16(source[at])
                for x in range(radius):
                    rows[row, x] = rows[row, radius]
                    rows[row, radius + width + x] = rows[row, radius + width - 1]
            for at in range(unsigned(width)):
                least = np.int16(middle[at + one] + abs(margin))
                codes[at] = (
                    (above[at] >= least)
                    | (above[at + one] >= least) << 1
                    | (above[at + two] >= least) << 2
                    | (middle[at + two] >= least) << 3
                    | (below[at + two] >= least) << 4
                    | (below[at + one] >= least) << 5
                    | (below[at] >= least) << 6
                    | (middle[at] >= least) << 7
                )
            start = 0
            for cell in range(n_across):
                counts, end = cells[index, y * n_down // height, cell], (cell + 1) * width
                for at in range(unsigned(start), unsigned(end // n_across)):
                    counts[_UNIFORM[np.uint8(codes[at])]] += np.float32(1)
                start = end // n_across
