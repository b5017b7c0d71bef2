"""Matching detections to known boxes, and average precision, by PASCAL VOC's and COCO's rules."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .._engine.detection.nms import areas, most_covered, overlapping_pairs

CORRECT, FALSE, IGNORED = 1, 0, -1
EVERY_CLASS = NO_CLASS = -1
COCO_OVERLAPS = np.linspace(0.5, 0.95, 10)
_COCO_RECALLS = np.linspace(0, 1, 101)
_COCO_DETECTIONS = 100  # the most that count, of a class in an image


class Boxes(NamedTuple):
    boxes: np.ndarray  # (n, 4) floats
    classes: np.ndarray  # numbers


class Matches(NamedTuple):
    """Detections, and whether each is CORRECT, FALSE or IGNORED."""

    images: np.ndarray
    boxes: np.ndarray
    classes: np.ndarray
    scores: np.ndarray
    ranks: np.ndarray  # among those of its class in its image
    by_voc: np.ndarray
    by_coco: np.ndarray  # a column for each of COCO_OVERLAPS
    claims: np.ndarray  # by VOC's rule, the object that a correct one has found
    lies_on: np.ndarray  # the class of an object of another class that it matches, or NO_CLASS

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(column[rows] for column in self))


def match(
    image: int, found: Boxes, scores: np.ndarray, objects: Boxes, ignored: Boxes, min_overlap: float
) -> Matches:
    """The detections of one image, which must be best first.

    One that claims no object is ignored if the overlap's share of it lies in an ignored box.
    """
    count = len(scores)
    ranks, covered = np.zeros(count, np.int32), np.zeros(count)
    for number in np.unique(found.classes):
        own = found.classes == number
        regions = ignored.boxes[np.isin(ignored.classes, (number, EVERY_CLASS))]
        ranks[own] = np.arange(own.sum())
        covered[own] = most_covered(found.boxes[own], regions) / areas(found.boxes[own])
    is_ignored = covered[:, None] >= np.append(min_overlap, COCO_OVERLAPS)
    outcomes = np.where(is_ignored, IGNORED, FALSE).astype(np.int8)
    pairs = overlapping_pairs(found.boxes, objects.boxes, min(min_overlap, COCO_OVERLAPS[0]))
    rows, columns, ious = pairs
    is_same = found.classes[rows] == objects.classes[columns]
    claims, lies_on = np.full(count, -1, np.int32), np.full(count, NO_CLASS, np.int32)
    claimants, claimed = _voc_claims(*(part[is_same & (ious >= min_overlap)] for part in pairs))
    outcomes[claimants, 0], claims[claimants] = CORRECT, claimed
    for at, least in enumerate(COCO_OVERLAPS, 1):
        outcomes[_coco_claims(*(part[is_same & (ious >= least)] for part in pairs)), at] = CORRECT
    is_other = ~is_same & (ious >= min_overlap)
    lies_on[rows[is_other]] = objects.classes[columns[is_other]]
    images = np.full(count, image, np.int32)
    return Matches(images, *found, scores, ranks, outcomes[:, 0], outcomes[:, 1:], claims, lies_on)


def _voc_claims(
    rows: np.ndarray, columns: np.ndarray, ious: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A detection can claim only the object that it overlaps best."""
    order = np.lexsort((columns, -ious, rows))
    best = order[np.unique(rows[order], return_index=True)[1]]
    first = best[np.unique(columns[best], return_index=True)[1]]
    return rows[first], columns[first]


def _coco_claims(rows: np.ndarray, columns: np.ndarray, ious: np.ndarray) -> list[int]:
    """A detection claims the best of the objects that are still free; of equals, the last."""
    order, owners, latest = np.lexsort((-columns, -ious, rows)), {}, -1
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row != latest and column not in owners:
            owners[column] = latest = row
    return list(owners.values())


def voc_curve(matches: Matches, n_objects: int) -> dict[str, np.ndarray]:
    """A point for each distinct score, since no threshold can separate equal ones."""
    counts = matches.by_voc != IGNORED
    negated, group, sizes = np.unique(
        -matches.scores[counts], return_inverse=True, return_counts=True
    )
    n_correct = np.bincount(group[matches.by_voc[counts] == CORRECT], minlength=len(sizes)).cumsum()
    return {
        "threshold": -negated,
        "precision": n_correct / sizes.cumsum(),
        "recall": n_correct / max(n_objects, 1),
        "n_false": sizes.cumsum() - n_correct,
    }


def f1_scores(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    return 2 * precision * recall / np.maximum(precision + recall, 1e-300)


def voc_average_precision(curve: dict[str, np.ndarray]) -> float:
    """Over all points."""
    return float(np.diff(curve["recall"], prepend=0) @ _envelope(curve["precision"]))


def coco_average_precisions(matches: Matches, objects_per_image: np.ndarray) -> np.ndarray:
    """Of one class, at each of COCO_OVERLAPS: the mean precision at 101 recalls."""
    # COCO's limit would count as missed what a detector has found in a crowded image.
    most = _COCO_DETECTIONS if objects_per_image.max() <= _COCO_DETECTIONS else np.inf
    order = np.argsort(-matches.scores, kind="stable")
    averages = []
    for outcomes in matches.by_coco[order[matches.ranks[order] < most]].T:
        n_correct = np.cumsum(outcomes[outcomes != IGNORED] == CORRECT)
        precision = _envelope(n_correct / np.arange(1, len(n_correct) + 1))
        reached = np.searchsorted(n_correct / objects_per_image.sum(), _COCO_RECALLS)
        averages.append(np.append(precision, 0)[reached].mean())
    return np.array(averages)


def _envelope(precision: np.ndarray) -> np.ndarray:
    """Each precision, raised to the best at a lower threshold."""
    return np.maximum.accumulate(precision[::-1])[::-1]
