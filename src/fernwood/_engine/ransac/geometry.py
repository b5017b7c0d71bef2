"""The whole search for a geometric model: its threshold, LO-RANSAC, and checks for degeneracy."""

import math
from functools import partial
from typing import Any

import numpy as np

from .degeneracy import many_to_one_matches, try_plane_and_parallax
from .problems.absolute_pose import AbsolutePose
from .problems.epipolar import Epipolar
from .problems.relative_pose import RelativePose
from .problems.shapes import Circle, Hyperplane
from .problems.similarity import Similarity
from .runs import N_RESTARTS, RansacOptions, RansacRun
from .settling import is_settled
from .thresholds.noise import rounding_of, rounding_of_grid
from .thresholds.search import ResidualTraits, complete_without_threshold

_SCAN_SIZES = 1000, 16_000  # points; the second only if the first shows nothing
_MOST_SPOTS = 8
_EXACT = 100  # rounding errors of floats
_COARSEST = 0.2  # of the extent; steps larger than this are a layout, and not rounding


def traits_of(problem: Any, sample_size: int) -> ResidualTraits:
    n_rows = len(problem.points)
    match problem:
        case Hyperplane():
            return ResidualTraits(n_axes=1, shapeless=0.27, n_rows=n_rows)
        case Circle():
            return ResidualTraits(n_axes=1, shapeless=0.12, n_rows=2)
        case Similarity():
            return ResidualTraits(n_rows // 2, shapeless=0.35, n_src=n_rows // 2, n_rows=n_rows)
        case AbsolutePose():
            return ResidualTraits(n_axes=2, shapeless=0.35, n_src=3, n_rows=5)
        case Epipolar() | RelativePose() if sample_size > 2:
            return ResidualTraits(n_axes=1, shapeless=0.1, n_src=2, n_rows=4)
    return ResidualTraits(n_axes=2, shapeless=0.35, n_src=2, n_rows=4)  # or a pure rotation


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
    run = _search_without_spots(problem, sample_size, ranking, options, offset)
    if run.has_model:
        options = run.options
    settle(run)
    if isinstance(problem, RelativePose) and not run.has_model:
        # Five matches of a pure rotation may have no solution; and two are more often all right.
        run = _search(problem, 2, ranking, options, offset)
        settle(run)
    return run


def settle(run: RansacRun) -> None:
    """Choose among a finished run's rival poses, and drop a model that its inliers do not fix."""
    if run.has_model and not is_settled(run.problem, run, traits_of(run.problem, run.sample_size)):
        run.drop_model()


def _search_without_spots(
    problem: Any,
    sample_size: int,
    ranking: np.ndarray | None,
    options: RansacOptions,
    offset: float,
) -> RansacRun:
    run = _search(problem, sample_size, ranking, options, offset)
    traits = traits_of(problem, sample_size)
    if not traits.n_src:
        return run
    whole, kept = run, np.arange(len(run.errors))
    for _ in range(_MOST_SPOTS):
        if not run.has_model:
            return run
        at_spot = many_to_one_matches(run, traits)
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
            traits = traits_of(problem, sample_size).of(problem.points[:, :size], offset)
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
    least = rounding_of_grid(points[traits.measured], misses)
    if not least and isinstance(run.problem, Hyperplane):
        axis = int(abs(run.model[: len(points)]).argmax())
        least = rounding_of(points[axis], misses) if abs(run.model[axis]) > 1 - 1e-12 else 0.0
    return least if least < _COARSEST * traits.extent else 0.0
