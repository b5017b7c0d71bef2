"""Pools of random shapes, as the `estimator` of a `BoostingClassifier`.

Each round draws new shapes over the standardised columns, gives each its best threshold and
polarity, and keeps the best. A missing number lies at the mean.
"""

from dataclasses import field
from typing import ClassVar

import numpy as np

from ._docstrings import documented
from ._engine.boosting.learners.factory import LearnerFactory
from ._engine.boosting.learners.shapes import EUCLIDEAN, LARGEST, SIGNED
from ._engine.boosting.partitions import Learner
from ._parameters import Rule, check_parameters, estimator, whole
from ._settings import Settings

__all__ = ["RandomCircles", "RandomGaussians", "RandomProjections", "RandomRectangles"]

_POOL = """
Parameters
----------
n_candidates : int
    The shapes that each round draws.
max_features : int
    The most columns that a shape reads, up to 256.
"""


@estimator()
class Pool(Settings):
    n_candidates: int = field(default=1000, kw_only=False)
    max_features: int = 4

    _rules: ClassVar[dict[str, Rule]] = {"max_features": whole(1, 256)}
    _norm: ClassVar[int]

    def _draw(self, random: np.random.Generator, count: int, size: int) -> np.ndarray:
        """The matrices of `count` shapes over `size` axes."""
        raise NotImplementedError

    def _learner(self, factory: LearnerFactory) -> Learner:
        check_parameters(self)
        return factory.pool(self._draw, self._norm, self.n_candidates, self.max_features)


@documented(_POOL)
class RandomProjections(Pool):
    """Weak learners that ask on which side of a random hyperplane a row is.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    >>> y = X[:, 0] > X[:, 1]
    >>> model = BoostingClassifier(RandomProjections(200), n_estimators=5, random_state=0)
    >>> model.fit(X, y).score(X, y) > 0.95
    True
    """

    _norm = SIGNED

    def _draw(self, random: np.random.Generator, count: int, size: int) -> np.ndarray:
        return random.normal(size=(count, 1, size))


@documented(_POOL)
class RandomCircles(Pool):
    """Weak learners that ask whether a row is within some distance of a training row.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    >>> y = np.hypot(*X.T) < 0.7
    >>> model = BoostingClassifier(RandomCircles(200), n_estimators=5, random_state=0)
    >>> model.fit(X, y).score(X, y) > 0.95
    True
    """

    _norm = EUCLIDEAN

    def _draw(self, random: np.random.Generator, count: int, size: int) -> np.ndarray:
        return np.tile(np.eye(size), (count, 1, 1))


@documented(_POOL)
class RandomRectangles(Pool):
    """Weak learners that ask whether a row is in an upright box around a training row.

    The box has random proportions.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    >>> y = (abs(X) < (0.8, 0.4)).all(axis=1)
    >>> model = BoostingClassifier(RandomRectangles(200), n_estimators=5, random_state=0)
    >>> model.fit(X, y).score(X, y) > 0.95
    True
    """

    _norm = LARGEST

    def _draw(self, random: np.random.Generator, count: int, size: int) -> np.ndarray:
        return random.lognormal(0, 0.7, (count, size, 1)) * np.eye(size)


@documented(_POOL)
class RandomGaussians(Pool):
    """Weak learners that ask whether a row is in a tilted ellipsoid around a training row.

    The ellipsoid is where a Gaussian of random full covariance is dense.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    >>> y = np.hypot(X[:, 0], 2 * X.sum(axis=1)) < 1
    >>> model = BoostingClassifier(RandomGaussians(200), n_estimators=5, random_state=0)
    >>> model.fit(X, y).score(X, y) > 0.95
    True
    """

    _norm = EUCLIDEAN

    def _draw(self, random: np.random.Generator, count: int, size: int) -> np.ndarray:
        return random.normal(size=(count, size, size))
