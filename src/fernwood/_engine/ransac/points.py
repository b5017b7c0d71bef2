"""Points as the problems read them: by column, shuffled, centred and scaled; and back again."""

from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel
from ..._runtime.rng import random_below
from .problems.vec3 import columns_of, put, rows_of, times

_N_TYPICAL = 15  # rows that set the centre and scale; medians, so that wild points do not


class NormalizedPoints(NamedTuple):
    columns: np.ndarray  # `(table[order] - centre).T / scale`
    order: np.ndarray
    centre: np.ndarray
    scale: float

    def places(self) -> np.ndarray:
        """Where each row of the table has gone."""
        places = np.empty_like(self.order)
        places[self.order] = np.arange(len(places))
        return places


def shuffle_and_normalize(table: np.ndarray, rng: np.ndarray) -> NormalizedPoints | None:
    """None if a number is not finite. `table` is writable C-ordered float64, and has rows."""
    n_rows, width = table.shape
    columns, order, centre = np.empty((width, n_rows)), np.arange(n_rows), np.empty(width)
    scale = _shuffle_and_normalize(table, rng, columns, order, centre, np.empty(_N_TYPICAL))
    return NormalizedPoints(columns, order, centre, scale) if scale else None


@kernel
def _shuffle_and_normalize(
    table: np.ndarray,
    rng: np.ndarray,
    columns: np.ndarray,
    order: np.ndarray,
    centre: np.ndarray,
    ranked: np.ndarray,
) -> float:
    for place in range(1, len(order)):
        other = random_below(rng, place + 1)
        order[place], order[other] = order[other], order[place]
    n_typical, scale = min(len(order), _N_TYPICAL), 0.0
    for axis in range(len(centre)):
        for place in range(n_typical):
            _insert(ranked, place, table[order[place], axis])
        centre[axis] = ranked[n_typical // 2]
        scale = max(scale, ranked[3 * n_typical // 4] / 2 - ranked[n_typical // 4] / 2)
    scale = scale if scale > 1e-300 else 1.0
    factor = 1 / scale
    for place in range(len(order)):
        for axis in range(len(centre)):
            value = table[order[place], axis]
            if not np.isfinite(value):
                return 0.0
            columns[axis, place] = (value - centre[axis]) * factor
    return scale


@inline
def _insert(ranked: np.ndarray, place: int, value: float) -> None:
    while place > 0 and ranked[place - 1] > value:
        ranked[place] = ranked[place - 1]
        place -= 1
    ranked[place] = value


# These are kernels because a few NumPy calls take as long as a small fit.
@kernel
def mark_inliers(order: np.ndarray, errors: np.ndarray, limit: float, mask: np.ndarray) -> None:
    for place in range(len(order)):
        mask[order[place]] = errors[place] <= limit


@kernel
def restore_matrix(matrix: np.ndarray, centre: np.ndarray, scale: float, maps: bool) -> None:
    """Undo the normalisation of a flat 3x3 matrix, in place.

    One that `maps` points is scaled to end in 1; a fundamental one, to norm 1.
    """
    x, y, u, v = centre[0], centre[1], centre[2], centre[3]
    one = min(1.0, scale)  # any multiple of a matrix serves, and this one cannot overflow
    per_unit = one / scale
    from_src = (per_unit, 0.0, 0.0), (0.0, per_unit, 0.0), (-x * per_unit, -y * per_unit, one)
    if maps:
        to_dst = (scale, 0.0, u), (0.0, scale, v), (0.0, 0.0, 1.0)
    else:
        to_dst = (per_unit, 0.0, 0.0), (0.0, per_unit, 0.0), (-u * per_unit, -v * per_unit, one)
    for place, row in enumerate(rows_of(matrix)):
        put(matrix, 3 * place, 1, times(from_src, row))
    for place, column in enumerate(columns_of(matrix)):
        put(matrix, place, 3, times(to_dst, column))
    divisor = matrix[8]
    if not maps or divisor == 0:
        for place in range(8):
            divisor = np.hypot(divisor, matrix[place])
    for place in range(9):
        matrix[place] /= divisor
