"""Regression on the RANSAC loop, under scikit-learn's rules for stopping and skipping.

A *task* poses the rows as a problem for the loop: compiled for plain least squares, and in Python
for any other estimator.
"""

import math
from collections import Counter
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import fdtrc
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from .._data.frames import as_frame
from .._data.member_input import per_row, select
from .._engine.ransac.degeneracy import repair_rare_columns
from .._engine.ransac.points import shuffle_and_normalize
from .._engine.ransac.problems.least_squares import new_system
from .._engine.ransac.problems.linear import Linear, singular_values
from .._engine.ransac.problems.roles import PythonProblem
from .._engine.ransac.runs import RansacOptions, RansacRun
from .._engine.ransac.scoring import SCORE_FUNCTIONS
from .._engine.ransac.thresholds.noise import SortedResiduals, rounding_of
from .._io.columns import Table
from .._models.ransac import is_linear
from .._runtime.progress import progress

_WORTH_NARROWING = 0.9
_ROUNDING = 1e-13  # of a typical target
_EXACT = 1e-6  # of a large target; a threshold below this may be that of an exact fit
_N_TYPICAL = 64
_ROWS_FOR_A_MEDIAN = 2000  # random rows that tell a good model from a bad one as well as all do
_MOST_REFITS = 10
_FEW_ROWS, _BY_CHANCE = 30, 0.02
_SETTLED = 0.002  # a refit that moves no more than this share of the rows in or out is the last


class RegressionData(NamedTuple):
    """What an estimator learns from."""

    X: Any  # a matrix, dense or sparse, or a table with categories or dates
    y: np.ndarray
    weights: np.ndarray | None
    fit_arguments: dict[str, Any]
    score_arguments: dict[str, Any]

    def take(self, rows: np.ndarray) -> "RegressionData":
        cut = partial(per_row, rows=rows, n_rows=len(self.y))
        if isinstance(self.X, Table) or as_frame(self.X) is not None:
            X = select(self.X, rows, np.arange(len(self.X.columns)))
        else:
            X = self.X[rows]
        weights = None if self.weights is None else self.weights[rows]
        arguments = cut(self.fit_arguments), cut(self.score_arguments)
        return RegressionData(X, self.y[rows], weights, *arguments)

    def fitted(self, template: Any) -> Any:
        model = clone(template)
        model.fit(self.X, self.y, **self.fit_arguments)
        return model

    def residuals(self, model: Any, loss: Any) -> np.ndarray:
        """In the units of `y`, unless `loss` is a function."""
        predicted = np.reshape(model.predict(self.X), self.y.shape)
        if callable(loss):
            return np.maximum(loss(self.y, predicted), 0)
        misses = np.abs(self.y - predicted).reshape(len(self.y), -1)
        return misses.sum(axis=1) if loss == "absolute_error" else np.hypot.reduce(misses, axis=1)


class LinearTask:
    """Least squares with an intercept and one target, on finite numbers."""

    is_compiled = True  # and its points are shuffled

    def __init__(self, rows: RegressionData, template: Any, rng: np.ndarray) -> None:
        points = shuffle_and_normalize(np.column_stack([rows.X, rows.y]), rng)
        assert points is not None
        self.rows, self.template, self._points = rows, template, points
        self.problem = Linear(points.columns, new_system(len(points.columns), len(rows.y)))
        self.weights = None if rows.weights is None else rows.weights[points.order]
        self.unit, self.skips = points.scale, Counter[str]()

    def inliers(self, run: RansacRun) -> np.ndarray:
        return run.inliers(self._points.order)

    def estimator(self, run: RansacRun) -> Any:
        """After a refit."""
        singular, centre = singular_values(self.problem), self._points.centre
        if singular is None:  # of the many solutions, LinearRegression gives the shortest
            return self.rows.take(np.flatnonzero(self.inliers(run))).fitted(self.template)
        slopes = run.model[: len(singular)].copy()
        intercept = run.model[len(singular)] * self.unit + centre[-1] - slopes @ centre[:-1]
        if self.rows.y.ndim == 2:
            slopes, intercept = slopes[None], intercept[None]
        return linear_regression(slopes, intercept, len(singular), singular * self.unit)


class EstimatorTask:
    """Fits a clone of `template` to each sample. `settings` is the `RANSACRegressor`."""

    is_compiled = False

    def __init__(self, rows: RegressionData, template: Any, settings: Any) -> None:
        is_data_valid, is_model_valid = settings.is_data_valid, settings.is_model_valid

        def solve(sample: np.ndarray) -> list[Any]:
            some = rows.take(sample)
            if is_data_valid is not None and not is_data_valid(some.X, some.y):
                self.skips["invalid_data"] += 1
                return []
            model = some.fitted(template)
            if is_model_valid is not None and not is_model_valid(model, some.X, some.y):
                self.skips["invalid_model"] += 1
                return []
            return [model]

        def refine(model: Any, inliers: np.ndarray, weights: np.ndarray) -> Any:
            some = rows.take(inliers)
            model = some.fitted(template)
            is_valid = is_model_valid is None or is_model_valid(model, some.X, some.y)
            return model if is_valid else None

        residuals = partial(rows.residuals, loss=settings.loss)
        self.rows, self.template = rows, template
        self.problem = PythonProblem(len(rows.y), solve, residuals, refine)
        self.weights, self.unit, self.skips = rows.weights, 1.0, Counter[str]()

    def inliers(self, run: RansacRun) -> np.ndarray:
        return run.inliers()

    def estimator(self, run: RansacRun) -> Any:
        return run.model[0]


def linear_regression(slopes: np.ndarray, intercept: Any, rank: Any, singular: Any) -> Any:
    """A LinearRegression as its own `fit` would leave it."""
    model = LinearRegression()
    model.coef_, model.intercept_, model.n_features_in_ = slopes, intercept, slopes.shape[-1]
    if singular is not None:
        model.rank_, model.singular_ = rank, singular
    return model


class ConsensusSearch:
    """One search. `settings` is the `RANSACRegressor`; thresholds are in the units of `y`.

    Without a threshold, models compete within the median residual of the best one so far, as in
    least median of squares, and the final threshold comes from the noise of the inliers.
    """

    def __init__(
        self, settings: Any, task: LinearTask | EstimatorTask, sample_size: int, rng: np.ndarray
    ) -> None:
        self._settings, self.task, self._sample_size = settings, task, sample_size
        rows = self._rows = task.rows
        # A flexible estimator would follow the noise further with every refit.
        self._refits_freely = is_linear(task.template) and settings.is_model_valid is None
        sizes = np.sort(np.abs(rows.y[:: 1 + len(rows.y) // _N_TYPICAL]), axis=None)
        self._least = _ROUNDING * float(sizes[3 * len(sizes) // 4])
        self._size = float(sizes[-1])
        self._is_given = settings.residual_threshold is not None
        self.threshold = self._from_loss(settings.residual_threshold) if self._is_given else np.inf
        self._options = RansacOptions(
            self.threshold / task.unit,
            SCORE_FUNCTIONS["truncated"],
            float(settings.stop_probability),
            int(min(settings.max_trials, 10**18)),
            rng,
        )
        self._has_goal = min(settings.stop_n_inliers, settings.stop_score) < np.inf
        n_rows = len(rows.y)
        is_shuffled_evenly = task.is_compiled and task.weights is None
        if is_shuffled_evenly and not (self._is_given or self._has_goal):
            n_rows = min(n_rows, max(_ROWS_FOR_A_MEDIAN, 100 * sample_size))
        self.run = self._run_on(n_rows)

    def results(self) -> dict[str, Any]:
        """The regressor's attributes."""
        is_squared = self._settings.loss == "squared_error"
        threshold = float(self.threshold * self.threshold if is_squared else self.threshold)
        return {"n_trials_": self.run.n_trials, "residual_threshold_": threshold} | self.skips()

    def skips(self) -> dict[str, int]:
        """As in scikit-learn, a sample no better than the best counts as without inliers."""
        invalid = self.task.skips
        n_worse = self.run.n_trials - int(self.run.state["n_improvements"]) - invalid.total()
        return {
            "n_skips_no_inliers_": n_worse,
            "n_skips_invalid_data_": invalid["invalid_data"],
            "n_skips_invalid_model_": invalid["invalid_model"],
        }

    def has_skipped_too_many(self) -> bool:
        return bool(self.run.n_trials - self.run.state["n_improvements"] > self._settings.max_skips)

    def run_trials(self) -> None:
        run, settings, is_over = self.run, self._settings, False
        goes_singly = self._has_goal or settings.max_skips < np.inf or settings.verbose
        with progress("Trials", run.options.max_trials, settings.verbose) as count_trial:
            while not is_over and not self.has_skipped_too_many():
                score = run.score
                is_over = run.advance(1 if goes_singly else self._next_round())
                count_trial()
                if run.score > score and (self._has_goal or not self._is_given):
                    run.rescore()
                    if self._has_goal and self._has_reached_goal():
                        return
                    if not self._is_given and self._narrow():
                        is_over = False

    def refit(self) -> None:
        """Fit the best model to its inliers; a linear one again, until they stay the same."""
        run = self.run
        if len(run.errors) < len(self._rows.y):
            run = self._run_on(len(self._rows.y))
            run.take_over(self.run)
            self.run = run
        run.rescore()
        for _ in range(_MOST_REFITS if self._refits_freely else 1):
            if not self._is_given:
                self._estimate_threshold()
            before = run.inliers()
            run.rescore(refits=True)
            if self.task.is_compiled and repair_rare_columns(run, before):
                continue
            if np.count_nonzero(before != run.inliers()) <= _SETTLED * len(before):
                break
        if self._refits_freely and not self._is_given and len(run.errors) <= _FEW_ROWS:
            self._readmit_chance_outliers()

    def _readmit_chance_outliers(self) -> None:
        """Among few rows, some line up closely by chance, and the others then look like outliers.

        An F test of the fit to all rows tells, corrected for the ways to choose those left out.
        """
        run, inliers = self.run, self.run.inliers()
        weights = run.workspace.scorer.point_weights
        n_in, n_out = int(inliers.sum()), int((~inliers).sum())
        n_free = n_in - min(self._sample_size, self._rows.X.shape[1] + 1)
        if not n_out or n_free < 1:
            return
        model, threshold = run.model.copy(), run.options.threshold
        within = float(weights[inliers] @ run.errors[inliers])
        run.change_threshold(np.inf)
        run.rescore(refits=True)
        added = float(weights @ run.errors) - within
        ratio = added / n_out / (within / n_free) if within else np.inf
        if fdtrc(n_out, n_free, ratio) * math.comb(len(inliers), n_out) > _BY_CHANCE:
            widest = 1.01 * run.errors.max() ** 0.5
            self._change_threshold(max(self._sorted_residuals().threshold(), widest))
        else:
            run.start_from(model, threshold)
            run.rescore(refits=True)

    def _estimate_threshold(self) -> None:
        """Over half of a rounded target can lie at one value, and its noise then seems to be 0."""
        y, unit, estimate = self._rows.y, self.task.unit, self._sorted_residuals().threshold()
        if estimate * unit <= _EXACT * self._size and y.size == len(y):
            self._least = max(self._least, rounding_of(y, np.sqrt(self.run.errors) * unit))
        self._change_threshold(estimate)

    def _run_on(self, n_rows: int) -> RansacRun:
        return RansacRun(
            self.task.problem,
            self._sample_size,
            np.arange(n_rows),
            self._options,
            weights=self.task.weights,
            optimizes_locally=self._refits_freely,
            n_points=n_rows,
        )

    def _next_round(self) -> int:
        """Rounds double, so that a threshold is narrowed early and seldom."""
        if self._is_given:
            return self.run.options.max_trials
        return max(self.run.n_trials, 1) if self.run.has_model else 1

    def _narrow(self) -> bool:
        median = self._sorted_residuals().median()
        if max(median * self.task.unit, self._least) >= _WORTH_NARROWING * self.threshold:
            return False
        self._change_threshold(median * (1 + 1e-6))  # residuals at the median still score a little
        return True

    def _sorted_residuals(self) -> SortedResiduals:
        return SortedResiduals(self.run.errors, self.task.weights, self._sample_size)

    def _change_threshold(self, in_units: float) -> None:
        self.threshold = max(in_units * self.task.unit, self._least)
        self.run.change_threshold(self.threshold / self.task.unit)

    def _has_reached_goal(self) -> bool:
        """A poor model's own threshold takes in every row, so scikit-learn's default stands in."""
        y, threshold = self._rows.y, self.threshold
        if not self._is_given:
            threshold = self._from_loss(np.median(np.abs(y - np.median(y))))
        inliers = np.flatnonzero(np.sqrt(self.run.errors) * self.task.unit <= threshold)
        if len(inliers) >= self._settings.stop_n_inliers:
            return True
        if self._settings.stop_score == np.inf or len(inliers) < 2:
            return False
        some, model = self._rows.take(inliers), self.task.estimator(self.run)
        score = model.score(some.X, some.y, **some.score_arguments)
        return bool(score >= self._settings.stop_score)

    def _from_loss(self, loss: Any) -> float:
        return max(math.sqrt(loss) if self._settings.loss == "squared_error" else loss, self._least)
