"""Counting classes in ferns' cells, and turning the counts into tables to predict with.

Nothing here knows what the tests are, only the cell that each row falls in.

With a Dirichlet prior p, log P(cell | class) is `log(1 + count / p)` plus a term of the class
alone. The first part is 0 in an empty cell and never negative, so a table holds it in bytes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import kernel, unsigned
from ..._runtime.threads import run_all
from ..._runtime.vectors import load, store, widen

_LANES = 8


class Counts(NamedTuple):
    """One fern's counts that are not zero, by ascending `cell * n_classes + class`."""

    places: np.ndarray
    weights: np.ndarray


NO_COUNTS = Counts(np.empty(0, np.uint32), np.empty(0))


def add_counts(
    before: Counts,
    cells: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    shape: tuple[int, int],
) -> Counts:
    """Rows are added one by one, so batches give the same bits as all rows at once.

    `shape` is (cells, classes).
    """
    dense = np.zeros(shape)
    room = min(dense.size, len(before.places) + len(cells)) + 1
    after = Counts(np.empty(room, np.uint32), np.empty(room))
    size = _count(before, cells, labels, weights, dense.ravel(), shape[1], after)
    return Counts(after.places[:size].copy(), after.weights[:size].copy())


@kernel
def _count(
    before: Counts,
    cells: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    dense: np.ndarray,
    n_classes: int,
    after: Counts,
) -> int:
    for index in range(len(before.places)):
        dense[before.places[index]] = before.weights[index]
    for row in range(len(cells)):
        dense[unsigned(cells[row] * n_classes + labels[row])] += weights[row]
    size = 0
    for place in range(len(dense)):
        if dense[place] > 0:
            after.places[size], after.weights[size] = place, dense[place]
            size += 1
    return size


class Tables(NamedTuple):
    evidence: np.ndarray  # (ferns, cells, classes) bytes, flat, and room for one vector more
    n_cells: int
    step: float  # what 1 in `evidence` stands for
    baseline: np.ndarray  # each class's log-likelihood where every cell is empty

    @classmethod
    def of(
        cls,
        counts: Sequence[Counts],
        n_cells: int,
        class_weights: np.ndarray,
        prior: float,
        n_threads: int,
    ) -> "Tables":
        a_fern = n_cells * len(class_weights)
        evidence = np.zeros(len(counts) * a_fern + _LANES, np.uint8)
        step = max(np.log1p(max(one.weights.max() for one in counts) / prior) / 255, 1e-300)

        def fill(fern: int) -> None:
            places, weights = counts[fern]
            evidence[fern * a_fern :][places] = np.rint(np.log1p(weights / prior) / step)

        run_all(fill, range(len(counts)), n_threads if a_fern > 1 << 18 else 1)
        baseline = -len(counts) * np.log(class_weights / prior + n_cells)
        return cls(evidence, n_cells, float(step), baseline)

    def log_likelihoods(self, cells: np.ndarray) -> np.ndarray:
        """The (rows, classes) sums over the ferns, from (ferns, rows) cells."""
        n_classes = len(self.baseline)
        totals = np.zeros((cells.shape[1], n_classes + -n_classes % _LANES), np.uint32)
        _look_up(self.evidence, self.n_cells, n_classes, cells, totals.ravel())
        return totals[:, :n_classes] * self.step + self.baseline


@kernel
def _look_up(
    evidence: np.ndarray, n_cells: int, n_classes: int, cells: np.ndarray, totals: np.ndarray
) -> None:
    # The last vector of a cell reads into the next cell, and adds that to columns that are dropped.
    n_ferns, n_rows = cells.shape
    width = len(totals) // n_rows
    for fern in range(n_ferns):
        for row in range(n_rows):
            start = (fern * n_cells + cells[fern, row]) * n_classes
            for offset in range(0, width, _LANES):
                found = widen(load(evidence, start + offset, _LANES), np.uint32)
                store(
                    totals, row * width + offset, load(totals, row * width + offset, _LANES) + found
                )
