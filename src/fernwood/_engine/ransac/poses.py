"""Where several poses fit: a camera that only turned, and the two readings of a flat scene."""

import math
from typing import NamedTuple

import numpy as np

from .chance import chance_of_a_match, is_determined, stands_out
from .degeneracy import dominant_plane, try_parallax
from .runs import RansacRun
from .thresholds.search import ResidualTraits

_DISTANT_SHARE = 0.4  # of the inliers; with fewer at infinity, samples find the translation
_CLEARLY_OFF = 16.0  # in squared thresholds
_NO_PARALLAX = 1e-6
_SINES = 0.25, 0.08, 0.025, 0.008, 0.002  # of the angle between a parallax and its epipolar line
_UNEVEN = 2.0  # the directions of noise and of wrong matches may be this far from uniform
_SURE = 3.0  # standard errors
_SAME_POSE = 0.02
_FLAT = 0.1  # the least variance of some points, as a share of the next


class _Pose(NamedTuple):
    score: float
    model: np.ndarray
    errors: np.ndarray

    @classmethod
    def of(cls, run: RansacRun) -> "_Pose":
        return cls(run.score, run.model.copy(), run.errors.copy())

    @classmethod
    def near(cls, run: RansacRun, rotation: np.ndarray, translation: np.ndarray) -> "_Pose":
        run.adopt(np.concatenate([rotation.ravel(), translation]))
        run.polish(0)
        return cls.of(run)


def settle_absolute_pose(run: RansacRun, traits: ResidualTraits) -> bool:
    """False if the inliers do not fix the pose.

    A flat object looks much the same with its tilt mirrored in the line of sight (Schweighofer and
    Pinz), and refinement cannot get from one pose to the other. So both are refined.
    """
    points, first = run.problem.points[:3], _Pose.of(run)
    rotation, inliers = first.model[:9].reshape(3, 3), points.compress(run.inliers(), axis=1)
    if inliers.shape[1] < run.sample_size:
        return False
    centre = inliers.mean(axis=1)
    sight, steps = rotation @ centre + first.model[9:], inliers - centre[:, None]
    scatter, distance = steps @ steps.T, math.hypot(*sight)
    if not (np.isfinite(scatter).all() and 0 < distance < np.inf):
        return False
    variances, axes = np.linalg.eigh(scatter)
    if variances[0] < _FLAT * variances[1]:
        flipped = _mirror(sight / distance) @ rotation @ _mirror(axes[:, 0])
        if _Pose.near(run, flipped, sight - flipped @ centre).score <= first.score:
            run.adopt(first.model)
    return is_determined(run, traits, run.sample_size, [points / distance])


def _mirror(normal: np.ndarray) -> np.ndarray:
    return np.eye(3) - 2 * np.outer(normal, normal)


def settle_relative_pose(run: RansacRun, traits: ResidualTraits, n_restarts: int) -> bool:
    """False if the inliers do not fix the pose. A pure rotation ends with a translation of 0."""
    points = run.problem.points
    if run.model[9:].any():
        _try_rotation(run, n_restarts)
    if not run.model[9:].any():
        return is_determined(run, traits._replace(n_axes=2), 2, [points[2:4]])
    _try_both_planes(run, traits)
    return is_determined(run, traits, run.sample_size, [points[:2], points[2:4]])


def _try_rotation(run: RansacRun, n_restarts: int) -> None:
    """Distant points fit any translation. So the others must set it, or else there is none."""
    least = _DISTANT_SHARE * np.count_nonzero(run.inliers())
    options = run.options._replace(max_trials=max(run.trials_for(least / len(run.errors), 2), 1))
    turn = RansacRun(run.problem, 2, np.arange(len(run.errors)), options).complete(0)
    if not turn.has_model or np.count_nonzero(turn.inliers()) < max(least, 3):
        return
    off = np.flatnonzero(turn.errors > _CLEARLY_OFF * run.limit)
    if len(off) >= 2:
        try_parallax(run, run.problem._replace(rotation=turn.model), off, n_restarts)
    moving = np.flatnonzero(turn.errors > _NO_PARALLAX * run.limit)
    if not (_shows_parallax(run, turn, off, 2) or _shows_parallax(run, turn, moving, 5)):
        run.adopt(turn.model)


def _shows_parallax(run: RansacRun, turn: RansacRun, rows: np.ndarray, n_fitted: int) -> bool:
    """Whether what the rotation leaves of these matches follows the epipolar lines.

    Noise and wrong matches point anywhere.
    """
    inliers = rows[run.errors[rows] <= run.limit]
    squares = run.errors[inliers] / turn.errors[inliers]
    for sine in _SINES:
        count, chance = np.count_nonzero(squares < sine**2), _UNEVEN * math.asin(sine) * 2 / math.pi
        if stands_out(int(count), len(rows), n_fitted, chance):
            return True
    return False


def _try_both_planes(run: RansacRun, traits: ResidualTraits) -> None:
    """Two poses fit the points of a plane. Points off it, or behind a camera, may tell which.

    If none do, the plane that faces the camera more is the likelier, and the other pose is kept
    as the alternative.
    """
    if (plane := dominant_plane(run)) is None:
        return
    rays = run.problem.points[:2].compress(plane.inliers(), axis=1)
    found, rays = _Pose.of(run), np.vstack([rays, np.ones(rays.shape[1])])
    twins = [_Pose.near(run, *pose) for pose in _decompose(plane.model[:9].reshape(3, 3), rays)]
    best = max([found, *twins], key=lambda pose: pose.score)
    run.adopt(best.model)
    if not twins or abs(twins[0].model - twins[1].model).max() < _SAME_POSE:
        return
    chance = chance_of_a_match(run, traits, np.arange(len(run.errors)), run.limit)
    if not any(_is_better(best.errors, twin.errors, run.limit, chance) for twin in twins):
        run.adopt(twins[0].model)
        run.alternative = twins[1].model


def _decompose(homography: np.ndarray, rays: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The R and t of `H = R + t n'` (Ma, Soatto, Košecká and Sastry), the more frontal n first."""
    _, sizes, (first, second, third) = np.linalg.svd(homography)
    if not sizes[0] > sizes[2] * (1 + 1e-9) > 0:
        return []
    homography = homography / math.copysign(sizes[1], np.median(homography[2] @ rays))
    more, less = np.sqrt(abs((sizes[::2] / sizes[1]) ** 2 - 1))
    poses = []
    for sign in (1, -1):
        kept = (less * first + sign * more * third) / math.hypot(more, less)  # H keeps its length
        normal, images = np.cross(second, kept), (homography @ second, homography @ kept)
        rotation = np.array([*images, np.cross(*images)]).T @ [second, kept, normal]
        nearness = normal @ rays
        side = math.copysign(1, nearness.sum())
        shift = side * (homography - rotation) @ normal
        poses.append(((side * nearness).min(), rotation, shift / math.hypot(*shift)))
    return [pose[1:] for pose in sorted(poses, key=lambda pose: -pose[0])]


def _is_better(errors: np.ndarray, others: np.ndarray, limit: float, chance: float) -> bool:
    """Whether one model fits better than another beyond chance: most points, or a few by far."""
    gains = (np.fmin(others, limit) - np.fmin(errors, limit)) / limit
    if gains.sum() > _SURE * math.sqrt(gains @ gains) + _NO_PARALLAX * len(gains):
        return True
    missed = ~(others <= _CLEARLY_OFF * limit)
    return stands_out(
        np.count_nonzero(errors[missed] <= limit), np.count_nonzero(missed), 1, chance
    )
