"""Writing results as CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

import numpy as np

_FORMULA = re.compile(r"\s*[=+\-@]\s*\S|[\t\r]")
_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")
_ROWS_PER_WRITE = 10_000


def write_csv(file: BinaryIO, header: Sequence[str], columns: Sequence[np.ndarray]) -> None:
    write_rows(file, [header])
    for first in range(0, len(columns[0]), _ROWS_PER_WRITE):
        cells = [_cells(column[first : first + _ROWS_PER_WRITE]) for column in columns]
        _write_rows(file, zip(*cells, strict=True))


def write_rows(file: BinaryIO, rows: Iterable[Sequence[Any]]) -> None:
    """For results that come a few rows at a time."""
    _write_rows(file, (map(_as_text, row) for row in rows))


def _write_rows(file: BinaryIO, rows: Any) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    file.write(text.getvalue().encode())
    file.flush()


def _cells(column: np.ndarray) -> list[Any]:
    return list(map(_as_text, column.tolist())) if column.dtype.kind in "OU" else column.tolist()


def _as_text(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text such as `=1+1`."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
