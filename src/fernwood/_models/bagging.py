"""What bagging learns: members, each with its own rows and columns, and how they vote."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial, reduce
from typing import Any, Self

import numpy as np

from .._data.bootstrap import Sample, samples_from_state, samples_to_state
from .._data.member_input import as_members_take_it, select
from .._engine.arrays import require, widened
from .._parameters import check_value, one_of
from .._runtime.threads import on_one_thread, run_all, thread_count
from .base import NoTreeEnsembleError, TableModel
from .model import full_name
from .tree_ensemble import VOTE_SCALE, Averaging, TreeEnsemble

VOTING = one_of(["average", "majority"])


@dataclass(frozen=True, eq=False)
class BaggingModel(Averaging, TableModel):
    """Fernwood's trees are kept as one `forest` over all columns; anything else as `members`."""

    features: list[np.ndarray]  # the columns of each member
    forest: TreeEnsemble | None
    members: list[Any]
    samples: list[Sample]
    _: KW_ONLY
    takes_sparse: bool = True
    voting: str = "average"

    parameters = (*TableModel.parameters, "voting")

    def with_parameters(self, values: Mapping[str, Any]) -> Self:
        model = super().with_parameters(values)
        forest = self.forest and self.forest.with_parameters(values)
        return model if forest is self.forest else model.updated(forest=forest)

    def joined(self, more: Self) -> Self:
        forest = self.forest
        if forest is not None and more.forest is not None:
            forest = replace(forest, trees=forest.trees + more.forest.trees)
        features, members = self.features + more.features, self.members + more.members
        samples = self.samples + more.samples
        return replace(self, features=features, forest=forest, members=members, samples=samples)

    def raw_predict(self, X: Any, **arguments: Any) -> np.ndarray:
        """Further arguments go to the members, here and below."""
        if self.targets.classes:
            return self.targets.labels(self._mean_vote(X, arguments, self.targets.likeliest))
        means = self._mean_vote(X, arguments)
        return means[:, 0] if means.shape[1] == 1 else means

    def raw_proba(self, X: Any, **arguments: Any) -> np.ndarray:
        return self._mean_vote(X, arguments)

    def mean_decision(self, X: Any, **arguments: Any) -> np.ndarray:
        """The mean `decision_function` of the members that saw every class."""
        matrix, n_classes = self.encode(X), self.targets.width
        if not matrix.shape[0]:
            return np.empty((0, n_classes) if n_classes > 2 else 0)
        table = as_members_take_it(X, self.schema, matrix)
        decisions = [
            member.decision_function(select(table, None, features), **arguments)
            for member, features in zip(self.members, self.features, strict=True)
            if len(member.classes_) == n_classes > 1
        ]
        if not decisions:
            raise ValueError("No member saw every class; raise max_samples, or use predict_proba.")
        return np.mean(decisions, axis=0)

    def _mean_vote(
        self,
        X: Any,
        arguments: dict[str, Any],
        finish: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> np.ndarray:
        """`finish` of the (rows, classes) shares, or of the (rows, outputs) means."""
        check_value(self.name, "voting", self.voting, VOTING)
        matrix = self.encode(X)
        if (forest := self.forest) is not None:
            return forest.scores(matrix, lambda scores: finish(forest.apply_link(scores)))
        table, n_threads = as_members_take_it(X, self.schema, matrix), thread_count(self.n_jobs)
        totals = np.zeros((matrix.shape[0], self.targets.width))
        if not len(totals):  # which scikit-learn's estimators refuse
            return finish(totals)
        votes_of = partial(self.votes, table=table, rows=None, **arguments)
        # A few at a time bounds the memory, and adding in order keeps the bits the same.
        for first in range(0, len(self.members), n_threads):
            some = range(first, min(first + n_threads, len(self.members)))
            for votes in run_all(votes_of, some, n_threads):
                totals += votes
        return finish(
            self.targets.shares(totals) if self.targets.classes else totals / len(self.members)
        )

    def summed_votes(
        self, X: Any, batches: Iterable[range], may_vote: np.ndarray
    ) -> Iterator[np.ndarray]:
        matrix = self.encode(X)
        if self.forest is not None:
            return self.forest.tree_sums(matrix, batches, may_vote)
        table = as_members_take_it(X, self.schema, matrix)

        def votes_of(index: int) -> np.ndarray:
            return self.votes(index, table, None) * may_vote[index, :, None] * VOTE_SCALE

        return (reduce(np.add, map(votes_of, members)) for members in batches)

    @on_one_thread()
    def votes(
        self, index: int, table: Any, rows: np.ndarray | None, **arguments: Any
    ) -> np.ndarray:
        """What one of `members` adds for some rows. Without probabilities, it casts one vote."""
        member, X = self.members[index], select(table, rows, self.features[index])
        if not self.targets.classes:
            return np.reshape(member.predict(X, **arguments), (-1, self.targets.width))
        if len(getattr(member, "classes_", ())) == 1:  # a tree stands in, and takes no arguments
            arguments = {}
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        classes, votes = self.targets.classes[0], np.zeros((n_rows, self.targets.width))
        if self.voting == "average" and hasattr(member, "predict_proba"):
            shares = member.predict_proba(X, **arguments)
            votes[:, np.searchsorted(classes, member.classes_)] = shares
        else:
            votes[np.arange(n_rows), np.searchsorted(classes, member.predict(X, **arguments))] = 1.0
        return votes

    def tree_ensemble(self) -> TreeEnsemble:
        if self.forest is None:
            raise NoTreeEnsembleError(
                f"its members are {full_name(self.members[0])}; give it a DecisionTreeClassifier "
                "or DecisionTreeRegressor of Fernwood's as estimator"
            )
        check_value(self.name, "voting", self.voting, VOTING)
        return self.forest.updated(name=self.name)

    def averaged_trees(self) -> TreeEnsemble | None:
        return self.forest

    def tree_on_its_columns(self, index: int) -> TreeEnsemble:
        """One tree of `forest`, as if it had been fitted on just its features."""
        assert self.forest is not None
        features, single = self.features[index], self.forest.one_tree(index)
        (tree,) = single.trees
        places = np.searchsorted(features, tree.splits.column).astype(np.int32)
        tree = tree._replace(splits=tree.splits._replace(column=places))
        return replace(single, schema=self.schema.of_columns(features), trees=[tree])

    def sizes(self) -> dict[str, int]:
        return {"n_members": len(self.features)} | (self.forest.sizes() if self.forest else {})

    def importances(self) -> np.ndarray | None:
        return self.forest.importances() if self.forest else None

    def to_state(self) -> dict[str, Any]:
        shared, forest = super().to_state(), self.forest and self.forest.to_state()
        return shared | {
            "features": np.array(self.features, np.uint32),
            "forest": forest and {key: forest[key] for key in forest if key not in shared},
            "members": self.members,
            "samples": samples_to_state(self.samples),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        schema, targets = cls.schema_and_targets(state)
        features = widened(state["features"], np.int64, state["features"].shape)
        require(features.ndim == 2 and features.size, "it has no members")
        require(features.max() < len(schema.kinds), "a member reads a column that is not there")
        require((np.diff(features) >= 0).all(), "a member's columns are out of order")
        forest, members = None, list(state["members"])
        if state["forest"] is not None:
            forest = TreeEnsemble.from_state(state["forest"] | state)
            for tree, own in zip(forest.trees, features, strict=True):
                require(np.isin(tree.splits.column, own).all(), "a tree reads another's column")
        require(len(members) == (0 if forest else len(features)), "a member is missing")
        require(all(hasattr(member, "predict") for member in members), "a member is no model")
        samples = samples_from_state(state["samples"])
        require(len(samples) == len(features), "a member's sample is missing")
        return cls(schema, targets, list(features), forest, members, samples)
