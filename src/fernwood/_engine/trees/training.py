"""Growing and pruning trees on a ranked table."""

from dataclasses import dataclass

import numpy as np

from ..ranks import RankedTable
from . import pruning
from .grower import Limits, grow
from .histograms import LeafLimits
from .leaves import ClassLeaves, NumberLeaves, Tree
from .splitter import Search
from .statistics import NodeStatistics, node_statistics, power_of_two_near
from .structure import Draft, finish
from .table_source import TableSource
from .targets import ClassTarget, NumberTarget

# Products of a few weights must not underflow. Beside the heaviest row, this is still nothing.
_LEAST_WEIGHT = 1e-60


@dataclass(frozen=True)
class Recipe:
    """How to grow a tree. The limits mean what they do in scikit-learn, with rows counted."""

    method: int
    by_entropy: bool
    n_candidates: int
    max_depth: int
    max_leaves: int  # 0: no limit
    min_rows_to_split: int
    min_leaf_rows: int
    min_leaf_share: float
    min_decrease: float
    ccp_alpha: float = 0.0
    max_p_value: float | None = None
    mdl_pruning: bool = False


class Trainer:
    """Holds what the trees of an ensemble share, and grows one for any weighting of the rows.

    `targets` is (rows, outputs): numbers, or with `class_starts` the classes of all outputs
    numbered in one sequence.
    """

    def __init__(
        self, table: RankedTable, targets: np.ndarray, class_starts: np.ndarray, recipe: Recipe
    ) -> None:
        self.table, self.class_starts, self.recipe = table, class_starts, recipe
        self.source = TableSource.over(table, len(targets))
        self.is_classifier = len(class_starts) > 0
        self.value_unit = 1.0 if self.is_classifier else power_of_two_near(np.abs(targets).max())
        self.targets = np.array(
            targets if self.is_classifier else targets / self.value_unit,
            np.uint32 if self.is_classifier else np.float64,
            order="C",
        )

    def grow_tree(
        self, weights: np.ndarray, stream: np.ndarray, columns: np.ndarray | None = None
    ) -> Tree:
        """Rows of weight 0 take no part; at least one must have more."""
        recipe, rows = self.recipe, np.flatnonzero(weights > 0)
        weight_unit = power_of_two_near(weights.max())
        total_weight = float(weights.sum()) / weight_unit
        target = self._target(np.maximum(weights / weight_unit, _LEAST_WEIGHT))
        # The margin keeps a leaf of exactly the least share from failing by rounding.
        leaf = LeafLimits(recipe.min_leaf_rows, recipe.min_leaf_share * total_weight * (1 - 1e-12))
        search = Search(recipe.method, recipe.n_candidates, leaf)
        min_gain = recipe.min_decrease * total_weight / self.value_unit / self.value_unit
        min_rows = max(recipe.min_rows_to_split, 2 * recipe.min_leaf_rows)
        limits = Limits(recipe.max_depth, recipe.max_leaves, min_rows, min_gain)
        draft = grow(self.source.for_another_tree(columns), target, rows, search, limits, stream)

        tree, places = self._finish(draft, target, weight_unit)
        if recipe.max_p_value is not None:
            _undo(draft, tree, places, self._insignificant(tree, recipe.max_p_value))
            tree, places = self._finish(draft, target, weight_unit)
        if recipe.mdl_pruning:
            _undo(draft, tree, places, self._too_long(tree))
            tree, places = self._finish(draft, target, weight_unit)
        if recipe.ccp_alpha > 0:
            statistics = node_statistics(tree, self.class_starts, recipe.by_entropy)
            undone = pruning.too_complex(tree.splits, statistics, recipe.ccp_alpha)
            _undo(draft, tree, places, undone)
            tree, places = self._finish(draft, target, weight_unit)
        return tree

    def _target(self, weights: np.ndarray) -> ClassTarget | NumberTarget:
        if not self.is_classifier:
            return NumberTarget(self.targets, weights)
        return ClassTarget.of(self.targets, weights, self.class_starts[-1], self.recipe.by_entropy)

    def _finish(
        self, draft: Draft, target: ClassTarget | NumberTarget, weight_unit: float
    ) -> tuple[Tree, np.ndarray]:
        splits, leaf_rows, places = finish(draft)
        if isinstance(target, ClassTarget):
            return Tree(splits, ClassLeaves.of(target, leaf_rows, weight_unit)), places
        leaves = NumberLeaves.of(target, leaf_rows, weight_unit, self.value_unit)
        return Tree(splits, leaves), places

    def _insignificant(self, tree: Tree, max_p_value: float) -> np.ndarray:
        statistics = node_statistics(tree, self.class_starts, self.is_classifier)
        test = pruning.class_p_values if self.is_classifier else pruning.number_p_values
        p_values = test(tree.splits, statistics, self.targets.shape[1])
        return pruning.insignificant(p_values, self._choice_bits(tree, statistics), max_p_value)

    def _too_long(self, tree: Tree) -> np.ndarray:
        statistics = node_statistics(tree, self.class_starts, self.is_classifier)
        n_outputs = self.targets.shape[1]
        if self.is_classifier:
            leaf_bits = pruning.class_bits(statistics, n_outputs)
        else:
            leaf_bits = pruning.number_bits(tree.splits, statistics, n_outputs)
        return pruning.too_long(tree.splits, leaf_bits, self._choice_bits(tree, statistics))

    def _choice_bits(self, tree: Tree, statistics: NodeStatistics) -> np.ndarray:
        n_values = np.diff(self.table.value_starts)
        return pruning.choice_bits(tree.splits, statistics, n_values, self.recipe.n_candidates)


def _undo(draft: Draft, tree: Tree, places: np.ndarray, undone: np.ndarray) -> None:
    draft.nodes["left"][places[tree.splits.is_split][undone]] = 0
