"""Listing the files of a folder as a person would."""

import os
import re
from collections.abc import Collection
from pathlib import Path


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
