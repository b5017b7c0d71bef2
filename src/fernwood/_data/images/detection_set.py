"""A detector's training set: from a user's images and boxes to examples and backgrounds."""

import os
from collections.abc import Callable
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
from ..._engine.detection.scenes import CLOSE_UP_PIXELS, SceneSet, close_up, reduced
from ..._engine.detection.shapes import shape_groups, side_span, sides_of, window_for
from ..._io.annotations import Scenes
from ..._io.images.pictures import image_size
from ..._runtime.threads import run_all
from ..._warnings import warn
from .planes import image_planes, is_path, value_range_of
from .scenes import AnnotatedImage, classes_of, listed, pictures_of
from .value_range import ValueRange

MOST_CLASSES = 1000
_NO_LIMIT = 1e9
_MOST_ZOOM = 1.5  # examples keep some detail beyond the window's, for their shifts and turns
_LARGEST_USUAL_CROP = 600
_MOST_BACKGROUNDS = 2000
_SCENE_PIXELS = 1e6  # rather than cut scenes smaller than this, fewer are kept
_MOST_HELD_OUT = 1500  # objects in scenes
_MOST_HELD_OUT_CROPS = 500
_MOST_HELD_OUT_SCENES = 200  # of a val split
_FEWEST_HELD_OUT = 3
_MEASURED_SCENES = 200
_EXAMPLES_SHARE, _BACKGROUNDS_SHARE = 0.15, 0.15  # of the memory limit
_MOSTLY = 0.9  # colour is learned if this share of the examples, and of the backgrounds, have it
_LEAST_TINT = 6


class Layout(NamedTuple):
    """What a kind of detector asks of its training set."""

    window: tuple[int, int] | None  # None chooses from the objects
    short_side: int  # of a chosen window, at most
    most_windows: int
    has_second_stage: bool


class _Example(NamedTuple):
    crop: np.ndarray
    window: int
    label: int  # the number of its class
    close_up: Background | None


class _Loaded(NamedTuple):
    examples: list[_Example]
    background: Background | None
    has_colour: bool


class DetectionSet(NamedTuple):
    """Checked, but not yet read. The pictures with objects come first."""

    pictures: list[AnnotatedImage]
    held_out: list[AnnotatedImage]  # a val split; without one, a share of `pictures` is held out
    classes: tuple[Any, ...]  # empty if they have no names
    sizes: np.ndarray  # of all objects in `pictures`
    labels: np.ndarray  # their classes, as numbers
    crop_shapes: list[CropShape]  # one for each window
    has_second_stage: bool
    channel_order: str
    value_range: ValueRange | None
    split: str | None  # of a data set

    @classmethod
    def of(
        cls,
        images: Any,
        boxes: Any,
        labels: Any,
        backgrounds: Any,
        channel_order: str,
        layout_for: Callable[[int], Layout],
    ) -> Self:
        """`layout_for` takes the number of classes, and gives the `Layout`."""
        scenes = images if isinstance(images, Scenes) else Scenes()
        pictures, val = pictures_of(images, boxes, labels), pictures_of(scenes.held_out, None)
        sizes = np.concatenate([np.empty((0, 2)), *(picture.sizes() for picture in pictures)])
        if not len(sizes):
            raise ValueError("There are no objects to learn; give crops, or scenes with boxes.")
        if len(classes := classes_of(pictures)) > MOST_CLASSES:
            raise ValueError(
                f"The boxes have {len(classes):,} classes, and a detector can learn "
                f"{MOST_CLASSES:,}; check that the labels are not the names of single objects."
            )
        pictures, val = _numbered(pictures, classes), _numbered(val, classes)
        numbers = np.array([label for one in pictures for label in one.labels or ()])
        pictures += _others(listed(() if backgrounds is None else backgrounds), pictures + val)
        if all(picture.boxes is None for picture in pictures):
            raise ValueError("Crops need backgrounds: give some images that show no such object.")
        are_crops = pictures[0].boxes is None
        if are_crops and np.median(sizes.min(axis=1)) > _LARGEST_USUAL_CROP:
            warn(
                "Each of these large images is taken as one object, from edge to edge. If they "
                "are scenes, give their boxes."
            )
        if val and not any(len(picture.sizes()) for picture in val):
            warn("The val split shows no such object, so a share of the train split is held out.")
            val = []
        layout = layout_for(max(len(classes), 1))
        shapes = _crop_shapes(sizes, numbers, layout, are_crops)
        rest = layout.has_second_stage, channel_order, value_range_of(pictures), scenes.split
        return cls(pictures, val, classes, sizes, numbers, shapes, *rest)

    @property
    def are_crops(self) -> bool:
        return self.pictures[0].boxes is None

    def class_spans(self) -> np.ndarray:
        """Each class's least and greatest side. Crops say nothing of sizes in scenes."""
        numbers = range(self.labels.max() + 1)
        spans = [side_span(self.sizes[self.labels == at]) for at in numbers]
        return np.array([(1.0, _NO_LIMIT)] * len(spans) if self.are_crops else spans)

    def scale_spans(self) -> np.ndarray | None:
        """Each window's least and greatest scale; None, for a plain scan from the window's size."""
        if self.are_crops:
            return (
                np.array([(1, _NO_LIMIT)] * len(self.crop_shapes))
                if self.has_second_stage
                else None
            )
        windows, spans = self.windows_of(self.sizes), self.class_spans()[self.labels]
        sides = sides_of(np.array([shape.window for shape in self.crop_shapes]))
        own = [spans[windows == at] if at in windows else spans for at in range(len(sides))]
        return np.array([(one.min(), one.max()) for one in own]) / sides[:, None]

    def scene_span(self) -> np.ndarray | None:
        """The least and greatest side of most scenes with objects."""
        if self.are_crops:
            return None
        scenes = [one for one in self.pictures if one.boxes is not None and len(one.boxes)]
        some = scenes[:: len(scenes) // _MEASURED_SCENES + 1]
        return np.quantile([_n_pixels(one.image) ** 0.5 for one in some], (0.1, 0.9))

    def windows_of(self, sizes: np.ndarray) -> np.ndarray:
        """The one that is nearest in shape to each object."""
        aspects = np.log([shape.window[0] / shape.window[1] for shape in self.crop_shapes])
        return np.abs(np.log(sizes[:, :1] / sizes[:, 1:]) - aspects).argmin(axis=1)

    def load(
        self, params: Any, may_use_colour: bool, random: np.random.Generator, n_threads: int
    ) -> tuple[SceneSet, SceneSet]:
        """The data to train on, and the held-out data. No image gives objects to both.

        `params` is the detector: its `augment`, `mirror`, `validation_fraction` and `memory_limit`.
        """
        n_planes = 3 if may_use_colour else 1
        loaded = self._loaded(params.memory_limit / n_planes, n_planes, random, n_threads)
        shown = [one.has_colour for one in loaded if one.examples]
        scenery = [one.has_colour for one in loaded if one.background]
        own, val = loaded[: len(self.pictures)], loaded[len(self.pictures) :]
        n_examples = np.bincount([one.window for some in own for one in some.examples] or [0])
        if not shown or np.count_nonzero(n_examples) < len(self.crop_shapes):
            raise ValueError("No example fits in memory_limit; raise it.")
        if min(np.mean(shown), np.mean(scenery)) < _MOSTLY:
            n_planes = 1
        objects, empty = self._sorted(own, n_planes)
        if val:
            training, held_out = (objects, empty), self._sorted(val, n_planes)
        else:
            fraction = params.validation_fraction
            held_objects = _held_out_objects(objects, fraction, self.are_crops, random)
            held_empty = _held_out([one.planes.size for one in empty], fraction, random)
            training = [*compress(objects, ~held_objects)], [*compress(empty, ~held_empty)]
            held_out = [*compress(objects, held_objects)], [*compress(empty, held_empty)]
        learned = self._scene_set(*training, params, n_planes)
        for shape, dataset in zip(self.crop_shapes, learned.datasets, strict=True):
            if not dataset.backgrounds:
                width, height = shape.window
                raise ValueError(f"Every background is smaller than the window, {width}x{height}.")
        return learned, self._scene_set(*held_out, params, n_planes)

    def _sorted(self, some: list[_Loaded], n_planes: int) -> tuple[list[_Loaded], list[Background]]:
        """The pictures with objects, and even pieces of the others."""
        objects, empty = [], []
        for one in some:
            scene = one.background and _with_planes(one.background, n_planes)
            if one.examples or (scene and len(scene.objects)):
                objects.append(one._replace(background=scene))
            elif scene:
                empty.append(scene)
        return objects, in_even_pieces(empty, self.crop_shapes[0].window)

    def _scene_set(
        self, objects: list[_Loaded], empty: list[Background], params: Any, n_planes: int
    ) -> SceneSet:
        examples = [one for some in objects for one in some.examples]
        scenes = [one.background for one in objects if one.background]
        datasets, spans = [], self.scale_spans()
        for at, shape in enumerate(self.crop_shapes):
            own = [one for one in examples if one.window == at]
            stack = np.array([one.crop[:n_planes] for one in own], np.uint8)
            by_plane = stack.reshape(-1, n_planes, *shape.size[::-1]).swapaxes(0, 1).copy()
            labels = np.array([one.label for one in own], np.int64)
            flags = bool(params.augment), bool(params.mirror), self.has_second_stage
            crops = ExampleCrops(
                shape, by_plane, *flags, self.has_second_stage and self.are_crops, labels
            )
            pieces = in_even_pieces(scenes + empty, shape.window) if at else None
            pieces = pieces or in_even_pieces(scenes, shape.window) + empty
            span = None if spans is None or self.are_crops else tuple(spans[at].tolist())
            datasets.append(Dataset(crops, pieces, span))
        close_ups = [_with_planes(one.close_up, n_planes) for one in examples if one.close_up]
        return SceneSet(datasets, [one.framed() for one in scenes] + empty, close_ups)

    def _loaded(
        self, limit: float, n_planes: int, random: np.random.Generator, n_threads: int
    ) -> list[_Loaded]:
        """Of `pictures` and then of `held_out`, within `limit` bytes a plane."""
        pictures, n_own = self.pictures + self.held_out, len(self.pictures)
        scenes = np.flatnonzero([picture.boxes is not None for picture in self.pictures])
        scenes = random.permutation(scenes)[:_MOST_BACKGROUNDS]
        n_objects, is_taken = len(self.sizes), np.ones(len(pictures), bool)
        if self.held_out:
            order = n_own + random.permutation(len(self.held_out))
            counts = np.array([len(pictures[at].sizes()) for at in order])
            is_taken[order] = np.cumsum(counts) - counts < _MOST_HELD_OUT
            n_objects += counts[is_taken[order]].sum()
            scenes = random.permutation(np.append(scenes, order[:_MOST_HELD_OUT_SCENES]))
        room, quotas = _BACKGROUNDS_SHARE * limit, np.zeros(len(pictures))
        quota = room / len(scenes)
        if not self.are_crops:
            quota = max(quota, min(_SCENE_PIXELS, room / 20))
            pixels = np.array([min(_n_pixels(pictures[at].image), quota) for at in scenes])
            scenes = scenes[np.cumsum(pixels) <= room * 1.001]
        quotas[scenes] = quota
        shares = self._shares(_EXAMPLES_SHARE * limit * len(self.sizes) / n_objects)
        seeds, small = random.integers(2**63, size=len(pictures)), self.class_spans().min()
        jobs = list(zip(pictures, quotas, is_taken[:, None] * shares, seeds, strict=True))
        return run_all(lambda job: self._read(*job, n_planes, small), jobs, n_threads)

    def _shares(self, room: float) -> np.ndarray:
        """Of each class's objects, that fit in so many pixels. The common classes give way."""
        counts, shapes = np.bincount(self.labels), self.crop_shapes
        own = self.sizes.prod(axis=1) * (1 if self.are_crops else 5)
        close_ups = np.minimum(own, CLOSE_UP_PIXELS).mean() * self.has_second_stage
        n_kept = room / (max(shape.size.prod() for shape in shapes) + close_ups)
        caps = np.geomspace(1e-3, counts.max(), 400)
        fits = np.minimum(counts, caps[:, None]).sum(axis=1) <= n_kept
        return np.minimum(caps[fits].max(initial=0) * 1.0001 / counts, 1)

    def _read(
        self,
        picture: AnnotatedImage,
        quota: float,
        shares: np.ndarray,
        seed: int,
        n_planes: int,
        least_side: float,
    ) -> _Loaded:
        """`quota` is the most pixels to keep as background; `shares`, of each class's objects."""
        is_scene, labels = picture.boxes is not None, np.array(picture.labels or (), np.int64)
        if not quota and is_scene and not shares[labels].any():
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
        scene, examples = Background(planes, boxes, picture.ignored, labels), []
        for at, window in enumerate(self.windows_of(boxes[:, 2:]).tolist()):
            if random.random() < shares[labels[at]]:
                crop = self.crop_shapes[window].crop(planes, boxes[at], is_scene)
                near = close_up(scene, at) if self.has_second_stage else None
                examples.append(_Example(crop, window, labels[at], near))
        has_colour = any(np.ptp(tint) > _LEAST_TINT for tint in planes[1:] if tint.size)
        if not quota:
            return _Loaded(examples, None, has_colour)
        if len(boxes):
            return _Loaded(examples, reduced(scene, quota, least_side, random), has_colour)
        return _Loaded(examples, limited_to(scene, quota, random), has_colour)


def _crop_shapes(
    sizes: np.ndarray, labels: np.ndarray, layout: Layout, are_crops: bool
) -> list[CropShape]:
    groups = shape_groups(sizes, labels, 1 if layout.window else layout.most_windows)
    shapes: dict[float, CropShape] = {}  # by aspect ratio, which rounding may make the same
    for own in (sizes[groups == at] for at in range(groups.max() + 1)):
        suits_small = layout.has_second_stage and not are_crops
        window = layout.window or window_for(own, layout.short_side, suits_small)
        usual = np.median(own, axis=0)
        if layout.window and np.ptp(np.log(usual / window)) > np.log(2):
            warn(
                f"The window, {window[0]}x{window[1]}, has another shape than the objects, about "
                f"{usual[0]:.0f}x{usual[1]:.0f}; it is a width and then a height."
            )
        zoom = np.clip(np.sqrt(np.median(own.prod(axis=1)) / np.prod(window)), 1, _MOST_ZOOM)
        shapes.setdefault(window[0] / window[1], CropShape(window, float(zoom)))
    return list(shapes.values())


def _numbered(pictures: list[AnnotatedImage], classes: tuple[Any, ...]) -> list[AnnotatedImage]:
    """With numbers for labels. Objects of a class that only the val split has are ignored."""
    numbers, result = {label: at for at, label in enumerate(classes)}, []
    for one in pictures:
        count = 1 if one.boxes is None else len(one.boxes)
        labels = [numbers.get(label, -1) for label in one.labels] if one.labels else [0] * count
        if one.boxes is not None and -1 in labels:
            is_known = np.array(labels) >= 0
            ignored = np.vstack([one.ignored, one.boxes[~is_known]])
            one = one._replace(boxes=one.boxes[is_known], ignored=ignored)
        result.append(one._replace(labels=[label for label in labels if label >= 0]))
    return result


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


def _with_planes(scene: Background, n_planes: int) -> Background:
    return scene._replace(planes=scene.planes[:n_planes])


def _n_pixels(image: Any) -> float:
    return float(np.prod(image_size(image) if is_path(image) else np.shape(image)[:2]))


def _held_out_objects(
    pictures: list[_Loaded], fraction: float, are_crops: bool, random: np.random.Generator
) -> np.ndarray:
    """Most of every class and of every window's examples stay in training, and so does a scene."""
    counts, most = [len(one.examples) for one in pictures], _MOST_HELD_OUT
    share = min(fraction, (_MOST_HELD_OUT_CROPS if are_crops else most) / sum(counts))
    is_held = _held_out(counts, share, random)
    owners = np.repeat(np.arange(len(counts)), counts)
    kinds = np.array([(one.label, one.window) for some in pictures for one in some.examples])
    for column in kinds.T:
        is_scarce = 2 * np.bincount(column, is_held[owners]) >= np.bincount(column)
        is_held[owners[is_scarce[column]]] = False
    has_scene = are_crops or any(one.background for one in compress(pictures, ~is_held))
    return is_held & has_scene & (np.dot(is_held, counts) >= _FEWEST_HELD_OUT)


def _held_out(amounts: list[int], fraction: float, random: np.random.Generator) -> np.ndarray:
    """A random choice of items that hold up to that share of the total."""
    order, is_held = random.permutation(len(amounts)), np.zeros(len(amounts), bool)
    is_held[order] = np.cumsum(np.take(amounts, order)) <= fraction * sum(amounts)
    return is_held
