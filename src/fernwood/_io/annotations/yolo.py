"""YOLO: one text file an image, with a class and a box in shares of the image on each line."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..folders import files_in
from ..images import image_paths, image_size
from .files import read_lines, read_text
from .scenes import Mark

_NAME_FILES = ("classes.txt", "obj.names", "classes.names")
_START_OF_A_LABEL = re.compile(rb"\W*\d+(\.0*)?\s+[\d.]+\s")
_MOST_SHARE = 1.5  # a box may stick out of its image, but more than this is in pixels


def read_yolo(folder: Path, images: Path | None) -> Iterator[Mark]:
    """`folder` holds the labels, the images, or both. An image without labels has no objects."""
    pictures = images or folder
    if not (paths := image_paths(pictures)) and not images:
        pictures = _swapped(folder.absolute(), "labels", "images")
        paths = image_paths(pictures) if pictures.is_dir() else []
    labels = {path: _label_file(path, folder / path.relative_to(pictures)) for path in paths}
    used = {file.absolute() for file in labels.values() if file}
    for file in files_in(folder, {".txt"}):
        if file.absolute() not in used and _looks_like_labels(file):
            raise ValueError(
                f"{file} has no image of the same name in {pictures}; remove it, or give the "
                "images' folder with --images."
            )
    if not used:
        return
    names = _class_names(folder, min(used))
    for image, label_file in labels.items():
        yield Mark(image, str(image))
        if label_file:
            yield from _marks(label_file, image, names)


def _swapped(path: Path, old: str, new: str) -> Path:
    """The path with its last part named `old` renamed."""
    parts = list(path.parts[::-1])
    if old in parts:
        parts[parts.index(old)] = new
    return Path(*parts[::-1])


def _label_file(image: Path, among_labels: Path) -> Path | None:
    places = (among_labels, image, _swapped(image.absolute(), "images", "labels"))
    files = (place.with_suffix(suffix) for place in places for suffix in (".txt", ".TXT"))
    return next(filter(Path.is_file, files), None)


def _looks_like_labels(path: Path) -> bool:
    with path.open("rb") as file:
        return path.name not in _NAME_FILES and bool(_START_OF_A_LABEL.match(file.read(100)))


def _class_names(folder: Path, label_file: Path) -> list[str]:
    root = _swapped(label_file, "labels", ".")  # drops that part
    places = (label_file.parent, folder, folder.absolute().parent, root.parent, root.parent.parent)
    file = next(filter(Path.is_file, (one / name for one in places for name in _NAME_FILES)), None)
    return [name.strip() for name in read_text(file).strip().split("\n")] if file else []


def _marks(path: Path, image: Path, names: list[str]) -> Iterator[Mark]:
    lines = read_lines(path)
    image_width, image_height = image_size(image) if lines else (0, 0)
    for place, line in lines:
        try:
            number, x, y, width, height = map(float, line.split())
        except ValueError:
            number = -1.0
        if not (number >= 0 and number.is_integer()):
            raise ValueError(
                f"{place}: expected 'class x_centre y_centre width height'; export the labels as "
                "plain YOLO boxes."
            )
        if max(x, y, width, height) > _MOST_SHARE:
            raise ValueError(f"{place}: the box is in pixels; divide it by the image's size.")
        left, top = (x - width / 2) * image_width, (y - height / 2) * image_height
        label = names[int(number)] if number < len(names) else str(int(number))
        yield Mark(image, place, [left, top, width * image_width, height * image_height], label)
