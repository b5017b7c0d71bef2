"""Growing trees of pixel tests, and a forest of them on labelled crops."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.rng import new_rng
from ..._runtime.threads import run_all
from ..trees.grow.grower import GrowthLimits, grow
from ..trees.grow.growing_tree import GrowingTree
from ..trees.split.histograms import LeafLimits
from ..trees.split.splitter import BINNED, SplitParams
from ..trees.split.targets import ClassTarget
from .forest import MOST_CLASSES, PixelTrees
from .prediction import LANES, PixelPredictor, add_colour_context, context_of
from .probes import TEST_WIDTH, PixelSource

_FEWEST_TESTS, _POOL_SIZE = 2048, 32_768
UNLABELED = MOST_CLASSES
_BALANCE_OF_GROWTH = 0.5  # rare classes need splits of their own, whatever the leaves then say
_CONTEXT_DEPTHS = (0.55, 0.7)  # as shares of max_depth
_N_FOLDS, _FEWEST_TO_FOLD = 3, 9
_FEW = 0.1
_LEFT_OUT_WEIGHT = 1e-4  # the weight of a pixel that a tree does not learn from yet


class PixelTreeBuilder:
    """A tree that grows some levels at a time, each time from a new pool of tests."""

    def __init__(
        self, maps: Any, pixels: Any, random: np.random.Generator, n_tests: int = _POOL_SIZE
    ) -> None:
        self._maps, self._pixels, self._random, self._n_tests = maps, pixels, random, n_tests
        self.growing = GrowingTree.of_root(np.arange(len(pixels.places)))
        self._tests = np.empty((0, TEST_WIDTH), np.int16)  # those in use

    def grow(
        self, target: Any, depth: int, n_candidates: int, min_rows: int, context: range = range(0)
    ) -> None:
        new = self._maps.family.draw(self._n_tests, context, self._random)
        self.grow_from(new, target, depth, n_candidates, min_rows)

    def grow_from(
        self, new: np.ndarray, target: Any, depth: int, n_candidates: int, min_rows: int
    ) -> None:
        records = self._maps.candidates(new)
        search = SplitParams(BINNED, n_candidates, LeafLimits(min_rows, 0.0))
        rng, old = new_rng(int(self._random.integers(2**63))), self.growing.nodes["left"] > 0
        source = PixelSource.over(self._pixels, records)
        limits = GrowthLimits(depth, 0, 2 * min_rows, 0.0)
        nodes, rows, categories = grow(source, target, self.growing, search, limits, rng)
        is_new = nodes["left"] > 0
        is_new[: len(old)] &= ~old
        chosen = new[nodes["candidate"][is_new]]
        nodes["candidate"][is_new] = len(self._tests) + np.arange(len(chosen))
        # Copies, since the grower's arrays are far larger.
        self.growing = GrowingTree(nodes.copy(), rows.copy(), categories)
        self._tests = np.concatenate([self._tests, chosen])

    def tree(self) -> tuple[PixelTrees, np.ndarray]:
        return PixelTrees.of(self.growing, self._tests)


class PixelParams(NamedTuple):
    """All fields but the last three are named as the parameters of `PixelForest`."""

    n_estimators: int
    max_depth: int
    min_samples_leaf: int
    n_candidates: int
    n_samples: int
    class_balance: float
    entangled: bool
    max_turn: float
    n_plain_levels: int = 0  # at the top of a tree, which read only the pixel's own values
    relights: bool = False  # training pixels get other gains and offsets; for multiscale maps
    step_cost: float = 0.0  # see `_prune`

    @property
    def context_depths(self) -> tuple[int, ...]:
        depths = {max(round(share * self.max_depth), 1) for share in _CONTEXT_DEPTHS}
        return tuple(sorted(depths - {self.max_depth})) if self.entangled else ()


def train_forest(
    maps: Any,
    labels: Sequence[np.ndarray],
    n_classes: int,
    params: PixelParams,
    random: np.random.Generator,
    n_threads: int,
    advance: Callable[[], None],
) -> PixelPredictor:
    """`labels` are the uint8 classes of the pixels of each image in `maps`."""
    sampler, n_new = PixelSampler.of(labels, n_classes), n_classes - 1
    is_left_out = _folds(params, len(labels))
    jobs = list(zip(is_left_out, random.spawn(params.n_estimators), strict=True))
    trainers = run_all(lambda job: _TreeTrainer(maps, sampler, params, *job), jobs, n_threads)
    for number, depth in enumerate((*params.context_depths, params.max_depth)):
        context = range(max(number - 1, 0) * n_new, number * n_new)
        grow = functools.partial(_TreeTrainer.grow, depth=depth, context=context, advance=advance)
        trees = PixelTrees.joined(run_all(grow, trainers, n_threads))
        votes = np.concatenate([trainer.votes for trainer in trainers])
        predictor = PixelPredictor(maps.family, trees, votes, n_classes, params.context_depths)
        if number < len(params.context_depths):
            _set_context(predictor, maps, is_left_out, depth, number * n_new, n_threads)
    return predictor


def _folds(params: PixelParams, n_images: int) -> np.ndarray:
    """(trees, images): True where a tree leaves an image out until its last levels.

    As in stacking, context must come from trees that have not seen the image, or the deeper nodes
    would trust it too much.
    """
    trees, images = np.ogrid[: params.n_estimators, :n_images]
    is_worthwhile = params.entangled and n_images >= _FEWEST_TO_FOLD and len(trees) >= _N_FOLDS
    return (trees % _N_FOLDS == images % _N_FOLDS) & is_worthwhile


class _TreeTrainer:
    """A tree with its own sample of pixels, and the votes of all its nodes."""

    def __init__(
        self,
        maps: Any,
        sampler: "PixelSampler",
        params: PixelParams,
        is_left_out: np.ndarray,
        random: np.random.Generator,
    ) -> None:
        self._sampler, self._params, self._family = sampler, params, maps.family
        self._classes, images, *where = sampler.sample(params.n_samples, random)
        pixels = maps.samples(images, *where, params.max_turn, random)
        if params.relights:
            pixels.relight(random)
        n_tests = int(np.clip(len(images) // 2, _FEWEST_TESTS, _POOL_SIZE))
        self._builder = PixelTreeBuilder(maps, pixels, random, n_tests)
        self._is_left_out = is_left_out[images]
        self.votes = np.empty((0, -(-len(sampler.counts) // LANES) * LANES), np.uint8)

    def grow(self, depth: int, context: range, advance: Callable[[], None]) -> PixelTrees:
        sampler, params, classes = self._sampler, self._params, self._classes
        is_left_out = self._is_left_out & (depth < params.max_depth)
        fold_weights = np.where(is_left_out, _LEFT_OUT_WEIGHT, 1.0)
        weights = fold_weights * sampler.weights(classes, _BALANCE_OF_GROWTH)[classes]
        labels = classes[:, None].astype(np.uint32)
        target = ClassTarget.of(labels, weights, len(sampler.counts), by_entropy=True)
        if not len(self.votes):
            self._grow_plainly(target, min(params.n_plain_levels, depth))
        self._builder.grow(target, depth, params.n_candidates, params.min_samples_leaf, context)
        nodes, rows, _ = self._builder.growing
        if params.step_cost:
            _prune(nodes, classes[rows], weights[rows], params.step_cost)
        tree, nodes = self._builder.tree()
        weights = fold_weights * sampler.weights(classes, params.class_balance)[classes]
        # Older nodes keep their votes, which made the context that the new ones have learned.
        new = votes_of(nodes[len(self.votes) :], classes[rows], weights[rows], self.votes.shape[1])
        self.votes = np.concatenate([self.votes, new])
        advance()
        return tree

    def _grow_plainly(self, target: Any, depth: int) -> None:
        """From the pixels' own values, unless a mixed node would have to stay a leaf."""
        params, classes = self._params, self._classes
        for level in range(depth):
            trial = copy.copy(self._builder)
            trial.grow_from(
                self._family.plain_tests(),
                target,
                level + 1,
                params.n_candidates,
                params.min_samples_leaf,
            )
            nodes, rows, _ = trial.growing
            left = nodes[(nodes["depth"] == level) & (nodes["left"] <= 0)]
            if any(np.ptp(classes[rows[start:end]]) for start, end in left[["start", "end"]]):
                return
            self._builder = trial


class PixelSampler(NamedTuple):
    """The pixels of all images, numbered in one sequence."""

    classes: np.ndarray
    places: np.ndarray | None  # of those, if they are only the few pixels that have a label
    starts: np.ndarray  # of each image
    shapes: np.ndarray
    counts: np.ndarray  # of each class

    @classmethod
    def of(cls, labels: Sequence[np.ndarray], n_classes: int) -> "PixelSampler":
        shapes = np.array([one.shape for one in labels])
        counts = sum(np.bincount(one.ravel(), minlength=256) for one in labels)
        starts, counts = np.cumsum([0, *shapes.prod(axis=1)]), np.take(counts, range(n_classes))
        classes, places = np.concatenate([one.ravel() for one in labels]), None
        if counts.sum() < _FEW * len(classes):
            classes = classes[places := np.flatnonzero(classes != UNLABELED)]
        return cls(classes, places, starts, shapes, counts)

    def weights(self, classes: np.ndarray, balance: float) -> np.ndarray:
        """For each class of a sample. A balance of 0 restores their shares, and 1 evens them."""
        drawn = np.bincount(classes, minlength=len(self.counts))
        weights = self.counts ** (1.0 - balance) / np.maximum(drawn, 1)
        return weights / weights.max()

    def sample(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, ...]:
        """The classes, images, z, y and x of about `count` pixels; rare classes get more."""
        shares, chances = self.counts ** (1 - _BALANCE_OF_GROWTH), np.zeros(256, np.float32)
        wanted = np.minimum(count * shares / shares.sum(), np.maximum(0.7 * self.counts, 20))
        chances[: len(shares)] = np.maximum(wanted, 20) / np.maximum(self.counts, 1)
        chances = chances[self.classes]
        chosen = np.flatnonzero(random.random(len(chances), np.float32) < chances)
        classes, chosen = (
            self.classes[chosen],
            chosen if self.places is None else self.places[chosen],
        )
        images = np.searchsorted(self.starts, chosen, "right") - 1
        rows, x = np.divmod(chosen - self.starts[images], self.shapes[images, 2])
        return classes, images, *np.divmod(rows, self.shapes[images, 1]), x


def votes_of(nodes: np.ndarray, classes: np.ndarray, weights: np.ndarray, width: int) -> np.ndarray:
    """`classes` and `weights` are in the order of the tree's rows."""
    sums = _class_sums(nodes, classes, weights, width)
    return np.rint(255 * sums / sums.sum(axis=1, keepdims=True)).astype(np.uint8)


def _class_sums(nodes: np.ndarray, classes: np.ndarray, weights: np.ndarray, width: int) -> Any:
    sums = np.zeros((len(nodes), width))
    for label in np.unique(classes):
        before = np.append(0, np.cumsum(weights * (classes == label)))
        sums[:, label] = before[nodes["end"]] - before[nodes["start"]]
    return sums


def _prune(nodes: np.ndarray, classes: np.ndarray, weights: np.ndarray, step_cost: float) -> None:
    """Cost-complexity pruning, where the complexity is the time to predict.

    A step down for every pixel must remove `step_cost` of the root's Gini impurity. What goes is
    mostly the long search of plain ground for a few stray labels.
    """
    sums = _class_sums(nodes, classes, weights, int(classes.max()) + 1)
    totals = sums.sum(axis=1)
    costs = totals - np.square(sums).sum(axis=1) / totals
    steps, left = step_cost * costs[0] * totals / totals[0], nodes["left"]
    for depth in range(nodes["depth"].max())[::-1]:
        own = np.flatnonzero((nodes["depth"] == depth) & (left > 0))
        if_split = steps[own] + costs[left[own]] + costs[left[own] + 1]
        left[own[if_split >= costs[own]]] = 0
        costs[own] = np.minimum(costs[own], if_split)


def _set_context(
    predictor: PixelPredictor,
    maps: Any,
    is_left_out: np.ndarray,
    depth: int,
    first: int,
    n_threads: int,
) -> None:
    """Write the predictions of the forest so far into each training image's context."""

    def work(index: int) -> None:
        context = np.zeros((predictor.n_classes - 1, *maps.shapes[index]), np.uint8)
        roots = predictor.trees.roots[is_left_out[:, index] | ~is_left_out.any()]
        for where, sums in predictor.sums(maps, index, roots, depth, 1):
            context[:, *where] = context_of(sums)
        if maps.family.n_inputs > 1:
            add_colour_context(maps.image(index), context)
        maps.set_context(index, first, context)

    run_all(work, range(len(maps.shapes)), n_threads)
