"""Flavours that choose a histogram for its information, each with a weak learner of its own."""

from typing import ClassVar

import numpy as np

from .._docstrings import documented
from .._engine.boosting.backfitting import MarginHistory
from .._engine.boosting.learners.factory import LearnerFactory
from .._engine.boosting.learners.intervals import IntervalLearner
from .._engine.boosting.learners.projections import InfomaxLearner, PursuitLearner
from .._engine.boosting.partitions import Learner
from .._engine.boosting.runs import BoostingRun
from .._engine.boosting.targets import dot
from .._parameters import estimator
from .base import Flavor
from .confidence import Real

_MOVES = np.array([0.1, 0.25, 0.5, 1.0, -0.25, -0.1])

_BINS = """
Parameters
----------
n_bins : int
    The bins of a histogram, from 2 to 64.
"""


@estimator(_BINS)
class KL(Flavor):
    """KLBoost (Liu and Shum): the projection whose two histograms diverge most.

    After each round all steps are refitted for the ensemble's error. Each side keeps half the
    weight, and within it the rows that the newest member doubts gain weight, as in `Real`.
    Members whose step ends at 0 are left out.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = BoostingClassifier(flavor=KL(n_bins=4), n_estimators=5, random_state=0)
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.8
    True
    """

    n_bins: int = 16

    criterion = "kl"
    _overfits = True
    _of_log_ratio: ClassVar[float] = 1.0

    def start(self, run: BoostingRun) -> None:
        self._history, self._log_weights = MarginHistory(run.prior), np.zeros(len(run.y))

    def weigh(self, run: BoostingRun) -> tuple[np.ndarray, np.ndarray]:
        log_weights = self._log_weights.copy()
        for side in (run.y < 0, run.y > 0):  # each gets half the weight
            if run.prior[side].any():
                log_weights[side] -= log_weights[side & (run.prior > 0)].max()
                weights = np.exp(np.minimum(log_weights[side], 0))
                log_weights[side] -= np.log(dot(run.prior[side], weights))
        return log_weights, run.y

    def cell_values(
        self, run: BoostingRun, negative: np.ndarray, positive: np.ndarray
    ) -> np.ndarray:
        smoothing = 1 / run.n_rows
        ratios = (positive + smoothing) / (negative + smoothing)
        if not run.members:  # the sides are weighted equally, so nothing else knows their sizes
            share = dot(run.prior, (run.y + 1) / 2)
            ratios *= (share + smoothing) / (1 - share + smoothing)
        return self._of_log_ratio * np.log(ratios)

    def revise(self, run: BoostingRun) -> None:
        self._history.append(run.outputs * run.y)
        if len(run.steps) > 1:
            run.steps[-1] = 0.0
        error = self._history.refit(run.steps, _MOVES * run.schedule.learning_rate)
        margins = self._history.margins(run.steps)[: len(run.y)]
        run.scores, run.is_finished = run.y * margins, error == 0
        pace = run.schedule.learning_rate / (2 * self._of_log_ratio)
        self._log_weights -= pace * run.y * run.outputs

    def _default_learner(self, factory: LearnerFactory) -> Learner:
        return PursuitLearner(factory.standardized(), factory.criterion, self.n_bins)


@documented(_BINS)
class JensenShannon(KL):
    """JSBoost (Huang, Li and Wang): as `KL`, by Jensen-Shannon divergence over single columns.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> model = BoostingClassifier(flavor=JensenShannon(n_bins=4))
    >>> model.fit([[1], [2], [3], [4]], list("abba")).predict([[1], [3]]).tolist()
    ['a', 'b']
    """

    criterion = "jensen-shannon"
    _of_log_ratio = 0.5

    def _default_learner(self, factory: LearnerFactory) -> Learner:
        return IntervalLearner(factory.binned(), factory.criterion, self.n_bins)


@estimator()
class Histograms(Real):
    """Many cells learn rows by heart, so the scores overstate the log odds."""

    n_bins: int = 16

    _overfits = True


@documented(_BINS)
class Infomax(Histograms):
    """InfomaxBoost (Lyu): the projection with most quadratic mutual information about the side.

    The paper's step could not be confirmed; values, step and weights are those of `Real`.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = BoostingClassifier(flavor=Infomax(n_bins=4), n_estimators=5, random_state=0)
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.8
    True
    """

    criterion = "infomax"

    def _default_learner(self, factory: LearnerFactory) -> Learner:
        return InfomaxLearner(factory.standardized(), self.n_bins)


@documented()
class Entropy(Histograms):
    """Ent-Boost (Le and Satoh): `Real` on the column whose entropy bins diverge most.

    Parameters
    ----------
    n_bins : int
        The most bins, from 2 to 64; minimum description length decides how many.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = BoostingClassifier(flavor=Entropy(n_bins=8), n_estimators=20, random_state=0)
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.8
    True
    """

    criterion = "kl"

    def _default_learner(self, factory: LearnerFactory) -> Learner:
        return IntervalLearner(factory.binned(), factory.criterion, self.n_bins, factory.n_rows)
