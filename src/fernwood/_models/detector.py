"""What cascades and Hough forests share once trained: detecting, and the record of training."""

import functools
import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, NotRequired, TypedDict

import numpy as np

from .._data.images.planes import image_planes
from .._data.images.value_range import ValueRange
from .._engine.arrays import require
from .._engine.detection.pipeline import Pipeline
from .._engine.detection.search import (
    COARSE_SCALE_FACTOR,
    DEFAULT_SCALE_FACTOR,
    SMALLEST_SCALE,
    Proposer,
    SearchRange,
)
from .._engine.detection.second_stage.refiner import SecondStage
from .._engine.detection.shapes import MOST_WINDOWS
from .._text import shorten
from .detections import Detections
from .model import Description, ImageModel

UNNAMED = "object"  # the class of boxes that have no label
_MOST_ANGLES = 360
STOP_REASONS = {
    "stages": "all stages are trained",
    "trees": "all trees are grown",
    "held_out": "more stages did not help on the held-out scenes",
    "size": "the cascade has reached its largest size",
    "time": "the time budget is used up",
    "acceptance": "as few background windows pass as was asked",
    "backgrounds": "the backgrounds hold no more mistakes to learn from; more of them would help",
    "positives": "too few examples still pass; raise hit_rate",
    "features": "no feature tells the examples from the backgrounds that still pass; check that "
    "these do not show the object",
}


class TrainingSummary(TypedDict):
    """A detector's `training_`."""

    n_objects: int
    n_held_out: int
    split: NotRequired[str]
    held_out_split: NotRequired[str | None]
    stages: NotRequired[list[dict[str, Any]]]
    stop_reason: str
    windows: NotRequired[list[dict[str, Any]]]
    classes: NotRequired[list[dict[str, Any]]]
    hit_rate: float | None
    false_per_megapixel: float | None


@dataclass(frozen=True, eq=False, kw_only=True)
class DetectorModel(ImageModel):
    """A first stage that proposes boxes, with all that both kinds of detector put after it."""

    threshold: float
    classes: tuple[str, ...] | tuple[int, ...] = (UNNAMED,)
    training: TrainingSummary | None = None  # a cascade from OpenCV has none
    value_range: ValueRange | None = None
    second_stage: SecondStage | None = None
    scale_spans: np.ndarray | None = None  # as in `Pipeline`
    class_spans: np.ndarray | None = None
    scene_span: np.ndarray | None = None

    kind = "detector"
    noun = "detector"

    @property
    def proposer(self) -> Proposer:
        raise NotImplementedError

    @property
    def features(self) -> str:
        raise NotImplementedError

    @functools.cached_property
    def pipeline(self) -> Pipeline:
        spans = self.scale_spans, self.class_spans, self.scene_span
        return Pipeline(self.proposer, self.second_stage, *spans)

    def planes_of(self, image: Any, channel_order: str, n_threads: int = 1) -> np.ndarray:
        """An array or a file as the (planes, height, width) bytes that the detector reads."""
        return image_planes(
            image, self.pipeline.n_planes, channel_order, self.value_range, n_threads
        )

    def search_range(
        self, min_size: Any, max_size: Any, scale_factor: Any, angles: Any
    ) -> SearchRange:
        """The arguments of `detect`, checked. Only a plain window's width implies a height."""
        if scale_factor is None:
            scale_factor = COARSE_SCALE_FACTOR if self.second_stage else DEFAULT_SCALE_FACTOR
        window = None if self.second_stage else self.proposer.windows[0]
        return search_range(window, min_size, max_size, scale_factor, angles)

    def least_score(self, threshold: Any, name: str = "threshold=") -> float:
        """None is the model's own. One chosen for a model of an earlier release may be too high."""
        least = self.threshold if threshold is None else checked_threshold(threshold)
        if self.second_stage and 1 < least < math.inf:
            raise ValueError(
                f"This detector's scores run from 0 to 1, so none reaches {name}{least:g}; "
                f"leave it out, for {self.threshold:g}."
            )
        return least

    def detect(
        self, image: Any, search: SearchRange, threshold: Any, channel_order: str, n_threads: int
    ) -> Detections:
        least = self.least_score(threshold)
        planes = self.planes_of(image, channel_order, n_threads)
        boxes, scores, angles, classes, _ = self.pipeline.detect(planes, search, n_threads)
        return Detections(boxes, scores, angles, np.array(self.classes)[classes])[scores >= least]

    def describe(self) -> Description:
        windows, training = [list(window) for window in self.proposer.windows], self.training
        shapes = ", ".join(f"{width}x{height}" for width, height in windows)
        rows = [
            ("Classes", shorten(", ".join(map(str, self.classes)), 300)),
            (
                "Features",
                f"{self.features}, in {'windows' if windows[1:] else 'a window'} of {shapes}",
            ),
            ("Second stage", "yes" if self.second_stage else "no"),
            ("Threshold", f"{self.threshold:.4g}"),
        ]
        sides = None
        if self.class_spans is not None and self.scale_spans is not None:
            sides = [_smallest_side(windows, self.scale_spans), math.ceil(self.class_spans.max())]
            rows.append(("Sizes", "about {} to {} pixels".format(*sides)))
        if training:
            if split := training.get("split"):
                held_out = ", with val held out" if training.get("held_out_split") else ""
                rows.append(("Split", f"{split}{held_out}"))
            reason = training["stop_reason"]
            rows.append(("Why it ended", STOP_REASONS.get(reason, reason)))
            if (rate := training["hit_rate"]) is not None:
                rows.append(("Held-out objects", f"{rate:.1%} of {training['n_held_out']:,} found"))
            if (rate := training["false_per_megapixel"]) is not None:
                rows.append(("False detections", f"{rate:.2g} a held-out megapixel"))
        facts: dict[str, Any] = {
            "classes": list(self.classes),
            "features": self.features,
            "window": windows[0],
        }
        facts |= {"windows": windows, "second_stage": bool(self.second_stage), "sides": sides}
        facts |= {"threshold": self.threshold, **self.sizes(), "training": training}
        return Description(facts, rows)

    def to_state(self) -> dict[str, Any]:
        """Each kind of detector adds its own keys."""
        return {
            "threshold": self.threshold,
            "classes": list(self.classes),
            "training": self.training,
            "value_range": self.value_range and list(self.value_range),
            "second_stage": self.second_stage and self.second_stage.to_state(),
            "scale_spans": self.scale_spans,
            "class_spans": self.class_spans,
            "scene_span": self.scene_span,
        }

    @staticmethod
    def shared_fields(state: dict[str, Any], n_windows: int) -> dict[str, Any]:
        """This class's fields, checked, for `from_state`. Files of one class may lack the later."""
        threshold, classes = state["threshold"], tuple(state.get("classes", [UNNAMED]))
        require(type(threshold) is float and math.isfinite(threshold), "it has no threshold")
        require({*map(type, classes)} in ({str}, {int}), "its classes are not names or numbers")
        require(n_windows <= MOST_WINDOWS, "it has too many windows")
        second = state.get("second_stage")
        require(second or n_windows == len(classes) == 1, "it lacks its second stage")
        return {
            "threshold": threshold,
            "classes": classes,
            "training": state["training"],
            "value_range": ValueRange.from_state(state),
            "second_stage": SecondStage.from_state(second, n_windows, len(classes))
            if second
            else None,
            "scale_spans": _spans(state.get("scale_spans"), n_windows),
            "class_spans": _spans(state.get("class_spans"), len(classes)),
            "scene_span": _spans(state.get("scene_span")),
        }


def _spans(stored: Any, *counts: int) -> np.ndarray | None:
    if stored is None:
        return None
    spans = np.array(stored, np.float64)
    require(
        spans.shape == (*counts, 2) and ((spans > 0) & (spans < 1e12)).all(),
        "its sizes are damaged",
    )
    return spans


def _smallest_side(windows: list[list[int]], spans: np.ndarray) -> int:
    return round(min(spans[:, 0].clip(SMALLEST_SCALE) * np.sqrt(np.prod(windows, axis=1))))


def search_range(
    window: tuple[int, int] | None, min_size: Any, max_size: Any, scale_factor: Any, angles: Any
) -> SearchRange:
    """The arguments of `detect`, checked."""
    least, most = _size(min_size, window, "min_size"), _size(max_size, window, "max_size")
    if least and most and (np.ceil(least) > np.floor(most)).any():
        raise ValueError(f"min_size, {min_size}, is larger than max_size, {max_size}.")
    if not (isinstance(scale_factor, Real) and 1 < float(scale_factor) < math.inf):
        raise ValueError(f"scale_factor must be a number above 1, not {scale_factor!r}.")
    degrees = _numbers(0 if angles is None else angles)
    if not (0 < len(degrees) <= _MOST_ANGLES and np.isfinite(degrees).all()):
        raise ValueError(f"angles must be 1 to {_MOST_ANGLES} numbers of degrees, not {angles!r}.")
    distinct = list({angle % 360: angle for angle in degrees[::-1].tolist()}.values())[::-1]
    return SearchRange(least, most or (math.inf, math.inf), float(scale_factor), distinct)


def checked_threshold(threshold: Any) -> float:
    if not isinstance(threshold, Real) or math.isnan(threshold):
        raise ValueError(f"threshold must be a number, not {threshold!r}.")
    return float(threshold)


def _size(size: Any, window: tuple[int, int] | None, name: str) -> tuple[float, float] | None:
    """One number is a width. As in OpenCV, zeros set no limit."""
    sides = _numbers(0 if size is None else size)
    if len(sides) in (1, 2) and not sides.any():
        return None
    if len(sides) not in (1, 2) or not (sides >= 1).all():
        raise ValueError(f"{name} must be a width, or a width and a height, not {size!r}.")
    sides = sides.clip(max=1e9)
    free = 1.0 if name == "min_size" else math.inf
    implied = sides[0] * window[1] / window[0] if window else free
    return sides[0], sides[1] if len(sides) == 2 else implied


def _numbers(values: Any) -> np.ndarray:
    """Empty unless `values` are one number, or a sequence of them."""
    items = list(values) if np.iterable(values) else [values]
    return np.array(items if all(isinstance(item, Real) for item in items) else [], np.float64)
