"""What the boosting estimators share: choosing a weak learner, running the loop, predicting."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import field
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score

from ..._data.member_input import as_members_take_it, select
from ..._data.training_set import TrainingSet
from ..._docstrings import ROWS
from ..._engine.boosting.additive_model import AdditiveModel
from ..._engine.boosting.inputs import Inputs
from ..._engine.boosting.learners.factory import LearnerFactory
from ..._engine.boosting.loop import EarlyStopping, boost
from ..._engine.boosting.partitions import Learner
from ..._engine.boosting.runs import BoostingRun, Schedule
from ..._engine.trees.split.splitter import BINNED, EXACT, RANDOM
from ..._models.boosting import BoostingModel
from ..._parameters import check_parameters, estimator
from ..._runtime.progress import progress
from ..._runtime.threads import thread_count
from ..._warnings import warn
from .._ensemble import Ensemble, with_input_of
from .._sklearn.callbacks import Watch
from .._tree_spec import TreeSpec
from ..base import TableEstimator
from ..trees import CLASSIFICATION_TREES, REGRESSION_TREES, DecisionTree

_MOST_ROWS_FOR_ALL_CUTS = 2000  # past this, trees find their cuts as forests do


@estimator(ROWS)
class BoostingEstimator(Ensemble, TableEstimator[BoostingModel]):
    estimator: Any = field(default=None, kw_only=False)
    learning_rate: float = 1.0

    _model_class = BoostingModel

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Give `predict` after each round.

        Returns
        -------
        iterator of ndarray of shape (n_samples,)
            One for each round that was kept.
        """
        return self._model.staged_predict(X)

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Give `score` after each round: a classifier's accuracy, or a regressor's R².

        Returns
        -------
        iterator of float
            One for each round that was kept.
        """
        metric = accuracy_score if is_classifier(self) else r2_score
        return (metric(y, one, sample_weight=sample_weight) for one in self.staged_predict(X))

    @property
    def feature_importances_(self) -> np.ndarray:
        """The members' importances, averaged by their weight in the ensemble."""
        importances = self._model.importances()
        if importances is None:
            raise AttributeError("The members of this model have no feature_importances_.")
        return importances

    def __sklearn_tags__(self) -> Any:
        return with_input_of(self.estimator, super().__sklearn_tags__())

    def _training_set(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        for name, value in vars(self).items():
            if name in ("estimator", "flavor") and isinstance(value, type):
                raise ValueError(
                    f"The {name!r} parameter is the class {value.__name__}; "
                    f"give an object of it, as in {name}={value.__name__}()."
                )
        return super()._training_set(X, y, sample_weight)

    def _grows_trees(self) -> bool:
        """Whether the members are trees that the engine grows on a table it encodes just once."""
        tree = self.estimator
        if type(tree) not in (*CLASSIFICATION_TREES, *REGRESSION_TREES):
            return False
        return tree.class_weight is None and not TreeSpec.of(tree).keeps_node_costs

    def _fits_clones(self) -> bool:
        """Whether the members are clones of `estimator`, each fitted by its own `fit`."""
        return hasattr(self.estimator, "fit") and not self._grows_trees()

    def _categorical_features(self) -> Any:
        if self.categorical_features is None:
            return self.estimator.categorical_features if self._grows_trees() else None
        if self._fits_clones():
            raise ValueError(
                "categorical_features is for Fernwood's learners; give others a data frame."
            )
        return self.categorical_features

    def _require_member_kind(self, wants_classifier: bool) -> None:
        if self.estimator is not None and is_classifier(self.estimator) != wants_classifier:
            kind = "classifier" if wants_classifier else "regressor"
            raise ValueError(f"{type(self).__name__} needs a {kind} as its estimator here.")

    def _inputs(self, data: TrainingSet, X: Any) -> Inputs:
        """Of the rows that have weight."""
        inputs = Inputs(data.kept_rows, n_threads=thread_count(self.n_jobs))
        rows = None if len(data.kept) == data.n_rows else data.kept
        if self._fits_clones():
            table = as_members_take_it(X, data.schema, data.X)
            inputs.table = select(table, rows, np.arange(data.X.shape[1]))
        return inputs

    def _boost(
        self,
        runs: list[BoostingRun],
        as_model: Callable[[list[AdditiveModel]], BoostingModel] | None = None,
        stopping: EarlyStopping | None = None,
    ) -> list[AdditiveModel]:
        """What the runs learn; with `stopping`, up to their best round.

        Callbacks see each round's result `as_model`. Without that, they see no round.
        """

        def so_far() -> list[AdditiveModel]:
            return [run.additive_model() for run in runs]

        def after_round() -> bool:
            advance()
            return stopping is not None and stopping.should_stop(runs)

        # Other estimators may not be safe on threads, and small runs only fight for the GIL.
        is_worth_threads = not self._fits_clones() and runs[0].inputs.X.size > 20_000
        n_threads = thread_count(self.n_jobs) if is_worth_threads else 1
        most_rounds = runs[0].n_rounds * runs[0].rules._rounds_a_member
        watch = self._watch if as_model else Watch()
        rounds = watch.rounds(most_rounds, lambda: as_model and as_model(so_far()))
        with progress("Boosting", most_rounds, self.verbose) as advance, closing(rounds):
            boost(runs, after_round, n_threads, rounds)
        return stopping.best if stopping else so_far()


def tree_learner(template: DecisionTree, factory: LearnerFactory) -> Learner:
    check_parameters(template)
    n_rows, n_columns = factory.inputs.X.shape
    method = EXACT if n_rows <= _MOST_ROWS_FOR_ALL_CUTS else BINNED
    method = method if template.splitter == "best" else RANDOM
    return factory.trees(TreeSpec.of(template).params(method, n_rows, n_columns))


def without_overshooting(schedule: Schedule, overshooting_rate: float) -> Schedule:
    if schedule.learning_rate < overshooting_rate:
        return schedule
    warn(
        f"learning_rate={schedule.learning_rate} would overshoot each step so far that the loss "
        f"rises, so 1 is used; keep it under {overshooting_rate:g}."
    )
    return schedule._replace(learning_rate=1.0)
