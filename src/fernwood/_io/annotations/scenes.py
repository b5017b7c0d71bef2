"""From annotations to scenes, with boxes in the pixels of the upright images.

Boxes may have been drawn on an image of another size, or before it was turned upright.
"""

import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path

import numpy as np
from PIL import ExifTags

from ..._text import quoted
from ..._warnings import warn
from ..images.pictures import image_size, opened, plain_errors
from ..tables.parsing.cells import fold
from .base import Annotation

_MAX_CLASSES_LISTED = 100
# EXIF orientations that swap the axes, and whether each then reverses x and y.
_SIDEWAYS = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}
_OVERHANG = 0.05  # the share of the image by which a box may stick out of it


@dataclass(frozen=True, eq=False)
class Scene:
    """An image and its objects, as (n, 4) floats: x, y, width and height in pixels.

    What lies in `ignored` (crowds, difficult objects) is neither object nor background. An
    ignored box whose label is None is ignored in every class.
    """

    path: Path
    boxes: np.ndarray
    ignored: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))
    labels: Sequence[str] | None = None  # of each box; None if the file names no classes
    ignored_labels: Sequence[str | None] | None = None


class Scenes(list[Scene]):
    """Those of one `split`, if their set has splits. `held_out` is the val split, for training."""

    def __init__(
        self, scenes: Iterable[Scene] = (), split: str | None = None, held_out: Sequence[Scene] = ()
    ) -> None:
        super().__init__(scenes)
        self.split, self.held_out = split, held_out

    @property
    def classes(self) -> list[str]:
        return sorted({label for scene in self for label in scene.labels or ()})


def scenes_of(anns: list[Annotation], wanted: Mapping[str | None, str]) -> list[Scene]:
    """`wanted` gives the class of each spelling. Images without those classes have no boxes."""
    kept, flat = [], []
    for ann in anns:
        if ann.label not in wanted and not _is_ignored_in_all(ann):
            continue
        if ann.box is None:
            flat += [ann.place] if ann.label else []
        elif not all(map(isfinite, ann.box)):
            raise ValueError(f"{ann.place}: a box lacks a number; give all four of its values.")
        elif min(ann.box[2:]) < 0:
            raise ValueError(f"{ann.place}: a box has a negative size; check its values' order.")
        elif min(ann.box[2:]) == 0:
            flat.append(ann.place)
        else:
            kept.append(ann)
    if flat:
        warn(f"Left out {len(flat):,} box(es) without area ({flat[0]}).")
    of_image: dict[Path, tuple[list[Annotation], ...]] = {ann.image: ([], []) for ann in anns}
    for ann in _rescaled_to_images(kept):
        of_image[ann.image][ann.is_ignored].append(ann)
    scenes, has_names = [], any(wanted.values())
    for image, parts in of_image.items():
        boxes, ignored = (np.array([ann.box for ann in one], float).reshape(-1, 4) for one in parts)
        labels = [wanted[ann.label] for ann in parts[0]]
        of_ignored = [None if ann.label is None else wanted[ann.label] for ann in parts[1]]
        scenes.append(Scene(image, boxes, ignored, *((labels, of_ignored) if has_names else ())))
    return scenes


def wanted_labels(
    anns: list[Annotation], source: str, label: str | Sequence[str] | None
) -> dict[str | None, str]:
    """For each spelling of the classes to keep, the commonest one. None keeps all classes."""
    anns = [ann for ann in anns if ann.box is not None and not _is_ignored_in_all(ann)]
    classes: dict[str, list[str | None]] = {}
    for name, _ in Counter(ann.label for ann in anns).most_common():
        classes.setdefault(class_key(name or ""), []).append(name)
    names = {name: spellings[0] or "" for spellings in classes.values() for name in spellings}
    listed = ", ".join(map(quoted, sorted(set(names.values()))[:_MAX_CLASSES_LISTED]))
    if label is None:
        if len(classes) > 1 and "" in classes:
            place = next(ann.place for ann in anns if not names[ann.label])
            raise ValueError(
                f"{place}: a box has no class, but others have; give it one, or choose with "
                f"label= among {listed}."
            )
        if len(classes) > 1 and (column := anns[0].class_column):
            warn(
                f"The classes {listed:.200} are from the column {quoted(column)}; if it holds no "
                "classes, remove it."
            )
        return names
    if not any(classes):
        raise ValueError(f"{source} names no classes; leave out label=.")
    wanted: dict[str | None, str] = {}
    for one in map(str, label if isinstance(label, list | tuple | np.ndarray) else [label]):
        spellings = classes.get(class_key(one)) or classes.get(class_key(one.swapcase()))
        if not (spellings := spellings or [ann.label for ann in anns if ann.class_number == one]):
            raise ValueError(f"{source} has no box of class {one!r}; its classes are {listed}.")
        wanted |= {name: names[name] for name in spellings}
    return wanted


def class_key(name: str) -> str:
    """`Cat` is `cat`, but the letter `A` is not `a`."""
    return name if len(name) == 1 else fold(name)


def _is_ignored_in_all(ann: Annotation) -> bool:
    return ann.is_ignored and ann.label is None


def _rescaled_to_images(anns: Sequence[Annotation]) -> list[Annotation]:
    """The annotations, with their boxes in the pixels of the upright image files."""
    size_of, orientation_of = functools.cache(image_size), functools.cache(_orientation)
    fitted, changed = [], {}
    for ann in anns:
        size = size_of(ann.image) if any(ann.stated_size) else (0, 0)
        sides = zip(ann.stated_size, size, strict=True)
        if any(stated and stated != side for stated, side in sides):
            ann = ann._replace(box=_mapped(ann, size, orientation_of(ann.image)))
            changed[ann.image] = ann
        fitted.append(ann)
    if changed:
        first = next(iter(changed.values()))
        warn(
            f"Scaled or turned the boxes of {len(changed):,} image(s) to fit the files: "
            f"{_difference(first, size_of(first.image))}."
        )
    return fitted


def _mapped(ann: Annotation, size: tuple[int, int], orientation: int) -> list[float]:
    assert ann.box is not None
    (x, y, width, height), (across, down) = ann.box, ann.stated_size
    is_turned = orientation in _SIDEWAYS and not _same_shape((across, down), size)
    if is_turned:
        x, y, width, height, across, down = y, x, height, width, down, across
    # Another shape may come of stretching, cropping or padding, and a box that lies outside the
    # stated size shows that size to be wrong.
    fits = x + width <= (1 + _OVERHANG) * across and y + height <= (1 + _OVERHANG) * down
    if not (fits and _same_shape((across, down), size)):
        raise ValueError(
            f"{_difference(ann, size)}; use the image that was labelled or, if the boxes do fit "
            "this one, correct the stated size."
        )
    if is_turned:
        reverses_x, reverses_y = _SIDEWAYS[orientation]
        x, y = across - x - width if reverses_x else x, down - y - height if reverses_y else y
    x_scale, y_scale = size[0] / across, size[1] / down
    return [x * x_scale, y * y_scale, width * x_scale, height * y_scale]


def _same_shape(one: Sequence[float], other: Sequence[float]) -> bool:
    """Whether the smaller is the larger, shrunk and rounded to whole pixels."""
    small, large = sorted([one, other], key=sum)
    if not all(1 <= side < 2**31 for side in (*small, *large)):
        return False
    return abs(small[0] * large[1] - small[1] * large[0]) <= max(large)


def _difference(ann: Annotation, size: tuple[int, int]) -> str:
    (across, down), (width, height) = ann.stated_size, size
    return (
        f"{ann.place} is for an image of size {across:g}x{down:g}, but {ann.image} is "
        f"{width}x{height} upright"
    )


def _orientation(path: Path) -> int:
    with plain_errors(path), opened(path) as image:
        return image.getexif().get(ExifTags.Base.Orientation, 1)
