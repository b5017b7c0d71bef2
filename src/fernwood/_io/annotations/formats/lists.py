"""Lists without a header: OpenCV's info and background files, and lists of corners."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ...images.pictures import IMAGE_SUFFIXES, image_paths
from ..base import Annotation, ImageFinder, image_folders, read_lines

_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")


def read_image_list(
    path: str | os.PathLike[str], *, images: str | os.PathLike[str] | None = None
) -> list[Path]:
    """The images in a folder, or those that a file names, one a line."""
    path = Path(path)
    if path.is_dir():
        found = image_paths(path)
    elif path.suffix.lower() in IMAGE_SUFFIXES and path.is_file():
        found = [path]
    else:
        finder = ImageFinder(Path(images) if images else None, [path.parent])
        found = list(dict.fromkeys(finder.find(line, place) for place, line in read_lines(path)))
    if not found:
        raise ValueError(f"{path} has no images; give a folder of images, or a list of them.")
    return found


def read_box_list(path: Path, images: Path | None) -> Iterator[Annotation]:
    """Lines of `file count x y width height ...`, or else all of `file xmin ymin xmax ymax`."""
    finder = ImageFinder(images, [path.parent, *image_folders(path.parent)])
    entries = _entries(path)
    lengths = [len(numbers) for _, _, numbers in entries if numbers]
    are_corners = 2 * lengths.count(4) > len(lengths)
    for place, name, numbers in entries:
        boxes = _corners(numbers, place) if are_corners else _counted_boxes(numbers, place)
        image = finder.find(name, place)
        yield Annotation(image, place)
        yield from (Annotation(image, place, box) for box in boxes)


def _entries(path: Path) -> list[tuple[str, str, list[float]]]:
    """A name may hold spaces, so it is whatever stands before a line's last run of numbers."""
    entries: list[tuple[str, str, list[float]]] = []
    for place, line in read_lines(path):
        words = list(re.finditer(r"\S+", line))
        numbers = []
        while words and _NUMBER.fullmatch(words[-1][0]):
            numbers.append(float(words.pop()[0]))
        if words:
            entries.append((place, line[: words[-1].end()], numbers[::-1]))
        elif entries:  # OpenCV lets an entry run over several lines
            entries[-1][2].extend(numbers[::-1])
        else:
            raise ValueError(f"{place}: no image is named; for YOLO labels, give their folder.")
    return entries


def _corners(numbers: list[float], place: str) -> list[list[float]]:
    if not numbers:  # an image without objects
        return []
    if len(numbers) != 4 or numbers[2] < numbers[0] or numbers[3] < numbers[1]:
        raise ValueError(
            f"{place}: expected 'file xmin ymin xmax ymax'; for other columns, use a CSV file "
            "with a header."
        )
    left, top, right, bottom = numbers
    return [[left, top, right - left + 1, bottom - top + 1]]


def _counted_boxes(numbers: list[float], place: str) -> list[list[float]]:
    if len(numbers) % 4 != 1 or numbers[0] != len(numbers) // 4:
        found = f"a count of {numbers[0]:g} and {len(numbers) - 1} more" if numbers else "no"
        raise ValueError(
            f"{place}: found {found} numbers; write the file, the number of boxes, and "
            "'x y width height' for each, parted by spaces."
        )
    return [numbers[first : first + 4] for first in range(1, len(numbers), 4)]
