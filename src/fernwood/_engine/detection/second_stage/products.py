"""A matrix product for detecting.

BLAS takes threads that `n_jobs` has not given, and its sums depend on a row's place in the batch.
"""

from typing import NamedTuple, Self

import numpy as np

from ...._runtime.kernels import kernel, unsigned
from ...._runtime.vectors import convert, load, repeat, store

LANES = 16  # right matrices are a multiple of this wide
_ROWS = 8  # of a product, that are summed in registers
_DEPTH = 256  # terms at a time, so that a strip of the right matrix stays in the cache


class Matrix(NamedTuple):
    """The right side of products, in the order in which they read it."""

    strips: np.ndarray  # (columns / LANES, rows * LANES) float32, or int8, which is quicker to read
    units: np.ndarray  # of each column, float32

    @classmethod
    def of(cls, codes: np.ndarray, units: np.ndarray | None = None) -> Self:
        strips = codes.reshape(len(codes), -1, LANES).swapaxes(0, 1).copy()
        units = np.ones(codes.shape[1], np.float32) if units is None else units
        return cls(strips.reshape(len(strips), -1), units)

    @classmethod
    def rounded(cls, array: np.ndarray) -> Self:
        """To bytes, in units that are powers of two."""
        largest = np.abs(array).max(axis=0).astype(np.float64).clip(1e-6)
        units = (2 ** np.ceil(np.log2(largest / 127) - 1e-9)).astype(np.float32)
        return cls.of(np.rint(array / units).astype(np.int8), units)

    @property
    def codes(self) -> np.ndarray:
        return np.hstack(list(self.strips.reshape(len(self.strips), -1, LANES)))

    @property
    def array(self) -> np.ndarray:
        return self.codes * self.units


def product(left: np.ndarray, right: Matrix) -> np.ndarray:
    """`left @ right.array` in float32."""
    left = np.ascontiguousarray(left, np.float32)
    result = np.zeros((-(-len(left) // _ROWS) * _ROWS, len(right.units)), np.float32)
    _multiply(left.reshape(-1), len(left), right.strips, result)
    result *= right.units
    return result[: len(left)]


@kernel
def _multiply(left: np.ndarray, n_rows: int, strips: np.ndarray, result: np.ndarray) -> None:
    """`left` is flat."""
    last, down = n_rows - 1, strips.shape[1] // LANES
    for first in range(0, down, _DEPTH):
        for column in range(0, result.shape[1], LANES):
            strip = strips[column // LANES]
            for row in range(0, n_rows, _ROWS):
                r0, r1 = unsigned(row * down), unsigned(min(row + 1, last) * down)
                r2, r3 = unsigned(min(row + 2, last) * down), unsigned(min(row + 3, last) * down)
                r4, r5 = unsigned(min(row + 4, last) * down), unsigned(min(row + 5, last) * down)
                r6, r7 = unsigned(min(row + 6, last) * down), unsigned(min(row + 7, last) * down)
                s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = repeat(np.float32(0), LANES)
                for term in range(first, min(first + _DEPTH, down)):
                    at, part = unsigned(term), convert(load(strip, term * LANES, LANES), np.float32)
                    s0, s1 = s0 + part * left[r0 + at], s1 + part * left[r1 + at]
                    s2, s3 = s2 + part * left[r2 + at], s3 + part * left[r3 + at]
                    s4, s5 = s4 + part * left[r4 + at], s5 + part * left[r5 + at]
                    s6, s7 = s6 + part * left[r6 + at], s7 + part * left[r7 + at]
                for index, sums in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                    out = result[row + index]
                    store(out, column, load(out, column, LANES) + sums)
