"""The labelled images of a pixel forest: what they hold, and the crops that it learns from."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from ..._engine.pixels import shells
from ..._engine.pixels.depth import foreground_bounds
from ..._engine.pixels.families import between, parts_of
from ..._engine.pixels.multiscale import MultiscaleMaps
from ..._engine.pixels.training import UNLABELED
from ..._runtime.threads import checkpoint, run_all
from .paints import known_labels
from .scaling import LabelledValues, Scaling, distances, relit
from .scribbles import Outline, outlines_of
from .volumes import Axes, fewest_channels, labelled, name_of, with_channels

_MOST_OUTLINED = 16  # images, to tell strokes from masks
_BYTES_PER_PIXEL = 16  # for its label, and for drawing samples


class Crop(NamedTuple):
    """A part of an image, which is learned from as an image of its own."""

    image: int
    start: np.ndarray
    end: np.ndarray
    counts: dict[int, int]  # of each label
    lighting: int = 0  # if not 0, the seed of a change of it


class ImageSurvey(NamedTuple):
    """What the first reading finds in one image."""

    crops: list[Crop]
    label_type: np.dtype
    n_channels: int
    is_bytes: bool
    sizes: np.ndarray  # of numbered objects
    has_soft_edges: bool
    values: Any  # LabelledValues; for depth, the usual distance
    outlines: list[Outline]


class LabelledImages(NamedTuple):
    pairs: list[tuple[Any, Any]]
    axes: Axes
    is_depth: bool
    unlabeled: int | None
    has_instances: bool

    def name(self, index: int) -> str:
        return name_of(self.pairs[index][0], "image", index)

    def read(self, index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """An image, its labels, and which of them count."""
        pixels, labels = labelled(self.axes, *self.pairs[index], index, self.unlabeled)
        if self.has_instances:
            is_known = labels != self.unlabeled
        else:
            labels, is_known = known_labels(labels, pixels, self.unlabeled)
        if self.is_depth:
            pixels = distances(with_channels(pixels, 1, self.name(index)), self.name(index))
            is_known &= pixels[0] > 0
        return pixels, labels, is_known

    def survey(self, index: int, side: int) -> ImageSurvey:
        pixels, labels, is_known = self.read(index)
        sizes, is_left_out = np.empty(0, int), ~is_known & (labels != self.unlabeled)
        is_soft = bool((is_left_out & (pixels[0] > 0 if self.is_depth else True)).any())
        if self.has_instances:
            objects = shells.numbered(labels * is_known)
            sizes, labels = np.bincount(objects.ravel())[1:], (objects > 0).view(np.uint8)
        parts = list(parts_of(np.array(labels.shape), np.full(3, side)))
        if self.is_depth and is_known.any():  # off a crop is background, so it is never cut
            parts = [foreground_bounds(pixels[0])]
        crops = []
        for start, end in parts:
            part = between(start, end)
            values, counts = np.unique(labels[part][is_known[part]], return_counts=True)
            _check_class_count(len(values))
            if len(values):
                own = dict(zip(map(int, values), counts.tolist(), strict=True))
                crops.append(Crop(index, start, end, own))
        _check_class_count(len({label for crop in crops for label in crop.counts}))
        is_bytes = pixels.dtype == np.uint8
        facts = crops, labels.dtype, fewest_channels(pixels), is_bytes, sizes, is_soft
        if self.is_depth:
            return ImageSurvey(*facts, np.median(pixels[pixels > 0]) if crops else None, [])
        # With unlabeled=0 and no zeros, the canvas may still be white.
        may_be_strokes = self.unlabeled in (-1, 0) and labels.min() > self.unlabeled
        may_be_strokes &= not self.has_instances
        is_chosen = index % (len(self.pairs) // _MOST_OUTLINED + 1) == 0
        outlines = outlines_of(pixels, labels, is_known) if may_be_strokes and is_chosen else []
        return ImageSurvey(*facts, LabelledValues.of(pixels, labels, is_known), outlines)

    def surveys(self, side: int, n_threads: int) -> list[ImageSurvey]:
        return run_all(lambda at: self.survey(at, side), range(len(self.pairs)), n_threads)


class TrainingCrops(NamedTuple):
    """What turns crops into feature maps, and their labels into the trees' classes."""

    source: LabelledImages
    scaling: Scaling
    classes: np.ndarray
    spacing: np.ndarray

    @property
    def n_classes(self) -> int:
        return shells.N_SHELLS if self.source.has_instances else len(self.classes)

    def load(
        self, crops: list[Crop], families: list[Any], n_context: int, n_threads: int
    ) -> tuple[list[Any], list[np.ndarray]]:
        """The maps of each family, and the uint8 classes of each crop."""
        shapes = np.array([crop.end - crop.start for crop in crops])
        all_maps = [family.new_maps(shapes, n_context) for family in families]
        owners, numbers = np.array([crop.image for crop in crops]), [np.empty(0)] * len(crops)
        images = np.unique(owners).tolist()
        n_within = n_threads if len(images) == 1 else 1

        def load_image(index: int) -> None:
            pixels, labels, is_known = self.source.read(index)
            pixels = self.scaling.applied(pixels, self.source.name(index))
            if self.source.has_instances:
                spacing = np.append([self.spacing.max()] * (3 - len(self.spacing)), self.spacing)
                labels = shells.shells_of(shells.numbered(labels * is_known), spacing)

            def load_crop(at: int) -> None:
                checkpoint()
                part = between(crops[at].start, crops[at].end)
                for maps in all_maps:
                    if isinstance(maps, MultiscaleMaps):  # its wide measures look past the crop
                        seen, corner = maps.family.around(pixels, *crops[at][1:3])
                        seed = crops[at].lighting
                        maps.set_image(at, relit(seen, seed) if seed else seen, corner)
                    else:
                        maps.set_image(at, pixels[:, *part])
                own = (
                    labels[part]
                    if self.source.has_instances
                    else np.searchsorted(self.classes, labels[part])
                )
                numbers[at] = np.where(is_known[part], own, UNLABELED).astype(np.uint8)

            run_all(load_crop, np.flatnonzero(owners == index).tolist(), n_within)

        run_all(load_image, images, n_threads)
        return all_maps, numbers


def counts_of(crops: list[Crop]) -> Counter[int]:
    counts = Counter[int]()
    for crop in crops:
        counts.update(crop.counts)
    return counts


def classes_of(crops: list[Crop], is_depth: bool) -> np.ndarray:
    counts = counts_of(crops)
    classes = np.array(sorted(counts.keys() | ({0} if is_depth else set())))
    _check_class_count(len(classes))
    if len(classes) < 2:
        found = f"only the class {classes[0]}" if counts else "no labelled pixel"
        place = " where the depth is above 0" * is_depth
        raise ValueError(
            f"The labels have {found}{place}; two classes are needed. Check `unlabeled`."
        )
    return classes


def _check_class_count(count: int) -> None:
    if count > UNLABELED:
        raise ValueError(
            f"The labels have over {UNLABELED} classes; give one value for each kind of thing, "
            "without soft edges. If they number the objects, give instances=True (--instances)."
        )


def crops_within(
    budget: float,
    crops: list[Crop],
    families: list[Any],
    n_context: int,
    random: np.random.Generator,
    most: int | None = None,
) -> list[Crop]:
    """A random choice of crops that fits in memory. It has every class, and favours rare ones."""
    shape = np.max([crop.end - crop.start for crop in crops], axis=0)
    n_bytes = sum(family.n_bytes(shape, n_context) for family in families)
    count = int(budget // (n_bytes + _BYTES_PER_PIXEL * shape.prod()))
    if count < 1:
        raise ValueError("No part of an image fits in memory_limit; raise it, or lower reach.")
    holders = Counter(label for crop in crops for label in crop.counts)
    keys = random.random(len(crops)) * [min(map(holders.__getitem__, c.counts)) for c in crops]
    firsts = {label: at for at in np.argsort(-keys) for label in crops[at].counts}
    keys[list(firsts.values())] = -1
    return [crops[at] for at in np.sort(np.argsort(keys)[:count][:most])]
