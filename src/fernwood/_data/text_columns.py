"""Numbers and dates in a data frame's columns of text, read by the rules for table files."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._io.columns import Categories, Column, Kind, Notation, positions_in
from .._io.tables.formats.source import HEAD_ROWS
from .._io.tables.parsing.cells import Cells, is_missing, normalize
from .._io.tables.parsing.dates import plain_dates
from .._io.tables.parsing.inference import Conventions, is_value, may_hold_values, read_values
from .._io.tables.parsing.numbers import plain_numbers
from .._warnings import warn

# A leading zero, or more digits than a float holds.
_CODE = re.compile(r"^\s*(0\d+|\d{17,})\s*$", re.MULTILINE)
_FEW_CATEGORIES = 20  # as categories, so few are learned about as well as numbers


class CategoryCounts(NamedTuple):
    categories: list[Any]
    counts: np.ndarray

    @classmethod
    def of(cls, column: Categories) -> "CategoryCounts":
        counts = np.bincount(column.codes + 1, minlength=len(column.categories) + 1)
        return cls(column.categories, counts[1:])


class TextValues(NamedTuple):
    """What the categories mean, in the columns of text that hold numbers or dates."""

    values: dict[int, tuple[list[Any], np.ndarray]]  # by position: the categories, and their values
    units: dict[str, str]
    notation: Notation

    def read(self, index: int, column: Categories) -> Column:
        """`column` has some or all of the categories that were parsed."""
        categories, values = self.values[index]
        if column.categories is not categories:
            places = positions_in(categories, column.categories)
            if (places < 0).any():
                raise ValueError("The rows changed between two readings; persist the data.")
            values = values[places]
        return _by_row(values, column)


TextParser = Callable[[Mapping[int, CategoryCounts], list[str]], TextValues]


def parse_text_columns(columns: Mapping[int, CategoryCounts], names: list[str]) -> TextValues:
    """Finds which columns of a training table, given by position, hold numbers or dates."""
    heads = [_strings(one.categories[:HEAD_ROWS]) for one in columns.values()]
    conventions, values = Conventions(heads=lambda: heads), {}
    for index, column in columns.items():
        if (found := _parsed(names[index], column, conventions)) is not None:
            values[index] = column.categories, found
    read = [names[index] for index in values]
    units = {name: conventions.units[name] for name in read if name in conventions.units}
    notation: Notation = {**conventions.notation, "text_columns": read} if read else {}
    return TextValues(values, units, notation)


def read_text(name: str, column: Categories, kind: Kind, notation: Notation) -> tuple[Column, str]:
    """A column of the `kind` that a model knows, and its unit."""
    missing = notation.get("missing", [])
    written = map(normalize, _strings(column.categories))
    texts = ["" if text in missing else text for text in written]
    conventions = Conventions(remembered=notation)
    if (values := _plain(texts, conventions, kind)) is None:
        others = {text for text in texts if not _is_readable(text)}
        if others and name not in notation.get("text_columns", ()):
            raise ValueError(
                f"Column {name!r} holds text, but held {kind}s in training; "
                f"correct the cell in row {_first_row(column, texts, others)}."
            )
        if others:  # in training they would have made it categorical, so they are unseen categories
            warn(f"Column {name!r} has cells that are not {kind}s; these count as missing.")
        texts = ["" if text in others else text for text in texts]
        cells = Cells(name, texts, np.ones(len(texts)), partial(_place, column), is_private=True)
        values = read_values(cells, conventions, kind)
    assert values is not None
    values = _with_numbers(name, values, column.categories)
    return _by_row(values, column), conventions.units.get(name, "")


def _parsed(name: str, column: CategoryCounts, conventions: Conventions) -> np.ndarray | None:
    """The value of each category; None if the column is categorical."""
    texts = _strings(column.categories)
    is_mixed = not isinstance(column.categories[0], str)  # numbers are sorted first
    values = None
    if may_hold_values(texts) and not _CODE.search("\n".join(texts)):
        is_blank = is_mixed and not "".join(texts).strip()
        if is_blank or not all(is_missing(text.strip()) for text in texts):
            values = _values(name, texts, column.counts, conventions)
    if is_mixed and values is None:
        words = [text for text in texts if text.strip()]
        raise ValueError(
            f"Column {name!r} mixes numbers with other values such as "
            f"{min(words, key=is_value)!r}; replace those with NaN, or name the column in "
            "categorical_features."
        )
    return None if values is None else _with_numbers(name, values, column.categories)


def _values(
    name: str, texts: list[str], counts: np.ndarray, conventions: Conventions
) -> np.ndarray | None:
    if (values := _plain(texts, conventions, None)) is not None:
        return values
    try:
        return read_values(_cells(name, list(map(normalize, texts)), counts), conventions, None)
    except ValueError as error:
        if len(texts) <= _FEW_CATEGORIES:
            return None
        raise ValueError(
            f"{error} Convert the column, or if it holds codes, name it in categorical_features."
        ) from None


def _plain(texts: list[str], conventions: Conventions, kind: Kind | None) -> np.ndarray | None:
    values = None if kind == "date" else plain_numbers(texts, conventions.likely_mark)
    return plain_dates(texts) if values is None and kind != "number" else values


def _cells(name: str, texts: list[str], counts: np.ndarray) -> Cells:
    return Cells(name, texts, counts, lambda marked: (int(marked.argmax()), "X"))


def _first_row(column: Categories, texts: list[str], faulty: set[str]) -> int:
    return int(np.array([*map(faulty.__contains__, texts), False])[column.codes].argmax())


def _place(column: Categories, marked: np.ndarray) -> tuple[int, str]:
    return int(marked.argmax()), f"X, row {np.append(marked, False)[column.codes].argmax()}"


def _is_readable(text: str) -> bool:
    return is_missing(text) or is_value(text) or text.lower() in ("true", "false")


def _strings(categories: list[Any]) -> list[str]:
    return [category if isinstance(category, str) else "" for category in categories]


def _with_numbers(name: str, values: np.ndarray, categories: list[Any]) -> np.ndarray:
    """Puts back the categories that were numbers already, as pandas leaves some in a long file."""
    places = [place for place, category in enumerate(categories) if not isinstance(category, str)]
    if places and values.dtype.kind == "M":
        raise ValueError(f"Column {name!r} mixes dates with numbers.")
    values[places] = [categories[place] for place in places]
    return values


def _by_row(values: np.ndarray, column: Categories) -> np.ndarray:
    return np.append(values, np.array([None], values.dtype))[column.codes]
