"""What single trees and forests have in common: their limits, and how they predict."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from .._data.schema import Schema
from .._data.targets import Targets
from .._data.training_set import TrainingSet
from .._engine.trees.grow.builder import TreeBuilder, TreeParams
from .._engine.trees.split import cost_target
from .._engine.trees.tree import Tree
from .._models.tree_ensemble import TreeEnsemble
from .._parameters import Rule, count_of, estimator, feature_count, one_of
from ._base import TableEstimator
from ._constraints import column_signs
from ._sklearn.bases import ClassifierMixin, RegressorMixin
from ._sklearn.tree_view import TreeView

_OF_CLASSES = {
    "gini": cost_target.GINI,
    "entropy": cost_target.ENTROPY,
    "log_loss": cost_target.ENTROPY,
}
_OF_NUMBERS = {
    "squared_error": cost_target.SQUARED_ERROR,
    "friedman_mse": cost_target.SQUARED_ERROR,  # scikit-learn's older name for the same splits
    "absolute_error": cost_target.ABSOLUTE_ERROR,
    "poisson": cost_target.POISSON,
}
_CRITERIA = _OF_CLASSES | _OF_NUMBERS


@estimator
class TreeModel(TableEstimator[TreeEnsemble]):
    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: int | float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None

    _model_class: ClassVar[type[TreeEnsemble]] = TreeEnsemble

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the fall in impurity. It favours columns with many values."""
        return self._model.importances()

    @property
    def is_categorical_(self) -> np.ndarray | None:
        """A flag for each column, or None if no column is categorical."""
        flags = np.array(self._model.schema.kinds) == "category"
        return flags if flags.any() else None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.input_tags.sparse = True
        tags.target_tags.positive_only = self.criterion == "poisson"
        return tags

    def _leaves(self, X: Any) -> np.ndarray:
        return self._model.leaves(self._model.encode(X))

    def _keeps_costs(self) -> bool:
        return self.criterion in ("absolute_error", "poisson") or self.monotonic_cst is not None

    def _pruning(self) -> dict[str, Any]:
        """The parts of a recipe that only single trees have."""
        return {}

    def _trainer(
        self, data: TrainingSet, method: int, n_columns: int, n_jobs: int | None
    ) -> TreeBuilder:
        """`n_columns` is how many of the table's each tree may use."""
        targets, signs = data.y[data.kept], column_signs(self.monotonic_cst, data)
        if self.criterion == "poisson" and (targets.min() < 0 or targets.max() == 0):
            raise ValueError("Poisson regression needs y that is not negative, and not all 0.")
        recipe = replace(self._recipe(method, data.n_rows, n_columns), monotonic_cst=signs)
        return TreeBuilder(data.ranked(n_jobs), targets, data.targets.class_starts, recipe)

    def _recipe(self, method: int, n_rows: int, n_columns: int) -> TreeParams:
        return TreeParams(
            method,
            criterion=_CRITERIA[self.criterion],
            n_candidates=feature_count(self.max_features, n_columns),
            max_depth=count_of(self.max_depth, n_rows),
            max_leaf_nodes=count_of(self.max_leaf_nodes or 0, n_rows),
            min_samples_split=count_of(self.min_samples_split, n_rows),
            min_samples_leaf=count_of(self.min_samples_leaf, n_rows),
            min_weight_fraction_leaf=float(self.min_weight_fraction_leaf),
            min_impurity_decrease=float(self.min_impurity_decrease),
            ccp_alpha=float(self.ccp_alpha),
            **self._pruning(),
        )

    def _assemble(self, schema: Schema, outputs: Targets, trees: list[Tree]) -> TreeEnsemble:
        n_candidates = feature_count(self.max_features, len(schema.kinds))
        by_entropy = _CRITERIA[self.criterion] == cost_target.ENTROPY
        fitted = self._model_class(schema, outputs, trees, by_entropy, n_candidates)
        fitted = fitted.updated(name=type(self).__name__).with_parameters(vars(self))
        fitted.predictor()  # so that the first prediction is as quick as the rest
        return fitted


@estimator
class TreeClassifier(ClassifierMixin, TreeModel):
    class_weight: dict[Any, float] | list[dict[Any, float]] | str | None = None

    _rules: ClassVar[dict[str, Rule]] = {"criterion": one_of(_OF_CLASSES)}

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row: shape (rows,), or (rows, outputs)."""
        return self._model.predict(X)

    def predict_proba(self, X: Any) -> Any:
        """Shape (rows, classes), in the order of `classes_`; a list of them for several outputs."""
        return self._model.predict_proba(X)

    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(shares) if self.n_outputs_ == 1 else list(map(np.log, shares))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@estimator
class TreeRegressor(RegressorMixin, TreeModel):
    criterion: str = "squared_error"

    _rules: ClassVar[dict[str, Rule]] = {"criterion": one_of(_OF_NUMBERS)}
    class_weight = None  # scikit-learn's regressors have this attribute too

    def predict(self, X: Any) -> np.ndarray:
        """The predicted value of each row: shape (rows,), or (rows, outputs)."""
        return self._model.predict(X)

    def _compute_partial_dependence_recursion(self, grid: Any, target_features: Any) -> np.ndarray:
        """What scikit-learn's `partial_dependence` calls on what it takes for its own trees."""
        fitted, totals = self._model, np.zeros(len(grid))
        matrix = fitted.schema.encode_grid(grid, target_features)
        for index in range(len(fitted.trees)):
            view = TreeView(fitted.one_tree(index))
            view.compute_partial_dependence(matrix, target_features, totals)
        return totals / len(fitted.trees)
