"""What a detector's training says on standard error, in lines that suit a log as a terminal."""

import math
import sys

from .._engine.cascade.training.trainer import StageRecord
from .._engine.detection.scenes import SceneSet
from .._runtime.waiting import working_time
from .._text import counted

_HEADING = (
    "window  stage  trees  hit rate  false alarms  backgrounds pass  held-out recall  time left"
)
_SERIAL = 0.15  # the share of the work that threads cannot divide
_TRUST = 4  # in the usual pace, as seconds of work


class TrainingLog:
    """It also keeps the time. Work is counted in rough seconds, which the clock then corrects."""

    def __init__(self, verbose: int, time_budget: float | None, n_threads: int) -> None:
        self._verbose, self._start, self._done = verbose, working_time(), 0.0
        self._usual_pace = _SERIAL + (1 - _SERIAL) / n_threads
        self.deadline = self._start + (math.inf if time_budget is None else time_budget)

    def begin(self, kind: str, n_classes: int, training: SceneSet, held_out: SceneSet) -> None:
        examples = [one.examples for one in training.datasets]
        windows = ", ".join("{}x{}".format(*one.crop_shape.window) for one in examples)
        megapixels = sum(one.planes[0].size for one in training.scenes) / 1e6
        self.say(
            f"Learning {counted(n_classes, 'class', 'classes')} on {kind} features in "
            f"{'colour' if len(examples[0].crops) == 3 else 'grey'} "
            f"windows of {windows}, from "
            f"{counted(training.n_objects, 'object')} ({held_out.n_objects:,} more are held "
            f"out) and {megapixels:,.1f} megapixels."
        )
        self._start = working_time()

    def add(self, work: float) -> None:
        self._done += work

    def seconds_for(self, work: float) -> float:
        return work * (working_time() - self._start + 0.5) / (self._done + 1)

    def heading(self) -> None:
        self.say(_HEADING)

    def stage(self, window: tuple[int, int], number: str, last: StageRecord, left: float) -> None:
        recall = last.held_out_hit_rate if last.held_out_recall is None else last.held_out_recall
        passing, shape = f"1 in {1 / max(last.acceptance, 1e-12):,.0f}", "{}x{}".format(*window)
        self.step(
            f"{shape:>6}{number:>7}{last.n_trees:7}{last.hit_rate:10.1%}{last.false_alarm_rate:14.1%}"
            f"{passing:>18}{'-' if recall is None else f'{recall:.1%}':>17}",
            left,
        )

    def step(self, text: str, work_left: float) -> None:
        # The first stages are short, and gain little from threads, so their pace says little.
        seconds_so_far = working_time() - self._start + _TRUST * self._usual_pace
        left = min(
            work_left * seconds_so_far / (self._done + _TRUST), self.deadline - working_time()
        )
        minutes, seconds = divmod(max(round(left), 0), 60)
        self.say(f"{text:<79}{minutes:8}:{seconds:02}")

    def say(self, line: str) -> None:
        if self._verbose:
            print(line, file=sys.stderr, flush=True)
