"""A text file or a pipe, read a part at a time by the rules of `csv_file`."""

import codecs
import gzip
import io
import re
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from ...._engine.text import records as engine
from ...._engine.text.cells import LANES, Texts
from ...._engine.text.dates import NO_DATE, read_dates
from ...._engine.text.floats import read_floats
from ...._engine.text.records import Records, Stop, split_records
from ..parsing.cells import error_with_option
from ..parsing.dates import plain_dates
from ..parsing.numbers import plain_numbers
from .csv_file import layout_of, long_cell, note_on_windows_text, stray_quote
from .layout import Layout, empty_rows_at_end, raw_table, wrong_length
from .source import HEAD_ROWS, RawTable, rows_per_part

_CHUNK_BYTES = 1 << 20
_BLOCK_BYTES = 2 << 20  # the arrays of larger ones would be fresh pages of memory each time
_BLOCK_LINES = 1000  # at least, since each part takes time in proportion to its width
_MOST_BYTES = 256 << 20  # of a block, and so of a row
_LINE_END = re.compile(rb"\r\n?|\n")
_BYTE_ORDER_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8": (codecs.BOM_UTF8,),
}


class RecordStore:
    """A `CellStore` of bytes. Kernels read the plain cells, and Python what they leave."""

    def __init__(self, records: Records) -> None:
        self.records, self.n_rows = records, len(records.lines)
        self._numbers: dict[int, tuple[np.ndarray, set[str], list[str], np.ndarray]] = {}

    def head(self, index: int) -> list[str]:
        return self.records.first(min(HEAD_ROWS, self.n_rows)).column(index).tolist()

    def row(self, row: int) -> list[str]:
        edges = self.records.edges[row * self.records.width :][: self.records.width + 1]
        return Texts(self.records.data, edges[:-1], edges[1:] - 1).tolist()

    def written(self, index: int) -> Texts:
        return self.records.column(index)

    def distinct(self, index: int) -> tuple[list[str], np.ndarray]:
        return self.records.column(index).distinct()

    def plain_numbers(self, index: int, mark: str | None) -> np.ndarray | None:
        if index not in self._numbers:
            values, marks = read_floats(column := self.records.column(index))
            is_left = np.isinf(values)
            texts, codes = column.take(is_left).distinct() if is_left.any() else ([], is_left)
            self._numbers[index] = values, marks, texts, codes
        values, marks, texts, codes = self._numbers[index]
        if not marks <= {mark}:
            return None
        if not texts:
            return values
        if (others := plain_numbers(texts, mark)) is None:
            return None
        values = values.copy()
        values[np.isinf(values)] = others[codes]
        return values

    def plain_dates(self, index: int) -> np.ndarray | None:
        moments = read_dates(column := self.records.column(index))
        texts, codes = column.take(is_left := moments == NO_DATE).distinct()
        if (others := plain_dates(texts)) is None:
            return None
        moments[is_left] = others.view(np.int64)[codes]
        return moments.view("datetime64[us]")

    def truncate(self, n_rows: int) -> None:
        self.records, self.n_rows, self._numbers = self.records.first(n_rows), n_rows, {}


def csv_parts(
    file: io.BufferedReader,
    path: Path,
    separator: str | None,
    encoding: str | None,
    n_results: int,
    notes: list[str],
) -> Iterator[RawTable]:
    """Every row, in parts that leave room for `n_results` further columns."""
    can_rewind = file.seekable() and not file.tell()
    binary: Any = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    chunks = _in_utf8(binary, can_rewind, path, encoding, notes)
    start, n_lines = bytearray(), 0
    for chunk in chunks:
        start += chunk
        n_lines += _count_lines(chunk)
        if n_lines > _BLOCK_LINES or len(start) > _MOST_BYTES // 4:
            break
    text = bytes(start).removeprefix(codecs.BOM_UTF8)
    layout = layout_of(path, text, separator)
    title_end = max(
        (end.end() for end in islice(_LINE_END.finditer(text), layout.header.line - 1)), default=0
    )
    n_rows = rows_per_part(len(layout.header.cells) + n_results)
    blocks = _blocks(text[title_end:], chunks, path, layout, n_rows)
    for records in _without_empty_end(blocks, path, n_rows, notes):
        yield raw_table(path, layout, RecordStore(records), partial(_locate, records.lines), True)


def _count_lines(text: bytes) -> int:
    """Roughly, and at least 1."""
    return 1 + max(int(np.count_nonzero(np.frombuffer(text, np.uint8) == end)) for end in b"\n\r")


def _locate(lines: np.ndarray, row: int) -> str:
    return f"line {lines[row]}"


def _in_utf8(
    file: IO[bytes], can_rewind: bool, path: Path, encoding: str | None, notes: list[str]
) -> Iterator[bytes]:
    """Without an `encoding` or a byte-order mark, it is Windows-1252 unless all of it is UTF-8.

    Of a pipe, the first chunk that is not ASCII has to decide.
    """
    chunks = iter(partial(file.read, _CHUNK_BYTES), b"")
    first = next(chunks, b"")
    marked = (name for name, marks in _BYTE_ORDER_MARKS.items() if first.startswith(marks))
    known = encoding = encoding or next(marked, None)
    decoder = codecs.getincrementaldecoder(encoding or "utf-8")()
    for chunk in chain([first], chunks, [b""]):
        waiting = decoder.getstate()[0]  # the start of a character
        if encoding in (None, "utf-8") and chunk.isascii() and not waiting:
            yield chunk
            continue
        try:
            text = decoder.decode(chunk, final=not chunk)
            if can_rewind and not (encoding or text.isascii()):
                _check_rest(file, decoder.getstate()[0])
        except UnicodeDecodeError:
            if known:
                raise
            if encoding:
                raise error_with_option(
                    f"{path} starts as UTF-8 and goes on in another encoding; save it in one.",
                    "--encoding names the one to use, such as cp1252.",
                ) from None
            encoding = known = "cp1252"
            decoder = codecs.getincrementaldecoder(encoding)()
            notes += note_on_windows_text(path, text := decoder.decode(waiting + chunk))
        encoding = encoding or (None if text.isascii() else "utf-8")
        yield text.encode()


def _check_rest(file: IO[bytes], waiting: bytes) -> None:
    """Raises UnicodeDecodeError unless it is UTF-8. The file keeps its position."""
    start, chunks = file.tell(), iter(partial(file.read, _CHUNK_BYTES), b"")
    try:
        deque(codecs.iterdecode(chain([waiting], chunks), "utf-8"), maxlen=0)
    finally:
        file.seek(start)


def _blocks(
    waiting: bytes, chunks: Iterator[bytes], path: Path, layout: Layout, n_rows: int
) -> Iterator[Records]:
    """The records below the header, with which `waiting` starts."""
    width, line, is_header = len(layout.header.cells), layout.header.line, True
    wanted, has_more = max(len(waiting), _BLOCK_BYTES), True
    while waiting or has_more:
        pieces, size = [waiting], len(waiting)
        while size < wanted and (has_more := (chunk := next(chunks, None)) is not None):
            pieces.append(chunk or b"")
            size += len(pieces[-1])
        if not has_more and size and not next(filter(None, pieces[::-1])).endswith(b"\n"):
            pieces, size = [*pieces, b"\n"], size + 1
        text = b"".join([*pieces, bytes(LANES)])
        # A last carriage return may have its line feed in the next chunk.
        last_feed = text.rfind(b"\n")
        end = max(last_feed, text.rfind(b"\r", last_feed + 1, max(size - 1, 0))) + 1
        room = Records.empty(end, 1 if is_header else min(n_rows, _count_lines(text)), width)
        records, stop = split_records(text, end, line, layout.separator, layout.n_named, room)
        if stop.fault and not (stop.fault == engine.OPEN_QUOTE and has_more):
            raise _error(path, layout, stop)
        if size and not stop.at:
            if wanted >= _MOST_BYTES:
                raise ValueError(f"{path}, line {line}: a row has over {_MOST_BYTES >> 20} MB.")
            wanted = min(2 * wanted, _MOST_BYTES)
        waiting, line = text[stop.at : size], stop.line
        if len(records.lines) and not is_header:
            yield records
        is_header = is_header and not stop.at


def _error(path: Path, layout: Layout, stop: Stop) -> ValueError:
    if stop.fault == engine.WRONG_LENGTH:
        return wrong_length(path, layout, stop.line, stop.n_cells)
    return (long_cell if stop.fault == engine.LONG_CELL else stray_quote)(path, stop.line)


def _without_empty_end(
    blocks: Iterator[Records], path: Path, n_rows: int, notes: list[str]
) -> Iterator[Records]:
    """Empty rows wait, as a count, until it is known whether they are the table's last."""
    n_empty = n_written = first_line = width = 0

    def empty_rows(count: int) -> Iterator[Records]:
        for first in range(0, count, n_rows):
            records = Records.empty(0, min(n_rows, count - first), width)
            records.lines[:] = first_line + first + np.arange(len(records.lines))
            yield records

    for records in blocks:
        filled, width, end = np.flatnonzero(records.contents == engine.VALUES), records.width, 0
        if len(filled):
            yield from empty_rows(n_empty)
            yield records.first(end := filled[-1] + 1)
            n_empty = n_written = 0
        if not n_empty and end < len(records.lines):
            first_line = records.lines[end]
        if len(written := np.flatnonzero(records.contents[end:] == engine.EMPTY_CELLS)):
            n_written = n_empty + written[-1] + 1
        n_empty += len(records.lines) - end
    yield from empty_rows(empty_rows_at_end(path, n_written, width, notes))
