"""The `NodeCosts` of trees with absolute error, Poisson deviance or monotonic constraints."""

import numpy as np

from ...._runtime.kernels import inline, kernel
from ..split.criterion import ABSOLUTE_ERROR, ENTROPY, GINI, POISSON
from ..split.mean_target import MeanTarget, mean_of
from ..split.median_target import MedianTarget, measure
from ..structure import LeafRows, Splits
from ..tree import NodeCosts, Tree


def with_costs(
    tree: Tree, target: MeanTarget | MedianTarget, leaf_rows: LeafRows, value_unit: float
) -> Tree:
    """The tree with the values and impurities of all nodes, clipped to meet any constraints."""
    splits, n_nodes = tree.splits, len(tree.splits.is_split)
    costs = NodeCosts(np.empty((n_nodes, target.numbers.values.shape[1])), np.empty(n_nodes))
    if isinstance(target, MeanTarget):
        _sum_nodes(target, splits, leaf_rows, np.empty(n_nodes), costs)
    else:
        _measure_nodes(target, _rows_of_nodes(splits, leaf_rows), costs)
    if target.constraints.signs.any():
        _clip(splits, target.constraints.signs, costs.values, np.empty((n_nodes, 2)))
    is_linear = target.criterion in (POISSON, ABSOLUTE_ERROR)
    spreads = np.sqrt(costs.spreads) * (np.sqrt(value_unit) if is_linear else value_unit)
    costs = NodeCosts(costs.values * value_unit, spreads)
    return Tree(splits, tree.leaves.with_means(costs.values[~splits.is_split]), costs)


def _rows_of_nodes(splits: Splits, leaf_rows: LeafRows) -> LeafRows:
    starts, ends = np.empty((2, len(splits.is_split)), np.uint32)
    starts[~splits.is_split], ends[~splits.is_split] = leaf_rows.starts, leaf_rows.ends
    for parents, lefts, rights in splits.bottom_up():
        starts[parents], ends[parents] = starts[lefts], ends[rights]
    return LeafRows(leaf_rows.rows, starts, ends)


@kernel
def _measure_nodes(target: MedianTarget, nodes: LeafRows, costs: NodeCosts) -> None:
    """Write each node's weighted median, and its impurity in place of the spread."""
    for node in range(len(nodes.starts)):
        rows = nodes.rows[nodes.starts[node] : nodes.ends[node]]
        weight = 0.0
        for row in rows:
            weight += target.numbers.weights[row]
        error = measure(target, rows, costs.values[node])
        costs.spreads[node] = max(error / weight / costs.values.shape[1], 0.0)


@kernel
def _sum_nodes(
    target: MeanTarget, splits: Splits, leaf_rows: LeafRows, weights: np.ndarray, costs: NodeCosts
) -> None:
    """Write each node's weight and mean, and its impurity in place of the spread, bottom up.

    Every loss here is a Bregman divergence. So a split's impurity is the mean of its children's,
    plus the mean loss of predicting their means by its own.
    """
    numbers, (means, impurities), split = target.numbers, costs, len(splits.column)
    for node in range(len(splits.is_split) - 1, -1, -1):
        split -= splits.is_split[node]
        left, right, loss = 2 * split + 1, 2 * split + 2, 0.0
        for output in range(means.shape[1]):
            if splits.is_split[node]:
                weight = weights[left] + weights[right]
                mean = weights[left] / weight * means[left, output]
                mean += weights[right] / weight * means[right, output]
                for child in range(left, right + 1):
                    between = _loss(target.criterion, means[child, output], mean)
                    loss += weights[child] * (impurities[child] + between)
            else:
                rows = leaf_rows.rows[leaf_rows.starts[node - split] : leaf_rows.ends[node - split]]
                mean, weight = mean_of(numbers, rows, output)
                for row in rows:
                    value = numbers.values[row, output]
                    loss += numbers.weights[row] * _loss(target.criterion, value, mean)
            means[node, output], weights[node] = mean, weight
        impurities[node] = max(loss / weights[node] / means.shape[1], 0.0)


@inline
def _loss(criterion: int, value: float, mean: float) -> float:
    if criterion == POISSON:
        return _log_ratio(value, mean) + (mean - value)
    if criterion == ENTROPY:
        return (_log_ratio(value, mean) + _log_ratio(1 - value, 1 - mean)) / np.log(2.0)
    return (value - mean) * (value - mean) * (2 if criterion == GINI else 1)


@inline
def _log_ratio(value: float, mean: float) -> float:
    """`value * log(value / mean)`. A mean is 0 beside a value above 0 only by rounding."""
    if value == mean or min(value, mean) < 1e-300:
        return 0.0
    return value * np.log(value / mean)


@kernel
def _clip(splits: Splits, signs: np.ndarray, values: np.ndarray, bounds: np.ndarray) -> None:
    """Clip the (nodes, 1) values top down, to the bounds that constrained ancestors set."""
    bounds[0, 0], bounds[0, 1], split = -np.inf, np.inf, 0
    for node in range(len(values)):
        least, most = bounds[node, 0], bounds[node, 1]
        values[node, 0] = min(max(values[node, 0], least), most)
        if splits.is_split[node]:
            left, right, sign = 2 * split + 1, 2 * split + 2, signs[splits.column[split]]
            middle = min(max(values[left, 0] / 2 + values[right, 0] / 2, least), most)
            bounds[left, 0] = middle if sign < 0 else least
            bounds[left, 1] = middle if sign > 0 else most
            bounds[right, 0] = middle if sign > 0 else least
            bounds[right, 1] = middle if sign < 0 else most
            split += 1
