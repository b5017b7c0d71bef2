"""Boosted cascades that find one kind of object in images."""

import os
from dataclasses import field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from .._engine.cascade.detection import USUAL_SCALE_FACTOR, Detections, detect
from .._engine.cascade.structure import DEEPEST_SOFT_TREE, LONGEST_SIDE, MOST_PIXELS, Cascade
from .._parameters import FLAG, NONE, Rule, check_parameters, estimator, number, one_of, whole
from ._fitted_cascade import FittedCascade
from ._images import image_planes
from ._model import ImageModel
from ._search import checked_threshold, search_of

_SIDE = whole(6, LONGEST_SIDE)
_WINDOW = Rule(
    lambda value: (
        isinstance(value, tuple | list | np.ndarray)
        and len(value) == 2
        and all(map(_SIDE.accepts, value))
        and int(value[0]) * int(value[1]) <= MOST_PIXELS
    ),
    f"a width and a height, each {_SIDE.wording}, with at most {MOST_PIXELS:,} pixels in all",
)


@estimator
class CascadeDetector(ImageModel):
    """Learns one kind of object from examples, and finds it at any place and size.

    `features` is "channels" (which "auto" chooses), or "haar" or "lbp" for a cascade that OpenCV
    can run too. What is left at None suits the features and the data; `docs/api.md` has the rest.

    >>> random = np.random.default_rng(0)
    >>> cross = np.full((24, 24), 40, np.uint8)
    >>> cross[9:15, 3:21] = cross[3:21, 9:15] = 220
    >>> clutter = random.integers(0, 256, (4, 50, 50), np.uint8).repeat(4, 1).repeat(4, 2)
    >>> detector = CascadeDetector(n_positives=500, n_negatives=500, n_stages=6, random_state=0)
    >>> detector = detector.fit([cross], backgrounds=clutter)
    >>> scene = clutter[0].T.copy()
    >>> scene[56:104, 96:144] = cross.repeat(2, 0).repeat(2, 1)
    >>> x, y, width, height = detector.detect(scene).boxes[0].tolist()
    >>> round(x + width / 2, -1), round(y + height / 2, -1)
    (120.0, 80.0)
    """

    features: str = field(default="auto", kw_only=False)
    window: tuple[int, int] | None = field(default=None, kw_only=False)
    flavor: str = "gentle"
    haar_shapes: str = "extended"
    n_stages: int | None = None
    stage_size: int | None = None
    max_depth: int | None = None
    learning_rate: float | None = None
    hit_rate: float | None = None
    false_alarm_rate: float = 0.5
    min_acceptance: float = 0.0
    n_positives: int | None = None
    n_negatives: int | None = None
    augment: bool = True
    mirror: bool = True
    validation_fraction: float = 0.1
    memory_limit: float = 2e9
    time_budget: float | None = None
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0

    _rules: ClassVar[dict[str, Rule]] = {
        "features": one_of(["auto", "channels", "haar", "lbp"]),
        "window": _WINDOW | NONE,
        "flavor": one_of(["discrete", "real", "gentle", "logit"]),
        "haar_shapes": one_of(["basic", "extended", "tilted"]),
        "n_stages": whole(1, 1000) | NONE,
        "stage_size": whole(1, 5000) | NONE,
        "max_depth": whole(1, DEEPEST_SOFT_TREE) | NONE,
        "learning_rate": number(0.01, 1) | NONE,
        "hit_rate": number(0.5, 1) | NONE,
        "false_alarm_rate": number(0, 0.99),
        "min_acceptance": number(0, 1),
        "n_positives": whole(1, 10_000_000) | NONE,
        "n_negatives": whole(1, 10_000_000) | NONE,
        "augment": FLAG,
        "mirror": FLAG,
        "validation_fraction": number(0, 0.5),
        "time_budget": number(0) | NONE,
    }

    def fit(
        self,
        images: Any,
        boxes: Any = None,
        backgrounds: Any = (),
        *,
        checkpoint: str | os.PathLike[str] | None = None,
        channel_order: str = "rgb",
    ) -> Self:
        """Learn from crops, or from scenes and the `boxes` of each, and from `backgrounds`.

        Images are lists of arrays or paths; or the path of a folder, a list or a file of boxes.
        Every stage is saved to the file `checkpoint`, and a run that finds one goes on from there.
        """
        from ._cascade_training import trained  # SciPy is slow to import
        from ._training_input import TrainingInput

        check_parameters(self)
        given = TrainingInput.of(images, boxes, backgrounds, channel_order, self.window)
        self._learned = trained(self, given, Path(checkpoint) if checkpoint else None)
        return self

    def detect(
        self,
        image: Any,
        min_size: Any = None,
        max_size: Any = None,
        threshold: float | None = None,
        *,
        scale_factor: float = USUAL_SCALE_FACTOR,
        angles: Any = None,
        channel_order: str = "rgb",
    ) -> Detections:
        """The `boxes`, `scores` and `angles` of the objects in an array or a file, best first.

        A size is a width, or (width, height). A `threshold` of -inf keeps every candidate.
        `angles` are the tilts to try, in degrees counter-clockwise.
        """
        fitted = self._fitted
        search = search_of(fitted.cascade.window, min_size, max_size, scale_factor, angles)
        least = fitted.threshold if threshold is None else checked_threshold(threshold)
        planes = image_planes(image, fitted.cascade.n_planes, channel_order)
        found = detect(fitted.scanner, planes, search, self._n_threads())
        kept = found.scores >= least
        return Detections(found.boxes[kept], found.scores[kept], found.angles[kept])

    @property
    def features_(self) -> str:
        return self._fitted.cascade.kind

    @property
    def window_(self) -> tuple[int, int]:
        return self._fitted.cascade.window

    @property
    def threshold_(self) -> float:
        return self._fitted.threshold

    @property
    def training_(self) -> dict[str, Any] | None:
        """The stages' rates, the held-out rates and why training ended. None if it is OpenCV's."""
        return self._fitted.training

    @classmethod
    def _around(cls, cascade: Cascade) -> Self:
        detector = cls(cascade.kind)
        detector._learned = FittedCascade(cascade)
        return detector

    def _restore_learned(self, state: dict[str, Any]) -> None:
        self._learned = FittedCascade.from_state(state)
