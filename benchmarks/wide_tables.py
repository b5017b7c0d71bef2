"""Reading wide and long table files into typed columns, beside pandas."""

import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from fernwood._io.tables.reader import open_table

SHAPES = [(100, 2_000, "numbers"), (100, 20_000, "numbers"), (100, 20_000, "text")]
SHAPES += [(1_000, 20_000, "numbers"), (200_000, 20, "numbers")]


def made_up(n_rows: int, n_columns: int, kind: str) -> pd.DataFrame:
    random, shape = np.random.default_rng(0), (n_rows, n_columns)
    if kind == "text":
        cells = random.choice(["AA", "AG", "GG"], shape)
    else:
        cells = random.normal(size=shape).round(4)
    return pd.DataFrame(cells, columns=[f"gene{index}" for index in range(n_columns)])


def read_columns(path: Path) -> list[object]:
    sheet = open_table(path)
    return [sheet.column(name) for name in sheet.names]


def seconds(read: Callable[[Path], object], path: Path) -> np.ndarray:
    """By the clock, and of all processors together."""
    start = np.array([time.perf_counter(), time.process_time()])
    read(path)
    return np.array([time.perf_counter(), time.process_time()]) - start


if __name__ == "__main__":
    print("\n### Reading table files: Fernwood / pandas\n")
    print("| Rows | Columns | File | Seconds | CPU seconds |\n|---:|---:|---|---:|---:|")
    with TemporaryDirectory() as folder:
        for n_rows, n_columns, kind in SHAPES:
            table, path = made_up(n_rows, n_columns, kind), Path(folder, "table")
            for form, write, read in [
                ("CSV", table.to_csv, pd.read_csv),
                ("Parquet", table.to_parquet, pd.read_parquet),
            ]:
                write(path, index=False)
                both = np.transpose([seconds(read_columns, path), seconds(read, path)])
                cells = (f"{ours:.2f} / {theirs:.2f} |" for ours, theirs in both)
                print(f"| {n_rows:,} | {n_columns:,} | {form} of {kind} |", *cells, flush=True)
