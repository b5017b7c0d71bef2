"""What the problems with a rotation share. A motion is a 3x3 matrix, then a translation."""

import math

import numpy as np

from ...._runtime.kernels import inline
from .least_squares import System, find_step
from .roles import FLATTEST
from .vec3 import Mat3, Vec3, cross, dot, minus, plus, put, rows_of, scaled, times, unit, vec3_at


@inline
def moved(matrix: Mat3, shift: Vec3, point: Vec3) -> Vec3:
    return plus(times(matrix, point), shift)


@inline
def frame(along: Vec3, beside: Vec3) -> Mat3:
    """Right-handed unit axes: along one vector, then towards another. NaN if they are parallel."""
    normal = cross(along, beside)
    longer = max(dot(along, along), dot(beside, beside))
    is_flat = not math.sqrt(dot(normal, normal)) > FLATTEST * longer
    first, third = unit(along), unit(scaled(normal, np.nan if is_flat else 1.0))
    return first, cross(third, first), third


@inline
def align(
    before: Mat3, after: Mat3, scale: float, start: Vec3, end: Vec3, model: np.ndarray
) -> bool:
    """Write the motion that takes one frame to another and `start` to `end`; True if finite."""
    for row in range(3):
        mixed = plus(scaled(before[0], after[0][row]), scaled(before[1], after[1][row]))
        put(model, 3 * row, 1, scaled(plus(mixed, scaled(before[2], after[2][row])), scale))
    shift = minus(end, times(rows_of(model), start))
    put(model, 9, 1, shift)
    return bool(dot(shift, shift) < np.inf)


@inline
def put_equation(
    columns: np.ndarray, equation: int, by_turn: Vec3, by_shift: Vec3, residual: float
) -> None:
    """A residual, and its derivatives by a small rotation and by the translation."""
    for axis in range(3):
        columns[axis, equation], columns[3 + axis, equation] = by_turn[axis], by_shift[axis]
    columns[len(columns) - 1, equation] = residual


@inline
def step_motion(model: np.ndarray, system: System, n_equations: int) -> bool:
    """One Gauss-Newton step. It turns by Cayley's formula, so a rotation stays one."""
    find_step(system, n_equations)
    half = scaled(vec3_at(system.step, 0, 1), -0.5)
    factor = 2 / (1 + dot(half, half))
    for column in range(3):
        axis = vec3_at(model, column, 3)
        across = cross(half, axis)
        put(model, column, 3, plus(axis, scaled(plus(across, cross(half, across)), factor)))
    shift = minus(vec3_at(model, 9, 1), vec3_at(system.step, 3, 1))
    put(model, 9, 1, shift)
    return bool(dot(shift, shift) + dot(half, half) < np.inf)
