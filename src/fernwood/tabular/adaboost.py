"""scikit-learn's AdaBoost estimators, on Fernwood's loop."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import r2_score

from .._engine.boosting.adaboost_r2 import LOSSES, R2Rules, RegressionRun, weighted_median
from .._engine.boosting.learners.criteria import SQUARES
from .._engine.boosting.learners.factory import LearnerFactory
from .._engine.boosting.runs import Schedule
from .._models.boosting import FittedBoosting
from .._parameters import Rule, estimator, one_of, refusing
from .._runtime.threads import thread_count
from ..flavors import Discrete
from ._boosted_classifier import BoostedClassifier
from ._boosted_members import as_trained
from ._boosting_model import BoostingModel, without_overshooting
from ._members import EstimatorLearner
from ._sklearn.bases import RegressorMixin
from ._sklearn.callbacks import watched
from .trees import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor

_ALGORITHM_ADVICE = (
    'It is always SAMME, so leave that out; for SAMME.R, use BoostingClassifier(flavor="real").'
)


@estimator
class AdaBoost(BoostingModel):
    n_estimators: int = 50

    @property
    def estimator_(self) -> Any:
        """The unfitted estimator that members are clones of."""
        _ = self._model
        return self._default_tree() if self.estimator is None else self.estimator

    @property
    def estimators_(self) -> list[Any]:
        """The fitted members."""
        fitted = self._model
        if not fitted.models:
            default = self._default_tree()
            template = self.estimator if isinstance(self.estimator, type(default)) else default
            fitted.models[:] = [as_trained(fitted, one, template) for one in fitted.members]
        return list(fitted.models)

    @property
    def estimator_weights_(self) -> np.ndarray:
        """Each member's vote; 0 for the rounds after boosting stopped."""
        steps = self._model.additive_models[0].steps
        is_one_score = self._model.targets.width == 2  # which holds half of each vote
        return self._padded(steps * (2 if is_one_score else 1), 0.0)

    @property
    def estimator_errors_(self) -> np.ndarray:
        """Each member's weighted error; 1 for the rounds after boosting stopped."""
        return self._padded(
            [member.error for member in self._model.additive_models[0].members], 1.0
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse |= self.estimator is None
        return tags

    def _padded(self, numbers: Any, filler: float) -> np.ndarray:
        return np.append(numbers, [filler] * (self.n_estimators - len(numbers)))

    def _default_tree(self) -> DecisionTree:
        raise NotImplementedError


@refusing("algorithm", _ALGORITHM_ADVICE)
@estimator
class AdaBoostClassifier(BoostedClassifier, AdaBoost):
    """SAMME, with scikit-learn's parameters. `BoostingClassifier` has more flavours and options.

    >>> x = [[np.nan], [np.nan], [3], [4], [5], [6]]
    >>> AdaBoostClassifier().fit(x, [0, 0, 0, 1, 1, 1]).predict(x).tolist()
    [0, 0, 0, 1, 1, 1]
    """

    @watched
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from `X` (rows, columns) and `y` (rows,)."""
        data = self._training_set(X, y, sample_weight)
        self._require_member_kind(wants_classifier=True)
        schedule = Schedule(self.n_estimators, self.learning_rate)
        return self._adopt(self._learn(data, X, Discrete(criterion="squares"), schedule)[0], {})

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn."""
        if "algorithm" in params:  # as in an older tutorial's grid search
            raise ValueError(
                f"{type(self).__name__} has no parameter 'algorithm'. {_ALGORITHM_ADVICE}"
            )
        return super().set_params(**params)

    def _decisions(self, scores: np.ndarray, n_rounds: int | None) -> np.ndarray:
        """scikit-learn's mean of votes, each 1 for its class and -1 shared among the others."""
        total, n_classes = (
            self._model.additive_models[0].steps[:n_rounds].sum(),
            max(len(self.classes_), 2),
        )
        return super()._decisions(scores, n_rounds) * n_classes / (n_classes - 1) / total

    def _default_tree(self) -> DecisionTree:
        return DecisionTreeClassifier(max_depth=1)

    def _members_total_weight(self, factory: LearnerFactory) -> float:
        return 1.0


@estimator
class AdaBoostRegressor(RegressorMixin, AdaBoost):
    """AdaBoost.R2 (Drucker), with scikit-learn's parameters: the weighted median of its members.

    >>> x = np.linspace(0, 6, 200)[:, None]
    >>> AdaBoostRegressor(random_state=0).fit(x, np.sin(x[:, 0])).score(x, np.sin(x[:, 0])) > 0.95
    True
    """

    loss: str = "linear"

    _rules: ClassVar[dict[str, Rule]] = {"loss": one_of(LOSSES)}

    @watched
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from `X` (rows, columns) and `y` (rows,)."""
        data = self._training_set(X, y, sample_weight)
        self._require_member_kind(wants_classifier=False)
        inputs, weights = self._inputs(data, X), data.weights[data.kept]
        n_threads = thread_count(self.n_jobs)
        factory = LearnerFactory(
            inputs, data.schema.n_categories, weights, SQUARES, True, n_threads
        )
        learner = (
            EstimatorLearner(self.estimator, inputs, None, 1.0, False, False)
            if self._is_foreign()
            else self._trees(self.estimator or self._default_tree(), factory)
        )
        schedule = Schedule(self.n_estimators, self.learning_rate, n_draws=len(weights))
        schedule = without_overshooting(schedule, Discrete._overshooting_rate)
        y, seed = data.y[data.kept, 0], self._seeds(1)[0]
        run = RegressionRun(R2Rules(self.loss), learner, inputs, y, weights, schedule, seed)
        learned = partial(
            FittedBoosting, data.schema, data.targets, standardizer=None, flavor=None, link=1.0
        )
        (additive_model,), _ = self._boost([run], learned)
        return self._adopt(learned([additive_model.truncated(run.rounds_to_keep())]), {})

    def predict(self, X: Any) -> np.ndarray:
        """The predicted value of each row."""
        fitted = self._model
        steps = fitted.additive_models[0].steps
        return np.concatenate([weighted_median(one, steps) for one in fitted.predictions(X)])

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """`predict` after each round."""
        predictions = np.concatenate(list(self._model.predictions(X)))
        steps = self._model.additive_models[0].steps
        return (weighted_median(predictions[:, : last + 1], steps) for last in range(len(steps)))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """R² after each round."""
        return (r2_score(y, one, sample_weight=sample_weight) for one in self.staged_predict(X))

    def _default_tree(self) -> DecisionTree:
        return DecisionTreeRegressor(max_depth=3)
