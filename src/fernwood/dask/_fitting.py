"""Which way a model is fitted on a cluster, and what is refused."""

from collections.abc import Sequence
from typing import Any

from dask import is_dask_collection
from dask.delayed import Delayed
from distributed import Client

from .._models.base import full_name
from .._parameters import check_parameters, whole
from ..tabular.ferns import RandomFernsClassifier
from ..tabular.forests import Forest, fit_forest, fit_forest_on_shards
from . import _ferns, _forests
from ._partitions import partitions_of
from ._survey import survey
from ._workers import Workers

_NEED_ALL_ROWS = ("oob_score", "oob_importance", "warm_start", "quantiles")
_MOST_SHARD_ROWS = 1_000_000  # trees grow with their shards, and the client must hold them all
# A shard is held as it arrived, sorted, ranked and in the grower's buffers, beside the next one.
_BYTES_A_CELL, _BYTES_A_ROW = 64, 1000


def fit_on_cluster(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    shard_rows: int | None,
    client: Client | None,
) -> None:
    if not isinstance(model, Forest | RandomFernsClassifier):
        raise TypeError(
            f"{full_name(model)} cannot be fitted on a cluster; use one of Fernwood's random "
            "forests, extra trees or ferns."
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
    if isinstance(model, Forest):
        fit_forest(model, X, y, sample_weight, groups, _forests.ClusterGrower(workers))
    elif groups is None:
        _ferns.fit_whole(model, model._training_set(X, y, sample_weight), workers)
    else:
        raise ValueError("groups sets how bags are drawn, and ferns have none; leave it out.")


def fit_partitions(
    model: Forest | RandomFernsClassifier,
    partitions: Sequence[Delayed],
    shard_rows: int | None,
    client: Client | None,
) -> int:
    """Each partition computes to (X, y, sample_weight). Returns the number of rows."""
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
    table = survey(model, partitions, workers)
    if shard_rows is None:
        row_bytes = _BYTES_A_ROW + _BYTES_A_CELL * table.coding.width
        shard_rows = max(1, int(min(_MOST_SHARD_ROWS, workers.bytes_a_thread() / row_bytes)))
    if isinstance(model, Forest):
        fit_forest_on_shards(model, _forests.ClusterShardGrower(table, shard_rows, workers))
    else:
        _ferns.fit_shards(model, table, shard_rows, workers)
    return sum(table.sizes)
