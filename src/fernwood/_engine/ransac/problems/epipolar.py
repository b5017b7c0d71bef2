"""Fundamental matrices, with `dst' F src = 0`. The error is Sampson's distance."""

import math
from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, unsigned
from ...._runtime.vectors import load, store
from .least_squares import System, gauss_newton_step, hold_largest, largest, new_system
from .polynomials import determinant, singular_mixtures
from .roles import refine, solve, squared_residuals
from .vec3 import (
    Vec3,
    columns_of,
    cross,
    dot,
    homogeneous,
    minus,
    null_vector,
    put,
    rows_of,
    scaled,
    times,
    unit,
    vec3_at,
)

WORK_SHAPE = (8, 9)  # six equations, then two solutions
_SMALLEST_PIVOT = 1e-10


class Epipolar(NamedTuple):
    """Samples are of seven matches, or of two that lie off the plane whose homography is given."""

    points: np.ndarray  # x and y in `src`, then in `dst`
    system: System  # of 8 unknowns
    work: np.ndarray
    plane: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray) -> "Epipolar":
        return cls(points, new_system(8, points.shape[1]), np.empty(WORK_SHAPE), np.empty(9))


@solve.of(Epipolar)
def _solve(problem: Epipolar, sample: np.ndarray, models: np.ndarray) -> int:
    if len(sample) == 7:
        return _seven_point(problem.points, sample, problem.work, models)
    epipole = cross(_parallax(problem, sample[0]), _parallax(problem, sample[1]))
    for column in range(3):
        put(models[0], column, 3, cross(epipole, vec3_at(problem.plane, column, 3)))
    return int(_is_oriented(problem.points, sample, models[0]))


@inline
def _parallax(problem: Epipolar, point: int) -> tuple[float, float, float]:
    """The line from where the plane would put a point to where it is. It meets the epipole."""
    expected = times(rows_of(problem.plane), homogeneous(problem.points, 0, point))
    return unit(cross(expected, homogeneous(problem.points, 2, point)))


@squared_residuals.of(Epipolar)
def _residuals(problem: Epipolar, model: np.ndarray, start: int, errors: np.ndarray) -> None:
    forward, backward, points = rows_of(model), columns_of(model), problem.points
    for index in range(len(errors)):
        point = unsigned(start + index)
        source, target = homogeneous(points, 0, point), homogeneous(points, 2, point)
        there, here = times(forward, source), times(backward, target)
        misfit = dot(there, target)
        errors[index] = misfit * misfit / _squared_gradient(there, here)


@inline
def _squared_gradient(there: Vec3, here: Vec3) -> float:
    """The squared gradient of `dst' F src` by a match's four coordinates, from its two lines."""
    return there[0] * there[0] + there[1] * there[1] + here[0] * here[0] + here[1] * here[1]


@refine.of(Epipolar)
def _refine(problem: Epipolar, model: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> bool:
    """Gauss-Newton on two rows of the matrix and their shares in the third, so its rank stays 2."""
    forward, backward, points = rows_of(model), columns_of(model), problem.points
    unknowns, columns, epipole = problem.work[0], problem.system.columns, null_vector(backward)
    put(unknowns, 0, 1, epipole)
    third = largest(unknowns, 3)
    first, second = (third + 1) % 3, (third + 2) % 3
    put(unknowns, 0, 1, forward[first])
    put(unknowns, 3, 1, forward[second])
    unknowns[6], unknowns[7] = -epipole[first] / epipole[third], -epipole[second] / epipole[third]
    by_row = problem.work[1]
    for index in range(len(rows)):
        point = unsigned(rows[index])
        source, target = homogeneous(points, 0, point), homogeneous(points, 2, point)
        there, here = times(forward, source), times(backward, target)
        per_gradient = 1 / _squared_gradient(there, here)
        misfit, root = dot(there, target), math.sqrt(weights[index] * per_gradient)
        pull = misfit * per_gradient
        moved = minus(source, (pull * here[0], pull * here[1], 0.0))
        for row in range(3):  # the derivatives by each entry of the matrix
            bend = scaled(source, pull * there[row] if row < 2 else 0.0)
            put(by_row, 3 * row, 1, scaled(minus(scaled(moved, target[row]), bend), root))
        by_third = vec3_at(by_row, 3 * third, 1)
        for one in range(3):
            columns[one, index] = by_row[3 * first + one] + unknowns[6] * by_third[one]
            columns[3 + one, index] = by_row[3 * second + one] + unknowns[7] * by_third[one]
        columns[6, index] = dot(by_third, vec3_at(unknowns, 0, 1))
        columns[7, index] = dot(by_third, vec3_at(unknowns, 3, 1))
        columns[8, index] = root * misfit
    hold_largest(unknowns, 6, problem.system, len(rows))
    is_finite = gauss_newton_step(unknowns, problem.system, len(rows))
    for one in range(3):
        model[3 * first + one], model[3 * second + one] = unknowns[one], unknowns[3 + one]
        model[3 * third + one] = unknowns[6] * unknowns[one] + unknowns[7] * unknowns[3 + one]
    return is_finite


@inline
def _seven_point(
    points: np.ndarray, sample: np.ndarray, work: np.ndarray, models: np.ndarray
) -> int:
    """The seven-point algorithm. Its equations leave a pencil of matrices, up to three singular.

    With the last match as the origin, the last entry is 0, and an equation fits in one vector.
    """
    origin, other_origin = homogeneous(points, 0, sample[6]), homogeneous(points, 2, sample[6])
    for row in range(6):
        x, y, _ = minus(homogeneous(points, 0, sample[row]), origin)
        u, v, _ = minus(homogeneous(points, 2, sample[row]), other_origin)
        put(work[row], 0, 1, (u * x, u * y, u))
        put(work[row], 3, 1, (v * x, v * y, v))
        put(work[row], 6, 1, (x, y, 0.0))
    if not _find_null_space(work):
        return 0
    for solution in range(6, 8):
        _move_back(work[solution], origin, other_origin)
    first, second = work[6], work[7]
    a, b = rows_of(first), rows_of(second)
    if abs(determinant(a)) < abs(determinant(b)):  # so that no root is near infinity
        first, second, a, b = second, first, b, a
    n_roots, roots = singular_mixtures(a, b)
    count = 0
    for root in range(n_roots):
        for one in range(9):
            models[count, one] = roots[root] * first[one] + second[one]
        count += _is_oriented(points, sample, models[count])
    return count


@inline
def _is_oriented(points: np.ndarray, sample: np.ndarray, model: np.ndarray) -> bool:
    """Whether the sample can lie in front of both cameras (Chum, Werner and Matas)."""
    matrix, epipole, n_ahead, n_behind = rows_of(model), null_vector(columns_of(model)), 0, 0
    for point in sample:
        line = times(matrix, homogeneous(points, 0, point))
        side = dot(cross(epipole, homogeneous(points, 2, point)), line)
        n_ahead += side > 0
        n_behind += side < 0
    return max(n_ahead, n_behind) == len(sample)


@inline
def _find_null_space(work: np.ndarray) -> bool:
    """Gauss-Jordan elimination. Any two unknowns may be left free, as rectified pairs need."""
    pivots = used = 0  # four bits for each row, and one for each unknown
    for row in range(6):
        pivot = largest(work[row], 8)
        if not abs(work[row, pivot]) > _SMALLEST_PIVOT or used >> pivot & 1:
            return False
        equation = load(work[row], 0, 8) * (1 / work[row, pivot])
        for other in range(6):
            store(work[other], 0, load(work[other], 0, 8) - equation * work[other, pivot])
        store(work[row], 0, equation)
        pivots, used = pivots | pivot << 4 * row, used | 1 << pivot
    for solution in range(6, 8):
        free = 0
        for one in range(8):
            free = free if used >> one & 1 else one
            work[solution, one] = 0.0
        work[solution, free], work[solution, 8], used = 1.0, 0.0, used | 1 << free
        for row in range(6):
            work[solution, pivots >> 4 * row & 15] = -work[row, free]
    return True


@inline
def _move_back(matrix: np.ndarray, origin: Vec3, other_origin: Vec3) -> None:
    """From coordinates that start at these points of `src` and `dst`."""
    put(matrix, 2, 3, times(rows_of(matrix), (-origin[0], -origin[1], 1.0)))
    put(matrix, 6, 1, times(columns_of(matrix), (-other_origin[0], -other_origin[1], 1.0)))
