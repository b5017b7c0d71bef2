"""Affine maps and homographies. A model is a 3x3 matrix; the error is the distance in `dst`."""

import math
from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, unsigned
from .least_squares import System, gauss_newton_step, hold_largest
from .roles import refine, solve, squared_residuals
from .vec3 import Vec3, area, cross, homogeneous, orientation, put, rows_of, scaled, times


class Transform(NamedTuple):
    """Affine with samples of 3 and a system of 6 unknowns; a homography with 4 and 9."""

    points: np.ndarray  # x and y in `src`, then in `dst`
    system: System


@solve.of(Transform)
def _solve(problem: Transform, sample: np.ndarray, models: np.ndarray) -> int:
    """Three points are a basis in each image; a fourth sets how the basis vectors are scaled."""
    a, b, c = _corners(problem.points, 0, sample)
    p, q, r = _corners(problem.points, 2, sample)
    d, s = homogeneous(problem.points, 0, sample[-1]), homogeneous(problem.points, 2, sample[-1])
    if len(sample) == 4:
        # A plane seen from two places keeps the orientation of every triangle, or of none. Most
        # samples end here, so there is one branch and no division.
        kept = orientation(a, b, c) * orientation(p, q, r)
        first = orientation(d, b, c) * orientation(s, q, r)
        second = orientation(a, d, c) * orientation(p, s, r)
        third = kept * orientation(a, b, d) * orientation(p, q, s)
        if not min(kept * first, kept * second, third) > 0:
            return 0
    before, after = area(a, b, c), area(p, q, r)
    if before == 0 or after == 0:
        return 0
    gains = 1.0, 1.0, 1.0
    if len(sample) == 4:
        gains = (
            area(s, q, r) / area(d, b, c),
            area(p, s, r) / area(a, d, c),
            area(p, q, s) / area(a, b, d),
        )
        gains = scaled(gains, before / after)
        if not 0 < gains[0] * gains[1] * gains[2] < np.inf:  # a triangle is flat
            return 0
    gains = scaled(gains, 1 / before)
    u = scaled(cross(b, c), gains[0])
    v = scaled(cross(c, a), gains[1])
    w = scaled(cross(a, b), gains[2])
    targets = (p[0], q[0], r[0]), (p[1], q[1], r[1]), (1.0, 1.0, 1.0)
    for column in range(3):
        put(models[0], column, 3, times(targets, (u[column], v[column], w[column])))
    if len(sample) == 3:
        put(models[0], 6, 1, (0.0, 0.0, 1.0))
    return 1


@inline
def _corners(points: np.ndarray, axis: int, sample: np.ndarray) -> tuple[Vec3, Vec3, Vec3]:
    first, second = homogeneous(points, axis, sample[0]), homogeneous(points, axis, sample[1])
    return first, second, homogeneous(points, axis, sample[2])


@squared_residuals.of(Transform)
def _residuals(problem: Transform, model: np.ndarray, start: int, errors: np.ndarray) -> None:
    matrix, points = rows_of(model), problem.points
    for index in range(len(errors)):
        point = unsigned(start + index)
        x, y, w = times(matrix, homogeneous(points, 0, point))
        x, y = x - w * points[2, point], y - w * points[3, point]
        errors[index] = (x * x + y * y) / (w * w)


@refine.of(Transform)
def _refine(problem: Transform, model: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> bool:
    matrix, points, columns = rows_of(model), problem.points, problem.system.columns
    last = len(columns) - 1
    for index in range(len(rows)):
        point, across, down = unsigned(rows[index]), unsigned(index), unsigned(len(rows) + index)
        source, root = homogeneous(points, 0, point), math.sqrt(weights[index])
        x, y, w = times(matrix, source)
        per_w = 1 / w
        x, y, slopes = x * per_w, y * per_w, scaled(source, root * per_w)
        for one in range(3):
            columns[one, across], columns[one, down] = slopes[one], 0.0
            columns[3 + one, across], columns[3 + one, down] = 0.0, slopes[one]
            if last == 9:
                columns[6 + one, across] = -x * slopes[one]
                columns[6 + one, down] = -y * slopes[one]
        columns[last, across] = root * (x - points[2, point])
        columns[last, down] = root * (y - points[3, point])
    if last == 9:
        hold_largest(model, 9, problem.system, 2 * len(rows))
    return gauss_newton_step(model, problem.system, 2 * len(rows))
