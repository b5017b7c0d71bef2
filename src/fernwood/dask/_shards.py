"""Dealing the rows of all partitions into random shards, each a small likeness of the table."""

import dask.array as da
import numpy as np
from dask.delayed import Delayed

from .._data.training_set import TrainingSet
from ._survey import Coding, SurveyedTable
from ._workers import task


def shard_count(table: SurveyedTable, shard_rows: int) -> int:
    return -(-sum(table.sizes) // shard_rows)


def deal(table: SurveyedTable, n_shards: int, n_wanted: int, seed: int) -> list[Delayed]:
    """The training sets of `n_wanted` out of `n_shards` shards, which have no row in common."""
    coding, hands = table.shipped_coding, []
    for index, (block, size) in enumerate(zip(table.blocks, table.sizes, strict=True)):
        dealt = task(_deal_block, coding, block, n_shards, n_wanted, (seed, index))
        shape = (n_wanted, -(-size // n_shards), table.coding.width)
        hands.append(da.from_delayed(dealt, shape, np.float64))
    # Peer to peer, the rows wait on the workers' disks, and no task is needed for every pair of
    # a partition and a shard.
    method = "p2p" if n_wanted > 1 else "tasks"
    shards = da.concatenate(hands, axis=1).rechunk((1, -1, -1), method=method)
    return [task(_take_shard, coding, shard) for shard in shards.to_delayed().ravel()]


def _deal_block(
    coding: Coding, rows: np.ndarray, n_shards: int, n_wanted: int, seed: tuple[int, int]
) -> np.ndarray:
    """Shape (shards, rows, width). Rows of weight 0 fill up the shards that get one fewer."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(rows))
    if coding.targets.classes:  # dealt class by class, a rare one reaches as many shards as it can
        order = order[np.argsort(rows[order, len(coding.schema.kinds)], kind="stable")]
    rounds = np.append(order, np.full(-len(rows) % n_shards, -1)).reshape(-1, n_shards)
    # Rows keep their order, so that a table of one shard gives the forest of a single machine.
    chosen = np.sort(rounds.T[random.permutation(n_shards)[:n_wanted]], axis=1)
    dealt = rows[chosen]
    dealt[chosen < 0, -1] = 0
    return dealt


def _take_shard(coding: Coding, shard: np.ndarray) -> TrainingSet:
    rows = shard[0, shard[0, :, -1] > 0]
    if not len(rows):
        raise ValueError("A shard got no row with weight; raise shard_rows, or weigh more rows.")
    return coding.training_set(rows)
