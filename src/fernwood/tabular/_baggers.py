"""Fitting a batch of a bagging model's members: Fernwood's trees, or anything else."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from .._data.bootstrap import BootstrapSampler, Sample
from .._data.member_input import per_row, select
from .._data.targets import class_weights
from .._data.training_set import TrainingSet
from .._engine.trees.split.splitter import BINNED, RANDOM
from .._engine.trees.tree import Tree
from .._models.bagging import BaggingModel
from .._models.tree_ensemble import TreeEnsemble
from .._runtime.rng import draw_counts, new_rng
from .._runtime.threads import on_one_thread, thread_count
from ._ensemble import seeded_clone
from ._out_of_bag import OutOfBag
from ._sklearn.callbacks import Watch
from ._tally import Tally
from ._undersampling import Undersampling
from .trees import DecisionTree, DecisionTreeClassifier


@dataclass(frozen=True)
class Plan:
    """What each member is fitted on. All of it follows from the member's seed."""

    data: TrainingSet
    bags: BootstrapSampler
    n_features: int
    repeats_features: bool
    voting: str
    n_jobs: int | None
    advance: Callable[[], None]
    watch: Watch

    def features(self, seed: int) -> np.ndarray:
        n_columns, another_rng = self.data.X.shape[1], new_rng(seed ^ 0x5DEECE66D)
        counts = draw_counts(n_columns, self.n_features, another_rng, self.repeats_features)
        return np.repeat(np.arange(n_columns), counts)


class Bagger:
    plan: Plan

    def fit(
        self, seeds: list[int], earlier: BaggingModel | None, tally: Tally | None
    ) -> BaggingModel:
        """`earlier` with a member for each seed, unless a callback stops the fit."""
        plan = self.plan

        def bag_of(members: list[Any]) -> BaggingModel:
            samples = [Sample(plan.bags, seed) for seed in seeds[: len(members)]]
            features = [plan.features(sample.seed) for sample in samples]
            forest, others = self._kept_as(members)
            bag = BaggingModel(
                plan.data.schema, plan.data.targets, features, forest, others, samples
            )
            return bag.with_parameters({"voting": plan.voting, "n_jobs": plan.n_jobs})

        def learned(members: list[Any]) -> BaggingModel:
            return earlier.joined(bag_of(members)) if earlier else bag_of(members)

        more = bag_of(
            plan.watch.fit_members(self._fit_one, seeds, thread_count(plan.n_jobs), learned)
        )
        if tally is not None:
            self._vote(more, tally)
        return earlier.joined(more) if earlier else more

    def _fit_one(self, seed: int) -> Any:
        raise NotImplementedError

    def _kept_as(self, members: list[Any]) -> tuple[TreeEnsemble | None, list[Any]]:
        raise NotImplementedError

    def _vote(self, bag: BaggingModel, tally: Tally) -> None:
        raise NotImplementedError


class TreeBagger(Bagger):
    """Grows trees as a forest does, on a table that is ranked once."""

    def __init__(self, plan: Plan, template: DecisionTree) -> None:
        method = BINNED if template.splitter == "best" else RANDOM
        self.plan, self.class_weight = plan, template._class_weight()
        self.trainer = template._trainer(plan.data, method, plan.n_features, plan.n_jobs)
        self.undersampling, data = None, plan.data
        if data.targets.classes:
            weights = self._weighted(data.weights[data.kept])
            is_asked = self.class_weight is not None
            self.undersampling = Undersampling.of(self.trainer.targets, weights, is_asked)

    def _weighted(self, weights: np.ndarray) -> np.ndarray:
        if self.class_weight is None:
            return weights
        data = self.plan.data
        return weights * class_weights(self.class_weight, data.targets, data.y[data.kept], weights)

    def _kept_as(self, members: list[Any]) -> tuple[TreeEnsemble | None, list[Any]]:
        (schema, outputs, *_), recipe = self.plan.data, self.trainer.params
        return TreeEnsemble(schema, outputs, members, recipe.by_entropy, recipe.n_candidates), []

    def _vote(self, bag: BaggingModel, tally: Tally) -> None:
        assert bag.forest is not None
        predictor = bag.forest.predictor()
        OutOfBag(self.plan.data, predictor, bag.samples, self.plan.n_jobs).vote(tally)

    def _fit_one(self, seed: int) -> Tree:
        data, rng, features = self.plan.data, new_rng(seed), self.plan.features(seed)
        weights = self._weighted(data.weights[data.kept] * self.plan.bags.draw(rng))
        if not weights.any():
            raise ValueError("class_weight leaves a member's sample without any weight.")
        if self.undersampling:
            weights = self.undersampling.apply(weights, seed)
        tree = self.trainer.grow_tree(weights, rng, features)
        self.plan.advance()
        return tree


class AnyBagger(Bagger):
    """Fits clones of an estimator: by weights if it takes them, else on repeated rows."""

    def __init__(self, plan: Plan, template: Any, table: Any, arguments: dict[str, Any]) -> None:
        self.plan, self.template, self.table, self.arguments = plan, template, table, arguments
        targets, outputs = plan.data.y, plan.data.targets
        if outputs.classes:
            self.y = outputs.labels(targets)
        else:
            self.y = targets[:, 0] if outputs.width == 1 else targets

    def _kept_as(self, members: list[Any]) -> tuple[TreeEnsemble | None, list[Any]]:
        return None, members

    def _vote(self, bag: BaggingModel, tally: Tally) -> None:
        for index, sample in enumerate(bag.samples):
            if len(rows := np.flatnonzero(sample.counts() == 0)):
                tally.totals[rows] += bag.votes(index, self.table, rows)
                tally.n_votes[rows] += 1

    @on_one_thread()
    def _fit_one(self, seed: int) -> Any:
        data, features = self.plan.data, self.plan.features(seed)
        random, counts = np.random.RandomState(seed % 2**32), self.plan.bags.draw(new_rng(seed))
        member = seeded_clone(self.template, random)
        rows, counts = data.kept[counts > 0], counts[counts > 0]
        weights, extras = data.weights[rows] * counts, {}
        if has_fit_parameter(member, "sample_weight"):
            extras["sample_weight"] = weights
        elif np.ptp(data.weights[rows]) == 0:
            rows = np.repeat(rows, counts)
        else:
            rows = np.sort(random.choice(rows, counts.sum(), p=weights / weights.sum()))
        extras = per_row(self.arguments, rows, data.n_rows) | extras
        if data.targets.classes and np.ptp(data.y[rows]) == 0:
            member, extras = DecisionTreeClassifier(), {}  # many classifiers refuse a single class
        member.fit(select(self.table, rows, features), self.y[rows], **extras)
        self.plan.advance()
        return member
