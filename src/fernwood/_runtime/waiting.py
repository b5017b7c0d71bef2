"""The wait for the compiler: a notice that explains it, and a clock that leaves it out."""

import sys
import time
from typing import Any

from numba.core import event

from .cache import folder_to_write

# Numba holds this lock both to compile and to load its cache.
_COMPILING = event.TimingListener()
event.register("numba:compiler_lock", _COMPILING)


def working_time() -> float:
    """Seconds from some start, for budgets and figures that a first run must not distort."""
    return time.perf_counter() - (_COMPILING.duration if _COMPILING.done else 0)


def announce_compiling() -> None:
    event.register("numba:compile", _Notice())


class _Notice(event.Listener):
    """For a person at a terminal; and for a log too, if every run will have to wait."""

    shown = False

    def on_start(self, started: Any) -> None:
        if self.shown or not started.data["dispatcher"].__module__.startswith("fernwood."):
            return
        self.shown = True
        if sys.stderr is not None and (sys.stderr.isatty() or not folder_to_write()):
            afterwards = (
                "Later runs start at once."
                if folder_to_write()
                else "Set FERNWOOD_CACHE_DIR to a writable folder to keep the result."
            )
            print(f"Fernwood is compiling for this processor. {afterwards}", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass
