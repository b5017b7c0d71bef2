"""The default fit: a few boosters that differ, each stopped early on its own fold, and averaged."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._engine.gradient_boosting.booster import Booster
from ..._engine.gradient_boosting.forest import Forest
from ..._engine.gradient_boosting.workspace import Params
from ..._models.fingerprint import Fingerprint
from ..._models.held_out import HeldOut
from ..._models.links import Link, softmax
from ..._runtime.progress import progress
from .._sklearn.callbacks import Watch
from .problem import Problem

_FEW_ROWS, _MANY_CLASSES = 60_000, 5
_ROUNDS_A_CHECK = 10
_SCORES_AT_ONCE = 1 << 25  # of the members that are fitted side by side
_USUAL_LOSS = 10.0  # at most, of a rescaled target
ROUNDS_WITHOUT_STOPPING = 100


class Stopping(NamedTuple):
    most_rounds: int
    patience: int | None = None  # None: no early stopping; 0: it grows with the rounds
    tolerance: float = 0.0  # a share of the first loss

    def without_rows(self) -> "Stopping":
        """If none can be held out, a fit that would have stopped early is a short one."""
        if self.patience is None:
            return self
        return Stopping(min(self.most_rounds, ROUNDS_WITHOUT_STOPPING))


class Member(NamedTuple):
    forest: Forest
    rows: np.ndarray  # held out
    scores: np.ndarray  # of those rows


def held_out_scores(members: list[Member]) -> tuple[np.ndarray, np.ndarray]:
    """The rows that were held out, and their mean scores from the members that did so."""
    rows, counts = np.unique(np.concatenate([one.rows for one in members]), return_counts=True)
    scores = np.zeros((len(members[0].scores), len(rows)))
    for member in members:
        scores[:, np.searchsorted(rows, member.rows)] += member.scores
    scores /= counts
    return rows, scores


def held_out_probabilities(problem: Problem, members: list[Member], link: Link) -> HeldOut | None:
    """What a classifier keeps of `held_out_scores`, unless an earlier fit has seen the rows."""
    data = problem.data
    if not data.targets.classes or (problem.earlier and not problem.validation):
        return None
    rows, scores = held_out_scores(members)
    kept = HeldOut.rows_to_keep(len(rows), data.targets.width)
    rows, probabilities = rows[kept], softmax(link.logits(scores[:, kept].T))
    labels = problem.y[rows].astype(np.intp)
    if problem.validation:
        seen = Fingerprint.of(problem.validation.X)
        return HeldOut.kept("held-out", probabilities, labels, None, None, seen)
    weights = data.sample_weight_of(data.kept[rows])
    groups = None if problem.groups is None else problem.groups[rows]
    return HeldOut.kept("held-out", probabilities, labels, weights, groups)


def default_params(problem: Problem, member: int) -> Params:
    """Members take turns between small and large trees, and best and random thresholds."""
    n_rows, scores = problem.n_rows, _weight_of_scores(problem)
    is_large, is_random = member % 2 == 0, member % 6 in (2, 3, 5)
    if problem.loss.n_scores >= _MANY_CLASSES and n_rows <= _FEW_ROWS:
        is_random = member % 6 > 0  # the best threshold for a class's few rows fits their noise
    growth = max(n_rows / 20_000, 1.0) ** 0.4
    return Params(
        learning_rate=min(0.05 * (n_rows / 4000) ** 0.2 * scores**0.35, 0.2),
        max_leaf_nodes=min(round((48 if is_large else 12) * growth), 255),
        min_samples_leaf=max(min(5, n_rows // 40), 1),
        l2=2.0 / scores,
        subsample=0.8,
        max_features=0.35,
        random_thresholds=is_random,
    )


def default_rounds(problem: Problem) -> int:
    """The most that early stopping may take."""
    return round(3000 / _weight_of_scores(problem) ** 0.8)


def _weight_of_scores(problem: Problem) -> float:
    """Many classes have small hessians and a tree each, so they take fewer and longer steps."""
    return max(problem.loss.n_scores / 2, 1.0)


def default_members(n_rows: int) -> tuple[int, float]:
    """How many, and the share of the rows that each holds out."""
    if n_rows <= _FEW_ROWS:
        return 6, 1 / 6
    return (2, 0.1) if n_rows <= 400_000 else (1, max(40_000 / n_rows, 0.01))


def fit_members(
    problem: Problem,
    plans: list[tuple[Params, np.ndarray]],
    stopping: Stopping,
    watch: Watch,
    verbose: int,
) -> list[Member]:
    """Each plan is a booster's parameters and its held-out rows."""
    n_threads = problem.n_threads
    if not problem.validation and not all(len(held_out) for _, held_out in plans):
        stopping = stopping.without_rows()
    if len(plans) == 1:
        with progress("Boosting", stopping.most_rounds, verbose) as advance:
            return [_fit_member(problem, *plans[0], stopping, n_threads, watch, advance)]

    n_scores = len(problem.y) * problem.loss.n_scores
    n_at_once = max(min(n_threads, len(plans), _SCORES_AT_ONCE // n_scores), 1)

    def fit_one(index: int) -> Member:
        n_own = n_threads // n_at_once
        member = _fit_member(problem, *plans[index], stopping, n_own, Watch(), lambda: None)
        advance()
        return member

    def so_far(members: list[Member]) -> Any:
        return problem.model([member.forest for member in members])

    with progress("Boosting members", len(plans), verbose) as advance:
        return watch.fit_members(fit_one, range(len(plans)), n_at_once, so_far)


def _fit_member(
    problem: Problem,
    params: Params,
    held_out: np.ndarray,
    stopping: Stopping,
    n_threads: int,
    watch: Watch,
    advance: Callable[[], None],
) -> Member:
    booster, rows = problem.booster(params, held_out, n_threads), held_out
    if problem.validation:
        rows = np.arange(problem.n_rows, len(problem.y))
    stops = stopping.patience is not None and len(rows) > 0
    step = min(_ROUNDS_A_CHECK, stopping.patience or _ROUNDS_A_CHECK) if stops else 50
    first_loss, least, best_round, kept = 0.0, math.inf, 0, (0, booster.scores[:, rows])
    for n_rounds in boost(problem, booster, stopping.most_rounds, step, watch, advance):
        if stops:
            loss = problem.loss_of(booster, rows)
            # An outlier, or a constant in a user's loss, is no measure of what can be gained.
            first_loss = first_loss or min(abs(loss), _USUAL_LOSS)
            if loss < least - stopping.tolerance * first_loss:
                least, best_round = loss, n_rounds
        if not stops or n_rounds == best_round or not kept[0]:
            kept = n_rounds, booster.scores[:, rows]
        if stops and n_rounds - best_round >= (stopping.patience or 30 + best_round // 5):
            break
    return Member(booster.forest(kept[0]), rows, kept[1])


def boost(
    problem: Problem,
    booster: Booster,
    n_rounds: int,
    step: int,
    watch: Watch,
    advance: Callable[[], None],
) -> Iterator[int]:
    """Add rounds, and pause with their number after every `step` of them and the last."""

    def so_far() -> Any:
        return problem.model([booster.forest(booster.n_rounds)])

    at_once = step if type(watch) is Watch else 1  # callbacks see every round
    with booster.running():
        for _ in watch.rounds(-(-n_rounds // at_once), so_far):
            count = min(at_once, n_rounds - booster.n_rounds)
            booster.add_rounds(count)
            for _ in range(count):
                advance()
            if booster.n_rounds % step == 0:
                yield booster.n_rounds
    if booster.n_rounds % step:
        yield booster.n_rounds
