"""Fitting the members of a bagging model: Fernwood's trees, or clones of any estimator."""

from dataclasses import dataclass
from typing import Any, Protocol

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
from .._runtime.threads import on_one_thread
from ._ensemble import seeded_clone
from ._out_of_bag import OutOfBagAccumulator, OutOfBagTrees
from ._tree_spec import TreeSpec
from .growing import Undersampling
from .trees import DecisionTree, DecisionTreeClassifier


@dataclass(frozen=True)
class Subsets:
    """The rows and the columns of each member. Both follow from its seed."""

    data: TrainingSet
    sampler: BootstrapSampler
    n_features: int
    repeats_features: bool

    def features(self, seed: int) -> np.ndarray:
        n_columns, another_rng = self.data.X.shape[1], new_rng(seed ^ 0x5DEECE66D)
        counts = draw_counts(n_columns, self.n_features, another_rng, self.repeats_features)
        return np.repeat(np.arange(n_columns), counts)

    def model(
        self, seeds: list[int], forest: TreeEnsemble | None, members: list[Any]
    ) -> BaggingModel:
        features, samples = map(self.features, seeds), [Sample(self.sampler, one) for one in seeds]
        schema, targets = self.data.schema, self.data.targets
        return BaggingModel(schema, targets, list(features), forest, members, samples)


class MemberFitter(Protocol):
    def fit(self, seed: int) -> Any:
        """One member. Threads call this at the same time."""

    def model(self, seeds: list[int], members: list[Any]) -> BaggingModel:
        """The model of the members that `fit` gave for these seeds."""

    def add_votes(self, model: BaggingModel, votes: OutOfBagAccumulator) -> None:
        """Add what the model's members predict for their out-of-bag rows."""


class TreeFitter:
    """Grows trees as a forest does, on a table that is ranked once."""

    def __init__(self, subsets: Subsets, template: DecisionTree, n_jobs: int | None) -> None:
        data, method = subsets.data, BINNED if template.splitter == "best" else RANDOM
        self.subsets, self.data, self.class_weight = subsets, data, template._class_weight()
        self.builder = TreeSpec.of(template).builder(data, method, n_jobs, subsets.n_features)
        self.undersampling = None
        if data.targets.classes:
            weights = self._weighted(data.weights[data.kept])
            is_asked = self.class_weight is not None
            self.undersampling = Undersampling.of(self.builder.targets, weights, is_asked)

    def fit(self, seed: int) -> Tree:
        data, rng = self.data, new_rng(seed)
        weights = self._weighted(data.weights[data.kept] * self.subsets.sampler.draw(rng))
        if not weights.any():
            raise ValueError("class_weight leaves a member's sample without any weight.")
        if self.undersampling:
            weights = self.undersampling.apply(weights, seed)
        return self.builder.grow_tree(weights, rng, self.subsets.features(seed))

    def model(self, seeds: list[int], members: list[Tree]) -> BaggingModel:
        (schema, targets, *_), params = self.data, self.builder.params
        forest = TreeEnsemble(schema, targets, members, params.by_entropy, params.n_candidates)
        return self.subsets.model(seeds, forest, [])

    def add_votes(self, model: BaggingModel, votes: OutOfBagAccumulator) -> None:
        OutOfBagTrees(self.data, model.tree_ensemble(), model.samples).add_votes(votes)

    def _weighted(self, weights: np.ndarray) -> np.ndarray:
        if self.class_weight is None:
            return weights
        data = self.data
        return weights * class_weights(self.class_weight, data.targets, data.y[data.kept], weights)


class EstimatorFitter:
    """Fits clones of an estimator: by weights if it takes them, else on repeated rows."""

    def __init__(self, subsets: Subsets, template: Any, table: Any, params: dict[str, Any]) -> None:
        self.subsets, self.template, self.table, self.params = subsets, template, table, params
        y, targets = subsets.data.y, subsets.data.targets
        self.y = targets.labels(y) if targets.classes else y[:, 0] if targets.width == 1 else y

    @on_one_thread()
    def fit(self, seed: int) -> Any:
        data, counts = self.subsets.data, self.subsets.sampler.draw(new_rng(seed))
        random = np.random.RandomState(seed % 2**32)
        member = seeded_clone(self.template, random)
        rows, counts = data.kept[counts > 0], counts[counts > 0]
        weights, extras = data.weights[rows] * counts, {}
        if has_fit_parameter(member, "sample_weight"):
            extras["sample_weight"] = weights
        elif np.ptp(data.weights[rows]) == 0:
            rows = np.repeat(rows, counts)
        else:
            rows = np.sort(random.choice(rows, counts.sum(), p=weights / weights.sum()))
        extras = per_row(self.params, rows, data.n_rows) | extras
        if data.targets.classes and np.ptp(data.y[rows]) == 0:
            member, extras = DecisionTreeClassifier(), {}  # many classifiers refuse a single class
        member.fit(select(self.table, rows, self.subsets.features(seed)), self.y[rows], **extras)
        return member

    def model(self, seeds: list[int], members: list[Any]) -> BaggingModel:
        return self.subsets.model(seeds, None, members)

    def add_votes(self, model: BaggingModel, votes: OutOfBagAccumulator) -> None:
        in_bag = [np.packbits(sample.counts() > 0) for sample in model.samples]

        def add_to(block: slice, totals: np.ndarray) -> None:
            for index, bits in enumerate(in_bag):
                if len(rows := np.flatnonzero(np.unpackbits(bits, count=block.stop)[block] == 0)):
                    totals[rows] += model.votes(index, self.table, block.start + rows)
                    votes.n_votes[block.start + rows] += 1

        votes.add(add_to)
