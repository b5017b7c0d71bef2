"""How well a detector finds objects whose boxes are known."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data.images.planes import is_path, read_picture
from .._data.images.scenes import pictures_of, refuse_file_options
from .._engine.detection.nms import areas, best_ious, most_covered
from .._io.annotations import Scenes, read_annotations
from .._models.detector import checked_threshold
from .._runtime.progress import progress
from .._runtime.threads import run_all, thread_count
from .._text import Report, format_table


class _Matches(NamedTuple):
    """Detections, each flagged if it is a true positive."""

    scores: np.ndarray
    is_correct: np.ndarray


def evaluate_detector(
    detector: Any,
    images: Any,
    boxes: Any = None,
    *,
    label: str | None = None,
    split: str | None = None,
    image_folder: Any = None,
    min_overlap: float = 0.5,
    false_counts: Sequence[int] = (10, 50),
    threshold: float | None = None,
    verbose: int = 0,
    **detect_options: Any,
) -> Report:
    """Score a detector on images (arrays or paths) and their boxes, or on an annotation file.

    As in PASCAL VOC, detections are taken by falling score. One is correct if its highest IoU
    with a box reaches `min_overlap`, and no earlier detection has claimed that box.
    """
    if not 0 < min_overlap <= 1:
        raise ValueError(f"The least overlap must be above 0 and at most 1, not {min_overlap}.")
    if any(count < 0 for count in false_counts):
        raise ValueError(f"Counts of false detections cannot be negative: {list(false_counts)}.")
    least = detector.threshold_ if threshold is None else checked_threshold(threshold)
    if is_path(images) and boxes is None:
        images = read_annotations(images, images=image_folder, label=label, split=split)
    else:
        refuse_file_options(label=label, split=split, image_folder=image_folder)
    pictures, split = _pictures(images, boxes), images.split if isinstance(images, Scenes) else None
    n_objects = sum(len(picture.boxes) for picture in pictures)
    if not n_objects:
        raise ValueError("There are no boxes to find; give images with at least one object.")

    def match_image(picture: Any) -> _Matches:
        image, options = picture.image, detect_options
        if is_path(image):
            image, options = read_picture(image), options | {"channel_order": "rgb"}
        found = detector.detect(image, threshold=-np.inf, **options)
        advance()
        return _match(found, picture, min_overlap)

    with progress("Scanning", len(pictures), verbose) as advance:
        matches = run_all(match_image, pictures, thread_count(detector.n_jobs))
    candidates = _Matches(*map(np.concatenate, zip(*matches, strict=True)))
    chosen = _Matches(*(part[candidates.scores >= least] for part in candidates))
    curve, n_correct = _curve(candidates, n_objects), int(chosen.is_correct.sum())
    best_precision = np.maximum.accumulate(curve["precision"][::-1])[::-1]
    facts = {
        "n_images": len(pictures),
        "n_objects": n_objects,
        "min_overlap": float(min_overlap),
        "n_correct": n_correct,
        "n_false": len(chosen.scores) - n_correct,
        "precision": n_correct / len(chosen.scores) if len(chosen.scores) else None,
        "recall": n_correct / n_objects,
        "average_precision": float(np.diff(curve["recall"], prepend=0) @ best_precision),
    }
    titles = ["Images", "Objects", "Least overlap", "Correct detections", "False detections"]
    titles += ["Precision", "Recall", "Average precision"]
    at_false = {
        str(count): float(curve["recall"][curve["n_false"] <= count].max(initial=0))
        for count in false_counts
    }
    rows = [("Split", split)] * bool(split) + list(zip(titles, facts.values(), strict=True))
    rows += [(f"Recall at {count} false", recall) for count, recall in at_false.items()]
    points = {name: values.tolist() for name, values in curve.items()}
    return Report(
        {"split": split, **facts, "recall_at_false": at_false, "curve": points}, format_table(rows)
    )


def _pictures(images: Any, boxes: Any) -> list[Any]:
    if is_path(images):
        raise ValueError("Give a list of images, and a list as long with the boxes of each.")
    pictures = pictures_of(images, boxes)
    if any(picture.boxes is None for picture in pictures):
        raise ValueError("Give the boxes of each image, or the path of an annotation file.")
    return pictures


def _match(found: Any, picture: Any, min_overlap: float) -> _Matches:
    """Detections that lie on an ignored box, and claim no other, are left out."""
    boxes, scores = np.asarray(found.boxes, np.float64), np.asarray(found.scores, np.float64)
    is_correct = np.zeros(len(boxes), bool)
    ious, objects = best_ious(boxes, picture.boxes)
    near = np.flatnonzero(ious >= min_overlap)
    is_correct[near[np.unique(objects[near], return_index=True)[1]]] = True
    is_ignored = most_covered(boxes, picture.ignored) >= min_overlap * areas(boxes)
    counts = is_correct | ~is_ignored
    return _Matches(scores[counts], is_correct[counts])


def _curve(matches: _Matches, n_objects: int) -> dict[str, np.ndarray]:
    """A point for each distinct score, since no threshold can separate equal ones."""
    negated, group, sizes = np.unique(-matches.scores, return_inverse=True, return_counts=True)
    n_correct = np.bincount(group[matches.is_correct], minlength=len(sizes)).cumsum()
    return {
        "threshold": -negated,
        "precision": n_correct / sizes.cumsum(),
        "recall": n_correct / n_objects,
        "n_false": sizes.cumsum() - n_correct,
    }
