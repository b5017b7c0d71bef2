"""Going down one tree as it is kept, without packing it."""

import numpy as np

from ...._runtime.kernels import inline, kernel, unsigned
from ...arrays import starts_of
from ..structure import Splits
from .traversal import contains


def leaves_of(splits: Splits, columns: np.ndarray) -> np.ndarray:
    """The leaf of each row in one tree. Many trees are quicker with a `Predictor`."""
    leaves = np.empty(columns.shape[1], np.int64)
    if len(splits.column) == 1 and not len(splits.categories):
        _compare(columns[splits.column[0]], splits.threshold[0], splits.missing_left[0], leaves)
    else:
        _walk(splits, starts_of(splits.is_split), starts_of(splits.n_categories), columns, leaves)
    return leaves


@kernel
def _compare(values: np.ndarray, threshold: float, missing_left: bool, sides: np.ndarray) -> None:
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
    for row in range(len(leaves)):
        node = 0
        while splits.is_split[unsigned(node)]:
            split = unsigned(splits_before[unsigned(node)])
            side = goes_right(splits, category_starts, split, columns[splits.column[split], row])
            node = 2 * splits_before[unsigned(node)] + 1 + side
        leaves[row] = node - splits_before[unsigned(node)]


@inline
def goes_right(splits: Splits, category_starts: np.ndarray, split: int, value: float) -> bool:
    if not splits.n_categories[split]:
        return is_above(value, splits.threshold[split], splits.missing_left[split])
    start, category = category_starts[split], int(value) if value == value else -1
    is_listed = contains(splits.categories, start, start + splits.n_categories[split], category)
    return is_listed == splits.missing_left[split]


def paths_to(splits: Splits, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes from the root to each of `nodes`, end to end; and where each path starts."""
    starts, split_nodes = starts_of(splits.depths()[nodes] + 1), np.flatnonzero(splits.is_split)
    paths, places = np.empty(starts[-1], np.int64), starts[1:] - 1
    while len(nodes):
        paths[places] = nodes
        nodes, places = split_nodes[(nodes[nodes > 0] - 1) // 2], places[nodes > 0] - 1
    return paths, starts


def partial_dependence(
    splits: Splits, weights: np.ndarray, values: np.ndarray, grid: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """The mean of the nodes' `values` for each row of `grid`, which sets `columns`.

    At a split of any other column the row goes both ways, by the nodes' training `weights`.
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
