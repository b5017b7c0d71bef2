"""How well a pixel forest labels images whose labels are known."""

from collections import Counter
from typing import Any

import numpy as np

from .._data.images.paints import known_labels
from .._data.images.volumes import labelled, name_of, paired
from .._engine.pixels.shells import numbered
from .._estimator import model_of
from .._models.objects import ObjectFinder, ObjectOptions
from .._models.pixels import PixelModel
from .._runtime.progress import progress
from .._runtime.threads import thread_count
from .._text import Report, format_table


def evaluate_segmenter(
    forest: Any, images: Any, labels: Any, *, instances: bool | None = None, verbose: int = 0
) -> Report:
    """Pixels of all images are pooled. Unlabelled ones, and those without depth, do not count."""
    model, n_threads = model_of(forest, PixelModel), thread_count(forest.n_jobs)
    unlabeled = forest.unlabeled if model.canvas is None else model.canvas
    if instances := model.has_instances if instances is None else bool(instances):
        unlabeled = -1 if unlabeled == 0 else unlabeled
    pairs, matches = paired(images, labels, unlabeled, bool(instances)), []
    n_true, n_predicted, n_correct = Counter[int](), Counter[int](), Counter[int]()
    with progress("Labelling", len(pairs), verbose) as advance:
        for index, (image, given) in enumerate(pairs):
            pixels, truth = labelled(model.axes, image, given, index, unlabeled)
            name = name_of(image, "image", index)
            predicted = np.zeros(truth.shape, model.classes.dtype)
            if instances:
                options = ObjectOptions(usual_spacing=forest.spacing)
                finder = ObjectFinder.of(model, options, image, n_threads)
                found = finder.objects([pixels], "ZYX", name, predicted).labels
                is_scored = truth != unlabeled
                truth = numbered(truth * is_scored)
                matches.append(_matches(found, truth, is_scored))
                predicted, truth = predicted != model.classes[model.background], truth > 0
            else:
                truth, is_scored = known_labels(truth, pixels, unlabeled)
                model.fill(pixels, name, predicted, None, n_threads)
            if model.is_depth:
                is_scored &= model.scaling.applied(pixels, name)[0] > 0
            predicted, truth = predicted[is_scored], truth[is_scored]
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
    if instances:
        facts |= _object_scores(np.array(matches))
        titles += ["Objects", "Objects found", "Object precision", "Object recall", "Object F1"]
        titles += ["Count error, an image", "Count error, as a share"]
    summary = format_table(zip(titles, facts.values(), strict=True))
    header = ["label", "pixels", "IoU", "precision", "recall"]
    table = format_table([header, *([*row.values()] for row in rows)])
    return Report(facts | {"classes": rows}, f"{summary}\n\n{table}")


def _matches(found: np.ndarray, truth: np.ndarray, is_scored: np.ndarray) -> tuple[int, int, int]:
    """How many objects are true, found, and both. Above an IoU of 0.5, partners are unique.

    Objects that are found mostly where there are no labels do not count.
    """
    whole, sizes = np.bincount(found.ravel()), np.bincount(found[is_scored], None, found.max() + 1)
    is_counted, true_sizes = 2 * sizes > whole, np.bincount(truth.ravel())
    is_both = (found > 0) & (truth > 0)
    keys, shared = np.unique(
        found[is_both].astype(np.int64) * len(true_sizes) + truth[is_both], return_counts=True
    )
    ours, theirs = np.divmod(keys, len(true_sizes))
    is_match = (3 * shared > sizes[ours] + true_sizes[theirs]) & is_counted[ours]
    return len(true_sizes) - 1, int(is_counted[1:].sum()), int(is_match.sum())


def _object_scores(matches: np.ndarray) -> dict[str, Any]:
    n_true, n_found, n_matched = matches.sum(axis=0).tolist()
    n_off = int(np.abs(matches[:, 0] - matches[:, 1]).sum())
    return {
        "n_objects": n_true,
        "n_found": n_found,
        "object_precision": n_matched / n_found if n_found else None,
        "object_recall": n_matched / n_true if n_true else None,
        "object_f1": 2 * n_matched / (n_true + n_found) if n_true + n_found else None,
        "count_error": n_off / len(matches),
        "relative_count_error": n_off / n_true if n_true else None,
    }
