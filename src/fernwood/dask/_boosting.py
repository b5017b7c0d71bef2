"""Gradient boosting on a cluster: each worker is an actor with a range of the rows."""

import asyncio
import copy
import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np
from dask.delayed import Delayed
from distributed import Future

from .._data.training_set import DistantSet
from .._engine.arrays import require, starts_of
from .._engine.gradient_boosting.distant.host import Host
from .._engine.gradient_boosting.distant.table import DistantTable, host_starts
from .._parameters import check_parameters
from ..tabular.gradient_boosting import GradientBoosting
from ..tabular.hist_gradient_boosting import HistGradientBoosting
from ._encoding import PartitionedTable, scan_partitions
from ._workers import Workers, task

Booster = GradientBoosting | HistGradientBoosting

_LOST = (
    "A worker was lost, and with it its rows' part of the boosting. Fit again; if it ran out of "
    "memory, add workers."
)
_SECONDS_A_CHECK = 0.5


def boost_partitions(
    model: Booster, partitions: Sequence[Delayed], groups: Any, workers: Workers
) -> int:
    """Each partition computes to (X, y, sample_weight). Returns the number of rows."""
    _check_options(model, groups)
    table = scan_partitions(model, partitions, workers)
    schema, targets = table.encoder.schema, table.encoder.targets
    ends = workers.run("Reading the target", [task(_last_columns, one) for one in table.blocks])
    n_kept = [int(np.count_nonzero(own[:, 1])) for own in ends]
    y = np.concatenate([own[:, :1] for own in ends]).astype(np.int64 if targets.classes else float)
    weights = np.concatenate([own[:, 1] for own in ends])
    del ends
    hosts = _Hosts(workers)
    try:
        X: Any = DistantTable(hosts.ask, hosts.start(table, n_kept), len(schema.kinds))
        given = table.encoder.unweighted(y, weights)
        data = DistantSet(schema, targets, X, y, weights, np.flatnonzero(weights), given)
        model.fit(data, None, **({} if groups is None else {"groups": groups}))
    finally:
        workers.client.cancel(hosts.futures)
    return len(y)


def _check_options(model: Booster, groups: Any) -> None:
    check_parameters(model)
    is_hist = isinstance(model, HistGradientBoosting)
    require(groups is None or not is_hist, f"{type(model).__name__} takes no groups.")
    refused = {
        "warm_start": model.warm_start,
        "A function as loss": callable(getattr(model, "loss", None)),
        "A scoring other than 'loss'": getattr(model, "scoring", "loss") != "loss",
        "set_callbacks": getattr(model, "_skl_callbacks", None),
    }
    for name, is_given in refused.items():
        require(not is_given, f"{name} cannot work on a cluster; leave it out, or call model.fit.")


def _last_columns(rows: np.ndarray) -> np.ndarray:
    return rows[:, -2:].copy()


def _piece(rows: np.ndarray, n_kept: int, start: int, end: int) -> np.ndarray:
    kept = np.flatnonzero(rows[:, -1])
    require(len(kept) == n_kept, "A partition changed between two readings; persist the data.")
    return rows[kept[max(start, 0) : end], :-2]


def _joined(*pieces: np.ndarray) -> np.ndarray:
    """Column by column, as they will be read."""
    shape = sum(map(len, pieces)), pieces[0].shape[1]
    return np.concatenate(pieces, out=np.empty(shape, order="F"))


class _Actor:
    def __init__(self, *arguments: Any) -> None:
        self._host = Host(*arguments)

    def call(self, method: str, arguments: bytes) -> Any:
        """As bytes, the arguments are not taken apart by Dask."""
        return getattr(self._host, method)(*pickle.loads(arguments))


class _Hosts:
    def __init__(self, workers: Workers) -> None:
        self._workers, self._client = workers, workers.client
        self.futures: list[Future] = []
        self._actors: list[Any] = []

    def start(self, table: PartitionedTable, n_kept: list[int]) -> list[int]:
        """Returns each host's first row, and the end."""
        client, firsts = self._client, starts_of(n_kept).tolist()
        threads = client.nthreads()
        require(threads, "The cluster has no workers.")
        starts = host_starts(firsts[-1], list(threads.values()))
        for address, start, end in zip(threads, starts, starts[1:], strict=False):
            if start == end:
                continue
            pieces = [
                task(_piece, block, size, start - first, end - first)
                for block, size, first in zip(table.blocks, n_kept, firsts, strict=False)
                if first < end and start < first + size
            ]
            # Until boosting begins, another worker can take the place of one that is lost.
            place: dict[str, Any] = {"workers": [address], "allow_other_workers": True}
            (rows,) = self._workers.submit([task(_joined, *pieces)], **place)
            self.futures.append(
                client.submit(_Actor, rows, start, threads[address], actor=True, **place)
            )
        actors = [future.result() for future in self.futures]
        with client.as_current():  # an actor talks through the client that is current when made
            self._actors = list(map(copy.copy, actors))
        return sorted(set(starts))

    def ask(self, method: str, calls: list[tuple[Any, ...]]) -> list[Any]:
        return self._client.sync(self._ask, method, list(map(pickle.dumps, calls)))

    async def _ask(self, method: str, calls: list[bytes]) -> list[Any]:
        self._check()
        answers = asyncio.gather(
            *(actor.call(method, own) for actor, own in zip(self._actors, calls, strict=True))
        )
        try:
            while not (await asyncio.wait([answers], timeout=_SECONDS_A_CHECK))[0]:
                self._check()
            return answers.result()
        except OSError as error:
            raise RuntimeError(_LOST) from error
        finally:
            answers.cancel()

    def _check(self) -> None:
        if any(future.status != "finished" for future in self.futures):
            raise RuntimeError(_LOST)
