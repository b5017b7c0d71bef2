"""What all flavours are built on."""

from typing import ClassVar

import numpy as np

from .._engine.boosting.learners.factory import LearnerFactory
from .._engine.boosting.partitions import Learner
from .._engine.boosting.runs import BoostingRules, BoostingRun
from .._engine.boosting.targets import LEAST_ERROR
from .._settings import Settings


class Flavor(BoostingRules, Settings):
    """Gentle AdaBoost, in parts that a subclass can replace: the base of your own flavour.

    A flavour sees two sides, -1 and 1. With more classes, each class gets its own copy and is
    boosted against the rest. A round calls `weigh`, `cell_values`, `step`, `add` and `revise`.

    Attributes
    ----------
    criterion : {"squares", "error", "hellinger", "kl", "jensen-shannon", "infomax"}
        What chooses a stump or a shape; here "squares". A tree keeps its own.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> class MadaBoost(Flavor):
    ...     def weigh(self, run):
    ...         return np.minimum(-run.margins, 0), run.y  # no row gets heavier than it began
    >>> BoostingClassifier(flavor=MadaBoost()).fit([[1], [2], [3]], list("aba")).predict([[2]])
    array(['b'], dtype='<U1')
    """

    _votes: ClassVar[bool] = False  # a member names one of all the classes
    _is_multinomial: ClassVar[bool] = False  # the classes' scores are learned for one softmax
    _overfits: ClassVar[bool] = False  # its scores on training rows say little about new ones
    _overshooting_rate: ClassVar[float] = 2.0  # twice the best step lowers the loss no more

    def _votes_among(self, n_classes: int) -> bool:
        """Whether one run serves all classes; with two, a vote is just a sign."""
        return self._votes and n_classes > 2

    def _log_odds_scale(self, n_classes: int) -> float | None:
        """The log odds for a score of 1, if the loss implies them; else they are fitted."""
        return None

    def _default_learner(self, factory: LearnerFactory) -> Learner:
        return factory.stumps()


class Exponential(Flavor):
    """Flavours of the exponential loss, which is least at half the log odds."""

    def _log_odds_scale(self, n_classes: int) -> float | None:
        return 2.0


class Signs(Flavor):
    """Flavours whose members answer -1 or 1, and are chosen for their weighted error."""

    criterion = "error"

    def cell_values(
        self, run: BoostingRun, negative: np.ndarray, positive: np.ndarray
    ) -> np.ndarray:
        return np.where(positive > negative * (1 + 1e-9), 1.0, -1.0)


def log_odds_against(error: float) -> float:
    """`ln((1 - error) / error)`, finite for any error, and 0 where only rounding is not chance."""
    error = min(max(error, LEAST_ERROR), 1 - LEAST_ERROR)
    return float(np.log((1 - error) / error)) * (abs(error - 0.5) > 1e-12)
