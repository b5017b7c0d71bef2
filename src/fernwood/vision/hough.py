"""Hough forests, which find an object by the votes of its parts (Gall and Lempitsky, 2009)."""

from dataclasses import field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from .._data.images.planes import image_planes
from .._engine.detection.search import DEFAULT_SCALE_FACTOR, scales_of
from .._engine.pixels.forest import DEEPEST
from .._models.detector import search_of
from .._models.hough import FittedHough
from .._parameters import Rule, estimator, whole
from ._detector import DETECTOR_RULES, BaseDetector


@estimator
class HoughForestDetector(BaseDetector):
    """Learns one kind of object, whose patches vote for its middle. It bears being partly hidden.

    >>> random = np.random.default_rng(0)
    >>> cross = np.full((24, 24), 40, np.uint8)
    >>> cross[9:15, 3:21] = cross[3:21, 9:15] = 220
    >>> clutter = random.integers(0, 256, (4, 50, 50), np.uint8).repeat(4, 1).repeat(4, 2)
    >>> detector = HoughForestDetector(n_estimators=2, n_samples=5000, random_state=0)
    >>> detector = detector.fit([cross], backgrounds=clutter)
    >>> scene = clutter[0].T.copy()
    >>> scene[68:92, 108:132] = cross
    >>> votes = detector.vote_map(scene)
    >>> np.argwhere(votes == votes.max())[0].round(-1)
    array([ 80, 120])
    """

    window: tuple[int, int] | None = field(default=None, kw_only=False)
    n_estimators: int = 12
    max_depth: int = 18
    min_samples_leaf: int = 4
    n_candidates: int = 80
    n_samples: int = 60_000
    patch_size: int = 16
    augment: bool = True
    mirror: bool = True
    validation_fraction: float = 0.1
    memory_limit: float = 2e9
    time_budget: float | None = None
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0

    _short_side: ClassVar[int] = 40
    _model_class: ClassVar[Any] = FittedHough
    _rules: ClassVar[dict[str, Rule]] = {
        **DETECTOR_RULES,
        "n_estimators": whole(1, 200),
        "max_depth": whole(1, DEEPEST),
        "min_samples_leaf": whole(1, 1_000_000),
        "n_candidates": whole(1, 10_000),
        "n_samples": whole(100, 10_000_000),
        "patch_size": whole(2, 128),
    }

    def vote_map(
        self,
        image: Any,
        min_size: Any = None,
        max_size: Any = None,
        *,
        scale_factor: float = DEFAULT_SCALE_FACTOR,
        channel_order: str = "rgb",
    ) -> np.ndarray:
        """For each pixel, the best score of an object of those sizes with its middle there."""
        voter = self._model.finder
        search = search_of(voter.window, min_size, max_size, scale_factor, None)
        planes = image_planes(image, voter.n_planes, channel_order, self._model.value_range)
        best = np.zeros(planes.shape[1:], np.float32)
        scales = scales_of(voter.window, np.array(best.shape[::-1]), search)
        for scores in voter.score_maps(
            planes, scales[: len(scales) * bool(best.size)], self._n_threads()
        ):
            sides: Any = zip(best.shape, scores.shape, strict=True)
            nearest = [(2 * np.arange(whole) + 1) * own // (2 * whole) for whole, own in sides]
            np.maximum(best, scores[np.ix_(*nearest)], out=best)
        return best

    def _trained(self, given: Any, checkpoint: Path | None) -> Any:
        from ._hough_training import trained

        return trained(self, given, checkpoint)
