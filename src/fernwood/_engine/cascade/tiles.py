"""Scanning bands of a pyramid. A tile is resized, summed and scanned while it is in the cache."""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, signed
from ..._runtime.vectors import lowest_bit, without_lowest_bit
from ..imaging.resize import Resampler, resize_part
from .roles import Tile, fill_table, final_score
from .strips import WIDTH, Grid, Strip, pair_of, scan_strip, slot_of


class Tiling(NamedTuple):
    """How windows lie in a tile. Sizes are across and down."""

    step: int  # pixels from one window to the next
    most_windows: tuple[int, int]
    window: tuple[int, int]
    row_stride: int  # table entries from one row of windows to the next


class Workspace(NamedTuple):
    resampler: Resampler
    tile: Tile
    strip: Strip
    hits: np.ndarray  # (capacity, 4) float64: the band, x, y and the score
    cursor: np.ndarray  # int64: the band and the column at which to go on


@kernel
def scan_bands(
    tests: Any,
    stages: Any,
    tiling: Tiling,
    planes: np.ndarray,
    bands: np.ndarray,
    work: Workspace,
) -> int:
    """Scan from the cursor until the end, or until `hits` may lack room. Gives their number.

    A band is its layer's width and height, x and y of its first window, and its windows' count
    across and down.
    """
    cursor, n_hits, (across, down), step = work.cursor, 0, tiling.most_windows, tiling.step
    while cursor[0] < len(bands) and n_hits + across * down <= len(work.hits):
        band, first_column = bands[cursor[0]], cursor[1]
        if first_column == 0:
            work.strip.skips_first[:] = 0
        n_columns, n_rows = min(across, band[4] - first_column), band[5]
        x, y = band[2] + first_column * step, band[3]
        width, height = tiling.window
        extent = (n_columns - 1) * step + width, (n_rows - 1) * step + height
        resize_part(planes, (band[0], band[1]), (x, y), extent, work.tile.pixels, work.resampler)
        fill_table(tests, work.tile, extent)
        for column in range(0, n_columns, WIDTH):
            grid = Grid(column, tiling.row_stride, min(WIDTH, n_columns - column), n_rows)
            if scan_strip(tests, stages, work.tile.table, grid, work.strip):
                start = x + column * step, y
                n_hits = _collect(tests, stages, grid, start, step, work, n_hits)
        cursor[1] += across
        if cursor[1] >= band[4]:
            cursor[0], cursor[1] = cursor[0] + 1, 0
    return n_hits


@inline
def _collect(
    tests: Any,
    stages: Any,
    grid: Grid,
    start: tuple[int, int],
    step: int,
    work: Workspace,
    n_hits: int,
) -> int:
    for row in range(grid.n_rows):
        live = signed(work.strip.live[row])
        while live:
            column, hit = lowest_bit(live), work.hits[n_hits]
            window = row * WIDTH + column
            hit[0], hit[1], hit[2] = work.cursor[0], start[0] + column * step, start[1] + row * step
            pair, score = (
                pair_of(grid, work.strip, window, window),
                work.strip.scores[slot_of(window)],
            )
            hit[3] = final_score(stages, tests, work.tile.table, pair, score)
            live, n_hits = without_lowest_bit(live), n_hits + 1
    return n_hits
