"""The one boosting loop, and early stopping."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from ..._runtime.threads import checkpoint, run_all
from .additive_model import AdditiveModel
from .runs import BoostingRun

_HISTOGRAM_BYTES = 32_000_000


def boost(
    runs: list[BoostingRun],
    should_stop: Callable[[], bool],
    n_threads: int = 1,
    rounds: Iterable[int] | None = None,
) -> None:
    """Add a member to every run in each round, until all are finished or have `n_rounds` members.

    There are several runs when each class is boosted against the rest. `should_stop` is called
    after every round. The loop also ends when `rounds` does.
    """
    # Histograms save time, but those of many classes can outweigh the table.
    histogram_bytes = max(8 * runs[0].inputs.X.size, _HISTOGRAM_BYTES) / len(runs)

    def add_member(run: BoostingRun) -> None:
        run.add_member()
        if len(runs) > 1:
            run.pack(histogram_bytes)

    for run in runs:
        run.n_threads = -(-n_threads // len(runs))
        run.rules.start(run)
    unfinished = runs
    for _ in itertools.count() if rounds is None else rounds:
        checkpoint()
        runs[0].rules._couple(runs, n_threads)
        run_all(add_member, unfinished, n_threads)
        unfinished = [
            run for run in runs if not run.is_finished and len(run.members) < run.n_rounds
        ]
        if should_stop() or not unfinished:
            break
    for run in runs:
        run.forget_round()


@dataclass
class EarlyStopping:
    """Follows the loss on held-out rows, which the runs score but do not learn from."""

    rows: np.ndarray
    loss: Callable[[np.ndarray], float]  # of their (rows, runs) scores
    patience: int
    tolerance: float
    losses: list[float] = field(default_factory=list)  # after each round
    best: list[AdditiveModel] = field(default_factory=list)  # each run's, after the best round
    _best_round: int = 0

    def should_stop(self, runs: list[BoostingRun]) -> bool:
        """To be called once after each round."""
        round_ = len(self.losses)
        self.losses.append(self.loss(np.column_stack([run.scores[self.rows] for run in runs])))
        if not self.best or self.losses[-1] < self.losses[self._best_round] - self.tolerance:
            self.best, self._best_round = [run.additive_model() for run in runs], round_
        return round_ - self._best_round >= self.patience
