"""Files in general: atomic writes, listing a folder in natural order, and decoding text."""

import os
import re
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Write atomically: the file replaces `path` only if the block ends without an error."""
    if (descriptor := _descriptor(Path(path))) is not None:
        # Opening /dev/stdout by name would empty the file that the shell appends it to.
        with os.fdopen(os.dup(descriptor), "wb") as stream:
            yield stream
        return
    if Path(path).exists() and not Path(path).is_file():
        with Path(path).open("wb") as device:  # a pipe or /dev/null is not to be replaced
            yield device
        return
    target = Path(path).resolve()
    temporary = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        # Under the user's name for the file, not the temporary one.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(path: str | os.PathLike[str], data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def _descriptor(path: Path) -> int | None:
    """The open file that a name such as /dev/stdout or /dev/fd/3 stands for."""
    if not path.exists():  # also if its links form a loop
        return None
    while path.parent.resolve() != Path("/dev/fd").resolve():
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    return int(path.name) if path.name.isdigit() else None


def files_in(folder: str | os.PathLike[str], suffixes: Collection[str]) -> list[Path]:
    """The files at any depth with one of these suffixes, 2 before 10, apart from hidden ones."""
    found, visited = [], set()
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        if (place := Path(parent).resolve()) in visited:  # a link that leads back
            folders.clear()
            continue
        visited.add(place)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        found += [path for path in paths if path.suffix.lower() in suffixes]
    return sorted(found, key=lambda path: ([_natural(part) for part in path.parts], path))


def _natural(name: str) -> list[str | int]:
    pieces = re.split(r"(\d+)", name.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def _raise(error: OSError) -> None:
    raise error


def decode(data: bytes, encoding: str | None = None) -> str:
    """The text, without a byte-order mark. Raises `UnicodeError` if the bytes do not fit.

    Without `encoding`, they are UTF-8, Windows-1252, or UTF-16 or UTF-32 with a byte-order mark.
    """
    if encoding is not None:
        return data.decode(encoding).removeprefix("\ufeff")
    from charset_normalizer import from_bytes  # not needed to load or save a model

    # The library scores how much a sample looks like prose, and so misjudges tables: it took
    # "12€" in UTF-8 for Windows-1252. With a sample of one byte, the first valid encoding wins.
    best = from_bytes(
        data,
        steps=1,
        chunk_size=1,
        threshold=100,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if best is None:
        raise UnicodeError("it is not UTF-8, UTF-16 or Windows-1252 text")
    return str(best).removeprefix("\ufeff")
