"""Threads that share jobs of microseconds inside a kernel, where a return to Python is too slow.

A leader posts a job, which has one task for each thread. Helpers spin until they see it. Any
thread takes any task that is still free, so a helper that is not running holds nothing up.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from typing import Any

import numpy as np

from .kernels import Intrinsic, inline
from .threads import _pool

# A *board* has a cache line for the job's number, and one for each task's last claim and last end.
_JOB, _IS_OVER = range(2)
_CLAIMED, _ENDED = range(2)
_MOST_SPINS = 1_000_000  # about a millisecond
_read: Any = Intrinsic("control", "atomic_read")
_raise_to: Any = Intrinsic("control", "atomic_maximum")


def new_board(n_threads: int) -> np.ndarray:
    return np.zeros((1 + n_threads, 16), np.int64)


@contextmanager
def helping(board: np.ndarray, serve: Callable[[int], None]) -> Iterator[None]:
    """Runs `serve(thread)` on the other threads. It returns when `await_job` finds none."""

    def keep_serving(thread: int) -> None:
        while not board[0, _IS_OVER]:
            serve(thread)
            time.sleep(0 if board[0, _IS_OVER] else 2e-4)

    board[0, _IS_OVER] = False
    helpers = [_pool().submit(keep_serving, thread) for thread in range(1, len(board) - 1)]
    try:
        yield
    finally:
        board[0, _IS_OVER] = True
        wait(helpers)


@inline
def post_job(board: np.ndarray) -> int:
    """Returns the job's number. What the leader has written is visible to whoever takes a task."""
    return _raise_to(board[0], _JOB, board[0, _JOB] + 1) + 1


@inline
def await_job(board: np.ndarray, last: int) -> int:
    """The number of a job after the `last`, or 0 if none comes soon."""
    for _ in range(_MOST_SPINS):
        job = _read(board[0], _JOB)
        if job > last:
            return job
        if _read(board[0], _IS_OVER):
            break
    return 0


@inline
def claim_task(board: np.ndarray, job: int, task: int) -> bool:
    line = board[1 + task]
    return _read(line, _CLAIMED) < job and _raise_to(line, _CLAIMED, job) < job


@inline
def end_task(board: np.ndarray, job: int, task: int) -> None:
    _raise_to(board[1 + task], _ENDED, job)


@inline
def await_tasks(board: np.ndarray, job: int) -> None:
    for task in range(len(board) - 1):
        while _read(board[1 + task], _ENDED) < job:
            pass
