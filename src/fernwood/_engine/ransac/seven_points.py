"""The fundamental matrices through seven matches."""

import math

import numpy as np

from ..._runtime.kernels import inline
from .least_squares import largest, subtract
from .triples import Triple, columns_of, cross, dot, lifted, put, rows_of, scaled, times

WORK_SHAPE = (9, 9)  # seven equations, then two solutions
_SMALLEST_PIVOT = 1e-10


@inline
def solve_seven(
    points: np.ndarray, sample: np.ndarray, work: np.ndarray, models: np.ndarray
) -> int:
    """The equations leave a pencil of matrices, of which up to three are singular."""
    for row in range(7):
        source, target = lifted(points, 0, sample[row]), lifted(points, 2, sample[row])
        for one in range(3):
            put(work[row], 3 * one, 1, scaled(source, target[one]))
    if not _find_null_space(work):
        return 0
    first, second = work[7], work[8]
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
    for row in range(7):
        pivot = largest(work[row], 9)
        if not abs(work[row, pivot]) > _SMALLEST_PIVOT:
            return False
        inverse = 1 / work[row, pivot]
        for other in range(7):
            if other != row:
                factor = work[other, pivot] * inverse
                subtract(work[other], factor, work[row], 8)
                work[other, 8] -= factor * work[row, 8]
                work[other, pivot] = 0.0
        pivots, used = pivots | pivot << 4 * row, used | 1 << pivot
    solution = 7
    for free in range(9):
        if solution < 9 and not used >> free & 1:
            for one in range(9):
                work[solution, one] = one == free
            for row in range(7):
                pivot = pivots >> 4 * row & 15
                work[solution, pivot] = -work[row, free] / work[row, pivot]
            solution += 1
    return True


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
