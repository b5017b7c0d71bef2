"""A detector's default threshold, from whole detections on held-out data if there is any."""

import itertools
from collections.abc import Sequence

import numpy as np

from ..._runtime.threads import run_all
from .backgrounds import Background, Data
from .examples import Examples
from .nms import overlaps
from .search import Finder, Search, detect

_PIXELS_A_FALSE_DETECTION = 5e6
_MOST_OBJECTS = 500
_OBJECTS_A_SHEET = 50
# Few backgrounds say little about false detections, so the objects' own scores bound the threshold.
_MISSED = (0.02, 0.2)


def calibrated(
    finder: Finder, training: Data, held_out: Data, most_pixels: float, n_threads: int
) -> tuple[float, dict[str, float | None]]:
    """The threshold, and the held-out rates at it. It searches `most_pixels` of background."""
    has_objects = held_out.examples.n_objects > 0
    own = _object_scores(finder, (held_out if has_objects else training).examples, n_threads)
    backgrounds = held_out.backgrounds or training.backgrounds
    false, n_pixels = _false_scores(finder, backgrounds, most_pixels, n_threads)
    n_allowed = int(n_pixels / _PIXELS_A_FALSE_DETECTION)
    threshold = 1.01 * np.sort(false)[-n_allowed - 1] if len(false) > n_allowed else 0.0
    if own.any():
        lowest, highest = np.quantile(own[own > 0], _MISSED)
        # An object that was learned scores far more than a new one will.
        threshold = (
            np.clip(threshold, lowest / 2, highest)
            if has_objects
            else np.clip(threshold, lowest / 20, highest / 2)
        )
    false_rate = float((false >= threshold).sum() / n_pixels * 1e6)
    return float(threshold), {
        "hit_rate": float(np.mean((own > 0) & (own >= threshold))) if has_objects else None,
        "false_per_megapixel": false_rate if held_out.backgrounds else None,
    }


def _object_scores(finder: Finder, examples: Examples, n_threads: int) -> np.ndarray:
    """0 for an object that is not found."""
    objects = np.unique(np.linspace(0, examples.n_objects - 1, _MOST_OBJECTS).astype(int))
    search = Search(tuple(examples.frame.inner / 1.1**3), tuple(examples.frame.size))

    def of_sheet(first: int) -> np.ndarray:
        some = objects[first : first + _OBJECTS_A_SHEET]
        image, boxes = examples.sheet(some)
        found = detect(finder, image[: finder.n_planes], search, 1)
        is_match = overlaps(boxes[: len(some)], found.boxes) > 0.4
        return (is_match * found.scores).max(axis=1, initial=0)

    return np.concatenate(run_all(of_sheet, range(0, len(objects), _OBJECTS_A_SHEET), n_threads))


def _false_scores(
    finder: Finder, backgrounds: Sequence[Background], most_pixels: float, n_threads: int
) -> tuple[np.ndarray, int]:
    """In the backgrounds, flipped and turned if they are few; and the pixels examined."""
    jobs = list(itertools.product(range(8), backgrounds))
    totals = np.cumsum([background.planes[0].size for _, background in jobs])
    count = min(int(np.searchsorted(totals, most_pixels)) + 1, len(jobs))

    def of_view(job: tuple[int, Background]) -> np.ndarray:
        view = job[1].flipped(job[0])
        found = detect(finder, view.planes[: finder.n_planes], Search(), 1)
        return found.scores[view.is_clear(found.boxes.astype(float))]

    return np.concatenate(run_all(of_view, jobs[:count], n_threads)), int(totals[count - 1])
