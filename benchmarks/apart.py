"""Fitting a model in a new process, for its peak memory."""

import multiprocessing
import re
import time
from pathlib import Path
from typing import Any


def fit_apart(model: Any, *data: Any) -> tuple[Any, str]:
    """The fitted model, and two cells of a table: seconds and peak GB."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_fit, (model, data))


def _fit(model: Any, data: tuple) -> tuple[Any, str]:
    start = time.perf_counter()
    model.fit(*data)
    seconds = time.perf_counter() - start
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return model, f"{seconds:.0f} | {int(peak) * 1024 / 1e9:.2f}"
