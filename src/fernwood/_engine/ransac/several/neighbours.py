"""Nearest neighbours among a few thousand points, by trying them all."""

import numpy as np

from ...._runtime.kernels import kernel, unsigned
from ...._runtime.threads import checkpoint

_QUERIES_A_CALL = 4096


def nearest(queries: np.ndarray, points: np.ndarray, count: int) -> np.ndarray:
    """For each of (axes, n) queries, the numbers of the closest points, the closest first."""
    points, count = np.ascontiguousarray(points), min(count, points.shape[1])
    found = np.zeros((queries.shape[1], count), np.int64)
    buffers = np.empty(points.shape[1]), np.empty(count)
    for first in range(0, len(found), _QUERIES_A_CALL):
        checkpoint()
        block = slice(first, first + _QUERIES_A_CALL)
        _find_nearest(queries[:, block].T.copy(), points, found[block], *buffers)
    return found


@kernel
def _find_nearest(
    queries: np.ndarray,
    points: np.ndarray,
    found: np.ndarray,
    squares: np.ndarray,
    best: np.ndarray,
) -> None:
    for query in range(len(queries)):
        for point in range(len(squares)):
            squares[point] = 0.0
        for axis in range(len(points)):
            values, here = points[axis], queries[query, axis]
            for point in range(len(squares)):
                squares[point] += (values[point] - here) * (values[point] - here)
        for place in range(len(best)):
            best[place] = np.inf
        worst, numbers = np.inf, found[query]
        for point in range(len(squares)):
            if squares[point] < worst:
                place = len(best) - 1
                while place > 0 and best[place - 1] > squares[point]:
                    best[place], numbers[place] = best[place - 1], numbers[place - 1]
                    place -= 1
                best[place], numbers[place] = squares[point], point
                worst = best[-1]


def means_around(values: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """The mean of each row of `values` over each point's neighbours."""
    means = np.empty((len(values), len(neighbours)))
    _average(values, neighbours, means)
    return means


@kernel
def _average(values: np.ndarray, neighbours: np.ndarray, means: np.ndarray) -> None:
    share = 1 / neighbours.shape[1]
    for row in range(len(values)):
        for point in range(len(neighbours)):
            total = 0.0
            for place in range(neighbours.shape[1]):
                total += values[row, unsigned(neighbours[point, place])]
            means[row, point] = total * share
