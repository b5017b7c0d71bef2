"""Path-dependent TreeSHAP: exact Shapley values of a sum of trees, by Gauss-Legendre quadrature.

On the way to a leaf, let a column's tests pass the share `z` of the training rows, and let `o` be 1
if they pass the row too, else 0. If each column is known with probability `t`, the leaf is reached
with the product of the columns' factors `z + (o - z) t`. A column's Shapley value is the integral
over `t`, from 0 to 1, of what knowing it adds (Owen, 1972): that product times the column's
*slope*, `(o - z) / factor`. This is a polynomial, so a few quadrature points integrate it exactly,
and only positive numbers are multiplied and divided, which keeps deep trees accurate.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, read_only, unsigned
from ...._runtime.threads import checkpoint, run_all
from ...arrays import starts_of
from ..leaves import Votes
from ..structure import Splits
from .single_tree import goes_right

_NODES_PER_CALL = 200_000


class ShapTree(NamedTuple):
    """A tree with its nodes' cover, and its leaves' votes."""

    splits: Splits
    splits_before: np.ndarray  # of each node
    category_starts: np.ndarray
    shares: np.ndarray  # of each node: its part of its parent's weight
    votes: Votes
    vote_starts: np.ndarray
    first_total: int  # the range of the totals that it votes for
    end_total: int
    depth: int
    mean: np.ndarray  # of those totals

    @classmethod
    def of(cls, splits: Splits, votes: Votes, leaf_weights: np.ndarray) -> "ShapTree":
        weights = splits.subtree_sums(leaf_weights.astype(np.float64))
        shares = np.append(1.0, weights[1:] / np.repeat(weights[splits.is_split], 2))
        first, end = int(votes.columns.min()), int(votes.columns.max()) + 1
        chances = np.repeat(leaf_weights / weights[0], votes.sizes)
        return cls(
            splits,
            starts_of(splits.is_split),
            starts_of(splits.n_categories),
            shares,
            Votes(votes.sizes.astype(np.int32), votes.columns.astype(np.int32), votes.amounts),
            starts_of(votes.sizes),
            first,
            end,
            int(splits.depths()[-1]),
            np.bincount(votes.columns - first, chances * votes.amounts),
        )


class _Path(NamedTuple):
    """The path from the root to a node. Arrays are (depths,), or (depths, points)."""

    nodes: np.ndarray
    columns: np.ndarray  # tested on the way in
    earlier: np.ndarray  # the depth at which that column was last tested; 0 if never
    passed: np.ndarray  # its z so far
    follows: np.ndarray  # its o
    inverses: np.ndarray  # 1 / its factor; kept only while the row follows
    slopes: np.ndarray  # likewise
    products: np.ndarray  # of all the columns' factors
    sums: np.ndarray  # (depths, totals, points): of products times votes, over the leaves below
    last_tested: np.ndarray  # of each column
    points: np.ndarray
    weights: np.ndarray  # of the points

    @classmethod
    def through(cls, tree: ShapTree, n_columns: int) -> "_Path":
        points, weights = _gauss_points(min(tree.depth, n_columns) // 2 + 1)
        shape = tree.depth + 1, len(points)
        nodes, columns, earlier = np.zeros((3, shape[0]), np.int64)
        passed, follows = np.ones(shape[0]), np.ones(shape[0], bool)
        factors = np.ones(shape), np.zeros(shape), np.ones(shape)
        sums = np.zeros((shape[0], tree.end_total - tree.first_total, shape[1]))
        last_tested = np.zeros(n_columns, np.int64)
        return cls(
            nodes, columns, earlier, passed, follows, *factors, sums, last_tested, points, weights
        )


def shapley_values(
    trees: Sequence[ShapTree], X: np.ndarray, width: int, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The (rows, columns, width) SHAP values, and the (width,) expected totals."""
    X, values, means = read_only(X, np.float64), np.zeros((*X.shape, width)), np.zeros(width)
    for tree in trees:
        means[tree.first_total : tree.end_total] += tree.mean
    max_nodes = max(len(tree.shares) for tree in trees)
    step = max(1, min(_NODES_PER_CALL // max_nodes, -(-len(X) // n_threads)))

    def add_from(first: int) -> None:
        rows = slice(first, first + step)
        for tree in trees:
            checkpoint()
            if tree.depth:
                _add_tree(tree, X[rows], _Path.through(tree, X.shape[1]), values[rows])

    run_all(add_from, range(0, len(X), step), n_threads)
    return values, means


@functools.cache
def _gauss_points(n_points: int) -> tuple[np.ndarray, np.ndarray]:
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return (points + 1) / 2, weights / 2


@kernel
def _add_tree(tree: ShapTree, X: np.ndarray, path: _Path, values: np.ndarray) -> None:
    """Add one tree's SHAP values to (rows, columns, width) `values`, in a depth-first traversal.

    It needs no stack beyond the path, because left children have odd numbers.
    """
    for row in range(len(X)):
        depth, node = 1, 1
        while depth:
            _enter(tree, X[row], path, depth, node)
            if tree.splits.is_split[node]:
                depth, node = depth + 1, 2 * tree.splits_before[node] + 1
                continue
            _vote(tree, path, depth, node - tree.splits_before[node])
            _leave(tree, path, depth, values[row])
            while depth and path.nodes[depth] % 2 == 0:
                depth -= 1
                if depth:
                    _leave(tree, path, depth, values[row])
            node = path.nodes[depth] + 1


@inline
def _enter(tree: ShapTree, row: np.ndarray, path: _Path, depth: int, node: int) -> None:
    """Extend the path to `node`, replacing the factor of the column that its parent tests."""
    split, share = (node - 1) // 2, tree.shares[node]
    column = tree.splits.column[split]
    earlier = path.last_tested[column]
    passed = path.passed[earlier] * share
    follows = path.follows[earlier] and (node % 2 == 0) == goes_right(
        tree.splits, tree.category_starts, split, row[column]
    )
    path.nodes[depth], path.columns[depth], path.earlier[depth] = node, column, earlier
    path.passed[depth], path.follows[depth], path.last_tested[column] = passed, follows, depth
    here, above, before = unsigned(depth), unsigned(depth - 1), unsigned(earlier)
    for point in range(len(path.points)):
        chance, product = path.points[point], path.products[above, point]
        if follows:
            factor = passed + (1 - passed) * chance
            path.inverses[here, point] = inverse = 1 / factor
            path.slopes[here, point] = (1 - passed) * inverse
            product *= factor * path.inverses[before, point]
        elif path.follows[before]:
            product *= passed * (1 - chance) * path.inverses[before, point]
            path.slopes[here, point] = -1 / (1 - chance)
        else:
            product *= share
        path.products[here, point] = product


@inline
def _vote(tree: ShapTree, path: _Path, depth: int, leaf: int) -> None:
    here = unsigned(depth)
    for vote in range(tree.vote_starts[leaf], tree.vote_starts[leaf + 1]):
        total = unsigned(tree.votes.columns[vote] - tree.first_total)
        for point in range(len(path.points)):
            path.sums[here, total, point] += tree.votes.amounts[vote] * path.products[here, point]


@inline
def _leave(tree: ShapTree, path: _Path, depth: int, values: np.ndarray) -> None:
    """Credit the column with the change in its slope, and add the sums to the parent's."""
    here, above, before = unsigned(depth), unsigned(depth - 1), unsigned(path.earlier[depth])
    column = path.columns[depth]
    path.last_tested[column] = path.earlier[depth]
    for total in range(path.sums.shape[1]):
        credit = 0.0
        for point in range(len(path.points)):
            below = path.sums[here, total, point]
            change = path.slopes[here, point] - path.slopes[before, point]
            credit += below * (change * path.weights[point])
            path.sums[above, total, point] += below
            path.sums[here, total, point] = 0.0
        if path.follows[before]:  # once the row has left the path, the slope is constant
            values[column, tree.first_total + total] += credit
