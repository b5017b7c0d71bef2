"""Boosting one stage on binned patches, and setting its rejection thresholds."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from ...boosting.inputs import Inputs
from ...boosting.loop import boost
from ...boosting.runs import BoostingRun, Prior, Schedule
from .learner import CascadeTreeLearner
from .params import CascadeParams

POSITIVE, HELD_OUT, NEGATIVE = range(3)
_SLACK = 1e-4  # the scanner rounds its sums differently


class Stage(NamedTuple):
    run: BoostingRun
    thresholds: list[float]
    passes: np.ndarray  # for each row


@dataclass(frozen=True)
class StageBooster:
    learner: CascadeTreeLearner
    roles: np.ndarray  # POSITIVE, HELD_OUT or NEGATIVE for each row
    params: CascadeParams
    seed: int
    check_time: Callable[[], None]  # raises when time is up

    def hard_stage(self) -> Stage:
        """Viola and Jones: add trees until few enough negatives pass at the hit rate."""
        run = self._new_run(self.params.stage_size)

        def stage() -> Stage:
            threshold = self._lowest_kept(run.scores, self.params.hit_rate) - _SLACK
            return Stage(run, [threshold], run.scores >= threshold)

        def is_good_enough() -> bool:
            return self.pass_rate(NEGATIVE, stage().passes) <= self.params.false_alarm_rate

        boost([run], is_good_enough, rounds=self._rounds())
        return stage()

    def soft_stage(self, scores: np.ndarray, n_trees: int) -> Stage:
        """Add `n_trees` to the `scores` so far, and set thresholds by direct backward pruning.

        A tree's threshold is the least sum there of the positives that are kept in the end (Zhang
        and Viola, 2007).
        """
        positives, negatives = (scores[self.roles == role] for role in (POSITIVE, NEGATIVE))
        losses = [logsumexp(one, b=1 / len(one)) for one in (-positives, negatives)]
        balance = (losses[0] - losses[1]) / 2  # gives both classes the same exponential loss
        run = self._new_run(n_trees)
        run.scores = scores + balance
        traces: list[np.ndarray] = []  # the sums after each tree

        def record() -> bool:
            traces[len(run.members) - 1 :] = [(run.scores - balance).astype(np.float32)]
            return False

        boost([run], record, rounds=self._rounds())
        # A stage that rejects little makes every scan slow, and an object has many windows.
        wanted = np.quantile(traces[-1][self.roles == NEGATIVE], 1 - self.params.false_alarm_rate)
        rates = self.params.hit_rate, self.params.least_hit_rate
        lenient, strict = (self._lowest_kept(traces[-1], rate) for rate in rates)
        lowest = np.clip(wanted, lenient, strict)
        is_kept = (traces[-1] >= lowest) & (self.roles == POSITIVE)
        thresholds = [float(trace[is_kept].min()) - _SLACK for trace in traces]
        passes = [trace >= least for trace, least in zip(traces, thresholds, strict=True)]
        return Stage(run, thresholds, np.all(passes, axis=0))

    def pass_rate(self, role: int, passes: np.ndarray) -> float:
        return float(passes[self.roles == role].mean())

    def _new_run(self, n_trees: int) -> BoostingRun:
        """The two classes weigh the same, and held-out rows nothing."""
        counts = np.bincount(self.roles, minlength=3)
        weights = (counts.max() / np.maximum(counts, 1) * [1, 0, 1])[self.roles]
        y, inputs = np.where(self.roles == NEGATIVE, -1, 1), Inputs(self.learner.codes.bytes)
        schedule = Schedule(n_trees, self.params.learning_rate)
        prior = Prior.of(weights)
        return BoostingRun(self.params.rules, self.learner, inputs, y, prior, schedule, self.seed)

    def _rounds(self) -> Iterator[int]:
        for number in itertools.count():
            self.check_time()
            yield number

    def _lowest_kept(self, scores: np.ndarray, hit_rate: float) -> float:
        """The highest threshold that keeps `hit_rate` of the positives."""
        return np.quantile(scores[self.roles == POSITIVE], 1 - hit_rate, method="lower")
