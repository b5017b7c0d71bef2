"""The versioned state of an estimator, which files and pickles both carry.

A state holds only plain values and arrays, so it outlives any change to Fernwood's inner classes.
"""

import dis
import inspect
from collections.abc import Collection
from typing import Any

FORMAT_VERSION = 2
# What reading a damaged state can raise.
DAMAGE = ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError


class NewerFormatError(ValueError):
    """The model was written by a later release."""


def is_our_complaint(error: Exception) -> bool:
    """NumPy raises ValueError too, in words that say nothing of the file, and from our frames."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    return (
        type(error) is ValueError
        and last is not None
        and last.tb_frame.f_globals["__name__"].startswith("fernwood.")
        and last.tb_frame.f_code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"]
    )


def check_version(version: Any) -> None:
    if type(version) is not int or version < 1:
        raise ValueError("it has no format version")
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"The model has format version {version}, and this Fernwood reads up to "
            f"{FORMAT_VERSION}; upgrade Fernwood."
        )


def state_of(
    owner: Any, learned: dict[str, Any] | None = None, fitted_names: Collection[str] = ()
) -> dict[str, Any]:
    """Of an object that stores its constructor's parameters. `learned` replaces `fitted_names`."""
    rest = {name: value for name, value in vars(owner).items() if name not in fitted_names}
    names = inspect.signature(type(owner)).parameters
    return {
        "format": FORMAT_VERSION,
        "parameters": {name: rest.pop(name) for name in names if name in rest},
        "learned": learned,
        "other": rest,  # what users, subclasses and scikit-learn have attached
    }


def restore_parameters(owner: Any, state: dict[str, Any]) -> None:
    """Take on all of a state but what was learned."""
    check_version(state.get("format"))
    unknown = set(state["parameters"]) - set(inspect.signature(type(owner)).parameters)
    if unknown and type(owner).__module__.startswith("fernwood."):
        raise NewerFormatError(
            f"This Fernwood does not know the parameter {min(unknown)!r}; upgrade Fernwood."
        )
    # A parameter that is newer than the state keeps its default, a class attribute.
    vars(owner).update(state["parameters"], **state.get("other", {}))
