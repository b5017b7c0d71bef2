"""Whole images and their classes: from lists and arrays, or from a folder of class folders."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..._engine.arrays import require
from ..._runtime.threads import run_all
from ..._text import counted
from ..._warnings import warn
from .planes import UnreadableFile, is_path, read_picture

_SPLITS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}
_MOST_NAMED, _MOST_WRAPPERS = 5, 3

Outcome = TypeVar("Outcome")


class FoundFiles(list[Path]):
    """The images in class folders. Nobody chose them one by one, so some may be broken."""


def image_list(images: Any) -> Sequence[Any]:
    """One image, a list or a stack of them, or the files in a folder at any depth."""
    if isinstance(images, FoundFiles):
        return images
    if is_path(images) and Path(images).is_dir():
        return _files_in(Path(images))
    if isinstance(images, np.ndarray) and images.dtype.kind not in "OU":
        is_stack = images.ndim > 3 or (images.ndim == 3 and images.shape[2] > 4)
        return images if is_stack else [images]  # type: ignore[return-value]
    return list(images) if np.iterable(images) and not is_path(images) else [images]


def labelled_images(
    images: Any,
    labels: Any,
    split: str | None,
    usual_splits: Sequence[str],
    classes: Iterable[Any] = (),
) -> tuple[Sequence[Any], Any]:
    """Without `labels`, an image's label is the name of its folder in `images`.

    If that holds splits, they are `split`, or else the first of the usual ones that is there.
    `classes` are those that a model knows.
    """
    if labels is not None:
        require(split is None, "split= chooses among folders; leave it out if you give labels.")
        images = image_list(images)
        is_list = hasattr(labels, "__len__") and not is_path(labels)
        require(is_list, "labels must be a list, with a class for each image.")
        if len(images) != (n_labels := len(labels)) or not n_labels:
            raise ValueError(
                f"Got {counted(len(images), 'image')} and {counted(n_labels, 'label')}; give a "
                "label for each, and an array as (images, height, width) or "
                "(images, height, width, 3)."
            )
        return images, labels
    require(is_path(images), "Give the images' labels, or a folder with a folder for each class.")
    if not Path(images).is_dir():
        raise ValueError(f"{images} is not a folder; give one with a folder for each class.")
    paths, names, known = FoundFiles(), [], set(map(str, classes))
    for chosen in _chosen_splits(_unwrapped(Path(images), known), split, usual_splits):
        files = _files_in(folder := _unwrapped(chosen, known))
        loose = [path for path in files if path.parent == folder]
        if len(loose) == len(files):
            raise ValueError(f"{folder} has no class folders; put each class's images in a folder.")
        if loose:
            warn(f"Left out {len(loose):,} image(s) outside the class folders, such as {loose[0]}.")
        own = [path for path in files if path.parent != folder]
        homes = [path.relative_to(folder).parts[0] for path in own]
        inner = {one.name for one in _folders_in(folder)}
        if empty := sorted(inner - set(homes)):
            warn(f"Left out {len(empty):,} folder(s) without images, such as {folder / empty[0]}.")
        paths += own
        names += [_label(home) for home in homes]
    return paths, names


def on_readable(
    work: Callable[..., Outcome], n_threads: int, images: Sequence[Any], *columns: Any
) -> Outcome:
    """`work(images, *columns)`. If found files cannot be read, it is done again without them."""
    try:
        return work(images, *columns)
    except UnreadableFile:
        if not isinstance(images, FoundFiles):
            raise
        refusals = run_all(_refusal, images, n_threads)
        if len(images) <= 2 * len(reasons := list(filter(None, refusals))):
            raise
    listed = "".join(f"\n{reason}" for reason in reasons[:_MOST_NAMED])
    warn(f"Left out {len(reasons):,} file(s) that cannot be read, such as:{listed}")
    rows = [row for row, refusal in enumerate(refusals) if not refusal]
    return work(*([column[row] for row in rows] for column in (images, *columns)))


def _refusal(path: Path) -> str:
    try:
        read_picture(path, (1, 1))
    except UnreadableFile as error:
        return str(error)
    return ""


def _folders_in(folder: Path) -> list[Path]:
    return sorted(one for one in folder.glob("[!._]*/") if one.is_dir())


def _unwrapped(folder: Path, classes: set[str]) -> Path:
    """Unpacking an archive often puts its folders in one more, which is no class."""
    inner = folder
    for _ in range(_MOST_WRAPPERS):
        found = [one for one in inner.glob("[!.]*/") if one.is_dir() and one.name != "__MACOSX"]
        if len(found) > 1:
            return inner
        if not found or _label(found[0].name) in classes:
            break
        if found[0].name != inner.name and _split_of(found[0].name.lower()):
            return inner
        inner = found[0]
    return folder


def _split_of(*words: str) -> str | None:
    names = [name for name, spellings in _SPLITS.items() if {*words} & {*spellings}]
    return names[0] if len(names) == 1 else None


def _splits_in(folder: Path) -> dict[str, Path]:
    """Names such as seg_train and "test set" count if nearly all folders are such splits."""
    inner = _folders_in(folder)
    words = {one: re.findall(r"[a-z]+", one.name.lower()) for one in inner}
    found = {name: one for one in inner if (name := _split_of(one.name.lower()))}
    worded = {name: one for one in inner if (name := _split_of(*words[one]))}
    is_split = "train" in worded and len(worded) >= max(len(inner) - 1, 2)
    return worded | found if is_split else found


def _chosen_splits(folder: Path, split: str | None, usual: Sequence[str]) -> list[Path]:
    require(
        split in (None, "all", *_SPLITS), f"split= takes train, val, test or all, not {split!r}."
    )
    found = _splits_in(folder)
    # Among vehicles, "train" is a class: it holds images, and has other classes beside it.
    others = [one for one in _folders_in(folder) if one not in found.values()]
    if not any(inner.is_dir() for one in found.values() for inner in one.glob("[!.]*")) or (
        len(found) == 1 and len(others) > 1
    ):
        require(split in (None, "all"), f"{folder} has no folder of class folders named {split}.")
        return [folder]
    if split == "all":
        return list(found.values())
    wanted = [split] if split else usual
    if not (chosen := [found[name] for name in wanted if name in found]):
        raise ValueError(
            f"{folder} has no {' or '.join(wanted)} split, but {' and '.join(found)}; "
            "choose with split=."
        )
    return chosen[:1]


def _files_in(folder: Path) -> list[Path]:
    from ..._io.images.pictures import image_paths

    paths = image_paths(folder)
    require(paths, f"{folder} holds no images of a kind that is read; check the folder.")
    return paths


def _label(name: str) -> str:
    """The same on every disk: macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))
