"""RANSAC without a given threshold, which is estimated from the noise of the model's inliers.

An a contrario scan gives a first model and a rough threshold. LO-RANSAC goes on from there, and
after each stage the threshold is estimated again.
The constants that are shares of `extent` were tuned on real matches.
"""

import math
from typing import NamedTuple

import numpy as np

from ..runs import RansacRun
from .a_contrario import ThresholdScan, scan_trials
from .noise import SortedResiduals

_FIRST_TRIALS = 64
# Median residuals, as shares of the extent. Up to the first, a model is plainly right. Up to the
# second, the points may be a layer with a model inside it, such as the ground in a street scan.
_THIN, _LAYER = 0.01, 0.06
_SHARE_IN_A_LAYER, _SHARE_IN_CLUTTER = 0.25, 0.05  # the least inliers that a scan looks for
_MOST_TRIALS_IN_A_LAYER = 500
_FEWEST_TO_REFUSE = 12  # points beyond a sample; fewer cannot show that they have no structure
_ROUNDING = 1e-10
_FEW_POINTS = 4.0
_WIDEST = 3.0  # times the scan's threshold; dense clutter would widen an estimate without end
_SHARP = 0.005  # of the extent, for each axis of a residual: too little to let much clutter in
_HEAVY_TAILS = 2.0  # real noise has them, so a sharp threshold can afford to be this much wider
_NARROWER = 3.0  # any other is narrowed for the search, as a wrong model can look like wide noise
_SETTLED = 1.25  # a threshold that would change by less than this factor stays
_MOST_ROUNDS = 6


class ResidualTraits(NamedTuple):
    """What is known of a problem's residuals before any model is fitted."""

    n_axes: int  # 2 or 3 for a distance between points, 1 for a distance from a curve or a surface
    shapeless: float  # points without structure leave a median above this share of the extent
    n_src: int = 0  # the rows of a match's first point; 0 if the points are not matches
    n_rows: int = 0  # the rows that hold coordinates
    extent: float = 0.0  # the interquartile range of the points; 0 if residuals have other units
    least: float = _ROUNDING  # rounding errors stay below this
    is_counted: np.ndarray = np.empty(0)  # for each of the first points: 1, or 0 for a repeat

    @property
    def measured(self) -> slice:
        """The rows in whose units the residuals are."""
        return slice(self.n_src if self.n_axes > 1 else 0, self.n_rows)

    def of(self, points: np.ndarray, offset: float) -> "ResidualTraits":
        """For (axes, points) coordinates, which lay `offset` from the origin before centring."""
        is_counted = first_of_each(points[: self.n_rows])
        extent = extent_of(points[self.measured].compress(is_counted, axis=1))
        least = max(_ROUNDING * (extent or 1.0), 1e-14 * offset)
        return ResidualTraits(*self[:4], extent, least, is_counted)


def extent_of(points: np.ndarray) -> float:
    """The widest interquartile range of (axes, points) coordinates."""
    ranked, quarter = np.sort(points), points.shape[1] // 4
    return max((ranked[:, -1 - quarter] - ranked[:, quarter]).tolist())


def traits_of_python_problem(arrays: list[np.ndarray]) -> ResidualTraits:
    """For a model written in Python, whose residuals are in units of its own."""
    is_counted, least = np.ones(len(arrays[0]), np.int64), 0.0
    if (columns := numeric_columns(arrays)).size:
        if all(array.dtype.kind in "fiub" for array in arrays):
            is_counted = first_of_each(columns)
        sizes = np.sort(np.abs(columns))[:, 3 * columns.shape[1] // 4]
        least = _ROUNDING * min(sizes[sizes > 0], default=0.0)
    return ResidualTraits(1, math.inf, 0, 0, 0.0, max(float(least), 1e-150), is_counted)


def numeric_columns(arrays: list[np.ndarray]) -> np.ndarray:
    """The numbers in arrays of a row for each point, as (axes, points)."""
    numbers = [array for array in arrays if array.dtype.kind in "fiub"]
    tables = [array.reshape(len(array), math.prod(array.shape[1:])) for array in numbers]
    return np.hstack([np.empty((len(arrays[0]), 0)), *tables]).T.astype(np.float64)


def complete_without_threshold(
    run: RansacRun, traits: ResidualTraits, n_restarts: int
) -> RansacRun:
    """As `RansacRun.complete`. The run has no model if the points show no structure."""
    widest = _scan_thresholds(run, traits)
    if not run.has_model:
        return run
    first, counted = run.options.threshold, traits.is_counted.nonzero()[0]
    sharp = max(_SHARP * traits.n_axes * traits.extent, traits.least)

    def estimate() -> tuple[float, float]:
        """The thresholds to search with, and to end with."""
        errors = run.errors[counted]
        ranked = SortedResiduals(errors, None, run.sample_size, traits.n_axes, _FEW_POINTS)
        noise = ranked.threshold(min(run.options.threshold, first))
        noise = max(min(noise, widest), traits.least)
        generous = min(_HEAVY_TAILS * noise, sharp)
        return max(noise / _NARROWER, generous), max(noise, generous)

    run.polish(0)
    narrow, final = estimate()
    for _ in range(_MOST_ROUNDS):
        run.change_threshold(narrow)
        run.complete(n_restarts)
        narrow, final = estimate()
        if 1 / _SETTLED < narrow / run.options.threshold < _SETTLED:
            break
    if not 1 <= run.options.threshold / final < _SETTLED:
        run.change_threshold(final)
        run.polish(0)
    return run


def _scan_thresholds(run: RansacRun, traits: ResidualTraits) -> float:
    """Give the run a first model and threshold, if any; return the widest that could suit it."""
    n_axes, shapeless, n_src, _, extent, least, is_counted = traits
    scan, last = ThresholdScan.blank(least, is_counted, run.models), _FIRST_TRIALS
    settings = run.sample_size, n_axes, _LAYER * extent
    while True:
        run.run_until(last, scan_trials, scan)
        half, narrow, is_significant = scan.best_bins(run.n_trials, *settings)
        if not is_significant and scan.threshold(half) > _THIN * n_axes * extent:
            for bin_ in half, narrow:  # the model of a minimal sample can hide a faint structure
                if bin_ >= 0:
                    run.start_from(scan.models[bin_], scan.threshold(bin_))
                    run.polish(0)
                    scan.record(run.errors, run.model)
            half, narrow, is_significant = scan.best_bins(run.n_trials, *settings)
        median = scan.threshold(half)
        is_in_clutter = half < 0 or median > _LAYER * extent > 0
        if is_significant:
            run.start_from(scan.models[narrow], scan.threshold(narrow))
            return _WIDEST * scan.threshold(narrow) if is_in_clutter else math.inf
        if half == 0 or (n_src and median < _THIN * n_axes * extent):
            break
        needed = min(run.trials_for(_SHARE_IN_A_LAYER), _MOST_TRIALS_IN_A_LAYER)
        if is_in_clutter:
            needed = run.trials_for(_SHARE_IN_CLUTTER)
        if run.n_trials >= needed:
            break
        last = min(2 * last, needed)
    is_shapeless = half > 0 and median > shapeless * extent > 0
    if half < 0 or (is_shapeless and scan.n_points >= run.sample_size + _FEWEST_TO_REFUSE):
        run.drop_model()
    else:
        run.start_from(scan.models[half], median)
    return math.inf


def first_of_each(points: np.ndarray) -> np.ndarray:
    """1 for one of each set of equal points, and 0 for its repeats, which say nothing of noise."""
    keys = np.einsum("a,ap", [math.log(4.5 + axis) for axis in range(len(points))], points)
    order = keys.argsort()
    keys, is_first = keys[order], np.ones(len(keys), np.int64)
    is_first[order[1:]] = keys[1:] != keys[:-1]
    return is_first
