"""The rows of totals and averages that a spreadsheet puts below a table."""

import math
import re
from pathlib import Path

import numpy as np

from ..._text import quoted
from .cells import is_missing, tidy
from .numbers import MARKS, parse_number
from .source import Store
from .values import is_value

_TOTAL = re.compile(r"(?i)((grand )?totals?|totale|sum|summe|gesamt|totaal) ?:?")
_AVERAGE = re.compile(r"(?i)((grand )?average|mean|avg\.?|mittelwert) ?:?")
_SUBTOTAL = re.compile(r"(?i)sub[- ]?total\b.*|\S.*\s(total|average):?")
_MOST_ROWS = 4
_FEWEST_TERMS = 5  # of fewer, a row may be the sum by chance
_MOST_CANCELLING = 20  # the terms' sizes over their sum's


def drop_totals(store: Store, path: Path) -> list[str]:
    """Drops the last rows of numbers that are labelled as totals or add up, with a note each."""
    notes: list[str] = []
    while len(notes) < _MOST_ROWS and store.n_rows > 1 and (note := _drop_last(store, path)):
        notes.append(note)
    return notes


def _drop_last(store: Store, path: Path) -> str | None:
    last = store.n_rows - 1
    row = enumerate(map(tidy, store.row(last)))
    texts = {index: text for index, text in row if not is_missing(text.strip("-"))}
    words = [index for index, text in texts.items() if not is_value(text)]
    if len(words) > 1:
        return None
    label, labels, n_data = "", list[str](), last
    if words:
        label, (labels, codes) = texts.pop(words[0]), store.distinct(words[0])
        if (codes == codes[last]).sum() > 1:
            return None
        while n_data > 1 and _is_label(tidy(labels[codes[n_data - 1]])):
            n_data -= 1
    # "Average" is also a grade, so its figures must bear it out.
    holds = _is_mean if _AVERAGE.fullmatch(label) else _is_sum
    agrees = (
        all(holds(store, index, text, mark, n_data) for index, text in texts.items())
        for mark in MARKS
    )
    if not (_TOTAL.fullmatch(label) or (texts and any(agrees))):
        return None
    for text in map(tidy, labels):
        if _SUBTOTAL.fullmatch(text) and not _is_label(text):
            raise ValueError(
                f"{path} has subtotals, such as {quoted(text, 40)}; remove those rows."
            )
    store.truncate(last)
    return f"Left out a row of totals at the end{f' ({label!r})' * bool(label)}."


def _is_label(text: str) -> bool:
    return bool(_TOTAL.fullmatch(text) or _AVERAGE.fullmatch(text))


def _is_mean(store: Store, index: int, text: str, mark: str, n_rows: int) -> bool:
    number = parse_number(text, mark)
    if number is None or not math.isfinite(mean := float(number.literal)):
        return False
    terms = _terms(store, index, mark, n_rows)
    rounding = 0.5 * 10.0 ** -len(number.literal.partition(".")[2]) + 1e-9 * abs(mean)
    return len(terms) > 0 and abs((terms / len(terms)).sum() - mean) <= rounding


def _is_sum(store: Store, index: int, text: str, mark: str, n_rows: int) -> bool:
    total = _value(text, mark)
    # An ordinary row fails here, so a long column is hardly ever read to its end.
    if not abs(total) > 0 or any(
        abs(_value(tidy(cell), mark)) >= abs(total) for cell in store.head(index)[:n_rows]
    ):
        return False
    terms = _terms(store, index, mark, n_rows)
    return bool(
        np.count_nonzero(terms) >= _FEWEST_TERMS
        and np.abs(terms).max() < abs(total)
        and np.abs(terms / total).sum() <= _MOST_CANCELLING
        and math.isclose((terms / total).sum(), 1, rel_tol=1e-4)
    )


def _terms(store: Store, index: int, mark: str, n_rows: int) -> np.ndarray:
    """The finite numbers in the first rows of a column."""
    values = store.plain_numbers(index, mark)
    if values is None:
        texts, codes = store.distinct(index)
        values = np.array([_value(tidy(text), mark) for text in texts])[codes]
    return values[:n_rows][np.isfinite(values[:n_rows])]


def _value(text: str, mark: str) -> float:
    number = parse_number(text, mark)
    return float(number.literal) if number else math.nan
