"""Writing results as Parquet. They wait as CSV, the one stream that DuckDB takes without Arrow."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._engine.text.cells import Texts
from .csv_writer import count_rows, write_columns
from .filesystem import replacing

_TYPES = {"f": "DOUBLE", "i": "BIGINT", "u": "UBIGINT", "b": "BOOLEAN"}
_BYTES_PER_FILE = 16 << 20  # DuckDB keeps a file of CSV in memory until it has read it all
_BYTES_PER_GROUP, _BYTES_PER_CELL = 64 << 20, 16  # a row group is gathered in memory too


class Copied(NamedTuple):
    """Columns of a Parquet file with the same rows, which come first and keep their types."""

    path: Path
    positions: Mapping[str, int]


class ParquetWriter:
    def __init__(self, folder: Path) -> None:
        self._folder, self.types, self.files = folder, dict[str, str](), list[Path]()
        self.n_rows = self.n_bytes = 0

    def write(self, header: Sequence[str], columns: Sequence[np.ndarray | Texts]) -> None:
        kinds = ("O" if isinstance(one, Texts) else one.dtype.kind for one in columns)
        self.types = {
            name: _TYPES.get(kind, "VARCHAR") for name, kind in zip(header, kinds, strict=True)
        }
        if self.n_bytes >= len(self.files) * _BYTES_PER_FILE:
            self.files.append(self._folder / f"{len(self.files)}.csv")
        with self.files[-1].open("ab") as file:
            self.n_bytes += write_columns(file, columns, guards=False)
        self.n_rows += count_rows(columns[0])


@contextmanager
def writing_parquet(path: Path, copied: Copied | None = None) -> Iterator[ParquetWriter]:
    """The file appears only if the block ends without an error."""
    # Beside the output, since the system's folder for temporary files may be in memory.
    with tempfile.TemporaryDirectory(prefix=".", suffix=".part", dir=path.parent) as folder:
        yield (writer := ParquetWriter(Path(folder)))
        _convert(writer, copied, converted := Path(folder, "rows.parquet").absolute(), path)
        with converted.open("rb") as source, replacing(path) as target:
            shutil.copyfileobj(source, target)


def _convert(rows: ParquetWriter, copied: Copied | None, converted: Path, path: Path) -> None:
    import duckdb

    from .tables.formats.database import connect, literal_path

    positions = copied.positions if copied else {}
    names = [name or "index" for name in (*positions, *rows.types)]
    if len({name.lower() for name in names}) < len(names):
        raise ValueError(
            f"Two columns of {path} would differ only by letter case, which many readers of "
            "Parquet confuse; write CSV."
        )
    columns = {f"c{index}": kind for index, kind in enumerate(rows.types.values())}
    files = ", ".join(_quoted(literal_path(file)) for file in rows.files)
    source = f"""read_csv(
        [{files}], columns = {columns}, header = false, delim = ',',
        quote = '"', escape = '"', new_line = '\\n', comment = '', auto_detect = false,
        parallel = false, hive_partitioning = false)"""
    if copied and positions:
        file = _quoted(literal_path(copied.path))
        chosen = ", ".join(f"#{at + 1} AS k{at}" for at in positions.values())
        kept = f"(SELECT {chosen} FROM read_parquet({file}, hive_partitioning = false))"
        source = f"{kept} POSITIONAL JOIN {source}"
    stored = [*(f"k{at}" for at in positions.values()), *columns]
    pairs = zip(stored, (_quoted(name, '"') for name in names), strict=True)
    query = f"SELECT {', '.join(map(' AS '.join, pairs))} FROM {source}"
    row_bytes = rows.n_bytes // rows.n_rows + _BYTES_PER_CELL * len(names)
    options = f"FORMAT parquet, ROW_GROUP_SIZE {min(_BYTES_PER_GROUP // row_bytes + 1, 122_880)}"
    try:
        with connect() as connection:
            connection.execute("SET threads = 1")  # more would hold rows back to keep their order
            connection.execute(f"COPY ({query}) TO {_quoted(str(converted))} ({options})")
    except (duckdb.Error, RuntimeError) as error:
        if "interrupted" in str(error).lower():  # DuckDB reports Ctrl-C as an error of its own
            raise KeyboardInterrupt from None
        words = str(error).partition("\n")[0]
        raise ValueError(f"{path} cannot be written ({words}).") from None


def _quoted(text: str, quote: str = "'") -> str:
    return quote + text.replace(quote, 2 * quote) + quote
