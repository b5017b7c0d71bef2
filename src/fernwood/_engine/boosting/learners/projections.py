"""Projection pursuit: histograms along a direction of most divergence or mutual information."""

from typing import NamedTuple

import numpy as np

from ...._runtime.threads import checkpoint
from ..inputs import Inputs
from ..partitions import WeakFit
from ..targets import NEGATIVE, POSITIVE, WeightedTargets, dot
from .criteria import SplitCriterion, total_gain
from .shapes import SIGNED, ShapePartition, Shapes, uniform_histogram

_REACH = 2.5  # deviations from the mean that a histogram covers
_MOST_AXES_TRIED = 100
_AXES_BLENDED = 8
_BLENDS = (-1.0, -0.4, 0.4, 1.0)

_GRID = np.linspace(-6, 6, 97)
_BANDWIDTH = 0.4
# Two points' Gaussian kernels overlap by a Gaussian of twice the variance.
_OVERLAP = np.exp(-np.square(_GRID - _GRID[:, None]) / (4 * _BANDWIDTH**2))
_ASCENT_STEPS = 8


class PursuitLearner(NamedTuple):
    """KLBoost's greedy search: ranks directions by the criterion, and mixes in the best in turn."""

    inputs: Inputs
    criterion: int
    n_bins: int

    def fit(self, targets: WeightedTargets, random: np.random.Generator) -> WeakFit:
        points = self.inputs.coordinates
        criterion = SplitCriterion.of(self.criterion, targets.pairs)
        sums, pairs = np.empty((self.n_bins, 2)), targets.pairs.ravel()

        def score(along: np.ndarray) -> float:
            checkpoint()
            mean, deviation = _spread(along, targets.weights)
            reach = _REACH * deviation
            uniform_histogram(along, mean - reach, mean + reach, pairs, sums)
            return round(total_gain(criterion, sums), 10)  # so that rounding errors still tie

        axes = np.sort(random.permutation(len(points))[:_MOST_AXES_TRIED])
        pool = [(_between_means(points, targets), None), *((None, axis) for axis in axes)]
        responses = [points[axis] if one is None else _project(one, points) for one, axis in pool]
        best_score, direction, along = -1.0, np.zeros(len(points)), np.zeros(points.shape[1])
        for index in np.argsort([-score(one) for one in responses], kind="stable")[:_AXES_BLENDED]:
            blended = [along + share * responses[index] for share in _BLENDS]
            scores = [score(one) for one in blended]
            if max(scores) > best_score:
                choice, (vector, axis) = int(np.argmax(scores)), pool[index]
                best_score, along = scores[choice], blended[choice]
                direction += _BLENDS[choice] * (_unit(axis, points) if vector is None else vector)
        return _histogram(self.inputs, direction, targets, self.n_bins)


class InfomaxLearner(NamedTuple):
    """Gradient ascent on quadratic mutual information, from the best of a few directions."""

    inputs: Inputs
    n_bins: int

    def fit(self, targets: WeightedTargets, random: np.random.Generator) -> WeakFit:
        points, masses = self.inputs.coordinates, _signed_masses(targets)

        def measure(direction: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            checkpoint()
            along = _project(direction, points)
            mean, deviation = _spread(along, targets.weights)
            along = (along - mean) / deviation
            value, slopes = quadratic_information(along, masses)
            # Moving or stretching the projection changes nothing, since it is standardised.
            slopes -= targets.weights * (slopes.sum() + along * dot(slopes, along))
            return value, direction / deviation, slopes

        starts = [_between_means(points, targets), random.normal(size=len(points))]
        starts += [_unit(axis, points) for axis in random.permutation(len(points))[:4]]
        best, pace = max(map(measure, starts), key=lambda found: round(found[0], 12)), 0.5
        for _ in range(_ASCENT_STEPS):
            gradient = np.einsum("ar,r", points, best[2])
            if (length := np.sqrt(dot(gradient, gradient))) < 1e-9:
                break
            tried = measure(best[1] + pace / length * gradient)
            best, pace = (tried, pace) if tried[0] > best[0] + 1e-12 else (best, pace / 2)
        return _histogram(self.inputs, best[1], targets, self.n_bins)


def quadratic_information(along: np.ndarray, masses: np.ndarray) -> tuple[float, np.ndarray]:
    """The integral of `(p(z, y) - p(z) p(y))²`, up to a factor; and its slope at each point.

    Points are shared between the two nearest nodes of a grid, so the cost is linear in the rows.
    """
    spacing = _GRID[1] - _GRID[0]
    places = np.clip((along - _GRID[0]) / spacing, 0, len(_GRID) - 1.000001)
    nodes = places.astype(int)
    upper = masses * (places - nodes)
    density = np.bincount(nodes, masses - upper, len(_GRID))
    density += np.bincount(nodes + 1, upper, len(_GRID))
    smoothed = np.einsum("ij,j", _OVERLAP, density)
    return dot(density, smoothed), 2 * masses * (np.diff(smoothed) / spacing)[nodes]


def _signed_masses(targets: WeightedTargets) -> np.ndarray:
    """What each row adds to `p(z, positive) - p(z) p(positive)`."""
    negative, positive = targets.pairs[:, NEGATIVE], targets.pairs[:, POSITIVE]
    return positive * negative.sum() - negative * positive.sum()


def _between_means(points: np.ndarray, targets: WeightedTargets) -> np.ndarray:
    direction = np.einsum("ar,r", points, _signed_masses(targets)).round(12)
    return direction / _spread(_project(direction, points), targets.weights)[1]


def _unit(axis: int, points: np.ndarray) -> np.ndarray:
    return 1.0 * (np.arange(len(points)) == axis)


def _line(direction: np.ndarray) -> Shapes:
    axes = np.flatnonzero(direction)
    return Shapes(axes[None], np.zeros((1, len(axes))), direction[axes][None, None], SIGNED)


def _project(direction: np.ndarray, points: np.ndarray) -> np.ndarray:
    return _line(direction).responses(points)


def _spread(along: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    mean = dot(weights, along)
    return mean, max(np.einsum("i,i,i", weights, along, along) - mean**2, 1e-12) ** 0.5


def _histogram(
    inputs: Inputs, direction: np.ndarray, targets: WeightedTargets, n_bins: int
) -> WeakFit:
    along = _project(direction, inputs.coordinates)
    mean, deviation = _spread(along, targets.weights)
    edges = mean + deviation * np.linspace(-_REACH, _REACH, n_bins + 1)[1:-1]
    return WeakFit(ShapePartition(_line(direction), edges), np.searchsorted(edges, along))
