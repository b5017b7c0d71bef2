"""The rows that `detect` and `track` write as they go through frames."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from .._io.atomic import replacing
from .._io.csv_writer import write_rows
from .._io.images import IMAGE_SUFFIXES
from .._io.video import VIDEO_SUFFIXES

RowWriter = Callable[[Path, int, Sequence[Sequence[Any]]], None]


def check_suffix(output: Path, as_json: bool) -> None:
    suffix = output.suffix.lower()
    if suffix in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
        raise ValueError(f"-o takes the table of results; for a picture, use --draw {output}.")
    others = (".csv",) if as_json else (".json", ".jsonl")
    if suffix in (*others, ".parquet", ".gz", ".xlsx", ".tsv"):
        raise ValueError(f"End {output} in .csv, or in .jsonl with --json.")


@contextmanager
def writing_rows(output: Path | None, columns: Sequence[str], as_json: bool) -> Iterator[RowWriter]:
    """Gives a function of a file, a frame's number, and that frame's rows."""
    header = ("file", "frame", *columns)

    def write(path: Path, frame_number: int, rows: Sequence[Sequence[Any]]) -> None:
        rows = [(os.fsencode(path).decode(errors="replace"), frame_number, *row) for row in rows]
        if not as_json:
            return write_rows(file, rows)
        lines = (json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows)
        file.write("".join(lines).encode())
        file.flush()

    with replacing(output) if output else nullcontext(sys.stdout.buffer) as file:
        if not as_json:
            write_rows(file, [header])
        yield write
