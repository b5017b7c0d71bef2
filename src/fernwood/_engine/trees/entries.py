"""A node's rows in the form that the search for a cut reads, whatever the target is."""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, unsigned
from ..._runtime.vectors import repeat, store, unpack

PAIR = 2  # the width of a node that is summed as (weight, weight * response)
LANES = 4  # any other width is a multiple of this

# Rows are added to bins in batches: all their addresses are read first, then all are written.
# Where speculative store bypass is off, as on many cloud machines, a read cannot start until the
# address of every earlier write is known, and going row by row takes over twice as long.
BATCH = 4
PADDING = BATCH * PAIR


class Entries(NamedTuple):
    """A node's rows, written as what each adds to a histogram bin of `Node.width` slots.

    Row `i` of the node has `Node.entries_a_row` entries; entry `e`, at `i * entries_a_row + e`,
    adds `amounts[e]` to slot `slots[e]`. A row's first amount is its weight. In a node of width
    PAIR the slots are 0 and 1, and neither `slots` nor the two arrays below them are written.
    """

    amounts: np.ndarray
    slots: np.ndarray
    totals: np.ndarray  # of each slot, over the node
    is_weight: np.ndarray  # 1.0 for the slots that add up to a bin's weight, else 0.0


class Node(NamedTuple):
    """What a target reports about a node's rows."""

    n_rows: int
    width: int
    entries_a_row: int
    weight: float
    response: float  # the total of slot 1 in a node of width PAIR
    by_entropy: bool  # else cuts are scored by squared error, which for classes is Gini
    best_gain: float  # no cut can gain more; 0 for a pure node, infinite when unknown
    gain_scale: float  # turns a gain into the fall in weighted impurity


@inline
def pad_last_batch(entries: Entries, n_entries: int) -> None:
    """Follow the node's entries with some that add nothing."""
    store(entries.amounts, n_entries, repeat(0.0, PADDING))
    store(entries.slots, n_entries, repeat(np.uint32(0), BATCH))


@inline
def add_batch(sums: np.ndarray, places: Any, entries: Entries, entry: int) -> None:
    """Add a batch of entries' amounts to `sums`, at a vector of places."""
    first, second, third, fourth = unpack(places)
    sums[first] += entries.amounts[unsigned(entry)]
    sums[second] += entries.amounts[unsigned(entry + 1)]
    sums[third] += entries.amounts[unsigned(entry + 2)]
    sums[fourth] += entries.amounts[unsigned(entry + 3)]


@inline
def add_row(sums: np.ndarray, start: int, entries: Entries, node: Node, index: int) -> None:
    """Add one row to the bin at `start`, in a node whose width is not PAIR."""
    for entry in range(index * node.entries_a_row, (index + 1) * node.entries_a_row):
        sums[unsigned(start + entries.slots[unsigned(entry)])] += entries.amounts[unsigned(entry)]
