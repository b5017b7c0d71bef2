"""A regression as a problem for the RANSAC loop: compiled if linear, else over any estimator."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from .._data.frames import as_frame
from .._data.member_input import per_row, select
from .._engine.ransac.points import shuffle_and_normalize
from .._engine.ransac.problems.least_squares import new_system
from .._engine.ransac.problems.linear import Linear, singular_values
from .._engine.ransac.problems.roles import PythonProblem
from .._engine.ransac.runs import RansacRun
from .._io.columns import Table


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
        return RegressionData(
            X, self.y[rows], weights, cut(self.fit_arguments), cut(self.score_arguments)
        )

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

    def __init__(self, rows: RegressionData, template: Any, rng: np.ndarray) -> None:
        points = shuffle_and_normalize(np.column_stack([rows.X, rows.y]), rng)
        assert points is not None
        self._rows, self._template, self._points = rows, template, points
        self.problem = Linear(points.columns, new_system(len(points.columns), len(rows.y)))
        self.weights = None if rows.weights is None else rows.weights[points.order]
        self.unit, self.skips = points.scale, Counter[str]()

    def inliers(self, run: RansacRun) -> np.ndarray:
        return run.inliers(self._points.order)

    def estimator(self, run: RansacRun) -> Any:
        """After a refit."""
        singular, centre = singular_values(self.problem), self._points.centre
        if singular is None:  # of the many solutions, LinearRegression gives the shortest
            return self._rows.take(np.flatnonzero(self.inliers(run))).fitted(self._template)
        slopes = run.model[: len(singular)].copy()
        intercept = run.model[len(singular)] * self.unit + centre[-1] - slopes @ centre[:-1]
        if self._rows.y.ndim == 2:
            slopes, intercept = slopes[None], intercept[None]
        return linear_regression(slopes, intercept, len(singular), singular * self.unit)


class EstimatorTask:
    """Fits a clone of `template` to each sample."""

    def __init__(
        self,
        rows: RegressionData,
        template: Any,
        loss: Any,
        is_data_valid: Callable[..., bool] | None,
        is_model_valid: Callable[..., bool] | None,
    ) -> None:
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

        def refit(model: Any, inliers: np.ndarray, weights: np.ndarray) -> Any:
            some = rows.take(inliers)
            model = some.fitted(template)
            is_valid = is_model_valid is None or is_model_valid(model, some.X, some.y)
            return model if is_valid else None

        self.problem = PythonProblem(
            len(rows.y), solve, lambda model: rows.residuals(model, loss), refit
        )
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
