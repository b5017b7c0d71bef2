"""What boosting learns: additive models of weak learners, and the link from their scores."""

import copy
import functools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._data.member_input import as_members_take_it, select
from .._data.targets import Targets
from .._engine.arrays import joined, narrowed, require, row_blocks, separated, starts_of, widened
from .._engine.boosting.adaboost_r2 import weighted_median
from .._engine.boosting.additive_model import AdditiveModel, Member, StumpPredictor
from .._engine.boosting.inputs import Inputs, Standardizer
from .._engine.boosting.learners.shapes import ShapePartition
from .._engine.boosting.partitions import (
    USE_TREES,
    FernPartition,
    TableLayout,
    TablePartition,
    TreePartition,
)
from .._engine.trees.leaves import ClassLeaves, NumberLeaves, Votes
from .._engine.trees.tree import Tree
from .._parameters import check_parameters
from .._runtime.threads import checkpoint, on_one_thread
from ..flavors import Flavor, Reweight
from .base import NoTreeEnsembleError, TableModel
from .links import Link, best_classes, decision_values, log_softmax, softmax
from .model import full_name
from .tree_ensemble import TreeEnsemble

_WIDEST = 2000  # a block has about 1,000 rows or more, however many classes or members there are


def link_of(flavor: Flavor | None, n_classes: int) -> Link:
    """Without a flavour, the model is AdaBoost.R2's."""
    if flavor is None:
        return Link.MEDIAN
    if n_classes == 2:
        return Link.SIGMOID
    is_joint = flavor._is_multinomial or flavor._votes_among(n_classes)
    return Link.SOFTMAX if is_joint else Link.ONE_VS_REST


@dataclass(frozen=True, eq=False)
class BoostingModel(TableModel):
    """All members' partitions are of one kind."""

    additive_models: list[AdditiveModel]  # one, or one for each class against the rest
    standardizer: Standardizer | None = None  # for shapes and projections
    flavor: Flavor | None = None  # None for a regressor
    scale: float = 1.0  # the log odds for a score of 1
    is_adaboost: bool = False  # its decisions and its members are as scikit-learn's; not saved

    stage_noun = "rounds"
    is_boosted = True
    importance_meaning = "How much the members use each column, by their weight in the vote."

    @property
    def link(self) -> Link:
        return link_of(self.flavor, self.targets.width)

    @property
    def n_rounds(self) -> int:
        return max(len(additive.members) for additive in self.additive_models)

    @functools.cached_property
    def members(self) -> list[Member]:
        return [member for additive in self.additive_models for member in additive.members]

    @property
    def steps(self) -> np.ndarray:
        """Of each of `members`."""
        return np.concatenate([additive.steps for additive in self.additive_models])

    @property
    def members_vote(self) -> bool:
        """Whether a member's output is one of more than two classes, as in SAMME."""
        return self.flavor is not None and self.flavor._votes_among(self.targets.width)

    # Predicting

    def raw_predict(self, X: Any) -> np.ndarray:
        if self.targets.classes:
            return np.concatenate(list(map(self.labels, self.scores_by_block(self.inputs(X)))))
        return np.concatenate([weighted_median(one, self.steps) for one in self._outputs(X)])

    def raw_proba(self, X: Any) -> np.ndarray:
        return self._from_scores(X, self.probabilities)

    def raw_log_proba(self, X: Any) -> np.ndarray:
        return self._from_scores(
            X, lambda scores: log_softmax(self.link.logits(scores * self.scale))
        )

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """The predictions after each round."""
        if self.targets.classes:
            return map(self.labels, self.staged_scores(self.inputs(X)))
        return self.staged_estimates(X, range(1, self.n_rounds + 1))

    def staged_estimates(self, X: Any, counts: Sequence[int]) -> Iterator[np.ndarray]:
        if self.targets.classes:
            stages = enumerate(self.staged_scores(self.inputs(X)), 1)
            return (self.probabilities(scores) for count, scores in stages if count in counts)
        outputs, steps = np.concatenate(list(self._outputs(X))), self.steps
        return (weighted_median(outputs[:, :count], steps[:count]) for count in counts)

    def uncalibrated_logits(self, X: Any) -> np.ndarray:
        """A classifier's (rows, classes) logits at the scale that its loss implies, if any."""
        assert self.flavor is not None
        scale = self.flavor._log_odds_scale(self.targets.width) or self.scale
        return self.link.logits(self.scores(self.inputs(X)) * scale)

    def inputs(self, X: Any) -> Inputs:
        """A user's table, as the members read it."""
        inputs = Inputs(self.encode(X), self.standardizer)
        if self._partitions[0].reads_table:
            inputs.table = as_members_take_it(X, self.schema, inputs.X)
        return inputs

    def scores(self, inputs: Inputs) -> np.ndarray:
        """A classifier's: (rows, 1) for two classes, else (rows, classes)."""
        if self._stumps is not None and not inputs.is_sparse:
            return self._stumps.totals(inputs.X, self.n_jobs)
        if self._trees is not None and self._is_a_sum:
            return self._trees.predictor().totals(inputs.X, self.n_jobs, np.asarray)
        return deque(self.staged_scores(inputs), 1)[0]

    def scores_by_block(self, inputs: Inputs) -> Iterator[np.ndarray]:
        return map(self.scores, _blocks(inputs, self.targets.width))

    def _from_scores(self, X: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        inputs, first = self.inputs(X), 0
        result = np.empty((len(inputs), self.targets.width))
        for scores in self.scores_by_block(inputs):
            result[first : first + len(scores)], first = finish(scores), first + len(scores)
        return result

    def staged_scores(self, inputs: Inputs) -> Iterator[np.ndarray]:
        """`scores` after each round, in one array that the next round changes."""
        n_scores = self.targets.width if self.targets.width > 2 else 1
        scores, rows = np.zeros((n_scores, len(inputs))), np.arange(len(inputs))
        # Copies, since a flavour's `add` may keep state.
        flavors: list[Any] = [copy.deepcopy(self.flavor) for _ in self.additive_models]
        for round_ in range(self.n_rounds):
            checkpoint()
            for column, (members, steps) in enumerate(self.additive_models):
                if round_ >= len(members):
                    continue
                outputs = members[round_].outputs(inputs)
                if self.members_vote:
                    scores[outputs, rows] += steps[round_]
                else:
                    term = steps[round_] * outputs
                    scores[column] = flavors[column].add(scores[column].copy(), term)
            yield scores.T

    def labels(self, scores: np.ndarray) -> np.ndarray:
        return self.targets.classes[0].take(best_classes(scores, self.targets.width))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return softmax(self.link.logits(scores * self.scale))

    def decisions(self, scores: np.ndarray, n_rounds: int | None = None) -> np.ndarray:
        """`decision_function`, from the scores of the first rounds or of all."""
        return decision_values(scores, self.steps[:n_rounds].sum() if self.is_adaboost else None)

    def decision_function(self, X: Any) -> np.ndarray:
        return self.decisions(self.scores(self.inputs(X)))

    def staged_decisions(self, X: Any) -> Iterator[np.ndarray]:
        stages = enumerate(self.staged_scores(self.inputs(X)), 1)
        return (self.decisions(scores.copy(), n_rounds) for n_rounds, scores in stages)

    def _outputs(self, X: Any) -> Iterator[np.ndarray]:
        """A regressor's (rows, members) predictions, a block of rows at a time."""
        for block in _blocks(self.inputs(X), len(self.members)):
            yield np.column_stack([member.outputs(block) for member in self.members])

    @functools.cached_property
    def _partitions(self) -> list[Any]:
        """A `TablePartition` for each of `members`."""
        return [member.partition for member in self.members]

    @property
    def _is_a_sum(self) -> bool:
        return self.flavor is None or type(self.flavor).add is Flavor.add

    @functools.cached_property
    def _stumps(self) -> StumpPredictor | None:
        if self._is_a_sum and not self.members_vote:
            return StumpPredictor.of(self.additive_models)
        return None

    # As trees

    def tree_ensemble(self) -> TreeEnsemble:
        flavor = type(self.flavor).__name__
        if not self._is_a_sum:
            raise NoTreeEnsembleError(
                f"the flavour {flavor} does not simply add its members; choose another flavor"
            )
        if self._trees is None:
            raise NoTreeEnsembleError(self._partitions[0].why_no_tree(flavor))
        own = {name: getattr(self, name) for name in ("name", "takes_sparse", *self.parameters)}
        return self._trees.updated(**own)

    def member_tree(self, member: Member) -> TreeEnsemble | None:
        """A member that is a tree, as a model that predicts its outputs or its votes.

        AdaBoost's predict the targets that they were grown on instead.
        """
        if (tree := member.partition.tree) is None:
            return None
        assert member.values is not None
        (splits, leaves, _), targets = tree, self.targets
        ones, weights = np.ones_like(leaves.n_rows), leaves.total_weights()
        if self.is_adaboost:
            if targets.classes and targets.width == 1:  # its leaves name two classes
                tree = tree._replace(leaves=ClassLeaves(ones, ones, 0 * ones, 1.0 * ones))
        elif self.members_vote:
            votes = member.values.astype(np.int32)
            tree = Tree(splits, ClassLeaves(leaves.n_rows, ones, votes, weights))
        else:
            outputs = NumberLeaves(leaves.n_rows, weights, member.values[:, None], 0 * weights)
            tree, targets = Tree(splits, outputs), Targets([None], [])
        return TreeEnsemble(self.schema, targets, [tree], False, len(self.schema.kinds))

    def trees_to_show(self) -> TreeEnsemble | None:
        return self.member_tree(self.members[0])

    @functools.cached_property
    def _trees(self) -> TreeEnsemble | None:
        """The members, if they are trees. Their sum is the model only if `_is_a_sum`."""
        if self._partitions[0].tree is None:
            return None
        return TreeEnsemble(
            self.schema,
            self.targets,
            [partition.tree for partition in self._partitions],
            leaf_votes=self._leaf_votes(),
            link=self.link,
            scale=self.scale,
            tree_weights=self._member_weights(),
            n_jobs=self.n_jobs,
        )

    def _leaf_votes(self) -> list[Votes]:
        """What each member's leaves add, and to which score."""
        votes: list[Votes] = []
        for column, additive in enumerate(self.additive_models):
            for (_, values, _), step in zip(*additive, strict=True):
                assert values is not None
                ones = np.ones(len(values), np.int32)
                if self.flavor is None:  # the median needs each member's own prediction
                    votes.append(Votes(ones, ones * len(votes), values))
                elif self.members_vote:
                    votes.append(Votes(ones, values.astype(np.int32), ones * step))
                else:
                    votes.append(Votes(ones, ones * column, values * step))
        return votes

    # Describing

    def sizes(self) -> dict[str, int]:
        sizes = {"n_rounds": self.n_rounds, "n_members": len(self.members)}
        return sizes | (self._trees.sizes() if self._trees else {})

    def importances(self) -> np.ndarray | None:
        """The members' importances, averaged by the most that each can move a score."""
        if self.targets.classes and self.targets.width == 1:  # nothing to tell apart
            return np.zeros(len(self.schema.kinds))
        if self._trees is not None:
            return self._trees.importances()
        layout = TableLayout(self.schema.n_categories, self.targets.width, self.standardizer)
        shares = [partition.importances(layout) for partition in self._partitions]
        if any(one is None for one in shares):
            return None
        totals = np.einsum("m,mc", self._member_weights(), np.array(shares))
        return totals / (totals.sum() or 1.0)

    def _member_weights(self) -> np.ndarray:
        if self.flavor is None or self.members_vote:
            return self.steps
        values: list[Any] = [member.values for member in self.members]
        return self.steps * [np.abs(one).max() for one in values]

    # Saving

    def to_state(self) -> dict[str, Any]:
        values = [np.empty(0) if one.values is None else one.values for one in self.members]
        members = {
            "n_members": narrowed(np.array([len(one.members) for one in self.additive_models])),
            "steps": self.steps,
            "errors": np.array([member.error for member in self.members]),
            "values": joined(values),
        }
        return super().to_state() | {
            "chains": members | self._partitions[0].to_state(self._partitions),
            "space": self.standardizer and self.standardizer.to_state(),
            "flavor": self.flavor,
            "link": self.scale,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        schema, targets = cls.schema_and_targets(state)
        flavor, scale, n_classes = state["flavor"], float(state["link"]), targets.width
        is_suited = isinstance(flavor, Flavor) if targets.classes else flavor is None
        require(is_suited, "it lacks a flavour")
        require(len(targets.names) == 1 and 0 < scale < np.inf, "its link is impossible")
        n_choices = 0
        if flavor is not None:
            check_parameters(flavor)
            n_choices = n_classes if flavor._votes_among(n_classes) else 2
        standardizer = state["space"] and Standardizer.from_state(state["space"], len(schema.kinds))
        layout = TableLayout(schema.n_categories, n_choices, standardizer)
        additive_models = _read_additive_models(state["chains"], layout, flavor)
        n_scores = n_classes if n_classes > n_choices == 2 else 1
        require(len(additive_models) == n_scores, "a class is missing")
        return cls(schema, targets, additive_models, standardizer, flavor, scale)


@dataclass(frozen=True, eq=False)
class EstimatorPartition(TablePartition):
    """The `labels` that a fitted estimator of any library predicts, or intervals of its response.

    With neither, there are no leaves, and `apply` gives its predictions.
    """

    estimator: Any
    labels: np.ndarray | None = None
    edges: np.ndarray | None = None

    @property
    def n_leaves(self) -> int:
        if self.labels is not None:
            return len(self.labels)
        return 0 if self.edges is None else len(self.edges) + 1

    @on_one_thread()
    def apply(self, inputs: Inputs) -> np.ndarray:
        if not len(inputs):  # which scikit-learn's estimators refuse
            return np.empty(0, np.intp if self.n_leaves else np.float64)
        if self.edges is not None:
            return np.searchsorted(self.edges, response(self.estimator, inputs.table))
        predicted = np.reshape(self.estimator.predict(inputs.table), len(inputs))
        if self.labels is None:
            return predicted.astype(np.float64)
        return np.searchsorted(self.labels[:-1], predicted, "left")

    def importances(self, layout: TableLayout) -> np.ndarray | None:
        return getattr(self.estimator, "feature_importances_", None)

    def why_no_tree(self, flavor: str) -> str:
        return (
            f"its members are {full_name(self.estimator)}, fitted one by one; {USE_TREES}, "
            "without class_weight, monotonic_cst, absolute_error or poisson"
        )

    @classmethod
    def to_state(cls, partitions: Sequence[Self]) -> dict[str, Any]:
        return {"models": [[one.estimator, one.labels, one.edges] for one in partitions]}

    @classmethod
    def from_state(cls, state: dict[str, Any], count: int, layout: TableLayout) -> list[Self]:
        found = [cls(*fields) for fields in state["models"]]
        require(all(hasattr(one.estimator, "predict") for one in found), "a member is no model")
        return found


def _blocks(inputs: Inputs, width: int) -> Iterator[Inputs]:
    """So that no array has `width` numbers for every row."""
    for rows in row_blocks(len(inputs), min(width, _WIDEST)):
        if rows.stop - rows.start == len(inputs):
            yield inputs
            return
        block = Inputs(inputs.X[rows], inputs.standardizer)
        if inputs.table is not None:
            numbers = np.arange(rows.start, rows.stop)
            block.table = select(inputs.table, numbers, np.arange(inputs.X.shape[1]))
        yield block


def response(estimator: Any, table: Any) -> np.ndarray:
    """A number for each row that rises with the positive class."""
    tags = getattr(estimator, "__sklearn_tags__", None)
    kind = tags().estimator_type if tags else getattr(estimator, "_estimator_type", "")
    if kind != "classifier":
        return np.ravel(estimator.predict(table))
    if hasattr(estimator, "decision_function"):
        return np.ravel(estimator.decision_function(table))
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(table)[:, -1]
    return 1.0 * (estimator.predict(table) == estimator.classes_[-1])


# The kinds of partition, by the key under which a state holds them.
_PARTITIONS: dict[str, type[TablePartition]] = {
    "trees": TreePartition,
    "models": EstimatorPartition,
    "shapes": ShapePartition,
}


def _read_additive_models(
    state: dict[str, Any], layout: TableLayout, flavor: Flavor | None
) -> list[AdditiveModel]:
    sizes = widened(state["n_members"], np.int32, (state["n_members"].size,)).tolist()
    require(sizes and min(sizes) > 0, "it has no members")
    count, n_choices = sum(sizes), layout.n_classes
    steps, errors = (widened(state[name], np.float64, (count,)) for name in ("steps", "errors"))
    require(np.isfinite([steps, errors]).all(), "a step is not a number")
    kinds = [kind for key, kind in _PARTITIONS.items() if key in state]
    require(kinds, "its members are of an unknown kind")
    partitions: Sequence[TablePartition] = kinds[0].from_state(state, count, layout)
    require(len(partitions) == count, "a member is missing")
    if "keys" in state:
        if not (isinstance(flavor, Reweight) and len(sizes) == 1):
            raise ValueError("its members do not suit it")
        partitions = FernPartition.of_parts(partitions, state["keys"], flavor.n_reused)
    members = []
    all_values = separated(state["values"], np.int64 if n_choices > 2 else np.float64, count)
    for partition, values, error in zip(partitions, all_values, errors.tolist(), strict=True):
        require(len(values) == partition.n_leaves, "a member's values do not suit its leaves")
        require(len(values) or not n_choices, "a member has no leaves")
        require(n_choices <= 2 or values.max() < n_choices, "a member votes for an unknown class")
        members.append(Member(partition, values if len(values) else None, error))
    starts = starts_of(sizes)
    return [AdditiveModel(members[span], steps[span]) for span in map(slice, starts, starts[1:])]
