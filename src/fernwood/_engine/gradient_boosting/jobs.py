"""The passes over rows and histograms, each of which the threads share."""

from typing import Any

import numpy as np

from ..._runtime import team
from ..._runtime.kernels import inline, kernel, never_inline, signed, unsigned
from ..._runtime.rng import scramble
from ..._runtime.shuffles import compress, gather, look_up
from ..._runtime.vectors import bits_of_single, count_bits, lane_bits, load, single_of_bits, store
from . import histogram
from .histogram import CHUNK, GRADIENT_SHIFT, HESSIAN_SHIFT
from .losses import derive
from .splitting import Limits, gain_of, search_feature, write_split
from .workspace import BLOCK, Workspace

DERIVE, QUANTIZE, SEARCH, PARTITION, SUM_LEAVES, UPDATE = range(6)
FINE = 2.0**30  # a leaf's value comes from integers with so many more steps than a histogram's


@inline
def run(space: Workspace, job: int, is_shared: bool) -> None:
    """The leader's side of a job."""
    space.order[0].job, n_tasks = job, len(space.board) - 1
    is_shared &= n_tasks > 1
    number = team.post_job(space.board) if is_shared else 0
    _take_tasks(space, number, 0)
    if is_shared:
        team.await_tasks(space.board, number)


@kernel
def serve(space: Workspace, thread: int) -> None:
    """A helper's side, until no job comes for a while."""
    number = team.await_job(space.board, 0)
    while number:
        _take_tasks(space, number, thread)
        number = team.await_job(space.board, number)


@kernel
def _take_tasks(space: Workspace, number: int, thread: int) -> None:
    """Its own first, whose data is in its cache. A job of the number 0 is not shared."""
    never_inline()
    n_tasks = len(space.board) - 1
    for turn in range(n_tasks):
        task = (thread + turn) % n_tasks
        if number and not team.claim_task(space.board, number, task):
            continue
        order = space.order[0]
        if order.job == SEARCH:
            for panel in range(task, len(space.layout.panels), n_tasks):
                _search_panel(space, order, panel, task)
        elif order.job == PARTITION:
            _partition_node(space, order.node, task)
        elif order.job == DERIVE:
            _derive(space, order, task)
        elif order.job == QUANTIZE:
            _quantize(space, order, task)
        else:
            _visit_leaves(space, order, task)
        if number:
            team.end_task(space.board, number, task)


@inline
def _derive(space: Workspace, order: Any, shard: int) -> None:
    data, end = space.data, space.shard_starts[shard + 1]
    for first in range(space.shard_starts[shard], end, BLOCK):
        y, loss = data.y[first : min(first + BLOCK, end)], (data.loss_kind, order.parameter)
        derive(loss, y, data.scores, first, space.derivatives, space.room[shard])
        weights = data.weights[unsigned(first) :]
        for part in range(2 * len(data.scores)):
            own, top = space.derivatives[part >> 1, part & 1, unsigned(first) :], np.int32(0)
            if data.is_weighted:
                for row in range(len(y)):
                    own[row] *= weights[row]
            for row in range(len(y)):
                top = max(top, np.int32(bits_of_single(own[row]) & 0x7FFFFFFF))
            # A sum of integers, which unlike one of floats can be taken in vectors.
            most, total = max(np.float64(single_of_bits(top)), 1e-30), np.int32(0)
            factor = np.float32(2.0**20 / most)
            for row in range(len(y)):
                total = np.int32(total + np.int32(abs(own[row]) * factor))
            sizes = space.sizes[part >> 1, first // BLOCK, 2 * (part & 1) :]
            sizes[0], sizes[1] = (total + len(y)) * (most * 2.0**-20), most


@inline
def _quantize(space: Workspace, order: Any, shard: int) -> None:
    """Round at random, so that sums are unbiased; and list the root's rows."""
    start, end = space.shard_starts[shard], space.shard_starts[shard + 1]
    gradients = space.derivatives[order.score, 0, start:end]
    hessians, packed = space.derivatives[order.score, 1, start:end], space.packed[start:end]
    salt, first = np.uint32(scramble(space.params.seed + order.round)), order.first_row + start
    gradient_scale, hessian_scale = order.gradient_scale, order.hessian_scale
    for row in range(len(packed)):
        dither = np.int32(_hash(np.uint32(first + row), salt) & 0xFFFF) * 2.0**-16
        gradient = np.int32(np.floor(gradients[row] * gradient_scale + dither))
        hessian = np.int32(hessians[row] * hessian_scale + dither)
        packed[row] = (signed(gradient) << GRADIENT_SHIFT) + (signed(hessian) << HESSIAN_SHIFT) + 1
    rows, middle = space.rows[signed(space.data.has_outsiders), start:end], end
    for row in range(len(rows)):
        rows[row] = start + row
    if space.data.has_outsiders:
        marks, weights = space.layout.by_bundle[-1], space.data.weights[start:end]
        own, limit = marks[start:end], np.uint32(space.params.subsample * 65536)
        for row in range(len(own)):
            own[row] = (_hash(np.uint32(first + row), salt) >> 16 < limit) & (weights[row] > 0)
        middle = start + _partition(marks, _ONLY_ONE, rows, space.rows[0, start:end])
    span = space.spans[shard, 0]
    span[0], span[1], span[2], span[3] = start, middle, middle, end


_ONLY_ONE = np.array([2, 0, 0, 0, 0, 0, 0, 0], np.uint32)


@inline
def _hash(row: np.uint32, salt: np.uint32) -> np.uint32:
    mixed = np.uint32(np.uint32(row * np.uint32(0x9E3779B1)) ^ salt)
    mixed = np.uint32(np.uint32(mixed ^ mixed >> 15) * np.uint32(0x85EBCA6B))
    mixed = np.uint32(np.uint32(mixed ^ mixed >> 13) * np.uint32(0xC2B2AE35))
    return np.uint32(mixed ^ mixed >> 16)


@inline
def _partition_node(space: Workspace, index: int, shard: int) -> None:
    node, spans = space.nodes[index], space.spans[shard]
    layout, bundle = space.layout, space.layout.features[node.split.feature].bundle
    codes = layout.by_column[~bundle] if bundle < 0 else layout.by_bundle[bundle]
    for part in range(0, 4, 2):
        start, end = spans[index, part], spans[index, part + 1]
        rows, parted = space.rows[node.depth & 1, start:end], space.rows[~node.depth & 1, start:end]
        middle = start + _partition(codes, space.sides, rows, parted)
        spans[node.left, part], spans[node.left, part + 1] = start, middle
        spans[node.left + 1, part], spans[node.left + 1, part + 1] = middle, end


@inline
def _partition(codes: np.ndarray, sides: np.ndarray, rows: np.ndarray, parted: np.ndarray) -> int:
    """From both ends, without branches. Returns the number of rows whose byte is in `sides`."""
    n_left, n_single, words = 0, len(rows) % 8, load(sides, 0, 8)
    for index in range(n_single):
        code = codes[rows[index]]
        parted[unsigned(n_left)] = parted[unsigned(len(rows) - 1 - index + n_left)] = rows[index]
        n_left += sides[code >> 5] >> (code & 31) & 1
    for first in range(n_single, len(rows), 8):
        own = gather(codes, 1, rows, first, first + 8)
        lefts = lane_bits(look_up(words, own >> 5 & 7) >> (own & 31) & 1 == 1)
        batch = compress(load(rows, first, 8), lefts)
        store(parted, n_left, batch)
        store(parted, len(rows) - 8 - first + n_left, batch)
        n_left += count_bits(lefts)
    return n_left


@inline
def limits_of(space: Workspace, order: Any) -> Limits:
    params, scale = space.params, order.hessian_scale
    least, is_bounded = max(params.min_hessian * scale, 1.0), len(space.constraints.signs) > 0
    return Limits(params.l2 * scale, least, params.min_samples_leaf, is_bounded)


@inline
def _search_panel(space: Workspace, order: Any, index: int, task: int) -> None:
    """Build the histograms of the node `order.node` and of any sibling, and search them."""
    layout, panel, limits = space.layout, space.layout.panels[index], limits_of(space, order)
    for turn in range(1 + (order.node > 0)):
        number = order.node if turn == 0 else (order.node - 1 ^ 1) + 1
        node, side = space.nodes[number], ~number & 1
        sums = space.histograms[node.slot]
        if turn and order.subtracts:
            histogram.subtract(panel, sums, space.histograms[space.nodes[order.node].slot])
        elif not order.is_built:
            _build(space, panel, number, task)
        split, best = space.best[index, side], -1
        split.gain = -1.0
        if number == 0:  # whose totals are not known before
            node = _root_of_panel(space, panel, sums, task)
        for place in range(panel.first_feature, panel.end_feature if node.seed else 0):
            if space.candidates[side, unsigned(place)]:
                feature = layout.features[unsigned(place)]
                sign = space.constraints.signs[feature.column] if limits.is_bounded else 0
                draw = (node.seed + 2 * place) * space.params.random_thresholds
                score = search_feature(sums, feature, node, limits, sign, draw)
                if gain_of(score) > split.gain:
                    best, split.gain, split.feature = score, gain_of(score), place
        if best >= 0:
            write_split(sums, layout.features[split.feature], node, best, split)


@inline
def _build(space: Workspace, panel: Any, number: int, task: int) -> None:
    node, scratch = space.nodes[number], histogram.Scratch(space.cells[task], space.running[task])
    rows, sums, n_shards = space.rows[node.depth & 1], space.histograms[node.slot], len(space.spans)
    shard, start, adds = 0, space.spans[0, number, 0], False
    while shard < n_shards:
        held = total = 0
        while shard < n_shards and held < CHUNK:
            end = min(space.spans[shard, number, 1], start + CHUNK - held)
            total += histogram.add_rows(
                space.layout, panel, rows[start:end], space.packed, scratch.cells
            )
            held, start = held + end - start, end
            if end == space.spans[shard, number, 1]:
                shard += 1
                start = space.spans[min(shard, n_shards - 1), number, 0]
        histogram.flush(space.layout, panel, scratch, total, sums, adds)
        adds = True


@inline
def _root_of_panel(space: Workspace, panel: Any, sums: np.ndarray, task: int) -> Any:
    """Every panel writes the same totals."""
    root, feature = space.nodes[0], space.layout.features[panel.first_feature]
    last = feature.first_bin + feature.n_bins - 1
    root.sum_gradients, root.sum_hessians, root.count = sums[0, last], sums[1, last], sums[2, last]
    return root


@inline
def _visit_leaves(space: Workspace, order: Any, shard: int) -> None:
    """Sum each leaf's derivatives, or add its value to its rows' scores."""
    gradients, hessians = space.derivatives[order.score, 0], space.derivatives[order.score, 1]
    scores, scales = space.data.scores[order.score], (order.gradient_scale, order.hessian_scale)
    for index in range(order.n_nodes):
        node, span = space.nodes[index], space.spans[shard, index]
        if node.left:
            continue
        rows, value = space.rows[node.depth & 1], space.values[index]
        if order.job == UPDATE:
            for part in range(0, 4, 2):
                for row in rows[span[part] : span[part + 1]]:
                    scores[row] += value
        else:
            gradient = hessian = 0
            for row in rows[span[0] : span[1]]:
                gradient += signed(gradients[row] * (scales[0] * FINE))
                hessian += signed(hessians[row] * (scales[1] * FINE))
            space.leaf_sums[shard, index, 0], space.leaf_sums[shard, index, 1] = gradient, hessian
