"""Which file of labels belongs to which image."""

import os
import re
import unicodedata
from collections.abc import Callable, Hashable
from itertools import takewhile
from pathlib import Path

from .pictures import image_paths
from .volumes import VOLUME_SUFFIXES

Names = dict[Path, str]  # of files within their folder, without suffixes
Words = tuple[str, ...]

# Words that tell an image from its labels, as in image_07.jpg and 07_mask.png.
_LABEL_WORDS = "labels?|lbl|masks?|seg(mentation)?|annotations?|instances?|gt|(ground.?)?truth"
_ROLES = re.compile(rf"(?i)(?<![a-z])(images?|img|raw|volume|vol|depth|{_LABEL_WORDS})(?![a-z])")
_OF_LABELS = re.compile(rf"(?i)(?<![a-z])({_LABEL_WORDS}|manual\d|gtfine)(?![a-z])")
_OF_IMAGES = re.compile(r"(?i)(images?|img|raw)(?![a-z])")
# There may be two, as in cell.ome.tif and cat.jpg.png.
_SUFFIXES = re.compile(rf"(?i)({'|'.join(map(re.escape, VOLUME_SUFFIXES | {'.ome'}))})(?![a-z0-9])")


def paired_files(
    images: str | os.PathLike[str], labels: str | os.PathLike[str]
) -> list[tuple[Path, Path]]:
    """Two files are a pair. In two folders, or one that holds both, files pair up by name."""
    images, labels = Path(images), Path(labels)
    for path in (images, labels):
        if not path.exists():
            raise ValueError(f"{path} does not exist; check the name and the folder.")
    if images.is_dir() != labels.is_dir():
        raise ValueError(
            f"Of {images} and {labels}, one is a folder; give two folders or two files."
        )
    if not images.is_dir():
        return [(images, labels)]
    own, masks = (image_paths(folder, VOLUME_SUFFIXES) for folder in (images, labels))
    if images.samefile(labels):
        masks = [path for path in masks if _OF_LABELS.search(str(path.relative_to(labels)))]
        if not masks and any(_OF_IMAGES.match(path.name) for path in own):
            masks = [path for path in own if not _OF_IMAGES.match(path.name)]
    if images.resolve().is_relative_to(labels.resolve()) and not images.samefile(labels):
        masks = _without(masks, own)
    own = _without(own, masks)
    if not own and not masks:
        raise ValueError(f"{images} holds no PNG, JPEG, TIFF or .npy files.")
    names, mask_names = _names(own, images), _names(masks, labels)
    pairs = _by_name(names, mask_names) or _by_beginning(names, mask_names)
    if len(pairs) < len(own) and (by_ending := _by_ending(names, mask_names)):
        return list(by_ending.items())
    for these, paired, lack in (
        (names, set(pairs), f"no labels in {labels}"),
        (mask_names, set(pairs.values()), f"no image in {images}"),
    ):
        if unpaired := [path for path in these if path not in paired]:
            _check_same_name(unpaired[0], names)
            _check_same_name(unpaired[0], mask_names)
            raise ValueError(
                f"{len(unpaired):,} file(s) have {lack}: {', '.join(map(str, unpaired[:5]))}"
                f"{' and more' * (len(unpaired) > 5)}. Give an image and its labels the same name."
            )
    return [(path, pairs[path]) for path in own]


def labels_among(names: dict[Path, Path]) -> list[Path]:
    """The files whose short names make them the labels of others."""
    bare = {path: _SUFFIXES.sub("", name.as_posix()) for path, name in names.items()}
    masks = {path: name for path, name in bare.items() if _OF_LABELS.search(name)}
    images = {path: name for path, name in bare.items() if path not in masks}
    known = set(map(_loosely, images.values()))
    return [path for path, name in masks.items() if _loosely(name) in known]


def _names(paths: list[Path], folder: Path) -> Names:
    return {path: _SUFFIXES.sub("", path.relative_to(folder).as_posix()) for path in paths}


def _words(name: str) -> Words:
    return tuple(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", name).lower()))


def _without_roles(name: str) -> str:
    """With the separators that are left within it, since a-1 and a1 may be two images."""
    return re.sub(r"^[\W_]+|[\W_]+$", "", _ROLES.sub("", name))


def _loosely(name: str) -> Words:
    words = " ".join(_words(_without_roles(name)))
    return tuple(word.lstrip("0") for word in re.findall(r"\d+|[^\W\d_]+", words))


def _grouped(names: Names, key: Callable[[str], Hashable]) -> dict[Hashable, list[Path]]:
    groups: dict[Hashable, list[Path]] = {}
    for path, name in names.items():
        groups.setdefault(key(name), []).append(path)
    return groups


def _by_name(images: Names, masks: Names) -> dict[Path, Path]:
    """The closest names first. Looser ones pair only where there is one file on each side."""
    images, masks, pairs = dict(images), dict(masks), {}
    for key in (str, _without_roles, _loosely):
        partners = _grouped(masks, key)
        for name, paths in _grouped(images, key).items():
            if len(paths) == len(partners.get(name, ())) == 1:
                pairs[paths[0]] = partners[name][0]
                del images[paths[0]], masks[partners[name][0]]
    return pairs


def _by_beginning(images: Names, masks: Names) -> dict[Path, Path]:
    """All images start with a word for images, and all labels with one other word: nuclei_07."""
    starts = {_loosely(name)[:1] for name in masks.values()}
    if len(starts) != 1 or not all(map(_OF_IMAGES.match, images.values())):
        return {}
    word = "".join(*starts)
    return _by_name(
        images,
        {
            path: name[len(word) :]
            for path, name in masks.items()
            if word.isalpha() and name.lower().startswith(word)
        },
    )


def _by_ending(images: Names, masks: Names) -> dict[Path, Path]:
    """All images end alike, and all their labels in another way: 21_training and 21_manual1.

    Empty unless every image has labels, and all labels have an image.
    """
    words = {path: _words(name) for path, name in images.items()}
    lasts = zip(*(own[:0:-1] for own in words.values()), strict=False)
    shared = [same[0] for same in takewhile(lambda same: len({*same}) == 1, lasts)]
    for n_dropped in range(len(shared) + 1):
        stems = {own[: len(own) - n_dropped]: path for path, own in words.items()}
        dropped = tuple(shared[:n_dropped][::-1])
        kinds = _endings_after(stems, masks)
        if any(len(pairs) < len(images) for pairs in kinds.values()):
            continue
        kinds = {key: pairs for key, pairs in kinds.items() if not _name_other_images(dropped, key)}
        # Cityscapes has colours and instances beside the classes.
        kinds = {key: pairs for key, pairs in kinds.items() if "labelids" in key} or kinds
        if len(kinds) > 1:
            first, second, *_ = (pairs[next(iter(images))] for pairs in kinds.values())
            raise ValueError(
                f"{first} and {second} are both labels of one image; keep one kind in a folder."
            )
        for pairs in kinds.values():
            return {path: pairs[path] for path in images}
    return {}


def _endings_after(stems: dict[Words, Path], masks: Names) -> dict[Words, dict[Path, Path]]:
    """For each ending, its pairs. Empty if a file has no stem, or shares its words with another."""
    endings: dict[Words, dict[Path, Path]] = {}
    for mask, name in masks.items():
        words = _words(name)
        size = next((size for size in range(len(words), 0, -1) if words[:size] in stems), 0)
        pairs = endings.setdefault(words[size:], {})
        if not size or pairs.setdefault(stems[words[:size]], mask) != mask:
            return {}
    return endings


def _name_other_images(first: Words, second: Words) -> bool:
    """Whether two endings differ by a number, as _day1 and _day2_mask do, and not by a role."""
    ours, theirs = (_loosely(" ".join(ending)) for ending in (first, second))
    letters = [[word for word in words if word.isalpha()] for words in (ours, theirs)]
    are_counted = all(any(map(str.isdigit, ending)) for ending in (first, second))
    return bool(ours and theirs) and ours != theirs and (are_counted or letters[0] == letters[1])


def _check_same_name(path: Path, names: Names) -> None:
    for other, name in names.items() if path in names else ():
        if other != path and _loosely(name) == _loosely(names[path]):
            raise ValueError(
                f"{path} has no partner of its own, and the same name to pair by as {other}; "
                "rename one, or add the file that is missing."
            )


def _without(paths: list[Path], others: list[Path]) -> list[Path]:
    taken = {path.resolve() for path in others}
    return [path for path in paths if path.resolve() not in taken]
