"""A soft cascade: one running sum, which must stay above a floor after every tree."""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, unsigned
from ..._runtime.vectors import lane_bits, maximum, repeat, select
from .roles import Pair, final_score, goes_left, judge
from .structure import Cascade

_RUNS = [4, 4, 8, 8, 16, 24]  # trees from one regrouping of the survivors to the next
_LATER_RUNS = 32


class SoftStages(NamedTuple):
    starts: np.ndarray  # int64, the first tree of each run, and the end of the last
    roots: np.ndarray  # int64, each tree's first node, and the end of the last
    floors: np.ndarray  # float32 for each tree
    leaves: np.ndarray  # float32
    as_opencv: bool = False


def soft_stages(cascade: Cascade) -> SoftStages:
    n_trees = len(cascade.tree_sizes)
    starts = np.cumsum([0, *_RUNS] + [_LATER_RUNS] * (n_trees // _LATER_RUNS))
    roots = np.append(0, np.cumsum(cascade.tree_sizes, dtype=np.int64))
    starts = np.append(starts[starts < n_trees], n_trees)
    return SoftStages(starts, roots, cascade.stage_thresholds, cascade.leaves)


@judge.of(SoftStages)
def _judge(
    stages: SoftStages, tests: Any, stage: int, table: np.ndarray, pair: Pair, so_far: Any
) -> Any:
    (live, sums), deepest_fall = so_far, repeat(np.float32(0), 16)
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
        deepest_fall = maximum(repeat(stages.floors[unsigned(tree)], 16) - sums, deepest_fall)
    return live & lane_bits(deepest_fall == 0), sums


@final_score.of(SoftStages)
def _final_score(
    stages: SoftStages, tests: Any, table: np.ndarray, pair: Pair, score: float
) -> float:
    return score - stages.floors[-1]


class _Walk(NamedTuple):
    """One tree on sixteen windows. Every node is tried, and the answers choose among the leaves."""

    tests: Any
    table: np.ndarray
    pair: Pair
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
