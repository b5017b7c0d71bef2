"""Filling a kernel cache ahead of use, for `fernwood compile` and when a wheel is built."""

import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import product

from .._runtime.cache import Processor
from .._runtime.threads import thread_count
from .jobs import COMMON_JOBS, JOBS

# Numba's settings for what nearly every processor of a family has, and then for what many have.
# The features are spelt out so that the cache can compare them with a processor's own.
_AVX2 = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse4.2 xsave"
_X86_64 = {"x86-64-v3": _AVX2, "x86-64-v4": f"{_AVX2} avx512bw avx512cd avx512dq avx512f avx512vl"}
_ARMV8 = {"generic": "neon"}
_BASELINES = {"x86_64": _X86_64, "AMD64": _X86_64, "aarch64": _ARMV8, "arm64": _ARMV8}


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
    deadline = time.monotonic() + seconds

    def run(task: tuple[dict[str, str], str]) -> None:
        settings, job = task
        environment = os.environ | settings
        if job in COMMON_JOBS or time.monotonic() < deadline:
            command = [sys.executable, "-P", "-m", __name__, job]
            done = subprocess.run(command, env=environment, capture_output=True, check=False)
            if done.returncode:
                cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
                raise ValueError(f"Compiling {job} failed: {cause or done.returncode}")
            name = settings.get("NUMBA_CPU_NAME")
            tell(f"Compiled {job} for {name}." if name else f"Compiled {job}.")

    with ThreadPoolExecutor(thread_count(n_jobs)) as threads:
        list(threads.map(run, product(_baselines() if portable else [{}], JOBS)))


def _baselines() -> list[dict[str, str]]:
    """Numba's variables for each. The jobs run their code, so this processor must suit it."""
    here = Processor.here()
    found: list[dict[str, str]] = []
    for name, features in _BASELINES.get(platform.machine(), {}).items():
        flags = ",".join(f"+{each}" for each in features.split())
        if not found or here.runs_code_for(here._replace(features=flags)):
            found.append({"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": flags})
    if not found:
        raise ValueError(f"There is no portable baseline for {platform.machine()} processors.")
    return found
