"""A data set's train, val and test splits: telling them by name, and choosing among them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from ..._warnings import warn
from .base import Annotation

_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "dev", "eval"], "val"),
    **dict.fromkeys(["test", "testing", "holdout"], "test"),
}
_WORD = re.compile(rf"(?<![a-z])({'|'.join(_WORDS)})(?:set)?(?![a-z])\d*", re.IGNORECASE | re.ASCII)
_TRAINVAL = re.compile(r"train[\W_]?val", re.IGNORECASE)
# Where a word starts in TrainImages, PPEtrain and voctest.
_JOINT = re.compile(
    "(?<=[a-z])(?=[A-Z])|(?:(?<=[A-Z]{2})|(?i:(?<=voc)|(?<=coco|yolo)))(?=[Tt]rain|[Tt]est|[Vv]al)"
)

_Item = TypeVar("_Item")


class Split(NamedTuple):
    """It is read only if it is used. One that is absent, or has no labels, gives no annotations."""

    place: str  # for messages
    read: Callable[[], Iterable[Annotation]]


Splits = Mapping[str | None, Split]  # the one key of a set without splits is None


@lru_cache(1024)  # each row of a table asks
def split_named(name: str) -> str | None:
    """The split that `Validation`, `val2017` or `instances_val` stands for."""
    words = _JOINT.sub(" ", unicodedata.normalize("NFKC", name))
    found = {_WORDS[word.lower()] for word in _WORD.findall(words)}
    return found.pop() if len(found) == 1 else None


def split_word(name: str) -> str | None:
    """The part of a name that tells its split: `val2017` of `instances_val2017`."""
    return found[0] if (found := _WORD.search(name)) else None


def by_split(paths: Iterable[Path], root: Path) -> dict[str | None, list[Path]]:
    """By the last of their folders below `root` that names a split."""
    return grouped_by_split(paths, lambda path: path.relative_to(root).parent.parts[::-1])


def is_trainval(name: str) -> bool:
    return bool(_TRAINVAL.search(name))


def grouped_by_split(
    items: Iterable[_Item], names_of: Callable[[_Item], Sequence[str]]
) -> dict[str | None, list[_Item]]:
    """By the first of their names that tells one. Beside val or test alone, trainval is train."""
    groups: dict[str | None, list[_Item]] = {}
    for item in items:
        name = next(filter(None, map(split_named, names_of(item))), None)
        groups.setdefault(name, []).append(item)
    if groups.keys() & {"val", "test"} and "train" not in groups:
        for item in groups.pop(None, []):
            is_both = any(map(is_trainval, names_of(item)))
            groups.setdefault("train" if is_both else None, []).append(item)
    return groups


def are_splits(names: Iterable[str | None]) -> bool:
    """One name alone may be a class, or a place: a train, or a test bench."""
    return len(set(names) - {None}) > 1


def splits_of(anns: Iterable[Annotation], source: Path) -> Splits:
    """Those that the annotations themselves name, as in a table's column, or else none."""
    anns = list(anns)
    groups = grouped_by_split(anns, lambda ann: [ann.split])
    if not are_splits(groups):
        if len(stated := sorted({ann.split for ann in anns})) > 1:
            warn(
                f"The splits of {source} are pooled, since {str(stated[:6])[1:-1]:.200} do not "
                "name two of train, val and test; rename them."
            )
        return {next(iter(groups)) if len(groups) == 1 else None: Split(str(source), anns.copy)}
    warn_of_unassigned(list(dict.fromkeys(ann.image for ann in groups.pop(None, []))))
    return {name: Split(f"{source}, {name}", some.copy) for name, some in groups.items()}


def warn_of_unassigned(paths: Sequence[Path]) -> None:
    if paths:
        warn(f"Left out {len(paths):,} file(s) that are in no split, such as {paths[0]}.")


def choose_split(
    splits: Splits, source: Path, wanted: str | None, is_training: bool
) -> tuple[str | None, list[Annotation]]:
    """The name and the annotations of the split to use."""
    names: list[str | None]
    if wanted is not None:
        word = str(wanted).lower()
        if word == "all":
            return (None, list(splits[None].read())) if None in splits else (word, _pooled(splits))
        if word not in _WORDS:
            raise ValueError(f"Give split= one of train, val, test and all, not {wanted!r}.")
        names = [_WORDS[word]]
    elif len(splits) == 1:
        names = [*splits]
    else:
        names = ["train"] if is_training else ["test", "val"]
    if None in splits:
        if wanted is not None:
            raise ValueError(f"{source} has no splits; leave out split=.")
        return None, list(splits[None].read())
    if not (names := [name for name in names if name in splits]):
        listed = ", ".join(map(str, splits))
        raise ValueError(
            f"{source} has no {wanted or 'train'} split; choose with split= among {listed}."
        )
    for name in names:
        if _has_boxes(anns := list(splits[name].read())):
            _warn_of_choice(splits, name, names[0])
            return name, anns
    raise ValueError(
        f"{source} has no images with boxes in its {name} split, {splits[name].place}; check that "
        "the images and their labels are there, or choose another with split=."
    )


def held_out_annotations(splits: Splits, training: list[Annotation]) -> list[Annotation]:
    """Those of the val split, which some sets let overlap the train split."""
    if "val" not in splits:
        return []
    learned = {image.resolve() for image in {ann.image for ann in training}}
    anns = list(splits["val"].read())
    if not _has_boxes(anns):
        place = splits["val"].place
        warn(f"The val split, {place}, has no images with boxes, so a share of train is held out.")
        return []
    shared = {image for image in {ann.image for ann in anns} if image.resolve() in learned}
    if shared:
        warn(f"{len(shared):,} image(s) of the val split are in train too, and are not held out.")
    return [ann for ann in anns if ann.image not in shared]


def _has_boxes(anns: list[Annotation]) -> bool:
    return any(ann.box is not None for ann in anns)


def _pooled(splits: Splits) -> list[Annotation]:
    """Each image once. A split without labels is left out, or it would pass for background."""
    pooled: list[Annotation] = []
    for split in splits.values():
        seen, anns = {ann.image for ann in pooled}, list(split.read())
        pooled += [ann for ann in anns if ann.image not in seen] if _has_boxes(anns) else []
    return pooled


def _warn_of_choice(splits: Splits, name: str | None, preferred: str | None) -> None:
    if name != preferred:
        place = splits[preferred].place
        warn(f"The {preferred} split, {place}, has no images with boxes, so {name} is used.")
    if name != "train" and "train" in splits and splits["train"].place == splits[name].place:
        warn(f"The {name} split is the train split under another name, {splits[name].place}.")
