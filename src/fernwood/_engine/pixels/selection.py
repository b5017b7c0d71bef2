"""Choosing among families of features by cross-validation, with small trees on a few pixels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._runtime.threads import run_all
from ..trees.split.targets import ClassTarget
from .forest import DEEPEST
from .training import PixelSampler, PixelTreeBuilder, votes_of

_N_FOLDS, _N_TREES = 3, 2
_DEPTH, _N_CANDIDATES, _MIN_ROWS = 14, 12, 5
_FEWEST_TESTS = 512


class HeldOutPixels:
    """A sample of labelled pixels, in folds that are whole images, strokes or stretches of them.

    Neighbours look alike, so pixels that are held out singly would favour the widest view.
    """

    def __init__(self, sampler: PixelSampler, count: int, random: np.random.Generator) -> None:
        self._classes, *where = sampler.sample(count, random)
        self._where, self._n_classes = np.array(where), len(sampler.counts)
        self._folds = np.empty(len(self._classes), int)
        self._weights = sampler.weights(self._classes, 0.75)[self._classes]
        self._seed = int(random.integers(2**63))
        for label in np.unique(self._classes):
            own = np.flatnonzero(self._classes == label)  # in the order of the images
            images, *places = self._where[:, own]
            order = np.lexsort([max(places, key=np.var), images])
            self._folds[own[order]] = np.arange(len(own)) * _N_FOLDS // len(own)

    @property
    def is_enough(self) -> bool:
        return len(np.unique(self._folds)) == _N_FOLDS

    @property
    def chance(self) -> float:
        """About how much two errors may differ by luck, given the size of the rarest class."""
        return float(np.unique(self._classes, return_counts=True)[1].min() ** -0.5)

    def errors(self, choices: Sequence[tuple[Any, Any]], n_threads: int) -> np.ndarray:
        """The Brier score of each pair of maps and a family that reads them; 1 is a guess."""
        jobs = [(*choice, fold) for choice in choices for fold in range(_N_FOLDS)]
        losses = run_all(lambda job: self._loss(*job), jobs, n_threads)
        totals = np.bincount(self._classes, self._weights)
        of_guessing = totals.sum() - totals @ totals / totals.sum()
        return np.reshape(losses, (-1, _N_FOLDS)).sum(axis=1) / max(of_guessing, 1e-12)

    def _loss(self, maps: Any, family: Any, fold: int) -> float:
        random, is_held = np.random.default_rng([self._seed, fold]), self._folds == fold
        classes, weights = self._classes[~is_held], self._weights[~is_held]
        labels = classes[:, None].astype(np.uint32)
        target = ClassTarget.of(labels, weights, self._n_classes, by_entropy=True)
        held = maps.pixels(*self._where[:, is_held])
        errors = -np.eye(self._n_classes)[self._classes[is_held]]
        for _ in range(_N_TREES):
            pixels = maps.samples(*self._where[:, ~is_held], random)
            n_tests = max(len(classes) // 4, _FEWEST_TESTS)
            builder = PixelTreeBuilder(maps._replace(family=family), pixels, random, n_tests)
            builder.grow(target, _DEPTH, _N_CANDIDATES, _MIN_ROWS)
            (tree, nodes), rows = builder.tree(), builder.growing.rows
            shares = votes_of(nodes, classes[rows], weights[rows], self._n_classes) / 255

            def add(first: int, leaves: np.ndarray, shares: np.ndarray = shares) -> None:
                errors[first:][: leaves.size] += shares[leaves[0]] / _N_TREES

            tree.visit(maps, held, tree.roots, DEEPEST, add, 1)
        return float(self._weights[is_held] @ np.square(errors).sum(axis=1))
