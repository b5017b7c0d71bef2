"""The arguments that the functions share: their descriptions and their checks."""

import math
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

from .._engine.ransac.lens import N_COEFFICIENTS, Lens
from .._engine.ransac.runs import RansacOptions
from .._engine.ransac.scoring import SCORE_FUNCTIONS
from .._parameters import NONE, RULES, Rule, number, one_of, whole
from .._runtime.rng import new_rng, seed_of

_RULES = {
    "threshold": Rule(number(math.ulp(0)).accepts, "a number above 0") | NONE,
    "quality": Rule(lambda value: True, "one number a point"),
    "confidence": number(0, 1),
    "max_trials": whole(1, 10**18),
    "scoring": one_of(SCORE_FUNCTIONS),
    "random_state": RULES["random_state"],
}

SHARED = """
Parameters
----------
points : array-like of shape (n_points, 2)
    The x and y of each point.
src : array-like of shape (n_points, 2) or (n_points, 1, 2)
    The points in the first picture.
dst : array-like of shape (n_points, 2) or (n_points, 1, 2)
    Their matches in the second.
threshold : float or None
    The largest residual of an inlier, in the units of the points. None: estimated from the noise.
**keywords
    Any of these.

    quality : array-like of shape (n_points,) or None, default=None
        A number for each point; the highest are tried first (PROSAC).
    confidence : float, default=0.999
        Stop once a sample of inliers alone is this likely to have been drawn.
    max_trials : int, default=10000
        Stop after this many samples.
    scoring : {"magsac", "truncated"}, default="magsac"
        MAGSAC++, or the squared error cut off at the threshold.
    random_state : int, RandomState or None, default=None
        The seed.
"""


class Keywords(TypedDict, total=False):
    quality: ArrayLike | None
    confidence: float
    max_trials: int
    scoring: str
    random_state: int | np.random.RandomState | None


def table_of(points: ArrayLike, name: str, width: int) -> np.ndarray:
    table = np.asarray(points)
    if table.shape[1:] not in ((width,), (1, width)) and table.shape != (0,):
        raise ValueError(f"{name} must have the shape (n, {width}), but has {table.shape}.")
    if table.dtype.kind not in "fiuO" or (table is not points and np.ma.is_masked(points)):
        raise ValueError(f"{name} must hold real numbers, none of them masked.")
    return table if table.ndim == 2 else table.reshape(-1, width)


def matches_of(src: ArrayLike, dst: ArrayLike, width: int = 2) -> np.ndarray:
    return paired(src=table_of(src, "src", width), dst=table_of(dst, "dst", width))


def paired(**tables: np.ndarray) -> np.ndarray:
    (name, first), (other, second) = tables.items()
    if len(first) != len(second):
        raise ValueError(
            f"{name} has {len(first)} points and {other} {len(second)}; they must pair up."
        )
    return np.concatenate((first, second), axis=1)


def read_options(
    n_points: int, sample_size: int, threshold: float | None, keywords: Keywords
) -> tuple[RansacOptions, np.ndarray | None]:
    """The options, and the points from best to worst if they have qualities."""
    for name, value in (("threshold", threshold), *keywords.items()):
        if name not in _RULES:
            raise TypeError(f"There is no keyword {name!r}; there are {', '.join(_RULES)}.")
        if not _RULES[name].accepts(value):
            raise ValueError(f"{name} must be {_RULES[name].wording}; got {value!r}.")
    if n_points < sample_size:
        raise ValueError(f"This model needs at least {sample_size} points, but got {n_points}.")
    options = RansacOptions(
        math.nan if threshold is None else float(threshold),
        SCORE_FUNCTIONS[keywords.get("scoring", "magsac")],
        float(keywords.get("confidence", 0.999)),
        int(keywords.get("max_trials", 10_000)),
        new_rng(seed_of(keywords.get("random_state"))),
    )
    if keywords.get("quality") is None:
        return options, None
    quality = _numbers(keywords["quality"])
    if quality.shape != (n_points,) or np.isnan(quality).any():
        raise ValueError(f"quality must be {n_points} numbers, one a point, and none of them NaN.")
    return options, np.argsort(-quality, kind="stable")


def lens_of(camera: ArrayLike, distortion: ArrayLike | None, suffix: str = "") -> Lens:
    matrix = _numbers(camera)
    if matrix.shape != (3, 3) or not (
        matrix[2].tolist() == [0, 0, 1]
        and matrix[1, 0] == 0
        and np.isfinite(matrix).all()
        and min(matrix[0, 0], matrix[1, 1]) > 0
    ):
        raise ValueError(
            f"camera{suffix} must be the matrix [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], "
            "with focal lengths above 0."
        )
    coefficients = np.empty(0) if distortion is None else _numbers(distortion).squeeze()
    if coefficients.size and not (
        coefficients.shape in [(count,) for count in N_COEFFICIENTS]
        and np.isfinite(coefficients).all()
    ):
        raise ValueError(
            f"distortion{suffix} must be 4, 5, 8, 12 or 14 finite numbers: k1, k2, p1, p2, k3 and "
            "so on, as OpenCV's calibrateCamera gives them."
        )
    return Lens.of(matrix, coefficients)


def _numbers(values: ArrayLike | None) -> np.ndarray:
    """One NaN if they are not numbers, as with pandas' NA."""
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError):
        return np.array(np.nan)
