"""Cutting CSV into records and cells, and joining cells into CSV (RFC 4180).

Any line end is read, and spaces may stand around a quoted cell.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.kernels import inline, kernel, unsigned
from ..._runtime.vectors import (
    count_bits,
    highest_bit,
    lane_bits,
    load,
    lowest_bit,
    store,
    without_lowest_bit,
)
from .cells import LANES, Texts

LONGEST_CELL = 2_000_000  # as DuckDB allows
# Why cutting stopped before the end. An open quote may yet close in the text that follows.
OPEN_QUOTE, STRAY_QUOTE, LONG_CELL, WRONG_LENGTH = 1, 2, 3, 4
# What a record holds. Blank lines are records only in a table of one column.
VALUES, EMPTY_CELLS, BLANK_LINE = 0, 1, 2

_LF, _CR, _SPACE, _QUOTE, _APOSTROPHE = b"\n\r \"'"


class Records(NamedTuple):
    """Rows of equally many cells, without their quotes, in `data` with one byte after each."""

    data: np.ndarray
    edges: np.ndarray  # where each cell starts, and the next would
    lines: np.ndarray  # on which each row starts
    contents: np.ndarray  # of each row, such as VALUES
    width: int

    @classmethod
    def empty(cls, n_bytes: int, n_rows: int, width: int) -> "Records":
        """Rows of empty cells, with room for `n_bytes` of text."""
        edges = np.arange(n_rows * width + 1, dtype=np.int32)
        data = np.empty(n_bytes + len(edges) + LANES, np.uint8)
        return cls(data, edges, np.zeros(n_rows, np.int64), np.zeros(n_rows, np.uint8), width)

    def first(self, n_rows: int) -> "Records":
        edges = self.edges[: n_rows * self.width + 1]
        data = self.data[: edges[-1] + LANES]
        return Records(data, edges, self.lines[:n_rows], self.contents[:n_rows], self.width)

    def column(self, index: int) -> Texts:
        starts, ends = self.edges[index : -1 : self.width], self.edges[index + 1 :: self.width]
        return Texts(self.data, starts.astype(np.int64), np.subtract(ends, 1, dtype=np.int64))


class Stop(NamedTuple):
    """The first record that was not cut."""

    at: int
    line: int
    fault: int
    n_cells: int


def split_records(
    text: bytes, size: int, line: int, separator: str, named: int, into: Records
) -> tuple[Records, Stop]:
    """As many records as fit. `text[:size]` ends with a line end, and LANES more bytes follow.

    A record needs `named` cells, and any past the width must be empty.
    """
    n_rows, *stop = _split(np.frombuffer(text, np.uint8), size, line, ord(separator), named, into)
    return into.first(n_rows), Stop(*stop)


@kernel
def _split(
    text: np.ndarray, size: int, line: int, separator: int, named: int, into: Records
) -> tuple[int, int, int, int, int]:
    row, start, width = 0, 0, into.width
    while start < size and row < len(into.lines):
        edges = into.edges[row * width :]
        at, to, n_cells, n_lines, is_too_wide = start, edges[0] + 0, 0, 1, False
        while True:
            # Take at once the cells that end within one vector, before any quote or line end.
            some = load(text, at, LANES)
            store(into.data, to, some)
            others = _places_of(some, _QUOTE) | 1 << LANES
            ends = lane_bits(some == separator) & (others & -others) - 1
            if ends and n_cells + count_bits(ends) <= width and separator != _SPACE:
                step = highest_bit(ends) + 1
                while ends:
                    n_cells += 1
                    edges[unsigned(n_cells)] = to + lowest_bit(ends) + 1
                    ends = without_lowest_bit(ends)
                at, to = at + step, to + step
                continue
            begin = to
            at, to, n_breaks, fault = _copy_cell(text, at, size, separator, into.data, to)
            if fault or to - begin > LONGEST_CELL:
                return row, start, line, LONG_CELL if to - begin > LONGEST_CELL else fault, 0
            n_cells, n_lines, at = n_cells + 1, n_lines + n_breaks, at + 1
            if n_cells <= width:
                to += 1
                edges[unsigned(n_cells)] = to
            else:
                is_too_wide |= not _is_blank(into.data, begin, to)
                to = begin
            if text[unsigned(at - 1)] != separator:
                break
        for index in range(n_cells, width):
            edges[index + 1] = edges[index] + 1
        n_blank = 0
        while n_blank < width and _is_blank(into.data, edges[n_blank] + 0, edges[n_blank + 1] - 1):
            n_blank += 1
        is_empty = n_blank == width
        if is_too_wide or (n_cells < named and not is_empty):
            return row, start, line, WRONG_LENGTH, n_cells
        into.lines[row] = line
        into.contents[row] = BLANK_LINE if at == start + 1 else EMPTY_CELLS * is_empty
        row += (not is_empty) | (n_cells > 1) | (width == 1)
        start, line = at + ((text[at - 1] == _CR) & (text[at] == _LF)), line + n_lines
    return row, start, line, 0, 0


@inline
def _copy_cell(
    text: np.ndarray, start: int, size: int, separator: int, data: np.ndarray, to: int
) -> tuple[int, int, int, int]:
    """Where the cell ends in `text` and in `data`, the line breaks in it, and any fault."""
    at, n_breaks = start, 0
    while text[unsigned(at)] == _SPACE:
        at += 1
    if text[unsigned(at)] != _QUOTE:
        at, to = _copy_until(text, at if separator == _SPACE else start, separator, data, to)
        return at, to, 0, 0
    while True:
        at, to = _copy_until(text, at + 1, _QUOTE, data, to)
        byte, following = text[at], text[at + 1]
        if byte == _QUOTE and following != _QUOTE:
            break
        data[to] = byte
        at, to = at + (byte == _QUOTE), to + 1
        n_breaks += (byte == _LF) | ((byte == _CR) & (following != _LF))
        if at + 1 == size:
            return at, to, n_breaks, OPEN_QUOTE
    at += 1
    while text[at] == _SPACE and separator != _SPACE:
        at += 1
    is_closed = text[at] == separator or text[at] == _LF or text[at] == _CR
    return at, to, n_breaks, 0 if is_closed else STRAY_QUOTE


@inline
def _copy_until(text: np.ndarray, at: int, stop: int, data: np.ndarray, to: int) -> tuple[int, int]:
    """Copies up to the byte `stop` or a line end. Returns the places reached in both."""
    while True:
        some = load(text, at, LANES)
        store(data, to, some)
        found = _places_of(some, stop)
        if found:
            return at + lowest_bit(found), to + lowest_bit(found)
        at, to = at + LANES, to + LANES


@inline
def _places_of(some: Any, byte: int) -> int:
    """A bit for each lane that holds this byte or a line end."""
    return lane_bits(some == byte) | lane_bits(some == _LF) | lane_bits(some == _CR)


@inline
def _is_blank(data: np.ndarray, start: int, end: int) -> bool:
    while start < end:
        if data[start] <= _SPACE:
            start += 1
        elif data[start] == 0xC2 and data[start + 1] == 0xA0:  # a no-break space, as from the web
            start += 2
        else:
            return False
    return True


def join_records(columns: Sequence[Texts], marked: np.ndarray, separator: str) -> np.ndarray:
    """The bytes of CSV. The cells that are `marked`, in (columns, rows), get an apostrophe."""
    buffers = {id(column.data): column.data for column in columns}  # a file's columns share one
    shifts = dict(zip(buffers, np.cumsum([0, *map(len, buffers.values())]), strict=False))
    starts = np.array([column.starts + shifts[id(column.data)] for column in columns])
    sizes = np.array([column.ends - column.starts for column in columns])
    text = np.empty(2 * sizes.sum() + 4 * sizes.size + LANES, np.uint8)
    data = np.concatenate(list(buffers.values()))
    return text[: _join(data, starts, sizes, marked, ord(separator), text)]


@kernel
def _join(
    data: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    marked: np.ndarray,
    separator: int,
    text: np.ndarray,
) -> int:
    to, empty_needs_quotes = 0, len(starts) == 1 or separator == _SPACE
    for row in range(starts.shape[1]):
        for column in range(len(starts)):
            start, size, is_marked = starts[column, row], sizes[column, row], marked[column, row]
            needs_quotes = size == 0 and empty_needs_quotes
            text[to] = _APOSTROPHE
            for at in range(0, size, LANES):
                some = load(data, start + at, LANES)
                store(text, to + is_marked + at, some)
                found = lane_bits(some == separator) | _places_of(some, _QUOTE)
                needs_quotes |= lowest_bit(found) < min(size - at, LANES)
            if needs_quotes:
                to = _put_quoted(data[start : start + size], is_marked, text, to)
            else:
                to += is_marked + size
            text[to] = separator
            to += 1
        text[to - 1] = _LF
    return to


@inline
def _put_quoted(cell: np.ndarray, is_marked: bool, text: np.ndarray, to: int) -> int:
    text[to], text[to + 1] = _QUOTE, _APOSTROPHE
    to += 1 + is_marked
    for at in range(len(cell)):
        text[to], text[to + 1] = cell[at], _QUOTE
        to += 1 + (cell[at] == _QUOTE)
    text[to] = _QUOTE
    return to + 1
