"""Classifying a scene's corners, and scoring each match by the others that agree with it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel
from ..._runtime.threads import run_all
from ..._runtime.vectors import load, repeat, select, sum_lanes
from ..ferns.counts import LikelihoodTables
from .corners import find_corners, shares_of_levels
from .pixel_tests import PixelTests
from .pyramid import LEVEL_RATIO, pyramid

_LANES = 8
_MOST_LEVELS = 10
_SLACK = 0.55  # how far off a neighbour may be, as a share of its distance
_NEAREST = 8.0  # nearer keypoints are one corner at two levels, and say nothing of each other


class Keypoints(NamedTuple):
    points: np.ndarray  # (x, y) in the full image
    angles: np.ndarray
    levels: np.ndarray

    @classmethod
    def at_level(cls, points: np.ndarray, angles: np.ndarray, level: int) -> "Keypoints":
        return cls(points, angles, np.full(len(points), level))

    @classmethod
    def joined(cls, parts: Sequence["Keypoints"]) -> "Keypoints":
        none = cls.at_level(np.empty((0, 2)), np.empty(0), 0)
        return cls(*map(np.concatenate, zip(none, *parts, strict=True)))

    def take(self, chosen: np.ndarray) -> "Keypoints":
        return Keypoints(*(array[chosen] for array in self))


class Matches(NamedTuple):
    target: Keypoints
    scene: Keypoints
    margins: np.ndarray  # of log-likelihood, over the next best keypoint

    def take(self, chosen: np.ndarray) -> "Matches":
        return Matches(self.target.take(chosen), self.scene.take(chosen), self.margins[chosen])

    def similarities(self) -> np.ndarray:
        """The zoom and the turn that each match implies, as a complex factor."""
        zooms = LEVEL_RATIO ** (self.scene.levels - self.target.levels)
        return zooms * np.exp(1j * (self.scene.angles - self.target.angles))

    def support(self) -> np.ndarray:
        """For each match, how many others lie about where its zoom and turn would put them."""
        factors, counts = self.similarities(), np.empty(len(self.margins), np.int32)
        rows = np.full((6, len(counts) + _LANES), np.nan, np.float32)  # NaN agrees with nothing
        rows[:, :-_LANES] = *self.target.points.T, *self.scene.points.T, factors.real, factors.imag
        _count_support(rows, counts)
        return counts


def match_corners(
    grey: np.ndarray,
    n_corners: int,
    keypoints: Keypoints,
    tests: PixelTests,
    tables: LikelihoodTables,
    n_threads: int,
) -> Matches:
    """For each keypoint, the scene's corner that is classified as it by the widest margin."""
    levels = pyramid(grey, _MOST_LEVELS)
    shares = shares_of_levels(n_corners, len(levels))
    if not levels:
        return Matches(Keypoints.joined([]), Keypoints.joined([]), np.empty(0))

    def of_level(index: int) -> tuple[Keypoints, np.ndarray, np.ndarray]:
        level = levels[index]
        corners = find_corners(level.pixels, shares[index])
        leaves, angles = tests.apply(level.pixels, corners)
        return Keypoints.at_level(level.to_image(corners), angles, index), *tables.leaders(leaves)

    corners, *named = zip(*run_all(of_level, range(len(levels)), n_threads), strict=True)
    classes, margins = map(np.concatenate, named)
    clearest_first = np.argsort(-margins, kind="stable")
    kept = clearest_first[np.unique(classes[clearest_first], return_index=True)[1]]
    in_scene = Keypoints.joined(corners).take(kept)
    return Matches(keypoints.take(classes[kept]), in_scene, margins[kept])


@kernel
def _count_support(rows: np.ndarray, counts: np.ndarray) -> None:
    """`rows` is (6, matches + 8): x and y in the target and the scene, and the similarity."""
    for one in range(len(counts)):
        a, b = rows[4, one], rows[5, one]
        allowed, total = _SLACK**2 * _square(a, b), repeat(np.float32(0), _LANES)
        for others in range(0, len(counts), _LANES):
            x, y = _gaps(rows[0], one, others), _gaps(rows[1], one, others)
            u, v = _gaps(rows[2], one, others), _gaps(rows[3], one, others)
            agrees = (
                (_square(u - x * a + y * b, v - x * b - y * a) < _square(x, y) * allowed)
                & (_square(_gaps(rows[4], one, others), _gaps(rows[5], one, others)) < allowed)
                & (_square(x, y) > _NEAREST**2)
            )
            total = total + select(agrees, np.float32(1), 0)
        counts[one] = sum_lanes(total)


@inline
def _gaps(row: np.ndarray, one: int, others: int) -> Any:
    return load(row, others, _LANES) - row[one]


@inline
def _square(x: Any, y: Any) -> Any:
    return x * x + y * y
