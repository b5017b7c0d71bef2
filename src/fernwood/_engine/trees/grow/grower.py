"""The tree grower: greedy top-down induction (CART) over any feature source and any target.

Nodes are split depth first, or best first under `max_leaf_nodes`. The kernel returns to Python
every few hundredths of a second, so that Ctrl-C is noticed, and resumes from its state.
"""

from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, signed
from ...._runtime.threads import checkpoint
from ..split import roles
from ..split.criterion import gain_of
from ..split.splitter import SplitParams, SplitWorkspace, find_split
from .growing_tree import (
    NODE_RECORD,
    Frontier,
    GrowingTree,
    count_pending,
    pop_best,
    pop_pending,
    push_pending,
    push_ready,
)
from .partition import partition, write_test

_ROW_VISITS_PER_CALL = 10_000_000  # some hundredths of a second
_ROWS_PER_COPY = 40_000


class GrowthLimits(NamedTuple):
    """When a node stays a leaf."""

    max_depth: int
    max_leaf_nodes: int  # 0: no limit, and depth first
    min_samples_split: int
    min_gain: float  # in weighted impurity


class Room(NamedTuple):
    """The buffers of a tree. The next one can reuse them, once the `GrowingTree` is done with."""

    space: SplitWorkspace
    nodes: np.ndarray
    rows: np.ndarray
    frontier: Frontier

    @classmethod
    def allocate(cls, source: Any, target: Any, n_rows: int) -> "Room":
        nodes, rows = np.empty(2 * n_rows, NODE_RECORD), np.empty(2 * n_rows, np.uint32)
        space = SplitWorkspace.allocate(source, target, n_rows)
        return cls(space, nodes, rows, Frontier.allocate(len(nodes)))


class _GrowerState(NamedTuple):
    """All that the kernel needs to resume."""

    nodes: np.ndarray
    rows: np.ndarray  # (2, n): a node's rows are in `rows[depth % 2]`, its children's in the other
    categories: np.ndarray  # the lists of the categorical splits, concatenated
    sizes: np.ndarray  # how many nodes and categories are in use
    frontier: Frontier

    @classmethod
    def below(cls, growing: GrowingTree, max_categories: int, room: Room) -> "_GrowerState":
        """The state in which the tree's deepest nodes are pending."""
        n_rows, depths = len(growing.rows), growing.nodes["depth"]
        nodes, buffers = room.nodes, room.rows[: 2 * n_rows].reshape(2, n_rows)
        nodes[: len(depths)], buffers[: 1 + (len(depths) > 1)] = growing.nodes, growing.rows
        n_listed, n_more = len(growing.categories), max_categories and max_categories + n_rows
        categories = np.empty(n_listed + n_more, np.uint32)
        categories[:n_listed] = growing.categories
        room.frontier.start_at(np.flatnonzero(depths == depths.max()))
        return cls(nodes, buffers, categories, np.array([len(depths), n_listed]), room.frontier)


_NODES, _CATEGORIES = range(2)


class _WorkBudget(NamedTuple):
    """When the kernel returns before the tree is finished."""

    max_visits: int
    min_pending: int  # with fewer pending nodes, the copied subtree is finished
    copy_up_to: int  # stop at a node of up to this many rows, to copy them; 0 for never


_FINISHED, _PAUSED, _AT_NODE_TO_COPY = range(3)


def grow(
    source: Any,
    target: Any,
    growing: GrowingTree,
    params: SplitParams,
    limits: GrowthLimits,
    rng: np.ndarray,
    room: Room | None = None,
) -> GrowingTree:
    """Grow on from a tree's deepest nodes, whose rows' weights in the target must be above zero.

    The source and the target may differ from before.
    """
    rows, max_categories = growing.rows, source.max_categories
    room = room or Room.allocate(source, target, len(rows))
    space, state = room.space, _GrowerState.below(growing, max_categories, room)

    def work(source: Any, target: Any, budget: _WorkBudget) -> int:
        nonlocal state
        while True:
            end = _grow_nodes(source, target, space, state, params, limits, budget, rng)
            checkpoint()
            if end != _PAUSED:
                return end
            if len(state.categories) - state.sizes[_CATEGORIES] < max_categories:
                state = state._replace(categories=np.tile(state.categories, 2))

    # In a table far larger than the cache, a subtree grows faster on a copy of its own rows.
    is_large = len(rows) > 4 * _ROWS_PER_COPY and limits.max_depth > 1
    copies = is_large and not limits.max_leaf_nodes and hasattr(source, "take")
    # Larger copies leave fewer levels to read the whole table, but each thread holds one.
    copy_up_to = min(max(len(rows) // 5, _ROWS_PER_COPY), 3 * _ROWS_PER_COPY)
    budget = _WorkBudget(_ROW_VISITS_PER_CALL, 0, copies * copy_up_to)
    while work(source, target, budget) != _FINISHED:
        pending = state.frontier.stack()
        record = state.nodes[top := int(pending[-1])]
        places = state.rows[:, record["start"] : record["end"]]
        own = places[record["depth"] % 2].copy()
        places[:], inside = np.arange(len(own)), slice(state.sizes[_NODES], None)
        work(source.take(own), target.take(own), _WorkBudget(_ROW_VISITS_PER_CALL, len(pending), 0))
        places[:] = own.take(places)
        for nodes in state.nodes[top : top + 1], state.nodes[: state.sizes[_NODES]][inside]:
            for field in "row_below", "row_above":
                nodes[field] = own.take(nodes[field], mode="clip")  # a leaf's are not set
    n_nodes, n_categories = state.sizes
    return GrowingTree(state.nodes[:n_nodes], state.rows[0], state.categories[:n_categories])


@kernel
def _grow_nodes(
    source: Any,
    target: Any,
    space: SplitWorkspace,
    state: _GrowerState,
    params: SplitParams,
    limits: GrowthLimits,
    budget: _WorkBudget,
    rng: np.ndarray,
) -> int:
    """Split the frontier's nodes, depth first or best first, and return the reason for stopping.

    It pauses when the budget, or the room for categories, is used up.
    """
    visits, max_categories, frontier = 0, len(space.categories.ranks) - 1, state.frontier
    while state.sizes[_NODES] != 2 * limits.max_leaf_nodes - 1:
        if count_pending(frontier) < budget.min_pending:
            return _FINISHED
        is_full = state.sizes[_CATEGORIES] + max_categories > len(state.categories)
        if visits > budget.max_visits or is_full:
            return _PAUSED
        index = pop_pending(frontier)
        if index >= 0:
            record = state.nodes[index]
            if budget.copy_up_to // 8 < record.end - record.start <= budget.copy_up_to:
                push_pending(frontier, index)
                return _AT_NODE_TO_COPY
            visits += (record.end - record.start + 16) * params.n_candidates
            gain = _prepare_split(source, target, space, state, params, limits, record, rng)
            if gain < 0:
                continue
            if limits.max_leaf_nodes:
                record.n_constant = 0  # a source remembers constants only depth first
                push_ready(frontier, index, gain)
                continue
        else:
            index = pop_best(frontier)
            if index < 0:
                break
        _add_children(state, index)
    _collect_rows(state)
    return _FINISHED


@inline
def _prepare_split(
    source: Any,
    target: Any,
    space: SplitWorkspace,
    state: _GrowerState,
    params: SplitParams,
    limits: GrowthLimits,
    record: Any,
    rng: np.ndarray,
) -> float:
    """Find a node's split and partition its rows. Returns the gain, or -1 for a leaf."""
    if record.end - record.start < limits.min_samples_split or record.depth >= limits.max_depth:
        return -1.0
    rows = state.rows[record.depth & 1, record.start : record.end]
    node = roles.init_node(target, rows, space.stats)
    if node.best_gain == 0:
        return -1.0
    split, record.n_constant = find_split(
        source, target, space, params, node, rows, signed(record.n_constant), rng
    )
    gain = gain_of(split.cut.score) * node.gain_scale
    if split.candidate == roles.NO_CANDIDATE or gain * (1 + 1e-9) < limits.min_gain:
        return -1.0

    ordinals = space.buffers[split.ordinals_buffer]
    parted = state.rows[1 - (record.depth & 1), record.start : record.end]
    n_left = partition(rows, ordinals, split.cut, parted)
    roles.after_split(target, split.candidate, parted, n_left)
    record.middle, record.candidate = record.start + n_left, split.candidate
    record.first_category = state.sizes[_CATEGORIES]
    categories = state.categories[record.first_category :]
    write_test(source, space, params, split, rows, record, categories)
    state.sizes[_CATEGORIES] += record.n_categories
    return gain


@inline
def _add_children(state: _GrowerState, index: int) -> None:
    """Append two pending nodes, the left one on top of the stack."""
    parent = state.nodes[index]
    parent.left = state.sizes[_NODES]
    state.sizes[_NODES] += 2
    for side in range(1, -1, -1):
        child = state.nodes[parent.left + side]
        child.start = parent.middle if side else parent.start
        child.end = parent.end if side else parent.middle
        child.left, child.depth, child.n_constant = 0, parent.depth + 1, parent.n_constant
        child.is_unfinished = False
        push_pending(state.frontier, parent.left + side)


@inline
def _collect_rows(state: _GrowerState) -> None:
    """Copy the rows of the leaves at odd depths into the first of the two buffers."""
    for index in range(state.sizes[_NODES]):
        record = state.nodes[index]
        if record.left == 0 and record.depth & 1:
            for place in range(record.start, record.end):
                state.rows[0, place] = state.rows[1, place]
