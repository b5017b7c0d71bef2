"""Growing a Hough forest in rounds, each on examples that the trees so far get wrong."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.rng import new_stream, random_fraction
from ..._runtime.threads import run_all
from ..detection.backgrounds import Dataset
from ..pixels.intensity import Intensity
from ..pixels.sapling import Sapling
from ..trees.split import roles
from ..trees.split.criterion import Entries, Node
from ..trees.split.targets import ClassTarget, NumberTarget
from .voting import MOST_VOTES, WHOLE_VOTE, Voter, Votes
from .windows import negatives, positives

_N_ROUNDS = 3
_WINDOWS_A_SIDE = 1000  # that a round learns from, of objects and of background
_CANVAS_SHARE = 0.4  # of the memory limit
_LEVELS_OF_OFFSETS = 2  # the last ones split by offsets alone
_FEWEST_NEGATIVES = 0.05  # as a share of a node; with fewer, it is split by offsets
_LEAST_SHARE = 0.6  # of a leaf that votes


class Recipe(NamedTuple):
    n_estimators: int
    max_depth: int
    min_samples_leaf: int
    n_candidates: int
    n_samples: int
    patch_size: int
    memory_limit: float


class HoughTarget(NamedTuple):
    """A coin decides whether a node parts objects from background, or narrows their offsets."""

    classes: ClassTarget  # 1 is the object
    offsets: NumberTarget  # background weighs next to nothing
    chance_of_classes: float
    coin: np.ndarray  # a random stream

    def take(self, rows: np.ndarray) -> "HoughTarget":
        return self._replace(classes=self.classes.take(rows), offsets=self.offsets.take(rows))

    @property
    def most_slots(self) -> int:
        return self.offsets.most_slots

    @property
    def most_entries(self) -> int:
        return self.offsets.most_entries


@roles.open_node.of(HoughTarget)
def _open_node(target: HoughTarget, rows: np.ndarray, entries: Entries) -> Node:
    n_objects = 0
    for index in range(len(rows)):
        n_objects += target.classes.labels[rows[index], 0]
    is_mixed = len(rows) - n_objects > _FEWEST_NEGATIVES * len(rows)
    if n_objects < 2 or (is_mixed and random_fraction(target.coin) < target.chance_of_classes):
        return roles.open_node(target.classes, rows, entries)
    return roles.open_node(target.offsets, rows, entries)


def next_round(
    so_far: Voter | None,
    data: Dataset,
    recipe: Recipe,
    random: np.random.Generator,
    n_threads: int,
    advance: Callable[[], None],
) -> Voter:
    """The forest with one more round of trees."""
    n_left = recipe.n_estimators - (len(so_far.trees.sizes) if so_far else 0)
    n_trees = min(-(-recipe.n_estimators // _N_ROUNDS), n_left)
    window, n_planes = data.examples.crop_shape.window, len(data.examples.crops)
    family = Intensity.reaching(
        n_planes, max(min(recipe.patch_size, min(window) // 2) // 2, 1), np.ones(2)
    )
    shape = np.array([1, *window[::-1]])
    count = min(
        _WINDOWS_A_SIDE, int(_CANVAS_SHARE * recipe.memory_limit / 2 / family.n_bytes(shape, 0))
    )
    if count < 2:
        raise ValueError("The memory_limit is too little for this window; raise it.")
    objects = positives(so_far, data.examples, count, random, n_threads)
    windows = np.concatenate([objects, negatives(so_far, data, count, random, n_threads)])
    canvas = family.canvas(np.tile(shape, (len(windows), 1)), 0)
    run_all(lambda at: canvas.paint(at, windows[at, :, None]), range(len(windows)), n_threads)

    def grow(own: np.random.Generator) -> Voter:
        voter = _tree(canvas, len(objects), recipe, own)
        advance()
        return voter

    new = run_all(grow, random.spawn(n_trees), n_threads)
    return Voter.joined([so_far, *new] if so_far else new)


def _tree(canvas: Any, n_positives: int, recipe: Recipe, random: np.random.Generator) -> Voter:
    """The canvas holds windows, those of objects first. Half of the patches come from those."""
    size = canvas.shapes[0, :0:-1]
    # A patch that reached the border would tell its offset by that, and not by the object.
    inset = min(canvas.family.reach[-1] + 2, (size.min() - 1) // 2)
    is_object = np.arange(recipe.n_samples) < recipe.n_samples // 2
    bounds = np.where(is_object, [[0], [n_positives]], [[n_positives], [len(canvas.shapes)]])
    images = np.sort(random.integers(*bounds))
    places = random.integers(inset, size - inset, (len(images), 2))
    offsets = size // 2 - places
    target = HoughTarget(
        ClassTarget.of(is_object[:, None].astype(np.uint32), np.ones(len(images)), 2, False),
        NumberTarget(offsets * is_object[:, None].astype(float), np.where(is_object, 1, 1e-6)),
        0.5,
        new_stream(int(random.integers(2**63))),
    )
    sapling = Sapling(canvas, canvas.samples(images, 0, places[:, 1], places[:, 0]), random)
    limits = recipe.n_candidates, recipe.min_samples_leaf
    sapling.grow(target, max(recipe.max_depth - _LEVELS_OF_OFFSETS, 1), *limits)
    sapling.grow(target._replace(chance_of_classes=0.0), recipe.max_depth, *limits)
    (tree, nodes), rows = sapling.tree(), sapling.draft.rows
    votes = _votes(nodes, is_object[rows], offsets[rows])
    return Voter(tuple(size.tolist()), canvas.family, tree, votes)


def _votes(nodes: np.ndarray, is_object: np.ndarray, offsets: np.ndarray) -> Votes:
    """A leaf's share of objects, spread evenly over some of their offsets."""
    before = np.append(0, np.cumsum(is_object))
    firsts, sizes = before[nodes["start"]], before[nodes["end"]] - before[nodes["start"]]
    shares = sizes / (nodes["end"] - nodes["start"])
    counts = np.minimum(sizes, MOST_VOTES) * ((nodes["left"] == 0) & (shares >= _LEAST_SHARE))
    owners = np.repeat(np.arange(len(nodes)), counts)
    ranks = np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
    chosen = offsets[is_object][firsts[owners] + ranks * sizes[owners] // counts[owners]]
    amounts = np.rint(WHOLE_VOTE * shares / np.maximum(counts, 1)) * (counts > 0)
    return Votes(counts.astype(np.int32), amounts.astype(np.uint32), chosen.astype(np.int16))
