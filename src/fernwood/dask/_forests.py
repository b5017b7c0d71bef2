"""Growing a forest's trees on the workers."""

from collections.abc import Sequence
from typing import Any

from dask.delayed import Delayed
from sklearn.base import clone

from .._data.bootstrap import BootstrapSampler
from .._data.training_set import TrainingSet
from .._engine.trees.tree import Tree
from .._warnings import warn
from ..tabular.forests import Forest
from ._shards import deal, shard_count
from ._survey import SurveyedTable
from ._workers import Workers, shipped, task


def fit_whole(forest: Forest, data: TrainingSet, groups: Any, workers: Workers) -> None:
    """Every worker gets all rows."""

    def grow(data: TrainingSet, bags: BootstrapSampler, seeds: list[int]) -> list[Tree]:
        return _grow(forest, [(shipped(data), shipped(bags))], seeds, workers)

    forest._fit(data, groups, grow)


def fit_shards(forest: Forest, table: SurveyedTable, shard_rows: int, workers: Workers) -> None:
    forest._check_bootstrap(groups=None)
    *seeds, dealing_seed = forest._seeds(forest.n_estimators + 1)
    n_shards = shard_count(table, shard_rows)
    if n_shards > len(seeds):
        warn(
            f"The rows make {n_shards:,} shards, and {len(seeds):,} trees learn from only one "
            f"each; set n_estimators={n_shards} to use all rows."
        )
    shards = deal(table, n_shards, min(n_shards, len(seeds)), dealing_seed)
    sources = [
        (shard, task(BootstrapSampler.over, shard, None, forest.max_samples)) for shard in shards
    ]
    trees = _grow(forest, sources, seeds, workers)
    forest._adopt(forest._assemble(table.coding.schema, table.coding.targets, trees), {})


def _grow(
    forest: Forest, sources: Sequence[tuple[Delayed, Delayed]], seeds: list[int], workers: Workers
) -> list[Tree]:
    """Tree `i` grows on the data and bags of `sources[i % len(sources)]`, on any cluster."""
    grower = shipped(clone(forest).set_params(verbose=0))
    step = len(sources) * -(-workers.tasks_wanted() // len(sources))
    tasks = [
        task(type(forest)._grow, grower, *sources[first % len(sources)], seeds[first::step])
        for first in range(min(step, len(seeds)))
    ]
    batches = workers.run("Growing trees", tasks)
    return [batches[index % step][index // step] for index in range(len(seeds))]
