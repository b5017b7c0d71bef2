"""What every reader gives: marks, each a box on an image, as its file states it."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from math import isfinite, nan
from pathlib import Path
from typing import NamedTuple


class Mark(NamedTuple):
    """One box on an image. Without a box it mentions the image, or is a point or line on it."""

    image: Path
    place: str  # for messages: the file, and the line or entry
    box: Sequence[float] | None = None
    label: str | None = None  # an ignored box without one is ignored in every class
    is_ignored: bool = False
    stated_size: tuple[float, float] = (0, 0)  # of the image that it was drawn on; 0 if unknown
    class_number: str | None = None  # YOLO's
    class_column: str | None = None  # a table's, if its header does not say that it is one
    split: str = ""  # as the file spells it


def bounding_box(xs: Sequence[float], ys: Sequence[float]) -> list[float]:
    """Of a polygon's points, as x, y, width and height."""
    if not (xs and ys and all(map(isfinite, (*xs, *ys)))):
        return [nan] * 4
    return [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]


def joined(shapes: Iterable[tuple[Mark, Hashable]]) -> Iterator[Mark]:
    """Shapes of one class and group are the visible parts of one object. None is no group."""
    groups: dict[Hashable, list[Mark]] = {}
    for number, (mark, group) in enumerate(shapes):
        groups.setdefault(number if group is None else (mark.label, group), []).append(mark)
    for first, *others in groups.values():
        if others:
            boxes = [mark.box for mark in (first, *others) if mark.box]
            xs, ys = (
                [edge for box in boxes for edge in (box[axis], box[axis] + box[axis + 2])]
                for axis in (0, 1)
            )
            first = first._replace(box=bounding_box(xs, ys))
        yield first
