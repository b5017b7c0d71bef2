"""The weak learner: a small full tree on binned features.

A sample of the rows and of the feature pool chooses each node's feature. All rows then choose its
threshold.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, unsigned
from ...._runtime.shuffles import evens_and_odds
from ...._runtime.threads import run_all
from ...._runtime.vectors import load, maximum, prefetch, repeat, select, store
from ...boosting.partitions import WeakFit
from ...boosting.targets import WeightedTargets
from .patches import BLOCK, N_BINS, BinnedFeatures

_CODES_PER_JOB = 4_000_000
_LEAST_WEIGHT = 1e-4  # in the divisor of a gain, so that a sliver of a node cannot win by rounding
_ROWS_AHEAD = 8


class BinnedTree(NamedTuple):
    """Nodes are numbered level by level."""

    features: np.ndarray
    goes_right: np.ndarray  # (nodes, bins) bool

    @property
    def n_leaves(self) -> int:
        return len(self.features) + 1


class _RowSample(NamedTuple):
    rows: np.ndarray  # node after node, and then some to read ahead into
    starts: np.ndarray  # of each node's rows, and their end
    sums: np.ndarray  # flat float32: each row's weight, and that times its target


@dataclass(frozen=True)
class CascadeTreeLearner:
    codes: BinnedFeatures
    depth: int
    n_rows: int  # that a tree samples
    n_features: int  # that a level of it samples
    n_threads: int

    def fit(self, targets: WeightedTargets, random: np.random.Generator) -> WeakFit:
        rows, weights = _priority_sample(targets.weights, self.n_rows, random)
        sums = np.column_stack([weights, weights * targets.y[rows]]).astype(np.float32)
        n_nodes, nodes = 2**self.depth - 1, np.zeros(len(targets.weights), np.int64)
        goes_right = np.zeros((n_nodes, self.codes.n_bins), bool)
        tree = BinnedTree(np.zeros(n_nodes, np.int64), goes_right)
        for depth in range(self.depth):
            level = slice(2**depth - 1, 2 ** (depth + 1) - 1)
            order = np.argsort(nodes[rows].astype(np.uint8), kind="stable")
            starts = np.searchsorted(nodes[rows[order]], range(level.start, level.stop + 1))
            sample = _RowSample(np.pad(rows[order], (0, _ROWS_AHEAD)), starts, sums[order].ravel())
            tree.features[level] = self._best_features(sample, random)
            histograms = np.zeros((n_nodes, self.codes.n_bins, 2))
            _sum_chosen(self.codes.bytes, tree, nodes, targets.pairs, histograms)
            goes_right[level] = _best_cuts(histograms[level], self.codes.n_bins == N_BINS)
            _descend(self.codes.bytes, tree, nodes)
        return WeakFit(tree, nodes - n_nodes)

    def _best_features(self, sample: _RowSample, random: np.random.Generator) -> np.ndarray:
        codes, n_nodes = self.codes.bytes, len(sample.starts) - 1
        blocks = random.permutation(len(codes))[: max(self.n_features // BLOCK, 1)]
        gains = np.empty((len(blocks), n_nodes, BLOCK), np.float32)
        size = max(_CODES_PER_JOB // (BLOCK * len(sample.rows)), 1)

        def work(first: int) -> None:
            histogram = np.empty(self.codes.n_bins * 2 * BLOCK, np.float32)
            flat = codes.reshape(len(codes), -1)
            _search(flat, blocks[first : first + size], sample, histogram, gains[first:])

        run_all(work, range(0, len(blocks), size), self.n_threads)
        block, lane = np.divmod(gains.transpose(1, 0, 2).reshape(n_nodes, -1).argmax(axis=1), BLOCK)
        return blocks[block] * BLOCK + lane


def _priority_sample(
    weights: np.ndarray, count: int, random: np.random.Generator
) -> tuple[Any, Any]:
    """Priority sampling of about `count` rows, with unbiased weights. Heavy rows are all taken."""
    cutoff = 1 / count
    for _ in range(3):  # the heavy rows take one place each, which leaves more for the others
        cutoff *= min(max(np.minimum(weights, cutoff).sum() / (cutoff * count), 0.05), 1)
    rows = np.flatnonzero(weights > cutoff * random.random(len(weights), np.float32))
    return rows, np.maximum(weights[rows], cutoff)


def _best_cuts(histograms: np.ndarray, is_ordered: bool) -> np.ndarray:
    """From (nodes, bins, 2) pairs, which bins go right. Unordered bins are sorted by their mean."""
    weights, excess = histograms.sum(axis=2), histograms[..., 1] - histograms[..., 0]
    order = np.broadcast_to(np.arange(weights.shape[1]), weights.shape)
    if not is_ordered:
        order = np.argsort(excess / (weights + 1e-12), axis=1, kind="stable")
    weights, excess = (np.take_along_axis(one, order, 1).cumsum(1) for one in (weights, excess))
    gains = excess**2 / (weights + _LEAST_WEIGHT)
    gains += (excess[:, -1:] - excess) ** 2 / (weights[:, -1:] - weights + _LEAST_WEIGHT)
    # The middle of a run of equal cuts leaves the most room on both sides.
    is_best = gains[:, :-1] == gains[:, :-1].max(axis=1, keepdims=True)
    cuts = (2 * is_best.cumsum(axis=1) >= is_best.sum(axis=1, keepdims=True)).argmax(axis=1)
    return np.argsort(order, axis=1) > cuts[:, None]


@kernel
def _search(
    codes: np.ndarray,
    blocks: np.ndarray,
    sample: _RowSample,
    histogram: np.ndarray,
    gains: np.ndarray,
) -> None:
    """The best least-squares gain of each feature at each node, as (blocks, nodes, BLOCK).

    `histogram` is flat (bins, BLOCK, 2), so the gains of a block's features are vectors.
    """
    for index in range(len(blocks)):
        block = codes[blocks[index]]
        for node in range(len(sample.starts) - 1):
            histogram[:] = 0
            for place in range(sample.starts[node], sample.starts[node + 1]):
                prefetch(block, sample.rows[unsigned(place + _ROWS_AHEAD)] * BLOCK)
                start, sums = sample.rows[unsigned(place)] * BLOCK, load(sample.sums, 2 * place, 2)
                for lane in range(BLOCK):
                    at = (block[unsigned(start + lane)] * BLOCK + lane) * 2
                    store(histogram, at, load(histogram, at, 2) + sums)
            for lane in range(0, BLOCK, 8):
                store(gains[index, node], lane, _best_gains(histogram, 2 * lane))


@inline
def _best_gains(histogram: np.ndarray, start: int) -> Any:
    total = left = repeat(np.float32(0), 16)
    for at in range(start, len(histogram), 2 * BLOCK):
        total = total + load(histogram, at, 16)
    best = repeat(np.float32(0), 8)
    if len(histogram) == N_BINS * 2 * BLOCK:
        for at in range(start, len(histogram), 2 * BLOCK):
            left = left + load(histogram, at, 16)
            best = maximum(_gain(evens_and_odds(left)) + _gain(evens_and_odds(total - left)), best)
        return best
    # Unordered codes: parting them at the node's mean is nearly as good as sorting them.
    (all_weight, all_excess), weight, excess = evens_and_odds(total), best, best
    for at in range(start, len(histogram), 2 * BLOCK):
        own_weight, own_excess = evens_and_odds(load(histogram, at, 16))
        is_low = own_excess * all_weight < all_excess * own_weight
        weight = weight + select(is_low, own_weight, 0)
        excess = excess + select(is_low, own_excess, 0)
    return _gain((weight, excess)) + _gain((all_weight - weight, all_excess - excess))


@inline
def _gain(sums: Any) -> Any:
    return sums[1] * sums[1] / (sums[0] + _LEAST_WEIGHT)


@inline
def _code_at(codes: np.ndarray, tree: BinnedTree, node: int, row: int) -> int:
    feature = unsigned(tree.features[node])
    return codes[feature // unsigned(BLOCK), row, feature % unsigned(BLOCK)]


@kernel
def _sum_chosen(
    codes: np.ndarray, tree: BinnedTree, nodes: np.ndarray, pairs: np.ndarray, sums: np.ndarray
) -> None:
    """Histograms, (nodes, bins, 2), of all rows on the feature that their node has chosen."""
    for row in range(len(nodes)):
        node = unsigned(nodes[row])
        own = sums[node, _code_at(codes, tree, node, row)]
        store(own, 0, load(own, 0, 2) + load(pairs[row], 0, 2))


@kernel
def _descend(codes: np.ndarray, tree: BinnedTree, nodes: np.ndarray) -> None:
    for row in range(len(nodes)):
        node = unsigned(nodes[row])
        nodes[row] = 2 * nodes[row] + 1 + tree.goes_right[node, _code_at(codes, tree, node, row)]
