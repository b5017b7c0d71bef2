"""A detector's training set: from a user's images and boxes to examples and backgrounds."""

import os
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np

from ..._engine.detection.backgrounds import (
    NO_BOXES,
    Background,
    Dataset,
    in_even_pieces,
    limited_to,
)
from ..._engine.detection.examples import CropShape, ExampleCrops
from ..._io.annotations import Scenes
from ..._runtime.threads import run_all
from ..._warnings import warn
from .planes import image_planes, is_path, value_range_of
from .scenes import AnnotatedImage, classes_of, listed, pictures_of
from .value_range import ValueRange

_MOST_SQUARES = 4.2  # a window's area, in squares of its longest allowed short side
_MOST_ZOOM = 1.5  # examples keep some detail beyond the window's, for their shifts and turns
_LARGEST_USUAL_CROP = 600
_MOST_BACKGROUNDS = 2000
_MOST_HELD_OUT = 500  # objects
_MOST_HELD_OUT_SCENES = 200  # of a val split, as backgrounds
_FEWEST_HELD_OUT = 3
_EXAMPLES_SHARE, _BACKGROUNDS_SHARE = 0.1, 0.15  # of the memory limit
_MOSTLY = 0.9  # colour is learned if this share of the examples, and of the backgrounds, have it
_LEAST_TINT = 6


class _Loaded(NamedTuple):
    crops: list[np.ndarray]
    background: Background | None
    has_colour: bool


class DetectionSet(NamedTuple):
    """Checked, but not yet read. The pictures with objects come first."""

    pictures: list[AnnotatedImage]
    sizes: np.ndarray  # of all objects
    crop_shape: CropShape
    channel_order: str
    value_range: ValueRange | None
    split: str | None  # of a data set
    held_out: list[AnnotatedImage]  # its val split; without one, a share of `pictures` is held out

    @classmethod
    def of(
        cls,
        images: Any,
        boxes: Any,
        labels: Any,
        backgrounds: Any,
        channel_order: str,
        window: tuple[int, int] | None,
        short_side: int,
    ) -> Self:
        """Without a `window`, one is chosen whose short side is at most `short_side`."""
        scenes = images if isinstance(images, Scenes) else Scenes()
        pictures, val = pictures_of(images, boxes, labels), pictures_of(scenes.held_out, None)
        sizes = np.concatenate([np.empty((0, 2)), *(picture.sizes() for picture in pictures)])
        if not len(sizes):
            raise ValueError("There are no objects to learn; give crops, or scenes with boxes.")
        pictures += _others(listed(() if backgrounds is None else backgrounds), pictures + val)
        if all(picture.boxes is None for picture in pictures):
            raise ValueError("Crops need backgrounds: give some images that show no such object.")
        if pictures[0].boxes is None and np.median(sizes.min(axis=1)) > _LARGEST_USUAL_CROP:
            warn(
                "Each of these large images is taken as one object, from edge to edge. If they "
                "are scenes, give their boxes."
            )
        window, usual = window or _window_for(sizes, short_side), np.median(sizes, axis=0)
        if np.ptp(np.log(usual / window)) > np.log(2):
            warn(
                f"The window, {window[0]}x{window[1]}, has another shape than the objects, about "
                f"{usual[0]:.0f}x{usual[1]:.0f}; it is a width and then a height."
            )
        zoom = np.clip(np.sqrt(np.median(sizes.prod(axis=1)) / np.prod(window)), 1, _MOST_ZOOM)
        if val and not any(len(picture.sizes()) for picture in val):
            warn("The val split shows no such object, so a share of the train split is held out.")
            val = []
        crop_shape, value_range = CropShape(window, float(zoom)), value_range_of(pictures)
        return cls(pictures, sizes, crop_shape, channel_order, value_range, scenes.split, val)

    @property
    def classes(self) -> tuple[Any, ...]:
        return classes_of(self.pictures)

    def load(
        self, params: Any, may_use_colour: bool, random: np.random.Generator, n_threads: int
    ) -> tuple[Dataset, Dataset]:
        """The data to train on, and the held-out data. No image gives objects to both.

        `params` is the detector: its `augment`, `mirror`, `validation_fraction` and `memory_limit`.
        """
        n_planes = 3 if may_use_colour else 1
        loaded = self._loaded(params.memory_limit / n_planes, n_planes, random, n_threads)
        shown = [one.has_colour for one in loaded if one.crops]
        scenery = [one.has_colour for one in loaded if one.background]
        own, val = loaded[: len(self.pictures)], loaded[len(self.pictures) :]
        if not any(one.crops for one in own):
            raise ValueError("No example fits in memory_limit; raise it.")
        if min(np.mean(shown), np.mean(scenery)) < _MOSTLY:
            n_planes = 1

        def parts(some: list[_Loaded]) -> tuple[list[list[np.ndarray]], list[Background]]:
            whole = [one.background for one in some if one.background]
            whole = [one._replace(planes=one.planes[:n_planes]) for one in whole]
            pieces = in_even_pieces(whole, self.crop_shape.window)
            return [one.crops for one in some if one.crops], pieces

        def data(objects: list[list[np.ndarray]], pieces: list[Background]) -> Dataset:
            crops = [crop[:n_planes] for some in objects for crop in some]
            stack = np.array(crops, np.uint8).reshape(-1, n_planes, *self.crop_shape.size[::-1])
            by_plane = stack.swapaxes(0, 1).copy()
            augment, mirror = bool(params.augment), bool(params.mirror)
            return Dataset(ExampleCrops(self.crop_shape, by_plane, augment, mirror), pieces)

        objects, pieces = parts(own)
        if not pieces:
            width, height = self.crop_shape.window
            raise ValueError(f"Every background is smaller than the window, {width}x{height}.")
        if val:
            return data(objects, pieces), data(*parts(val))
        fraction, counts = params.validation_fraction, list(map(len, objects))
        held_objects = _held_out(counts, min(fraction, _MOST_HELD_OUT / sum(counts)), random)
        held_objects &= np.dot(held_objects, counts) >= _FEWEST_HELD_OUT
        held_pieces = _held_out([piece.planes.size for piece in pieces], fraction, random)
        return (
            data([*compress(objects, ~held_objects)], [*compress(pieces, ~held_pieces)]),
            data([*compress(objects, held_objects)], [*compress(pieces, held_pieces)]),
        )

    def _loaded(
        self, limit: float, n_planes: int, random: np.random.Generator, n_threads: int
    ) -> list[_Loaded]:
        """Of `pictures` and then of `held_out`, within `limit` bytes a plane."""
        pictures, n_own = self.pictures + self.held_out, len(self.pictures)
        scenes = np.flatnonzero([picture.boxes is not None for picture in self.pictures])
        scenes = random.permutation(scenes)[:_MOST_BACKGROUNDS]
        n_objects, shares = len(self.sizes), np.ones(len(pictures))
        if self.held_out:
            order = n_own + random.permutation(len(self.held_out))
            counts = np.array([len(pictures[at].sizes()) for at in order])
            is_taken = np.cumsum(counts) - counts < _MOST_HELD_OUT
            shares[order], n_objects = is_taken, n_objects + counts[is_taken].sum()
            scenes = np.append(scenes, order[:_MOST_HELD_OUT_SCENES])
        shares *= _EXAMPLES_SHARE * limit / (n_objects * self.crop_shape.size.prod())
        quotas = np.zeros(len(pictures))
        quotas[scenes] = _BACKGROUNDS_SHARE * limit / len(scenes)
        seeds = random.integers(2**63, size=len(pictures))
        jobs = list(zip(pictures, quotas, shares, seeds, strict=True))
        return run_all(lambda job: self._read(*job, n_planes), jobs, n_threads)

    def _read(
        self, picture: AnnotatedImage, quota: float, share: float, seed: int, n_planes: int
    ) -> _Loaded:
        """`quota` is the most pixels to keep as background; `share`, of the objects to keep."""
        if not quota and picture.boxes is not None and not (share and len(picture.boxes)):
            return _Loaded([], None, False)
        planes = image_planes(picture.image, n_planes, self.channel_order, self.value_range)
        size, random = np.array(planes.shape[:0:-1]), np.random.default_rng(seed)
        boxes = np.array([[0.0, 0, *size]]) if picture.boxes is None else picture.boxes
        centres = boxes[:, :2] + boxes[:, 2:] / 2
        is_outside = ((centres < 0) | (centres > size) | (boxes[:, 2:] > 2 * size)).any(axis=1)
        if is_outside.any():
            raise ValueError(
                f"The box {boxes[is_outside][0].tolist()} lies mostly outside {picture.name}, "
                f"which is {size[0]}x{size[1]}; boxes are x, y, width and height."
            )
        crops = [self.crop_shape.crop(planes, box) for box in boxes if random.random() < share]
        has_colour = any(np.ptp(tint) > _LEAST_TINT for tint in planes[1:] if tint.size)
        if not quota:
            return _Loaded(crops, None, has_colour)
        background = limited_to(Background(planes, boxes, picture.ignored), quota, random)
        return _Loaded(crops, background, has_colour)


def _others(backgrounds: list[Any], pictures: list[AnnotatedImage]) -> list[AnnotatedImage]:
    """A folder of backgrounds may hold the examples too, which must not be learned as both."""
    shown = {
        os.path.realpath(one.image)
        for one in pictures
        if is_path(one.image) and (one.boxes is None or len(one.boxes) or len(one.ignored))
    }
    kept = [one for one in backgrounds if not (is_path(one) and os.path.realpath(one) in shown)]
    if n_left_out := len(backgrounds) - len(kept):
        warn(f"Left out {n_left_out:,} background(s) that are also given as showing the object.")
    return [AnnotatedImage(one, NO_BOXES) for one in kept]


def _window_for(sizes: np.ndarray, most: int) -> tuple[int, int]:
    """Of the objects' usual shape, with even sides. Small objects are enlarged a little at most."""
    usual = np.exp(np.median(np.log(sizes), axis=0))
    shape = usual / usual.min()
    short_side = min(max(usual.min(), 16), most, most * np.sqrt(_MOST_SQUARES / shape.max()))
    width, height = (2 * np.rint(shape * short_side / 2)).clip(8, 300).astype(int).tolist()
    return width, height


def _held_out(amounts: list[int], fraction: float, random: np.random.Generator) -> np.ndarray:
    """A random choice of items that hold up to that share of the total."""
    order, is_held = random.permutation(len(amounts)), np.zeros(len(amounts), bool)
    is_held[order] = np.cumsum(np.take(amounts, order)) <= fraction * sum(amounts)
    return is_held
