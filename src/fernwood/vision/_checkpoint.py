"""A run of a detector's training, and its checkpoint: the state, and what it was made from."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import numpy as np

from .._data.images.detection_set import DetectionSet
from .._engine.detection.backgrounds import Dataset
from .._engine.detection.calibration import choose_threshold
from .._engine.detection.search import Detector
from .._io.model_file import read_state, write_state
from .._io.state import FORMAT_VERSION
from .._runtime.rng import seed_of
from .._runtime.threads import thread_count

_State = TypeVar("_State")

# These may change when a run is resumed: no stage depends on them.
_FREE = ("n_stages", "min_acceptance", "time_budget", "n_jobs", "verbose")


class TrainingRun:
    """The data of a run of training, and the state that an earlier run of it has left."""

    def __init__(
        self, estimator: Any, given: DetectionSet, may_use_colour: bool, path: Path | None
    ) -> None:
        if path and not path.parent.is_dir():
            raise ValueError(f"The checkpoint's folder, {path.parent}, does not exist.")
        self._path, self._settings, self._saved = path, _settings_of(estimator), None
        self.seed, saved_digest = seed_of(estimator.random_state), None
        if path and path.exists():
            with _reading(path):
                stored = read_state(path, _refuse)
                settings, self.seed = dict(stored["settings"]), int(stored["seed"])
                saved_digest, self._saved = str(stored["digest"]), stored["state"]
            _check_settings(path, settings, self._settings)
        self._given, self.n_threads = given, thread_count(estimator.n_jobs)
        if given.split and estimator.verbose:
            held_out = ", and holding out val" if given.held_out else ""
            print(f"Learning from the split {given.split}{held_out}.", file=sys.stderr, flush=True)
        random = np.random.default_rng([self.seed, 2**32])
        self.training, self.held_out = given.load(estimator, may_use_colour, random, self.n_threads)
        self._digest = _digest_of(self.training, self.held_out) if path else ""
        if saved_digest not in (None, self._digest):
            raise ValueError(
                f"{path} comes from a run on other images or boxes. Use the same ones, or remove "
                "it to start again."
            )

    def resumed(self, restore: Callable[[Any], _State]) -> _State | None:
        with _reading(self._path):
            return None if self._saved is None else restore(self._saved)

    def save(self, state: Any) -> None:
        """`state` holds plain values and arrays."""
        if self._path:
            stored = {"settings": self._settings, "seed": self.seed, "digest": self._digest}
            stored |= {"format": FORMAT_VERSION, "class": "Checkpoint", "state": state}
            write_state(self._path, stored, _refuse)

    def finish(self, detector: Detector, n_pixels: float, ending: dict[str, Any]) -> dict[str, Any]:
        """The fields of a `DetectorModel`. Its threshold is chosen on `n_pixels` of background."""
        training, held_out, given = self.training, self.held_out, self._given
        threshold, rates = choose_threshold(detector, training, held_out, n_pixels, self.n_threads)
        summary: dict[str, Any] = {
            "n_objects": training.examples.n_objects,
            "n_held_out": held_out.examples.n_objects,
        }
        if given.split:
            summary |= {"split": given.split, "held_out_split": "val" if given.held_out else None}
        summary |= ending | rates
        fields = {"threshold": threshold, "training": summary, "value_range": given.value_range}
        return fields | ({"classes": given.classes} if given.classes else {})


@contextmanager
def _reading(path: Path | None) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError):
        raise ValueError(f"{path} is not a whole checkpoint; remove it to start again.") from None


def _settings_of(estimator: Any) -> dict[str, str]:
    settings = {name: value for name, value in estimator.get_params().items() if name not in _FREE}
    settings = {"model": type(estimator).__name__, **settings}
    if isinstance(estimator.random_state, np.random.RandomState):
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
