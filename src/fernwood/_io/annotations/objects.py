"""What a user may give as the examples of an object: crops, or scenes with boxes."""

import os
from pathlib import Path

import numpy as np

from ..filesystem import files_in
from ..images.pictures import IMAGE_SUFFIXES
from .files import IMAGE_FOLDERS, counterpart
from .lists import read_image_list
from .reader import FORMATS_OF_FOLDERS, open_splits, scenes_in
from .scenes import Scenes
from .vec import read_vec

_NOTES = ("readme", "license", "licence", "credits")


def read_objects(
    path: str | os.PathLike[str],
    *,
    images: str | os.PathLike[str] | None = None,
    label: str | None = None,
    split: str | None = None,
    window: tuple[int, int] | None = None,
) -> Scenes | list[Path] | list[np.ndarray]:
    """Scenes; or crops, from a folder, a list of images or a .vec file of that `window`."""
    path = Path(path)
    is_crops = path.suffix.lower() in (".vec", *IMAGE_SUFFIXES) and not path.is_dir()
    if not is_crops and (splits := open_splits(path, images)):
        return scenes_in(splits, path, label, split, is_training=True)
    if path.is_dir() and (sign := _sign_of_boxes(path)):
        raise ValueError(
            f"{path} has no {FORMATS_OF_FOLDERS} boxes, but there is {sign}. If the boxes are in "
            "one table or list, give that file. If each image is one object, give a list of them, "
            f"or move {sign.name} away."
        )
    for name, value in (("label", label), ("split", split)):
        if value is not None:
            raise ValueError(f"{path} has crops, not boxes; leave out {name}=.")
    if path.suffix.lower() == ".vec":
        return list(read_vec(path, window))
    return read_image_list(path, images=images)


def _sign_of_boxes(folder: Path) -> Path | None:
    """Scenes that are taken for crops would train a useless detector without a word."""
    is_near = {folder.name.lower(), folder.parent.name.lower()} & {*map(str.lower, IMAGE_FOLDERS)}
    if is_near and counterpart(folder, IMAGE_FOLDERS, "labels", "Annotations"):
        above = folder if folder.name.lower() in is_near else folder.parent
        return counterpart(above, IMAGE_FOLDERS, "labels", "Annotations")
    files = files_in(folder, {".xml", ".txt", ".json", ".csv", ".xlsx", ".dat", ".lst"})
    return next((file for file in files if file.stem.lower().partition(".")[0] not in _NOTES), None)
