"""A booster's score after each round, on which scikit-learn's estimators stop early."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.utils import _safe_indexing, indexable

from ..._engine.gradient_boosting.booster import Booster
from ..._models.links import Link, best_classes, softmax
from .problem import Problem

DEFAULT_TOLERANCE = 1e-7
_SCORED_TRAINING_ROWS = 10_000
_NAMES = "train_score_", "validation_score_"


def scored_rows(problem: Problem, held_out: np.ndarray) -> list[np.ndarray]:
    """Some of the training rows, and any held-out ones."""
    training = np.delete(np.arange(problem.n_rows), held_out)
    others = np.r_[held_out, problem.n_rows : len(problem.y)]
    parts = [training[:: -(-len(training) // _SCORED_TRAINING_ROWS)], others]
    return [rows for rows in parts if len(rows)]


class History:
    """Higher is better. A loss is that of the rescaled target, so that its unit does not matter."""

    def __init__(
        self,
        estimator: Any,
        problem: Problem,
        booster: Booster,
        parts: list[np.ndarray],
        given: tuple[Any, ...],  # X, y, X_val and y_val
        so_far: Callable[[Problem, Booster], Any],
    ) -> None:
        self._estimator, self._problem, self._booster = estimator, problem, booster
        self._parts, self._given, self._so_far = parts, given, so_far
        self._unit = problem.loss.loss_unit(problem.unit) if estimator.scoring == "loss" else 1.0
        self._scores: list[list[float]] = [[], []]
        for scores, name, rows in zip(self._scores, _NAMES, parts, strict=False):
            if problem.earlier and 0 < self._unit < np.inf:
                scores += (getattr(estimator, name) / self._unit).tolist()
            if not scores:
                scores.append(self._score(rows))

    def record(self) -> None:
        for scores, rows in zip(self._scores, self._parts, strict=False):
            scores.append(self._score(rows))

    def has_stalled(self, patience: int, tolerance: float) -> bool:
        """When none of the latest scores has beaten the one before them."""
        if tolerance != DEFAULT_TOLERANCE:  # a user's is in the target's own unit
            tolerance /= max(self._unit, 1e-300)
        first, *latest = self._scores[len(self._parts) - 1][-patience - 1 :]
        return len(latest) == patience and max(latest) <= first + tolerance

    def results(self) -> dict[str, Any]:
        return {
            name: np.array([score and score * self._unit for score in scores], np.float64)
            for name, scores in zip(_NAMES, self._scores, strict=True)
        }

    def _score(self, rows: np.ndarray) -> float:
        problem, scoring = self._problem, self._estimator.scoring
        if scoring == "loss":
            return -problem.loss_of(self._booster, rows)
        weights = problem.weights[rows]
        weighted = {"sample_weight": weights} if weights.min() < weights.max() else {}
        X, y = self._given[2:]
        if rows[0] < problem.n_rows:
            kept = problem.data.kept[rows]
            X, y = (_safe_indexing(own, kept) for own in indexable(*self._given[:2]))
        if callable(scoring):
            return float(scoring(self._so_far(problem, self._booster), X, y, **weighted))
        scorer = get_scorer(scoring or ("accuracy" if problem.data.targets.classes else "r2"))
        scores = self._booster.scores[:, rows].T
        return float(scorer(_OfScores(self._estimator, problem), scores, y, **weighted))


class _OfScores:
    """For a scorer: an estimator whose `X` is the booster's scores, so no tree predicts again."""

    def __init__(self, estimator: Any, problem: Problem) -> None:
        self.__sklearn_tags__, self._problem = estimator.__sklearn_tags__, problem
        self.classes_ = next(iter(problem.data.targets.classes), np.empty(0))

    def decision_function(self, scores: np.ndarray) -> np.ndarray:
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, scores: np.ndarray) -> np.ndarray:
        if not len(self.classes_):
            return self._problem.predictions(scores[:, 0])
        return self.classes_[best_classes(scores, len(self.classes_)).astype(np.intp)]

    def predict_proba(self, scores: np.ndarray) -> np.ndarray:
        return softmax(Link.SIGMOID.logits(scores) if len(self.classes_) == 2 else scores)
