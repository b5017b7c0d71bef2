"""Which images and videos a command reads, and where their drawings go."""

from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ..._io.images.pictures import IMAGE_SUFFIXES, image_paths
from ..._io.images.video import VIDEO_SUFFIXES, WRITTEN_FORMATS

_KEPT_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", *WRITTEN_FORMATS}


class Source(NamedTuple):
    path: Path
    drawing: Path | None = None

    @property
    def is_video(self) -> bool:
        return self.path.suffix.lower() in VIDEO_SUFFIXES


def find_sources(
    inputs: Sequence[Path], draw: Path | None, *protected: Path | None
) -> list[Source]:
    """Each file once. No drawing replaces another, an input, or one of the `protected` files."""
    names = names_of(inputs, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
    if draw is None:
        return [Source(path) for path in names]
    if draw.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES and not draw.is_dir():
        drawings = [_checked_file(draw, list(names))]
    elif draw.exists() and not draw.is_dir():
        raise ValueError(f"{draw} is not a folder, an image or a video; give --draw another name.")
    else:
        drawings = distinct_names(draw, names, _drawing_suffix)
    taken = {_identity(path) for path in [*names, *protected] if path}
    for drawing in drawings:
        if _identity(drawing) in taken:
            raise ValueError(f"A drawing would replace {drawing}; give --draw another place.")
    return list(map(Source, names, drawings))


def names_of(inputs: Sequence[Path], suffixes: frozenset[str]) -> dict[Path, Path]:
    """From each file to its name within a folder of results."""
    names: dict[Path, Path] = {}
    for given in inputs:
        if not given.is_dir():
            names.setdefault(given, Path(given.name))
            continue
        if not (paths := image_paths(given, suffixes)):
            raise ValueError(f"{given} holds no files of a kind that is read; check the folder.")
        prefix = given.resolve().name if len(inputs) > 1 else ""
        for path in paths:
            names.setdefault(path, prefix / path.relative_to(given))
    return names


def _checked_file(draw: Path, paths: list[Path]) -> Path:
    if len(paths) > 1:
        raise ValueError(f"There are {len(paths):,} inputs; give --draw a folder, not {draw}.")
    if Source(paths[0]).is_video and draw.suffix.lower() not in WRITTEN_FORMATS:
        raise ValueError(f"To draw on a video, end {draw} in {', '.join(WRITTEN_FORMATS)}.")
    if not Source(paths[0]).is_video and draw.suffix.lower() not in IMAGE_SUFFIXES:
        raise ValueError(f"To draw on an image, end {draw} in .jpg or .png.")
    return draw


def _drawing_suffix(path: Path) -> str:
    if path.suffix.lower() in _KEPT_SUFFIXES:
        return path.suffix
    return ".mp4" if Source(path).is_video else ".png"


def distinct_names(
    folder: Path, names: dict[Path, Path], suffix_of: Callable[[Path], str]
) -> list[Path]:
    drawings: dict[str, Path] = {}  # by lower-case name, since some disks know no difference
    for path, name in names.items():
        suffix = suffix_of(path)
        for number in count(1):
            drawing = folder / name.parent / f"{name.stem}{f'-{number}' * (number > 1)}{suffix}"
            if drawings.setdefault(str(drawing).casefold(), drawing) is drawing:
                break
    return list(drawings.values())


def _identity(path: Path) -> object:
    """Equal for any two names of one file."""
    if not path.exists():
        return path.resolve()
    status = path.stat()
    return status.st_dev, status.st_ino
