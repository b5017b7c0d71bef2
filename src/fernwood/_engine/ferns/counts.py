"""Counting classes in ferns' leaves, and turning the counts into tables to predict with.

Nothing here knows what the tests are, only the leaf that each row falls in.

With a Dirichlet prior p, log P(leaf | class) is `log(1 + count / p)` plus a term of the class
alone. The first part is 0 in an empty leaf and never negative, so a table holds it in bytes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, unsigned
from ..._runtime.threads import run_all
from ..._runtime.vectors import convert, lane_bits, load, lowest_bit, repeat, select, store, unpack

_LANES = 8
SPARE_BYTES = 64  # after the last leaf, for the widest vector that reads it
_SUMS = 16  # 16-bit sums in a vector


class Counts(NamedTuple):
    """One fern's counts that are not zero, by ascending `leaf * n_classes + class`."""

    places: np.ndarray
    weights: np.ndarray


NO_COUNTS = Counts(np.empty(0, np.uint32), np.empty(0))


def add_counts(
    before: Counts,
    leaves: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    shape: tuple[int, int],
) -> Counts:
    """Rows are added one by one, so batches give the same bits as all rows at once.

    `shape` is (leaves, classes).
    """
    dense = np.zeros(shape)
    room = min(dense.size, len(before.places) + len(leaves)) + 1
    after = Counts(np.empty(room, np.uint32), np.empty(room))
    size = _count(before, leaves, labels, weights, dense.ravel(), shape[1], after)
    return Counts(after.places[:size].copy(), after.weights[:size].copy())


@kernel
def _count(
    before: Counts,
    leaves: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    dense: np.ndarray,
    n_classes: int,
    after: Counts,
) -> int:
    """Add the rows to `before` in the flat table `dense`; write its non-zeros to `after`."""
    for index in range(len(before.places)):
        dense[before.places[index]] = before.weights[index]
    for row in range(len(leaves)):
        dense[unsigned(leaves[row] * n_classes + labels[row])] += weights[row]
    size = 0
    for place in range(len(dense)):
        if dense[place] > 0:
            after.places[size], after.weights[size] = place, dense[place]
            size += 1
    return size


class LikelihoodTables(NamedTuple):
    """Quantised log-likelihoods, which prediction sums over the ferns."""

    evidence: np.ndarray  # (ferns, leaves, classes) bytes, flat, and `SPARE_BYTES` more
    n_leaves: int
    step: float  # what 1 in `evidence` stands for
    baseline: np.ndarray  # each class's log-likelihood where every leaf is empty

    @classmethod
    def of(
        cls,
        counts: Sequence[Counts],
        n_leaves: int,
        class_weights: np.ndarray,
        prior: float,
        n_threads: int,
    ) -> "LikelihoodTables":
        a_fern = n_leaves * len(class_weights)
        evidence = np.zeros(len(counts) * a_fern + SPARE_BYTES, np.uint8)
        step = max(np.log1p(max(one.weights.max() for one in counts) / prior) / 255, 1e-300)

        def fill(fern: int) -> None:
            places, weights = counts[fern]
            evidence[fern * a_fern :][places] = np.rint(np.log1p(weights / prior) / step)

        run_all(fill, range(len(counts)), n_threads if a_fern > 1 << 18 else 1)
        baseline = -len(counts) * np.log(class_weights / prior + n_leaves)
        return cls(evidence, n_leaves, float(step), baseline)

    def log_likelihoods(self, leaves: np.ndarray) -> np.ndarray:
        """The (rows, classes) sums over the ferns, from (ferns, rows) leaves."""
        n_classes = len(self.baseline)
        totals = np.zeros((leaves.shape[1], n_classes + -n_classes % _LANES), np.uint32)
        _look_up(self.evidence, self.n_leaves, n_classes, leaves, totals.ravel())
        return totals[:, :n_classes] * self.step + self.baseline

    def leaders(self, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's likeliest class, and its lead in log-likelihood over the next.

        Much quicker than `log_likelihoods`, but only for classes of equal weight and up to 256
        ferns, whose sums fit in 16 bits.
        """
        n_classes, (n_ferns, n_rows) = len(self.baseline), leaves.shape
        classes, leads = np.empty((2, n_rows), np.int64)
        starts, totals = np.empty(n_ferns, np.int64), np.empty(n_classes + SPARE_BYTES, np.uint16)
        _find_leaders(self.evidence, self.n_leaves, leaves, starts, totals, classes, leads)
        return classes, leads * self.step


@kernel
def _look_up(
    evidence: np.ndarray, n_leaves: int, n_classes: int, leaves: np.ndarray, totals: np.ndarray
) -> None:
    """Sum the bytes of (ferns, rows) leaves into flat (rows, padded classes) totals."""
    # The last vector of a leaf reads into the next leaf, and adds that to columns that are dropped.
    n_ferns, n_rows = leaves.shape
    width = len(totals) // n_rows
    for fern in range(n_ferns):
        for row in range(n_rows):
            start = (fern * n_leaves + leaves[fern, row]) * n_classes
            for offset in range(0, width, _LANES):
                found = convert(load(evidence, start + offset, _LANES), np.uint32)
                at = row * width + offset
                store(totals, at, load(totals, at, _LANES) + found)


@kernel
def _find_leaders(
    evidence: np.ndarray,
    n_leaves: int,
    leaves: np.ndarray,
    starts: np.ndarray,
    totals: np.ndarray,
    classes: np.ndarray,
    leads: np.ndarray,
) -> None:
    """Write each row's class of highest sum, and its lead over the second."""
    n_classes = len(totals) - SPARE_BYTES
    for row in range(len(classes)):
        for fern in range(len(starts)):
            starts[fern] = (fern * n_leaves + leaves[fern, row]) * n_classes
        # A cache line of every fern at a time: the sums stay in registers, and the misses overlap.
        for offset in range(0, n_classes, SPARE_BYTES):
            sums = repeat(np.uint16(0), SPARE_BYTES)
            for start in starts:
                sums = sums + convert(load(evidence, start + offset, SPARE_BYTES), np.uint16)
            store(totals, offset, sums)
        store(totals, n_classes, repeat(np.uint16(0), SPARE_BYTES))
        best, leader = _highest(totals, n_classes), 0
        while lane_bits(load(totals, leader, _SUMS) >= best) == 0:
            leader += _SUMS
        leader += lowest_bit(lane_bits(load(totals, leader, _SUMS) >= best))
        totals[leader] = 0
        classes[row], leads[row] = leader, best - _highest(totals, n_classes)


@inline
def _highest(totals: np.ndarray, count: int) -> int:
    highest = load(totals, 0, _SUMS)
    for offset in range(_SUMS, count, _SUMS):
        sums = load(totals, offset, _SUMS)
        highest = select(sums > highest, sums, highest)
    return max(unpack(highest))
