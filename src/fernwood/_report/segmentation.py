"""How well a pixel forest labels images whose labels are known."""

from collections import Counter
from typing import Any

import numpy as np

from .._data.images.scribbles import known_pixels
from .._data.images.volumes import labelled, name_of, paired
from .._estimator import model_of
from .._models.pixels import PixelModel
from .._runtime.progress import progress
from .._runtime.threads import thread_count
from .._text import format_table
from .result import Report


def evaluate_segmenter(forest: Any, images: Any, labels: Any, *, verbose: int = 0) -> Report:
    """Pixels of all images are pooled. Unlabelled ones, and those without depth, do not count."""
    fitted, n_threads = model_of(forest, PixelModel), thread_count(forest.n_jobs)
    unlabeled = 0 if fitted.is_scribbled else forest.unlabeled
    pairs = paired(images, labels, unlabeled)
    true, found, shared = Counter[int](), Counter[int](), Counter[int]()
    with progress("Labelling", len(pairs), verbose) as advance:
        for index, (image, given) in enumerate(pairs):
            pixels, truth = labelled(fitted.axes, image, given, index, unlabeled)
            pixels = fitted.scaled(pixels, name_of(image, "image", index))
            counts = known_pixels(truth, unlabeled)
            if fitted.is_depth:
                counts &= pixels[0] > 0
            ours, truth = fitted.labels(pixels, n_threads)[counts], truth[counts]
            for total, values in ((true, truth), (found, ours), (shared, ours[ours == truth])):
                classes, sizes = np.unique(values, return_counts=True)
                total.update(dict(zip(map(int, classes), sizes.tolist(), strict=True)))
            advance()
    if not true:
        raise ValueError("No pixel is labelled; check the labels, and the model's `unlabeled`.")
    rows: list[dict[str, Any]] = [
        {
            "label": label,
            "n_pixels": true[label],
            "iou": shared[label] / (true[label] + found[label] - shared[label]),
            "precision": shared[label] / found[label] if found[label] else None,
            "recall": shared[label] / true[label] if true[label] else None,
        }
        for label in sorted(true | found)
    ]
    facts = {
        "n_images": len(pairs),
        "n_pixels": true.total(),
        "accuracy": shared.total() / true.total(),
        "mean_iou": float(np.mean([row["iou"] for row in rows])),
    }
    summary = format_table(
        list(zip(["Images", "Pixels", "Accuracy", "Mean IoU"], facts.values(), strict=True))
    )
    table = format_table(
        [["label", "pixels", "IoU", "precision", "recall"], *([*row.values()] for row in rows)]
    )
    return Report(facts | {"classes": rows}, f"{summary}\n\n{table}")
