"""Choosing a target's most repeatable keypoints, and training ferns to tell them apart."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter

from ..._runtime.threads import run_all
from ..ferns.counts import NO_COUNTS, Counts, LikelihoodTables, add_counts
from ..imaging.affine import AffineSource
from ..imaging.warp import mapped, outline_of
from .corners import find_corners, highest_peaks, shares_of_levels
from .matching import Keypoints
from .pixel_tests import PixelTests, directions_at
from .pyramid import LEVEL_RATIO, PATCH, Level, pyramid
from .views import random_view

MOST_LEVELS = 6
N_TRIAL_VIEWS = 120
_VOTE_SPREAD = 1.5
_LEAST_STABILITY = 0.1  # about the share of views in which a keypoint must be found
_JITTER = 1.0  # how far from its true place a corner is found, in pixels of its level
_PRIOR = 0.3
_VIEWS_A_BATCH = 200


class KeypointTrainer:
    def __init__(
        self,
        grey: np.ndarray,
        random: np.random.Generator,
        n_threads: int,
        count_view: Callable[[], None],
    ) -> None:
        self.grey, self.source = grey, AffineSource.of(grey)
        self.random = random  # each view gets a child, so threads do not change the result
        self.n_threads, self.count_view = n_threads, count_view

    def stable_keypoints(self, count: int) -> Keypoints:
        """The corners that most views show at the same place and with the same direction."""
        levels = pyramid(self.grey, MOST_LEVELS)
        shares = shares_of_levels(count, len(levels))
        views = run_all(
            lambda random: self._corners_of_view(2 * shares, random),
            self.random.spawn(N_TRIAL_VIEWS),
            self.n_threads,
        )
        chosen = Keypoints.joined([])
        for index, level in reversed(list(enumerate(levels))):
            room = shares[index:].sum() - len(chosen.points)  # with what coarser levels left over
            seen = Keypoints.joined([view[index] for view in views if index < len(view)])
            chosen = Keypoints.joined([_most_seen(seen, level, index, room), chosen])
        return chosen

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
        for first in range(0, n_views, _VIEWS_A_BATCH):
            views = run_all(
                lambda random: self._leaves_of_view(keypoints, tests, random),
                self.random.spawn(min(_VIEWS_A_BATCH, n_views - first)),
                self.n_threads,
            )
            counts = self._counted(counts, np.hstack(views), shape)
        return LikelihoodTables.of(
            counts, shape[0], np.full(shape[1], n_views), _PRIOR, self.n_threads
        )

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
