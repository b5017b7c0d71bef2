import platform
import subprocess
import sys

import pytest

from fernwood import _compile

KERNELS_LEFT_OUT = """
import importlib, pkgutil
from fernwood import _engine
from fernwood._compile.jobs import JOBS
from fernwood._runtime.kernels import Kernel
for job in JOBS.values():
    job()
found = pkgutil.walk_packages(_engine.__path__, "fernwood._engine.")
names = [item for module in found for item in vars(importlib.import_module(module.name)).values()]
kernels = {item for item in names if isinstance(item, Kernel)}
used = [kernel for kernel in kernels if kernel.code]
# A kernel that only other kernels call is part of their code.
code = b"".join(one.object_files[0] for kernel in used for one in kernel.code.values())
unused = [kernel.__name__ for kernel in kernels if not kernel.code]
print(len(used), *(name for name in unused if f"{len(name)}{name}B".encode() not in code))
"""


def test_the_jobs_reach_every_kernel():
    n_used, *left_out = subprocess.check_output([sys.executable, "-c", KERNELS_LEFT_OUT]).split()
    assert int(n_used) > 80
    assert left_out == []


def test_only_the_common_jobs_start_after_the_deadline(monkeypatch):
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], 0))
    told = []
    _compile.compile_kernels(n_jobs=1, seconds=0, tell=told.append)
    assert told == [f"Compiled {job}." for job in _compile.COMMON_JOBS]


@pytest.mark.parametrize("has_avx512", [False, True])
def test_portable_code_is_also_compiled_for_avx512_where_that_runs(monkeypatch, has_avx512):
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], 0))
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(_compile, "JOBS", ["all"])
    features = _compile._X86_64["x86-64-v4" if has_avx512 else "x86-64-v3"]
    monkeypatch.setenv("NUMBA_CPU_FEATURES", "+" + features.replace(" ", ",+"))
    told = []
    _compile.compile_kernels(portable=True, n_jobs=1, tell=told.append)
    assert told == [f"Compiled all for x86-64-v{level}." for level in (3, 4)[: 1 + has_avx512]]


def test_a_failed_job_is_named(monkeypatch):
    monkeypatch.setattr(_compile, "JOBS", ["nothing"])
    with pytest.raises(ValueError, match="Compiling nothing failed: KeyError"):
        _compile.compile_kernels()
