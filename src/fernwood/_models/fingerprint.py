"""Telling whether a table holds rows that a model has seen, without keeping those rows."""

from typing import Any, NamedTuple

import numpy as np

from .._engine.arrays import require, row_blocks, widened
from .._engine.ranks import Matrix

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 256, 32, 50_000
_STANDARD_ERRORS, _FEWEST_TO_TELL = 4, 8
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Fingerprint(NamedTuple):
    """Short hashes of a few evenly spaced rows."""

    hashes: np.ndarray
    n_rows: int

    @classmethod
    def of(cls, matrix: Matrix) -> "Fingerprint":
        n_rows, n_columns = matrix.shape
        count = min(max(_MOST_CELLS // n_columns, _FEWEST_ROWS), _MOST_ROWS, n_rows)
        sample = matrix[np.arange(count) * n_rows // count]
        return cls(np.sort(row_hashes(sample).astype(np.uint32)), n_rows)

    def matches(self, matrix: Matrix) -> bool:
        """Whether it has much of those rows, or consists largely of them.

        Where columns have few values, new rows equal old ones by chance. That happens as often as
        the table's rows equal each other, so only what is significantly more counts.
        """
        n_own, n_rows = len(self.hashes), matrix.shape[0]
        if not n_rows:
            return False
        hashes, counts = np.unique(row_hashes(matrix).astype(np.uint32), return_counts=True)
        found, by_chance = np.isin(self.hashes, hashes).mean(), counts[counts > 1].sum() / n_rows
        if found == 1 and not by_chance and n_rows == self.n_rows >= _FEWEST_TO_TELL:
            return True
        pooled = (found * n_own + by_chance * n_rows) / (n_own + n_rows)
        smoothed = (by_chance * n_rows + 2) / (n_rows + 4)
        spread = max(pooled * (1 - pooled), smoothed * (1 - smoothed), 1 / n_own)
        variance = spread * (1 / n_own + 2 / n_rows)  # equal rows come in pairs
        if_half = (1 - by_chance) * min(n_rows / self.n_rows, 1) / 2
        return bool(found - by_chance > max(_STANDARD_ERRORS * np.sqrt(variance), if_half))

    def to_state(self) -> dict[str, Any]:
        return {"hashes": self.hashes, "n_rows": self.n_rows}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Fingerprint":
        hashes, n_rows = (
            widened(state["hashes"], np.uint32, (state["hashes"].size,)),
            state["n_rows"],
        )
        require(type(n_rows) is int and 0 < len(hashes) <= n_rows < 2**63, "its rows are damaged")
        return cls(hashes, n_rows)


def row_hashes(matrix: Matrix) -> np.ndarray:
    """Sums over the cells. A zero adds nothing, so a sparse table hashes as a dense one."""
    if not isinstance(matrix, np.ndarray):
        rows = matrix.tocsr()
        sums = np.r_[np.uint64(0), np.cumsum(_cell_hashes(rows.data, rows.indices))]
        return np.diff(sums[rows.indptr])
    hashes, columns = np.empty(len(matrix), np.uint64), np.arange(matrix.shape[1])
    for block in row_blocks(len(matrix), 8 * len(columns)):  # for the copies that hashing makes
        hashes[block] = _cell_hashes(matrix[block], columns).sum(axis=1)
    return hashes


def _cell_hashes(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    # There is one zero and one NaN, whatever their signs.
    bits = np.where(np.isnan(values), np.inf, values.astype(np.float64) + 0.0).view(np.uint64)
    for factor in (2 * columns.astype(np.uint64) + np.uint64(1)) * _MIXER, _MIXER:
        bits ^= bits >> np.uint64(32)
        bits *= factor
    return bits ^ (bits >> np.uint64(32))
