"""Detecting the format of a file or a folder of annotations, and finding its splits."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path

from ..._warnings import warn
from ..filesystem import files_in
from .base import (
    IMAGE_FOLDERS,
    Annotation,
    parallel_path,
    read_json,
    read_lines,
    read_xml,
    subfolder,
)
from .formats import yolo
from .formats.coco import is_coco, read_coco
from .formats.cvat import read_cvat
from .formats.labelme import is_labelme, read_labelme
from .formats.lists import read_box_list
from .formats.voc import files_of_image_set, lists_xml_files, read_voc, root_of_image_set
from .splits import (
    Split,
    Splits,
    are_splits,
    by_split,
    grouped_by_split,
    is_trainval,
    split_named,
    splits_of,
    warn_of_unassigned,
)

_IMAGE_SETS = ("train", "val", "valid", "validation", "test", "trainval")
_TABLE_SUFFIXES = (".csv", ".tsv", ".gz", ".parquet", ".xlsx", ".xls", ".ods")
_TABLES = set(_TABLE_SUFFIXES) - {".gz"}  # in a folder, train.tar.gz is likelier than a table
_XML_READERS = {"annotation": read_voc, "annotations": read_cvat}
_HEADER = re.compile(r"[,;\t|].*[^\W\d_]\d?\"?$")  # several cells, the last of them a word


def splits_in(path: Path, images: Path | None) -> Splits:
    """Empty for a folder, or a list of images, without boxes."""
    if path.is_dir():
        return _of_folder(path, images)
    suffix = path.suffix.lower()
    if suffix in yolo.YAML_SUFFIXES:
        dataset = yolo.read_data_yaml(path)
        if not dataset.splits:
            raise ValueError(f"{path} has no train, val or test; give the folder of the labels.")
        return yolo.splits_of_yaml(dataset, images)
    if suffix == ".txt" and (root_of_image_set(path) or _is_loose_image_set(path)):
        name = path.stem.rpartition("_")[2]  # train_val.txt lists the class "train" in val
        read = partial(_read_image_sets, [path], images)
        return {split_named(name) or path.stem: Split(str(path), read)}
    if suffix not in (".json", ".xml", *_TABLE_SUFFIXES) and yolo.lists_images(path):
        anns = list(yolo.read_yolo_list(path, images))
        return {split_named(path.stem): Split(str(path), anns.copy)} if anns else {}
    return splits_of(_read_file(path, images), path)


def _of_folder(folder: Path, images: Path | None) -> Splits:
    entries = [entry for entry in folder.glob("[!.]*") if entry.name != "__MACOSX"]
    if len(entries) == 1 and not images and _describes_splits(entries[0]):  # as after unzipping
        return _of_folder(entries[0], None)
    files = files_in(folder, {".xml", ".json", ".txt", *_TABLES})
    xml_files = _with_suffix(files, ".xml")
    has_xml = _has_boxes(xml_files)
    if not images and (not has_xml or yolo.has_labels(_with_suffix(files, ".txt"))):
        described = [dataset for dataset in yolo.data_yamls_in(folder) if dataset.splits]
        if len(described) > 1:
            raise ValueError(
                f"{described[0].path} and {described[1].path} both describe a data set; give one "
                "of those files."
            )
        if described:
            return yolo.splits_of_yaml(described[0])
    if has_xml:
        return _of_xml_files(folder, files, images)
    may_be_yolo = _with_suffix(files, ".txt") or parallel_path(folder, IMAGE_FOLDERS, "labels")
    if (may_be_yolo or images) and (splits := yolo.splits_of_folder(folder, images)):
        return splits
    if _has_boxes(json_files := _with_suffix(files, ".json")):
        return _of_files(json_files, folder, images)
    # A table of no split may hold a detector's results, so it is read only when it is asked for.
    if groups := _grouped(_with_suffix(files, *_TABLES), folder):
        return _splits_of_groups(groups, folder, images)
    beside = parallel_path(folder, IMAGE_FOLDERS, "Annotations")
    return _of_folder(beside, images) if beside and beside.is_dir() else {}


def _describes_splits(folder: Path) -> bool:
    return folder.is_dir() and bool(
        any(dataset.splits for dataset in yolo.data_yamls_in(folder)) or yolo.split_lists(folder)
    )


def _of_xml_files(folder: Path, files: list[Path], images: Path | None) -> Splits:
    """By the lists in `ImageSets/Main`; or else by names; or else by lists that lie elsewhere."""
    xml_files, texts = _with_suffix(files, ".xml"), _with_suffix(files, ".txt")
    if folder.absolute().name.lower() == "annotations":
        above = folder.absolute().parent
        beside = subfolder(above, "ImageSets")
        texts += [*(files_in(beside, {".txt"}) if beside else []), *sorted(above.glob("*.txt"))]
    groups = _grouped(xml_files, folder)
    if lists := [*filter(_is_main_image_set, texts)]:
        splits = _of_image_sets(lists, images)
        # VOCtest/ may have no lists, beside a VOCtrainval/ that has.
        unlisted = {name: own for name, own in groups.items() if name not in (None, *splits)}
        return {**splits, **_splits_of_groups(unlisted, folder, images)}
    if groups:
        return _splits_of_groups(groups, folder, images)
    stems = {file.stem for file in xml_files}  # train_001.txt has that image's YOLO labels
    lists = [file for file in texts if file.stem not in stems and _is_loose_image_set(file)]
    if are_splits(splits := _of_image_sets(lists, images)):
        return splits
    for name in splits.keys() - {"train"}:
        warn(f"{splits[name].place} is the only list of a split, so it is not used; add train.txt.")
    return splits_of(_read_files(xml_files, folder, images), folder)


def _is_main_image_set(file: Path) -> bool:
    is_main = file.parent.name.lower() in ("main", "imagesets") and root_of_image_set(file)
    return bool(is_main) and file.stem.lower() in _IMAGE_SETS


def _is_loose_image_set(file: Path) -> bool:
    is_named = split_named(file.stem) or is_trainval(file.stem)
    return bool(is_named) and lists_xml_files(file)


def _of_image_sets(files: list[Path], images: Path | None) -> Splits:
    lists: dict[str | None, list[Path]] = {}
    for file in files:
        lists.setdefault(split_named(file.stem), []).append(file)
    splits: dict[str | None, Split] = {
        name: Split(str(paths[0]), partial(_read_image_sets, paths, images))
        for name, paths in lists.items()
        if name
    }
    if None in lists and "train" not in lists:  # trainval
        read = partial(_read_image_sets, lists[None], images, lists.get("val", []))
        splits["train"] = Split(str(lists[None][0]), read)
    return splits


def _read_image_sets(
    lists: list[Path], images: Path | None, excepted: Iterable[Path] = ()
) -> Iterator[Annotation]:
    others = {file for one in excepted for file in files_of_image_set(one)}
    files = [file for one in lists for file in files_of_image_set(one) if file not in others]
    return _read_files([*dict.fromkeys(files)], None, images)


def _of_files(files: list[Path], folder: Path, images: Path | None) -> Splits:
    if groups := _grouped(files, folder):
        return _splits_of_groups(groups, folder, images)
    return splits_of(_read_files(files, folder, images), folder)


def _grouped(files: list[Path], folder: Path) -> dict[str | None, list[Path]]:
    """By the names of their folders, or else by their own. Empty if neither tell splits."""
    if are_splits(groups := by_split(files, folder)):
        return groups
    if split_named(folder.absolute().name):  # its files may be named for an earlier division
        return {}
    groups = grouped_by_split(files, lambda file: [file.stem])
    return groups if are_splits(groups) and not _holding_boxes(groups.get(None, [])) else {}


def _splits_of_groups(
    groups: dict[str | None, list[Path]], folder: Path, images: Path | None
) -> Splits:
    warn_of_unassigned(_holding_boxes(groups.pop(None, [])))
    return {
        name: Split(str(files[0]), partial(_read_files, files, folder, images))
        for name, files in groups.items()
    }


def _read_files(
    files: list[Path], folder: Path | None, images: Path | None
) -> Iterator[Annotation]:
    """`images` may have the subfolders that `folder` has."""
    describers: dict[Path, Path] = {}
    real_path = cache(lambda image: image.parent.resolve() / image.name)
    for file in files:
        own = images / file.parent.relative_to(folder) if images and folder else None
        for ann in _read_if_boxes(file, own if own and own.is_dir() else images) or ():
            if (other := describers.setdefault(real_path(ann.image), file)) != file:
                raise ValueError(
                    f"{other} and {file} both describe {ann.image}; give one of those files, or "
                    "a folder without the other."
                )
            yield ann


def _has_boxes(files: list[Path]) -> bool:
    smallest_first = sorted(files, key=lambda file: file.stat().st_size)
    return any(_read_if_boxes(file, None) is not None for file in smallest_first)


def _holding_boxes(files: list[Path]) -> list[Path]:
    """Tables are left out, since only reading one tells whether it has boxes."""
    files = _with_suffix(files, ".xml", ".json")
    return [file for file in files if _read_if_boxes(file, None) is not None]


def _with_suffix(files: list[Path], *suffixes: str) -> list[Path]:
    return [file for file in files if file.suffix.lower() in suffixes]


def _read_file(path: Path, images: Path | None) -> Iterable[Annotation]:
    suffix = path.suffix.lower()
    if (anns := _read_if_boxes(path, images)) is not None:
        return anns
    if suffix == ".json":
        return read_coco(read_json(path), path, images)  # which says what it lacks
    if suffix == ".xml":
        raise ValueError(f"{path} is not Pascal VOC or CVAT XML; export the boxes as one of them.")
    if any(_HEADER.search(line) for _, line in read_lines(path)[:1]):
        return _read_table(path, images)
    return read_box_list(path, images)


def _read_if_boxes(path: Path, images: Path | None) -> Iterable[Annotation] | None:
    """None unless it is a table, or XML or JSON with boxes: a cascade may lie among them."""
    suffix = path.suffix.lower()
    if suffix == ".xml" and (root := read_xml(path)).tag in _XML_READERS:
        return _XML_READERS[root.tag](root, path, images)
    if suffix == ".json":
        if is_labelme(content := read_json(path)):
            return read_labelme(content, path, images)
        return read_coco(content, path, images) if is_coco(content) else None
    return _read_table(path, images) if suffix in _TABLE_SUFFIXES else None


def _read_table(path: Path, images: Path | None) -> Iterable[Annotation]:
    from .formats.table import read_table

    return read_table(path, images)
