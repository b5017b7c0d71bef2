"""A fitted tree, and the saved form of many: concatenated arrays, checked when they are loaded."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..arrays import narrowed, power_of_two_near, require, starts_of, widened
from .leaves import ClassLeaves, Leaves, NodeStatistics, NumberLeaves
from .structure import Splits


class NodeCosts(NamedTuple):
    """Kept where nodes are no sums of leaves: absolute error, Poisson, monotonic constraints."""

    values: np.ndarray  # (nodes, outputs); with two classes, the share of the second
    spreads: np.ndarray  # (nodes,): square roots of the impurities, which might overflow


# The file format: the key of each field of a tree's parts.
_SAVED_KEYS: dict[type, tuple[str, ...]] = {
    Splits: ("is_split", "column", "threshold", "missing_left", "n_levels", "levels"),
    ClassLeaves: ("n_rows", "n_classes", "classes", "weights"),
    NumberLeaves: ("n_rows", "weights", "means", "deviations"),
    NodeCosts: ("values", "spreads"),
}


class Tree(NamedTuple):
    splits: Splits
    leaves: Leaves  # in the order of their nodes
    costs: NodeCosts | None = None

    def statistics(self, class_starts: np.ndarray, by_entropy: bool) -> NodeStatistics:
        """The counts, weights and impurities of all nodes, and the gains of all splits."""
        summed = self.leaves.statistics(self.splits, class_starts, by_entropy)
        if self.costs is None:
            return summed
        unit, shares = (
            power_of_two_near(self.costs.spreads.max()),
            summed.weights / summed.weights[0],
        )
        impurities = np.square(self.costs.spreads / unit)
        gains = np.maximum(self.splits.decreases(shares * impurities), 0.0)
        return replace(summed, impurities=impurities, gains=gains, unit=unit)

    def node_values(self, width: int) -> np.ndarray:
        """What each node would predict as a leaf: (nodes, width) values, or class weights."""
        means = None if self.costs is None else self.costs.values
        return self.leaves.node_values(self.splits, width, means)


def trees_to_state(trees: Sequence[Tree]) -> dict[str, np.ndarray]:
    """Each field concatenated over the trees, in the narrowest exact type; flags as bits."""
    state = {"n_splits": narrowed(np.array([len(tree.splits.column) for tree in trees]))}
    for parts in zip(*trees, strict=True):
        if parts[0] is None:
            continue
        for key, pieces in zip(_SAVED_KEYS[type(parts[0])], zip(*parts, strict=True), strict=True):
            joined = np.concatenate(pieces)
            state[key] = np.packbits(joined) if joined.dtype == bool else narrowed(joined)
    return state


def trees_from_state(
    state: dict[str, np.ndarray], n_categories: np.ndarray, class_starts: np.ndarray, n_outputs: int
) -> list[Tree]:
    """Undo `trees_to_state`. Raises ValueError unless every index is in range."""
    n_splits = widened(state["n_splits"], np.int32, (state["n_splits"].size,)).astype(np.int64)
    require(len(n_splits) > 0, "it has no trees")
    splits = _read_splits(state, n_splits, n_categories)
    n_leaves = int(n_splits.sum()) + len(n_splits)
    leaves = (
        ClassLeaves.from_state(state, n_leaves, class_starts)
        if len(class_starts)
        else NumberLeaves.from_state(state, n_leaves, n_outputs)
    )
    require((leaves.n_rows > 0).all(), "a leaf has no rows")
    is_possible = (leaves.weights > 0) & (leaves.weights < 1e290)
    require(is_possible.all(), "a leaf's weight is impossible")
    node_starts, split_starts = starts_of(2 * n_splits + 1), starts_of(n_splits)
    offsets = [node_starts, *[split_starts] * 4, starts_of(splits.n_categories)[split_starts]]
    parts = [_by_tree(splits, offsets), _by_tree(leaves, leaves.offsets(starts_of(n_splits + 1)))]
    if "spreads" in state:
        parts.append(
            _by_tree(_read_costs(state, len(splits.is_split), n_outputs), [node_starts] * 2)
        )
    return list(map(Tree, *parts))


def _by_tree(joined: Any, offsets: list[np.ndarray]) -> list[Any]:
    pieces = [
        [array[start:end] for start, end in pairwise(cuts.tolist())]
        for array, cuts in zip(joined, offsets, strict=True)
    ]
    return list(map(type(joined), *pieces))


def _read_splits(
    state: dict[str, np.ndarray], n_splits: np.ndarray, n_categories: np.ndarray
) -> Splits:
    total = int(n_splits.sum())
    sizes = widened(state["n_levels"], np.int32, (total,))
    splits = Splits(
        _flags(state["is_split"], 2 * total + len(n_splits)),
        widened(state["column"], np.int32, (total,)),
        widened(state["threshold"], np.float64, (total,)),
        _flags(state["missing_left"], total),
        sizes,
        widened(state["levels"], np.int32, (int(sizes.sum()),)),
    )
    # A split adds one unfilled child and a leaf removes one. A tree ends where none is left.
    balance = np.cumsum(np.where(splits.is_split, 1, -1))
    ends = np.flatnonzero(np.diff(np.minimum.accumulate(np.minimum(balance, 0)), prepend=0)) + 1
    require(np.array_equal(ends, np.cumsum(2 * n_splits + 1)), "its nodes do not form trees")
    require((splits.column < len(n_categories)).all(), "a split reads a column that is not there")
    require(not np.isnan(splits.threshold).any(), "a threshold is not a number")
    of_column = n_categories[splits.column]
    require(((sizes > 0) == (of_column > 0)).all(), "a split does not suit its column")
    require(
        (splits.categories < np.repeat(of_column, sizes)).all(), "a split lists an unknown category"
    )
    ordered = np.repeat(np.arange(total), sizes) << 32 | splits.categories
    require((np.diff(ordered) > 0).all(), "a split's categories are out of order")
    return splits


def _read_costs(state: dict[str, np.ndarray], n_nodes: int, n_outputs: int) -> NodeCosts:
    costs = NodeCosts(
        widened(state["values"], np.float64, (n_nodes, n_outputs)),
        widened(state["spreads"], np.float64, (n_nodes,)),
    )
    require(all(np.isfinite(part).all() for part in costs), "a node's value is not a number")
    return costs


def _flags(packed: np.ndarray, count: int) -> np.ndarray:
    return np.unpackbits(widened(packed, np.uint8, ((count + 7) // 8,)), count=count).view(bool)
