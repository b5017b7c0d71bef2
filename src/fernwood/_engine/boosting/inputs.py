"""The rows that weak learners read: by row, by column, or as standardised points."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..arrays import narrowed, power_of_two_near, require, widened
from ..ranks import Matrix
from .parts import by_part
from .targets import dot

_ROWS_A_BLOCK, _VALUES_A_BLOCK = 256, 1 << 15
_MAX_CATEGORIES = 32
_SAVED_KEYS = "column", "level", "mean", "deviation"  # of the fields of `Standardizer`
_FARTHEST = 1e6  # deviations; squares of coordinates must not overflow


class Standardizer(NamedTuple):
    """Turns rows into points, for learners that measure distances and directions.

    An axis is a standardised column, or the one-hot code of one of a column's commonest categories.
    A missing number lies at the mean.
    """

    column: np.ndarray  # of each axis
    category: np.ndarray  # counted from 1; 0 for a number
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def learn(
        cls, columns: np.ndarray, n_categories: np.ndarray, weights: np.ndarray
    ) -> "Standardizer":
        axes = []
        for column, values in enumerate(columns):
            is_known = ~np.isnan(values) & (weights > 0)
            known, shares = values[is_known], weights[is_known]
            if n_categories[column]:
                totals = np.bincount(known.astype(int), shares / weights.sum())
                for category in np.argsort(-totals.round(12), kind="stable")[:_MAX_CATEGORIES]:
                    if 0 < totals[category] < 1 - 1e-12:
                        axes.append((column, category + 1, totals[category], 0.5))
            elif len(known) and known.min() < known.max():
                unit, shares = power_of_two_near(np.abs(known).max()), shares / shares.sum()
                mean = dot(shares, known / unit)
                deviation = np.sqrt(dot(shares, np.square(known / unit - mean))) * unit
                axes.append((column, 0, mean * unit, max(deviation, 1e-300)))
        return cls(*map(np.array, zip(*axes or [(0, 0, 0.0, 1.0)], strict=True)))

    def coordinates(self, columns: np.ndarray) -> np.ndarray:
        """The (axes, rows) points of (columns, rows) values."""
        points = columns[self.column]
        for axis in np.flatnonzero(self.category):
            points[axis] = points[axis] == self.category[axis] - 1
        with np.errstate(over="ignore"):
            points -= self.mean[:, None]
            points /= self.deviation[:, None]
        return np.nan_to_num(np.clip(points, -_FARTHEST, _FARTHEST, out=points), copy=False)

    def to_state(self) -> dict[str, np.ndarray]:
        return dict(zip(_SAVED_KEYS, map(narrowed, self), strict=True))

    @classmethod
    def from_state(cls, state: dict[str, np.ndarray], n_columns: int) -> "Standardizer":
        shape, dtypes = (state["column"].size,), (np.int64, np.int64, np.float64, np.float64)
        standardizer = cls(*map(widened, [state[key] for key in _SAVED_KEYS], dtypes, [shape] * 4))
        require((standardizer.column < n_columns).all(), "an axis reads a column that is not there")
        is_scaled = np.isfinite(standardizer.mean).all() and (standardizer.deviation > 0).all()
        require(is_scaled, "an axis is unscaled")
        return standardizer


@dataclass
class Inputs:
    """A table, and the layouts of it that weak learners read, each made when first needed."""

    X: Matrix  # sparse only for trees and for estimators that are not Fernwood's
    standardizer: Standardizer | None = None
    table: Any = None  # as the user gave it, for estimators that are not Fernwood's
    n_threads: int = 1  # for making a layout

    def __len__(self) -> int:
        return int(self.X.shape[0])

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.X, np.ndarray)

    @functools.cached_property
    def columns(self) -> np.ndarray:
        """The (columns, rows) values."""
        columns = np.empty(self.X.shape[::-1])
        step = max(_ROWS_A_BLOCK, _VALUES_A_BLOCK // len(columns))  # a block stays in the cache

        def transpose(rows: slice) -> None:
            source, target = self.X[rows], columns[:, rows]
            for first in range(0, len(source), step):
                target[:, first : first + step] = source[first : first + step].T

        by_part(transpose, len(self), self.n_threads)
        return columns

    def row_hashes(self, random: np.random.Generator) -> np.ndarray:
        """A random number from 0 to 1 for each row, by a salted hash of its values.

        Equal rows get the same number, so that a weight of 2 is the same as a repeated row.
        """
        stored: Any = self.X
        bits = np.nan_to_num(stored.data if self.is_sparse else self.columns).view(np.uint64)
        bits ^= bits >> np.uint64(32)
        salts = random.integers(2**64, size=self.X.shape[1], dtype=np.uint64) | np.uint64(1)
        if self.is_sparse:
            matrix = type(stored)((bits, stored.indices, stored.indptr), stored.shape)
            return matrix @ salts / 2.0**64
        return np.einsum("c,cr", salts, bits) / 2.0**64

    @functools.cached_property
    def coordinates(self) -> np.ndarray:
        """The standardised (axes, rows) points."""
        assert self.standardizer is not None
        return self.standardizer.coordinates(self.columns)
