"""All that boosting learns, and the scores that it gives."""

import copy
import functools
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.special import log_expit

from .._data.member_input import as_members_take_it, select
from .._engine.arrays import require
from .._engine.boosting.additive_model import AdditiveModel, Member, StumpPredictor
from .._engine.boosting.inputs import Inputs, Standardizer
from .._engine.boosting.learners.shapes import ShapePartition
from .._engine.boosting.partitions import FernPartition, Partition, TreePartition
from .._engine.trees.leaves import Votes
from .._parameters import check_parameters
from .._runtime.threads import checkpoint
from ..flavors import Flavor
from ..tabular._members import EstimatorPartition
from ..tabular._saved_chains import chains_from, parts_of_chains
from .base import NoTreeEnsembleError, TableModel, full_name
from .links import Link
from .tree_ensemble import TreeEnsemble

_PREDICTIONS_A_BLOCK = 1 << 20


@dataclass(frozen=True, eq=False)
class FittedBoosting(TableModel):
    additive_models: list[AdditiveModel]  # one, or one for each class against the rest
    standardizer: Standardizer | None
    flavor: Flavor | None  # None for a regressor
    link: float  # the log odds for a score of 1
    models: list[Any] = field(default_factory=list, init=False)  # `estimators_`, once asked for

    @property
    def n_rounds(self) -> int:
        return max(len(additive_model.members) for additive_model in self.additive_models)

    @functools.cached_property
    def members(self) -> list[Member]:
        return [
            member for additive_model in self.additive_models for member in additive_model.members
        ]

    def scores(self, X: Any) -> np.ndarray:
        """(rows, 1) for two classes, else (rows, classes)."""
        return self.scores_of(self._inputs(X), self.n_jobs)

    def scores_of(self, inputs: Inputs, n_jobs: int | None) -> np.ndarray:
        if self._stump_sums is not None and not inputs.is_sparse:
            return self._stump_sums.totals(inputs.X, n_jobs)
        if self._ensemble is not None:
            return self._ensemble.updated(n_jobs=n_jobs).scores(inputs.X)
        return deque(self._stages(inputs), 1)[0]

    def staged_scores(self, X: Any) -> Iterator[np.ndarray]:
        return map(np.copy, self._stages(self._inputs(X)))

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """The (rows, classes) numbers whose softmax is the probabilities."""
        assert self.flavor is not None
        odds = scores * self.link
        if self.targets.width == 2:
            return odds * [-0.5, 0.5]
        if self.all_classes_vote or self.flavor._is_multinomial:
            return odds
        # Each class's chance against the rest. The second term still ranks those that round to 1.
        return log_expit(odds) + 1e-6 * odds

    def uncalibrated_logits(self, X: Any) -> np.ndarray:
        """As the flavour's loss reads the scores, if it has a reading."""
        assert self.flavor is not None
        link = self.flavor._link(self.targets.width) or self.link
        return replace(self, link=link).logits(self.scores(X))

    def predictions(self, X: Any) -> Iterator[np.ndarray]:
        """A regressor's (rows, members) predictions, a block of rows at a time."""
        inputs, step = self._inputs(X), max(1000, _PREDICTIONS_A_BLOCK // len(self.members))
        for first in range(0, max(len(inputs), 1), step):
            rows = np.arange(len(inputs))[first : first + step]
            block = Inputs(inputs.X[rows])
            if inputs.table is not None:
                block.table = select(inputs.table, rows, np.arange(inputs.X.shape[1]))
            yield np.column_stack([member.outputs(block) for member in self.members])

    def sizes(self) -> dict[str, int]:
        sizes = {"n_rounds": self.n_rounds, "n_members": len(self.members)}
        return sizes | (self._forest.sizes() if self._forest else {})

    def importances(self) -> np.ndarray | None:
        if self.targets.classes and self.targets.width == 1:  # nothing to tell apart
            return np.zeros(len(self.schema.kinds))
        weights = np.concatenate([additive_model.steps for additive_model in self.additive_models])
        if self.flavor is not None and not self.all_classes_vote:
            weights *= [np.abs(one.values).max() for one in self.members]  # type: ignore[arg-type]
        if self._forest:
            return replace(self._forest, tree_weights=weights).importances()
        shares = [self._shares_of_columns(member.partition) for member in self.members]
        if any(one is None for one in shares):
            return None
        totals = np.einsum("m,mc", weights, np.array(shares))
        return totals / (totals.sum() or 1.0)

    def _shares_of_columns(self, partition: Partition) -> np.ndarray | None:
        """A shape's go by how steeply it responds to each standardised column."""
        if isinstance(partition, TreePartition):
            return TreeEnsemble(self.schema, self.targets, [partition.tree], False, 0).importances()
        if isinstance(partition, FernPartition):
            shares = list(map(self._shares_of_columns, partition.parts))
            return None if any(one is None for one in shares) else np.array(shares).mean(axis=0)
        if isinstance(partition, ShapePartition):
            assert self.standardizer is not None
            axes, slopes = partition.shape.axes[0], np.square(partition.shape.matrices[0]).sum(0)
            totals = np.bincount(self.standardizer.column[axes], slopes, len(self.schema.kinds))
            return totals / (totals.sum() or 1.0)
        assert isinstance(partition, EstimatorPartition)
        return getattr(partition.model, "feature_importances_", None)

    def to_state(self) -> dict[str, Any]:
        standardizer = self.standardizer and self.standardizer.to_state()
        additive_models = parts_of_chains(self.additive_models)
        return super().to_state() | {
            "chains": additive_models,
            "space": standardizer,
            "flavor": self.flavor,
            "link": self.link,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        schema, outputs = cls.schema_and_targets(state)
        flavor, link, n_classes = state["flavor"], float(state["link"]), outputs.width
        require(
            isinstance(flavor, Flavor) if outputs.classes else flavor is None, "it lacks a flavour"
        )
        require(len(outputs.names) == 1 and 0 < link < np.inf, "its link is impossible")
        if flavor is not None:
            check_parameters(flavor)
        standardizer = state["space"] and Standardizer.from_state(state["space"], len(schema.kinds))
        all_vote = flavor is not None and flavor._votes and n_classes > 2
        n_votes = n_classes if all_vote else 2 if outputs.classes else 0
        additive_models = chains_from(state["chains"], schema, standardizer, n_votes, flavor)
        require(
            len(additive_models) == (1 if all_vote or n_classes <= 2 else n_classes),
            "a class is missing",
        )
        return cls(schema, outputs, additive_models, standardizer, flavor, link)

    @property
    def all_classes_vote(self) -> bool:
        return self.flavor is not None and self.flavor._votes and self.targets.width > 2

    @property
    def _width(self) -> int:
        return self.targets.width if self.targets.width > 2 else 1

    @functools.cached_property
    def _forest(self) -> TreeEnsemble | None:
        """The members as trees, if that is what they are."""
        partitions = [member.partition for member in self.members]
        trees = [one.tree for one in partitions if isinstance(one, TreePartition)]
        return TreeEnsemble(self.schema, self.targets, trees, False, 0) if trees else None

    @property
    def _simply_adds(self) -> bool:
        return self.flavor is not None and type(self.flavor).add is Flavor.add

    @functools.cached_property
    def _stump_sums(self) -> StumpPredictor | None:
        return (
            StumpPredictor.of(self.additive_models)
            if self._simply_adds and not self.all_classes_vote
            else None
        )

    @functools.cached_property
    def _ensemble(self) -> TreeEnsemble | None:
        """For trees whose outputs are simply added, or of which the median is taken."""
        if self._forest is None or not (self._simply_adds or self.flavor is None):
            return None
        votes: list[Votes] = []
        for column, additive_model in enumerate(self.additive_models):
            for (_, values, _), step in zip(*additive_model, strict=True):
                assert values is not None
                ones = np.ones(len(values), np.int32)
                if self.flavor is None:
                    votes.append(Votes(ones, ones * len(votes), values))
                elif self.all_classes_vote:
                    votes.append(Votes(ones, values.astype(np.int32), ones * step))
                else:
                    votes.append(Votes(ones, ones * column, values * step))
        if self.flavor is None:
            steps = self.additive_models[0].steps
            return replace(self._forest, leaf_votes=votes, link=Link.MEDIAN, tree_weights=steps)
        is_softmax = self.all_classes_vote or self.flavor._is_multinomial
        link = Link.SOFTMAX if is_softmax else Link.ONE_VS_REST
        link = Link.SIGMOID if self.targets.width == 2 else link
        return replace(self._forest, leaf_votes=votes, link=link, scale=self.link)

    def tree_ensemble(self) -> TreeEnsemble:
        if self._ensemble is not None:
            return self._ensemble.updated(name=self.name).with_parameters(vars(self))
        flavor, first = type(self.flavor).__name__, self.members[0].partition
        remedy = (
            "give it a DecisionTreeClassifier or DecisionTreeRegressor of Fernwood's as estimator"
        )
        if self.flavor is not None and not self._simply_adds:
            why = f"the flavour {flavor} does not simply add its members; choose another flavor"
        elif isinstance(first, FernPartition):
            why = f"the flavour {flavor} joins its members into ferns; choose another flavor"
        elif isinstance(first, EstimatorPartition):
            why = (
                f"its members are {full_name(first.model)}, fitted one by one; {remedy}, without "
                "class_weight, monotonic_cst, absolute_error or poisson"
            )
        else:
            why = f"its members are random shapes or projections; {remedy}"
        raise NoTreeEnsembleError(why)

    def _inputs(self, X: Any) -> Inputs:
        inputs = Inputs(self.encode(X), self.standardizer)
        first = self.members[0].partition
        if isinstance(getattr(first, "parts", [first])[0], EstimatorPartition):
            inputs.table = as_members_take_it(X, self.schema, inputs.X)
        return inputs

    def _stages(self, inputs: Inputs) -> Iterator[np.ndarray]:
        """The same array after each round."""
        scores, rows = np.zeros((self._width, len(inputs))), np.arange(len(inputs))
        # Copies, since `add` may keep notes.
        flavors: list[Any] = [copy.deepcopy(self.flavor) for _ in self.additive_models]
        for round_ in range(self.n_rounds):
            checkpoint()
            for column, (members, steps) in enumerate(self.additive_models):
                if round_ >= len(members):
                    continue
                outputs = members[round_].outputs(inputs)
                if self.all_classes_vote:
                    scores[outputs, rows] += steps[round_]
                else:
                    term = steps[round_] * outputs
                    scores[column] = flavors[column].add(scores[column].copy(), term)
            yield scores.T
