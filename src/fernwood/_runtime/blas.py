"""Keeping BLAS on one thread. It ignores `n_jobs`, and rounds differently on several."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_LOCK = threading.Lock()
_limits: list[Any] = []  # one for each block that is running; the first has the original numbers


@contextmanager
def serial_blas() -> Iterator[None]:
    """The limit holds for the whole process, so it ends with the last such block of any thread."""
    libraries = _libraries()
    with _LOCK:
        _limits.append(libraries.limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _LOCK:
            _limits.pop().restore_original_limits()


@functools.cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401 (it brings a BLAS of its own)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
