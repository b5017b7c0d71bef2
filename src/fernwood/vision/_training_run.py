"""What the training of every detector shares: its data, its checkpoint, and the second stage.

A checkpoint holds the state of each window's first stage, and what that was made from.
"""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from .._data.images.detection_set import DetectionSet
from .._engine.detection.backgrounds import Dataset
from .._engine.detection.calibration import calibrated
from .._engine.detection.pipeline import Pipeline
from .._engine.detection.scenes import scanned_pixels
from .._engine.detection.search import Proposer
from .._engine.detection.second_stage.refiner import SecondStage
from .._engine.detection.second_stage.training import SecondStageParams, plan_of, train_second_stage
from .._io.model_file import read_state, write_state
from .._io.state import FORMAT_VERSION
from .._runtime.rng import seed_of
from .._runtime.threads import thread_count
from .._runtime.waiting import working_time
from ._training_log import TrainingLog

_State = TypeVar("_State")

# These may change when a run is resumed: no stage depends on them.
_FREE = ("n_stages", "min_acceptance", "time_budget", "n_jobs", "verbose")
_FIRST_STAGE_SHARE = 0.45  # of a time budget, if a second stage follows
_PLAIN_SHARE = 0.95  # and if only the threshold does
_BYTES_AT_FULL_EFFORT = 1.2e9  # of the memory limit
_LEAST_EFFORT = 0.03


class Allowance(NamedTuple):
    """For what follows the first stage."""

    effort: float  # 1 is the usual number of samples
    pixels: float  # to scan
    pixel_work: float  # about the seconds that one takes

    @property
    def calibration_pixels(self) -> float:
        return max(self.pixels / 4, min(self.pixels, 25e6))


class TrainingRun:
    """The data of a run of training, and the state that an earlier run of it has left."""

    def __init__(
        self,
        estimator: Any,
        given: DetectionSet,
        kind: str,
        may_use_colour: bool,
        path: Path | None,
    ) -> None:
        self.given, self.n_threads = given, thread_count(estimator.n_jobs)
        budget = estimator.time_budget
        self.log = TrainingLog(estimator.verbose, budget, self.n_threads)
        share = _FIRST_STAGE_SHARE if given.has_second_stage else _PLAIN_SHARE
        self._deadline = self.log.deadline - (1 - share) * (budget or 0)
        self._memory_limit, self._n_classes = estimator.memory_limit, max(len(given.classes), 1)
        if path and not path.parent.is_dir():
            raise ValueError(f"The checkpoint's folder, {path.parent}, does not exist.")
        self._path, self._settings, self._saved = path, _settings_of(estimator), []
        self.seed, saved_digest = seed_of(estimator.random_state), None
        if path and path.exists():
            with _reading(path):
                stored = read_state(path, _refuse)
                settings, self.seed = dict(stored["settings"]), int(stored["seed"])
                saved_digest = str(stored["digest"])
                self._saved = [stored["state"], *stored.get("others", ())]
            _check_settings(path, settings, self._settings)
        if given.split:
            held_out = ", and holding out val" if given.held_out else ""
            self.log.say(f"Learning from the split {given.split}{held_out}.")
        random = np.random.default_rng([self.seed, 2**32])
        self.training, self.held_out = given.load(estimator, may_use_colour, random, self.n_threads)
        self._digest = (
            _digest_of([*self.training.datasets, *self.held_out.datasets]) if path else ""
        )
        if saved_digest not in (None, self._digest):
            raise ValueError(
                f"{path} comes from a run on other images or boxes. Use the same ones, or remove "
                "it to start again."
            )
        self.log.begin(kind, self._n_classes, self.training, self.held_out)

    def seed_for(self, window: int) -> int:
        return self.seed + window

    def is_late(self) -> bool:
        """Whether the first stage has had its share of the time."""
        return working_time() > self._deadline

    def resumed(self, window: int, restore: Callable[[Any], _State]) -> _State | None:
        with _reading(self._path):
            saved = self._saved[window] if self._saved else None
            return None if saved is None else restore(saved)

    def save(self, states: Sequence[Any]) -> None:
        """One for each window, of plain values and arrays; None if it has none yet."""
        if self._path:
            stored = {"settings": self._settings, "seed": self.seed, "digest": self._digest}
            stored |= {"format": FORMAT_VERSION, "class": "Checkpoint"}
            write_state(self._path, stored | {"state": states[0], "others": states[1:]}, _refuse)

    def work_after(self, allowance: Allowance) -> float:
        return sum(self._steps(self._for_this_set(allowance)))

    def finish(
        self,
        proposer: Proposer,
        allowance: Allowance,
        endings: Sequence[dict[str, Any]],
        lenient: Proposer | None = None,
    ) -> dict[str, Any]:
        """The fields of a `DetectorModel`. `endings` tell of each window's training.

        The second stage learns from the mistakes of `lenient`, if there is one.
        """
        training, held_out, given = self.training, self.held_out, self.given
        allowance = self._for_this_set(allowance)
        needed = self.log.seconds_for(sum(self._steps(allowance)))
        if (share := max(self.log.deadline - working_time(), 0) / needed) < 1:
            effort = max(allowance.effort * share * math.sqrt(share), _LEAST_EFFORT)
            allowance = allowance._replace(effort=effort, pixels=share * self._pixels(allowance))
        second = (
            self._second_stage(lenient or proposer, allowance) if given.has_second_stage else None
        )
        spans = given.scale_spans(), None if given.are_crops else given.class_spans()
        pixels = allowance.calibration_pixels
        pipeline, threshold, rates = calibrated(
            Pipeline(proposer, second, *spans), training, held_out, pixels, self.n_threads
        )
        summary: dict[str, Any] = {
            "n_objects": training.n_objects,
            "n_held_out": held_out.n_objects,
        }
        if given.split:
            summary |= {"split": given.split, "held_out_split": "val" if given.held_out else None}
        summary |= endings[0] | rates | ({"windows": endings} if endings[1:] else {})
        fields = {"threshold": threshold, "training": summary, "value_range": given.value_range}
        fields |= {name: getattr(pipeline, name) for name in pipeline._fields[1:]}
        fields["scene_span"] = given.scene_span()
        return fields | ({"classes": given.classes} if given.classes else {})

    def _second_stage(self, proposer: Proposer, allowance: Allowance) -> SecondStage:
        steps, spans = self._steps(allowance), self.given.scale_spans()
        n_rounds = len(steps) - 2

        def advance() -> None:
            self.log.add(steps.pop(0))
            number = n_rounds + 1 - len(steps)
            text = f"round {number}/{n_rounds}" if number else "proposals are gathered"
            self.log.step(f"Second stage: {text}", sum(steps))

        assert spans is not None
        params = SecondStageParams(self._n_classes, allowance.effort, allowance.pixels, spans)
        random = np.random.default_rng([self.seed, 2**32 + 2])
        return train_second_stage(proposer, self.training, params, random, self.n_threads, advance)

    def _for_this_set(self, allowance: Allowance) -> Allowance:
        """Many classes need more samples."""
        effort = allowance.effort * min(max(math.sqrt(self._n_classes / 8), 1), 2)
        effort = min(effort, self._memory_limit / _BYTES_AT_FULL_EFFORT)
        return allowance._replace(effort=max(effort, _LEAST_EFFORT))

    def _pixels(self, allowance: Allowance) -> float:
        """That the search for proposals will scan, about."""
        once = scanned_pixels(self.training.scenes, self.given.scale_spans()).sum()
        return min(allowance.pixels, max(once, min(4 * once, allowance.pixels / 2)))

    def _steps(self, allowance: Allowance) -> list[float]:
        """The work of gathering proposals, of each round, and of calibrating."""
        scenes, spans = self.held_out.scenes or self.training.scenes, self.given.scale_spans()
        once = scanned_pixels(scenes, spans).sum() * (8 if self.given.are_crops else 1)
        last = 0.1 + 1.5 * min(once, allowance.calibration_pixels) * allowance.pixel_work
        if not self.given.has_second_stage:
            return [last]
        rounds = [
            course.work(descriptor, allowance.effort)
            for descriptor, course in plan_of(self.training, self._n_classes)
            for _ in range(course.n_rounds)
        ]
        return [self._pixels(allowance) * allowance.pixel_work, *rounds, last]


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


def _digest_of(datasets: Sequence[Dataset]) -> str:
    digest = hashlib.sha256()
    for examples, backgrounds, _ in datasets:
        labels = [examples.classes] if examples.classes.any() else []
        for array in (
            examples.crops,
            *labels,
            *(array for one in backgrounds for array in one[:3]),
        ):
            digest.update(array.tobytes())
    return digest.hexdigest()


def _refuse(*_: Any) -> NoReturn:
    raise TypeError("a checkpoint holds only plain values")
