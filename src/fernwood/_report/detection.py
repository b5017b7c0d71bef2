"""How well a detector finds objects whose boxes are known, class by class."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._text import Report, format_cell, format_table, printable, shorten
from . import box_matching as rules
from .box_matching import Matches
from .scored_images import ScoredImages

USUAL_FALSE_COUNTS = (10, 50)
_AVERAGES = ("average_precision", "ap50", "ap75", "mean_ap")
_TITLES = {
    "n_images": "Images",
    "n_objects": "Objects",
    "min_overlap": "Least overlap",
    "threshold": "Threshold",
    "n_correct": "Correct detections",
    "n_false": "False detections",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "best_f1": "F1 at the best threshold",
    "count_error": "Count error an image",
    "average_precision": "Average precision (VOC)",
    "ap50": "AP50 (COCO)",
    "ap75": "AP75 (COCO)",
    "mean_ap": "Mean AP (COCO)",
}
_COLUMNS = {
    "label": "Class",
    "n_objects": "Objects",
    "n_detections": "Detected",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "count_error": "Count error",
    "ap50": "AP50",
    "ap75": "AP75",
    "mean_ap": "Mean AP",
}


def evaluate_detector(
    detector: Any,
    images: Any,
    boxes: Any = None,
    *,
    false_counts: Sequence[int] = USUAL_FALSE_COUNTS,
    **options: Any,
) -> Report:
    """Score a detector on images (arrays or paths) and their boxes, or on an annotation file."""
    check_false_counts(false_counts)
    return detector_scores(ScoredImages.of(detector, images, boxes, **options), false_counts)


def check_false_counts(false_counts: Sequence[int]) -> None:
    if any(count < 0 for count in false_counts):
        raise ValueError(f"Counts of false detections cannot be negative: {list(false_counts)}.")


def detector_scores(
    scored: ScoredImages, false_counts: Sequence[int] = USUAL_FALSE_COUNTS
) -> Report:
    """Average precisions are means over the classes that have objects. The rest is pooled."""
    matches, n_images = scored.matches, len(scored.pictures)
    sizes = np.array([len(one.classes) for one in scored.objects])
    true_images = np.repeat(np.arange(n_images), sizes)
    true_classes = np.concatenate([one.classes for one in scored.objects])
    classes = []
    for number, label in enumerate(scored.classes):
        own = matches.take(matches.classes == number)
        counts = np.bincount(true_images[true_classes == number], minlength=n_images)
        curve = rules.voc_curve(own, int(counts.sum()))
        averages: Sequence[float | None] = [None] * len(_AVERAGES)
        if counts.any():
            coco = rules.coco_average_precisions(own, counts)
            averages = [rules.voc_average_precision(curve), *map(float, [*coco[::5], coco.mean()])]
        facts = _at_thresholds(scored.chosen(own), curve, counts)
        facts |= dict(zip(_AVERAGES, averages, strict=True))
        classes.append({"label": label, **facts, "curve": _plain(curve)})
    curve = rules.voc_curve(matches, int(sizes.sum()))
    present = [one for one in classes if one["n_objects"]]
    facts = {
        "split": scored.split,
        "n_images": n_images,
        "min_overlap": float(scored.min_overlap),
        "threshold": scored.threshold,
        **_at_thresholds(scored.chosen(matches), curve, sizes),
        **{name: float(np.mean([one[name] for one in present])) for name in _AVERAGES},
        "recall_at_false": {
            str(count): float(curve["recall"][curve["n_false"] <= count].max(initial=0))
            for count in false_counts
        },
        "unknown_classes": scored.unknown_classes,
        "classes": classes,
        "curve": _plain(curve),
    }
    return Report(facts, _text(facts))


def _at_thresholds(
    chosen: Matches, curve: dict[str, np.ndarray], objects_per_image: np.ndarray
) -> dict[str, Any]:
    n_objects, n_found = int(objects_per_image.sum()), len(chosen.scores)
    n_correct = int((chosen.by_voc == rules.CORRECT).sum())
    counts = np.bincount(chosen.images, minlength=len(objects_per_image))
    f1 = rules.f1_scores(curve["precision"], curve["recall"])
    return {
        "n_objects": n_objects,
        "n_detections": n_found,
        "n_correct": n_correct,
        "n_false": n_found - n_correct,
        "precision": n_correct / n_found if n_found else None,
        "recall": n_correct / n_objects if n_objects else None,
        "f1": 2 * n_correct / (n_found + n_objects) if n_found + n_objects else None,
        "count_error": float(np.abs(counts - objects_per_image).mean()),
        "best_f1": float(f1.max(initial=0)) if n_objects else None,
        "best_threshold": float(curve["threshold"][f1.argmax()]) if f1.any() else None,
    }


def _plain(curve: dict[str, np.ndarray]) -> dict[str, list[Any]]:
    return {name: values.tolist() for name, values in curve.items()}


def _text(facts: dict[str, Any]) -> str:
    titles = _TITLES
    if (best := facts["best_threshold"]) is not None:
        titles = titles | {"best_f1": f"{titles['best_f1']}, {format_cell(best)}"}
    rows = [("Split", facts["split"])] * bool(facts["split"])
    rows += [(title, facts[name]) for name, title in titles.items()]
    rows += [(f"Recall at {count} false", one) for count, one in facts["recall_at_false"].items()]
    parts = [format_table(rows)]
    if len(facts["classes"]) > 1:
        by_class = [[one[name] for name in _COLUMNS] for one in facts["classes"]]
        parts.append(format_table([list(_COLUMNS.values()), *by_class]))
    if unknown := facts["unknown_classes"]:
        names = shorten(", ".join(map(printable, unknown)), 200)
        parts.append(f"The detector has not learned {names}; those objects count as missed.")
    return "\n\n".join(parts)
