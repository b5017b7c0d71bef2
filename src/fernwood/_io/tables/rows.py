"""The rows below a header as a `Source`, whether they come from a text file or a workbook."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from ..._text import quoted
from .layout import Layout, Record
from .source import Arrays, Source, Store
from .totals import drop_totals

_INDEX_NAMES = ("", "Unnamed: 0")
_CELLS_A_CHUNK = 100_000


def load_rows(path: Path, layout: Layout, records: Iterable[Record], every_row: bool) -> Source:
    """Reads `records` into memory. With `every_row`, a row of empty cells is a row of data."""
    width, notes, lines = len(layout.header.cells), list[str](), array("q")

    def rows() -> Iterator[list[str]]:
        below = (record for record in records if record.line > layout.header.line)
        named = max((at + 1 for at, name in enumerate(layout.header.cells) if name), default=0)
        for line, cells in _data_rows(path, below, width, every_row, notes):
            if len(cells) < named or "".join(cells[width:]).strip():
                raise ValueError(
                    f"{path}, line {line}: the header has {named} cells but this row has "
                    f"{len(cells)}; give the row one cell for each column, with quotes around "
                    f"any that holds {layout.separator!r}."
                )
            lines.append(line)
            yield cells if len(cells) == width else (cells + [""] * width)[:width]

    # As NumPy's strings, cells take a quarter of the memory of Python's.
    text, waiting = np.dtypes.StringDType(), rows()
    chunks: list[np.ndarray] = [np.empty((0, width), text)]
    while chunk := list(islice(waiting, _CELLS_A_CHUNK // width + 1)):
        chunks.append(np.array(chunk, text))
    store = Arrays(list(np.concatenate(chunks).T), len(lines))
    source = source_of(path, layout, store, lambda row: layout.place(lines[row]), every_row)
    source.notes += notes
    return source


def source_of(
    path: Path, layout: Layout, store: Store, locate: Callable[[int], str], every_row: bool
) -> Source:
    """Names the columns. Unless `every_row` is wanted, leaves out the totals at the end."""
    notes, place = [], layout.place(layout.header.line)
    if layout.title:
        start = next(filter(None, map(str.strip, layout.title[0].cells)), "")
        notes.append(f"Skipped the text above the header on {place} ({quoted(start)}).")
    fields = _name_columns(store, layout.header.cells, f"{path}, {place}", notes)
    if not every_row:
        notes += drop_totals(store, path)
    separator = layout.separator if len(layout.header.cells) > 1 or not layout.separator else None
    return Source(store, fields, locate, notes, separator)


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
    # At the end, one is a record whose values are all missing; spreadsheets leave runs of them.
    if every_row and (n_written <= 1 or width == 1):
        yield from (Record(line, [""] * width) for line in empty[:n_written])
    elif every_row:
        notes.append(f"Skipped {n_written:,} empty rows at the end of {path}.")


def _name_columns(store: Store, header: list[str], place: str, notes: list[str]) -> dict[str, int]:
    fields: dict[str, int] = {}
    for index, name in enumerate(header):
        if not name and not any(map(str.strip, store.distinct(index)[0])):
            continue
        if index == 0 and name in _INDEX_NAMES:
            notes.append("Left out the first column, which has no name and so looks like an index.")
        elif not name:
            raise ValueError(f"{place}: column {index + 1} has values but no name; give it one.")
        elif name in fields:
            raise ValueError(f"{place}: two columns are named {quoted(name)}; rename one of them.")
        else:
            fields[name] = index
    return fields
