"""A table's cells as they are stored, before any is given a meaning."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...._engine.text.cells import Texts
from ...columns import factorize
from ..parsing.cells import normalize
from ..parsing.dates import plain_dates
from ..parsing.numbers import plain_numbers

HEAD_ROWS = 200
_PEEK_ROWS = 3  # tried first, so that a column of words is not converted in full
_MIN_LONG_ROWS = 5000
_CELLS_PER_PART, _MIN_PART_ROWS, _MAX_PART_ROWS = 4_000_000, 1000, 100_000


def min_rows_for_duckdb(width: int) -> int:
    """From how many rows DuckDB is faster. Each query takes time in proportion to `width`."""
    return max(_MIN_LONG_ROWS, 10 * width)


def rows_per_part(width: int) -> int:
    """The most rows of a streamed table that are in memory together."""
    return min(max(_CELLS_PER_PART // width, _MIN_PART_ROWS), _MAX_PART_ROWS)


class Sought(NamedTuple):
    """What a table is opened for, which tells a workbook's sheets apart."""

    columns: Sequence[str] = ()
    targets: Sequence[str] = ()
    is_labelled: bool = True  # whether the targets should have values, or are to be predicted


ANY_TABLE = Sought()


class CellStore(Protocol):
    """Columns by position: `ArrayStore`, `database.DuckDbStore` or `csv_stream.RecordStore`."""

    n_rows: int

    def head(self, index: int) -> list[str]:
        """The first `HEAD_ROWS` cells of a column of text."""

    def row(self, row: int) -> list[str]: ...

    def written(self, index: int) -> Texts:
        """All cells of a column, as they are in the file."""

    def distinct(self, index: int) -> tuple[list[str], np.ndarray]:
        """A column's distinct texts, and each row's index among them."""

    def plain_numbers(self, index: int, mark: str | None) -> np.ndarray | None:
        """The column, if every cell is missing or a finite number with no mark but `mark`."""

    def plain_dates(self, index: int) -> np.ndarray | None:
        """The column, if every cell is missing or a date in ISO form."""

    def truncate(self, n_rows: int) -> None: ...


class ArrayStore:
    """A `CellStore` in memory. A column holds text, or Parquet's numbers with nulls masked."""

    def __init__(self, columns: Sequence[np.ndarray], n_rows: int) -> None:
        self._columns, self.n_rows = columns, n_rows

    def head(self, index: int) -> list[str]:
        return _texts(self._columns[index][: min(HEAD_ROWS, self.n_rows)])

    def row(self, row: int) -> list[str]:
        return [column[row] for column in self._columns]

    def written(self, index: int) -> Texts:
        return Texts.of(_texts(self._column(index)))

    def distinct(self, index: int) -> tuple[list[str], np.ndarray]:
        return factorize(_texts(self._column(index)))

    def plain_numbers(self, index: int, mark: str | None) -> np.ndarray | None:
        column = self._column(index)
        if column.dtype.kind in "OT":
            is_likely = plain_numbers(_texts(column[:_PEEK_ROWS]), mark) is not None
            return plain_numbers(_texts(column), mark) if is_likely else None
        values = np.ma.filled(column.astype(np.float64), np.nan)
        return None if np.isinf(values).any() else values

    def plain_dates(self, index: int) -> np.ndarray | None:
        column = self._column(index)
        is_likely = plain_dates(_texts(column[:_PEEK_ROWS])) is not None
        return plain_dates(_texts(column)) if is_likely else None

    def truncate(self, n_rows: int) -> None:
        self.n_rows = n_rows

    def _column(self, index: int) -> np.ndarray:
        return self._columns[index][: self.n_rows]


def _texts(column: np.ndarray) -> list[str]:
    if column.dtype.kind == "T":
        return column.tolist()
    if column.dtype.kind == "O":
        return [cell or "" for cell in column.tolist()]
    return ["" if cell is None else str(cell).lower() for cell in column.tolist()]


@dataclass
class RawTable:
    """The named columns of a file."""

    store: CellStore
    fields: dict[str, int]  # from header to position in `store`
    locate: Callable[[int], str]
    notes: list[str]
    separator: str | None = None  # "" in a workbook
    decimal: str | None = None  # if the format settles it
    has_nulls: bool = False  # so that no word need stand for them
    types: dict[str, str] = field(default_factory=dict)  # DuckDB's, where a header's is not text
    index: dict[str, int] = field(default_factory=dict)  # a data frame's, which is not in `fields`
    typed: Callable[[int], list[Any]] | None = None  # a workbook's column, as numbers, dates, text

    def heads(self) -> Iterator[list[str]]:
        """The first cells of each column of text."""
        return (self.store.head(at) for name, at in self.fields.items() if name not in self.types)

    def distinct(self, name: str) -> tuple[list[str], np.ndarray]:
        """A column's distinct cells, tidied, and each row's index among them."""
        texts, codes = self.store.distinct(self.fields[name])
        return list(map(normalize, texts)), codes

    def plain_numbers(self, name: str, mark: str | None) -> np.ndarray | None:
        return self.store.plain_numbers(self.fields[name], "." if name in self.types else mark)

    def plain_dates(self, name: str) -> np.ndarray | None:
        return self.store.plain_dates(self.fields[name])
