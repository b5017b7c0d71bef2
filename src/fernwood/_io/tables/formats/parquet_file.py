"""Parquet files. Columns keep their types, and those of a long file are read on demand."""

import base64
import struct
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...._text import quoted
from ..parsing.cells import normalize
from .source import ArrayStore, CellStore, RawTable, min_rows_for_duckdb, rows_per_part

_INTEGERS = [
    sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint")
]
# DuckDB's types of number, each with the conversion from its text to a Python category.
NUMBER_TYPES: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(_INTEGERS, int),
    **dict.fromkeys(("float", "double", "decimal"), float),
    "boolean": lambda text: text == "true",
}
_INDEX_NAMES = ("__index_level_", "__null_dask_index__")
_ROW_NUMBER = "file_row_number"
_TEXT_TYPES = ("varchar", "enum", "uuid", "time", "time_ns", "null", '"null"')

_DURATION = 18  # in Arrow's union `Type`
_MILLISECOND = 1  # the default `TimeUnit`, of second, millisecond, microsecond and nanosecond


def is_date_type(data_type: str) -> bool:
    return data_type.startswith(("date", "timestamp"))


def read_parquet(path: Path) -> RawTable:
    return next(parquet_parts(path, None))


def parquet_parts(path: Path, n_results: int | None) -> Iterator[RawTable]:
    """Parts that leave room for `n_results` more columns, or else one. Each replaces the last."""
    from .database import DuckDbStore, connect, literal_path  # slow to import

    connection, file = connect(), literal_path(path)
    # The relation's own names will not do: DuckDB renames those that differ only by case.
    # Asked first, since only this query gives a proper error for a name that is not UTF-8.
    query = "SELECT name, num_children FROM parquet_schema(?)"
    schema = connection.execute(query, [file]).fetchall()
    names = _child_names(iter(schema[1:]), schema[0][1])
    ticks = _duration_ticks(path, connection, file)
    relation = connection.read_parquet(file, hive_partitioning=False)
    query = "SELECT num_rows FROM parquet_file_metadata(?)"
    n_rows = connection.execute(query, [file]).fetchall()[0][0]
    is_whole = n_results is None or _ROW_NUMBER in map(str.lower, names)  # it would hide DuckDB's
    step = n_rows if is_whole else rows_per_part(len(names) + (n_results or 0))
    is_long = min(n_rows, step) >= min_rows_for_duckdb(len(names))

    fields, types, notes, selection = dict[str, int](), dict[str, str](), [], []
    row_labels = dict[str, int]()
    for index, (name, data_type) in enumerate(zip(names, relation.types, strict=True)):
        stored, column = data_type.id, f"#{index + 1}"
        if name in ticks and stored == "bigint":
            stored, column = "double", f"{column} / {ticks[name]}"  # seconds, as in data frames
        selection.append(f"{_expression(column, stored, is_long)} AS c{index}")
        if name.startswith(_INDEX_NAMES):
            notes.append(f"Left out column {name!r}, which is a data frame's index.")
            row_labels[name] = index
        elif name in fields:
            raise ValueError(f"{path}: two columns are named {quoted(name)}; rename one of them.")
        else:
            fields[name] = index
            if stored not in _TEXT_TYPES:
                types[name] = stored
    query = f"SELECT {', '.join(selection)} FROM read_parquet(?, hive_partitioning = false)"
    connection.execute("SET parquet_metadata_cache = true")
    for first in range(0, n_rows, step) if step < n_rows else [0]:
        store: CellStore
        rows = f" WHERE {_ROW_NUMBER} BETWEEN {first} AND {first + step - 1}" * (step < n_rows)
        if not is_long:
            found = connection.execute(query + rows, [file]).fetchnumpy()
            columns = list(map(np.asanyarray, found.values()))
            store = ArrayStore(columns, len(columns[0]))
        else:
            if rows:
                connection.execute(f"CREATE OR REPLACE TEMP TABLE cells AS {query}{rows}", [file])
            else:
                relation.project(", ".join(selection)).create_view("cells")
            store = DuckDbStore(connection, {fields[name] for name in types})
        if rows and store.n_rows != min(step, n_rows - first):
            raise ValueError(f"{path} lacks some of the rows that it lists; copy the file again.")
        locate = partial(_locate, first)
        yield RawTable(store, fields, locate, notes, has_nulls=True, types=types, index=row_labels)


def _locate(first: int, row: int) -> str:
    return f"row {first + row + 1}"


def _expression(column: str, stored: str, is_long: bool) -> str:
    """NumPy holds numbers as they are; decimals and dates keep their spelling as text."""
    if stored == "float":
        return f"{column}::DOUBLE"
    if stored in _TEXT_TYPES or (not is_long and (stored == "decimal" or is_date_type(stored))):
        return f"{column}::VARCHAR"
    return column if is_long or stored in NUMBER_TYPES else f"{column}::VARCHAR"


def _duration_ticks(path: Path, connection: Any, file: str) -> dict[str, int]:
    query = "SELECT value FROM parquet_kv_metadata(?) WHERE key = 'ARROW:schema'"
    schemas = connection.execute(query, [file]).fetchall()
    try:
        ticks = _ticks_per_second(schemas[0][0]) if schemas else {}
    except ValueError:
        raise ValueError(f"{path} has a damaged Arrow schema; copy the file again.") from None
    return {normalize(name): count for name, count in ticks.items()}


def _child_names(schema: Iterator[tuple[str, int | None]], count: int) -> list[str]:
    """The next `count` names in a depth-first listing, passing over what is nested in them."""
    names = []
    for _ in range(count):
        name, children = next(schema)
        names.append(normalize(name))
        _child_names(schema, children or 0)
    return names


def _ticks_per_second(encoded: bytes) -> dict[str, int]:
    """For each column of durations, by name. Raises `ValueError` if the schema is damaged.

    Only the Arrow schema in the file's metadata holds these units. It is a FlatBuffers message,
    laid out as in Arrow's `Message.fbs` and `Schema.fbs`.
    """
    data = base64.b64decode(encoded)
    data = data[8:] if data.startswith(b"\xff" * 4) else data[4:]  # a marker and a length

    def read(kind: str, place: int) -> int:
        return struct.unpack_from(f"<{kind}", data, place)[0]

    def follow(place: int) -> int:
        return place + read("I", place)

    def member(table: int, number: int) -> int:
        """Where a table's member is; 0 if it has its default."""
        vtable, slot = table - read("i", table), 4 + 2 * number
        offset = read("H", vtable + slot) if slot < read("H", vtable) else 0
        return offset and table + offset

    ticks = {}
    try:
        schema = follow(member(follow(0), 2))
        fields = follow(member(schema, 1))
        for index in range(read("I", fields)):
            field = follow(fields + 4 + 4 * index)
            if (kind := member(field, 2)) and read("B", kind) == _DURATION:
                name, unit = follow(member(field, 0)), member(follow(member(field, 3)), 0)
                text = data[name + 4 : name + 4 + read("I", name)].decode()
                ticks[text] = (1, 10**3, 10**6, 10**9)[read("H", unit) if unit else _MILLISECOND]
    except (struct.error, IndexError) as error:
        raise ValueError("not an Arrow schema") from error
    return ticks
