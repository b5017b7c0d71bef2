"""Writing results as CSV that is safe to open in a spreadsheet."""

import csv
import io
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

import numpy as np

from .._engine.text.cells import Texts
from .._engine.text.floats import read_floats, write_floats
from .._engine.text.records import join_records
from .columns import factorize

_FORMULA = re.compile(r"\s*[=+\-@]\s*\S|[\t\r]")
_NUMBER = re.compile(r" *[+-][\d.,]*\d[.,]?([eE][+-]?\d+)?%? *")
# The bytes that can start a formula, or a space of any kind before one.
_IS_SUSPECT = np.isin(np.arange(256), [*range(33), *b"=+-@\xc2\xe1\xe2\xe3"])
_CELLS_PER_WRITE = 500_000


class CsvWriter:
    """Writes batches of rows. At the first, `dialect` gives the separator and decimal mark."""

    def __init__(self, file: BinaryIO, dialect: Callable[[], tuple[str, str]]) -> None:
        self._file, self._find_dialect = file, dialect
        self._dialect: tuple[str, str] | None = None
        self.n_rows = self.n_bytes = 0

    def write(self, header: Sequence[str], columns: Sequence[np.ndarray | Texts]) -> None:
        if self._dialect is None:
            self._dialect = self._find_dialect()
            names = Texts.of(header)
            cells = [names.take(slice(at, at + 1)) for at in range(len(header))]
            self.n_bytes += write_columns(self._file, cells, *self._dialect)
        self.n_bytes += write_columns(self._file, columns, *self._dialect)
        self.n_rows += count_rows(columns[0])


@contextmanager
def writing_csv(file: BinaryIO, dialect: Callable[[], tuple[str, str]]) -> Iterator[CsvWriter]:
    """After an error, takes back what was written to a file. A pipe has had whole rows."""
    writer, size = CsvWriter(file, dialect), _size(file)
    try:
        yield writer
    except BaseException as error:
        # Another size means that another program has written there too.
        if writer.n_bytes and size is not None and _size(file) == size + writer.n_bytes:
            with suppress(OSError):
                file.seek(file.truncate(size))
        elif writer.n_bytes and type(error) is ValueError:
            error.args = (f"The output stops after {writer.n_rows:,} rows. {error}",)
        raise


def _size(file: BinaryIO) -> int | None:
    with suppress(OSError):
        if stat.S_ISREG((status := os.fstat(file.fileno())).st_mode):
            return status.st_size
    return None


def write_csv(file: BinaryIO, header: Sequence[str], columns: Sequence[np.ndarray]) -> None:
    CsvWriter(file, lambda: (",", ".")).write(header, columns)


def write_columns(
    file: BinaryIO,
    columns: Sequence[np.ndarray | Texts],
    separator: str = ",",
    mark: str = ".",
    *,
    guards: bool = True,
) -> int:
    """Returns the number of bytes. If it `guards`, no text is taken for a formula."""
    n_bytes, step = 0, _CELLS_PER_WRITE // len(columns) + 1
    for first in range(0, count_rows(columns[0]), step):
        cells = [_cells(column, slice(first, first + step), mark) for column in columns]
        marked = np.zeros((len(cells), len(cells[0].starts)), bool)
        for index, column in enumerate(columns):
            if guards and (isinstance(column, Texts) or column.dtype.kind in "OUT"):
                marked[index] = _formulas(cells[index])
        text = join_records(cells, marked, separator).data
        n_bytes += len(text)
        while len(text):  # an unbuffered file may take only some
            text = text[file.write(text) :]
    file.flush()
    return n_bytes


def count_rows(column: np.ndarray | Texts) -> int:
    return len(column.starts if isinstance(column, Texts) else column)


def _cells(column: np.ndarray | Texts, rows: slice, mark: str) -> Texts:
    if isinstance(column, Texts):
        return column.take(rows)
    if column.dtype.kind == "f":
        return write_floats(column[rows], mark)
    values, codes = factorize(column[rows].tolist())
    return Texts.of([_spelled(value, mark) for value in values]).take(codes)


def _spelled(value: Any, mark: str) -> str:
    if value is None or value != value:
        return ""
    return str(value).replace(".", mark) if isinstance(value, float) else str(value)


def _formulas(cells: Texts) -> np.ndarray:
    is_formula = _IS_SUSPECT[cells.data[cells.starts]] & (cells.ends > cells.starts)
    if is_formula.any():
        rows = np.flatnonzero(is_formula)
        is_formula[rows] = np.isinf(read_floats(cells.take(rows))[0])  # quickly clears numbers
        texts, codes = cells.take(is_formula).distinct()
        is_formula[is_formula] = np.array(list(map(_is_formula, texts)), bool)[codes]
    return is_formula


def write_rows(file: BinaryIO, rows: Iterable[Sequence[Any]]) -> None:
    """For results that come a few rows at a time."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_as_text, row) for row in rows)
    file.write(text.getvalue().encode())
    file.flush()


def _as_text(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text such as `=1+1`."""
    return f"'{cell}" if isinstance(cell, str) and _is_formula(cell) else cell


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NUMBER.fullmatch(text)
