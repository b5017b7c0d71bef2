"""A whole search for a geometric model, with a threshold or without."""

import math
from functools import partial
from typing import Any

import numpy as np

from .crowds import crowd_in
from .epipolar import Epipolar, look_off_the_plane
from .noise import Residuals, complete_without_threshold
from .runs import Options, Run
from .shapes import Circle, Flat
from .thresholds import rounding_of, rounding_of_grid
from .transforms import Transform

N_RESTARTS = 10
_SURVEY_SIZES = 1000, 16_000  # points; the second only if the first shows nothing
_MOST_CROWDS = 8
_EXACT = 100  # rounding errors of floats
_COARSEST = 0.2  # of the extent; steps larger than this are a layout, and not rounding
_RESIDUALS = {
    Flat: Residuals(n_axes=1, shapeless=0.27, are_matches=False),
    Circle: Residuals(n_axes=1, shapeless=0.12, are_matches=False),
    Transform: Residuals(n_axes=2, shapeless=0.35, are_matches=True),
    Epipolar: Residuals(n_axes=1, shapeless=0.1, are_matches=True),
}


def find_model(
    problem: Any, sample_size: int, ranking: np.ndarray | None, options: Options, offset: float
) -> Run:
    """A finished run on all the points. A threshold of NaN is replaced by an estimate.

    `ranking` lists the points from best to worst; they lay `offset` from the origin at first.
    """
    run = _search(problem, sample_size, ranking, options, offset)
    if not _RESIDUALS[type(problem)].are_matches:
        return run
    whole, kept = run, np.arange(len(run.errors))
    for _ in range(_MOST_CROWDS):
        if not run.has_model:
            return run
        crowd = crowd_in(run.problem.points, run.errors, run.limit, isinstance(problem, Epipolar))
        if crowd is None:
            break
        kept = kept[~crowd]
        if len(kept) <= sample_size:
            whole.drop_model()
            return whole
        order = None if ranking is None else np.argsort(np.argsort(ranking)[kept])
        rest = problem._replace(points=problem.points.take(kept, axis=1))
        run = _search(rest, sample_size, order, options, offset)
    if run is whole or not run.has_model:
        return run
    whole.take_over(run)
    whole.review()
    return whole


def _search(
    problem: Any, sample_size: int, ranking: np.ndarray | None, options: Options, offset: float
) -> Run:
    pool = np.arange(problem.points.shape[1]) if ranking is None else ranking
    new_run = partial(Run, problem, sample_size, pool, options, is_ordered=ranking is not None)
    if math.isnan(options.threshold):
        for size in _SURVEY_SIZES:
            residuals = _RESIDUALS[type(problem)].of(problem.points[:, :size], offset)
            run = complete_without_threshold(new_run(), residuals, N_RESTARTS)
            if run.has_model or size >= len(pool):
                break
        if least := _rounding(run, residuals):
            run = complete_without_threshold(new_run(), residuals._replace(least=least), N_RESTARTS)
    else:
        run = new_run().complete(N_RESTARTS)
    if isinstance(problem, Epipolar) and run.has_model:
        look_off_the_plane(run, N_RESTARTS)
    return run


def _rounding(run: Run, residuals: Residuals) -> float:
    """The least threshold for points that fit exactly only because they are rounded; else 0.

    They lie on a grid, or a line or a plane fits one level of its only rounded axis.
    """
    if not run.has_model or run.options.threshold > _EXACT * residuals.least:
        return 0.0
    points, misses = run.problem.points, np.sqrt(run.errors)
    least = rounding_of_grid(points[2 if residuals.n_axes == 2 else 0 :], misses)
    if not least and isinstance(run.problem, Flat):
        axis = int(abs(run.model[: len(points)]).argmax())
        least = rounding_of(points[axis], misses) if abs(run.model[axis]) > 1 - 1e-12 else 0.0
    return least if least < _COARSEST * residuals.extent else 0.0
