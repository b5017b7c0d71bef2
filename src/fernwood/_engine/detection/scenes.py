"""Annotated scenes within a memory limit, and close-ups of their objects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..imaging.resize import resized_parts
from .backgrounds import Background, Dataset
from .nms import areas
from .search import SMALLEST_SCALE

_CONTEXT = 0.6  # of an object's size, on each side of its close-up
_LARGEST_SIDE = 72  # of the object in a close-up
CLOSE_UP_PIXELS = 15_000  # about, if the object is large
_FADE, _HOLE = 0.11, 0.58  # of a crop, in its half sizes
_HOLLOW_SHARE = 0.08
_SMALL_SIDE = 24  # a scene is not halved if objects would get smaller


class SceneSet(NamedTuple):
    """The training data or the held-out data of a detector."""

    datasets: Sequence[Dataset]  # one for each window
    scenes: Sequence[Background]  # with objects or without
    close_ups: Sequence[Background]  # each of its first object; only for a second stage

    @property
    def n_objects(self) -> int:
        return sum(one.examples.n_objects for one in self.datasets)

    @property
    def has_boxes(self) -> bool:
        return any(len(scene.objects) for scene in self.scenes)


def scanned_pixels(scenes: Sequence[Background], spans: np.ndarray | None) -> np.ndarray:
    """Of the largest pyramid level of each, to which a scan's cost is in proportion."""
    least = 1.0 if spans is None else spans.min()
    scales = np.maximum([least * one.zoom for one in scenes], SMALLEST_SCALE)
    return np.array([one.planes[0].size for one in scenes]) / scales**2


def within(
    scenes: Sequence[Background], spans: np.ndarray | None, most_pixels: float
) -> list[Background]:
    """As many as can be scanned with so many pixels, and at least one, with objects if any has."""
    order = np.random.default_rng(0).permutation(len(scenes))
    order = np.roll(order, -np.argmax([len(scenes[at].objects) > 0 for at in order]))
    shuffled = [scenes[at] for at in order]
    return shuffled[: np.searchsorted(scanned_pixels(shuffled, spans).cumsum(), most_pixels) + 1]


def close_up(scene: Background, index: int) -> Background:
    """An object with its surroundings. It comes first among the objects there."""
    box, order = scene.objects[index], np.roll(np.arange(len(scene.objects)), -index)
    reach = _CONTEXT * np.maximum(box[2:], np.sqrt(box[2] * box[3]))
    low = np.floor(box[:2] - reach).astype(int).clip(0)
    high = np.ceil(box[:2] + box[2:] + reach).astype(int)
    part = scene._replace(objects=scene.objects[order], classes=scene.classes[order])
    part = part.part(low, high - low)
    while areas(part.objects)[0] > _LARGEST_SIDE**2:
        part = part.halved()

    def touches(boxes: np.ndarray) -> np.ndarray:
        return ((boxes[:, :2] < part.size) & (boxes[:, :2] + boxes[:, 2:] > 0)).all(axis=1)

    near, ignored = touches(part.objects), part.ignored[touches(part.ignored)]
    return Background(
        part.planes.copy(), part.objects[near], ignored, part.classes[near], part.zoom
    )


def pasted(crop: Background, backdrop: Background, random: np.random.Generator) -> Background:
    """A close-up of a crop, faded into a random place of a background.

    Some get background in their middle too, and are then no object: an outline is not enough.
    """
    size, margin = crop.size, crop.size // 4 + 1
    whole = size + 2 * margin
    level = np.maximum(backdrop.size, whole)
    place = np.append(level, random.integers(level - whole + 1))
    planes = resized_parts(backdrop.planes, place[None], tuple(whole))[0].astype(np.float32)
    planes += random.random() * (crop.planes.mean((1, 2)) - planes.mean((1, 2)))[:, None, None]
    across, down = (np.abs(np.linspace(-1, 1, side, dtype=np.float32)) for side in size)
    opacity = np.minimum((1 - np.maximum(across, down[:, None])) / _FADE + 0.1, 1)
    is_hollow = random.random() < _HOLLOW_SHARE
    if is_hollow:
        opacity *= ((np.hypot(across, down[:, None]) - _HOLE) / _FADE).clip(0, 1)
    inner = planes[:, margin[1] : -margin[1], margin[0] : -margin[0]]
    inner += opacity * (crop.planes - inner)
    box = np.array([[*margin, *size]], float)
    return crop._replace(
        planes=planes.clip(0, 255).astype(np.uint8),
        objects=box,
        classes=np.where(is_hollow, -1, crop.classes),
    )


def reduced(
    scene: Background, n_pixels: float, least_side: float, random: np.random.Generator
) -> Background:
    """Within `n_pixels`: halved while its objects stay clear, and then cut around one of them."""
    while scene.planes[0].size > n_pixels and least_side * scene.zoom / 2 >= _SMALL_SIDE:
        scene = scene.halved()
    while scene.planes[0].size > n_pixels and 2 * areas(scene.objects).min() > n_pixels:
        scene = scene.halved()
    if scene.planes[0].size <= n_pixels:
        return scene
    size = np.ceil(scene.size * np.sqrt(n_pixels / scene.size.prod())).astype(int)
    box = random.choice(scene.objects)
    corner = box[:2] + (box[2:] - size) * random.random(2)
    part = scene.part(corner.clip(0, scene.size - size).astype(int), size)
    return part._replace(planes=part.planes.copy())
