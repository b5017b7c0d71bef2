"""Counting in ferns' cells on the workers."""

import itertools
from dataclasses import replace

import numpy as np
from sklearn.base import clone

from .._data.training_set import TrainingSet
from .._models.ferns import FernsModel
from ..tabular.ferns import RandomFernsClassifier
from ._shards import deal, shard_count
from ._survey import Coding, SurveyedTable
from ._workers import Workers, shipped, task

_ADDED_AT_ONCE = 4


def fit_whole(ferns: RandomFernsClassifier, data: TrainingSet, workers: Workers) -> None:
    """Each task counts all rows in some ferns, so that weights are added in the usual order."""
    ferns._check_memory(data.targets.width, len(data.X))
    blank, rows = ferns._draw(data), shipped(data)
    n_tasks = min(workers.tasks_wanted(), ferns.n_estimators)
    ends = [ferns.n_estimators * index // n_tasks for index in range(n_tasks + 1)]
    batches = [shipped(blank.of_ferns(slice(*pair))) for pair in itertools.pairwise(ends)]
    counted = workers.run("Counting", [task(_count, batch, rows) for batch in batches])
    counts = [counts for batch in counted for counts in batch.counts]
    whole = replace(blank, counts=counts, class_weights=counted[0].class_weights)
    ferns._finish(whole.calibrated(data))


def fit_shards(
    ferns: RandomFernsClassifier, table: SurveyedTable, shard_rows: int, workers: Workers
) -> None:
    """The tests are drawn and calibrated on one shard. Each partition is counted where it lies."""
    ferns._check_memory(table.coding.targets.width, sum(table.sizes))
    (seed,) = ferns._seeds(1)
    (shard,) = deal(table, shard_count(table, shard_rows), 1, seed)
    # Fetched, since with random_state=None a worker that took over would draw other tests.
    settings = shipped(clone(ferns))
    (drawn,) = workers.run("Drawing", [task(type(ferns)._draw, settings, shard)])
    blank = shipped(drawn)
    sums = [task(_count_block, blank, table.shipped_coding, block) for block in table.blocks]
    while len(sums) > 1:
        firsts = range(0, len(sums), _ADDED_AT_ONCE)
        sums = [task(FernsModel.plus, *sums[first : first + _ADDED_AT_ONCE]) for first in firsts]
    calibrated = task(_calibrate, *sums, shard, ferns.n_jobs)
    ferns._finish(*workers.run("Counting", [calibrated]))


def _calibrate(counted: FernsModel, data: TrainingSet, n_jobs: int | None) -> FernsModel:
    return counted.updated(n_jobs=n_jobs).calibrated(data)


def _count_block(blank: FernsModel, coding: Coding, rows: np.ndarray) -> FernsModel:
    return _count(blank, coding.training_set(rows))


def _count(blank: FernsModel, data: TrainingSet) -> FernsModel:
    return blank.updated(n_jobs=1).with_rows(data.X, data.y[:, 0], data.weights)
