"""One run of the loop on one problem: its buffers, and its pace."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.threads import checkpoint
from . import loop
from .degeneracy import lie_on_a_line
from .plain import MOST_SOLUTIONS, Plain
from .results import mark_inliers
from .sampling import new_sampler, trials_for
from .scoring import Curve, new_scorer
from .survey import Survey, take_survey

_BLOCK = 48
_LOCAL_ROWS = 200  # of shuffled points; more add little before the final refinement
_WORK_A_CALL = 20_000_000  # points measured between returns to Python, where Ctrl-C is heard
_MOST_POINTS_TO_RESTART = 100_000


class Options(NamedTuple):
    threshold: float  # in the units of the problem's residuals
    curve: Curve
    confidence: float
    max_trials: int
    rng: np.ndarray


class Run:
    """Samples come from `pool`, which is best first if `is_ordered`; all points are scored.

    A compiled problem can be limited to its first `n_points`.
    """

    def __init__(
        self,
        problem: Any,
        sample_size: int,
        pool: np.ndarray,
        options: Options,
        *,
        is_ordered: bool = False,
        weights: np.ndarray | None = None,
        refines_leaders: bool = True,
        n_points: int | None = None,
    ) -> None:
        self.problem, self.options, self.is_plain = problem, options, isinstance(problem, Plain)
        self.sample_size = sample_size
        if self.is_plain:
            n_points = block = local_rows = problem.n_points
            self.models = np.empty((loop.FIRST_SOLUTION + MOST_SOLUTIONS, 1), object)
        else:
            n_points, block = n_points or problem.points.shape[1], _BLOCK
            local_rows = max(_LOCAL_ROWS, 10 * sample_size)
            self.models = np.zeros((loop.FIRST_SOLUTION + 3, max(9, len(problem.points))))
        n_ordered_trials = (options.max_trials + 1) // 2 if is_ordered else 0
        self.limit, reach = self._limits(options.threshold)
        settings = self.limit, reach, options.confidence, block, local_rows
        fields = *settings, weights is None, refines_leaders, 0, np.inf, 0, 0, 0, 0, 0
        state = np.array([fields], loop.FIELDS)
        self.search = loop.Search(
            state.view(loop.STATE) if self.is_plain else state,
            new_sampler(sample_size, pool, options.rng, weights, n_ordered_trials),
            new_scorer(options.curve, n_points, weights),
        )
        self.state, self.errors = state[0], self.search.scorer.errors
        self._trials_a_call = 1 + _WORK_A_CALL // (sample_size * (n_points + sample_size**2))

    @property
    def n_trials(self) -> int:
        return int(self.state["n_trials"])

    @property
    def gain(self) -> float:
        return float(self.state["best_gain"])

    @property
    def has_model(self) -> bool:
        return self.gain > 0

    @property
    def model(self) -> np.ndarray:
        return self.models[loop.BEST]

    def inliers(self, order: np.ndarray | None = None) -> np.ndarray:
        """Of the best model, after `polish` or `review`; by table row, given `Points.order`."""
        if order is None:
            return self.errors <= self.limit
        mask = np.empty(len(order), bool)
        mark_inliers(order, self.errors, self.limit, mask)
        return mask

    def advance(self, n_trials: int) -> bool:
        """Run up to so many more trials; True when the search is over."""
        trial = self.n_trials
        last = min(trial + n_trials, self.options.max_trials)
        while trial < last:
            checkpoint()
            trial = min(trial + self._trials_a_call, last)
            if self._call(loop.advance, trial):
                return True
        return last == self.options.max_trials

    def complete(self, n_restarts: int) -> "Run":
        """Run all the trials that are needed, and polish the best model."""
        self.advance(self.options.max_trials)
        self.polish(n_restarts)
        return self

    def polish(self, n_restarts: int) -> None:
        if self.has_model:
            self._call(loop.polish, n_restarts * (len(self.errors) <= _MOST_POINTS_TO_RESTART))

    def survey(self, survey: Survey, last_trial: int) -> None:
        """Run the trials up to this one for a survey, and not for the best model."""
        last_trial = min(last_trial, self.options.max_trials)
        while self.n_trials < last_trial:
            checkpoint()
            self._call(take_survey, survey, min(self.n_trials + self._trials_a_call, last_trial))

    def trials_for(self, share: float) -> int:
        """How many trials a model with this share of the points needs, up to `max_trials`."""
        needed = trials_for(share, self.sample_size, self.options.confidence)
        return math.ceil(min(needed, self.options.max_trials))

    def take_over(self, other: "Run") -> None:
        """Go on from a run on fewer of the same points. A `review` must follow."""
        self.models[:], self.search.state[:] = other.models, other.search.state
        self.limit, self.options = other.limit, other.options

    def start_from(self, model: np.ndarray, threshold: float) -> None:
        self.model[:] = model
        self.change_threshold(threshold)

    def drop_model(self) -> None:
        self.state["best_gain"] = 0.0

    def lies_on_a_line(self, axes: slice) -> bool:
        """Whether the best model's inliers do, on these axes."""
        return lie_on_a_line(self.problem.points[axes], self.errors, self.limit)

    def review(self, refits: bool = False) -> None:
        self._call(loop.review, refits)

    def change_threshold(self, threshold: float) -> None:
        """The best model stays, and later samples must beat it under the new threshold."""
        self.limit, self.state["reach"] = self._limits(threshold)
        self.state["limit"], self.options = self.limit, self.options._replace(threshold=threshold)
        self.state["leader_gain"] = self.state["slope"] = 0.0
        self.review()

    def _limits(self, threshold: float) -> tuple[float, float]:
        limit = min(max(threshold, 1e-150), 1e150) ** 2
        return limit, limit * self.options.curve.reach**2

    def _call(self, step: Any, *arguments: Any) -> Any:
        function = step.py_func if self.is_plain else step
        return function(self.problem, self.search, self.models, *arguments)
