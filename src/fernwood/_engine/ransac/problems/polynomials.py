"""Real roots of polynomials, and the singular matrices of a pencil."""

import math

import numpy as np

from ...._runtime.kernels import inline
from .vec3 import Mat3, Vec3, cross, dot

_MOST_STEPS = 60
_PRECISION = 1e-9  # of Newton's last step, which leaves an error of about its square


@inline
def singular_mixtures(a: Mat3, b: Mat3) -> tuple[int, Vec3]:
    """The real t with det(t a + b) = 0, after their count."""
    cubic = determinant(a)
    return _cubic_roots(_mixed(a, b) / cubic, _mixed(b, a) / cubic, determinant(b) / cubic)


@inline
def determinant(a: Mat3) -> float:
    return dot(a[0], cross(a[1], a[2]))


@inline
def _mixed(a: Mat3, b: Mat3) -> float:
    """The coefficient of t² in det(t a + b)."""
    first_two = dot(b[0], cross(a[1], a[2])) + dot(b[1], cross(a[2], a[0]))
    return first_two + dot(b[2], cross(a[0], a[1]))


@inline
def _cubic_roots(a: float, b: float, c: float) -> tuple[int, Vec3]:
    """The real roots of t³ + a t² + b t + c, after their count."""
    q, r, shift = (a * a - 3 * b) / 9, (2 * a * a * a - 9 * a * b + 27 * c) / 54, a / 3
    if r * r < q * q * q:
        cosine = math.cos(math.acos(r / math.sqrt(q * q * q)) / 3)
        along, across = math.sqrt(q) * cosine, math.sqrt(3 * q * (1 - cosine * cosine))
        return 3, (-2 * along - shift, along + across - shift, along - across - shift)
    outer = -math.copysign(math.pow(abs(r) + math.sqrt(r * r - q * q * q), 1 / 3), r)
    return 1, (outer + q / outer - shift, 0.0, 0.0)


@inline
def small_roots(terms: np.ndarray, degree: int, roots: np.ndarray) -> int:
    """Write the roots between -1 and 1 of `terms[0]`, lowest power first; give their count.

    The other rows get its Sturm sequence, by which bisection isolates each root.
    """
    _write_sturm_sequence(terms, degree)
    count, low = 0, -1.0
    at_low, at_end = _sign_changes(terms, degree, low), _sign_changes(terms, degree, 1.0)
    while at_low > at_end:
        high, at_high = 1.0, at_end
        while at_low - at_high > 1 and high - low > _PRECISION:
            middle = (low + high) / 2
            at_middle = _sign_changes(terms, degree, middle)
            if at_middle >= at_low:
                low = middle
            else:
                high, at_high = middle, at_middle
        roots[count] = _root_between(terms[0], degree, low, high)
        count, low, at_low = count + 1, high, at_high
    return count


@inline
def _write_sturm_sequence(terms: np.ndarray, degree: int) -> None:
    """`p[k - 1] = (a x + b) p[k] - p[k + 1]`. Each row but the first then ends with its a and b."""
    for power in range(degree):
        terms[1, power] = (power + 1) * terms[0, power + 1]
    for row in range(1, degree + 1):
        before, divisor, top = terms[row - 1], terms[row], degree - row
        a = before[top + 1] / divisor[top]
        b = (before[top] - (a * divisor[top - 1] if top else 0.0)) / divisor[top]
        lower = 0.0
        for power in range(top):
            terms[row + 1, power] = a * lower + b * divisor[power] - before[power]
            lower = divisor[power]
        divisor[degree], divisor[degree + 1] = a, b


@inline
def _sign_changes(terms: np.ndarray, degree: int, x: float) -> int:
    count, value, after = 0, terms[degree, 0], 0.0
    for row in range(degree, 0, -1):
        value, after = (terms[row, degree] * x + terms[row, degree + 1]) * value - after, value
        count += (value < 0) != (after < 0)
    return count


@inline
def evaluate(terms: np.ndarray, degree: int, x: float) -> tuple[float, float]:
    """The value and the slope, by Horner's rule."""
    value = slope = 0.0
    for power in range(degree, -1, -1):
        value, slope = value * x + terms[power], slope * x + value
    return value, slope


@inline
def _root_between(terms: np.ndarray, degree: int, low: float, high: float) -> float:
    """Newton's method, with bisection wherever it would leave the interval."""
    x, rises = (low + high) / 2, evaluate(terms, degree, low)[0] < 0
    for _ in range(_MOST_STEPS):
        value, slope = evaluate(terms, degree, x)
        if (value < 0) == rises:
            low = x
        else:
            high = x
        step = value / slope
        if abs(step) < _PRECISION:
            return x - step
        x = x - step if low < x - step < high else (low + high) / 2
    return x
