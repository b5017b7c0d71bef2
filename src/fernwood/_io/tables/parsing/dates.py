"""Dates as people write them: 2024-01-31 and 31/01/2024 and Jan 31, 2024 9:30 pm."""

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta

import numpy as np

from .cells import is_missing

ORDERS = ("dmy", "mdy")
POSIX_LAST_YEAR = 2068
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for length in (3, 4, None)
}
_TIME = (
    r"(?:(?:t|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>[.,]\d+)?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<hours>[+-]\d\d):?(?P<minutes>\d\d)?)?)?"
)
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_FULL_YEAR = r"(?P<year>(?:1[6-9]|20)\d\d)"
_COMPACT_TIME = (
    r"[t _-](?P<hour>\d\d)(?P<minute>\d\d)(?:(?P<second>\d\d)(?P<fraction>[.,]\d+)?)?"
    r"z?(?:(?P<hours>[+-]\d\d):?(?P<minutes>\d\d)?)?"
)
_COMPACT_DATE = r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)"
_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)" + _TIME,
        _COMPACT_DATE + _TIME,
        _COMPACT_DATE + _COMPACT_TIME,
        # The look-ahead leaves out version numbers such as 1.2.10.
        rf"(?!\d\.\d+\.\d\d$)(?P<first>\d\d?)([-/.])(?P<next>\d\d?)\2{_YEAR}{_TIME}",
        rf"{_DAY}\.?[- /]?(?P<month>[a-z]{{3,9}})[.,]?[- /]?{_YEAR}{_TIME}",
        rf"(?P<month>[a-z]{{3,9}})\.?[- ]{_DAY},?[- ]{_YEAR}{_TIME}",
        rf"{_FULL_YEAR}[-/](?P<month>\d\d?|[a-z]{{3,9}})",
        rf"(?P<month>\d\d?(?=[-/])|[a-z]{{3,9}})\.?[-/ ]{_FULL_YEAR}",
    )
]
_PLAIN = re.compile(r"\d{4}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d(:\d\d(\.\d{1,6})?)?Z?)?", re.ASCII)
HAS_ORDER = re.compile(r"^\s*\d\d?[-/.]\d\d?[-/.]")
_NEAR_FUTURE, _FAR_FUTURE = 5, 30  # in years


def parse_date(text: str, order: str, last_year: int = POSIX_LAST_YEAR) -> datetime | None:
    """Read `text` as a moment in UTC.

    `order` says what 01/02/2024 means. A two-digit year is in the century up to `last_year`.
    """
    if part := _parts(text):
        try:
            day = _day(part, order, last_year)
            return day + _time_of_day(part) if part.get("hour") else day
        except (ValueError, OverflowError):  # such as 30 February
            pass
    return None


def plain_dates(texts: Sequence[str]) -> np.ndarray | None:
    """The fast way: the values, if each text is missing or an ISO date in UTC or without a zone."""
    if not all(_PLAIN.fullmatch(text) or is_missing(text) for text in texts):
        return None
    try:
        moments = [text.removesuffix("Z") if len(text) > 9 else "NaT" for text in texts]
        return np.array(moments, "datetime64[us]")
    except ValueError:
        return None


def short_years(texts: Iterable[str]) -> set[int]:
    """The years that are written with two digits."""
    parts = (_parts(text) for text in texts if not text[:4].isdigit())
    return {int(part["year"]) for part in parts if part and len(part["year"]) == 2}


def last_year_of(years: Collection[int], this_year: int) -> int:
    """Where the century ends in which a column's two-digit years lie.

    Dates are in the past, such as births, unless they run on from the present, such as due dates.
    """
    ahead = sorted((year - this_year) % 100 for year in years)
    if not any(0 < one <= _NEAR_FUTURE for one in ahead):
        return this_year
    # The years run through the present, so they end where the widest gap between them begins.
    end = ahead[int(np.diff([*ahead, ahead[0] + 100]).argmax())]
    return this_year + (end if end <= _FAR_FUTURE else end - 100)


def _parts(text: str) -> dict[str, str] | None:
    text = text.lower()
    for pattern in _PATTERNS:
        if match := pattern.fullmatch(text):
            return match.groupdict("")
    return None


def _day(part: dict[str, str], order: str, last_year: int) -> datetime:
    year = int(part["year"])
    if len(part["year"]) == 2:
        year = last_year - (last_year - year) % 100
    if "first" not in part:
        day, month = part.get("day", "1"), part["month"]
    elif order == "dmy":
        day, month = part["first"], part["next"]
    else:
        day, month = part["next"], part["first"]
    return datetime(year, _MONTHS.get(month) or int(month), int(day))


def _time_of_day(part: dict[str, str]) -> timedelta:
    hour, minute, second = (int(part[name] or 0) for name in ("hour", "minute", "second"))
    if hour > 24 or minute > 59 or second > 60:
        raise ValueError("not a time of day")
    if part.get("half"):
        hour = hour % 12 + 12 * (part["half"] == "pm")
    fraction = float("0." + part["fraction"][1:])
    zone = timedelta(hours=abs(int(part["hours"] or 0)), minutes=int(part["minutes"] or 0))
    time = timedelta(hours=hour, minutes=minute, seconds=second + fraction)
    return time + zone if part["hours"].startswith("-") else time - zone
