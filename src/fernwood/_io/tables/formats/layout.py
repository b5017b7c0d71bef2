"""Finding the table among the rows of a text file or a worksheet.

The header lies below any title. Empty rows, and the totals at the end, are not data.
"""

import math
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, MutableSequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import numpy as np

from ...._text import quoted
from ..parsing.cells import error_with_option, is_missing, normalize
from ..parsing.inference import is_date, is_value
from ..parsing.numbers import MARKS, parse_number
from .source import ArrayStore, CellStore, RawTable

_ROWS_TO_INSPECT = 100
_COLUMNS_TO_INSPECT = 200

_INDEX_NAMES = ("", "Unnamed: 0")
_CELLS_PER_CHUNK = 100_000

_TOTAL = re.compile(r"(?i)((grand )?totals?|totale|sum|summe|gesamt|totaal) ?:?")
_AVERAGE = re.compile(r"(?i)((grand )?average|mean|avg\.?|mittelwert) ?:?")
_SUBTOTAL = re.compile(r"(?i)sub[- ]?total\b.*|\S.*\s(total|average):?")
_MAX_ROWS = 4
_MIN_TERMS = 5  # of fewer, a row may be the sum by chance
_MAX_CANCELLING = 20  # the terms' sizes over their sum's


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

    @property
    def n_named(self) -> int:
        """How many cells a row needs: those up to the last name."""
        return max((at + 1 for at, name in enumerate(self.header.cells) if name), default=0)

    def place(self, line: int) -> str:
        return f"line {line}" if self.separator else f"row {line}"


def first_rows(records: Iterable[Record]) -> list[Record]:
    """Enough of the non-empty rows to infer a layout from."""
    return list(islice((row for row in records if not row.is_empty), _ROWS_TO_INSPECT))


def find_layout(path: Path, rows: list[Record], separator: str) -> Layout:
    if not rows:
        raise ValueError(f"{path} is empty; it needs a header row and rows of data.")
    length, _ = usual_length(rows)
    width = max(_filled(row.cells) for row in rows if len(row.cells) == length)
    start = next((i for i, row in enumerate(rows) if not _is_title(row.cells, width)), 0)

    def header_at(index: int) -> Layout:
        line, cells = rows[index]
        return Layout(separator, Record(line, list(map(normalize, cells))), rows[:index])

    layout = header_at(start)
    if not _is_data(layout.header.cells, [row.cells for row in rows[start + 1 :]]):
        return layout
    if start and _filled(rows[start - 1].cells) > 1:
        return header_at(start - 1)  # no title after all, but a header short of names
    raise error_with_option(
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
        present = [cell for cell in map(normalize, column) if not is_missing(cell)]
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


def load_rows(
    path: Path,
    layout: Layout,
    records: Iterable[Record],
    every_row: bool,
    lines: MutableSequence[int] | None = None,
) -> RawTable:
    """Reads `records` into memory. With `every_row`, a row of empty cells is a row of data.

    `lines` gains the line of each row.
    """
    width, notes = len(layout.header.cells), list[str]()
    lines = array("q") if lines is None else lines

    def rows() -> Iterator[list[str]]:
        below = (record for record in records if record.line > layout.header.line)
        named = layout.n_named
        for line, cells in _data_rows(path, below, width, every_row, notes):
            if len(cells) < named or "".join(cells[width:]).strip():
                raise wrong_length(path, layout, line, len(cells))
            lines.append(line)
            yield cells if len(cells) == width else (cells + [""] * width)[:width]

    # As NumPy's strings, cells take a quarter of the memory of Python's.
    text, waiting = np.dtypes.StringDType(), rows()
    chunks: list[np.ndarray] = [np.empty((0, width), text)]
    while chunk := list(islice(waiting, _CELLS_PER_CHUNK // width + 1)):
        chunks.append(np.array(chunk, text))
    store = ArrayStore(list(np.concatenate(chunks).T), len(lines))
    source = raw_table(path, layout, store, lambda row: layout.place(lines[row]), every_row)
    source.notes += notes
    return source


def wrong_length(path: Path, layout: Layout, line: int, n_cells: int) -> ValueError:
    return ValueError(
        f"{path}, line {line}: the header has {layout.n_named} cells but this row has {n_cells}; "
        "give the row one cell for each column, with quotes around any that holds "
        f"{layout.separator!r}."
    )


def raw_table(
    path: Path, layout: Layout, store: CellStore, locate: Callable[[int], str], every_row: bool
) -> RawTable:
    """Names the columns. Unless `every_row` is wanted, leaves out the totals at the end."""
    notes, place = [], layout.place(layout.header.line)
    if layout.title:
        start = next(filter(None, map(str.strip, layout.title[0].cells)), "")
        notes.append(f"Skipped the text above the header on {place} ({quoted(start)}).")
    fields, index = _name_columns(store, layout.header.cells, f"{path}, {place}", notes)
    if not every_row:
        notes += drop_totals(store, path)
    separator = layout.separator if len(layout.header.cells) > 1 or not layout.separator else None
    return RawTable(store, fields, locate, notes, separator, index=index)


def _data_rows(
    path: Path, records: Iterable[Record], width: int, every_row: bool, notes: list[str]
) -> Iterator[Record]:
    empty: list[int] = []  # the lines of those since the last row that held anything
    n_inside = n_written = 0  # of `empty`, those up to the last that is not a blank line
    for record in records:
        if not record.is_empty:
            if empty:
                n_inside += len(empty)
                yield from (Record(line, [""] * width) for line in empty if every_row)
                empty, n_written = [], 0
            yield record
        elif len(record.cells) > 1 or width == 1:  # elsewhere a blank line has no cells
            empty.append(record.line)
            n_written = len(empty) if record.cells else n_written
    if n_inside and not every_row:
        notes.append(f"Skipped {n_inside:,} empty row(s) inside {path}.")
    if every_row:
        n_kept = empty_rows_at_end(path, n_written, width, notes)
        yield from (Record(line, [""] * width) for line in empty[:n_kept])


def empty_rows_at_end(path: Path, count: int, width: int, notes: list[str]) -> int:
    """How many are data. One is a record of missing values; spreadsheets leave runs of them."""
    if count <= 1 or width == 1:
        return count
    notes.append(f"Skipped {count:,} empty rows at the end of {path}.")
    return 0


def _name_columns(
    store: CellStore, header: list[str], place: str, notes: list[str]
) -> tuple[dict[str, int], dict[str, int]]:
    """The positions of the columns of data, and of any index."""
    fields, row_labels = dict[str, int](), dict[str, int]()
    for index, name in enumerate(header):
        if not name and not any(map(str.strip, store.distinct(index)[0])):
            continue
        if index == 0 and name in _INDEX_NAMES:
            notes.append("Left out the first column, which has no name and so looks like an index.")
            row_labels[name] = index
        elif not name:
            raise ValueError(f"{place}: column {index + 1} has values but no name; give it one.")
        elif name in fields:
            raise ValueError(f"{place}: two columns are named {quoted(name)}; rename one of them.")
        else:
            fields[name] = index
    return fields, row_labels


def drop_totals(store: CellStore, path: Path) -> list[str]:
    """Drops the last rows of numbers that are labelled as totals or add up, with a note each."""
    notes: list[str] = []
    while len(notes) < _MAX_ROWS and store.n_rows > 1 and (note := _drop_last(store, path)):
        notes.append(note)
    return notes


def _drop_last(store: CellStore, path: Path) -> str | None:
    last = store.n_rows - 1
    row = enumerate(map(normalize, store.row(last)))
    texts = {index: text for index, text in row if not is_missing(text.strip("-"))}
    words = [index for index, text in texts.items() if not is_value(text)]
    if len(words) > 1:
        return None
    label, labels, n_data = "", list[str](), last
    if words:
        label, (labels, codes) = texts.pop(words[0]), store.distinct(words[0])
        if (codes == codes[last]).sum() > 1:
            return None
        while n_data > 1 and _is_label(normalize(labels[codes[n_data - 1]])):
            n_data -= 1
    # "Average" is also a grade, so its figures must bear it out.
    holds = _is_mean if _AVERAGE.fullmatch(label) else _is_sum
    agrees = (
        all(holds(store, index, text, mark, n_data) for index, text in texts.items())
        for mark in MARKS
    )
    if not (_TOTAL.fullmatch(label) or (texts and any(agrees))):
        return None
    for text in map(normalize, labels):
        if _SUBTOTAL.fullmatch(text) and not _is_label(text):
            raise ValueError(
                f"{path} has subtotals, such as {quoted(text, 40)}; remove those rows."
            )
    store.truncate(last)
    return f"Left out a row of totals at the end{f' ({label!r})' * bool(label)}."


def _is_label(text: str) -> bool:
    return bool(_TOTAL.fullmatch(text) or _AVERAGE.fullmatch(text))


def _is_mean(store: CellStore, index: int, text: str, mark: str, n_rows: int) -> bool:
    number = parse_number(text, mark)
    if number is None or not math.isfinite(mean := float(number.literal)):
        return False
    terms = _terms(store, index, mark, n_rows)
    rounding = 0.5 * 10.0 ** -len(number.literal.partition(".")[2]) + 1e-9 * abs(mean)
    return len(terms) > 0 and abs((terms / len(terms)).sum() - mean) <= rounding


def _is_sum(store: CellStore, index: int, text: str, mark: str, n_rows: int) -> bool:
    total = _value(text, mark)
    # An ordinary row fails here, so a long column is hardly ever read to its end.
    if not abs(total) > 0 or any(
        abs(_value(normalize(cell), mark)) >= abs(total) for cell in store.head(index)[:n_rows]
    ):
        return False
    terms = _terms(store, index, mark, n_rows)
    return bool(
        np.count_nonzero(terms) >= _MIN_TERMS
        and np.abs(terms).max() < abs(total)
        and np.abs(terms / total).sum() <= _MAX_CANCELLING
        and math.isclose((terms / total).sum(), 1, rel_tol=1e-4)
    )


def _terms(store: CellStore, index: int, mark: str, n_rows: int) -> np.ndarray:
    """The finite numbers in the first rows of a column."""
    values = store.plain_numbers(index, mark)
    if values is None:
        texts, codes = store.distinct(index)
        values = np.array([_value(normalize(text), mark) for text in texts])[codes]
    return values[:n_rows][np.isfinite(values[:n_rows])]


def _value(text: str, mark: str) -> float:
    number = parse_number(text, mark)
    return float(number.literal) if number else math.nan
