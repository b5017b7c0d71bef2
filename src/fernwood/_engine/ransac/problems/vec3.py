"""Vectors of three numbers, held in tuples so that they stay in registers."""

import math

import numpy as np

from ...._runtime.kernels import inline, unsigned
from .roles import FLATTEST

Vec3 = tuple[float, float, float]
Mat3 = tuple[Vec3, Vec3, Vec3]


@inline
def homogeneous(points: np.ndarray, axis: int, point: int) -> Vec3:
    """`(x, y, 1)`, where x is in column `axis` and y in the next."""
    return points[axis, unsigned(point)], points[axis + 1, unsigned(point)], 1.0


@inline
def point3(points: np.ndarray, point: int) -> Vec3:
    """`(x, y, z)`, where z is 0 for points of two axes."""
    return points[0, point], points[1, point], points[2, point] if len(points) == 3 else 0.0


@inline
def triple(points: np.ndarray, axis: int, point: int) -> Vec3:
    """A point's numbers in column `axis` and the next two."""
    at = unsigned(point)
    return points[axis, at], points[axis + 1, at], points[axis + 2, at]


@inline
def vec3_at(numbers: np.ndarray, first: int, stride: int) -> Vec3:
    return numbers[first], numbers[first + stride], numbers[first + 2 * stride]


@inline
def put(numbers: np.ndarray, first: int, stride: int, vector: Vec3) -> None:
    numbers[first], numbers[first + stride], numbers[first + 2 * stride] = vector


@inline
def rows_of(matrix: np.ndarray) -> Mat3:
    """Of a 3x3 matrix that is stored row after row."""
    return vec3_at(matrix, 0, 1), vec3_at(matrix, 3, 1), vec3_at(matrix, 6, 1)


@inline
def columns_of(matrix: np.ndarray) -> Mat3:
    return vec3_at(matrix, 0, 3), vec3_at(matrix, 1, 3), vec3_at(matrix, 2, 3)


@inline
def dot(a: Vec3, b: Vec3) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vec3, b: Vec3) -> Vec3:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def scaled(a: Vec3, factor: float) -> Vec3:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inline
def plus(a: Vec3, b: Vec3) -> Vec3:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inline
def minus(a: Vec3, b: Vec3) -> Vec3:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def times(rows: Mat3, a: Vec3) -> Vec3:
    return dot(rows[0], a), dot(rows[1], a), dot(rows[2], a)


@inline
def unit(a: Vec3) -> Vec3:
    return scaled(a, 1 / math.sqrt(dot(a, a)))


@inline
def longest(rows: Mat3) -> Vec3:
    a, b, c = rows
    longer = a if dot(a, a) > dot(b, b) else b
    return longer if dot(longer, longer) > dot(c, c) else c


@inline
def null_vector(rows: Mat3) -> Vec3:
    """Of a matrix of rank 2."""
    return longest((cross(rows[0], rows[1]), cross(rows[1], rows[2]), cross(rows[2], rows[0])))


@inline
def orientation(a: Vec3, b: Vec3, c: Vec3) -> float:
    """Twice the signed area of a triangle of lifted points."""
    return cross(minus(b, a), minus(c, a))[2]


@inline
def area(a: Vec3, b: Vec3, c: Vec3) -> float:
    """The same, but 0 if the triangle is nearly a line."""
    u, v, twice = minus(b, a), minus(c, a), orientation(a, b, c)
    return twice if abs(twice) > FLATTEST * max(dot(u, u), dot(v, v)) else 0.0
