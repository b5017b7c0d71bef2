"""Counts, values and impurities of all of a tree's nodes, worked out from its leaves on demand."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..ranks import starts_of
from .leaves import ClassLeaves, Tree
from .structure import Splits


@dataclass(frozen=True)
class NodeStatistics:
    """Impurities and gains are in units of `unit ** 2`, so that any target's squares fit."""

    n_rows: np.ndarray
    weights: np.ndarray
    values: np.ndarray  # (nodes, classes) shares, or (nodes, outputs) means
    impurities: np.ndarray
    gains: np.ndarray  # of each split: the fall in impurity, times its share of the root's weight
    unit: float


def node_statistics(tree: Tree, class_starts: np.ndarray, by_entropy: bool) -> NodeStatistics:
    splits, leaves = tree
    n_rows = sum_upwards(splits, leaves.n_rows.astype(np.int64))
    if isinstance(leaves, ClassLeaves):
        n_outputs, unit = len(class_starts) - 1, 1.0
        sums = np.zeros((len(leaves.n_rows), class_starts[-1]))
        sums[leaves.owners(), leaves.classes] = leaves.weights
        sums = sum_upwards(splits, sums)
        weights = sums[:, : class_starts[1]].sum(axis=1)
        values = spread = sums / weights[:, None]
        impurities = entropies(values) if by_entropy else (values * (1 - values)).sum(axis=1)
        impurities /= n_outputs
    else:
        n_outputs = leaves.means.shape[1]
        unit = power_of_two_near(max(np.abs(leaves.means).max(), leaves.deviations.max()))
        weights = sum_upwards(splits, leaves.weights)
        origin, leaf_shares = leaves.means[0] / unit, leaves.weights[:, None] / weights[0]
        spread = sum_upwards(splits, (leaves.means / unit - origin) * leaf_shares)
        spread /= weights[:, None] / weights[0]
        values = (origin + spread) * unit
        values[~splits.is_split] = leaves.means

    shares = weights / weights[0]
    if by_entropy:
        gains = np.maximum(fall_at_splits(splits, shares * impurities), 0.0)
    else:
        distances = np.square(spread[1::2] - spread[2::2]).sum(axis=1) / n_outputs
        gains = distances * shares[1::2] * (weights[2::2] / weights[splits.is_split])
    if not isinstance(leaves, ClassLeaves):
        within_leaves = shares[~splits.is_split] * np.square(leaves.deviations / unit)
        impurities = sum_upwards(splits, within_leaves, gains) / shares
    return NodeStatistics(n_rows, weights, values, impurities, gains, unit)


def entropies(shares: np.ndarray) -> np.ndarray:
    """Of each row, in bits."""
    return -(shares * np.log2(np.where(shares > 0, shares, 1.0))).sum(axis=1)


def power_of_two_near(size: float) -> float:
    """A unit that brings `size` into [1, 2) without rounding anything."""
    return math.ldexp(1.0, math.frexp(size)[1] - 1)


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
