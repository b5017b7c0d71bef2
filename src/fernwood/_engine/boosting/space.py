"""A table as points, for learners that measure distances and directions."""

from typing import NamedTuple

import numpy as np

from ..arrays import narrowed, power_of_two_near, require, widened
from .lessons import dot

_MOST_LEVELS = 32
_FARTHEST = 1e6  # deviations; squares of coordinates must not overflow


class Space(NamedTuple):
    """An axis is a standardised column, or the presence of one of a column's commonest levels.

    A missing number lies at the mean.
    """

    column: np.ndarray  # of each axis
    level: np.ndarray  # counted from 1; 0 for a number
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def learn(cls, columns: np.ndarray, n_levels: np.ndarray, weights: np.ndarray) -> "Space":
        axes = []
        for column, values in enumerate(columns):
            is_known = ~np.isnan(values) & (weights > 0)
            known, shares = values[is_known], weights[is_known]
            if n_levels[column]:
                totals = np.bincount(known.astype(int), shares / weights.sum())
                for level in np.argsort(-totals.round(12), kind="stable")[:_MOST_LEVELS]:
                    if 0 < totals[level] < 1 - 1e-12:
                        axes.append((column, level + 1, totals[level], 0.5))
            elif len(known) and known.min() < known.max():
                unit, shares = power_of_two_near(np.abs(known).max()), shares / shares.sum()
                mean = dot(shares, known / unit)
                deviation = np.sqrt(dot(shares, np.square(known / unit - mean))) * unit
                axes.append((column, 0, mean * unit, max(deviation, 1e-300)))
        return cls(*map(np.array, zip(*axes or [(0, 0, 0.0, 1.0)], strict=True)))

    def coordinates(self, columns: np.ndarray) -> np.ndarray:
        """The (axes, rows) points of (columns, rows) values."""
        points = columns[self.column]
        for axis in np.flatnonzero(self.level):
            points[axis] = points[axis] == self.level[axis] - 1
        with np.errstate(over="ignore"):
            points -= self.mean[:, None]
            points /= self.deviation[:, None]
        return np.nan_to_num(np.clip(points, -_FARTHEST, _FARTHEST, out=points), copy=False)

    def parts(self) -> dict[str, np.ndarray]:
        return {name: narrowed(array) for name, array in self._asdict().items()}

    @classmethod
    def from_parts(cls, parts: dict[str, np.ndarray], n_columns: int) -> "Space":
        shape, dtypes = (parts["column"].size,), (np.int64, np.int64, np.float64, np.float64)
        space = cls(*map(widened, [parts[name] for name in cls._fields], dtypes, [shape] * 4))
        require((space.column < n_columns).all(), "an axis reads a column that is not there")
        require(
            np.isfinite(space.mean).all() and (space.deviation > 0).all(), "an axis is unscaled"
        )
        return space
