"""Geometry from points of which many are wrong, by random sample consensus.

Every function returns a `Result`, which is false if nothing fits. Too few points, NaN, infinity or
a wrong shape raise `ValueError`.
"""

import copy
import math
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ._docstrings import documented
from ._engine.arrays import require
from ._engine.ransac.degeneracy import are_collinear
from ._engine.ransac.geometry import N_RESTARTS, find_model
from ._engine.ransac.points import NormalizedPoints, restore_matrix, shuffle_and_normalize
from ._engine.ransac.problems.epipolar import WORK_SHAPE, Epipolar
from ._engine.ransac.problems.least_squares import new_system
from ._engine.ransac.problems.roles import PythonProblem
from ._engine.ransac.problems.shapes import Circle, Hyperplane
from ._engine.ransac.problems.transforms import Transform
from ._engine.ransac.runs import RansacOptions, RansacRun
from ._engine.ransac.scoring import SCORE_FUNCTIONS
from ._engine.ransac.thresholds.search import complete_without_threshold, traits_of_python_problem
from ._parameters import NONE, RULES, Rule, number, one_of, whole
from ._runtime.rng import new_rng, seed_of

__all__ = ["Result", "affine", "circle", "fit", "fundamental", "homography", "line", "plane"]

_RULES = {
    "threshold": Rule(number(math.ulp(0)).accepts, "a number above 0") | NONE,
    "quality": Rule(lambda value: True, "one number a point"),
    "confidence": number(0, 1),
    "max_trials": whole(1, 10**18),
    "scoring": one_of(SCORE_FUNCTIONS),
    "random_state": RULES["random_state"],
}

_SHARED = """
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

    Examples
    --------
    >>> bool(circle([(0, 0), (1, 1), (2, 2)]))
    False
    """

    threshold: float = math.nan

    def __bool__(self) -> bool:
        return self.model is not None


class _Keywords(TypedDict, total=False):
    quality: ArrayLike | None
    confidence: float
    max_trials: int
    scoring: str
    random_state: int | np.random.RandomState | None


@documented(_SHARED)
def line(
    points: ArrayLike, *, threshold: float | None = None, **keywords: Unpack[_Keywords]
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
    return _flat(_Task(_table(points, "points", 2), 2, threshold, keywords))


@documented(_SHARED)
def plane(
    points: ArrayLike, *, threshold: float | None = None, **keywords: Unpack[_Keywords]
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
    return _flat(_Task(_table(points, "points", 3), 3, threshold, keywords))


@documented(_SHARED)
def circle(
    points: ArrayLike, *, threshold: float | None = None, **keywords: Unpack[_Keywords]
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
    task = _Task(_table(points, "points", 2), 3, threshold, keywords)
    run = task.solve(Circle(task.points.columns, new_system(4, task.size)))
    model = run.model[:3] * task.points.scale
    model[:2] += task.points.centre
    return task.result(run, model)


@documented(_SHARED)
def affine(
    src: ArrayLike, dst: ArrayLike, *, threshold: float | None = None, **keywords: Unpack[_Keywords]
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
    return _transform(_Task(_matches(src, dst), 3, threshold, keywords), 6)


@documented(_SHARED)
def homography(
    src: ArrayLike, dst: ArrayLike, *, threshold: float | None = None, **keywords: Unpack[_Keywords]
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
    return _transform(_Task(_matches(src, dst), 4, threshold, keywords), 9)


@documented(_SHARED)
def fundamental(
    src: ArrayLike, dst: ArrayLike, *, threshold: float | None = None, **keywords: Unpack[_Keywords]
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
    task = _Task(_matches(src, dst), 7, threshold, keywords)
    system = new_system(8, task.size)
    run = task.solve(Epipolar(task.points.columns, system, np.empty(WORK_SHAPE), np.empty(9)))
    return task.matrix(run, maps=False)


@documented(_SHARED)
def fit(
    model: Any, data: Any, *, threshold: float | None = None, **keywords: Unpack[_Keywords]
) -> Result:
    """Fit a model of your own.

    Parameters
    ----------
    model : object
        It has `sample_size`, the fewest points that fix a solution; `solve(sample)`, which gives
        the solution through some rows of `data`, or None, or a list of several; and
        `residuals(solution, data)`, which gives a number a row. It may have
        `refine(solution, data, weights)`, the weighted least-squares fit to some rows.
    data : array-like or tuple of array-like
        A row for each point, in each array.

    Returns
    -------
    Result
        Its `model` is what your `solve` or `refine` returned.

    Examples
    --------
    >>> class Level:
    ...     sample_size = 1
    ...     def solve(self, sample): return float(sample[0])
    ...     def residuals(self, level, data): return data - level
    >>> fit(Level(), [3, 3, 40, 3, -9], threshold=1, random_state=0).model
    3.0
    """
    size = getattr(model, "sample_size", None)
    if not (whole(1).accepts(size) and hasattr(model, "solve") and hasattr(model, "residuals")):
        raise TypeError("The model needs solve, residuals, and a sample_size of 1 or more.")
    arrays = [np.asarray(part) for part in (data if isinstance(data, tuple) else [data])]
    lengths = {len(array) if array.ndim else -1 for array in arrays}
    require(len(lengths) == 1 and -1 not in lengths, "data needs arrays with equally many rows.")
    if any(array.dtype.kind in "fc" and not np.isfinite(array).all() for array in arrays):
        raise ValueError("data holds NaN or infinity; leave those rows out.")

    def take(rows: Any) -> Any:
        return (
            tuple(array[rows] for array in arrays) if isinstance(data, tuple) else arrays[0][rows]
        )

    def solve(rows: np.ndarray) -> list[Any]:
        found = model.solve(take(rows))
        return [one for one in (found if isinstance(found, list) else [found]) if one is not None]

    def refine(solution: Any, rows: np.ndarray, weights: np.ndarray) -> Any:
        if not hasattr(model, "refine"):
            return None
        return model.refine(copy.deepcopy(solution), take(rows), weights / weights.max())

    n_points = len(arrays[0])
    options, ranking = _read(n_points, model.sample_size, threshold, keywords)
    problem = PythonProblem(
        n_points, solve, lambda one: model.residuals(one, take(slice(None))), refine
    )
    pool = np.arange(n_points) if ranking is None else ranking
    run = RansacRun(problem, int(model.sample_size), pool, options, is_ordered=ranking is not None)
    if threshold is None:
        complete_without_threshold(run, traits_of_python_problem(arrays), N_RESTARTS)
    else:
        run.complete(N_RESTARTS)
    if not run.has_model:
        return Result(None, np.zeros(n_points, bool), run.n_trials)
    found = Result(run.model[0], run.inliers(), run.n_trials)
    found.threshold = run.options.threshold
    return found


class _Task:
    """Checked input for a compiled problem."""

    def __init__(
        self, table: np.ndarray, sample_size: int, threshold: float | None, keywords: _Keywords
    ) -> None:
        self.size, self._sample_size = len(table), sample_size
        options, self._ranking = _read(self.size, sample_size, threshold, keywords)
        try:
            table = table.astype(np.float64, order="C")
        except TypeError:
            raise ValueError("A point has a missing coordinate; leave it out.") from None
        points = shuffle_and_normalize(table, options.rng)
        if points is None:
            row = np.isfinite(table).all(axis=1).argmin()
            raise ValueError(f"Point {row} has a coordinate that is NaN or infinite; leave it out.")
        self.points: NormalizedPoints = points
        self._threshold = threshold
        self._options = RansacOptions(options.threshold / points.scale, *options[1:])

    def solve(self, problem: Any) -> RansacRun:
        points = self.points
        ranking = None if self._ranking is None else points.places()[self._ranking]
        offset = max(map(abs, points.centre.tolist())) / points.scale
        return find_model(problem, self._sample_size, ranking, self._options, offset)

    def matrix(self, run: RansacRun, maps: bool) -> Result:
        model = run.model.copy()
        restore_matrix(model, self.points.centre, self.points.scale, maps)
        return self.result(run, model.reshape(3, 3))

    def result(self, run: RansacRun, model: np.ndarray) -> Result:
        # Lines and circles have two axes. Other models need more than a line in space, or in `dst`.
        n_axes = len(self.points.centre)
        axes = slice(2 if n_axes == 4 else 0, None)
        if not run.has_model or (
            n_axes > 2 and are_collinear(self.points.columns[axes], run.errors, run.limit)
        ):
            return Result(None, np.zeros(self.size, bool), run.n_trials)
        found = Result(model, run.inliers(self.points.order), run.n_trials)
        found.threshold = float(self._threshold or run.options.threshold * self.points.scale)
        return found


def _flat(task: _Task) -> Result:
    n_axes = len(task.points.centre)
    run = task.solve(Hyperplane(task.points.columns, new_system(n_axes + 1, task.size)))
    model = run.model[: n_axes + 1].copy()
    model[-1] = model[-1] * task.points.scale - model[:-1] @ task.points.centre
    return task.result(run, model * math.copysign(1, max(model[:-1], key=abs)))


def _transform(task: _Task, n_unknowns: int) -> Result:
    run = task.solve(Transform(task.points.columns, new_system(n_unknowns, 2 * task.size)))
    return task.matrix(run, maps=True)


def _table(points: ArrayLike, name: str, width: int) -> np.ndarray:
    table = np.asarray(points)
    if table.shape[1:] not in ((width,), (1, width)) and table.shape != (0,):
        raise ValueError(f"{name} must have the shape (n, {width}), but has {table.shape}.")
    if table.dtype.kind not in "fiuO" or (table is not points and np.ma.is_masked(points)):
        raise ValueError(f"{name} must hold real numbers, none of them masked.")
    return table if table.ndim == 2 else table.reshape(-1, width)


def _matches(src: ArrayLike, dst: ArrayLike) -> np.ndarray:
    first, second = _table(src, "src", 2), _table(dst, "dst", 2)
    if len(first) != len(second):
        raise ValueError(f"src has {len(first)} points and dst {len(second)}; they must pair up.")
    return np.concatenate((first, second), axis=1)


def _read(
    n_points: int, sample_size: int, threshold: float | None, keywords: _Keywords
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
    try:
        quality = np.asarray(keywords["quality"], np.float64)
    except TypeError:  # such as pandas' NA
        quality = np.array(np.nan)
    if quality.shape != (n_points,) or np.isnan(quality).any():
        raise ValueError(f"quality must be {n_points} numbers, one a point, and none of them NaN.")
    return options, np.argsort(-quality, kind="stable")
