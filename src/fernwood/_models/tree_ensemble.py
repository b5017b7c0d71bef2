"""All that a tree or a forest learns, and the form in which it is saved."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix, hstack

from .._data.schema import Schema
from .._data.targets import Outputs
from .._engine.arrays import starts_of
from .._engine.trees.leaves import NodeStatistics, Votes
from .._engine.trees.predict.predictor import Predictor
from .._engine.trees.predict.single_tree import paths_to
from .._engine.trees.tree import Tree, trees_from_state, trees_to_state
from .._runtime.threads import thread_count
from ..tabular._base import Fitted

# Shrinks a regressor's votes, without rounding them, so that their sum cannot overflow.
VOTE_SCALE = 2.0**-20


@dataclass(frozen=True, eq=False)
class FittedTrees(Fitted):
    trees: list[Tree]
    by_entropy: bool
    n_candidates: int
    members: list[Any] = field(default_factory=list, init=False)  # `estimators_`, or a `tree_`
    _predictors: dict[str, Predictor] = field(default_factory=dict, init=False)

    def predictor(self, voting: str, n_jobs: int | None) -> Predictor:
        def votes_of(index: int) -> Votes:
            return self.trees[index].leaves.votes(voting, self.outputs.class_starts, VOTE_SCALE)

        if voting not in self._predictors:  # threads that race here build the same thing
            self._predictors[voting] = Predictor(
                self.trees, votes_of, self.outputs.width, self.schema.n_levels, thread_count(n_jobs)
            )
        return self._predictors[voting]

    def sharing_predictors(self, **changes: Any) -> Self:
        """A copy with other fields than the trees changed."""
        changed = replace(self, **changes)
        changed._predictors.update(self._predictors)
        return changed

    def one_tree(self, index: int) -> "FittedTrees":
        trees = [self.trees[index]]
        return FittedTrees(self.schema, self.outputs, trees, self.by_entropy, self.n_candidates)

    @property
    def n_nodes(self) -> list[int]:
        return [len(tree.splits.is_split) for tree in self.trees]

    def paths(self, leaves: np.ndarray) -> tuple[csr_matrix, np.ndarray]:
        """The nodes passed on the way to (rows, trees) leaves, and where each tree's begin."""
        marks = []
        for tree, own in zip(self.trees, leaves.T, strict=True):
            nodes, starts = paths_to(tree.splits, own)
            shape = len(own), len(tree.splits.is_split)
            marks.append(csr_matrix((np.ones_like(nodes), nodes, starts), shape))
        return hstack(marks, "csr"), starts_of(self.n_nodes)

    def means(self, totals: np.ndarray) -> np.ndarray:
        return totals / (len(self.trees) * VOTE_SCALE)

    def statistics(self, tree: Tree) -> NodeStatistics:
        return tree.statistics(self.outputs.class_starts, self.by_entropy)

    def importances(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Each column's share of a tree's fall in impurity, averaged over the trees."""
        totals = np.zeros(len(self.schema.kinds))
        for index, tree in enumerate(self.trees):
            gains = self.statistics(tree).gains
            if gains.any():
                shares = np.bincount(tree.splits.column, gains / gains.sum(), len(totals))
                totals += shares if weights is None else weights[index] * shares
        return totals / totals.sum() if totals.any() else totals

    def sizes(self) -> dict[str, int]:
        return {
            "n_trees": len(self.trees),
            "n_leaves": sum(len(tree.leaves.n_rows) for tree in self.trees),
            "depth": max(int(tree.splits.depths()[-1]) for tree in self.trees),
        }

    def parts(self) -> dict[str, Any]:
        trees = trees_to_state(self.trees)
        return {"trees": trees, "by_entropy": self.by_entropy, "n_candidates": self.n_candidates}

    @classmethod
    def from_parts(cls, schema: Schema, outputs: Outputs, parts: dict[str, Any]) -> Self:
        trees = trees_from_state(
            parts["trees"], schema.n_levels, outputs.class_starts, len(outputs.names)
        )
        return cls(schema, outputs, trees, bool(parts["by_entropy"]), int(parts["n_candidates"]))
