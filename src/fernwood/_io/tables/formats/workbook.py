"""A sheet of an Excel or OpenDocument workbook, as the rows of a CSV file of it would be."""

import datetime
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from ...._text import quoted
from ..parsing.cells import best_convention, fold, normalize
from ..parsing.numbers import MARKS, parse_number
from .layout import Record, find_layout, first_rows, load_rows
from .source import HEAD_ROWS, RawTable


def read_workbook(path: Path, name: str | None, decimal: str | None, every_row: bool) -> RawTable:
    notes: list[str] = []
    # Given a file and not a name, the library tells the format by content.
    with path.open("rb") as file, _plain_errors(path):
        sheet = _choose_sheet(path, CalamineWorkbook.from_filelike(file), name, notes)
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

    source = load_rows(path, find_layout(path, first_rows(records()), ""), records(), every_row)
    source.decimal, source.notes = mark, notes + source.notes
    return source


def _choose_sheet(
    path: Path, book: CalamineWorkbook, name: str | None, notes: list[str]
) -> CalamineSheet:
    """The sheet with that name or number; by default, the first visible one that has a table."""
    names = book.sheet_names
    listed = ", ".join(map(quoted, names[:5])) + ", ..." * (len(names) > 5)
    if name is not None:
        found = [one for one in names if fold(one) == fold(name)]
        found += [one for number, one in enumerate(names, 1) if str(number) == name]
        if not found:
            raise ValueError(f"{path} has no sheet {quoted(name)}; its sheets are {listed}.")
        return book.get_sheet_by_name(found[0])
    visible = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
    for sheet in map(book.get_sheet_by_name, visible):
        if sheet.height > 1:
            if len(visible) > 1:
                notes.append(f"Read sheet {quoted(sheet.name)} of {path}, which has {listed}.")
            return sheet
    raise ValueError(f"{path} has no sheet with a header row and rows of data.")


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
