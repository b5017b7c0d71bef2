"""From matches to the place of a target, or to the verdict that it is not there."""

from dataclasses import dataclass

import numpy as np

from .. import ransac
from .._engine.imaging.warp import mapped, outline_of
from .._engine.keypoints.matching import Matches
from .._engine.keypoints.pyramid import LEVEL_RATIO

_LEAST_SUPPORT = 3
_TOLERANCE = 3.0  # in pixels of the level at which the best matches were found
_MOST_TRIALS = 1000
_ENOUGH = 10  # separate matches, for a confidence of one half
_SAME_PLACE = 12  # matches within a square of this side count once
_MOST_TILT = 6.0
_MOST_DISAGREEMENT = 0.7  # of a match's zoom and turn with the homography's: log and radians


@dataclass(frozen=True, eq=False)
class Location:
    """Where a target is in a scene. It is false if the target is not there."""

    homography: np.ndarray | None  # 3x3, from (x, y, 1) of the target to the scene
    outline: np.ndarray | None  # the target's four corners, clockwise from its top left
    target_points: np.ndarray  # the (x, y) of the matches that agree with the homography
    scene_points: np.ndarray
    confidence: float  # from 0 to 1; the target is there from 0.5

    def __bool__(self) -> bool:
        return self.homography is not None


def location_of(matches: Matches, target_size: tuple[int, int]) -> Location:
    support = matches.support()
    quality = support * np.sqrt(matches.margins)
    likely = np.argsort(-quality, kind="stable")
    likely = likely[support[likely] >= max(_LEAST_SUPPORT, support.max(initial=0) // 8)]
    if len(likely) < _ENOUGH:
        return _absent(0.0)
    matches = matches.take(likely)
    tolerance = _TOLERANCE * LEVEL_RATIO ** np.quantile(matches.scene.levels[:20], 0.25)
    fit = ransac.homography(
        matches.target.points,
        matches.scene.points,
        threshold=tolerance,
        quality=quality[likely],
        max_trials=_MOST_TRIALS,
        random_state=0,
    )
    corners = outline_of(target_size)
    if fit.model is None or not _is_in_front(fit.model, corners):
        return _absent(0.0)
    homography, matches = fit.model / fit.model[2, 2], matches.take(fit.inliers)
    matches = matches.take(_agree_in_shape(homography, matches))
    sides = matches.target.points, matches.scene.points
    n_separate = min(len(np.unique(points // _SAME_PLACE @ [1, 1j])) for points in sides)
    confidence = n_separate / (n_separate + _ENOUGH)
    if n_separate < _ENOUGH:
        return _absent(confidence)
    return Location(homography, mapped(homography, corners), *sides, confidence)


def _absent(confidence: float) -> Location:
    return Location(None, None, np.empty((0, 2)), np.empty((0, 2)), confidence)


def _is_in_front(homography: np.ndarray, corners: np.ndarray) -> bool:
    """Whether the camera faces the target, and has all of it ahead."""
    depths = corners @ homography[2, :2] + homography[2, 2]
    return bool((depths * np.linalg.det(homography) > 0).all())


def _agree_in_shape(homography: np.ndarray, matches: Matches) -> np.ndarray:
    """Chance can put a match in the right place, but seldom also at the right size and angle."""
    points = matches.target.points
    here, right, below = (
        mapped(homography, points + step) @ [1, 1j] for step in ((0, 0), (1, 0), (0, 1))
    )
    # Nearby, the homography takes z to `similarity * z + shear * conj(z)`.
    across, down = right - here, below - here
    similarity, shear = (across - 1j * down) / 2, (across + 1j * down) / 2
    is_upright = np.abs(shear) < np.abs(similarity) * (_MOST_TILT - 1) / (_MOST_TILT + 1)
    return is_upright & (np.abs(np.log(similarity / matches.similarities())) < _MOST_DISAGREEMENT)
