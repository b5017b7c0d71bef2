"""Growing a pixel forest on labelled crops."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.threads import run_all
from ..trees.targets import ClassTarget
from .forest import PixelTrees
from .labelling import LANES, Labeller, context_of
from .sapling import Sapling

UNLABELED = 255
_BALANCE_OF_GROWTH = 0.5  # rare classes need splits of their own, whatever the leaves then say
_PAUSES = (0.35, 0.5, 0.65)  # of the depth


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

    def plant(own: np.random.Generator) -> tuple[Sapling, np.ndarray]:
        classes, *where = census.sample(recipe.n_samples, own)
        return Sapling(canvas, canvas.samples(*where, recipe.max_turn, own), own), classes

    saplings = run_all(plant, random.spawn(recipe.n_estimators), n_threads)
    for number, depth in enumerate((*recipe.pauses, recipe.max_depth)):
        context = range(max(number - 1, 0) * n_new, number * n_new)

        def grow(job: Any, depth: int = depth, context: range = context) -> Any:
            sapling, classes = job
            weights = census.weights(classes, _BALANCE_OF_GROWTH)[classes]
            target = ClassTarget.of(
                classes[:, None].astype(np.uint32), weights, n_classes, by_entropy=True
            )
            sapling.grow(target, depth, recipe.n_candidates, recipe.min_samples_leaf, context)
            tree, nodes = sapling.tree()
            advance()
            weights = census.weights(classes, recipe.class_balance)
            return tree, _votes(nodes, classes[sapling.draft.rows], weights)

        trees, votes = zip(*run_all(grow, saplings, n_threads), strict=True)
        forest = PixelTrees.joined(trees), np.concatenate(votes)
        labeller = Labeller(canvas.family, *forest, n_classes, recipe.pauses)
        if number < len(recipe.pauses):
            _conclude(labeller, canvas, depth, number * n_new, n_threads)
    return labeller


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


def _votes(nodes: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(nodes), -(-len(weights) // LANES) * LANES), np.float32)
    for label, weight in enumerate(weights):
        before = np.append(0, np.cumsum(classes == label))
        sums[:, label] = weight * (before[nodes["end"]] - before[nodes["start"]])
    return np.rint(255 * sums / sums.sum(axis=1, keepdims=True)).astype(np.uint8)


def _conclude(labeller: Labeller, canvas: Any, depth: int, first: int, n_threads: int) -> None:
    """Paint what the forest so far makes of each training image."""

    def work(index: int) -> None:
        context = np.zeros((labeller.n_classes - 1, *canvas.shapes[index]), np.uint8)
        for where, sums in labeller.sums(canvas, index, depth, 1):
            context[:, *where] = context_of(sums)
        canvas.paint_context(index, first, context)

    run_all(work, range(len(canvas.shapes)), n_threads)
