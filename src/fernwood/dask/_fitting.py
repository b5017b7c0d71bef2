"""Fitting forests and ferns on a cluster, as backends of `tabular.growing` and `tabular.ferns`.

Data in memory is sent whole to every worker. Partitioned data is scanned once for its schema, and
then shuffled into shards.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from dask import is_dask_collection
from dask.delayed import Delayed
from distributed import Client
from scipy.sparse import issparse

from .._data.bootstrap import BootstrapSampler
from .._data.schema import Schema
from .._data.targets import Targets
from .._data.training_set import TrainingSet
from .._engine.arrays import require
from .._engine.trees.tree import Tree
from .._estimator import change_model, model_of
from .._models.base import TableModel
from .._models.decision import Decision, usual_positive
from .._models.ferns import FernsModel
from .._models.model import full_name
from .._parameters import check_parameters, whole
from .._warnings import warn
from ..tabular.ferns import FernsPlan, RandomFernsClassifier, fit_ferns, fit_ferns_on_shards
from ..tabular.forests import Forest, fit_forest, fit_forest_on_shards
from ..tabular.growing import ForestPlan
from ._boosting import Booster, boost_partitions
from ._encoding import Encoder, PartitionedTable, scan_partitions
from ._partitions import draw_shards, partitions_of, shard_count
from ._workers import Workers, shipped, task

_NEED_ALL_ROWS = ("oob_score", "oob_importance", "warm_start", "quantiles")
_MAX_SHARD_ROWS = 1_000_000  # trees grow with their shards, and the client must hold them all
# A shard is held as it arrived, sorted, ranked and in the grower's buffers, beside the next one.
_BYTES_PER_CELL, _BYTES_PER_ROW = 64, 1000
_FAN_IN = 4  # ferns' counts that one task adds up


def fit_on_cluster(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    shard_rows: int | None,
    client: Client | None,
) -> None:
    if not isinstance(model, Forest | RandomFernsClassifier | Booster):
        raise TypeError(
            f"{full_name(model)} cannot be fitted on a cluster; use Fernwood's gradient "
            "boosting, random forests, extra trees or ferns."
        )
    if is_dask_collection(X):
        if groups is not None:
            raise ValueError("groups cannot work on partitioned data; leave it out, or compute X.")
        fit_partitions(model, partitions_of(X, y, sample_weight), shard_rows, client)
        return
    if any(map(is_dask_collection, (y, sample_weight, groups))):
        raise TypeError("X is in memory, so y, sample_weight and groups must be too; compute them.")
    if shard_rows is not None:
        raise ValueError("shard_rows is for a Dask array or frame; leave it out, or partition X.")
    workers = Workers.of(client, model.verbose)
    if isinstance(model, Booster):
        require(not issparse(X), "Gradient boosting on a cluster cannot take a sparse X.")
        boost_partitions(model, [shipped((X, y, sample_weight))], groups, workers)
    elif isinstance(model, Forest):
        fit_forest(model, X, y, sample_weight, groups, _ClusterGrower(workers))
    elif groups is None:
        fit_ferns(model, X, y, sample_weight, partial(_count_in_memory, workers))
    else:
        raise ValueError("groups sets how samples are drawn, and ferns have none; leave it out.")


def fit_partitions(
    model: Forest | RandomFernsClassifier | Booster,
    partitions: Sequence[Delayed],
    shard_rows: int | None,
    client: Client | None,
) -> int:
    """Each partition computes to (X, y, sample_weight). Returns the number of rows."""
    if isinstance(model, Booster):
        require(shard_rows is None, "shard_rows is not for gradient boosting; leave it out.")
        return boost_partitions(model, partitions, None, Workers.of(client, model.verbose))
    check_parameters(model)
    for name in _NEED_ALL_ROWS:
        if getattr(model, name, False):
            raise ValueError(
                f"{name} cannot work on partitioned data, where each tree knows only its shard of "
                f"the rows; set {name}=False, or fit on data in memory."
            )
    if shard_rows is not None and not whole(1).accepts(shard_rows):
        raise ValueError(f"shard_rows must be {whole(1).wording}, or None; got {shard_rows!r}.")
    workers = Workers.of(client, model.verbose)
    table = scan_partitions(model, partitions, workers)
    if shard_rows is None:
        row_bytes = _BYTES_PER_ROW + _BYTES_PER_CELL * table.encoder.width
        shard_rows = max(1, int(min(_MAX_SHARD_ROWS, workers.bytes_per_thread() / row_bytes)))
    if isinstance(model, Forest):
        fit_forest_on_shards(model, _ClusterShardGrower(table, shard_rows, workers))
    else:
        fit_ferns_on_shards(model, partial(_count_partitions, table, shard_rows, workers))
    if len(classes := table.encoder.targets.classes) == 1:
        decision = Decision(usual_positive(classes[0], table.class_totals))
        change_model(model, model_of(model, TableModel).updated(decision=decision))
    return sum(table.sizes)


@dataclass(frozen=True)
class _ClusterGrower:
    """The `Grower` of data in memory. Every worker gets all rows."""

    workers: Workers

    def grow(
        self, plan: ForestPlan, data: TrainingSet, sampler: BootstrapSampler, seeds: list[int]
    ) -> list[Tree]:
        return _grow(plan, [(shipped(data), shipped(sampler))], seeds, self.workers)


@dataclass(frozen=True)
class _ClusterShardGrower:
    """The `ShardGrower`. Each tree grows on one shard of about `shard_rows` rows."""

    table: PartitionedTable
    shard_rows: int
    workers: Workers

    @property
    def schema(self) -> Schema:
        return self.table.encoder.schema

    @property
    def targets(self) -> Targets:
        return self.table.encoder.targets

    def grow(self, plan: ForestPlan, seeds: list[int], shard_seed: int) -> list[Tree]:
        n_shards = shard_count(self.table, self.shard_rows)
        if n_shards > len(seeds):
            warn(
                f"The rows make {n_shards:,} shards, and {len(seeds):,} trees learn from only one "
                f"each; set n_estimators={n_shards} to use all rows."
            )
        shards = draw_shards(self.table, n_shards, min(n_shards, len(seeds)), shard_seed)
        samplers = [task(BootstrapSampler.over, one, None, plan.max_samples) for one in shards]
        return _grow(plan, list(zip(shards, samplers, strict=True)), seeds, self.workers)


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


def _count_in_memory(workers: Workers, empty: FernsModel, data: TrainingSet) -> FernsModel:
    """Each task counts all rows in some ferns, so that weights are added in the usual order."""
    n_ferns, rows = len(empty.counts), shipped(data)
    n_tasks = min(workers.tasks_wanted(), n_ferns)
    ends = [n_ferns * index // n_tasks for index in range(n_tasks + 1)]
    batches = [shipped(empty.of_ferns(slice(*pair))) for pair in itertools.pairwise(ends)]
    counted = workers.run("Counting", [task(_count, batch, rows) for batch in batches])
    counts = [counts for batch in counted for counts in batch.counts]
    return replace(empty, counts=counts, class_weights=counted[0].class_weights)


def _count_partitions(
    table: PartitionedTable, shard_rows: int, workers: Workers, plan: FernsPlan, shard_seed: int
) -> FernsModel:
    """The tests are drawn and calibrated on one shard. Each partition is counted where it lies."""
    plan.check_memory(table.encoder.targets.width, sum(table.sizes))
    (shard,) = draw_shards(table, shard_count(table, shard_rows), 1, shard_seed)
    # Fetched, since with random_state=None a worker that took over would draw other tests.
    empty = shipped(*workers.run("Drawing", [task(FernsPlan.draw, shipped(plan), shard)]))
    sums = [task(_count_block, empty, table.shipped_encoder, block) for block in table.blocks]
    while len(sums) > 1:  # a tree reduction
        firsts = range(0, len(sums), _FAN_IN)
        sums = [task(FernsModel.plus, *sums[first : first + _FAN_IN]) for first in firsts]
    return workers.run("Counting", [task(FernsModel.calibrated, *sums, shard)])[0]


def _count_block(empty: FernsModel, encoder: Encoder, rows: np.ndarray) -> FernsModel:
    return _count(empty, encoder.training_set(rows))


def _count(empty: FernsModel, data: TrainingSet) -> FernsModel:
    return empty.updated(n_jobs=1).with_rows(data.X, data.y[:, 0], data.weights)
