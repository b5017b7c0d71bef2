"""The motion between two calibrated cameras, `x2 = R x1 + t`, where t has length 1 or is 0.

The error is Sampson's distance. If t is 0, it is the distance to a match at infinity. A match that
would lie behind a camera has at least a third of that.
"""

import math
from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, unsigned
from .absolute_pose import put_reprojection
from .five_point import FivePointWork, five_point
from .least_squares import System, largest
from .motions import align, frame, put_equation, step_motion
from .roles import refine, solve, squared_residuals
from .vec3 import (
    Mat3,
    Vec3,
    columns_of,
    cross,
    dot,
    homogeneous,
    minus,
    null_vector,
    plus,
    put,
    rows_of,
    scaled,
    times,
    triple,
    unit,
    vec3_at,
)

_SLACK = 9.0  # noise puts half of the distant points behind, which should cost them little


class RelativePose(NamedTuple):
    """Samples are of five matches. Two give a pure rotation, or the translation to `rotation`."""

    points: np.ndarray  # the rays' x and y in `src`, then in `dst`; each ray's inverse `stretch`
    system: System  # of 6 unknowns
    work: FivePointWork
    rotation: np.ndarray  # may be empty


@solve.of(RelativePose)
def _solve(problem: RelativePose, sample: np.ndarray, models: np.ndarray) -> int:
    points, model, zero = problem.points, models[0], (0.0, 0.0, 0.0)
    if len(sample) == 5:
        count = 0
        for one in range(five_point(points, sample, problem.work)):
            count += _choose_pose(points, sample, problem.work.matrices[one], models[count])
        return count
    a, b = homogeneous(points, 0, sample[0]), homogeneous(points, 0, sample[1])
    p, q = homogeneous(points, 2, sample[0]), homogeneous(points, 2, sample[1])
    if not len(problem.rotation):
        return int(align(_between(a, b), _between(p, q), 1.0, zero, zero, model))
    rotation = rows_of(problem.rotation)
    shift = unit(cross(cross(times(rotation, a), p), cross(times(rotation, b), q)))
    return int(_keep_if_ahead(points, sample, rotation, shift, model))


@inline
def _between(a: Vec3, b: Vec3) -> Mat3:
    return frame(plus(unit(a), unit(b)), minus(unit(a), unit(b)))


@inline
def _choose_pose(
    points: np.ndarray, sample: np.ndarray, matrix: np.ndarray, model: np.ndarray
) -> bool:
    """Of an essential matrix's four poses, write the one that has the sample ahead.

    With `E = [t]x R` and a unit t, R is E's cofactors less `[t]x E` (Horn, 1990).
    """
    a, b, c = columns_of(matrix)
    shift = unit(null_vector((a, b, c)))
    size = math.sqrt((dot(a, a) + dot(b, b) + dot(c, c)) / 2)
    for sign in range(-1, 2, 2):
        twist = scaled(shift, sign * size)
        x, y, z = frame(plus(cross(b, c), cross(twist, a)), plus(cross(c, a), cross(twist, b)))
        rotation = (x[0], y[0], z[0]), (x[1], y[1], z[1]), (x[2], y[2], z[2])
        if _keep_if_ahead(points, sample, rotation, shift, model):
            return True
    return False


@inline
def _keep_if_ahead(
    points: np.ndarray, sample: np.ndarray, rotation: Mat3, shift: Vec3, model: np.ndarray
) -> bool:
    """Choose the translation's sign. One match of five may disagree, as distant ones often do."""
    n_ahead = n_behind = 0
    for point in sample:
        turned = times(rotation, homogeneous(points, 0, point))
        first, second = _depths(turned, homogeneous(points, 2, point), shift)
        n_ahead += (first > 0) & (second > 0)
        n_behind += (first < 0) & (second < 0)
    for row in range(3):
        put(model, 3 * row, 1, rotation[row])
    put(model, 9, 1, scaled(shift, 1.0 if n_ahead > n_behind else -1.0))
    return max(n_ahead, n_behind) >= min(len(sample), 4)


@inline
def _depths(turned: Vec3, target: Vec3, shift: Vec3) -> tuple[float, float]:
    """A match's depths in the two cameras, but for a positive factor."""
    parallax = cross(target, turned)
    return dot(parallax, cross(shift, target)), dot(parallax, cross(shift, turned))


@inline
def _gradient(line: Vec3, shrink: Vec3) -> tuple[float, Vec3]:
    """A line's squared gradient by a pixel, and the step of the ray that follows that gradient."""
    x, y = shrink[0] * line[0], shrink[1] * line[0] + shrink[2] * line[1]
    return x * x + y * y, (shrink[0] * x + shrink[1] * y, shrink[2] * y, 0.0)


@squared_residuals.of(RelativePose)
def _residuals(problem: RelativePose, model: np.ndarray, start: int, errors: np.ndarray) -> None:
    forward, backward, shift = rows_of(model), columns_of(model), vec3_at(model, 9, 1)
    points, slack = problem.points, _SLACK if dot(shift, shift) > 0 else 1.0
    for index in range(len(errors)):
        point = unsigned(start + index)
        turned, target = (
            times(forward, homogeneous(points, 0, point)),
            homogeneous(points, 2, point),
        )
        near, far = triple(points, 4, point), triple(points, 7, point)
        there, here = cross(shift, turned), times(backward, cross(target, shift))
        misfit, (first, second) = dot(there, target), _depths(turned, target, shift)
        sampson = misfit * misfit / (_gradient(here, near)[0] + _gradient(there, far)[0])
        x, y, _ = minus(turned, scaled(target, turned[2]))
        z = max(turned[2], 0.0)
        at_infinity = (x * x + y * y) / (z * z * slack * (near[0] * near[2] + far[0] * far[2]))
        is_sampson = ((first > 0) & (second > 0)) | (sampson > at_infinity)
        errors[index] = sampson if is_sampson else at_infinity


@refine.of(RelativePose)
def _refine(
    problem: RelativePose, model: np.ndarray, rows: np.ndarray, weights: np.ndarray
) -> bool:
    """Gauss-Newton on the pose itself. The derivatives are those at the corrected match."""
    forward, backward, shift = rows_of(model), columns_of(model), vec3_at(model, 9, 1)
    points, columns, moves = problem.points, problem.system.columns, dot(shift, shift) > 0
    for index in range(len(rows)):
        point, root = rows[index], math.sqrt(weights[index])
        source, target = homogeneous(points, 0, point), homogeneous(points, 2, point)
        turned = times(forward, source)
        if not moves:
            put_reprojection(columns, index, turned, shift, target, (root, 0.0, root))
            continue
        there, here = cross(shift, turned), times(backward, cross(target, shift))
        first, in_src = _gradient(here, triple(points, 4, point))
        second, in_dst = _gradient(there, triple(points, 7, point))
        misfit, per_gradient = dot(there, target), 1 / (first + second)
        pull, root = misfit * per_gradient, root * math.sqrt(per_gradient)
        turned = scaled(times(forward, minus(source, scaled(in_src, pull))), root)
        target = minus(target, scaled(in_dst, pull))
        by_turn = cross(turned, cross(target, shift))
        put_equation(columns, index, by_turn, cross(turned, target), root * misfit)
    n_equations, held = len(rows) * (2 - moves), largest(model[9:], 3)
    for axis in range(3):
        if axis == held or not moves:
            for equation in range(n_equations):
                columns[3 + axis, equation] = 0.0
    is_finite = step_motion(model, problem.system, n_equations)
    if moves:
        put(model, 9, 1, unit(vec3_at(model, 9, 1)))
    return is_finite
