"""An open table file, whose columns are typed one at a time."""

import difflib
import gzip
import os
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from ..._text import quoted
from ..columns import Categories, Column, Kind, Notation
from .formats.csv_file import read_csv
from .formats.parquet_file import NUMBER_TYPES, is_date_type, read_parquet
from .formats.source import ANY_TABLE, RawTable, Sought
from .parsing.categories import match_categories, merge_spellings
from .parsing.cells import Cells, Headers, error_with_option, is_missing, normalize
from .parsing.inference import Conventions, read_values
from .parsing.numbers import without_listed

PARQUET_SIGNATURE = b"PAR1"
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class TableReader:
    """An open table. `notes` gains a sentence for each decision made on the user's behalf."""

    def __init__(
        self,
        path: Path,
        source: RawTable,
        decimal: str | None = None,
        date_order: str | None = None,
        missing: Sequence[str] | None = None,
        remembered: Notation | None = None,
    ) -> None:
        self.path, self.source = path, source
        self.names, self.n_rows = list(source.fields), source.store.n_rows
        remembered = remembered or {}
        listed = remembered.get("missing") if missing is None else list(map(normalize, missing))
        self.conventions = Conventions(
            source.decimal or decimal, date_order, listed, remembered, source.separator, self._heads
        )

    @property
    def notes(self) -> list[str]:
        # A column may be read twice.
        return list(dict.fromkeys(self.source.notes + self.conventions.notes))

    @property
    def units(self) -> dict[str, str]:
        """What stood beside the numbers, such as "kg", in the columns that have been read."""
        return self.conventions.units

    @property
    def notation(self) -> Notation:
        """What a model is to remember of the columns that have been read."""
        conventions = self.conventions
        notation: Notation = {"separator": conventions.separator, **conventions.notation}
        if conventions.separator == "":  # a workbook's numbers have no mark of their own
            notation.pop("decimal", None)
        elif conventions.shown_mark:
            notation["decimal"] = conventions.shown_mark
        if conventions.missing is not None:
            notation["missing"] = conventions.missing
        return notation

    def locate(self, row: int) -> str:
        """Where the row of index `row` is, for a message: "line 17", or "row 16" in Parquet."""
        return self.source.locate(row)

    def find(self, name: str) -> str:
        """The header that `name` means: itself, or the one that differs only by case or spaces."""
        if name in self.source.fields:
            return name
        alike = self._headers.alike(name)
        if len(alike) == 1:
            return alike[0]
        by_key = self._headers.by_key
        nearest = difflib.get_close_matches(Headers.key(name), by_key, n=3, cutoff=0)
        closest = ", ".join(map(quoted, alike or [by_key[key][0] for key in nearest]))
        raise ValueError(f"{self.path} has no column {name!r}; the closest names are {closest}.")

    def column(
        self, name: str, kind: Kind | None = None, known: Sequence[Any] | None = None
    ) -> Column:
        """The column as `kind`, or as its cells suggest. `known` are a model's categories.

        Categories that are asked for keep their spellings; those that the cells suggest may merge.
        """
        name = self.find(name)
        if kind == "category" or known is not None:
            return self.categories(name, known, merges=False)
        stored = self._stored_kind(name)
        with plain_errors(self.path):
            values = self.plain(name, kind or stored, stored)
        if values is None:
            cells, codes = self.cells(name)
            if (values := read_values(cells, self.conventions, kind or stored)) is None:
                return self._categories(cells, codes, None, merges=True)
            values = values[codes]
        return without_listed(values, self.conventions.missing)

    def categories(self, name: str, known: Sequence[Any] | None, *, merges: bool) -> Categories:
        """The column as categories. If it `merges`, plain variants of a spelling are one."""
        self._stored_kind(name := self.find(name))
        return self._categories(*self.cells(name), known, merges=merges)

    def texts(self, name: str) -> list[str]:
        """The column's cells as written, for names that differ by no more than a letter's case."""
        with plain_errors(self.path):
            texts, codes = self.source.store.distinct(self.source.fields[self.find(name)])
        return [texts[code].strip() for code in codes]

    def refuse_doubtful_classes(self, name: str) -> None:
        """A target's NA may be a class, whose rows must not be left out without being asked."""
        if self.conventions.missing is None and not self.source.has_nulls:
            cells, _ = self.cells(self.find(name))
            is_word = np.array([text[:1].isalpha() for text in cells.texts])
            if (doubtful := is_word & ~cells.present).any():
                spellings = sorted({text for text in cells.texts if text and is_missing(text)})
                option = (
                    f"Give --missing '{','.join(spellings)}' to leave such rows out, "
                    "or --missing '' to keep them."
                )
                raise cells.error(doubtful, "could be a class or a missing value", option)

    def plain(self, name: str, kind: Kind | None, stored: Kind | None) -> np.ndarray | None:
        """The fast path, for plain numbers or ISO dates. None if the column needs inference."""
        values = None
        if {kind, stored} <= {None, "number"}:
            mark = self.conventions.settled.get(name) or self.conventions.likely_mark
            values = self.source.plain_numbers(name, mark)
        if values is None and {kind, stored} <= {None, "date"}:
            values = self.source.plain_dates(name)
        return values

    def _heads(self) -> Iterator[list[str]]:
        with plain_errors(self.path):
            yield from self.source.heads()

    @cached_property
    def _headers(self) -> Headers:
        return Headers(self.names)

    def cells(self, name: str) -> tuple[Cells, np.ndarray]:
        """The column's distinct cells, and each row's index among them."""
        with plain_errors(self.path):
            texts, codes = self.source.distinct(name)
        if listed := self.conventions.missing:
            texts = ["" if text in listed else text for text in texts]
        path, locate = self.path, self.source.locate  # with `self`, a batch would be freed late

        def place(marked: np.ndarray) -> tuple[int, str]:
            row = int(marked[codes].argmax())
            return codes[row], f"{path}, {locate(row)}"

        return Cells(name, texts, np.bincount(codes, minlength=len(texts)), place), codes

    def labels(self, cells: Cells) -> set[str]:
        """The texts that are categories, and not missing values."""
        words_are_labels = self.source.has_nulls or self.conventions.missing is not None
        if words_are_labels and self.source.types.get(cells.name) not in NUMBER_TYPES:
            return set(cells.texts) - {""}
        return set(compress(cells.texts, cells.present))

    def mark_of_categories(self, name: str) -> str | None:
        """The decimal mark of those that are numbers."""
        return "." if self.source.types.get(name) in NUMBER_TYPES else self.conventions.likely_mark

    def _stored_kind(self, name: str) -> Kind | None:
        """The kind that Parquet gives the column; None for text."""
        data_type = self.source.types.get(name)
        if data_type is None:
            return None
        if data_type in NUMBER_TYPES:
            return "number"
        if is_date_type(data_type):
            return "date"
        raise ValueError(
            f"{self.path}: column {quoted(name)} holds {data_type} values; "
            "leave it out, or turn it into columns of numbers, dates or text."
        )

    def _categories(
        self, cells: Cells, codes: np.ndarray, known: Sequence[Any] | None, *, merges: bool
    ) -> Categories:
        convert = NUMBER_TYPES.get(self.source.types.get(cells.name, ""))
        labels = self.labels(cells)
        if known is not None:
            mark = self.mark_of_categories(cells.name)
            return Categories.of(codes, match_categories(cells.texts, labels, known, mark))
        meaning = {text: (convert or str)(text) for text in labels}
        if merges and not self.source.has_nulls:
            merged, note = merge_spellings(cells, labels)
            meaning |= merged
            self.conventions.notes += [note] if note else []
        return Categories.of(codes, [meaning.get(text) for text in cells.texts])


def open_table(
    path: str | os.PathLike[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
    missing: Sequence[str] | None = None,
    sheet: str | None = None,
    sought: Sought = ANY_TABLE,
    remembered: Notation | None = None,
    every_row: bool = False,
) -> TableReader:
    """Open a CSV file, a workbook or a Parquet file. Anything wrong with it is a `ValueError`.

    `remembered` is a model's. With `every_row`, neither empty rows nor totals are left out.
    """
    path = Path(path)
    with plain_errors(path):
        signature = signature_of(path)
        if signature == PARQUET_SIGNATURE:
            source = read_parquet(path)
        elif signature in WORKBOOK_SIGNATURES:
            from .formats.workbook import read_workbook

            source = read_workbook(path, sheet, sought, decimal, every_row)
        else:
            source = read_csv(path, separator, encoding, every_row)
    if not (source.store.n_rows and source.fields):
        raise lacks_rows(path)
    return TableReader(path, source, decimal, date_order, missing, remembered)


def lacks_rows(path: Path) -> ValueError:
    return ValueError(f"{path} has a header but no data; export it again with its rows.")


def signature_of(path: Path) -> bytes:
    """The format is told by content, since names mislead."""
    if not path.exists():
        raise ValueError(f"{path} does not exist; check the name and the folder.")
    if not path.is_file():
        what = "a folder" if path.is_dir() else "a pipe or device"
        raise error_with_option(
            f"{path} is {what}; give the path of a CSV file, a workbook or a Parquet file.",
            "Only train --cluster reads a folder." if path.is_dir() else "",
        )
    with path.open("rb") as file:
        return file.read(4)


@contextmanager
def plain_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise error_with_option(
            f"{path} is not text, or is in another encoding; save the table as CSV (UTF-8).",
            "--encoding names another, such as cp1251 or utf-16-le.",
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise ValueError(f"{path} is a damaged or incomplete gzip file; copy it again.") from None
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}.") from None
    except Exception as error:
        cause = error.__cause__ or error.__context__
        if isinstance(cause, KeyboardInterrupt) or str(error) == "Query interrupted":
            raise KeyboardInterrupt from None  # DuckDB reports Ctrl-C as an error of its own
        duckdb = sys.modules.get("duckdb")  # short text files are read without importing it
        if not (duckdb and isinstance(error, duckdb.Error)):
            raise
        words = str(error).partition("\n")[0]
        raise ValueError(f"{path} cannot be read ({words}); check that it is complete.") from error
