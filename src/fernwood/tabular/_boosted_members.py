"""A boosted model's members, as objects that a user can inspect."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from .._data.member_input import as_members_take_it
from .._data.schema import Schema
from .._data.targets import Targets
from .._engine.boosting.additive_model import Member
from .._engine.boosting.inputs import Inputs, Standardizer
from .._engine.boosting.partitions import TreePartition
from .._engine.trees.leaves import ClassLeaves, NumberLeaves
from .._engine.trees.tree import Tree
from .._models.boosting import FittedBoosting
from .._models.tree_ensemble import TreeEnsemble
from ._members import EstimatorPartition
from .trees import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor


@dataclass(eq=False, repr=False)
class WeakLearner:
    """A member that is neither a tree nor an estimator: a shape, a histogram or a fern."""

    _member: Member
    _schema: Schema
    _space: Standardizer | None
    _classes: np.ndarray | None

    def predict(self, X: Any) -> np.ndarray:
        """Its output for each row; or the class that it votes for, if there are more than two."""
        inputs = Inputs(self._schema.encode(X, type(self).__name__), self._space)
        if isinstance(getattr(self._member.partition, "parts", [None])[0], EstimatorPartition):
            inputs.table = as_members_take_it(X, self._schema, inputs.X)
        outputs = self._member.outputs(inputs)
        return outputs if self._classes is None else self._classes.take(outputs)

    def __repr__(self) -> str:
        return f"<weak learner of {self._member.partition.n_leaves} cells>"


def as_trained(fitted: FittedBoosting, member: Member, template: DecisionTree) -> Any:
    """A tree or an estimator that predicts the model's own targets."""
    if isinstance(member.partition, EstimatorPartition):
        return member.partition.model
    assert isinstance(member.partition, TreePartition)
    tree = member.partition.tree
    if fitted.targets.classes and fitted.targets.width == 1:  # its leaves name two sides
        ones = np.ones_like(tree.leaves.n_rows)
        tree = tree._replace(leaves=ClassLeaves(ones, ones, 0 * ones, 1.0 * ones))
    return _adopted(clone(template), fitted.schema, fitted.targets, tree)


def as_added(fitted: FittedBoosting, member: Member) -> Any:
    """What predicts the member's outputs; but a foreign estimator is given as it is."""
    if isinstance(member.partition, EstimatorPartition):
        return member.partition.model
    classes = fitted.targets.classes[0] if fitted.all_classes_vote else None
    if not isinstance(member.partition, TreePartition):
        return WeakLearner(member, fitted.schema, fitted.standardizer, classes)
    assert member.values is not None
    splits, leaves, _ = member.partition.tree
    weights = leaves.total_weights()
    if classes is not None:
        ones, votes = np.ones_like(leaves.n_rows), member.values.astype(np.int32)
        tree = Tree(splits, ClassLeaves(leaves.n_rows, ones, votes, weights))
        return _adopted(DecisionTreeClassifier(), fitted.schema, fitted.targets, tree)
    tree = Tree(splits, NumberLeaves(leaves.n_rows, weights, member.values[:, None], 0 * weights))
    return _adopted(DecisionTreeRegressor(), fitted.schema, Targets([None], []), tree)


def _adopted(model: DecisionTree, schema: Schema, outputs: Targets, tree: Tree) -> DecisionTree:
    return model._adopt(TreeEnsemble(schema, outputs, [tree], False, len(schema.kinds)), {})
