"""Many matches that end at one spot, as when one feature is the nearest to many others.

A map that takes everything to the spot fits them all, and so does a fundamental matrix whose
epipole is there. Neither says anything about the two pictures.
"""

import numpy as np

from ..._runtime.kernels import inline, kernel

_N_EXAMINED = 24  # inliers; the points are shuffled, so the first are a fair sample
_FEWEST = 4
_SPOT = 16.0  # its squared radius, in the inliers' mean squared errors
_APART = 25.0  # in squared radii of a spot
_APART_OF_ALL = 0.15  # and of the mean squared distance, since the pictures' units may differ


def crowd_in(
    points: np.ndarray, errors: np.ndarray, limit: float, in_src: bool
) -> np.ndarray | None:
    """Mark the matches at a spot where a third of the inliers end, though they begin far apart.

    The spot is in `dst` or, with `in_src`, in either picture.
    """
    rows = np.empty(_N_EXAMINED, np.int64)
    axis, centre, square = _find_spot(points, errors, limit, 0 if in_src else 2, rows)
    if axis < 0:
        return None
    with np.errstate(over="ignore"):
        squares = np.square(points[axis : axis + 2] - points[axis : axis + 2, [centre]]).sum(axis=0)
    return squares <= 4 * square


@kernel
def _find_spot(
    points: np.ndarray, errors: np.ndarray, limit: float, first_axis: int, rows: np.ndarray
) -> tuple[int, int, float]:
    """The first axis of the spot's picture or else -1, a match there, and its squared radius."""
    count, total = 0, 0.0
    for point in range(len(errors)):
        if errors[point] <= limit:
            rows[count] = point
            count, total = count + 1, total + errors[point]
            if count == len(rows):
                break
    square = _SPOT * total / max(count, 1) + 1e-20
    for axis in range(first_axis, 4, 2):
        for centre in rows[:count]:
            n_there, spread = 1, 0.0
            for other in rows[:count]:
                spread += _squared_distance(points, 2 - axis, centre, other)
            apart = max(_APART * square, _APART_OF_ALL * spread / count)
            for other in rows[:count]:
                if _squared_distance(points, axis, centre, other) <= square:
                    n_there += _squared_distance(points, 2 - axis, centre, other) > apart
            if n_there >= max(_FEWEST, count / 3):
                return axis, centre, square
    return -1, 0, 0.0


@inline
def _squared_distance(points: np.ndarray, axis: int, one: int, other: int) -> float:
    x = points[axis, one] - points[axis, other]
    y = points[axis + 1, one] - points[axis + 1, other]
    return x * x + y * y
