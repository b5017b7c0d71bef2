"""OpenCV's `groupRectangles`: clusters of similar windows become detections."""

from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel
from ..._runtime.threads import checkpoint

_WORK_PER_CALL = 50_000_000  # comparisons between returns to Python, where Ctrl-C is seen


class Groups(NamedTuple):
    boxes: np.ndarray  # (n, 4) int32
    counts: np.ndarray  # int32
    best_scores: np.ndarray


def grouped(boxes: np.ndarray, scores: np.ndarray, min_neighbors: int, eps: float) -> Groups:
    """The mean box of each cluster with more than `min_neighbors` boxes, in order of appearance."""
    if min_neighbors <= 0 or not len(boxes):
        return Groups(boxes, np.ones(len(boxes), np.int32), scores)
    clusters = _clusters(boxes.astype(np.int64), eps)
    counts, best = np.bincount(clusters), np.full(len(boxes), -np.inf)
    np.maximum.at(best, clusters, scores)
    kept = np.flatnonzero(counts > min_neighbors)
    sums = np.column_stack([np.bincount(clusters, column)[kept] for column in boxes.T])
    means = np.rint(sums.astype(np.float32) * (1 / counts[kept, None].astype(np.float32)))
    stays = ~_is_nested(means.astype(np.float64), counts[kept], eps)
    kept = kept[stays]
    return Groups(means[stays].astype(np.int32), counts[kept].astype(np.int32), best[kept])


def _clusters(boxes: np.ndarray, eps: float) -> np.ndarray:
    """For each box, the first one that a chain of similar boxes links it to."""
    order, parents, done = np.argsort(boxes[:, 0]), np.arange(len(boxes)), 0
    ordered = np.ascontiguousarray(boxes[order])
    while done < len(boxes):
        checkpoint()
        done = _link(ordered, order, eps, parents, done)
    while not np.array_equal(parents, grandparents := parents[parents]):
        parents = grandparents
    return parents


@kernel
def _link(boxes: np.ndarray, names: np.ndarray, eps: float, parents: np.ndarray, start: int) -> int:
    """Union-find over boxes sorted by x, whose indices are `names`. Returns where to resume."""
    work = 0
    for index in range(start, len(boxes)):
        if work > _WORK_PER_CALL:
            return index
        x, y, width, height = boxes[index, 0], boxes[index, 1], boxes[index, 2], boxes[index, 3]
        widest, other = eps * (width + height) * 0.5, index + 1
        while other < len(boxes) and boxes[other, 0] - x <= widest:
            box = boxes[other]
            slack = eps * (min(width, box[2]) + min(height, box[3])) * 0.5
            right, bottom = box[0] + box[2] - x - width, box[1] + box[3] - y - height
            if max(box[0] - x, abs(box[1] - y), abs(right), abs(bottom)) <= slack:
                first, second = _root(parents, names[index]), _root(parents, names[other])
                parents[max(first, second)] = min(first, second)
            other += 1
        work += other - index
    return len(boxes)


@inline
def _root(parents: np.ndarray, member: int) -> int:
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


def _is_nested(boxes: np.ndarray, counts: np.ndarray, eps: float) -> np.ndarray:
    """Whether a cluster lies inside a stronger one."""
    low, high, margin = boxes[:, :2], boxes[:, :2] + boxes[:, 2:], np.rint(eps * boxes[:, 2:])
    outer_low, outer_high = low - margin, high + margin
    result, order = np.zeros(len(boxes), bool), np.argsort(boxes[:, 0])
    for start in range(0, len(boxes), 64):
        own = order[start : start + 64, None]
        near = np.flatnonzero(
            (outer_low[:, 0] <= low[own, 0].max()) & (outer_high[:, 0] >= high[own, 0].min())
        )
        is_inside = ((low[own] >= outer_low[near]) & (high[own] <= outer_high[near])).all(axis=2)
        is_weaker = (counts[near] > np.maximum(3, counts[own])) | (counts[own] < 3)
        result[own[:, 0]] = (is_inside & is_weaker & (own != near)).any(axis=1)
    return result
