"""Growing and pruning trees on a ranked table."""

from dataclasses import dataclass

import numpy as np

from ...arrays import power_of_two_near
from ...ranks import RankedTable, SparseTable
from ..leaves import ClassLeaves, NumberLeaves
from ..split.cost_target import ABSOLUTE_ERROR, ENTROPY, POISSON, CostTarget, distinct_ranks
from ..split.histograms import LeafLimits
from ..split.sparse_source import SparseSource
from ..split.splitter import Search
from ..split.table_source import TableSource, order_levels
from ..split.targets import ClassTarget, NumberTarget
from ..statistics import NodeStatistics, node_statistics
from ..structure import LeafRows
from ..tree import Tree
from . import pruning
from .grower import Limits, grow
from .growing_tree import finish
from .node_costs import measured_costs, summed_costs, with_costs

# Products of a few weights must not underflow. Beside the heaviest row, this is still nothing.
_LEAST_WEIGHT = 1e-60


@dataclass(frozen=True)
class Recipe:
    """How to grow a tree. The limits mean what they do in scikit-learn, with rows counted."""

    method: int
    criterion: int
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
    signs: np.ndarray | None = None  # of each column: how predictions must follow it
    caution: float = 0.0

    @property
    def by_entropy(self) -> bool:
        return self.criterion == ENTROPY

    @property
    def is_linear(self) -> bool:
        """Whether impurities are in the target's own unit, and not in its square."""
        return self.criterion in (POISSON, ABSOLUTE_ERROR)


class Trainer:
    """Holds what the trees of an ensemble share, and grows one for any weighting of the rows.

    `targets` is (rows, outputs): numbers, or with `class_starts` the classes of all outputs
    numbered in one sequence.
    """

    def __init__(
        self,
        table: RankedTable | SparseTable,
        targets: np.ndarray,
        class_starts: np.ndarray,
        recipe: Recipe,
    ) -> None:
        self.table, self.class_starts, self.recipe = table, class_starts, recipe
        self.is_summed = recipe.signs is None and not recipe.is_linear
        if isinstance(table, RankedTable):
            self.source = TableSource.over(table, len(targets))
        self.is_classifier = len(class_starts) > 0
        self.value_unit = 1.0 if self.is_classifier else power_of_two_near(np.abs(targets).max())
        self.targets = np.array(
            targets if self.is_classifier else targets / self.value_unit,
            np.uint32 if self.is_classifier else np.float64,
            order="C",
        )
        if not self.is_summed:
            self.ranks = distinct_ranks(self.targets)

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
        search = Search(recipe.method, recipe.n_candidates, leaf, recipe.caution)
        min_gain = recipe.min_decrease * total_weight / self.value_unit
        min_gain /= 1.0 if recipe.is_linear else self.value_unit
        min_rows = max(recipe.min_rows_to_split, 2 * recipe.min_leaf_rows)
        limits = Limits(recipe.max_depth, recipe.max_leaves, min_rows, min_gain)
        judge = target if self.is_summed else self._cost_target(target.weights)
        source = self._source(columns)
        if isinstance(source, TableSource):
            order_levels(source, target, rows, search, stream)
        draft = grow(source, judge, rows, search, limits, stream)

        def finished(has_costs: bool) -> tuple[Tree, np.ndarray]:
            splits, leaf_rows, places = finish(draft)
            tree = Tree(splits, self._leaves(target, leaf_rows, weight_unit))
            if has_costs and isinstance(judge, CostTarget):
                if recipe.is_linear:
                    costs = measured_costs(splits, judge, leaf_rows, self.value_unit)
                else:
                    costs = summed_costs(tree, self._statistics(tree))
                tree = with_costs(tree, costs, recipe.signs)
            return tree, places

        # The first two rules test means, whatever the criterion.
        for is_wanted, rule, has_costs in (
            (recipe.max_p_value is not None, self._insignificant, False),
            (recipe.mdl_pruning, self._too_long, False),
            (recipe.ccp_alpha > 0, self._too_complex, True),
        ):
            if is_wanted:
                tree, places = finished(has_costs)
                draft.nodes["left"][places[tree.splits.is_split][rule(tree)]] = 0
        return finished(has_costs=True)[0]

    def _source(self, columns: np.ndarray | None) -> TableSource | SparseSource:
        if isinstance(self.table, SparseTable):
            return SparseSource.over(self.table, columns, self.is_summed)
        return self.source.for_another_tree(columns)

    def _cost_target(self, weights: np.ndarray) -> CostTarget:
        numbers = NumberTarget(self.targets.astype(np.float64, copy=False), weights)
        signs = np.zeros(len(self.table.value_starts) - 1, np.int64)
        signs += 0 if self.recipe.signs is None else self.recipe.signs
        return CostTarget.of(numbers, self.recipe.criterion, self.ranks, signs)

    def _target(self, weights: np.ndarray) -> ClassTarget | NumberTarget:
        if not self.is_classifier:
            return NumberTarget(self.targets, weights)
        return ClassTarget.of(self.targets, weights, self.class_starts[-1], self.recipe.by_entropy)

    def _leaves(
        self, target: ClassTarget | NumberTarget, leaf_rows: LeafRows, weight_unit: float
    ) -> ClassLeaves | NumberLeaves:
        if isinstance(target, ClassTarget):
            return ClassLeaves.of(target, leaf_rows, weight_unit)
        return NumberLeaves.of(target, leaf_rows, weight_unit, self.value_unit)

    def _statistics(self, tree: Tree) -> NodeStatistics:
        return node_statistics(tree, self.class_starts, self.recipe.by_entropy)

    def _too_complex(self, tree: Tree) -> np.ndarray:
        return pruning.too_complex(tree.splits, self._statistics(tree), self.recipe.ccp_alpha)

    def _insignificant(self, tree: Tree) -> np.ndarray:
        statistics = node_statistics(tree, self.class_starts, self.is_classifier)
        test = pruning.class_p_values if self.is_classifier else pruning.number_p_values
        p_values = test(tree.splits, statistics, self.targets.shape[1])
        bits = self._choice_bits(tree, statistics)
        return pruning.insignificant(p_values, bits, self.recipe.max_p_value or 0.0)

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
