"""The whole search for a geometric model: its threshold, LO-RANSAC, and checks for degeneracy."""

import math
from functools import partial
from typing import Any

import numpy as np

from .degeneracy import many_to_one_matches, try_plane_and_parallax
from .problems.epipolar import Epipolar
from .problems.shapes import Circle, Hyperplane
from .problems.transforms import Transform
from .runs import RansacOptions, RansacRun
from .thresholds.noise import rounding_of, rounding_of_grid
from .thresholds.search import ResidualTraits, complete_without_threshold

N_RESTARTS = 10
_SCAN_SIZES = 1000, 16_000  # points; the second only if the first shows nothing
_MOST_SPOTS = 8
_EXACT = 100  # rounding errors of floats
_COARSEST = 0.2  # of the extent; steps larger than this are a layout, and not rounding
_TRAITS = {
    Hyperplane: ResidualTraits(n_axes=1, shapeless=0.27, are_matches=False),
    Circle: ResidualTraits(n_axes=1, shapeless=0.12, are_matches=False),
    Transform: ResidualTraits(n_axes=2, shapeless=0.35, are_matches=True),
    Epipolar: ResidualTraits(n_axes=1, shapeless=0.1, are_matches=True),
}


def find_model(
    problem: Any,
    sample_size: int,
    ranking: np.ndarray | None,
    options: RansacOptions,
    offset: float,
) -> RansacRun:
    """A finished run on all the points. A threshold of NaN is replaced by an estimate.

    `ranking` lists the points from best to worst; they lay `offset` from the origin at first.
    """
    run = _search(problem, sample_size, ranking, options, offset)
    if not _TRAITS[type(problem)].are_matches:
        return run
    whole, kept = run, np.arange(len(run.errors))
    for _ in range(_MOST_SPOTS):
        if not run.has_model:
            return run
        at_spot = many_to_one_matches(run, isinstance(problem, Epipolar))
        if at_spot is None:
            break
        kept = kept[~at_spot]
        if len(kept) <= sample_size:
            whole.drop_model()
            return whole
        order = None if ranking is None else np.argsort(np.argsort(ranking)[kept])
        rest = problem._replace(points=problem.points.take(kept, axis=1))
        run = _search(rest, sample_size, order, options, offset)
    if run is whole or not run.has_model:
        return run
    whole.take_over(run)
    whole.rescore()
    return whole


def _search(
    problem: Any,
    sample_size: int,
    ranking: np.ndarray | None,
    options: RansacOptions,
    offset: float,
) -> RansacRun:
    pool = np.arange(problem.points.shape[1]) if ranking is None else ranking
    new_run = partial(
        RansacRun, problem, sample_size, pool, options, is_ordered=ranking is not None
    )
    if math.isnan(options.threshold):
        for size in _SCAN_SIZES:
            traits = _TRAITS[type(problem)].of(problem.points[:, :size], offset)
            run = complete_without_threshold(new_run(), traits, N_RESTARTS)
            if run.has_model or size >= len(pool):
                break
        if least := _rounding(run, traits):
            run = complete_without_threshold(new_run(), traits._replace(least=least), N_RESTARTS)
    else:
        run = new_run().complete(N_RESTARTS)
    if isinstance(problem, Epipolar) and run.has_model:
        try_plane_and_parallax(run, N_RESTARTS)
    return run


def _rounding(run: RansacRun, traits: ResidualTraits) -> float:
    """The least threshold for points that fit exactly only because they are rounded; else 0.

    They lie on a grid, or a line or a plane fits one level of its only rounded axis.
    """
    if not run.has_model or run.options.threshold > _EXACT * traits.least:
        return 0.0
    points, misses = run.problem.points, np.sqrt(run.errors)
    least = rounding_of_grid(points[2 if traits.n_axes == 2 else 0 :], misses)
    if not least and isinstance(run.problem, Hyperplane):
        axis = int(abs(run.model[: len(points)]).argmax())
        least = rounding_of(points[axis], misses) if abs(run.model[axis]) > 1 - 1e-12 else 0.0
    return least if least < _COARSEST * traits.extent else 0.0
