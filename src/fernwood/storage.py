"""Saving and loading models."""

import dis
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

import fernwood

from ._estimator import Estimator
from ._io.model_file import read_state, write_state
from ._io.opencv_xml import is_xml, read_cascade
from ._io.state import NewerFormatError
from ._settings import Settings


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to `path`, replacing any file there only once the new one is whole.

    The file holds no code. A model with a part that is not Fernwood's, such as a function of
    yours, raises TypeError: pickle that one.
    """
    state = _state_of(model, "The model")
    if state["learned"] is None:
        raise ValueError(f"This {state['class']} is not fitted yet; call fit before saving it.")
    write_state(path, state, _to_plain)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote, in this release or an earlier one; or an OpenCV cascade.

    Raises ValueError if the file is damaged, is no model, or comes from a newer format.
    """
    if is_xml(path):
        from .vision.cascade import detector_of

        return detector_of(read_cascade(path))
    try:
        return _model_of(read_state(path, _from_plain))
    except NewerFormatError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        cause = str(error) if _is_our_complaint(error) else "its contents are damaged"
        raise ValueError(
            f"{os.fspath(path)} cannot be read as a Fernwood model: {cause}."
        ) from error


def _is_our_complaint(error: Exception) -> bool:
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


def _own_class(name: str) -> type | None:
    for home in ("", "flavors", "learners"):
        module = getattr(fernwood, home) if home else fernwood
        if name in module.__all__ and name[0].isupper():
            found = getattr(module, name)
            return found if issubclass(found, Estimator | Settings) else None
    return None


def _state_of(model: Any, where: str) -> dict[str, Any]:
    name = type(model).__name__
    if _own_class(name) is not type(model):
        described = getattr(model, "__qualname__", f"{type(model).__module__}.{name}")
        raise TypeError(
            f"{where} is {described}, which is not Fernwood's and has no place in a model file; "
            "use pickle instead."
        )
    state: Any = model.__getstate__()
    del state["other"]
    return state | {"class": name}


def _model_of(state: dict[str, Any]) -> Any:
    if state["class"] == "Checkpoint":
        raise ValueError("it is a training checkpoint; run the same training again to finish it")
    kind = _own_class(state["class"])
    if kind is None:
        raise NewerFormatError(f"This Fernwood has no {state['class']}; upgrade Fernwood.")
    model = kind()
    model.__setstate__({name: state[name] for name in ("format", "parameters", "learned")})
    return model


def _to_plain(value: Any, where: str) -> dict[str, Any]:
    if isinstance(value, np.random.RandomState):
        return {"random_state": value.get_state()}
    if where.endswith("categorical_features") and isinstance(value, Iterable):
        return {"list": list(value)}  # a range, or a data frame's columns
    name = where.removeprefix("learned.").replace("parameters.", "").replace(".state", "")
    return _state_of(value, f"The model's {name}")


def _from_plain(plain: dict[str, Any]) -> Any:
    if "random_state" in plain:
        name, key, position, has_spare, spare = plain["random_state"]
        random_state = np.random.RandomState()
        random_state.set_state((name, key, min(max(position, 0), len(key)), has_spare, spare))
        return random_state
    return plain["list"] if "list" in plain else _model_of(plain)
