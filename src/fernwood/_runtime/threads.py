"""The one thread pool. Kernels are serial and release the GIL; this runs several at a time."""

import functools
import math
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 1024
_CGROUP = Path("/sys/fs/cgroup")
_this_thread = threading.local()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS, "fernwood")  # threads start only when needed


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits no threads


@functools.cache
def _usable_cores() -> int:
    """Within the affinity mask and a container's quota. joblib knows, but is slow to import."""
    if sys.platform != "linux":
        from joblib import cpu_count

        return cpu_count()
    n_cores = len(os.sched_getaffinity(0))
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # v2 and v1
        with suppress(OSError, ValueError):  # "max" is no quota, and nor is -1
            quota, period = map(int, " ".join((_CGROUP / n).read_text() for n in names).split())
            if quota > 0 and period > 0:
                return min(n_cores, math.ceil(quota / period))
    return n_cores


def thread_count(n_jobs: int | None) -> int:
    """None means all usable cores within OMP_NUM_THREADS; -1 all of them, -2 all but one."""
    if _running_job() is not None:
        return 1  # a member of an ensemble: the cores are already busy
    if n_jobs is None:
        limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
        return max(1, min(_usable_cores(), int(limit))) if limit.isdecimal() else _usable_cores()
    return max(1, min(_MOST_THREADS, n_jobs if n_jobs > 0 else _usable_cores() + 1 + n_jobs))


def run_all(work: Callable[[Item], Result], items: Sequence[Item], n_threads: int) -> list[Result]:
    """`[work(item) for item in items]` on `n_threads` threads, the calling one among them.

    An error in any thread, or Ctrl-C, stops the others at their next `checkpoint` and is raised.
    """
    if n_threads == 1 or len(items) <= 1:
        return [work(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))
    errors: list[BaseException] = []

    def take_items() -> None:
        _this_thread.errors = errors
        try:
            for index in waiting:
                checkpoint()
                results[index] = work(items[index])
        except BaseException as error:
            errors.append(error)
        finally:
            _this_thread.errors = None

    try:
        helpers = [_pool().submit(take_items) for _ in range(min(n_threads, len(items)) - 1)]
        take_items()
        wait(helpers)
    except BaseException as interruption:
        errors.append(interruption)
    if errors:
        raise errors[0]
    return results


@contextmanager
def on_one_thread() -> Iterator[None]:
    """For an ensemble's members, which must not take more threads than the ensemble was given."""
    job = _running_job()
    _this_thread.errors = [] if job is None else job
    try:
        yield
    finally:
        _this_thread.errors = job


def checkpoint() -> None:
    """Call between bounded stretches of work: gives up if another thread of the job has failed."""
    if _running_job():
        raise CancelledError


def _running_job() -> list[BaseException] | None:
    """The errors so far of the `run_all` that this thread works for, if there is one."""
    return getattr(_this_thread, "errors", None)
