"""Fundamental matrices, with `dst' F src = 0`. The error is Sampson's distance."""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import inline, unsigned
from .least_squares import System, hold_largest, improve, largest, new_system
from .roles import measure, refine, solve
from .runs import Run
from .scoring import CURVES
from .seven_points import is_oriented, null_vector, solve_seven
from .transforms import Transform
from .triples import (
    Triple,
    columns_of,
    cross,
    dot,
    lifted,
    minus,
    put,
    rows_of,
    scaled,
    times,
    triple_at,
)

_PLANE_TRIALS, _PARALLAX_TRIALS = 30, 500
_PLANE_THRESHOLDS = 3.0  # a transfer error holds the noise of two images, along two axes


class Epipolar(NamedTuple):
    """Samples are of seven matches, or of two that lie off the plane whose homography is given."""

    points: np.ndarray  # x and y in `src`, then in `dst`
    system: System  # of 8 unknowns
    work: np.ndarray
    plane: np.ndarray


def look_off_the_plane(run: Run, n_restarts: int) -> None:
    """Give a finished run a better model, if drawing only points off its main plane finds one.

    Points of one plane fit a whole family of matrices, so a wrong one can have most of the
    support. The plane's homography and two points off it give the right one (as in DEGENSAC).
    """
    points, options, inliers = run.problem.points, run.options, np.flatnonzero(run.inliers())
    if len(inliers) <= 7:
        return
    for_plane = options._replace(
        threshold=_PLANE_THRESHOLDS * options.threshold,
        curve=CURVES["truncated"],
        max_trials=_PLANE_TRIALS,
    )
    plane = Run(Transform(points, new_system(9, 2 * len(run.errors))), 4, inliers, for_plane)
    if not plane.complete(0).has_model:
        return
    is_on = plane.inliers()
    off = np.flatnonzero(~is_on)
    if 2 * np.count_nonzero(is_on[inliers]) < len(inliers) or len(off) < 2:
        return
    for_parallax = options._replace(max_trials=min(options.max_trials, _PARALLAX_TRIALS))
    rival = Run(run.problem._replace(plane=plane.model), 2, off, for_parallax).complete(n_restarts)
    if rival.gain > run.gain:
        run.model[:] = rival.model
        run.review()


@solve.of(Epipolar)
def _solve(problem: Epipolar, sample: np.ndarray, models: np.ndarray) -> int:
    if len(sample) == 7:
        return solve_seven(problem.points, sample, problem.work, models)
    epipole = cross(_parallax(problem, sample[0]), _parallax(problem, sample[1]))
    for column in range(3):
        put(models[0], column, 3, cross(epipole, triple_at(problem.plane, column, 3)))
    return int(is_oriented(problem.points, sample, models[0]))


@inline
def _parallax(problem: Epipolar, point: int) -> tuple[float, float, float]:
    """The line from where the plane would put a point to where it is. It meets the epipole."""
    expected = times(rows_of(problem.plane), lifted(problem.points, 0, point))
    line = cross(expected, lifted(problem.points, 2, point))
    return scaled(line, 1 / math.sqrt(dot(line, line)))


@measure.of(Epipolar)
def _measure(problem: Epipolar, model: np.ndarray, start: int, errors: np.ndarray) -> None:
    forward, backward, points = rows_of(model), columns_of(model), problem.points
    for index in range(len(errors)):
        point = unsigned(start + index)
        source, target = lifted(points, 0, point), lifted(points, 2, point)
        there, here = times(forward, source), times(backward, target)
        misfit = dot(there, target)
        errors[index] = misfit * misfit / _steepness(there, here)


@inline
def _steepness(there: Triple, here: Triple) -> float:
    """The squared gradient of `dst' F src` by a match's four coordinates, from its two lines."""
    return there[0] * there[0] + there[1] * there[1] + here[0] * here[0] + here[1] * here[1]


@refine.of(Epipolar)
def _refine(problem: Epipolar, model: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> bool:
    """The unknowns are two rows of the matrix and their shares in the third: its rank stays 2."""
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
        source, target = lifted(points, 0, point), lifted(points, 2, point)
        there, here = times(forward, source), times(backward, target)
        per_steepness = 1 / _steepness(there, here)
        misfit, root = dot(there, target), math.sqrt(weights[index] * per_steepness)
        pull = misfit * per_steepness
        moved = minus(source, (pull * here[0], pull * here[1], 0.0))
        for row in range(3):  # the derivatives by each entry of the matrix
            bend = scaled(source, pull * there[row] if row < 2 else 0.0)
            put(by_row, 3 * row, 1, scaled(minus(scaled(moved, target[row]), bend), root))
        by_third = triple_at(by_row, 3 * third, 1)
        for one in range(3):
            columns[one, index] = by_row[3 * first + one] + unknowns[6] * by_third[one]
            columns[3 + one, index] = by_row[3 * second + one] + unknowns[7] * by_third[one]
        columns[6, index] = dot(by_third, triple_at(unknowns, 0, 1))
        columns[7, index] = dot(by_third, triple_at(unknowns, 3, 1))
        columns[8, index] = root * misfit
    hold_largest(unknowns, 6, problem.system, len(rows))
    is_finite = improve(unknowns, problem.system, len(rows))
    for one in range(3):
        model[3 * first + one], model[3 * second + one] = unknowns[one], unknowns[3 + one]
        model[3 * third + one] = unknowns[6] * unknowns[one] + unknowns[7] * unknowns[3 + one]
    return is_finite
