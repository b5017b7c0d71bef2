"""Overlaps of boxes, and non-maximum suppression. A box is x, y, width and height."""

from collections.abc import Iterator

import numpy as np

from ..._runtime.kernels import kernel
from ..._runtime.threads import checkpoint
from ..arrays import row_blocks

_MERGE_IOU = 0.4  # intersection over union with a cluster's best window
_SUPPRESSION_OVERLAP = 0.5  # intersection over the smaller box
_CLASS_IOU, _CLASS_OVERLAP, _ANY_IOU = 0.45, 0.85, 0.75  # the same, for tight boxes
_WORK_PER_CALL = 20_000_000
_MOST_PAIRS = 1 << 18


def merge_boxes(boxes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Box voting: the score-weighted mean box of each cluster, and the sum of its scores."""
    leaders, weights = clusters_of(boxes, scores, _MERGE_IOU), np.maximum(scores, 1e-9)
    kept, means = weighted_means(boxes, weights, leaders)
    return means, np.bincount(leaders, weights)[kept]


def clusters_of(boxes: np.ndarray, scores: np.ndarray, least_iou: float) -> np.ndarray:
    """For each box, the best one of its cluster."""
    return _greedy_clusters(boxes, scores, least_iou, over_union=True)


def weighted_means(
    boxes: np.ndarray, weights: np.ndarray, leaders: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The clusters' leaders, and their mean boxes."""
    kept, clusters = np.unique(leaders, return_inverse=True)
    totals = np.bincount(clusters, weights)
    means = [np.bincount(clusters, weights * column) / totals for column in boxes.T]
    return kept, np.column_stack(means)


def suppressed_by_class(boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The indices of the tight boxes to keep, best first.

    A better box of its class suppresses a box that overlaps it much, or that lies in it or around
    it. One of another class does so only if they are nearly the same box.
    """
    order = np.argsort(-scores, kind="stable")
    width = np.ptp(boxes[:, 0]) + boxes[:, 2].max() if len(boxes) else 0
    apart = boxes + np.outer(classes * width, [1, 0, 0, 0])
    rules = (apart, _CLASS_IOU, True), (apart, _CLASS_OVERLAP, False), (boxes, _ANY_IOU, True)
    for own, overlap, over_union in rules:
        leaders = _greedy_clusters(own[order], scores[order], overlap, over_union)
        order = order[leaders == np.arange(len(order))]
    return order


def non_max_suppression(boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The indices of the boxes to keep, best first.

    Overlap is measured against the smaller box, so a part of an object is suppressed too.
    """
    leaders = _greedy_clusters(boxes, scores, _SUPPRESSION_OVERLAP, over_union=False)
    kept = np.flatnonzero(leaders == np.arange(len(boxes)))
    return kept[np.argsort(-scores[kept], kind="stable")]


def best_ious(these: np.ndarray, those: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each of `these` boxes' highest IoU with one of `those`, and the first that has it."""
    best, owners = np.zeros(len(these)), np.zeros(len(these), np.intp)
    for some, near in _neighbourhoods(these, those):
        ious = iou(these[some], those[near])
        best[some], owners[some] = ious.max(axis=1), near[ious.argmax(axis=1)]
    return best, owners


def overlapping_pairs(
    these: np.ndarray, those: np.ndarray, least: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Indices into `these` and into `those` of the pairs whose IoU reaches `least`, and the IoU."""
    parts = [(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))]
    for some, near in _neighbourhoods(these, those):
        ious = iou(these[some], those[near])
        rows, columns = np.nonzero(ious >= least)
        parts.append((some[rows], near[columns], ious[rows, columns]))
    rows, columns, ious = map(np.concatenate, zip(*parts, strict=True))
    return rows, columns, ious


def most_covered(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """The largest area that each of `these` boxes shares with one of `those`."""
    largest = np.zeros(len(these))
    for some, near in _neighbourhoods(these, those):
        largest[some] = intersections(these[some], those[near]).max(axis=1)
    return largest


def clipped(boxes: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The parts that lie in an image of (width, height)."""
    low, high = boxes[:, :2].clip(0, size), (boxes[:, :2] + boxes[:, 2:]).clip(0, size)
    return np.hstack([low, high - low])


def transform_boxes(boxes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Boxes of the same size, with their centres moved by a 3x3 affine matrix."""
    halves = boxes[:, 2:] / 2 - 0.5
    centres = np.einsum("ij,nj->ni", matrix[:2, :2], boxes[:, :2] + halves) + matrix[:2, 2]
    return np.hstack([centres - halves, boxes[:, 2:]])


def areas(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2] * boxes[:, 3]


def iou(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Intersection over union, as (len(these), len(those))."""
    shared = intersections(these, those)
    return shared / (areas(these)[:, None] + areas(those) - shared)


def intersections(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """The area that each of `these` boxes shares with each of `those`."""
    starts = np.maximum(these[:, None, :2], those[:, :2])
    ends = np.minimum((these[:, :2] + these[:, 2:])[:, None], those[:, :2] + those[:, 2:])
    return np.maximum(ends - starts, 0).prod(axis=2)


def _neighbourhoods(
    these: np.ndarray, those: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Indices of a few of `these` boxes, from left to right, and of `those` that may touch them."""
    order, lefts, rights = np.argsort(these[:, 0]), those[:, 0], those[:, 0] + those[:, 2]
    for block in row_blocks(len(these), max(len(those), 1), _MOST_PAIRS) if len(these) else ():
        x, _, width, _ = these[order[block]].T
        if len(near := np.flatnonzero((lefts < (x + width).max()) & (rights > x[0]))):
            yield order[block], near


def _greedy_clusters(
    boxes: np.ndarray, scores: np.ndarray, min_overlap: float, over_union: bool
) -> np.ndarray:
    """Each box's leader. By falling score, a box without one leads the free boxes it overlaps."""
    centres = boxes[:, 0] + boxes[:, 2] / 2
    by_centre, ranking = np.argsort(centres), np.argsort(-scores, kind="stable")
    places = np.argsort(by_centre)
    # Boxes that overlap so much have their centres at most this far apart.
    widths = boxes[:, 2]
    reach = (0.5 + 0.5 / min_overlap) * widths if over_union else widths + widths.max(initial=0) / 2
    ends = np.searchsorted(centres[by_centre], centres + np.outer([-1, 1], reach))
    queue = np.column_stack([places[ranking], ends.T[ranking]])
    ordered, leaders, done = np.ascontiguousarray(boxes[by_centre]), np.full(len(boxes), -1), 0
    while done < len(boxes):
        checkpoint()
        done = _suppress(
            ordered, np.ascontiguousarray(queue), min_overlap, over_union, leaders, done
        )
    return by_centre[leaders[places]]


@kernel
def _suppress(
    boxes: np.ndarray,
    queue: np.ndarray,
    min_overlap: float,
    over_union: bool,
    leaders: np.ndarray,
    start: int,
) -> int:
    """Greedy NMS from `queue[start]` on; returns where to resume, so that Ctrl-C is seen.

    `queue` is (n, 3), best first: a box, and the range of the boxes that it may overlap.
    """
    work = 0
    for position in range(start, len(queue)):
        best, first, end = queue[position, 0], queue[position, 1], queue[position, 2]
        if work > _WORK_PER_CALL:
            return position
        if leaders[best] >= 0:
            continue
        x, y, width, height = boxes[best, 0], boxes[best, 1], boxes[best, 2], boxes[best, 3]
        leaders[best], work = best, work + end - first
        for other in range(first, end):
            box = boxes[other]
            across = max(min(x + width, box[0] + box[2]) - max(x, box[0]), 0)
            shared = across * max(min(y + height, box[1] + box[3]) - max(y, box[1]), 0)
            own, its = width * height, box[2] * box[3]
            whole = own + its - shared if over_union else min(own, its)
            if shared > min_overlap * whole and leaders[other] < 0:
                leaders[other] = best
    return len(queue)
