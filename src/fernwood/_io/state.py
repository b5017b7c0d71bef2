"""The versioned state of a model, which files and pickles both carry.

A state holds only plain values and arrays, so it outlives any change to Fernwood's inner classes.
"""

import inspect
from typing import Any

FORMAT_VERSION = 2


def check_version(version: Any) -> None:
    if type(version) is not int or version < 1:
        raise ValueError("it has no format version")
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"The model has format version {version}, and this Fernwood reads up to "
            f"{FORMAT_VERSION}; upgrade Fernwood."
        )


class NewerFormatError(ValueError):
    """The model was written by a later release."""


class Stateful:
    """A model whose constructor stores its parameters under their own names."""

    def _learned_names(self) -> list[str]:
        """The attributes that `_restore_learned` sets."""
        raise NotImplementedError

    def _learned_state(self) -> dict[str, Any] | None:
        """What fitting has learned, or None before it."""
        raise NotImplementedError

    def _restore_learned(self, state: dict[str, Any]) -> None:
        """Check a learned state, which may be damaged, and take it on."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        learned, names = self._learned_names(), inspect.signature(type(self)).parameters
        rest = {name: value for name, value in vars(self).items() if name not in learned}
        return {
            "format": FORMAT_VERSION,
            "parameters": {name: rest.pop(name) for name in names if name in rest},
            "learned": self._learned_state(),
            "other": rest,  # what users, subclasses and scikit-learn have attached
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state.get("format"))
        unknown = set(state["parameters"]) - set(inspect.signature(type(self)).parameters)
        if unknown and type(self).__module__.startswith("fernwood."):
            raise NewerFormatError(
                f"This Fernwood does not know the parameter {min(unknown)!r}; upgrade Fernwood."
            )
        # A parameter that is newer than the state keeps its default, a class attribute.
        vars(self).update(state["parameters"], **state.get("other", {}))
        if state["learned"] is not None:
            self._restore_learned(state["learned"])
