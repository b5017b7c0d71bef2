"""Vectors of three numbers, held in tuples so that they stay in registers."""

import numpy as np

from ..._runtime.kernels import inline, unsigned
from .roles import FLATTEST

Triple = tuple[float, float, float]


@inline
def lifted(points: np.ndarray, axis: int, point: int) -> Triple:
    """`(x, y, 1)`, where x is in column `axis` and y in the next."""
    return points[axis, unsigned(point)], points[axis + 1, unsigned(point)], 1.0


@inline
def in_space(points: np.ndarray, point: int) -> Triple:
    """`(x, y, z)`, where z is 0 for points of two axes."""
    return points[0, point], points[1, point], points[2, point] if len(points) == 3 else 0.0


@inline
def triple_at(numbers: np.ndarray, first: int, stride: int) -> Triple:
    return numbers[first], numbers[first + stride], numbers[first + 2 * stride]


@inline
def put(numbers: np.ndarray, first: int, stride: int, triple: Triple) -> None:
    numbers[first], numbers[first + stride], numbers[first + 2 * stride] = triple


@inline
def rows_of(matrix: np.ndarray) -> tuple[Triple, Triple, Triple]:
    """Of a 3x3 matrix that is stored row after row."""
    return triple_at(matrix, 0, 1), triple_at(matrix, 3, 1), triple_at(matrix, 6, 1)


@inline
def columns_of(matrix: np.ndarray) -> tuple[Triple, Triple, Triple]:
    return triple_at(matrix, 0, 3), triple_at(matrix, 1, 3), triple_at(matrix, 2, 3)


@inline
def dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def scaled(a: Triple, factor: float) -> Triple:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inline
def plus(a: Triple, b: Triple) -> Triple:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inline
def minus(a: Triple, b: Triple) -> Triple:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def times(rows: tuple[Triple, Triple, Triple], a: Triple) -> Triple:
    return dot(rows[0], a), dot(rows[1], a), dot(rows[2], a)


@inline
def turn(a: Triple, b: Triple, c: Triple) -> float:
    """Twice the signed area of a triangle of lifted points."""
    return cross(minus(b, a), minus(c, a))[2]


@inline
def area(a: Triple, b: Triple, c: Triple) -> float:
    """The same, but 0 if the triangle is nearly a line."""
    u, v, twice = minus(b, a), minus(c, a), turn(a, b, c)
    return twice if abs(twice) > FLATTEST * max(dot(u, u), dot(v, v)) else 0.0
