"""The targets of table trees: classes and numbers, each with any number of outputs."""

from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, signed, unsigned
from ...._runtime.vectors import load
from . import roles
from .criterion import BATCH, LANES, PAIR, Entries, Node, add_batch, pad_last_batch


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
    def most_slots(self) -> int:
        return len(self.slot_of_class)

    @property
    def most_entries(self) -> int:
        return max(PAIR, self.labels.shape[1])


class NumberTarget(NamedTuple):
    values: np.ndarray  # (rows, outputs), scaled so that squares stay in range
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "NumberTarget":
        return NumberTarget(self.values.take(rows, 0), self.weights.take(rows))

    @property
    def most_slots(self) -> int:
        return 1 + self.values.shape[1]

    @property
    def most_entries(self) -> int:
        return self.most_slots


@roles.open_node.of(ClassTarget)
def _open_classes(target: ClassTarget, rows: np.ndarray, entries: Entries) -> Node:
    if target.labels.shape[1] == 1 and not target.by_entropy:
        node = _open_two_classes(target, rows, entries)
        if node.n_rows == len(rows):
            return node
    return _open_many_classes(target, rows, entries)


@inline
def _open_two_classes(target: ClassTarget, rows: np.ndarray, entries: Entries) -> Node:
    """Most nodes hold two classes, and there Gini is a multiple of the labels' squared error.

    Gives up at a third class, with fewer rows than it was asked for.
    """
    first = other = target.labels[rows[0], 0]
    n_rows = 0
    while n_rows < len(rows) and other == first:
        other = target.labels[rows[n_rows], 0]
        n_rows += 1
    if other == first:
        return Node(len(rows), PAIR, PAIR, 1.0, 0.0, False, 0.0, 2.0)
    weight = response = 0.0
    for index in range(len(rows)):
        label, row_weight = target.labels[rows[index], 0], target.weights[rows[index]]
        if min(label ^ first, label ^ other):
            return Node(index, PAIR, PAIR, weight, response, False, 0.0, 2.0)
        row_response = row_weight * (signed(label) - signed(first))  # a 0/1 one would be a branch
        entries.amounts[2 * index], entries.amounts[2 * index + 1] = row_weight, row_response
        weight += row_weight
        response += row_response
    step = float(signed(other) - signed(first))
    best_gain = _reachable(step * response - response * response / weight, step * response)
    return Node(len(rows), PAIR, PAIR, weight, response, False, best_gain, 2.0 / (step * step))


@inline
def _open_many_classes(target: ClassTarget, rows: np.ndarray, entries: Entries) -> Node:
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
                entries.totals[slot], entries.is_weight[slot] = 0.0, output == 0
                n_slots += 1
            entry = unsigned(index * n_outputs + output)
            entries.slots[entry], entries.amounts[entry] = slot, target.weights[rows[index]]
    pad_last_batch(entries, len(rows) * n_outputs)
    for entry in range(0, len(rows) * n_outputs, BATCH):
        add_batch(entries.totals, load(entries.slots, entry, BATCH), entries, entry)
    weight = 0.0
    for slot in range(n_slots):
        target.slot_of_class[unsigned(target.class_of_slot[slot])] = -1
        weight += entries.totals[slot] * entries.is_weight[slot]
    best_gain = np.inf if n_slots > n_outputs else 0.0
    width = _pad(entries, n_slots)
    return Node(
        len(rows), width, n_outputs, weight, 0.0, target.by_entropy, best_gain, 1 / n_outputs
    )


@roles.open_node.of(NumberTarget)
def _open_numbers(target: NumberTarget, rows: np.ndarray, entries: Entries) -> Node:
    # Values are measured from the node's first row: an offset in the target then costs no digits.
    if target.values.shape[1] == 1:
        return _open_one_number(target, rows, entries)
    return _open_several_numbers(target, rows, entries)


@inline
def _open_one_number(target: NumberTarget, rows: np.ndarray, entries: Entries) -> Node:
    origin = target.values[rows[0], 0]
    weight = response = squares = 0.0
    varies = False
    for index in range(len(rows)):
        value, row_weight = target.values[rows[index], 0] - origin, target.weights[rows[index]]
        entries.amounts[2 * index], entries.amounts[2 * index + 1] = row_weight, row_weight * value
        weight += row_weight
        response += row_weight * value
        squares += row_weight * value * value
        varies |= value != 0.0
    best_gain = _reachable(squares - response * response / weight, squares) if varies else 0.0
    return Node(len(rows), PAIR, PAIR, weight, response, False, best_gain, 1.0)


@inline
def _open_several_numbers(target: NumberTarget, rows: np.ndarray, entries: Entries) -> Node:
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
            entry = unsigned(index * n_slots + slot)
            entries.slots[entry], entries.amounts[entry] = slot, amount
            total += amount
        entries.totals[slot], entries.is_weight[slot] = total, slot == 0
    width, best_gain = _pad(entries, n_slots), np.inf if varies else 0.0
    return Node(
        len(rows), width, n_slots, entries.totals[0], 0.0, False, best_gain, 1 / (n_slots - 1)
    )


@inline
def _reachable(squared_error: float, subtracted_from: float) -> float:
    """A node's squared error as the bound on its gains, unless rounding has eaten its digits."""
    return squared_error if squared_error > 1e-4 * subtracted_from else np.inf


@inline
def _pad(entries: Entries, n_slots: int) -> int:
    """Fill up to a whole number of vectors with empty slots, and give that width."""
    for slot in range(n_slots, n_slots + LANES):
        entries.totals[unsigned(slot)] = entries.is_weight[unsigned(slot)] = 0.0
    return signed(n_slots + LANES - 1) & -LANES
