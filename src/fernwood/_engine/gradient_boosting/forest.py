"""Boosted trees in flat arrays, and their conversion to fitted trees."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..arrays import starts_of
from ..trees.leaves import NumberLeaves
from ..trees.structure import Splits
from ..trees.tree import Tree


class Forest(NamedTuple):
    """One booster's trees: each round has one for each score. Nodes are breadth first."""

    sizes: np.ndarray  # (trees,): how many nodes each has
    nodes: np.ndarray  # of `workspace.GROWN`, whose `feature` is a column
    thresholds: np.ndarray  # (nodes,)

    def shifted(self, amount: float) -> "Forest":
        """With so much more in each leaf of the first tree."""
        nodes = self.nodes.copy()
        nodes["value"][: self.sizes[0]] += amount
        return self._replace(nodes=nodes)

    def trees(self, factor: float) -> list[Tree]:
        """A leaf's mean is its value times `factor`, and its weight the sum of its hessians."""
        is_split = self.nodes["feature"] >= 0
        splits, leaves = self.nodes[is_split], self.nodes[~is_split]
        columns, missing_left = splits["feature"].copy(), splits["missing_left"].copy()
        thresholds, no_categories = self.thresholds[is_split], np.zeros(len(splits), np.int32)
        counts, weights = np.maximum(leaves["count"], 1), np.maximum(leaves["weight"], 1e-100)
        values, zeros = leaves["value"][:, None] * factor, np.zeros(len(leaves))
        trees, starts = [], starts_of(self.sizes // 2).tolist()
        for index, (first, end) in enumerate(pairwise(starts)):
            own, ends = slice(first, end), slice(first + index, end + index + 1)
            tests = columns[own], thresholds[own], missing_left[own], no_categories[own]
            shape = is_split[2 * first + index : 2 * end + index + 1]
            held = NumberLeaves(counts[ends], weights[ends], values[ends], zeros[ends])
            trees.append(Tree(Splits(shape, *tests, no_categories[:0]), held))
        return trees


def averaged(
    forests: Sequence[Forest], n_scores: int, unit: float
) -> tuple[list[Tree], np.ndarray]:
    """The trees of several boosters' mean, round by round; and how many each round has."""
    members = [forest.trees(unit / len(forests)) for forest in forests]
    firsts = range(0, max(map(len, members)), n_scores)
    rounds = [
        [tree for own in members for tree in own[first : first + n_scores]] for first in firsts
    ]
    return [tree for own in rounds for tree in own], np.array(list(map(len, rounds)), np.int64)
