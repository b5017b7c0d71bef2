"""Array helpers: offsets of ragged arrays, exact scaling, and checked narrowing for files."""

import math
from typing import Any

import numpy as np

MOST_CELLS = 1 << 21  # of a temporary array of rows by classes, or by members


def require(condition: Any, complaint: str) -> None:
    """Refuse damaged or wrong input."""
    if not condition:
        raise ValueError(complaint)


def narrowed(array: np.ndarray) -> np.ndarray:
    """The same numbers in the smallest type that holds every one of them exactly."""
    for dtype in (np.uint8, np.uint16, np.uint32, np.float32):
        with np.errstate(over="ignore", invalid="ignore"):
            if (array.flat[:64] == array.flat[:64].astype(dtype)).all():  # mostly fails at once
                narrow = array.astype(dtype)
                if (narrow == array).all():
                    return narrow
    return array


def widened(array: np.ndarray, dtype: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Undo `narrowed` on an array that may be damaged. Integers must not be negative."""
    require(isinstance(array, np.ndarray) and array.shape == shape, "an array has the wrong size")
    if np.issubdtype(dtype, np.integer):
        fits = array.dtype.kind == "u" and array.max(initial=0) <= np.iinfo(dtype).max
    else:
        fits = array.dtype.kind in "uf"
    require(fits, "an array has the wrong type")
    return np.array(array, dtype, order="C")


def joined(pieces: list[np.ndarray]) -> dict[str, np.ndarray]:
    """Arrays of different sizes as two, since a file with thousands of arrays is slow to open."""
    items = np.concatenate([np.ravel(piece) for piece in pieces] or [np.empty(0)])
    return {"sizes": narrowed(np.array([piece.size for piece in pieces])), "items": narrowed(items)}


def separated(arrays: dict[str, np.ndarray], dtype: Any, count: int) -> list[np.ndarray]:
    """Undo `joined` on arrays that may be damaged. The pieces come back flat."""
    ends = np.cumsum(widened(arrays["sizes"], np.int32, (count,)), dtype=np.int64)
    items = widened(arrays["items"], dtype, (int(ends.max(initial=0)),))
    require(np.isfinite(items).all(), "a value is not a number")
    return np.split(items, ends[:-1])


def aligned(shape: tuple[int, ...], dtype: Any, make: Any = np.zeros) -> np.ndarray:
    """An array that starts at a cache line, so that no vector straddles two."""
    room = make(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % 64)


def starts_of(sizes: np.ndarray | list[int]) -> np.ndarray:
    """The (len(sizes) + 1,) offsets of consecutive runs of these sizes, like a CSR `indptr`."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def row_blocks(n_rows: int, width: int, most_cells: int = MOST_CELLS) -> list[slice]:
    """Runs of rows that have about `most_cells` each. No rows are one empty run."""
    step = max(most_cells // width, 1)
    return [slice(first, min(first + step, n_rows)) for first in range(0, max(n_rows, 1), step)]


def power_of_two_near(size: float) -> float:
    """A divisor that brings `size` into [1, 2) without rounding."""
    return math.ldexp(1.0, math.frexp(size)[1] - 1)
