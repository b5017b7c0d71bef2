"""All that a tree or a forest learns, and the form in which it is saved."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from .._engine.trees.columnar import join_trees, separate_trees
from .._engine.trees.leaves import ClassLeaves, Tree, Votes
from .._engine.trees.predictor import Predictor
from .._engine.trees.statistics import NodeStatistics, node_statistics
from .._runtime.threads import thread_count
from ._outputs import Outputs
from ._schema import Schema


@dataclass(frozen=True, eq=False)
class FittedTrees:
    schema: Schema
    outputs: Outputs
    trees: list[Tree]
    by_entropy: bool
    n_candidates: int
    members: list[Any] = field(default_factory=list, init=False)  # a forest's `estimators_`
    _predictors: dict[str, Predictor] = field(default_factory=dict, init=False)

    def predictor(self, voting: str, n_jobs: int | None) -> Predictor:
        def votes_of(tree: Tree) -> Votes:
            if isinstance(tree.leaves, ClassLeaves):
                return tree.leaves.votes(voting, self.outputs.class_starts)
            return tree.leaves.votes()

        if voting not in self._predictors:  # threads that race here build the same thing
            self._predictors[voting] = Predictor(
                self.trees, votes_of, self.outputs.width, self.schema.n_levels, thread_count(n_jobs)
            )
        return self._predictors[voting]

    def statistics(self, tree: Tree) -> NodeStatistics:
        return node_statistics(tree, self.outputs.class_starts, self.by_entropy)

    def importances(self) -> np.ndarray:
        """Each column's share of a tree's fall in impurity, averaged over the trees."""
        totals = np.zeros(len(self.schema.kinds))
        for tree in self.trees:
            gains = self.statistics(tree).gains
            if gains.any():
                totals += np.bincount(tree.splits.column, gains / gains.sum(), len(totals))
        return totals / totals.sum() if totals.any() else totals

    def to_state(self) -> dict[str, Any]:
        return {
            "schema": asdict(self.schema),
            "outputs": asdict(self.outputs),
            "trees": join_trees(self.trees),
            "by_entropy": self.by_entropy,
            "n_candidates": self.n_candidates,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "FittedTrees":
        """Checks all that kernels rely on."""
        schema, outputs = Schema(**state["schema"]), Outputs(**state["outputs"])
        schema.check()
        outputs.check()
        trees = separate_trees(
            state["trees"], schema.n_levels, outputs.class_starts, len(outputs.names)
        )
        return cls(schema, outputs, trees, bool(state["by_entropy"]), int(state["n_candidates"]))
