"""Examples that are equal or nearly so. A copy would give away the example that is held out."""

from hashlib import blake2b
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..arrays import require, widened
from .similarity import distances

_MOST_COUNTS = 250_000  # that a model keeps
_PROBES, _MOST_COMPARED = 48, 2000
# Of the usual distance within a class. Frames of a video lie within 0.1 of their nearest,
# and separate photographs beyond 0.25.
_NEAR = 0.15
_FEW = 0.2  # of the examples; fewer near copies hardly raise a score


class Repeats(NamedTuple):
    """The examples that came more than once, as a sensor's idle signal does, and their classes."""

    digests: np.ndarray  # ascending
    counts: np.ndarray  # (digests, classes) float32

    @classmethod
    def of(
        cls, digests: np.ndarray, labels: np.ndarray, weights: np.ndarray, class_weights: np.ndarray
    ) -> "Repeats":
        distinct, sizes = np.unique(digests, return_counts=True)
        commonest = np.argsort(-sizes, kind="stable")[: _MOST_COUNTS // len(class_weights)]
        kept = np.sort(commonest[sizes[commonest] > 1])
        distinct, counts = distinct[kept], np.zeros((len(kept), len(class_weights)))
        rows = np.isin(digests, distinct)
        np.add.at(counts, (distinct.searchsorted(digests[rows]), labels[rows]), weights[rows])
        counts *= class_weights
        counts *= (sizes[kept] / counts.sum(axis=1).clip(1e-300))[:, None]
        return cls(distinct, counts.astype(np.float32))

    def corrected(
        self, probabilities: np.ndarray, codes: np.ndarray, table: np.ndarray
    ) -> np.ndarray:
        """In place. Beside the copies of a row, what was predicted for it counts as one more."""
        if len(self.digests):
            digests = digests_of(codes, table)
            places = self.digests.searchsorted(digests).clip(max=len(self.digests) - 1)
            rows = self.digests[places] == digests
            totals = probabilities[rows] + self.counts[places[rows]]
            probabilities[rows] = totals / totals.sum(axis=1, keepdims=True)
        return probabilities

    @classmethod
    def from_state(cls, state: dict[str, Any], n_classes: int) -> "Repeats":
        digests = widened(state["digests"], np.uint64, (len(state["digests"]),))
        counts = widened(state["counts"], np.float32, (len(digests), n_classes))
        require(((counts >= 0) & (counts < 1e30)).all(), "its repeated examples are damaged")
        return cls(digests, counts)


def digests_of(codes: np.ndarray, table: np.ndarray) -> np.ndarray:
    rows = (one.tobytes() + other.tobytes() for one, other in zip(codes, table, strict=True))
    return np.frombuffer(b"".join(blake2b(row, digest_size=8).digest() for row in rows), "<u8")


def distinct_rows(
    digests: np.ndarray, labels: np.ndarray, weights: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """In random order, the heaviest of each set of copies; but every class keeps a row."""
    order = random.permutation(len(labels))
    by_weight = np.argsort(-weights[order], kind="stable")
    firsts = by_weight[np.unique(digests[order[by_weight]], return_index=True)[1]]
    classes, of_classes = np.unique(labels[order], return_index=True)
    return order[np.union1d(firsts, of_classes[~np.isin(classes, labels[order[firsts]])])]


def without_near_copies(
    codes: np.ndarray, labels: np.ndarray, edges: np.ndarray, shares: list[float], n_threads: int
) -> np.ndarray | None:
    """Of rows in random order, some that are far apart. None if few rows have near copies."""
    probes = codes[:_PROBES]
    means = np.array([distances(probes, probes, pair, [1], 1).mean() for pair in pairwise(edges)])
    scales = shares / (means + np.diff(edges))
    apart = distances(codes, probes, edges, scales, n_threads).T
    is_own = labels[:_PROBES, None] == labels
    np.fill_diagonal(apart, np.inf)
    radius = _NEAR * np.median(apart[is_own])
    # A near copy in another class, as among good and bad parts, shows that they give nothing away.
    has_own, has_other = (((apart < radius) & flags).any(axis=1) for flags in (is_own, ~is_own))
    if np.mean(has_own & ~has_other) < _FEW:
        return None
    is_kept = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        rows = rows[: -(-len(rows) * _MOST_COMPARED // len(labels))]
        # The frames of one scene lie farther from each other than from their nearest.
        is_near = distances(codes[rows], codes[rows], edges, scales, n_threads) < 2 * radius
        for row, neighbours in zip(rows, is_near, strict=True):
            is_kept[row] = not is_kept[rows[neighbours]].any()
    return np.flatnonzero(is_kept)
