"""A user's images and boxes, checked and paired."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ..._engine.detection.backgrounds import NO_BOXES
from ..._io.annotations import Scene, read_image_list
from ..._io.images.pictures import image_size
from .planes import is_path


class AnnotatedImage(NamedTuple):
    image: Any  # an array or a path
    boxes: np.ndarray | None  # None: it is a crop, and all of it is the object
    ignored: np.ndarray = NO_BOXES
    labels: Sequence[Any] | None = None  # the class of each object, if classes are named
    ignored_labels: Sequence[Any] | None = None  # None, for all or for one: in every class

    @property
    def name(self) -> str:
        return str(self.image) if is_path(self.image) else "an image"

    def sizes(self) -> np.ndarray:
        """The width and height of each object."""
        if self.boxes is not None:
            return self.boxes[:, 2:]
        if is_path(self.image):
            return np.array([image_size(self.image)], float)
        if np.ndim(self.image) not in (2, 3) or not np.size(self.image):
            raise ValueError(
                "A crop must have the shape (height, width), or (height, width, 3 or 4) for "
                f"colour; got {np.shape(self.image)}."
            )
        return np.array([np.shape(self.image)[1::-1]], float)


def refuse_file_options(**options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise ValueError(f"{name}= is for a file or folder of boxes; leave it out with lists.")


def pictures_of(images: Any, boxes: Any, labels: Any = None) -> list[AnnotatedImage]:
    """`images` are arrays, paths or scenes; `boxes` and `labels` are None, or those of each."""
    images = listed(images)
    if boxes is None:
        pictures = [
            AnnotatedImage(one.path, one.boxes, one.ignored, one.labels, one.ignored_labels)
            if isinstance(one, Scene)
            else AnnotatedImage(one, None)
            for one in images
        ]
    else:
        boxes = list(boxes) if np.iterable(boxes) and not is_path(boxes) else None
        if boxes is None or len(boxes) != len(images):
            raise ValueError(
                "Give a list of images, and a list as long with the boxes of each. Images without "
                "the object go in backgrounds=."
            )
        pictures = [AnnotatedImage(one, _checked(boxes[at], at)) for at, one in enumerate(images)]
    sides = (one.sizes().max(initial=0) for one in pictures if one.boxes is not None)
    if 0 < max(sides, default=0) <= 1:
        raise ValueError("The boxes are in shares of the image; give them in pixels.")
    return pictures if labels is None else _labelled(pictures, labels)


def classes_of(pictures: Sequence[AnnotatedImage]) -> tuple[Any, ...]:
    """In order; empty if none is named."""
    return tuple(sorted({label for picture in pictures for label in picture.labels or ()}))


def _labelled(pictures: list[AnnotatedImage], labels: Any) -> list[AnnotatedImage]:
    """One label in place of a list is that of all the image's objects."""
    if not np.iterable(labels) or is_path(labels) or len(labels := list(labels)) != len(pictures):
        raise ValueError(
            f"labels= must have an entry for each of the {len(pictures):,} image(s): the classes "
            "of its boxes, or the class of a crop."
        )
    labelled = []
    for index, (picture, own) in enumerate(zip(pictures, labels, strict=True)):
        count = 1 if picture.boxes is None else len(picture.boxes)
        own = list(own) if np.iterable(own) and not isinstance(own, str) else [own] * count
        if len(own) != count:
            raise ValueError(
                f"labels[{index}] has {len(own):,} label(s) for {count:,} box(es); give one each."
            )
        labelled.append(picture._replace(labels=[_label(one, index) for one in own]))
    if len({type(label) for picture in labelled for label in picture.labels or ()}) > 1:
        raise ValueError("labels= has both names and numbers; give one kind.")
    return labelled


def _label(label: Any, index: int) -> str | int:
    label = label.item() if hasattr(label, "item") and not np.ndim(label) else label
    if isinstance(label, str) and label:
        return str(label)
    is_whole = isinstance(label, Integral) or (isinstance(label, float) and label.is_integer())
    if is_whole and abs(label) < 2**63:
        return int(label)
    raise ValueError(f"labels[{index}] must hold names or whole numbers, not {label!r:.80}.")


def listed(images: Any) -> list[Any]:
    """A folder or a list file gives its images, and one image a list of it."""
    if is_path(images):
        return list(read_image_list(images))
    shape = getattr(images, "shape", ())
    if len(shape) == 2 or shape[2:] in ((1,), (3,), (4,)) or hasattr(images, "getpixel"):
        return [images]
    if not np.iterable(images):
        raise ValueError(f"Give a list of images or the path of a folder, not {images!r}.")
    return list(images)


def _checked(boxes: Any, index: int) -> np.ndarray:
    complaint = f"boxes[{index}] must be rows of x, y and a positive width and height."
    try:
        boxes = np.atleast_2d(np.asarray(boxes, dtype=np.float64)) if len(boxes) else NO_BOXES
    except (TypeError, ValueError):
        raise ValueError(complaint) from None
    if boxes.shape[1:] != (4,) or not np.isfinite(boxes).all() or (boxes[:, 2:] <= 0).any():
        raise ValueError(complaint)
    return boxes
