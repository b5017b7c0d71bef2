"""Small least-squares problems, by modified Gram-Schmidt on columns."""

from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel
from ...._runtime.vectors import load, repeat, store, sum_lanes

_LANES = 8
_DEPENDENT = 1e-22  # of a column's squared length, the share that rounding alone can leave


class System(NamedTuple):
    columns: np.ndarray  # (unknowns + 1, equations): derivatives, then the residuals to cancel
    triangle: np.ndarray  # the squared length of each new direction, and its share in later columns
    step: np.ndarray


def new_system(n_unknowns: int, most_equations: int) -> System:
    size = n_unknowns + 1
    return System(np.empty((size, most_equations + _LANES)), np.empty((size, size)), np.empty(size))


@kernel
def find_step(system: System, n_equations: int) -> None:
    """Write the `step` that fits the last column best by the others, and spoil `columns`.

    An unknown whose column is zero, or a mixture of earlier ones, gets a step of 0.
    """
    columns, triangle, step = system
    last = len(step) - 1
    for one in range(last + 1):
        store(columns[one], n_equations, repeat(0.0, _LANES))
        step[one] = _DEPENDENT * _dot(columns[one], columns[one], n_equations)
    for one in range(last):
        square = _dot(columns[one], columns[one], n_equations)
        triangle[one, one] = square if square > step[one] else 0.0
        inverse = 1 / square if square > step[one] else 0.0
        for later in range(one + 1, last + 1):
            triangle[one, later] = _dot(columns[one], columns[later], n_equations) * inverse
        for later in range(one + 1, last + 1):
            _subtract(columns[later], triangle[one, later], columns[one], n_equations)
    for one in range(last - 1, -1, -1):
        step[one] = triangle[one, last]
        for later in range(one + 1, last):
            step[one] -= triangle[one, later] * step[later]


@inline
def gauss_newton_step(model: np.ndarray, system: System, n_equations: int) -> bool:
    """Take one Gauss-Newton step. The unknowns are the first numbers of `model`."""
    find_step(system, n_equations)
    total = 0.0
    for one in range(len(system.step) - 1):
        model[one] -= system.step[one]
        total += model[one]
    return bool(np.isfinite(total))


@inline
def hold_largest(model: np.ndarray, n_numbers: int, system: System, n_equations: int) -> None:
    """Keep the largest of a model's first numbers as it is, where only their ratios matter."""
    column = system.columns[largest(model, n_numbers)]
    for equation in range(n_equations):
        column[equation] = 0.0


@inline
def largest(numbers: np.ndarray, count: int) -> int:
    """The place of the largest in size among the first `count`."""
    place, size = 0, 0.0
    for one in range(count):
        if abs(numbers[one]) > size:
            place, size = one, abs(numbers[one])
    return place


@inline
def _subtract(row: np.ndarray, factor: float, other: np.ndarray, count: int) -> None:
    """`row -= factor * other` over `count` numbers, rounded up to a multiple of eight."""
    factors = repeat(factor, _LANES)
    for at in range(0, count, _LANES):
        store(row, at, load(row, at, _LANES) - factors * load(other, at, _LANES))


@inline
def _dot(first: np.ndarray, second: np.ndarray, count: int) -> float:
    sums = repeat(0.0, _LANES)
    for at in range(0, count, _LANES):
        sums = sums + load(first, at, _LANES) * load(second, at, _LANES)
    return sum_lanes(sums)
