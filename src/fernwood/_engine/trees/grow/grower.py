"""The one tree grower: any feature source, any target, depth first, best first or by levels."""

from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, signed
from ...._runtime.threads import checkpoint
from ..split import roles
from ..split.criterion import gain_of
from ..split.splitter import Search, Workspace, find_split
from .growing_tree import (
    DRAFT_NODE,
    Draft,
    Frontier,
    count_pending,
    pop_best,
    pop_pending,
    push_pending,
    push_ready,
)
from .partition import partition, write_test

_ROW_VISITS_A_CALL = 10_000_000  # some hundredths of a second
_ROWS_A_COPY = 40_000


class Limits(NamedTuple):
    max_depth: int
    max_leaves: int  # 0: no limit, and depth first
    min_rows_to_split: int
    min_gain: float  # in weighted impurity


class _Growth(NamedTuple):
    nodes: np.ndarray
    rows: np.ndarray  # (2, n): a node's rows are in `rows[depth % 2]`, its children's in the other
    levels: np.ndarray  # of the subset splits, end to end
    sizes: np.ndarray  # how many nodes and levels are in use
    frontier: Frontier

    @classmethod
    def below(cls, draft: Draft, most_levels: int) -> "_Growth":
        """With the draft's deepest nodes pending."""
        n_rows, depths = len(draft.rows), draft.nodes["depth"]
        nodes, buffers = np.empty(2 * n_rows - 1, DRAFT_NODE), np.empty((2, n_rows), np.uint32)
        nodes[: len(depths)], buffers[: 1 + (len(depths) > 1)] = draft.nodes, draft.rows
        levels = np.empty(len(draft.levels) + (most_levels and most_levels + n_rows), np.uint32)
        levels[: len(draft.levels)] = draft.levels
        frontier = Frontier.at(np.flatnonzero(depths == depths.max()), len(nodes))
        return cls(nodes, buffers, levels, np.array([len(depths), len(draft.levels)]), frontier)


_NODES, _LEVELS = range(2)


class _Stint(NamedTuple):
    """When a call of the kernel ends, other than with the tree finished."""

    most_visits: int
    fewest_pending: int  # with fewer, the subtree that it was given is finished
    copy_up_to: int  # the most rows of a node that is worth copying; 0 for none


_FINISHED, _PAUSED, _AT_NODE_TO_COPY = range(3)


def grow(
    source: Any, target: Any, rows: np.ndarray, search: Search, limits: Limits, stream: np.ndarray
) -> Draft:
    """Grow a tree on `rows`, whose weights in the target must be above zero."""
    return deepen(source, target, Draft.of_root(rows), search, limits, stream)


def deepen(
    source: Any, target: Any, draft: Draft, search: Search, limits: Limits, stream: np.ndarray
) -> Draft:
    """Grow on from a draft's last level. Between calls, the source and the target may change."""
    rows, most_levels = draft.rows, source.most_levels
    space, growth = Workspace.allocate(source, target, len(rows)), _Growth.below(draft, most_levels)

    def work(source: Any, target: Any, stint: _Stint) -> int:
        nonlocal growth
        while True:
            end = _grow_for_a_while(source, target, space, growth, search, limits, stint, stream)
            checkpoint()
            if end != _PAUSED:
                return end
            if len(growth.levels) - growth.sizes[_LEVELS] < most_levels:
                growth = growth._replace(levels=np.tile(growth.levels, 2))

    # In a table far larger than the cache, a subtree grows faster on a copy of its own rows.
    copies = len(rows) > 4 * _ROWS_A_COPY and not limits.max_leaves and hasattr(source, "take")
    while work(source, target, _Stint(_ROW_VISITS_A_CALL, 0, copies * _ROWS_A_COPY)) != _FINISHED:
        pending = growth.frontier.stack()
        record = growth.nodes[pending[-1]]
        places = growth.rows[:, record["start"] : record["end"]]
        own = places[record["depth"] % 2].copy()
        places[:] = np.arange(len(own))
        work(source.take(own), target.take(own), _Stint(_ROW_VISITS_A_CALL, len(pending), 0))
        places[:] = own.take(places)
    n_nodes, n_levels = growth.sizes
    return Draft(growth.nodes[:n_nodes], growth.rows[0], growth.levels[:n_levels])


@kernel
def _grow_for_a_while(
    source: Any,
    target: Any,
    space: Workspace,
    growth: _Growth,
    search: Search,
    limits: Limits,
    stint: _Stint,
    stream: np.ndarray,
) -> int:
    """Says why it has stopped. It pauses when its time, or its room for levels, is used up."""
    visits, most_levels, frontier = 0, len(space.levels.ranks) - 1, growth.frontier
    while growth.sizes[_NODES] != 2 * limits.max_leaves - 1:
        if count_pending(frontier) < stint.fewest_pending:
            return _FINISHED
        if visits > stint.most_visits or growth.sizes[_LEVELS] + most_levels > len(growth.levels):
            return _PAUSED
        index = pop_pending(frontier)
        if index >= 0:
            record = growth.nodes[index]
            if stint.copy_up_to // 8 < record.end - record.start <= stint.copy_up_to:
                push_pending(frontier, index)
                return _AT_NODE_TO_COPY
            visits += (record.end - record.start + 16) * search.n_candidates
            gain = _prepare_split(source, target, space, growth, search, limits, record, stream)
            if gain < 0:
                continue
            if limits.max_leaves:
                record.n_constant = 0  # sources only keep their constants in place depth first
                push_ready(frontier, index, gain)
                continue
        else:
            index = pop_best(frontier)
            if index < 0:
                break
        _add_children(growth, index)
    _collect_rows(growth)
    return _FINISHED


@inline
def _prepare_split(
    source: Any,
    target: Any,
    space: Workspace,
    growth: _Growth,
    search: Search,
    limits: Limits,
    record: Any,
    stream: np.ndarray,
) -> float:
    """Find a node's test and part its rows. Gives the gain, or -1 if the node must stay a leaf."""
    if record.end - record.start < limits.min_rows_to_split or record.depth >= limits.max_depth:
        return -1.0
    rows = growth.rows[record.depth & 1, record.start : record.end]
    node = roles.open_node(target, rows, space.entries)
    if node.best_gain == 0:
        return -1.0
    split, record.n_constant = find_split(
        source, target, space, search, node, rows, signed(record.n_constant), stream
    )
    gain = gain_of(split.cut.score) * node.gain_scale
    if split.candidate == roles.NO_CANDIDATE or gain * (1 + 1e-9) < limits.min_gain:
        return -1.0

    keys = space.buffers[split.keys_buffer]
    parted = growth.rows[1 - (record.depth & 1), record.start : record.end]
    n_left = partition(rows, keys, split.cut, parted)
    roles.close_node(target, split.candidate, parted, n_left)
    record.middle, record.candidate = record.start + n_left, split.candidate
    record.first_level = growth.sizes[_LEVELS]
    write_test(source, space, search, split, record, growth.levels[record.first_level :])
    growth.sizes[_LEVELS] += record.n_levels
    return gain


@inline
def _add_children(growth: _Growth, index: int) -> None:
    parent = growth.nodes[index]
    parent.left = growth.sizes[_NODES]
    growth.sizes[_NODES] += 2
    for side in range(1, -1, -1):
        child = growth.nodes[parent.left + side]
        child.start = parent.middle if side else parent.start
        child.end = parent.end if side else parent.middle
        child.left, child.depth, child.n_constant = 0, parent.depth + 1, parent.n_constant
        push_pending(growth.frontier, parent.left + side)


@inline
def _collect_rows(growth: _Growth) -> None:
    """Bring every leaf's rows into the first of the two buffers."""
    for index in range(growth.sizes[_NODES]):
        record = growth.nodes[index]
        if record.left == 0 and record.depth & 1:
            for place in range(record.start, record.end):
                growth.rows[0, place] = growth.rows[1, place]
