"""The memory that a fit adds. Needs Linux."""

import argparse
import ctypes
import multiprocessing
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import libraries
import tables


def megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+) kB", status)[0]) * 1024 / 1e6


def peak_added(call: Callable[[], Any]) -> tuple[Any, float]:
    """What a call returns, and the MB by which it raises resident memory at its peak."""
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse what has been freed, unseen
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = megabytes("VmRSS")
    return call(), megabytes("VmHWM") - before


def memory_added_by_fit(folder: Path, table: str, library: str) -> float:
    split = tables.load(folder, table)
    libraries.forest(library, split, 0).fit(split.X_train[:200], split.y_train[:200])
    return peak_added(lambda: libraries.forest(library, split, 0).fit(*split[:2]))[1]


def print_memory(folder: Path) -> None:
    print(
        "\n### Peak memory added by fit, MB\n\n| Table | Fernwood | scikit-learn |\n|---|---:|---:|"
    )
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh_processes:
        for table in tables.NAMES:
            ours, theirs = (
                fresh_processes.apply(memory_added_by_fit, (folder, table, library))
                for library in ("Fernwood", "scikit-learn")
            )
            print(f"| {table} | {ours:.0f} | {theirs:.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder for each table")
    print_memory(parser.parse_args().folder)
