"""Many trees as one set of narrow arrays, for saving; and back, with every index checked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import narrowed, require, starts_of, widened
from .leaves import ClassLeaves, NumberLeaves
from .structure import Splits


class NodeCosts(NamedTuple):
    """Of every node, under absolute error, Poisson deviance or monotonic constraints."""

    values: np.ndarray  # (nodes, outputs); of two classes, the second one's share
    spreads: np.ndarray  # the roots of the impurities, which always fit a float


class Tree(NamedTuple):
    splits: Splits
    leaves: ClassLeaves | NumberLeaves  # in the order of their nodes
    costs: NodeCosts | None = None


def join_trees(trees: Sequence[Tree]) -> dict[str, np.ndarray]:
    arrays = {"n_splits": narrowed(np.array([len(tree.splits.column) for tree in trees]))}
    for parts in zip(*trees, strict=True):
        if parts[0] is None:
            continue
        for name, pieces in zip(parts[0]._fields, zip(*parts, strict=True), strict=True):
            joined = np.concatenate(pieces)
            arrays[name] = np.packbits(joined) if joined.dtype == bool else narrowed(joined)
    return arrays


def separate_trees(
    arrays: dict[str, np.ndarray], n_levels: np.ndarray, class_starts: np.ndarray, n_outputs: int
) -> list[Tree]:
    """Raises ValueError unless these are whole trees over such columns and classes."""
    n_splits = widened(arrays["n_splits"], np.int32, (arrays["n_splits"].size,)).astype(np.int64)
    require(len(n_splits) > 0, "it has no trees")
    splits = _read_splits(arrays, n_splits, n_levels)
    n_leaves = int(n_splits.sum()) + len(n_splits)
    split_starts, leaf_starts = starts_of(n_splits), starts_of(n_splits + 1)
    split_cuts = [
        starts_of(2 * n_splits + 1),
        *[split_starts] * 4,
        starts_of(splits.n_levels)[split_starts],
    ]
    leaves: ClassLeaves | NumberLeaves
    if len(class_starts):
        leaves = _read_class_leaves(arrays, n_leaves, class_starts)
        leaf_cuts = [*[leaf_starts] * 2, *[starts_of(leaves.n_classes)[leaf_starts]] * 2]
    else:
        leaves, leaf_cuts = _read_number_leaves(arrays, n_leaves, n_outputs), [leaf_starts] * 4
    require((leaves.n_rows > 0).all(), "a leaf has no rows")
    require(
        ((leaves.weights > 0) & (leaves.weights < 1e290)).all(), "a leaf's weight is impossible"
    )
    parts = [_cut(splits, split_cuts), _cut(leaves, leaf_cuts)]
    if "spreads" in arrays:
        parts.append(_cut(_read_costs(arrays, len(splits.is_split), n_outputs), split_cuts[:1] * 2))
    return list(map(Tree, *parts))


def _cut(joined: Any, starts: list[np.ndarray]) -> list[Any]:
    pieces = [np.split(array, cuts[1:-1]) for array, cuts in zip(joined, starts, strict=True)]
    return list(map(type(joined), *pieces))


def _read_splits(
    arrays: dict[str, np.ndarray], n_splits: np.ndarray, n_levels: np.ndarray
) -> Splits:
    total = int(n_splits.sum())
    sizes = widened(arrays["n_levels"], np.int32, (total,))
    splits = Splits(
        _flags(arrays["is_split"], 2 * total + len(n_splits)),
        widened(arrays["column"], np.int32, (total,)),
        widened(arrays["threshold"], np.float64, (total,)),
        _flags(arrays["missing_left"], total),
        sizes,
        widened(arrays["levels"], np.int32, (int(sizes.sum()),)),
    )
    # Each node uses up one open place and a split opens two. A tree ends where none is left.
    balance = np.cumsum(np.where(splits.is_split, 1, -1))
    ends = np.flatnonzero(np.diff(np.minimum.accumulate(np.minimum(balance, 0)), prepend=0)) + 1
    require(np.array_equal(ends, np.cumsum(2 * n_splits + 1)), "its nodes do not form trees")
    require((splits.column < len(n_levels)).all(), "a split reads a column that is not there")
    require(not np.isnan(splits.threshold).any(), "a threshold is not a number")
    of_column = n_levels[splits.column]
    require(((sizes > 0) == (of_column > 0)).all(), "a split does not suit its column")
    require((splits.levels < np.repeat(of_column, sizes)).all(), "a split lists an unknown level")
    ordered = np.repeat(np.arange(total), sizes) << 32 | splits.levels
    require((np.diff(ordered) > 0).all(), "a split's levels are out of order")
    return splits


def _read_class_leaves(
    arrays: dict[str, np.ndarray], n_leaves: int, class_starts: np.ndarray
) -> ClassLeaves:
    n_classes = widened(arrays["n_classes"], np.int32, (n_leaves,))
    shape, n_outputs = (int(n_classes.sum()),), len(class_starts) - 1
    leaves = ClassLeaves(
        widened(arrays["n_rows"], np.int32, (n_leaves,)),
        n_classes,
        widened(arrays["classes"], np.int32, shape),
        widened(arrays["weights"], np.float64, shape),
    )
    require((leaves.classes < class_starts[-1]).all(), "a leaf holds an unknown class")
    require((n_classes >= n_outputs).all(), "a leaf lacks a class")
    if n_outputs > 1:
        n_votes = np.bincount(leaves.ballots(class_starts), minlength=n_leaves * n_outputs)
        require(n_votes.all(), "a leaf lacks a class")
    return leaves


def _read_number_leaves(
    arrays: dict[str, np.ndarray], n_leaves: int, n_outputs: int
) -> NumberLeaves:
    leaves = NumberLeaves(
        widened(arrays["n_rows"], np.int32, (n_leaves,)),
        widened(arrays["weights"], np.float64, (n_leaves,)),
        widened(arrays["means"], np.float64, (n_leaves, n_outputs)),
        widened(arrays["deviations"], np.float64, (n_leaves,)),
    )
    is_finite = np.isfinite(leaves.means).all() and np.isfinite(leaves.deviations).all()
    require(is_finite, "a leaf's value is not a number")
    return leaves


def _read_costs(arrays: dict[str, np.ndarray], n_nodes: int, n_outputs: int) -> NodeCosts:
    costs = NodeCosts(
        widened(arrays["values"], np.float64, (n_nodes, n_outputs)),
        widened(arrays["spreads"], np.float64, (n_nodes,)),
    )
    require(all(np.isfinite(part).all() for part in costs), "a node's value is not a number")
    return costs


def _flags(packed: np.ndarray, count: int) -> np.ndarray:
    return np.unpackbits(widened(packed, np.uint8, ((count + 7) // 8,)), count=count).view(bool)
