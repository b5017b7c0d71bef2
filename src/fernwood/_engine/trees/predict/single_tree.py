"""Traversing one tree without packing it: leaves, decision paths and partial dependence."""

import numpy as np

from ...._runtime.kernels import inline, kernel, unsigned
from ...arrays import starts_of
from ..structure import Splits
from .descent import contains


def leaves_of(splits: Splits, columns: np.ndarray) -> np.ndarray:
    """The leaf index of each row of (columns, rows) data. For many trees, use a `Predictor`."""
    leaves = np.empty(columns.shape[1], np.int64)
    if len(splits.column) == 1 and not len(splits.categories):
        _compare(columns[splits.column[0]], splits.threshold[0], splits.missing_left[0], leaves)
    else:
        _walk(splits, starts_of(splits.is_split), starts_of(splits.n_categories), columns, leaves)
    return leaves


@kernel
def _compare(values: np.ndarray, threshold: float, missing_left: bool, sides: np.ndarray) -> None:
    """A stump's traversal, which vectorises: write 1 for each row that goes right."""
    for row in range(len(values)):
        sides[row] = is_above(values[row], threshold, missing_left)


@inline
def is_above(value: float, threshold: float, missing_left: bool) -> bool:
    return (value > threshold) | ((value != value) & (not missing_left))


@kernel
def _walk(
    splits: Splits,
    splits_before: np.ndarray,
    category_starts: np.ndarray,
    columns: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """Plain root-to-leaf traversal. `splits_before` is the prefix sum of `is_split`."""
    for row in range(len(leaves)):
        node = 0
        while splits.is_split[unsigned(node)]:
            split = unsigned(splits_before[unsigned(node)])
            side = goes_right(splits, category_starts, split, columns[splits.column[split], row])
            node = 2 * splits_before[unsigned(node)] + 1 + side
        leaves[row] = node - splits_before[unsigned(node)]


@inline
def goes_right(splits: Splits, category_starts: np.ndarray, split: int, value: float) -> bool:
    """Where a split sends a value. `category_starts` is the prefix sum of `n_categories`."""
    if not splits.n_categories[split]:
        return is_above(value, splits.threshold[split], splits.missing_left[split])
    start, category = category_starts[split], int(value) if value == value else -1
    is_listed = contains(splits.categories, start, start + splits.n_categories[split], category)
    return is_listed == splits.missing_left[split]


def paths_to(splits: Splits, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The paths from the root to each of `nodes`, as the indices and `indptr` of a CSR matrix."""
    starts, split_nodes = starts_of(splits.depths()[nodes] + 1), np.flatnonzero(splits.is_split)
    paths, places = np.empty(starts[-1], np.int64), starts[1:] - 1
    while len(nodes):
        paths[places] = nodes
        nodes, places = split_nodes[(nodes[nodes > 0] - 1) // 2], places[nodes > 0] - 1
    return paths, starts


def partial_dependence(
    splits: Splits, weights: np.ndarray, values: np.ndarray, grid: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Friedman's weighted traversal: the mean of (nodes,) `values` for each row of `grid`.

    `grid` is (points, len(columns)). At a split of any other column a row goes both ways, in
    proportion to the (nodes,) training `weights`.
    """
    places = np.full(max(splits.column.max(initial=0), columns.max()) + 1, -1)
    places[columns] = np.arange(len(columns))
    means, nodes = np.zeros(len(grid)), (weights, values, np.empty(len(weights)))
    _average(splits, starts_of(splits.n_categories), nodes, places[splits.column], grid, means)
    return means


@kernel
def _average(
    splits: Splits,
    category_starts: np.ndarray,
    nodes: tuple[np.ndarray, np.ndarray, np.ndarray],
    places: np.ndarray,
    grid: np.ndarray,
    means: np.ndarray,
) -> None:
    """One pass over the nodes for each point. `places` is each split's column in `grid`, or -1."""
    weights, values, shares = nodes
    for row in range(len(grid)):
        split, shares[0] = 0, 1.0
        for node in range(len(weights)):
            if not splits.is_split[node]:
                means[row] += shares[node] * values[node]
                continue
            right = weights[2 * split + 2] / weights[node]
            if places[split] >= 0:
                right = 1.0 * goes_right(splits, category_starts, split, grid[row, places[split]])
            shares[2 * split + 1] = shares[node] * (1 - right)
            shares[2 * split + 2] = shares[node] * right
            split += 1
