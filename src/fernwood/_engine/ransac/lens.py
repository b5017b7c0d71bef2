"""Pixels become rays, through a camera matrix and OpenCV's model of distortion.

A ray is `(x, y, 1)`. Its **stretch** `(a, b, c)` says that a small step `(dx, dy)` of the ray moves
its pixel by the length of `(a dx + b dy, c dy)`. So errors are in the picture's own pixels, though
the problems never meet the lens.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel
from .problems.vec3 import rows_of, times

N_COEFFICIENTS = 4, 5, 8, 12, 14
_MOST_STEPS = 60
_NUDGE = 1e-7
_CLOSE = 1e-26  # a squared distance, in focal lengths


class Lens(NamedTuple):
    matrix: np.ndarray  # flat: from a distorted ray to its pixel
    coefficients: np.ndarray  # k1 k2 p1 p2 k3 k4 k5 k6 s1 s2 s3 s4, or none for a pinhole
    focal_length: float

    @classmethod
    def of(cls, camera: np.ndarray, distortion: np.ndarray) -> "Lens":
        focal_length = math.sqrt(abs(camera[0, 0])) * math.sqrt(abs(camera[1, 1]))
        if not distortion.any():
            return cls(camera.flatten(), np.empty(0), focal_length)
        padded = np.zeros(max(N_COEFFICIENTS))
        padded[: len(distortion)] = distortion
        return cls((camera @ _tilt(*padded[12:])).ravel(), padded[:12], focal_length)

    def rays(self, pixels: np.ndarray, unit: float) -> np.ndarray:
        """The (5, n) x, y and stretch of (n, 2) pixels, the stretch counting `unit` pixels as 1.

        It is NaN where the lens sends no ray, which makes an outlier.
        """
        rays = np.empty((5, len(pixels)))
        rays[:2] = pixels.T
        _trace(self, unit, rays)
        return rays


def inverted(stretch: np.ndarray) -> np.ndarray:
    a, b, c = stretch
    return np.array([1 / a, -b / a / c, 1 / c])


def _tilt(about_x: float, about_y: float) -> np.ndarray:
    """The projection onto a tilted sensor (Louhichi et al.)."""
    cx, sx, cy, sy = math.cos(about_x), math.sin(about_x), math.cos(about_y), math.sin(about_y)
    return np.array([[cx, 0, 0], [-sx * sy, cy, 0], [sy, -cy * sx, cy * cx]])


@kernel
def _trace(lens: Lens, unit: float, rays: np.ndarray) -> None:
    m, per_unit = lens.matrix, 1 / unit
    for point in range(rays.shape[1]):
        u, v = rays[0, point], rays[1, point]
        y = (v - m[5]) / m[4]
        x = (u - m[2] - m[1] * y) / m[0]
        xu, xv, yu, yv = m[0], 0.0, m[1], m[4]
        if len(lens.coefficients):
            found, slopes = _undistort(lens, u, v)
            xu, xv, yu, yv = slopes
            if np.isfinite(xu):
                x, y = found
        a = math.sqrt(xu * xu + xv * xv)
        rays[0, point], rays[1, point], rays[2, point] = x, y, a * per_unit
        rays[3, point] = (xu * yu + xv * yv) / a * per_unit
        rays[4, point] = abs(xu * yv - xv * yu) / a * per_unit


@inline
def _undistort(
    lens: Lens, u: float, v: float
) -> tuple[tuple[float, float], tuple[float, float, float, float]]:
    """The ray of a pixel, and the pixel's derivatives by its x and y; those are NaN if none.

    Newton's method from the axis. A step is halved unless it comes closer without crossing a fold.
    """
    x = y = step_x = step_y = side = 0.0
    least = np.inf
    for _ in range(_MOST_STEPS):
        at_u, at_v = _pixel(lens, x + step_x, y + step_y)
        xu, xv = _pixel(lens, x + step_x + _NUDGE, y + step_y)
        yu, yv = _pixel(lens, x + step_x, y + step_y + _NUDGE)
        xu, xv = (xu - at_u) / _NUDGE, (xv - at_v) / _NUDGE
        yu, yv = (yu - at_u) / _NUDGE, (yv - at_v) / _NUDGE
        area, miss_u, miss_v = xu * yv - xv * yu, u - at_u, v - at_v
        square = miss_u * miss_u + miss_v * miss_v
        if not (square < least and area * side >= 0 and xu * lens.matrix[0] > 0):
            step_x, step_y = step_x / 2, step_y / 2
            continue
        x, y, least, side = x + step_x, y + step_y, square, area
        if square < _CLOSE * (lens.focal_length * lens.focal_length + u * u + v * v):
            return (x, y), (xu, xv, yu, yv)
        step_x, step_y = (yv * miss_u - yu * miss_v) / area, (xu * miss_v - xv * miss_u) / area
    return (x, y), (np.nan, np.nan, np.nan, np.nan)


@inline
def _pixel(lens: Lens, x: float, y: float) -> tuple[float, float]:
    """Brown and Conrady's radial and tangential terms, with a divisor and a thin prism."""
    k, r = lens.coefficients, x * x + y * y
    radial = (1 + r * (k[0] + r * (k[1] + r * k[4]))) / (1 + r * (k[5] + r * (k[6] + r * k[7])))
    shared = radial + 2 * (k[2] * y + k[3] * x)
    bent = x * shared + r * (k[3] + k[8] + r * k[9]), y * shared + r * (k[2] + k[10] + r * k[11])
    u, v, w = times(rows_of(lens.matrix), (bent[0], bent[1], 1.0))
    return u / w, v / w
