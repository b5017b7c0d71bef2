"""Lines, planes and circles. The error is the shortest distance to the shape."""

import math
from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, unsigned
from .least_squares import System, gauss_newton_step, hold_largest
from .roles import FLATTEST, refine, solve, squared_residuals
from .vec3 import area, cross, dot, homogeneous, minus, point3, put, scaled


class Hyperplane(NamedTuple):
    """A line or a plane. The model is its unit normal, then its offset."""

    points: np.ndarray
    system: System


class Circle(NamedTuple):
    """The model is the centre, then the radius."""

    points: np.ndarray
    system: System  # of 4 unknowns


@solve.of(Hyperplane)
def _solve_hyperplane(problem: Hyperplane, sample: np.ndarray, models: np.ndarray) -> int:
    first = point3(problem.points, sample[0])
    u = minus(point3(problem.points, sample[1]), first)
    if len(sample) == 3:
        v = minus(point3(problem.points, sample[2]), first)
    else:  # a line is where an upright plane meets the ground
        v = 0.0, 0.0, math.sqrt(dot(u, u))
    normal = cross(u, v)
    length = math.sqrt(dot(normal, normal))
    if not length > FLATTEST * max(dot(u, u), dot(v, v)):
        return 0
    put(models[0], 0, 1, scaled(normal, 1 / length))
    models[0, len(sample)] = -dot(normal, first) / length
    return 1


@squared_residuals.of(Hyperplane)
def _hyperplane_residuals(
    problem: Hyperplane, model: np.ndarray, start: int, errors: np.ndarray
) -> None:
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


@refine.of(Hyperplane)
def _refine_hyperplane(
    problem: Hyperplane, model: np.ndarray, rows: np.ndarray, weights: np.ndarray
) -> bool:
    points, columns, n_axes = problem.points, problem.system.columns, len(problem.points)
    for index in range(len(rows)):
        point, root, distance = rows[index], math.sqrt(weights[index]), model[n_axes]
        for axis in range(n_axes):
            distance += model[axis] * points[axis, point]
        for axis in range(n_axes):
            columns[axis, index] = root * (points[axis, point] - distance * model[axis])
        columns[n_axes, index], columns[n_axes + 1, index] = root, root * distance
    hold_largest(model, n_axes, problem.system, len(rows))
    is_finite, square = gauss_newton_step(model, problem.system, len(rows)), 0.0
    for axis in range(n_axes):
        square += model[axis] * model[axis]
    for axis in range(n_axes + 1):
        model[axis] /= math.sqrt(square)
    return is_finite


@solve.of(Circle)
def _solve_circle(problem: Circle, sample: np.ndarray, models: np.ndarray) -> int:
    a = homogeneous(problem.points, 0, sample[0])
    b, c = homogeneous(problem.points, 0, sample[1]), homogeneous(problem.points, 0, sample[2])
    u, v, divisor = minus(b, a), minus(c, a), 2 * area(a, b, c)
    if divisor == 0:
        return 0
    x = (v[1] * dot(u, u) - u[1] * dot(v, v)) / divisor
    y = (u[0] * dot(v, v) - v[0] * dot(u, u)) / divisor
    put(models[0], 0, 1, (a[0] + x, a[1] + y, math.sqrt(x * x + y * y)))
    return 1


@squared_residuals.of(Circle)
def _circle_residuals(problem: Circle, model: np.ndarray, start: int, errors: np.ndarray) -> None:
    centre_x, centre_y, radius = model[0], model[1], model[2]
    for index in range(len(errors)):
        x, y, _ = homogeneous(problem.points, 0, unsigned(start + index))
        x, y = x - centre_x, y - centre_y
        miss = math.sqrt(x * x + y * y) - radius
        errors[index] = miss * miss


@refine.of(Circle)
def _refine_circle(
    problem: Circle, model: np.ndarray, rows: np.ndarray, weights: np.ndarray
) -> bool:
    """The unknowns are those of `a (x² + y²) + b x + c y + d = 0` (Pratt; Chernov and Lesort).

    A centre and a radius cannot pass through a straight line to bend the other way, and run off
    to infinity instead. The origin is at the first row, so that a small circle keeps its digits.
    """
    points, columns, radius = problem.points, problem.system.columns, model[2]
    origin_x, origin_y = points[0, rows[0]], points[1, rows[0]]
    centre_x, centre_y = model[0] - origin_x, model[1] - origin_y
    away = math.sqrt(centre_x * centre_x + centre_y * centre_y)
    a, b, c = 0.5 / radius, -centre_x / radius, -centre_y / radius  # so that b² + c² - 4 a d = 1
    d = (away - radius) * (away + radius) * a
    held = 1 if abs(b) > abs(c) else 2  # only ratios matter
    for index in range(len(rows)):
        x, y = points[0, rows[index]] - origin_x, points[1, rows[index]] - origin_y
        distance = math.sqrt((x - centre_x) * (x - centre_x) + (y - centre_y) * (y - centre_y))
        miss, root = distance - radius, math.sqrt(weights[index])
        factor = root * radius / max(distance, 1e-9 * radius)
        columns[0, index] = factor * (x * x + y * y - miss * miss + 2 * d * miss)
        columns[1, index], columns[2, index] = factor * (x - b * miss), factor * (y - c * miss)
        columns[3, index], columns[4, index] = factor * (1 + 2 * a * miss), root * miss
        columns[held, index] = 0.0
    model[0], model[1], model[2], model[3] = a, b, c, d
    gauss_newton_step(model, problem.system, len(rows))
    a, b, c, d = model[0], model[1], model[2], model[3]
    model[0], model[1] = origin_x - b / (2 * a), origin_y - c / (2 * a)
    model[2] = math.sqrt(b * b + c * c - 4 * a * d) / (2 * abs(a))
    return bool(0 < model[2] < np.inf)
