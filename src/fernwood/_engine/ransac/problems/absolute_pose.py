"""A camera's pose from points in space and their pixels (PnP), by the reprojection error."""

import math
from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, unsigned
from .least_squares import System
from .motions import align, frame, moved, put_equation, step_motion
from .polynomials import singular_mixtures
from .roles import refine, solve, squared_residuals
from .vec3 import (
    Mat3,
    Vec3,
    cross,
    dot,
    homogeneous,
    longest,
    minus,
    plus,
    rows_of,
    scaled,
    times,
    triple,
    unit,
    vec3_at,
)


class AbsolutePose(NamedTuple):
    """The model is the motion from the points' coordinates to the camera's."""

    points: np.ndarray  # x, y and z; the ray's x and y; its `stretch` (see `lens`)
    system: System  # of 6 unknowns


@solve.of(AbsolutePose)
def _solve(problem: AbsolutePose, sample: np.ndarray, models: np.ndarray) -> int:
    """P3P, by a degenerate conic (Finsterwalder; Persson and Nordberg).

    The triangle's squared sides are quadratic forms in the three depths, so their ratios give two
    conics. A singular mixture of those is a pair of lines, each of which meets a conic twice. The
    unknowns are the first depth and the others' excess over it, which suits a narrow view too.
    """
    points, zero = problem.points, (0.0, 0.0, 0.0)
    corner = triple(points, 0, sample[0])
    u = minus(triple(points, 0, sample[1]), corner)
    v = minus(triple(points, 0, sample[2]), corner)
    a, b = unit(homogeneous(points, 3, sample[0])), unit(homogeneous(points, 3, sample[1]))
    c, w = unit(homogeneous(points, 3, sample[2])), minus(v, u)
    ab = _gram((minus(b, a), b, zero), 1 / dot(u, u))
    ac = _gram((minus(c, a), zero, c), 1 / dot(v, v))
    bc = _gram((minus(c, b), scaled(b, -1.0), c), 1 / dot(w, w))
    other = _mixture(ab, -1.0, ac)
    # An uneven mixture, because the plain differences are singular for a symmetric view.
    conic = _mixture(_mixture(ab, -1.0, bc), -0.382, other)
    pair = _mixture(other, singular_mixtures(conic, other)[1][0], conic)
    meeting, lines = _split(pair)
    before, count = frame(u, v), 0
    for line in lines:
        along = cross(line, meeting)
        at_meeting = times(conic, meeting)
        square, mixed = dot(along, times(conic, along)), dot(along, at_meeting)
        # Noise can part a line from the conic that it should touch; the nearest point then serves.
        root = math.sqrt(max(mixed * mixed - square * dot(meeting, at_meeting), 0.0))
        for sign in range(1, -2 if root > 0 else 0, -2):
            depths = plus(scaled(meeting, square), scaled(along, sign * root - mixed))
            size = math.copysign(math.sqrt(dot(depths, times(ab, depths))), depths[0])
            first, second, third = scaled(depths, 1 / size)
            if min(first + second, first + third) > 0:
                end = scaled(a, first)
                to_b, to_c = scaled(b, first + second), scaled(c, first + third)
                after = frame(minus(to_b, end), minus(to_c, end))
                count += align(before, after, 1.0, corner, end, models[count])
    return count


@inline
def _gram(vectors: Mat3, factor: float) -> Mat3:
    a, b, c = scaled(vectors[0], factor), scaled(vectors[1], factor), scaled(vectors[2], factor)
    return times(vectors, a), times(vectors, b), times(vectors, c)


@inline
def _mixture(a: Mat3, factor: float, b: Mat3) -> Mat3:
    first, second = plus(a[0], scaled(b[0], factor)), plus(a[1], scaled(b[1], factor))
    return first, second, plus(a[2], scaled(b[2], factor))


@inline
def _split(pair: Mat3) -> tuple[Vec3, tuple[Vec3, Vec3]]:
    """Where a degenerate conic's lines meet, and the lines; NaN if they are not real.

    Its adjugate is `-p p'` for that point p, and adding `[p]x` leaves the lines' outer product.
    """
    a, b, c = cross(pair[1], pair[2]), cross(pair[2], pair[0]), cross(pair[0], pair[1])
    meeting = scaled(unit(longest((a, b, c))), math.sqrt(-a[0] - b[1] - c[2]))
    x, y, z = meeting
    skew = (0.0, -z, y), (z, 0.0, -x), (-y, x, 0.0)
    return meeting, (longest(_mixture(pair, 1.0, skew)), longest(_mixture(pair, -1.0, skew)))


@squared_residuals.of(AbsolutePose)
def _residuals(problem: AbsolutePose, model: np.ndarray, start: int, errors: np.ndarray) -> None:
    rotation, shift, points = rows_of(model), vec3_at(model, 9, 1), problem.points
    for index in range(len(errors)):
        point = unsigned(start + index)
        x, y, z = moved(rotation, shift, triple(points, 0, point))
        x, y, (a, b, c) = (
            x - z * points[3, point],
            y - z * points[4, point],
            triple(points, 5, point),
        )
        x, y = a * x + b * y, c * y
        errors[index] = (x * x + y * y) / (z * z) if z > 0 else np.inf


@refine.of(AbsolutePose)
def _refine(
    problem: AbsolutePose, model: np.ndarray, rows: np.ndarray, weights: np.ndarray
) -> bool:
    rotation, shift, points = rows_of(model), vec3_at(model, 9, 1), problem.points
    for index in range(len(rows)):
        point = rows[index]
        turned = times(rotation, triple(points, 0, point))
        stretch = scaled(triple(points, 5, point), math.sqrt(weights[index]))
        ray = homogeneous(points, 3, point)
        put_reprojection(problem.system.columns, index, turned, shift, ray, stretch)
    return step_motion(model, problem.system, 2 * len(rows))


@inline
def put_reprojection(
    columns: np.ndarray, index: int, turned: Vec3, shift: Vec3, ray: Vec3, stretch: Vec3
) -> None:
    """The two equations of a point that should be seen along `ray`."""
    seen = plus(turned, shift)
    per_depth = 1 / seen[2]
    seen = scaled(seen, per_depth)
    for axis in range(2):
        a, b = (stretch[0], stretch[1]) if axis == 0 else (0.0, stretch[2])
        slope = scaled((a, b, -a * seen[0] - b * seen[1]), per_depth)
        miss = a * (seen[0] - ray[0]) + b * (seen[1] - ray[1])
        put_equation(columns, 2 * index + axis, cross(turned, slope), slope, miss)
