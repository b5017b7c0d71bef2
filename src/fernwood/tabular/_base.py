"""What single trees and forests have in common: preparing to fit, predicting, and their state."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from .._engine.arrays import require
from .._engine.ranks import rank_columns
from .._engine.trees.leaves import Tree
from .._engine.trees.predictor import Predictor
from .._engine.trees.training import Recipe, Trainer
from .._io.state import Stateful
from .._runtime.threads import thread_count
from ._fitted import FittedTrees
from ._outputs import Outputs, class_weights, row_weights
from ._parameters import Rule, check_parameter, count_of, estimator, feature_count, one_of
from ._schema import Schema


class TrainingSet(NamedTuple):
    schema: Schema
    outputs: Outputs
    X: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    kept: np.ndarray  # the rows with weight; the trainer knows only these


@estimator
class TreeModel(Stateful, BaseEstimator):
    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: int | float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    categorical_features: Any = None
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None
    verbose: int = 0

    _rules: ClassVar[dict[str, Rule]] = {}

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the fall in impurity. It favours columns with many values."""
        return self._fitted.importances()

    def __sklearn_is_fitted__(self) -> bool:
        return "_learned" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.multi_output = True
        return tags

    @property
    def _fitted(self) -> FittedTrees:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self._learned

    def _predictor(self, fitted: FittedTrees) -> Predictor:
        return fitted.predictor("average", self.n_jobs)

    def _leaves(self, X: Any) -> np.ndarray:
        fitted = self._fitted
        return self._predictor(fitted).leaves(fitted.schema.encode(self, X), self.n_jobs)

    def _training_set(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        for name in self.get_params(deep=False):
            check_parameter(self, name)
        schema, matrix = Schema.learn(X, self.categorical_features)
        outputs, targets = Outputs.learn(y, len(matrix), is_classifier(self))
        weights = row_weights(sample_weight, len(matrix))
        if (class_weight := self._class_weight()) is not None:
            weights = weights * class_weights(class_weight, outputs, targets, weights)
        if not weights.any():
            raise ValueError("Every row has a weight of zero; at least one needs more.")
        return TrainingSet(schema, outputs, matrix, targets, weights, np.flatnonzero(weights))

    def _class_weight(self) -> Any:
        return getattr(self, "class_weight", None)

    def _trainer(self, data: TrainingSet, method: int, **pruning: Any) -> Trainer:
        n_rows, n_columns = data.X.shape
        recipe = Recipe(
            method,
            by_entropy=self.criterion in ("entropy", "log_loss"),
            n_candidates=feature_count(self.max_features, n_columns),
            max_depth=count_of(self.max_depth, n_rows),
            max_leaves=count_of(self.max_leaf_nodes or 0, n_rows),
            min_rows_to_split=count_of(self.min_samples_split, n_rows),
            min_leaf_rows=count_of(self.min_samples_leaf, n_rows),
            min_leaf_share=float(self.min_weight_fraction_leaf),
            min_decrease=float(self.min_impurity_decrease),
            ccp_alpha=float(self.ccp_alpha),
            **pruning,
        )
        X = data.X if len(data.kept) == n_rows else data.X[data.kept]
        table = rank_columns(X, data.schema.n_levels > 0, thread_count(self.n_jobs))
        return Trainer(table, data.targets[data.kept], data.outputs.class_starts, recipe)

    def _seeds(self, n_trees: int) -> list[int]:
        return (
            check_random_state(self.random_state)
            .randint(2**63, size=n_trees, dtype=np.uint64)
            .tolist()
        )

    def _assemble(self, data: TrainingSet, trainer: Trainer, trees: list[Tree]) -> FittedTrees:
        recipe = trainer.recipe
        fitted = FittedTrees(
            data.schema, data.outputs, trees, recipe.by_entropy, recipe.n_candidates
        )
        self._predictor(fitted)  # so that the first prediction is as quick as the rest
        return fitted

    def _adopt(self, fitted: FittedTrees, results: dict[str, Any]) -> Self:
        """Replace what was learned before. A fit that fails never gets here, so loses nothing."""
        for name in self._learned_names():
            delattr(self, name)
        self._learned, self._result_names = fitted, list(results)
        self.n_features_in_ = len(fitted.schema.kinds)
        self.n_outputs_ = len(fitted.outputs.names)
        if fitted.schema.names is not None:
            self.feature_names_in_ = np.array(fitted.schema.names, object)
        if classes := fitted.outputs.classes:
            self.classes_ = classes if len(classes) > 1 else classes[0]
            self.n_classes_ = list(map(len, classes)) if len(classes) > 1 else len(classes[0])
        vars(self).update(results)
        return self

    def _learned_names(self) -> list[str]:
        own = ["_learned", "_result_names", "n_features_in_", "n_outputs_", "feature_names_in_"]
        own += ["classes_", "n_classes_", *getattr(self, "_result_names", ())]
        return [name for name in own if name in vars(self)]

    def _learned_state(self) -> dict[str, Any] | None:
        if not self.__sklearn_is_fitted__():
            return None
        results = {name: getattr(self, name) for name in self._result_names}
        return self._fitted.to_state() | {"results": results}

    def _restore_learned(self, state: dict[str, Any]) -> None:
        fitted, results = FittedTrees.from_state(state), state["results"]
        require(bool(fitted.outputs.classes) == is_classifier(self), "its leaves do not suit it")
        require(all(name.startswith("oob_") for name in results), "it has an unknown attribute")
        self._adopt(fitted, results)


def fitted_trees(model: Any) -> FittedTrees:
    """What a model has learned, for those that report on it."""
    if not isinstance(model, TreeModel):
        raise TypeError(f"Expected one of Fernwood's models, but got {type(model).__name__}.")
    return model._fitted


@estimator
class TreeClassifier(ClassifierMixin, TreeModel):
    class_weight: dict[Any, float] | list[dict[Any, float]] | str | None = None

    _rules: ClassVar[dict[str, Rule]] = {"criterion": one_of(["gini", "entropy", "log_loss"])}

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row: shape (rows,), or (rows, outputs)."""
        fitted = self._fitted
        outputs = fitted.outputs
        places = self._predictor(fitted).totals(
            fitted.schema.encode(self, X),
            self.n_jobs,
            lambda totals: outputs.likeliest(outputs.shares(totals)),
        )
        return outputs.labels(places)

    def predict_proba(self, X: Any) -> Any:
        """Shape (rows, classes), in the order of `classes_`; a list of them for several outputs."""
        fitted = self._fitted
        matrix, outputs = fitted.schema.encode(self, X), fitted.outputs
        shares = self._predictor(fitted).totals(matrix, self.n_jobs, outputs.shares)
        return shares if self.n_outputs_ == 1 else outputs.by_output(shares)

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

    _rules: ClassVar[dict[str, Rule]] = {"criterion": one_of(["squared_error"])}

    def predict(self, X: Any) -> np.ndarray:
        """The predicted value of each row: shape (rows,), or (rows, outputs)."""
        fitted = self._fitted
        means = self._predictor(fitted).totals(
            fitted.schema.encode(self, X), self.n_jobs, lambda totals: totals / len(fitted.trees)
        )
        return means[:, 0] if self.n_outputs_ == 1 else means
