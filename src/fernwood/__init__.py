"""Ensembles of simple tests that train in seconds on a CPU."""

import gc

import lazy_loader

# The names are in __init__.pyi. Each loads on first use, so importing Fernwood costs nothing.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    was_collecting = gc.isenabled()
    gc.disable()  # imports make many objects to search, and no garbage
    try:
        return _load(name)
    finally:
        if was_collecting:
            gc.enable()
