"""Counting in ferns' leaves on the workers."""

import itertools
from dataclasses import replace

import numpy as np

from .._data.training_set import TrainingSet
from .._models.ferns import FernsModel
from ..tabular.ferns import FernsPlan
from ._shards import deal, shard_count
from ._survey import Coding, SurveyedTable
from ._workers import Workers, shipped, task

_ADDED_AT_ONCE = 4


def count_whole(workers: Workers, blank: FernsModel, data: TrainingSet) -> FernsModel:
    """Each task counts all rows in some ferns, so that weights are added in the usual order."""
    rows, n_ferns = shipped(data), len(blank.counts)
    n_tasks = min(workers.tasks_wanted(), n_ferns)
    ends = [n_ferns * index // n_tasks for index in range(n_tasks + 1)]
    batches = [shipped(blank.of_ferns(slice(*pair))) for pair in itertools.pairwise(ends)]
    counted = workers.run("Counting", [task(_count, batch, rows) for batch in batches])
    counts = [counts for batch in counted for counts in batch.counts]
    return replace(blank, counts=counts, class_weights=counted[0].class_weights)


def train_on_shards(
    table: SurveyedTable, shard_rows: int, workers: Workers, plan: FernsPlan, seed: int
) -> FernsModel:
    """The tests are drawn and calibrated on one shard. Each partition is counted where it lies."""
    plan.check_memory(table.coding.targets.width, sum(table.sizes))
    (shard,) = deal(table, shard_count(table, shard_rows), 1, seed)
    # Fetched, since with random_state=None a worker that took over would draw other tests.
    (drawn,) = workers.run("Drawing", [task(FernsPlan.draw, shipped(plan), shard)])
    blank = shipped(drawn)
    sums = [task(_count_block, blank, table.shipped_coding, block) for block in table.blocks]
    while len(sums) > 1:
        firsts = range(0, len(sums), _ADDED_AT_ONCE)
        sums = [task(FernsModel.plus, *sums[first : first + _ADDED_AT_ONCE]) for first in firsts]
    return workers.run("Counting", [task(_calibrate, *sums, shard, plan.n_jobs)])[0]


def _calibrate(counted: FernsModel, data: TrainingSet, n_jobs: int | None) -> FernsModel:
    return counted.updated(n_jobs=n_jobs).calibrated(data)


def _count_block(blank: FernsModel, coding: Coding, rows: np.ndarray) -> FernsModel:
    return _count(blank, coding.training_set(rows))


def _count(blank: FernsModel, data: TrainingSet) -> FernsModel:
    return blank.updated(n_jobs=1).with_rows(data.X, data.y[:, 0], data.weights)
