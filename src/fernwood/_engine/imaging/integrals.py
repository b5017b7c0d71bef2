"""Integral images: any rectangle's sum takes four look-ups. Sums wrap around, harmlessly."""

from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import inline, signed
from ..._runtime.shuffles import evens_and_odds, repeat_last, running_sums
from ..._runtime.vectors import convert, load, repeat, store
from .resize import STRIDE, rounded_up


class IntegralLayout(NamedTuple):
    """Where the entry for the corner (x, y) lies in a flat table.

    With a step of 2, a row holds its even columns and then its odd ones, so that what
    neighbouring windows read is neighbouring too.
    """

    stride: int
    step: int


def layout_for(extent: tuple[int, int], step: int) -> tuple[IntegralLayout, int]:
    """For (columns, rows) of pixels: a layout, and a size with room for vectors that run over."""
    layout = IntegralLayout(rounded_up(extent[0]) + STRIDE, step)
    return layout, layout.stride * (extent[1] + 2)


@inline
def place(layout: IntegralLayout, x: int, y: int) -> int:
    is_split = layout.step - 1
    return y * layout.stride + (x >> is_split) + (x & is_split) * (layout.stride >> 1)


@inline
def integrate(
    pixels: np.ndarray,
    extent: tuple[int, int],
    layout: IntegralLayout,
    table: np.ndarray,
    squared: bool,
) -> None:
    """Sums of the pixels, or of their squares, above and left of each corner.

    The first row and column of `table` must be zeros already.
    """
    stride = layout.stride
    for y in range(extent[1]):
        row, before = pixels[y], repeat(np.uint32(0), 8)
        if layout.step == 1:
            for x in range(0, extent[0], 8):
                values = convert(load(row, x, 8), np.uint32)
                sums = running_sums(values * values if squared else values) + before
                before, above = repeat_last(sums), y * stride + x + 1
                store(table, above + stride, sums + load(table, above, 8))
        else:
            for x in range(0, extent[0], STRIDE):
                even, odd = evens_and_odds(load(row, x, 16))
                first, second = convert(even, np.uint32), convert(odd, np.uint32)
                if squared:
                    first, second = first * first, second * second
                sums = running_sums(first + second) + before
                before, above = repeat_last(sums), y * stride + (x >> 1) + 1
                store(table, above + stride, sums + load(table, above, 8))
                above += (stride >> 1) - 1
                store(table, above + stride, sums - second + load(table, above, 8))


@inline
def stack_rows(
    sums: np.ndarray, extent: tuple[int, int], layout: IntegralLayout, table: np.ndarray
) -> None:
    """Each entry's low 16 bits, and above them those of the entry a step further down."""
    down = layout.step * layout.stride
    for at in range(0, (extent[1] + 1) * layout.stride, STRIDE):
        store(table, at, load(sums, at, 16) & 0xFFFF | load(sums, at + down, 16) << 16)


@inline
def integrate_tilted(
    sums: np.ndarray,
    extent: tuple[int, int],
    layout: IntegralLayout,
    table: np.ndarray,
    diagonals: np.ndarray,
) -> None:
    """The table for rectangles turned by 45 degrees, from the upright one.

    An entry is a triangle: the rows' sums up to its right edge, less those up to its left edge.
    What the edges lack outside the image is constant along a diagonal, and cancels in a rectangle.
    """
    width, height = extent
    diagonals[:] = 0
    for y in range(1, height + 1):
        left = 0
        for x in range(width + 1):
            at = place(layout, x, y)
            right = signed(sums[at]) - signed(sums[at - layout.stride])
            diagonals[0, x + y] += right
            diagonals[1, x - y + height] += left
            table[at] = diagonals[0, x + y] - diagonals[1, x - y + height]
            left = right
