"""A table of any length, from a file or a pipe, as batches that read as the whole table would."""

import codecs
import io
import pickle
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from ..._engine.text.cells import Texts
from ..columns import Categories, Column, Kind, Notation
from .formats.csv_file import WINDOWS_TEXT
from .formats.csv_stream import csv_parts
from .formats.parquet_file import parquet_parts
from .formats.source import ANY_TABLE, RawTable, Sought
from .parsing.cells import Cells
from .parsing.numbers import Number, in_one_unit
from .reader import (
    PARQUET_SIGNATURE,
    WORKBOOK_SIGNATURES,
    TableReader,
    lacks_rows,
    open_table,
    plain_errors,
    signature_of,
)
from .survey import CategoryObserver, DateObserver, NumberObserver, Observer

STANDARD_INPUT = Path("-")
_OF_SPREADSHEETS = (*WORKBOOK_SIGNATURES, codecs.BOM_UTF8, codecs.BOM_UTF16_LE)
# The parts of a table from its start. It adds to the list any notes on the table as a whole.
Parts = Callable[[list[str]], Iterator[RawTable]]


class Batch(TableReader):
    """Some rows of a `TableStream`, with which they share all that is known of the table."""

    def __init__(self, stream: "TableStream", source: RawTable) -> None:
        super().__init__(stream.path, source, **stream.options)
        self._stream = stream
        self._cells: dict[str, tuple[Cells, np.ndarray]] = {}

    def column(
        self, name: str, kind: Kind | None = None, known: Sequence[Any] | None = None
    ) -> Column:
        self.units.pop(name := self.find(name), None)
        column = super().column(name, kind, known)
        if kind == "number":
            self._keep_to_one_unit(name, cast(np.ndarray, column))
        return column

    def cells(self, name: str) -> tuple[Cells, np.ndarray]:
        if name not in self._cells:  # they are observed, and then read
            self._cells[name] = super().cells(name)
        return self._cells[name]

    def categories(self, name: str, known: Sequence[Any] | None, *, merges: bool) -> Categories:
        observer = self._stream.observers.get(name)
        if not isinstance(observer, CategoryObserver):
            return super().categories(name, known, merges=merges)
        self._stored_kind(name)
        cells, codes = self.cells(name)
        return Categories.of(codes, observer.meanings(cells.texts, self.labels(cells)))

    def written(self, index: int) -> Texts:
        """The cells of the column at this position, as they are in the file."""
        with plain_errors(self.path):
            return self.source.store.written(index)

    def typed(self, index: int) -> Texts | np.ndarray:
        """As `written`, but a workbook's cells keep their types."""
        typed = self.source.typed
        return np.array(typed(index), object) if typed else self.written(index)

    def _keep_to_one_unit(self, name: str, values: np.ndarray) -> None:
        unit, units = self.units.get(name, ""), self._stream.units[name]
        if unit in units or (is_missing := np.isnan(values)).all():
            return
        if None in in_one_unit([Number("0", one) for one in (*units, unit)])[0]:
            here, above = (f"in {one!r}" if one else "without a unit" for one in (unit, units[0]))
            raise ValueError(
                f"{self.path}, {self.locate(int(is_missing.argmin()))}: column {name!r} is {here} "
                f"from here on, but {above} above; give it one unit."
            )
        units.append(unit)


class TableStream:
    """An open table, of which `first` is the first batch. Only one batch is in memory at a time."""

    def __init__(self, path: Path, parts: Parts, spool: IO[bytes] | None, **options: Any) -> None:
        """A pipe gives its parts only once, so those that are read ahead wait in a `spool`."""
        self.path, self.options, self._parts, self._spool = path, options, parts, spool
        self.parquet_file: Path | None = None
        self.signature = b""
        self.observers: dict[str, Observer] = {}
        self.units: dict[str, list[str]] = defaultdict(list)
        self._last_notes: list[str] = []
        self._unread = self._checked(parts(self._last_notes))
        self._n_observed, self._n_spooled, self._spool_start = 0, 0, 0
        if (source := next(self._unread, None)) is None or not (
            source.fields and source.store.n_rows
        ):
            raise lacks_rows(path)
        self.first = Batch(self, source)
        heads = list(self.first.conventions.heads())
        self.conventions = self.first.conventions
        self.conventions.heads = lambda: heads

    @property
    def notes(self) -> list[str]:
        return self.first.notes + self._last_notes

    @property
    def is_from_spreadsheet(self) -> bool:
        """A workbook, or text in one of Excel's encodings, as far as it has been read."""
        is_windows_text = any(WINDOWS_TEXT in note for note in self._last_notes)
        return is_windows_text or self.signature.startswith(_OF_SPREADSHEETS)

    @cached_property
    def decimal_mark(self) -> str | None:
        """The one that the table shows, or else the model knows. Ask after the first batch."""
        shown = set(self.conventions.settled.values()) & {".", ","}
        return shown.pop() if len(shown) == 1 else self.conventions.shown_mark

    def batches(self, wanted: Mapping[str, tuple[Kind, Sequence[Any]]]) -> Iterator[Batch]:
        """`wanted` has the kind and the known categories of each column that will be read."""
        self.observers = {name: self._observer(name, *one) for name, one in wanted.items()}
        batch: Batch | None = self.first
        n_read, is_surveyed = 0, False
        while batch is not None:
            n_read += 1
            if n_read > self._n_observed and self._observe(batch) and not is_surveyed:
                is_surveyed = all(self._observe(self._batch(part)) for part in self._ahead())
            yield batch
            self.conventions.notes[:] = dict.fromkeys(self.conventions.notes)
            source = self._next_part()
            batch = self._batch(source) if source else None

    def _observer(self, name: str, kind: Kind, known: Sequence[Any]) -> Observer:
        if kind == "category":
            return CategoryObserver(name, known) if known else Observer(name)
        if name in self.first.source.types:
            return Observer(name)
        return NumberObserver(name) if kind == "number" else DateObserver(name)

    def _batch(self, source: RawTable) -> Batch:
        batch = Batch(self, source)
        batch.conventions = self.conventions
        return batch

    def _observe(self, batch: Batch) -> bool:
        """Whether later rows could change what some cell means."""
        self._n_observed += 1
        with plain_errors(self.path):
            for observer in self.observers.values():
                observer.observe(batch)
        return any(observer.is_in_doubt for observer in self.observers.values())

    def _ahead(self) -> Iterator[RawTable]:
        """The parts that have not been observed."""
        if self._spool is None:
            yield from islice(self._checked(self._parts([])), self._n_observed, None)
            return
        for part in self._unread:
            self._spool.seek(0, io.SEEK_END)
            pickle.dump(part, self._spool)
            self._n_spooled += 1
            yield part

    def _next_part(self) -> RawTable | None:
        if self._spool is None or not self._n_spooled:
            return next(self._unread, None)
        self._spool.seek(self._spool_start)
        part = pickle.load(self._spool)
        self._n_spooled, self._spool_start = self._n_spooled - 1, self._spool.tell()
        return part

    def _checked(self, parts: Iterator[RawTable]) -> Iterator[RawTable]:
        with plain_errors(self.path):
            yield from parts


@contextmanager
def stream_table(
    path: Path,
    n_results: int = 0,
    *,
    separator: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    sought: Sought = ANY_TABLE,
    remembered: Notation | None = None,
    **conventions: Any,
) -> Iterator[TableStream]:
    """As `open_table` with `every_row`. Batches are smaller if each row gets many results."""
    name = Path("standard input") if path == STANDARD_INPUT else path
    with ExitStack() as stack:
        with plain_errors(name):
            pipe = _open_pipe(path, stack)
            signature = pipe.peek(4)[:4] if pipe else signature_of(path)
            is_parquet = signature == PARQUET_SIGNATURE
            is_whole = signature in WORKBOOK_SIGNATURES or not (separator or "").isascii()
            if pipe and (is_parquet or is_whole):  # these are read from their end
                path = Path(stack.enter_context(tempfile.TemporaryDirectory()), name.name)
                with path.open("wb") as copy:
                    shutil.copyfileobj(pipe, copy)
                pipe = None

        def parts(notes: list[str]) -> Iterator[RawTable]:
            if is_parquet:
                yield from parquet_parts(path, n_results)
            elif is_whole:
                given = {
                    "separator": separator,
                    "encoding": encoding,
                    "sheet": sheet,
                    "sought": sought,
                    **conventions,
                }
                yield open_table(path, **given, every_row=True).source
            elif pipe:
                yield from csv_parts(pipe, name, separator, encoding, n_results, notes)
            else:
                with path.open("rb") as file:
                    yield from csv_parts(file, name, separator, encoding, n_results, notes)

        spool = pipe and stack.enter_context(tempfile.TemporaryFile())
        stream = TableStream(name, parts, spool, remembered=remembered, **conventions)
        stream.parquet_file, stream.signature = path if is_parquet else None, signature
        yield stream


def _open_pipe(path: Path, stack: ExitStack) -> io.BufferedReader | None:
    if path != STANDARD_INPUT and (path.is_file() or path.is_dir() or not path.exists()):
        return None
    if path == STANDARD_INPUT and sys.stdin is None:
        raise ValueError("Standard input is closed; give the name of a table.")
    file = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
    # Over a buffered file, `peek` waits for as many bytes as it needs.
    pipe = io.BufferedReader(cast(Any, file))
    stack.callback(pipe.detach)
    return pipe
