"""What the second stage sees of a box: a square crop, described by histograms and thumbnails.

Saved models depend on these numbers.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...imaging.descriptors import colour_cells, rows_of, shape_cells
from ...imaging.histograms import texture_histograms
from ...imaging.resize import halved, resized_parts

_UNIT = 64  # features are bytes, in which this is 1
_ASPECT_COPIES = 4  # so that dropout leaves some


class Descriptor(NamedTuple):
    """The names of the fields are keys in model files."""

    side: int  # of the crop, in pixels; a multiple of 16
    margin: float  # around the box, in its sizes. Crops show no surroundings, so theirs is negative
    n_cells: int  # of gradient histograms, along a side
    thumbnail_step: int  # pixels of the crop for one of the thumbnail
    n_planes: int

    def crops(
        self, octaves: Sequence[np.ndarray], boxes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """From an image and its halves. Boxes snap to the crops' pixels, and come back as cut."""
        size, whole = np.array(octaves[0].shape[:0:-1]), 1 + 2 * self.margin
        levels = np.maximum(np.rint(size * self.side / (whole * boxes[:, 2:])), 1)
        steps = size / levels
        corners = np.rint((boxes[:, :2] + boxes[:, 2:] / 2) / steps - self.side / 2)
        sources = _octaves_for(steps).clip(max=len(octaves) - 1)
        crops = np.empty((len(boxes), self.n_planes, self.side, self.side), np.uint8)
        places = np.hstack([levels, corners])
        for at in set(sources.tolist()):
            own, planes = sources == at, octaves[at][: self.n_planes]
            crops[own] = resized_parts(planes, places[own], (self.side, self.side))
        sizes = self.side * steps / whole
        return crops, np.hstack([corners * steps + self.margin * sizes, sizes])

    def octaves(self, planes: np.ndarray, boxes: np.ndarray, n_threads: int) -> list[np.ndarray]:
        """The image and as many halves of it as these boxes need."""
        octaves = [np.ascontiguousarray(planes[: self.n_planes])]
        steps = boxes[:, 2:] * (1 + 2 * self.margin) / self.side
        for _ in range(_octaves_for(steps).max(initial=0)):
            octaves.append(halved(octaves[-1], n_threads))
        return octaves

    def rows(self, crops: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """(n, features) int8."""
        grey, aspects = crops[:, 0], np.log(boxes[:, 2:3] / boxes[:, 3:], dtype=np.float32)
        thumbnails = _means(crops[:, :1], self.thumbnail_step)
        means, deviations = _moments(thumbnails)
        parts = [
            aspects.repeat(_ASPECT_COPIES, axis=1) / 2,
            shape_cells(grey, (self.n_cells, self.n_cells)),
            2 * np.sqrt(texture_histograms(grey, (2, 2), margin=3)),
            (thumbnails - means) / (4 * deviations + 32),
            means / 128,
            deviations / 32,
        ]
        if self.n_planes == 3:
            tints = _means(crops[:, 1:], 8)
            means, deviations = _moments(tints)
            parts += [colour_cells(crops, (3, 3)), (tints - means) / (4 * deviations + 8)]
        rows = np.hstack([rows_of(part) for part in parts])
        rows *= _UNIT
        return rows.clip(-127, 127, out=rows).astype(np.int8)

    @property
    def n_features(self) -> int:
        crop = np.zeros((1, self.n_planes, self.side, self.side), np.uint8)
        return self.rows(crop, np.ones((1, 4))).shape[1]


def _octaves_for(steps: np.ndarray) -> np.ndarray:
    return np.log2(1.2 * np.sqrt(steps[:, 0] * steps[:, 1])).clip(0).astype(np.int64)


def _means(images: np.ndarray, step: int) -> np.ndarray:
    """Of squares of `step` pixels, in (n, planes, height, width)."""
    n_images, n_planes, height, width = images.shape
    rows = images.reshape(n_images, n_planes, height // step, step, width).sum(3, np.uint16)
    sums = np.add.reduce([rows[..., at::step] for at in range(step)], dtype=np.float32)
    return sums / np.float32(step * step)


def _moments(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each plane's mean, and the deviation from those."""
    means = images.mean(axis=(2, 3), keepdims=True)
    return means, np.sqrt(np.square(images - means).mean(axis=(1, 2, 3), keepdims=True))
