"""Rigid motions and similarities, in 2-D or 3-D. The error is the distance in `dst`."""

import math
from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, unsigned
from .least_squares import System
from .motions import align, frame, moved, put_equation, step_motion
from .roles import refine, solve, squared_residuals
from .vec3 import Mat3, Vec3, cross, dot, minus, plus, rows_of, scaled, times, vec3_at


class Similarity(NamedTuple):
    """The model is a motion in space. Points of two axes have a z of 0, and turn about z."""

    points: np.ndarray  # the axes of `src`, then those of `dst`
    system: System  # of 6 unknowns, or of 7 if the scale is free


@inline
def _point(points: np.ndarray, side: int, point: int) -> Vec3:
    n_axes, at = len(points) >> 1, unsigned(point)
    x, y, z = (
        unsigned(side * n_axes),
        unsigned(side * n_axes + 1),
        unsigned((side + 1) * n_axes - 1),
    )
    return points[x, at], points[y, at], points[z, at] if n_axes == 3 else 0.0


@solve.of(Similarity)
def _solve(problem: Similarity, sample: np.ndarray, models: np.ndarray) -> int:
    before, start, size = _figure(problem.points, 0, sample)
    after, end, new_size = _figure(problem.points, 1, sample)
    scale = new_size / size if len(problem.system.step) == 8 else 1.0
    return int(align(before, after, scale, start, end, models[0]))


@inline
def _figure(points: np.ndarray, side: int, sample: np.ndarray) -> tuple[Mat3, Vec3, float]:
    """The axes, centre and size of a segment in the plane, or of a triangle in space."""
    first = _point(points, side, sample[0])
    u, v = minus(_point(points, side, sample[1]), first), (0.0, 0.0, 0.0)
    beside = -u[1], u[0], 0.0
    if len(sample) == 3:
        beside = v = minus(_point(points, side, sample[2]), first)
    centre = plus(first, scaled(plus(u, v), 1 / len(sample)))
    return frame(u, beside), centre, math.sqrt(dot(u, u) + dot(v, v) - dot(u, v))


@squared_residuals.of(Similarity)
def _residuals(problem: Similarity, model: np.ndarray, start: int, errors: np.ndarray) -> None:
    matrix, shift, points = rows_of(model), vec3_at(model, 9, 1), problem.points
    for index in range(len(errors)):
        there = moved(matrix, shift, _point(points, 0, start + index))
        miss = minus(there, _point(points, 1, start + index))
        errors[index] = dot(miss, miss)


@refine.of(Similarity)
def _refine(problem: Similarity, model: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> bool:
    matrix, shift, points = rows_of(model), vec3_at(model, 9, 1), problem.points
    columns, n_axes = problem.system.columns, len(points) >> 1
    axes = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
    for index in range(len(rows)):
        turned, root = times(matrix, _point(points, 0, rows[index])), math.sqrt(weights[index])
        miss = minus(plus(turned, shift), _point(points, 1, rows[index]))
        for axis in range(n_axes):
            slope, equation = scaled(axes[axis], root), n_axes * index + axis
            columns[6, equation] = dot(slope, turned)  # or else the residual's place
            put_equation(columns, equation, cross(turned, slope), slope, dot(slope, miss))
    is_finite = step_motion(model, problem.system, n_axes * len(rows))
    growth = 1 - problem.system.step[6] if len(columns) == 8 else 1.0
    for one in range(9):
        model[one] *= growth
    return is_finite and growth > 0
