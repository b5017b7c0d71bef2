"""Where a calibrated camera is: relative to another, or to known points."""

import math
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._docstrings import documented
from .._engine.ransac.lens import inverted
from .._engine.ransac.problems.absolute_pose import AbsolutePose
from .._engine.ransac.problems.five_point import new_five_point_work
from .._engine.ransac.problems.least_squares import new_system
from .._engine.ransac.problems.relative_pose import RelativePose
from ._arguments import SHARED, Keywords, lens_of, matches_of, paired, table_of
from ._result import Result
from ._tasks import CompiledTask, Fields

_CAMERAS = """
Parameters
----------
camera : array-like of shape (3, 3)
    The camera matrix, `[[fx, 0, cx], [0, fy, cy], [0, 0, 1]]`, in pixels.
distortion : array-like or None
    That camera's 4, 5, 8, 12 or 14 distortion coefficients, in OpenCV's order.
""" + SHARED.split("-\n", 1)[1]


@documented(_CAMERAS)
def essential(
    src: ArrayLike,
    dst: ArrayLike,
    camera: ArrayLike,
    camera2: ArrayLike | None = None,
    *,
    distortion: ArrayLike | None = None,
    distortion2: ArrayLike | None = None,
    threshold: float | None = None,
    **keywords: Unpack[Keywords],
) -> Result:
    """Find how a camera moved between two pictures, by Sampson's distance in pixels.

    Parameters
    ----------
    camera2 : array-like of shape (3, 3) or None
        The matrix of the camera that took `dst`. None: it is the same camera.
    distortion2 : array-like or None
        Its coefficients. None: those of the first without `camera2`, and no distortion with it.

    Returns
    -------
    Result
        A point at `x` for the first camera is at `rotation @ x + translation` for the second. The
        translation has length 1, or is 0 if `is_pure_rotation`. `model` is the matrix `[t]x R`.

    Examples
    --------
    >>> x, y, disparity = np.random.default_rng(0).uniform(10, (640, 480, 60), (30, 3)).T
    >>> camera = [[500, 0, 320], [0, 500, 240], [0, 0, 1]]
    >>> found = essential(np.c_[x, y], np.c_[x - disparity, y], camera, random_state=0)
    >>> float(found.translation[0].round(6))  # the camera moved to the right
    -1.0
    """
    return EssentialTask(
        src, dst, camera, camera2, distortion, distortion2, threshold, keywords
    ).solve()


@documented(_CAMERAS)
def pose(
    points3d: ArrayLike,
    points2d: ArrayLike,
    camera: ArrayLike,
    *,
    distortion: ArrayLike | None = None,
    threshold: float | None = None,
    **keywords: Unpack[Keywords],
) -> Result:
    """Find a camera's pose from known points (PnP), by their reprojection errors in pixels.

    Parameters
    ----------
    points3d : array-like of shape (n_points, 3) or (n_points, 1, 3)
        Points in space. They may lie in one plane.
    points2d : array-like of shape (n_points, 2) or (n_points, 1, 2)
        Where the picture shows them.

    Returns
    -------
    Result
        A point at `x` is at `rotation @ x + translation` for the camera. `model` is `[R | t]`, 3x4.

    Examples
    --------
    >>> corners = np.array([(0, 0, 0), (2, 0, 0), (2, 1, 0), (0, 1, 0)])
    >>> camera = [[500, 0, 320], [0, 500, 240], [0, 0, 1]]
    >>> found = pose(corners, [(420, 290), (520, 290), (520, 340), (420, 340)], camera)
    >>> found.translation.round(3).tolist()
    [2.0, 1.0, 10.0]
    """
    return PoseTask(points3d, points2d, camera, distortion, threshold, keywords).solve()


class EssentialTask(CompiledTask):
    sample_size = 5

    def __init__(
        self,
        src: ArrayLike,
        dst: ArrayLike,
        camera: ArrayLike,
        camera2: ArrayLike | None,
        distortion: ArrayLike | None,
        distortion2: ArrayLike | None,
        threshold: float | None,
        keywords: Keywords,
    ) -> None:
        if camera2 is None:
            camera2, distortion2 = camera, distortion if distortion2 is None else distortion2
        self._lenses = lens_of(camera, distortion), lens_of(camera2, distortion2, "2")
        super().__init__(matches_of(src, dst), threshold, keywords)

    def prepare(self, table: np.ndarray) -> None:
        self.scale = math.prod(math.sqrt(lens.focal_length) for lens in self._lenses)
        pixels = table.take(self.order, axis=0)
        src = self._lenses[0].rays(pixels[:, :2], self.scale)
        dst = self._lenses[1].rays(pixels[:, 2:], self.scale)
        self.columns = np.concatenate([src[:2], dst[:2], inverted(src[2:]), inverted(dst[2:])])

    def problem_of(self, columns: np.ndarray) -> RelativePose:
        system = new_system(6, 2 * columns.shape[1])
        return RelativePose(columns, system, new_five_point_work(), np.empty(0))

    def restore(self, model: np.ndarray) -> Fields:
        rotation, (x, y, z) = model[:9].reshape(3, 3).copy(), model[9:].tolist()
        return {
            "model": [[0, -z, y], [z, 0, -x], [-y, x, 0]] @ rotation,
            "rotation": rotation,
            "translation": model[9:].copy(),
            "is_pure_rotation": not (x or y or z),
        }


class PoseTask(CompiledTask):
    sample_size = 3

    def __init__(
        self,
        points3d: ArrayLike,
        points2d: ArrayLike,
        camera: ArrayLike,
        distortion: ArrayLike | None,
        threshold: float | None,
        keywords: Keywords,
    ) -> None:
        self._lens = lens_of(camera, distortion)
        table = paired(
            points3d=table_of(points3d, "points3d", 3), points2d=table_of(points2d, "points2d", 2)
        )
        super().__init__(table, threshold, keywords)

    def prepare(self, table: np.ndarray) -> None:
        """The points in space get a scale of their own."""
        table, self.scale = table.take(self.order, axis=0), self._lens.focal_length
        typical = np.sort(table[:15, :3], axis=0)
        spread = (typical[3 * len(typical) // 4] - typical[len(typical) // 4]).max()
        self._size = float(spread) if 1e-300 < spread < np.inf else 1.0
        with np.errstate(over="ignore"):
            in_space = (table[:, :3] - self.centre[:3]).T / self._size
        self.columns = np.empty((8, len(table)))
        self.columns[:3], self.columns[3:] = in_space, self._lens.rays(table[:, 3:], self.scale)

    def problem_of(self, columns: np.ndarray) -> AbsolutePose:
        return AbsolutePose(columns, new_system(6, 2 * columns.shape[1]))

    def restore(self, model: np.ndarray) -> Fields:
        rotation = model[:9].reshape(3, 3).copy()
        shift = model[9:] * self._size - rotation @ self.centre[:3]
        return {
            "model": np.column_stack([rotation, shift]),
            "rotation": rotation,
            "translation": shift,
        }
