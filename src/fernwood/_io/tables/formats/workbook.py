"""A sheet of an Excel or OpenDocument workbook, as the rows of a CSV file of it would be."""

import datetime
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from ...._text import quoted
from ..parsing.cells import Headers, best_convention, fold, normalize
from ..parsing.numbers import MARKS, parse_number
from .layout import Record, find_layout, first_rows, load_rows
from .source import HEAD_ROWS, RawTable, Sought

_FEWEST_COLUMNS_FOR_FOOTNOTES = 3


def read_workbook(
    path: Path, name: str | None, sought: Sought, decimal: str | None, every_row: bool
) -> RawTable:
    notes: list[str] = []
    # Given a file and not a name, the library tells the format by content.
    with path.open("rb") as file, _plain_errors(path):
        sheet = _choose_sheet(path, CalamineWorkbook.from_filelike(file), name, sought, notes)
        (top, left), rows = sheet.start or (0, 0), sheet.to_python()
        merged = sheet.merged_cell_ranges or ()
    for (first, column), (last, last_column) in merged:
        # A cell that is merged downwards holds for each of its rows.
        if column == last_column and first >= top and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]

    # Numbers are written with the mark of those that are stored as text, so that one fits all.
    typed = {normalize(cell) for row in rows[:HEAD_ROWS] for cell in row if type(cell) is str}
    mark = decimal or best_convention(typed, parse_number, MARKS) or "."

    def records() -> Iterator[Record]:
        for line, row in enumerate(rows, top + 1):
            yield Record(line, [_text(cell, mark) for cell in row])

    layout, lines = find_layout(path, first_rows(records()), ""), array("q")
    if sum(map(bool, layout.header.cells)) >= _FEWEST_COLUMNS_FOR_FOOTNOTES:
        notes += _drop_footnotes(rows, layout.header.line - top)
    source = load_rows(path, layout, records(), every_row, lines)
    source.decimal, source.notes = mark, notes + source.notes
    if every_row:  # only then may cells be copied
        source.typed = lambda at: [rows[line - top - 1][at] for line in lines]
    return source


def _drop_footnotes(rows: list[list[Any]], first: int) -> list[str]:
    """Single cells of words, such as a source, that an empty row parts from the table's end."""
    end, footnote, note = len(rows), "", []
    for at in range(len(rows) - 1, first, -1):
        filled = [cell for cell in rows[at] if cell != "" and str(cell).strip()]
        if len(filled) > 1 or not all(isinstance(cell, str) for cell in filled):
            break
        if filled:
            footnote = filled[0].strip()
        elif " " in footnote:
            end, note = at, [f"Skipped the text below the table ({quoted(footnote)})."]
    del rows[end:]
    return note


def _choose_sheet(
    path: Path, book: CalamineWorkbook, name: str | None, sought: Sought, notes: list[str]
) -> CalamineSheet:
    """The sheet with that name or number; by default, the first visible one that fits best."""
    names = book.sheet_names
    listed = ", ".join(map(quoted, names[:5])) + ", ..." * (len(names) > 5)
    if name is not None:
        found = [one for one in names if fold(one) == fold(name)]
        found += [one for number, one in enumerate(names, 1) if str(number) == name]
        if not found:
            raise ValueError(f"{path} has no sheet {quoted(name)}; its sheets are {listed}.")
        return book.get_sheet_by_name(found[0])
    visible = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
    best, best_fit = None, -1
    for sheet in map(book.get_sheet_by_name, visible):
        if sheet.height > 1 and (fit := _fit(path, sheet, sought)) > best_fit:
            best, best_fit = sheet, fit
        if best_fit == 2:
            break
    if best is None:
        raise ValueError(f"{path} has no sheet with a header row and rows of data.")
    if len(visible) > 1:
        notes.append(f"Read sheet {quoted(best.name)} of {path}, which has {listed}.")
    return best


def _fit(path: Path, sheet: CalamineSheet, sought: Sought) -> int:
    """1 if it has the columns; 2 if its first rows also have targets, or lack them, as sought."""
    if not (needed := [*sought.columns, *(sought.targets if sought.is_labelled else ())]):
        return min(sheet.width, 2)  # a cover sheet has its lines in one column
    rows = [[_text(cell, ".") for cell in row] for row in sheet.to_python(nrows=HEAD_ROWS)]
    try:
        line, names = find_layout(path, first_rows(map(Record, count(1), rows)), "").header
    except ValueError:
        return 0
    headers = Headers(names)
    if not all(map(headers.alike, needed)):
        return 0
    places = [names.index(name) for target in sought.targets for name in headers.alike(target)]
    return 1 + (any(row[at].strip() for row in rows[line:] for at in places) == sought.is_labelled)


def _text(cell: Any, mark: str) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    return str(cell).upper()  # TRUE, or a date or time in ISO form


@contextmanager
def _plain_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A panic in the library's Rust code is no `Exception`, and its class cannot be imported.
        is_panic = type(error).__name__ == "PanicException"
        if not (is_panic or isinstance(error, CalamineError | OverflowError)):
            raise
        if "Cell limit exceeded" in str(error):
            raise ValueError(
                f"{path} has a sheet that spans over 100 million cells; delete any stray cells "
                "far from the table, or save it as CSV."
            ) from None
        raise ValueError(
            f"{path} is a zip archive, or a workbook that cannot be read ({quoted(str(error))}); "
            "unpack it, or save the table as CSV."
        ) from None
