"""Inferring whether a column of text holds numbers or dates, and in which conventions."""

import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from itertools import filterfalse
from typing import Any

import numpy as np

from ...._text import LONGEST_QUOTE, quoted
from ...columns import Kind, Notation
from .cells import Cells, Parser, fold, is_missing, normalize, reads_more
from .dates import HAS_ORDER, ORDERS, last_year_of, parse_date, short_years
from .numbers import MARKS, in_one_unit, parse_number

USUAL_MARKS = {",": ".", ";": ","}  # beside each separator
HAS_MARK = re.compile(r"[.,]")
_MAX_COLUMNS_CONSULTED = 50

_TRUTH = {"true": 1.0, "false": 0.0}
_ALMOST_ALL = 0.95
_MAX_STEPS = 30  # of a scale such as 0, 1, 2, 3+
_RANGE = re.compile(r"[<>≤≥].*\d.*|\d+ ?(\+|(-|to) ?\d+|(or|and) \w+).*|\w+ (than )?\d+")
_CODE = re.compile(r"[^\W\d]+[-. ]?\d+(\.\d+)?")
_HINT_OF_VALUE = re.compile(r"\d|inf|∞", re.IGNORECASE)
_SAMPLE_SIZE = 200


@dataclass
class Conventions:
    """How a table writes numbers, dates and missing values.

    The user's options come first, then what the table shows, then what a model remembers.
    `notation`, `units` and `notes` record what was found in the columns that have been read.
    """

    decimal: str | None = None
    date_order: str | None = None
    missing: list[str] | None = None  # replaces the usual spellings in categories
    remembered: Notation = field(default_factory=Notation)
    separator: str | None = None
    heads: Callable[[], Iterable[list[str]]] = tuple  # the first cells of each column of text
    notation: Notation = field(default_factory=Notation)
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # By column, what other parts of a streamed table show: its mark or order, and two-digit years.
    settled: dict[str, str] = field(default_factory=dict)
    years: dict[str, set[int]] = field(default_factory=dict)

    @cached_property
    def shown_mark(self) -> str | None:
        return self.decimal or self._shown(parse_number, MARKS, HAS_MARK) or self._known_mark

    @cached_property
    def shown_order(self) -> str | None:
        return self.date_order or self._shown(parse_date, ORDERS, HAS_ORDER)

    @property
    def likely_mark(self) -> str | None:
        # Where the comma separates cells, or nothing does, nobody means 1234 by 1.234.
        return self.shown_mark or ("." if self.separator in (",", None) else None)

    @property
    def _known_mark(self) -> str | None:
        """The training table's, unless another separator suggests that the locale has changed."""
        mark = self.remembered.get("decimal")
        is_alike = self.separator == self.remembered.get("separator")
        return mark if is_alike or USUAL_MARKS.get(self.separator or "", mark) == mark else None

    def _shown(self, parse: Parser, choices: tuple[str, str], sign: re.Pattern[str]) -> str | None:
        """The convention on which all the columns that show one agree."""
        shown = []
        for cells in map(set, self.heads()):
            if not any(map(sign.search, cells)):
                continue
            texts = set(filterfalse(is_missing, map(normalize, cells)))
            fitting = [one for one in choices if all(parse(text, one) for text in texts)]
            if len(fitting) == 1:
                shown += fitting
                if len(shown) == _MAX_COLUMNS_CONSULTED:
                    break
        return shown[0] if len(set(shown)) == 1 else None


def is_value(text: str) -> bool:
    """Whether `text` is a number or a date under any convention."""
    if not _HINT_OF_VALUE.search(text):
        return False
    return any(parse_number(text, mark) for mark in MARKS) or is_date(text)


def is_date(text: str) -> bool:
    return any(parse_date(text, order) for order in ORDERS)


def read_values(cells: Cells, conventions: Conventions, kind: Kind | None) -> np.ndarray | None:
    """The number or date that each text means. Without a `kind`, None if they are categories."""
    if kind is not None:
        read = _read_numbers if kind == "number" else _read_dates
        return read(cells, conventions, required=True)
    if not may_hold_values(cells.texts):
        return None
    numbers = _read_numbers(cells, conventions, required=False)
    return _read_dates(cells, conventions, required=False) if numbers is None else numbers


def may_hold_values(texts: list[str]) -> bool:
    """A quick test on a sample, so that a column of words is not parsed in full."""
    if len(texts) <= _SAMPLE_SIZE:
        return any(map(_HINT_OF_VALUE.search, texts)) or all(is_missing(t.strip()) for t in texts)
    some = texts[:: len(texts) // _SAMPLE_SIZE]
    return 4 * sum(map(is_value, some)) >= len(some)


def _read_numbers(cells: Cells, conventions: Conventions, *, required: bool) -> np.ndarray | None:
    texts = cells.texts
    readings = {mark: [parse_number(text, mark) for text in texts] for mark in MARKS}
    # A cell in the other convention is a fault in a column of numbers, not a sign of text.
    parsed = [a or b for a, b in zip(*readings.values(), strict=True)]
    if not required:
        either, _ = in_one_unit(parsed)
        mixes_units = not _unparsed(cells, parsed).any() and _share(cells, either) >= 0.5
        if not (mixes_units or _are_mostly_values(cells, either, "number", conventions)):
            return None
    mark = conventions.decimal or conventions.settled.get(cells.name)
    mark = mark or reads_more(readings) or conventions.shown_mark
    if mark is None and not any("," in text for text in texts):
        mark = conventions.likely_mark
    values, unit = in_one_unit(readings[mark or "."])
    if required:
        values = [_TRUTH.get(text.lower(), v) for text, v in zip(texts, values, strict=True)]
    expected = "a number" + (f" in {quoted(unit)}" if unit else "")
    if unit and cells.is_private:
        expected = "a number in the unit of the others"
    expected += " with a decimal comma" if mark == "," else ""
    _refuse_unparsed(cells, values, expected, required=required)
    if mark is None:
        question = "could have a decimal mark or a thousands separator"
        _refuse_ambiguous(cells, readings, question, "--decimal")
    elif readings["."] != readings[","]:
        conventions.notation.setdefault("decimal", mark)
    numbers = np.array(values, dtype=np.float64)
    if np.isinf(numbers).any():
        raise cells.error(np.isinf(numbers), "is infinite; put a finite number or leave it empty")
    if unit:
        conventions.units[cells.name] = unit
        conventions.notes.append(f"Read column {cells.name!r} as numbers, without {unit!r}.")
    return numbers


def _read_dates(cells: Cells, conventions: Conventions, *, required: bool) -> np.ndarray | None:
    key, remembered = fold(cells.name), conventions.remembered
    readings = {"dmy": [parse_date(text, "dmy") for text in cells.texts]}
    readings["mdy"] = [
        parse_date(text, "mdy") if HAS_ORDER.match(text) else same
        for text, same in zip(cells.texts, readings["dmy"], strict=True)
    ]
    either = [a or b for a, b in zip(*readings.values(), strict=True)]
    if not (required or _are_mostly_values(cells, either, "date", conventions)):
        return None
    order = conventions.date_order or conventions.settled.get(cells.name)
    if readings["dmy"] != readings["mdy"]:
        order = order or reads_more(readings) or conventions.shown_order
        order = order or remembered.get("date_orders", {}).get(key)
        if order:
            conventions.notation.setdefault("date_orders", {})[key] = order
    values = readings[order or "dmy"]
    expected = "a date" if values == either else f"a date in {order or 'dmy'} order"
    _refuse_unparsed(cells, values, expected, required=required)
    if order is None:
        question = "could have the day or the month first"
        _refuse_ambiguous(cells, readings, question, "--date-order")
    if years := short_years(cells.texts):
        years |= conventions.years.get(cells.name, set())
        values = _in_their_century(cells, conventions, years, order or "dmy")
    return np.array(values, dtype="datetime64[us]")


def _in_their_century(
    cells: Cells, conventions: Conventions, years: set[int], order: str
) -> list[datetime | None]:
    key, this_year = fold(cells.name), date.today().year
    known = conventions.remembered.get("last_years", {}).get(key)
    last_year = known or last_year_of(years, this_year)
    first, *_, last = sorted(2 * [last_year - (last_year - year) % 100 for year in years])
    if not known and (first < 2000 or last > this_year):
        span = f"{first} to {last}" if first < last else first
        conventions.notes.append(f"Read the two-digit years in column {cells.name!r} as {span}.")
    # Later tables get the century around these years, and up to the present if that fits.
    kept = max((first + last) // 2 + 50, min(this_year, first + 99))
    conventions.notation.setdefault("last_years", {})[key] = kept
    values = [parse_date(text, order, last_year) for text in cells.texts]
    _refuse_unparsed(cells, values, "a date", required=True)  # 29 February 1900
    return values


def _unparsed(cells: Cells, values: list[Any]) -> np.ndarray:
    """Marks the texts that are neither missing nor read."""
    return cells.present & np.array([value is None for value in values], bool)


def _share(cells: Cells, values: list[Any]) -> float:
    """Of the rows that are not missing, those that were read."""
    n_unparsed = cells.counts[_unparsed(cells, values)].sum()
    return 1 - n_unparsed / max(cells.counts[cells.present].sum(), 1)


def _are_mostly_values(
    cells: Cells, values: list[Any], kind: Kind, conventions: Conventions
) -> bool:
    """Whether the cells are values, and any that could not be parsed are mistakes."""
    is_other = _unparsed(cells, values)
    others = [cells.texts[index] for index in np.flatnonzero(is_other)]
    if not others:
        return True
    n_read, share = int(cells.present.sum()) - len(others), _share(cells, values)
    is_scale = kind == "number" and n_read <= _MAX_STEPS and all(map(_RANGE.fullmatch, others))
    are_codes = len(others) > 1 and all(map(_CODE.fullmatch, others))
    # Many different numbers beside a word such as "unknown" are numbers, however common the word.
    is_varied = n_read >= 10 and len(others) <= max(2, (1 - _ALMOST_ALL) * n_read)
    is_alone = n_read >= 2 and cells.counts[is_other].sum() == 1
    if (share >= _ALMOST_ALL or is_varied or is_alone) and not (is_scale or are_codes):
        return True
    if share >= 0.5:
        conventions.notes.append(
            f"Read column {cells.name!r} as categories, since cells such as "
            f"{quoted(min(others))} are not {kind}s."
        )
    return False


def _refuse_unparsed(cells: Cells, values: list[Any], expected: str, *, required: bool) -> None:
    if (faulty := _unparsed(cells, values)).any():
        name = shlex.quote(cells.name) if len(cells.name) <= LONGEST_QUOTE else "NAME"
        option = "If it stands for no value, list it in --missing"
        option += "." if required else f"; if the column holds codes, give --categorical {name}."
        raise cells.error(faulty, f"is not {expected}; correct the cell or leave it empty", option)


def _refuse_ambiguous(
    cells: Cells, readings: dict[str, list[Any]], question: str, flag: str
) -> None:
    pairs = zip(*readings.values(), strict=True)
    doubtful = np.array([None not in (one, other) and one != other for one, other in pairs])
    if doubtful.any():
        first, second = readings
        raise cells.error(doubtful, question, f"{flag} {first} or {flag} {second} says which.")
