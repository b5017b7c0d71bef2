"""The fundamental matrices through seven matches."""

import math

import numpy as np

from ..._runtime.kernels import inline
from ..._runtime.vectors import load, store
from .least_squares import largest
from .triples import Triple, columns_of, cross, dot, lifted, minus, put, rows_of, times

WORK_SHAPE = (8, 9)  # six equations, then two solutions
_SMALLEST_PIVOT = 1e-10


@inline
def solve_seven(
    points: np.ndarray, sample: np.ndarray, work: np.ndarray, models: np.ndarray
) -> int:
    """The equations leave a pencil of matrices, of which up to three are singular.

    With the last match as the origin, the last entry is 0, and an equation fits in one vector.
    """
    origin, other_origin = lifted(points, 0, sample[6]), lifted(points, 2, sample[6])
    for row in range(6):
        x, y, _ = minus(lifted(points, 0, sample[row]), origin)
        u, v, _ = minus(lifted(points, 2, sample[row]), other_origin)
        put(work[row], 0, 1, (u * x, u * y, u))
        put(work[row], 3, 1, (v * x, v * y, v))
        put(work[row], 6, 1, (x, y, 0.0))
    if not _find_null_space(work):
        return 0
    for solution in range(6, 8):
        _move_back(work[solution], origin, other_origin)
    first, second = work[6], work[7]
    a, b = rows_of(first), rows_of(second)
    cubic = dot(a[0], cross(a[1], a[2]))
    if abs(cubic) < abs(dot(b[0], cross(b[1], b[2]))):  # so that no root is near infinity
        first, second, a, b = second, first, b, a
        cubic = dot(a[0], cross(a[1], a[2]))
    constant = dot(b[0], cross(b[1], b[2]))
    n_roots, roots = _roots(_mixed(a, b) / cubic, _mixed(b, a) / cubic, constant / cubic)
    count = 0
    for root in range(n_roots):
        for one in range(9):
            models[count, one] = roots[root] * first[one] + second[one]
        count += is_oriented(points, sample, models[count])
    return count


@inline
def is_oriented(points: np.ndarray, sample: np.ndarray, model: np.ndarray) -> bool:
    """Whether the sample can lie in front of both cameras (Chum, Werner and Matas)."""
    matrix, epipole, n_ahead, n_behind = rows_of(model), null_vector(columns_of(model)), 0, 0
    for point in sample:
        line = times(matrix, lifted(points, 0, point))
        side = dot(cross(epipole, lifted(points, 2, point)), line)
        n_ahead += side > 0
        n_behind += side < 0
    return max(n_ahead, n_behind) == len(sample)


@inline
def null_vector(rows: tuple[Triple, Triple, Triple]) -> Triple:
    """Of a matrix of rank 2."""
    a, b, c = cross(rows[0], rows[1]), cross(rows[1], rows[2]), cross(rows[2], rows[0])
    longer = a if dot(a, a) > dot(b, b) else b
    return longer if dot(longer, longer) > dot(c, c) else c


@inline
def _find_null_space(work: np.ndarray) -> bool:
    """Gauss-Jordan elimination. Any two unknowns may be left free, as rectified pairs need."""
    pivots = used = 0  # four bits for each row, and one for each unknown
    for row in range(6):
        pivot = largest(work[row], 8)
        if not abs(work[row, pivot]) > _SMALLEST_PIVOT or used >> pivot & 1:
            return False
        equation = load(work[row], 0, 8) * (1 / work[row, pivot])
        for other in range(6):
            store(work[other], 0, load(work[other], 0, 8) - equation * work[other, pivot])
        store(work[row], 0, equation)
        pivots, used = pivots | pivot << 4 * row, used | 1 << pivot
    for solution in range(6, 8):
        free = 0
        for one in range(8):
            free = free if used >> one & 1 else one
            work[solution, one] = 0.0
        work[solution, free], work[solution, 8], used = 1.0, 0.0, used | 1 << free
        for row in range(6):
            work[solution, pivots >> 4 * row & 15] = -work[row, free]
    return True


@inline
def _move_back(matrix: np.ndarray, origin: Triple, other_origin: Triple) -> None:
    """From coordinates that start at these points of `src` and `dst`."""
    put(matrix, 2, 3, times(rows_of(matrix), (-origin[0], -origin[1], 1.0)))
    put(matrix, 6, 1, times(columns_of(matrix), (-other_origin[0], -other_origin[1], 1.0)))


@inline
def _mixed(a: tuple[Triple, Triple, Triple], b: tuple[Triple, Triple, Triple]) -> float:
    """The coefficient of t² in det(t a + b)."""
    first_two = dot(b[0], cross(a[1], a[2])) + dot(b[1], cross(a[2], a[0]))
    return first_two + dot(b[2], cross(a[0], a[1]))


@inline
def _roots(a: float, b: float, c: float) -> tuple[int, Triple]:
    """The real roots of t³ + a t² + b t + c, after their count."""
    q, r, shift = (a * a - 3 * b) / 9, (2 * a * a * a - 9 * a * b + 27 * c) / 54, a / 3
    if r * r < q * q * q:
        cosine = math.cos(math.acos(r / math.sqrt(q * q * q)) / 3)
        along, across = math.sqrt(q) * cosine, math.sqrt(3 * q * (1 - cosine * cosine))
        return 3, (-2 * along - shift, along + across - shift, along - across - shift)
    outer = -math.copysign(math.pow(abs(r) + math.sqrt(r * r - q * q * q), 1 / 3), r)
    return 1, (outer + q / outer - shift, 0.0, 0.0)
