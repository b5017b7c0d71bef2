"""Bagging of any estimator."""

from collections.abc import Callable
from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if

from .._data.bootstrap import BootstrapSampler
from .._data.member_input import as_members_take_it
from .._data.training_set import TrainingSet
from .._models.bagging import BaggingModel
from .._parameters import (
    SHARE,
    Rule,
    check_parameter,
    check_parameters,
    estimator,
    feature_count,
    one_of,
    whole,
)
from .._runtime.progress import progress
from ._baggers import AnyBagger, Bagger, Plan, TreeBagger
from ._base import TableEstimator
from ._ensemble import Ensemble, check_warm_start, with_input_of
from ._out_of_bag import OutOfBag
from ._sklearn.bases import ClassifierMixin, RegressorMixin
from ._sklearn.callbacks import watched
from ._tally import Tally
from .trees import (
    CLASSIFICATION_TREES,
    REGRESSION_TREES,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
)


@estimator
class Bagging(Ensemble, TableEstimator[BaggingModel]):
    estimator: Any = field(default=None, kw_only=False)
    n_estimators: int = field(default=10, kw_only=False)
    max_samples: int | float | None = None
    max_features: int | float = 1.0
    bootstrap: bool = True
    bootstrap_features: bool = False
    oob_score: bool | Callable[[np.ndarray, np.ndarray], float] = False
    warm_start: bool = False
    oob_step: int | None = None
    oob_tol: float = 1e-3

    _model_class = BaggingModel
    _rules: ClassVar[dict[str, Rule]] = {"max_features": whole(1) | SHARE}

    @watched
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, **fit_params: Any
    ) -> Self:
        """Learn from `X` (rows, columns) and `y`. With `groups`, samples draw whole groups.

        Other arguments go to the members.
        """
        data = self._training_set(X, y, sample_weight)
        bags = BootstrapSampler.over(data, groups, self.max_samples, self.bootstrap)
        tally, bag = self._tally(data, bags), self._members_to_keep(data)
        seeds = self._seeds(self.n_estimators)[len(bag.features) if bag else 0 :]
        n_features = feature_count(self.max_features, data.X.shape[1])
        with progress("Fitting members", len(seeds), self.verbose) as advance:
            plan = Plan(
                data,
                bags,
                n_features,
                self.bootstrap_features,
                self._voting(),
                self.n_jobs,
                advance,
                self._watch,
            )
            bagger, scores = self._bagger(plan, X, self._route("fit", fit_params)), []
            step = self.oob_step or self.n_estimators
            for first in range(0, len(seeds), step):
                bag = bagger.fit(seeds[first : first + step], bag, tally)
                if self._watch.has_stopped:
                    break
                if tally and self.oob_step:
                    scores.append(tally.score())
                    if len(scores) >= 3 and np.ptp(scores[-3:]) <= self.oob_tol:
                        break
        assert bag is not None
        results = tally.results() if tally else {}
        if bag.forest:
            predictor = bag.forest.predictor()  # for a quick first answer
            if tally:
                out_of_bag = OutOfBag(data, predictor, bag.samples, self.n_jobs)
                results["oob_importances_"] = out_of_bag.importances(self.verbose, is_quick=True)
        return self._adopt(bag, results)

    @property
    def estimator_(self) -> Any:
        """The unfitted estimator that members are clones of."""
        _ = self._model
        return self._template()

    @property
    def estimators_(self) -> list[Any]:
        """The fitted members. Each takes the columns in `estimators_features_`."""
        bag = self._model
        if bag.forest is None:
            return list(bag.members)
        if "estimators_" not in bag.cache:
            template = self._template() if self._has_own_trees() else self._default_tree()
            trees = map(bag.tree_on_its_columns, range(len(bag.features)))
            bag.cache["estimators_"] = [clone(template)._adopt(tree, {}) for tree in trees]
        return list(bag.cache["estimators_"])

    @property
    def estimators_features_(self) -> list[np.ndarray]:
        """The positions of each member's columns."""
        return [features.copy() for features in self._model.features]

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The positions of each member's training rows, as often as each was drawn."""
        return [sample.rows() for sample in self._model.samples]

    def get_metadata_routing(self) -> Any:
        """How scikit-learn's metadata routing reaches the members. Weights stay with the bag."""
        template, mapping = self._template(), MethodMapping()
        for caller in ("fit", "predict", "predict_proba", "predict_log_proba", "decision_function"):
            mapping.add(caller=caller, callee=self._members_method(caller))
        router = MetadataRouter(type(self).__name__).add_self_request(self)
        return (
            router
            if self._has_own_trees()
            else router.add(estimator=template, method_mapping=mapping)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return with_input_of(self.estimator, tags)

    def _members_method(self, caller: str) -> str:
        if not caller.startswith("predict"):
            return caller
        has_shares = hasattr(self._template(), "predict_proba") and self._voting() == "average"
        return "predict_proba" if has_shares and is_classifier(self) else "predict"

    def _route(self, caller: str, arguments: dict[str, Any]) -> dict[str, Any]:
        if arguments and self._has_own_trees():
            raise TypeError(f"{caller} of bagged trees takes no argument {min(arguments)!r}.")
        if arguments and get_config()["enable_metadata_routing"]:
            routed = process_routing(self, caller, **arguments)
            return dict(routed["estimator"][self._members_method(caller)])
        return arguments

    def _default_tree(self) -> Any:
        return DecisionTreeClassifier() if is_classifier(self) else DecisionTreeRegressor()

    def _template(self) -> Any:
        return self._default_tree() if self.estimator is None else self.estimator

    def _has_own_trees(self) -> bool:
        kinds = CLASSIFICATION_TREES if is_classifier(self) else REGRESSION_TREES
        return type(self._template()) in kinds

    def _voting(self) -> str:
        return "average"

    def _categorical_features(self) -> Any:
        if self.categorical_features is None:
            return self._template().categorical_features if self._has_own_trees() else None
        if not self._has_own_trees():
            raise ValueError(
                "categorical_features is for Fernwood's trees; give other estimators a data frame."
            )
        return self.categorical_features

    def _bagger(self, plan: Plan, X: Any, arguments: dict[str, Any]) -> Bagger:
        template = self._template()
        if is_classifier(self) and hasattr(template, "__sklearn_tags__") and is_regressor(template):
            raise ValueError(
                f"{type(template).__name__} is a regressor, and cannot vote for a class; "
                "give a classifier, or use BaggingRegressor."
            )
        if not self._has_own_trees():
            is_reshuffled = self.bootstrap_features or plan.n_features < plan.data.X.shape[1]
            named = getattr(template, "categorical_features", None)
            if is_reshuffled and not isinstance(named, str | None):
                raise ValueError(
                    "Members get other columns than their categorical_features mean; leave that "
                    "out, and pass a data frame with category columns."
                )
            table = as_members_take_it(X, plan.data.schema, plan.data.X)
            return AnyBagger(plan, template, table, arguments)
        check_parameters(template)
        return TreeBagger(plan, template)

    def _tally(self, data: TrainingSet, bags: BootstrapSampler) -> Tally | None:
        if not (self.oob_score or self.oob_step):
            return None
        if self.warm_start:
            raise ValueError("Out-of-bag figures need all members from one fit; unset warm_start.")
        if not self.bootstrap and bags.n_draws == bags.n_units:
            raise ValueError("No row is ever out of bag; set bootstrap=True, or lower max_samples.")
        return Tally(data, self.oob_score)

    def _members_to_keep(self, data: TrainingSet) -> BaggingModel | None:
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return None
        bag = self._model
        check_warm_start(bag, len(bag.features), self.n_estimators, data)
        is_alike = (bag.forest is not None) == self._has_own_trees()
        if bag.forest and is_alike:
            is_alike = (bag.forest.trees[0].costs is None) != self._template()._keeps_costs()
        if not is_alike or len(bag.features[0]) != feature_count(
            self.max_features, data.X.shape[1]
        ):
            raise ValueError("warm_start needs the max_features and estimator of the first fit.")
        return bag


@estimator
class BaggingClassifier(ClassifierMixin, Bagging):
    """Clones of a classifier, each fitted on a random sample of the rows and of the columns.

    Takes scikit-learn's parameters, and these:

    voting : "average" of the members' probabilities, or "majority" of their predictions.
    oob_step, oob_tol : add members that many at a time, and stop once two such steps in a row
        have left the out-of-bag score within `oob_tol`.

    Fernwood's decision trees, the default, are grown and walked as in a forest.

    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> bag = BaggingClassifier(GaussianNB(), 30, max_features=2, oob_score=True, random_state=0)
    >>> bag.fit(*load_iris(return_X_y=True)).oob_score_ > 0.9
    True
    """

    voting: str = "average"

    _rules: ClassVar[dict[str, Rule]] = Bagging._rules | {"voting": one_of(["average", "majority"])}

    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """The class with the most votes for each row. Other arguments go to the members."""
        return self._model.predict(X, **self._route("predict", params))

    def predict_proba(self, X: Any, **params: Any) -> np.ndarray:
        """Each class's share of the votes: shape (rows, classes)."""
        return self._model.predict_proba(X, **self._route("predict_proba", params))

    def predict_log_proba(self, X: Any, **params: Any) -> np.ndarray:
        """The natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self._model.predict_proba(X, **self._route("predict_log_proba", params)))

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any, **params: Any) -> np.ndarray:
        """The mean of the decision functions of the members that saw every class."""
        return self._model.mean_decision(X, **self._route("decision_function", params))

    def _voting(self) -> str:
        check_parameter(self, "voting")  # it can be changed without fitting again
        return self.voting


@estimator
class BaggingRegressor(RegressorMixin, Bagging):
    """The mean of clones of a regressor. Has the parameters of `BaggingClassifier` but `voting`.

    >>> from sklearn.linear_model import LinearRegression
    >>> bag = BaggingRegressor(LinearRegression(), random_state=0)
    >>> round(bag.fit([[x] for x in range(20)], range(0, 40, 2)).predict([[50]])[0])
    100
    """

    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """The predicted value of each row: shape (rows,), or (rows, outputs)."""
        return self._model.predict(X, **self._route("predict", params))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
