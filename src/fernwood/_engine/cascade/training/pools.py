"""Random pools of features. A window has too many to try them all, so each stage draws its own."""

from typing import Any

import numpy as np

from ..structure import (
    BRIGHTNESS,
    CONSTANT,
    FIRST_TINT,
    GRADIENT,
    N_BLOCK_SIZES,
    ChannelFeatures,
    HaarFeatures,
    LbpFeatures,
    cells_in,
)

# A Haar shape: its size in units, then x, y, width, height and weight of up to two parts of it.
# The whole has weight -1, so that a flat patch gives 0. The last number is 1 if it is tilted.
_BASIC = [
    (2, 1, 1, 0, 1, 1, 2, 0, 0, 0, 0, 0, 0),
    (1, 2, 0, 1, 1, 1, 2, 0, 0, 0, 0, 0, 0),
    (3, 1, 1, 0, 1, 1, 3, 0, 0, 0, 0, 0, 0),
    (1, 3, 0, 1, 1, 1, 3, 0, 0, 0, 0, 0, 0),
    (2, 2, 0, 0, 1, 1, 2, 1, 1, 1, 1, 2, 0),
]
_EXTENDED = [
    *_BASIC,
    (4, 1, 1, 0, 2, 1, 2, 0, 0, 0, 0, 0, 0),
    (1, 4, 0, 1, 1, 2, 2, 0, 0, 0, 0, 0, 0),
    (3, 3, 1, 1, 1, 1, 9, 0, 0, 0, 0, 0, 0),
]
_TILTED = [*_EXTENDED, *((*shape[:-1], 1) for shape in _EXTENDED if 1 in shape[:2])]
HAAR_SHAPES = {"basic": _BASIC, "extended": _EXTENDED, "tilted": _TILTED}

_ORIENTATIONS = range(GRADIENT + 1, FIRST_TINT)
_EDGES, _TINTS = [GRADIENT, *_ORIENTATIONS], [FIRST_TINT, FIRST_TINT + 1]
_SAME = [-1]
# The share of the pool, the channels of the two blocks, and their distance in windows.
_CONTRASTS = [
    (0.30, [BRIGHTNESS], _SAME, 0.15),
    (0.10, [BRIGHTNESS], _SAME, 0.5),
    (0.15, _ORIENTATIONS, [GRADIENT], 0.05),
    (0.15, _ORIENTATIONS, _ORIENTATIONS, 0.1),
    (0.20, _EDGES, _SAME, 0.25),
    (0.05, _EDGES, _EDGES, 0.5),
    (0.05, _EDGES, [CONSTANT, BRIGHTNESS], 0.05),
]
_COLOUR_CONTRASTS = [(0.1, _TINTS, _SAME, 0.3), (0.05, _TINTS, [CONSTANT, *_TINTS], 0.0)]


def haar_pool(
    window: tuple[int, int], count: int, shapes: str, random: np.random.Generator
) -> HaarFeatures:
    table = np.array(HAAR_SHAPES[shapes])
    table = table[(table[:, :2] <= window).all(axis=1)]
    kinds = random.integers(len(table), size=10 * count)
    units = random.integers(1, window // table[kinds, :2] + 1)
    corners = random.integers(0, window, units.shape)
    (across, down), (x, y), tilt = (table[kinds, :2] * units).T, corners.T, table[kinds, -1]
    fits = (x >= tilt * down) & (x + across <= window[0]) & (y + down + tilt * across <= window[1])
    chosen = _distinct(np.column_stack([kinds, units, corners])[fits], count)
    shape, units, corners = table[chosen[:, 0]], chosen[:, None, 1:3], chosen[:, None, 3:]
    whole = np.column_stack([0 * shape[:, :2], shape[:, :2], np.full(len(shape), -1)])
    parts = np.hstack([whole, shape[:, 2:12]]).reshape(-1, 3, 5)
    offsets, tilted = parts[..., :2] * units, shape[:, -1] == 1
    offsets[tilted] = offsets[tilted] @ [[1, 1], [-1, 1]]
    rects = np.concatenate([corners + offsets, parts[..., 2:4] * units], axis=2)
    rects[parts[..., 4] == 0] = 0
    return HaarFeatures(rects.astype(np.int32), parts[..., 4].astype(np.float32), tilted)


def lbp_pool(window: tuple[int, int], count: int, random: np.random.Generator) -> LbpFeatures:
    cells = random.integers(1, np.array(window) // 3 + 1, (20 * count, 2))
    corners = random.integers(0, window, cells.shape)
    fits = (corners + 3 * cells <= window).all(axis=1)
    return LbpFeatures(_distinct(np.hstack([corners, cells])[fits], count).astype(np.int32))


def channel_pool(
    window: tuple[int, int], count: int, n_planes: int, random: np.random.Generator
) -> ChannelFeatures:
    cells, drawn = np.array(cells_in(window)), []
    n_octaves = min(N_BLOCK_SIZES, int(cells.min()).bit_length())
    for share, firsts, seconds, reach in _CONTRASTS + _COLOUR_CONTRASTS * (n_planes == 3):
        size = int(2 * count * share)
        channels = np.column_stack([random.choice(firsts, size), random.choice(seconds, size)])
        channels = np.where(channels < 0, channels[:, :1], channels)
        octaves = random.integers(n_octaves, size=(size, 2))
        sides = 2 ** octaves[..., None]
        centres = random.uniform(0, cells, (size, 1, 2)).repeat(2, axis=1)
        centres[:, 1] += random.normal(0, reach * cells.min(), (size, 2))
        corners = np.rint(centres - sides / 2).clip(0, cells - sides)
        drawn.append(np.dstack([channels, octaves, corners]).astype(np.uint16))
    blocks = random.permutation(np.concatenate(drawn))
    blocks = blocks[(blocks[:, 0] != blocks[:, 1]).any(axis=1)]
    return ChannelFeatures(_distinct(blocks.reshape(-1, 8), count).reshape(-1, 2, 4))


def picked(features: Any, numbers: np.ndarray) -> Any:
    return type(features)(*(array[numbers] for array in features))


def _distinct(rows: np.ndarray, count: int) -> np.ndarray:
    """The first `count` different rows. A small window may have fewer."""
    keys = np.zeros(len(rows), np.uint64)
    for column in rows.T.astype(np.uint64):
        keys = keys * np.uint64(1031) + column
    return rows[np.sort(np.unique(keys, return_index=True)[1])[:count]]
