"""A Gaussian kernel on rows of bytes, whose blocks of columns each have a scale of their own.

Squared distances are summed as integers, so they do not depend on batches or threads.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, read_only
from ..._runtime.shuffles import evens_and_odds
from ..._runtime.threads import run_all
from ..._runtime.vectors import convert, load, repeat, sum_lanes
from ..arrays import row_blocks, starts_of

_LANES = 32
_TILE = 1 << 18  # bytes of rows, which stay in the cache while all the other rows pass


class Similarity(NamedTuple):
    edges: np.ndarray  # where each block begins, and where the last ends
    scales: np.ndarray

    def between(self, rows: np.ndarray, others: np.ndarray, n_threads: int = 1) -> np.ndarray:
        return similarities_at(distances(rows, others, self.edges, self.scales, n_threads))


def similarities_at(distances: np.ndarray) -> np.ndarray:
    """In place. The 1 that is added gives a ridge regression its intercept."""
    np.exp(np.negative(distances, out=distances), out=distances)
    distances += 1
    return distances


def distances(
    rows: np.ndarray, others: np.ndarray, edges: Any, scales: Any, n_threads: int
) -> np.ndarray:
    """The (rows, others) squared distances within each block, scaled and summed."""
    sums = np.zeros((len(rows), len(others)))
    rows, others = read_only(rows, np.uint8), read_only(others, np.uint8)

    def add(tile: slice) -> None:
        for (start, end), scale in zip(pairwise(edges), scales, strict=True):
            if scale:
                _add_distances(rows[tile], others, int(start), int(end), float(scale), sums[tile])

    run_all(add, row_blocks(len(rows), rows.shape[1], _TILE), n_threads)
    return sums


def side_by_side(blocks: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Blocks of (rows, columns) numbers from 0 to 1 as one table of bytes, and their edges in it.

    Each is padded to whole vectors.
    """
    edges = starts_of([-(-block.shape[1] // _LANES) * _LANES for block in blocks])
    codes = np.zeros((len(blocks[0]), edges[-1]), np.uint8)
    for start, block in zip(edges, blocks, strict=False):
        codes[:, start : start + block.shape[1]] = np.minimum(block * 255 + 0.5, 255)
    return codes, edges


@kernel
def _add_distances(
    rows: np.ndarray, others: np.ndarray, start: int, end: int, scale: float, sums: np.ndarray
) -> None:
    last = len(others) - 1
    for first in range(0, len(others), 4):
        a, b = others[first], others[min(first + 1, last)]
        c, d = others[min(first + 2, last)], others[min(first + 3, last)]
        for index in range(len(rows)):
            row = rows[index]
            to_a = to_b = to_c = to_d = repeat(np.int32(0), 16)
            for at in range(start, end, _LANES):
                own = convert(load(row, at, _LANES), np.int16)
                to_a, to_b = to_a + _squares(own, a, at), to_b + _squares(own, b, at)
                to_c, to_d = to_c + _squares(own, c, at), to_d + _squares(own, d, at)
            totals = _total(to_a), _total(to_b), _total(to_c), _total(to_d)
            for other in range(first, min(first + 4, last + 1)):
                sums[index, other] += scale * totals[other - first]


@inline
def _squares(own: Any, other: np.ndarray, at: int) -> Any:
    """In the form that becomes one multiply-add of pairs."""
    steps = convert(own - convert(load(other, at, _LANES), np.int16), np.int32)
    evens, odds = evens_and_odds(steps * steps)
    return evens + odds


@inline
def _total(lanes: Any) -> float:
    return sum_lanes(convert(lanes, np.float64))
