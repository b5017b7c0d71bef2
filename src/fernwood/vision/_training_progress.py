"""What a user is told while a cascade trains."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._runtime.waiting import working_time

if TYPE_CHECKING:
    from .._engine.cascade.training.trainer import StageRecord
    from .._engine.detection.backgrounds import Dataset

ENDINGS = {
    "stages": "all stages are trained",
    "trees": "all trees are grown",
    "size": "the cascade has reached its largest size",
    "time": "the time budget is used up",
    "acceptance": "as few background windows pass as was asked",
    "backgrounds": "the backgrounds hold no more mistakes to learn from; more of them would help",
    "positives": "too few examples still pass; raise hit_rate",
    "features": "no feature tells the examples from the backgrounds that still pass; check that "
    "these do not show the object",
}
FAILURES = {
    "positives": "The examples are too flat for Haar features; check them, or use other features.",
    "backgrounds": "The backgrounds have no window to learn from: they are flat, or all covered "
    "by boxes. Give some photographs that show no such object.",
}
_HEADING = "stage  trees  hit rate  false alarms  held-out hits    backgrounds pass  time left"


class Reporter:
    """A line for each stage on standard error, which suits a log as well as a terminal."""

    def __init__(self, verbose: int, n_stages: int, deadline: float) -> None:
        self._verbose, self._n_stages, self._deadline = verbose, n_stages, deadline
        self._last_time = working_time()

    def start(self, kind: str, training: "Dataset", held_out: "Dataset", n_done: int) -> None:
        examples, (width, height) = training.examples, training.examples.crop_shape.window
        megapixels = sum(one.planes[0].size for one in training.backgrounds) / 1e6
        self._say(
            f"Learning {kind} features in a {'colour' if len(examples.crops) == 3 else 'grey'} "
            f"{width}x{height} window, from {examples.n_objects:,} object(s) "
            f"({held_out.examples.n_objects:,} more are held out) and {megapixels:,.1f} megapixels "
            "of background."
        )
        if n_done:
            self._say(f"Going on from the checkpoint, after stage {n_done}.")
        self._say(_HEADING)

    def stage(self, records: Sequence["StageRecord"]) -> None:
        now, last = working_time(), records[-1]
        left = min((now - self._last_time) * (self._n_stages - len(records)), self._deadline - now)
        minutes, seconds = divmod(max(round(left), 0), 60)
        held_out = "-" if last.held_out_hit_rate is None else f"{last.held_out_hit_rate:.1%}"
        passing = f"1 in {1 / max(last.acceptance, 1e-12):,.0f}"
        self._last_time = now
        self._say(
            f"{f'{len(records)}/{self._n_stages}':>5}{last.n_trees:7}{last.hit_rate:10.1%}"
            f"{last.false_alarm_rate:14.1%}{held_out:>15}{passing:>20}{minutes:8}:{seconds:02}"
        )

    def _say(self, line: str) -> None:
        if self._verbose:
            print(line, file=sys.stderr, flush=True)
