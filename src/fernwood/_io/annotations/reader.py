"""From a file or a folder of boxes to the scenes of one class and one split."""

import os
from pathlib import Path

from .layouts import splits_in
from .scenes import Scenes, scenes_of, wanted_labels
from .splits import Splits, chosen, held_out_marks

FORMATS_OF_FOLDERS = "YOLO, Pascal VOC, COCO, LabelMe or CVAT"


def read_annotations(
    path: str | os.PathLike[str],
    *,
    images: str | os.PathLike[str] | None = None,
    label: str | None = None,
    split: str | None = None,
    is_training: bool = False,
) -> Scenes:
    """Read a file or a folder of boxes, in any format of `docs/box-files.md`.

    `images` is the folder of the pictures, if they are not found. `label` chooses one class
    among several; images with only other classes become scenes without boxes. Without a `split`,
    training takes train and holds out val, and anything else takes test, or else val.
    """
    path = Path(path)
    if splits := open_splits(path, images):
        return scenes_in(splits, path, label, split, is_training)
    if path.is_dir():
        raise ValueError(
            f"{path} holds no {FORMATS_OF_FOLDERS} files; if the boxes are in one table or list, "
            "give that file."
        )
    raise ValueError(f"{path} lists images that have no YOLO labels; give a file of their boxes.")


def open_splits(path: Path, images: str | os.PathLike[str] | None) -> Splits:
    if not path.exists():
        raise ValueError(f"{path} does not exist; check the name and the folder.")
    if images and not Path(images).is_dir():
        raise ValueError(f"{images} is not a folder; give image_folder= that of the pictures.")
    return splits_in(path, Path(images) if images else None)


def scenes_in(
    splits: Splits, source: Path, label: str | None, split: str | None, is_training: bool
) -> Scenes:
    name, marks = chosen(splits, source, split, is_training)
    if not marks:
        raise ValueError(f"{source} names no images; check that it is the right file.")
    held_out = held_out_marks(splits, marks) if is_training and name == "train" else []
    title = f"The {name} split of {source}" if name not in (None, "all") else str(source)
    label = None if label is None else str(label)
    wanted = wanted_labels(marks, title, label)
    if held_out:  # it may spell the class in another way, or have a second one
        wanted = wanted_labels(marks + held_out, str(source), label)
    return Scenes(scenes_of(marks, wanted), name, scenes_of(held_out, wanted))
