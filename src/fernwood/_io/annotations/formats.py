"""Telling the format of one file of boxes."""

import re
from collections.abc import Iterable
from pathlib import Path

from .coco import is_coco, read_coco
from .cvat import read_cvat
from .files import read_json, read_lines, read_xml
from .labelme import is_labelme, read_labelme
from .lists import read_box_list
from .marks import Mark
from .voc import read_voc

TABLE_SUFFIXES = (".csv", ".tsv", ".gz", ".parquet", ".xlsx", ".xls", ".ods")
_XML_READERS = {"annotation": read_voc, "annotations": read_cvat}
_HEADER = re.compile(r"[,;\t|].*[^\W\d_]\d?\"?$")  # several cells, the last of them a word


def read_file(path: Path, images: Path | None) -> Iterable[Mark]:
    suffix = path.suffix.lower()
    if (marks := read_if_boxes(path, images)) is not None:
        return marks
    if suffix == ".json":
        return read_coco(read_json(path), path, images)  # which says what it lacks
    if suffix == ".xml":
        raise ValueError(f"{path} is not Pascal VOC or CVAT XML; export the boxes as one of them.")
    if any(_HEADER.search(line) for _, line in read_lines(path)[:1]):
        return _read_table(path, images)
    return read_box_list(path, images)


def read_if_boxes(path: Path, images: Path | None) -> Iterable[Mark] | None:
    """None unless it is a table, or XML or JSON with boxes: a cascade may lie among them."""
    suffix = path.suffix.lower()
    if suffix == ".xml" and (root := read_xml(path)).tag in _XML_READERS:
        return _XML_READERS[root.tag](root, path, images)
    if suffix == ".json":
        if is_labelme(content := read_json(path)):
            return read_labelme(content, path, images)
        return read_coco(content, path, images) if is_coco(content) else None
    return _read_table(path, images) if suffix in TABLE_SUFFIXES else None


def _read_table(path: Path, images: Path | None) -> Iterable[Mark]:
    from .table import read_table

    return read_table(path, images)
