"""The one tree grower: any feature source, any target, depth first or best first."""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, signed, unsigned
from ..._runtime.threads import checkpoint
from ..ranks import MISSING
from . import roles
from .frontier import Frontier, pop_best, pop_pending, push_pending, push_ready
from .gains import gain_of
from .histograms import Cut
from .splitter import RANDOM, Search, Split, Workspace, find_split
from .structure import DRAFT_NODE, Draft

_ROW_VISITS_A_CALL = 10_000_000  # some hundredths of a second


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


_NODES, _LEVELS = range(2)


def grow(
    source: Any, target: Any, rows: np.ndarray, search: Search, limits: Limits, stream: np.ndarray
) -> Draft:
    """Grow a tree on `rows`, whose weights in the target must be above zero."""
    most_nodes, most_levels = 2 * len(rows) - 1, source.most_levels
    space = Workspace.allocate(source, target, len(rows))
    growth = _Growth(
        np.empty(most_nodes, DRAFT_NODE),
        np.empty((2, len(rows)), np.uint32),
        np.empty(most_levels + len(rows) * bool(most_levels), np.uint32),
        np.array([1, 0]),
        Frontier.at_root(most_nodes),
    )
    growth.rows[0] = rows
    growth.nodes[:1].view(np.uint8)[:] = 0
    growth.nodes[0]["end"] = len(rows)
    while not _grow_for_a_while(source, target, space, growth, search, limits, stream):
        checkpoint()
        if len(growth.levels) - growth.sizes[_LEVELS] < most_levels:
            growth = growth._replace(levels=np.tile(growth.levels, 2))
    return Draft(growth.nodes[: growth.sizes[_NODES]], growth.rows[0], growth.levels)


@kernel
def _grow_for_a_while(
    source: Any,
    target: Any,
    space: Workspace,
    growth: _Growth,
    search: Search,
    limits: Limits,
    stream: np.ndarray,
) -> bool:
    """Whether the tree is finished. Returns early when its time or its room for levels is up."""
    visits, most_levels = 0, len(space.levels.ranks) - 1
    best_first = limits.max_leaves > 0
    while growth.sizes[_NODES] != 2 * limits.max_leaves - 1:
        if visits > _ROW_VISITS_A_CALL or growth.sizes[_LEVELS] + most_levels > len(growth.levels):
            return False
        index = pop_pending(growth.frontier)
        if index >= 0:
            record = growth.nodes[index]
            visits += (record.end - record.start + 16) * search.n_candidates
            gain = _prepare_split(source, target, space, growth, search, limits, record, stream)
            if gain < 0:
                continue
            if best_first:
                record.n_constant = 0  # sources only keep their constants in place depth first
                push_ready(growth.frontier, index, gain)
                continue
        else:
            index = pop_best(growth.frontier)
            if index < 0:
                break
        _add_children(growth, index)
    _collect_rows(growth)
    return True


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
        source, space, search, node, rows, signed(record.n_constant), stream
    )
    gain = gain_of(split.cut.score) * node.gain_scale
    if split.candidate == roles.NO_CANDIDATE or gain * (1 + 1e-9) < limits.min_gain:
        return -1.0

    keys = space.buffers[split.keys_buffer]
    parted = growth.rows[1 - (record.depth & 1), record.start : record.end]
    n_left = _partition(rows, keys, split.cut, parted)
    record.middle, record.candidate = record.start + n_left, split.candidate
    _write_test(source, space, growth, search, split, record)
    return gain


@inline
def _goes_right(key: int, cut: Cut) -> bool:
    # Subtracting 1 wraps a missing value's code around to the top.
    missing_right = np.uint32(not cut.missing_left)
    return np.uint32(key - missing_right) > np.uint32(cut.code - missing_right)


@inline
def _partition(rows: np.ndarray, keys: np.ndarray, cut: Cut, parted: np.ndarray) -> int:
    """Fill `parted` from both ends, and give the size of its left part."""
    n_left = 0
    for index in range(len(rows)):
        goes_left = not _goes_right(keys[index], cut)
        # Writing to both places saves a branch that could not be predicted.
        parted[unsigned(n_left)] = parted[unsigned(len(rows) - 1 - index + n_left)] = rows[index]
        n_left += goes_left
    return n_left


@inline
def _write_test(
    source: Any, space: Workspace, growth: _Growth, search: Search, split: Split, record: Any
) -> None:
    """Turn a cut on codes into a test on values."""
    n_rows = record.end - record.start
    codes, keys = space.buffers[split.codes_buffer, :n_rows], space.buffers[split.keys_buffer]
    last_left, first_right, has_missing = _codes_around(codes, split.cut.code)
    record.missing_left = 2 * (record.middle - record.start) > n_rows
    if has_missing:
        index = 0
        while codes[index] != MISSING:
            index += 1
        record.missing_left = not _goes_right(keys[index], split.cut)

    record.first_level, record.n_levels, record.threshold = growth.sizes[_LEVELS], 0, 0.0
    if roles.is_categorical(source, split.candidate):
        _list_levels(source, space, growth, split, record)
    elif search.method == RANDOM:
        record.threshold = split.threshold
    elif first_right == MISSING:
        record.threshold = np.inf  # only the missing values go right
    else:
        below = roles.value_of(source, split.candidate, last_left)
        above = roles.value_of(source, split.candidate, first_right)
        middle = below / 2 + above / 2
        record.threshold = middle if below <= middle < above else below


@inline
def _codes_around(codes: np.ndarray, cut: int) -> tuple[int, int, bool]:
    """The greatest code up to `cut`, the least above it (MISSING if none), and if any is missing."""
    # In 32 bits, the distance of a code on the other side wraps around and so is never the least.
    to_left = to_right = least = np.uint32(0xFFFFFFFF)
    for index in range(len(codes)):
        to_left = min(to_left, np.uint32(cut - codes[index]))
        to_right = min(to_right, np.uint32(codes[index] - cut - 1))
        least = min(least, codes[index])
    return cut - to_left, cut + 1 + to_right if to_right < 2**31 else MISSING, least == MISSING


@inline
def _list_levels(source: Any, space: Workspace, growth: _Growth, split: Split, record: Any) -> None:
    """List the levels that go the other way than missing values do. Unseen ones are not listed."""
    n_rows = record.end - record.start
    codes, keys = space.buffers[split.codes_buffer], space.buffers[split.keys_buffer]
    is_listed = space.levels.ranks
    for index in range(n_rows):
        is_listed[codes[index]] = False
    for index in range(n_rows):
        code = signed(codes[index])
        if not is_listed[code] and _goes_right(keys[index], split.cut) == record.missing_left:
            is_listed[code] = True
            growth.levels[growth.sizes[_LEVELS]] = roles.value_of(source, split.candidate, code)
            growth.sizes[_LEVELS] += 1
    record.n_levels = growth.sizes[_LEVELS] - record.first_level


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
