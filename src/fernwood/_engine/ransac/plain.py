"""A problem whose parts are Python functions, and whose models are any objects."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..arrays import require
from .roles import measure, refine, solve

MOST_SOLUTIONS = 64


class Plain(NamedTuple):
    n_points: int
    solve: Callable[[np.ndarray], list[Any]]  # of row numbers
    residuals: Callable[[Any], Any]  # of a model, at all points
    refine: Callable[[Any, np.ndarray, np.ndarray], Any]  # of model, rows, weights; None: failed


@solve.of(Plain)
def _solve(problem: Plain, sample: np.ndarray, models: np.ndarray) -> int:
    solutions = problem.solve(sample.copy())
    require(len(solutions) <= len(models), f"A sample may give up to {len(models)} models.")
    for place, solution in enumerate(solutions):
        models[place, 0] = solution
    return len(solutions)


@measure.of(Plain)
def _measure(problem: Plain, model: np.ndarray, start: int, errors: np.ndarray) -> None:
    residuals = np.asarray(problem.residuals(model[0]), np.float64)
    if residuals.shape != errors.shape:
        raise ValueError(
            f"The residuals must be one number for each of the {len(errors):,} rows, "
            f"but their shape is {residuals.shape}."
        )
    with np.errstate(over="ignore"):
        np.square(residuals, out=errors)


@refine.of(Plain)
def _refine(problem: Plain, model: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> bool:
    model[0] = problem.refine(model[0], rows.copy(), weights.copy())
    return model[0] is not None
