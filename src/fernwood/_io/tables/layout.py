"""Where the table is among the rows of a file or a sheet: its header, and what is above it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from .cells import is_missing, refusal, tidy
from .values import is_date, is_value

_ROWS_TO_INSPECT = 100
_COLUMNS_TO_INSPECT = 200


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_empty(self) -> bool:
        return not any(map(str.strip, self.cells))


@dataclass(frozen=True)
class Layout:
    separator: str  # "" in a workbook
    header: Record
    title: list[Record]

    def place(self, line: int) -> str:
        return f"line {line}" if self.separator else f"row {line}"


def first_rows(records: Iterable[Record]) -> list[Record]:
    """Enough of the rows that hold anything to judge a layout by."""
    return list(islice((row for row in records if not row.is_empty), _ROWS_TO_INSPECT))


def find_layout(path: Path, rows: list[Record], separator: str) -> Layout:
    if not rows:
        raise ValueError(f"{path} is empty; it needs a header row and rows of data.")
    length, _ = usual_length(rows)
    width = max(_filled(row.cells) for row in rows if len(row.cells) == length)
    start = next((i for i, row in enumerate(rows) if not _is_title(row.cells, width)), 0)

    def header_at(index: int) -> Layout:
        line, cells = rows[index]
        return Layout(separator, Record(line, list(map(tidy, cells))), rows[:index])

    layout = header_at(start)
    if not _is_data(layout.header.cells, [row.cells for row in rows[start + 1 :]]):
        return layout
    if start and _filled(rows[start - 1].cells) > 1:
        return header_at(start - 1)  # no title after all, but a header short of names
    raise refusal(
        f"{path}, {layout.place(layout.header.line)}: found values where the header should be; "
        "add a row of column names above them.",
        f"Give --separator if it is not {separator!r}." if separator else "",
    )


def usual_length(rows: list[Record]) -> tuple[int, int]:
    """The commonest number of cells in the later rows, past any title, and how many have it."""
    lengths = [len(row.cells) for row in rows]
    length = mode(lengths[len(lengths) // 2 :] or [0])
    return length, lengths.count(length)


def _filled(cells: list[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _is_title(cells: list[str], width: int) -> bool:
    cells = [cell.strip() for cell in cells]
    filled = _filled(cells)
    if cells[0].startswith("# ") and filled != width:
        return True
    if filled >= width or (not cells[0] and filled == width - 1):  # only an index goes unnamed
        return False
    is_label_and_value = filled == 2 and all(cells[:2])
    return filled <= width / 2 or is_label_and_value


def _is_data(header: list[str], rows: list[list[str]]) -> bool:
    """Whether the supposed header looks just like the rows below it."""
    rows = [row for row in rows if len(row) == len(header) and row != header]
    columns = list(zip(*rows, strict=True)) or [()] * len(header)
    values, recurring = [], 0
    for name, column in islice(zip(header, columns, strict=True), _COLUMNS_TO_INSPECT):
        present = [cell for cell in map(tidy, column) if not is_missing(cell)]
        if is_value(name):
            values.append(name)
            if present and is_date(name) and not name.isdigit() and not any(map(is_date, present)):
                return False  # a month or a day above its figures
        elif not is_missing(name) and sum(map(is_value, present)) > len(present) / 2:
            return False  # a word above numbers
        recurring += name in present
    if values:
        return not _are_numbered_names(values)
    return recurring > min(len(header), _COLUMNS_TO_INSPECT) / 2


def _are_numbered_names(names: list[str]) -> bool:
    """Columns may be named 0, 1, 2 (by pandas), by year, or by a long series of wavelengths."""
    if len(names) < 2 or not all(re.fullmatch(r"\d+(\.\d+)?", name) for name in names):
        return False
    numbers = [float(name) for name in names]
    steps = {after - before for before, after in pairwise(numbers)}
    if len(numbers) >= 10:
        return min(steps) > 0 or max(steps) < 0
    return steps == {1} and (names[0] == "0" or 1900 <= numbers[0] <= 2100)
