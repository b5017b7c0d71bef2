"""Writing results as an Excel workbook, in which text stays text and numbers are numbers."""

import datetime
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from .._engine.text.cells import Texts
from .._text import quoted
from .filesystem import replacing
from .tables.parsing.cells import is_missing

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT, _MOST_DIGITS = 1_048_575, 16_384, 32_767, 15  # Excel's
_FIRST_YEAR = 1900
_ROWS_TO_MEASURE, _WIDEST = 100, 100
_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:[{}][0-9]+)?(e[+-][0-9][0-9])?"
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?")
# What XML cannot hold is written as _x0001_, and so text of that form needs escaping too.
_ESCAPED = re.compile(r"[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")


class WorkbookWriter:
    """Writes batches of rows. At the first, `mark` gives the decimal mark of copied text."""

    def __init__(self, book: Workbook, path: Path, mark: Callable[[], str]) -> None:
        self._path, self._mark, self._n_rows = path, mark, 0
        self.sheet: Any = book.create_sheet("Results")
        self._of_text: set[int] = set()  # the copied columns that have shown to be

    def write(self, header: Sequence[str], columns: Sequence[np.ndarray | Texts]) -> None:
        values = [self._values(index, column) for index, column in enumerate(columns)]
        if self._n_rows + len(values[0]) > _MOST_ROWS or len(header) > _MOST_COLUMNS:
            raise ValueError(
                f"{self._path} cannot hold over {_MOST_ROWS:,} rows or {_MOST_COLUMNS:,} columns; "
                "write CSV or Parquet."
            )
        if not self._n_rows:
            self._start(header, values)
        self._n_rows += len(values[0])
        for row in zip(*values, strict=True):
            self.sheet.append(list(map(self._cell, row)))

    def _start(self, header: Sequence[str], values: list[list[Any]]) -> None:
        for number, (name, column) in enumerate(zip(header, values, strict=True), 1):
            sizes = (len(str(one)) for one in column[:_ROWS_TO_MEASURE] if type(one) is not float)
            width = max(len(name) + 2, 8, *sizes) + 2  # a heading has the filter's button
            self.sheet.column_dimensions[get_column_letter(number)].width = min(width, _WIDEST)
        self.sheet.freeze_panes = "A2"
        self.sheet.auto_filter.ref = f"A1:{get_column_letter(len(header))}1"
        cells = list(map(self._text, header))
        for cell in cells:
            cell.font = Font(name="Calibri", size=11, bold=True)
        self.sheet.append(cells)

    def _values(self, index: int, column: np.ndarray | Texts) -> list[Any]:
        """A copied column of text becomes numbers or dates only if that loses nothing."""
        cells = column.tolist()
        if not isinstance(column, Texts) or index in self._of_text:
            return cells
        number = re.compile(_NUMBER.format(self._mark()))
        values = [one if is_missing(one.strip()) else _value(one, number) for one in cells]
        if None not in values:
            return values
        self._of_text.add(index)
        return cells

    def _cell(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._text(value) if value else None
        if isinstance(value, _Padded):
            cell = WriteOnlyCell(self.sheet, float(value))
            cell.number_format = "0." + "0" * value.n_decimals
            return cell
        if isinstance(value, float) and not math.isfinite(value):
            return None if math.isnan(value) else str(value)
        return str(value) if isinstance(value, int) and abs(value) >= 10**_MOST_DIGITS else value

    def _text(self, text: str) -> Any:
        escaped = _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
        if len(escaped) > _LONGEST_TEXT:
            raise ValueError(
                f"{self._path} cannot hold a cell of over {_LONGEST_TEXT:,} characters, such as "
                f"{quoted(text)}; write CSV or Parquet."
            )
        cell = WriteOnlyCell(self.sheet, escaped)
        cell.data_type = "s"  # or =1+1 would be a formula, and #N/A an error
        return cell


class _Padded(float):
    """A number that was written with zeros at its end, as prices and some codes are."""

    n_decimals: int


def _value(text: str, number: re.Pattern[str]) -> Any:
    if found := number.fullmatch(text):
        if found[1]:
            return float(text.replace(",", "."))
        whole, _, decimals = text.replace(",", ".").partition(".")
        if not decimals:
            return int(whole) if len(whole.lstrip("-")) <= _MOST_DIGITS else None
        if len(text) > 2 * _MOST_DIGITS:
            return None
        if not decimals.endswith("0"):
            return float(f"{whole}.{decimals}")
        padded = _Padded(f"{whole}.{decimals}")
        padded.n_decimals = len(decimals)
        return padded
    if (found := _DATE.fullmatch(text)) and int(text[:4]) >= _FIRST_YEAR:
        with suppress(ValueError):
            return (datetime.datetime if found[1] else datetime.date).fromisoformat(text)
    return None


@contextmanager
def writing_workbook(path: Path, mark: Callable[[], str]) -> Iterator[WorkbookWriter]:
    """Rows wait in a temporary file. The workbook appears only if the block ends without error."""
    writer = WorkbookWriter(book := Workbook(write_only=True), path, mark)
    try:
        yield writer
    finally:
        writer.sheet.close()
    with replacing(path) as file:
        book.save(file)
