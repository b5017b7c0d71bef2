"""Choosing a target's most repeatable keypoints, and training ferns to tell them apart.

Both learn from synthetic views of the target: random affine warps, with noise.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

from ..._runtime.kernels import kernel
from ..._runtime.threads import run_all
from ..ferns.counts import NO_COUNTS, Counts, LikelihoodTables, add_counts
from ..imaging.affine import AffineSource
from ..imaging.warp import mapped, outline_of
from .corners import find_corners, highest_peaks, shares_of_levels
from .matching import Keypoints
from .pixel_tests import PixelTests, directions_at
from .pyramid import LEVEL_RATIO, PATCH, Level, pyramid

MOST_LEVELS = 6
N_TRIAL_VIEWS = 120
_VOTE_SPREAD = 1.5
_LEAST_STABILITY = 0.1  # about the share of views in which a keypoint must be found
_JITTER = 1.0  # how far from its true place a corner is found, in pixels of its level
_PRIOR = 0.3
_VIEWS_PER_BATCH = 200
_MOST_TILT = 3.0  # one axis over the other: a view from 70 degrees
_MOST_ZOOM = 1.25  # a little more than half the way to the next level
_MOST_NOISE = 16.0  # grey levels either way
_NOISE_LENGTH = 8191


@dataclass
class KeypointTrainer:
    grey: np.ndarray
    random: np.random.Generator  # each view gets a child, so threads do not change the result
    n_threads: int
    count_view: Callable[[], None]

    def __post_init__(self) -> None:
        self.source = AffineSource.of(self.grey)

    def stable_keypoints(self, count: int) -> Keypoints:
        """The corners that most views show at the same place and with the same direction."""
        levels = pyramid(self.grey, MOST_LEVELS)
        shares = shares_of_levels(count, len(levels))
        views = self._of_views(N_TRIAL_VIEWS, partial(self._corners_of_view, 2 * shares))
        chosen = Keypoints.joined([])
        for index, level in reversed(list(enumerate(levels))):
            room = shares[index:].sum() - len(chosen.points)  # with what coarser levels left over
            seen = Keypoints.joined([view[index] for view in views if index < len(view)])
            chosen = Keypoints.joined([_most_seen(seen, level, index, room), chosen])
        return chosen

    def _of_views(self, count: int, work: Callable[[np.random.Generator], Any]) -> list[Any]:
        return run_all(work, self.random.spawn(count), self.n_threads)

    def _corners_of_view(self, shares: np.ndarray, random: np.random.Generator) -> list[Keypoints]:
        height, width = self.grey.shape
        view, matrix = random_view(self.source, outline_of((width, height)), np.zeros(4), random)
        found = []
        for index, level in enumerate(pyramid(view, len(shares))):
            corners = find_corners(level.pixels, shares[index])
            points = mapped(np.linalg.inv(matrix), level.to_image(corners))
            found.append(Keypoints.at_level(points, directions_at(level.pixels, corners), index))
        self.count_view()
        return found

    def tables(self, keypoints: Keypoints, tests: PixelTests, n_views: int) -> LikelihoodTables:
        n_ferns, n_tests = tests.pairs.shape[:2]
        shape = 2**n_tests, len(keypoints.points)
        counts = [NO_COUNTS] * n_ferns
        for first in range(0, n_views, _VIEWS_PER_BATCH):
            count = min(_VIEWS_PER_BATCH, n_views - first)
            views = self._of_views(count, partial(self._leaves_of_view, keypoints, tests))
            counts = self._counted(counts, np.hstack(views), shape)
        class_weights = np.full(shape[1], n_views)
        return LikelihoodTables.of(counts, shape[0], class_weights, _PRIOR, self.n_threads)

    def _counted(
        self, before: list[Counts], leaves: np.ndarray, shape: tuple[int, int]
    ) -> list[Counts]:
        labels, weights = np.arange(leaves.shape[1]) % shape[1], np.ones(leaves.shape[1])
        return run_all(
            lambda fern: add_counts(before[fern], leaves[fern], labels, weights, shape),
            range(len(before)),
            self.n_threads,
        )

    def _leaves_of_view(
        self, keypoints: Keypoints, tests: PixelTests, random: np.random.Generator
    ) -> np.ndarray:
        margins = (PATCH // 2 + 3) * LEVEL_RATIO**keypoints.levels
        view, matrix = random_view(self.source, keypoints.points, margins, random)
        points, leaves = mapped(matrix, keypoints.points), []
        for index, level in enumerate(pyramid(view, keypoints.levels.max() + 1)):
            places = level.from_image(points[keypoints.levels == index])
            leaves.append(tests.apply(level.pixels, random.normal(places, _JITTER))[0])
        self.count_view()
        return np.hstack(leaves)


def _most_seen(seen: Keypoints, level: Level, index: int, count: int) -> Keypoints:
    """Each sighting votes with a unit vector, so those of different directions cancel."""
    places = np.rint(level.from_image(seen.points)).astype(int)
    is_inside = ((places >= 0) & (places < level.pixels.shape[::-1])).all(axis=1)
    votes = np.zeros(level.pixels.shape, np.complex64)
    np.add.at(votes, tuple(places[is_inside].T[::-1]), np.exp(1j * seen.angles[is_inside]))
    votes = gaussian_filter(votes, _VOTE_SPREAD) * (2 * np.pi * _VOTE_SPREAD**2 / N_TRIAL_VIEWS)
    peaks = highest_peaks(np.abs(votes).astype(np.float32), count, _LEAST_STABILITY)
    angles = np.angle(votes[tuple(np.rint(peaks).astype(int).T[::-1])]).astype(float)
    return Keypoints.at_level(level.to_image(peaks), angles, index)


def _random_stretch(random: np.random.Generator) -> np.ndarray:
    """The 2x2 matrix R(-phi) diag(a, b) R(phi). It needs no turn, since the tests make that."""
    phi, tilt = random.uniform(0, np.pi), _MOST_TILT ** random.random()
    zoom = _MOST_ZOOM ** random.uniform(-1, 1)
    turn = np.array([[np.cos(phi), -np.sin(phi)], [np.sin(phi), np.cos(phi)]])
    return zoom * turn.T @ np.diag([tilt**0.5, tilt**-0.5]) @ turn


def random_view(
    target: AffineSource, points: np.ndarray, margins: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A view that just holds each point with its margin, and the 3x3 matrix that leads to it."""
    matrix = np.eye(3)
    matrix[:2, :2] = _random_stretch(random)
    moved = mapped(matrix, points)
    matrix[:2, 2] = random.random(2) - (moved - margins[:, None]).min(axis=0)
    width, height = np.ceil((moved + margins[:, None]).max(axis=0) + matrix[:2, 2]).astype(int)
    view = target.view(np.linalg.inv(matrix), (width, height))
    noise = random.uniform(-1, 1, _NOISE_LENGTH) * random.uniform(0, _MOST_NOISE)
    _add_noise(view.ravel(), np.rint(noise).astype(np.int16))
    return view, matrix


@kernel
def _add_noise(pixels: np.ndarray, noise: np.ndarray) -> None:
    """The noise repeats, which is much quicker than drawing it for every pixel."""
    for start in range(0, len(pixels), len(noise)):
        part = pixels[start : start + len(noise)]
        for index in range(len(part)):
            part[index] = min(max(np.int16(part[index] + noise[index]), np.int16(0)), np.int16(255))
