"""Whole images and their classes: from lists and arrays, or from a folder of class folders."""

import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..._engine.arrays import require
from ..._text import counted
from ..._warnings import warn
from .planes import is_path

_SPLITS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}


def image_list(images: Any) -> Sequence[Any]:
    """One image, a list or a stack of them, or the files in a folder at any depth."""
    if is_path(images) and Path(images).is_dir():
        return _files_in(Path(images))
    if isinstance(images, np.ndarray) and images.dtype.kind not in "OU":
        is_stack = images.ndim > 3 or (images.ndim == 3 and images.shape[2] > 4)
        return images if is_stack else [images]  # type: ignore[return-value]
    return list(images) if np.iterable(images) and not is_path(images) else [images]


def labelled_images(
    images: Any, labels: Any, split: str | None, usual_splits: Sequence[str]
) -> tuple[Sequence[Any], Any]:
    """Without `labels`, an image's label is the name of its folder in `images`.

    If that holds splits, they are `split`, or else the first of the usual ones that is there.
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
    paths, names = [], []
    for folder in _chosen_splits(Path(images), split, usual_splits):
        files = _files_in(folder)
        loose = [path for path in files if path.parent == folder]
        if len(loose) == len(files):
            raise ValueError(f"{folder} has no class folders; put each class's images in a folder.")
        if loose:
            warn(f"Left out {len(loose):,} image(s) outside the class folders, such as {loose[0]}.")
        own = [path for path in files if path.parent != folder]
        homes = [path.relative_to(folder).parts[0] for path in own]
        inner = {one.name for one in folder.glob("[!._]*/") if one.is_dir()}
        if empty := sorted(inner - set(homes)):
            warn(f"Left out {len(empty):,} folder(s) without images, such as {folder / empty[0]}.")
        paths += own
        names += [_label(home) for home in homes]
    return paths, names


def _chosen_splits(folder: Path, split: str | None, usual: Sequence[str]) -> list[Path]:
    require(
        split in (None, "all", *_SPLITS), f"split= takes train, val, test or all, not {split!r}."
    )
    found = {
        name: inner
        for inner in sorted(folder.iterdir())
        for name, spellings in _SPLITS.items()
        if inner.name.lower() in spellings and inner.is_dir()
    }
    # Among vehicles, "train" is a class: it holds images, and has other classes beside it.
    others = [one for one in folder.glob("[!._]*/") if one.is_dir() and one not in found.values()]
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
