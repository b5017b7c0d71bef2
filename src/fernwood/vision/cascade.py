"""Boosted cascades that find one kind of object in images."""

from dataclasses import field
from pathlib import Path
from typing import Any, ClassVar, Self

from .._engine.cascade.structure import DEEPEST_SOFT_TREE, Cascade
from .._models.cascade import FittedCascade
from .._parameters import NONE, Rule, estimator, number, one_of, whole
from ._detector import DETECTOR_RULES, BaseDetector


@estimator
class CascadeDetector(BaseDetector):
    """Learns one kind of object from examples, and finds it at any place and size.

    `features` is "channels" (which "auto" chooses), or "haar" or "lbp" for a cascade that OpenCV
    can run too. What is left at None suits the features and the data; `docs/api.md` has the rest.

    >>> import numpy as np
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

    _short_side: ClassVar[int] = 24
    _model_class: ClassVar[Any] = FittedCascade
    _rules: ClassVar[dict[str, Rule]] = {
        **DETECTOR_RULES,
        "features": one_of(["auto", "channels", "haar", "lbp"]),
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
    }

    @property
    def features_(self) -> str:
        return self._model.cascade.kind

    def _trained(self, given: Any, checkpoint: Path | None) -> FittedCascade:
        from ._cascade_training import trained

        return trained(self, given, checkpoint)

    @classmethod
    def _around(cls, cascade: Cascade) -> Self:
        detector = cls(cascade.kind)
        detector._learned = FittedCascade(cascade)
        return detector
