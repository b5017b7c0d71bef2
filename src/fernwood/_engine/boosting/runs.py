"""Forward stagewise additive modelling: one boosting problem, solved a round at a time.

In a round the flavour's rules weigh the rows, a weak learner partitions them, and the rules give
each leaf a value and the new member a step.
"""

import copy
import itertools
from typing import ClassVar, NamedTuple

import numpy as np

from ..._docstrings import documented
from .additive_model import AdditiveModel, Member
from .inputs import Inputs
from .partitions import Learner, WeakFit
from .targets import NEGATIVE, POSITIVE, AddedStump, WeightedTargets, dot, plus_terms, weights_from

LEAST_STEP = 1e-6
_KEPT_GAIN = 0.25
# Rescaled weights' rounding errors can grow by exp(2 * drift); drift is how far a score can move.
_MAX_DRIFT = 3.0

_RUN = """
Parameters
----------
run : object
    The fit so far. It has `y`, `scores`, `margins` and `prior` (the sample weights, adding up to
    1). After `weigh` it has this round's `weights`, and from `step` on the new member's `outputs`
    and weighted `error`.
"""


class Schedule(NamedTuple):
    """What the user sets for every flavour alike."""

    n_rounds: int
    learning_rate: float = 1.0
    trimming: float = 0.0
    n_draws: int | None = None  # of rows for each member; None: it gets their weights


class Prior(NamedTuple):
    """The sample weights, which the runs of all classes share."""

    shares: np.ndarray
    logs: np.ndarray  # up to a constant
    n_rows: float

    @classmethod
    def of(cls, weights: np.ndarray) -> "Prior":
        shares = weights / weights.sum()
        with np.errstate(divide="ignore"):
            logs = np.log(shares) if np.ptp(shares) else np.broadcast_to(0.0, len(shares))
        return cls(shares, logs, count_rows(weights))


class BoostingRules:
    """The replaceable parts of a round. Each run has its own copy, which may keep state.

    As they stand, they are Gentle AdaBoost.
    """

    criterion: str = "squares"
    _regresses: ClassVar[bool] = False  # targets are other numbers than -1 and 1
    _rounds_a_member: ClassVar[int] = 1  # the most, on average; more than 1 if members are dropped

    @documented(_RUN)
    def start(self, run: "BoostingRun") -> None:
        """Prepare for the first round. This does nothing."""

    @documented(_RUN)
    def weigh(self, run: "BoostingRun") -> tuple[np.ndarray, np.ndarray]:
        """Weigh the rows for the next weak learner.

        Returns
        -------
        log_weights : ndarray of shape (n_samples,)
            The logarithm of each row's weight, which will multiply its prior; here `-run.margins`.
        targets : ndarray of shape (n_samples,)
            Each row's target, -1 or 1; here `run.y`.
        """
        return -run.margins, run.y

    @documented(_RUN)
    def cell_values(
        self, run: "BoostingRun", negative: np.ndarray, positive: np.ndarray
    ) -> np.ndarray:
        """Give the new member an output for each of its cells.

        Parameters
        ----------
        negative : ndarray of shape (n_cells,)
            The weight of the targets of -1 in each cell.
        positive : ndarray of shape (n_cells,)
            The weight of the targets of 1.

        Returns
        -------
        ndarray of shape (n_cells,)
            The outputs; here the difference of the two weights over their sum.
        """
        return (positive - negative) / np.maximum(positive + negative, 1e-100)

    @documented(_RUN)
    def step(self, run: "BoostingRun") -> float:
        """Choose the factor of the new member's outputs, before `learning_rate`.

        Returns
        -------
        float
            The step; here 1. Zero or less drops the member, and ends the fit.
        """
        return 1.0

    def add(self, scores: np.ndarray, term: np.ndarray) -> np.ndarray:
        """Add a member to the scores. Prediction calls this too.

        Parameters
        ----------
        scores : ndarray of shape (n_samples,)
            The scores so far.
        term : ndarray of shape (n_samples,)
            The member's outputs times its step.

        Returns
        -------
        ndarray of shape (n_samples,)
            The new scores; here the sum.
        """
        return scores + term

    @documented(_RUN)
    def revise(self, run: "BoostingRun") -> None:
        """Revise the ensemble once the member is added. This does nothing.

        It may change `run.steps` and `run.scores` together, or set `run.is_finished`.
        """

    def _fit_weak_learner(self, run: "BoostingRun", targets: WeightedTargets) -> WeakFit:
        """`targets` may be trimmed or resampled; sums in the result are always of `run.targets`."""
        weak_fit = run.learner.fit(targets, run.random)
        if run.schedule.trimming and _fails_on_trimmed_rows(weak_fit, targets, run.targets):
            targets = run._resampled(run.targets)
            weak_fit = run.learner.fit(targets, run.random)
        return weak_fit if targets is run.targets else weak_fit._replace(sums=None, histograms=None)

    def _couple(self, runs: list["BoostingRun"], n_threads: int) -> None:
        """Called before each round with the runs of all classes, which may depend on each other."""


class BoostingRun:
    """Boosting of two classes, `y` being -1 or 1. A row of prior 0 is scored but not learned from.

    This is the `run` of a flavour's hooks, so the names in docs/guides/boosting.md are public.
    """

    n_classes = 2
    n_threads = 1  # that a round may use
    targets: WeightedTargets  # this round's
    cells: np.ndarray  # each row's leaf in the newest member
    error: float  # that member's, weighted

    def __init__(
        self,
        rules: BoostingRules,
        learner: Learner,
        inputs: Inputs,
        y: np.ndarray,
        prior: Prior,
        schedule: Schedule,
        seed: int,
    ) -> None:
        self.rules, self.learner, self.inputs = copy.deepcopy(rules), learner, inputs
        self.schedule, self.random = schedule, np.random.default_rng(seed)
        self._y, (self.prior, self._log_prior, self.n_rows) = y, prior
        self.scores, self.steps = np.zeros(len(y)), np.empty(0)
        self.members: list[Member] = []
        self.is_finished = self.has_failed = False
        parts = "weigh", "add", "revise"
        self._replaced = {
            one for one in parts if getattr(type(rules), one) is not getattr(BoostingRules, one)
        }
        self._outputs: np.ndarray | None = None
        self._stump: AddedStump | None = None  # if the next round can rescale this one's targets

    @property
    def y(self) -> np.ndarray:
        self._y = self._y.astype(np.float64, copy=False)
        return self._y

    @property
    def outputs(self) -> np.ndarray:
        """The newest member's, for each row."""
        if self._outputs is None:
            self._outputs = self._values.take(self.cells)
        return self._outputs

    @property
    def margins(self) -> np.ndarray:
        """How far each row is on its own side."""
        return self.y * self.scores

    @property
    def weights(self) -> np.ndarray:
        return self.targets.weights

    @property
    def n_rounds(self) -> int:
        return self.schedule.n_rounds

    @property
    def training_error(self) -> float:
        """The whole ensemble's, under the prior."""
        return dot(self.prior, 1.0 * (self.margins <= 0))

    def drop(self, member: int) -> None:
        """Forget a member. The scores are the caller's to mend."""
        del self.members[member]
        self.steps = np.delete(self.steps, member)

    def additive_model(self) -> AdditiveModel:
        """Without the members whose step a revision has left at 0."""
        counts = self.steps != 0 if self.steps.any() else np.ones(len(self.steps), bool)
        return AdditiveModel(list(itertools.compress(self.members, counts)), self.steps[counts])

    def add_member(self) -> None:
        """One round."""
        stump, self._stump = self._stump, None
        targets = self.targets.after_stump(self.y, stump) if stump else self._weigh()
        if targets is None:
            if not self.members:
                raise ValueError("The flavour gave no row any weight.")
            self.is_finished = True
            return
        self.targets = targets
        weak_fit = self.rules._fit_weak_learner(self, self._resampled(self._trimmed(targets)))
        self.cells, self._outputs = weak_fit.leaves, None
        values = self._evaluate(weak_fit)
        step = float(self.rules.step(self)) * self.schedule.learning_rate
        if not np.isfinite(step):
            raise ValueError("The flavour gave a step that is infinite or not a number.")
        if step <= 0:
            self.is_finished, self.has_failed, step = True, not self.members, LEAST_STEP
            if self.members:
                return
        self.members.append(Member(weak_fit.partition, values, self.error))
        self.steps = np.append(self.steps, step)
        self._add(step)
        if not self.has_failed:
            self.rules.revise(self)
        if not self._replaced and values is not None and len(values) == 2:
            self._drift += np.abs(terms := step * values).max()
            _, leaves, _, sums, histograms = weak_fit
            if sums is not None and histograms is not None and self._drift < _MAX_DRIFT:
                self._stump = AddedStump(leaves, sums, histograms, terms)

    def pack(self, histogram_bytes: float) -> None:
        """Shrink to 18 bytes a row, and histograms up to this size, until the next round."""
        self._y, self._outputs = self._y.astype(np.int8, copy=False), None
        self.targets = self.targets.packed()
        if len(self._values) <= 256:
            self.cells = self.cells.astype(np.uint8, copy=False)
        if self._stump and self._stump.histograms.nbytes > histogram_bytes:
            self._stump = None

    def forget_round(self) -> None:
        """Free what only a further round would need."""
        vars(self).pop("targets", None)
        self._stump = self._outputs = None

    def _weigh(self) -> WeightedTargets | None:
        self._drift, y, given = 0.0, self.y, None
        if "weigh" in self._replaced or self.n_classes != 2:
            weighed = self.rules.weigh(self)
            if not isinstance(weighed, tuple | list) or len(weighed) != 2:
                raise ValueError(
                    "The flavour's weigh must return two arrays, the logarithms of the weights and "
                    "the targets, as in `return -run.margins, run.y`."
                )
            given, y = map(self._checked, weighed)

        def log_weights(rows: slice) -> np.ndarray:
            if given is None:  # the default rule, which threads can share
                return self._log_prior[rows] - y[rows] * self.scores[rows]
            return self._log_prior[rows] + given[rows]

        if (weights := weights_from(log_weights, len(y), self.n_threads)) is None:
            return None
        return WeightedTargets.of(weights, y, self.n_classes, self.n_threads)

    def _checked(self, numbers: np.ndarray) -> np.ndarray:
        if np.shape(numbers) != self.y.shape:
            raise ValueError("The flavour must give one weight and one target for each row.")
        return np.require(numbers, np.float64, ["C", "W"])

    def _trimmed(self, targets: WeightedTargets) -> WeightedTargets:
        return targets.trimmed(self.schedule.trimming) if self.schedule.trimming else targets

    def _resampled(self, targets: WeightedTargets) -> WeightedTargets:
        if self.schedule.n_draws:
            targets = targets.resampled(self.schedule.n_draws, self.random)
        return targets

    def _evaluate(self, weak_fit: WeakFit) -> np.ndarray | None:
        """Set the new member's outputs and error, and give its leaves' values."""
        sums, values = _sums(weak_fit, self.targets), weak_fit.values
        negative, positive = sums[:, NEGATIVE], sums[:, POSITIVE]
        if values is None:
            values = np.asarray(self.rules.cell_values(self, negative, positive), np.float64)
        if values.shape != negative.shape or not np.isfinite(values).all():
            raise ValueError("The flavour must give one finite value for each cell.")
        self._values = values
        if self.rules._regresses:
            self.error = dot(self.weights, 1.0 * ((self.outputs > 0) != (self.y > 0)))
        else:
            self.error = float(np.where(values > 0, negative, positive).sum())
        self.is_finished |= np.abs(values).max() < 1e-9  # nothing is left to learn
        return values

    def _add(self, step: float) -> None:
        if "add" not in self._replaced:
            self.scores = plus_terms(self.scores, step * self._values, self.cells, self.n_threads)
            return
        term = self.outputs if step == 1 else step * self.outputs
        self.scores = self.rules.add(self.scores, term)


class VotingRun(BoostingRun):
    """Several classes, numbered by `y`, as in SAMME. A leaf votes; `scores` is (rows, classes)."""

    def for_classes(self, n_classes: int) -> "VotingRun":
        self.n_classes, self.scores = n_classes, np.zeros((len(self.y), n_classes))
        self._rows = np.arange(len(self.y))
        return self

    @property
    def margins(self) -> np.ndarray:
        """The votes for each row's own class."""
        return self.scores[self._rows, self.y.astype(int)]

    def _evaluate(self, weak_fit: WeakFit) -> np.ndarray:
        values = weak_fit.values
        if values is None:
            sums = _sums(weak_fit, self.targets)
            values = (sums >= sums.max(axis=1, keepdims=True) * (1 - 1e-9)).argmax(axis=1)
        self._values = values
        self.error = dot(self.weights, 1.0 * (self.outputs != self.y))
        return values

    def _add(self, step: float) -> None:
        self.scores[self._rows, self.outputs] += step


def count_rows(sample_weights: np.ndarray) -> float:
    """For smoothing: a weight of 2 is two rows, but small weights do not make fewer."""
    return min(max(float(sample_weights.sum()), int(np.count_nonzero(sample_weights))), 1e12)


def _fails_on_trimmed_rows(
    weak_fit: WeakFit, trimmed: WeightedTargets, whole: WeightedTargets
) -> bool:
    """Whether most of what a member gains on the rows that it saw is lost on all the rows.

    Such a member changes no weight, so every later round would choose it again.
    """
    gains = []
    for targets in trimmed, whole:
        sums = targets.sums(weak_fit.leaves, weak_fit.partition.n_leaves)
        totals = sums.sum(axis=1, keepdims=True)
        leads = sums - totals / sums.shape[1]
        gains.append(float((leads * leads / np.maximum(totals, 1e-100)).sum()))
    return gains[1] < _KEPT_GAIN * gains[0]


def _sums(weak_fit: WeakFit, targets: WeightedTargets) -> np.ndarray:
    if weak_fit.sums is not None:
        return weak_fit.sums
    return targets.sums(weak_fit.leaves, weak_fit.partition.n_leaves)
