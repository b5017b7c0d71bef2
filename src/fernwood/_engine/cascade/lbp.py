"""Multi-block LBP (Liao et al., 2007): which of 8 cells are as bright as the one they surround."""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, unsigned
from ..._runtime.shuffles import join, look_up
from ..._runtime.vectors import convert, load, repeat, select
from ..imaging.integrals import IntegralLayout, integrate, layout_for, place
from .roles import (
    FeatureSetup,
    Tile,
    WindowGroups,
    fill_table,
    goes_left,
    norm_factors_of,
    values_of,
)
from .structure import Cascade, LbpFeatures


class LbpTests(NamedTuple):
    corners: np.ndarray  # (nodes * 16) uint32: the offsets of a grid's corners, row by row
    subsets: np.ndarray  # (nodes * 8) uint32: a bit for each code, set if it goes right
    layout: IntegralLayout


def prepare(cascade: Cascade, extent: tuple[int, int], step: int, may_stack: bool) -> FeatureSetup:
    assert isinstance(cascade.features, LbpFeatures)
    layout, size = layout_for(extent, step)
    cells = cascade.features.cells[cascade.node_features]
    x, y, across, down = cells.astype(np.int64).T[..., None]
    row, column = np.divmod(np.arange(16), 4)
    corners = np.asarray(place(layout, x + column * across, y + row * down), np.uint32)
    tests = LbpTests(corners.ravel(), ~cascade.tests.ravel(), layout)
    return FeatureSetup(tests, np.zeros(size, np.uint32), step * layout.stride, 1)


@fill_table.of(LbpTests)
def _fill_table(tests: LbpTests, tile: Tile, extent: tuple[int, int]) -> None:
    integrate(tile.pixels[0], extent, tests.layout, tile.table, False)


@norm_factors_of.of(LbpTests)
def _norm_factors_of(tests: LbpTests, table: np.ndarray, place: int) -> Any:
    return repeat(np.float32(1), 8)


@values_of.of(LbpTests)
def _values_of(tests: LbpTests, node: int, table: np.ndarray, pair: WindowGroups) -> Any:
    first = _codes(table, pair.first, tests.corners, 16 * node)
    return convert(join(first, _codes(table, pair.second, tests.corners, 16 * node)), np.float32)


@goes_left.of(LbpTests)
def _goes_left(tests: LbpTests, node: int, table: np.ndarray, pair: WindowGroups) -> Any:
    first = _goes_right(tests, node, table, pair.first)
    return join(first, _goes_right(tests, node, table, pair.second)) == 0


@inline
def _goes_right(tests: LbpTests, node: int, table: np.ndarray, at: int) -> Any:
    codes = _codes(table, at, tests.corners, 16 * node)
    return look_up(load(tests.subsets, 8 * node, 8), codes >> 5) >> (codes & 31) & 1


@inline
def _codes(table: np.ndarray, at: int, corners: np.ndarray, start: int) -> Any:
    """The codes of a group of windows. The highest bit is the top-left cell's; then clockwise."""
    second = _spans(table, at, corners, start + 4)
    third = _spans(table, at, corners, start + 8)
    centre = third[1] - second[1]
    darker = _bit(third[0] - second[0], centre, 1) | _bit(third[2] - second[2], centre, 16)
    first = _spans(table, at, corners, start)
    darker = darker | _bit(second[0] - first[0], centre, 128)
    darker = darker | _bit(second[1] - first[1], centre, 64)
    darker = darker | _bit(second[2] - first[2], centre, 32)
    fourth = _spans(table, at, corners, start + 12)
    darker = darker | _bit(fourth[0] - third[0], centre, 2)
    darker = darker | _bit(fourth[1] - third[1], centre, 4)
    darker = darker | _bit(fourth[2] - third[2], centre, 8)
    return darker ^ 255


@inline
def _spans(table: np.ndarray, at: int, corners: np.ndarray, start: int) -> Any:
    """The sums of the three columns of cells, down to one row of corners."""
    a = load(table, at + corners[unsigned(start)], 8)
    b = load(table, at + corners[unsigned(start + 1)], 8)
    c = load(table, at + corners[unsigned(start + 2)], 8)
    d = load(table, at + corners[unsigned(start + 3)], 8)
    return convert(b - a, np.int32), convert(c - b, np.int32), convert(d - c, np.int32)


@inline
def _bit(cell: Any, centre: Any, bit: int) -> Any:
    return select(cell < centre, np.uint32(bit), 0)
