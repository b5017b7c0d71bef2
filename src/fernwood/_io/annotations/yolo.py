"""YOLO data sets: which images are in each split, and which label file is each image's."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from ..._warnings import warn
from ..filesystem import files_in
from ..images.pictures import image_paths
from .data_yaml import DataYaml, data_yamls_in
from .files import (
    IMAGE_FOLDERS,
    ImageFinder,
    counterpart,
    exists,
    image_folders,
    is_image_name,
    read_lines,
    read_text,
)
from .marks import Mark
from .splits import Split, Splits, are_splits, by_split, grouped_by_split, warn_of_strays
from .yolo_labels import read_yolo_labels

_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_START_OF_A_LABEL = re.compile(r"\W*\d+(\.0*)?\s+[\d.]+\s")
_OF_BACKGROUNDS = re.compile(
    r"background|negative|empty|(?<![a-z])(bg|neg)(?![a-z])", re.IGNORECASE
)

Pairs = dict[Path, Path | None]  # each image's label file; one without any has no objects


def splits_of_yaml(about: DataYaml, root: Path | None = None) -> Splits:
    """`root` is the data set's folder, if that is not the file's."""
    places: dict[str | None, list[Path]] = {}
    for name, entry in about.splits:
        places.setdefault(name, []).append(about.locate(entry, root or about.path.parent))
    return {name: _split_at(paths, about) for name, paths in places.items()}


def splits_of_folder(folder: Path, images: Path | None) -> Splits:
    """`folder` holds the labels, the images, or both. Empty if there are no YOLO labels."""
    pictures, pairs = _pairs_in(folder, images)
    if not any(pairs.values()):
        return {}
    if (lists := split_lists(folder)) and not images:
        return {name: _split_at(paths, None) for name, paths in lists.items()}
    if not images:  # demos and a trainer's plots must not pass for splits either
        pairs = _without_unlabelled(pairs, lambda one: counterpart(one, IMAGE_FOLDERS, "labels"))
    groups = by_split(pairs, pictures)
    if not are_splits(groups):
        return {None: Split(str(folder), partial(_marks_of_folders, pairs, folder))}
    warn_of_strays(groups.pop(None, []))
    return {
        name: Split(
            str(paths[0].parent),
            partial(_marks_of_folders, {one: pairs[one] for one in paths}, folder),
        )
        for name, paths in groups.items()
    }


def split_lists(folder: Path) -> dict[str | None, list[Path]]:
    """Darknet's `train.txt` and `valid.txt`. Empty unless there are two splits."""
    groups = grouped_by_split(sorted(folder.glob("*.txt")), lambda path: [path.stem])
    lists = {name: [*filter(lists_images, paths)] for name, paths in groups.items() if name}
    found: dict[str | None, list[Path]] = {name: paths for name, paths in lists.items() if paths}
    return found if are_splits(found) else {}


def lists_images(path: Path) -> bool:
    lines = read_lines(path)
    return bool(lines) and all(is_image_name(line) for _, line in lines)


def read_yolo_list(path: Path, images: Path | None) -> Iterator[Mark]:
    """A list of images, such as Darknet's `train.txt`. It gives nothing if they have no labels."""
    pairs = _listed_pairs(path, images)
    return _marks(pairs, path.parent, None) if has_labels(pairs.values()) else iter(())


def has_labels(files: Iterable[Path | None]) -> bool:
    return any(file and _looks_like_labels(file) for file in files)


def _split_at(places: list[Path], about: DataYaml | None) -> Split:
    def read() -> Iterator[Mark]:
        there = list(filter(exists, places))
        if 0 < len(there) < len(places):
            absent = next(place for place in places if place not in there)
            raise ValueError(
                f"{about.path if about else there[0]} names {str(absent)[:300]!r}, which does not "
                "exist; correct or remove that path."
            )
        pairs: Pairs = {}
        for place in filter(Path.is_dir, there):
            pairs |= _pairs_in(place, None)[1]
        pairs = _without_unlabelled(pairs, _holds_backgrounds)
        for place in filter(Path.is_file, there):
            pairs |= _listed_pairs(place, None)
        return _marks(pairs, places[0].parent, about)

    return Split(" and ".join(map(str, places))[:300].replace("\n", " "), read)


def _listed_pairs(path: Path, images: Path | None) -> Pairs:
    # Darknet's names start at its own folder, above the data set's.
    usual = [path.parent, *image_folders(path.parent), path.parent / ".."]
    finder = ImageFinder(images, usual, is_moved=True)
    paths = [finder.find(line, place) for place, line in read_lines(path)]
    return {image: _label_file(image, image) for image in paths}


def _pairs_in(folder: Path, images: Path | None) -> tuple[Path, Pairs]:
    """And the folder of the pictures."""
    pictures = images or folder
    if not (paths := image_paths(pictures)) and not images:
        pictures = counterpart(folder, ["labels"], *IMAGE_FOLDERS) or folder
        paths = image_paths(pictures) if pictures.is_dir() else []
    pairs = {path: _label_file(path, folder / path.relative_to(pictures)) for path in paths}
    used = {file.absolute() for file in pairs.values() if file}
    for file in files_in(folder, {".txt"}):
        if file.absolute() not in used and _looks_like_labels(file):
            raise ValueError(
                f"{file} has no image of the same name in {pictures}; remove it, or give "
                "image_folder= the images' folder."
            )
    return pictures, pairs


def _label_file(image: Path, among_labels: Path) -> Path | None:
    places = filter(None, (among_labels, image, counterpart(image, IMAGE_FOLDERS, "labels")))
    files = (place.with_suffix(suffix) for place in places for suffix in (".txt", ".TXT"))
    return next(filter(Path.is_file, files), None)


def _marks_of_folders(pairs: Pairs, folder: Path) -> Iterator[Mark]:
    return _marks(_without_unlabelled(pairs, _holds_backgrounds), folder, None)


def _holds_backgrounds(folder: Path) -> bool:
    return bool(_OF_BACKGROUNDS.search(folder.name))


def _without_unlabelled(pairs: Pairs, is_kept: Callable[[Path], object]) -> Pairs:
    """A folder without any labels may show the object too, and must not pass for background."""
    if not (labelled := {image.parent for image, file in pairs.items() if file}):
        return pairs
    loose = {one for one in {image.parent for image in pairs} - labelled if not is_kept(one)}
    if left_out := [image for image in pairs if image.parent in loose]:
        warn(
            f"Left out {len(left_out):,} image(s) in folders without labels, such as "
            f"{left_out[0]}; an empty label file makes one count as background."
        )
    return {image: file for image, file in pairs.items() if image.parent not in loose}


def _looks_like_labels(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(200).replace(b"\0", b"").decode("ascii", "ignore")  # UTF-16 too
    return path.name not in _NAME_FILES and bool(_START_OF_A_LABEL.match(start))


def _marks(pairs: Pairs, folder: Path, about: DataYaml | None) -> Iterator[Mark]:
    if not (first := next(filter(None, pairs.values()), None)):
        return
    if about is None or not (about.names or about.has_keypoints):
        about = _description_near(first, folder)
    for image, label_file in pairs.items():
        yield Mark(image, str(image))
        if label_file:
            yield from read_yolo_labels(label_file, image, about)


def _description_near(label_file: Path, folder: Path) -> DataYaml:
    """The nearest `data.yaml`, or list of the classes' names."""
    for place in (*label_file.absolute().parents[:3], folder, folder.absolute().parent):
        if len(found := data_yamls_in(place)) == 1 and found[0].names:
            return found[0]
        for file in filter(Path.is_file, (place / name for name in _NAME_FILES)):
            names = enumerate(read_text(file).strip().split("\n"))
            return DataYaml(file, {str(number): name.strip() for number, name in names})
    return DataYaml(folder, {})
