"""Filling a kernel cache ahead of use, for `fernwood compile` and when a wheel is built."""

import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from .._runtime.threads import thread_count
from .jobs import COMMON_JOBS, JOBS

# Numba's settings for what nearly every processor of a family has. The features are spelt out so
# that the cache can compare them with a processor's own.
_X86_64_V3 = "x86-64-v3", "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse4.2 xsave"
_ARMV8 = "generic", "neon"
_BASELINES = {"x86_64": _X86_64_V3, "AMD64": _X86_64_V3, "aarch64": _ARMV8, "arm64": _ARMV8}


def compile_kernels(
    *,
    portable: bool = False,
    n_jobs: int | None = None,
    seconds: float = float("inf"),
    tell: Callable[[str], None] = print,
) -> None:
    """Run each job in a process of its own, since Numba compiles one kernel at a time.

    After `seconds`, only the common jobs are still started.
    """
    environment, deadline = dict(os.environ), time.monotonic() + seconds
    if portable:
        if platform.machine() not in _BASELINES:
            raise ValueError(f"There is no portable baseline for {platform.machine()} processors.")
        name, features = _BASELINES[platform.machine()]
        environment["NUMBA_CPU_NAME"] = name
        environment["NUMBA_CPU_FEATURES"] = ",".join(f"+{each}" for each in features.split())

    def run(job: str) -> None:
        if job in COMMON_JOBS or time.monotonic() < deadline:
            command = [sys.executable, "-P", "-m", __name__, job]
            done = subprocess.run(command, env=environment, capture_output=True, check=False)
            if done.returncode:
                cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
                raise ValueError(f"Compiling {job} failed: {cause or done.returncode}")
            tell(f"Compiled {job}.")

    with ThreadPoolExecutor(thread_count(n_jobs)) as threads:
        list(threads.map(run, JOBS))
