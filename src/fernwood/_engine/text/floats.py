"""Floats from and to decimal text, exactly as Python's `float` and `repr` have them.

Reading is by Clinger (1990) and Lemire (2021), and writing by Giulietti's Schubfach (2020).
"""

from typing import Any

import numpy as np

from ..._runtime.kernels import inline, kernel, signed, unsigned
from ..._runtime.vectors import bits_of_float, float_of_bits, highest_bit
from .cells import LANES, Texts

_SPACE, _PLUS, _COMMA, _MINUS, _POINT, _ZERO, _E = b" +,-.0e"
_INFINITY = np.frombuffer(b"inf", np.uint8)
_MOST_DIGITS = 19  # fit 64 bits
_LEAST_POWER = -292
_TEN, _HALF, _LOW_HALF = np.uint64(10), np.uint64(32), np.uint64(2**32 - 1)


def _leading_bits(power: int) -> tuple[int, int]:
    """The first 128 bits of a power of ten, rounded up, as two words."""
    above, below = (10**power, 1) if power >= 0 else (1, 10**-power)
    shift = 127 - (power * 1741647 >> 19)
    return divmod(-(-(above << max(shift, 0)) // (below << max(-shift, 0))), 2**64)


_POWERS = np.array([_leading_bits(power) for power in range(_LEAST_POWER, 325)], np.uint64)
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])


def read_floats(texts: Texts) -> tuple[np.ndarray, set[str]]:
    """The values, and the decimal marks among them. An empty cell is NaN.

    A cell is infinite if it is no plain number, or one of the few that need more than 64 bits.
    """
    values = np.empty(len(texts.starts))
    n_points, n_commas = _read_floats(texts, values)
    return values, set("." * bool(n_points) + "," * bool(n_commas))


@kernel
def _read_floats(texts: Texts, values: np.ndarray) -> tuple[int, int]:
    n_points = n_commas = 0
    for row in range(len(values)):
        start, end = texts.starts[row], texts.ends[row]
        while start < end and texts.data[unsigned(start)] == _SPACE:
            start += 1
        value, mark = _read_float(texts.data, start, end) if start < end else (np.nan, 0)
        values[row] = value
        n_points, n_commas = n_points + (mark == _POINT), n_commas + (mark == _COMMA)
    return n_points, n_commas


@inline
def _read_float(data: np.ndarray, start: int, end: int) -> tuple[float, int]:
    sign = data[unsigned(start)]
    first = start + ((sign == _MINUS) | (sign == _PLUS))
    at, digits = _read_digits(data, first, end, unsigned(0))
    n_digits, power, mark = at - first, 0, 0
    if at < end and (data[unsigned(at)] == _POINT or data[unsigned(at)] == _COMMA):
        mark, fraction = signed(data[unsigned(at)]), at + 1
        at, digits = _read_digits(data, fraction, end, digits)
        n_digits, power = n_digits + at - fraction, fraction - at
    while n_digits > _MOST_DIGITS and (data[first] == _ZERO or data[first] == mark):
        n_digits, first = n_digits - (data[first] == _ZERO), first + 1
    if at < end and data[at] | 32 == _E:
        is_negative = data[at + 1] == _MINUS
        first = at + 1 + (is_negative | (data[at + 1] == _PLUS))
        at, exponent = _read_digits(data, first, end, unsigned(0))
        if not 0 < at - first <= 3:
            return np.inf, 0
        power += -signed(exponent) if is_negative else signed(exponent)
    if at != end or not 0 < n_digits <= _MOST_DIGITS or abs(power) > 280:
        return np.inf, 0
    value = _nearest_float(digits, power)
    return float_of_bits(bits_of_float(value) | signed(sign == _MINUS) << 63), mark


@inline
def _read_digits(data: np.ndarray, at: int, end: int, digits: int) -> tuple[int, int]:
    while at < end and unsigned(signed(data[unsigned(at)]) - _ZERO) < _TEN:
        at, digits = at + 1, digits * _TEN + unsigned(data[unsigned(at)] & 15)
    return at, digits


@inline
def _nearest_float(digits: int, power: int) -> float:
    """To `digits * 10**power`; infinity if that is too near the middle of two floats to tell."""
    if digits == unsigned(0):
        return 0.0
    if digits < unsigned(2**53) and abs(power) < len(_EXACT_POWERS):
        scale = _EXACT_POWERS[unsigned(abs(power))]
        return signed(digits) / scale if power < 0 else signed(digits) * scale
    zeros = 63 - highest_bit(signed(digits))
    product = _high_product(digits << unsigned(zeros), _POWERS[unsigned(power - _LEAST_POWER), 0])
    shift = 10 + signed(product >> unsigned(63))
    above_middle = (signed(product) & (1 << shift) - 1) - (1 << shift - 1)
    if -2 <= above_middle <= 0:  # the product is short by less than 2
        return np.inf
    exponent = shift + (power * 1741647 >> 19) - zeros + 1075
    return float_of_bits((exponent << 52) + signed(product >> unsigned(shift)) + (above_middle > 0))


@inline
def _high_product(one: Any, other: Any) -> Any:
    """The upper 64 bits of the product of two unsigned words."""
    high, low, other_high, other_low = (
        one >> _HALF,
        one & _LOW_HALF,
        other >> _HALF,
        other & _LOW_HALF,
    )
    middle = high * other_low + (low * other_low >> _HALF)
    carry = low * other_high + (middle & _LOW_HALF)
    return high * other_high + (middle >> _HALF) + (carry >> _HALF)


def write_floats(values: np.ndarray, mark: str) -> Texts:
    """The shortest text that reads as each value. NaN is an empty cell."""
    data, starts = np.empty((len(values) + 1) * LANES, np.uint8), np.arange(len(values)) * LANES
    texts = Texts(data, starts, starts.copy())
    _write_floats(np.array(values, np.float64), ord(mark), texts)
    return texts


@kernel
def _write_floats(values: np.ndarray, mark: int, texts: Texts) -> None:
    for row in range(len(values)):
        value, cell = values[row], texts.data[texts.starts[row] :]
        cell[0], size = _MINUS, signed(bits_of_float(value) < 0)
        if abs(value) == np.inf:
            cell[size], cell[size + 1], cell[size + 2] = _INFINITY[0], _INFINITY[1], _INFINITY[2]
            texts.ends[row] += size + 3
        elif value == value:
            digits, power = _shortest_decimal(abs(value)) if value else (0, 0)
            texts.ends[row] += _write_decimal(digits, power, mark, cell, size)


@inline
def _shortest_decimal(value: float) -> tuple[int, int]:
    """Digits, and their power of ten."""
    fraction, biased = bits_of_float(value) & 2**52 - 1, bits_of_float(value) >> 52
    whole, exponent = (fraction + 2**52, biased - 1075) if biased else (fraction, -1074)
    is_lopsided = fraction == 0 and biased > 1  # the float below is nearer than the one above
    power = exponent * 1262611 - 524031 * is_lopsided >> 22
    shift = exponent + (-power * 1741647 >> 19) + 1
    # The value and the ends of what rounds to it, in quarters of the last digit.
    middle = _scaled(4 * whole << shift, -power)
    lower = _scaled(4 * whole - 2 + is_lopsided << shift, -power) + (whole & 1)
    upper = _scaled(4 * whole + 2 << shift, -power) - (whole & 1)
    digits = middle >> 2
    tens = signed(unsigned(digits) // _TEN)
    if tens and (lower <= 40 * tens) != (40 * tens + 40 <= upper):
        digits, power = tens + (40 * tens + 40 <= upper), power + 1
    elif (lower <= 4 * digits) != (4 * digits + 4 <= upper):
        digits += 4 * digits + 4 <= upper
    else:
        digits += middle + (digits & 1) > 4 * digits + 2
    while unsigned(digits) % _TEN == unsigned(0):
        digits, power = signed(unsigned(digits) // _TEN), power + 1
    return digits, power


@inline
def _scaled(number: int, power: int) -> int:
    """The upper word of its product with a power's leading bits, made odd if that is inexact."""
    high, low = _POWERS[power - _LEAST_POWER, 0], _POWERS[power - _LEAST_POWER, 1]
    carried = _high_product(unsigned(number), low)
    rest = unsigned(number) * high + carried
    return signed(_high_product(unsigned(number), high)) + (rest < carried) | (rest > unsigned(1))


@inline
def _write_decimal(digits: int, power: int, mark: int, cell: np.ndarray, at: int) -> int:
    """Returns where the text ends."""
    n_digits = 1
    while digits >= signed(_EXACT_POWERS[n_digits]):
        n_digits += 1
    exponent = n_digits + power - 1
    is_positional = -4 <= exponent < 16
    n_whole, n_fraction = 1, n_digits - 1
    if is_positional:
        n_whole, n_fraction = max(exponent + 1, 1), max(-power, 1)
        digits *= signed(_EXACT_POWERS[max(power + 1, 0)])
    cell[at + n_whole] = mark
    digits = _write_digits(digits, cell, at + n_whole + 1, n_fraction)
    _write_digits(digits, cell, at, n_whole)
    at += n_whole + n_fraction + (n_fraction > 0)
    if is_positional:
        return at
    size = 2 + (abs(exponent) >= 100)
    cell[at], cell[at + 1] = _E, _MINUS if exponent < 0 else _PLUS
    _write_digits(abs(exponent), cell, at + 2, size)
    return at + 2 + size


@inline
def _write_digits(number: int, cell: np.ndarray, start: int, size: int) -> int:
    """Writes its last digits, and returns the others."""
    rest = unsigned(number)
    for at in range(start + size - 1, start - 1, -1):
        cell[unsigned(at)], rest = signed(rest % _TEN) + _ZERO, rest // _TEN
    return signed(rest)
