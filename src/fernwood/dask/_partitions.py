"""From Dask collections to partitions of (X, y, sample_weight), and from those to shards.

A shard is a random sample of the whole table, stratified by class, that one task can hold.
"""

from typing import Any

import dask.array as da
import numpy as np
from dask import is_dask_collection
from dask.delayed import Delayed

from .._data.training_set import TrainingSet
from ._encoding import Encoder, PartitionedTable
from ._workers import task


def partitions_of(X: Any, y: Any, sample_weight: Any) -> list[Delayed]:
    X = in_whole_rows(X)
    tables = _blocks(X)
    targets = _blocks_beside(X, y, "y")
    weights = [sample_weight] * len(tables)
    if sample_weight is not None and not np.isscalar(sample_weight):
        weights = _blocks_beside(X, sample_weight, "sample_weight")
    return [task(_partition, *blocks) for blocks in zip(tables, targets, weights, strict=True)]


def in_whole_rows(X: Any) -> Any:
    if getattr(X, "ndim", None) != 2:
        raise ValueError("X must be a Dask frame, or a Dask array of shape (rows, columns).")
    return _joined_columns(X)


def _joined_columns(data: Any) -> Any:
    return data.rechunk({1: -1}) if isinstance(data, da.Array) and data.ndim == 2 else data


def _blocks_beside(X: Any, data: Any, name: str) -> list[Delayed]:
    if not is_dask_collection(data):
        raise TypeError(f"X is partitioned, so {name} must be a Dask array, series or frame too.")
    if _has_known_rows(X) and _has_known_rows(data):
        if len(data) != len(X):
            raise ValueError(
                f"X has {len(X)} rows but {name} has {len(data)}: they must be the same."
            )
        data = data.rechunk({0: X.chunks[0]})
    data = _joined_columns(data)
    if data.npartitions != X.npartitions:
        raise ValueError(
            f"X has {X.npartitions} partitions but {name} has {data.npartitions}; "
            "take both from one frame, or partition them alike."
        )
    return _blocks(data)


def _has_known_rows(data: Any) -> bool:
    return isinstance(data, da.Array) and not np.isnan(data.shape[0])


def _blocks(data: Any) -> list[Delayed]:
    # Optimised apart, X and y of one Parquet frame would have their files merged differently.
    blocks = data.to_delayed(optimize_graph=False)
    return list(blocks.ravel() if isinstance(data, da.Array) else blocks)


def _partition(X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
    return X, y, sample_weight


def shard_count(table: PartitionedTable, shard_rows: int) -> int:
    return -(-sum(table.sizes) // shard_rows)


def draw_shards(table: PartitionedTable, n_shards: int, n_wanted: int, seed: int) -> list[Delayed]:
    """The training sets of `n_wanted` out of `n_shards` shards, which have no row in common."""
    encoder, pieces = table.shipped_encoder, []
    for index, (block, size) in enumerate(zip(table.blocks, table.sizes, strict=True)):
        shuffled = task(_shuffle_block, encoder, block, n_shards, n_wanted, (seed, index))
        shape = (n_wanted, -(-size // n_shards), table.encoder.width)
        pieces.append(da.from_delayed(shuffled, shape, np.float64))
    # Peer to peer, the rows wait on the workers' disks, and no task is needed for every pair of
    # a partition and a shard.
    method = "p2p" if n_wanted > 1 else "tasks"
    shards = da.concatenate(pieces, axis=1).rechunk((1, -1, -1), method=method)
    return [task(_take_shard, encoder, shard) for shard in shards.to_delayed().ravel()]


def _shuffle_block(
    encoder: Encoder, rows: np.ndarray, n_shards: int, n_wanted: int, seed: tuple[int, int]
) -> np.ndarray:
    """Shape (shards, rows, width). Rows of weight 0 fill up the shards that get one fewer."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(rows))
    if encoder.targets.classes:  # stratified, so a rare class reaches as many shards as it can
        order = order[np.argsort(rows[order, len(encoder.schema.kinds)], kind="stable")]
    rounds = np.append(order, np.full(-len(rows) % n_shards, -1)).reshape(-1, n_shards)
    # Rows keep their order, so that a table of one shard gives the forest of a single machine.
    chosen = np.sort(rounds.T[random.permutation(n_shards)[:n_wanted]], axis=1)
    shuffled = rows[chosen]
    shuffled[chosen < 0, -1] = 0
    return shuffled


def _take_shard(encoder: Encoder, shard: np.ndarray) -> TrainingSet:
    rows = shard[0, shard[0, :, -1] > 0]
    if not len(rows):
        raise ValueError("A shard got no row with weight; raise shard_rows, or weigh more rows.")
    return encoder.training_set(rows)
