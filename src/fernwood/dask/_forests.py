"""Growing a forest's trees on the workers: Dask's `Grower` and `ShardGrower`."""

from collections.abc import Sequence
from dataclasses import dataclass

from dask.delayed import Delayed

from .._data.bootstrap import BootstrapSampler
from .._data.schema import Schema
from .._data.targets import Targets
from .._data.training_set import TrainingSet
from .._engine.trees.tree import Tree
from .._warnings import warn
from ..tabular.growing import ForestPlan
from ._shards import deal, shard_count
from ._survey import SurveyedTable
from ._workers import Workers, shipped, task


@dataclass(frozen=True)
class ClusterGrower:
    """Every worker gets all rows."""

    workers: Workers

    def grow(
        self, plan: ForestPlan, data: TrainingSet, sampler: BootstrapSampler, seeds: list[int]
    ) -> list[Tree]:
        return _grow(plan, [(shipped(data), shipped(sampler))], seeds, self.workers)


@dataclass(frozen=True)
class ClusterShardGrower:
    """The rows are dealt into shards of about `shard_rows`, and a tree grows on one."""

    table: SurveyedTable
    shard_rows: int
    workers: Workers

    @property
    def schema(self) -> Schema:
        return self.table.coding.schema

    @property
    def targets(self) -> Targets:
        return self.table.coding.targets

    def grow(self, plan: ForestPlan, seeds: list[int], shard_seed: int) -> list[Tree]:
        n_shards = shard_count(self.table, self.shard_rows)
        if n_shards > len(seeds):
            warn(
                f"The rows make {n_shards:,} shards, and {len(seeds):,} trees learn from only one "
                f"each; set n_estimators={n_shards} to use all rows."
            )
        shards = deal(self.table, n_shards, min(n_shards, len(seeds)), shard_seed)
        sources = [
            (one, task(BootstrapSampler.over, one, None, plan.max_samples)) for one in shards
        ]
        return _grow(plan, sources, seeds, self.workers)


def _grow(
    plan: ForestPlan, sources: Sequence[tuple[Delayed, Delayed]], seeds: list[int], workers: Workers
) -> list[Tree]:
    """Tree `i` grows on the data and sampler of `sources[i % len(sources)]`, on any cluster."""
    shipped_plan = shipped(plan)
    step = len(sources) * -(-workers.tasks_wanted() // len(sources))
    tasks = [
        task(type(plan).grow, shipped_plan, *sources[first % len(sources)], seeds[first::step])
        for first in range(min(step, len(seeds)))
    ]
    batches = workers.run("Growing trees", tasks)
    return [batches[index % step][index // step] for index in range(len(seeds))]
