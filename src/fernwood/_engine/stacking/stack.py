"""Kernel ridge and extra trees, stacked: their held-out scores decide what each of them counts.

The ridge adds up weak evidence from thousands of features, and the trees find thresholds on a few.
"""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import require, widened
from ..trees.predict.predictor import Predictor
from ..trees.tree import Tree, trees_from_state, trees_to_state
from .forest import grow_forest
from .ridge import KernelRidge, fit_ridge, indicators
from .similarity import Similarity
from .tuning import Settings

MOST_CLASSES = 1000
# Normal priors, which matter with few examples: of the logarithm of the ridge's weight, of that of
# the trees' weight over it, and of the weight of the classes' log shares.
_PRIOR_MEANS, _PRIOR_SPREADS = np.array([np.log(5), np.log(0.15), 0]), np.array([0.8, 1.0, 0.3])


class Stack(NamedTuple):
    """It reads an example as `codes`, for the ridge, and as a row of `table`, for the trees."""

    ridge: KernelRidge
    forest: Predictor
    n_columns: int  # of the table
    counts: np.ndarray  # of each class's examples
    blend: np.ndarray  # the weights of the ridge and of the trees
    biases: np.ndarray  # of each class
    held_out_score: float | None

    @classmethod
    def fit(
        cls,
        views: np.ndarray,
        table: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        settings: Settings,
        n_trees: int,
        class_weights: np.ndarray,
        random: np.random.Generator,
        n_threads: int,
    ) -> "Stack":
        """From examples in random order: their (examples, views, columns) codes, and their rows."""
        ridge, of_ridge = fit_ridge(views, labels, weights, *settings, n_threads)
        trees, is_learned = grow_forest(table, labels, weights, n_trees, random, n_threads)
        counts = np.bincount(labels)
        predictor = _predictor_of(trees, table.shape[1], len(counts))
        of_trees = _shares(predictor, table[: len(of_ridge)], is_learned)
        evidence = np.array([of_ridge, of_trees, np.zeros_like(of_ridge) + np.log(counts)])
        rows = np.flatnonzero(counts[labels[: len(of_ridge)]] > 1)  # the others cannot be right
        evidence, labels, weights = evidence[:, rows], labels[rows], weights[rows]
        blend, shifts = _fit_blend(evidence, labels, weights), np.log(class_weights.clip(1e-300))
        is_right = (np.tensordot(blend, evidence, 1) + shifts).argmax(axis=1) == labels
        score = np.average(is_right, weights=weights).item() if len(rows) else None
        biases = blend[2] * np.log(counts) + shifts
        return cls(ridge, predictor, table.shape[1], counts, blend[:2], biases, score)

    def logits(self, codes: np.ndarray, table: np.ndarray) -> np.ndarray:
        """The (rows, classes) numbers whose softmax is the probabilities."""
        of_ridge, of_trees = self.ridge.scores(codes), _shares(self.forest, table)
        return self.blend[0] * of_ridge + self.blend[1] * of_trees + self.biases

    def judged_by(self, other: "Stack") -> "Stack":
        """With the held-out score of a stack on other examples, and no surer than that one."""
        factor = min(other.blend.sum() / self.blend.sum(), 1)
        blend, biases = factor * self.blend, factor * self.biases
        return self._replace(blend=blend, biases=biases, held_out_score=other.held_out_score)

    def importances(self) -> np.ndarray:
        """Of each column of the table: the trees' fall in impurity."""
        starts, totals = np.array([0, len(self.counts)]), np.zeros(self.n_columns)
        for tree in self.forest.trees:
            np.add.at(totals, tree.splits.column, tree.statistics(starts, False).gains)
        return totals

    def sizes(self) -> dict[str, int]:
        return {
            "n_examples": int(self.counts.sum()),
            "n_landmarks": len(self.ridge.landmarks),
            "n_trees": self.forest.n_trees,
        }

    def to_state(self) -> dict[str, Any]:
        return {
            "scales": self.ridge.similarity.scales,
            "landmarks": self.ridge.landmarks,
            "weights": self.ridge.weights,
            "trees": trees_to_state(self.forest.trees),
            "counts": self.counts.astype(np.uint32),
            "blend": self.blend,
            "biases": self.biases,
            "held_out_score": self.held_out_score,
        }

    @classmethod
    def from_state(
        cls, state: dict[str, Any], edges: np.ndarray, n_columns: int, n_classes: int
    ) -> "Stack":
        """For features of this shape. Raises ValueError if the state is damaged."""
        size, score = len(state["landmarks"]), state["held_out_score"]
        scales = widened(state["scales"], np.float64, (len(edges) - 1,))
        landmarks = widened(state["landmarks"], np.uint8, (size, edges[-1]))
        weights = widened(state["weights"], np.float64, (n_classes, size))
        counts = widened(state["counts"], np.int64, (n_classes,))
        blend = widened(state["blend"], np.float64, (2,))
        biases = widened(state["biases"], np.float64, (n_classes,))
        is_sound = all((np.abs(one) < 1e30).all() for one in (scales, weights, blend, biases))
        require(is_sound and scales.min() >= 0 and counts.min() > 0, "its weights are damaged")
        require(score is None or (type(score) is float and 0 <= score <= 1), "its score is damaged")
        starts = np.array([0, n_classes])
        trees = trees_from_state(state["trees"], np.zeros(n_columns, int), starts, 1)
        ridge = KernelRidge(Similarity(edges, scales), landmarks, weights)
        forest = _predictor_of(trees, n_columns, n_classes)
        return cls(ridge, forest, n_columns, counts, blend, biases, score)


def _predictor_of(trees: list[Tree], n_columns: int, n_classes: int) -> Predictor:
    def votes_of(index: int) -> Any:
        return trees[index].leaves.votes("average", np.array([0, n_classes]), 1.0)

    return Predictor(trees, votes_of, n_classes, np.zeros(n_columns, int), 1)


def _shares(forest: Predictor, table: np.ndarray, abstains: Any = None) -> np.ndarray:
    """Of the votes of the trees, apart from those that are flagged in (trees, rows)."""
    mask = None if abstains is None else lambda rows: np.ascontiguousarray(abstains[:, rows])
    return forest.totals(table, 1, lambda votes: votes / votes.sum(axis=1, keepdims=True), mask)


def _fit_blend(evidence: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A logistic regression with three weights, which also calibrates the probabilities."""
    from scipy.optimize import minimize

    targets = indicators(labels, evidence.shape[2]) * weights[:, None]

    def blend_at(point: np.ndarray) -> np.ndarray:
        return np.array([np.exp(point[0]), np.exp(point[0] + point[1]), point[2]])

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        blend, surprises = blend_at(point), (point - _PRIOR_MEANS) / _PRIOR_SPREADS
        logs = np.tensordot(blend, evidence, 1)
        logs -= np.logaddexp.reduce(logs, axis=1, keepdims=True)
        a, b, c = np.tensordot(evidence, np.exp(logs) * weights[:, None] - targets) * [
            *blend[:2],
            1,
        ]
        gradient = np.array([a + b, b, c]) + surprises / _PRIOR_SPREADS
        return surprises @ surprises / 2 - np.vdot(logs, targets), gradient

    bounds = [(-5, 5), (-8, 8), (-3, 3)]
    return blend_at(minimize(loss, _PRIOR_MEANS, jac=True, bounds=bounds, tol=1e-6).x)
