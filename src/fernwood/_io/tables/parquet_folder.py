"""A folder of Parquet files as one table, whose columns are typed as those of one file would be.

Typed alone, files would disagree: one holds only the codes that look like numbers, another spells
a category differently. So the workers count the spellings in each column that needs inference, one
`TableReader` infers types from the pooled counts, and the workers apply the resulting `ReadPlan`.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..columns import Column, Kind, Notation, Table, is_missing, kind_of
from ..filesystem import files_in
from .formats.parquet_file import NUMBER_TYPES, read_parquet
from .formats.source import RawTable
from .reader import TableReader, plain_errors

_SUFFIXES = (".parquet", ".parq", ".pq")
_LOGS = {"Delta Lake": "_delta_log/*", "Iceberg": "metadata/*.metadata.json", "Hudi": ".hoodie/*"}
_POOLED_ROWS = 100_000
_SAMPLE_SIZE = 100  # values of a plain column: more than a target of numbered classes may have

# Calls a function on the workers with each tuple of arguments, under a description for progress.
ClusterMap = Callable[[str, Callable[..., Any], list[tuple]], list[Any]]


def parquet_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder; a cluster reads a folder of Parquet files.")
    paths = [
        path.absolute()
        for path in files_in(folder, _SUFFIXES)
        # Spark and its kin keep logs and unfinished files under such names.
        if not any(part.startswith("_") for part in path.relative_to(folder).parts)
    ]
    if not paths:
        raise ValueError(f"{folder} has no files that end in .parquet; check the folder.")
    _refuse_logged_tables(folder, paths)
    return paths


def _refuse_logged_tables(folder: Path, files: list[Path]) -> None:
    """Their files include old versions and deleted rows, which only the log tells apart."""
    for parent in sorted({parent for file in files for parent in file.resolve().parents}):
        for kind, log in _LOGS.items():
            if any(parent.glob(log)):
                raise ValueError(
                    f"{folder} holds files of the {kind} table {parent}, which may include "
                    "deleted rows; export its current rows to a new folder of Parquet files."
                )


def open_file(path: Path, decimal: str | None, missing: Sequence[str] | None = None) -> TableReader:
    """Unlike `open_table`, this takes a file without rows: jobs that write folders leave such."""
    if not path.is_file():
        raise ValueError(f"A worker cannot see {path}; all need the folder under that name.")
    with plain_errors(path):
        return TableReader(path, read_parquet(path), decimal, None, missing)


class _ColumnType(NamedTuple):
    """How a file holds a column that has values."""

    stored: str | None  # DuckDB's type; None for text
    plain: Kind | None  # its kind, if that needs no inference


@dataclass
class _Spellings:
    counts: Counter[str] = field(default_factory=Counter)
    places: dict[str, tuple[str, int]] = field(default_factory=dict)  # the first file and row


class ReadPlan(NamedTuple):
    """How to read some columns from any of the files."""

    kinds: dict[str, Kind]
    meanings: dict[str, tuple[dict[str, int], Table]]  # each spelling's row in a table of values
    units: dict[str, str]
    notation: Notation

    def read(self, table: TableReader) -> Table:
        columns = {name: self._column(table, name) for name in self.kinds}
        return Table(columns, self.units, self.notation)

    def _column(self, table: TableReader, name: str) -> Column:
        if name not in self.meanings:
            return table.column(name, self.kinds[name])
        row_of, values = self.meanings[name]
        texts, codes = table.source.distinct(name)
        if not all(text in row_of for text in texts):
            raise ValueError(f"{table.path} changed while it was read; train again.")
        return values.take(np.array([row_of[text] for text in texts])[codes]).columns[name]


class _PooledCells(RawTable):
    """Stands in for the cells of all files. Its columns differ in length."""

    samples: dict[str, np.ndarray]  # of the plain columns
    spellings: dict[str, _Spellings]  # of the others, and of targets

    def repeats(self, name: str) -> np.ndarray:
        """How often each spelling is there: in proportion, and once only if it is unique."""
        counts = np.array(list(self.spellings[name].counts.values()))
        scaled = np.ceil(counts * min(1, _POOLED_ROWS / counts.sum())).astype(np.intp)
        return np.maximum(scaled, np.minimum(counts, 2))

    def distinct(self, name: str) -> tuple[list[str], np.ndarray]:
        texts, places = list(self.spellings[name].counts), self.spellings[name].places
        codes = np.repeat(np.arange(len(texts)), self.repeats(name))
        # A complaint is always about the column that was read last.
        self.locate = lambda row: "{}, row {}".format(*places[texts[codes[row]]])
        return texts, codes

    def plain_numbers(self, name: str, mark: str | None) -> np.ndarray | None:
        if name in self.spellings and name in self.types:
            (texts, codes), convert = self.distinct(name), NUMBER_TYPES[self.types[name]]
            return np.array([convert(text) if text else np.nan for text in texts], float)[codes]
        return self._sample(name, "number")

    def plain_dates(self, name: str) -> np.ndarray | None:
        return self._sample(name, "date")

    def _sample(self, name: str, kind: Kind) -> np.ndarray | None:
        is_plain = name not in self.spellings and kind_of(self.samples[name]) == kind
        return self.samples[name] if is_plain else None


class ParquetFolder:
    """`table` names and types the columns; `scan` must have seen those that it is asked for."""

    def __init__(
        self, path: Path, decimal: str | None, date_order: str | None, missing: Sequence[str] | None
    ) -> None:
        self.path, self.files = path, parquet_files(path)
        tables = (open_file(file, decimal) for file in self.files)
        first = next((table for table in tables if table.n_rows), None)
        if first is None:
            raise ValueError(f"The files in {path} have no rows; export them again.")
        self._first_file, self.mark = first.path, first.conventions.likely_mark
        source = first.source
        self._cells = _PooledCells(
            source.store, source.fields, source.locate, source.notes, has_nulls=True
        )
        self._cells.samples, self._cells.spellings = {}, {}
        self.table = TableReader(path, self._cells, decimal, date_order, missing)
        self.table.conventions.heads = first.conventions.heads  # the table's first rows
        self._plain: set[str] = set()
        self._opened = lru_cache(1)(lambda file: open_file(file, self.mark))
        self.n_rows = 0

    def scan(
        self,
        names: Sequence[str],
        targets: Collection[str],
        codes: Collection[str],
        cluster_map: ClusterMap,
    ) -> None:
        """Look at the columns `names`. Those in `codes` are categories whatever they hold."""
        headers, first = self.table.names, self._first_file
        calls = [(file, list(names), self.mark, headers, first) for file in self.files]
        sizes, types = zip(*cluster_map("Typing columns", _column_types, calls), strict=True)
        self.n_rows = sum(sizes)
        for name in names:
            held = zip(self.files, types, strict=True)
            self._unify_type(name, {file: own[name] for file, own in held if name in own}, codes)
        self.files = [file for file, size in zip(self.files, sizes, strict=True) if size]
        limits: dict[str, int | None] = {name: None for name in names if name not in self._plain}
        limits |= {name: _SAMPLE_SIZE for name in targets if name in self._plain}
        named = [(file, str(file.relative_to(self.path.absolute())), limits) for file in self.files]
        for of_file in cluster_map("Listing categories", _count_spellings, named) if limits else ():
            for name, found in of_file.items():
                spellings = self._cells.spellings.setdefault(name, _Spellings())
                spellings.counts.update(found.counts)
                for text, place in found.places.items():
                    spellings.places.setdefault(text, place)

    def read_plan(self, decided: Table) -> ReadPlan:
        """How to read from each file what `decided` took from `table`."""
        kinds, meanings = {name: kind_of(one) for name, one in decided.columns.items()}, {}
        for name, column in decided.columns.items():
            if name not in self._plain or kinds[name] == "category":
                repeats = self._cells.repeats(name)
                row_of = {text: row for row, text in enumerate(self._cells.spellings[name].counts)}
                meanings[name] = row_of, Table({name: column}).take(repeats.cumsum() - repeats)
        return ReadPlan(kinds, meanings, decided.units, decided.notation)

    def _unify_type(
        self, name: str, types: Mapping[Path, _ColumnType], codes: Collection[str]
    ) -> None:
        """Find the type that a column has over all files, and whether it is plain in them all."""
        file_of = {own.stored: file for file, own in types.items()}
        if len({_family(stored) for stored in file_of}) > 1:
            listed = " and ".join(f"{one or 'text'} in {file}" for one, file in file_of.items())
            raise ValueError(f"Column {name!r} is {listed}; write all files with one type.")
        if stored := next(iter(file_of), None):
            has_fractions = any(NUMBER_TYPES.get(one or "") is float for one in file_of)
            self._cells.types[name] = "double" if has_fractions else stored
        kinds = {own.plain for own in types.values()}
        if len(kinds) == 1 and None not in kinds and name not in codes:
            self._plain.add(name)
            values = self._opened(next(iter(types))).column(name, kinds.pop())
            assert isinstance(values, np.ndarray)
            self._cells.samples[name] = values[:_SAMPLE_SIZE].copy()


def _family(stored: str | None) -> str | None:
    if stored is None or stored == "boolean":
        return stored
    return "number" if stored in NUMBER_TYPES else "date"


def _column_types(
    path: Path, names: list[str], mark: str | None, headers: list[str], first_file: Path
) -> tuple[int, dict[str, _ColumnType]]:
    """The file's number of rows, and how it holds those of `names` that have values."""
    table, types = open_file(path, mark), {}
    if not table.n_rows:
        return 0, {}
    if odd := (set(names) - set(table.names)) or (set(table.names) - set(headers)):
        raise ValueError(
            f"Only one of {first_file} and {path} has the column {min(odd)!r}; "
            "give all files the same columns."
        )
    for name in names:
        stored = table.source.types.get(name)
        with plain_errors(path):
            values = table.column(name) if stored else table.plain(name, None, None)
        if values is None or not is_missing(values).all():
            types[name] = _ColumnType(stored, None if values is None else kind_of(values))
    return table.n_rows, types


def _count_spellings(
    path: Path, label: str, limits: dict[str, int | None]
) -> dict[str, _Spellings]:
    table, found = open_file(path, None), {}
    for name, limit in limits.items():
        with plain_errors(path):
            texts, codes = table.source.distinct(name)
        _, first_rows, counts = np.unique(codes, return_index=True, return_counts=True)
        spellings = found[name] = _Spellings()
        for code in np.argsort(first_rows)[:limit]:
            spellings.counts[texts[code]] += int(counts[code])
            spellings.places.setdefault(texts[code], (label, int(first_rows[code]) + 1))
    return found
