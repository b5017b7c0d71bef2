"""What a weak learner gives: a partition of the rows into leaves, to which a flavour gives values.

This is the domain-partitioning weak hypothesis of Schapire and Singer. The flavours' public hooks
call a leaf a cell.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..arrays import starts_of
from ..trees.leaves import Votes
from ..trees.predict.predictor import Predictor
from ..trees.predict.single_tree import leaves_of
from ..trees.tree import Tree
from .inputs import Inputs
from .targets import WeightedTargets

MAX_FERN_PARTS = 16


class Partition(Protocol):
    @property
    def n_leaves(self) -> int: ...

    def apply(self, inputs: Inputs) -> np.ndarray:
        """Each row's leaf, as int64."""


class WeakFit(NamedTuple):
    """A partition, and the training rows' leaves in it."""

    partition: Partition
    leaves: np.ndarray
    values: np.ndarray | None = None  # what the learner itself would answer in each leaf
    sums: np.ndarray | None = None  # `WeightedTargets.sums`, if the learner has them already
    histograms: np.ndarray | None = None  # those in which a stump was found


class Learner(Protocol):
    def fit(self, targets: WeightedTargets, random: np.random.Generator) -> WeakFit:
        """Several threads may call this at once."""


class TreePartition(NamedTuple):
    """The leaves of a tree. Stumps, and intervals of one column, are trees too."""

    tree: Tree

    @property
    def n_leaves(self) -> int:
        return len(self.tree.splits.column) + 1

    def apply(self, inputs: Inputs) -> np.ndarray:
        if not inputs.is_sparse:
            return leaves_of(self.tree.splits, inputs.columns)
        ones, numeric = np.ones(self.n_leaves, np.int32), np.zeros(inputs.X.shape[1], np.int64)
        walker = Predictor([self.tree], lambda _: Votes(ones, 0 * ones, 1.0 * ones), 1, numeric, 1)
        return starts_of(~self.tree.splits.is_split)[walker.leaves(inputs.X, 1)[:, 0]]


class FernPartition(NamedTuple):
    """The leaves that several partitions form together, as in a fern.

    A combination that no training row had is, after those, a leaf of the last partition alone.
    """

    parts: Sequence[Partition]
    keys: np.ndarray  # of the combinations that training rows had, ascending

    @classmethod
    def of(cls, weak_fits: Sequence[WeakFit], is_training: np.ndarray) -> WeakFit:
        parts, leaves = [one.partition for one in weak_fits], [one.leaves for one in weak_fits]
        fern = cls(parts, np.unique(_keys(parts, leaves)[is_training]))
        return WeakFit(fern, fern._leaves_from(leaves))

    @property
    def n_leaves(self) -> int:
        return len(self.keys) + self.parts[-1].n_leaves

    def apply(self, inputs: Inputs) -> np.ndarray:
        return self._leaves_from([part.apply(inputs) for part in self.parts])

    def _leaves_from(self, leaves: Sequence[np.ndarray]) -> np.ndarray:
        keys = _keys(self.parts, leaves)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[places] == keys, places, len(self.keys) + leaves[-1])


def _keys(parts: Sequence[Partition], leaves: Sequence[np.ndarray]) -> np.ndarray:
    keys = np.zeros(len(leaves[0]), np.int64)
    for part, own in zip(parts, leaves, strict=True):
        keys = (keys * part.n_leaves + own) % (2**32 - 5)  # a prime; huge trees share some keys
    return keys
