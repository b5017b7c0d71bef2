"""The two stage evaluators.

A hard stage (Viola and Jones, 2001) sums its own trees and compares the sum with its threshold. A
soft cascade (Bourdev and Brandt, 2005) keeps one running sum, with a rejection threshold after
every tree.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, unsigned
from ..._runtime.vectors import (
    convert,
    lane_bits,
    lowest_bit,
    maximum,
    repeat,
    select,
    without_lowest_bit,
)
from ..arrays import starts_of
from .roles import WindowGroups, evaluate_stage, final_score, goes_left
from .structure import Cascade

EPSILON = np.float32(1e-5)  # OpenCV lowers every stage's threshold by this
_RUNS = [4, 4, 8, 8, 16, 24]  # trees from one regrouping of the survivors to the next
_LATER_RUNS = 32


class HardStages(NamedTuple):
    """Trees as one chain of nodes: after a leaf comes the next tree's root.

    Sums are in fixed point. They start from what a window gets that always goes right, and add a
    gain at each node where it goes left.
    """

    starts: np.ndarray  # int64, each stage's first node, and the end of the last
    has_only_stumps: np.ndarray  # bool for each stage
    thresholds: np.ndarray  # float32
    units: np.ndarray  # float32, what 1 stands for in a stage's sums
    sums: np.ndarray  # (stages * 3) int32: the first; and the least and most that are in doubt
    score_scales: np.ndarray  # float32, what a margin of 1 in a stage adds to a window's score
    gains: np.ndarray  # int32 for each node
    values: np.ndarray  # (nodes * 2) float32, what going left or right adds in OpenCV
    skips: np.ndarray  # (nodes * 2) int32, the nodes between this one and the next on the way
    as_opencv: bool  # skip the windows that OpenCV does, and score by the last stage as it does


def hard_stages(cascade: Cascade, as_opencv: bool) -> HardStages:
    tree_ends = np.cumsum(cascade.tree_sizes, dtype=np.int64)
    trees = np.repeat(np.arange(len(tree_ends)), cascade.tree_sizes)[:, None]
    roots, is_leaf = (tree_ends - cascade.tree_sizes)[trees], cascade.children <= 0
    values = is_leaf * cascade.leaves[roots + trees - is_leaf * cascade.children]
    starts = np.append(0, tree_ends[np.cumsum(cascade.stage_sizes) - 1])
    sizes, nodes = np.diff(starts), np.arange(len(trees))[:, None]
    successors = np.where(is_leaf, tree_ends[trees], roots + cascade.children)
    reach = np.add.reduceat(np.abs(values).max(axis=1), starts[:-1], dtype=np.float64)
    spread = np.sqrt(np.add.reduceat(values.var(axis=1, dtype=np.float64), starts[:-1]))
    thresholds = cascade.stage_thresholds - EPSILON
    units = 2 ** np.ceil(np.log2(reach + 1e-20) - 29)
    points = np.rint(values / np.repeat(units, sizes)[:, None]).astype(np.int64)
    ends = _rightmost_leaves(points, np.where(is_leaf, nodes, successors))
    firsts = np.add.reduceat(ends[:, 1] * (roots == nodes)[:, 0], starts[:-1])
    doubts = (thresholds / units)[:, None] + (sizes[:, None] / 2 + 2) * [-1, 1]
    return HardStages(
        starts,
        sizes == cascade.stage_sizes,
        thresholds,
        units.astype(np.float32),
        np.column_stack([firsts, doubts.clip(-(2**30), 2**30)]).astype(np.int32).ravel(),
        (1 / (len(sizes) * np.maximum(spread, 1e-9))).astype(np.float32),
        (ends[:, 0] - ends[:, 1]).astype(np.int32),
        values.ravel(),
        (successors - nodes - 1).astype(np.int32).ravel(),
        as_opencv,
    )


def _rightmost_leaves(values: np.ndarray, children: np.ndarray) -> np.ndarray:
    """The (nodes, 2) values reached from each branch by going right. A leaf's child is its node."""
    last = children[:, 1]
    while not np.array_equal(last, further := last[last]):
        last = further
    return np.where(children == np.arange(len(last))[:, None], values, values[last[children], 1])


@evaluate_stage.of(HardStages)
def _evaluate_hard(
    stages: HardStages, tests: Any, stage: int, table: np.ndarray, pair: WindowGroups, so_far: Any
) -> Any:
    """OpenCV adds in float64. Integers are faster, so only a sum near the threshold is redone."""
    (live, scores), at = so_far, unsigned(stage)
    sums, threshold = _sums(tests, stages, stage, table, pair), stages.thresholds[at]
    passes = lane_bits(sums > stages.sums[unsigned(3 * stage + 2)]) & live
    doubtful = ~lane_bits(sums < stages.sums[unsigned(3 * stage + 1)]) & live & ~passes
    while doubtful:
        lane = lowest_bit(doubtful)
        passes |= (_exact_sum(tests, stages, stage, table, pair, lane) >= threshold) << lane
        doubtful = without_lowest_bit(doubtful)
    margins = convert(sums, np.float32) * stages.units[at] - threshold
    return passes, scores + margins * stages.score_scales[at]


@final_score.of(HardStages)
def _final_hard_score(
    stages: HardStages, tests: Any, stage: int, table: np.ndarray, pair: WindowGroups, score: float
) -> float:
    if stages.as_opencv:
        return _exact_sum(tests, stages, stage, table, pair, 0)
    return score


@inline
def _sums(tests: Any, stages: HardStages, stage: int, table: np.ndarray, pair: WindowGroups) -> Any:
    start, end = stages.starts[unsigned(stage)], stages.starts[unsigned(stage + 1)]
    gains, skips, sums = stages.gains, stages.skips, repeat(stages.sums[unsigned(3 * stage)], 16)
    if stages.has_only_stumps[unsigned(stage)]:
        for node in range(start, end):
            sums = sums + select(goes_left(tests, node, table, pair), gains[unsigned(node)], 0)
        return sums
    # Every node is tried on every window, and counts for those that do not skip it.
    waits = repeat(np.int32(0), 16)
    for node in range(start, end):
        is_here = waits == 0
        turns_left = goes_left(tests, node, table, pair) & is_here
        sums = sums + select(turns_left, gains[unsigned(node)], 0)
        waits = select(is_here, skips[unsigned(2 * node + 1)], waits - 1)
        waits = select(turns_left, skips[unsigned(2 * node)], waits)
    return sums


@inline
def _exact_sum(
    tests: Any, stages: HardStages, stage: int, table: np.ndarray, pair: WindowGroups, lane: int
) -> float:
    total, wait = 0.0, 0
    # Every node is tried, so that a test need not wait for the answer of the last.
    for node in range(stages.starts[stage], stages.starts[stage + 1]):
        branch = unsigned(
            2 * node + 1 - (lane_bits(goes_left(tests, node, table, pair)) >> lane & 1)
        )
        total += stages.values[branch] * (wait == 0)
        wait += (stages.skips[branch] + 1) * (wait == 0) - 1
    return total


class SoftStages(NamedTuple):
    """Trees in runs, each of which the scanner treats as a stage."""

    starts: np.ndarray  # int64, the first tree of each run, and the end of the last
    roots: np.ndarray  # int64, each tree's first node, and the end of the last
    thresholds: np.ndarray  # float32, the rejection threshold after each tree
    leaves: np.ndarray  # float32
    as_opencv: bool = False


def soft_stages(cascade: Cascade, tree_counts: Sequence[int]) -> SoftStages:
    """`cascade` is several end to end, of so many trees each. A run lies within one."""
    n_trees, firsts = len(cascade.tree_sizes), starts_of(list(tree_counts))
    steps = np.cumsum([0, *_RUNS] + [_LATER_RUNS] * (n_trees // _LATER_RUNS))
    starts = [first + steps[steps < end - first] for first, end in pairwise(firsts)]
    roots = np.append(0, np.cumsum(cascade.tree_sizes, dtype=np.int64))
    return SoftStages(
        np.concatenate([*starts, [n_trees]]), roots, cascade.stage_thresholds, cascade.leaves
    )


@evaluate_stage.of(SoftStages)
def _evaluate_soft(
    stages: SoftStages, tests: Any, stage: int, table: np.ndarray, pair: WindowGroups, so_far: Any
) -> Any:
    (live, sums), shortfall = so_far, repeat(np.float32(0), 16)
    for tree in range(stages.starts[stage], stages.starts[stage + 1]):
        root = stages.roots[unsigned(tree)]
        size = stages.roots[unsigned(tree + 1)] - root
        walk = _Walk(tests, table, pair, stages.leaves, root, root + tree - size)
        if size == 1:
            sums = sums + _one_deep(walk, 0)
        elif size == 3:
            sums = sums + _two_deep(walk, 0)
        elif size == 7:
            sums = sums + _three_deep(walk, 0)
        else:
            sums = sums + _choose(walk, 0, _three_deep(walk, 1), _three_deep(walk, 2))
        shortfall = maximum(repeat(stages.thresholds[unsigned(tree)], 16) - sums, shortfall)
    return live & lane_bits(shortfall == 0), sums


@final_score.of(SoftStages)
def _final_soft_score(
    stages: SoftStages, tests: Any, stage: int, table: np.ndarray, pair: WindowGroups, score: float
) -> float:
    return score - stages.thresholds[stages.starts[stage + 1] - 1]


class _Walk(NamedTuple):
    """One tree on sixteen windows. Every node is tried, and the answers choose among the leaves."""

    tests: Any
    table: np.ndarray
    pair: WindowGroups
    leaves: np.ndarray
    root: int
    leaf_offset: int  # numbering goes on from the nodes through the leaves


@inline
def _choose(walk: _Walk, node: int, left: Any, right: Any) -> Any:
    return select(goes_left(walk.tests, walk.root + node, walk.table, walk.pair), left, right)


@inline
def _one_deep(walk: _Walk, node: int) -> Any:
    left = walk.leaf_offset + 2 * node + 1
    return _choose(walk, node, walk.leaves[unsigned(left)], walk.leaves[unsigned(left + 1)])


@inline
def _two_deep(walk: _Walk, node: int) -> Any:
    return _choose(walk, node, _one_deep(walk, 2 * node + 1), _one_deep(walk, 2 * node + 2))


@inline
def _three_deep(walk: _Walk, node: int) -> Any:
    return _choose(walk, node, _two_deep(walk, 2 * node + 1), _two_deep(walk, 2 * node + 2))
