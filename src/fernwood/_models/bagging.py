"""The members of a bagging model, how they vote, and the form in which they are saved."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from .._data.bootstrap import Sample, parts_of_samples, samples_from
from .._data.schema import Schema
from .._data.targets import Outputs
from .._engine.arrays import require, widened
from .._runtime.threads import on_one_thread, run_all, thread_count
from ..tabular._base import Fitted
from ..tabular._members import as_members_take_it, select
from ..tabular.trees import DecisionTree
from .tree_ensemble import FittedTrees


@dataclass(frozen=True, eq=False)
class FittedBag(Fitted):
    """Fernwood's trees are kept as one `forest` over all columns; anything else as `members`."""

    features: list[np.ndarray]  # the columns of each member
    forest: FittedTrees | None
    members: list[Any]
    samples: list[Sample]

    def joined(self, more: Self) -> Self:
        forest = self.forest
        if forest is not None and more.forest is not None:
            forest = replace(forest, trees=forest.trees + more.forest.trees)
        features, members = self.features + more.features, self.members + more.members
        samples = self.samples + more.samples
        return replace(self, features=features, forest=forest, members=members, samples=samples)

    def mean_vote(
        self, model: Any, X: Any, voting: str, n_jobs: int | None, **arguments: Any
    ) -> np.ndarray:
        """The (rows, classes) shares, or the (rows, outputs) means."""
        matrix = self.schema.encode(model, X)
        if self.forest is not None:
            finish = self.outputs.shares if self.outputs.classes else self.forest.means
            return self.forest.predictor(voting, n_jobs).totals(matrix, n_jobs, finish)
        table, n_threads = as_members_take_it(X, self.schema, matrix), thread_count(n_jobs)
        totals = np.zeros((matrix.shape[0], self.outputs.width))
        if not len(totals):  # which scikit-learn's estimators refuse
            return totals
        votes_of = partial(self.votes, table=table, rows=None, voting=voting, **arguments)
        # A few at a time bounds the memory, and adding in order keeps the bits the same.
        for first in range(0, len(self.members), n_threads):
            some = range(first, min(first + n_threads, len(self.members)))
            for votes in run_all(votes_of, some, n_threads):
                totals += votes
        return self.outputs.shares(totals) if self.outputs.classes else totals / len(self.members)

    @on_one_thread()
    def votes(
        self, index: int, table: Any, rows: np.ndarray | None, voting: str, **arguments: Any
    ) -> np.ndarray:
        """What one of `members` adds for some rows. Without probabilities, it casts one vote."""
        member, X = self.members[index], select(table, rows, self.features[index])
        if isinstance(member, DecisionTree):  # it stands in for a member with a single class
            arguments = {}
        if not self.outputs.classes:
            return np.reshape(member.predict(X, **arguments), (-1, self.outputs.width))
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        classes, votes = self.outputs.classes[0], np.zeros((n_rows, self.outputs.width))
        if voting == "average" and hasattr(member, "predict_proba"):
            votes[:, np.searchsorted(classes, member.classes_)] = member.predict_proba(
                X, **arguments
            )
        else:
            votes[np.arange(n_rows), np.searchsorted(classes, member.predict(X, **arguments))] = 1.0
        return votes

    def tree_on_its_columns(self, index: int) -> FittedTrees:
        """One tree of `forest`, as if it had been fitted on just its features."""
        assert self.forest is not None
        features, tree = self.features[index], self.forest.trees[index]
        places = np.searchsorted(features, tree.splits.column).astype(np.int32)
        tree = tree._replace(splits=tree.splits._replace(column=places))
        return replace(self.forest, schema=self.schema.of_columns(features), trees=[tree])

    def sizes(self) -> dict[str, int]:
        return {"n_members": len(self.features)} | (self.forest.sizes() if self.forest else {})

    def importances(self) -> np.ndarray | None:
        return self.forest.importances() if self.forest else None

    def parts(self) -> dict[str, Any]:
        features, forest = np.array(self.features, np.uint32), self.forest and self.forest.parts()
        samples = parts_of_samples(self.samples)
        return {"features": features, "forest": forest, "members": self.members, "samples": samples}

    @classmethod
    def from_parts(cls, schema: Schema, outputs: Outputs, parts: dict[str, Any]) -> Self:
        features = widened(parts["features"], np.int64, parts["features"].shape)
        require(features.ndim == 2 and features.size, "it has no members")
        require(features.max() < len(schema.kinds), "a member reads a column that is not there")
        require((np.diff(features) >= 0).all(), "a member's columns are out of order")
        forest, members = None, list(parts["members"])
        if parts["forest"] is not None:
            forest = FittedTrees.from_parts(schema, outputs, parts["forest"])
            for tree, own in zip(forest.trees, features, strict=True):
                require(np.isin(tree.splits.column, own).all(), "a tree reads another's column")
        require(len(members) == (0 if forest else len(features)), "a member is missing")
        require(all(hasattr(member, "predict") for member in members), "a member is no model")
        samples = samples_from(parts["samples"])
        require(len(samples) == len(features), "a member's sample is missing")
        return cls(schema, outputs, list(features), forest, members, samples)
