"""Work on a second thread, which is never more than a few items away from the first."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")

_DEPTH = 2
_END: Any = object()


@contextmanager
def read_ahead(items: Iterator[Item]) -> Iterator[Iterator[Item]]:
    """The same items, each made while the caller is busy with an earlier one."""

    def ready_items() -> Iterator[Item]:
        pending = deque(worker.submit(next, items, _END) for _ in range(_DEPTH))
        while (item := pending.popleft().result()) is not _END:
            pending.append(worker.submit(next, items, _END))
            yield item

    with _worker() as worker:
        yield ready_items()


@contextmanager
def in_background() -> Iterator[Callable[..., None]]:
    """Gives a function that queues a call. Calls run in order, and their errors come back."""
    pending: deque[Future[Any]] = deque()

    def queue(work: Callable[..., Any], *arguments: Any) -> None:
        if len(pending) == _DEPTH:
            pending.popleft().result()
        pending.append(worker.submit(work, *arguments))

    with _worker() as worker:
        yield queue
        for call in pending:
            call.result()


@contextmanager
def _worker() -> Iterator[ThreadPoolExecutor]:
    worker = ThreadPoolExecutor(1, "fernwood-frames")
    try:
        yield worker
    finally:
        worker.shutdown(cancel_futures=True)
