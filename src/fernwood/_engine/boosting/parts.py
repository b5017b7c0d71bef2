"""Passes over a long table's rows, in parts that threads share.

The parts depend only on the number of rows, so sums over them are the same at any thread count.
"""

from collections.abc import Callable
from typing import TypeVar

from ..._runtime.threads import run_all

Result = TypeVar("Result")

_FEWEST_ROWS = 60_000  # of a part; a shorter pass ends before another thread is awake
_MOST_PARTS = 64


def parts_of(n_rows: int) -> list[slice]:
    """Their number is a power of two, as that of the cores tends to be."""
    if n_rows < 2 * _FEWEST_ROWS:
        return [slice(0, n_rows)]
    count = min(1 << (n_rows // _FEWEST_ROWS).bit_length() - 1, _MOST_PARTS)
    return [slice(n_rows * part // count, n_rows * (part + 1) // count) for part in range(count)]


def by_part(work: Callable[[slice], Result], n_rows: int, n_threads: int) -> list[Result]:
    parts = parts_of(n_rows)
    return run_all(work, parts, n_threads) if len(parts) > 1 else [work(parts[0])]


def shares_of(count: int, n_shares: int) -> list[range]:
    """`range(count)` in up to so many runs of about equal length."""
    n_shares = min(n_shares, count)
    return [
        range(count * one // n_shares, count * (one + 1) // n_shares) for one in range(n_shares)
    ]
