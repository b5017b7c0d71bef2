"""Sharing a pass over an image among threads."""

from collections.abc import Callable

from ..._runtime.threads import run_all
from ..arrays import row_blocks

BAND = 1 << 19  # pixels, for a pass that takes about a nanosecond for each


def by_band(
    work: Callable[[slice], object], n_rows: int, width: int, n_threads: int, pixels: int = BAND
) -> None:
    """Call `work` for runs of rows that have about so many `pixels`."""
    run_all(work, row_blocks(n_rows, max(width, 1), pixels), n_threads)
