"""Images in which to mine negatives, and the augmented views that stretch a small set of them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..imaging.resize import halved, resized
from ..imaging.retouch import retouched
from ..imaging.warp import turning, warped_views
from .examples import ExampleCrops
from .nms import areas, best_ious, clipped, most_covered, transform_boxes

_LONGEST_SIDE = 1024
_MOSAIC_SIDE = 512
_MOST_IOU = 0.3  # of a negative with an object
_STRETCH = 0.5  # the logarithm of the most by which a view is enlarged along one side
_LEAST_VISIBLE = 0.5  # of an object's area
NO_BOXES = np.empty((0, 4))


class Background(NamedTuple):
    planes: np.ndarray
    objects: np.ndarray = NO_BOXES
    ignored: np.ndarray = NO_BOXES  # neither object nor background
    classes: np.ndarray = np.empty(0, np.int64)  # of the objects, as numbers
    zoom: float = 1.0  # its pixels for one of the user's image

    @property
    def size(self) -> np.ndarray:
        return np.array(self.planes.shape[:0:-1])

    def halved(self) -> "Background":
        planes = halved(self.planes)
        shares = np.tile(planes.shape[:0:-1] / self.size, 2)
        objects, ignored = self.objects * shares, self.ignored * shares
        return Background(planes, objects, ignored, self.classes, self.zoom / 2)

    def part(self, corner: Any, size: Any) -> "Background":
        """It shares the pixels, and keeps all the boxes."""
        (left, top), shift = corner, np.append(corner, [0, 0])
        planes = self.planes[:, top : top + size[1], left : left + size[0]]
        return self._replace(
            planes=planes, objects=self.objects - shift, ignored=self.ignored - shift
        )

    def framed(self) -> "Background":
        """With boxes that end at its border. An object that is mostly outside is ignored."""
        objects, ignored = clipped(self.objects, self.size), clipped(self.ignored, self.size)
        is_kept = areas(objects) >= _LEAST_VISIBLE * areas(self.objects)
        ignored = np.vstack([ignored, objects[~is_kept]])
        ignored = ignored[areas(ignored) > 0]
        return self._replace(
            objects=objects[is_kept], ignored=ignored, classes=self.classes[is_kept]
        )

    def as_background(self, number: int) -> "Background":
        """The flip of that number, without a copy. In all but the first, objects are ignored."""
        if not number:
            return self
        planes, matrix = self._flip(number)
        boxes = transform_boxes(np.vstack([self.objects, self.ignored]), np.linalg.inv(matrix))
        ignored = _turned(boxes) if number & 4 else boxes
        return Background(planes, ignored=ignored, zoom=self.zoom)

    def flipped(self, number: int) -> "View":
        """One of the eight flips and quarter turns: 0 is the image itself, and 1 its mirror."""
        planes, matrix = self._flip(number)
        return View(self, np.ascontiguousarray(planes), matrix)

    def _flip(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        planes, matrix = self.planes, np.eye(3)
        for axis in (0, 1):
            if number >> axis & 1:
                planes = np.flip(planes, 2 - axis)
                matrix[axis, axis], matrix[axis, 2] = -1, planes.shape[2 - axis] - 1
        if number & 4:
            planes, matrix = planes.swapaxes(1, 2), matrix[:, [1, 0, 2]]
        return planes, matrix

    def view(self, number: int, augment: bool, random: np.random.Generator) -> "View":
        """Views 0 to 7 are the flips, and later ones random warps. From 2 on they are relit."""
        if number < 8 or not augment:
            _, planes, matrix = self.flipped(number)
        else:
            size = np.array(self.planes.shape[:0:-1])
            matrix, view_size = turning(size, random.uniform(0, 360), is_whole=False)
            stretch = np.exp(random.uniform(-_STRETCH, 0, 2))
            matrix = matrix @ np.diag([*stretch, 1])
            stretched_size = tuple((view_size / stretch).astype(int))
            planes = warped_views(self.planes, matrix[None], stretched_size)[0]
        if augment and number >= 2:
            planes = retouched(planes[None], random)[0]
            if random.random() < 0.25:
                planes[0] = 255 - planes[0]
        return View(self, planes, matrix)


class View(NamedTuple):
    background: Background
    planes: np.ndarray
    matrix: np.ndarray  # 3x3, from the view's pixels to the background's

    def is_negative(self, boxes: np.ndarray) -> np.ndarray:
        """Which of some boxes in the view show no object."""
        objects, ignored = self.background.objects, self.background.ignored
        boxes = transform_boxes(boxes, self.matrix)
        is_negative = np.ones(len(boxes), bool)
        # A turned window is compared in both of its shapes.
        for shape in (boxes, _turned(boxes)) if abs(self.matrix[0, 1]) > 0.1 else (boxes,):
            is_negative &= best_ious(shape, objects)[0] <= _MOST_IOU
            is_negative &= most_covered(shape, ignored) <= _MOST_IOU * areas(shape)
        return is_negative


class Dataset(NamedTuple):
    """What the detector of one window learns from."""

    examples: ExampleCrops
    backgrounds: Sequence[Background]
    scale_span: tuple[float, float] | None = None  # of the objects over the window, with a margin


def limited_to(background: Background, n_pixels: float, random: np.random.Generator) -> Background:
    """A random part of about `n_pixels`. A far larger image is halved first."""
    while background.planes[0].size > 4 * max(n_pixels, 1):
        background = background.halved()
    if background.planes[0].size <= n_pixels:
        return background
    size = background.size
    own = np.ceil(size * np.sqrt(n_pixels / size.prod())).astype(int)
    part = background.part(random.integers(size - own + 1), own)
    return part._replace(planes=part.planes.copy())


def near_misses(
    examples: ExampleCrops, n_mosaics: int, random: np.random.Generator
) -> list[Background]:
    """Mosaics of enlarged examples, whose windows teach that a part is not the object."""
    count = max(_MOSAIC_SIDE**2 // (4 * int(examples.crop_shape.size.prod())), 1)
    objects, mosaics = random.permutation(examples.n_objects)[: n_mosaics * count], []
    for first in range(0, len(objects), count):
        planes, boxes = examples.mosaic(objects[first : first + count])
        size = 2 * planes.shape[2], 2 * planes.shape[1]
        mosaics.append(Background(resized(planes, size), 2 * boxes))
    return mosaics


def in_even_pieces(backgrounds: Sequence[Background], window: tuple[int, int]) -> list[Background]:
    """Large images cut up and small ones joined, so that each is a fair share of the work."""
    small: list[np.ndarray] = []
    others: list[Background] = []
    for background in backgrounds:
        has_boxes = len(background.objects) + len(background.ignored) > 0
        if not has_boxes and background.planes[0].size < 16 * window[0] * window[1]:
            small += [background.planes] if background.planes.size else []
        else:
            others += _pieces(background, max(_LONGEST_SIDE, 4 * max(window)))
    side = max(_MOSAIC_SIDE, 4 * max(window))
    rows = [_side_by_side(run).swapaxes(1, 2) for run in _runs(small, side)]
    mosaics = [_side_by_side(run).swapaxes(1, 2) for run in _runs(rows, side // 2)]
    others += [Background(np.ascontiguousarray(mosaic)) for mosaic in mosaics]
    return [one for one in others if np.greater_equal(one.planes.shape[:0:-1], window).all()]


def _turned(boxes: np.ndarray) -> np.ndarray:
    """By a quarter, about their centres."""
    return np.hstack([boxes[:, :2] + (boxes[:, 2:] - boxes[:, :1:-1]) / 2, boxes[:, :1:-1]])


def _pieces(background: Background, longest: int) -> Iterator[Background]:
    columns, rows = (np.linspace(0, n, -(-n // longest) + 1).astype(int) for n in background.size)
    for top, bottom in pairwise(rows):
        for left, right in pairwise(columns):
            yield background.part((left, top), (right - left, bottom - top))


def _runs(images: list[np.ndarray], width: int) -> Iterator[list[np.ndarray]]:
    """Images of like height that are together about so wide."""
    run, taken = [], 0
    for image in sorted(images, key=lambda image: image.shape[1]):
        run.append(image)
        taken += image.shape[2]
        if taken >= width:
            yield run
            run, taken = [], 0
    if run:
        yield run


def _side_by_side(images: list[np.ndarray]) -> np.ndarray:
    height = images[-1].shape[1]
    padded = [
        np.pad(one, ((0, 0), (0, height - one.shape[1]), (0, 0)), "reflect") for one in images
    ]
    return np.concatenate(padded, axis=2)
