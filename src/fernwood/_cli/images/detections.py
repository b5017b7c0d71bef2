"""What `detect` makes of a detector's results: rows, counts, outlines and regions to hide."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

import fernwood as fw

from ..._models.detections import Box, Detections
from ..._text import counted, printable
from ..terminal import tell
from .hiding import regions_of, regions_through_gaps
from .outputs import PLACE_COLUMNS, Outline, Result, box_corners

_COLUMNS = ("x", "y", "width", "height", "score", "angle")
_WEAK = 0.25  # of the threshold: a candidate with that score can carry an object on
_DOUBTFUL = 0.5  # and one with this is hidden, as a miss costs more than a needless blur
_FEWEST_MISSED = 30  # frames that an object may be missed for, however slow the video
# Most of what is seen in fewer frames than this, and for fewer seconds, is false.
_FEWEST_SIGHTINGS, _BRIEF = 3, Fraction(1, 5)


@dataclass(frozen=True)
class Presenter:
    classes: list[Any]
    threshold: float
    track: bool
    blur: bool
    counts: bool

    @property
    def columns(self) -> list[str]:
        has_classes = len(self.classes) > 1
        if not self.counts:
            return [*_COLUMNS, *["label"] * has_classes, *["id"] * self.track]
        names = list(map(str, self.classes)) * has_classes
        is_taken = not {*PLACE_COLUMNS, "count"}.isdisjoint(names)
        return ["count", *(f"count_{name}" if is_taken else name for name in names)]

    @property
    def least_score(self) -> float:
        """Of the candidates to give it."""
        return self._part_of_threshold(_WEAK if self.track or self.blur else 1)

    def of_frame(self, candidates: Detections) -> Result:
        boxes = list(candidates[candidates.scores >= self.threshold])
        rows = [self._count(box.label for box in boxes)] if self.counts else map(self._row, boxes)
        if not self.blur:
            return Result(list(rows), list(map(self._outline, boxes)))
        doubtful = candidates[candidates.scores >= self._part_of_threshold(_DOUBTFUL)]
        return Result(list(rows), hidden=list(regions_of(doubtful)))

    def review(
        self, frames: list[Detections], rate: Fraction | None
    ) -> tuple[list[Result], list[Sequence[Any]]]:
        """Each frame's result, and any row on the whole clip. Images in order have no `rate`."""
        if rate is None and not self.track:  # then they have nothing to do with each other
            return list(map(self.of_frame, frames)), []
        max_missed = max(_FEWEST_MISSED, round(rate or 0))
        frames = list(map(fw.Tracker(max_missed=max_missed).update, frames))
        fewest = min(_FEWEST_SIGHTINGS, math.ceil(_BRIEF * rate), len(frames)) if rate else 1
        shown = _objects(frames, self.threshold, fewest) if self.track else frames
        results = list(map(self.of_frame, shown))
        if self.blur:
            doubtful = _objects(frames, self._part_of_threshold(_DOUBTFUL), 1)
            hidden = regions_through_gaps(doubtful, math.ceil(rate or max_missed))
            results = [one._replace(hidden=own) for one, own in zip(results, hidden, strict=True)]
        if not (self.counts and self.track and (rate or frames[1:])):
            return results, []
        return [one._replace(rows=[]) for one in results], [self._count(_usual_labels(shown))]

    def _part_of_threshold(self, share: float) -> float:
        return min(self.threshold, share * self.threshold)

    def _count(self, labels: Iterable[Any]) -> Sequence[Any]:
        counts = Counter(labels)
        return [counts.total(), *(counts[name] for name in self.classes if len(self.classes) > 1)]

    def _row(self, box: Box) -> Sequence[Any]:
        more = [box.label] * (len(self.classes) > 1) + [box.id] * self.track
        return [*box, float(f"{box.score:.6g}"), box.angle, *more]

    def _outline(self, box: Box) -> Outline:
        words = [printable(box.label, 40)] * (len(self.classes) > 1)
        words.append(f"#{box.id}" if self.track else f"{box.score:.2f}")
        return Outline(
            box_corners(list(box), box.angle), " ".join(words), self.classes.index(box.label)
        )


def _usual_labels(frames: list[Detections]) -> list[Any]:
    """Each tracked object's class: the one that has the greatest sum of scores."""
    sums: dict[int | None, dict[Any, float]] = defaultdict(lambda: defaultdict(float))
    for found in frames:
        for box in found:
            sums[box.id][box.label] += box.score
    return [max(own, key=own.__getitem__) for own in sums.values()]


def _objects(frames: list[Detections], least: float, fewest: int) -> list[Detections]:
    """The tracks that reach the `least` score in the `fewest` frames, numbered anew from 1."""
    ids = [np.asarray(found.ids) for found in frames]
    scores = np.concatenate([found.scores for found in frames])
    n_sightings = np.bincount(np.concatenate(ids), scores >= least)
    is_kept = n_sightings >= fewest
    if n_brief := np.count_nonzero(n_sightings[~is_kept]):
        tell(f"Left out {counted(int(n_brief), 'object')} seen in fewer than {fewest} frames.")
    numbers = np.cumsum(is_kept)
    return [
        replace(found, ids=numbers[own])[is_kept[own]]
        for found, own in zip(frames, ids, strict=True)
    ]
