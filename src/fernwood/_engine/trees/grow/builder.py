"""Building a tree on a rank-encoded table: scale the targets, grow, prune, and fill the leaves."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...._runtime.kernels import kernel, read_only, unsigned
from ...._runtime.vectors import bits_of_float, float_of_bits
from ...arrays import power_of_two_near
from ...categories import FEW_CATEGORIES
from ...ranks import Encoding, RankedTable, SparseTable
from ..leaves import NodeStatistics
from ..split.constraints import Constraints
from ..split.criterion import ABSOLUTE_ERROR, ENTROPY, GINI, POISSON
from ..split.histograms import LeafLimits
from ..split.mean_target import MeanTarget
from ..split.median_target import MedianTarget, distinct_ranks
from ..split.sparse_source import SparseSource
from ..split.splitter import BINNED, RANDOM, SplitParams, SplitWorkspace
from ..split.table_source import TableSource, order_categories
from ..split.targets import ClassTarget, NumberTarget
from ..tree import Tree
from . import pruning
from .grower import GrowthLimits, Room, grow
from .growing_tree import GrowingTree, finish
from .node_costs import with_costs
from .partition import finish_thresholds
from .subtrees import grow_in_parts

# Products of a few weights must not underflow. This is negligible beside the heaviest row.
_MIN_WEIGHT = 1e-60
_LEAF_FOR_SAMPLING = 32
_CELLS_FOR_PARTS = 400_000
_ONCE = np.empty(0, np.uint32)


@dataclass(frozen=True)
class TreeParams:
    """scikit-learn's tree parameters, with fractions of the rows resolved to counts."""

    method: int  # EXACT, BINNED or RANDOM, of `splitter`
    criterion: int  # one of those in `criterion`
    n_candidates: int  # `max_features`
    max_depth: int
    max_leaf_nodes: int  # 0: no limit
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    min_impurity_decrease: float
    ccp_alpha: float = 0.0
    max_p_value: float | None = None
    mdl_pruning: bool = False
    monotonic_cst: np.ndarray | None = None  # (columns,): 1, -1 or 0
    signal_margin: float = 0.0  # for ordering categories; see `shrink_means`

    @property
    def encoding(self) -> Encoding:
        # Only a classifier's large nodes are sampled, and so can do without the column-major codes.
        by_column = self.method != BINNED or self.criterion not in (GINI, ENTROPY)
        return Encoding(False, by_column, self.method == RANDOM)

    @property
    def by_entropy(self) -> bool:
        return self.criterion == ENTROPY

    @property
    def is_linear(self) -> bool:
        """Whether impurities are in the target's own unit rather than its square."""
        return self.criterion in (POISSON, ABSOLUTE_ERROR)


class TreeBuilder:
    """Grows a tree for any weighting of the rows. The threads of an ensemble share one.

    `targets` is (rows, outputs): numbers, or with `class_starts` the classes of all outputs
    numbered in one sequence. Targets and weights are divided by powers of two while a tree grows,
    which is exact and keeps their squares in range.
    """

    def __init__(
        self,
        table: RankedTable | SparseTable,
        targets: np.ndarray,
        class_starts: np.ndarray,
        params: TreeParams,
    ) -> None:
        self.table, self.class_starts, self.params = table, class_starts, params
        self.keeps_costs = params.monotonic_cst is not None or params.is_linear
        self._samples_rows = self._has_parts = False
        # Fresh memory is slow to touch, and some of that holds the GIL.
        self._rooms: list[Room] = []
        if isinstance(table, RankedTable):
            self.source = TableSource.over(table, len(targets))
            self._has_parts = not (self.keeps_costs or params.max_leaf_nodes)
            # A sample would flatter many categories, and mistake the limits of large leaves.
            self._samples_rows = (
                params.method == BINNED
                and len(class_starts) > 0  # among correlated columns, it costs a regressor accuracy
                and not self.keeps_costs
                and params.n_candidates > 2
                and self.source.max_categories <= FEW_CATEGORIES
                and params.min_samples_leaf <= _LEAF_FOR_SAMPLING
                and not params.min_weight_fraction_leaf
            )
        self.is_classifier = len(class_starts) > 0
        self.value_unit = 1.0 if self.is_classifier else power_of_two_near(np.abs(targets).max())
        self.targets = np.array(
            targets if self.is_classifier else targets / self.value_unit,
            np.uint32 if self.is_classifier else np.float64,
            order="C",
        )
        if params.criterion == ABSOLUTE_ERROR:
            self.ranks = distinct_ranks(self.targets)

    def grow_tree(
        self,
        weights: np.ndarray,
        rng: np.ndarray,
        columns: np.ndarray | None = None,
        counts: np.ndarray = _ONCE,
        n_threads: int | None = None,
    ) -> Tree:
        """A tree on the rows of positive weight, which must exist, and on some or all `columns`.

        `counts` multiplies the weights. With `n_threads`, a large tree grows in parts.
        """
        scaled, rows = np.empty(len(weights)), np.empty(len(weights), np.uint32)
        weights = read_only(weights, np.float64)
        n_rows, weight_unit, total_weight = _scale_weights(weights, counts, scaled, rows)
        del counts
        params, rows = self.params, rows[:n_rows]
        source, target = self._source(columns), self._target(scaled)
        split_target = self._cost_target(scaled) if self.keeps_costs else target
        search, limits = self._limits(total_weight)
        is_divided = self._has_parts and n_rows * params.n_candidates > _CELLS_FOR_PARTS
        room = None if n_threads and is_divided else self._take_room(source, target, len(weights))

        def grow_part(rows: np.ndarray, depth: int, rng: np.ndarray) -> GrowingTree:
            own = source._replace(order=source.order.copy()), self._target(scaled)
            return grow(
                *own, GrowingTree.of_root(rows), search, limits._replace(max_depth=depth), rng
            )

        if isinstance(source, TableSource):
            space = room.space if room else SplitWorkspace.allocate(source, target, n_rows)
            order_categories(source, target, rows, space, search, rng)
        if n_threads and is_divided:
            growing = grow_in_parts(grow_part, rows, params.max_depth, rng, n_threads)
        else:
            growing = grow(
                source, split_target, GrowingTree.of_root(rows), search, limits, rng, room
            )
        if isinstance(self.table, RankedTable) and self.table.X is not None:
            finish_thresholds(growing.nodes, self.table.X)

        def finished(has_costs: bool) -> tuple[Tree, np.ndarray]:
            splits, leaf_rows, places = finish(growing)
            tree = Tree(splits, target.leaves(leaf_rows, weight_unit, self.value_unit))
            if has_costs and isinstance(split_target, MeanTarget | MedianTarget):
                tree = with_costs(tree, split_target, leaf_rows, self.value_unit)
            return tree, places

        # The significance and MDL rules compare means, whatever the criterion.
        for is_wanted, rule, has_costs in (
            (params.max_p_value is not None, self._insignificant, False),
            (params.mdl_pruning, self._description_length, False),
            (params.ccp_alpha > 0, self._cost_complexity, True),
        ):
            if is_wanted:
                tree, places = finished(has_costs)
                growing.nodes["left"][places[tree.splits.is_split][rule(tree)]] = 0
        tree, _ = finished(has_costs=True)
        if room:
            self._rooms.append(room)
        return tree

    def _take_room(self, source: Any, target: Any, n_rows: int) -> Room:
        try:
            return self._rooms.pop()
        except IndexError:
            return Room.allocate(source, target, n_rows)

    def _limits(self, total_weight: float) -> tuple[SplitParams, GrowthLimits]:
        params = self.params
        # The tolerance lets a leaf of exactly the minimum weight pass despite rounding.
        min_weight = params.min_weight_fraction_leaf * total_weight * (1 - 1e-12)
        leaf = LeafLimits(params.min_samples_leaf, min_weight)
        min_gain = params.min_impurity_decrease * total_weight / self.value_unit
        min_gain /= 1.0 if params.is_linear else self.value_unit
        min_rows = max(params.min_samples_split, 2 * params.min_samples_leaf)
        return (
            SplitParams(
                params.method, params.n_candidates, leaf, params.signal_margin, self._samples_rows
            ),
            GrowthLimits(params.max_depth, params.max_leaf_nodes, min_rows, min_gain),
        )

    def _source(self, columns: np.ndarray | None) -> TableSource | SparseSource:
        if isinstance(self.table, SparseTable):
            return SparseSource.over(self.table, columns)
        return self.source.for_another_tree(columns)

    def _cost_target(self, weights: np.ndarray) -> MeanTarget | MedianTarget:
        numbers = NumberTarget(self.targets.astype(np.float64, copy=False), weights)
        n_columns = len(self.table.value_starts) - 1
        constraints = Constraints.of(self.params.monotonic_cst, len(weights), n_columns)
        if self.params.criterion == ABSOLUTE_ERROR:
            return MedianTarget.of(numbers, self.ranks, constraints)
        return MeanTarget(numbers, self.params.criterion, constraints)

    def _target(self, weights: np.ndarray) -> ClassTarget | NumberTarget:
        if not self.is_classifier:
            return NumberTarget(self.targets, weights)
        return ClassTarget.of(self.targets, weights, self.class_starts[-1], self.params.by_entropy)

    def _statistics(self, tree: Tree) -> NodeStatistics:
        return tree.statistics(self.class_starts, self.params.by_entropy)

    def _cost_complexity(self, tree: Tree) -> np.ndarray:
        return pruning.cost_complexity(tree.splits, self._statistics(tree), self.params.ccp_alpha)

    def _insignificant(self, tree: Tree) -> np.ndarray:
        statistics = tree.statistics(self.class_starts, self.is_classifier)
        test = pruning.class_p_values if self.is_classifier else pruning.number_p_values
        p_values = test(tree.splits, statistics, self.targets.shape[1])
        bits = self._choice_bits(tree, statistics)
        return pruning.insignificant(p_values, bits, self.params.max_p_value or 0.0)

    def _description_length(self, tree: Tree) -> np.ndarray:
        statistics = tree.statistics(self.class_starts, self.is_classifier)
        n_outputs = self.targets.shape[1]
        if self.is_classifier:
            leaf_bits = pruning.class_bits(statistics, n_outputs)
        else:
            leaf_bits = pruning.number_bits(tree.splits, statistics, n_outputs)
        test_bits = self._choice_bits(tree, statistics)
        return pruning.description_length(tree.splits, leaf_bits, test_bits)

    def _choice_bits(self, tree: Tree, statistics: NodeStatistics) -> np.ndarray:
        n_values, n_candidates = self.table.n_values, self.params.n_candidates
        return pruning.split_choice_bits(tree.splits, statistics, n_values, n_candidates)


@kernel
def _scale_weights(
    weights: np.ndarray, counts: np.ndarray, scaled: np.ndarray, rows: np.ndarray
) -> tuple[int, float, float]:
    """Write the weights times any counts, divided by a power of two, and the rows that have any.

    Returns the number of those rows, that divisor, and the sum of the scaled weights.
    """
    n_rows, most = 0, bits_of_float(2.0**-1022)
    for row in range(len(weights)):
        scaled[row] = weights[row] * counts[row] if len(counts) else weights[row]
        most = max(most, bits_of_float(scaled[row]))
    unit, total = float_of_bits(most >> 52 << 52), 0.0
    for row in range(len(weights)):
        rows[unsigned(n_rows)], weight = row, scaled[row] * (1 / unit)
        n_rows, total = n_rows + (scaled[row] > 0), total + weight
        scaled[row] = max(weight, _MIN_WEIGHT)
    return n_rows, unit, total
