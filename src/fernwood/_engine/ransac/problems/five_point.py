"""The essential matrices of five matches (Nistér, 2004).

The matches leave `E = x X + y Y + z Z + W`. That E is essential gives ten cubic equations in x, y
and z. Elimination leaves three that are linear in x and y, whose determinant has degree 10 in z.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from ...._runtime.kernels import inline, kernel, never_inline, unsigned
from ...._runtime.vectors import load, repeat, store, sum_lanes
from .polynomials import evaluate, small_roots
from .vec3 import Vec3, homogeneous, null_vector, put, scaled

# The monomials in order; w is 1. The first ten cubic ones are eliminated.
_LINEAR = "x y z w".split()  # noqa: SIM905
_QUADRATIC = "xx xy xz xw yy yz yw zz zw ww".split()  # noqa: SIM905
_CUBIC = "xxx yyy xxy xyy xxz xxw yyz yyw xyz xyw xww xzw xzz yww yzw yzz www zww zzw zzz".split()  # noqa: SIM905
_DEPENDENT = 1e-10


def _places_of_products(monomials: list[str], products: list[str]) -> list[int]:
    names = [sorted(name) for name in products]
    return [names.index(sorted(first + second)) for first, second in product(monomials, _LINEAR)]


class FivePointWork(NamedTuple):
    to_quadratic: np.ndarray  # where the product of two monomials goes
    to_cubic: np.ndarray
    basis: np.ndarray  # the five equations, then X, Y, Z and W
    entries: np.ndarray  # of E, as linear polynomials
    quadratics: np.ndarray  # the entries of E E', then three minors
    equations: np.ndarray
    in_z: np.ndarray  # (3, 3) polynomials: the factors of x, y and 1
    terms: np.ndarray  # the determinant and its Sturm sequence; the last row is spare
    roots: np.ndarray
    matrices: np.ndarray  # the solutions
    seeds: np.ndarray  # any four vectors in general position


_TABLES = [
    np.array(_places_of_products(*pair)) for pair in ((_LINEAR, _QUADRATIC), (_QUADRATIC, _CUBIC))
]
_SEEDS = np.sin(np.arange(1.0, 37.0) ** 2).reshape(4, 9)


def new_five_point_work() -> FivePointWork:
    shapes = (9, 16), (9, 4), (12, 10), (10, 24), (9, 5), (12, 12), (11,), (20, 9)
    return FivePointWork._make([*_TABLES, *map(np.zeros, shapes), _SEEDS])


@kernel
def five_point(points: np.ndarray, sample: np.ndarray, work: FivePointWork) -> int:
    """Write `work.matrices`, each of any size and sign, and give their count."""
    never_inline()
    if not _find_null_space(points, sample, work):
        return 0
    _write_constraints(work)
    if not _eliminate(work.equations):
        return 0
    _expand_determinant(work)
    count, terms = 0, work.terms
    for is_inverse in range(2):  # the large roots are small ones of the reversed polynomial
        for root in range(small_roots(terms, 10, work.roots)):
            z = 1 / work.roots[root] if is_inverse else work.roots[root]
            rows = _row_at(work.in_z, 0, z), _row_at(work.in_z, 1, z), _row_at(work.in_z, 2, z)
            x, y, w = null_vector(rows)
            for one in range(9):
                entry = work.entries[one]
                work.matrices[count, one] = (
                    x * entry[0] + y * entry[1] + w * (z * entry[2] + entry[3])
                )
            count += 1
        for power in range(5):
            terms[0, power], terms[0, 10 - power] = terms[0, 10 - power], terms[0, power]
    return min(count, 10)


@inline
def _find_null_space(points: np.ndarray, sample: np.ndarray, work: FivePointWork) -> bool:
    """Gram-Schmidt on the equations and then the seeds, so that no special motion lacks a W."""
    basis = work.basis
    for row in range(9):
        if row < 5:
            source, target = (
                homogeneous(points, 0, sample[row]),
                homogeneous(points, 2, sample[row]),
            )
            for axis in range(3):
                put(basis[row], 3 * axis, 1, scaled(source, target[axis]))
        else:
            for one in range(9):
                basis[row, one] = work.seeds[row - 5, one]
        vector = load(basis[row], 0, 16)
        for earlier in range(row):
            direction = load(basis[earlier], 0, 16)
            vector = vector - direction * sum_lanes(vector * direction)
        length = math.sqrt(sum_lanes(vector * vector))
        if not _DEPENDENT < length < np.inf:
            return False
        store(basis[row], 0, vector * (1 / length))
    for one in range(36):
        work.entries[one >> 2, one & 3] = basis[5 + (one & 3), one >> 2]
    return True


@inline
def _write_constraints(work: FivePointWork) -> None:
    """`(E E' - trace(E E') / 2) E = 0` and `det E = 0`."""
    entries, quadratics, equations = work.entries, work.quadratics, work.equations
    for one in range(10):
        for row in range(12):
            quadratics[row, one] = 0.0
        for at in range(0, 24, 8):
            store(equations[one], at, repeat(0.0, 8))
    for row in range(3):
        for other in range(3):
            for one in range(3):
                left, right = entries[3 * row + one], entries[3 * other + one]
                _add_product(left, right, 1.0, work.to_quadratic, quadratics[3 * row + other])
        for turn in range(1, 3):
            left, right = entries[3 + (row + turn) % 3], entries[6 + (row + 3 - turn) % 3]
            _add_product(left, right, 3.0 - 2 * turn, work.to_quadratic, quadratics[9 + row])
    for one in range(10):
        half_trace = (quadratics[0, one] + quadratics[4, one] + quadratics[8, one]) / 2
        for row in range(0, 9, 4):
            quadratics[row, one] -= half_trace
    for row in range(10):  # in the last, the minors meet the first row of E
        for one in range(3):
            entry = entries[3 * one + row % 3 if row < 9 else one]
            _add_product(quadratics[row // 3 * 3 + one], entry, 1.0, work.to_cubic, equations[row])


@inline
def _add_product(
    first: np.ndarray, linear: np.ndarray, sign: float, places: np.ndarray, total: np.ndarray
) -> None:
    for one in range(len(places)):
        total[unsigned(places[one])] += sign * first[one >> 2] * linear[one & 3]


@inline
def _eliminate(equations: np.ndarray) -> bool:
    """Gauss-Jordan elimination of the first ten columns, with partial pivoting."""
    for column in range(10):
        pivot = column
        for row in range(column + 1, 10):
            if abs(equations[row, column]) > abs(equations[pivot, column]):
                pivot = row
        factor = 1 / equations[pivot, column]
        if not abs(factor) < np.inf:
            return False
        head, tail = load(equations[pivot], 0, 8) * factor, load(equations[pivot], 8, 16) * factor
        store(equations[pivot], 0, load(equations[column], 0, 8))
        store(equations[pivot], 8, load(equations[column], 8, 16))
        for row in range(10):
            equation, share = equations[row], equations[row, column]
            store(equation, 0, load(equation, 0, 8) - head * share)
            store(equation, 8, load(equation, 8, 16) - tail * share)
        store(equations[column], 0, head)
        store(equations[column], 8, tail)
    return True


@inline
def _expand_determinant(work: FivePointWork) -> None:
    """The equations that lead with x²z, y²z and xyz, less z times those with x², y² and xy."""
    equations, in_z, total, minor = work.equations, work.in_z, work.terms[0], work.terms[11]
    for entry in range(9):
        row, first, n_terms = 4 + entry // 3 * 2, 10 + entry % 3 * 3, 3 + entry % 3 // 2
        in_z[entry, 0] = 0.0
        for power in range(n_terms):
            in_z[entry, power] += equations[row, first + power]
            in_z[entry, power + 1] = -equations[row + 1, first + power]
    for power in range(11):
        total[power] = 0.0
    for row in range(3):
        second, third = (row + 1) % 3 * 3, (row + 2) % 3 * 3
        for power in range(7):
            minor[power] = 0.0
        for one in range(16):
            a, b = one >> 2, one & 3
            minor[a + b] += in_z[second, a] * in_z[third + 1, b]
            minor[a + b] -= in_z[third, a] * in_z[second + 1, b]
        for a in range(7):
            for b in range(5):
                total[a + b] += minor[a] * in_z[3 * row + 2, b]


@inline
def _row_at(in_z: np.ndarray, row: int, z: float) -> Vec3:
    x, y = evaluate(in_z[3 * row], 3, z)[0], evaluate(in_z[3 * row + 1], 3, z)[0]
    return x, y, evaluate(in_z[3 * row + 2], 4, z)[0]
