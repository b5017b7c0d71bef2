"""A long table's cells inside DuckDB, which works on whole columns with all cores."""

import glob
import re
from collections.abc import Collection
from pathlib import Path

import duckdb
import numpy as np

from ...._engine.text.cells import Texts
from ..parsing.cells import MISSING, is_missing, normalize
from .layout import Layout
from .source import HEAD_ROWS

_PLAIN_NUMBER = r"[\d.,eE+-]+"
_ISO_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?)?"
_NOT_A_TIME = np.iinfo(np.int64).min
_ENDLESS = np.iinfo(np.int64).max  # marks a cell that is no date, as infinity does among numbers


def connect() -> duckdb.DuckDBPyConnection:
    """A database in memory that downloads nothing, writes nothing and prints nothing."""
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
        }
    )
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return connection


def literal_path(path: Path) -> str:
    """A name that DuckDB takes for neither a pattern nor a URL."""
    return glob.escape(str(path.absolute()))


def load_csv(path: Path, layout: Layout, is_gzip: bool) -> "DuckDbStore | None":
    """The rows below the header; None unless all are regular and none is empty.

    DuckDB is told the layout, because its sniffer can drop rows.
    """
    connection, header = connect(), layout.header
    columns = {f"c{index}": "VARCHAR" for index in range(len(header.cells))}
    try:
        connection.execute(
            f"""CREATE TEMP TABLE cells AS FROM read_csv(
                ?, delim = ?, skip = ?, compression = ?, columns = {columns}, header = false,
                quote = '"', escape = '"', comment = '', auto_detect = false, strict_mode = true,
                hive_partitioning = false)""",
            [literal_path(path), layout.separator, header.line - 1, "gzip" if is_gzip else "none"],
        )
    except duckdb.InvalidInputException:
        return None
    # DuckDB may count the lines of a title in another way.
    first = connection.execute("FROM cells LIMIT 1").fetchone() or ()
    if [normalize(cell or "") for cell in first] != header.cells:
        return None
    connection.execute("DELETE FROM cells WHERE rowid = 0")
    is_empty = " AND ".join(f"coalesce(trim({column}), '') = ''" for column in columns)
    if connection.execute(f"SELECT 1 FROM cells WHERE {is_empty} LIMIT 1").fetchall():
        return None
    return DuckDbStore(connection)


class DuckDbStore:
    """A `CellStore`: the relation `cells` of the columns c0, c1, ... All but `typed` hold text."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, typed: Collection[int] = ()) -> None:
        self._run, self._typed = connection.execute, typed
        self.n_rows: int = self._run("SELECT count(*) FROM cells").fetchall()[0][0]
        self._heads: dict[int, list[str]] = {}

    def head(self, index: int) -> list[str]:
        if index not in self._heads:
            rows = self._run(f"SELECT c{index} FROM cells LIMIT {HEAD_ROWS}").fetchall()
            self._heads[index] = [cell or "" for (cell,) in rows]
        return self._heads[index]

    def row(self, row: int) -> list[str]:
        cells = self._run(f"FROM cells WHERE rowid = {row + 1}").fetchall()[0]
        return [cell or "" for cell in cells]

    def written(self, index: int) -> Texts:
        return Texts.of(self._select(f"coalesce(c{index}::VARCHAR, '')").tolist())

    def distinct(self, index: int) -> tuple[list[str], np.ndarray]:
        text = f"coalesce(c{index}::VARCHAR, '')"
        self._run(f"CREATE OR REPLACE TYPE spelling AS ENUM (SELECT DISTINCT {text} FROM cells)")
        texts = self._run("SELECT enum_range(NULL::spelling)").fetchall()[0][0]
        return texts, self._select(f"enum_code({text}::spelling)").astype(np.intp)

    def plain_numbers(self, index: int, mark: str | None) -> np.ndarray | None:
        column = f"c{index}"
        if index in self._typed:
            number, other = f"{column}::DOUBLE", "'nan'"
        elif self._starts_like(index, _PLAIN_NUMBER):
            # DuckDB would read 2024_01 as one number, and +-1 as -1.
            refused = ["_", "+-"] if mark == "." else ["_", "+-", "."]
            odd = " OR ".join(f"contains({column}, '{text}')" for text in refused)
            text = f"replace({column}, ',', '.')" if mark == "," else column
            number = f"CASE WHEN {odd} THEN NULL ELSE try_cast({text} AS DOUBLE) END"
            other = f"CASE WHEN {_is_missing(column)} THEN 'nan' ELSE 'inf' END::DOUBLE"
        else:
            return None
        values = self._select(f"coalesce({number}, {other})")
        return None if np.isinf(values).any() else values

    def plain_dates(self, index: int) -> np.ndarray | None:
        column = f"c{index}"
        if index in self._typed:
            moment, missing = f"epoch_us({column}::TIMESTAMPTZ)", f"{column} IS NULL"
        elif self._starts_like(index, _ISO_DATE):
            iso = f"CASE WHEN regexp_full_match({column}, '{_ISO_DATE}') THEN {column} END"
            moment, missing = f"epoch_us(try_cast({iso} AS TIMESTAMPTZ))", _is_missing(column)
        else:
            return None
        other = f"CASE WHEN {missing} THEN {_NOT_A_TIME} ELSE {_ENDLESS} END"
        values = self._select(f"coalesce({moment}, {other})")
        return None if (values == _ENDLESS).any() else np.asarray(values).view("datetime64[us]")

    def truncate(self, n_rows: int) -> None:
        self._run(f"DELETE FROM cells WHERE rowid > {n_rows}")  # row 0 was the header
        self.n_rows = n_rows
        self._heads.clear()

    def _starts_like(self, index: int, pattern: str) -> bool:
        """Whether a cast is worth trying: one that fails on every row is slow."""
        texts = set(map(normalize, self.head(index)))
        return all(re.fullmatch(pattern, text) or is_missing(text) for text in texts)

    def _select(self, expression: str) -> np.ndarray:
        result = self._run(f"SELECT {expression} AS value FROM cells")
        values = np.asanyarray(result.fetchnumpy()["value"])
        # No expression gives NULL, but DuckDB skips a `coalesce` if Parquet claims to have none.
        if np.ma.is_masked(values):
            raise duckdb.DataError("a column contradicts the file's own statistics")
        return values


def _is_missing(column: str) -> str:
    return f"({column} IS NULL OR lower(trim({column})) IN {MISSING})"
