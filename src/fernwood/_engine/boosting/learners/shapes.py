"""Weak learners from random pools of shapes: half-spaces, balls, boxes and ellipsoids."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ...._runtime.kernels import inline, kernel, signed, unsigned
from ...._runtime.threads import checkpoint, run_all
from ...._runtime.vectors import load, maximum, repeat, store, unpack
from ...arrays import joined, require, separated
from ...trees.grow.partition import midpoint
from ...trees.split.criterion import NO_SCORE
from ..inputs import Inputs
from ..partitions import USE_TREES, TableLayout, TablePartition, WeakFit
from ..targets import WeightedTargets
from .criteria import SplitCriterion, best_cut

# How the rows of a shape's matrix combine into its response.
SIGNED, EUCLIDEAN, LARGEST = range(3)

_BINS = 128
_CANDIDATES_A_BLOCK = 250
_RESPONSES_A_CALL = 10_000_000

# `draw(random, count, size)` gives the matrices of `count` shapes over `size` axes.
DrawMatrices = Callable[[np.random.Generator, int, int], np.ndarray]


class Shapes(NamedTuple):
    """Shape `i` responds with the `norm` of `matrices[i] @ (point[axes[i]] - centres[i])`."""

    axes: np.ndarray
    centres: np.ndarray
    matrices: np.ndarray
    norm: int

    def take(self, some: slice) -> "Shapes":
        axes, centres, matrices = (array[some].copy() for array in self[:3])
        return Shapes(axes, centres, matrices, self.norm)

    def responses(self, points: np.ndarray) -> np.ndarray:
        """The first shape's, to (axes, rows) points."""
        responses, room = np.empty((2, points.shape[1]))
        _respond(self, 0, points, responses, room)
        return responses


@dataclass(frozen=True, eq=False)
class ShapePartition(TablePartition):
    """The intervals of one shape's response."""

    shape: Shapes  # just one
    edges: np.ndarray

    @property
    def n_leaves(self) -> int:
        return len(self.edges) + 1

    def apply(self, inputs: Inputs) -> np.ndarray:
        return np.searchsorted(self.edges, self.shape.responses(inputs.coordinates))

    def importances(self, layout: TableLayout) -> np.ndarray:
        """By how steeply the shape responds to each standardised column."""
        assert layout.standardizer is not None
        columns = layout.standardizer.column[self.shape.axes[0]]
        slopes = np.square(self.shape.matrices[0]).sum(axis=0)
        totals = np.bincount(columns, slopes, len(layout.n_categories))
        return totals / (totals.sum() or 1.0)

    def why_no_tree(self, flavor: str) -> str:
        return f"its members are random shapes or projections; {USE_TREES}"

    @classmethod
    def to_state(cls, partitions: Sequence[Self]) -> dict[str, Any]:
        axes, centres, matrices, norms = zip(*(one.shape for one in partitions), strict=True)
        edges = [one.edges for one in partitions]
        arrays = {"axes": axes, "centres": centres, "matrices": matrices, "edges": edges}
        return {"shapes": {key: joined(arrays[key]) for key in arrays} | {"norm": norms[0]}}

    @classmethod
    def from_state(cls, state: dict[str, Any], count: int, layout: TableLayout) -> list[Self]:
        shapes, norm, found = state["shapes"], state["shapes"]["norm"], []
        if layout.standardizer is None or norm not in range(LARGEST + 1):
            raise ValueError("its shapes are unknown")
        n_axes = len(layout.standardizer.column)
        all_axes = separated(shapes["axes"], np.int64, count)
        numbers = [
            separated(shapes[key], np.float64, count) for key in ("centres", "matrices", "edges")
        ]
        for axes, centre, matrix, edges in zip(all_axes, *numbers, strict=True):
            n_lines = 1 if norm == SIGNED else len(axes)
            require((axes < n_axes).all(), "a shape reads an axis that is not there")
            require(len(centre) == len(axes), "a shape's centre is of the wrong size")
            require(len(matrix) == n_lines * len(axes), "a shape's matrix is of the wrong size")
            matrices = matrix.reshape(1, n_lines, len(axes))
            found.append(cls(Shapes(axes[None], centre[None], matrices, int(norm)), edges))
        return found


class PoolLearner(NamedTuple):
    """Draws new candidates in every round, a block at a time, so their number costs no memory."""

    inputs: Inputs
    order: np.ndarray  # of the rows by value, so that a weight of 2 draws as a repeated row does
    draw: DrawMatrices
    norm: int
    n_candidates: int
    most_axes: int
    criterion: int
    n_threads: int

    def fit(self, targets: WeightedTargets, random: np.random.Generator) -> WeakFit:
        rows, seed = self.order[targets.weights[self.order] > 0], int(random.integers(2**63))
        points, pairs = self.inputs.coordinates.take(rows, axis=1), targets.pairs[rows]
        criterion = SplitCriterion.of(self.criterion, pairs)
        cumulative = np.cumsum(targets.weights[rows])

        def block(first: int) -> Shapes:
            count = min(_CANDIDATES_A_BLOCK, self.n_candidates - first)
            return self._block(np.random.default_rng([seed, first]), count, points, cumulative)

        def best_of_block(first: int) -> tuple[int, int, int]:
            scores = _scores(block(first), points, pairs, criterion)
            return scores.max(), first, int(scores.argmax())

        firsts = range(0, self.n_candidates, _CANDIDATES_A_BLOCK)
        _, first, best = max(run_all(best_of_block, firsts, self.n_threads))
        shape = block(first).take(slice(best, best + 1))
        partition = ShapePartition(shape, _best_edge(shape.responses(points), pairs, criterion))
        return WeakFit(partition, partition.apply(self.inputs))

    def _block(
        self, random: np.random.Generator, count: int, points: np.ndarray, cumulative: np.ndarray
    ) -> Shapes:
        """Centres are rows drawn by weight, so that shapes go where the mistakes are."""
        axes = draw_axes(random, count, len(points), self.most_axes)
        rows = np.searchsorted(cumulative[:-1], random.random(count) * cumulative[-1], "right")
        matrices = np.ascontiguousarray(self.draw(random, count, axes.shape[1]))
        return Shapes(axes, points[axes, rows[:, None]], matrices, self.norm)


def order_by_value(points: np.ndarray) -> np.ndarray:
    """`np.lexsort`, but an axis at a time for Ctrl-C, and only as many as it takes to part ties."""
    order, first = np.arange(points.shape[1]), len(points) - 1
    while first and len(np.unique(points[first])) < len(order):
        first -= 1
    for axis in points[first:]:
        order = order[np.argsort(axis[order], kind="stable")]
    return order


def draw_axes(random: np.random.Generator, count: int, n_axes: int, most: int) -> np.ndarray:
    """`count` subsets of the axes, by Floyd's method."""
    axes = np.empty((count, min(most, n_axes)), np.int64)
    for place, last in enumerate(range(n_axes - axes.shape[1], n_axes)):
        drawn = random.integers(last + 1, size=count)
        axes[:, place] = np.where((axes[:, :place] == drawn[:, None]).any(axis=1), last, drawn)
    return axes


def _scores(
    shapes: Shapes, points: np.ndarray, pairs: np.ndarray, criterion: SplitCriterion
) -> np.ndarray:
    scores, room = np.empty(len(shapes.axes), np.int64), np.empty((2, len(pairs) + 3))
    step, sums = max(1, _RESPONSES_A_CALL // len(pairs)), np.empty((_BINS, 2))
    for first in range(0, len(scores), step):
        checkpoint()
        some = slice(first, first + step)
        _score_shapes(shapes.take(some), points, pairs.ravel(), criterion, room, sums, scores[some])
    return scores


def _best_edge(responses: np.ndarray, pairs: np.ndarray, criterion: SplitCriterion) -> np.ndarray:
    values, places = np.unique(responses, return_inverse=True)
    sums = np.column_stack([np.bincount(places, side) for side in pairs.T])
    cut = best_cut(criterion, sums, (0.0, 0.0), (0.0, 0.0))
    if cut.score == NO_SCORE or cut.last_left == len(values) - 1:
        return np.empty(0)
    return np.array([midpoint(values[cut.last_left], values[cut.last_left + 1])])


@kernel
def _score_shapes(
    shapes: Shapes,
    points: np.ndarray,
    pairs: np.ndarray,
    criterion: SplitCriterion,
    room: np.ndarray,
    sums: np.ndarray,
    scores: np.ndarray,
) -> None:
    n_rows = points.shape[1]
    for index in range(len(scores)):
        _respond(shapes, index, points, room[0, :n_rows], room[1, :n_rows])
        low, high = _extremes(room[0], n_rows)
        uniform_histogram(room[0, :n_rows], low, high, pairs, sums)
        scores[index] = best_cut(criterion, sums, (0.0, 0.0), (0.0, 0.0)).score


@inline
def _extremes(numbers: np.ndarray, size: int) -> tuple[float, float]:
    for index in range(size, size + 3):
        numbers[index] = numbers[0]
    negated_low = high = repeat(-np.inf, 4)
    for index in range(0, size, 4):
        some = load(numbers, index, 4)
        negated_low, high = maximum(repeat(0.0, 4) - some, negated_low), maximum(some, high)
    return -max(unpack(negated_low)), max(unpack(high))


@kernel
def uniform_histogram(
    responses: np.ndarray, low: float, high: float, pairs: np.ndarray, sums: np.ndarray
) -> None:
    """Sum flat pairs in bins of equal width. The outer bins also take what lies beyond them."""
    for bin_ in range(len(sums)):
        store(sums, 2 * bin_, repeat(0.0, 2))
    scale, last = len(sums) / max(high - low, 1e-100), len(sums) - 1.0
    for row in range(len(responses)):
        place = 2 * signed(min(max((responses[row] - low) * scale, 0.0), last))
        store(sums, place, load(sums, place, 2) + load(pairs, 2 * row, 2))


@kernel
def _respond(
    shapes: Shapes, index: int, points: np.ndarray, responses: np.ndarray, along: np.ndarray
) -> None:
    """Write one shape's responses to (axes, rows) points, in loops simple enough to vectorise."""
    rows = range(len(responses))
    for row in rows:
        responses[row] = 0.0
    for line in range(shapes.matrices.shape[1]):
        for row in rows:
            along[row] = 0.0
        for place in range(shapes.axes.shape[1]):
            factor, centre = shapes.matrices[index, line, place], shapes.centres[index, place]
            if factor:
                axis = points[unsigned(shapes.axes[index, place])]
                for row in rows:
                    along[row] += factor * (axis[row] - centre)
        for row in rows:
            if shapes.norm == LARGEST:
                responses[row] = max(responses[row], abs(along[row]))
            else:
                responses[row] += along[row] * (along[row] if shapes.norm == EUCLIDEAN else 1.0)
    if shapes.norm == EUCLIDEAN:
        for row in rows:
            responses[row] = np.sqrt(responses[row])
