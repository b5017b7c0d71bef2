"""Each problem's last word on a finished run."""

from functools import singledispatch
from typing import Any

from .chance import is_determined
from .degeneracy import are_collinear, fits_a_mirror
from .poses import settle_absolute_pose, settle_relative_pose
from .problems.absolute_pose import AbsolutePose
from .problems.relative_pose import RelativePose
from .problems.similarity import Similarity
from .runs import RansacRun
from .thresholds.search import ResidualTraits


@singledispatch
def is_settled(problem: Any, run: RansacRun, traits: ResidualTraits) -> bool:
    """Whether the inliers fix the run's model, which may first give way to a rival.

    Lines and circles have two axes; other models need more than a line.
    """
    points = problem.points[traits.n_src :]
    return traits.n_rows == 2 or not are_collinear(points, run.errors, run.limit)


@is_settled.register
def _similarity(problem: Similarity, run: RansacRun, traits: ResidualTraits) -> bool:
    in_space = [problem.points[3:]] if traits.n_src == 3 else []
    # Unlike a camera's, its fewest points have one solution.
    is_fixed = is_determined(run, traits, run.sample_size, in_space, is_unique=True)
    return is_fixed and not fits_a_mirror(run)


@is_settled.register
def _absolute_pose(problem: AbsolutePose, run: RansacRun, traits: ResidualTraits) -> bool:
    return settle_absolute_pose(run, traits) and not fits_a_mirror(run)


@is_settled.register
def _relative_pose(problem: RelativePose, run: RansacRun, traits: ResidualTraits) -> bool:
    return settle_relative_pose(run, traits)
