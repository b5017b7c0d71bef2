"""Finding, and where possible repairing, models whose inliers do not determine them."""

import numpy as np

from ..._runtime.kernels import inline, kernel
from .problems.least_squares import new_system
from .problems.linear import Linear
from .problems.transforms import Transform
from .problems.vec3 import Vec3, cross, dot, minus, plus, point3, scaled
from .runs import RansacRun
from .scoring import SCORE_FUNCTIONS
from .thresholds.search import ResidualTraits

_COLLINEAR = 4.0  # the most variance about a line, in variances of the noise

_N_LINES = 16
_BESIDE_A_LINE = 25.0  # a squared distance, in variances of the noise

_N_MIRRORED, _MIRROR_TRIALS = 256, 50  # enough points and samples, if half of the matches are right
_FAR_MORE, _FAR_CLOSER = 1.7, 25.0  # ratios of inliers, and of their squared errors
_ROUGH = 0.005  # a residual, in the points' spread or in focal lengths

_PLANE_TRIALS, PARALLAX_TRIALS = 30, 500
_PLANE_THRESHOLDS = 3.0  # a transfer error holds the noise of two images, along two axes

_N_EXAMINED = 24  # inliers; the points are shuffled, so the first are a fair sample
_FEWEST_AT_A_SPOT = 4
_SPOT = 16.0  # its squared radius, in the inliers' mean squared errors
_APART = 25.0  # in squared radii of a spot
_APART_OF_ALL = 0.15  # and of the mean squared distance, since the pictures' units may differ

_ROUNDING = 1e-6  # generous, as centring a column far from 0 loses digits


@kernel
def are_collinear(points: np.ndarray, errors: np.ndarray, limit: float) -> bool:
    """Whether the inliers among (2 or 3, n) points lie on one line, but for their noise."""
    count, noise = 0, 0.0
    zero: Vec3 = 0.0, 0.0, 0.0
    centre = x = y = z = zero  # x, y and z become the rows of the scatter matrix
    for point in range(len(errors)):
        if errors[point] <= limit:
            count, noise = count + 1, noise + errors[point]
            centre = plus(centre, point3(points, point))
    centre = scaled(centre, 1 / count)
    for point in range(len(errors)):
        if errors[point] <= limit:
            step = minus(point3(points, point), centre)
            x, y = plus(x, scaled(step, step[0])), plus(y, scaled(step, step[1]))
            z = plus(z, scaled(step, step[2]))
    # The products of pairs of eigenvalues, over their sum, are the lesser ones if one stands out.
    pairs = cross(x, y)[2] + cross(y, z)[0] + cross(z, x)[1]
    return pairs < _COLLINEAR * noise * (x[0] + y[1] + z[2])


@kernel
def count_off_line(points: np.ndarray, rows: np.ndarray, noise: float) -> int:
    """The fewest of some (2 or 3, n) points that a line through two of them leaves out."""
    fewest, half = len(rows), len(rows) // 2
    for line in range(min(_N_LINES, half)):
        start = point3(points, rows[line])
        along, count = minus(point3(points, rows[half + line]), start), 0
        for point in rows:
            across = cross(along, minus(point3(points, point), start))
            count += not dot(across, across) < _BESIDE_A_LINE * noise * dot(along, along)
        fewest = min(fewest, count)
    return fewest


def fits_a_mirror(run: RansacRun) -> bool:
    """Whether one side of the matches is mirrored. A rotation fits a slice, or many roughly."""
    errors = run.errors[run.inliers()]
    share = len(errors) / len(run.errors)
    if share >= 0.5 and errors.mean() < _ROUGH**2:
        return False
    points = run.problem.points[:, :_N_MIRRORED].copy()
    points[0] *= -1
    problem, pool = run.problem._replace(points=points), np.arange(points.shape[1])
    options = run.options._replace(max_trials=_MIRROR_TRIALS)
    rival = RansacRun(problem, run.sample_size, pool, options, optimizes_locally=False).complete(0)
    if not rival.has_model or len(others := rival.errors[rival.inliers()]) <= 3 * run.sample_size:
        return False
    ratio = len(others) / len(pool) / share
    return ratio > _FAR_MORE or (ratio > 1 and _FAR_CLOSER * np.median(others) < np.median(errors))


def try_plane_and_parallax(run: RansacRun, n_restarts: int) -> None:
    """DEGENSAC (Chum, Werner and Matas): improve a finished run by plane and parallax.

    Points of one plane fit a whole family of fundamental matrices, so a wrong one can have most of
    the support. The dominant plane's homography and two points off it give the right one.
    """
    plane = dominant_plane(run)
    if plane is None or len(off := np.flatnonzero(~plane.inliers())) < 2:
        return
    for_parallax = run.options._replace(max_trials=min(run.options.max_trials, PARALLAX_TRIALS))
    rival = RansacRun(run.problem._replace(plane=plane.model), 2, off, for_parallax)
    if rival.complete(n_restarts).score > run.score:
        run.adopt(rival.model)


def dominant_plane(run: RansacRun) -> RansacRun | None:
    """A finished search for a homography, if one holds half of the inliers of two views."""
    points, options, inliers = run.problem.points, run.options, np.flatnonzero(run.inliers())
    if len(inliers) <= run.sample_size:
        return None
    for_plane = options._replace(
        threshold=_PLANE_THRESHOLDS * options.threshold,
        score_function=SCORE_FUNCTIONS["truncated"],
        max_trials=_PLANE_TRIALS,
    )
    plane = RansacRun(Transform(points, new_system(9, 2 * len(run.errors))), 4, inliers, for_plane)
    if not plane.complete(0).has_model:
        return None
    return plane if 2 * np.count_nonzero(plane.inliers()[inliers]) >= len(inliers) else None


def many_to_one_matches(run: RansacRun, traits: ResidualTraits) -> np.ndarray | None:
    """Mark the matches at a spot where a third of the inliers end, though they begin far apart.

    That happens when one feature is the nearest to many others. A map that takes everything to the
    spot fits them all, and so does a fundamental matrix whose epipole is there. For that, the spot
    may be in either picture.
    """
    points, rows = run.problem.points, np.empty(_N_EXAMINED, np.int64)
    src, dst = points[: traits.n_src], points[traits.n_src : traits.n_rows]
    for ends, starts in [(src, dst), (dst, src)][traits.n_axes > 1 :]:
        centre, square = _find_spot(ends, starts, run.errors, run.limit, rows)
        if centre >= 0:
            with np.errstate(over="ignore"):
                return np.square(ends - ends[:, [centre]]).sum(axis=0) <= 4 * square
    return None


@kernel
def _find_spot(
    ends: np.ndarray, starts: np.ndarray, errors: np.ndarray, limit: float, rows: np.ndarray
) -> tuple[int, float]:
    """A match that ends at the spot or else -1, and the spot's squared radius."""
    count, total = 0, 0.0
    for point in range(len(errors)):
        if errors[point] <= limit:
            rows[count] = point
            count, total = count + 1, total + errors[point]
            if count == len(rows):
                break
    square = _SPOT * total / max(count, 1) + 1e-20
    for centre in rows[:count]:
        n_there, spread = 1, 0.0
        for other in rows[:count]:
            spread += _squared_distance(starts, centre, other)
        apart = max(_APART * square, _APART_OF_ALL * spread / count)
        for other in rows[:count]:
            if _squared_distance(ends, centre, other) <= square:
                n_there += _squared_distance(starts, centre, other) > apart
        if n_there >= max(_FEWEST_AT_A_SPOT, count / 3):
            return centre, square
    return -1, 0.0


@inline
def _squared_distance(points: np.ndarray, one: int, other: int) -> float:
    step = minus(point3(points, one), point3(points, other))
    return dot(step, step)


def repair_rare_columns(run: RansacRun, fitted: np.ndarray) -> bool:
    """Repair slopes that rest on few points, such as a rare flag's; True if the score rises.

    Few samples hold a point with the flag. The slope then stays undetermined, or fits one outlier,
    and the flag's other points all end as outliers. `fitted` marks the points of the last refit.
    """
    columns, triangle, _ = run.problem.system
    rows, squares = np.flatnonzero(fitted), triangle.diagonal()[:-1]
    if len(rows) <= 2 * len(squares) or not np.isfinite(squares).all():
        return False
    shares = np.divide(1, squares, out=np.zeros(len(squares)), where=squares > 1e-300)
    leverages = shares @ np.square(columns[:-1, : len(rows)])
    fit_themselves = rows[leverages > 1 - _ROUNDING]
    if shares.all() and not len(fit_themselves):
        return False
    model, score, system = run.model.copy(), run.score, triangle.copy()
    run.errors[fit_themselves] = np.inf
    run.rescore(refits=True)
    _set_open_slopes(run.problem, run.model)
    run.rescore()
    if run.score > score * (1 + _ROUNDING):
        return True
    run.model[:], triangle[:] = model, system
    run.rescore()
    return False


def _set_open_slopes(problem: Linear, model: np.ndarray) -> None:
    """Move to the median point along each direction that changes no residual of the last fit."""
    triangle, points = problem.system.triangle[:-1, :-1], problem.points
    if not np.isfinite(np.triu(triangle)).all():
        return
    inverse = np.linalg.inv(np.triu(triangle, 1) + np.eye(len(triangle)))
    n_columns = len(points) - 1
    for shift, *slopes in inverse.T[triangle.diagonal() == 0]:
        moves = slopes @ points[:-1] + shift
        moved = abs(moves) > _ROUNDING * (1 + np.abs(slopes) @ abs(points[:-1]))
        if moved.any():
            misses = points[-1, moved] - model[:n_columns] @ points[:-1, moved] - model[n_columns]
            step = np.sort(misses / moves[moved])[len(misses) // 2]
            model[: n_columns + 1] += step * np.array([*slopes, shift])
