"""One run of LO-RANSAC on one problem, from Python: it owns the buffers and calls the kernels."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.threads import checkpoint
from . import loop
from .points import mark_inliers
from .problems.roles import MOST_SOLUTIONS, PythonProblem
from .sampling import new_sampler, trials_for
from .scoring import ScoreFunction, new_scorer

N_RESTARTS = 10  # of the inner RANSAC that ends a search
_BLOCK = 48
_MOST_COMPILED_SOLUTIONS, _MODEL_SIZE = 10, 12  # of five matches; of a rotation and a translation
_LOCAL_ROWS = 200  # of shuffled points; more add little before the final refinement
_WORK_A_CALL = 20_000_000  # points measured between returns to Python, where Ctrl-C is heard
_MOST_POINTS_TO_RESTART = 100_000


class RansacOptions(NamedTuple):
    threshold: float  # in the units of the problem's residuals
    score_function: ScoreFunction
    confidence: float
    max_trials: int
    rng: np.ndarray


class RansacRun:
    """Samples come from `pool`, which is best first if `is_ordered`; all points are scored.

    A compiled problem can be limited to its first `n_points`.
    """

    def __init__(
        self,
        problem: Any,
        sample_size: int,
        pool: np.ndarray,
        options: RansacOptions,
        *,
        is_ordered: bool = False,
        weights: np.ndarray | None = None,
        optimizes_locally: bool = True,
        n_points: int | None = None,
    ) -> None:
        self.problem, self.options, self.sample_size = problem, options, sample_size
        self.is_python = isinstance(problem, PythonProblem)
        if self.is_python:
            n_points = block = local_rows = problem.n_points
            self.models = np.empty((loop.FIRST_SOLUTION + MOST_SOLUTIONS, 1), object)
        else:
            n_points, block = n_points or problem.points.shape[1], _BLOCK
            local_rows = max(_LOCAL_ROWS, 10 * sample_size)
            width = max(_MODEL_SIZE, len(problem.points))
            self.models = np.zeros((loop.FIRST_SOLUTION + _MOST_COMPILED_SOLUTIONS, width))
        n_ordered_trials = (options.max_trials + 1) // 2 if is_ordered else 0
        self.limit, cutoff = self._limits(options.threshold)
        settings = self.limit, cutoff, options.confidence, block, local_rows
        # In the order of `loop.FIELDS`. No trial has run, and any number may be needed.
        fields = *settings, weights is None, optimizes_locally, 0, np.inf, 0, 0, 0, 0, 0
        state = np.array([fields], loop.FIELDS)
        self.workspace = loop.Workspace(
            state.view(loop.STATE) if self.is_python else state,
            new_sampler(sample_size, pool, options.rng, weights, n_ordered_trials),
            new_scorer(options.score_function, n_points, weights),
        )
        self.state, self.errors = state[0], self.workspace.scorer.errors
        self.alternative: np.ndarray | None = None  # another model that fits as well
        self._trials_a_call = 1 + _WORK_A_CALL // (sample_size * (n_points + sample_size**2))

    @property
    def n_trials(self) -> int:
        return int(self.state["n_trials"])

    @property
    def score(self) -> float:
        return float(self.state["best_score"])

    @property
    def has_model(self) -> bool:
        return self.score > 0

    @property
    def model(self) -> np.ndarray:
        return self.models[loop.BEST]

    def inliers(self, order: np.ndarray | None = None) -> np.ndarray:
        """Of the best model, after `polish` or `rescore`; in the table's order, given `order`."""
        if order is None:
            return self.errors <= self.limit
        mask = np.empty(len(order), bool)
        mark_inliers(order, self.errors, self.limit, mask)
        return mask

    def advance(self, n_trials: int) -> bool:
        """Run up to so many more trials; True when the search is over."""
        return self.run_until(self.n_trials + n_trials, loop.advance)

    def run_until(self, last: int, trials: Any, *arguments: Any) -> bool:
        """Run trials up to number `last` with the kernel `trials`, in slices for Ctrl-C."""
        trial, last = self.n_trials, min(last, self.options.max_trials)
        while trial < last:
            checkpoint()
            trial = min(trial + self._trials_a_call, last)
            if self._call(trials, *arguments, trial):
                return True
        return last == self.options.max_trials

    def complete(self, n_restarts: int) -> "RansacRun":
        """Run all the trials that are needed, and polish the best model."""
        self.advance(self.options.max_trials)
        self.polish(n_restarts)
        return self

    def polish(self, n_restarts: int) -> None:
        if self.has_model:
            self._call(loop.polish, n_restarts * (len(self.errors) <= _MOST_POINTS_TO_RESTART))

    def trials_for(self, share: float, sample_size: int | None = None) -> int:
        """How many trials a model with this share of the points needs, up to `max_trials`."""
        needed = trials_for(share, sample_size or self.sample_size, self.options.confidence)
        return math.ceil(min(needed, self.options.max_trials))

    def take_over(self, other: "RansacRun") -> None:
        """Go on from a run on fewer of the same points. A `rescore` must follow."""
        self.models[:], self.workspace.state[:] = other.models, other.workspace.state
        self.limit, self.options = other.limit, other.options

    def start_from(self, model: np.ndarray, threshold: float) -> None:
        self.model[:] = model
        self.change_threshold(threshold)

    def drop_model(self) -> None:
        self.state["best_score"] = 0.0

    def rescore(self, refits: bool = False) -> None:
        self._call(loop.rescore, refits)

    def adopt(self, model: np.ndarray) -> None:
        self.model[:] = model
        self.rescore()

    def fit_weighted(self, weights: np.ndarray) -> None:
        """One least-squares step of the model, on the points that have a weight."""
        point_weights = self.workspace.scorer.point_weights
        self.errors[:], point_weights[:] = np.where(weights > 0, 0.0, np.inf), weights
        self.rescore(refits=True)
        point_weights[:] = 1.0

    def change_threshold(self, threshold: float) -> None:
        """The best model stays, and later samples must beat it under the new threshold."""
        self.limit, self.state["cutoff"] = self._limits(threshold)
        self.state["limit"], self.options = self.limit, self.options._replace(threshold=threshold)
        self.state["best_minimal_score"] = self.state["slope"] = 0.0
        self.rescore()

    def _limits(self, threshold: float) -> tuple[float, float]:
        limit = min(max(threshold, 1e-150), 1e150) ** 2
        return limit, limit * self.options.score_function.cutoff**2

    def _call(self, step: Any, *arguments: Any) -> Any:
        function = step.function if self.is_python else step
        return function(self.problem, self.workspace, self.models, *arguments)
