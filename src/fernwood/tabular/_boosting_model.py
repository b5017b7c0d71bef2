"""What boosted classifiers and regressors share: choosing a weak learner, and running the loop."""

from dataclasses import field
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from .._engine.boosting.loop import Validation, boost
from .._engine.boosting.partitions import Inputs, Learner
from .._engine.boosting.runs import Chain, Run
from .._engine.boosting.shapes import PoolLearner
from .._engine.boosting.workshop import Workshop
from .._engine.trees.splitter import BINNED, EXACT, RANDOM
from .._parameters import check_parameters, estimator
from .._runtime.progress import progress
from .._runtime.threads import thread_count
from ..learners import Pool
from ._fitted_boosting import FittedBoosting
from ._members import as_members_take_it, select
from ._model import TableModel, TrainingSet
from .trees import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor

_MOST_ROWS_FOR_ALL_CUTS = 2000  # past this, trees find their cuts as forests do


@estimator
class BoostingModel(TableModel[FittedBoosting]):
    estimator: Any = field(default=None, kw_only=False)
    learning_rate: float = 1.0

    _learns = FittedBoosting

    @property
    def feature_importances_(self) -> np.ndarray:
        """The members' importances, averaged by their weight in the ensemble."""
        importances = self._fitted.importances()
        if importances is None:
            raise AttributeError("The members of this model have no feature_importances_.")
        return importances

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__") and not isinstance(self.estimator, type):
            tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags

    def _training_set(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        for name, value in vars(self).items():
            if name in ("estimator", "flavor") and isinstance(value, type):
                raise ValueError(
                    f"The {name!r} parameter is the class {value.__name__}; "
                    f"give an object of it, as in {name}={value.__name__}()."
                )
        return super()._training_set(X, y, sample_weight)

    def _has_own_trees(self) -> bool:
        """Whether members are grown on a table that is coded once. Others are cloned and fitted."""
        kind = type(self.estimator)
        if kind is DecisionTreeRegressor:
            return True
        return kind is DecisionTreeClassifier and self.estimator.class_weight is None

    def _is_foreign(self) -> bool:
        return hasattr(self.estimator, "fit") and not self._has_own_trees()

    def _categorical_features(self) -> Any:
        if self.categorical_features is None:
            return self.estimator.categorical_features if self._has_own_trees() else None
        if self._is_foreign():
            raise ValueError(
                "categorical_features is for Fernwood's learners; give others a data frame."
            )
        return self.categorical_features

    def _inputs(self, data: TrainingSet, X: Any) -> Inputs:
        """Of the rows that have weight."""
        rows = None if len(data.kept) == len(data.X) else data.kept
        inputs = Inputs(data.X if rows is None else data.X[rows])
        if self._is_foreign():
            table = as_members_take_it(X, data.schema, data.X)
            inputs.table = select(table, rows, np.arange(data.X.shape[1]))
        return inputs

    def _trees(self, template: DecisionTree, workshop: Workshop) -> Learner:
        check_parameters(template)
        n_rows, n_columns = workshop.inputs.X.shape
        method = EXACT if n_rows <= _MOST_ROWS_FOR_ALL_CUTS else BINNED
        method = method if template.splitter == "best" else RANDOM
        return workshop.trees(template._recipe(method, n_rows, n_columns))

    def _pool(self, pool: Pool, workshop: Workshop) -> Learner:
        check_parameters(pool)
        settings = pool._draw, pool._norm, pool.n_candidates, pool.max_features
        inputs = workshop.with_space()
        order = np.lexsort(inputs.coordinates)
        return PoolLearner(inputs, order, *settings, workshop.criterion, workshop.n_threads)

    def _boost(
        self, runs: list[Run], validation: Validation | None = None
    ) -> tuple[list[Chain], list[float]]:
        # Foreign estimators may not be safe on threads, and small runs only fight for the GIL.
        is_worth_threads = not self._is_foreign() and runs[0].inputs.X.size > 20_000
        n_threads = thread_count(self.n_jobs) if is_worth_threads else 1
        most_rounds = runs[0].n_rounds * runs[0].rules._rounds_a_member
        with progress("Boosting", most_rounds, self.verbose) as advance:
            return boost(runs, validation, n_threads, advance)

    def _require_member_kind(self, wants_classifier: bool) -> None:
        if self.estimator is not None and is_classifier(self.estimator) != wants_classifier:
            kind = "classifier" if wants_classifier else "regressor"
            raise ValueError(f"{type(self).__name__} needs a {kind} as its estimator here.")
