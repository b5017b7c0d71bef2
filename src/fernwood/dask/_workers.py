"""Sending work to a cluster, and waiting for the results."""

import uuid
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dask import delayed
from dask.delayed import Delayed
from distributed import Client, Future, as_completed, get_client
from distributed.protocol import pickle

from .._runtime.progress import progress
from .._runtime.threads import on_one_thread

_TASKS_PER_THREAD = 2  # so that a slow or lost worker holds up less


@dataclass(frozen=True)
class Workers:
    client: Client
    verbose: int

    @classmethod
    def of(cls, client: Client | None, verbose: int) -> "Workers":
        if not isinstance(client, Client | None):
            raise TypeError("client must be a distributed.Client, such as Client(cluster).")
        try:
            return cls(client or get_client(), verbose)
        except ValueError:
            raise ValueError(
                "There is no Dask cluster to fit on; create a distributed.Client first."
            ) from None

    def tasks_wanted(self) -> int:
        """How many tasks keep every thread busy."""
        return _TASKS_PER_THREAD * max(1, sum(self.client.nthreads().values()))

    def bytes_per_thread(self) -> float:
        """On the tightest worker; infinite if none has a limit."""
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        limits = [one["memory_limit"] / one["nthreads"] for one in workers if one["memory_limit"]]
        return min(limits, default=float("inf"))

    def starmap(self, description: str, function: Callable[..., Any], calls: list[tuple]) -> list:
        """`function(*arguments)` on the workers, for each of `calls`."""
        return self.run(description, [task(function, *arguments) for arguments in calls])

    def submit(self, tasks: Sequence[Delayed], **options: Any) -> list[Future]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # see `shipped`
            return self.client.compute(list(tasks), **options)

    def run(self, description: str, tasks: Sequence[Delayed]) -> list[Any]:
        """The tasks' results, in order. An error or Ctrl-C withdraws those that are left."""
        futures = self.submit(tasks)
        results = {}
        try:
            with progress(description, len(futures), self.verbose) as advance:
                for future in as_completed(futures, loop=self.client.loop):
                    results[future.key] = future.result()
                    advance()
        finally:
            self.client.cancel(futures)
        return [results[future.key] for future in futures]


def task(function: Callable[..., Any], *arguments: Any) -> Delayed:
    """A call on a worker. It takes one thread, since Dask runs a task on each."""
    return delayed(_call)(function, *arguments, dask_key_name=_key(function))


def shipped(value: Any) -> Delayed:
    """A copy of `value` for tasks to share.

    It travels in the graph, so the scheduler can send it again; scattered data dies with its
    workers. As bytes, it is not taken apart by Dask's search for collections.
    """
    return task(pickle.loads, pickle.dumps(value))


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    with on_one_thread():
        return function(*arguments)


def _key(function: Callable[..., Any]) -> str:
    return f"{function.__name__.strip('_')}-{uuid.uuid4().hex}"
