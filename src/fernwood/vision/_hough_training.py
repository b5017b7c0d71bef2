"""A whole run of a Hough forest's training, and what it has learned."""

import math
import time
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from .._engine.arrays import require
from .._engine.hough.training import Recipe, next_round
from .._engine.hough.voting import Voter
from .._engine.objects.calibration import calibrated
from .._runtime.progress import progress
from ._checkpoint import Run
from ._training_input import TrainingInput

_MOST_PIXELS = 1e6  # of background, for choosing the threshold


class FittedHough(NamedTuple):
    finder: Voter
    threshold: float
    training: dict[str, Any]

    def sizes(self) -> dict[str, int]:
        return self.finder.trees.counts() | {"n_votes": len(self.finder.votes.offsets)}

    def to_state(self) -> dict[str, Any]:
        return {
            "voter": self.finder.to_state(),
            "threshold": self.threshold,
            "training": self.training,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        threshold = state["threshold"]
        require(type(threshold) is float and math.isfinite(threshold), "it has no threshold")
        return cls(Voter.from_state(state["voter"]), threshold, dict(state["training"]))


def trained(model: Any, given: TrainingInput, checkpoint: Path | None) -> FittedHough:
    deadline = time.monotonic() + (math.inf if model.time_budget is None else model.time_budget)
    run, n_threads = Run(model, given, True, checkpoint), model._n_threads()
    recipe, reason = Recipe(*(getattr(model, name) for name in Recipe._fields)), "trees"
    voter = run.resumed(Voter.from_state)
    n_done = len(voter.trees.sizes) if voter else 0
    with progress("Growing trees", recipe.n_estimators - n_done, model.verbose) as advance:
        while n_done < recipe.n_estimators:
            if voter and time.monotonic() > deadline:
                reason = "time"
                break
            random = np.random.default_rng([run.seed, n_done])
            voter = next_round(voter, run.training, recipe, random, n_threads, advance)
            n_done = len(voter.trees.sizes)
            run.save(voter.to_state())
    assert voter
    threshold, rates = calibrated(voter, run.training, run.held_out, _MOST_PIXELS, n_threads)
    return FittedHough(voter, threshold, {**run.counts(), "stop_reason": reason, **rates})
