"""Slopes that rest on few points, such as that of a rare flag.

Few samples hold a point with the flag. The slope then stays open, or fits a single outlier, and
the flag's other points all end as outliers.
"""

import numpy as np

from .linear import Linear
from .runs import Run

_ROUNDING = 1e-6  # generous, as centring a column far from 0 loses digits


def mend_rare_columns(run: Run, fitted: np.ndarray) -> bool:
    """After a linear run's refit to the points marked; True if the model has become better."""
    columns, triangle, _ = run.problem.system
    rows, squares = np.flatnonzero(fitted), triangle.diagonal()[:-1]
    if len(rows) <= 2 * len(squares) or not np.isfinite(squares).all():
        return False
    shares = np.divide(1, squares, out=np.zeros(len(squares)), where=squares > 1e-300)
    leverages = shares @ np.square(columns[:-1, : len(rows)])
    fit_themselves = rows[leverages > 1 - _ROUNDING]
    if shares.all() and not len(fit_themselves):
        return False
    model, gain, system = run.model.copy(), run.gain, triangle.copy()
    run.errors[fit_themselves] = np.inf
    run.review(refits=True)
    _set_open_slopes(run.problem, run.model)
    run.review()
    if run.gain > gain * (1 + _ROUNDING):
        return True
    run.model[:], triangle[:] = model, system
    run.review()
    return False


def _set_open_slopes(problem: Linear, model: np.ndarray) -> None:
    """Move to the median point along each direction that changes no residual of the last fit."""
    triangle, points = problem.system.triangle[:-1, :-1], problem.points
    if not np.isfinite(np.triu(triangle)).all():
        return
    inverse = np.linalg.inv(np.triu(triangle, 1) + np.eye(len(triangle)))
    n_columns = len(points) - 1
    for shift, *slopes in inverse.T[triangle.diagonal() == 0]:
        moves = slopes @ points[:-1] + shift
        moved = abs(moves) > _ROUNDING * (1 + np.abs(slopes) @ abs(points[:-1]))
        if moved.any():
            misses = points[-1, moved] - model[:n_columns] @ points[:-1, moved] - model[n_columns]
            step = np.sort(misses / moves[moved])[len(misses) // 2]
            model[: n_columns + 1] += step * np.array([*slopes, shift])
