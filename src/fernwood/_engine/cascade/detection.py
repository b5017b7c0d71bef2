"""Finding objects in an image: scan its pyramid at each angle, and merge the windows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..imaging.warp import turning, warped_views
from .merging import pooled, unrivalled
from .pyramid import n_rungs, pyramid_of
from .scanner import Scanner

USUAL_SCALE_FACTOR = 1.1
_SMALLEST_SCALE = 0.5  # an image is enlarged at most twice


@dataclass(frozen=True, eq=False)
class Detections:
    """Best first. A tilted object's box is turned about its middle, counter-clockwise."""

    boxes: np.ndarray  # (n, 4) int32: x, y, width, height
    scores: np.ndarray
    angles: np.ndarray  # degrees

    def __len__(self) -> int:
        return len(self.boxes)


class Search(NamedTuple):
    """Sizes are (width, height). Without `min_size`, the smallest object is the window."""

    min_size: tuple[float, float] | None = None
    max_size: tuple[float, float] = (math.inf, math.inf)
    scale_factor: float = USUAL_SCALE_FACTOR
    angles: Sequence[float] = (0.0,)


def detect(scanner: Scanner, planes: np.ndarray, search: Search, n_threads: int) -> Detections:
    """Every candidate. A score is the sum of the margins of the windows merged into it."""
    size = np.array(planes.shape[:0:-1])
    scales = _scales(scanner.cascade.window, size, search)
    found = [_at_angle(scanner, planes, scales, angle, n_threads) for angle in search.angles]
    boxes, scores, angles = map(np.concatenate, zip(*found, strict=True))
    kept = unrivalled(boxes, scores)
    # A finer ladder has more windows on each object.
    density = math.log(min(search.scale_factor, 1.5)) / math.log(USUAL_SCALE_FACTOR)
    whole = _in_whole_pixels(boxes[kept], angles[kept] % 360 == 0, size, search)
    return Detections(whole, scores[kept] * density, angles[kept])


def _scales(window: tuple[int, int], size: np.ndarray, search: Search) -> np.ndarray:
    smallest = max(*np.divide(search.min_size or window, window), _SMALLEST_SCALE)
    largest = min(np.minimum(search.max_size, size.max()) / window)
    if search.min_size is None and _SMALLEST_SCALE <= min(np.divide(search.max_size, window)) < 1:
        smallest = largest
    count = n_rungs(search.scale_factor, largest / smallest)
    return smallest * search.scale_factor ** np.arange(count, dtype=np.float64)


def _at_angle(
    scanner: Scanner, planes: np.ndarray, scales: np.ndarray, angle: float, n_threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size, matrix = np.array(planes.shape[:0:-1]), np.eye(3)
    if not (len(scales) and planes.size):
        return np.empty((0, 4)), np.empty(0), np.empty(0)
    if angle % 360:
        matrix, view_size = turning(size, angle)
        planes = warped_views(planes, matrix[None], view_size)[0]
    pyramid = pyramid_of(planes, scanner.cascade, scales)
    hits = scanner.scan(pyramid.sources, pyramid.layers, n_threads)
    boxes = moved(pyramid.boxes(hits.layers, hits.corners, scanner.cascade.window), matrix)
    middles = boxes[:, :2] + boxes[:, 2:] / 2
    is_inside = ((middles >= 0) & (middles <= size)).all(axis=1)
    boxes, scores = pooled(boxes[is_inside], hits.scores[is_inside])
    return boxes, scores, np.full(len(boxes), float(angle))


def moved(boxes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Boxes of the same size, with their middles where a matrix of `warp` takes them."""
    halves = boxes[:, 2:] / 2 - 0.5
    middles = np.einsum("ij,nj->ni", matrix[:2, :2], boxes[:, :2] + halves) + matrix[:2, 2]
    return np.hstack([middles - halves, boxes[:, 2:]])


def _in_whole_pixels(
    boxes: np.ndarray, is_upright: np.ndarray, size: np.ndarray, search: Search
) -> np.ndarray:
    """Upright boxes end at the image's border. All keep to the size limits."""
    low, high = boxes[:, :2].copy(), boxes[:, :2] + boxes[:, 2:]
    low[is_upright], high[is_upright] = low[is_upright].clip(0), np.minimum(high[is_upright], size)
    sizes = np.rint(high - low).clip(np.ceil(search.min_size or 1), np.floor(search.max_size))
    corners = np.rint((low + high - sizes) / 2)
    corners[is_upright] = np.minimum(corners, size - sizes)[is_upright].clip(0)
    return np.hstack([corners, sizes]).astype(np.int32)
