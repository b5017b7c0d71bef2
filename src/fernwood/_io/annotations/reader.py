"""The entry points: the scenes of one split, or crops of an object."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..filesystem import files_in
from ..images.pictures import IMAGE_SUFFIXES
from .base import IMAGE_FOLDERS, parallel_path
from .formats.lists import read_image_list
from .formats.vec import read_vec
from .layouts import splits_in
from .scenes import Scenes, scenes_of, wanted_labels
from .splits import Splits, choose_split, held_out_annotations

_FORMATS_OF_FOLDERS = "YOLO, Pascal VOC, COCO, LabelMe or CVAT"
_NOTES = ("readme", "license", "licence", "credits")


def read_annotations(
    path: str | os.PathLike[str],
    *,
    images: str | os.PathLike[str] | None = None,
    label: str | Sequence[str] | None = None,
    split: str | None = None,
    is_training: bool = False,
) -> Scenes:
    """Read a file or a folder of boxes, in any format of `docs/reference/box-files.md`.

    `images` is the folder of the pictures, if they are not found. `label` chooses one class
    or some; images with only other classes become scenes without boxes. Without a `split`,
    training takes train and holds out val, and anything else takes test, or else val.
    """
    path = Path(path)
    if splits := _open_splits(path, images):
        return _scenes_in(splits, path, label, split, is_training)
    if path.is_dir():
        raise ValueError(
            f"{path} holds no {_FORMATS_OF_FOLDERS} files; if the boxes are in one table or list, "
            "give that file."
        )
    raise ValueError(f"{path} lists images that have no YOLO labels; give a file of their boxes.")


def _open_splits(path: Path, images: str | os.PathLike[str] | None) -> Splits:
    if not path.exists():
        raise ValueError(f"{path} does not exist; check the name and the folder.")
    if images and not Path(images).is_dir():
        raise ValueError(f"{images} is not a folder; give image_folder= that of the pictures.")
    return splits_in(path, Path(images) if images else None)


def _scenes_in(
    splits: Splits,
    source: Path,
    label: str | Sequence[str] | None,
    split: str | None,
    is_training: bool,
) -> Scenes:
    name, anns = choose_split(splits, source, split, is_training)
    if not anns:
        raise ValueError(f"{source} names no images; check that it is the right file.")
    held_out = held_out_annotations(splits, anns) if is_training and name == "train" else []
    title = f"The {name} split of {source}" if name not in (None, "all") else str(source)
    wanted = wanted_labels(anns, title, label)
    if held_out:  # it may spell the class in another way, or have a second one
        wanted = wanted_labels(anns + held_out, str(source), label)
    return Scenes(scenes_of(anns, wanted), name, scenes_of(held_out, wanted))


def read_objects(
    path: str | os.PathLike[str],
    *,
    images: str | os.PathLike[str] | None = None,
    label: str | Sequence[str] | None = None,
    split: str | None = None,
    window: tuple[int, int] | None = None,
) -> Scenes | list[Path] | list[np.ndarray]:
    """Scenes; or crops, from a folder, a list of images or a .vec file of that `window`."""
    path = Path(path)
    is_crops = path.suffix.lower() in (".vec", *IMAGE_SUFFIXES) and not path.is_dir()
    if not is_crops and (splits := _open_splits(path, images)):
        return _scenes_in(splits, path, label, split, is_training=True)
    if path.is_dir() and (sign := _sign_of_boxes(path)):
        raise ValueError(
            f"{path} has no {_FORMATS_OF_FOLDERS} boxes, but there is {sign}. If the boxes are in "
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
    if is_near and parallel_path(folder, IMAGE_FOLDERS, "labels", "Annotations"):
        above = folder if folder.name.lower() in is_near else folder.parent
        return parallel_path(above, IMAGE_FOLDERS, "labels", "Annotations")
    files = files_in(folder, {".xml", ".txt", ".json", ".csv", ".xlsx", ".dat", ".lst"})
    return next((file for file in files if file.stem.lower().partition(".")[0] not in _NOTES), None)
