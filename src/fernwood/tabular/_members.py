"""Any estimator as a member of an ensemble."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import has_fit_parameter

from .._data.member_input import select
from .._engine.boosting.inputs import Inputs
from .._engine.boosting.partitions import WeakFit
from .._engine.boosting.targets import WeightedTargets
from .._runtime.threads import on_one_thread
from ._ensemble import seeded_clone
from .trees import DecisionTreeClassifier

_RESPONSE_CELLS = 16


class EstimatorPartition(NamedTuple):
    """The cells of a fitted estimator: the `labels` that it predicts, or intervals of its response.

    With neither, there are no cells, and `apply` gives its predictions.
    """

    model: Any
    labels: np.ndarray | None
    edges: np.ndarray | None

    @property
    def n_leaves(self) -> int:
        if self.labels is not None:
            return len(self.labels)
        return 0 if self.edges is None else len(self.edges) + 1

    @on_one_thread()
    def apply(self, inputs: Inputs) -> np.ndarray:
        if not len(inputs):  # which scikit-learn's estimators refuse
            return np.empty(0, np.intp if self.n_leaves else np.float64)
        if self.edges is not None:
            return np.searchsorted(self.edges, _response(self.model, inputs.table))
        predicted = np.reshape(self.model.predict(inputs.table), len(inputs))
        if self.labels is None:
            return predicted.astype(np.float64)
        return np.searchsorted(self.labels[:-1], predicted, "left")


@dataclass(frozen=True)
class EstimatorLearner:
    """Fits clones of an estimator: by weights if it takes them, else on rows drawn by weight."""

    template: Any
    inputs: Inputs
    labels: np.ndarray | None  # what a classifier is to call the classes, or the two sides
    total_weight: float
    keeps_votes: bool  # a member's own labels are its outputs
    wants_confidence: bool

    @on_one_thread()
    def fit(self, targets: WeightedTargets, random: np.random.Generator) -> WeakFit:
        model = self._fitted_clone(targets, random)
        if not targets.n_classes:
            partition = EstimatorPartition(model, None, None)
        elif self.wants_confidence or not is_classifier(model):
            responses = _response(model, self.inputs.table)
            edges = _edges(responses[targets.weights > 0])
            return WeakFit(
                EstimatorPartition(model, None, edges), np.searchsorted(edges, responses)
            )
        else:
            partition = EstimatorPartition(model, self.labels, None)
        votes = np.array([-1.0, 1.0]) if targets.n_classes == 2 else np.arange(targets.n_classes)
        keeps_votes = self.keeps_votes and targets.n_classes
        return WeakFit(partition, partition.apply(self.inputs), votes if keeps_votes else None)

    def _fitted_clone(self, targets: WeightedTargets, random: np.random.Generator) -> Any:
        model = seeded_clone(self.template, np.random.RandomState(random.integers(2**32)))
        y, extras = targets.y, {}
        if is_classifier(model):
            assert self.labels is not None
            if targets.n_classes == 2:  # a large target is a heavy example of its sign
                targets = targets._replace(weights=targets.weights * np.abs(y))
            y = self.labels[(y > 0 if targets.n_classes == 2 else y).astype(int)]
        rows = np.flatnonzero(targets.weights)
        if targets.counts is None and has_fit_parameter(model, "sample_weight"):
            weights = targets.weights[rows]
            extras["sample_weight"] = weights * (self.total_weight / weights.sum())
        else:
            counts = (
                targets.resampled(len(rows), random).counts
                if targets.counts is None
                else targets.counts
            )
            rows = np.repeat(np.arange(len(y)), counts)  # type: ignore[arg-type]
        if is_classifier(model) and (y[rows] == y[rows[0]]).all():
            model, extras = DecisionTreeClassifier(), {}  # many classifiers refuse a single class
        table = select(self.inputs.table, rows, np.arange(self.inputs.X.shape[1]))
        model.fit(table, y[rows], **extras)
        return model


def _response(model: Any, table: Any) -> np.ndarray:
    """A number for each row that rises with the positive side."""
    if not is_classifier(model):
        return np.ravel(model.predict(table))
    if hasattr(model, "decision_function"):
        return np.ravel(model.decision_function(table))
    if hasattr(model, "predict_proba"):
        return model.predict_proba(table)[:, -1]
    return 1.0 * (model.predict(table) == model.classes_[-1])


def _edges(responses: np.ndarray) -> np.ndarray:
    """Between groups of equally many distinct values."""
    values = np.unique(responses)
    if not np.isfinite(values).all():
        raise ValueError("A member predicted a value that is infinite or not a number.")
    firsts = np.unique(np.arange(1, _RESPONSE_CELLS) * len(values) // _RESPONSE_CELLS)
    firsts = firsts[firsts > 0]
    return values[firsts - 1] / 2 + values[firsts] / 2
