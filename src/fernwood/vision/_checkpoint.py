"""The file from which a broken-off training goes on."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._engine.arrays import require
from .._engine.cascade.structure import from_parts, parts
from .._engine.cascade.training.trainer import Data, Record, State
from .._io.model_file import read_state, write_state
from .._io.state import FORMAT_VERSION

# These may change from one run to the next: they do not shape a stage.
_FREE = ("n_stages", "min_acceptance", "time_budget", "n_jobs", "verbose")


class Checkpoint(NamedTuple):
    settings: dict[str, str]
    seed: int
    digest: str  # of the images, as the trainer got them
    state: State

    def write(self, path: Path) -> None:
        cascade, negatives, records = self.state
        stored = self._asdict() | {"format": FORMAT_VERSION, "class": "Checkpoint"}
        stored["state"] = [cascade and parts(cascade), negatives, list(map(list, records))]
        write_state(path, stored, _refuse)


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        stored = read_state(path, _refuse)
        cascade, negatives, records = stored["state"]
        state = State(
            from_parts(cascade), np.array(negatives), tuple(Record(*one) for one in records)
        )
        n_trees = sum(record.n_trees for record in state.records)
        require(state.cascade and n_trees == len(state.cascade.tree_sizes), "it is damaged")
        return Checkpoint(dict(stored["settings"]), int(stored["seed"]), stored["digest"], state)
    except (ValueError, TypeError, LookupError):
        raise ValueError(f"{path} is not a whole checkpoint; remove it to start again.") from None


def settings_of(model: Any) -> dict[str, str]:
    settings = {name: value for name, value in model.get_params().items() if name not in _FREE}
    if isinstance(model.random_state, np.random.RandomState):
        settings["random_state"] = None
    return {name: repr(np.asarray(value).tolist()) for name, value in settings.items()}


def check_settings(path: Path, saved: dict[str, str], now: dict[str, str]) -> None:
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


def digest_of(*parts: Data) -> str:
    digest = hashlib.sha256()
    for examples, backgrounds in parts:
        for array in (examples.pictures, *(array for one in backgrounds for array in one)):
            digest.update(array.tobytes())
    return digest.hexdigest()


def _refuse(*_: Any) -> NoReturn:
    raise TypeError("a checkpoint holds only plain values")
