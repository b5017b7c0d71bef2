"""Monotonic constraints while a tree grows.

Below a split of a constrained column, one side's values must stay under the midpoint of the two
sides' values, and the other side's over it. A constrained column is not cut where that would pass
such a bound. Other columns are, and `grow.node_costs` clips the values.
"""

from typing import Any, NamedTuple

import numpy as np

from ...._runtime.kernels import inline, signed


class Constraints(NamedTuple):
    signs: np.ndarray  # (columns,): 1 if increasing, -1 if decreasing, else 0
    bounds: np.ndarray  # (rows, 2): what the prediction of the row's node must stay between

    @classmethod
    def of(cls, monotonic_cst: np.ndarray | None, n_rows: int, n_columns: int) -> "Constraints":
        if monotonic_cst is None:
            return cls(np.zeros(n_columns, np.int64), np.empty((0, 2)))
        return cls(np.array(monotonic_cst, np.int64), np.tile([-np.inf, np.inf], (n_rows, 1)))

    def take(self, rows: np.ndarray) -> "Constraints":
        return self._replace(bounds=self.bounds.take(rows, 0)) if len(self.bounds) else self


@inline
def bounds_of(constraints: Constraints, rows: np.ndarray) -> tuple[float, float]:
    """The least and the greatest value that a node may predict."""
    if len(constraints.bounds) == 0:
        return -np.inf, np.inf
    return constraints.bounds[rows[0], 0], constraints.bounds[rows[0], 1]


@inline
def is_monotonic(sign: int, bounds: tuple[float, float], left: Any, right: Any) -> Any:
    """Whether a cut of a constrained column may give its sides these values; or vectors of them."""
    lower, upper = (left, right) if sign > 0 else (right, left)
    return (lower >= bounds[0]) & (lower <= upper) & (upper <= bounds[1])


@inline
def narrow_bounds(
    constraints: Constraints, candidate: int, rows: np.ndarray, n_left: int, middle: float
) -> None:
    """Bound the two sides of a constrained column's split by the midpoint of their values."""
    for index in range(len(rows)):
        is_upper_bound = (index < n_left) == (constraints.signs[candidate] > 0)
        constraints.bounds[rows[index], signed(is_upper_bound)] = middle
