"""A whole run of training: settings, stages, checkpoints and the clock."""

import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from .._engine.cascade.training.assembly import loosened
from .._engine.cascade.training.calibration import calibrated
from .._engine.cascade.training.recipes import RECIPES, Recipe, within_memory
from .._engine.cascade.training.trainer import Data, Finished, State, Trainer
from .._runtime.streams import seed_of
from ..flavors import BY_NAME
from ._checkpoint import Checkpoint, check_settings, digest_of, read_checkpoint, settings_of
from ._fitted_cascade import FittedCascade
from ._training_input import TrainingInput
from ._training_progress import ENDINGS, FAILURES, Reporter

_TIME_TO_TRAIN = 0.95  # of a budget; the rest is for choosing the threshold
_FEW_PIXELS = 1e6  # of background; more than this also run out, but only for a good detector


def trained(model: Any, given: TrainingInput, checkpoint: Path | None) -> FittedCascade:
    started, settings, n_threads = time.monotonic(), settings_of(model), model._n_threads()
    if checkpoint and not checkpoint.parent.is_dir():
        raise ValueError(f"The checkpoint's folder, {checkpoint.parent}, does not exist.")
    saved = read_checkpoint(checkpoint) if checkpoint and checkpoint.exists() else None
    if checkpoint and saved:
        check_settings(checkpoint, saved.settings, settings)
    seed, recipe = saved.seed if saved else seed_of(model.random_state), _recipe_of(model)
    random = np.random.default_rng([seed, 2**32])
    training, held_out = given.load(model, recipe.kind == "channels", random, n_threads)
    digest = digest_of(training, held_out) if checkpoint else ""
    if saved and saved.digest != digest:
        raise ValueError(
            f"{checkpoint} comes from a run on other images or boxes. Use the same ones, or remove "
            "it to start again."
        )
    patch_bytes = len(training.examples.pictures) * int(np.prod(given.frame.window))
    recipe = within_memory(recipe, patch_bytes, model.memory_limit)
    budget = np.inf if model.time_budget is None else model.time_budget
    deadline = started + _TIME_TO_TRAIN * budget

    def keep_time() -> None:
        if state.cascade and time.monotonic() > deadline:
            raise Finished("time")

    trainer = Trainer(training, held_out.examples, recipe, seed, n_threads, keep_time)
    state = trainer.resumed(saved.state) if saved else trainer.first_state()
    reporter = Reporter(model.verbose, recipe.n_stages, deadline)
    reporter.start(recipe.kind, training, held_out, len(state.records))
    try:
        while True:
            state = trainer.advance(state)
            if checkpoint:
                Checkpoint(settings, seed, digest, state).write(checkpoint)
            reporter.stage(state.records)
    except Finished as finished:
        reason = finished.args[0]
    if state.cascade is None:
        raise ValueError(FAILURES[reason])
    _warn_if_cut_short(reason, state, training)
    cascade, last = loosened(state.cascade), state.records[-1]
    acceptance = last.acceptance * last.false_alarm_rate
    threshold, rates = calibrated(cascade, training, held_out, acceptance, n_threads)
    history = {
        "n_objects": training.examples.n_objects,
        "n_held_out": held_out.examples.n_objects,
        "stages": [record._asdict() for record in state.records],
        "stop_reason": reason,
        **rates,
    }
    return FittedCascade(cascade, threshold, history)


def _recipe_of(model: Any) -> Recipe:
    chosen = {name: getattr(model, name, None) for name in Recipe._fields}
    recipe = RECIPES["channels" if model.features == "auto" else model.features]
    changes = {name: value for name, value in chosen.items() if value is not None}
    return recipe._replace(**changes, rules=BY_NAME[model.flavor]())


def _warn_if_cut_short(reason: str, state: State, training: Data) -> None:
    n_pixels = sum(background.planes[0].size for background in training.backgrounds)
    has_seen_few = reason == "backgrounds" and n_pixels < _FEW_PIXELS
    if has_seen_few or reason in ("positives", "features"):
        warnings.warn(
            f"Training ended after {len(state.records)} stage(s), with a usable detector: "
            f"{ENDINGS[reason]}.",
            stacklevel=4,
        )
