"""The targets of classification and regression trees, with any number of outputs."""

from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, signed, unsigned
from ...._runtime.shuffles import interleave, take_eight
from ...._runtime.vectors import (
    absolute,
    any_lane,
    convert,
    count_bits,
    greatest_lane,
    least_lane,
    load,
    maximum,
    minimum,
    prefetch,
    repeat,
    select,
    store,
    sum_lanes,
)
from ..leaves import ClassLeaves, NumberLeaves
from ..structure import LeafRows
from . import roles
from .criterion import (
    BATCH,
    IN_ORDER,
    LANES,
    PADDING,
    PAIR,
    WIDE,
    NodeSummary,
    SampleStats,
    add_batch,
    pad_last_batch,
)

_SLOTS = np.arange(64)


class ClassTarget(NamedTuple):
    """The classes of all outputs are numbered in one sequence, the first output's first."""

    labels: np.ndarray  # (rows, outputs) uint32
    weights: np.ndarray
    slot_of_class: np.ndarray  # scratch: all -1 between nodes
    class_of_slot: np.ndarray
    by_entropy: bool

    @classmethod
    def of(
        cls, labels: np.ndarray, weights: np.ndarray, n_classes: int, by_entropy: bool
    ) -> "ClassTarget":
        return cls(labels, weights, np.full(n_classes, -1), np.full(n_classes, -1), by_entropy)

    def take(self, rows: np.ndarray) -> "ClassTarget":
        return self._replace(labels=self.labels.take(rows, 0), weights=self.weights.take(rows))

    @property
    def max_slots(self) -> int:
        return len(self.slot_of_class)

    @property
    def max_stats(self) -> int:
        return max(PAIR, self.labels.shape[1])

    def leaves(self, leaf_rows: LeafRows, weight_unit: float, value_unit: float) -> ClassLeaves:
        """The leaves that hold these rows, in the units that the target was divided by."""
        n_rows, most = leaf_rows.sizes(), len(leaf_rows.rows) * self.labels.shape[1]
        leaves = ClassLeaves(
            n_rows, np.empty_like(n_rows), np.empty(most, np.int32), np.empty(most)
        )
        size = _sum_classes(self, leaf_rows, leaves)
        return leaves._replace(
            classes=leaves.classes[:size].copy(), weights=leaves.weights[:size] * weight_unit
        )


class NumberTarget(NamedTuple):
    values: np.ndarray  # (rows, outputs), scaled so that squares stay in range
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "NumberTarget":
        return NumberTarget(self.values.take(rows, 0), self.weights.take(rows))

    @property
    def max_slots(self) -> int:
        return 1 + self.values.shape[1]

    @property
    def max_stats(self) -> int:
        return self.max_slots

    def leaves(self, leaf_rows: LeafRows, weight_unit: float, value_unit: float) -> NumberLeaves:
        n_rows = leaf_rows.sizes()
        weights, deviations = np.empty(len(n_rows)), np.empty(len(n_rows))
        means = np.empty((len(n_rows), self.values.shape[1]))
        leaves = NumberLeaves(n_rows, weights, means, deviations)
        _sum_numbers(self, leaf_rows, leaves)
        return NumberLeaves(
            n_rows, weights * weight_unit, means * value_unit, deviations * value_unit
        )


@roles.init_node.of(ClassTarget)
def _init_classes(target: ClassTarget, rows: np.ndarray, stats: SampleStats) -> NodeSummary:
    if target.labels.shape[1] > 1:
        return _init_many_classes(target, rows, stats)
    low = high = repeat(target.labels[rows[0], 0], WIDE)
    present, one = repeat(0, WIDE), repeat(1, WIDE)
    for first in range(0, len(rows), WIDE):
        labels = take_eight(target.labels, 1, rows, first)
        store(stats.slots, first, labels)
        low, high = minimum(low, labels), maximum(high, labels)
        present = present | one << convert(labels & 63, np.int64)
    least, most, classes = signed(least_lane(low)), signed(greatest_lane(high)), any_lane(present)
    if least == most:
        return NodeSummary(len(rows), PAIR, PAIR, 1.0, 0.0, False, 0.0, 2.0)
    if most - least >= 64:  # so that two classes may share a bit
        return _init_many_classes(target, rows, stats)
    if count_bits(classes) == 2 and not target.by_entropy:
        return _init_two_classes(target, rows, stats, least)
    return _init_some_classes(target, rows, stats, classes)


@inline
def _weights_of(weights: np.ndarray, rows: np.ndarray, first: int) -> Any:
    """Of WIDE rows; 0 past the last."""
    is_row = load(IN_ORDER, 0, WIDE) < len(rows) - first
    return select(is_row, take_eight(weights, 1, rows, first), 0.0)


@inline
def _init_two_classes(
    target: ClassTarget, rows: np.ndarray, stats: SampleStats, least: int
) -> NodeSummary:
    """Most nodes hold two classes, where Gini impurity is twice the squared error of 0 and 1.

    The rows' classes are in `stats.slots`, here and in `_init_some_classes`.
    """
    weights = responses = repeat(0.0, WIDE)
    for first in range(0, len(rows), WIDE):
        own = _weights_of(target.weights, rows, first)
        ones = select(load(stats.slots, first, WIDE) == least, 0.0, own)
        store(stats.amounts, first * PAIR, interleave(own, ones))
        weights, responses = weights + own, responses + ones
    weight, response = sum_lanes(weights), sum_lanes(responses)
    best_gain = _reachable(response - response * response / weight, response)
    return NodeSummary(len(rows), PAIR, PAIR, weight, response, False, best_gain, 2.0)


@inline
def _init_some_classes(
    target: ClassTarget, rows: np.ndarray, stats: SampleStats, classes: int
) -> NodeSummary:
    """A class's slot is its rank in `classes`, the set of those present, modulo 64."""
    weights, n_slots = repeat(0.0, WIDE), count_bits(classes)
    for first in range(0, len(rows), WIDE):
        own = _weights_of(target.weights, rows, first)
        store(stats.amounts, first, own)
        weights = weights + own
    for index in range(len(rows)):
        stats.slots[index] = count_bits(classes & (1 << (stats.slots[index] & 63)) - 1)
    for first in range(0, n_slots, PADDING):  # in registers, since rows of one class often follow
        totals, slots = repeat(0.0, PADDING), load(_SLOTS, first, PADDING)
        for index in range(len(rows)):
            totals = select(slots == stats.slots[index], totals + stats.amounts[index], totals)
        store(stats.totals, first, totals)
        store(stats.is_weight, first, repeat(1.0, PADDING))
    width = signed(n_slots + LANES - 1) & -LANES
    return NodeSummary(len(rows), width, 1, sum_lanes(weights), 0.0, target.by_entropy, np.inf, 1.0)


@inline
def _init_many_classes(target: ClassTarget, rows: np.ndarray, stats: SampleStats) -> NodeSummary:
    """Only the classes that are present get a slot, so deep nodes have narrow histograms."""
    n_outputs = target.labels.shape[1]
    n_slots = 0
    for output in range(n_outputs):
        for index in range(len(rows)):
            label = target.labels[rows[index], output]
            slot = target.slot_of_class[label]
            if slot < 0:
                slot = target.slot_of_class[label] = n_slots
                target.class_of_slot[slot] = label
                stats.totals[slot], stats.is_weight[slot] = 0.0, output == 0
                n_slots += 1
            stat = unsigned(index * n_outputs + output)
            stats.slots[stat], stats.amounts[stat] = slot, target.weights[rows[index]]
    pad_last_batch(stats, len(rows) * n_outputs)
    for stat in range(0, len(rows) * n_outputs, BATCH):
        add_batch(stats.totals, load(stats.slots, stat, BATCH), stats, stat)
    weight = 0.0
    for slot in range(n_slots):
        target.slot_of_class[unsigned(target.class_of_slot[slot])] = -1
        weight += stats.totals[slot] * stats.is_weight[slot]
    best_gain = np.inf if n_slots > n_outputs else 0.0
    width = _pad(stats, n_slots)
    return NodeSummary(
        len(rows), width, n_outputs, weight, 0.0, target.by_entropy, best_gain, 1 / n_outputs
    )


@roles.init_node.of(NumberTarget)
def _init_numbers(target: NumberTarget, rows: np.ndarray, stats: SampleStats) -> NodeSummary:
    # Values are shifted by the node's first one, so a large offset costs no precision.
    if target.values.shape[1] == 1:
        return _init_one_output(target, rows, stats)
    return _init_several_outputs(target, rows, stats)


@inline
def _init_one_output(target: NumberTarget, rows: np.ndarray, stats: SampleStats) -> NodeSummary:
    origin = target.values[rows[0], 0]
    weights = responses = all_squares = sizes = repeat(0.0, WIDE)
    for first in range(0, len(rows), WIDE):
        values = take_eight(target.values, 1, rows, first) - origin
        own = _weights_of(target.weights, rows, first)
        store(stats.amounts, first * PAIR, interleave(own, own * values))
        weights, responses = weights + own, responses + own * values
        all_squares, sizes = all_squares + own * values * values, sizes + absolute(values)
    weight, response, squares = sum_lanes(weights), sum_lanes(responses), sum_lanes(all_squares)
    varies = sum_lanes(sizes) > 0
    best_gain = _reachable(squares - response * response / weight, squares) if varies else 0.0
    return NodeSummary(len(rows), PAIR, PAIR, weight, response, False, best_gain, 1.0)


@inline
def _init_several_outputs(
    target: NumberTarget, rows: np.ndarray, stats: SampleStats
) -> NodeSummary:
    n_slots = 1 + target.values.shape[1]
    varies = False
    for slot in range(n_slots):
        total = 0.0
        for index in range(len(rows)):
            amount = target.weights[rows[index]]
            if slot > 0:
                value = target.values[rows[index], slot - 1] - target.values[rows[0], slot - 1]
                varies |= value != 0.0
                amount *= value
            stat = unsigned(index * n_slots + slot)
            stats.slots[stat], stats.amounts[stat] = slot, amount
            total += amount
        stats.totals[slot], stats.is_weight[slot] = total, slot == 0
    width, best_gain = _pad(stats, n_slots), np.inf if varies else 0.0
    return NodeSummary(
        len(rows), width, n_slots, stats.totals[0], 0.0, False, best_gain, 1 / (n_slots - 1)
    )


@inline
def _reachable(squared_error: float, subtracted_from: float) -> float:
    """A node's squared error as a bound on its gains; infinite after heavy cancellation."""
    return squared_error if squared_error > 1e-4 * subtracted_from else np.inf


@inline
def _pad(stats: SampleStats, n_slots: int) -> int:
    """Zero the slots up to a whole number of vectors. Returns that width."""
    for slot in range(n_slots, n_slots + LANES):
        stats.totals[unsigned(slot)] = stats.is_weight[unsigned(slot)] = 0.0
    return signed(n_slots + LANES - 1) & -LANES


@inline
def _fetch_ahead(leaf_rows: LeafRows, leaf: int, targets: np.ndarray, weights: np.ndarray) -> None:
    """Prefetch the first rows of a later leaf."""
    later = min(leaf + 4, len(leaf_rows.starts) - 1)
    for lane in range(4):
        row = leaf_rows.rows[min(leaf_rows.starts[later] + lane, leaf_rows.ends[later] - 1)]
        prefetch(targets, row * targets.shape[1])
        prefetch(weights, row)


@kernel
def _sum_classes(target: ClassTarget, leaf_rows: LeafRows, leaves: ClassLeaves) -> int:
    """Sum the class weights of each leaf, and return the number of items written."""
    size = 0
    for leaf in range(len(leaf_rows.starts)):
        _fetch_ahead(leaf_rows, leaf, target.labels, target.weights)
        first, rows = size, leaf_rows.rows[leaf_rows.starts[leaf] : leaf_rows.ends[leaf]]
        for output in range(target.labels.shape[1]):
            index = 0
            while index < len(rows):  # a run of one class at a time, which mostly is the leaf
                label, weight = target.labels[rows[index], output], 0.0
                while index < len(rows) and target.labels[rows[index], output] == label:
                    weight, index = weight + target.weights[rows[index]], index + 1
                if target.slot_of_class[label] < 0:
                    target.slot_of_class[label] = size
                    leaves.classes[size], leaves.weights[size] = label, 0.0
                    size += 1
                leaves.weights[unsigned(target.slot_of_class[label])] += weight
        leaves.n_classes[leaf] = size - first
        for item in range(first, size):
            target.slot_of_class[leaves.classes[item]] = -1
    return size


@kernel
def _sum_numbers(target: NumberTarget, leaf_rows: LeafRows, leaves: NumberLeaves) -> None:
    """Write each leaf's weight, mean and deviation, by the two-pass algorithm."""
    n_outputs = target.values.shape[1]
    for leaf in range(len(leaf_rows.starts)):
        _fetch_ahead(leaf_rows, leaf, target.values, target.weights)
        rows = leaf_rows.rows[leaf_rows.starts[leaf] : leaf_rows.ends[leaf]]
        weight = squares = 0.0
        for output in range(n_outputs):
            origin = target.values[rows[0], output]  # keeps a pure leaf's mean exact
            weight = total = 0.0
            for row in rows:
                weight += target.weights[row]
                total += target.weights[row] * (target.values[row, output] - origin)
            mean = leaves.means[leaf, output] = origin + total / weight
            for row in rows:
                error = target.values[row, output] - mean
                squares += target.weights[row] * error * error
        leaves.weights[leaf] = weight
        leaves.deviations[leaf] = np.sqrt(squares / weight / n_outputs)
