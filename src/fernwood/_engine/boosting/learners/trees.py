"""Trees as weak learners: grown by the one grower, or put together from cuts of one column."""

from collections.abc import Sequence

import numpy as np

from ...._runtime.kernels import kernel, signed
from ...._runtime.rng import new_rng
from ...._runtime.shuffles import join
from ...._runtime.vectors import load, repeat, unpack
from ...ranks import RankedTable, SparseTable
from ...trees.grow.builder import TreeBuilder, TreeParams
from ...trees.leaves import ClassLeaves, NumberLeaves
from ...trees.predict.single_tree import is_above, leaves_of
from ...trees.structure import Splits
from ...trees.tree import Tree
from ..inputs import Inputs
from ..partitions import TreePartition, WeakFit
from ..parts import by_part
from ..targets import NEGATIVE, POSITIVE, WeightedTargets
from .binning import ColumnSplit

_SIDES = np.array([1.0, 1, 0, 0, 0, 0, 1, 1])  # a pair's factors for both leaves, by its own leaf
_LEAST_WEIGHT = 1e-200


class TreeLearner:
    def __init__(
        self, table: RankedTable | SparseTable, inputs: Inputs, params: TreeParams, regresses: bool
    ) -> None:
        self.table, self.inputs, self.params, self.regresses = table, inputs, params, regresses

    def fit(self, targets: WeightedTargets, random: np.random.Generator) -> WeakFit:
        y = targets.y > 0 if targets.n_classes == 2 else targets.y
        class_starts = np.array([0, targets.n_classes])
        if self.regresses:
            y, class_starts = targets.y, class_starts[:0]
        builder = TreeBuilder(self.table, y[:, None], class_starts, self.params)
        tree = builder.grow_tree(targets.weights, new_rng(int(random.integers(2**63))))
        means = tree.leaves.values(1)[:, 0] if self.regresses else None
        leaves = TreePartition(tree).apply(self.inputs, targets.n_threads)
        return WeakFit(TreePartition(tree), leaves, None if targets.n_classes else means)


def fit_intervals(
    column_splits: Sequence[ColumnSplit],
    columns: np.ndarray,
    targets: WeightedTargets,
    regresses: bool,
) -> WeakFit:
    """The intervals between ascending cuts of one column, as a balanced tree."""
    spans, ordered = [range(len(column_splits))], []
    for span in spans:  # grows as it is read, which numbers the nodes breadth first
        if span:
            middle = len(span) // 2
            ordered.append(column_splits[span[middle]])
            spans += [span[:middle], span[middle + 1 :]]
    splits = Splits(
        np.array([bool(span) for span in spans]),
        np.array([split.column for split in ordered], np.int32),
        np.array([split.threshold for split in ordered], np.float64),
        np.array([split.missing_left for split in ordered], bool),
        np.array([len(split.categories) for split in ordered], np.int32),
        np.array([category for split in ordered for category in split.categories], np.int32),
    )
    if len(column_splits) == 1 and not len(splits.categories):
        leaves, sums, counts = _stump_leaves(column_splits[0], columns, targets)
    else:
        leaves = leaves_of(splits, columns).astype(np.uint8)
        sums = targets.sums(leaves, len(column_splits) + 1)
        counts = np.bincount(leaves, None, len(column_splits) + 1)
    return WeakFit(TreePartition(Tree(splits, _leaves(sums, counts, regresses))), leaves, sums=sums)


def _stump_leaves(
    split: ColumnSplit, columns: np.ndarray, targets: WeightedTargets
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's leaf; and the leaves' sums and sizes."""
    values, leaves = columns[split.column], np.empty(columns.shape[1], np.uint8)
    cut = float(split.threshold), bool(split.missing_left)

    def apply(rows: slice) -> tuple[float, ...]:
        return _apply_stump(values[rows], *cut, targets.pairs[rows], leaves[rows])

    *sums, n_right = map(sum, zip(*by_part(apply, len(leaves), targets.n_threads), strict=True))
    return leaves, np.array(sums).reshape(2, 2), np.array([len(leaves) - n_right, n_right])


@kernel
def _apply_stump(
    values: np.ndarray,
    threshold: float,
    missing_left: bool,
    pairs: np.ndarray,
    leaves: np.ndarray,
) -> tuple[float, ...]:
    """Write a stump's leaves; give their four sums and the size of the right one."""
    n_right, total = 0, repeat(0.0, 4)
    for row in range(len(values)):
        leaf = leaves[row] = signed(is_above(values[row], threshold, missing_left))
        pair = load(pairs, 2 * row, 2)
        n_right, total = n_right + leaf, total + join(pair, pair) * load(_SIDES, 4 * leaf, 4)
    sums = unpack(total)
    return sums[0], sums[1], sums[2], sums[3], n_right


def _leaves(sums: np.ndarray, counts: np.ndarray, regresses: bool) -> ClassLeaves | NumberLeaves:
    n_rows, weights = np.maximum(counts, 1).astype(np.int32), np.maximum(sums, _LEAST_WEIGHT)
    if regresses:
        weights = np.maximum(sums.sum(axis=1), _LEAST_WEIGHT)
        means = (sums[:, POSITIVE] - sums[:, NEGATIVE]) / weights
        return NumberLeaves(n_rows, weights, means[:, None], np.zeros(len(sums)))
    sides = np.arange(sums.size, dtype=np.int32) & 1
    return ClassLeaves(n_rows, 0 * n_rows + 2, sides, weights.ravel())
