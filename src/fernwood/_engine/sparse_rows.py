"""A matrix that is mostly zeros, such as the votes of a few trees among many classes."""

from typing import NamedTuple

import numpy as np

from .arrays import narrowed, require, starts_of, widened


class SparseRows(NamedTuple):
    """As SciPy's CSR, which would check a file's indices only on request."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    width: int

    @classmethod
    def of(cls, dense: np.ndarray) -> "SparseRows":
        width, places = dense.shape[1], np.flatnonzero(dense != 0)
        starts = np.searchsorted(places, width * np.arange(len(dense) + 1))
        return cls(starts, (places % width).astype(np.int32), dense.ravel()[places], width)

    @classmethod
    def stacked(cls, parts: list["SparseRows"]) -> "SparseRows":
        starts, columns, values, widths = zip(*parts, strict=True)
        sizes = np.concatenate(list(map(np.diff, starts)))
        return cls(starts_of(sizes), np.concatenate(columns), np.concatenate(values), widths[0])

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    def dense(self, rows: slice = slice(None)) -> np.ndarray:
        first, end, _ = rows.indices(self.n_rows)
        starts, dense = self.starts[first : end + 1], np.zeros((end - first, self.width))
        own, owners = slice(starts[0], starts[-1]), np.arange(end - first).repeat(np.diff(starts))
        dense[owners, self.columns[own]] = self.values[own]
        return dense

    def to_state(self) -> dict[str, np.ndarray]:
        sizes = narrowed(np.diff(self.starts))
        return {"sizes": sizes, "columns": narrowed(self.columns), "values": self.values}

    @classmethod
    def from_state(cls, state: dict[str, np.ndarray], width: int) -> "SparseRows":
        starts = starts_of(widened(state["sizes"], np.int32, (state["sizes"].size,)))
        columns = widened(state["columns"], np.int32, (starts[-1],))
        require(columns.max(initial=0) < width, "a vote is for an unknown class")
        return cls(starts, columns, widened(state["values"], np.float64, columns.shape), width)
