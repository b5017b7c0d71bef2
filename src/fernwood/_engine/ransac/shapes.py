"""Lines, planes and circles. The error is the shortest distance to the shape."""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import inline, unsigned
from .least_squares import System, hold_largest, improve
from .roles import FLATTEST, measure, refine, solve
from .triples import area, cross, dot, in_space, lifted, minus, put, scaled


class Flat(NamedTuple):
    """A line or a plane. The model is its unit normal, then its offset."""

    points: np.ndarray
    system: System


class Circle(NamedTuple):
    """The model is the centre, then the radius."""

    points: np.ndarray
    system: System


@solve.of(Flat)
def _solve_flat(problem: Flat, sample: np.ndarray, models: np.ndarray) -> int:
    first = in_space(problem.points, sample[0])
    u = minus(in_space(problem.points, sample[1]), first)
    if len(sample) == 3:
        v = minus(in_space(problem.points, sample[2]), first)
    else:  # a line is where an upright plane meets the ground
        v = 0.0, 0.0, math.sqrt(dot(u, u))
    normal = cross(u, v)
    length = math.sqrt(dot(normal, normal))
    if not length > FLATTEST * max(dot(u, u), dot(v, v)):
        return 0
    put(models[0], 0, 1, scaled(normal, 1 / length))
    models[0, len(sample)] = -dot(normal, first) / length
    return 1


@measure.of(Flat)
def _measure_flat(problem: Flat, model: np.ndarray, start: int, errors: np.ndarray) -> None:
    n_axes = len(problem.points)
    weighted_sums(problem.points, n_axes, model, start, errors)
    for index in range(len(errors)):
        errors[index] *= errors[index]


@inline
def weighted_sums(
    points: np.ndarray, n_axes: int, model: np.ndarray, start: int, sums: np.ndarray
) -> None:
    """`model[:n_axes] @ points[:n_axes] + model[n_axes]`, for the points from `start` on."""
    offset = model[n_axes]
    for index in range(len(sums)):
        sums[index] = offset
    for axis in range(n_axes):
        column, factor = points[axis], model[axis]
        for index in range(len(sums)):
            sums[index] += factor * column[unsigned(start + index)]


@refine.of(Flat)
def _refine_flat(problem: Flat, model: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> bool:
    points, columns, n_axes = problem.points, problem.system.columns, len(problem.points)
    for index in range(len(rows)):
        point, root, distance = rows[index], math.sqrt(weights[index]), model[n_axes]
        for axis in range(n_axes):
            distance += model[axis] * points[axis, point]
        for axis in range(n_axes):
            columns[axis, index] = root * (points[axis, point] - distance * model[axis])
        columns[n_axes, index], columns[n_axes + 1, index] = root, root * distance
    hold_largest(model, n_axes, problem.system, len(rows))
    is_finite, square = improve(model, problem.system, len(rows)), 0.0
    for axis in range(n_axes):
        square += model[axis] * model[axis]
    for axis in range(n_axes + 1):
        model[axis] /= math.sqrt(square)
    return is_finite


@solve.of(Circle)
def _solve_circle(problem: Circle, sample: np.ndarray, models: np.ndarray) -> int:
    a = lifted(problem.points, 0, sample[0])
    b, c = lifted(problem.points, 0, sample[1]), lifted(problem.points, 0, sample[2])
    u, v, divisor = minus(b, a), minus(c, a), 2 * area(a, b, c)
    if divisor == 0:
        return 0
    x = (v[1] * dot(u, u) - u[1] * dot(v, v)) / divisor
    y = (u[0] * dot(v, v) - v[0] * dot(u, u)) / divisor
    put(models[0], 0, 1, (a[0] + x, a[1] + y, math.sqrt(x * x + y * y)))
    return 1


@measure.of(Circle)
def _measure_circle(problem: Circle, model: np.ndarray, start: int, errors: np.ndarray) -> None:
    centre_x, centre_y, radius = model[0], model[1], model[2]
    for index in range(len(errors)):
        x, y, _ = lifted(problem.points, 0, unsigned(start + index))
        x, y = x - centre_x, y - centre_y
        miss = math.sqrt(x * x + y * y) - radius
        errors[index] = miss * miss


@refine.of(Circle)
def _refine_circle(
    problem: Circle, model: np.ndarray, rows: np.ndarray, weights: np.ndarray
) -> bool:
    columns = problem.system.columns
    for index in range(len(rows)):
        x, y = model[0] - problem.points[0, rows[index]], model[1] - problem.points[1, rows[index]]
        distance, root = max(math.sqrt(x * x + y * y), 1e-300), math.sqrt(weights[index])
        columns[0, index], columns[1, index] = root * x / distance, root * y / distance
        columns[2, index], columns[3, index] = -root, root * (distance - model[2])
    return improve(model, problem.system, len(rows)) and model[2] > 0
