"""The `NodeCosts` of trees with absolute error, Poisson deviance or monotonic constraints."""

import numpy as np

from ...._runtime.kernels import kernel
from ..leaves import NodeStatistics
from ..split.cost_target import POISSON, CostTarget, measure, order_by_value
from ..structure import LeafRows, Splits
from ..tree import NodeCosts, Tree


def measured_costs(
    splits: Splits, target: CostTarget, leaf_rows: LeafRows, value_unit: float
) -> NodeCosts:
    """The values and impurities of all nodes, under absolute error or Poisson deviance."""
    starts, ends = np.empty((2, len(splits.is_split)), np.uint32)
    starts[~splits.is_split], ends[~splits.is_split] = leaf_rows.starts, leaf_rows.ends
    for parents, lefts, rights in splits.bottom_up():
        starts[parents], ends[parents] = starts[lefts], ends[rights]
    costs = NodeCosts(np.empty((len(starts), target.ranks.shape[1])), np.empty(len(starts)))
    _measure_nodes(target, LeafRows(leaf_rows.rows, starts, ends), costs)
    return NodeCosts(costs.values * value_unit, costs.spreads * np.sqrt(value_unit))


def summed_costs(tree: Tree, statistics: NodeStatistics) -> NodeCosts:
    """The means and impurities of all nodes, under squared error, Gini impurity or entropy."""
    spreads = np.sqrt(statistics.impurities) * statistics.unit
    return NodeCosts(tree.leaves.node_means(tree.splits), spreads)


def with_costs(tree: Tree, costs: NodeCosts, monotonic_cst: np.ndarray | None) -> Tree:
    """The tree with leaves that predict their nodes' values, clipped to meet any constraints."""
    splits, leaves, _ = tree
    if monotonic_cst is not None:
        costs = costs._replace(
            values=_monotonic(splits, costs.values[:, 0], monotonic_cst)[:, None]
        )
    return Tree(splits, leaves.with_means(costs.values[~splits.is_split]), costs)


def _monotonic(splits: Splits, values: np.ndarray, monotonic_cst: np.ndarray) -> np.ndarray:
    """The nodes' values, clipped top down to the bounds that constrained ancestors set."""
    bounds, sign_of = np.tile([-np.inf, np.inf], (len(values), 1)), np.zeros(len(values))
    sign_of[splits.is_split] = monotonic_cst[splits.column]
    for parents, lefts, rights in reversed(list(splits.bottom_up())):
        middles = np.clip(values[lefts] / 2 + values[rights] / 2, *bounds[parents].T)
        for side, direction in (lefts, sign_of[parents]), (rights, -sign_of[parents]):
            bounds[side, 0] = np.where(direction < 0, middles, bounds[parents, 0])
            bounds[side, 1] = np.where(direction > 0, middles, bounds[parents, 1])
    return np.clip(values, *bounds.T)


@kernel
def _measure_nodes(target: CostTarget, nodes: LeafRows, costs: NodeCosts) -> None:
    """Write each node's weighted median or mean, and the square root of its mean loss."""
    values, weights = target.numbers
    for node in range(len(nodes.starts)):
        rows = nodes.rows[nodes.starts[node] : nodes.ends[node]]
        order_by_value(target, rows)
        total = weight = 0.0
        for output in range(values.shape[1]):
            cost, costs.values[node, output] = measure(target, rows, output)
            total += cost if cost < np.inf else 0.0  # counts that are all 0
            for row in rows:
                weight += weights[row]
                if target.criterion == POISSON and values[row, output] > 0:
                    total += weights[row] * values[row, output] * np.log(values[row, output])
        costs.spreads[node] = np.sqrt(max(total / weight, 0.0))
