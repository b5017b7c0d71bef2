"""From the marks of any format to scenes of one class."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path

import numpy as np

from ..._text import quoted
from ..._warnings import warn
from ..tables.parsing.cells import fold
from .marks import Mark
from .sizes import fitted_to_images

_MOST_CLASSES_LISTED = 100


@dataclass(frozen=True, eq=False)
class Scene:
    """An image and its objects, as (n, 4) floats: x, y, width and height in pixels.

    What lies in `ignored` (crowds, difficult objects) is neither object nor background.
    """

    path: Path
    boxes: np.ndarray
    ignored: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))


class Scenes(list[Scene]):
    """Those of one `split`, if their set has splits. `held_out` is the val split, for training."""

    def __init__(
        self, scenes: Iterable[Scene] = (), split: str | None = None, held_out: Sequence[Scene] = ()
    ) -> None:
        super().__init__(scenes)
        self.split, self.held_out = split, held_out


def scenes_of(marks: list[Mark], wanted: set[str | None]) -> list[Scene]:
    """`wanted` has the spellings of a class. Images without that class have no boxes."""
    kept, flat = [], []
    for mark in marks:
        if mark.label not in wanted and not _is_ignored_in_all(mark):
            continue
        if mark.box is None:
            flat += [mark.place] if mark.label else []
        elif not all(map(isfinite, mark.box)):
            raise ValueError(f"{mark.place}: a box lacks a number; give all four of its values.")
        elif min(mark.box[2:]) < 0:
            raise ValueError(f"{mark.place}: a box has a negative size; check its values' order.")
        elif min(mark.box[2:]) == 0:
            flat.append(mark.place)
        else:
            kept.append(mark)
    if flat:
        warn(f"Left out {len(flat):,} box(es) without area ({flat[0]}).")
    boxes: dict[Path, tuple[list[object], ...]] = {mark.image: ([], []) for mark in marks}
    for mark in fitted_to_images(kept):
        boxes[mark.image][mark.is_ignored].append(mark.box)
    return [
        Scene(image, *(np.array(part, dtype=np.float64).reshape(-1, 4) for part in parts))
        for image, parts in boxes.items()
    ]


def wanted_labels(marks: list[Mark], source: str, label: str | None) -> set[str | None]:
    """The spellings of the one class to keep."""
    marks = [mark for mark in marks if mark.box is not None and not _is_ignored_in_all(mark)]
    classes: dict[str, set[str | None]] = {}
    for name in {mark.label for mark in marks}:
        classes.setdefault(_class_of(name or ""), set()).add(name)
    names = sorted(max(name or "" for name in spellings) for spellings in classes.values())
    listed = ", ".join(map(quoted, names[:_MOST_CLASSES_LISTED]))
    if label is None:
        if len(classes) > 1:
            raise ValueError(
                f"{source} has several classes; choose with label= among {listed}."
                + _doubt_about(marks[0].class_column)
            )
        return next(iter(classes.values()), set())
    if not any(classes):
        raise ValueError(f"{source} names no classes; leave out label=.")
    wanted = classes.get(_class_of(label)) or classes.get(_class_of(label.swapcase()))
    if wanted := wanted or {mark.label for mark in marks if mark.class_number == label}:
        return wanted
    raise ValueError(f"{source} has no box of class {label!r}; its classes are {listed}.")


def _class_of(name: str) -> str:
    """`Cat` is `cat`, but the letter `A` is not `a`."""
    return name if len(name) == 1 else fold(name)


def _is_ignored_in_all(mark: Mark) -> bool:
    return mark.is_ignored and mark.label is None


def _doubt_about(column: str | None) -> str:
    if column is None:
        return ""
    return f" They are from the column {quoted(column)}; if it holds no classes, remove it."
