"""Positive examples: a crop of each object with a margin, and augmented views of the crops."""

from typing import NamedTuple

import numpy as np

from ..._runtime.threads import run_all
from ..imaging.resize import halved
from ..imaging.retouch import retouched
from ..imaging.warp import warped_views

_MARGIN = 0.2  # of the window, on each side
_SHIFT = 1.0  # pixels of the window: the scanner's step is 2
_GROWTH = 0.06  # half of the scanner's usual step from size to size, and a little more
_STRETCH = 0.03
_ROTATION = np.radians(6)  # the standard deviation, for a square; long objects turn less
_CUT_SHARE, _MOST_CUT = 0.08, 0.27  # of the views; of a side
_HARD_SHARE = 0.2
_VIEWS_PER_JOB = 1024


class CropShape(NamedTuple):
    """The size to which every example is cropped and resized. Pairs are (width, height)."""

    window: tuple[int, int]
    zoom: float  # of the object, over the window

    @property
    def inner(self) -> np.ndarray:
        return np.rint(np.multiply(self.window, self.zoom)).astype(int)

    @property
    def margin(self) -> np.ndarray:
        return np.ceil(self.inner * _MARGIN).astype(int)

    @property
    def size(self) -> np.ndarray:
        return self.inner + 2 * self.margin

    def crop(self, planes: np.ndarray, box: np.ndarray, is_scene: bool = False) -> np.ndarray:
        """The crop around a box, which keeps its area but takes the window's aspect ratio.

        Past its border a scene is repeated, as in a scan. Any other image is mirrored.
        """
        ratio, size = np.sqrt(box[2] * box[3] / self.inner.prod()), self.size
        centre, reach = box[:2] + box[2:] / 2, size * ratio / 2 + 1
        low, high = np.floor(centre - reach).astype(int), np.ceil(centre + reach).astype(int)
        inside = _repeated if is_scene else _mirrored
        rows, columns = (
            inside(np.arange(low[axis], high[axis]), planes.shape[2 - axis]) for axis in (1, 0)
        )
        part = planes[:, rows, columns.min() : columns.max() + 1].take(columns - columns.min(), 2)
        scales = np.ones(2)
        while ratio * scales.min() >= 2:
            part = halved(part)
            scales = part.shape[:0:-1] / (high - low)
        matrix = np.diag([*(ratio * scales), 1])
        matrix[:2, 2] = (centre - low - ratio * (size - 1) / 2) * scales - 0.5
        return warped_views(part, matrix[None], tuple(size))[0]


class ExampleCrops(NamedTuple):
    crop_shape: CropShape
    crops: np.ndarray  # (planes, n, height, width) uint8
    augment: bool
    mirror: bool
    are_cut: bool = False  # some views are, as if by the frame
    are_hard: bool = False  # some have a hard contrast
    classes: np.ndarray = np.empty(0, np.int64)  # as numbers. Rare ones are shown more often

    @property
    def n_objects(self) -> int:
        return self.crops.shape[1]

    @property
    def n_views(self) -> float:
        """How many distinct views there are."""
        return self.n_objects * (1 + self.mirror) * (1e9 if self.augment else 1)

    def views(self, count: int, random: np.random.Generator, n_threads: int) -> np.ndarray:
        """Up to `count` patches, which show the objects of a class about equally often."""
        numbers = np.arange(int(min(count, self.n_views)))
        shown = np.arange(self.n_objects)
        if self.augment and len(self.classes):
            counts = np.bincount(self.classes)[self.classes]
            shown = shown.repeat(np.rint(np.sqrt(counts.max() / counts)).clip(1, 8).astype(int))
        rounds, places = np.divmod(numbers, max(len(shown), 1))
        objects = random.permutation(shown)[places]
        flips = np.where(self.mirror & ((rounds + objects) % 2 == 1), -1, 1)
        matrices, window = self._matrices(objects, flips, random), self.crop_shape.window
        stack = self.crops.reshape(len(self.crops), -1, self.crop_shape.size[0])
        patches = np.empty((len(numbers), len(stack), window[1], window[0]), np.uint8)
        firsts = range(0, len(numbers), _VIEWS_PER_JOB)

        def work(job: tuple[int, np.random.Generator]) -> None:
            part = slice(job[0], job[0] + _VIEWS_PER_JOB)
            views = warped_views(stack, matrices[part], window)
            patches[part] = retouched(views, job[1]) if self.augment else views
            if self.augment and self.are_hard:
                harden_some(patches[part], job[1])
            if self.augment and self.are_cut:
                cut_some(patches[part], job[1])

        run_all(work, list(zip(firsts, random.spawn(len(firsts)), strict=True)), n_threads)
        return patches

    def mosaic(self, objects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Some objects in a grid, as one image; and their boxes."""
        shape, (width, height) = self.crop_shape, self.crop_shape.size
        n_columns = max(round(np.sqrt(len(objects) * height / width)), 1)
        grid = np.resize(objects, (-(-len(objects) // n_columns), n_columns))
        cells = self.crops[:, grid]
        image = cells.transpose(0, 1, 3, 2, 4).reshape(len(cells), -1, n_columns * width)
        corners = np.column_stack(np.divmod(np.arange(grid.size), n_columns)[::-1])
        corners = corners * (width, height) + shape.margin
        sizes = np.broadcast_to(shape.inner, corners.shape)
        return image, np.hstack([corners, sizes]).astype(float)

    def _matrices(
        self, objects: np.ndarray, flips: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """A random affine matrix for each view, from its window into the stacked crops."""
        count, window, size = len(objects), np.array(self.crop_shape.window), self.crop_shape.size
        shifts = random.uniform(-_SHIFT, _SHIFT, (count, 2)) * self.augment
        growths = random.uniform(-_GROWTH, _GROWTH, (count, 1))
        growths = np.exp((growths + random.normal(0, _STRETCH, (count, 2))) * self.augment)
        angles = random.normal(0, _ROTATION * window.min() / window.max(), count) * self.augment
        scales = growths * self.crop_shape.inner / window
        scales[:, 0] *= flips
        matrices = np.tile(np.eye(3), (count, 1, 1))
        rotation = np.array([[np.cos(angles), -np.sin(angles)], [np.sin(angles), np.cos(angles)]])
        matrices[:, :2, :2] = rotation.transpose(2, 0, 1) * scales[:, None]
        centres = np.einsum("nij,nj->ni", matrices[:, :2, :2], (window - 1) / 2 + shifts)
        matrices[:, :2, 2] = (size - 1) / 2 - centres + np.outer(objects, [0, size[1]])
        return matrices


def cut_some(patches: np.ndarray, random: np.random.Generator) -> None:
    """In some of (n, planes, height, width), repeat a line out to a side, as past a border."""
    for index in np.flatnonzero(random.random(len(patches)) < _CUT_SHARE):
        for side in random.integers(4, size=1 + (random.random() < 0.4)):
            turned = np.rot90(patches[index], side, (1, 2))
            count = int(random.uniform(0.05, _MOST_CUT) * turned.shape[1])
            turned[:, :count] = turned[:, count, None]


def harden_some(images: np.ndarray, random: np.random.Generator) -> None:
    """Give some of (n, planes, height, width) the contrast of a print or an overexposure."""
    some = random.random(len(images)) < _HARD_SHARE
    greys, (shifts, gains) = images[some, 0], random.random((2, some.sum(), 1, 1), np.float32)
    middles = greys.mean((1, 2), np.float32, keepdims=True) * (0.6 + 0.6 * shifts)
    images[some, 0] = ((greys - middles) * (1.3 + 4 * gains**2) + 128).clip(0, 255)


def _repeated(places: np.ndarray, length: int) -> np.ndarray:
    return places.clip(0, length - 1)


def _mirrored(places: np.ndarray, length: int) -> np.ndarray:
    folded = places % (2 * length)
    return np.minimum(folded, 2 * length - 1 - folded)
