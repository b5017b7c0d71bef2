"""Matrices that relate matched points: motions, affine maps, homographies, fundamental matrices."""

import math
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._docstrings import documented
from .._engine.ransac.points import restore_matrix
from .._engine.ransac.problems.epipolar import Epipolar
from .._engine.ransac.problems.least_squares import new_system
from .._engine.ransac.problems.similarity import Similarity
from .._engine.ransac.problems.transforms import Transform
from ._arguments import SHARED, Keywords, matches_of
from ._result import Result
from ._tasks import CompiledTask, Fields


@documented(SHARED)
def rigid(
    src: ArrayLike, dst: ArrayLike, *, threshold: float | None = None, **keywords: Unpack[Keywords]
) -> Result:
    """Fit a rotation and a translation to matched points, by distances in `dst`.

    Parameters
    ----------
    src : array-like of shape (n_points, 2) or (n_points, 3)
        Points in the plane or in space.
    dst : array-like of shape (n_points, 2) or (n_points, 3)
        Their matches.

    Returns
    -------
    Result
        Its `model` is the 3x3 or 4x4 homogeneous matrix of `dst = R src + t`.

    Examples
    --------
    >>> src = np.random.default_rng(0).uniform(0, 100, (20, 3))
    >>> rigid(src, src[:, [1, 2, 0]] + (5, 6, 7), random_state=0).translation.round(6).tolist()
    [5.0, 6.0, 7.0]
    """
    return RigidTask(src, dst, threshold, keywords).solve()


@documented(SHARED)
def similarity(
    src: ArrayLike, dst: ArrayLike, *, threshold: float | None = None, **keywords: Unpack[Keywords]
) -> Result:
    """Fit a scale, a rotation and a translation to matched points, by distances in `dst`.

    Parameters
    ----------
    src : array-like of shape (n_points, 2) or (n_points, 3)
        Points in the plane or in space.
    dst : array-like of shape (n_points, 2) or (n_points, 3)
        Their matches.

    Returns
    -------
    Result
        Its `model` is the 3x3 or 4x4 homogeneous matrix of `dst = s R src + t`.

    Examples
    --------
    >>> src = np.random.default_rng(0).uniform(0, 100, (20, 2))
    >>> round(similarity(src, 9 - 2.5 * src, random_state=0).scale, 6)
    2.5
    """
    return SimilarityTask(src, dst, threshold, keywords).solve()


@documented(SHARED)
def affine(
    src: ArrayLike, dst: ArrayLike, *, threshold: float | None = None, **keywords: Unpack[Keywords]
) -> Result:
    """Fit an affine map to matched points, by distances in `dst`.

    Returns
    -------
    Result
        Its `model` is the 3x3 matrix, with a last row of `0 0 1`, that takes `src` to `dst`.

    Examples
    --------
    >>> src = np.random.default_rng(0).uniform(0, 100, (20, 2))
    >>> affine(src, src + (5, 7), random_state=0).model[:2, 2].round(6).tolist()
    [5.0, 7.0]
    """
    return AffineTask(src, dst, threshold, keywords).solve()


@documented(SHARED)
def homography(
    src: ArrayLike, dst: ArrayLike, *, threshold: float | None = None, **keywords: Unpack[Keywords]
) -> Result:
    """Fit a homography to matched points, by distances in `dst`.

    Returns
    -------
    Result
        Its `model` is the 3x3 matrix that takes `src` to `dst`.

    Examples
    --------
    >>> src, dst = np.random.default_rng(0).uniform(0, 100, (2, 40, 2))
    >>> dst[:30] = src[:30] / (1 + src[:30, :1] / 200)
    >>> int(homography(src, dst, threshold=0.5, random_state=0).inliers.sum())
    30
    """
    return HomographyTask(src, dst, threshold, keywords).solve()


@documented(SHARED)
def fundamental(
    src: ArrayLike, dst: ArrayLike, *, threshold: float | None = None, **keywords: Unpack[Keywords]
) -> Result:
    """Fit a fundamental matrix to points matched between two views, by Sampson's distance.

    Returns
    -------
    Result
        Its `model` is the 3x3 matrix `F`, of rank 2 and norm 1, with `dst' F src = 0`.

    Examples
    --------
    >>> x, y, disparity = np.random.default_rng(0).uniform(0, 100, (3, 30))
    >>> found = fundamental(np.c_[x, y], np.c_[x - disparity, y], random_state=0)
    >>> abs(found.model).round(2).tolist()  # a rectified pair: matches share their y
    [[0.0, 0.0, 0.0], [0.0, 0.0, 0.71], [0.0, 0.71, 0.0]]
    """
    return FundamentalTask(src, dst, threshold, keywords).solve()


class RigidTask(CompiledTask):
    n_unknowns = 6

    def __init__(
        self, src: ArrayLike, dst: ArrayLike, threshold: float | None, keywords: Keywords
    ) -> None:
        shape = np.shape(src)
        if shape != (0,) and shape[-1:] not in ((2,), (3,)):
            raise ValueError(f"src must have the shape (n, 2) or (n, 3), but has {shape}.")
        self.sample_size = max(shape[-1], 2)
        super().__init__(matches_of(src, dst, self.sample_size), threshold, keywords)

    def problem_of(self, columns: np.ndarray) -> Similarity:
        return Similarity(columns, new_system(self.n_unknowns, columns.size // 2))

    def restore(self, model: np.ndarray) -> Fields:
        n_axes = self.sample_size
        linear, matrix = model[:9].reshape(3, 3)[:n_axes, :n_axes], np.eye(n_axes + 1)
        scale = math.hypot(*linear[0]) if self.n_unknowns == 7 else 1.0
        shift = model[9 : 9 + n_axes] * self.scale + self.centre[n_axes:]
        shift -= linear @ self.centre[:n_axes]
        matrix[:-1, :-1], matrix[:-1, -1] = linear, shift
        return {"model": matrix, "rotation": linear / scale, "translation": shift, "scale": scale}


class SimilarityTask(RigidTask):
    n_unknowns = 7


class AffineTask(CompiledTask):
    sample_size, n_unknowns, maps = 3, 6, True

    def __init__(
        self, src: ArrayLike, dst: ArrayLike, threshold: float | None, keywords: Keywords
    ) -> None:
        super().__init__(matches_of(src, dst), threshold, keywords)

    def problem_of(self, columns: np.ndarray) -> Transform | Epipolar:
        return Transform(columns, new_system(self.n_unknowns, 2 * columns.shape[1]))

    def restore(self, model: np.ndarray) -> Fields:
        matrix = model[:9].copy()
        restore_matrix(matrix, self.centre, self.scale, self.maps)
        return {"model": matrix.reshape(3, 3)}


class HomographyTask(AffineTask):
    sample_size, n_unknowns = 4, 9


class FundamentalTask(AffineTask):
    sample_size, maps = 7, False

    def problem_of(self, columns: np.ndarray) -> Epipolar:
        return Epipolar.of(columns)
