"""A detector's default threshold, from whole detections on held-out data if there is any."""

import itertools
from collections.abc import Sequence

import numpy as np

from ..._runtime.threads import run_all
from .backgrounds import Background, Dataset
from .examples import ExampleCrops
from .nms import iou
from .search import Detector, SearchRange, detect

_PIXELS_PER_FALSE_POSITIVE = 5e6
_MOST_OBJECTS = 500
_OBJECTS_PER_MOSAIC = 50
# Few backgrounds say little about false detections, so the objects' own scores bound the threshold.
_MISS_RATES = (0.02, 0.2)


def choose_threshold(
    detector: Detector, training: Dataset, held_out: Dataset, most_pixels: float, n_threads: int
) -> tuple[float, dict[str, float | None]]:
    """The threshold, and the held-out rates at it. Searches up to `most_pixels` of background."""
    has_objects = held_out.examples.n_objects > 0
    own = _object_scores(detector, (held_out if has_objects else training).examples, n_threads)
    backgrounds = held_out.backgrounds or training.backgrounds
    false, n_pixels = _false_scores(detector, backgrounds, most_pixels, n_threads)
    n_allowed = int(n_pixels / _PIXELS_PER_FALSE_POSITIVE)
    threshold = 1.01 * np.sort(false)[-n_allowed - 1] if len(false) > n_allowed else 0.0
    if own.any():
        lowest, highest = np.quantile(own[own > 0], _MISS_RATES)
        # A training object scores far higher than a new one will.
        limits = (lowest / 2, highest) if has_objects else (lowest / 20, highest / 2)
        threshold = np.clip(threshold, *limits)
    false_rate = float((false >= threshold).sum() / n_pixels * 1e6)
    return float(threshold), {
        "hit_rate": float(np.mean((own > 0) & (own >= threshold))) if has_objects else None,
        "false_per_megapixel": false_rate if held_out.backgrounds else None,
    }


def _object_scores(detector: Detector, examples: ExampleCrops, n_threads: int) -> np.ndarray:
    """The best score on each of up to 500 objects; 0 for one that is not found."""
    objects = np.unique(np.linspace(0, examples.n_objects - 1, _MOST_OBJECTS).astype(int))
    search = SearchRange(tuple(examples.crop_shape.inner / 1.1**3), tuple(examples.crop_shape.size))

    def of_mosaic(first: int) -> np.ndarray:
        some = objects[first : first + _OBJECTS_PER_MOSAIC]
        image, boxes = examples.mosaic(some)
        found, scores, _ = detect(detector, image[: detector.n_planes], search, 1)
        is_match = iou(boxes[: len(some)], found) > 0.4
        return (is_match * scores).max(axis=1, initial=0)

    firsts = range(0, len(objects), _OBJECTS_PER_MOSAIC)
    return np.concatenate(run_all(of_mosaic, firsts, n_threads))


def _false_scores(
    detector: Detector, backgrounds: Sequence[Background], most_pixels: float, n_threads: int
) -> tuple[np.ndarray, int]:
    """The scores of false positives, and the pixels searched. Flips stretch few backgrounds."""
    jobs = list(itertools.product(range(8), backgrounds))
    totals = np.cumsum([background.planes[0].size for _, background in jobs])
    count = min(int(np.searchsorted(totals, most_pixels)) + 1, len(jobs))

    def of_view(job: tuple[int, Background]) -> np.ndarray:
        view = job[1].flipped(job[0])
        boxes, scores, _ = detect(detector, view.planes[: detector.n_planes], SearchRange(), 1)
        return scores[view.is_negative(boxes.astype(float))]

    return np.concatenate(run_all(of_view, jobs[:count], n_threads)), int(totals[count - 1])
