"""The scanning kernel. A tile is resized, integrated and scanned while it is in the CPU's cache.

A band is a row of tiles, and a strip is a part of a tile 64 windows wide. A strip is scanned stage
by stage, and the surviving windows of each of its rows are the bits of a word.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, signed, unsigned
from ..._runtime.shuffles import halves, join
from ..._runtime.vectors import lane_bits, load, lowest_bit, repeat, store, without_lowest_bit
from ..imaging.resize import Resampler, resize_part
from .roles import (
    GROUP,
    Tile,
    WindowGroups,
    evaluate_stage,
    fill_table,
    final_score,
    norm_factors_of,
)

_WIDTH = 64
_ROW = _WIDTH + GROUP  # a group that starts at the last window runs over


class Strip(NamedTuple):
    """Buffers for scanning one strip."""

    live: np.ndarray  # uint64 for each row
    examined: np.ndarray  # uint64 for each row: what was live before the first stage
    skips_first: np.ndarray  # uint64 for each row of a band, carried from strip to strip
    norm_factors: np.ndarray  # (rows * _ROW) float32
    scores: np.ndarray  # (rows * _ROW) float32
    groups: np.ndarray  # int64, row * 64 + column


class _Grid(NamedTuple):
    """Where a strip's windows are in the table."""

    origin: int
    row_stride: int
    n_columns: int
    n_rows: int
    is_stacked: bool


def new_strip(n_rows: int) -> Strip:
    words, numbers = np.zeros((3, n_rows), np.uint64), np.zeros((2, n_rows * _ROW), np.float32)
    groups = np.zeros(n_rows * _WIDTH // GROUP + 1, np.int64)
    return Strip(words[0], words[1], words[2], numbers[0], numbers[1], groups)


class Tiling(NamedTuple):
    """How windows lie in a tile. Sizes are across and down."""

    step: int  # pixels from one window to the next
    most_windows: tuple[int, int]
    window: tuple[int, int]  # that holds every cascade's
    row_stride: int  # table entries from one row of windows to the next
    is_stacked: bool  # as in `FeatureSetup`
    first_stages: np.ndarray  # int64, of each of the cascades that share the table; and the end


class ScanBuffers(NamedTuple):
    resampler: Resampler
    tile: Tile
    strip: Strip
    hits: np.ndarray  # (capacity, 5) float64: the level, x, y, the score and the cascade
    cursor: np.ndarray  # int64: the band and the column at which to go on


@kernel
def scan_bands(
    tests: Any,
    stages: Any,
    tiling: Tiling,
    planes: np.ndarray,
    bands: np.ndarray,
    work: ScanBuffers,
) -> int:
    """Scan from the cursor until the end, or until `hits` may lack room. Returns their number.

    `planes` is the (planes, height, width) image. `bands` is (n, 8): the level's width and height,
    x and y of the first window, the number of windows across and down, the level, and a bit for
    each cascade that scans it.
    """
    cursor, n_hits, (across, down), step = work.cursor, 0, tiling.most_windows, tiling.step
    firsts, n_cascades = tiling.first_stages, len(tiling.first_stages) - 1
    while cursor[0] < len(bands) and n_hits + n_cascades * across * down <= len(work.hits):
        band, first_column = bands[cursor[0]], cursor[1]
        if first_column == 0:
            work.strip.skips_first[:] = 0
        n_columns, n_rows = min(across, band[4] - first_column), band[5]
        x, y = band[2] + first_column * step, band[3]
        width, height = tiling.window
        extent = (n_columns - 1) * step + width, (n_rows - 1) * step + height
        resize_part(planes, (band[0], band[1]), (x, y), extent, work.tile.pixels, work.resampler)
        fill_table(tests, work.tile, extent)
        for column in range(0, n_columns, _WIDTH):
            grid = _Grid(
                column,
                tiling.row_stride,
                min(_WIDTH, n_columns - column),
                n_rows,
                tiling.is_stacked,
            )
            for cascade in range(n_cascades):
                span = firsts[cascade], firsts[cascade + 1]
                if band[7] >> cascade & 1 and _scan_strip(tests, stages, span, grid, work):
                    start = band[6], x + column * step, y, cascade, span[1] - 1
                    n_hits = _collect(tests, stages, grid, start, step, work, n_hits)
        cursor[1] += across
        if cursor[1] >= band[4]:
            cursor[0], cursor[1] = cursor[0] + 1, 0
    return n_hits


@inline
def _collect(
    tests: Any,
    stages: Any,
    grid: _Grid,
    start: tuple[int, int, int, int, int],
    step: int,
    work: ScanBuffers,
    n_hits: int,
) -> int:
    """`start` is the level, x and y of the strip, the cascade, and its last stage."""
    for row in range(grid.n_rows):
        live = signed(work.strip.live[row])
        while live:
            column, hit = lowest_bit(live), work.hits[n_hits]
            window = row * _WIDTH + column
            hit[0], hit[1], hit[2] = start[0], start[1] + column * step, start[2] + row * step
            pair = _groups_at(grid, work.strip, window, window)
            score = work.strip.scores[_slot_of(window)]
            hit[3] = final_score(stages, tests, start[4], work.tile.table, pair, score)
            hit[4] = start[3]
            live, n_hits = without_lowest_bit(live), n_hits + 1
    return n_hits


@inline
def _scan_strip(
    tests: Any, stages: Any, span: tuple[int, int], grid: _Grid, work: ScanBuffers
) -> bool:
    """Leave in the strip the windows that pass a span of stages. False if there are none."""
    table, strip = work.tile.table, work.strip
    _start_strip(tests, table, grid, strip)
    for stage in range(span[0], span[1]):
        n_groups = _stack(strip, grid.n_rows) if grid.is_stacked else _regroup(strip, grid.n_rows)
        for index in range(0, n_groups, 2):
            first, second = strip.groups[unsigned(index)], strip.groups[unsigned(index + 1)]
            pair = _groups_at(grid, strip, first, second)
            live = _live_bits(strip, first) | _live_bits(strip, second) << GROUP
            so_far = live, _both(strip.scores, first, second)
            passes, scores = evaluate_stage(stages, tests, stage, table, pair, so_far)
            first_scores, second_scores = halves(scores)
            _record(strip, first, passes, first_scores)
            _record(strip, second, passes >> GROUP, second_scores)
        if stage == 0 and stages.as_opencv:
            _skip_after_rejections(strip, grid.n_rows)
        if n_groups == 0:
            return False
    return True


@inline
def _start_strip(tests: Any, table: np.ndarray, grid: _Grid, strip: Strip) -> None:
    inside = ~unsigned(0) >> unsigned(_WIDTH - grid.n_columns)
    for row in range(grid.n_rows):
        live = 0
        for column in range(0, grid.n_columns, GROUP):
            norm_factors = norm_factors_of(
                tests, table, grid.origin + row * grid.row_stride + column
            )
            store(strip.norm_factors, row * _ROW + column, norm_factors)
            store(strip.scores, row * _ROW + column, repeat(np.float32(0), 8))
            live |= lane_bits(norm_factors > 0) << column
        strip.live[row] = strip.examined[row] = unsigned(live) & inside
    if grid.n_rows & 1:
        strip.live[grid.n_rows] = 0


@inline
def _regroup(strip: Strip, n_rows: int) -> int:
    """Cover the survivors with as few groups as can be. An odd one out is paired with itself."""
    count = 0
    for row in range(n_rows):
        live = signed(strip.live[row])
        while live:
            column = lowest_bit(live)
            strip.groups[count] = strip.groups[count + 1] = row * _WIDTH + column
            live &= -256 << column
            count += 1
    return count


@inline
def _stack(strip: Strip, n_rows: int) -> int:
    """As `_regroup`, but with every second group just below the one before it."""
    count = 0
    for row in range(0, n_rows, 2):
        live = signed(strip.live[unsigned(row)] | strip.live[unsigned(row + 1)])
        while live:
            column = lowest_bit(live)
            strip.groups[unsigned(count)] = row * _WIDTH + column
            strip.groups[unsigned(count + 1)] = (row + 1) * _WIDTH + column
            live &= -256 << column
            count += 2
    return count


@inline
def _groups_at(grid: _Grid, strip: Strip, first: int, second: int) -> WindowGroups:
    return WindowGroups(
        grid.origin + (first >> 6) * grid.row_stride + (first & 63),
        grid.origin + (second >> 6) * grid.row_stride + (second & 63),
        _both(strip.norm_factors, first, second),
    )


@inline
def _slot_of(window: int) -> int:
    return (window >> 6) * _ROW + (window & 63)


@inline
def _both(numbers: np.ndarray, first: int, second: int) -> Any:
    return join(load(numbers, _slot_of(first), 8), load(numbers, _slot_of(second), 8))


@inline
def _live_bits(strip: Strip, group: int) -> int:
    return signed(strip.live[unsigned(group >> 6)] >> unsigned(group & 63)) & 255


@inline
def _record(strip: Strip, group: int, passes: int, scores: Any) -> None:
    strip.live[unsigned(group >> 6)] &= ~unsigned((~passes & 255) << (group & 63))
    store(strip.scores, _slot_of(group), scores)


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
