"""Trained keypoint ferns: classifying corners, and verifying their matches with a homography."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .. import ransac
from .._data.images.planes import as_bytes, grey_pixels
from .._engine.arrays import narrowed, require, widened
from .._engine.ferns.counts import SPARE_BYTES, LikelihoodTables
from .._engine.imaging.warp import mapped, outline_of
from .._engine.keypoints.matching import Keypoints, Matches, match_corners
from .._engine.keypoints.pixel_tests import RADIUS, PixelTests
from .._engine.keypoints.pyramid import LEVEL_RATIO, PATCH, REACH, smoothed
from .._parameters import number
from .._runtime.threads import run_all
from ..ransac._arguments import lens_of
from .model import Description, ImageModel

MOST_FERNS, MOST_TESTS, MOST_KEYPOINTS = 256, 14, 10_000
_PATCHES_PER_JOB = 2048
_LEAST_SUPPORT = 3
_TOLERANCE = 3.0  # in pixels of the level at which the best matches were found
_ROUGH_CAMERA = 0.03  # the misfit that a guessed camera may leave, as a share of the matches' span
_MOST_TRIALS = 1000
_ENOUGH = 10  # separate matches, for a confidence of one half
_SAME_PLACE = 12  # matches within a square of this side count once
_MOST_TILT = 6.0
_MOST_DISAGREEMENT = 0.7  # of a match's zoom and turn with the homography's: log and radians


@dataclass(frozen=True, eq=False)
class Location:
    """Where a target is in a scene. It is false if the target is not there.

    Attributes
    ----------
    homography : ndarray of shape (3, 3) or None
        Takes (x, y, 1) of the target to the scene. None if the target is not there.
    outline : ndarray of shape (4, 2) or None
        The target's corners in the scene, clockwise from its top left. They may lie outside it.
    target_points : ndarray of shape (n_matches, 2)
        The x and y in the target of the matches that agree with the homography.
    scene_points : ndarray of shape (n_matches, 2)
        Those matches in the scene.
    confidence : float
        `n / (n + 10)` for n matches at separate places. The target is there from 0.5.
    rotation : ndarray of shape (3, 3) or None
        Given a `camera`, the target's point (x, y) is at `rotation @ (x, y, 0) + translation` for
        it. None without a target or a camera, or if no pose of that camera fits the matches.
    translation : ndarray of shape (3,) or None
        Where the target's top left corner is: to the right of the camera, below it and ahead of it.
    """

    homography: NDArray[np.float64] | None
    outline: NDArray[np.float64] | None
    target_points: NDArray[np.float64]
    scene_points: NDArray[np.float64]
    confidence: float
    rotation: NDArray[np.float64] | None = None
    translation: NDArray[np.float64] | None = None

    def __bool__(self) -> bool:
        return self.homography is not None


class Calibration(NamedTuple):
    """What a pose needs besides the matches."""

    camera: Any
    distortion: Any
    target_width: float | None

    @classmethod
    def checked(cls, camera: Any, distortion: Any, target_width: Any) -> "Calibration | None":
        if camera is None:
            if distortion is not None or target_width is not None:
                raise ValueError("distortion and target_width are for a pose; give camera too.")
            return None
        lens_of(camera, distortion)
        if target_width is not None and not number(1e-100, 1e100).accepts(target_width):
            raise ValueError(f"target_width must be a number above 0; got {target_width!r}.")
        return cls(camera, distortion, target_width)


@dataclass(frozen=True, eq=False)
class KeypointModel(ImageModel):
    size: tuple[int, int]  # of the target
    keypoints: Keypoints
    tests: PixelTests
    tables: LikelihoodTables

    kind = "keypoints"
    noun = "KeypointFerns"

    def locate(
        self,
        scene: Any,
        n_corners: int,
        channel_order: str,
        n_threads: int,
        calibration: Calibration | None = None,
    ) -> Location:
        grey = grey_pixels(scene, channel_order)
        matches = match_corners(grey, n_corners, self.keypoints, self.tests, self.tables, n_threads)
        return _verify(matches, self.size, calibration)

    def predict(self, patches: Any, n_threads: int) -> np.ndarray:
        """The keypoint at the centre of each of (n, PATCH, PATCH) grey patches."""
        patches = np.asarray(patches)
        if patches.shape[1:] != (PATCH, PATCH):
            raise ValueError(
                f"Patches must be grey, with the shape (n, {PATCH}, {PATCH}); got {patches.shape}."
            )
        patches = as_bytes(patches.reshape(-1, PATCH)).reshape(patches.shape)

        def of_block(first: int) -> np.ndarray:
            block = patches[first : first + _PATCHES_PER_JOB]
            # Set apart, so that they can be smoothed as one image.
            apart = np.pad(block, ((0, 0), (REACH, REACH), (0, 0)), "edge")
            tops = REACH + apart.shape[1] * np.arange(len(block))
            centres = np.column_stack([np.zeros_like(tops), tops]) + PATCH // 2
            leaves, _ = self.tests.apply(smoothed(apart.reshape(-1, PATCH)), centres)
            return self.tables.leaders(leaves)[0]

        blocks = run_all(of_block, range(0, len(patches), _PATCHES_PER_JOB), n_threads)
        return np.concatenate([np.empty(0, np.int64), *blocks])

    def describe(self) -> Description:
        width, height = self.size
        facts = {"target_size": [width, height], **self.sizes()}
        return Description(facts, targets=[f"{width}x{height}"])

    def sizes(self) -> dict[str, int]:
        n_ferns, n_tests = self.tests.pairs.shape[:2]
        return {
            "n_keypoints": len(self.keypoints.points),
            "n_ferns": n_ferns,
            "n_tests": n_tests,
            "n_bytes": self.tables.evidence.nbytes - SPARE_BYTES,
        }

    def to_state(self) -> dict[str, Any]:
        return {
            "size": narrowed(np.array(self.size)),
            "points": self.keypoints.points,
            "angles": self.keypoints.angles,
            "levels": narrowed(self.keypoints.levels),
            "pairs": self.tests.pairs,
            "evidence": self.tables.evidence[:-SPARE_BYTES],
            "step": self.tables.step,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        (n_ferns, n_tests), count = state["pairs"].shape[:2], len(state["points"])
        require(0 < n_ferns <= MOST_FERNS and 0 < n_tests <= MOST_TESTS, "its ferns are impossible")
        require(0 < count <= MOST_KEYPOINTS, "its number of keypoints is impossible")
        width, height = widened(state["size"], np.int32, (2,)).tolist()
        points = widened(state["points"], np.float64, (count, 2))
        angles = widened(state["angles"], np.float64, (count,))
        levels = widened(state["levels"], np.int64, (count,))
        pairs = widened(state["pairs"], np.float64, (n_ferns, n_tests, 2, 2))
        evidence = widened(state["evidence"], np.uint8, (n_ferns * count << n_tests,))
        require(((points >= 0) & (points < (width, height))).all(), "a keypoint is off the target")
        require((np.abs(angles) < 4).all() and levels.max() < 32, "a keypoint is impossible")
        require((np.hypot(*pairs.T) < RADIUS + 0.1).all(), "a test is outside its patch")
        step, evidence = state["step"], np.pad(evidence, (0, SPARE_BYTES))
        require(isinstance(step, float) and 0 < step < 1, "its tables have no scale")
        tables = LikelihoodTables(evidence, 2**n_tests, step, np.zeros(count))
        return cls((width, height), Keypoints(points, angles, levels), PixelTests.of(pairs), tables)


def _verify(
    matches: Matches, target_size: tuple[int, int], calibration: Calibration | None
) -> Location:
    """Geometric verification: PROSAC, which tries the best supported matches first."""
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
    homography = fit.model / fit.model[2, 2]
    inliers = matches.take(fit.inliers)
    inliers = inliers.take(_agree_in_shape(homography, inliers))
    sides = inliers.target.points, inliers.scene.points
    n_separate = min(len(np.unique(points // _SAME_PLACE @ [1, 1j])) for points in sides)
    confidence = n_separate / (n_separate + _ENOUGH)
    if n_separate < _ENOUGH:
        return _absent(confidence)
    location = Location(homography, mapped(homography, corners), *sides, confidence)
    if calibration is None:
        return location
    # A lens bends good matches away from any homography, so the pose chooses its own inliers.
    matches = matches.take(_agree_in_shape(homography, matches))
    unit = (calibration.target_width or target_size[0]) / target_size[0]
    points = np.insert(matches.target.points * unit, 2, 0, axis=1)
    for threshold in tolerance, tolerance + _ROUGH_CAMERA * np.ptp(sides[1], axis=0).max():
        pose = ransac.pose(
            points,
            matches.scene.points,
            calibration.camera,
            distortion=calibration.distortion,
            threshold=threshold,
            max_trials=_MOST_TRIALS,
            random_state=0,
        )
        if 2 * np.count_nonzero(pose.inliers) >= len(sides[0]):
            return replace(location, rotation=pose.rotation, translation=pose.translation)
    return location


def _absent(confidence: float) -> Location:
    return Location(None, None, np.empty((0, 2)), np.empty((0, 2)), confidence)


def _is_in_front(homography: np.ndarray, corners: np.ndarray) -> bool:
    """Whether the camera faces the target, and has all of it ahead."""
    depths = corners @ homography[2, :2] + homography[2, 2]
    return bool((depths * np.linalg.det(homography) > 0).all())


def _agree_in_shape(homography: np.ndarray, matches: Matches) -> np.ndarray:
    """Chance can put a match in the right place, but seldom also at the right scale and angle."""
    points = matches.target.points
    here, right, below = (
        mapped(homography, points + step) @ [1, 1j] for step in ((0, 0), (1, 0), (0, 1))
    )
    # Nearby, the homography takes z to `similarity * z + shear * conj(z)`.
    across, down = right - here, below - here
    similarity, shear = (across - 1j * down) / 2, (across + 1j * down) / 2
    is_upright = np.abs(shear) < np.abs(similarity) * (_MOST_TILT - 1) / (_MOST_TILT + 1)
    return is_upright & (np.abs(np.log(similarity / matches.similarities())) < _MOST_DISAGREEMENT)
