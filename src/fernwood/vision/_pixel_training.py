"""From labelled images to a fitted pixel forest. Files are read thrice, and never all held."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._data.images.labelled import (
    Crop,
    ImageSurvey,
    LabelledImages,
    TrainingCrops,
    classes_of,
    counts_of,
    crops_within,
)
from .._data.images.planes import is_path
from .._data.images.scaling import Scaling, scaling_for
from .._data.images.scribbles import are_scribbles, canvas_of
from .._data.images.volumes import Axes, paired
from .._engine.pixels.depth import DepthFeatures
from .._engine.pixels.despeckle import Despeckler
from .._engine.pixels.families import Family, between, check_size
from .._engine.pixels.forest import DEEPEST
from .._engine.pixels.intensity import IntensityFeatures
from .._engine.pixels.multiscale import MultiscaleFeatures
from .._engine.pixels.prediction import PixelPredictor, strongest
from .._engine.pixels.selection import HeldOutPixels
from .._engine.pixels.training import PixelParams, PixelSampler, train_forest
from .._models.pixels import PixelModel
from .._runtime.progress import progress
from .._runtime.rng import seed_of
from .._warnings import warn

if TYPE_CHECKING:
    from .pixels import PixelForest

_N_TREES = {"intensity": 12, "depth": 8}  # depth is wanted in real time
_N_TURNED_TREES = 8  # from masks; their despeckling does the work of more
_MAPS_SHARE = 0.55  # of the memory limit
_CROP_SIDES = {2: (256, 128, 64, 32), 3: (80, 40, 20, 12)}  # an offset reaches a quarter of it
_FEWEST_CROPS = 8  # that must fit in memory
_FEWEST_FRAMED = 8  # images, to learn from where in the frame things are
_VIEWS_NEEDED = 300  # the labels must fill this many boxes as wide as the reach
_STROKES_SHARE, _MOST_STROKED = 0.25, 100_000  # strokes are labels of less, and of fewer pixels
_FEWEST_SCALES, _N_SCALES = 2, {2: 5, 3: 4}
_MOST_VALIDATED = {2: 48, 3: 12}  # crops
# Narrower scales, and then turned pixels, are preferred unless others lower the error by this
# share, and beyond chance. Strokes avoid borders, so they do not show the harm of a wide view.
_CLEAR_GAIN = {"strokes": 0.25, "masks": 0.12}
_MOST_PLAIN_LEVELS = 3
_STEP_COST = 0.01  # thrice that began to lose small objects
_MOST_DESPECKLED = 4  # crops, to try the despeckling on
_SPECK = 0.7  # of the size of the smallest numbered objects
_SURROUNDINGS = {2: 400, 3: 20}  # pixels around a crop, in which to look for the background


def train_pixel_forest(
    settings: "PixelForest", images: Any, labels: Any, instances: bool, n_threads: int
) -> PixelModel:
    axes = Axes(int(settings.spatial_dims), int(settings.channel_axis))
    is_depth = settings.features == "depth"
    pairs = paired(images, labels, settings.unlabeled, instances)
    source = LabelledImages(pairs, axes, is_depth, settings.unlabeled, instances)
    budget = _MAPS_SHARE * settings.memory_limit
    side = _crop_side(len(source.read(0)[0]), axes.n_spatial, budget)
    surveys = source.surveys(side, n_threads)
    counts = counts_of([crop for survey in surveys for crop in survey.crops])
    if any(survey.has_soft_edges for survey in surveys):
        warn("The labels have soft edges, from a brush or resizing; those pixels are left out.")
    canvas = None
    if are_scribbles(counts, [one for own in surveys for one in own.outlines]):
        source = source._replace(unlabeled=(canvas := canvas_of(counts)))
        surveys = source.surveys(side, n_threads)
    crops = [crop for survey in surveys for crop in survey.crops]
    if instances and 1 in counts:  # objects may fill the images
        classes = np.arange(2, dtype=np.uint8)
    else:
        classes = classes_of(crops, is_depth).astype(
            np.result_type(*{one.label_type for one in surveys})
        )
    scaling = _scaling(settings, [survey for survey in surveys if survey.crops])
    training = TrainingCrops(source, scaling, classes, _spacing(settings, pairs[0][0]))
    n_labelled, n_pixels = counts_of(crops).total(), sum((c.end - c.start).prod() for c in crops)
    are_strokes = not is_depth and n_labelled < min(_STROKES_SHARE * n_pixels, _MOST_STROKED)
    params = _params(settings, are_strokes, instances)
    n_context = len(params.context_depths) * (training.n_classes - 1)
    families = _families(settings, training, crops, side, are_strokes)
    for family in families:
        check_size(family, n_context)

    random = np.random.default_rng(seed := seed_of(settings.random_state))
    other = np.random.default_rng([seed, 1])
    family = _validated(families, training, crops, budget, are_strokes, other, n_threads)
    is_turned = isinstance(family, MultiscaleFeatures)
    is_narrow = isinstance(family, MultiscaleFeatures) and len(family.steps) <= _FEWEST_SCALES
    if is_narrow and are_strokes and scaling.kind != "each" and settings.normalize == "auto":
        # Strokes show few shades, and a small change of light cannot always be told from content.
        # Strokes on textures need their strength, which relighting would hide.
        params = params._replace(relights=True, n_plain_levels=1)
    if is_turned and not are_strokes:
        params = params._replace(
            n_estimators=settings.n_estimators or _N_TURNED_TREES,
            # Or small bright things would be known by contrast alone, which a large one lacks.
            n_plain_levels=min(len(classes) - 1, _MOST_PLAIN_LEVELS),
            step_cost=0.0 if params.entangled else _STEP_COST,
        )
    if is_turned and scaling.kind == "each" and len(classes) == 2 and family.n_inputs == 1:
        # The lighting differs from image to image, so new ones will differ further.
        crops = crops + [crop._replace(lighting=int(other.integers(1, 2**31))) for crop in crops]
    crops = crops_within(budget, crops, [family], n_context, random)
    (maps,), numbers = training.load(crops, [family], n_context, n_threads)
    n_steps = params.n_estimators * (len(params.context_depths) + 1)
    with progress("Growing trees", n_steps, settings.verbose) as advance:
        predictor = train_forest(
            maps, numbers, training.n_classes, params, random, n_threads, advance
        )
    background = int(np.argmax(classes == 0))
    if 0 not in classes:
        background = _surrounding_class(predictor, training, crops, n_threads)
    if settings.despeckle and not is_depth:
        despeckler = _despeckler(predictor, maps, numbers, training.spacing, n_threads)
        # Trees from strokes are sure of too much, and would agree by chance.
        is_hasty = is_turned and not are_strokes
        predictor = predictor._replace(despeckler=despeckler, is_hasty=is_hasty)
    sizes = np.concatenate([survey.sizes for survey in surveys])
    least_size = _SPECK * float(np.percentile(sizes, 1)) if instances else None
    spacing = tuple(training.spacing.tolist())
    # The darkest and brightest parts of a photograph tell of its scene, not of its light.
    are_photographs = scaling.kind == "bytes" and family.n_inputs == 3 and not is_turned
    scaling = scaling._replace(follows_light=not are_photographs)
    return PixelModel(axes, scaling, classes, predictor, canvas, background, least_size, spacing)


def _crop_side(n_channels: int, n_spatial: int, budget: float) -> int:
    for side in _CROP_SIDES[n_spatial]:
        shape = np.array([1, side, side, side][n_spatial - 2 :][:3])
        family = IntensityFeatures.reaching(n_channels, side // 4, np.ones(n_spatial))
        if _FEWEST_CROPS * family.n_bytes(shape, 0) <= budget:
            break
    return side


def _scaling(settings: "PixelForest", surveys: list[ImageSurvey]) -> Scaling:
    if settings.features == "depth":
        return Scaling("depth", np.array([[0, np.median([one.values for one in surveys])]], float))
    n_channels = max(survey.n_channels for survey in surveys)
    images = [
        one.values.first(n_channels) for one in surveys if len(one.values.whole.low) >= n_channels
    ]
    return scaling_for(images, all(one.is_bytes for one in surveys), settings.normalize)


def _spacing(settings: "PixelForest", image: Any) -> np.ndarray:
    if settings.spacing is not None:
        return np.array(settings.spacing, float)
    if is_path(image):
        from .._io.images.spacing import read_spacing

        if stated := read_spacing(image, settings.spatial_dims):
            return np.array(stated.sizes)
    return np.ones(settings.spatial_dims)


def _params(settings: "PixelForest", are_strokes: bool, instances: bool) -> PixelParams:
    usual: dict[str, Any] = {
        # Numbered objects make larger trees, of which fewer and shallower ones do as well.
        "n_estimators": 8 if instances else _N_TREES[settings.features],
        "max_depth": 14 if instances else 20,
        # On strokes, more would only make the trees alike.
        "n_candidates": 16 if are_strokes else 50,
        "n_samples": 15_000 if are_strokes else 150_000,
        "class_balance": 0.05 if instances else 0.3,
    }
    given = {name: getattr(settings, name) for name in PixelParams._fields[:-3]}
    return PixelParams(*(usual[name] if own is None else own for name, own in given.items()))


def _families(
    settings: "PixelForest",
    training: TrainingCrops,
    crops: list[Crop],
    side: int,
    are_strokes: bool,
) -> list[Family]:
    """Those that the settings leave to choose from, the preferred ones first."""
    sizes, n_spatial = np.array([crop.end - crop.start for crop in crops]), settings.spatial_dims
    if settings.features == "depth":
        reach = int(settings.reach or np.clip(0.4 * np.median(sizes.max(axis=1)), 2, 1000))
        return [DepthFeatures((0, reach, reach))]
    n_channels, spacing = len(training.scaling.ranges), training.spacing
    # Far offsets on few labels would learn where things are, not what they look like.
    usual = min(
        (counts_of(crops).total() / _VIEWS_NEEDED) ** (1 / n_spatial), 0.4 * sizes.max(), side / 4
    )
    is_framed = len({crop.image for crop in crops}) >= _FEWEST_FRAMED
    upright = IntensityFeatures.reaching(
        n_channels, int(settings.reach or max(usual, 3)), spacing, is_framed
    )
    most = int(np.clip(np.log2(sizes.max() / 2), _FEWEST_SCALES, _N_SCALES[n_spatial]))
    least = _FEWEST_SCALES if are_strokes else most
    counts = [settings.n_scales] if settings.n_scales else range(least, most + 1)
    turned: list[Family] = [
        MultiscaleFeatures.of(n_channels, int(count), settings.reach, spacing) for count in counts
    ]
    if settings.upright == "auto" and not settings.n_scales:
        return [*turned, upright]
    return [upright] if settings.upright != "auto" and settings.upright else turned


def _validated(
    families: list[Family],
    training: TrainingCrops,
    crops: list[Crop],
    budget: float,
    are_strokes: bool,
    random: np.random.Generator,
    n_threads: int,
) -> Family:
    """The first family, unless another clearly beats it on held-out labels."""
    if len(families) == 1:
        return families[0]
    widest = {type(family): family for family in families}  # its maps serve the narrower ones
    loaded, most = list(widest.values()), _MOST_VALIDATED[len(training.spacing)]
    crops = crops_within(min(budget, 4e8 + budget / 8), crops, loaded, 0, random, most)
    all_maps, numbers = training.load(crops, loaded, 0, n_threads)
    maps = dict(zip(widest, all_maps, strict=True))
    held_out = HeldOutPixels(
        PixelSampler.of(numbers, training.n_classes), 3000 if are_strokes else 40_000, random
    )
    if not held_out.is_enough:
        return families[0]
    errors = held_out.errors([(maps[type(family)], family) for family in families], n_threads)
    share, amount = _CLEAR_GAIN["strokes" if are_strokes else "masks"], held_out.chance
    good = [
        one
        for one, error in zip(families, errors, strict=True)
        if (1 - share) * error - amount <= errors.min()
    ]
    # If a narrow view will not do, the classes differ in texture, which the widest sees best.
    return (
        good[0]
        if good[0] is families[0]
        else max(good, key=lambda one: len(getattr(one, "steps", ())))
    )


def _despeckler(
    predictor: PixelPredictor,
    maps: Any,
    labels: list[np.ndarray],
    spacing: np.ndarray,
    n_threads: int,
) -> Despeckler:
    """Suited to the crops that have the most of each class, the rarest first."""
    counts = np.array(
        [np.bincount(own.ravel(), None, 256)[: predictor.n_classes] for own in labels]
    )
    richest = counts.argmax(axis=0)[counts.sum(axis=0).argsort()].tolist()
    crops = []
    for index in list(dict.fromkeys(richest))[:_MOST_DESPECKLED]:
        _, sums = next(predictor.sums(maps, index, predictor.trees.roots, DEEPEST, n_threads))
        crops.append((sums, maps.image(index), labels[index]))
    return Despeckler.of(crops, spacing, n_threads)


def _surrounding_class(
    predictor: PixelPredictor, training: TrainingCrops, crops: list[Crop], n_threads: int
) -> int:
    """The class whose largest piece spans the most, around the crop with the most classes.

    That is the ground between cells, or the membranes around them.
    """
    from scipy import ndimage

    crop = max(crops, key=lambda crop: (len(crop.counts), sum(crop.counts.values())))
    pixels = training.source.read(crop.image)[0]
    pixels, margin = training.scaling.applied(pixels, ""), _SURROUNDINGS[len(training.spacing)]
    pixels = pixels[:, *between(np.maximum(crop.start - margin, 0), crop.end + margin)]
    winners = np.empty(pixels.shape[1:], np.uint8)

    def use(where: Any, sums: np.ndarray) -> None:
        winners[where] = strongest(sums)

    predictor.visit(pixels, use, n_threads)
    scores = np.zeros(predictor.n_classes)
    for place in np.flatnonzero(np.bincount(winners.ravel())):
        pieces = ndimage.label(is_own := winners == place)[0]
        box = ndimage.find_objects(pieces)[np.bincount(pieces[is_own]).argmax() - 1]
        scores[place] = winners[box].size + np.count_nonzero(is_own) / 10
    return int(scores.argmax())
