"""Exact split search: sort the node's rows and try every cut. Slower than a histogram."""

from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, unsigned
from ...ranks import MISSING
from ...sorting import DIGITS, payload_of, sort_items
from .criterion import NO_SCORE, PAIR, NodeSummary, SampleStats, add_row, score_pair, score_slots
from .histograms import Cut, LeafLimits


class SortWorkspace(NamedTuple):
    items: np.ndarray
    spare: np.ndarray
    digit_starts: np.ndarray

    @classmethod
    def allocate(cls, n_items: int) -> "SortWorkspace":
        return cls(*(np.empty(size, np.int64) for size in (n_items, n_items, DIGITS)))


@kernel
def search_sorted(
    space: SortWorkspace,
    left: np.ndarray,
    stats: SampleStats,
    node: NodeSummary,
    limits: LeafLimits,
    codes: np.ndarray,
    low: int,
    high: int,
) -> Cut:
    """The best cut of `codes`, which lie in `low..high`, with missing values tried on each side."""
    items, n_missing = sorted_items(space, codes[: node.n_rows], low, high)
    best = Cut(NO_SCORE, 0, 0, False)
    for missing_left in range(1 + (n_missing > 0)):
        walked = items if missing_left else items[n_missing:]
        score, key = scan(walked, left, stats, node, limits)
        if score > best.score and low + key != MISSING:
            best = Cut(score, low + key, 0, missing_left == 1)
    return best


@inline
def sorted_items(
    space: SortWorkspace, codes: np.ndarray, low: int, high: int
) -> tuple[np.ndarray, int]:
    """Sorted items of key `code - low` and payload the row's index; and how many are missing."""
    items, n_missing = space.items[: len(codes)], 0
    for index in range(len(codes)):
        items[index] = (codes[index] - low) << 32 | index
        n_missing += codes[index] == MISSING
    sort_items(items, space.spare, space.digit_starts, high - low)
    return items, n_missing


@inline
def scan(
    items: np.ndarray, left: np.ndarray, stats: SampleStats, node: NodeSummary, limits: LeafLimits
) -> tuple[int, int]:
    """Move sorted rows left one by one. Returns the best score, and the last key on its left."""
    for slot in range(node.width):
        left[slot] = 0.0
    weight = response = 0.0
    best, best_key = NO_SCORE, 0
    for n_left in range(1, min(len(items), node.n_rows - limits.min_rows) + 1):
        key, index = items[n_left - 1] >> 32, payload_of(items[n_left - 1])
        weight += stats.amounts[unsigned(index * node.stats_per_row)]
        if node.width == PAIR:
            response += stats.amounts[index * PAIR + 1]
        else:
            add_row(left, 0, stats, node, index)
        if n_left < limits.min_rows or (n_left < len(items) and items[n_left] >> 32 == key):
            continue
        if node.width == PAIR:
            score = score_pair(node, weight, response, limits.min_weight)
        else:
            score = score_slots(node, stats, left, weight, limits.min_weight)
        if score > best:
            best, best_key = score, key
    return best, best_key
