"""Growing a forest's trees, and the interface by which a backend decides where.

A `ForestPlan` says what to grow. A tree depends only on the plan, the data and its own seed, so a
`Grower` may work in any batches on any machine, and the forest is the same to the bit.
`ThreadGrower` is the usual one, and `fernwood.dask` has those for clusters. They are handed to
`forests.fit_forest` or `forests.fit_forest_on_shards`. This is not part of the public interface.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._data.bootstrap import BootstrapSampler
from .._data.schema import Schema
from .._data.targets import Targets, balancing_factors
from .._data.training_set import TrainingSet
from .._engine.arrays import starts_of
from .._engine.trees.grow.builder import TreeBuilder
from .._engine.trees.tree import Tree
from .._runtime.progress import progress
from .._runtime.rng import new_rng
from .._runtime.threads import run_all, thread_count
from ._sklearn.callbacks import Watch
from ._tree_spec import TreeSpec

_FEWEST_ROWS = 20  # of a class, that an undersampled tree keeps on average
_HIGHEST_RATE = 0.9  # above it, all rows stay
_LOWEST_FOR_ONE_CLASS = 1 / 3


@dataclass(frozen=True)
class ForestPlan:
    """What a forest's parameters say about each tree. It is small, and can be pickled."""

    tree: TreeSpec
    method: int  # the splitter's BINNED or RANDOM
    bootstrap: bool
    max_samples: float | None
    class_weight: Any
    n_jobs: int | None

    def sampler(self, data: TrainingSet, groups: Any = None) -> BootstrapSampler:
        return BootstrapSampler.over(data, groups, self.max_samples, self.bootstrap)

    def builder(self, data: TrainingSet) -> TreeBuilder:
        return self.tree.builder(data, self.method, self.n_jobs)

    def grow(self, data: TrainingSet, sampler: BootstrapSampler, seeds: list[int]) -> list[Tree]:
        """A tree for each seed, in this process."""
        return run_all(self.prepare(data, sampler), seeds, thread_count(self.n_jobs))

    def prepare(self, data: TrainingSet, sampler: BootstrapSampler) -> Callable[[int], Tree]:
        """Ranks the table, and gives the function that grows a seed's tree, on any thread."""
        builder, weights = self.builder(data), data.of_kept(data.weights)
        balances_samples = self.bootstrap and self.class_weight == "balanced_subsample"
        undersampling, is_asked = None, self.class_weight is not None
        # Without bootstrap, a weight of 2 stays the same as a repeated row.
        if builder.is_classifier and (self.bootstrap or is_asked):
            factors = balancing_factors(builder.targets, weights) if balances_samples else 1.0
            undersampling = Undersampling.of(builder.targets, weights * factors, is_asked)

        def grow_tree(seed: int) -> Tree:
            rng = new_rng(seed)
            if self.bootstrap and not balances_samples and not undersampling:
                return builder.grow_tree(weights, rng, counts=sampler.draw(rng))
            in_bag = weights * sampler.draw(rng) if self.bootstrap else weights
            if balances_samples:
                in_bag *= balancing_factors(builder.targets, in_bag)
            if undersampling:
                in_bag = undersampling.apply(in_bag, seed)
            return builder.grow_tree(in_bag, rng)

        return grow_tree


class Grower(Protocol):
    """Grows trees on a table in memory."""

    def grow(
        self, plan: ForestPlan, data: TrainingSet, sampler: BootstrapSampler, seeds: list[int]
    ) -> list[Tree]:
        """What `plan.grow` gives; or only its first trees, if the user stops the fit."""


class ShardGrower(Protocol):
    """Grows trees on a table that no one machine holds, each on a random shard of its rows."""

    @property
    def schema(self) -> Schema: ...

    @property
    def targets(self) -> Targets: ...

    def grow(self, plan: ForestPlan, seeds: list[int], shard_seed: int) -> list[Tree]:
        """A tree for each seed. `shard_seed` decides which rows make a shard."""


@dataclass(frozen=True)
class ThreadGrower:
    """The `Grower` of `fit`: the thread pool, with a progress bar and scikit-learn's callbacks."""

    verbose: int
    watch: Watch
    model_so_far: Callable[[list[Tree]], Any]  # what callbacks see

    def grow(
        self, plan: ForestPlan, data: TrainingSet, sampler: BootstrapSampler, seeds: list[int]
    ) -> list[Tree]:
        grow_tree, n_threads = plan.prepare(data, sampler), thread_count(plan.n_jobs)

        def counted(seed: int) -> Tree:
            tree = grow_tree(seed)
            advance()
            return tree

        with progress("Growing trees", len(seeds), self.verbose) as advance:
            return self.watch.fit_members(counted, seeds, n_threads, self.model_so_far)


class Undersampling(NamedTuple):
    """Makes class weights count in trees that grow until their leaves are pure.

    A pure leaf votes the same whatever its weight, so weights alone do not move a rare class's
    boundary. Each tree therefore leaves out rows of the lighter classes, as a balanced random
    forest does (Chen, Liaw and Breiman, 2004), and the rest carry their weight. Heavy rows are
    drawn no more often than others, so they keep their out-of-bag votes.
    """

    labels: np.ndarray
    rates: np.ndarray  # each row's chance to stay

    @classmethod
    def of(cls, targets: np.ndarray, weights: np.ndarray, is_asked: bool) -> "Undersampling | None":
        """For (rows, outputs) classes. None if no class is light.

        Unless `class_weight` asks for it, weights must go by class alone. A survey's weights, say,
        can differ between classes too, and a light class's rows may be the only ones of their kind.
        """
        if weights.min() == weights.max():
            return None
        axis = 0 if targets.shape[1] > 1 else None  # each combination of classes counts as one
        _, labels, counts = np.unique(targets, axis=axis, return_inverse=True, return_counts=True)
        labels = labels.ravel()
        # Medians, so that one huge weight does not make its class heavy.
        medians = weights[np.lexsort((weights, labels))[starts_of(counts)[:-1] + counts // 2]]
        if not is_asked and (weights != medians[labels]).any():
            return None
        medians = np.maximum(medians, 1e-300)
        logs = np.log(medians)
        usual = np.average(logs, weights=counts * (medians / medians.max()))
        # One rare class among many hardly moves the usual weight, so it has a say of its own.
        for_heaviest = np.maximum(np.exp((logs - logs.max()) / 2), _LOWEST_FOR_ONE_CLASS)
        rates = np.minimum(np.exp(np.minimum(logs - usual, 0.0)), for_heaviest)
        rates = np.maximum(rates, _FEWEST_ROWS / counts)
        if rates.min() > _HIGHEST_RATE:
            return None
        return cls(labels, np.where(rates > _HIGHEST_RATE, 1.0, rates)[labels])

    def apply(self, weights: np.ndarray, seed: int) -> np.ndarray:
        """A tree's weights with some set to 0. Each class keeps its total."""
        kept = weights * (np.random.default_rng(seed).random(len(weights)) < self.rates)
        before, after = np.bincount(self.labels, weights), np.bincount(self.labels, kept)
        factors = np.divide(before, after, out=np.zeros_like(after), where=after > 0)
        return np.where(after[self.labels] > 0, kept * factors[self.labels], weights)
