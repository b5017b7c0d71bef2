"""Flavours whose members say how sure they are."""

from typing import ClassVar

import numpy as np

from .._docstrings import documented
from .._engine.arrays import row_blocks
from .._engine.boosting.backfitting import MarginHistory
from .._engine.boosting.runs import BoostingRun
from .._engine.boosting.targets import dot, sum_pairs
from .._parameters import Rule, estimator, number
from .._runtime.threads import run_all
from .base import Exponential, Flavor, log_odds_against

_LONGEST_EMPHASIS = 1.0
_SCORES_A_BLOCK = 1 << 16


class Gentle(Exponential):
    """Gentle AdaBoost (Friedman, Hastie and Tibshirani): a cell gives the weighted mean of `y`.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> model = BoostingClassifier(flavor=Gentle()).fit([[1], [2], [3], [4]], list("abba"))
    >>> model.predict([[1], [3]]).tolist()
    ['a', 'b']
    """


class Real(Exponential):
    """Real AdaBoost (Schapire and Singer): a cell gives half its smoothed log odds.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> model = BoostingClassifier(flavor=Real()).fit([[1], [2], [3], [4]], list("abba"))
    >>> model.predict([[1], [3]]).tolist()
    ['a', 'b']
    """

    criterion = "hellinger"

    def cell_values(
        self, run: BoostingRun, negative: np.ndarray, positive: np.ndarray
    ) -> np.ndarray:
        return np.log((positive + 1 / run.n_rows) / (negative + 1 / run.n_rows)) / 2


class Float(Real):
    """FloatBoost (Li and Zhang): `Real`, with backtracking.

    A member is dropped if the rest then beat every earlier ensemble of their size. The fit ends
    with `n_estimators` members, or after five times as many rounds.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> model = BoostingClassifier(flavor=Float()).fit([[1], [2], [3], [4]], list("abba"))
    >>> model.predict([[1], [3]]).tolist()
    ['a', 'b']
    """

    _rounds_a_member = 5

    def start(self, run: BoostingRun) -> None:
        self._history, self._least_errors = (
            MarginHistory(run.prior),
            {0: 0.0},
        )  # by number of members

    def revise(self, run: BoostingRun) -> None:
        self._history.append(run.outputs * run.y)
        while True:
            size, (error, without) = len(run.steps), self._history.errors_without(run.steps)
            self._least_errors[size] = min(error, self._least_errors.get(size, 1.0))
            if without.min() >= self._least_errors[size - 1]:
                return
            run.drop(int(without.argmin()))
            self._history.drop(int(without.argmin()))
            run.scores = run.y * self._history.margins(run.steps)[: len(run.y)]


class Modest(Flavor):
    """Modest AdaBoost (Vezhnevets and Vezhnevets), with the inverted weights `1 - w`.

    A cell's value shrinks with its share of the rows that the ensemble already gets right. The
    paper's values vanish for a rare side, so both sides count alike here, and the first member
    adds half the log odds of their sizes.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> model = BoostingClassifier(flavor=Modest()).fit([[1], [2], [3], [4]], list("abba"))
    >>> model.predict([[1], [3]]).tolist()
    ['a', 'b']
    """

    _overshooting_rate = 4.0  # its steps are short

    def start(self, run: BoostingRun) -> None:
        pairs = run.prior[:, None] * (run.y[:, None] == [-1, 1])
        sizes = pairs.sum(axis=0) + 1e-3 / run.n_rows
        self._prior_pairs = pairs * (sizes.mean() / sizes)
        self._offset = float(np.log(sizes[1] / sizes[0])) / 2

    def weigh(self, run: BoostingRun) -> tuple[np.ndarray, np.ndarray]:
        return -run.margins if run.members else -run.y * self._offset, run.y

    def cell_values(
        self, run: BoostingRun, negative: np.ndarray, positive: np.ndarray
    ) -> np.ndarray:
        offset = 0.0 if run.members else self._offset / run.schedule.learning_rate
        counts = run.n_rows * sum_pairs(self._prior_pairs, run.cells, len(negative)).T
        inverted = (counts - [negative, positive]) / max(run.n_rows - 1, 1)
        values = positive * (1 - inverted[1]) - negative * (1 - inverted[0])
        return values * (values * (positive - negative) > 0) + offset


@documented()
@estimator
class Logit(Flavor):
    """LogitBoost (Friedman, Hastie and Tibshirani): Newton steps on the log loss.

    Several classes are tied together by softmax.

    Parameters
    ----------
    max_response : float
        The limit on a row's working response, which is huge for a sure mistake; from 1 to 100.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = BoostingClassifier(flavor=Logit(max_response=2), n_estimators=20, random_state=0)
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.8
    True
    """

    max_response: float = 4.0

    _regresses = _is_multinomial = True
    _rules: ClassVar[dict[str, Rule]] = {"max_response": number(1, 100)}

    def start(self, run: BoostingRun) -> None:
        self._log_odds: np.ndarray | None = None  # of its class by softmax, if there are several
        self._of_all: np.ndarray | None = None  # (classes, rows), in the first run
        self._scale = 0.5

    def weigh(self, run: BoostingRun) -> tuple[np.ndarray, np.ndarray]:
        lead = 2 * run.margins if self._log_odds is None else run.y * self._log_odds
        odds = np.exp(-np.minimum(np.abs(lead), 200))  # of the less likely side
        on_own_side = np.where(lead > 0, 1, odds) / (1 + odds)
        sizes = 1 / np.maximum(on_own_side, 1 / self.max_response)
        # Where the response is limited the weight makes up for it, so the gradient stays true.
        return -np.maximum(lead, 0) - np.log((1 + odds) * sizes), run.y * sizes * self._scale

    def _couple(self, runs: list[BoostingRun], n_threads: int) -> None:
        if len(runs) == 1:
            return
        if self._of_all is None:
            self._of_all = np.empty((len(runs), len(runs[0].scores)))
        log_odds = self._of_all

        def take_scores(number: int) -> None:
            rules, log_odds[number] = runs[number].rules, runs[number].scores
            assert isinstance(rules, Logit)
            rules._log_odds, rules._scale = log_odds[number], 1 - 1 / len(runs)

        def convert(rows: slice) -> None:
            log_odds[:, rows] = _against_the_rest(log_odds[:, rows])

        blocks = row_blocks(log_odds.shape[1], len(runs), _SCORES_A_BLOCK)
        run_all(take_scores, range(len(runs)), n_threads if len(blocks) > len(runs) else 1)
        run_all(convert, blocks, n_threads)

    def _log_odds_scale(self, n_classes: int) -> float:
        return 2.0 if n_classes <= 2 else 1.0


@documented()
@estimator
class Emphasis(Flavor):
    """Weights that mix error with nearness to the boundary (Gómez-Verdejo and others).

    No step after the first is longer than 1.

    Parameters
    ----------
    on_errors : float
        From 0, where only nearness counts, to 1, where only error does; 0.5 gives AdaBoost's
        weights.

    Examples
    --------
    >>> from fernwood import BoostingClassifier
    >>> model = BoostingClassifier(flavor=Emphasis(on_errors=0.6))
    >>> model.fit([[1], [2], [3], [4]], list("abba")).predict([[1], [3]]).tolist()
    ['a', 'b']
    """

    on_errors: float = 0.4

    _rules: ClassVar[dict[str, Rule]] = {"on_errors": number(0, 1)}

    def weigh(self, run: BoostingRun) -> tuple[np.ndarray, np.ndarray]:
        errors, distances = np.square(run.scores - run.y), np.square(run.scores)
        return self.on_errors * errors - (1 - self.on_errors) * distances, run.y

    def cell_values(
        self, run: BoostingRun, negative: np.ndarray, positive: np.ndarray
    ) -> np.ndarray:
        # The step suits outputs that reach -1 or 1; smaller ones would be shrunk twice.
        means = super().cell_values(run, negative, positive)
        return means / max(np.abs(means).max(), 1e-6)

    def step(self, run: BoostingRun) -> float:
        # The weights can rest on a few rows, and a long step for those would flip the others.
        edge = dot(run.weights, run.y * run.outputs)
        longest = _LONGEST_EMPHASIS / run.schedule.learning_rate
        return min(log_odds_against((1 - edge) / 2) / 2, longest if run.members else np.inf)


def _against_the_rest(scores: np.ndarray) -> np.ndarray:
    """The (classes, rows) log odds of a softmax, exact even where a share rounds to 1."""
    first = scores.argmax(axis=0), np.arange(scores.shape[1])
    behind = scores - scores[first]
    behind[first] = -np.inf
    second = behind.max(axis=0)
    others = np.exp(np.maximum(behind - second, -200))
    total = others.sum(axis=0)
    log_odds = behind - np.log1p(np.exp(np.maximum(second, -200)) * (total - others))
    log_odds[first] = -second - np.log(total)
    return log_odds
