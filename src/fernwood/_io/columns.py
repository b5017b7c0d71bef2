"""Typed columns in memory: what table files and data frames are both turned into."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

import numpy as np

Kind = Literal["number", "date", "category"]


@dataclass(frozen=True)
class Categories:
    """A categorical column. Row `i` holds `categories[codes[i]]`; code -1 is a missing value."""

    codes: np.ndarray
    categories: list[Any]

    def __len__(self) -> int:
        return len(self.codes)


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
        return Table(
            {
                name: Categories(column.codes[rows], column.categories)
                if isinstance(column, Categories)
                else column[rows]
                for name, column in self.columns.items()
            },
            self.units,
            self.notation,
        )


def is_missing(column: Column) -> np.ndarray:
    return column.codes < 0 if isinstance(column, Categories) else np.isnan(column)


def kind_of(column: Column) -> Kind:
    if isinstance(column, Categories):
        return "category"
    return "date" if column.dtype.kind == "M" else "number"
