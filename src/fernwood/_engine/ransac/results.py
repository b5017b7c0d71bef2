"""From arranged points back to the caller's order and units.

These are kernels because a few NumPy calls take as long as a small fit.
"""

import numpy as np

from ..._runtime.kernels import kernel
from .triples import columns_of, put, rows_of, times


@kernel
def mark_inliers(order: np.ndarray, errors: np.ndarray, limit: float, mask: np.ndarray) -> None:
    for place in range(len(order)):
        mask[order[place]] = errors[place] <= limit


@kernel
def restore_matrix(matrix: np.ndarray, centre: np.ndarray, scale: float, maps: bool) -> None:
    """In place, on nine numbers. One that `maps` points ends in 1; a fundamental one has norm 1."""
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
