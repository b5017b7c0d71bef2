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
from .._text import Report, format_table


def evaluate_segmenter(forest: Any, images: Any, labels: Any, *, verbose: int = 0) -> Report:
    """Pixels of all images are pooled. Unlabelled ones, and those without depth, do not count."""
    model, n_threads = model_of(forest, PixelModel), thread_count(forest.n_jobs)
    unlabeled = 0 if model.is_scribbled else forest.unlabeled
    pairs = paired(images, labels, unlabeled)
    n_true, n_predicted, n_correct = Counter[int](), Counter[int](), Counter[int]()
    with progress("Labelling", len(pairs), verbose) as advance:
        for index, (image, given) in enumerate(pairs):
            pixels, truth = labelled(model.axes, image, given, index, unlabeled)
            pixels = model.scaled(pixels, name_of(image, "image", index))
            is_scored = known_pixels(truth, unlabeled)
            if model.is_depth:
                is_scored &= pixels[0] > 0
            predicted, truth = model.labels(pixels, n_threads)[is_scored], truth[is_scored]
            correct = predicted[predicted == truth]
            for total, values in ((n_true, truth), (n_predicted, predicted), (n_correct, correct)):
                classes, sizes = np.unique(values, return_counts=True)
                total.update(dict(zip(map(int, classes), sizes.tolist(), strict=True)))
            advance()
    if not n_true:
        raise ValueError("No pixel is labelled; check the labels, and the model's `unlabeled`.")
    rows: list[dict[str, Any]] = [
        {
            "label": label,
            "n_pixels": n_true[label],
            "iou": n_correct[label] / (n_true[label] + n_predicted[label] - n_correct[label]),
            "precision": n_correct[label] / n_predicted[label] if n_predicted[label] else None,
            "recall": n_correct[label] / n_true[label] if n_true[label] else None,
        }
        for label in sorted(n_true | n_predicted)
    ]
    facts = {
        "n_images": len(pairs),
        "n_pixels": n_true.total(),
        "accuracy": n_correct.total() / n_true.total(),
        "mean_iou": float(np.mean([row["iou"] for row in rows])),
    }
    titles = ["Images", "Pixels", "Accuracy", "Mean IoU"]
    summary = format_table(zip(titles, facts.values(), strict=True))
    header = ["label", "pixels", "IoU", "precision", "recall"]
    table = format_table([header, *([*row.values()] for row in rows)])
    return Report(facts | {"classes": rows}, f"{summary}\n\n{table}")
