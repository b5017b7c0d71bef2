"""Viola-Jones stages, each of which sums its own trees."""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, unsigned
from ..._runtime.vectors import lane_bits, lowest_bit, repeat, select, without_lowest_bit
from .roles import Pair, final_score, goes_left, judge
from .structure import Cascade

EPSILON = np.float32(1e-5)  # OpenCV lowers every stage's threshold by this


class Stages(NamedTuple):
    """Trees as one chain of nodes: after a leaf comes the next tree's root."""

    starts: np.ndarray  # int64, each stage's first node, and the end of the last
    has_only_stumps: np.ndarray  # bool for each stage
    thresholds: np.ndarray  # float32
    doubts: np.ndarray  # float32, how far rounding can move a stage's sum
    units: np.ndarray  # float32, what a margin of 1 in a stage adds to a window's score
    values: np.ndarray  # (nodes * 2) float32, what going left or right adds to the sum
    successors: np.ndarray  # (nodes * 2) int32
    as_opencv: bool  # skip the windows that OpenCV does, and score by the last stage as it does


def chained(cascade: Cascade, as_opencv: bool) -> Stages:
    tree_ends = np.cumsum(cascade.tree_sizes, dtype=np.int64)
    trees = np.repeat(np.arange(len(tree_ends)), cascade.tree_sizes)[:, None]
    roots, is_leaf = (tree_ends - cascade.tree_sizes)[trees], cascade.children <= 0
    values = is_leaf * cascade.leaves[roots + trees - is_leaf * cascade.children]
    starts = np.append(0, tree_ends[np.cumsum(cascade.stage_sizes) - 1])
    sizes = np.diff(starts)
    reach = np.add.reduceat(np.abs(values).max(axis=1), starts[:-1], dtype=np.float64)
    spread = np.sqrt(np.add.reduceat(values.var(axis=1, dtype=np.float64), starts[:-1]))
    with np.errstate(over="ignore"):
        doubts = ((sizes + 1) * reach * 2.0**-23).astype(np.float32)
    return Stages(
        starts,
        sizes == cascade.stage_sizes,
        cascade.stage_thresholds - EPSILON,
        np.where(reach < 1e37, doubts, np.float32(np.inf)),
        (1 / (len(sizes) * np.maximum(spread, 1e-9))).astype(np.float32),
        values.ravel(),
        np.where(is_leaf, tree_ends[trees], roots + cascade.children).astype(np.int32).ravel(),
        as_opencv,
    )


@judge.of(Stages)
def _judge(
    stages: Stages, tests: Any, stage: int, table: np.ndarray, pair: Pair, so_far: Any
) -> Any:
    """OpenCV adds in float64. Float32 is faster, and only a sum in doubt is worked out again."""
    live, scores = so_far
    threshold, doubt = stages.thresholds[stage], stages.doubts[stage]
    margins = _sums(tests, stages, stage, table, pair) - threshold
    passes = lane_bits(margins > doubt) & live
    doubtful = ~lane_bits(margins < -doubt) & live & ~passes
    while doubtful:
        lane = lowest_bit(doubtful)
        passes |= (_exact_sum(tests, stages, stage, table, pair, lane) >= threshold) << lane
        doubtful = without_lowest_bit(doubtful)
    return passes, scores + margins * stages.units[stage]


@final_score.of(Stages)
def _final_score(stages: Stages, tests: Any, table: np.ndarray, pair: Pair, score: float) -> float:
    if stages.as_opencv:
        return _exact_sum(tests, stages, len(stages.thresholds) - 1, table, pair, 0)
    return score


@inline
def _sums(tests: Any, stages: Stages, stage: int, table: np.ndarray, pair: Pair) -> Any:
    start, end = stages.starts[stage], stages.starts[stage + 1]
    values, successors, sums = stages.values, stages.successors, repeat(np.float32(0), 16)
    if stages.has_only_stumps[stage]:
        for node in range(start, end):
            left, right = values[unsigned(2 * node)], values[unsigned(2 * node + 1)]
            sums = sums + select(goes_left(tests, node, table, pair), left, right)
        return sums
    # Every node is tried on every window, and counts for those whose path has reached it.
    reached = repeat(np.int32(start), 16)
    for node in range(start, end):
        is_left, is_here = goes_left(tests, node, table, pair), reached == node
        left, right = unsigned(2 * node), unsigned(2 * node + 1)
        sums = sums + select(is_here, select(is_left, values[left], values[right]), 0)
        reached = select(is_here, select(is_left, successors[left], successors[right]), reached)
    return sums


@inline
def _exact_sum(
    tests: Any, stages: Stages, stage: int, table: np.ndarray, pair: Pair, lane: int
) -> float:
    total, node = 0.0, stages.starts[stage]
    while node < stages.starts[stage + 1]:
        branch = 2 * node + 1 - (lane_bits(goes_left(tests, node, table, pair)) >> lane & 1)
        total += stages.values[branch]
        node = stages.successors[branch]
    return total
