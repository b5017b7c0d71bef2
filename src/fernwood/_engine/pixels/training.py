"""Growing a pixel forest on labelled crops."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.threads import run_all
from ..trees.split.targets import ClassTarget
from .forest import PixelTrees
from .lookalikes import blend_with_lookalikes
from .prediction import LANES, Labeller, context_of
from .sapling import Sapling

UNLABELED = 255
_BALANCE_OF_GROWTH = 0.5  # rare classes need splits of their own, whatever the leaves then say
_PAUSES = (0.55, 0.7)  # of the depth
_N_FOLDS, _FEWEST_TO_FOLD = 3, 9
_MUTED = 1e-4  # the weight of a pixel that a tree does not learn from yet


class Recipe(NamedTuple):
    n_estimators: int
    max_depth: int
    min_samples_leaf: int
    n_candidates: int
    n_samples: int
    class_balance: float
    entangled: bool
    max_turn: float

    @property
    def pauses(self) -> tuple[int, ...]:
        depths = {max(round(share * self.max_depth), 1) for share in _PAUSES} - {self.max_depth}
        return tuple(sorted(depths)) if self.entangled else ()


def trained(
    canvas: Any,
    labels: Sequence[np.ndarray],
    n_classes: int,
    recipe: Recipe,
    random: np.random.Generator,
    n_threads: int,
    advance: Callable[[], None],
) -> Labeller:
    """`labels` are the uint8 classes of the pixels of each image of a painted canvas."""
    census, n_new = _Census.of(labels, n_classes), n_classes - 1

    is_left_out = _folds(recipe, len(labels))
    jobs = list(zip(is_left_out, random.spawn(recipe.n_estimators), strict=True))
    members = run_all(lambda job: _Member(canvas, census, recipe, *job), jobs, n_threads)
    for number, depth in enumerate((*recipe.pauses, recipe.max_depth)):
        context = range(max(number - 1, 0) * n_new, number * n_new)
        grow = functools.partial(_Member.grow, depth=depth, context=context, advance=advance)
        trees = PixelTrees.joined(run_all(grow, members, n_threads))
        votes = np.concatenate([member.votes for member in members])
        labeller = Labeller(canvas.family, trees, votes, n_classes, recipe.pauses)
        if number < len(recipe.pauses):
            _conclude(labeller, canvas, is_left_out, depth, number * n_new, n_threads)
    return labeller


def _folds(recipe: Recipe, n_images: int) -> np.ndarray:
    """(trees, images): which a tree does not learn from until its last levels.

    Context from trees that know an image is too good, and lower levels would trust it too much.
    """
    trees, images = np.ogrid[: recipe.n_estimators, :n_images]
    is_worthwhile = recipe.entangled and n_images >= _FEWEST_TO_FOLD and len(trees) >= _N_FOLDS
    return (trees % _N_FOLDS == images % _N_FOLDS) & is_worthwhile


class _Member:
    """A tree with its own sample of pixels, and the votes of all its nodes."""

    def __init__(
        self,
        canvas: Any,
        census: "_Census",
        recipe: Recipe,
        is_left_out: np.ndarray,
        random: np.random.Generator,
    ) -> None:
        self._census, self._recipe = census, recipe
        self._classes, images, *where = census.sample(recipe.n_samples, random)
        self._sapling = Sapling(
            canvas, canvas.samples(images, *where, recipe.max_turn, random), random
        )
        self._is_muted = is_left_out[images]
        self.votes = np.empty((0, -(-len(census.counts) // LANES) * LANES), np.uint8)

    def grow(self, depth: int, context: range, advance: Callable[[], None]) -> PixelTrees:
        census, recipe, classes = self._census, self._recipe, self._classes
        voices = np.where(self._is_muted & (depth < recipe.max_depth), _MUTED, 1.0)
        weights = voices * census.weights(classes, _BALANCE_OF_GROWTH)[classes]
        labels = classes[:, None].astype(np.uint32)
        target = ClassTarget.of(labels, weights, len(census.counts), by_entropy=True)
        self._sapling.grow(target, depth, recipe.n_candidates, recipe.min_samples_leaf, context)
        (tree, nodes), rows = self._sapling.tree(), self._sapling.draft.rows
        weights = voices * census.weights(classes, recipe.class_balance)[classes]
        # Older nodes keep their votes, which made the context that the new ones have learned.
        new = _votes(nodes[len(self.votes) :], classes[rows], weights[rows], self.votes.shape[1])
        self.votes = np.concatenate([self.votes, new])
        advance()
        return tree


class _Census(NamedTuple):
    """The pixels of all images, numbered in one sequence."""

    classes: np.ndarray
    starts: np.ndarray  # of each image
    shapes: np.ndarray
    counts: np.ndarray  # of each class

    @classmethod
    def of(cls, labels: Sequence[np.ndarray], n_classes: int) -> "_Census":
        shapes = np.array([one.shape for one in labels])
        counts = sum(np.bincount(one.ravel(), minlength=256) for one in labels)
        starts = np.cumsum([0, *shapes.prod(axis=1)])
        classes = np.concatenate([one.ravel() for one in labels])
        return cls(classes, starts, shapes, np.take(counts, range(n_classes)))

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
        images = np.searchsorted(self.starts, chosen, "right") - 1
        rows, x = np.divmod(chosen - self.starts[images], self.shapes[images, 2])
        return self.classes[chosen], images, *np.divmod(rows, self.shapes[images, 1]), x


def _votes(nodes: np.ndarray, classes: np.ndarray, weights: np.ndarray, width: int) -> np.ndarray:
    """`classes` and `weights` are in the order of the tree's rows."""
    sums = np.zeros((len(nodes), width))
    for label in np.unique(classes):
        before = np.append(0, np.cumsum(weights * (classes == label)))
        sums[:, label] = before[nodes["end"]] - before[nodes["start"]]
    return np.rint(255 * sums / sums.sum(axis=1, keepdims=True)).astype(np.uint8)


def _conclude(
    labeller: Labeller, canvas: Any, is_left_out: np.ndarray, depth: int, first: int, n_threads: int
) -> None:
    """Paint what the forest so far makes of each training image."""

    def work(index: int) -> None:
        context = np.zeros((labeller.n_classes - 1, *canvas.shapes[index]), np.uint8)
        roots = labeller.trees.roots[is_left_out[:, index] | ~is_left_out.any()]
        for where, sums in labeller.sums(canvas, index, roots, depth, 1):
            context[:, *where] = context_of(sums)
        if canvas.family.n_inputs > 1:
            blend_with_lookalikes(canvas.image(index), context)
        canvas.paint_context(index, first, context)

    run_all(work, range(len(canvas.shapes)), n_threads)
