"""Reading features and targets from a table file, for training or for a trained model."""

import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..._data.schema import Schema
from ..._io.columns import Categories, Column, Table, is_missing, kind_of
from ..._io.tables.formats.source import Sought
from ..._io.tables.reader import TableReader, open_table
from ..._models.base import TableModel
from ..terminal import tell
from .options import ReadOptions

_MOST_NOTES = 50
_MOST_NUMBERED_CLASSES = 30
_FEWEST_ROWS_FOR_AN_ID, _ROWS_TO_GLANCE = 20, 1000
_ID_NAME = re.compile(r"(?i:(^|[\W_])(uu)?id($|[\W_]))|[a-z]I[dD]$")


@contextmanager
def open_table_file(
    path: Path, read_options: ReadOptions, targets: Sequence[str], schema: Schema | None = None
) -> Iterator[TableReader]:
    """An open table. Its notes, on what was assumed or left out, are printed when it closes."""
    remembered = schema.remembered if schema else None
    named = [part for name in targets for part in name.split(",")]
    sought = Sought((schema and schema.names) or (), named)
    with naming_options():
        given = read_options.checked()._asdict()
        file = open_table(path, **given, sought=sought, remembered=remembered)
        yield file
    tell_notes(file.notes, path)


def tell_notes(notes: list[str], path: Path) -> None:
    for note in notes[:_MOST_NOTES]:
        tell(note)
    if len(notes) > _MOST_NOTES:
        tell(f"There are {len(notes) - _MOST_NOTES:,} more such notes on {path}.")


@contextmanager
def naming_options() -> Iterator[None]:
    """Adds to a reader's error the option that would mend it, which the commands on tables have."""
    try:
        yield
    except ValueError as error:
        if option := getattr(error, "option", None):
            raise ValueError(f"{error} {option}") from None
        raise


def find_all(file: TableReader, names: Sequence[str] | None) -> list[str]:
    """The headers that a repeatable option names; one use may list several, with commas."""
    parts = [[name] if name in file.names else name.split(",") for name in names or ()]
    return list(dict.fromkeys(file.find(name) for part in parts for name in part))


def training_rows(
    file: TableReader,
    y: Table,
    ignore: Sequence[str] | None,
    categorical: Collection[str],
    groups: str | None,
) -> tuple[Table, Table, np.ndarray | None]:
    """The features, the targets and any group ids of the rows that have a target in `y`."""
    left_out = [*y.columns, *find_all(file, ignore), *([file.find(groups)] if groups else [])]
    rows = _rows_with_targets(file, y)
    X = training_features(file, left_out, categorical).take(rows)
    return X, y.take(rows), _group_ids(file, groups, rows) if groups else None


def training_features(
    file: TableReader,
    left_out: Collection[str],
    categorical: Collection[str],
    has_all_numbers: bool = True,
) -> Table:
    """Ids tell nothing of new rows, and a model would keep each with its row's target.

    Of a cluster's columns of numbers, `file` has only the first few, which prove no id.
    """
    columns = {
        name: file.column(name, "category" if name in categorical else None)
        for name in file.names
        if name not in left_out
    }
    if not columns:
        raise ValueError(f"{file.path} has no column left to learn from; check its separator.")
    for name, column in list(columns.items()):
        if name in file.units or len(column) < _FEWEST_ROWS_FOR_AN_ID:
            continue
        is_id = _is_row_id(file, name, column)
        is_sure = has_all_numbers or isinstance(column, Categories)
        if is_id and is_sure and name not in categorical and len(columns) > 1:
            tell(f"Left out column {name!r}, which names the rows.")
            del columns[name]
        elif is_id or _counts_rows(column):
            tell(f"Column {name!r} seems to name the rows; leave it out with --ignore.")
    units = {name: file.units[name] for name in columns if name in file.units}
    return Table(columns, units, file.notation)


def _counts_rows(column: Column) -> bool:
    """Such a column may also be a year, or the steps of a series."""
    is_number = isinstance(column, np.ndarray) and kind_of(column) == "number"
    return is_number and bool((np.diff(np.asarray(column)) == 1).all())


def _is_row_id(file: TableReader, name: str, column: Column) -> bool:
    """Each row has its own: a text, or a whole number that is named or padded as an id."""
    if isinstance(column, Categories):
        return len(column.categories) == len(column)
    if kind_of(column) != "number" or not _are_whole(column[:_FEWEST_ROWS_FOR_AN_ID]):
        return False
    if len(np.unique(column[:_ROWS_TO_GLANCE])) < min(len(column), _ROWS_TO_GLANCE):
        return False
    source = file.source
    head = [] if name in source.types else source.store.head(source.fields[name])
    is_marked = _ID_NAME.search(name) or any(re.fullmatch(r"0\d{3,}", cell) for cell in head)
    return bool(is_marked) and len(np.unique(column)) == len(column)


def training_targets(
    file: TableReader, names: Sequence[str], task: str | None, categorical: Collection[str]
) -> tuple[Table, str]:
    """The target columns, and the task: as given, or else as they suggest."""
    columns = {name: _target(file, name, task, name in categorical) for name in names}
    if task is None:
        tasks = {_suggested_task(column) for column in columns.values()}
        if len(tasks) > 1:
            raise ValueError("Some targets hold classes and some quantities; choose with --task.")
        task = tasks.pop()
        if any(kind_of(column) == "number" for column in columns.values()):
            other = "regression" if task == "classification" else "classification"
            tell(f"The target's numbers suggest {task}; --task {other} overrides that.")
    if task == "classification":
        columns = {name: _as_classes(file, name, column) for name, column in columns.items()}
    return Table(columns), task


def _target(file: TableReader, name: str, task: str | None, is_categorical: bool) -> Column:
    if task == "regression":
        return file.column(name, "number")
    n_notes = len(file.conventions.notes)
    try:
        column = file.column(name, "category" if is_categorical else None)
    except ValueError:
        if task is None:
            raise
        column = file.column(name, "category")  # classes such as 1, 2 and "other"
    if isinstance(column, Categories):
        if is_missing(column).any():
            file.refuse_doubtful_classes(name)
        if len(column.categories) == 1:  # so spellings that were merged are the classes
            del file.conventions.notes[n_notes:]
            return file.column(name, "category")
    return column


def _suggested_task(column: Column) -> str:
    if isinstance(column, Categories):
        return "classification"
    if kind_of(column) == "date":
        raise ValueError(
            "The target holds dates; turn them into numbers, or use --task classification."
        )
    values = column[~np.isnan(column)]
    most_classes = max(2, min(_MOST_NUMBERED_CLASSES, len(values) // 2))
    are_classes = _are_whole(values) and len(np.unique(values)) <= most_classes
    return "classification" if are_classes else "regression"


def _are_whole(values: np.ndarray) -> bool:
    return bool(((values % 1 == 0) & (np.abs(values) < 2**53)).all())


def _as_classes(file: TableReader, name: str, column: Column) -> Categories:
    """Whole numbers become integers, however they are spelled. Other labels stay as written."""
    written = column if isinstance(column, Categories) else file.column(name, "category")
    assert isinstance(written, Categories)
    if isinstance(column, np.ndarray) and kind_of(column) == "number":
        categories = np.unique(column[~np.isnan(column)])
        has_flags = any(isinstance(category, bool) for category in written.categories)
        if _are_whole(categories) and not has_flags:
            codes = np.where(np.isnan(column), -1, np.searchsorted(categories, column))
            return Categories(codes, categories.astype(np.int64).tolist())
    labels = [str(one) if type(one) is float else one for one in written.categories]
    return Categories(written.codes, labels)


def _group_ids(file: TableReader, name: str, rows: np.ndarray) -> np.ndarray:
    """The group of each of `rows`."""
    groups = file.categories(name, None, merges=True)
    if (lacking := rows[groups.codes[rows] < 0]).size:
        raise ValueError(
            f"{file.path}, {file.locate(lacking[0])}: the row has no {name!r}; give it one."
        )
    return groups.codes[rows]


def features(schema: Schema, file: TableReader, targets: Collection[str] = ()) -> Table:
    return read_features(schema, file, model_headers(schema, file, targets))


def model_headers(schema: Schema, file: TableReader, targets: Collection[str] = ()) -> list[str]:
    """Of the model's columns, found by name; by position if it was trained without names."""
    headers = schema.labels
    if schema.names is None and not set(headers) <= set(file.names):
        headers = [name for name in file.names if name not in targets]
        if len(headers) != len(schema.labels):
            raise ValueError(
                f"The model was trained without column names, so {file.path} must have just its "
                f"{len(schema.labels)} columns, in order, and not {len(headers)}."
            )
        tell("The model was trained without column names, so columns are taken in order.")
    found = list(map(file.find, headers))
    if len(set(found)) < len(found):  # as when the model has both "a" and "A"
        lacking = next(
            a for a, b in zip(headers, found, strict=True) if a != b and found.count(b) > 1
        )
        raise ValueError(f"{file.path} has no column {lacking!r}.")
    return found


def read_features(schema: Schema, file: TableReader, headers: Sequence[str]) -> Table:
    columns, units = {}, {}
    for name, header, kind, categories in zip(
        schema.labels, headers, schema.kinds, schema.categories, strict=True
    ):
        columns[name] = file.column(header, kind, categories or None)
        if unit := file.units.get(header):
            units[name] = unit
        if (unit == "%") != (schema.units.get(name) == "%") and kind == "number":
            _refuse_mixed_percentages(file, header, columns[name], schema, is_percent=unit == "%")
    return Table(columns, units)


def _refuse_mixed_percentages(
    file: TableReader, header: str, values: Any, schema: Schema, is_percent: bool
) -> None:
    """A workbook holds 0.12 where it shows 12%, and where a CSV file of it has 12%."""
    if is_percent:
        differs = schema.remembered.get("separator") == ""
    else:
        differs = file.source.separator == "" and 0 < np.nanmax(np.abs(values), initial=0) <= 1
    if differs:
        raise ValueError(
            f"{file.path}: column {header!r} is a percentage in only one of this table and the "
            "training table, since a workbook holds 12% as 0.12; save both in the same format."
        )


def read_labelled(
    path: Path, read_options: ReadOptions, model: TableModel, targets: Sequence[str] | None = None
) -> tuple[Table, Table]:
    """Features and targets to evaluate on. `targets` overrides the names that the model knows."""
    known = model.targets
    own = [name for name in known.names if name]
    with open_table_file(path, read_options, targets or own, model.schema) as file:
        names = find_all(file, targets) or list(map(file.find, own))
        if len(names) != len(known.names):
            raise ValueError(f"Name the model's {len(known.names)} target column(s) with --target.")
        if known.classes:
            pairs = zip(names, known.classes, strict=True)
            y = Table({name: file.column(name, None, one.tolist()) for name, one in pairs})
        else:
            y = Table({name: file.column(name, "number") for name in names})
        rows = _rows_with_targets(file, y)
        return features(model.schema, file, names).take(rows), y.take(rows)


def tell_if_seen(model: TableModel, X: Table, path: Path) -> None:
    with warnings.catch_warnings(action="ignore"):  # scoring the rows has warned already
        is_seen = model.training_rows and model.training_rows.matches(model.encode(X))
    if is_seen:
        tell(f"The model was fitted on many or all rows of {path}, so it scores too well on them.")


def _rows_with_targets(file: TableReader, y: Table) -> np.ndarray:
    lacking = y.has_missing()
    if lacking.all():
        raise ValueError(f"No row of {file.path} has a value for the target; check --target.")
    if lacking.any():
        tell(
            f"{file.path}: left out {lacking.sum():,} of {len(lacking):,} rows that have no "
            f"target, the first at {file.locate(int(lacking.argmax()))}."
        )
    return np.flatnonzero(~lacking)
