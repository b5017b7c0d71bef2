"""Histograms of gradients, hessians and counts, as integers.

A row's three numbers are packed into one int64, so that adding it to a bin is one instruction.
Every CHUNK rows, before a field can overflow, the cells are unpacked into the node's histogram.
That holds running sums over each feature's bins, which is what a search for splits reads.
Integer sums do not depend on their order, so neither does a model on the number of threads.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, signed, unsigned
from ..._runtime.vectors import convert, load, load_word, prefetch, store
from .binning import SLACK
from .layout import Layout

CHUNK = 8192
HESSIAN_SHIFT, GRADIENT_SHIFT = 14, 39  # the count has the lowest bits
# What the sizes of a chunk's numbers may add up to, and those of all rows; less, for rounding.
CHUNK_GRADIENTS, CHUNK_HESSIANS, ALL_ROWS = 2.0**24 - 2 * CHUNK, 2.0**25 - 2 * CHUNK, 2.0**30
GRADIENTS, HESSIANS, COUNTS = range(3)
_SIGN = 1 << 24
_AHEAD = 64  # rows that are prefetched


class Scratch(NamedTuple):
    """One thread's. `cells` is all zero between chunks."""

    cells: np.ndarray
    running: np.ndarray  # a panel's running sums, still packed


@inline
def add_rows(
    layout: Layout, panel: Any, rows: np.ndarray, packed: np.ndarray, cells: np.ndarray
) -> int:
    """Add rows to a panel's cells, and return their sum."""
    total, width, last = 0, panel.width, len(rows) - 1
    if width == 0:
        starts = layout.row_starts[panel.first_byte :]
        for row in rows:
            total += packed[row]
            for cell in layout.row_cells[starts[row] : starts[row + 1]]:
                cells[cell] += packed[row]
        return total
    data = layout.by_row[unsigned(panel.first_byte) :]
    for index in range(len(rows)):
        later = rows[unsigned(min(index + _AHEAD, last))]
        prefetch(data, later * width)
        prefetch(packed, later)
        amount, start = packed[rows[index]], rows[index] * width
        first, second = load_word(data, start), load_word(data, start + 4)
        third, fourth = load_word(data, start + 8), load_word(data, start + 12)
        total += amount
        _add_four(cells, 0, first, amount)
        if width > 4:
            _add_four(cells, 1024, second, amount)
        if width > 8:
            _add_four(cells, 2048, third, amount)
        if width > 12:
            _add_four(cells, 3072, fourth, amount)
    return total


@inline
def _add_four(cells: np.ndarray, first: int, word: int, amount: int) -> None:
    cells[unsigned(first + (word & 255))] += amount
    cells[unsigned(first + 256 + (word >> 8 & 255))] += amount
    cells[unsigned(first + 512 + (word >> 16 & 255))] += amount
    cells[unsigned(first + 768 + (word >> 24))] += amount


@inline
def flush(
    layout: Layout, panel: Any, scratch: Scratch, total: int, histogram: np.ndarray, adds: bool
) -> None:
    """Empty the cells into a (3, bins) histogram, which is added to or overwritten."""
    cells, running = scratch
    for link in range(panel.first_link, panel.end_link):
        cells[layout.links[unsigned(link), 1]] += cells[layout.links[unsigned(link), 0]]
    for feature in layout.features[panel.first_feature : panel.end_feature]:
        own = cells[unsigned(feature.first_cell) :]
        sums, left = running[unsigned(feature.first_bin - panel.first_bin) :], 0
        for bin_ in range(feature.n_bins):
            left += own[bin_]
            sums[bin_], own[bin_] = left, 0
        if feature.default_bin >= 0:
            for bin_ in range(feature.default_bin, feature.n_bins):
                sums[unsigned(bin_)] += total - left
    for byte in range(panel.width):  # the zeros that pad a row were counted too
        cells[256 * byte] = 0
    if panel.first_link < panel.end_link:
        for cell in range(256 * panel.width):
            cells[cell] = 0
    keep, size = -signed(adds), histogram.shape[1]
    for bin_ in range(panel.first_bin, panel.end_bin, SLACK):
        words = load(running, bin_ - panel.first_bin, SLACK)
        # Logical shifts, and then the gradient's sign bit is extended.
        gradients = (convert(words >> GRADIENT_SHIFT, np.int32) ^ _SIGN) - _SIGN
        hessians = convert(words >> HESSIAN_SHIFT, np.int32) & 2 * _SIGN - 1
        counts = convert(words, np.int32) & (1 << HESSIAN_SHIFT) - 1
        store(histogram, bin_, gradients + (load(histogram, bin_, SLACK) & keep))
        store(histogram, size + bin_, hessians + (load(histogram, size + bin_, SLACK) & keep))
        store(histogram, 2 * size + bin_, counts + (load(histogram, 2 * size + bin_, SLACK) & keep))


@inline
def subtract(panel: Any, parent: np.ndarray, child: np.ndarray) -> None:
    """Make a parent's histogram that of the child's sibling."""
    for start in range(0, parent.size, parent.shape[1]):
        for bin_ in range(start + panel.first_bin, start + panel.end_bin, SLACK):
            store(parent, bin_, load(parent, bin_, SLACK) - load(child, bin_, SLACK))
