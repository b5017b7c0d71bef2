"""The values and impurities of all nodes, for trees whose leaves do not add up to them."""

import numpy as np

from ...._runtime.kernels import kernel
from ..leaves import ClassLeaves
from ..split.cost_target import POISSON, CostTarget, measure, order_by_value
from ..statistics import NodeStatistics, levels_upwards, node_values
from ..structure import LeafRows, Splits
from ..tree import NodeCosts, Tree


def measured_costs(
    splits: Splits, target: CostTarget, leaf_rows: LeafRows, value_unit: float
) -> NodeCosts:
    """Under absolute error or Poisson deviance."""
    starts, ends = np.empty((2, len(splits.is_split)), np.uint32)
    starts[~splits.is_split], ends[~splits.is_split] = leaf_rows.starts, leaf_rows.ends
    for parents, lefts, rights in levels_upwards(splits):
        starts[parents], ends[parents] = starts[lefts], ends[rights]
    costs = NodeCosts(np.empty((len(starts), target.ranks.shape[1])), np.empty(len(starts)))
    _measure_nodes(target, LeafRows(leaf_rows.rows, starts, ends), costs)
    return NodeCosts(costs.values * value_unit, costs.spreads * np.sqrt(value_unit))


def summed_costs(tree: Tree, statistics: NodeStatistics) -> NodeCosts:
    values = node_values(tree, 2)
    if isinstance(tree.leaves, ClassLeaves):
        values = values[:, 1:] / values.sum(axis=1, keepdims=True)
    return NodeCosts(values, np.sqrt(statistics.impurities) * statistics.unit)


def with_costs(tree: Tree, costs: NodeCosts, signs: np.ndarray | None) -> Tree:
    """The tree with leaves that predict their nodes' values, once those are made monotonic."""
    splits, leaves, _ = tree
    if signs is not None:
        costs = costs._replace(values=_monotonic(splits, costs.values[:, 0], signs)[:, None])
    values = costs.values[~splits.is_split]
    if not isinstance(leaves, ClassLeaves):
        return Tree(splits, leaves._replace(means=values), costs)
    # In 24 and 29 bits the products are exact, so leaves of one share predict the very same.
    digits, exponents = np.frexp(np.bincount(leaves.owners(), leaves.weights))
    shares = np.round(values * 2.0**29) / 2.0**29
    weights = np.ldexp(digits.astype(np.float32), exponents, dtype=np.float64)[:, None]
    weights = weights * np.hstack([1 - shares, shares])
    n_classes = np.count_nonzero(weights, axis=1).astype(np.int32)
    classes = np.nonzero(weights)[1].astype(np.int32)
    return Tree(splits, ClassLeaves(leaves.n_rows, n_classes, classes, weights[weights > 0]), costs)


def _monotonic(splits: Splits, values: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """The nodes' values, each clipped to the bounds that the splits above it set."""
    bounds, sign_of = np.tile([-np.inf, np.inf], (len(values), 1)), np.zeros(len(values))
    sign_of[splits.is_split] = signs[splits.column]
    for parents, lefts, rights in reversed(list(levels_upwards(splits))):
        middles = np.clip(values[lefts] / 2 + values[rights] / 2, *bounds[parents].T)
        for side, direction in (lefts, sign_of[parents]), (rights, -sign_of[parents]):
            bounds[side, 0] = np.where(direction < 0, middles, bounds[parents, 0])
            bounds[side, 1] = np.where(direction > 0, middles, bounds[parents, 1])
    return np.clip(values, *bounds.T)


@kernel
def _measure_nodes(target: CostTarget, nodes: LeafRows, costs: NodeCosts) -> None:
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
