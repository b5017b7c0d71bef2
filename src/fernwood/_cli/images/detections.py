"""What `detect` makes of a detector's results: rows, counts, outlines and regions to hide."""

import math
from collections import Counter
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
_FEWEST_MISSED = 30  # frames that an object may be missed for, however slow the video
_FEWEST_SIGHTINGS, _BRIEF = 3, Fraction(1, 5)  # frames; or in a slow video, seconds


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
        """Of the candidates that `review` wants."""
        return min(self.threshold, _WEAK * self.threshold)

    def of_frame(self, found: Detections) -> Result:
        boxes = list(found)
        rows = [self._count(box.label for box in boxes)] if self.counts else map(self._row, boxes)
        if self.blur:
            return Result(list(rows), hidden=list(regions_of(found)))
        return Result(list(rows), list(map(self._outline, boxes)))

    def review(
        self, frames: list[Detections], rate: Fraction | None
    ) -> tuple[list[Result], list[Sequence[Any]]]:
        """Each frame's result, and any row on the whole video. Images in order have no `rate`."""
        if rate is None and not self.track:  # then they have nothing to do with each other
            return [self.of_frame(self._sure(found)) for found in frames], []
        max_missed = max(_FEWEST_MISSED, round(rate or 0))
        tracker = fw.Tracker(max_missed=max_missed)
        frames = [tracker.update(found) for found in frames]
        sure = list(map(self._sure, frames))
        n_sightings = np.bincount(
            np.concatenate(list(map(_ids, sure))),
            minlength=max(_ids(found).max(initial=0) for found in frames) + 1,
        )
        if self.track and rate:
            sure = _without_flickers(sure, n_sightings, rate)
        results = list(map(self.of_frame, sure))
        if self.blur:
            objects = [found[n_sightings[_ids(found)] > 0] for found in frames]
            hidden = regions_through_gaps(objects, max_missed)
            results = [one._replace(hidden=own) for one, own in zip(results, hidden, strict=True)]
        if not (self.counts and self.track and rate):
            return results, []
        labels = {box.id: box.label for found in sure for box in found}
        return [one._replace(rows=[]) for one in results], [self._count(labels.values())]

    def _sure(self, found: Detections) -> Detections:
        return found[found.scores >= self.threshold]

    def _count(self, labels: Iterable[Any]) -> Sequence[Any]:
        counts = Counter(labels)
        return [counts.total(), *(counts[name] for name in self.classes if len(self.classes) > 1)]

    def _row(self, box: Box) -> Sequence[Any]:
        more = [box.label] * (len(self.classes) > 1) + [box.id] * self.track
        return [*box, float(f"{box.score:.6g}"), box.angle, *more]

    def _outline(self, box: Box) -> Outline:
        words = [printable(box.label, 40)] * (len(self.classes) > 1)
        words.append(f"#{box.id}" if self.track else f"{box.score:.3g}")
        return Outline(
            box_corners(list(box), box.angle), " ".join(words), self.classes.index(box.label)
        )


def _without_flickers(
    frames: list[Detections], n_sightings: np.ndarray, rate: Fraction
) -> list[Detections]:
    """Most of what is seen only for a moment is false. The other objects are numbered from 1."""
    fewest = min(_FEWEST_SIGHTINGS, math.ceil(_BRIEF * rate), len(frames))
    is_kept = n_sightings >= fewest
    if n_brief := np.count_nonzero(n_sightings[~is_kept]):
        tell(f"Left out {counted(int(n_brief), 'object')} seen in fewer than {fewest} frames.")
    numbers = np.cumsum(is_kept)
    return [replace(found, ids=numbers[_ids(found)])[is_kept[_ids(found)]] for found in frames]


def _ids(found: Detections) -> np.ndarray:
    assert found.ids is not None
    return found.ids
