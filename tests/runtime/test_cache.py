import errno
import functools
import os
import time
from pathlib import Path

import numpy as np
import pytest
from numba.core import event
from numba.core.registry import cpu_target

from fernwood._runtime import cache, kernels

HERE = cache.Processor("x86_64-linux", "new", "+avx,+avx2,-avx512f")


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """An empty cache and package, whose folders are looked up afresh for each kernel."""
    monkeypatch.setenv("FERNWOOD_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "PACKAGE", tmp_path / "fernwood")
    for name in ("version_name", "folders_to_read", "folder_to_write"):
        monkeypatch.setattr(cache, name, getattr(cache, name).__wrapped__)
    return tmp_path / "cache"


def first_of(array):
    return array[0]


def n_compiled():
    first = kernels.kernel(first_of)
    with event.install_recorder("numba:compile") as recorded:
        assert (first(np.array([7])), first(np.array([0.5]))) == (7, 0.5)
    started = [one.data["dispatcher"].py_func for _, one in recorded.buffer if one.is_start]
    return started.count(first_of)


def test_the_folder_follows_the_sources():
    source = cache.PACKAGE / "_engine" / "trees" / "callee.py"
    source.parent.mkdir(parents=True)
    folders = []
    for text in ("one", "two", "one"):
        source.write_text(text)
        folders.append(cache.folder_to_write())
    assert folders[0] == folders[2] != folders[1]


def test_kernels_run_uncached_where_nothing_is_writable(monkeypatch):
    monkeypatch.setenv("FERNWOOD_CACHE_DIR", os.devnull)
    assert (n_compiled(), n_compiled(), cache.folder_to_write()) == (2, 2, None)


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:100], lambda data: b"", lambda data: data[:999] + bytes(999) + data[1998:]],
    ids=["cut", "empty", "zeroed"],
)
def test_each_signature_has_its_own_file_and_a_damaged_one_is_compiled_again(root, damage):
    assert (n_compiled(), n_compiled()) == (2, 0)
    one, _ = root.rglob("*.nbc")
    one.write_bytes(damage(one.read_bytes()))
    assert (n_compiled(), n_compiled()) == (1, 0)


def fail(code, *_, **__):
    raise OSError(code, os.strerror(code))


def test_a_cache_on_a_full_disk_does_no_harm(root, monkeypatch):
    monkeypatch.setattr(Path, "replace", functools.partial(fail, errno.ENOSPC))
    assert n_compiled() == 2
    assert [path for path in root.rglob("*") if path.is_file()] == []


def test_a_read_only_cache_is_used(monkeypatch):
    assert n_compiled() == 2
    for change in ("mkdir", "utime"):
        monkeypatch.setattr(os, change, functools.partial(fail, errno.EROFS))
    assert (n_compiled(), cache.folder_to_write()) == (0, None)


def test_other_users_may_read_the_files(root):
    umask = os.umask(0o022)
    try:
        n_compiled()
    finally:
        os.umask(umask)
    assert {path.stat().st_mode & 0o044 for path in root.rglob("*")} == {0o044}


@pytest.mark.parametrize(
    ("builder", "is_used"),
    [
        (HERE, True),
        (HERE._replace(name="old", features="+avx,-avx2"), True),
        (HERE._replace(name="newer", features="+avx,+avx512f"), False),
        (HERE._replace(name="unlisted", features=""), False),
        (HERE._replace(triple="x86_64-windows"), False),
    ],
)
def test_prebuilt_code_loads_only_where_the_processor_suits_it(root, monkeypatch, builder, is_used):
    monkeypatch.setattr(cache.Processor, "here", lambda: builder)
    n_compiled()
    cache.PACKAGE.mkdir()
    root.rename(cache.PACKAGE / "_prebuilt")
    monkeypatch.setattr(cache.Processor, "here", lambda: HERE)
    assert n_compiled() == (0 if is_used else 2)


def test_compiling_on_purpose_replaces_code_for_an_older_processor(monkeypatch):
    monkeypatch.setattr(cache.Processor, "here", lambda: HERE._replace(features="+avx"))
    n_compiled()
    monkeypatch.setattr(cache.Processor, "here", lambda: HERE)
    with monkeypatch.context() as compiling:
        compiling.setattr(cache, "only_native", True)
        assert n_compiled() == 2
    assert cache.folders_to_read()[0] == cache.folder_to_write()


def test_code_for_the_newest_processor_that_suits_comes_first(monkeypatch):
    folders = []
    for name, features in {"a": "+avx", "b": "+avx,+avx2", "c": "+avx2"}.items():
        other = HERE._replace(name=name, features=features)
        monkeypatch.setattr(cache.Processor, "here", lambda other=other: other)
        folders.append(cache.folder_to_write())
    monkeypatch.setattr(cache.Processor, "here", lambda: HERE)
    assert cache.folders_to_read()[2:] == [folders[1], folders[0], folders[2]]


def test_the_processor_is_the_one_that_numba_compiles_for():
    assert cache.Processor.here() == cpu_target.target_context.codegen().magic_tuple()


def test_only_long_unused_versions_are_removed(root):
    ages = {"kernels-" + "a" * 16: 31, "kernels-" + "b" * 16: 29, "kernels-mine": 99}
    for name, days in (ages | {cache.version_name(): 99}).items():
        (root / name / "inside").mkdir(parents=True)
        os.utime(root / name, (time.time() - days * 86_400,) * 2)
    n_compiled()
    assert {path.name for path in root.iterdir()} == {*list(ages)[1:], cache.version_name()}
