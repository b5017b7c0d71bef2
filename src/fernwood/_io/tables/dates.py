"""Dates as people write them: 2024-01-31 and 31/01/2024 and Jan 31, 2024 9:30 pm."""

import re
from datetime import datetime, timedelta

ORDERS = ("dmy", "mdy")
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
_PATTERNS = [
    re.compile(date + _TIME)
    for date in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        # The look-ahead leaves out version numbers such as 1.2.10.
        rf"(?!\d\.\d+\.\d\d$)(?P<first>\d\d?)([-/.])(?P<next>\d\d?)\2{_YEAR}",
        rf"{_DAY}\.?[- /]?(?P<month>[a-z]{{3,9}})[.,]?[- /]?{_YEAR}",
        rf"(?P<month>[a-z]{{3,9}})\.?[- ]{_DAY},?[- ]{_YEAR}",
    )
]


def parse_date(text: str, order: str) -> datetime | None:
    """Read `text` as a moment in UTC. `order` says what 01/02/2024 means."""
    text = text.lower()
    for pattern in _PATTERNS:
        if match := pattern.fullmatch(text):
            part = match.groupdict("")
            try:
                return _day(part, order) + _time_of_day(part)
            except (ValueError, OverflowError):  # such as 30 February
                return None
    return None


def _day(part: dict[str, str], order: str) -> datetime:
    year = int(part["year"])
    if len(part["year"]) == 2:
        year += 2000 if year < 69 else 1900  # the POSIX rule
    if "first" not in part:
        day, month = part["day"], part["month"]
    elif order == "dmy":
        day, month = part["first"], part["next"]
    else:
        day, month = part["next"], part["first"]
    return datetime(year, _MONTHS.get(month) or int(month), int(day))


def _time_of_day(part: dict[str, str]) -> timedelta:
    hour, minute, second = (int(part[name] or 0) for name in ("hour", "minute", "second"))
    if hour > 24 or minute > 59 or second > 60:
        raise ValueError("not a time of day")
    if part["half"]:
        hour = hour % 12 + 12 * (part["half"] == "pm")
    fraction = float("0." + part["fraction"][1:])
    zone = timedelta(hours=abs(int(part["hours"] or 0)), minutes=int(part["minutes"] or 0))
    time = timedelta(hours=hour, minutes=minute, seconds=second + fraction)
    return time + zone if part["hours"].startswith("-") else time - zone
