"""Path-dependent TreeSHAP: exact Shapley values of a sum of trees, by Gauss-Legendre quadrature.

On the way to a leaf, let a column's tests pass the share `z` of the training rows, and let `o` be 1
if they pass the row too, else 0. If each column is known with probability `t`, the leaf is reached
with the product of the columns' factors `z + (o - z) t`. A column's Shapley value is the integral
over `t`, from 0 to 1, of what knowing it adds (Owen, 1972): that product times the column's
*slope*, `(o - z) / factor`. This is a polynomial, so a few quadrature points integrate it exactly,
and only positive numbers are multiplied and divided, which keeps deep trees accurate.

Every row visits every node, so a group of rows makes the one traversal together, as vectors.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, unsigned
from ...._runtime.threads import checkpoint, run_all
from ...._runtime.vectors import load, repeat, select, store
from ...arrays import MOST_CELLS
from ..leaves import Votes
from ..structure import Splits
from .single_tree import goes_right, is_above

_LANES, _MAX_GROUP = 8, 64
_VISITS_PER_CALL = 4_000_000


class ShapTree(NamedTuple):
    """A tree with its nodes' cover, and its leaves' votes."""

    splits: Splits
    splits_before: np.ndarray  # of each node
    category_starts: np.ndarray
    earlier: np.ndarray  # of each split: the depth just below its column's last test; 0 if none
    shares: np.ndarray  # of each node: its part of its parent's weight
    votes: Votes
    vote_starts: np.ndarray
    first_total: int  # of those that it votes for
    mean: np.ndarray  # of the totals from there on
    depth: int
    n_points: int

    @classmethod
    def of(cls, splits: Splits, votes: Votes, leaf_weights: np.ndarray) -> "ShapTree":
        """In one kernel, since a booster may have many thousands of trees of a few nodes."""
        n_nodes, n_splits = len(splits.is_split), len(splits.column)
        votes = Votes(votes.sizes.astype(np.int32), votes.columns.astype(np.int32), votes.amounts)
        first, last = int(votes.columns.min()), int(votes.columns.max())
        tree = cls(
            splits,
            np.zeros(n_nodes + 1, np.int64),
            np.zeros(n_splits + 1, np.int64),
            np.zeros(n_splits, np.int32),
            np.empty(n_nodes),
            votes,
            np.zeros(n_splits + 2, np.int64),
            first,
            np.zeros(last - first + 1),
            0,
            0,
        )
        scratch = np.zeros((3, n_nodes), np.int64)
        depth, n_tested = _fill(tree, leaf_weights.astype(np.float64), scratch)
        return cls(*tree[:-2], depth, (n_tested + 1) // 2)


class _Path(NamedTuple):
    """The path from the root to a node. Arrays begin with an axis of depths."""

    nodes: np.ndarray
    passed: np.ndarray  # the z, so far, of the column that is tested on the way in
    follows: np.ndarray  # (depths, rows): its o
    sides: np.ndarray  # (depths, rows): 1 if that test sends the row right
    factors: np.ndarray  # (depths, 6, points): see _INVERSE
    products: np.ndarray  # (depths, points * rows): of all the columns' factors
    first_slots: np.ndarray  # in `_Sums`

    @classmethod
    def allocate(cls, depth: int, n_points: int, group: int) -> "_Path":
        nodes, first_slots = np.zeros((2, depth + 1), np.int64)
        follows, sides = np.ones((2, depth + 1, group))
        factors = np.zeros((depth + 1, 6, n_points + _LANES))
        factors[0, _INVERSE] = 1.0
        products = np.ones((depth + 1, n_points * group))
        return cls(nodes, np.ones(depth + 1), follows, sides, factors, products, first_slots)


# What no row changes, at each point: 1 / the factor, and the slope, of a row that follows; then the
# change in the product and the weighted change in the slope, if a row follows, or leaves just here.
_INVERSE, _SLOPE, _TIMES_FOLLOWING, _TIMES_LEAVING, _PLUS_FOLLOWING, _PLUS_LEAVING = range(6)


class _Sums(NamedTuple):
    """A stack of sums of products times votes, over the leaves below each node of the path.

    A node has a slot only for the totals that those leaves vote for: low down, few of the classes.
    """

    sums: np.ndarray  # (slots, points * rows)
    totals: np.ndarray  # of each slot
    older: np.ndarray  # of each slot: the one before it of the same total; -1 if none
    newest: np.ndarray  # of each total: its last slot; -1 if none

    @classmethod
    def allocate(cls, n_slots: int, size: int, width: int) -> "_Sums":
        totals, older = np.empty((2, n_slots), np.int64)
        return cls(np.empty((n_slots, size)), totals, older, np.full(width, -1))


def expected_totals(trees: Sequence[ShapTree], width: int) -> np.ndarray:
    """The (width,) totals to which a row's SHAP values are added."""
    means = np.zeros(width)
    for tree in trees:
        means[tree.first_total : tree.first_total + len(tree.mean)] += tree.mean
    return means


def shapley_values(
    trees: Sequence[ShapTree], X: np.ndarray, width: int, n_threads: int
) -> np.ndarray:
    """The (rows, columns, width) SHAP values."""
    values = np.empty((*X.shape, width))
    depth, n_points = max(tree.depth for tree in trees), max(tree.n_points for tree in trees)
    n_slots = max(min(len(one.votes.columns), (one.depth + 1) * len(one.mean)) for one in trees)
    most_rows = min(
        _VISITS_PER_CALL // max(len(tree.shares) for tree in trees),
        MOST_CELLS // (X.shape[1] * width),
        -(-len(X) // n_threads),
    )
    n_vectors = min(-(-most_rows // _LANES), MOST_CELLS // (n_slots * n_points * _LANES))
    group = min(max(n_vectors, 1) * _LANES, _MAX_GROUP)
    step = max(-(-most_rows // group), 1) * group

    def explain_from(first: int) -> None:
        rows = X[first : first + step]
        shape = -(-len(rows) // group), group, X.shape[1]
        grouped = np.ascontiguousarray(np.resize(rows, shape).swapaxes(1, 2), np.float64)
        found = np.zeros((len(grouped), X.shape[1], width, group))
        path = _Path.allocate(depth, n_points, group)
        sums = _Sums.allocate(n_slots, n_points * group, width)
        for tree in trees:
            checkpoint()
            if tree.depth:
                _add_tree(tree, grouped, _quadrature(tree.n_points), path, sums, found)
        by_row = np.moveaxis(found, 3, 1).reshape(-1, *values.shape[1:])
        values[first : first + step] = by_row[: len(rows)]

    run_all(explain_from, range(0, len(X), step), n_threads)
    return values


@functools.cache
def _quadrature(n_points: int) -> np.ndarray:
    """The points, their weights, and the slope of a row that has left; padded to whole vectors."""
    points, weights = np.polynomial.legendre.leggauss(n_points)
    rule = np.array([(points + 1) / 2, weights / 2, -2 / (1 - points)])
    return np.pad(rule, [(0, 0), (0, -n_points % _LANES)])


@kernel
def _fill(tree: ShapTree, leaf_weights: np.ndarray, scratch: np.ndarray) -> tuple[int, int]:
    """Fill its arrays. Returns its depth, and the most distinct columns on a path."""
    splits, votes, before, weights = tree.splits, tree.votes, tree.splits_before, tree.shares
    nodes, depths, n_tested = scratch[0], scratch[1], scratch[2]  # of splits, nodes and splits
    n_nodes, most_tested = len(weights), 1
    for node in range(n_nodes):
        split = before[node]
        before[node + 1] = split + splits.is_split[node]
        if splits.is_split[node]:
            nodes[split] = node
            depths[2 * split + 1] = depths[2 * split + 2] = depths[node] + 1
    for split in range(len(splits.column)):
        tree.category_starts[split + 1] = tree.category_starts[split] + splits.n_categories[split]
        above = split
        while above and not tree.earlier[split]:
            below, above = nodes[above], (nodes[above] - 1) // 2
            if splits.column[above] == splits.column[split]:
                tree.earlier[split] = depths[below]
        n_above = n_tested[(nodes[split] - 1) // 2] if split else 0
        n_tested[split] = n_above + (tree.earlier[split] == 0)
        most_tested = max(most_tested, n_tested[split])

    for node in range(n_nodes - 1, -1, -1):
        if splits.is_split[node]:
            weights[node] = weights[2 * before[node] + 1] + weights[2 * before[node] + 2]
        else:
            weights[node] = leaf_weights[node - before[node]]
    for leaf in range(len(leaf_weights)):
        tree.vote_starts[leaf + 1] = tree.vote_starts[leaf] + votes.sizes[leaf]
        chance = leaf_weights[leaf] / weights[0]
        for vote in range(tree.vote_starts[leaf], tree.vote_starts[leaf + 1]):
            tree.mean[votes.columns[vote] - tree.first_total] += chance * votes.amounts[vote]
    for node in range(n_nodes - 1, 0, -1):  # weights become shares, children before parents
        weights[node] /= weights[nodes[(node - 1) // 2]]
    weights[0] = 1.0
    return depths[n_nodes - 1], most_tested


@kernel
def _add_tree(
    tree: ShapTree, X: np.ndarray, rule: np.ndarray, path: _Path, sums: _Sums, values: np.ndarray
) -> None:
    """Add one tree's SHAP values, in a depth-first traversal for each group of rows.

    `X` is (groups, columns, rows), and `values` (groups, columns, width, rows). The traversal needs
    no stack beyond the path, because left children have odd numbers.
    """
    for group in range(len(X)):
        depth, node, n_slots = 1, 1, 0
        while depth:
            path.nodes[depth], path.first_slots[depth] = node, n_slots
            if node % 2:
                _test(tree, (node - 1) // 2, X[group], path.sides[depth])
            _enter(tree, rule, path, depth)
            if tree.splits.is_split[node]:
                depth, node = depth + 1, 2 * tree.splits_before[node] + 1
                continue
            n_slots = _vote(tree, path, depth, sums)
            while depth:
                _credit(tree, path, depth, sums, n_slots, values[group])
                if path.nodes[depth] % 2:
                    break
                n_slots = _merge(tree, path, depth, sums, n_slots)
                depth -= 1
            node = path.nodes[depth] + 1
        for slot in range(n_slots):
            sums.newest[sums.totals[slot]] = -1


@inline
def _test(tree: ShapTree, split: int, X: np.ndarray, sides: np.ndarray) -> None:
    splits, values = tree.splits, X[tree.splits.column[split]]
    if splits.n_categories[split]:
        for row in range(len(sides)):
            sides[row] = goes_right(splits, tree.category_starts, split, values[row])
        return
    threshold, missing_left = splits.threshold[split], splits.missing_left[split]
    for row in range(len(sides)):
        sides[row] = is_above(values[row], threshold, missing_left)


@inline
def _enter(tree: ShapTree, rule: np.ndarray, path: _Path, depth: int) -> None:
    """Extend the path to its node at `depth`, replacing the factor of the column just tested."""
    node = path.nodes[depth]
    earlier, share, side = tree.earlier[(node - 1) // 2], tree.shares[node], 1.0 - node % 2
    path.passed[depth] = passed = path.passed[earlier] * share
    factors, before = path.factors[unsigned(depth)], path.factors[unsigned(earlier)]
    one = repeat(1.0, _LANES)
    for at in range(0, tree.n_points, _LANES):
        points, weights = load(rule[0], at, _LANES), load(rule[1], at, _LANES)
        old_inverse, old_slope = (
            load(before[_INVERSE], at, _LANES),
            load(before[_SLOPE], at, _LANES),
        )
        factor = points * (1 - passed) + passed
        inverse = one / factor
        slope = inverse * (1 - passed)
        store(factors[_INVERSE], at, inverse)
        store(factors[_SLOPE], at, slope)
        store(factors[_TIMES_FOLLOWING], at, factor * old_inverse)
        store(factors[_TIMES_LEAVING], at, (one - points) * passed * old_inverse)
        store(factors[_PLUS_FOLLOWING], at, (slope - old_slope) * weights)
        store(factors[_PLUS_LEAVING], at, (load(rule[2], at, _LANES) - old_slope) * weights)
    group, above, here = path.follows.shape[1], path.products[depth - 1], path.products[depth]
    for row in range(0, group, _LANES):
        followed = load(path.follows[earlier], row, _LANES)
        follows = select(load(path.sides[depth], row, _LANES) == side, followed, 0.0)
        store(path.follows[depth], row, follows)
        for point in range(tree.n_points):
            change = _change(factors, _TIMES_FOLLOWING, point, follows)
            product = load(above, point * group + row, _LANES)
            store(here, point * group + row, product * select(followed > 0.0, change, share))


@inline
def _change(factors: np.ndarray, following: int, point: int, follows: Any) -> Any:
    return select(follows > 0.0, factors[following, point], factors[following + 1, point])


@inline
def _vote(tree: ShapTree, path: _Path, depth: int, sums: _Sums) -> int:
    """Give each of a leaf's votes a slot. Returns how many slots are then in use."""
    node, slot, products = path.nodes[depth], path.first_slots[depth], path.products[depth]
    leaf = node - tree.splits_before[node]
    for vote in range(tree.vote_starts[leaf], tree.vote_starts[leaf + 1]):
        total, amount, own = tree.votes.columns[vote], tree.votes.amounts[vote], sums.sums[slot]
        sums.totals[slot], sums.older[slot], sums.newest[total] = total, sums.newest[total], slot
        for at in range(0, tree.n_points * path.follows.shape[1], _LANES):
            store(own, at, load(products, at, _LANES) * amount)
        slot += 1
    return slot


@inline
def _credit(
    tree: ShapTree, path: _Path, depth: int, sums: _Sums, n_slots: int, values: np.ndarray
) -> None:
    """Credit the column with the change in its slope, which is constant once a row has left."""
    split, group, factors = (path.nodes[depth] - 1) // 2, path.follows.shape[1], path.factors[depth]
    for slot in range(path.first_slots[depth], n_slots):
        own, credits = sums.sums[slot], values[tree.splits.column[split], sums.totals[slot]]
        for row in range(0, group, _LANES):
            follows, credit = load(path.follows[depth], row, _LANES), repeat(0.0, _LANES)
            for point in range(tree.n_points):
                change = _change(factors, _PLUS_FOLLOWING, point, follows)
                credit = credit + load(own, point * group + row, _LANES) * change
            credit = select(load(path.follows[tree.earlier[split]], row, _LANES) > 0.0, credit, 0.0)
            store(credits, row, load(credits, row, _LANES) + credit)


@inline
def _merge(tree: ShapTree, path: _Path, depth: int, sums: _Sums, n_slots: int) -> int:
    """Join a right child's slots to its sibling's, as the parent's. Returns where those end."""
    end, size = path.first_slots[depth], tree.n_points * path.follows.shape[1]
    for slot in range(path.first_slots[depth], n_slots):
        total, target, own = sums.totals[slot], sums.older[slot], sums.sums[slot]
        if target >= path.first_slots[depth - 1]:
            joined = sums.sums[target]
            for at in range(0, size, _LANES):
                store(joined, at, load(joined, at, _LANES) + load(own, at, _LANES))
        else:
            sums.totals[end], sums.older[end], target = total, target, end
            joined, end = sums.sums[end], end + 1
            for at in range(0, size * (target != slot), _LANES):
                store(joined, at, load(own, at, _LANES))
        sums.newest[total] = target
    return end
