"""What the leaves of table trees keep of their rows, and what they vote for."""

from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import kernel, unsigned
from ..arrays import starts_of
from .split.targets import ClassTarget, NumberTarget
from .structure import LeafRows


class Votes(NamedTuple):
    """Leaf `i` adds its `sizes[i]` amounts to those columns of a row's totals."""

    sizes: np.ndarray
    columns: np.ndarray
    amounts: np.ndarray


class ClassLeaves(NamedTuple):
    """The weight of each class that is present: a pure leaf is one label and one weight."""

    n_rows: np.ndarray
    n_classes: np.ndarray
    classes: np.ndarray  # leaf after leaf
    weights: np.ndarray

    @classmethod
    def of(cls, target: ClassTarget, leaf_rows: LeafRows, weight_unit: float) -> "ClassLeaves":
        n_rows = (leaf_rows.ends - leaf_rows.starts).astype(np.int32)
        most = len(leaf_rows.rows) * target.labels.shape[1]
        leaves = cls(n_rows, np.empty_like(n_rows), np.empty(most, np.int32), np.empty(most))
        size = _sum_classes(target.take(leaf_rows.rows), leaf_rows, leaves)
        return leaves._replace(
            classes=leaves.classes[:size].copy(), weights=leaves.weights[:size] * weight_unit
        )

    def owners(self) -> np.ndarray:
        """The leaf of each item of `classes`."""
        return np.repeat(np.arange(len(self.n_rows)), self.n_classes)

    def ballots(self, class_starts: np.ndarray) -> np.ndarray:
        """The same, with a number for each output of each leaf."""
        if len(class_starts) == 2:
            return self.owners()
        outputs = np.searchsorted(class_starts[1:], self.classes, "right")
        return self.owners() * (len(class_starts) - 1) + outputs

    def votes(self, voting: str, class_starts: np.ndarray) -> Votes:
        """`class_starts` says where each output's classes begin, and where the last ones end."""
        if voting == "weighted":
            return Votes(self.n_classes, self.classes, self.weights)
        n_outputs = len(class_starts) - 1
        if len(self.classes) == n_outputs * len(self.n_rows):  # every leaf is pure
            return Votes(self.n_classes, self.classes, np.ones(len(self.classes)))
        ballots = self.ballots(class_starts)
        if voting == "average":
            shares = self.weights / np.bincount(ballots, self.weights)[ballots]
            return Votes(self.n_classes, self.classes, shares)
        by_rank = np.lexsort((self.classes, -self.weights, ballots))
        winners = self.classes[by_rank[starts_of(np.bincount(ballots))[:-1]]]
        return Votes(np.full_like(self.n_classes, n_outputs), winners, np.ones(len(winners)))


class NumberLeaves(NamedTuple):
    n_rows: np.ndarray
    weights: np.ndarray
    means: np.ndarray  # (leaves, outputs); with `NodeCosts`, its values
    deviations: np.ndarray  # the root of the variance, itself averaged over the outputs

    @classmethod
    def of(
        cls, target: NumberTarget, leaf_rows: LeafRows, weight_unit: float, value_unit: float
    ) -> "NumberLeaves":
        n_rows = (leaf_rows.ends - leaf_rows.starts).astype(np.int32)
        weights, deviations = np.empty(len(n_rows)), np.empty(len(n_rows))
        means = np.empty((len(n_rows), target.values.shape[1]))
        _sum_numbers(
            target.take(leaf_rows.rows), leaf_rows, cls(n_rows, weights, means, deviations)
        )
        return cls(n_rows, weights * weight_unit, means * value_unit, deviations * value_unit)

    def votes(self, scale: float) -> Votes:
        n_leaves, n_outputs = self.means.shape
        columns = np.tile(np.arange(n_outputs, dtype=np.int32), n_leaves)
        return Votes(np.full(n_leaves, n_outputs, np.int32), columns, self.means.ravel() * scale)


# Both kernels take a target whose rows are in the order of `leaf_rows.rows`.


@kernel
def _sum_classes(target: ClassTarget, leaf_rows: LeafRows, leaves: ClassLeaves) -> int:
    size = 0
    for leaf in range(len(leaf_rows.starts)):
        first = size
        for row in range(leaf_rows.starts[leaf], leaf_rows.ends[leaf]):
            for output in range(target.labels.shape[1]):
                label = target.labels[row, output]
                if target.slot_of_class[label] < 0:
                    target.slot_of_class[label] = size
                    leaves.classes[size], leaves.weights[size] = label, 0.0
                    size += 1
                leaves.weights[unsigned(target.slot_of_class[label])] += target.weights[row]
        leaves.n_classes[leaf] = size - first
        for item in range(first, size):
            target.slot_of_class[leaves.classes[item]] = -1
    return size


@kernel
def _sum_numbers(target: NumberTarget, leaf_rows: LeafRows, leaves: NumberLeaves) -> None:
    n_outputs = target.values.shape[1]
    for leaf in range(len(leaf_rows.starts)):
        rows = range(leaf_rows.starts[leaf], leaf_rows.ends[leaf])
        weight = squares = 0.0
        for output in range(n_outputs):
            origin = target.values[leaf_rows.starts[leaf], output]  # keeps a pure leaf's mean exact
            weight = total = 0.0
            for row in rows:
                weight += target.weights[row]
                total += target.weights[row] * (target.values[row, output] - origin)
            mean = leaves.means[leaf, output] = origin + total / weight
            for row in rows:
                error = target.values[row, output] - mean
                squares += target.weights[row] * error * error
        leaves.weights[leaf] = weight
        leaves.deviations[leaf] = np.sqrt(squares / weight / n_outputs)
