"""YOLO data sets: `data.yaml`, the images of each split, and each image's label file.

A line of a label file has a class, and a box or a polygon in fractions of the image's size.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ...._text import quoted, shorten
from ...._warnings import warn
from ...filesystem import files_in
from ...images.pictures import image_paths, image_size
from ..base import (
    IMAGE_FOLDERS,
    MAX_FOLDERS,
    Annotation,
    ImageFinder,
    bounding_box,
    exists,
    image_folders,
    is_image_name,
    parallel_path,
    read_lines,
    read_text,
)
from ..splits import (
    Split,
    Splits,
    are_splits,
    by_split,
    grouped_by_split,
    split_named,
    warn_of_unassigned,
)

YAML_SUFFIXES = (".yaml", ".yml")
_USUAL_STEMS = ("data", "dataset")
_EMPTY = ("", "~", "null", "Null", "NULL", "None")
_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_START_OF_A_LABEL = re.compile(r"\W*\d+(\.0*)?\s+[\d.]+\s")
_OF_BACKGROUNDS = re.compile(
    r"background|negative|empty|(?<![a-z])(bg|neg)(?![a-z])", re.IGNORECASE
)
_MAX_SHARE = 1.5  # a box may stick out of its image, but more than this is in pixels

Pairs = dict[Path, Path | None]  # each image's label file; one without any has no objects


class DataYaml(NamedTuple):
    path: Path
    names: dict[str, str]  # by class number
    has_keypoints: bool = False
    root: str = ""
    splits: tuple[tuple[str, str], ...] = ()  # a split's name, and a folder or list of its images

    def locate(self, entry: str, here: Path) -> Path:
        """Its paths are often those of another computer, or from a trainer's own folder."""
        own = Path(entry.replace("\\", "/"))
        root = Path() if own.drive or entry[1:2] == ":" else Path(self.root.replace("\\", "/"))
        whole = root / own
        # Roboflow writes ../train/images for the train/images beside the file.
        places = [here.joinpath(*whole.parts[1:])] if whole.parts[:1] == ("..",) else []
        places += [here / whole, here / ".." / whole, whole]
        # Leading folders are dropped, but never the one that tells the split.
        parts, n_root = whole.parts, len(whole.parts) - len(own.parts)
        telling = [at for at, part in enumerate(parts) if at >= n_root and split_named(part)]
        starts = range(1, telling[-1] + 1 if telling else len(parts))[-MAX_FOLDERS:]
        places += [here.joinpath(*parts[start:]) for start in starts]
        if not (found := next(filter(exists, places), None)):
            return places[0]
        if found.resolve() in here.resolve().parents:
            raise ValueError(
                f"{self.path}: {quoted(entry, 300)} leads above the data set, to "
                f"{found.resolve()}; give the folder of that split's images."
            )
        return found.resolve() if ".." in found.parts else found


def read_data_yaml(path: Path) -> DataYaml:
    import yaml

    text = read_text(path)
    try:
        # This loader builds only text, lists and dicts: classes called `no` or `010` stay so.
        content = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        line = f", line {at.line + 1}" if (at := getattr(error, "problem_mark", None)) else ""
        cause = getattr(error, "problem", None) or "it cannot be parsed"
        raise ValueError(f"{path}{line} is not valid YAML ({cause:.200}); correct it.") from None
    content = content if isinstance(content, dict) else {}
    content = {key.lower(): value for key, value in content.items() if value not in _EMPTY}
    splits = tuple(
        (str(split_named(key)), entry)
        for key, value in content.items()
        if key in ("train", "val", "valid", "validation", "test")
        for entry in _texts(value, path, key)
    )
    root = "".join(_texts(content.get("path", []), path, "path")[:1])
    names = _names(content.get("names", []), path)
    return DataYaml(path, names, "kpt_shape" in content, root, splits)


def data_yamls_in(folder: Path) -> list[DataYaml]:
    """`data.yaml`; or else the YAML files that name classes, since others are settings."""
    paths = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in YAML_SUFFIXES)
    if usual := [path for path in paths if path.stem.lower() in _USUAL_STEMS]:
        return [read_data_yaml(usual[0])]
    return [read_data_yaml(path) for path in paths if b"\nnames" in b"\n" + path.read_bytes()]


def _names(names: Any, path: Path) -> dict[str, str]:
    numbers = list(names) if isinstance(names, dict) else list(map(str, range(len(names))))
    if isinstance(names, str) or not all(number.isdecimal() for number in numbers):
        raise ValueError(f"{path}: names must list the classes, as in 'names: [cat, dog]'.")
    texts = _texts(list(names.values()) if isinstance(names, dict) else names, path, "names")
    return {number.lstrip("0") or "0": text for number, text in zip(numbers, texts, strict=True)}


def _texts(value: Any, path: Path, key: str) -> list[str]:
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(one, str) for one in values):
        raise ValueError(f"{path}: {key} must be text, or a list of texts; correct it.")
    return [one.strip() for one in values]


def splits_of_yaml(dataset: DataYaml, root: Path | None = None) -> Splits:
    """`root` is the data set's folder, if that is not the file's."""
    places: dict[str | None, list[Path]] = {}
    for name, entry in dataset.splits:
        places.setdefault(name, []).append(dataset.locate(entry, root or dataset.path.parent))
    return {name: _split_at(paths, dataset) for name, paths in places.items()}


def splits_of_folder(folder: Path, images: Path | None) -> Splits:
    """`folder` holds the labels, the images, or both. Empty if there are no YOLO labels."""
    pictures, pairs = _pairs_in(folder, images)
    if not any(pairs.values()):
        return {}
    if (lists := split_lists(folder)) and not images:
        return {name: _split_at(paths, None) for name, paths in lists.items()}
    if not images:  # demos and a trainer's plots must not pass for splits either
        pairs = _without_unlabelled(pairs, lambda one: parallel_path(one, IMAGE_FOLDERS, "labels"))

    def split_of(paths: Iterable[Path], place: Path) -> Split:
        def read() -> Iterator[Annotation]:
            own = _without_unlabelled({one: pairs[one] for one in paths}, _holds_backgrounds)
            return _annotations(own, folder, None)

        return Split(str(place), read)

    groups = by_split(pairs, pictures)
    if not are_splits(groups):
        return {None: split_of(pairs, folder)}
    warn_of_unassigned(groups.pop(None, []))
    return {name: split_of(paths, paths[0].parent) for name, paths in groups.items()}


def split_lists(folder: Path) -> dict[str | None, list[Path]]:
    """Darknet's `train.txt` and `valid.txt`. Empty unless there are two splits."""
    groups = grouped_by_split(sorted(folder.glob("*.txt")), lambda path: [path.stem])
    lists = {name: [*filter(lists_images, paths)] for name, paths in groups.items() if name}
    found: dict[str | None, list[Path]] = {name: paths for name, paths in lists.items() if paths}
    return found if are_splits(found) else {}


def lists_images(path: Path) -> bool:
    lines = read_lines(path)
    return bool(lines) and all(is_image_name(line) for _, line in lines)


def read_yolo_list(path: Path, images: Path | None) -> Iterator[Annotation]:
    """A list of images, such as Darknet's `train.txt`. It gives nothing if they have no labels."""
    pairs = _listed_pairs(path, images)
    return _annotations(pairs, path.parent, None) if has_labels(pairs.values()) else iter(())


def has_labels(files: Iterable[Path | None]) -> bool:
    return any(file and _looks_like_labels(file) for file in files)


def _split_at(places: list[Path], dataset: DataYaml | None) -> Split:
    def read() -> Iterator[Annotation]:
        there = list(filter(exists, places))
        if 0 < len(there) < len(places):
            absent = next(place for place in places if place not in there)
            raise ValueError(
                f"{dataset.path if dataset else there[0]} names {quoted(absent, 300)}, which "
                "does not exist; correct or remove that path."
            )
        pairs: Pairs = {}
        for place in filter(Path.is_dir, there):
            pairs |= _pairs_in(place, None)[1]
        pairs = _without_unlabelled(pairs, _holds_backgrounds)
        for place in filter(Path.is_file, there):
            pairs |= _listed_pairs(place, None)
        return _annotations(pairs, places[0].parent, dataset)

    return Split(shorten(" and ".join(map(str, places)), 300).replace("\n", " "), read)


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
        pictures = parallel_path(folder, ["labels"], *IMAGE_FOLDERS) or folder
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
    places = filter(None, (among_labels, image, parallel_path(image, IMAGE_FOLDERS, "labels")))
    files = (place.with_suffix(suffix) for place in places for suffix in (".txt", ".TXT"))
    return next(filter(Path.is_file, files), None)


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


def _annotations(pairs: Pairs, folder: Path, dataset: DataYaml | None) -> Iterator[Annotation]:
    if not (first := next(filter(None, pairs.values()), None)):
        return
    if dataset is None or not (dataset.names or dataset.has_keypoints):
        dataset = _description_near(first, folder)
    for image, label_file in pairs.items():
        yield Annotation(image, str(image))
        if label_file:
            yield from _read_labels(label_file, image, dataset)


def _description_near(label_file: Path, folder: Path) -> DataYaml:
    """The nearest `data.yaml`, or list of the classes' names."""
    for place in (*label_file.absolute().parents[:3], folder, folder.absolute().parent):
        if len(found := data_yamls_in(place)) == 1 and found[0].names:
            return found[0]
        for file in filter(Path.is_file, (place / name for name in _NAME_FILES)):
            names = enumerate(read_text(file).strip().split("\n"))
            return DataYaml(file, {str(number): name.strip() for number, name in names})
    return DataYaml(folder, {})


def _read_labels(path: Path, image: Path, dataset: DataYaml) -> Iterator[Annotation]:
    rows = [(place, *_row(line, place)) for place, line in read_lines(path)]
    size = image_size(image) if rows else (0, 0)
    is_tracked = any(len(row) == 6 and row[5] > 1 and row[5].is_integer() for _, _, row in rows)
    for place, number, values in rows:
        if len(values) == 6 and values[5] == 1 and not (is_tracked or dataset.has_keypoints):
            raise ValueError(
                f"{place} may be a triangle, or a box with a confidence and a track number; repeat "
                "the triangle's first point, or remove the track number."
            )
        is_box = len(values) < 6 or (len(values) == 6 and is_tracked)
        if is_box or dataset.has_keypoints or _has_keypoints(values):
            x, y, width, height = shares = values[:4]
            box = [x - width / 2, y - height / 2, width, height]
        else:
            shares = values[: len(values) // 2 * 2]  # an odd one is a confidence
            box = bounding_box(shares[::2], shares[1::2])
        if max(shares) > _MAX_SHARE:
            raise ValueError(f"{place}: the box is in pixels; divide it by the image's size.")
        box = [value * side for value, side in zip(box, size * 2, strict=True)]
        yield Annotation(image, place, box, dataset.names.get(number, number), class_number=number)


def _row(line: str, place: str) -> tuple[str, list[float]]:
    try:
        number, *values = map(float, line.split())
        if number >= 0 and number.is_integer() and len(values) >= 4:
            return str(int(number)), values
    except ValueError:
        pass
    raise ValueError(
        f"{place}: expected 'class x_centre y_centre width height', or a class and a polygon, as "
        "numbers parted by spaces; correct the line."
    )


def _has_keypoints(values: list[float]) -> bool:
    """After a box they are x, y and a visibility of 0, 1 or 2, which a polygon cannot mimic."""
    flags = set(values[6::3])
    if len(values) % 3 != 1 or not flags <= {0, 1, 2}:
        return False
    return 2 in flags or len(values) % 2 == 1 or not any(values[4:])
