"""What a weak learner gives: a partition of the rows into leaves, to which a flavour gives values.

This is the domain-partitioning weak hypothesis of Schapire and Singer. The flavours' public hooks
call a leaf a cell.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from ..._runtime.kernels import kernel, unsigned
from ..._runtime.vectors import load, repeat, select, store
from ..arrays import joined, require, separated, starts_of
from ..trees.leaves import Votes
from ..trees.predict.single_tree import leaves_of
from ..trees.predict.sparse import SparsePredictor
from ..trees.structure import Splits
from ..trees.tree import Tree, trees_from_state, trees_to_state
from .inputs import Inputs, Standardizer
from .parts import by_part
from .targets import WeightedTargets

MAX_FERN_PARTS = 16
_MOST_SWEPT, _SWEPT_ROWS = 127, 1024  # splits, so that a byte numbers the nodes; and a block
_LANES = 16
USE_TREES = "give it a DecisionTreeClassifier or DecisionTreeRegressor of Fernwood's as estimator"


class Partition(Protocol):
    """All that the loop needs of one: a `TablePartition`, or a tree of a cascade."""

    @property
    def n_leaves(self) -> int: ...


class WeakFit(NamedTuple):
    """A partition, and the training rows' leaves in it."""

    partition: Partition
    leaves: np.ndarray  # int64, or bytes
    values: np.ndarray | None = None  # what the learner itself would answer in each leaf
    sums: np.ndarray | None = None  # `WeightedTargets.sums`, if the learner has them already
    histograms: np.ndarray | None = None  # those in which a stump was found


class Learner(Protocol):
    def fit(self, targets: WeightedTargets, random: np.random.Generator) -> WeakFit:
        """Several threads may call this at once."""


class TableLayout(NamedTuple):
    """What a partition must know of its model, to be checked or described."""

    n_categories: np.ndarray  # of each column; 0 for numbers
    n_classes: int  # that a member chooses among; 0 in regression
    standardizer: Standardizer | None

    @property
    def class_starts(self) -> np.ndarray:
        return np.array([0, self.n_classes], np.int64)


class TablePartition:
    """A `Partition` that a model of tables can keep, describe and save."""

    tree: Tree | None = None  # if it is one
    estimator: Any = None  # or a fitted estimator, if it is that

    @property
    def reads_table(self) -> bool:
        """Whether it needs `Inputs.table`."""
        return self.estimator is not None

    @property
    def n_leaves(self) -> int:
        raise NotImplementedError

    def apply(self, inputs: Inputs) -> np.ndarray:
        """Each row's leaf, as int64."""
        raise NotImplementedError

    def importances(self, layout: TableLayout) -> np.ndarray | None:
        """Each column's share in it, if it has such a measure."""
        raise NotImplementedError

    def why_no_tree(self, flavor: str) -> str:
        """For the message that refuses to export or explain its model, of this flavour."""
        raise NotImplementedError

    @classmethod
    def to_state(cls, partitions: Sequence[Self]) -> dict[str, Any]:
        """All of a model's, in a few arrays."""
        raise NotImplementedError

    @classmethod
    def from_state(cls, state: dict[str, Any], count: int, layout: TableLayout) -> list[Self]:
        """Raises ValueError unless every index is in range."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class TreePartition(TablePartition):
    """The leaves of a tree. Stumps, and intervals of one column, are trees too."""

    tree: Tree

    @property
    def n_leaves(self) -> int:
        return len(self.tree.splits.column) + 1

    def apply(self, inputs: Inputs, n_threads: int = 1) -> np.ndarray:
        if not inputs.is_sparse:
            return _dense_leaves(self.tree.splits, inputs.columns, n_threads)
        ones, n_columns = np.ones(self.n_leaves, np.int32), inputs.X.shape[1]
        walker = SparsePredictor([self.tree.splits], [Votes(ones, 0 * ones, ones)], 1, n_columns)
        return starts_of(~self.tree.splits.is_split)[walker.leaves(inputs.X, 1)[:, 0]]

    def importances(self, layout: TableLayout) -> np.ndarray:
        gains = self.tree.statistics(layout.class_starts, False).gains
        n_columns = len(layout.n_categories)
        shares = np.bincount(self.tree.splits.column, gains / (gains.sum() or 1.0), n_columns)
        return shares / (shares.sum() or 1.0)

    @classmethod
    def to_state(cls, partitions: Sequence[Self]) -> dict[str, Any]:
        return {"trees": trees_to_state([one.tree for one in partitions])}

    @classmethod
    def from_state(cls, state: dict[str, Any], count: int, layout: TableLayout) -> list[Self]:
        class_starts = layout.class_starts[: 2 if "classes" in state["trees"] else 0]
        trees = trees_from_state(state["trees"], layout.n_categories, class_starts, 1)
        return list(map(cls, trees))


def _dense_leaves(splits: Splits, columns: np.ndarray, n_threads: int) -> np.ndarray:
    if (
        not 1 < len(splits.column) <= _MOST_SWEPT
        or len(splits.categories)
        or columns.shape[1] < _LANES
    ):
        return leaves_of(splits, columns)
    leaves, leaf_numbers = np.empty(columns.shape[1], np.int64), starts_of(~splits.is_split)

    def sweep(rows: slice) -> None:
        nodes = np.empty(_SWEPT_ROWS, np.uint8)
        _sweep(splits, leaf_numbers, columns, rows.start, nodes, leaves[rows])

    by_part(sweep, len(leaves), n_threads)
    return leaves


@kernel
def _sweep(
    splits: Splits,
    leaf_numbers: np.ndarray,
    columns: np.ndarray,
    first_row: int,
    nodes: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """Try every split on a block of rows, as vectors; those at its node move down."""
    size = min(len(nodes), len(leaves))
    for start in range(0, len(leaves), size):
        first, split = min(start, len(leaves) - size), 0  # a row may be swept twice, here and below
        nodes[:] = 0
        for node in range(len(splits.is_split)):
            if not splits.is_split[node]:
                continue
            column, threshold = (
                columns[splits.column[split]],
                repeat(splits.threshold[split], _LANES),
            )
            left, right = np.uint8(2 * split + 1), np.uint8(2 * split + 2)
            for row in range(0, size, _LANES):
                at = min(row, size - _LANES)
                values, own = load(column, first_row + first + at, _LANES), load(nodes, at, _LANES)
                if splits.missing_left[split]:
                    children = select(values > threshold, right, left)
                else:
                    children = select(threshold >= values, left, right)
                store(nodes, at, select(own == node, children, own))
            split += 1
        for row in range(size):
            leaves[unsigned(first + row)] = leaf_numbers[nodes[row]]


@dataclass(frozen=True, eq=False)
class FernPartition(TablePartition):
    """The leaves that several partitions form together, as in a fern.

    A combination that no training row had is, after those, a leaf of the last partition alone.
    """

    parts: Sequence[TablePartition]
    keys: np.ndarray  # of the combinations that training rows had, ascending

    @classmethod
    def of(cls, weak_fits: Sequence[WeakFit], is_training: np.ndarray) -> WeakFit:
        parts: list[Any] = [one.partition for one in weak_fits]
        leaves = [one.leaves for one in weak_fits]
        fern = cls(parts, np.unique(_keys(parts, leaves)[is_training]))
        return WeakFit(fern, fern._leaves_from(leaves))

    @property
    def n_leaves(self) -> int:
        return len(self.keys) + self.parts[-1].n_leaves

    def apply(self, inputs: Inputs) -> np.ndarray:
        return self._leaves_from([part.apply(inputs) for part in self.parts])

    @property
    def reads_table(self) -> bool:
        return self.parts[0].reads_table

    def importances(self, layout: TableLayout) -> np.ndarray | None:
        shares = [part.importances(layout) for part in self.parts]
        return None if any(one is None for one in shares) else np.array(shares).mean(axis=0)

    def why_no_tree(self, flavor: str) -> str:
        return f"the flavour {flavor} joins its members into ferns; choose another flavor"

    @classmethod
    def to_state(cls, partitions: Sequence[Self]) -> dict[str, Any]:
        """Each stores only its newest part, since the others are those of the ferns before it."""
        newest = [fern.parts[-1] for fern in partitions]
        return {"keys": joined([fern.keys for fern in partitions])} | newest[0].to_state(newest)

    @classmethod
    def of_parts(
        cls, newest: Sequence[TablePartition], keys: dict[str, np.ndarray], size: int
    ) -> list[Self]:
        """Undo `to_state`, once the newest parts are read. A fern has up to `size` parts."""
        ferns = []
        for last, own in enumerate(separated(keys, np.int64, len(newest))):
            require(len(own), "a member has no leaves")
            ferns.append(cls(newest[max(0, last + 1 - size) : last + 1], own))
        return ferns

    def _leaves_from(self, leaves: Sequence[np.ndarray]) -> np.ndarray:
        keys = _keys(self.parts, leaves)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        unseen = len(self.keys) + leaves[-1].astype(np.int64)
        return np.where(self.keys[places] == keys, places, unseen)


def _keys(parts: Sequence[Partition], leaves: Sequence[np.ndarray]) -> np.ndarray:
    keys = np.zeros(len(leaves[0]), np.int64)
    for part, own in zip(parts, leaves, strict=True):
        keys = (keys * part.n_leaves + own) % (2**32 - 5)  # a prime; huge trees share some keys
    return keys
