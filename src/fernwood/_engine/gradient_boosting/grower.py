"""Growing boosted trees best first: the leader's side, which decides and hands out `jobs`."""

from typing import Any

import numpy as np

from ..._runtime.kernels import inline, kernel, signed, unsigned
from ..._runtime.rng import scramble
from ..._runtime.vectors import bits_of_float, float_of_bits
from ..trees.grow.growing_tree import pop_best, push_ready
from . import jobs
from .histogram import ALL_ROWS, CHUNK, CHUNK_GRADIENTS, CHUNK_HESSIANS
from .splitting import Limits
from .workspace import Workspace

_ROWS_FOR_THREADS = 2048  # of a pass over the rows
_DITHER_GAIN = 4.0  # what rounding at random can gain, in squared units for each hessian of a row


@kernel
def grow_trees(
    space: Workspace, first: int, updates: bool, grown: np.ndarray, sizes: np.ndarray
) -> int:
    """Grow `len(sizes)` trees from the number `first`, which counts every score's in each round.

    Their nodes go to `grown`, and how many each has to `sizes`. Returns the total.
    """
    order, n_scores, n_grown = space.order[0], len(space.data.scores), 0
    is_large = len(space.packed) >= _ROWS_FOR_THREADS
    for tree in range(len(sizes)):
        order.round, order.score = (first + tree) // n_scores, (first + tree) % n_scores
        if order.score == 0:
            jobs.run(space, jobs.DERIVE, is_large)
        set_scales(order, space.sizes[order.score])
        jobs.run(space, jobs.QUANTIZE, is_large)
        _grow(space, order, seed_of(space, first + tree))
        jobs.run(space, jobs.SUM_LEAVES, is_large)
        sizes[tree] = finish(space, order, grown[n_grown:])
        n_grown += sizes[tree]
        if updates:
            jobs.run(space, jobs.UPDATE, is_large)
    return n_grown


@inline
def seed_of(space: Workspace, tree: int) -> int:
    return signed(scramble(space.params.seed ^ signed(scramble(tree))))


@inline
def set_scales(order: Any, sizes: np.ndarray) -> None:
    order.gradient_scale = _scale_for(sizes, 0, CHUNK_GRADIENTS)
    order.hessian_scale = _scale_for(sizes, 2, CHUNK_HESSIANS)


@inline
def _scale_for(sizes: np.ndarray, part: int, in_a_chunk: float) -> float:
    """The greatest power of two at which neither a chunk's sum overflows nor the whole table's."""
    total = most = 1e-30
    for block in range(len(sizes)):
        total, most = total + sizes[block, part], max(most, sizes[block, part + 1])
    scale = min(in_a_chunk / min(total, CHUNK * most), ALL_ROWS / total)
    return float_of_bits(bits_of_float(scale) >> 52 << 52)


@inline
def _grow(space: Workspace, order: Any, seed: int) -> None:
    plant(space, order, seed)
    first, is_searched = 0, len(space.layout.panels) > 0
    while True:
        if is_searched:
            search(space, order, first)
        index = pop_best(space.frontier) if order.n_nodes < len(space.nodes) else -1
        if index < 0:
            return
        first = order.n_nodes
        is_searched = branch(space, order, index, seed)


@inline
def plant(space: Workspace, order: Any, seed: int) -> None:
    root = space.nodes[0]
    root.lower, root.upper, root.offset, root.seed = -np.inf, np.inf, 0.0, seed | 1
    root.depth = root.left = root.slot = root.count = space.frontier.sizes[1] = 0
    order.node, order.n_nodes, order.n_free = 0, 1, len(space.free_slots) - 1
    for slot in range(order.n_free):
        space.free_slots[slot] = order.n_free - slot
    for shard in range(len(space.spans)):
        root.count += space.spans[shard, 0, 1] - space.spans[shard, 0, 0]


@inline
def search(space: Workspace, order: Any, first: int) -> None:
    """Find the splits of the nodes from `first` on: the root, or the latest two."""
    for index in range(first, order.n_nodes):
        _draw_candidates(space, index)
    jobs.run(space, jobs.SEARCH, True)
    for index in range(first, order.n_nodes):
        _consider(space, order, index)


@inline
def branch(space: Workspace, order: Any, index: int, seed: int) -> bool:
    """Split a node. True if its children are to be searched; `order.node` is then the smaller."""
    nodes, first, parent = space.nodes, order.n_nodes, space.nodes[index]
    _split(space, order, index, seed)
    is_searched = order.n_nodes < len(nodes) and (nodes[first].seed | nodes[first + 1].seed) != 0
    if is_searched:
        order.node = first + (nodes[first + 1].count < nodes[first].count)
        order.subtracts = parent.slot >= 0
        nodes[order.node].slot = _take_slot(space, order)
        larger = nodes[2 * first + 1 - order.node]
        larger.slot = parent.slot if order.subtracts else _take_slot(space, order)
    else:
        _free_slot(space, order, parent)
    return is_searched


@inline
def _take_slot(space: Workspace, order: Any) -> int:
    order.n_free -= 1
    return space.free_slots[order.n_free]


@inline
def _free_slot(space: Workspace, order: Any, node: Any) -> None:
    if node.slot >= 0:
        space.free_slots[order.n_free] = node.slot
        order.n_free, node.slot = order.n_free + 1, -1


@inline
def _draw_candidates(space: Workspace, index: int) -> None:
    """Flag the features that the constraints allow the node, and of those a random share."""
    flags, features = space.candidates[~index & 1], space.layout.features
    sets = space.constraints.interactions
    if len(sets) == 0 and space.params.max_features == 1:
        return
    for place in range(len(flags)):
        flags[place] = len(sets) == 0
    for own in range(len(sets)):
        node, fits = index, True
        while node and fits:
            node = space.nodes[node].parent
            fits = sets[own, features[space.nodes[node].split.feature].column]
        for place in range(len(flags) * fits):
            flags[place] |= sets[own, features[place].column]
    n_left, state = 0, space.nodes[index].seed
    for flag in flags:
        n_left += flag
    n_wanted = signed(np.ceil(space.params.max_features * n_left))
    for place in range(len(flags)):  # selection sampling
        state = state * 6364136223846793005 + 1442695040888963407
        rank = signed(unsigned(state) >> unsigned(32)) * n_left >> 32
        is_drawn = flags[place] & (rank < n_wanted)
        n_left, n_wanted, flags[place] = n_left - flags[place], n_wanted - is_drawn, is_drawn


@inline
def _consider(space: Workspace, order: Any, index: int) -> None:
    """Keep the best of the panels' splits of a node, if it gains enough."""
    node, splits, best = space.nodes[index], space.best[:, ~index & 1], 0
    for panel in range(len(splits)):
        best = panel if splits[panel].gain > splits[best].gain else best
    limits = jobs.limits_of(space, order)
    value, hessians = _value_of(node, limits), node.sum_hessians + limits.l2
    gain = splits[best].gain - node.offset + value * (2 * node.sum_gradients + hessians * value)
    noise = _DITHER_GAIN * (1 + value * value) * node.count / max(hessians, 1.0)
    least = space.params.min_gain * order.gradient_scale**2 / order.hessian_scale
    is_split = splits[best].gain >= 0 and gain > max(noise, least)
    if is_split:
        node.split = splits[best]
        push_ready(space.frontier, index, gain)
    if not is_split or order.n_free < 2:  # then both its children will be built from their rows
        _free_slot(space, order, node)


@inline
def _value_of(node: Any, limits: Limits) -> float:
    newton = -node.sum_gradients / max(node.sum_hessians + limits.l2, 1.0)
    return min(max(newton, node.lower), node.upper)


@inline
def _split(space: Workspace, order: Any, index: int, seed: int) -> None:
    """Add two children, and partition the rows. A child that cannot be split has the seed 0."""
    parent, params, limits = space.nodes[index], space.params, jobs.limits_of(space, order)
    split, left, right = parent.split, space.nodes[order.n_nodes], space.nodes[order.n_nodes + 1]
    parent.left, order.node, order.n_nodes = order.n_nodes, index, order.n_nodes + 2
    left.sum_gradients, left.sum_hessians = split.sum_gradients, split.sum_hessians
    right.sum_gradients = parent.sum_gradients - split.sum_gradients
    right.sum_hessians = parent.sum_hessians - split.sum_hessians
    left.count, right.count = split.count, parent.count - split.count
    left.lower, left.upper = right.lower, right.upper = parent.lower, parent.upper
    feature = space.layout.features[split.feature]
    sign = space.constraints.signs[feature.column] if limits.is_bounded else 0
    middle = _value_of(left, limits) / 2 + _value_of(right, limits) / 2
    if sign > 0:
        left.upper = right.lower = middle
    elif sign < 0:
        left.lower = right.upper = middle
    for number in range(parent.left, order.n_nodes):
        child = space.nodes[number]
        child.depth, child.parent, child.left, child.slot = parent.depth + 1, index, 0, -1
        value, hessians = _value_of(child, limits), child.sum_hessians + 2 * limits.l2
        loss = value * (2 * child.sum_gradients + hessians * value)
        child.offset = max(loss, 0.0) * limits.is_bounded
        may_split = child.depth < params.max_depth and child.count >= params.min_samples_split
        child.seed = (signed(scramble(seed + number)) | 1) * may_split
    mark_sides(space, feature, split)
    jobs.run(space, jobs.PARTITION, parent.count >= _ROWS_FOR_THREADS)


@inline
def mark_sides(space: Workspace, feature: Any, split: Any) -> None:
    """Set `sides` to the bytes of the feature's bundle that go left."""
    sides, layout, marks = space.sides, space.layout, space.layout.by_bundle[-1]
    items = layout.items[feature.first_item : feature.end_item]
    if feature.default_bin >= 0 and feature.bundle < len(layout.by_bundle) - 1:
        usual = _goes_left(feature, split, feature.default_bin)
        for word in range(8):
            sides[word] = -signed(usual)
        for item in range(len(items)):
            differs = _goes_left(feature, split, items[item, 1]) != usual
            sides[items[item, 0] >> 5] ^= signed(differs) << (items[item, 0] & 31)
        return
    for word in range(8):
        sides[word] = (1 << min(max(split.bin + 1 - 32 * word, 0), 32)) - 1
    if split.missing_left and feature.n_bins > feature.n_values:
        sides[feature.n_values >> 5] |= 1 << (feature.n_values & 31)
    if feature.default_bin >= 0:  # a sparse feature is spelt out
        for row in range(len(marks)):
            marks[row] = feature.default_bin
        for item in range(len(items)):
            marks[items[item, 0]] = items[item, 1]


@inline
def _goes_left(feature: Any, split: Any, bin_: int) -> bool:
    return split.missing_left != 0 if bin_ >= feature.n_values else bin_ <= split.bin


@inline
def finish(space: Workspace, order: Any, grown: np.ndarray) -> int:
    """Give the leaves their values, and write the tree breadth first. Returns its size."""
    queue, size, params = space.frontier.pending, 1, space.params
    queue[0], unit = 0, order.hessian_scale / order.gradient_scale
    for place in range(order.n_nodes):
        index, record = queue[place], grown[place]
        node = space.nodes[index]
        record.count, record.feature, record.value, record.weight = node.count, -1, 0.0, 0.0
        if node.left:
            queue[size], queue[size + 1], size = node.left, node.left + 1, size + 2
            record.feature, record.bin = node.split.feature, node.split.bin
            record.missing_left = node.split.missing_left
            continue
        gradients = hessians = 0
        for sums in space.leaf_sums[:, index]:
            gradients, hessians = gradients + sums[0], hessians + sums[1]
        record.weight = max(hessians, 1) / (order.hessian_scale * jobs.FINE)
        slope = gradients / (order.gradient_scale * jobs.FINE)
        value = -slope / max(record.weight + params.l2, params.min_hessian)
        value = min(max(value, node.lower * unit), node.upper * unit)
        value = min(max(value, -space.data.max_step), space.data.max_step)
        record.value = space.values[index] = value * params.learning_rate
    return size
