"""Reading ISO 8601 dates, such as 2024-01-31 and 2024-01-31T09:30:15.5+02:00."""

import numpy as np

from ..._runtime.kernels import inline, kernel, signed
from .cells import Texts

NO_DATE = np.iinfo(np.int64).max
_NOT_A_TIME = np.iinfo(np.int64).min
_SPACE, _PLUS, _MINUS, _POINT, _ZERO, _COLON, _T, _Z = b" +-.0:TZ"
_DAYS_BEFORE = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_DAYS_TO_1970 = 719_162  # from the year 1


def read_dates(texts: Texts) -> np.ndarray:
    """Microseconds since 1970 in UTC. An empty cell has those of NaT, and any other NO_DATE."""
    moments = np.empty(len(texts.starts), np.int64)
    _read_dates(texts, moments)
    return moments


@kernel
def _read_dates(texts: Texts, moments: np.ndarray) -> None:
    for row in range(len(moments)):
        cell = texts.data[texts.starts[row] : texts.ends[row]]
        moments[row] = _moment(cell) if len(cell) else _NOT_A_TIME


@inline
def _moment(cell: np.ndarray) -> int:
    century, year = _pair(cell, 0), _pair(cell, 2)
    month, day = _pair_after(cell, 4, _MINUS), _pair_after(cell, 7, _MINUS)
    if century < 1 or year < 0 or not 1 <= month <= 12:
        return NO_DATE
    is_leap, past = (year if year else century) % 4 == 0, 100 * century + year - 1
    if not 1 <= day <= _DAYS_BEFORE[month] - _DAYS_BEFORE[month - 1] + (is_leap and month == 2):
        return NO_DATE
    days = 365 * past + past // 4 - past // 100 + past // 400 - _DAYS_TO_1970
    days += _DAYS_BEFORE[month - 1] + (is_leap and month > 2) + day - 1
    time = _time_of_day(cell) if len(cell) > 10 else 0
    return NO_DATE if time == NO_DATE else days * 86_400_000_000 + time


@inline
def _time_of_day(cell: np.ndarray) -> int:
    hour = max(_pair_after(cell, 10, _T), _pair_after(cell, 10, _SPACE))
    minute, second = _pair_after(cell, 13, _COLON), _pair_after(cell, 16, _COLON)
    at, microseconds, worth = 16 if second < 0 else 19, 0, 100_000
    if second >= 0 and at + 1 < len(cell) and cell[at] == _POINT and _digit(cell, at + 1) >= 0:
        at += 1
        while _digit(cell, at) >= 0:
            at, microseconds, worth = at + 1, microseconds + worth * _digit(cell, at), worth // 10
    if not (0 <= hour < 24 and 0 <= minute < 60 and second < 60):
        return NO_DATE
    if len(cell) == at + 6 and (cell[at] == _PLUS or cell[at] == _MINUS):
        hours, minutes = _pair(cell, at + 1), _pair_after(cell, at + 3, _COLON)
        if hours < 0 or minutes < 0:
            return NO_DATE
        minute += (60 * hours + minutes) * (1 if cell[at] == _MINUS else -1)
    elif len(cell) != at + (cell[len(cell) - 1] == _Z):
        return NO_DATE
    return ((60 * hour + minute) * 60 + max(second, 0)) * 1_000_000 + microseconds


@inline
def _pair_after(cell: np.ndarray, at: int, sign: int) -> int:
    return _pair(cell, at + 1) if at < len(cell) and cell[at] == sign else -1


@inline
def _pair(cell: np.ndarray, at: int) -> int:
    """Two digits as a number; negative if they are not there."""
    return 10 * _digit(cell, at) + _digit(cell, at + 1)


@inline
def _digit(cell: np.ndarray, at: int) -> int:
    return signed(cell[at]) - _ZERO if at < len(cell) and _ZERO <= cell[at] <= _ZERO + 9 else -100
