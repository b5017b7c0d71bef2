"""The next lesson from the last, where a stump has changed weights of `exp(-margin)`.

Each weight is then multiplied by one of four factors, by its row's cell and side. So the last
histograms need only be scaled as the larger cell is, and corrected over the smaller cell's rows.
"""

import numpy as np

from ..._runtime.kernels import kernel, unsigned
from ..._runtime.vectors import load, store, sum_lanes
from .lessons import Lesson, Shortcut
from .partitions import Division

# Rounding errors can grow by `exp(2 * drift)`, the drift being how far a score can have moved.
MOST_DRIFT = 3.0


def rescaled(lesson: Lesson, division: Division, terms: np.ndarray) -> Lesson:
    """After each of the two cells has added its term to the scores. Overwrites `lesson.pairs`."""
    assert division.sums is not None
    assert division.histograms is not None
    factors = np.exp(terms[:, None] * [1, -1])
    factors /= (factors * division.sums).sum()
    cells, pairs = division.cells, lesson.pairs
    smaller = int(2 * np.count_nonzero(cells[::61]) < len(cells[::61]))
    weights, rows = np.empty(len(cells)), np.empty(len(cells), np.int64)
    n_rows = _rescale(pairs.reshape(-1), cells, factors.reshape(-1), smaller, weights, rows)
    common = factors[1 - smaller]
    shortcut = Shortcut(division.histograms, common, rows[:n_rows], 1 - common / factors[smaller])
    return Lesson(weights, lesson.targets, pairs, 2, shortcut=shortcut if n_rows else None)


@kernel
def _rescale(
    pairs: np.ndarray,
    cells: np.ndarray,
    factors: np.ndarray,
    listed: int,
    weights: np.ndarray,
    rows: np.ndarray,
) -> int:
    """Also writes the rows of the cell `listed`, and counts them."""
    n_rows = 0
    for row in range(len(cells)):
        cell = cells[row]
        pair = load(pairs, 2 * row, 2) * load(factors, 2 * cell, 2)
        store(pairs, 2 * row, pair)
        weights[row] = sum_lanes(pair)
        rows[unsigned(n_rows)] = row
        n_rows += cell == listed
    return n_rows
