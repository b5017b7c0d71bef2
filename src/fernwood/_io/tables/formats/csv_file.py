"""Text files: their encoding, their separator and their rows."""

import csv
import gzip
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from ...._engine.text.records import LONGEST_CELL
from ...._text import quoted
from ...filesystem import decode
from ..parsing.cells import error_with_option
from ..parsing.inference import is_value
from .layout import Layout, Record, find_layout, first_rows, load_rows, raw_table, usual_length
from .source import RawTable, min_rows_for_duckdb

WINDOWS_TEXT = "as Windows-1252"
# The comma loses ties, since it also turns up in numbers and names.
_SEPARATORS = "\t;|,"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_ARFF = re.compile(r"^@relation\s", re.IGNORECASE | re.MULTILINE)
_FOREIGN_WORD = re.compile(r"\w{0,20}[^\0-\x7f]\w{0,20}")
_START = 100_000  # characters that show what kind of text a file holds


@dataclass(frozen=True)
class _Text:
    """A file in UTF-8, which is read as it is needed, or the `recoded` bytes of another."""

    path: Path
    recoded: bytes | None = None

    @property
    def is_gzip(self) -> bool:
        with self.path.open("rb") as file:
            return file.read(2) == b"\x1f\x8b"

    def binary(self) -> Any:
        if self.recoded is not None:
            return io.BytesIO(self.recoded)
        return (gzip.open if self.is_gzip else open)(self.path, "rb")

    def open(self) -> IO[str]:
        return io.TextIOWrapper(self.binary(), "utf-8-sig")

    def records(self, separator: str, *, strict: bool = False) -> Iterator[Record]:
        """The rows, each with the line on which it starts."""
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
        padding = re.compile(rf'(?<=") +(?={re.escape(separator)}|$)')  # which `strict` refuses
        with self.open() as file:
            lines = (padding.sub("", line) if '" ' in line else line for line in file)
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
            line = 1
            try:
                for cells in reader:
                    yield Record(line, cells)
                    line = reader.line_num + 1
            except csv.Error as error:
                if strict:
                    fault = long_cell if "field limit" in str(error) else stray_quote
                    raise fault(self.path, line) from None


def long_cell(path: Path, line: int) -> ValueError:
    return ValueError(
        f"{path}, line {line}: a cell has over {LONGEST_CELL:,} characters; close its quote, or "
        "shorten it."
    )


def stray_quote(path: Path, line: int) -> ValueError:
    return ValueError(
        f"{path}, line {line}: a quoted cell does not end where its quote closes; close the "
        'quote, and write any quote inside it as "".'
    )


def read_csv(path: Path, separator: str | None, encoding: str | None, every_row: bool) -> RawTable:
    if encoding is None:
        try:
            return _read(_Text(path), separator, every_row)
        except UnicodeDecodeError:
            pass  # only other encodings need the whole file in memory
    with _Text(path).binary() as file:
        data = file.read()
    text = decode(data, encoding)
    source = _read(_Text(path, text.encode()), separator, every_row)
    if encoding is None and b"\0" not in data:
        source.notes += note_on_windows_text(path, text)
    return source


def note_on_windows_text(path: Path, text: str) -> list[str]:
    if not (word := _FOREIGN_WORD.search(text)):
        return []
    return [f"Read {path} {WINDOWS_TEXT}; if {quoted(word[0])} is wrong, name its encoding."]


def layout_of(path: Path, start: bytes, separator: str | None) -> Layout:
    """From the first lines of a file, in UTF-8."""
    return _find_layout(_Text(path, start), separator)


def _read(text: _Text, separator: str | None, every_row: bool) -> RawTable:
    layout = _find_layout(text, separator)
    if _suits_duckdb(text, layout):
        from .database import load_csv  # slow to import

        if store := load_csv(text.path, layout, text.is_gzip):
            return raw_table(text.path, layout, store, partial(_locate, text, layout), every_row)
    return load_rows(text.path, layout, text.records(layout.separator, strict=True), every_row)


def _suits_duckdb(text: _Text, layout: Layout) -> bool:
    width = len(layout.header.cells)
    if text.recoded is not None or width == 1 or layout.separator == " ":
        return False
    with text.open() as file:
        return any(islice(file, min_rows_for_duckdb(width), None))


def _locate(text: _Text, layout: Layout, row: int) -> str:
    """Only messages need a line, so it is worth no memory: read the file again."""
    rows = text.records(layout.separator)
    below = (one for one in rows if one.line > layout.header.line and not one.is_empty)
    record = next(islice(below, row, None), None)
    return f"line {record.line}" if record else f"row {row + 1}"


def _find_layout(text: _Text, separator: str | None) -> Layout:
    with text.open() as file:
        start = file.read(_START)
    if "\0" in start.partition("\n")[0]:
        raise UnicodeError
    if _ARFF.search(start):
        raise ValueError(
            f"{text.path} is an ARFF file; save it as CSV, or replace the lines up to @data "
            "with a row of column names."
        )
    hint = _EXCEL_HINT.match(start)
    chosen = separator or (hint[1] if hint else _find_separator(text))
    rows = [row for row in first_rows(text.records(chosen)) if not (hint and row.line == 1)]
    if separator is None and _is_aligned(rows):
        raise error_with_option(
            f"{text.path} has spaces between its columns; save it as CSV.",
            "If no cell is empty or holds a space, --separator space reads it.",
        )
    return find_layout(text.path, rows, chosen)


def _find_separator(text: _Text) -> str:
    """The separator that cuts the largest share of the rows into the same number of cells."""
    shares = {}
    for separator in _SEPARATORS:
        rows = first_rows(text.records(separator))
        length, count = usual_length(rows)
        if length > 1:
            shares[separator] = count / len(rows)
    return max(shares, key=shares.__getitem__, default=",")


def _is_aligned(rows: list[Record]) -> bool:
    """Whether the first cell of most rows is really several, with numbers among them."""
    is_one_column = usual_length(rows)[0] == 1
    n_aligned = 0
    for row in rows:
        words = row.cells[0].split()[:100]
        if len(words) > 1 and not is_value(" ".join(words)):
            n_values = sum(map(is_value, words))
            n_aligned += n_values >= 4 or (is_one_column and n_values > 0)
    return 2 * n_aligned > len(rows) and len(rows[0].cells[0].split()) > 1
