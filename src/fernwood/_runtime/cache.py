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
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.serialize import dumps

PACKAGE = Path(__file__).parents[1]
UNUSED_DAYS = 30
_CHECKSUM_SIZE = 32

# `fernwood compile` sets this, so that code for this very processor replaces any that merely runs.
only_native = False


class Processor(NamedTuple):
    """What LLVM compiles for."""

    triple: str
    name: str
    features: str  # such as "+avx2,-avx512f"

    @classmethod
    def here(cls) -> "Processor":
        return cls(*cpu_target.target_context.codegen().magic_tuple())

    @property
    def folder_name(self) -> str:
        return f"{self.name}-{_digest(repr(tuple(self)).encode())}"

    def runs_code_for(self, other: "Processor") -> bool:
        needed = {feature for feature in other.features.split(",") if feature.startswith("+")}
        # With no features listed, only the name implies them, and they cannot be compared.
        is_covered = bool(needed) and needed <= set(self.features.split(","))
        return self.triple == other.triple and is_covered


class KernelCache(NullCache):
    """One kernel's files, each named by the argument types that it was compiled for.

    Numba numbers them in an index instead, which two processes that compile at once can leave
    pointing at code for other types. It also runs whatever a damaged file holds.
    """

    def __init__(self, function: Any) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        for folder in folders_to_read():
            try:
                stored = (folder / self._file_name(signature)).read_bytes()
            except OSError:
                continue
            checksum, pickled = stored[:_CHECKSUM_SIZE], stored[_CHECKSUM_SIZE:]
            if hashlib.sha256(pickled).digest() != checksum:
                continue
            stored_signature, code = pickle.loads(pickled)
            if stored_signature == signature:
                # Numba always refreshes, which imports all of it and scipy.linalg. Only code
                # that calls its allocator needs that.
                if b"NRT_" in pickled:
                    context.refresh()
                return CompileResult._rebuild(context, *code)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if (folder := folder_to_write()) and not compiled.library.has_dynamic_globals:
            pickled = dumps((signature, compiled._reduce()))
            with contextlib.suppress(OSError):  # a full disk costs only the next process's time
                path = folder / self._file_name(signature)
                _write(path, hashlib.sha256(pickled).digest() + pickled)

    def _file_name(self, signature: Any) -> str:
        function = self._function
        digest = _digest(repr(signature).encode() + function.__code__.co_code)
        return f"{function.__module__.removeprefix('fernwood.')}.{function.__name__}.{digest}.nbc"


@functools.cache
def version_name() -> str:
    """A folder's name that follows the kernels' sources and the compiler.

    Numba's own cache misses a change to a callee in another file, even across an upgrade.
    """
    compiler = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    settings = bool(numba.config.BOUNDSCHECK), int(numba.config.OPT)
    sources = sorted([*PACKAGE.glob("_runtime/*.py"), *PACKAGE.glob("_engine/**/*.py")])
    text = b"".join([repr((compiler, settings)).encode(), *map(Path.read_bytes, sources)])
    return f"kernels-{_digest(text)}"


def user_roots() -> list[Path]:
    if chosen := os.environ.get("FERNWOOD_CACHE_DIR") or numba.config.CACHE_DIR:
        return [Path(chosen).absolute()]
    home_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return [Path(home_cache, "fernwood").absolute(), PACKAGE / "__pycache__"]


@functools.cache
def folders_to_read() -> list[Path]:
    """Those for this processor, and then those for others whose instructions it has."""
    here = Processor.here()
    versions = [root / version_name() for root in [*user_roots(), PACKAGE / "_prebuilt"]]
    folders = [version / here.folder_name for version in versions]
    for version in versions:
        with contextlib.suppress(OSError):
            os.utime(version)  # marks it as in use
        with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):
            for note in [] if only_native else sorted(version.glob("*/processor.json")):
                other = Processor(*json.loads(note.read_bytes()))
                if other != here and here.runs_code_for(other):
                    folders.append(version / other.folder_name)
    return folders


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


def _write(path: Path, data: bytes) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        whole = Path(folder, "whole")  # unlike a temporary file, other users may read it
        whole.write_bytes(data)
        whole.replace(path)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
