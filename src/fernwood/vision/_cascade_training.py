"""A whole run of training: settings, stages, checkpoints and the clock."""

from pathlib import Path
from typing import Any

import numpy as np

from .._data.images.training_set import TrainingInput
from .._engine.cascade.scanner import Scanner
from .._engine.cascade.training.assembly import relax_thresholds
from .._engine.cascade.training.params import DEFAULT_PARAMS, CascadeParams, within_memory
from .._engine.cascade.training.trainer import CascadeTrainer, Finished, TrainingState
from .._engine.detection.backgrounds import Dataset
from .._engine.detection.calibration import choose_threshold
from .._models.cascade import FittedCascade
from .._runtime.waiting import working_time
from .._warnings import warn
from ..flavors import BY_NAME
from ._checkpoint import Run
from ._training_progress import ENDINGS, FAILURES, Reporter

_TIME_TO_TRAIN = 0.95  # of a budget; the rest is for choosing the threshold
_MOST_PIXELS, _MOST_HITS = 30e6, 30_000  # for choosing the threshold
_FEW_PIXELS = 1e6  # of background; more than this also run out, but only for a good detector


def trained(model: Any, given: TrainingInput, checkpoint: Path | None) -> FittedCascade:
    started, params, n_threads = working_time(), _params_of(model), model._n_threads()
    run = Run(model, given, params.kind == "channels", checkpoint)
    training, held_out = run.training, run.held_out
    patch_bytes = len(training.examples.crops) * int(np.prod(given.crop_shape.window))
    params = within_memory(params, patch_bytes, model.memory_limit)
    budget = np.inf if model.time_budget is None else model.time_budget
    deadline = started + _TIME_TO_TRAIN * budget

    def check_time() -> None:
        if state.cascade and working_time() > deadline:
            raise Finished("time")

    trainer = CascadeTrainer(training, held_out.examples, params, run.seed, n_threads, check_time)
    state = run.resumed(trainer.resume) or trainer.first_state()
    reporter = Reporter(model.verbose, params.n_stages, deadline)
    reporter.start(params.kind, training, held_out, len(state.records))
    try:
        while True:
            state = trainer.advance(state)
            run.save(state.to_state())
            reporter.stage(state.records)
    except Finished as finished:
        reason = finished.args[0]
    if state.cascade is None:
        raise ValueError(FAILURES[reason])
    _warn_if_cut_short(reason, state, training)
    cascade, last = relax_thresholds(state.cascade), state.records[-1]
    # A weak cascade has so many hits that it would be slow on all the pixels.
    n_pixels = _MOST_HITS / max(last.acceptance * last.false_alarm_rate, _MOST_HITS / _MOST_PIXELS)
    threshold, rates = choose_threshold(Scanner(cascade), training, held_out, n_pixels, n_threads)
    history = {
        **run.facts(),
        "stages": [record._asdict() for record in state.records],
        "stop_reason": reason,
        **rates,
    }
    return FittedCascade(cascade, threshold, history, given.value_range)


def _params_of(model: Any) -> CascadeParams:
    chosen = {name: getattr(model, name, None) for name in CascadeParams._fields}
    params = DEFAULT_PARAMS["channels" if model.features == "auto" else model.features]
    changes = {name: value for name, value in chosen.items() if value is not None}
    return params._replace(**changes, rules=BY_NAME[model.flavor]())


def _warn_if_cut_short(reason: str, state: TrainingState, training: Dataset) -> None:
    n_pixels = sum(background.planes[0].size for background in training.backgrounds)
    has_seen_few = reason == "backgrounds" and n_pixels < _FEW_PIXELS
    if has_seen_few or reason in ("positives", "features"):
        warn(
            f"Training ended after {len(state.records)} stage(s), with a usable detector: "
            f"{ENDINGS[reason]}."
        )
