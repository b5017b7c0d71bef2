"""Lines, planes and circles."""

import math
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._docstrings import documented
from .._engine.ransac.problems.least_squares import new_system
from .._engine.ransac.problems.shapes import Circle, Hyperplane
from ._arguments import SHARED, Keywords, table_of
from ._result import Result
from ._tasks import CompiledTask, Fields


@documented(SHARED)
def line(
    points: ArrayLike, *, threshold: float | None = None, **keywords: Unpack[Keywords]
) -> Result:
    """Fit a line, by the points' shortest distances to it.

    Returns
    -------
    Result
        Its `model` is `(a, b, c)`, with `a x + b y + c = 0` and `a² + b² = 1`.

    Examples
    --------
    >>> line([(0, 1), (1, 2), (2, 3), (3, 4), (2, 9)], random_state=0).inliers.tolist()
    [True, True, True, True, False]
    """
    return LineTask(points, threshold, keywords).solve()


@documented(SHARED)
def plane(
    points: ArrayLike, *, threshold: float | None = None, **keywords: Unpack[Keywords]
) -> Result:
    """Fit a plane, by the points' shortest distances to it.

    Parameters
    ----------
    points : array-like of shape (n_points, 3)
        The x, y and z of each point.

    Returns
    -------
    Result
        Its `model` is `(a, b, c, d)`, with `a x + b y + c z + d = 0` and a unit normal.

    Examples
    --------
    >>> floor = [(x, y, 2) for x in range(3) for y in range(3)]
    >>> plane([*floor, (1, 1, 7)], random_state=0).model[2:].round(6).tolist()
    [1.0, -2.0]
    """
    return PlaneTask(points, threshold, keywords).solve()


@documented(SHARED)
def circle(
    points: ArrayLike, *, threshold: float | None = None, **keywords: Unpack[Keywords]
) -> Result:
    """Fit a circle, by the points' shortest distances to it.

    Returns
    -------
    Result
        Its `model` is `(cx, cy, r)`.

    Examples
    --------
    >>> points = [(6, 2), (1, 7), (-4, 2), (1, -3), (4, 6), (2, 2)]
    >>> circle(points, threshold=0.1, random_state=0).model.round(6).tolist()
    [1.0, 2.0, 5.0]
    """
    return CircleTask(points, threshold, keywords).solve()


class LineTask(CompiledTask):
    sample_size = 2

    def __init__(self, points: ArrayLike, threshold: float | None, keywords: Keywords) -> None:
        super().__init__(table_of(points, "points", self.sample_size), threshold, keywords)

    def problem_of(self, columns: np.ndarray) -> Hyperplane:
        return Hyperplane(columns, new_system(len(columns) + 1, columns.shape[1]))

    def restore(self, model: np.ndarray) -> Fields:
        model = model[: len(self.centre) + 1].copy()
        model[-1] = model[-1] * self.scale - model[:-1] @ self.centre
        return {"model": model * math.copysign(1, max(model[:-1], key=abs))}


class PlaneTask(LineTask):
    sample_size = 3


class CircleTask(CompiledTask):
    sample_size = 3

    def __init__(self, points: ArrayLike, threshold: float | None, keywords: Keywords) -> None:
        super().__init__(table_of(points, "points", 2), threshold, keywords)

    def problem_of(self, columns: np.ndarray) -> Circle:
        return Circle(columns, new_system(4, columns.shape[1]))

    def restore(self, model: np.ndarray) -> Fields:
        model = model[:3] * self.scale
        model[:2] += self.centre
        return {"model": model}
