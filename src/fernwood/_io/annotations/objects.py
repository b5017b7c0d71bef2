"""What a user may give as the examples of an object: crops, or scenes with boxes."""

import os
from pathlib import Path

import numpy as np

from ..folders import files_in
from ..images import IMAGE_SUFFIXES
from .files import read_lines
from .lists import read_image_list
from .reader import read_annotations
from .scenes import Scene
from .vec import read_vec

_NOTES = ("readme", "license", "licence", "credits")
_BOXES_BESIDE = {"images": "labels", "JPEGImages": "Annotations"}


def read_objects(
    path: str | os.PathLike[str],
    *,
    images: str | os.PathLike[str] | None = None,
    label: str | None = None,
    window: tuple[int, int] | None = None,
) -> list[Scene] | list[Path] | list[np.ndarray]:
    """Scenes; or crops, from a folder, a list of images or a .vec file of that `window`."""
    path = Path(path)
    if path.suffix.lower() == ".vec":
        return list(read_vec(path, window))
    if path.is_dir() and (sign := _sign_of_boxes(path)):
        try:
            return read_annotations(path, images=images, label=label)
        except ValueError as error:
            raise ValueError(
                f"{error} If each image is one object, move {sign} away, or give a list of them."
            ) from None
    if path.is_dir() or _names_images(path):
        if label is not None:
            raise ValueError(
                f"{path} has no boxes, and so no class {label!r}; leave the label out."
            )
        return read_image_list(path, images=images)
    return read_annotations(path, images=images, label=label)


def _sign_of_boxes(folder: Path) -> Path | None:
    for parent in (folder, folder.parent):
        if parent.name in _BOXES_BESIDE and parent.with_name(_BOXES_BESIDE[parent.name]).is_dir():
            return parent.with_name(_BOXES_BESIDE[parent.name])
    files = files_in(folder, {".xml", ".txt", ".json", ".csv", ".dat", ".lst"})
    return next((file for file in files if file.stem.lower() not in _NOTES), None)


def _names_images(path: Path) -> bool:
    if not path.is_file() or path.suffix.lower() in (".json", ".xml", ".gz", ".parquet", ".xlsx"):
        return False
    names = [path.name] if path.suffix.lower() in IMAGE_SUFFIXES else []
    names = names or [line.strip('"') for _, line in read_lines(path)]
    return all(Path(name).suffix.lower() in IMAGE_SUFFIXES for name in names)
