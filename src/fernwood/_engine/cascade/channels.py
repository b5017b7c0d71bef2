"""Aggregated channel features (ACF; Dollár et al., 2014), averaged over small blocks.

The channels are brightness, gradient magnitude, six gradient orientations and two of chroma. A
feature compares two blocks by their ratio, so it needs no other normalisation.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, unsigned
from ..._runtime.shuffles import evens_and_odds
from ..._runtime.vectors import absolute, convert, load, maximum, repeat, square_root, store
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
from .structure import (
    BRIGHTNESS,
    CONSTANT,
    FIRST_TINT,
    GRADIENT,
    N_BLOCK_SIZES,
    N_CHANNELS,
    Cascade,
    ChannelFeatures,
    cells_in,
)

# These numbers are part of the model format. The biases damp noise in dark or flat places.
_CONSTANT_VALUE = 32.0
_BRIGHTNESS_BIAS = 8.0
_GRADIENT_BIAS = 2.0
_COS_30 = math.sqrt(3) / 2


class ChannelTests(NamedTuple):
    """A row of the table holds a row of cells of each channel, octave after octave."""

    corners: np.ndarray  # (nodes * 2) uint32
    ratios: np.ndarray  # float32: a node goes left if first block < ratio * second block
    n_channels: int
    width: int  # entries in one channel's row


def prepare(cascade: Cascade, extent: tuple[int, int], step: int, may_stack: bool) -> FeatureSetup:
    assert isinstance(cascade.features, ChannelFeatures) and step == 2
    n_channels = N_CHANNELS if cascade.n_planes == 3 else FIRST_TINT
    across, down = cells_in(extent)
    width = -(-across // 8) * 8 + 8
    table = np.ones((down + 1, N_BLOCK_SIZES, n_channels, width), np.float32)
    table[:, :, CONSTANT] = _CONSTANT_VALUE
    channel, octave, x, y = np.moveaxis(cascade.features.blocks[cascade.node_features], -1, 0)
    corners = np.ravel_multi_index((y, octave, channel, x), table.shape).astype(np.uint32)
    contrasts = cascade.tests.astype(np.float64).clip(-1, 1 - 1e-9)
    ratios = ((1 + contrasts) / (1 - contrasts)).astype(np.float32)
    tests = ChannelTests(corners.ravel(), ratios, n_channels, width)
    return FeatureSetup(tests, table.ravel(), table[0].size, cascade.n_planes)


@fill_table.of(ChannelTests)
def _fill_table(tests: ChannelTests, tile: Tile, extent: tuple[int, int]) -> None:
    table, width, across = tile.table, tests.width, extent[0] // 2 - 1
    octave = tests.n_channels * width
    stride = N_BLOCK_SIZES * octave
    for y in range(extent[1] // 2 - 1):
        for x in range(0, across, 8):
            at = y * stride + x
            _fill_cells(tile.pixels[0], 2 * x + 1, 2 * y + 1, table, at, width)
            for tint in range(tests.n_channels - FIRST_TINT):
                plane = tile.pixels[1 + tint]
                sums = _floats(plane[2 * y + 1], 2 * x + 1) + _floats(plane[2 * y + 2], 2 * x + 1)
                _put(table, at + (FIRST_TINT + tint) * width, sums, 0.25, _BRIGHTNESS_BIAS)
        # The larger blocks that this row completes.
        if y >= 1:
            _pool(table, (y - 1) * stride, 1, stride, tests)
        if y >= 3:
            _pool(table, (y - 3) * stride + octave, 2, stride, tests)


@inline
def _fill_cells(grey: np.ndarray, x: int, y: int, table: np.ndarray, at: int, width: int) -> None:
    """Eight cells, from two rows of sixteen pixels."""
    upper, lower = _floats(grey[y], x), _floats(grey[y + 1], x)
    _put(table, at + BRIGHTNESS * width, upper + lower, 0.25, _BRIGHTNESS_BIAS)
    first = _gradient(grey[y], x, lower - _floats(grey[y - 1], x))
    second = _gradient(grey[y + 1], x, _floats(grey[y + 2], x) - upper)
    _put(table, at + GRADIENT * width, first[2] + second[2], 0.25, 2 * _GRADIENT_BIAS)
    _put_orientation(table, at + (GRADIENT + 1) * width, first, second, 1.0, 0.0)
    _put_orientation(table, at + (GRADIENT + 2) * width, first, second, _COS_30, 0.5)
    _put_orientation(table, at + (GRADIENT + 3) * width, first, second, 0.5, _COS_30)
    _put_orientation(table, at + (GRADIENT + 4) * width, first, second, 0.0, 1.0)
    _put_orientation(table, at + (GRADIENT + 5) * width, first, second, -0.5, _COS_30)
    _put_orientation(table, at + (GRADIENT + 6) * width, first, second, -_COS_30, 0.5)


@inline
def _floats(row: np.ndarray, x: int) -> Any:
    return convert(load(row, x, 16), np.float32)


@inline
def _gradient(row: np.ndarray, x: int, down: Any) -> Any:
    across = _floats(row, x + 1) - _floats(row, x - 1)
    return across, down, square_root(across * across + down * down)


@inline
def _put_orientation(
    table: np.ndarray, at: int, first: Any, second: Any, cosine: float, sine: float
) -> None:
    shares = _share(first, cosine, sine) + _share(second, cosine, sine)
    _put(table, at, shares, 0.25 / (1 - _COS_30), _GRADIENT_BIAS)


@inline
def _share(gradient: Any, cosine: float, sine: float) -> Any:
    """Greatest for a gradient along this direction or against it, and 0 from 30 degrees away."""
    across, down, length = gradient
    along = across if sine == 0 else down if cosine == 0 else across * cosine + down * sine
    return maximum(absolute(along) - length * _COS_30, repeat(np.float32(0), 16))


@inline
def _put(table: np.ndarray, at: int, columns: Any, scale: float, bias: float) -> None:
    left, right = evens_and_odds(columns)
    store(table, at, (left + right) * scale + bias)


@inline
def _pool(table: np.ndarray, start: int, reach: int, stride: int, tests: ChannelTests) -> None:
    """A row of the next octave: the means of four blocks that are `reach` cells apart."""
    octave, down = tests.n_channels * tests.width, reach * stride
    for at in range(start + tests.width, start + octave - 8, 8):
        upper = load(table, at, 8) + load(table, at + reach, 8)
        lower = load(table, at + down, 8) + load(table, at + down + reach, 8)
        store(table, at + octave, (upper + lower) * 0.25)


@norm_factors_of.of(ChannelTests)
def _norm_factors_of(tests: ChannelTests, table: np.ndarray, place: int) -> Any:
    return repeat(np.float32(1), 8)


@values_of.of(ChannelTests)
def _values_of(tests: ChannelTests, node: int, table: np.ndarray, pair: WindowGroups) -> Any:
    first = entries(table, pair, tests.corners[unsigned(2 * node)])
    second = entries(table, pair, tests.corners[unsigned(2 * node + 1)])
    return (first - second) / (first + second)


@goes_left.of(ChannelTests)
def _goes_left(tests: ChannelTests, node: int, table: np.ndarray, pair: WindowGroups) -> Any:
    first = entries(table, pair, tests.corners[unsigned(2 * node)])
    second = entries(table, pair, tests.corners[unsigned(2 * node + 1)])
    return first < second * tests.ratios[unsigned(node)]
