"""Linear regression. The error is the difference in the target."""

import math
from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, unsigned
from .least_squares import System, find_step
from .roles import refine, solve, squared_residuals
from .shapes import weighted_sums


class Linear(NamedTuple):
    """The model is a slope for each column, then the intercept."""

    points: np.ndarray  # the columns, then the target
    system: System  # whose first unknown is the intercept


def singular_values(problem: Linear) -> np.ndarray | None:
    """Of the centred, weighted columns in the last fit; None if they depend on each other."""
    triangle = problem.system.triangle[1:-1, 1:-1]
    lengths = np.sqrt(triangle.diagonal())
    if not (lengths.all() and np.isfinite(lengths).all()):
        return None
    factor = np.triu(triangle, 1) + np.eye(len(lengths))
    return np.linalg.svd(lengths[:, None] * factor, compute_uv=False)


@solve.of(Linear)
def _solve(problem: Linear, sample: np.ndarray, models: np.ndarray) -> int:
    for index in range(len(sample)):
        problem.system.columns[0, index] = 1.0
    return int(_fit(problem, models[0], sample))


@squared_residuals.of(Linear)
def _residuals(problem: Linear, model: np.ndarray, start: int, errors: np.ndarray) -> None:
    n_columns = len(problem.points) - 1
    weighted_sums(problem.points, n_columns, model, start, errors)
    targets = problem.points[n_columns]
    for index in range(len(errors)):
        miss = errors[index] - targets[unsigned(start + index)]
        errors[index] = miss * miss


@refine.of(Linear)
def _refine(problem: Linear, model: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> bool:
    for index in range(len(rows)):
        problem.system.columns[0, index] = math.sqrt(weights[index])
    return _fit(problem, model, rows)


@inline
def _fit(problem: Linear, model: np.ndarray, rows: np.ndarray) -> bool:
    """The system's first column holds the square roots of the rows' weights."""
    points, columns, step = problem.points, problem.system.columns, problem.system.step
    for axis in range(len(points)):
        values, column, roots = points[axis], columns[axis + 1], columns[0]
        for index in range(len(rows)):
            column[index] = roots[index] * values[unsigned(rows[index])]
    find_step(problem.system, len(rows))
    total = model[len(points) - 1] = step[0]
    for axis in range(len(points) - 1):
        model[axis] = step[axis + 1]
        total += model[axis]
    return bool(np.isfinite(total))
