"""One boosting problem as it is solved, and the rules that a flavour gives for it."""

import copy
import itertools
from typing import ClassVar, NamedTuple

import numpy as np

from .lessons import NEGATIVE, POSITIVE, Lesson, dot, looked_up, weights_from
from .partitions import Division, Inputs, Learner, Partition
from .rescaling import MOST_DRIFT, rescaled

LEAST_STEP = 1e-6
_KEPT_GAIN = 0.25


class Member(NamedTuple):
    partition: Partition
    values: np.ndarray | None  # of its cells; without them, `apply` gives the outputs
    error: float

    def outputs(self, inputs: Inputs) -> np.ndarray:
        cells = self.partition.apply(inputs)
        return cells if self.values is None else self.values.take(cells)


class Chain(NamedTuple):
    """What a run has learned."""

    members: list[Member]
    steps: np.ndarray

    def cut_to(self, n_rounds: int) -> "Chain":
        return Chain(self.members[:n_rounds], self.steps[:n_rounds])


class Schedule(NamedTuple):
    """What the user sets for every flavour alike."""

    n_rounds: int
    learning_rate: float = 1.0
    trimming: float = 0.0
    n_draws: int | None = None  # of rows for each member; None: it gets their weights


class Rules:
    """The replaceable parts of a round. Each run has its own copy, which may keep notes.

    As they stand, they are Gentle AdaBoost.
    """

    criterion: str = "squares"
    _regresses: ClassVar[bool] = False  # targets are other numbers than -1 and 1
    _rounds_a_member: ClassVar[int] = 1  # the most, on average; more than 1 if members are dropped

    def start(self, run: "Run") -> None:
        """Called before the first round."""

    def weigh(self, run: "Run") -> tuple[np.ndarray, np.ndarray]:
        """The logarithm of each row's weight, which will multiply its prior; and its target."""
        return -run.margins, run.y

    def cell_values(self, run: "Run", negative: np.ndarray, positive: np.ndarray) -> np.ndarray:
        """The new member's output in each cell, from the weights of the two sides there."""
        return (positive - negative) / np.maximum(positive + negative, 1e-100)

    def step(self, run: "Run") -> float:
        """The factor of the new member's outputs. Zero or less drops it, and ends the run."""
        return 1.0

    def add(self, scores: np.ndarray, term: np.ndarray) -> np.ndarray:
        """The scores after a member's outputs times its step. Prediction calls this too."""
        return scores + term

    def revise(self, run: "Run") -> None:
        """Called once the member is added. It may change `steps` and `scores`, or end the run."""

    def _divide(self, run: "Run", lesson: Lesson) -> Division:
        """`lesson` is the run's, or a trimmed or resampled one. Sums are always of the run's."""
        division = run.learner.divide(lesson, run.random)
        if run.schedule.trimming and _owes_to_trimming(division, lesson, run.lesson):
            lesson = run._drawn(run.lesson)
            division = run.learner.divide(lesson, run.random)
        return division if lesson is run.lesson else division._replace(sums=None, histograms=None)

    def _couple(self, runs: list["Run"]) -> None:
        """Called before each round with the runs of all classes, which may depend on each other."""


class Run:
    """Two sides, `y` being -1 or 1. A row of prior 0 is scored, but teaches nothing."""

    n_classes = 2
    lesson: Lesson  # this round's
    cells: np.ndarray  # and of the newest member:
    outputs: np.ndarray
    error: float

    def __init__(
        self,
        rules: Rules,
        learner: Learner,
        inputs: Inputs,
        y: np.ndarray,
        sample_weights: np.ndarray,
        schedule: Schedule,
        seed: int,
    ) -> None:
        self.rules, self.learner, self.inputs = copy.deepcopy(rules), learner, inputs
        self.schedule, self.random = schedule, np.random.default_rng(seed)
        self.y, self.prior = y.astype(np.float64), sample_weights / sample_weights.sum()
        self.n_rows = count_rows(sample_weights)
        with np.errstate(divide="ignore"):
            self._log_prior = np.log(self.prior) if np.ptp(self.prior) else 0.0
        self.scores, self.steps = np.zeros(len(y)), np.empty(0)
        self.members: list[Member] = []
        self.is_finished = self.has_failed = False
        self._is_exponential = all(
            getattr(type(rules), part) is getattr(Rules, part)
            for part in ("weigh", "add", "revise")
        )
        self._next_lesson: Lesson | None = None

    @property
    def margins(self) -> np.ndarray:
        """How far each row is on its own side."""
        return self.y * self.scores

    @property
    def weights(self) -> np.ndarray:
        return self.lesson.weights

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

    def chain(self) -> Chain:
        """Without the members whose step a revision has left at 0."""
        counts = self.steps != 0 if self.steps.any() else np.ones(len(self.steps), bool)
        return Chain(list(itertools.compress(self.members, counts)), self.steps[counts])

    def add_member(self) -> None:
        """One round."""
        lesson, self._next_lesson = self._next_lesson or self._weighed(), None
        if lesson is None:
            if not self.members:
                raise ValueError("The flavour gave no row any weight.")
            self.is_finished = True
            return
        self.lesson = lesson
        division = self.rules._divide(self, self._taught(self.lesson))
        self.cells = division.cells
        values = self._examine(division)
        step = float(self.rules.step(self)) * self.schedule.learning_rate
        if not np.isfinite(step):
            raise ValueError("The flavour gave a step that is infinite or not a number.")
        if step <= 0:
            self.is_finished, self.has_failed, step = True, not self.members, LEAST_STEP
            if self.members:
                return
        self.members.append(Member(division.partition, values, self.error))
        self.steps = np.append(self.steps, step)
        self._add(step)
        if not self.has_failed:
            self.rules.revise(self)
        can_rescale = self._is_exponential and division.histograms is not None
        if can_rescale and values is not None and len(values) == 2:
            self._drift += step * np.abs(values).max()
            if self._drift < MOST_DRIFT:
                self._next_lesson = rescaled(lesson, division, step * values)

    def _weighed(self) -> Lesson | None:
        self._drift, weighed = 0.0, self.rules.weigh(self)
        if not isinstance(weighed, tuple | list) or len(weighed) != 2:
            raise ValueError(
                "The flavour's weigh must return two arrays, the logarithms of the weights and "
                "the targets, as in `return -run.margins, run.y`."
            )
        weights = weights_from(self._by_row(weighed[0]) + self._log_prior)
        if weights is None:
            return None
        return Lesson.of(weights, self._by_row(weighed[1]), self.n_classes)

    def _by_row(self, numbers: np.ndarray) -> np.ndarray:
        if np.shape(numbers) != self.y.shape:
            raise ValueError("The flavour must give one weight and one target for each row.")
        return np.require(numbers, np.float64, ["C", "W"])

    def _taught(self, lesson: Lesson) -> Lesson:
        if self.schedule.trimming:
            lesson = lesson.trimmed(self.schedule.trimming)
        return self._drawn(lesson)

    def _drawn(self, lesson: Lesson) -> Lesson:
        if self.schedule.n_draws:
            lesson = lesson.resampled(self.schedule.n_draws, self.random)
        return lesson

    def _examine(self, division: Division) -> np.ndarray | None:
        """Set the new member's outputs and error, and give its cells' values."""
        sums, values = _sums(division, self.lesson), division.values
        negative, positive = sums[:, NEGATIVE], sums[:, POSITIVE]
        if values is None:
            values = np.asarray(self.rules.cell_values(self, negative, positive), np.float64)
        if values.shape != negative.shape or not np.isfinite(values).all():
            raise ValueError("The flavour must give one finite value for each cell.")
        self.outputs = looked_up(values, self.cells)
        if self.rules._regresses:
            self.error = dot(self.weights, 1.0 * ((self.outputs > 0) != (self.y > 0)))
        else:
            self.error = float(np.where(values > 0, negative, positive).sum())
        self.is_finished |= np.abs(values).max() < 1e-9  # nothing is left to learn
        return values

    def _add(self, step: float) -> None:
        term = self.outputs if step == 1 else step * self.outputs
        self.scores = self.rules.add(self.scores, term)


class VotingRun(Run):
    """Several classes, numbered by `y`. A cell votes for one; `scores` has a column for each."""

    def for_classes(self, n_classes: int) -> "VotingRun":
        self.n_classes, self.scores = n_classes, np.zeros((len(self.y), n_classes))
        self._rows = np.arange(len(self.y))
        return self

    @property
    def margins(self) -> np.ndarray:
        """The votes for each row's own class."""
        return self.scores[self._rows, self.y.astype(int)]

    def _examine(self, division: Division) -> np.ndarray:
        values = division.values
        if values is None:
            sums = _sums(division, self.lesson)
            values = (sums >= sums.max(axis=1, keepdims=True) * (1 - 1e-9)).argmax(axis=1)
        self.outputs = values.take(self.cells)
        self.error = dot(self.weights, 1.0 * (self.outputs != self.y))
        return values

    def _add(self, step: float) -> None:
        self.scores[self._rows, self.outputs] += step


def count_rows(sample_weights: np.ndarray) -> float:
    """For smoothing: a weight of 2 is two rows, but small weights do not make fewer."""
    return min(max(float(sample_weights.sum()), int(np.count_nonzero(sample_weights))), 1e12)


def _owes_to_trimming(division: Division, trimmed: Lesson, whole: Lesson) -> bool:
    """Whether most of what a member gains on the rows that it saw is lost on all the rows.

    Such a member changes no weight, so every later round would choose it again.
    """
    gains = []
    for lesson in trimmed, whole:
        sums = lesson.sums(division.cells, division.partition.n_cells)
        totals = sums.sum(axis=1, keepdims=True)
        leads = sums - totals / sums.shape[1]
        gains.append(float((leads * leads / np.maximum(totals, 1e-100)).sum()))
    return gains[1] < _KEPT_GAIN * gains[0]


def _sums(division: Division, lesson: Lesson) -> np.ndarray:
    if division.sums is not None:
        return division.sums
    return lesson.sums(division.cells, division.partition.n_cells)
