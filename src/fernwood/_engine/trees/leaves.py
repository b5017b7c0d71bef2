"""The leaves of classification and regression trees.

`ClassLeaves` and `NumberLeaves` have the same methods, so code that reads a tree need not know
which it has. Only leaves are stored; the statistics of inner nodes are summed from them on demand.

The classes of all outputs are numbered in one sequence. `class_starts` holds where each output's
classes begin and where the last ones end, and is empty in regression.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import power_of_two_near, require, starts_of, widened
from .structure import Splits

_CELLS_PER_BLOCK = 1 << 21


class Votes(NamedTuple):
    """A sparse (leaves, width) matrix: leaf `i` adds `sizes[i]` amounts to a row's totals."""

    sizes: np.ndarray
    columns: np.ndarray  # of the totals, leaf after leaf
    amounts: np.ndarray


@dataclass(frozen=True)
class NodeStatistics:
    """Arrays over nodes. Impurities and gains are divided by `unit ** 2`, to avoid overflow."""

    n_rows: np.ndarray
    weights: np.ndarray
    impurities: np.ndarray
    gains: np.ndarray  # (splits,): the impurity decrease, times the share of the root's weight
    unit: float
    n_classes: np.ndarray  # how many are present; empty in regression


class ClassLeaves(NamedTuple):
    """Sparse class weights: a pure leaf is one class and one weight."""

    n_rows: np.ndarray  # (leaves,)
    n_classes: np.ndarray  # (leaves,): how many are present
    classes: np.ndarray  # leaf after leaf
    weights: np.ndarray  # of each item of `classes`

    @property
    def max_votes(self) -> int:
        return self.classes.size

    def votes(self, voting: str, class_starts: np.ndarray, value_scale: float = 1.0) -> Votes:
        """Class weights if `voting` is "weighted", their shares if "average", else the majority."""
        if voting == "weighted":
            return Votes(self.n_classes, self.classes, self.weights)
        n_outputs = len(class_starts) - 1
        if len(self.classes) == n_outputs * len(self.n_rows):  # every leaf is pure
            return Votes(self.n_classes, self.classes, np.ones(len(self.classes)))
        groups = self._leaf_and_output(class_starts)
        if voting == "average":
            shares = self.weights / np.bincount(groups, self.weights)[groups]
            return Votes(self.n_classes, self.classes, shares)
        by_rank = np.lexsort((self.classes, -self.weights, groups))
        winners = self.classes[by_rank[starts_of(np.bincount(groups))[:-1]]]
        return Votes(np.full_like(self.n_classes, n_outputs), winners, np.ones(len(winners)))

    def total_weights(self) -> np.ndarray:
        """Each leaf's weight. With several outputs, a row counts once for each."""
        return np.bincount(self._leaf_indices(), self.weights)

    def values(self, width: int) -> np.ndarray:
        """The (leaves, width) class weights."""
        dense = np.zeros((len(self.n_rows), width))
        dense[self._leaf_indices(), self.classes] = self.weights
        return dense

    def pooled_values(self, leaves: np.ndarray, width: int) -> np.ndarray:
        """The (width,) class weights of some leaves together."""
        held = np.isin(self._leaf_indices(), leaves)
        return np.bincount(self.classes[held], self.weights[held], width)

    def node_values(self, splits: Splits, width: int, means: np.ndarray | None) -> np.ndarray:
        """The (nodes, width) class weights; `means` overrides the shares of two classes."""
        sums = splits.subtree_sums(self.values(width))
        if means is None:
            return sums
        return sums.sum(axis=1, keepdims=True) * np.hstack([1 - means, means])[:, :width]

    def with_means(self, means: np.ndarray) -> "ClassLeaves":
        """Leaves of the same weights, in which the second of two classes has these shares."""
        # Products of 24-bit weights and 29-bit shares are exact, so equal shares predict equally.
        digits, exponents = np.frexp(self.total_weights())
        shares = np.round(means * 2.0**29) / 2.0**29
        weights = np.ldexp(digits.astype(np.float32), exponents, dtype=np.float64)[:, None]
        weights = weights * np.hstack([1 - shares, shares])
        n_classes = np.count_nonzero(weights, axis=1).astype(np.int32)
        classes = np.nonzero(weights)[1].astype(np.int32)
        return ClassLeaves(self.n_rows, n_classes, classes, weights[weights > 0])

    def statistics(
        self, splits: Splits, class_starts: np.ndarray, by_entropy: bool
    ) -> NodeStatistics:
        """With entropy in bits, or Gini impurity; averaged over the outputs."""
        leaf_of, n_outputs = self._leaf_indices(), len(class_starts) - 1
        weights = splits.subtree_sums(self.total_weights() / n_outputs)
        impurities, n_classes = np.zeros((2, len(weights)))
        gains, step = np.zeros(len(splits.column)), max(1, _CELLS_PER_BLOCK // len(weights))
        for first in range(0, class_starts[-1], step):  # all classes at once may not fit in memory
            held = (first <= self.classes) & (self.classes < first + step)
            sums = np.zeros((len(self.n_rows), min(step, class_starts[-1] - first)))
            sums[leaf_of[held], self.classes[held] - first] = self.weights[held]
            shares = splits.subtree_sums(sums) / weights[:, None]
            each = -np.log2(np.where(shares > 0, shares, 1.0)) if by_entropy else 1 - shares
            impurities += (shares * each).sum(axis=1) / n_outputs
            n_classes += np.count_nonzero(shares, axis=1)
            gains += _variance_decreases(splits, weights, shares) / n_outputs
        if by_entropy:
            gains = np.maximum(splits.decreases(weights / weights[0] * impurities), 0.0)
        n_rows = splits.subtree_sums(self.n_rows.astype(np.int64))
        return NodeStatistics(n_rows, weights, impurities, gains, 1.0, n_classes)

    def offsets(self, leaves: np.ndarray) -> list[np.ndarray]:
        """For each field, where the given leaves start in it."""
        items = starts_of(self.n_classes)[leaves]
        return [leaves, leaves, items, items]

    @classmethod
    def from_state(
        cls, state: dict[str, np.ndarray], n_leaves: int, class_starts: np.ndarray
    ) -> "ClassLeaves":
        n_classes = widened(state["n_classes"], np.int32, (n_leaves,))
        shape, n_outputs = (int(n_classes.sum()),), len(class_starts) - 1
        leaves = cls(
            widened(state["n_rows"], np.int32, (n_leaves,)),
            n_classes,
            widened(state["classes"], np.int32, shape),
            widened(state["weights"], np.float64, shape),
        )
        require((leaves.classes < class_starts[-1]).all(), "a leaf holds an unknown class")
        require((n_classes >= n_outputs).all(), "a leaf lacks a class")
        if n_outputs > 1:
            groups = leaves._leaf_and_output(class_starts)
            n_votes = np.bincount(groups, minlength=n_leaves * n_outputs)
            require(n_votes.all(), "a leaf lacks a class")
        return leaves

    def _leaf_indices(self) -> np.ndarray:
        """The leaf of each item of `classes`."""
        return np.repeat(np.arange(len(self.n_rows)), self.n_classes)

    def _leaf_and_output(self, class_starts: np.ndarray) -> np.ndarray:
        """`leaf * n_outputs + output` of each item of `classes`."""
        if len(class_starts) == 2:
            return self._leaf_indices()
        outputs = np.searchsorted(class_starts[1:], self.classes, "right")
        return self._leaf_indices() * (len(class_starts) - 1) + outputs


class NumberLeaves(NamedTuple):
    """The weighted mean and the spread of the targets in each leaf."""

    n_rows: np.ndarray  # (leaves,)
    weights: np.ndarray  # (leaves,)
    means: np.ndarray  # (leaves, outputs); in a tree with `NodeCosts`, the values from there
    deviations: np.ndarray  # (leaves,): the square root of the outputs' mean variance

    @property
    def max_votes(self) -> int:
        return self.means.size

    def votes(self, voting: str, class_starts: np.ndarray, value_scale: float = 1.0) -> Votes:
        """The means times `value_scale`, whatever the `voting`."""
        n_leaves, n_outputs = self.means.shape
        columns = np.tile(np.arange(n_outputs, dtype=np.int32), n_leaves)
        amounts = self.means.ravel() * value_scale
        return Votes(np.full(n_leaves, n_outputs, np.int32), columns, amounts)

    def total_weights(self) -> np.ndarray:
        return self.weights

    def values(self, width: int) -> np.ndarray:
        return self.means

    def pooled_values(self, leaves: np.ndarray, width: int) -> np.ndarray:
        """The (outputs,) means of some leaves together."""
        return self.weights[leaves] / self.weights[leaves].sum() @ self.means[leaves]

    def node_values(self, splits: Splits, width: int, means: np.ndarray | None) -> np.ndarray:
        return self.node_means(splits) if means is None else means

    def node_means(self, splits: Splits) -> np.ndarray:
        """The (nodes, outputs) means."""
        shares = (self.weights / self.weights.sum())[:, None]
        means = splits.subtree_sums(self.means * shares) / splits.subtree_sums(shares)
        means[~splits.is_split] = self.means
        return means

    def with_means(self, means: np.ndarray) -> "NumberLeaves":
        return self._replace(means=means)

    def statistics(
        self, splits: Splits, class_starts: np.ndarray, by_entropy: bool
    ) -> NodeStatistics:
        """With the variance as impurity, averaged over the outputs."""
        unit = power_of_two_near(max(np.abs(self.means).max(), self.deviations.max()))
        weights = splits.subtree_sums(self.weights)
        shares = weights / weights[0]
        leaf_shares, centred = shares[~splits.is_split], self.means / unit - self.means[0] / unit
        means = splits.subtree_sums(centred * leaf_shares[:, None]) / shares[:, None]
        gains = _variance_decreases(splits, weights, means) / means.shape[1]
        errors = splits.subtree_sums(leaf_shares * np.square(self.deviations / unit), gains)
        n_rows = splits.subtree_sums(self.n_rows.astype(np.int64))
        return NodeStatistics(n_rows, weights, errors / shares, gains, unit, np.empty(0))

    def offsets(self, leaves: np.ndarray) -> list[np.ndarray]:
        return [leaves] * 4

    @classmethod
    def from_state(
        cls, state: dict[str, np.ndarray], n_leaves: int, n_outputs: int
    ) -> "NumberLeaves":
        leaves = cls(
            widened(state["n_rows"], np.int32, (n_leaves,)),
            widened(state["weights"], np.float64, (n_leaves,)),
            widened(state["means"], np.float64, (n_leaves, n_outputs)),
            widened(state["deviations"], np.float64, (n_leaves,)),
        )
        is_finite = np.isfinite(leaves.means).all() and np.isfinite(leaves.deviations).all()
        require(is_finite, "a leaf's value is not a number")
        return leaves


Leaves = ClassLeaves | NumberLeaves


def _variance_decreases(splits: Splits, weights: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Each split's between-children sum of squares, over the root's weight."""
    distances = np.square(means[1::2] - means[2::2]).sum(axis=1)
    return distances * (weights[1::2] / weights[0]) * (weights[2::2] / weights[splits.is_split])
