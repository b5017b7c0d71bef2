"""Where several poses fit: a camera that only turned, and the two readings of a flat scene."""

import math
from typing import NamedTuple

import numpy as np

from .chance import chance_of_a_match, is_determined, stands_out
from .degeneracy import PARALLAX_TRIALS, dominant_plane
from .runs import N_RESTARTS, RansacRun
from .scoring import SCORE_FUNCTIONS
from .thresholds.search import ResidualTraits

_SHARP, _SHARPEST = 2.5, 0.05  # a threshold for refining: in median residuals, and in thresholds
_ENOUGH_FOR_NOISE = 6  # inliers, in minimal samples
_FREEDOM, _FREEDOMS = 3.0, np.array([[1.5], [3], [6], [30]])  # of Student's t: at first; to choose
_NOISE_STEPS, _CHOOSING_STEP = 5, 1
_ROUNDNESS = 0.01  # the share of a scatter that is added to each axis
_INNER_TRIALS = 60
_DISTANT_SHARE = 0.4  # of the inliers; with fewer at infinity, samples find the translation
_CLEARLY_OFF = 16.0  # in squared thresholds
_NEGLIGIBLE = 1e-6  # likewise
_ANGLES = 0.25 / 2 ** np.arange(10)  # between a parallax and its epipolar line
_UNEVEN = 2.0  # the directions of noise and of wrong matches may be this far from uniform
_SURE = 3.0  # standard errors
_AS_MANY = 0.9  # of the inliers; among few points, no test could prove that fewer is worse
_SAME_POSE = 0.02
_FAR_LESS = 4.0  # the ratio of two angles of rotation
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


def _can_measure_noise(run: RansacRun) -> bool:
    """Most real matches are far better than the worst inliers, so it pays to refine by their own
    noise. Truncated scoring promises plain least squares."""
    is_graded = run.options.score_function is SCORE_FUNCTIONS["magsac"]
    return is_graded and int(np.count_nonzero(run.inliers())) >= _ENOUGH_FOR_NOISE * run.sample_size


def _sharpen(run: RansacRun) -> None:
    """Narrow the threshold to the noise."""
    threshold, errors = run.options.threshold, run.errors[run.inliers()]
    sharp = _SHARP * math.sqrt(np.partition(errors, len(errors) // 2)[len(errors) // 2])
    run.change_threshold(min(max(sharp, _SHARPEST * threshold), threshold))
    run.polish(0)


def _fit_with_noise(run: RansacRun) -> None:
    """Fit an absolute pose together with Student's t for its residuals, by EM.

    Their scatter is an ellipse: triangulated points are least certain in depth, and so err along
    the epipolar lines. Their tails are heavy for matched features, and light for markers.
    """
    is_near = run.errors <= run.state["cutoff"]
    points, errors = run.problem.points.compress(is_near, axis=1), run.errors[is_near]
    variance = np.partition(errors, len(errors) // 2)[len(errors) // 2]
    if not variance > _NEGLIGIBLE * run.limit:
        return
    problem, stretch = run.problem._replace(points=points), points[5:].copy()
    fit = RansacRun(problem, run.sample_size, np.arange(len(errors)), run.options)
    fit.model[:], weights = run.model, 1 / (_FREEDOM + errors / variance)
    freedom = _FREEDOM
    for step in range(_NOISE_STEPS):
        seen = fit.model[:9].reshape(3, 3) @ points[:3] + fit.model[9:, None]
        x, y = seen[:2] / seen[2] - points[3:5]
        misses = np.array([stretch[0] * x + stretch[1] * y, stretch[2] * y])
        (xx, xy), (_, yy) = (misses * weights @ misses.T / weights.sum()).tolist()
        xx, yy = xx + _ROUNDNESS * (xx + yy), yy + _ROUNDNESS * (xx + yy)
        if not 0 < xx * yy < np.inf:
            return
        a, c = (xx - xy * xy / yy) ** -0.5, yy**-0.5  # the stretch that makes the scatter round
        b = -a * xy / yy
        points[5:] = [[a, 0, 0], [0, a, b], [0, 0, c]] @ stretch
        fit.fit_weighted(weights)
        errors = np.fmin(fit.errors, 1e100)
        if step == _CHOOSING_STEP:
            freedom, variance = _likeliest_tails(errors)
            errors /= variance
        weights = 1 / (freedom + errors)
    run.adopt(fit.model)


def _likeliest_tails(errors: np.ndarray) -> tuple[float, float]:
    """The degrees of freedom and the squared scale of Student's t, for squared 2-D errors."""
    median = max(np.partition(errors, len(errors) // 2)[len(errors) // 2], _NEGLIGIBLE)
    variances = median / (_FREEDOMS * (4 ** (1 / _FREEDOMS) - 1))
    weights = 1 / (_FREEDOMS * variances + errors)
    variances = (weights @ errors / weights.sum(axis=1) / 2)[:, None] + _NEGLIGIBLE
    falloffs = np.log1p(errors / (_FREEDOMS * variances)).mean(axis=1, keepdims=True)
    best = ((_FREEDOMS / 2 + 1) * falloffs + np.log(variances)).argmin()
    return _FREEDOMS[best, 0], variances[best, 0]


@np.errstate(over="ignore", invalid="ignore")  # of wild points
def settle_absolute_pose(run: RansacRun, traits: ResidualTraits) -> bool:
    """False if the inliers do not fix the pose."""
    points = run.problem.points[:3]
    inliers = points.compress(run.inliers(), axis=1)
    if inliers.shape[1] < run.sample_size or not abs(inliers).max() < 1e100:
        return False
    centre = inliers.mean(axis=1)
    distance = math.hypot(*(run.model[:9].reshape(3, 3) @ centre + run.model[9:]))
    if not 1e-100 < distance < 1e100:
        return False
    steps = inliers - centre[:, None]
    variances, axes = np.linalg.eigh(steps @ steps.T)
    if variances[0] < _FLAT * variances[1]:
        _try_other_tilt(run, centre, axes[:, 0])
    if _can_measure_noise(run):
        _fit_with_noise(run)
    return is_determined(run, traits, run.sample_size, [points * (1 / distance)])


def _try_other_tilt(run: RansacRun, centre: np.ndarray, normal: np.ndarray) -> None:
    """A flat object looks much the same with its tilt mirrored in the line of sight (Schweighofer
    and Pinz), and refinement cannot get from one pose to the other."""
    first = _Pose.of(run)
    rotation = first.model[:9].reshape(3, 3)
    sight = rotation @ centre + first.model[9:]
    flipped = _mirror(sight / math.hypot(*sight)) @ rotation @ _mirror(normal)
    second = _Pose.near(run, flipped, sight - flipped @ centre)
    worse, better = sorted([second, first], key=lambda pose: pose.score)
    run.adopt(better.model)
    is_apart = abs(better.model[:9] - worse.model[:9]).max() > _SAME_POSE
    if is_apart and not _is_closer(better.errors, worse.errors, run.limit):
        is_as_full = np.count_nonzero(worse.errors <= run.limit) >= np.count_nonzero(run.inliers())
        run.alternative = worse.model if is_as_full else None


def _mirror(normal: np.ndarray) -> np.ndarray:
    return np.eye(3) - 2 * np.outer(normal, normal)


@np.errstate(over="ignore", invalid="ignore")
def settle_relative_pose(run: RansacRun, traits: ResidualTraits) -> bool:
    """False if the inliers do not fix the pose. A pure rotation ends with a translation of 0."""
    points = run.problem.points
    threshold = run.options.threshold
    if run.model[9:].any():
        inliers = np.flatnonzero(run.inliers())
        if _can_measure_noise(run):
            _sharpen(run)
        _search_inliers(run, inliers)
        if not _settle_by_distant_points(run, traits):
            _try_both_planes(run, traits)
    run.change_threshold(threshold)
    if run.model[9:].any():
        return is_determined(run, traits, run.sample_size, [points[:2], points[2:4]])
    run.polish(0)
    return _is_a_rotation(run, traits)


def _is_a_rotation(run: RansacRun, traits: ResidualTraits) -> bool:
    return is_determined(run, traits._replace(n_axes=2), 2, [run.problem.points[2:4]])


def _search_inliers(run: RansacRun, inliers: np.ndarray) -> None:
    """A scene of little depth has several optima, and one clean sample seldom finds the best."""
    if len(inliers) > run.sample_size:
        options = run.options._replace(max_trials=_INNER_TRIALS, confidence=1.0)
        inner = RansacRun(run.problem, run.sample_size, inliers, options)
        inner.adopt(run.model)
        run.adopt(inner.complete(N_RESTARTS).model)


def _settle_by_distant_points(run: RansacRun, traits: ResidualTraits) -> bool:
    """Distant points fit any translation, so the others must set it, or else there is none.

    False if that does not decide the pose, as few points are distant or none is clearly near.
    """
    least = _DISTANT_SHARE * np.count_nonzero(run.inliers())
    options = run.options._replace(max_trials=max(run.trials_for(least / len(run.errors), 2), 1))
    turn = RansacRun(run.problem, 2, np.arange(len(run.errors)), options).complete(0)
    if not turn.has_model or np.count_nonzero(turn.inliers()) < max(least, 3):
        return False
    off = np.flatnonzero(turn.errors > _CLEARLY_OFF * run.limit)
    off = off[turn.errors[off].argsort()]  # near points have less parallax than most wrong matches
    if len(off) >= 2:
        _try_translation(run, turn.model, off)
    if np.count_nonzero(run.inliers()[off]) > np.count_nonzero(turn.inliers()):
        return False
    for halvings in range(max(len(off).bit_length() - 2, 1)):
        if _shows_parallax(run, turn, off[: len(off) >> halvings], n_fitted=2, n_ways=1):
            return True
    # A small parallax may point either way along its line, and the rotation can bend to it.
    moving = np.flatnonzero(turn.errors > _NEGLIGIBLE * run.limit)
    if _shows_parallax(run, turn, moving, n_fitted=5, n_ways=2):
        return False
    if not _is_a_rotation(turn, traits):
        return False
    run.adopt(turn.model)
    return True


def _try_translation(run: RansacRun, rotation: np.ndarray, off: np.ndarray) -> None:
    """Only the matches `off` judge it, as the noise of many distant ones would outvote them."""
    problem = run.problem._replace(points=run.problem.points.take(off, axis=1), rotation=rotation)
    options = run.options._replace(max_trials=min(run.options.max_trials, PARALLAX_TRIALS))
    pool = np.arange(len(off))
    rival = RansacRun(problem, 2, pool, options, is_ordered=True, optimizes_locally=False)
    rival.advance(options.max_trials)
    if rival.has_model:
        found, count = run.model.copy(), np.count_nonzero(run.inliers()[off])
        run.adopt(rival.model)
        run.polish(0)
        if np.count_nonzero(run.inliers()[off]) <= count:
            run.adopt(found)


def _shows_parallax(
    run: RansacRun, turn: RansacRun, rows: np.ndarray, n_fitted: int, n_ways: int
) -> bool:
    """Whether what the rotation leaves of these matches follows the epipolar lines.

    Noise and wrong matches point anywhere; and the further off one is, the less often it fits.
    """
    inliers = rows[run.errors[rows] <= run.limit]
    if len(inliers) <= n_fitted:
        return False
    squares = np.sort(run.errors[inliers] / turn.errors[inliers])
    counts = squares.searchsorted(np.sin(_ANGLES) ** 2)
    widest = np.sqrt(run.limit / np.fmin(turn.errors[rows], 1))
    angles = np.minimum(_ANGLES[:, None], widest).mean(axis=1)
    chances = _UNEVEN * n_ways * angles / np.pi
    pairs = zip(counts.tolist(), chances.tolist(), strict=True)
    return any(stands_out(count, len(rows), n_fitted, chance) for count, chance in pairs)


def _try_both_planes(run: RansacRun, traits: ResidualTraits) -> None:
    """Two poses fit the points of a plane. Points off it, or behind a camera, may tell which.

    If none do, the likelier is the one that turns far less, as along a road; or else the one whose
    plane faces the camera more. The other is kept as the alternative.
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
    counts = [np.count_nonzero(pose.errors <= run.limit) for pose in (best, *twins)]
    if min(counts) < _AS_MANY * counts[0]:
        return
    chance = chance_of_a_match(run, traits, np.arange(len(run.errors)), run.limit)
    if not any(_is_better(best.errors, twin.errors, run.limit, chance) for twin in twins):
        first, second = (np.linalg.norm(twin.model[:9] - np.eye(3).ravel()) for twin in twins)
        if _FAR_LESS * second < first:
            twins.reverse()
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


def _is_closer(errors: np.ndarray, others: np.ndarray, limit: float) -> bool:
    """Whether one model fits most points better than another, by a paired test."""
    gains = (np.fmin(others, limit) - np.fmin(errors, limit)) / limit
    return bool(gains.sum() > _SURE * math.sqrt(gains @ gains) + _NEGLIGIBLE * len(gains))


def _is_better(errors: np.ndarray, others: np.ndarray, limit: float, chance: float) -> bool:
    """Whether it does that, or fits more points than chance would that the other clearly misses."""
    rest = errors[~(others <= _CLEARLY_OFF * limit)]
    count = int(np.count_nonzero(rest <= limit))
    return stands_out(count, len(rest), 1, chance) or _is_closer(errors, others, limit)
