"""Scanning a strip 64 windows wide, stage by stage. A row's survivors are the bits of a word."""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, signed, unsigned
from ..._runtime.shuffles import halves, join
from ..._runtime.vectors import lane_bits, load, lowest_bit, repeat, store
from .roles import GROUP, Pair, contrasts_of, judge

WIDTH = 64
ROW = WIDTH + GROUP  # a group that starts at the last window runs over


class Strip(NamedTuple):
    """Working space."""

    live: np.ndarray  # uint64 for each row
    examined: np.ndarray  # uint64 for each row: what was live before the first stage
    skips_first: np.ndarray  # uint64 for each row of a band, carried from strip to strip
    contrasts: np.ndarray  # (rows * ROW) float32
    scores: np.ndarray  # (rows * ROW) float32
    groups: np.ndarray  # int64, row * 64 + column


class Grid(NamedTuple):
    """Where a strip's windows are in the table."""

    origin: int
    row_stride: int
    n_columns: int
    n_rows: int


def new_strip(n_rows: int) -> Strip:
    words, numbers = np.zeros((3, n_rows), np.uint64), np.zeros((2, n_rows * ROW), np.float32)
    groups = np.zeros(n_rows * WIDTH // GROUP + 1, np.int64)
    return Strip(words[0], words[1], words[2], numbers[0], numbers[1], groups)


@inline
def scan_strip(tests: Any, stages: Any, table: np.ndarray, grid: Grid, strip: Strip) -> bool:
    """Leave in `strip` the windows that pass every stage. False if there are none."""
    _open(tests, table, grid, strip)
    for stage in range(len(stages.starts) - 1):
        n_groups = _regroup(strip, grid.n_rows)
        for index in range(0, n_groups, 2):
            first, second = strip.groups[index], strip.groups[index + 1]
            pair = pair_of(grid, strip, first, second)
            live = _live_bits(strip, first) | _live_bits(strip, second) << GROUP
            so_far = live, _both(strip.scores, first, second)
            passes, scores = judge(stages, tests, stage, table, pair, so_far)
            first_scores, second_scores = halves(scores)
            _record(strip, first, passes, first_scores)
            _record(strip, second, passes >> GROUP, second_scores)
        if stage == 0 and stages.as_opencv:
            _skip_after_rejections(strip, grid.n_rows)
        if n_groups == 0:
            return False
    return True


@inline
def _open(tests: Any, table: np.ndarray, grid: Grid, strip: Strip) -> None:
    inside = ~unsigned(0) >> unsigned(WIDTH - grid.n_columns)
    for row in range(grid.n_rows):
        live = 0
        for column in range(0, grid.n_columns, GROUP):
            contrasts = contrasts_of(tests, table, grid.origin + row * grid.row_stride + column)
            store(strip.contrasts, row * ROW + column, contrasts)
            store(strip.scores, row * ROW + column, repeat(np.float32(0), 8))
            live |= lane_bits(contrasts > 0) << column
        strip.live[row] = strip.examined[row] = unsigned(live) & inside


@inline
def _regroup(strip: Strip, n_rows: int) -> int:
    """Cover the survivors with as few groups as can be. An odd one out is paired with itself."""
    count = 0
    for row in range(n_rows):
        live = signed(strip.live[row])
        while live:
            column = lowest_bit(live)
            strip.groups[count] = strip.groups[count + 1] = row * WIDTH + column
            live &= -256 << column
            count += 1
    return count


@inline
def pair_of(grid: Grid, strip: Strip, first: int, second: int) -> Pair:
    return Pair(
        grid.origin + (first >> 6) * grid.row_stride + (first & 63),
        grid.origin + (second >> 6) * grid.row_stride + (second & 63),
        _both(strip.contrasts, first, second),
    )


@inline
def slot_of(window: int) -> int:
    return (window >> 6) * ROW + (window & 63)


@inline
def _both(numbers: np.ndarray, first: int, second: int) -> Any:
    return join(load(numbers, slot_of(first), 8), load(numbers, slot_of(second), 8))


@inline
def _live_bits(strip: Strip, group: int) -> int:
    return signed(strip.live[unsigned(group >> 6)] >> unsigned(group & 63)) & 255


@inline
def _record(strip: Strip, group: int, passes: int, scores: Any) -> None:
    strip.live[unsigned(group >> 6)] &= ~unsigned((~passes & 255) << (group & 63))
    store(strip.scores, slot_of(group), scores)


@inline
def _skip_after_rejections(strip: Strip, n_rows: int) -> None:
    """OpenCV does not look at the window after one that it saw the first stage reject.

    Along a run of rejections, every second window is thus skipped. The borrow of a subtraction
    runs along each run, and tells whether it began at an even place or an odd one.
    """
    one, odd_places = unsigned(1), unsigned(0xAAAAAAAAAAAAAAAA)
    for row in range(n_rows):
        rejected, carried = strip.examined[row] & ~strip.live[row], strip.skips_first[row]
        seen = rejected & ~carried
        alternating = ((seen << one | odd_places) - seen) ^ odd_places
        strip.live[row] &= ~(alternating ^ (rejected | carried))
        strip.skips_first[row] = (alternating & rejected) >> unsigned(63)
