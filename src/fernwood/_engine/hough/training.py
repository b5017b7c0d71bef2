"""Growing a Hough forest in rounds. After the first, half of a round's windows are hard ones."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.rng import new_rng, random_fraction
from ..._runtime.threads import run_all
from ..detection.backgrounds import Background, Dataset, limited_to
from ..detection.examples import CropShape, ExampleCrops
from ..pixels.intensity import IntensityFeatures
from ..pixels.training import PixelTreeBuilder
from ..trees.split import roles
from ..trees.split.criterion import NodeSummary, SampleStats
from ..trees.split.targets import ClassTarget, NumberTarget
from .voting import MOST_VOTES, WHOLE_VOTE, HoughForest, OffsetVotes

_N_ROUNDS = 3
_WINDOWS_PER_CLASS = 1000  # that a round learns from, of objects and of background
_MAPS_SHARE = 0.4  # of the memory limit
_OFFSET_DEPTH = 2  # nodes this near to max_depth split by offsets alone
_FEWEST_NEGATIVES = 0.05  # as a share of a node; with fewer, it is split by offsets
_LEAST_SHARE = 0.6  # of a leaf that votes
_N_VIEWS, _WINDOWS_PER_VIEW = 100, 20  # of the backgrounds; and a view's area
_STEPS_PER_SIDE, _STEPS = 14, (2, 4)  # patches that vote; and the least and most pixels between
_OVERSAMPLING = 2  # windows tried for each one wanted


class HoughParams(NamedTuple):
    """The fields are named as the parameters of `HoughForestDetector`."""

    n_estimators: int
    max_depth: int
    min_samples_leaf: int
    n_candidates: int
    n_samples: int
    patch_size: int
    memory_limit: float


class HoughTarget(NamedTuple):
    """Each node optimises class impurity or offset variance, chosen at random."""

    classes: ClassTarget  # 1 is the object
    offsets: NumberTarget  # background weighs next to nothing
    class_probability: float
    rng_state: np.ndarray

    def take(self, rows: np.ndarray) -> "HoughTarget":
        return self._replace(classes=self.classes.take(rows), offsets=self.offsets.take(rows))

    @property
    def max_slots(self) -> int:
        return self.offsets.max_slots

    @property
    def max_stats(self) -> int:
        return self.offsets.max_stats


@roles.init_node.of(HoughTarget)
def _init_node(target: HoughTarget, rows: np.ndarray, stats: SampleStats) -> NodeSummary:
    n_objects = 0
    for index in range(len(rows)):
        n_objects += target.classes.labels[rows[index], 0]
    is_mixed = len(rows) - n_objects > _FEWEST_NEGATIVES * len(rows)
    if n_objects < 2 or (is_mixed and random_fraction(target.rng_state) < target.class_probability):
        return roles.init_node(target.classes, rows, stats)
    return roles.init_node(target.offsets, rows, stats)


def next_round(
    forest: HoughForest | None,
    data: Dataset,
    params: HoughParams,
    random: np.random.Generator,
    n_threads: int,
    advance: Callable[[], None],
) -> HoughForest:
    """The forest with one more round of trees."""
    n_left = params.n_estimators - (len(forest.trees.sizes) if forest else 0)
    n_trees = min(-(-params.n_estimators // _N_ROUNDS), n_left)
    window, n_planes = data.examples.crop_shape.window, len(data.examples.crops)
    reach = max(min(params.patch_size, min(window) // 2) // 2, 1)
    family = IntensityFeatures.reaching(n_planes, reach, np.ones(2))
    shape = np.array([1, *window[::-1]])
    n_affordable = int(_MAPS_SHARE * params.memory_limit / 2 / family.n_bytes(shape, 0))
    count = min(_WINDOWS_PER_CLASS, n_affordable)
    if count < 2:
        raise ValueError("The memory_limit is too little for this window; raise it.")
    objects = _positives(forest, data.examples, count, random, n_threads)
    windows = np.concatenate([objects, _negatives(forest, data, count, random, n_threads)])
    maps = family.new_maps(np.tile(shape, (len(windows), 1)), 0)
    run_all(lambda at: maps.set_image(at, windows[at, :, None]), range(len(windows)), n_threads)

    def grow(own: np.random.Generator) -> HoughForest:
        tree = _tree(maps, len(objects), params, own)
        advance()
        return tree

    new = run_all(grow, random.spawn(n_trees), n_threads)
    return HoughForest.joined([forest, *new] if forest else new)


def _tree(
    maps: Any, n_positives: int, params: HoughParams, random: np.random.Generator
) -> HoughForest:
    """`maps` holds windows, those of objects first. Half of the patches come from those."""
    size = maps.shapes[0, :0:-1]
    # A patch that reached the border would tell its offset by that, and not by the object.
    inset = min(maps.family.reach[-1] + 2, (size.min() - 1) // 2)
    is_object = np.arange(params.n_samples) < params.n_samples // 2
    bounds = np.where(is_object, [[0], [n_positives]], [[n_positives], [len(maps.shapes)]])
    images = np.sort(random.integers(*bounds))
    places = random.integers(inset, size - inset, (len(images), 2))
    offsets = size // 2 - places
    target = HoughTarget(
        ClassTarget.of(is_object[:, None].astype(np.uint32), np.ones(len(images)), 2, False),
        NumberTarget(offsets * is_object[:, None].astype(float), np.where(is_object, 1, 1e-6)),
        0.5,
        new_rng(int(random.integers(2**63))),
    )
    builder = PixelTreeBuilder(maps, maps.samples(images, 0, places[:, 1], places[:, 0]), random)
    limits = params.n_candidates, params.min_samples_leaf
    builder.grow(target, max(params.max_depth - _OFFSET_DEPTH, 1), *limits)
    builder.grow(target._replace(class_probability=0.0), params.max_depth, *limits)
    (tree, nodes), rows = builder.tree(), builder.growing.rows
    votes = _votes(nodes, is_object[rows], offsets[rows])
    step = int(np.clip(np.rint(np.sqrt(size.prod()) / _STEPS_PER_SIDE), *_STEPS))
    return HoughForest(tuple(size.tolist()), maps.family, tree, votes, step)


def _votes(nodes: np.ndarray, is_object: np.ndarray, offsets: np.ndarray) -> OffsetVotes:
    """A leaf's share of objects, spread evenly over some of their offsets."""
    before = np.append(0, np.cumsum(is_object))
    firsts, sizes = before[nodes["start"]], before[nodes["end"]] - before[nodes["start"]]
    shares = sizes / (nodes["end"] - nodes["start"])
    counts = np.minimum(sizes, MOST_VOTES) * ((nodes["left"] == 0) & (shares >= _LEAST_SHARE))
    owners = np.repeat(np.arange(len(nodes)), counts)
    ranks = np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
    chosen = offsets[is_object][firsts[owners] + ranks * sizes[owners] // counts[owners]]
    amounts = np.rint(WHOLE_VOTE * shares / np.maximum(counts, 1)) * (counts > 0)
    return OffsetVotes(counts.astype(np.int32), amounts.astype(np.uint32), chosen.astype(np.int16))


def _positives(
    forest: HoughForest | None,
    examples: ExampleCrops,
    count: int,
    random: np.random.Generator,
    n_threads: int,
) -> np.ndarray:
    """(n, planes, height, width). The hard ones are those with the fewest votes."""
    views = examples.views(count * (_OVERSAMPLING if forest else 1), random, n_threads)
    if not forest or len(views) <= count:
        return views
    tried, (width, height) = views[count // 2 :], forest.window
    column = np.ascontiguousarray(tried.swapaxes(0, 1)).reshape(forest.n_planes, -1, width)
    scores = forest.scores(column, n_threads)[height // 2 :: height, width // 2]
    hardest = tried[np.argsort(scores, kind="stable")[: count // 2]]
    return np.concatenate([views[: count // 2], hardest])


def _negatives(
    forest: HoughForest | None,
    data: Dataset,
    count: int,
    random: np.random.Generator,
    n_threads: int,
) -> np.ndarray:
    """Hard negative mining: the hard ones are the highest peaks in views of the backgrounds."""
    crop_shape, quota = CropShape(data.examples.crop_shape.window, 1.0), -(-count // _N_VIEWS)
    window, (left, top) = np.array(crop_shape.window), crop_shape.margin

    def search(job: tuple[Background, np.random.Generator]) -> list[tuple[float, np.ndarray]]:
        background, own = job
        part = limited_to(background, _WINDOWS_PER_VIEW * window.prod() * own.uniform(1, 4), own)
        number = int(own.integers(16)) // int(own.integers(1, 5))
        view = part.view(number, data.examples.augment, own)
        size = np.array(view.planes.shape[:0:-1])
        by_area = np.sqrt(size.prod() / (_WINDOWS_PER_VIEW * window.prod()))
        scale = max(by_area, min(1, *size / window))
        corners = own.random((4 * quota, 2)) * np.maximum(size - scale * window, 0)
        boxes = np.hstack([corners, np.broadcast_to(scale * window, corners.shape)])
        boxes = boxes[view.is_negative(boxes)][: -(-quota // 2) if forest else quota]
        scores = np.full(len(boxes), np.inf)
        if forest:
            peaks, heights = forest.candidates(view.planes, np.array([scale]), 1, 1)
            order = np.argsort(-heights, kind="stable")
            best = order[view.is_negative(peaks[order])][: _OVERSAMPLING * quota]
            boxes, scores = np.vstack([boxes, peaks[best]]), np.append(scores, heights[best])
        cuts = [crop_shape.crop(view.planes, box)[:, top:-top, left:-left] for box in boxes]
        return list(zip(scores, cuts, strict=True))

    order = np.resize(random.permutation(len(data.backgrounds)), _N_VIEWS).tolist()
    jobs = list(zip([data.backgrounds[at] for at in order], random.spawn(_N_VIEWS), strict=True))
    found = [one for some in run_all(search, jobs, n_threads) for one in some]
    if not found:
        raise ValueError("The backgrounds are all covered by boxes; give some without the object.")
    return np.array([cut for _, cut in sorted(found, key=lambda one: -one[0])[:count]])
