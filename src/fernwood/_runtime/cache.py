"""Where compiled kernels are kept for later processes.

    ROOT/kernels-DIGEST/PROCESSOR/processor.json, and a file for each kernel and signature

A root is the user's cache, or `_prebuilt` in the package, which is filled when a wheel is built.
Any root is read. Only the user's is written.
"""

import contextlib
import functools
import hashlib
import json
import os
import pickle
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm

from .machine_code import MachineCode

PACKAGE = Path(__file__).parents[1]
UNUSED_DAYS = 30
_CHECKSUM_SIZE = 32
_NUMBA_SETTINGS = {"BOUNDSCHECK": "0", "OPT": "3", "ENABLE_AVX": "1"}

# `fernwood compile` sets this, so that code for this very processor replaces any that merely runs.
only_native = False


class Processor(NamedTuple):
    """What LLVM compiles for."""

    triple: str
    name: str
    features: str  # such as "+avx2,-avx512f"

    @classmethod
    def here(cls) -> "Processor":
        """This one, or the one that Numba is told to compile for."""
        name = os.environ.get("NUMBA_CPU_NAME", llvm.get_host_cpu_name())
        features = ""
        if name.lower() != "generic":
            with contextlib.suppress(RuntimeError):  # LLVM cannot list them on every system
                features = llvm.get_host_cpu_features().flatten()
        return cls(llvm.get_process_triple(), name, os.environ.get("NUMBA_CPU_FEATURES", features))

    @property
    def folder_name(self) -> str:
        return f"{self.name}-{_digest(repr(tuple(self)).encode())}"

    def runs_code_for(self, other: "Processor") -> bool:
        needed = {feature for feature in other.features.split(",") if feature.startswith("+")}
        # With no features listed, only the name implies them, and they cannot be compared.
        is_covered = bool(needed) and needed <= set(self.features.split(","))
        return self.triple == other.triple and is_covered


def load(function: Callable[..., Any], signature: str) -> MachineCode | None:
    """A damaged file counts as missing."""
    for folder in folders_to_read():
        with contextlib.suppress(OSError):
            stored = (folder / _file_name(function, signature)).read_bytes()
            checksum, pickled = stored[:_CHECKSUM_SIZE], stored[_CHECKSUM_SIZE:]
            if hashlib.sha256(pickled).digest() == checksum:
                stored_signature, code = pickle.loads(pickled)
                if stored_signature == signature:
                    return code
    return None


def save(function: Callable[..., Any], signature: str, code: MachineCode) -> None:
    if folder := folder_to_write():
        pickled = pickle.dumps((signature, code))
        with contextlib.suppress(OSError):  # a full disk costs only the next process's time
            path = folder / _file_name(function, signature)
            _write(path, hashlib.sha256(pickled).digest() + pickled)


def _file_name(function: Callable[..., Any], signature: str) -> str:
    """Each signature has its own, so processes that compile at once share no index."""
    digest = _digest(signature.encode() + function.__code__.co_code)
    return f"{function.__module__.removeprefix('fernwood.')}.{function.__name__}.{digest}.nbc"


@functools.cache
def version_name() -> str:
    """A folder's name that follows the kernels' sources, Python, LLVM and Numba's settings.

    Numba's own cache misses a change to a callee in another file, even across an upgrade.
    """
    versions = sys.implementation.cache_tag, object.__basicsize__, llvmlite.__version__
    settings = [os.environ.get(f"NUMBA_{name}", usual) for name, usual in _NUMBA_SETTINGS.items()]
    sources = sorted(
        f"{folder}/{name}"  # a Path for each would take longer than all the rest
        for package in ("_runtime", "_engine")
        for folder, _, names in os.walk(PACKAGE / package)
        for name in names
        if name.endswith(".py")
    )
    text = b"".join([repr((versions, settings)).encode(), *map(_read, sources)])
    return f"kernels-{_digest(text)}"


def user_roots() -> list[Path]:
    if chosen := os.environ.get("FERNWOOD_CACHE_DIR") or os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen).absolute()]
    home_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return [Path(home_cache, "fernwood").absolute(), PACKAGE / "__pycache__"]


@functools.cache
def folders_to_read() -> list[Path]:
    """Those for this processor, then those for others whose instructions it has, newest first."""
    here = Processor.here()
    versions = [root / version_name() for root in [*user_roots(), PACKAGE / "_prebuilt"]]
    folders = [version / here.folder_name for version in versions]
    others = []
    for version in versions:
        with contextlib.suppress(OSError):
            os.utime(version)  # marks it as in use
        with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):
            for note in [] if only_native else sorted(version.glob("*/processor.json")):
                other = Processor(*json.loads(note.read_bytes()))
                if other != here and here.runs_code_for(other):
                    others.append((-other.features.count("+"), version / other.folder_name))
    return folders + [folder for _, folder in sorted(others)]


@functools.cache
def folder_to_write() -> Path | None:
    """None where nothing is writable."""
    here = Processor.here()
    for root in user_roots():
        folder = root / version_name() / here.folder_name
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            _write(folder / "processor.json", json.dumps(here).encode())
            _remove_unused_versions(root)
            return folder
    return None


def _remove_unused_versions(root: Path) -> None:
    for version in root.glob("kernels-" + "[0-9a-f]" * 16):
        with contextlib.suppress(OSError):
            is_unused = time.time() - version.stat().st_mtime > UNUSED_DAYS * 86_400
            if is_unused and version.name != version_name():
                shutil.rmtree(version)


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return file.read()


def _write(path: Path, data: bytes) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        whole = Path(folder, "whole")  # unlike a temporary file, other users may read it
        whole.write_bytes(data)
        whole.replace(path)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
