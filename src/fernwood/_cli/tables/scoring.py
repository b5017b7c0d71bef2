"""Writing a row of results for each row of a table, as `predict` and `explain` do."""

import codecs
import os
import re
import stat
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np

from ..._data.categories import unseen_warning
from ..._data.schema import Schema
from ..._io.columns import Categories, Table
from ..._io.csv_writer import writing_csv
from ..._io.filesystem import replacing
from ..._io.parquet_writer import Copied, writing_parquet
from ..._io.tables.formats.source import Sought
from ..._io.tables.parsing.inference import USUAL_MARKS
from ..._io.tables.stream import STANDARD_INPUT, Batch, TableStream, stream_table
from ..._models.base import TableModel
from ..._text import quoted
from ..._warnings import warn
from ...storage import load_model
from ..options import check_output, require_kind
from . import columns
from .options import KeepOptions, ReadOptions

# From a batch of rows, which the model's methods take, to named columns with a value for each row.
Scorer = Callable[[Table], Sequence[tuple[str, np.ndarray]]]

_PARQUET = (".parquet", ".pq")
_UNWRITTEN = (".gz", ".zip", ".xls", ".xlsm", ".ods", ".json", ".jsonl", ".feather", ".arrow")


class Writer(Protocol):
    def write(self, header: Sequence[str], columns: Sequence[Any]) -> None: ...


def scoring_model(path: Path, table: Path, output: Path | None) -> TableModel:
    """The model alone, without its estimator, once the output is known to be writable."""
    if output:
        check_output(output, path, table)
    model = load_model(path)
    require_kind(model.kind, path, "table")
    return cast(TableModel, model)


def score_table(
    model: TableModel,
    table: Path,
    output: Path | None,
    read_options: ReadOptions,
    keep_options: KeepOptions,
    score: Scorer,
) -> None:
    """Streams the table through `score`, which must give every batch the same names and types."""
    _check_files(table, output)
    schema, given = model.schema, read_options.checked()._asdict()
    targets = [name for name in model.targets.names if name]
    given["sought"] = Sought(schema.names or (), targets, is_labelled=False)
    with (
        columns.naming_options(),
        stream_table(table, model.targets.width, remembered=schema.remembered, **given) as stream,
        _each_warning_once(),
    ):
        kept = _kept(stream.first, keep_options)
        headers, unseen = columns.model_headers(schema, stream.first), _UnseenCategories(schema)
        kinds = zip(schema.kinds, schema.categories, strict=True)
        with _writer(stream, output, kept, given["separator"]) as (writer, copied):
            for batch in stream.batches(dict(zip(headers, kinds, strict=True))):
                rows = unseen.as_missing(columns.read_features(schema, batch, headers))
                with _counting_from(None if batch is stream.first else batch):
                    names, results = zip(*score(rows), strict=True)
                header = [*copied, *_apart_from(kept, names)]
                copy = batch.typed if _suffix(output) == ".xlsx" else batch.written
                writer.write(header, [*map(copy, copied.values()), *results])
        columns.tell_notes(stream.notes, stream.path)
        unseen.warn()


def predictions(model: TableModel, X: Table, probabilities: bool) -> list[tuple[str, np.ndarray]]:
    """A column for each target, and with `probabilities` one for each class."""
    targets = model.targets
    names = [name or f"prediction_{index}" for index, name in enumerate(targets.names)]
    header = list(names) if len(names) > 1 else [targets.names[0] or "prediction"]
    if not probabilities:
        return list(zip(header, model.predict(X).reshape(len(X), -1).T, strict=True))
    found = model.predict_proba(X)
    by_output = found if len(names) > 1 else [found]
    results = list(zip(header, model.labels_of(found), strict=True))
    for name, classes, shares in zip(names, targets.classes, by_output, strict=True):
        prefix = f"probability_{name}_" if len(names) > 1 else "probability_"
        results += zip((f"{prefix}{label}" for label in classes), shares.T, strict=True)
    return results


def _suffix(output: Path | None) -> str:
    return output.suffix.lower() if output else ""


def _check_files(table: Path, output: Path | None) -> None:
    if _suffix(output) in _UNWRITTEN:
        raise ValueError(
            f"Results are plain CSV, Excel or Parquet; end {output} in .csv, .xlsx or .parquet."
        )
    with suppress(OSError, AttributeError):  # either may be no file
        read = os.fstat(sys.stdin.fileno()) if table == STANDARD_INPUT else table.stat()
        written = output.stat() if output else os.fstat(sys.stdout.fileno())
        if stat.S_ISREG(read.st_mode) and os.path.samestat(read, written):
            raise ValueError("The output is also the input; write to another file.")


def _kept(first: Batch, options: KeepOptions) -> dict[str, int]:
    """The position of each column to copy, by its name."""
    fields, named = first.source.fields, columns.find_all(first, options.keep)
    if options.keep_all:
        return dict(sorted((first.source.index | fields).items(), key=lambda item: item[1]))
    return {name: fields[name] for name in named}


def _apart_from(kept: dict[str, int], names: Sequence[str]) -> Iterator[str]:
    """A table may hold the true targets, after which the predictions are named."""
    copied = {name.casefold() for name in kept}
    taken = copied | {name.casefold() for name in names}
    for name in names:
        if name.casefold() in copied:
            while name.casefold() in taken:
                name = f"predicted_{name}"
        yield name


@contextmanager
def _writer(
    stream: TableStream, output: Path | None, kept: dict[str, int], separator: str | None
) -> Iterator[tuple[Writer, dict[str, int]]]:
    """A writer, and those of the `kept` columns that it must be handed."""
    suffix = _suffix(output)
    if output and suffix in _PARQUET:
        copied = Copied(stream.parquet_file, kept) if stream.parquet_file else None
        with writing_parquet(output, copied) as parquet:
            yield parquet, {} if copied else kept
        return

    def dialect() -> tuple[str, str]:
        found, given = stream.first.source.separator or separator, stream.options["decimal"]
        if not found or not found.isascii():
            found = ";" if given == "," else ","
        mark = given or (
            "." if found == "," else stream.decimal_mark or USUAL_MARKS.get(found, ".")
        )
        return "\t" if suffix == ".tsv" else found, mark

    if output and suffix == ".xlsx":
        from ..._io.workbook_writer import writing_workbook  # slow to import

        with writing_workbook(output, lambda: dialect()[1]) as workbook:
            yield workbook, kept
        return
    with replacing(output) if output else nullcontext(sys.stdout.buffer) as file:
        # Excel garbles accents without the mark, but programs may take it for part of a name.
        if suffix in (".csv", ".tsv") and stream.is_from_spreadsheet:
            file.write(codecs.BOM_UTF8)
            file.flush()
        with writing_csv(file, dialect) as writer:
            yield writer, kept


class _UnseenCategories:
    """Counts them over all batches, for one warning a column."""

    def __init__(self, schema: Schema) -> None:
        self._known = dict(zip(schema.labels, map(set, schema.categories), strict=True))
        self._found: dict[str, tuple[int, Any]] = {}  # how many rows, and the first category
        self._n_rows = 0

    def as_missing(self, rows: Table) -> Table:
        self._n_rows += len(rows)
        for name, column in rows.columns.items():
            known = self._known[name]
            if isinstance(column, Categories) and not known.issuperset(column.categories):
                meanings = [one if one in known else None for one in column.categories]
                rows.columns[name] = seen = Categories.of(column.codes, [*meanings, None])
                if len(unseen := column.codes[(seen.codes < 0) & (column.codes >= 0)]):
                    count, first = self._found.get(name, (0, column.categories[unseen[0]]))
                    self._found[name] = count + len(unseen), first
        return rows

    def warn(self) -> None:
        for name, (count, first) in self._found.items():
            warn(unseen_warning(name, count, self._n_rows, f"such as {quoted(first)}, "))


@contextmanager
def _each_warning_once() -> Iterator[None]:
    """An ensemble's members warn for themselves, with the counts of each batch."""
    show, shown = warnings.showwarning, set()

    def show_if_new(message: Any, *arguments: Any, **keywords: Any) -> None:
        if (key := re.sub(r"[\d,]+ of [\d,]+ rows", "", str(message))) not in shown:
            shown.add(key)
            show(message, *arguments, **keywords)

    with warnings.catch_warnings():
        warnings.showwarning = show_if_new
        yield


@contextmanager
def _counting_from(batch: Batch | None) -> Iterator[None]:
    """A model numbers the rows of the batch that it is given."""
    try:
        yield
    except ValueError as error:
        if batch is None or not re.search(r"\brow \d", str(error)):
            raise
        raise ValueError(f"{batch.path}, with {batch.locate(0)} as row 0: {error}") from None
