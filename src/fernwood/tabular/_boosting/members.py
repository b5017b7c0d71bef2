"""Estimators as weak learners; and a boosted model's members as objects for users to inspect."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from ..._data.member_input import select
from ..._engine.boosting.additive_model import AdditiveModel, Member
from ..._engine.boosting.inputs import Inputs
from ..._engine.boosting.partitions import WeakFit
from ..._engine.boosting.targets import WeightedTargets
from ..._models.boosting import BoostingModel, EstimatorPartition, response
from ..._runtime.threads import on_one_thread
from .._ensemble import seeded_clone
from ..trees import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor

_RESPONSE_BINS = 16


@dataclass(frozen=True)
class EstimatorLearner:
    """Fits clones of an estimator: by weights if it takes them, else on rows drawn by weight."""

    template: Any
    inputs: Inputs
    labels: np.ndarray | None = None  # what a classifier is to call the classes, or -1 and 1
    total_weight: float = 1.0  # of the sample weights that a member gets
    keeps_votes: bool = False  # a member's own labels are its outputs
    wants_confidence: bool = False  # its leaves are bins of its response, and not its labels

    @on_one_thread()
    def fit(self, targets: WeightedTargets, random: np.random.Generator) -> WeakFit:
        model = self._fitted_clone(targets, random)
        if not targets.n_classes:
            partition = EstimatorPartition(model)
        elif self.wants_confidence or not is_classifier(model):
            responses = response(model, self.inputs.table)
            edges = _edges(responses[targets.weights > 0])
            partition = EstimatorPartition(model, edges=edges)
            return WeakFit(partition, np.searchsorted(edges, responses))
        else:
            partition = EstimatorPartition(model, self.labels)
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
            drawn = targets.resampled(len(rows), random) if targets.counts is None else targets
            assert drawn.counts is not None
            rows = np.repeat(np.arange(len(y)), drawn.counts)
        if is_classifier(model) and (y[rows] == y[rows[0]]).all():
            model, extras = DecisionTreeClassifier(), {}  # many classifiers refuse a single class
        table = select(self.inputs.table, rows, np.arange(self.inputs.X.shape[1]))
        model.fit(table, y[rows], **extras)
        return model


def _edges(responses: np.ndarray) -> np.ndarray:
    """Between groups of equally many distinct values."""
    values = np.unique(responses)
    if not np.isfinite(values).all():
        raise ValueError("A member predicted a value that is infinite or not a number.")
    firsts = np.unique(np.arange(1, _RESPONSE_BINS) * len(values) // _RESPONSE_BINS)
    firsts = firsts[firsts > 0]
    return values[firsts - 1] / 2 + values[firsts] / 2


class WeakLearner:
    """A member that is neither a tree nor an estimator: a shape, a histogram or a fern."""

    def __init__(self, model: BoostingModel, member: Member) -> None:
        alone = [AdditiveModel([member], np.ones(1))]
        self._member = member
        self._model = replace(model, additive_models=alone, name="WeakLearner")

    def predict(self, X: Any) -> np.ndarray:
        """Its output for each row; or the class that it votes for, if there are more than two."""
        outputs = self._member.outputs(self._model.inputs(X))
        return self._model.targets.classes[0].take(outputs) if self._model.members_vote else outputs

    def __repr__(self) -> str:
        return f"<weak learner of {self._member.partition.n_leaves} cells>"


def member_estimator(
    model: BoostingModel, member: Member, template: DecisionTree | None = None
) -> Any:
    """One of `estimators_`. A tree takes the parameters of any `template`."""
    if (tree := model.member_tree(member)) is None:
        fitted = member.partition.estimator
        return WeakLearner(model, member) if fitted is None else fitted
    if template is not None:
        return clone(template)._adopt(tree)
    blank = DecisionTreeClassifier() if tree.targets.classes else DecisionTreeRegressor()
    return blank._adopt(tree)
