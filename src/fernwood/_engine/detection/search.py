"""The multi-scale search for objects: every size at every angle, then non-maximum suppression."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..imaging.resize import halved
from ..imaging.warp import turning, warped_views
from .nms import non_max_suppression

DEFAULT_SCALE_FACTOR = 1.1
MOST_LEVELS = 10_000
_SMALLEST_SCALE = 0.5  # an image is enlarged at most twice


class SearchRange(NamedTuple):
    """The sizes, as (width, height), and angles to try. The default `min_size` is the window."""

    min_size: tuple[float, float] | None = None
    max_size: tuple[float, float] = (math.inf, math.inf)
    scale_factor: float = DEFAULT_SCALE_FACTOR
    angles: Sequence[float] = (0.0,)


class Detector(Protocol):
    """A cascade or a Hough forest: finds objects of its window's size in an image pyramid."""

    @property
    def window(self) -> tuple[int, int]: ...

    @property
    def n_planes(self) -> int: ...

    def candidates(
        self, planes: np.ndarray, scales: np.ndarray, scale_factor: float, n_threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Boxes in the image, and their positive scores."""


def detect(
    detector: Detector, planes: np.ndarray, search: SearchRange, n_threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The boxes, scores and angles of all candidates in a (planes, height, width) image."""
    size = np.array(planes.shape[:0:-1])
    found = [_at_angle(detector, planes, search, angle, n_threads) for angle in search.angles]
    boxes, scores, angles = map(np.concatenate, zip(*found, strict=True))
    kept = non_max_suppression(boxes, scores)
    whole = _in_whole_pixels(boxes[kept], angles[kept] % 360 == 0, size, search)
    return whole, scores[kept], angles[kept]


def n_scales(scale_factor: float, span: float) -> int:
    """How many scales, from 1 and growing by `scale_factor`, do not pass `span`."""
    count = math.floor(math.log(span) / math.log(scale_factor) + 1e-9) + 1 if span > 0 else 0
    if count > MOST_LEVELS:
        raise ValueError(
            f"A scale factor of {scale_factor} needs over {MOST_LEVELS:,} sizes of the image; "
            "use one of 1.01 or more."
        )
    return max(count, 0)


def octaves_of(
    planes: np.ndarray, scales: np.ndarray, n_threads: int
) -> tuple[list[np.ndarray], np.ndarray]:
    """The image, its half, its quarter...; and which of them is just above each scale.

    Resizing from that one averages fine detail, where resizing from the whole would alias it.
    """
    sources, octaves = [planes], np.log2(scales).clip(0).astype(np.int64)
    for _ in range(octaves.max(initial=0)):
        sources.append(halved(sources[-1], n_threads))
    return sources, octaves


def scales_of(window: tuple[int, int], size: np.ndarray, search: SearchRange) -> np.ndarray:
    """The factors by which to shrink an image of `size` so that the objects fit the window."""
    smallest = max(*np.divide(search.min_size or window, window), _SMALLEST_SCALE)
    largest = min(np.minimum(search.max_size, size.max()) / window)
    if search.min_size is None and _SMALLEST_SCALE <= min(np.divide(search.max_size, window)) < 1:
        smallest = largest
    count = n_scales(search.scale_factor, largest / smallest)
    return smallest * search.scale_factor ** np.arange(count, dtype=np.float64)


def _at_angle(
    detector: Detector, planes: np.ndarray, search: SearchRange, angle: float, n_threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size, matrix = np.array(planes.shape[:0:-1]), np.eye(3)
    scales = scales_of(detector.window, size, search)
    if not (len(scales) and planes.size):
        return np.empty((0, 4)), np.empty(0), np.empty(0)
    if angle % 360:
        matrix, view_size = turning(size, angle)
        planes = warped_views(planes, matrix[None], view_size)[0]
    boxes, scores = detector.candidates(planes, scales, search.scale_factor, n_threads)
    boxes = transform_boxes(boxes, matrix)
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    is_inside = ((centres >= 0) & (centres <= size)).all(axis=1)
    return boxes[is_inside], scores[is_inside], np.full(is_inside.sum(), float(angle))


def transform_boxes(boxes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Boxes of the same size, with their centres moved by a 3x3 affine matrix."""
    halves = boxes[:, 2:] / 2 - 0.5
    centres = np.einsum("ij,nj->ni", matrix[:2, :2], boxes[:, :2] + halves) + matrix[:2, 2]
    return np.hstack([centres - halves, boxes[:, 2:]])


def _in_whole_pixels(
    boxes: np.ndarray, is_upright: np.ndarray, size: np.ndarray, search: SearchRange
) -> np.ndarray:
    """Upright boxes end at the image's border. All keep to the size limits."""
    low, high = boxes[:, :2].copy(), boxes[:, :2] + boxes[:, 2:]
    low[is_upright], high[is_upright] = low[is_upright].clip(0), np.minimum(high[is_upright], size)
    sizes = np.rint(high - low).clip(np.ceil(search.min_size or 1), np.floor(search.max_size))
    corners = np.rint((low + high - sizes) / 2)
    corners[is_upright] = np.minimum(corners, size - sizes)[is_upright].clip(0)
    return np.hstack([corners, sizes]).astype(np.int32)
