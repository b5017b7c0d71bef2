"""What every search returns."""

import math
from typing import Any, NamedTuple

import numpy as np


class _Fields(NamedTuple):
    model: Any
    inliers: np.ndarray
    n_trials: int


class Result(_Fields):
    """A model and its inliers. It unpacks as `model, inliers, n_trials`.

    Parameters
    ----------
    model : ndarray, object or None
        None when nothing fits; the result is then false.
    inliers : ndarray of bool of shape (n_points,)
        Marks the points within `threshold` of `model`.
    n_trials : int
        The number of samples drawn.

    Attributes
    ----------
    threshold : float
        As given or as estimated; NaN without a model.
    rotation : ndarray or None
        Of `essential`, `pose`, `rigid` and `similarity`: the rotation matrix R, never a mirror.
    translation : ndarray or None
        Of the same: the vector t that is added after the rotation.
    scale : float or None
        Of `similarity`: the factor s in `dst = s R src + t`. It is 1 for `rigid`.
    is_pure_rotation : bool
        Of `essential`: whether the matches show no parallax. `translation` and `model` are then 0.
    alternative : (ndarray, ndarray) or None
        Of `essential` and `pose`: another rotation and translation that fit a flat scene as well.

    Examples
    --------
    >>> import fernwood as fw
    >>> bool(fw.ransac.circle([(0, 0), (1, 1), (2, 2)]))
    False
    """

    threshold: float = math.nan
    rotation: Any = None
    translation: Any = None
    scale: float | None = None
    is_pure_rotation: bool = False
    alternative: tuple[np.ndarray, np.ndarray] | None = None

    def __bool__(self) -> bool:
        return self.model is not None


def result_of(model: Any, inliers: np.ndarray, n_trials: int, **attributes: Any) -> Result:
    found = Result(model, inliers, n_trials)
    vars(found).update(attributes)
    return found
