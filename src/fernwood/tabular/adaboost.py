"""scikit-learn's AdaBoost estimators, on Fernwood's loop."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier

from .._docstrings import ADABOOST_CLASSIFIER, ADABOOST_REGRESSOR
from .._engine.boosting.adaboost_r2 import LOSSES, R2Rules, RegressionRun
from .._engine.boosting.inputs import Inputs
from .._engine.boosting.learners.criteria import SQUARES
from .._engine.boosting.learners.factory import LearnerFactory
from .._engine.boosting.partitions import Learner
from .._engine.boosting.runs import Prior, Schedule
from .._models.boosting import BoostingModel
from .._parameters import Rule, estimator, one_of, refusing
from .._runtime.threads import thread_count
from ..flavors import Discrete
from ._boosting.base import (
    BoostingEstimator,
    tree_learner,
    without_overshooting,
)
from ._boosting.members import EstimatorLearner, member_estimator
from ._boosting.training import ClassifierTrainer
from ._decisions import BoostedClassifierMixin
from ._sklearn.bases import RegressorMixin
from ._sklearn.callbacks import watched
from .trees import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor

_ALGORITHM_ADVICE = (
    'It is always SAMME, so leave that out; for SAMME.R, use BoostingClassifier(flavor="real").'
)


@estimator()
class AdaBoost(BoostingEstimator):
    n_estimators: int = 50

    @property
    def estimator_(self) -> Any:
        """The unfitted estimator that members are clones of."""
        _ = self._model
        return self._default_tree() if self.estimator is None else self.estimator

    @property
    def estimators_(self) -> list[Any]:
        """The fitted members."""
        model, default = self._model, self._default_tree()
        template = self.estimator if isinstance(self.estimator, type(default)) else default
        members = (member_estimator(model, one, template) for one in model.members)
        return list(model.cached("estimators_", lambda: list(members)))

    @property
    def estimator_weights_(self) -> np.ndarray:
        """Each member's vote; 0 for the rounds after boosting stopped."""
        is_one_score = self._model.targets.width == 2  # which holds half of each vote
        return self._padded(self._model.steps * (2 if is_one_score else 1), 0.0)

    @property
    def estimator_errors_(self) -> np.ndarray:
        """Each member's weighted error; 1 for the rounds after boosting stopped."""
        return self._padded([member.error for member in self._model.members], 1.0)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse |= self.estimator is None
        return tags

    def _adopt(self, model: BoostingModel, results: dict[str, Any] | None = None) -> Self:
        return super()._adopt(model.updated(is_adaboost=True), results)

    def _padded(self, numbers: Any, filler: float) -> np.ndarray:
        return np.append(numbers, [filler] * (self.n_estimators - len(numbers)))

    def _default_tree(self) -> DecisionTree:
        if is_classifier(self):
            return DecisionTreeClassifier(max_depth=1)
        return DecisionTreeRegressor(max_depth=3)


@refusing("algorithm", _ALGORITHM_ADVICE)
@estimator(ADABOOST_CLASSIFIER)
class AdaBoostClassifier(BoostedClassifierMixin, AdaBoost):
    """Discrete AdaBoost, or SAMME for more than two classes, with scikit-learn's parameters.

    Its default members are Fernwood's stumps, so it takes missing values and categories.

    See Also
    --------
    BoostingClassifier : More flavours and weak learners, and early stopping.

    Examples
    --------
    >>> x = [[np.nan], [np.nan], [3], [4], [5], [6]]
    >>> AdaBoostClassifier().fit(x, [0, 0, 0, 1, 1, 1]).predict(x).tolist()
    [0, 0, 0, 1, 1, 1]
    """

    @watched
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add members, each fitted to rows weighted by the mistakes of those before it.

        Returns
        -------
        self
            The fitted classifier.
        """
        data = self._training_set(X, y, sample_weight)
        self._require_member_kind(wants_classifier=True)
        flavor = Discrete(criterion="squares")
        schedule = Schedule(self.n_estimators, self.learning_rate)
        # As in scikit-learn, a member's sample weights add up to 1.
        trainer = ClassifierTrainer(self, data, X, flavor, schedule, total_weight=1.0)
        return self._adopt(trainer.train().fitted_on(data))

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as in scikit-learn.

        Parameters
        ----------
        **params : dict
            New values by name. There is no `algorithm`: it is always SAMME.

        Returns
        -------
        self
            The classifier.
        """
        if "algorithm" in params:  # as in an older tutorial's grid search
            raise ValueError(
                f"{type(self).__name__} has no parameter 'algorithm'. {_ALGORITHM_ADVICE}"
            )
        return super().set_params(**params)


@estimator(ADABOOST_REGRESSOR)
class AdaBoostRegressor(RegressorMixin, AdaBoost):
    """AdaBoost.R2 (Drucker), with scikit-learn's parameters: the weighted median of its members.

    If later members chase outliers until the training error is worse than the first member's, only
    the best number of them is kept.

    Parameters
    ----------
    loss : {"linear", "square", "exponential"}
        How a row's error, as a share of the largest, raises its weight in the next round.

    Examples
    --------
    >>> x = np.linspace(0, 6, 200)[:, None]
    >>> AdaBoostRegressor(random_state=0).fit(x, np.sin(x[:, 0])).score(x, np.sin(x[:, 0])) > 0.95
    True
    """

    loss: str = "linear"

    _rules: ClassVar[dict[str, Rule]] = {"loss": one_of(LOSSES)}

    @watched
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add members, each fitted to rows drawn by the errors of those before it.

        Returns
        -------
        self
            The fitted regressor.
        """
        data = self._training_set(X, y, sample_weight)
        self._require_member_kind(wants_classifier=False)
        inputs, weights = self._inputs(data, X), data.weights[data.kept]
        learner = self._learner(inputs, data.schema.n_categories, weights)
        schedule = Schedule(self.n_estimators, self.learning_rate, n_draws=len(weights))
        schedule = without_overshooting(schedule, Discrete._overshooting_rate)
        y, seed = data.y[data.kept, 0], self._seeds(1)[0]
        run = RegressionRun(
            R2Rules(self.loss), learner, inputs, y, Prior.of(weights), schedule, seed
        )
        as_model = partial(BoostingModel, data.schema, data.targets)
        (learned,) = self._boost([run], as_model)
        return self._adopt(as_model([learned.truncated(run.rounds_to_keep())]).fitted_on(data))

    def _learner(self, inputs: Inputs, n_categories: np.ndarray, weights: np.ndarray) -> Learner:
        if self._fits_clones():
            return EstimatorLearner(self.estimator, inputs)
        n_threads = thread_count(self.n_jobs)
        factory = LearnerFactory(inputs, n_categories, weights, SQUARES, True, n_threads)
        return tree_learner(self.estimator or self._default_tree(), factory)
