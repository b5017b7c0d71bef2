"""Writing results as Parquet. They wait as CSV, the one stream that DuckDB takes without Arrow."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from .._engine.text.cells import Texts
from .csv_writer import write_columns
from .filesystem import replacing

_TYPES = {"f": "DOUBLE", "i": "BIGINT", "u": "UBIGINT", "b": "BOOLEAN"}
_CELLS_PER_GROUP = 4_000_000  # a row group is gathered in memory


class Copied(NamedTuple):
    """Columns of a Parquet file with the same rows, which come first and keep their types."""

    path: Path
    positions: Mapping[str, int]


class ParquetWriter:
    def __init__(self, rows: BinaryIO) -> None:
        self._rows, self.types = rows, dict[str, str]()

    def write(self, header: Sequence[str], columns: Sequence[np.ndarray | Texts]) -> None:
        kinds = ("O" if isinstance(one, Texts) else one.dtype.kind for one in columns)
        self.types = {
            name: _TYPES.get(kind, "VARCHAR") for name, kind in zip(header, kinds, strict=True)
        }
        write_columns(self._rows, columns, guards=False)


@contextmanager
def writing_parquet(path: Path, copied: Copied | None = None) -> Iterator[ParquetWriter]:
    """The file appears only if the block ends without an error."""
    # Beside the output, since the system's folder for temporary files may be in memory.
    with tempfile.TemporaryDirectory(prefix=".", suffix=".part", dir=path.parent) as folder:
        rows, converted = Path(folder, "rows.csv"), Path(folder, "rows.parquet").absolute()
        with rows.open("wb") as file:
            yield (writer := ParquetWriter(file))
        _convert(rows, writer.types, copied, converted, path)
        rows.unlink()
        with converted.open("rb") as source, replacing(path) as target:
            shutil.copyfileobj(source, target)


def _convert(
    rows: Path, types: dict[str, str], copied: Copied | None, converted: Path, path: Path
) -> None:
    import duckdb

    from .tables.formats.database import connect, literal_path

    positions = copied.positions if copied else {}
    names = [name or "index" for name in (*positions, *types)]
    if len({name.lower() for name in names}) < len(names):
        raise ValueError(
            f"Two columns of {path} would differ only by letter case, which many readers of "
            "Parquet confuse; write CSV."
        )
    columns = {f"c{index}": kind for index, kind in enumerate(types.values())}
    source = f"""read_csv(
        {_quoted(literal_path(rows))}, columns = {columns}, header = false, delim = ',',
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
    options = f"FORMAT parquet, ROW_GROUP_SIZE {min(_CELLS_PER_GROUP // len(names), 122_880)}"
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
