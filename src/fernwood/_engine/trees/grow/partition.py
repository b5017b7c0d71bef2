"""Applying a split: partitioning the node's rows, and recording its threshold or categories."""

from typing import Any

import numpy as np

from ...._runtime.kernels import inline, kernel, read_only, signed, unsigned
from ...._runtime.shuffles import compress
from ...._runtime.vectors import (
    count_bits,
    lane_bits,
    least_lane,
    load,
    lowest_bit,
    minimum,
    repeat,
    store,
)
from ...ranks import MISSING
from ..split import roles
from ..split.criterion import PADDING, WIDE
from ..split.histograms import Cut, go_right
from ..split.splitter import RANDOM, Split, SplitParams, SplitWorkspace


@inline
def _goes_right(ordinal: int, cut: Cut) -> bool:
    return bool(lane_bits(go_right(repeat(ordinal, 1), cut)))


@inline
def partition(rows: np.ndarray, ordinals: np.ndarray, cut: Cut, parted: np.ndarray) -> int:
    """Branchless partition of `rows` into `parted`, from both ends. Returns the left's size."""
    n_left, n_single = 0, len(rows) % WIDE
    # Writing to both ends saves a branch that could not be predicted.
    for index in range(n_single):
        parted[unsigned(n_left)] = parted[unsigned(len(rows) - 1 - index + n_left)] = rows[index]
        n_left += not _goes_right(ordinals[index], cut)
    for first in range(n_single, len(rows), WIDE):
        lefts = lane_bits(go_right(load(ordinals, first, WIDE), cut)) ^ 255
        batch = compress(load(rows, first, WIDE), lefts)
        store(parted, n_left, batch)
        store(parted, len(rows) - WIDE - first + n_left, batch)
        n_left += count_bits(lefts)
    return n_left


@inline
def write_test(
    source: Any,
    space: SplitWorkspace,
    params: SplitParams,
    split: Split,
    rows: np.ndarray,
    record: Any,
    categories: np.ndarray,
) -> None:
    """Record a cut on codes as a test on values, with any categories at the start of `categories`.

    If the node has no missing value, missing values will go to the larger child.
    """
    n_rows = record.end - record.start
    codes, ordinals = space.buffers[split.codes_buffer], space.buffers[split.ordinals_buffer]
    last_left, first_right, has_missing = _codes_around(codes, n_rows, split.cut.code)
    record.missing_left = 2 * (record.middle - record.start) > n_rows
    if has_missing:
        index = _find(codes, MISSING)
        record.missing_left = not _goes_right(ordinals[index], split.cut)

    record.n_categories, record.threshold, record.is_unfinished = 0, 0.0, False
    if roles.count_categories(source, split.candidate):
        _list_categories(source, space, split, record, categories)
    elif first_right == MISSING:
        record.threshold = np.inf  # only the missing values go right
    elif not roles.lists_values(source, split.candidate):
        record.is_unfinished = True
        record.threshold = split.threshold if params.method == RANDOM else np.nan
        record.row_below = rows[unsigned(_find(codes, last_left))]
        record.row_above = rows[unsigned(_find(codes, first_right))]
    elif params.method == RANDOM:
        record.threshold = split.threshold
    else:
        below = roles.value_of(source, split.candidate, last_left)
        above = roles.value_of(source, split.candidate, first_right)
        record.threshold = midpoint(below, above)


def finish_thresholds(nodes: np.ndarray, X: np.ndarray) -> None:
    """Write those that wait for values from the contiguous float table."""
    flat = X.ravel("K")
    singles, doubles = (read_only(flat if X.dtype == kind else flat[:0], kind) for kind in "fd")
    _finish_thresholds(nodes, singles, doubles, *(stride // X.itemsize for stride in X.strides))


@kernel
def _finish_thresholds(
    nodes: np.ndarray, singles: np.ndarray, doubles: np.ndarray, row_stride: int, column_stride: int
) -> None:
    """In a loop of its own, so that the cache misses overlap. One of the two tables is empty."""
    for record in nodes:
        if record.is_unfinished:
            start = record.candidate * column_stride
            first, second = (
                start + record.row_below * row_stride,
                start + record.row_above * row_stride,
            )
            below = singles[first] if len(singles) else doubles[first]
            above = singles[second] if len(singles) else doubles[second]
            is_between = (below <= record.threshold) & (record.threshold < above)
            record.threshold = record.threshold if is_between else midpoint(below, above)
            record.is_unfinished = False


@inline
def _find(codes: np.ndarray, code: int) -> int:
    """The first index of a code that is there."""
    first, found = 0, 0
    while not found:
        found = lane_bits(load(codes, first, PADDING) == code)
        first += PADDING
    return first - PADDING + lowest_bit(found)


@inline
def midpoint(below: float, above: float) -> float:
    """A threshold that separates two values, however close or large they are."""
    middle = below / 2 + above / 2
    return middle if below <= middle < above else below


@inline
def _codes_around(codes: np.ndarray, n_rows: int, cut: int) -> tuple[int, int, bool]:
    """The codes just below and above `cut` (MISSING if none is above), and if any is missing."""
    store(codes, n_rows, repeat(codes[0], WIDE))
    # In 32 bits, the distance of a code on the other side wraps around and so is never the least.
    below = above = lowest = repeat(np.uint32(0xFFFFFFFF), WIDE)
    for first in range(0, n_rows, WIDE):
        batch = load(codes, first, WIDE)
        below = minimum(below, repeat(np.uint32(cut), WIDE) - batch)
        above, lowest = minimum(above, batch - (cut + 1)), minimum(lowest, batch)
    to_left, to_right, least = least_lane(below), least_lane(above), least_lane(lowest)
    first_right = cut + 1 + signed(to_right) if to_right < 2**31 else MISSING
    return cut - signed(to_left), first_right, least == MISSING


@inline
def _list_categories(
    source: Any, space: SplitWorkspace, split: Split, record: Any, categories: np.ndarray
) -> None:
    """List the node's categories that go to the side that missing values do not."""
    n_rows = record.end - record.start
    codes, ordinals = space.buffers[split.codes_buffer], space.buffers[split.ordinals_buffer]
    is_listed = space.categories.ranks
    for index in range(n_rows):
        is_listed[codes[index]] = _goes_right(ordinals[index], split.cut) == record.missing_left
    found, n_found = space.sorting.items, 0
    for index in range(n_rows):  # without branches, which could not be predicted
        found[unsigned(n_found)] = codes[index]
        n_found += is_listed[codes[index]]
        is_listed[codes[index]] = False
    for index in range(n_found):
        categories[index] = roles.value_of(source, split.candidate, found[index])
    record.n_categories = n_found
