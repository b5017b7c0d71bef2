"""Many affine views of one image, in vector code. `warp` is the general, slower way."""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, read_only
from ..._runtime.shuffles import gather_pairs
from ..._runtime.vectors import convert, load, maximum, repeat, select, store

_LANES = 8


class AffineSource(NamedTuple):
    """An image of up to 8,000 pixels a side, laid out so that one load gets 2x2 neighbours."""

    stacks: np.ndarray  # uint16: a pixel, and the one below it in the high byte

    @classmethod
    def of(cls, grey: np.ndarray) -> "AffineSource":
        padded = np.pad(grey, (0, 1), "edge").astype(np.uint16)
        return cls(padded[:-1] | padded[1:] << 8)

    def view(self, matrix: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """As `warped`, for a matrix whose last row is 0 0 1. The width is rounded up to eights."""
        view = np.empty((size[1], -(-size[0] // _LANES) * _LANES), np.uint8)
        columns = np.arange(view.shape[1], dtype=np.float32)
        places, shares = np.empty((2, len(columns)), np.int32)
        _sample(self.stacks, read_only(256 * matrix, np.float32), columns, places, shares, view)
        return view


@kernel
def _sample(
    stacks: np.ndarray,
    matrix: np.ndarray,
    columns: np.ndarray,
    places: np.ndarray,
    shares: np.ndarray,
    view: np.ndarray,
) -> None:
    height, stride = stacks.shape
    for y in range(len(view)):
        left, top = matrix[0, 1] * y + matrix[0, 2] + 0.5, matrix[1, 1] * y + matrix[1, 2] + 0.5
        across, down = matrix[0, 0], matrix[1, 0]
        for x in range(0, len(columns), _LANES):  # in 256ths of a pixel
            u = _clipped(load(columns, x, _LANES) * across + left, 256 * (stride - 2))
            v = _clipped(load(columns, x, _LANES) * down + top, 256 * (height - 1))
            store(places, x, (v >> 8) * stride + (u >> 8))
            store(shares, x, (u & 255) | (v & 255) << 8)
        for x in range(0, len(columns), _LANES):
            four = gather_pairs(stacks, places, x)
            both = convert(load(shares, x, _LANES), np.uint32)
            sides = _blend(four & 0xFF00FF, four >> 8 & 0xFF00FF, both >> 8)  # two in each lane
            pixels = _blend(sides & 0xFFFF, sides >> 16, both & 255) + 32768
            store(view, y * len(columns) + x, convert(pixels >> 16, np.uint8))


@inline
def _clipped(values: Any, most: int) -> Any:
    values = maximum(values, repeat(np.float32(0), _LANES))
    return convert(select(values < most, values, most), np.int32)


@inline
def _blend(first: Any, second: Any, share: Any) -> Any:
    return (first << 8) + (second - first) * share
