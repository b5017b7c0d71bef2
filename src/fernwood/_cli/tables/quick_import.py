"""Importing scikit-learn without pandas and `scipy.stats`, which take a third of that time.

Training calls neither. Only a command may do this, since it has the process to itself.
"""

import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any

_STATS = "scipy.stats"
_IMPORTED_BY_NAME = ("chi2", "gmean", "rankdata")  # by scikit-learn


class _LateStats(ModuleType):
    """Stands in for `scipy.stats`, and imports that once it is used."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _Late(name) if name in _IMPORTED_BY_NAME else _from_stats(name)


class _Late:
    """Stands in for one of its functions or distributions."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return _from_stats(self._name)(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        return getattr(_from_stats(self._name), name)


def _from_stats(name: str) -> Any:
    if isinstance(sys.modules.get(_STATS), _LateStats):
        del sys.modules[_STATS]
    return getattr(import_module(_STATS), name)


def import_scikit_learn() -> None:
    """Afterwards both can be imported as usual."""
    stand_ins: dict[str, Any] = {"pandas": None, _STATS: _LateStats(_STATS)}
    for name, stand_in in stand_ins.items():
        sys.modules.setdefault(name, stand_in)  # None makes an import fail
    try:
        with suppress(ImportError):  # a release that needs more is imported in the usual way
            import_module("sklearn.ensemble")
    finally:
        for name, stand_in in stand_ins.items():
            if sys.modules.get(name, ...) is stand_in:
                del sys.modules[name]
