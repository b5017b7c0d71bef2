"""Numbers as people write them: 1.234,5 and (17.75) and $ 12 and 3 kg."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .cells import MISSING

MARKS = (".", ",")
_MISSING = frozenset(MISSING)
_CURRENCIES = "$€£¥₹₩₽"
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019", "--'")
_UNIT = rf" ?[%{_CURRENCIES}]| (?:°|[^\W\d])[^\s\d]{{0,7}}|(?!st|nd|rd|th)[a-z]{{2,3}}"
_INFINITY = re.compile(r"[+-]?(inf|infinity|∞)", re.IGNORECASE)


def _pattern(mark: str, grouping: str) -> re.Pattern[str]:
    # Groups of two before the last are Indian: 12,34,567.
    groups = rf"[1-9]\d{{0,2}}(?:[{grouping} ']\d{{3}})+|[1-9]\d?(?:,\d\d)+[{grouping}]\d{{3}}"
    return re.compile(
        rf"(?P<sign>[+-]?)(?P<prefix>[{_CURRENCIES}] ?)?(?P<inner_sign>-?)"
        rf"(?=[{mark}]?\d)(?P<whole>{groups}|\d*)(?:[{mark}](?P<fraction>\d*))?"
        rf"(?P<exponent>[eE][+-]?\d+)?(?P<last_sign>-?)(?P<suffix>{_UNIT})?"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


class Number(NamedTuple):
    literal: str  # as Python spells it
    unit: str


def parse_number(text: str, mark: str) -> Number | None:
    """Read `text` with `mark` as the decimal mark."""
    if not text.isascii():
        text = text.translate(_TYPOGRAPHY)
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = "-" + text[1:-1]
    match = _PATTERNS[mark].fullmatch(text)
    if match is None:
        return Number("inf", "") if _INFINITY.fullmatch(text) else None
    part = match.groupdict("")
    sign = part["sign"] + part["inner_sign"] + part["last_sign"]
    if len(sign) > 1:
        return None
    whole = "".join(filter(str.isdigit, part["whole"]))
    unit = (part["prefix"] + part["suffix"]).strip()
    return Number(f"{sign}{whole}.{part['fraction']}{part['exponent']}", unit)


def in_one_unit(numbers: list[Number | None]) -> tuple[list[float | None], str]:
    """The values that share the commonest unit (None for the others), and that unit."""
    units = Counter(number.unit for number in numbers if number)
    # A currency sign left off changes nothing, but 0.5 among percentages could be 50%.
    same_money = len(units) == 2 and "" in units and max(units) in _CURRENCIES
    commonest = max(units, key=lambda unit: (units[unit], not unit), default="")
    unit = max(units) if same_money else commonest
    accepted = set(units) if same_money else {unit}
    return [float(n.literal) if n and n.unit in accepted else None for n in numbers], unit


def plain_numbers(texts: Sequence[str], mark: str | None) -> np.ndarray | None:
    """The fast way: the values, if each text is missing or a number with no mark but `mark`."""
    joined = "".join(texts)
    # Python would read 2024_01 as one number.
    if "_" in joined or (mark != "." and "." in joined):
        return None
    if mark == ",":
        texts = [text.replace(",", ".") for text in texts]
    try:
        values = np.array([np.nan if t.strip().lower() in _MISSING else float(t) for t in texts])
    except ValueError:
        return None
    return None if np.isinf(values).any() else values


def listed_numbers(missing: Sequence[str] | None) -> list[float]:
    numbers = (parse_number(text, ".") for text in missing or ())
    return [float(number.literal) for number in numbers if number and not number.unit]


def without_listed(values: np.ndarray, missing: Sequence[str] | None) -> np.ndarray:
    """With NaN for the numbers that are listed as `missing`, however they were spelled."""
    listed = listed_numbers(missing)
    if not listed or values.dtype.kind == "M":
        return values
    return np.where(np.isin(values, listed), np.nan, values)
