"""A whole run of a Hough forest's training."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from .._data.images.training_set import TrainingInput
from .._engine.detection.calibration import choose_threshold
from .._engine.hough.training import HoughParams, next_round
from .._engine.hough.voting import HoughForest
from .._models.hough import FittedHough
from .._runtime.progress import progress
from .._runtime.waiting import working_time
from ._checkpoint import Run

_MOST_PIXELS = 1e6  # of background, for choosing the threshold


def trained(model: Any, given: TrainingInput, checkpoint: Path | None) -> FittedHough:
    deadline = working_time() + (math.inf if model.time_budget is None else model.time_budget)
    run, n_threads = Run(model, given, True, checkpoint), model._n_threads()
    params, reason = HoughParams(*(getattr(model, name) for name in HoughParams._fields)), "trees"
    forest = run.resumed(HoughForest.from_state)
    n_done = len(forest.trees.sizes) if forest else 0
    with progress("Growing trees", params.n_estimators - n_done, model.verbose) as advance:
        while n_done < params.n_estimators:
            if forest and working_time() > deadline:
                reason = "time"
                break
            random = np.random.default_rng([run.seed, n_done])
            forest = next_round(forest, run.training, params, random, n_threads, advance)
            n_done = len(forest.trees.sizes)
            run.save(forest.to_state())
    assert forest
    threshold, rates = choose_threshold(forest, run.training, run.held_out, _MOST_PIXELS, n_threads)
    history = {**run.facts(), "stop_reason": reason, **rates}
    return FittedHough(forest, threshold, history, given.value_range)
