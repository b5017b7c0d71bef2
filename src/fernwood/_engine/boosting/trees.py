"""Trees as weak learners: grown by the one grower, or put together from cuts of one column."""

from collections.abc import Sequence

import numpy as np

from ..._runtime.kernels import kernel, signed
from ..._runtime.rng import new_rng
from ..._runtime.shuffles import join
from ..._runtime.vectors import load, repeat, unpack
from ..ranks import RankedTable, SparseTable
from ..trees.grow.builder import TreeBuilder, TreeParams
from ..trees.leaves import ClassLeaves, NumberLeaves
from ..trees.predict.single_tree import is_above, leaves_of
from ..trees.structure import Splits
from ..trees.tree import Tree
from .columns import Test
from .lessons import NEGATIVE, POSITIVE, Lesson
from .partitions import Division, Inputs, TreeCells

_SIDES = np.array([1.0, 1, 0, 0, 0, 0, 1, 1])  # a pair's factors for both cells, by its own cell
_LEAST_WEIGHT = 1e-200


class TreeLearner:
    def __init__(
        self, table: RankedTable | SparseTable, inputs: Inputs, recipe: TreeParams, regresses: bool
    ) -> None:
        self.table, self.inputs, self.recipe, self.regresses = table, inputs, recipe, regresses

    def divide(self, lesson: Lesson, random: np.random.Generator) -> Division:
        targets = lesson.targets > 0 if lesson.n_classes == 2 else lesson.targets
        class_starts = np.array([0, lesson.n_classes])
        if self.regresses:
            targets, class_starts = lesson.targets, class_starts[:0]
        trainer = TreeBuilder(self.table, targets[:, None], class_starts, self.recipe)
        tree = trainer.grow_tree(lesson.weights, new_rng(int(random.integers(2**63))))
        means = tree.leaves.values(1)[:, 0] if self.regresses else None
        cells = TreeCells(tree).apply(self.inputs)
        return Division(TreeCells(tree), cells, None if lesson.n_classes else means)


def division_by(
    tests: Sequence[Test], columns: np.ndarray, lesson: Lesson, regresses: bool
) -> Division:
    """The intervals between ascending cuts of one column, as a balanced tree."""
    spans, chosen = [range(len(tests))], []
    for span in spans:  # grows as it is read, which numbers the nodes level by level
        if span:
            middle = len(span) // 2
            chosen.append(tests[span[middle]])
            spans += [span[:middle], span[middle + 1 :]]
    splits = Splits(
        np.array([bool(span) for span in spans]),
        np.array([test.column for test in chosen], np.int32),
        np.array([test.threshold for test in chosen], np.float64),
        np.array([test.missing_left for test in chosen], bool),
        np.array([len(test.levels) for test in chosen], np.int32),
        np.array([level for test in chosen for level in test.levels], np.int32),
    )
    if len(tests) == 1 and not len(splits.categories):
        cells, sums = np.empty(columns.shape[1], np.int64), np.empty((2, 2))
        cut = splits.threshold[0], splits.missing_left[0]
        n_right = _part(columns[tests[0].column], *cut, lesson.pairs.reshape(-1), cells, sums)
        counts = np.array([len(cells) - n_right, n_right])
    else:
        cells = leaves_of(splits, columns)
        sums, counts = lesson.sums(cells, len(tests) + 1), np.bincount(cells, None, len(tests) + 1)
    return Division(TreeCells(Tree(splits, _leaves(sums, counts, regresses))), cells, sums=sums)


@kernel
def _part(
    values: np.ndarray,
    threshold: float,
    missing_left: bool,
    pairs: np.ndarray,
    cells: np.ndarray,
    sums: np.ndarray,
) -> int:
    """A stump's cells, their sums and the size of the right one, in one pass over the rows."""
    n_right, total = 0, repeat(0.0, 4)
    for row in range(len(values)):
        cell = cells[row] = signed(is_above(values[row], threshold, missing_left))
        pair = load(pairs, 2 * row, 2)
        n_right, total = n_right + cell, total + join(pair, pair) * load(_SIDES, 4 * cell, 4)
    sums[0, 0], sums[0, 1], sums[1, 0], sums[1, 1] = unpack(total)
    return n_right


def _leaves(sums: np.ndarray, counts: np.ndarray, regresses: bool) -> ClassLeaves | NumberLeaves:
    n_rows, weights = np.maximum(counts, 1).astype(np.int32), np.maximum(sums, _LEAST_WEIGHT)
    if regresses:
        weights = np.maximum(sums.sum(axis=1), _LEAST_WEIGHT)
        means = (sums[:, POSITIVE] - sums[:, NEGATIVE]) / weights
        return NumberLeaves(n_rows, weights, means[:, None], np.zeros(len(sums)))
    sides = np.tile(np.arange(2, dtype=np.int32), len(sums))
    return ClassLeaves(n_rows, np.full_like(n_rows, 2), sides, weights.ravel())
