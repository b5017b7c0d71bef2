"""What held-out scenes decide: the best stage, the weights of the evidence, and the thresholds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.threads import run_all
from .backgrounds import Background, Dataset
from .nms import areas, best_ious, clipped, most_covered
from .pipeline import Candidates, Pipeline
from .scenes import SceneSet, within
from .search import COARSE_SCALE_FACTOR, Proposer, SearchRange, propose

_PIXELS_PER_FALSE_POSITIVE = 8e6
_MOST_OBJECTS, _OBJECTS_PER_MOSAIC = 500, 50
# Few backgrounds say little about false detections, so the objects' own scores bound the threshold.
_MISS_RATES = (0.02, 0.1)
_FALSE_PER_OBJECT = (1, 3, 10, 30)  # proposals, at which recall is taken
_LEAST_IOU, _LEAST_PROPOSAL_IOU = 0.5, 0.4
_WEIGHT_DOUBT, _BIAS_DOUBT = 0.3, 0.7  # deviations of the priors: as a share, and in log odds
_SMOOTHING = 0.3  # log odds, over which a candidate turns from dropped to kept
_OPTIMISM = 1.0  # log odds, by which objects that were learned outscore new ones


class Judged(NamedTuple):
    """Candidates in some scenes."""

    evidence: np.ndarray
    classes: np.ndarray
    is_correct: np.ndarray
    n_objects: np.ndarray  # of each class
    n_pixels: float


def proposal_recall(
    proposer: Proposer,
    span: np.ndarray,
    scenes: Sequence[Background],
    is_own: Sequence[np.ndarray],
    n_threads: int,
) -> float:
    """The recall of one window's objects, averaged over the classes and over some strictnesses."""

    def work(at: int) -> tuple[np.ndarray, np.ndarray]:
        scene, search = scenes[at], SearchRange(scale_factor=COARSE_SCALE_FACTOR)
        boxes, scores, _ = propose(proposer, scene.planes, search, span[None] * scene.zoom, 1)
        ious, nearest = best_ious(
            clipped(boxes, scene.size), np.vstack([scene.objects, scene.ignored])
        )
        best, is_true = (
            np.zeros(len(scene.objects) + len(scene.ignored)),
            ious >= _LEAST_PROPOSAL_IOU,
        )
        np.maximum.at(best, nearest[is_true], scores[is_true])
        return best[: len(scene.objects)][is_own[at]], scores[~is_true]

    true, false = map(
        np.concatenate, zip(*run_all(work, range(len(scenes)), n_threads), strict=True)
    )
    classes = np.concatenate([one.classes[own] for one, own in zip(scenes, is_own, strict=True)])
    false, n_objects = np.append(np.sort(false)[::-1], 0), sum(len(one.objects) for one in scenes)
    limits = false[np.minimum(np.multiply(_FALSE_PER_OBJECT, n_objects), len(false) - 1)]
    weights = np.bincount(classes)[classes] ** -0.5
    return float(np.average((true[:, None] > limits).mean(axis=1), weights=weights))


def calibrated(
    pipeline: Pipeline, training: SceneSet, held_out: SceneSet, most_pixels: float, n_threads: int
) -> tuple[Pipeline, float, dict[str, Any]]:
    """The pipeline with its final scores, its threshold, and the held-out rates at that."""
    second = pipeline.second_stage
    weights, n_classes = (second.weights, len(second.biases)) if second else (np.ones(1), 1)
    is_fair = held_out.has_boxes if training.has_boxes else held_out.n_objects > 0
    data = held_out if is_fair else training
    if training.has_boxes:
        scenes = within(data.scenes, pipeline.scale_spans, most_pixels)
        objects = backgrounds = _judged(pipeline, scenes, n_classes, n_threads)
        weights, biases = _logistic(objects, weights)
        biases -= _best_for_f1(objects, weights, biases) - _OPTIMISM * (not is_fair)
        has_rate = is_fair
    else:
        mosaics = [mosaic for one in data.datasets for mosaic in _mosaics(one)]
        objects = _judged(pipeline, mosaics, n_classes, n_threads)
        flips = [
            one.as_background(at) for at in range(8) for one in held_out.scenes or training.scenes
        ]
        backgrounds = _judged(pipeline, within(flips, None, most_pixels), n_classes, n_threads)
        biases = np.full(n_classes, -_for_rare_mistakes(objects, backgrounds, weights, is_fair))
        has_rate = bool(held_out.scenes)

    def n_kept(judged: Judged, is_correct: bool) -> np.ndarray:
        is_kept = (_log_odds(judged, weights, biases) >= 0) & (judged.is_correct == is_correct)
        return np.bincount(judged.classes[is_kept], minlength=n_classes)

    n_found, n_false = n_kept(objects, True), n_kept(backgrounds, False)
    rates: dict[str, Any] = {
        "hit_rate": float(n_found.sum() / objects.n_objects.sum()) if is_fair else None,
        "false_per_megapixel": float(n_false.sum() / backgrounds.n_pixels * 1e6)
        if has_rate
        else None,
    }
    if is_fair and training.has_boxes:
        counts = zip(objects.n_objects.tolist(), n_found.tolist(), n_false.tolist(), strict=True)
        names = "n_held_out", "n_found", "n_false"
        rates["classes"] = [dict(zip(names, one, strict=True)) for one in counts]
    if not second:
        return pipeline, float(np.exp(np.clip(-biases[0] / weights[0], -50, 50))), rates
    return (
        pipeline._replace(second_stage=second._replace(weights=weights, biases=biases)),
        0.5,
        rates,
    )


def _judged(
    pipeline: Pipeline, scenes: Sequence[Background], n_classes: int, n_threads: int
) -> Judged:
    search = (
        SearchRange(scale_factor=COARSE_SCALE_FACTOR) if pipeline.second_stage else SearchRange()
    )

    def work(scene: Background) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        found = pipeline.zoomed(scene.zoom).detect(np.ascontiguousarray(scene.planes), search, 1)
        is_correct, boxes = _are_correct(found, scene), found.boxes.astype(float)
        counts = is_correct | (most_covered(boxes, scene.ignored) < _LEAST_IOU * areas(boxes))
        return found.evidence[counts], found.classes[counts], is_correct[counts]

    evidence, classes, is_correct = map(
        np.concatenate, zip(*run_all(work, scenes, n_threads), strict=True)
    )
    n_objects = np.bincount(np.concatenate([one.classes for one in scenes]), minlength=n_classes)
    n_pixels = sum(one.planes[0].size / one.zoom**2 for one in scenes)
    return Judged(evidence, classes, is_correct, n_objects, n_pixels)


def _are_correct(found: Candidates, scene: Background) -> np.ndarray:
    """As in PASCAL VOC: each object makes the best candidate on it correct."""
    is_correct = np.zeros(len(found.boxes), bool)
    for label in np.intersect1d(found.classes, scene.classes):
        own = np.flatnonzero(found.classes == label)
        ious, nearest = best_ious(
            found.boxes[own].astype(float), scene.objects[scene.classes == label]
        )
        near = np.flatnonzero(ious >= _LEAST_IOU)
        is_correct[own[near[np.unique(nearest[near], return_index=True)[1]]]] = True
    return is_correct


def _mosaics(dataset: Dataset) -> list[Background]:
    """Up to 500 of the examples, side by side."""
    examples, mosaics = dataset.examples, []
    count = min(examples.n_objects, _MOST_OBJECTS)
    objects = np.linspace(0, examples.n_objects - 1, count).astype(int)
    for first in range(0, count, _OBJECTS_PER_MOSAIC):
        some = objects[first : first + _OBJECTS_PER_MOSAIC]
        planes, boxes = examples.mosaic(some)
        mosaics.append(Background(planes, boxes[: len(some)], classes=examples.classes[some]))
    return mosaics


def _log_odds(judged: Judged, weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    return (judged.evidence * weights).sum(axis=1) + biases[judged.classes]


def _logistic(judged: Judged, usual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Logistic regression, with weights near the usual and the classes' biases near each other."""
    from scipy.optimize import minimize  # slow to import
    from scipy.special import expit

    n_weights, n_classes = len(usual), len(judged.n_objects)

    def unpacked(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = usual * np.exp(_WEIGHT_DOUBT * values[:n_weights])
        return weights, 10 * _BIAS_DOUBT * values[-1] + _BIAS_DOUBT * values[n_weights:-1]

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights, biases = unpacked(values)
        logits = _log_odds(judged, weights, biases)
        errors = expit(logits) - judged.is_correct
        by_weight = (errors[:, None] * judged.evidence).sum(axis=0) * weights * _WEIGHT_DOUBT
        by_class = np.bincount(judged.classes, errors, n_classes) * _BIAS_DOUBT
        total = (np.logaddexp(0, logits) - judged.is_correct * logits).sum() + (values**2).sum() / 2
        return total, np.concatenate([by_weight, by_class, [10 * by_class.sum()]]) + values

    start = np.zeros(n_weights + n_classes + 1)
    return unpacked(minimize(loss, start, jac=True, bounds=[(-8, 8)] * len(start)).x)


def _best_for_f1(judged: Judged, weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """Each class's threshold of log odds. Few objects keep it near that of all classes.

    For calibrated probabilities that is half of the best F1 (Lipton, Elkan and Narayanaswamy).
    """
    logits, tried = _log_odds(judged, weights, biases), np.linspace(-4, 3, 71)

    def f1(own: np.ndarray, n_objects: int) -> np.ndarray:
        own = own & (logits > tried[0] - 2)
        kept = 0.5 + 0.5 * np.tanh((logits[own, None] - tried) / (2 * _SMOOTHING))
        return 2 * kept[judged.is_correct[own]].sum(axis=0) / (kept.sum(axis=0) + n_objects + 1e-9)

    half = np.clip(f1(logits < np.inf, judged.n_objects.sum()).max() / 2, 0.05, 0.5)
    strays = (tried - np.log(half / (1 - half))) ** 2
    scores = [
        f1(judged.classes == label, count) * count - strays / 2
        for label, count in enumerate(judged.n_objects)
    ]
    return tried[np.argmax(scores, axis=1)]


def _for_rare_mistakes(
    objects: Judged, backgrounds: Judged, weights: np.ndarray, is_fair: bool
) -> float:
    """Crops do not say how common objects are, so the threshold aims at a rate of mistakes."""
    no_biases = np.zeros(len(objects.n_objects))
    true = _log_odds(objects, weights, no_biases)[objects.is_correct]
    false = np.sort(_log_odds(backgrounds, weights, no_biases))[::-1]
    threshold = (
        false[int(backgrounds.n_pixels / _PIXELS_PER_FALSE_POSITIVE) :].max(initial=-20) + 0.01
    )
    if not len(true):
        return float(threshold)
    lowest, highest = np.quantile(true, _MISS_RATES)
    limits = (lowest - 0.7, highest) if is_fair else (lowest - 3, highest - _OPTIMISM)
    return float(np.clip(threshold, *limits))
