"""Joint proposals: weighted mean shift over each body part's pixels (Shotton et al., 2011)."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

_USUAL_FOCAL_LENGTH = 0.8  # widths of the image: a view of 64 degrees
_LEAST_PROBABILITY = 0.25
_MOST_POINTS, _N_STARTS, _MOST_STEPS = 1000, 8, 30


class Camera(NamedTuple):
    """A pinhole camera. Both fields are x and y, in pixels."""

    focal_length: np.ndarray
    principal_point: np.ndarray

    @classmethod
    def of(cls, shape: tuple[int, ...], focal_length: Any, principal_point: Any) -> Self:
        lengths = _USUAL_FOCAL_LENGTH * max(shape) if focal_length is None else focal_length
        point = (np.array(shape[::-1]) - 1) / 2 if principal_point is None else principal_point
        lengths, point = np.asarray(lengths, float), np.asarray(point, float)
        if lengths.shape not in ((), (2,)) or not ((lengths > 0) & (lengths < math.inf)).all():
            raise ValueError(
                f"focal_length must be one or two positive numbers, not {focal_length!r}."
            )
        if point.shape != (2,) or not np.isfinite(point).all():
            raise ValueError(f"principal_point must be an x and a y, not {principal_point!r}.")
        return cls(lengths * np.ones(2), point)


def propose_joints(
    places: np.ndarray,
    depths: np.ndarray,
    probabilities: np.ndarray,
    camera: Camera,
    bandwidth: float | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each part's 3-D position and confidence; NaN and 0 for one that is not seen.

    `places` is the (pixels, 2) x and y, and `probabilities` is (parts, pixels).
    """
    rays = (places - camera.principal_point) / camera.focal_length
    points = np.column_stack([rays * depths[:, None], depths])
    areas = depths**2 / camera.focal_length.prod()  # so that a part counts alike at any distance
    positions, confidences = np.full((len(probabilities), 3), np.nan), np.zeros(len(probabilities))
    for index, probability in enumerate(probabilities):
        if len(own := np.flatnonzero(probability >= _LEAST_PROBABILITY)):
            weights = probability[own] * areas[own]
            width = bandwidth or math.sqrt(weights.sum()) / 2
            positions[index] = strongest_mode(points[own], weights, width)
            pulls = areas * np.exp(-((points - positions[index]) ** 2).sum(axis=1) / width**2)
            confidences[index] = pulls @ probability / max(pulls.sum(), 1e-300)
    return positions, confidences


def strongest_mode(points: np.ndarray, weights: np.ndarray, bandwidth: float) -> np.ndarray:
    """The highest peak found of `sum(weight * exp(-|distance / bandwidth|²))`."""
    # Picks at even steps of the summed weight stand for all points, each with the same weight.
    total, count = weights.sum(), min(len(points), _MOST_POINTS)
    if count < len(points):
        picks = _evenly_by_weight(weights, total, count)
        points, weights = points[picks], np.full(count, total / count)
    origin = points.mean(axis=0)
    points = (points - origin) / bandwidth
    modes = points[_evenly_by_weight(weights, total, _N_STARTS)]
    squares = (points**2).sum(axis=1)
    for _ in range(_MOST_STEPS):
        distances = squares - 2 * modes @ points.T + (modes**2).sum(axis=1, keepdims=True)
        pulls = weights * np.exp(-distances.clip(0))
        heights, last = pulls.sum(axis=1), modes
        modes = pulls @ points / heights[:, None]
        if np.abs(modes - last).max() < 1e-2:
            break
    return origin + bandwidth * modes[heights.argmax()]


def _evenly_by_weight(weights: np.ndarray, total: float, count: int) -> np.ndarray:
    """Systematic sampling."""
    return np.searchsorted(weights.cumsum(), (np.arange(count) + 0.5) * total / count)
