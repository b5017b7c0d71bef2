"""Where in space each part of a body is."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from .._engine.pixels.joints import strongest_mode
from .._engine.pixels.prediction import probabilities_of
from .._models.pixels import FittedPixels
from .._parameters import number

_USUAL_FOCAL_LENGTH = 0.8  # widths of the image: a view of 64 degrees
_LEAST_PROBABILITY = 0.25


class Joints(NamedTuple):
    """A row for each part. One that is not seen has NaN for its place, and confidence 0."""

    parts: np.ndarray  # the labels
    positions: np.ndarray  # (n, 3): to the right, down, and away from the camera
    pixels: np.ndarray  # (n, 2): x and y in the image
    confidences: np.ndarray  # 0 to 1


class Camera(NamedTuple):
    """In pixels, across and down."""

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


def joints_of(
    fitted: FittedPixels,
    depth: np.ndarray,
    name: str,
    camera: Camera,
    bandwidth: Any,
    push: Any,
    n_threads: int,
) -> Joints:
    if bandwidth is not None and not number(1e-12, 1e12).accepts(bandwidth):
        raise ValueError(f"bandwidth must be a positive distance, not {bandwidth!r}.")
    if not number(0, 1e12).accepts(push):
        raise ValueError(f"push must be a distance of 0 or more, not {push!r}.")
    tiles = [
        (np.column_stack(where[:0:-1]), probabilities_of(sums))
        for where, sums in fitted.predictor.tiles(fitted.scaled(depth, name), n_threads)
    ]
    nothing = np.empty((0, 2), int), np.empty((0, len(fitted.classes)))
    places, shares = map(np.concatenate, zip(nothing, *tiles, strict=True))
    away = depth[0, 0, places[:, 1], places[:, 0]].astype(np.float64)
    rays = (places - camera.principal_point) / camera.focal_length
    points = np.column_stack([rays * away[:, None], away])
    areas = away**2 / camera.focal_length.prod()  # so that a pixel counts alike at any distance

    is_part = fitted.classes != 0
    positions, confidences = np.full((is_part.sum(), 3), np.nan), np.zeros(is_part.sum())
    for index, share in enumerate(shares.T[is_part]):
        if len(own := np.flatnonzero(share >= _LEAST_PROBABILITY)):
            weights = share[own] * areas[own]
            width = bandwidth or math.sqrt(weights.sum()) / 2
            positions[index] = strongest_mode(points[own], weights, width)
            pulls = areas * np.exp(-((points - positions[index]) ** 2).sum(axis=1) / width**2)
            confidences[index] = pulls @ share / max(pulls.sum(), 1e-300)
    pixels = positions[:, :2] / positions[:, 2:] * camera.focal_length + camera.principal_point
    positions *= 1 + push / np.linalg.norm(positions, axis=1, keepdims=True)
    return Joints(fitted.classes[is_part], positions, pixels, confidences)
