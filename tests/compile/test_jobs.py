import subprocess
import sys

import pytest

from fernwood import _compile

KERNELS_LEFT_OUT = """
import importlib, pkgutil
from numba.core.dispatcher import Dispatcher
from fernwood import _engine
from fernwood._compile.jobs import JOBS
from fernwood._runtime.cache import folders_to_read
for job in JOBS.values():
    job()
found = pkgutil.walk_packages(_engine.__path__, "fernwood._engine.")
names = [item for module in found for item in vars(importlib.import_module(module.name)).values()]
kernels = {item for item in names if isinstance(item, Dispatcher)}
used = [kernel for kernel in kernels if kernel.overloads]
# A kernel that only other kernels call is part of their cached code.
code = b"".join(
    (folder / kernel._cache._file_name(signature)).read_bytes()
    for kernel in used for signature in kernel.signatures for folder in folders_to_read()
    if (folder / kernel._cache._file_name(signature)).exists()
)
unused = [kernel.__name__ for kernel in kernels if not kernel.overloads]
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


def test_a_failed_job_is_named(monkeypatch):
    monkeypatch.setattr(_compile, "JOBS", ["nothing"])
    with pytest.raises(ValueError, match="Compiling nothing failed: KeyError"):
        _compile.compile_kernels()
