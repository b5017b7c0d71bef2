"""The arguments of a detector's `detect`, checked."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from .._engine.arrays import require
from .._engine.detection.search import SearchRange

_MOST_ANGLES = 360


@dataclass(frozen=True, eq=False)
class Detections:
    boxes: np.ndarray
    scores: np.ndarray
    angles: np.ndarray

    def __len__(self) -> int:
        return len(self.boxes)


def search_of(
    window: tuple[int, int], min_size: Any, max_size: Any, scale_factor: Any, angles: Any
) -> SearchRange:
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


def stored_threshold(state: dict[str, Any]) -> float:
    threshold = state["threshold"]
    require(type(threshold) is float and math.isfinite(threshold), "it has no threshold")
    return threshold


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
