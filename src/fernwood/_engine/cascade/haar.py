"""Haar-like features on integral images (Viola and Jones), in OpenCV's arithmetic to the bit."""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, unsigned
from ..._runtime.vectors import convert, lane_bits, load, repeat, select, square_root
from ..imaging.integrals import IntegralLayout, integrate, integrate_tilted, layout_for, place
from .roles import (
    FeatureSetup,
    Tile,
    WindowGroups,
    entries,
    fill_table,
    goes_left,
    norm_factors_of,
    values_of,
)
from .structure import Cascade, HaarFeatures


class HaarTests(NamedTuple):
    corners: np.ndarray  # (nodes * 12) uint32: three rectangles' offsets, to add as + - - +
    numbers: np.ndarray  # (nodes * 4) float32: three weights and the threshold
    inner: tuple[int, int, int, int]  # the corners of the window less its border
    area: float  # of that rectangle
    layout: IntegralLayout
    table_size: int  # of the sums; the squares follow, and then the tilted sums
    diagonals: np.ndarray  # working space for tilted sums; empty if no feature needs them


def prepare(cascade: Cascade, extent: tuple[int, int], step: int) -> FeatureSetup:
    features, nodes = cascade.features, cascade.node_features
    assert isinstance(features, HaarFeatures)
    layout, size = layout_for(extent, step)
    right, bottom, is_tilted = cascade.window[0] - 1, cascade.window[1] - 1, features.tilted.any()
    a, b, c, d = (place(layout, x, y) for y in (1, bottom) for x in (1, right))
    tests = HaarTests(
        _corners(features, layout, size)[nodes].astype(np.uint32).ravel(),
        np.column_stack([features.weights[nodes], cascade.tests]).ravel(),
        (a, b, c, d),
        float((right - 1) * (bottom - 1)),
        layout,
        size,
        np.zeros((2, (sum(extent) + 1) * is_tilted), np.uint32),
    )
    return FeatureSetup(tests, np.zeros((2 + is_tilted) * size, np.uint32), step * layout.stride, 1)


def _corners(features: HaarFeatures, layout: IntegralLayout, table_size: int) -> np.ndarray:
    x, y, a, b = np.moveaxis(features.rects.astype(np.int64), -1, 0)
    tilt = features.tilted[:, None]
    columns: Any = np.stack([x, x + a, x - tilt * b, x + a - tilt * b], axis=-1)
    rows: Any = np.stack([y, y + tilt * a, y + b, y + b + tilt * a], axis=-1)
    return place(layout, columns, rows) + 2 * table_size * (tilt * (a > 0))[..., None]


@fill_table.of(HaarTests)
def _fill_table(tests: HaarTests, tile: Tile, extent: tuple[int, int]) -> None:
    grey, table, size = tile.pixels[0], tile.table, tests.table_size
    integrate(grey, extent, tests.layout, table, False)
    integrate(grey, extent, tests.layout, table[size:], True)
    if tests.diagonals.size:
        integrate_tilted(table, extent, tests.layout, table[2 * size :], tests.diagonals)


@norm_factors_of.of(HaarTests)
def _norm_factors_of(tests: HaarTests, table: np.ndarray, place: int) -> Any:
    """A window whose standard deviation is not above 10 grey levels is left out."""
    total = convert(convert(_inner_sums(tests, table, place), np.int32), np.float64)
    squares = convert(_inner_sums(tests, table, place + tests.table_size), np.float64)
    spread = squares * tests.area - total * total
    if not lane_bits(spread > 99 * tests.area * tests.area):  # spares the root and the division
        return repeat(np.float32(0), 8)
    factors = convert(repeat(1.0, 8) / square_root(spread), np.float32)
    return select(convert(factors, np.float64) * tests.area < 0.1, factors, 0)


@inline
def _inner_sums(tests: HaarTests, table: np.ndarray, at: int) -> Any:
    a, b, c, d = tests.inner
    upper = load(table, at + a, 8) - load(table, at + b, 8)
    return upper - load(table, at + c, 8) + load(table, at + d, 8)


@goes_left.of(HaarTests)
def _goes_left(tests: HaarTests, node: int, table: np.ndarray, pair: WindowGroups) -> Any:
    return values_of(tests, node, table, pair) < tests.numbers[unsigned(4 * node + 3)]


@values_of.of(HaarTests)
def _values_of(tests: HaarTests, node: int, table: np.ndarray, pair: WindowGroups) -> Any:
    corners, numbers, at = tests.corners, tests.numbers, 4 * node
    values = _sums(table, pair, corners, 12 * node) * numbers[unsigned(at)]
    values = values + _sums(table, pair, corners, 12 * node + 4) * numbers[unsigned(at + 1)]
    if corners[unsigned(12 * node + 11)]:
        values = values + _sums(table, pair, corners, 12 * node + 8) * numbers[unsigned(at + 2)]
    return values * pair.norm_factors


@inline
def _sums(table: np.ndarray, pair: WindowGroups, corners: np.ndarray, at: int) -> Any:
    sums = entries(table, pair, corners[unsigned(at)])
    sums = sums - entries(table, pair, corners[unsigned(at + 1)])
    sums = sums - entries(table, pair, corners[unsigned(at + 2)])
    sums = sums + entries(table, pair, corners[unsigned(at + 3)])
    return convert(convert(sums, np.int32), np.float32)
