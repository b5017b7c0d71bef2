"""Whole runs of a detector's training: stages or rounds, checkpoints, the clock and the log."""

import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .._data.images.detection_set import DetectionSet
from .._engine.cascade.scanner import Scanner
from .._engine.cascade.training.assembly import relax_thresholds
from .._engine.cascade.training.params import DEFAULT_PARAMS, CascadeParams, within_memory
from .._engine.cascade.training.trainer import CascadeTrainer, Finished, StageRecord
from .._engine.detection.backgrounds import Dataset
from .._engine.hough.training import HoughParams, next_round
from .._engine.hough.voting import HoughForest
from .._models.cascade import CascadeModel
from .._models.detector import STOP_REASONS
from .._models.hough import HoughModel
from .._runtime.progress import progress
from .._runtime.waiting import working_time
from .._warnings import warn
from ..flavors import BY_NAME
from ._checkpoint import TrainingRun

if TYPE_CHECKING:
    from .cascade import CascadeDetector
    from .hough import HoughForestDetector

_TIME_TO_TRAIN = 0.95  # of a cascade's budget; the rest is for choosing the threshold
_CASCADE_PIXELS, _MOST_HITS = 30e6, 30_000  # of background, for choosing the threshold
_HOUGH_PIXELS = 1e6
_FEW_PIXELS = 1e6  # of background; more than this also run out, but only for a good detector
_CASCADE_SETTINGS = (
    *("n_stages", "stage_size", "max_depth", "learning_rate", "n_positives", "n_negatives"),
    *("hit_rate", "false_alarm_rate", "min_acceptance", "haar_shapes"),
)
_FAILURES = {
    "positives": "The examples are too flat for Haar features; check them, or use other features.",
    "backgrounds": "The backgrounds have no window to learn from: they are flat, or all covered "
    "by boxes. Give some photographs that show no such object.",
}
_HEADING = "stage  trees  hit rate  false alarms  held-out hits    backgrounds pass  time left"


def train_cascade(
    settings: "CascadeDetector", given: DetectionSet, checkpoint: Path | None
) -> CascadeModel:
    deadline, params = _deadline(settings.time_budget, _TIME_TO_TRAIN), _cascade_params(settings)
    run = TrainingRun(settings, given, params.kind == "channels", checkpoint)
    training, held_out = run.training, run.held_out
    patch_bytes = len(training.examples.crops) * math.prod(given.crop_shape.window)
    params = within_memory(params, patch_bytes, settings.memory_limit)

    def check_time() -> None:
        if state.cascade and working_time() > deadline:
            raise Finished("time")

    trainer = CascadeTrainer(
        training, held_out.examples, params, run.seed, run.n_threads, check_time
    )
    state = run.resumed(trainer.resume) or trainer.first_state()
    log = _StageLog(settings.verbose, params.n_stages, deadline)
    log.start(params.kind, training, held_out, len(state.records))
    try:
        while True:
            state = trainer.advance(state)
            run.save(state.to_state())
            log.stage(state.records)
    except Finished as finished:
        reason = finished.args[0]
    if state.cascade is None:
        raise ValueError(_FAILURES[reason])
    _warn_if_cut_short(reason, len(state.records), training)
    cascade, last = relax_thresholds(state.cascade), state.records[-1]
    # A weak cascade has so many hits that it would be slow on all the pixels.
    pass_rate = max(last.acceptance * last.false_alarm_rate, _MOST_HITS / _CASCADE_PIXELS)
    ending = {"stages": [record._asdict() for record in state.records], "stop_reason": reason}
    return CascadeModel(cascade, **run.finish(Scanner(cascade), _MOST_HITS / pass_rate, ending))


def train_hough_forest(
    settings: "HoughForestDetector", given: DetectionSet, checkpoint: Path | None
) -> HoughModel:
    deadline = _deadline(settings.time_budget, 1)
    run = TrainingRun(settings, given, True, checkpoint)
    params = HoughParams(*(getattr(settings, name) for name in HoughParams._fields))
    forest, reason = run.resumed(HoughForest.from_state), "trees"
    n_done = len(forest.trees.sizes) if forest else 0
    with progress("Growing trees", params.n_estimators - n_done, settings.verbose) as advance:
        while n_done < params.n_estimators:
            if forest and working_time() > deadline:
                reason = "time"
                break
            random = np.random.default_rng([run.seed, n_done])
            forest = next_round(forest, run.training, params, random, run.n_threads, advance)
            n_done = len(forest.trees.sizes)
            run.save(forest.to_state())
    assert forest
    return HoughModel(forest, **run.finish(forest, _HOUGH_PIXELS, {"stop_reason": reason}))


def _deadline(budget: float | None, share: float) -> float:
    return math.inf if budget is None else working_time() + share * budget


def _cascade_params(settings: "CascadeDetector") -> CascadeParams:
    """The defaults of the features, for the settings that are None."""
    chosen = {name: getattr(settings, name) for name in _CASCADE_SETTINGS}
    defaults = DEFAULT_PARAMS["channels" if settings.features == "auto" else settings.features]
    changes = {name: value for name, value in chosen.items() if value is not None}
    return defaults._replace(**changes, rules=BY_NAME[settings.flavor]())


def _warn_if_cut_short(reason: str, n_stages: int, training: Dataset) -> None:
    n_pixels = sum(background.planes[0].size for background in training.backgrounds)
    has_seen_few = reason == "backgrounds" and n_pixels < _FEW_PIXELS
    if has_seen_few or reason in ("positives", "features"):
        warn(
            f"Training ended after {n_stages} stage(s), with a usable detector: "
            f"{STOP_REASONS[reason]}."
        )


class _StageLog:
    """A line for each stage on standard error, which suits a log as well as a terminal."""

    def __init__(self, verbose: int, n_stages: int, deadline: float) -> None:
        self._verbose, self._n_stages, self._deadline = verbose, n_stages, deadline
        self._last_time = working_time()

    def start(self, kind: str, training: Dataset, held_out: Dataset, n_done: int) -> None:
        examples, (width, height) = training.examples, training.examples.crop_shape.window
        megapixels = sum(one.planes[0].size for one in training.backgrounds) / 1e6
        self._say(
            f"Learning {kind} features in a {'colour' if len(examples.crops) == 3 else 'grey'} "
            f"{width}x{height} window, from {examples.n_objects:,} object(s) "
            f"({held_out.examples.n_objects:,} more are held out) and {megapixels:,.1f} megapixels "
            "of background."
        )
        if n_done:
            self._say(f"Going on from the checkpoint, after stage {n_done}.")
        self._say(_HEADING)

    def stage(self, records: Sequence[StageRecord]) -> None:
        now, last = working_time(), records[-1]
        left = min((now - self._last_time) * (self._n_stages - len(records)), self._deadline - now)
        minutes, seconds = divmod(max(round(left), 0), 60)
        held_out = "-" if last.held_out_hit_rate is None else f"{last.held_out_hit_rate:.1%}"
        passing = f"1 in {1 / max(last.acceptance, 1e-12):,.0f}"
        self._last_time = now
        self._say(
            f"{f'{len(records)}/{self._n_stages}':>5}{last.n_trees:7}{last.hit_rate:10.1%}"
            f"{last.false_alarm_rate:14.1%}{held_out:>15}{passing:>20}{minutes:8}:{seconds:02}"
        )

    def _say(self, line: str) -> None:
        if self._verbose:
            print(line, file=sys.stderr, flush=True)
