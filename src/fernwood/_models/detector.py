"""What cascades and Hough forests share once trained: detecting, and the record of training."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, NotRequired, TypedDict

import numpy as np

from .._data.images.planes import image_planes
from .._data.images.value_range import ValueRange
from .._engine.arrays import require
from .._engine.detection.search import Detector, SearchRange
from .base import Description, ImageModel
from .detections import Detections

UNNAMED = "object"  # the class of boxes that have no label
_MOST_ANGLES = 360
STOP_REASONS = {
    "stages": "all stages are trained",
    "trees": "all trees are grown",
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
    hit_rate: float | None
    false_per_megapixel: float | None


@dataclass(frozen=True, eq=False, kw_only=True)
class DetectorModel(ImageModel):
    """A detector with its default threshold, and the scaling of its training images."""

    threshold: float
    classes: tuple[str, ...] | tuple[int, ...] = (UNNAMED,)
    training: TrainingSummary | None = None  # a cascade from OpenCV has none
    value_range: ValueRange | None = None

    kind = "detector"
    noun = "detector"

    @property
    def detector(self) -> Detector:
        raise NotImplementedError

    @property
    def features(self) -> str:
        raise NotImplementedError

    def planes_of(self, image: Any, channel_order: str, n_threads: int = 1) -> np.ndarray:
        """An array or a file as the (planes, height, width) bytes that the detector reads."""
        return image_planes(
            image, self.detector.n_planes, channel_order, self.value_range, n_threads
        )

    def detect(
        self, image: Any, search: SearchRange, threshold: Any, channel_order: str, n_threads: int
    ) -> Detections:
        """A `threshold` of None is the model's own."""
        least = self.threshold if threshold is None else checked_threshold(threshold)
        planes = self.planes_of(image, channel_order, n_threads)
        boxes, scores, angles = detect(self.detector, planes, search, n_threads)
        labels = np.array(self.classes)[np.zeros(len(boxes), int)]
        return Detections(boxes, scores, angles, labels)[scores >= least]

    def describe(self) -> Description:
        (width, height), training = self.detector.window, self.training
        rows = [
            ("Features", f"{self.features}, in a window of {width}x{height}"),
            ("Threshold", f"{self.threshold:.4g}"),
        ]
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
        facts = {"features": self.features, "window": [width, height], "threshold": self.threshold}
        return Description(facts | self.sizes() | {"training": training}, rows)

    def to_state(self) -> dict[str, Any]:
        """Each kind of detector adds its own key."""
        value_range = self.value_range and list(self.value_range)
        state = {"threshold": self.threshold, "training": self.training, "value_range": value_range}
        return state | {"classes": list(self.classes)}

    @staticmethod
    def shared_fields(state: dict[str, Any]) -> dict[str, Any]:
        """This class's fields, checked, for `from_state`."""
        threshold, value_range = state["threshold"], ValueRange.from_state(state)
        require(type(threshold) is float and math.isfinite(threshold), "it has no threshold")
        classes = tuple(state.get("classes", [UNNAMED]))
        require({*map(type, classes)} in ({str}, {int}), "its classes are not names or numbers")
        fields = {"threshold": threshold, "training": state["training"], "value_range": value_range}
        return fields | {"classes": classes}


def search_range(
    window: tuple[int, int], min_size: Any, max_size: Any, scale_factor: Any, angles: Any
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


def _size(size: Any, window: tuple[int, int], name: str) -> tuple[float, float] | None:
    """One number is a width. As in OpenCV, zeros set no limit."""
    sides = _numbers(0 if size is None else size)
    if len(sides) in (1, 2) and not sides.any():
        return None
    if len(sides) not in (1, 2) or not (sides >= 1).all():
        raise ValueError(f"{name} must be a width, or a width and a height, not {size!r}.")
    sides = sides.clip(max=1e9)
    return sides[0], sides[1] if len(sides) == 2 else sides[0] * window[1] / window[0]


def _numbers(values: Any) -> np.ndarray:
    """Empty unless `values` are one number, or a sequence of them."""
    items = list(values) if np.iterable(values) else [values]
    return np.array(items if all(isinstance(item, Real) for item in items) else [], np.float64)
