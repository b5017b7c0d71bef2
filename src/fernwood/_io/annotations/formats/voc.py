"""Pascal VOC: one XML file an image, and `ImageSets` that list the images of each split."""

import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

from ...._text import quoted
from ..base import Annotation, bounding_box, exists, image_of, is_image_name, read_lines, subfolder

_LINES_TRIED = 20


def read_voc(root: Element, path: Path, images: Path | None) -> Iterator[Annotation]:
    """The XML of MIT's LabelMe is much like it, with polygons in place of boxes."""
    image, place = image_of(path, root.findtext("filename", ""), images), str(path)
    width, height = (
        _number(root, f"size/{side}", place, root.findtext(f"imagesize/{other}") or "0")
        for side, other in (("width", "ncols"), ("height", "nrows"))
    )
    yield Annotation(image, place)
    for number, one in enumerate(root.findall("object"), 1):
        if not _is_set(one, "deleted"):
            place, label = f"{path}, object {number}", one.findtext("name", "").strip()
            is_difficult = _is_set(one, "difficult")
            yield Annotation(image, place, _box(one, place), label, is_difficult, (width, height))


def root_of_image_set(path: Path) -> Path | None:
    """The data set's folder, if this is a list in its `ImageSets`."""
    folders = (one for one in path.absolute().parents[:2] if one.name.lower() == "imagesets")
    return next((one.parent for one in folders), None)


def lists_xml_files(path: Path) -> bool:
    """Whether a list outside `ImageSets` is one of them all the same."""
    folder = _xml_folder(path)
    return any(exists(_xml_file(folder, line)) for _, line in read_lines(path)[:_LINES_TRIED])


def files_of_image_set(path: Path) -> list[Path]:
    """The XML files that it lists. None are there for a test set whose labels are withheld."""
    folder = _xml_folder(path)
    files = {_xml_file(folder, line): place for place, line in read_lines(path)}
    missing = [file for file in files if not exists(file)]
    if 0 < len(missing) < len(files):
        raise ValueError(
            f"{files[missing[0]]}: {quoted(missing[0].name, 200)} is not in {folder}; add that "
            "file, or remove the line."
        )
    return [] if missing else list(files)


def _xml_folder(path: Path) -> Path:
    root = root_of_image_set(path)
    roots = [root] if root else [path.parent, path.absolute().parent.parent]  # splits/train.txt
    usual = filter(None, (subfolder(one, "Annotations") for one in roots))
    others = (file.parent for file in roots[0].glob("[!.]*/*.xml"))
    return next(usual, None) or next(others, roots[0])


def _xml_file(folder: Path, line: str) -> Path:
    """A class's list has -1, 0 or 1 after each name, for whether the image shows that class."""
    names = [line, re.sub(r"\s+(-1|0|1)$", "", line[:1000])]
    is_path = is_image_name(line) or line.lower().endswith(".xml")  # or an image's, then that
    names += [PureWindowsPath(line).stem] if is_path else []
    files = [folder / f"{name}{suffix}" for suffix in (".xml", ".XML") for name in names]
    return next(filter(exists, files), files[0])


def _box(one: Element, place: str) -> list[float]:
    if one.find("bndbox") is None and (points := one.findall("polygon/pt")):
        xs, ys = ([_number(point, axis, place) for point in points] for axis in "xy")
        return bounding_box(xs, ys)
    left, top, right, bottom = (
        _number(one, f"bndbox/{edge}", place) for edge in ("xmin", "ymin", "xmax", "ymax")
    )
    return [left - 1, top - 1, right - left + 1, bottom - top + 1]  # VOC counts from 1


def _is_set(one: Element, flag: str) -> bool:
    return one.findtext(flag, "").strip().lower() in ("1", "true")


def _number(parent: Element, name: str, place: str, default: str = "") -> float:
    try:
        return float(parent.findtext(name) or default)
    except ValueError:
        raise ValueError(f"{place}: {name} is missing or not a number; correct it.") from None
