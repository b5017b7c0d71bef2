"""Telling whether a table holds rows that a model has seen, without keeping those rows."""

import hashlib
from typing import Any, NamedTuple

import numpy as np

from .._engine.arrays import require, row_blocks
from .._engine.ranks import Matrix

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 256, 32, 50_000
_STANDARD_ERRORS, _FEWEST_TO_TELL = 4, 8
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Fingerprint(NamedTuple):
    """Of a few evenly spaced rows. Only their joint digest is saved, which gives none away."""

    n_rows: int
    digest: str | None  # None if so few of them differ that it could be guessed, or met by chance
    hashes: np.ndarray | None = None  # of each, until the model is saved

    @classmethod
    def of(cls, matrix: Matrix) -> "Fingerprint":
        hashes = _sampled_hashes(matrix, 0, matrix.shape[0])
        return cls(matrix.shape[0], _digest(hashes), hashes.astype(np.uint32))

    def matches(self, matrix: Matrix) -> bool:
        """Whether it starts or ends with that whole table; or, given `hashes`, overlaps it much."""
        n_more = matrix.shape[0] - self.n_rows
        if self.digest and n_more >= 0:
            ends = (_sampled_hashes(matrix, first, self.n_rows) for first in {0, n_more})
            if self.digest in map(_digest, ends):
                return True
        return self._overlaps(matrix)

    def _overlaps(self, matrix: Matrix) -> bool:
        """Whether it has much of those rows, or consists largely of them.

        Where columns have few values, new rows equal old ones by chance. That happens as often as
        the table's rows equal each other, so only what is significantly more counts.
        """
        if self.hashes is None or not matrix.shape[0]:
            return False
        n_own, n_rows = len(self.hashes), matrix.shape[0]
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
        return {"n_rows": self.n_rows, "digest": self.digest}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Fingerprint":
        n_rows, digest = state["n_rows"], state.get("digest")
        is_sound = type(n_rows) is int and 0 < n_rows < 2**63 and isinstance(digest, str | None)
        require(is_sound, "its rows are damaged")
        return cls(n_rows, digest)


def _sampled_hashes(matrix: Matrix, first: int, n_rows: int) -> np.ndarray:
    count = min(max(_MOST_CELLS // matrix.shape[1], _FEWEST_ROWS), _MOST_ROWS, n_rows)
    return row_hashes(matrix[first + np.arange(count) * n_rows // count])


def _digest(hashes: np.ndarray) -> str | None:
    if len(set(hashes.tolist())) < _FEWEST_TO_TELL:
        return None
    return hashlib.sha256(hashes.astype("<u8").tobytes()).hexdigest()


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
