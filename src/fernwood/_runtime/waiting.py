"""The wait for the compiler: a notice that explains it, and a clock that leaves it out."""

import functools
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from .cache import folder_to_write

_LOCK = threading.RLock()
_seconds_waited = 0.0


def working_time() -> float:
    """Seconds from some start, for budgets and figures that a first run must not distort."""
    return time.perf_counter() - _seconds_waited


@contextmanager
def preparing_a_kernel() -> Iterator[None]:
    """Held by one thread at a time, to compile or to load."""
    global _seconds_waited
    with _LOCK:
        start = time.perf_counter()
        try:
            yield
        finally:
            _seconds_waited += time.perf_counter() - start


@functools.cache
def announce_compiling() -> None:
    """Once, for a person at a terminal; and for a log too, if every run will have to wait."""
    if sys.stderr is not None and (sys.stderr.isatty() or not folder_to_write()):
        afterwards = (
            "Later runs start at once."
            if folder_to_write()
            else "Set FERNWOOD_CACHE_DIR to a writable folder to keep the result."
        )
        print(f"Fernwood is compiling for this processor. {afterwards}", file=sys.stderr)
