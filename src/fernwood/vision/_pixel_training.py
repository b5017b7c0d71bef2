"""From labelled images to a fitted pixel forest. Files are read twice, and never all held."""

from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._data.images.scaling import LabelledValues, Scaling, distances, scaling_for
from .._data.images.scribbles import Outline, are_scribbles, known_pixels, outlines_of
from .._data.images.volumes import Axes, fewest_channels, labelled, name_of, paired, with_channels
from .._engine.pixels.depth import DepthFeatures, foreground_bounds
from .._engine.pixels.families import between, check_size, parts_of
from .._engine.pixels.intensity import IntensityFeatures
from .._engine.pixels.training import UNLABELED, PixelParams, train_forest
from .._models.pixels import PixelModel
from .._runtime.progress import progress
from .._runtime.rng import seed_of
from .._runtime.threads import run_all

if TYPE_CHECKING:
    from .pixels import PixelForest

_N_TREES = {"intensity": 12, "depth": 8}  # depth is wanted in real time
_MAPS_SHARE = 0.55  # of the memory limit
_BYTES_PER_PIXEL = 16  # for its label, and for drawing samples
_CROP_SIDES = {2: (256, 128, 64, 32), 3: (80, 40, 20, 12)}  # an offset reaches a quarter of it
_FEWEST_CROPS = 8  # that must fit in memory
_FEWEST_FRAMED = 8  # images, to learn from where in the frame things are
_MOST_OUTLINED = 16  # images, to tell strokes from masks
_VIEWS_NEEDED = 300  # the labels must fill this many boxes as wide as the reach


class _Crop(NamedTuple):
    """A part of an image, which is learned from as an image of its own."""

    image: int
    start: np.ndarray
    end: np.ndarray
    counts: dict[int, int]  # of each label


class _ImageSurvey(NamedTuple):
    """What the first reading finds in one image."""

    crops: list[_Crop]
    label_type: np.dtype
    n_channels: int
    is_bytes: bool
    values: Any  # LabelledValues; for depth, the usual distance
    outlines: list[Outline]


class _LabelledImages(NamedTuple):
    pairs: list[tuple[Any, Any]]
    axes: Axes
    is_depth: bool
    unlabeled: int | None

    def name(self, index: int) -> str:
        return name_of(self.pairs[index][0], "image", index)

    def read(self, index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """An image, its labels, and which of them count."""
        pixels, labels = labelled(self.axes, *self.pairs[index], index, self.unlabeled)
        is_known = known_pixels(labels, self.unlabeled)
        if self.is_depth:
            pixels = distances(with_channels(pixels, 1, self.name(index)), self.name(index))
            is_known &= pixels[0] > 0
        return pixels, labels, is_known

    def survey(self, index: int, side: int) -> _ImageSurvey:
        pixels, labels, is_known = self.read(index)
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
                crops.append(_Crop(index, start, end, own))
        _check_class_count(len({label for crop in crops for label in crop.counts}))
        facts = crops, labels.dtype, fewest_channels(pixels), pixels.dtype == np.uint8
        if self.is_depth:
            return _ImageSurvey(*facts, np.median(pixels[pixels > 0]) if crops else None, [])
        may_be_strokes = self.unlabeled == -1 and labels.min() >= 0
        is_chosen = index % (len(self.pairs) // _MOST_OUTLINED + 1) == 0
        outlines = outlines_of(pixels, labels) if may_be_strokes and is_chosen else []
        return _ImageSurvey(*facts, LabelledValues.of(pixels, labels, is_known), outlines)

    def surveys(self, side: int, n_threads: int) -> list[_ImageSurvey]:
        return run_all(lambda at: self.survey(at, side), range(len(self.pairs)), n_threads)


def train_pixel_forest(
    settings: "PixelForest", images: Any, labels: Any, n_threads: int
) -> PixelModel:
    axes = Axes(int(settings.spatial_dims), int(settings.channel_axis))
    is_depth = settings.features == "depth"
    pairs = paired(images, labels, settings.unlabeled)
    source = _LabelledImages(pairs, axes, is_depth, settings.unlabeled)
    budget = _MAPS_SHARE * settings.memory_limit
    side = _crop_side(len(source.read(0)[0]), axes.n_spatial, budget)
    surveys = source.surveys(side, n_threads)
    counts = _counts([crop for survey in surveys for crop in survey.crops])
    if is_scribbled := are_scribbles(counts, [one for own in surveys for one in own.outlines]):
        source = source._replace(unlabeled=0)
        surveys = source.surveys(side, n_threads)
    crops = [crop for survey in surveys for crop in survey.crops]
    classes = _classes(crops, is_depth).astype(np.result_type(*{one.label_type for one in surveys}))
    scaling = _scaling(settings, [survey for survey in surveys if survey.crops])
    family = _family(settings, len(scaling.ranges), crops, side)
    params = PixelParams(*(getattr(settings, name) for name in PixelParams._fields))
    params = params._replace(n_estimators=settings.n_estimators or _N_TREES[settings.features])
    n_context = len(params.context_depths) * (len(classes) - 1)
    check_size(family, n_context)

    random = np.random.default_rng(seed_of(settings.random_state))
    crops = _within(budget, crops, family, n_context, random)
    maps = family.new_maps(np.array([crop.end - crop.start for crop in crops]), n_context)
    numbers: list[Any] = [None] * len(crops)

    def fill_maps(index: int) -> None:
        pixels, labels, is_known = source.read(index)
        pixels = scaling.applied(pixels, source.name(index))
        for at in np.flatnonzero(owners == index).tolist():
            part = between(crops[at].start, crops[at].end)
            maps.set_image(at, pixels[:, *part])
            own = np.searchsorted(classes, labels[part])
            numbers[at] = np.where(is_known[part], own, UNLABELED).astype(np.uint8)

    owners = np.array([crop.image for crop in crops])
    run_all(fill_maps, np.unique(owners).tolist(), n_threads)
    n_steps = params.n_estimators * (len(params.context_depths) + 1)
    with progress("Growing trees", n_steps, settings.verbose) as advance:
        predictor = train_forest(maps, numbers, len(classes), params, random, n_threads, advance)
    return PixelModel(axes, scaling, classes, predictor, is_scribbled)


def _crop_side(n_channels: int, n_spatial: int, budget: float) -> int:
    for side in _CROP_SIDES[n_spatial]:
        shape = np.array([1, side, side, side][n_spatial - 2 :][:3])
        family = IntensityFeatures.reaching(n_channels, side // 4, np.ones(n_spatial))
        if _FEWEST_CROPS * family.n_bytes(shape, 0) <= budget:
            break
    return side


def _counts(crops: list[_Crop]) -> Counter[int]:
    counts = Counter[int]()
    for crop in crops:
        counts.update(crop.counts)
    return counts


def _classes(crops: list[_Crop], is_depth: bool) -> np.ndarray:
    counts = _counts(crops)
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
            "without soft edges."
        )


def _scaling(settings: "PixelForest", surveys: list[_ImageSurvey]) -> Scaling:
    if settings.features == "depth":
        return Scaling("depth", np.array([[0, np.median([one.values for one in surveys])]], float))
    n_channels = max(survey.n_channels for survey in surveys)
    images = [
        one.values.first(n_channels) for one in surveys if len(one.values.whole.low) >= n_channels
    ]
    return scaling_for(images, all(one.is_bytes for one in surveys), settings.normalize)


def _family(
    settings: "PixelForest", n_channels: int, crops: list[_Crop], side: int
) -> IntensityFeatures | DepthFeatures:
    sizes, n_spatial = np.array([crop.end - crop.start for crop in crops]), settings.spatial_dims
    if settings.features == "depth":
        reach = int(settings.reach or np.clip(0.4 * np.median(sizes.max(axis=1)), 2, 1000))
        return DepthFeatures((0, reach, reach))
    # Far offsets on few labels would learn where things are, not what they look like.
    n_labelled = sum(sum(crop.counts.values()) for crop in crops)
    usual = min((n_labelled / _VIEWS_NEEDED) ** (1 / n_spatial), 0.4 * sizes.max(), side / 4)
    is_framed = len({crop.image for crop in crops}) >= _FEWEST_FRAMED
    spacing = np.ones(n_spatial) if settings.spacing is None else np.array(settings.spacing, float)
    reach = int(settings.reach or max(usual, 3))
    return IntensityFeatures.reaching(n_channels, reach, spacing, is_framed)


def _within(
    budget: float, crops: list[_Crop], family: Any, n_context: int, random: np.random.Generator
) -> list[_Crop]:
    """A random choice of crops that fits in memory. It has every class, and favours rare ones."""
    shape = np.max([crop.end - crop.start for crop in crops], axis=0)
    count = int(budget // (family.n_bytes(shape, n_context) + _BYTES_PER_PIXEL * shape.prod()))
    if count < 1:
        raise ValueError("No part of an image fits in memory_limit; raise it, or lower reach.")
    holders = Counter(label for crop in crops for label in crop.counts)
    keys = random.random(len(crops)) * [min(map(holders.__getitem__, c.counts)) for c in crops]
    firsts = {label: at for at in np.argsort(-keys) for label in crops[at].counts}
    keys[list(firsts.values())] = -1
    return [crops[at] for at in np.sort(np.argsort(keys)[:count])]
