"""A YOLO label file: on each line a class, and a box or a polygon in shares of the image."""

from collections.abc import Iterator
from pathlib import Path

from ..images.pictures import image_size
from .data_yaml import DataYaml
from .files import read_lines
from .marks import Mark, bounding_box

_MOST_SHARE = 1.5  # a box may stick out of its image, but more than this is in pixels


def read_yolo_labels(path: Path, image: Path, about: DataYaml) -> Iterator[Mark]:
    rows = [(place, *_row(line, place)) for place, line in read_lines(path)]
    size = image_size(image) if rows else (0, 0)
    is_tracked = any(len(row) == 6 and row[5] > 1 and row[5].is_integer() for _, _, row in rows)
    for place, number, values in rows:
        if len(values) == 6 and values[5] == 1 and not (is_tracked or about.has_keypoints):
            raise ValueError(
                f"{place} may be a triangle, or a box with a confidence and a track number; repeat "
                "the triangle's first point, or remove the track number."
            )
        is_box = len(values) < 6 or (len(values) == 6 and is_tracked)
        if is_box or about.has_keypoints or _has_keypoints(values):
            x, y, width, height = shares = values[:4]
            box = [x - width / 2, y - height / 2, width, height]
        else:
            shares = values[: len(values) // 2 * 2]  # an odd one is a confidence
            box = bounding_box(shares[::2], shares[1::2])
        if max(shares) > _MOST_SHARE:
            raise ValueError(f"{place}: the box is in pixels; divide it by the image's size.")
        box = [value * side for value, side in zip(box, size * 2, strict=True)]
        yield Mark(image, place, box, about.names.get(number, number), class_number=number)


def _row(line: str, place: str) -> tuple[str, list[float]]:
    try:
        number, *values = map(float, line.split())
        if number >= 0 and number.is_integer() and len(values) >= 4:
            return str(int(number)), values
    except ValueError:
        pass
    raise ValueError(
        f"{place}: expected 'class x_centre y_centre width height', or a class and a polygon, as "
        "numbers parted by spaces; correct the line."
    )


def _has_keypoints(values: list[float]) -> bool:
    """After a box they are x, y and a visibility of 0, 1 or 2, which a polygon cannot mimic."""
    flags = set(values[6::3])
    if len(values) % 3 != 1 or not flags <= {0, 1, 2}:
        return False
    return 2 in flags or len(values) % 2 == 1 or not any(values[4:])
