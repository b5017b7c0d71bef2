"""Refining proposals: looks that move each box onto its object, and then name and score it.

As in Cascade R-CNN (Cai and Vasconcelos, 2018), each look starts from the boxes of the last. Most
proposals end at the first.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ...._runtime.threads import checkpoint, run_all
from ...arrays import require, row_blocks
from ..nms import clusters_of, weighted_means
from ..search import Proposals
from .heads import Head, class_logs, ious_in, object_logits

_LEAST_LOGITS = (-7.5, -5.5)  # with the log of the score, to get a second look and a third
_SAME_IOU = 0.7  # of boxes that have moved onto one object
_BOXES_PER_JOB, _FEWEST_PER_JOB = 128, 12
_MOST_DOUBT = 4.0  # log odds
_COARSE_SAY = 0.15  # in the class, beside the fine head's
USUAL_WEIGHTS = np.array([0.55, 0.7, 2.5])  # of the evidence, if no held-out data says otherwise


class Refined(NamedTuple):
    boxes: np.ndarray
    classes: np.ndarray
    evidence: np.ndarray  # (n, 3): the heads' log odds, the proposal's log score, the likely IoU


class SecondStage(NamedTuple):
    """The names of the fields are keys in model files."""

    heads: Sequence[Head]  # a coarse one that sees the surroundings, and a fine one
    floors: np.ndarray  # for each window, the least score of a proposal that is looked at
    units: np.ndarray  # for each window, the usual score of a true proposal
    weights: np.ndarray  # of the evidence
    biases: np.ndarray  # for each class. They put its best threshold at log odds of 0

    @property
    def n_planes(self) -> int:
        return self.heads[0].descriptor.n_planes

    def refine(self, planes: np.ndarray, proposals: Proposals, n_threads: int) -> Refined:
        boxes, scores, windows = proposals.take(proposals.scores >= self.floors[proposals.windows])
        if not len(boxes):
            return Refined(boxes, windows, np.empty((0, 3)))
        n_classes, coarse, scores = len(self.biases), self.heads[0], scores / self.units[windows]
        octaves = coarse.descriptor.octaves(planes, boxes, n_threads)
        [(boxes, outputs)] = _look([coarse], octaves, boxes, n_threads)
        logits = object_logits(outputs)

        # Boxes that have met vote for one, which keeps the best of their scores.
        leaders = clusters_of(boxes, logits + np.log(scores), _SAME_IOU)
        kept, boxes = weighted_means(boxes, scores / (1 + np.exp(-logits.clip(-30))), leaders)
        np.maximum.at(scores, leaders, scores.copy())
        outputs, scores = outputs[kept], scores[kept]
        if len(again := np.flatnonzero(logits[kept] + np.log(scores) > _LEAST_LOGITS[0])):
            [(boxes[again], outputs[again])] = _look([coarse], octaves, boxes[again], n_threads)
        of_classes = outputs.copy()
        again = np.flatnonzero(object_logits(outputs) + np.log(scores) > _LEAST_LOGITS[1])
        if len(again):
            (near, own), (close, fine) = _look(self.heads, octaves, boxes[again], n_threads)
            boxes[again], outputs[again] = (near + close) / 2, (own + fine) / 2
            of_classes[again] = fine + _COARSE_SAY * own
        logs = class_logs(of_classes, n_classes)
        logits, best = object_logits(outputs), logs.max(axis=1)
        # The odds of this class against background and the other classes. Doubt between two
        # classes is bounded, so that it does not hide an object.
        doubts = np.log(-np.expm1(best) + 1e-30)
        logits = np.maximum(best - np.logaddexp(-logits, doubts), logits - _MOST_DOUBT)
        evidence = np.column_stack([logits, np.log(scores), ious_in(outputs)])
        return Refined(boxes, logs.argmax(axis=1), evidence)

    def log_odds(self, refined: Refined) -> np.ndarray:
        return (refined.evidence * self.weights).sum(axis=1) + self.biases[refined.classes]

    def to_state(self) -> dict[str, Any]:
        return self._asdict() | {"heads": [head.to_state() for head in self.heads]}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_windows: int, n_classes: int) -> Self:
        """Raises ValueError if the state is damaged."""
        complaint = "its second stage is damaged"
        try:
            require(len(state["heads"]) == 2, complaint)
            heads = [Head.from_state(one, n_classes) for one in state["heads"]]
            arrays = [np.array(state[name], np.float64) for name in cls._fields[1:]]
        except (LookupError, TypeError):
            raise ValueError(complaint) from None
        shapes = [(n_windows,), (n_windows,), USUAL_WEIGHTS.shape, (n_classes,)]
        require([one.shape for one in arrays] == shapes, complaint)
        require(
            all((abs(one) < 1e30).all() for one in arrays) and arrays[1].min() > 1e-30, complaint
        )
        require(len({head.descriptor.n_planes for head in heads}) == 1, complaint)
        return cls(heads, *arrays)


def _look(
    heads: Sequence[Head], octaves: Sequence[np.ndarray], boxes: np.ndarray, n_threads: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each head's regressed boxes and outputs."""

    def work(job: tuple[Head, slice]) -> tuple[np.ndarray, np.ndarray]:
        checkpoint()
        return job[0].look(octaves, boxes[job[1]])

    size = min(max(-(-len(boxes) * len(heads) // n_threads), _FEWEST_PER_JOB), _BOXES_PER_JOB)
    parts = row_blocks(len(boxes), 1, size)
    results = run_all(work, [(head, part) for part in parts for head in heads], n_threads)
    by_head = (zip(*results[at :: len(heads)], strict=True) for at in range(len(heads)))
    return [(np.vstack(moved), np.vstack(outputs)) for moved, outputs in by_head]
