"""What the readers of all formats share: the `Annotation` record, reading, and finding images."""

import json
import unicodedata
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from math import isfinite, nan
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple
from xml.etree import ElementTree

from ..._text import quoted, shorten
from ..filesystem import decode
from ..images.pictures import IMAGE_SUFFIXES

IMAGE_FOLDERS = ("images", "JPEGImages")
MAX_FOLDERS = 30  # that are kept of a path from another computer
_SUFFIXES = sorted(IMAGE_SUFFIXES) + sorted(map(str.upper, IMAGE_SUFFIXES))


class Annotation(NamedTuple):
    """One box, as its file states it. Without a box it lists the image, or is a point or line."""

    image: Path
    place: str  # for messages: the file, and the line or entry
    box: Sequence[float] | None = None
    label: str | None = None  # an ignored box without one is ignored in every class
    is_ignored: bool = False
    stated_size: tuple[float, float] = (0, 0)  # of the image that it was drawn on; 0 if unknown
    class_number: str | None = None  # YOLO's
    class_column: str | None = None  # a table's, if its header does not say that it is one
    split: str = ""  # as the file spells it


def bounding_box(xs: Sequence[float], ys: Sequence[float]) -> list[float]:
    """Of a polygon's points, as x, y, width and height."""
    if not (xs and ys and all(map(isfinite, (*xs, *ys)))):
        return [nan] * 4
    return [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]


def merge_parts(shapes: Iterable[tuple[Annotation, Hashable]]) -> Iterator[Annotation]:
    """Shapes of one class and group are the visible parts of one object. None is no group."""
    groups: dict[Hashable, list[Annotation]] = {}
    for number, (ann, group) in enumerate(shapes):
        groups.setdefault(number if group is None else (ann.label, group), []).append(ann)
    for first, *others in groups.values():
        if others:
            boxes = [ann.box for ann in (first, *others) if ann.box]
            xs, ys = (
                [edge for box in boxes for edge in (box[axis], box[axis] + box[axis + 2])]
                for axis in (0, 1)
            )
            first = first._replace(box=bounding_box(xs, ys))
        yield first


def read_text(path: Path) -> str:
    try:
        text = decode(path.read_bytes())
    except FileNotFoundError:
        raise ValueError(f"{path} does not exist; check the name and the folder.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise ValueError(f"{path} is not text; if it is a list, save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: Path) -> list[tuple[str, str]]:
    """The lines that are neither blank nor comments, each after its place for messages."""
    lines = enumerate(map(str.strip, read_text(path).split("\n")), 1)
    return [(f"{path}, line {n}", line) for n, line in lines if line and not line.startswith("#")]


def read_json(path: Path) -> Any:
    text = read_text(path)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON ({error}); export it again.") from None


def read_xml(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise ValueError(f"{path} is not valid XML ({error!s:.200}); export it again.") from None


def numbers(values: Any, count: int, place: str) -> list[float]:
    """Those of a list in a JSON file."""
    try:
        if isinstance(values, list) and len(values) == count:
            return [float(value) for value in values]
    except (ValueError, TypeError, OverflowError):
        pass
    raise ValueError(
        f"{place}: expected {count} numbers, not {shorten(str(values), 80)}; correct them."
    )


def is_image_name(name: str) -> bool:
    return Path(name.strip('"')).suffix.lower() in IMAGE_SUFFIXES


def subfolder(parent: Path, *names: str) -> Path | None:
    """The first that exists, be it written in capitals, in small letters or capitalised."""
    spellings = (
        one for name in names for one in (name, name.capitalize(), name.upper(), name.lower())
    )
    return next((parent / one for one in spellings if (parent / one).is_dir()), None)


def parallel_path(path: Path, old: Collection[str], *new: str) -> Path | None:
    """The same place in a parallel tree: `set/labels/val` for `set/images/val`."""
    path, names = path.absolute(), {name.lower() for name in old}
    for folder in (path, *path.parents):
        if folder.name.lower() in names:
            other = subfolder(folder.parent, *new)
            return other / path.relative_to(folder) if other else None
    return None


def image_folders(*parents: Path) -> list[Path]:
    """The usual folders of images within these."""
    found = (subfolder(parent, name) for parent in parents for name in IMAGE_FOLDERS)
    return [folder for folder in found if folder]


class ImageFinder:
    """Looks in `images` if that is given, and else in the usual folders and the working one."""

    def __init__(self, images: Path | None, usual: Sequence[Path], is_moved: bool = False) -> None:
        self._folders = [images] if images else [*usual, Path()]
        self._is_moved = is_moved or images is not None
        self._found: dict[str, Path] = {}
        self._claims: dict[Path, tuple[str, int]] = {}  # the first name, and its parts dropped

    def find(self, name: str, place: str) -> Path:
        name = name.strip().strip('"').replace("\\", "/")
        if name not in self._found:
            self._found[name] = self._search(name, place)
        return self._found[name]

    def _search(self, name: str, place: str) -> Path:
        parts, is_absolute = Path(name).parts, bool(PureWindowsPath(name).root)
        # Leading folders may be those of another computer, or of the images before a move.
        later = range(1, len(parts))[-MAX_FOLDERS:] if is_absolute or self._is_moved else ()
        suffixes = [""] if is_image_name(name) or not parts else ["", *_SUFFIXES]
        for start in (0, *later):
            for folder in self._folders:
                if not (path := _first_file(folder.joinpath(*parts[start:]), suffixes)):
                    continue
                path = path.resolve() if ".." in path.parts else path
                other, dropped = self._claims.setdefault(path, (name, start))
                if (start or dropped) and Path(other) != Path(name):
                    raise ValueError(
                        f"{place}: {quoted(name, 300)} and {quoted(other, 300)} both lead to "
                        f"{path}; give image_folder= the folder above theirs."
                    )
                return path
        raise ValueError(
            f"{place}: the image {quoted(name, 300)} is not in {self._folders[0].absolute()}; "
            "correct the name, or say where the images are."
        )


def image_of(path: Path, stated: str, images: Path | None) -> Path:
    """For a file about one image. Its namesake comes first: renaming leaves the old name inside."""
    here, named = path.parent, Path(stated.strip().replace("\\", "/"))
    parallel = parallel_path(here, ("annotations", "labels"), *IMAGE_FOLDERS)
    usual = [here, *filter(None, [parallel]), *image_folders(here / ".."), here / ".."]
    suffixes = [named.suffix, *_SUFFIXES] if is_image_name(named.name) else _SUFFIXES
    for folder in [images] if images else [here / named.parent, *usual]:
        if found := _first_file(folder / path.stem, suffixes):
            return found.resolve() if ".." in found.parts else found
    return ImageFinder(images, usual).find(stated or path.stem, str(path))


def exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:  # a name that is too long, for one
        return False


def _first_file(start: Path, suffixes: Iterable[str]) -> Path | None:
    # macOS writes an accent apart from its letter, in a file's name or in the text that names it.
    normal = (unicodedata.normalize(form, start.name) for form in ("NFC", "NFD"))
    forms = dict.fromkeys([start.name, *normal])
    paths = (start.parent / f"{name}{suffix}" for name in forms for suffix in suffixes)
    return next((path for path in paths if exists(path) and path.is_file()), None)
