"""Another library's trees, as `fw.convert` leaves them: a forest, or boosted trees and a link."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._data.checks import is_sparse
from .._data.schema import Schema
from .._data.targets import Targets
from .._engine.arrays import narrowed, require, widened
from .._engine.ranks import Matrix
from .._engine.trees.tree import Tree, trees_from_state, trees_to_state
from .base import TableModel
from .links import Link, decision_values
from .tree_ensemble import Term, TreeEnsemble, boosted_votes

LIGHTGBM, XGBOOST, SCIKIT_LEARN = "LightGBM", "XGBoost", "scikit-learn"
_LINKS = {
    "identity": Link.IDENTITY,
    "log": Link.EXP,
    "logit": Link.SIGMOID,
    "softmax": Link.SOFTMAX,
}


@dataclass(frozen=True, eq=False, kw_only=True)
class ConvertedModel(TreeEnsemble):
    """A boosted leaf's mean is what it adds, and its weight is the source's cover."""

    library: str = ""
    gains: np.ndarray | None = None  # of each column, if it is boosted

    @classmethod
    def boosted(
        cls, schema: Schema, targets: Targets, trees: list[Tree], boosting: dict[str, Any]
    ) -> Self:
        """`boosting` is as in the state. Raises ValueError unless it suits the rest."""
        link = _LINKS[boosting["link"]]
        n_scores = 1 if link is Link.SIGMOID else targets.width
        fewest = 2 if link is Link.SIGMOID else 3
        has_classes = len(targets.classes) == 1 and min(targets.width, 3) == fewest
        is_suited = has_classes if link.takes_log_odds else not targets.classes
        require(is_suited, "its link does not suit its targets")
        scores = widened(boosting["scores"], np.int32, (len(trees),))
        intercept = widened(boosting["intercept"], np.float64, (n_scores,))
        gains = widened(boosting["gains"], np.float64, (len(schema.kinds),))
        is_whole = scores.max() < n_scores and np.isfinite([*intercept, *gains]).all()
        require(is_whole, "its rounds are damaged")
        votes = boosted_votes(trees, scores)
        return cls(
            schema, targets, trees, leaf_votes=votes, intercept=intercept, link=link, gains=gains
        )

    @property
    def is_boosted(self) -> bool:  # type: ignore[override]
        return self.leaf_votes is not None

    @property
    def importance_meaning(self) -> str:  # type: ignore[override]
        return f"Each column's share of the gain of {self.library}'s splits."

    @property
    def n_stages(self) -> int:
        return 1  # a learning curve would be of a fit that was not ours

    def encode(self, X: Any) -> Matrix:
        if self.library == XGBOOST and is_sparse(X):
            raise ValueError(
                "XGBoost takes what a sparse matrix leaves out as missing, not as zero; give a "
                "dense array with NaN there."
            )
        return super().encode(X)

    def decisions(self, scores: np.ndarray) -> np.ndarray:
        return decision_values(scores) if scores.shape[1] == 1 else scores

    def terms(self) -> list[Term]:
        terms = super().terms()
        for index, tree in enumerate(self.trees):
            terms[index] = terms[index]._replace(leaf_weights=tree.leaves.total_weights())
        return terms

    def importances(self) -> np.ndarray:
        if self.gains is None:
            return super().importances()
        return self.gains / (self.gains.sum() or 1.0)

    def averaged_trees(self) -> None:
        """A forest's too lack what tests of significance need, such as the spread in a leaf."""

    def single_tree(self) -> Self | None:
        return self if len(self.trees) == 1 and not self.is_boosted else None

    def trees_to_show(self) -> TreeEnsemble:
        if not self.is_boosted:
            return self
        return TreeEnsemble(self.schema, Targets(self.targets.names[:1], []), self.trees[:1])

    def to_state(self) -> dict[str, Any]:
        boosting = self.leaf_votes and {
            "link": next(name for name, link in _LINKS.items() if link is self.link),
            "scores": narrowed(np.array([votes.columns[0] for votes in self.leaf_votes])),
            "intercept": self.intercept,
            "gains": self.gains,
        }
        own = {"library": self.library, "trees": trees_to_state(self.trees), "boosting": boosting}
        return TableModel.to_state(self) | own

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        schema, targets = cls.schema_and_targets(state)
        require(state["library"] in (LIGHTGBM, XGBOOST, SCIKIT_LEARN), "its source is unknown")
        held = Targets([None], []) if state["boosting"] else targets
        trees = trees_from_state(
            state["trees"], schema.n_categories, held.class_starts, len(held.names)
        )
        if state["boosting"]:
            model = cls.boosted(schema, targets, trees, state["boosting"])
        else:
            model = cls(schema, targets, trees)
        return model.updated(library=state["library"])
