"""Typed columns in memory: what table files and data frames are both turned into."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any, Literal, TypedDict

import numpy as np

Kind = Literal["number", "date", "category"]


@dataclass(frozen=True)
class Categories:
    """A categorical column. Row `i` holds `categories[codes[i]]`; code -1 is a missing value."""

    codes: np.ndarray
    categories: list[Any]

    @classmethod
    def of(cls, codes: np.ndarray, meanings: list[Any]) -> "Categories":
        """Row `i` holds `meanings[codes[i]]`, None being missing. Numbers sort before text."""
        categories = sorted(set(meanings) - {None}, key=lambda one: (isinstance(one, str), one))
        return cls(positions_in(categories, meanings).astype(np.int32)[codes], categories)

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: np.ndarray) -> "Categories":
        return Categories(self.codes[rows], self.categories)


# An array holds numbers (float64, NaN when missing) or dates (datetime64[us] in UTC, NaT).
Column = np.ndarray | Categories


class Notation(TypedDict, total=False):
    """How a training table wrote its values. A model saves it, to read later tables alike."""

    separator: str | None  # "" for a workbook
    decimal: str
    missing: list[str]  # as the user listed them
    date_orders: dict[str, str]  # by column
    last_years: dict[str, int]  # by column: where the century of its two-digit years ends
    text_columns: list[str]  # a data frame's, that were read as numbers or dates


@dataclass(frozen=True)
class Table:
    """Named columns of one length. Estimators take it wherever they take a data frame."""

    columns: dict[str, Column]
    units: dict[str, str] = field(default_factory=dict)  # of numbers that were written with one
    notation: Notation = field(default_factory=Notation)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def take(self, rows: np.ndarray) -> "Table":
        if np.array_equal(rows, np.arange(len(self))):
            return self
        return replace(self, columns={name: one.take(rows) for name, one in self.columns.items()})

    def has_missing(self) -> np.ndarray:
        """For each row, whether any of its values is missing."""
        return np.any([is_missing(column) for column in self.columns.values()], axis=0)


def positions_in(known: Iterable[Any], values: Iterable[Any]) -> np.ndarray:
    """Each value's position among the `known` ones, or -1."""
    position_of = {value: position for position, value in enumerate(known)}
    return np.fromiter(map(position_of.get, values, repeat(-1)), np.intp)


def factorize(values: Sequence[Any]) -> tuple[list[Any], np.ndarray]:
    """The distinct values, and each one's index among them."""
    index = {value: code for code, value in enumerate(dict.fromkeys(values))}
    return list(index), np.fromiter(map(index.__getitem__, values), np.intp, len(values))


def is_missing(column: Column) -> np.ndarray:
    return column.codes < 0 if isinstance(column, Categories) else np.isnan(column)


def kind_of(column: Column) -> Kind:
    if isinstance(column, Categories):
        return "category"
    return "date" if column.dtype.kind == "M" else "number"
