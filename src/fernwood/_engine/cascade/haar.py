"""Haar-like features on integral images (Viola and Jones), in OpenCV's arithmetic to the bit.

Scanning is limited by reading the table. Most features fit 16 bits, so a **stacked** table holds
the low halves of two rows' sums in each entry, and one read serves two rows of windows.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, unsigned
from ..._runtime.shuffles import join, viewed_as
from ..._runtime.vectors import convert, lane_bits, load, repeat, select, square_root
from ..imaging.integrals import (
    IntegralLayout,
    integrate,
    integrate_tilted,
    layout_for,
    place,
    stack_rows,
)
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

_N_CORNERS, _WEIGHT, _THRESHOLD = 12, 13, 14
_COMMON_NODES = 200  # few windows get further
# By the corners that a half shares with the whole: the six that remain, of the eight.
_HALVES = {
    (0, 1): [0, 1, 2, 3, 7, 6],
    (2, 3): [1, 0, 3, 2, 4, 5],
    (0, 2): [0, 2, 1, 3, 7, 5],
    (1, 3): [2, 0, 3, 1, 4, 6],
}


class HaarTests(NamedTuple):
    corners: np.ndarray  # (nodes * 12) uint32: three rectangles' offsets, to add as + - - +
    numbers: np.ndarray  # (nodes * 4) float32: three weights and the threshold
    inner: tuple[int, int, int, int]  # the corners of the window less its border
    area: float  # of that rectangle
    layout: IntegralLayout
    table_size: int  # of the sums; the squares follow, and then the tilted sums
    diagonals: np.ndarray  # working space for tilted sums; empty if no feature needs them
    narrow: np.ndarray  # (nodes * 16) uint32, from `_narrow_nodes`
    stacked_start: int  # of the stacked sums in the table; 0 if there are none


def prepare(cascade: Cascade, extent: tuple[int, int], step: int, may_stack: bool) -> FeatureSetup:
    features, nodes = cascade.features, cascade.node_features
    assert isinstance(features, HaarFeatures)
    layout, size = layout_for(extent, step)
    right, bottom, is_tilted = cascade.window[0] - 1, cascade.window[1] - 1, features.tilted.any()
    a, b, c, d = (place(layout, x, y) for y in (1, bottom) for x in (1, right))
    corners, end = _corners(features, layout, size)[nodes], (2 + is_tilted) * size
    is_narrow = _fits_16_bits(features)[nodes]
    is_stacked = may_stack and bool(is_narrow[:_COMMON_NODES].mean() > 0.5)
    tests = HaarTests(
        corners.astype(np.uint32).ravel(),
        np.column_stack([features.weights[nodes], cascade.tests]).ravel(),
        (a, b, c, d),
        float((right - 1) * (bottom - 1)),
        layout,
        size,
        np.zeros((2, (sum(extent) + 1) * is_tilted), np.uint32),
        _narrow_nodes(cascade, corners + end, is_narrow & is_stacked).ravel(),
        int(end * is_stacked),
    )
    table = np.zeros(end + is_stacked * size, np.uint32)
    return FeatureSetup(tests, table, step * layout.stride, 1, is_stacked)


def _fits_16_bits(features: HaarFeatures) -> np.ndarray:
    """Whether a feature is a small rectangle taken from a multiple of a part, or twice two."""
    rects, weights = features.rects.astype(np.int64), features.weights.astype(np.float64)
    low, high, areas = rects[..., :2], rects[..., :2] + rects[..., 2:], rects[..., 2:].prod(axis=2)
    is_part = ((low >= low[:, :1]) & (high <= high[:, :1])).all(axis=2) | (areas == 0)
    are_apart = (low[:, 1:].max(axis=1) >= high[:, 1:].min(axis=1)).any(axis=1)
    is_multiple = (weights[:, 0] == -1) & np.isin(weights[:, 1], range(2, 129))
    is_multiple &= (weights[:, 1:] == 2).all(axis=1) | (weights[:, 2] == 0)
    inner = areas[:, 1:].sum(axis=1)
    is_small = 255 * np.maximum((weights[:, 1] - 1) * inner, areas[:, 0] - inner) < 1 << 15
    return ~features.tilted & is_part.all(axis=1) & are_apart & is_multiple & is_small


def _narrow_nodes(cascade: Cascade, corners: np.ndarray, is_narrow: np.ndarray) -> np.ndarray:
    """For each node: 12 corners, how many of them count, the parts' weight, and the threshold.

    Corners come in pairs, to add and to subtract. None counts unless the node `is_narrow`.
    """
    assert isinstance(cascade.features, HaarFeatures)
    weight, third = (cascade.features.weights[cascade.node_features, 1:] * is_narrow[:, None]).T
    narrow, flat = np.zeros((len(corners), 16), np.uint32), corners.reshape(-1, 12)
    narrow[:, :12] = flat[:, [1, 0, 2, 3, 4, 5, 7, 6, 8, 9, 11, 10]]
    narrow[:, _N_CORNERS] = is_narrow * np.where(third, 12, 8)
    for shared, order in _HALVES.items():
        is_half = (
            (weight == 2) & (third == 0) & (flat[:, :4] == flat[:, 4:8])[:, shared].all(axis=1)
        )
        narrow[is_half, :6], narrow[is_half, _N_CORNERS] = flat[is_half][:, order], 6
    narrow[:, _WEIGHT] = weight.astype(np.uint32) * 0x10001
    with np.errstate(over="ignore"):
        thresholds = np.where(is_narrow, cascade.tests * np.float32(1 << 16), cascade.tests)
    narrow[:, _THRESHOLD] = thresholds.view(np.uint32)
    return narrow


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
    if tests.stacked_start:
        stack_rows(table, extent, tests.layout, table[tests.stacked_start :])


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
    narrow, at = tests.narrow, 16 * node
    if narrow[unsigned(at + _N_CORNERS)]:
        values = _narrow_values(table, pair.first, narrow, at)
    else:
        values = _raw_values(tests, node, table, pair)
    threshold = viewed_as(repeat(narrow[unsigned(at + _THRESHOLD)], 16), np.float32)
    return values * pair.norm_factors < threshold


@inline
def _narrow_values(table: np.ndarray, place: int, narrow: np.ndarray, at: int) -> Any:
    """Times 2 ** 16, which spares a shift."""
    whole = _span(table, place, narrow, at) + _span(table, place, narrow, at + 2)
    inner, n_corners = _span(table, place, narrow, at + 4), narrow[unsigned(at + _N_CORNERS)]
    if n_corners == 6:
        inner = inner + inner
    elif n_corners == 8:
        weight = viewed_as(repeat(narrow[unsigned(at + _WEIGHT)], 8), np.int16)
        inner = (inner + _span(table, place, narrow, at + 6)) * weight
    else:
        inner = inner + _span(table, place, narrow, at + 6) + _span(table, place, narrow, at + 8)
        inner = inner + _span(table, place, narrow, at + 10) << 1
    both = viewed_as(whole + inner, np.int32)
    return convert(join(both << 16, both & -0x10000), np.float32)


@inline
def _span(table: np.ndarray, place: int, corners: np.ndarray, at: int) -> Any:
    """One corner less the next, for both rows of windows."""
    first = viewed_as(load(table, place + corners[unsigned(at)], 8), np.int16)
    return first - viewed_as(load(table, place + corners[unsigned(at + 1)], 8), np.int16)


@values_of.of(HaarTests)
def _values_of(tests: HaarTests, node: int, table: np.ndarray, pair: WindowGroups) -> Any:
    return _raw_values(tests, node, table, pair) * pair.norm_factors


@inline
def _raw_values(tests: HaarTests, node: int, table: np.ndarray, pair: WindowGroups) -> Any:
    corners, numbers, at = tests.corners, tests.numbers, 4 * node
    values = _sums(table, pair, corners, 12 * node) * numbers[unsigned(at)]
    values = values + _sums(table, pair, corners, 12 * node + 4) * numbers[unsigned(at + 1)]
    if corners[unsigned(12 * node + 11)]:
        values = values + _sums(table, pair, corners, 12 * node + 8) * numbers[unsigned(at + 2)]
    return values


@inline
def _sums(table: np.ndarray, pair: WindowGroups, corners: np.ndarray, at: int) -> Any:
    sums = entries(table, pair, corners[unsigned(at)])
    sums = sums - entries(table, pair, corners[unsigned(at + 1)])
    sums = sums - entries(table, pair, corners[unsigned(at + 2)])
    sums = sums + entries(table, pair, corners[unsigned(at + 3)])
    return convert(convert(sums, np.int32), np.float32)
