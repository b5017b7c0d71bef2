"""What the loop asks of a problem, a NamedTuple that holds the points.

A model is a row of numbers whose meaning only its problem knows.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import Role
from ...arrays import require

FLATTEST = 1e-5  # a triangle whose height is less than this share of its length is a line
MOST_SOLUTIONS = 64  # of one sample, in a problem written in Python


@Role
def solve(problem: Any, sample: np.ndarray, models: np.ndarray) -> int:
    """Write the models through the points numbered in `sample`; give their count, 0 if none."""
    raise NotImplementedError


@Role
def squared_residuals(problem: Any, model: np.ndarray, start: int, errors: np.ndarray) -> None:
    """Fill `errors` with the squared residuals of the points from `start` on; NaN is an outlier."""
    raise NotImplementedError


@Role
def refine(problem: Any, model: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> bool:
    """Move `model` towards the weighted least-squares fit of `rows`; False if that fails."""
    raise NotImplementedError


class PythonProblem(NamedTuple):
    """A problem whose roles are Python functions, and whose models are any objects."""

    n_points: int
    solve: Callable[[np.ndarray], list[Any]]  # of row numbers
    residuals: Callable[[Any], Any]  # of a model, at all points
    refine: Callable[[Any, np.ndarray, np.ndarray], Any]  # of model, rows, weights; None: failed


@solve.of(PythonProblem)
def _solve(problem: PythonProblem, sample: np.ndarray, models: np.ndarray) -> int:
    solutions = problem.solve(sample.copy())
    require(len(solutions) <= len(models), f"A sample may give up to {len(models)} models.")
    for place, solution in enumerate(solutions):
        models[place, 0] = solution
    return len(solutions)


@squared_residuals.of(PythonProblem)
def _residuals(problem: PythonProblem, model: np.ndarray, start: int, errors: np.ndarray) -> None:
    residuals = np.asarray(problem.residuals(model[0]), np.float64)
    if residuals.shape != errors.shape:
        raise ValueError(
            f"The residuals must be one number for each of the {len(errors):,} rows, "
            f"but their shape is {residuals.shape}."
        )
    with np.errstate(over="ignore"):
        np.square(residuals, out=errors)


@refine.of(PythonProblem)
def _refine(
    problem: PythonProblem, model: np.ndarray, rows: np.ndarray, weights: np.ndarray
) -> bool:
    model[0] = problem.refine(model[0], rows.copy(), weights.copy())
    return model[0] is not None
