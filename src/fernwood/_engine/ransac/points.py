"""Points as the problems read them: by column, in random order, near the origin and near size 1."""

from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel
from ..._runtime.rng import random_below

_N_TYPICAL = 15  # rows that set the centre and scale; medians, so that wild points do not


class Points(NamedTuple):
    columns: np.ndarray  # `(table[order] - centre).T / scale`
    order: np.ndarray
    centre: np.ndarray
    scale: float

    def places(self) -> np.ndarray:
        """Where each row of the table has gone."""
        places = np.empty_like(self.order)
        places[self.order] = np.arange(len(places))
        return places


def arrange(table: np.ndarray, stream: np.ndarray) -> Points | None:
    """None if a number is not finite. `table` is writable C-ordered float64, and has rows."""
    n_rows, width = table.shape
    columns, order, centre = np.empty((width, n_rows)), np.arange(n_rows), np.empty(width)
    scale = _arrange(table, stream, columns, order, centre, np.empty(_N_TYPICAL))
    return Points(columns, order, centre, scale) if scale else None


@kernel
def _arrange(
    table: np.ndarray,
    stream: np.ndarray,
    columns: np.ndarray,
    order: np.ndarray,
    centre: np.ndarray,
    ranked: np.ndarray,
) -> float:
    for place in range(1, len(order)):
        other = random_below(stream, place + 1)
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
