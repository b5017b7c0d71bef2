"""A run of a detector's training, and its checkpoint: the state, and what it was made from."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import numpy as np

from .._data.images.training_set import TrainingInput
from .._engine.detection.backgrounds import Dataset
from .._io.model_file import read_state, write_state
from .._io.state import FORMAT_VERSION
from .._runtime.rng import seed_of

State = TypeVar("State")

# These may change from one run to the next: they do not shape a stage.
_FREE = ("n_stages", "min_acceptance", "time_budget", "n_jobs", "verbose")


class Run:
    """The data of a run of training, and the state that an earlier run of it has left."""

    def __init__(
        self, model: Any, given: TrainingInput, may_use_colour: bool, path: Path | None
    ) -> None:
        if path and not path.parent.is_dir():
            raise ValueError(f"The checkpoint's folder, {path.parent}, does not exist.")
        self._path, self._settings, self._saved = path, _settings_of(model), None
        self.seed, saved_digest = seed_of(model.random_state), None
        if path and path.exists():
            with _reading(path):
                stored = read_state(path, _refuse)
                settings, self.seed = dict(stored["settings"]), int(stored["seed"])
                saved_digest, self._saved = str(stored["digest"]), stored["state"]
            _check_settings(path, settings, self._settings)
        self._splits = {"split": given.split, "held_out_split": "val" if given.held_out else None}
        if given.split and model.verbose:
            held_out = ", and holding out val" if given.held_out else ""
            print(f"Learning from the split {given.split}{held_out}.", file=sys.stderr, flush=True)
        random = np.random.default_rng([self.seed, 2**32])
        self.training, self.held_out = given.load(model, may_use_colour, random, model._n_threads())
        self._digest = _digest_of(self.training, self.held_out) if path else ""
        if saved_digest not in (None, self._digest):
            raise ValueError(
                f"{path} comes from a run on other images or boxes. Use the same ones, or remove "
                "it to start again."
            )

    def resumed(self, restore: Callable[[Any], State]) -> State | None:
        with _reading(self._path):
            return None if self._saved is None else restore(self._saved)

    def save(self, state: Any) -> None:
        """`state` holds plain values and arrays."""
        if self._path:
            stored = {"settings": self._settings, "seed": self.seed, "digest": self._digest}
            stored |= {"format": FORMAT_VERSION, "class": "Checkpoint", "state": state}
            write_state(self._path, stored, _refuse)

    def facts(self) -> dict[str, Any]:
        """Of the data, for `training_`."""
        examples = self.training.examples, self.held_out.examples
        counts = {"n_objects": examples[0].n_objects, "n_held_out": examples[1].n_objects}
        return counts | (self._splits if self._splits["split"] else {})


@contextmanager
def _reading(path: Path | None) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError):
        raise ValueError(f"{path} is not a whole checkpoint; remove it to start again.") from None


def _settings_of(model: Any) -> dict[str, str]:
    settings = {name: value for name, value in model.get_params().items() if name not in _FREE}
    settings = {"model": type(model).__name__, **settings}
    if isinstance(model.random_state, np.random.RandomState):
        settings["random_state"] = None
    return {name: repr(np.asarray(value).tolist()) for name, value in settings.items()}


def _check_settings(path: Path, saved: dict[str, str], now: dict[str, str]) -> None:
    changes = [
        f"{name}={saved[name]}, not {now[name]}"
        for name in now
        if saved.get(name, now[name]) != now[name]
    ]
    if changes:
        raise ValueError(
            f"{path} comes from a run with {'; '.join(changes)}. Use the same settings, or remove "
            "it to start again."
        )


def _digest_of(*parts: Dataset) -> str:
    digest = hashlib.sha256()
    for examples, backgrounds in parts:
        for array in (examples.crops, *(array for one in backgrounds for array in one)):
            digest.update(array.tobytes())
    return digest.hexdigest()


def _refuse(*_: Any) -> NoReturn:
    raise TypeError("a checkpoint holds only plain values")
