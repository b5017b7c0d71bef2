"""Counts, values and impurities of all of a tree's nodes, worked out from its leaves on demand."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import power_of_two_near, starts_of
from .leaves import ClassLeaves, NumberLeaves
from .structure import Splits
from .tree import NodeCosts, Tree

_CELLS_A_BLOCK = 1 << 21


@dataclass(frozen=True)
class NodeStatistics:
    """Impurities and gains are in units of `unit ** 2`, so that any target's squares fit."""

    n_rows: np.ndarray
    weights: np.ndarray
    impurities: np.ndarray
    gains: np.ndarray  # of each split: the fall in impurity, times its share of the root's weight
    unit: float
    n_classes: np.ndarray  # that are present; empty for a regression tree


def node_statistics(tree: Tree, class_starts: np.ndarray, by_entropy: bool) -> NodeStatistics:
    splits, leaves, costs = tree
    if isinstance(leaves, ClassLeaves):
        summed = _of_classes(splits, leaves, class_starts, by_entropy)
    else:
        summed = _of_numbers(splits, leaves)
    return summed if costs is None else _of_costs(splits, summed, costs)


def node_values(tree: Tree, n_classes: int) -> np.ndarray:
    """What each node would predict as a leaf: (nodes, outputs), or the weights of all classes."""
    splits, leaves, costs = tree
    if isinstance(leaves, ClassLeaves):
        sums = np.zeros((len(leaves.n_rows), n_classes))
        sums[leaves.owners(), leaves.classes] = leaves.weights
        sums = sum_upwards(splits, sums)
        if costs is None:
            return sums
        return (
            sums.sum(axis=1, keepdims=True)
            * np.hstack([1 - costs.values, costs.values])[:, :n_classes]
        )
    if costs is not None:
        return costs.values
    shares = (leaves.weights / leaves.weights.sum())[:, None]
    means = sum_upwards(splits, leaves.means * shares) / sum_upwards(splits, shares)
    means[~splits.is_split] = leaves.means
    return means


def _of_classes(
    splits: Splits, leaves: ClassLeaves, class_starts: np.ndarray, by_entropy: bool
) -> NodeStatistics:
    owners, n_outputs = leaves.owners(), len(class_starts) - 1
    weights = sum_upwards(splits, np.bincount(owners, leaves.weights) / n_outputs)
    impurities, n_classes = np.zeros((2, len(weights)))
    gains, step = np.zeros(len(splits.column)), max(1, _CELLS_A_BLOCK // len(weights))
    for first in range(0, class_starts[-1], step):  # all classes at once might not fit in memory
        held = (first <= leaves.classes) & (leaves.classes < first + step)
        sums = np.zeros((len(leaves.n_rows), min(step, class_starts[-1] - first)))
        sums[owners[held], leaves.classes[held] - first] = leaves.weights[held]
        shares = sum_upwards(splits, sums) / weights[:, None]
        each = -np.log2(np.where(shares > 0, shares, 1.0)) if by_entropy else 1 - shares
        impurities += (shares * each).sum(axis=1) / n_outputs
        n_classes += np.count_nonzero(shares, axis=1)
        gains += _squared_gains(splits, weights, shares) / n_outputs
    if by_entropy:
        gains = np.maximum(fall_at_splits(splits, weights / weights[0] * impurities), 0.0)
    n_rows = sum_upwards(splits, leaves.n_rows.astype(np.int64))
    return NodeStatistics(n_rows, weights, impurities, gains, 1.0, n_classes)


def _of_numbers(splits: Splits, leaves: NumberLeaves) -> NodeStatistics:
    unit = power_of_two_near(max(np.abs(leaves.means).max(), leaves.deviations.max()))
    weights = sum_upwards(splits, leaves.weights)
    shares = weights / weights[0]
    leaf_shares, centred = shares[~splits.is_split], leaves.means / unit - leaves.means[0] / unit
    means = sum_upwards(splits, centred * leaf_shares[:, None]) / shares[:, None]
    gains = _squared_gains(splits, weights, means) / means.shape[1]
    errors = sum_upwards(splits, leaf_shares * np.square(leaves.deviations / unit), gains)
    n_rows = sum_upwards(splits, leaves.n_rows.astype(np.int64))
    return NodeStatistics(n_rows, weights, errors / shares, gains, unit, np.empty(0))


def _of_costs(splits: Splits, summed: NodeStatistics, costs: NodeCosts) -> NodeStatistics:
    unit = power_of_two_near(costs.spreads.max())
    impurities, shares = np.square(costs.spreads / unit), summed.weights / summed.weights[0]
    gains = np.maximum(fall_at_splits(splits, shares * impurities), 0.0)
    return replace(summed, impurities=impurities, gains=gains, unit=unit)


def _squared_gains(splits: Splits, weights: np.ndarray, means: np.ndarray) -> np.ndarray:
    distances = np.square(means[1::2] - means[2::2]).sum(axis=1)
    return distances * (weights[1::2] / weights[0]) * (weights[2::2] / weights[splits.is_split])


def fall_at_splits(splits: Splits, of_nodes: np.ndarray) -> np.ndarray:
    """Each split's amount less those of its children."""
    return of_nodes[splits.is_split] - of_nodes[1::2] - of_nodes[2::2]


def sum_upwards(
    splits: Splits, of_leaves: np.ndarray, of_splits: np.ndarray | None = None
) -> np.ndarray:
    """For each node, the sum over the leaves, and the splits, at and below it."""
    sums = np.zeros((len(splits.is_split), *of_leaves.shape[1:]), of_leaves.dtype)
    sums[~splits.is_split] = of_leaves
    if of_splits is not None:
        sums[splits.is_split] = of_splits
    for parents, lefts, rights in levels_upwards(splits):
        sums[parents] += sums[lefts] + sums[rights]
    return sums


def levels_upwards(splits: Splits) -> Iterator[tuple[np.ndarray, slice, slice]]:
    """The nodes of each level's splits and of their left and right children, deepest first."""
    nodes = np.flatnonzero(splits.is_split)
    starts = starts_of(np.bincount(splits.depths()[nodes]))
    for first, end in zip(starts[-2::-1], starts[:0:-1], strict=True):
        lefts, rights = (slice(2 * first + side, 2 * end + 1, 2) for side in (1, 2))
        yield nodes[first:end], lefts, rights
