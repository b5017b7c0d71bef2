"""Running a fit or a program in a new process, for its peak memory."""

import multiprocessing
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

# A new process reports its parent's peak memory as its own, so a small one starts each job.
TIMER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen([sys.executable, *sys.argv[1:]]).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


def run_apart(*arguments: str) -> list[float]:
    """Seconds and peak MB of a new Python with these arguments."""
    printed = subprocess.check_output([sys.executable, "-c", TIMER, *arguments])
    return list(map(float, printed.split()))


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
