"""Flavours whose members vote."""

from collections import deque
from typing import ClassVar

import numpy as np

from .._docstrings import documented
from .._engine.boosting.learners.criteria import CRITERIA
from .._engine.boosting.partitions import MAX_FERN_PARTS, FernPartition, WeakFit
from .._engine.boosting.runs import LEAST_STEP, BoostingRun
from .._engine.boosting.targets import WeightedTargets
from .._parameters import Rule, estimator, number, one_of, whole
from .base import Signs, log_odds_against

_CRITERION = """
Parameters
----------
criterion : {"error", "squares", "hellinger", "kl", "jensen-shannon", "infomax"}
    What chooses a stump or a shape: its weighted error, Gini's impurity ("squares"), or a
    divergence between the sides. A tree keeps its own.
"""


@estimator(_CRITERION)
class Discrete(Signs):
    """AdaBoost (Freund and Schapire); with more classes SAMME (Zhu, Zou, Rosset and Hastie).

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> model = BoostingClassifier(flavor=Discrete(criterion="squares"))
    >>> model.fit([[1], [2], [3], [4]], list("abba")).predict([[1], [3]]).tolist()
    ['a', 'b']
    """

    criterion: str = "error"

    _votes = True
    _rules: ClassVar[dict[str, Rule]] = {"criterion": one_of(CRITERIA)}

    def step(self, run: BoostingRun) -> float:
        run.is_finished = run.error < 1e-25
        vote = self._vote(run.error, run.n_classes)
        return vote / 2 if run.n_classes == 2 else vote  # one score stands for both sides

    def _vote(self, error: float, n_classes: int) -> float:
        vote = log_odds_against(error) + np.log(n_classes - 1)
        return vote if vote > 1e-11 else 0.0

    def _log_odds_scale(self, n_classes: int) -> float:
        return 2.0 if n_classes <= 2 else 1.0


@documented(_CRITERION)
class M1(Discrete):
    """AdaBoost.M1 (Freund and Schapire): a member must be right on half the weight.

    For two classes it is `Discrete`. With more, stumps are often too weak for it.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> model = BoostingClassifier(flavor=M1()).fit([[1], [2], [3], [4]], list("abba"))
    >>> model.predict([[1], [3]]).tolist()
    ['a', 'b']
    """

    def _vote(self, error: float, n_classes: int) -> float:
        return log_odds_against(error)


@estimator(_CRITERION)
class Reweight(Discrete):
    """`Discrete`, whose member is the newest weak learners as one fern (Rodríguez and Maudes).

    Parameters
    ----------
    n_reused : int
        The number of weak learners that are joined.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> model = BoostingClassifier(flavor=Reweight(n_reused=2))
    >>> model.fit([[1], [2], [3], [4]], list("abba")).predict([[1], [3]]).tolist()
    ['a', 'b']
    """

    n_reused: int = 3

    _overfits = True
    _rules: ClassVar[dict[str, Rule]] = Discrete._rules | {"n_reused": whole(1, MAX_FERN_PARTS)}

    def start(self, run: BoostingRun) -> None:
        self._recent: deque[WeakFit] = deque(maxlen=self.n_reused)

    def _fit_weak_learner(self, run: BoostingRun, targets: WeightedTargets) -> WeakFit:
        self._recent.append(newest := super()._fit_weak_learner(run, targets))
        fern = FernPartition.of(self._recent, run.prior > 0)
        # Combinations that no training row had are judged by the newest learner's leaves,
        # scaled down so that they add nothing to the error.
        unseen = run.targets.sums(newest.leaves, newest.partition.n_leaves)
        seen = run.targets.sums(fern.leaves, fern.partition.n_leaves)[: -len(unseen)]
        return fern._replace(sums=np.concatenate([seen, unseen * 1e-30]))


@estimator(_CRITERION)
class Active(Discrete):
    """SAMME on a working set that grows by the rows of which the ensemble is least sure.

    This is Fernwood's reading of ActiveBoost (Wang, Yuan, Li and Li), not the paper's procedure.

    Parameters
    ----------
    first_share : float
        The share of the rows in the first, random set.
    growth : float
        The share of all rows that joins it in each round.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = BoostingClassifier(flavor=Active(growth=0.05), n_estimators=20, random_state=0)
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.8
    True
    """

    first_share: float = 0.3
    growth: float = 0.01

    _rules: ClassVar[dict[str, Rule]] = Discrete._rules | {
        "first_share": number(0.001, 1),
        "growth": number(0, 1),
    }

    def start(self, run: BoostingRun) -> None:
        self._row_hashes = run.inputs.row_hashes(run.random)
        self._is_working = np.zeros(len(run.y), bool)
        self._admit(run, self.first_share, self._row_hashes)

    def weigh(self, run: BoostingRun) -> tuple[np.ndarray, np.ndarray]:
        return np.where(self._is_working, -run.margins, -np.inf), run.y

    def step(self, run: BoostingRun) -> float:
        if not (self.growth and run.prior[~self._is_working].any()):
            return super().step(run)
        # A member that is perfect, or useless, on part of the rows is no reason to stop.
        run.error = max(run.error, 0.5 / run.n_rows)
        return max(super().step(run), LEAST_STEP)

    def revise(self, run: BoostingRun) -> None:
        if run.n_classes == 2:
            lead = np.abs(run.scores)
        else:
            lead = np.diff(np.sort(run.scores, axis=1)[:, -2:])[:, 0]
        self._admit(run, self.growth, lead.round(6) + 1e-7 * self._row_hashes)

    def _admit(self, run: BoostingRun, share: float, order_by: np.ndarray) -> None:
        """Add this share of the weight to the working set, least `order_by` first."""
        waiting = np.flatnonzero(~self._is_working & (run.prior > 0))
        if share and len(waiting):
            waiting = waiting[np.argsort(order_by[waiting])]
            last = np.searchsorted(np.cumsum(run.prior[waiting])[:-1], share - 1e-9)
            self._is_working[waiting] = order_by[waiting] <= order_by[waiting[last]]


@estimator()
class Weight(Signs):
    """WeightBoost (Jin and others): a member counts for less where the ensemble is sure.

    Parameters
    ----------
    beta : float
        At each row, a member's output is multiplied by `exp(-beta * abs(score))`.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> model = BoostingClassifier(flavor=Weight(beta=0.2)).fit([[1], [2], [3], [4]], list("abba"))
    >>> model.predict([[1], [3]]).tolist()
    ['a', 'b']
    """

    beta: float = 0.5

    _rules: ClassVar[dict[str, Rule]] = {"beta": number(0, 100)}

    def weigh(self, run: BoostingRun) -> tuple[np.ndarray, np.ndarray]:
        return -run.margins - self.beta * np.abs(run.scores), run.y

    def step(self, run: BoostingRun) -> float:
        run.is_finished = run.error <= 0
        return log_odds_against(run.error) / 2

    def add(self, scores: np.ndarray, term: np.ndarray) -> np.ndarray:
        return scores + np.exp(-self.beta * np.abs(scores)) * term


class Schapire(Signs):
    """Schapire's recursive majority of three, over the largest power of 3 within `n_estimators`.

    Of three, the second learns where the first is wrong half the time, and the third where those
    two disagree. A score's sign is the majority, and its size says how unanimous that was.
    There are no steps for `learning_rate` to scale.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> model = BoostingClassifier(flavor=Schapire()).fit([[1], [2], [3], [4]], list("abba"))
    >>> model.predict([[1], [3]]).tolist()
    ['a', 'b']
    """

    _overfits, _overshooting_rate = True, np.inf

    def weigh(self, run: BoostingRun) -> tuple[np.ndarray, np.ndarray]:
        factors = 1.0 * (run.prior > 0)
        for finished in reversed(self._levels()):
            weights = factors * run.prior
            if len(finished) == 1:
                is_wrong = finished[0] * run.y < 0
                wrong, right = weights[is_wrong].sum(), weights[~is_wrong].sum()
                if wrong and right:
                    factors /= np.where(is_wrong, wrong, right)
            elif len(finished) == 2 and weights[disagree := finished[0] * finished[1] < 0].any():
                factors *= disagree
        with np.errstate(divide="ignore"):
            return np.log(factors), run.y

    def add(self, scores: np.ndarray, term: np.ndarray) -> np.ndarray:
        levels, term = self._levels(), np.sign(term)
        for finished in levels:  # carries like a counter in base 3
            finished.append(term)
            if len(finished) < 3:
                return scores
            majority = np.sign(np.sign(finished).sum(axis=0))
            term = majority * np.maximum(majority * np.array(finished), 0).mean(axis=0)
            finished.clear()
        levels.append([term])
        return term

    def revise(self, run: BoostingRun) -> None:
        n_members = len(run.members)
        is_whole = n_members == 3 ** (len(self._levels()) - 1)
        run.is_finished = is_whole and (3 * n_members > run.n_rounds or not run.training_error)

    def _levels(self) -> list[list[np.ndarray]]:
        """The scores of the finished majorities that wait for others, single members first."""
        return vars(self).setdefault("_finished", [])
