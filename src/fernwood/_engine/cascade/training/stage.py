"""Boosting one stage on coded patches, and setting its thresholds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from ...boosting.inputs import Inputs
from ...boosting.runs import BoostingRun, Schedule
from .learner import TreeLearner
from .params import Recipe

POSITIVE, HELD_OUT, NEGATIVE = range(3)
_SLACK = 1e-4  # the scanner's sums are rounded otherwise than these


class Rows(NamedTuple):
    roles: np.ndarray
    scores: np.ndarray  # from the stages so far

    def lowest_kept(self, scores: np.ndarray, hit_rate: float) -> float:
        """The highest threshold that keeps `hit_rate` of the positives."""
        return np.quantile(scores[self.roles == POSITIVE], 1 - hit_rate, method="lower")

    def share(self, role: int, passes: np.ndarray) -> float:
        return float(passes[self.roles == role].mean())


class Boosted(NamedTuple):
    run: BoostingRun
    floors: list[float]
    passes: np.ndarray  # for each row


def new_run(learner: TreeLearner, rows: Rows, recipe: Recipe, seed: int) -> BoostingRun:
    """The two sides weigh the same, and held-out rows nothing."""
    counts = np.bincount(rows.roles, minlength=3)
    weights = (counts.max() / np.maximum(counts, 1) * [1, 0, 1])[rows.roles]
    y, inputs = np.where(rows.roles == NEGATIVE, -1, 1), Inputs(learner.codes.bytes)
    schedule = Schedule(recipe.stage_size, recipe.learning_rate)
    run = BoostingRun(recipe.rules, learner, inputs, y, weights, schedule, seed)
    run.rules.start(run)
    return run


def boost_to_goals(
    run: BoostingRun, rows: Rows, recipe: Recipe, keep_time: Callable[[], None]
) -> Boosted:
    """A Viola-Jones stage: add trees until few enough negatives pass at the hit rate."""
    while True:
        keep_time()
        run.add_member()
        floor = rows.lowest_kept(run.scores, recipe.hit_rate) - _SLACK
        passes = run.scores >= floor
        is_met = rows.share(NEGATIVE, passes) <= recipe.false_alarm_rate
        if is_met or run.is_finished or len(run.members) == recipe.stage_size:
            return Boosted(run, [floor], passes)


def boost_softly(
    run: BoostingRun, rows: Rows, recipe: Recipe, n_trees: int, keep_time: Callable[[], None]
) -> Boosted:
    """Go on from the sums so far. A tree's floor is the least sum there of the positives that are
    kept in the end (Zhang and Viola's direct backward pruning)."""
    positives, negatives = (rows.scores[rows.roles == role] for role in (POSITIVE, NEGATIVE))
    losses = logsumexp(-positives, b=1 / len(positives)), logsumexp(negatives, b=1 / len(negatives))
    balance = (losses[0] - losses[1]) / 2
    run.scores = rows.scores + balance
    traces: list[np.ndarray] = []
    while len(traces) < n_trees and not run.is_finished:
        keep_time()
        run.add_member()
        traces[len(run.members) - 1 :] = [(run.scores - balance).astype(np.float32)]
    lowest = rows.lowest_kept(traces[-1], recipe.hit_rate)
    is_kept = (traces[-1] >= lowest) & (rows.roles == POSITIVE)
    floors = [float(trace[is_kept].min()) - _SLACK for trace in traces]
    passes = np.all([trace >= floor for trace, floor in zip(traces, floors, strict=True)], axis=0)
    return Boosted(run, floors, passes)
