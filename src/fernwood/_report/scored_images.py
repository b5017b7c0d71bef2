"""One scan of images whose boxes are known, from which all of a detector's scores come."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._data.images.planes import is_path, read_picture
from .._data.images.scenes import AnnotatedImage, classes_of, pictures_of, refuse_file_options
from .._io.annotations import Scenes, class_key, read_annotations
from .._models.detector import UNNAMED, checked_threshold
from .._runtime.progress import progress
from .._runtime.threads import run_all, thread_count
from .._text import quoted
from .box_matching import EVERY_CLASS, IGNORED, Boxes, Matches, match

_UNSCORED = -2  # the number of a class that plays no part
_MOST_LISTED = 20


class ScoredImages(NamedTuple):
    pictures: list[AnnotatedImage]
    split: str | None
    classes: list[Any]
    unknown_classes: list[Any]  # those that only the boxes have
    objects: list[Boxes]  # of each picture
    matches: Matches  # of all candidates
    min_overlap: float
    threshold: float

    @classmethod
    def of(
        cls,
        detector: Any,
        images: Any,
        boxes: Any = None,
        labels: Any = None,
        *,
        label: str | Sequence[str] | None = None,
        split: str | None = None,
        image_folder: Any = None,
        min_overlap: float = 0.5,
        threshold: float | None = None,
        verbose: int = 0,
        **detect_options: Any,
    ) -> Self:
        """`images` are arrays, paths or scenes, or a file of boxes. `label` names what to score."""
        if not 0 < min_overlap <= 1:
            raise ValueError(f"The least overlap must be above 0 and at most 1, not {min_overlap}.")
        least = detector.threshold_ if threshold is None else checked_threshold(threshold)
        if is_path(images) and boxes is None:
            images = read_annotations(images, images=image_folder, label=label, split=split)
        elif not isinstance(images, Scenes):
            refuse_file_options(label=label, split=split, image_folder=image_folder)
        pictures = _pictures(images, boxes, labels)
        learned, given = np.asarray(detector.classes_).tolist(), classes_of(pictures)
        partners = _partners(learned, given)
        unknown = [name for name in given if name not in partners.values()]
        scored = [name for name in learned if label is None or name in partners]
        classes = [partners.get(name, name) if name == UNNAMED else name for name in scored]
        of_found = {name: at for at, name in enumerate(scored)}
        # An ignored box may have a class of which there is no other box.
        of_true = {_key(name): at for at, name in enumerate([*scored, *unknown])}
        of_true |= {_key(partner): of_found[name] for name, partner in partners.items()}

        def numbered(boxes: np.ndarray, names: Sequence[Any] | None, unnamed: int) -> Boxes:
            numbers = [
                unnamed if name is None else of_true.get(_key(name), _UNSCORED)
                for name in names or [None] * len(boxes)
            ]
            return Boxes(boxes, np.array(numbers, np.int32))

        objects = [numbered(np.asarray(one.boxes), one.labels, 0) for one in pictures]

        def scan(at: int) -> Matches:
            picture = pictures[at]
            image, options = picture.image, detect_options
            if is_path(image):
                image, options = read_picture(image), options | {"channel_order": "rgb"}
            found = detector.detect(image, threshold=-np.inf, **options)
            numbers = np.array([of_found.get(name, _UNSCORED) for name in found.labels.tolist()])
            found, numbers = found[numbers != _UNSCORED], numbers[numbers != _UNSCORED]
            boxes = Boxes(found.boxes.astype(np.float64), numbers.astype(np.int32))
            ignored = numbered(picture.ignored, picture.ignored_labels, EVERY_CLASS)
            advance()
            return match(at, boxes, found.scores, objects[at], ignored, min_overlap)

        with progress("Scanning", len(pictures), verbose) as advance:
            parts = run_all(scan, range(len(pictures)), thread_count(detector.n_jobs))
        split = images.split if isinstance(images, Scenes) else None
        matches = Matches.joined(parts)
        return cls(
            pictures, split, classes + unknown, unknown, objects, matches, min_overlap, least
        )

    def chosen(self, matches: Matches) -> Matches:
        """Those that reach the threshold, and count."""
        return matches.take((matches.scores >= self.threshold) & (matches.by_voc != IGNORED))


def _pictures(images: Any, boxes: Any, labels: Any) -> list[AnnotatedImage]:
    if is_path(images):
        raise ValueError("Give a list of images, and a list as long with the boxes of each.")
    pictures = pictures_of(images, boxes, labels)
    if any(picture.boxes is None for picture in pictures):
        raise ValueError("Give the boxes of each image, or the path of an annotation file.")
    if not any(len(picture.sizes()) for picture in pictures):
        raise ValueError("There are no boxes to find; give images with at least one object.")
    return pictures


def _partners(learned: Sequence[Any], given: Sequence[Any]) -> dict[Any, Any]:
    """From the detector's classes to the boxes' names for them. Two lone classes always pair."""
    if len(learned) == 1 and len(given) <= 1:
        return dict(zip(learned, given, strict=False))
    by_key = {_key(name): name for name in given}
    if partners := {name: by_key[_key(name)] for name in learned if _key(name) in by_key}:
        return partners
    if not given:
        raise ValueError(f"The boxes have no classes; label them as {_listed(learned)}.")
    if len(learned) == 1:
        raise ValueError(
            f"The boxes have several classes; choose with label= among {_listed(given)}."
        )
    raise ValueError(
        f"The detector finds {_listed(learned)}, but the boxes show {_listed(given)}; give them "
        "the detector's names."
    )


def _key(name: Any) -> str:
    return class_key(str(name))


def _listed(names: Sequence[Any]) -> str:
    return ", ".join(map(quoted, names[:_MOST_LISTED])) + ", …" * (len(names) > _MOST_LISTED)
