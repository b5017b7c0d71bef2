"""Pools of random shapes, as the `estimator` of a `BoostingClassifier`.

Each round draws `n_candidates` new shapes, gives each its best threshold and polarity, and keeps
the best. A shape reads up to `max_features` of the standardised columns.

>>> from sklearn.datasets import make_circles
>>> from fernwood import BoostingClassifier
>>> X, y = make_circles(200, noise=0.03, factor=0.5, random_state=0)
>>> BoostingClassifier(RandomCircles(200), n_estimators=20, random_state=0).fit(X, y).score(X, y)
1.0
"""

from dataclasses import field
from typing import ClassVar

import numpy as np

from ._engine.boosting.learners.shapes import EUCLIDEAN, LARGEST, SIGNED
from ._parameters import Rule, estimator, whole
from ._settings import Settings

__all__ = ["RandomCircles", "RandomGaussians", "RandomProjections", "RandomRectangles"]


@estimator
class Pool(Settings):
    n_candidates: int = field(default=1000, kw_only=False)
    max_features: int = 4

    _rules: ClassVar[dict[str, Rule]] = {"max_features": whole(1, 256)}
    _norm: ClassVar[int]

    def _draw(self, random: np.random.Generator, count: int, size: int) -> np.ndarray:
        """The matrices of `count` shapes over `size` axes."""
        raise NotImplementedError


class RandomProjections(Pool):
    """Which side of a random hyperplane a row is on."""

    _norm = SIGNED

    def _draw(self, random: np.random.Generator, count: int, size: int) -> np.ndarray:
        return random.normal(size=(count, 1, size))


class RandomCircles(Pool):
    """Whether a row is within some distance of a training row."""

    _norm = EUCLIDEAN

    def _draw(self, random: np.random.Generator, count: int, size: int) -> np.ndarray:
        return np.tile(np.eye(size), (count, 1, 1))


class RandomRectangles(Pool):
    """Whether a row is in an upright box of random proportions around a training row."""

    _norm = LARGEST

    def _draw(self, random: np.random.Generator, count: int, size: int) -> np.ndarray:
        return random.lognormal(0, 0.7, (count, size, 1)) * np.eye(size)


class RandomGaussians(Pool):
    """Whether a Gaussian of random full covariance, around a training row, is dense at a row."""

    _norm = EUCLIDEAN

    def _draw(self, random: np.random.Generator, count: int, size: int) -> np.ndarray:
        return random.normal(size=(count, size, size))
