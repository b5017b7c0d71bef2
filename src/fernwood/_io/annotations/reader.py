"""Telling the format of annotations."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from ..folders import files_in
from .coco import read_coco
from .files import read_lines
from .lists import read_box_list
from .scenes import Mark, Scene, scenes_of
from .voc import read_voc
from .yolo import read_yolo

_TABLE_SUFFIXES = (".csv", ".tsv", ".gz", ".parquet", ".xlsx")
_HEADER = re.compile(r"[,;\t|].*[^\W\d_]\d?\"?$")  # several cells, the last of them a word


def read_annotations(
    path: str | os.PathLike[str],
    *,
    images: str | os.PathLike[str] | None = None,
    label: str | None = None,
) -> list[Scene]:
    """Read an OpenCV info list, COCO JSON, Pascal VOC, YOLO labels, a table or a list of corners.

    `images` is the folder of the pictures, if they are not found. `label` chooses one class
    among several; images with only other classes become scenes without boxes.
    """
    path, folder = Path(path), Path(images) if images else None
    if not path.exists():
        raise ValueError(f"{path} does not exist; check the name and the folder.")
    if folder and not folder.is_dir():
        raise ValueError(f"{folder} is not a folder; give --images the folder of the pictures.")
    marks = _folder_marks(path, folder) if path.is_dir() else _file_marks(path, folder)
    return scenes_of(marks, path, None if label is None else str(label))


def _file_marks(path: Path, images: Path | None) -> Iterable[Mark]:
    suffix = path.suffix.lower()
    if suffix == ".json":
        return read_coco(path, images)
    if suffix == ".xml":
        return read_voc(path, images)
    if suffix in _TABLE_SUFFIXES or any(_HEADER.search(line) for _, line in read_lines(path)[:1]):
        from .table import read_table

        return read_table(path, images)
    return read_box_list(path, images)


def _folder_marks(folder: Path, images: Path | None) -> list[Mark]:
    marks = [mark for file in files_in(folder, {".xml"}) for mark in read_voc(file, images)]
    if marks := marks or list(read_yolo(folder, images)):
        return marks
    raise ValueError(
        f"{folder} holds no Pascal VOC or YOLO files; if the boxes are in one JSON, CSV or list "
        "file, give that file."
    )
