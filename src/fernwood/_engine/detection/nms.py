"""From windows that passed to one box for each object."""

import numpy as np

from ..._runtime.kernels import kernel
from ..._runtime.threads import checkpoint

_SAME_OBJECT = 0.4  # intersection over union with a cluster's best window
_PART_OF_ANOTHER = 0.5  # intersection over the smaller box
_WORK_A_CALL = 20_000_000


def pooled(boxes: np.ndarray, votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's mean box, weighted by the votes; and their sum."""
    owners = _owners(boxes, votes, _SAME_OBJECT, over_union=True)
    clusters, weights = np.unique(owners, return_inverse=True)[1], np.maximum(votes, 1e-9)
    totals = np.bincount(clusters, weights)
    means = [np.bincount(clusters, weights * column) / totals for column in boxes.T]
    return np.column_stack(means), totals


def unrivalled(boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The positions, best first, of the boxes that no better one mostly covers or lies in."""
    owners = _owners(boxes, scores, _PART_OF_ANOTHER, over_union=False)
    kept = np.flatnonzero(owners == np.arange(len(boxes)))
    return kept[np.argsort(-scores[kept], kind="stable")]


def intersections(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """The area that each of `these` boxes shares with each of `those`."""
    starts = np.maximum(these[:, None, :2], those[:, :2])
    ends = np.minimum((these[:, :2] + these[:, 2:])[:, None], those[:, :2] + those[:, 2:])
    return np.maximum(ends - starts, 0).prod(axis=2)


def areas(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2] * boxes[:, 3]


def overlaps(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Intersection over union."""
    shared = intersections(these, those)
    return shared / (areas(these)[:, None] + areas(those) - shared)


def _owners(boxes: np.ndarray, scores: np.ndarray, least: float, over_union: bool) -> np.ndarray:
    """By falling score, each box without an owner takes the free ones that overlap it."""
    middles = boxes[:, 0] + boxes[:, 2] / 2
    by_middle, ranking = np.argsort(middles), np.argsort(-scores, kind="stable")
    places = np.argsort(by_middle)
    # An overlap this large keeps two middles within this many widths of the better box.
    reach = 0.5 + 0.5 / least if over_union else np.inf
    ends = np.searchsorted(middles[by_middle], middles + reach * np.outer([-1, 1], boxes[:, 2]))
    turns = np.column_stack([places[ranking], ends.T[ranking]])
    ordered, owners, done = np.ascontiguousarray(boxes[by_middle]), np.full(len(boxes), -1), 0
    while done < len(boxes):
        checkpoint()
        done = _claim(ordered, np.ascontiguousarray(turns), least, over_union, owners, done)
    return by_middle[owners[places]]


@kernel
def _claim(
    boxes: np.ndarray,
    turns: np.ndarray,
    least: float,
    over_union: bool,
    owners: np.ndarray,
    start: int,
) -> int:
    """A turn is a box, and the range of those that it may overlap. Gives the next turn."""
    work = 0
    for turn in range(start, len(turns)):
        best, first, end = turns[turn, 0], turns[turn, 1], turns[turn, 2]
        if work > _WORK_A_CALL:
            return turn
        if owners[best] >= 0:
            continue
        x, y, width, height = boxes[best, 0], boxes[best, 1], boxes[best, 2], boxes[best, 3]
        owners[best], work = best, work + end - first
        for other in range(first, end):
            box = boxes[other]
            across = max(min(x + width, box[0] + box[2]) - max(x, box[0]), 0)
            shared = across * max(min(y + height, box[1] + box[3]) - max(y, box[1]), 0)
            own, its = width * height, box[2] * box[3]
            whole = own + its - shared if over_union else min(own, its)
            if shared > least * whole and owners[other] < 0:
                owners[other] = best
    return len(turns)
