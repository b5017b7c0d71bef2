"""Bagging of any estimator."""

from collections.abc import Callable
from dataclasses import field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if

from .._data.bootstrap import BootstrapSampler
from .._data.member_input import as_members_take_it
from .._docstrings import BAGGING_CLASSIFIER, BAGGING_REGRESSOR, BAGGING_ROWS, documented
from .._models.bagging import VOTING, BaggingModel
from .._parameters import SHARE, Rule, check_parameters, estimator, feature_count, whole
from .._runtime.progress import progress
from .._runtime.threads import thread_count
from ._decisions import TableClassifierMixin
from ._ensemble import Ensemble, check_warm_start, with_input_of
from ._member_fitters import EstimatorFitter, MemberFitter, Subsets, TreeFitter
from ._out_of_bag import OutOfBagAccumulator, OutOfBagClassifierMixin, OutOfBagTrees
from ._sklearn.bases import RegressorMixin
from ._sklearn.callbacks import watched
from ._tree_spec import TreeSpec
from .base import TableEstimator, log_probabilities
from .trees import trees_for


@estimator(BAGGING_ROWS)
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

    if TYPE_CHECKING:
        oob_score_: float = field(init=False)
        oob_importances_: np.ndarray = field(init=False)

    _model_class = BaggingModel
    _rules: ClassVar[dict[str, Rule]] = {"max_features": whole(1) | SHARE}

    @watched
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, **fit_params: Any
    ) -> Self:
        """Fit the members, each on its own sample of the rows and the columns.

        Parameters
        ----------
        **fit_params : dict
            Passed to the members' `fit`. Those with an item for each row are cut to the sample.

        Returns
        -------
        self
            The fitted ensemble.
        """
        data = self._training_set(X, y, sample_weight)
        sampler = BootstrapSampler.over(data, groups, self.max_samples, self.bootstrap)
        n_features = feature_count(self.max_features, data.X.shape[1])
        subsets = Subsets(data, sampler, n_features, self.bootstrap_features)
        votes, model = self._accumulator(subsets), self._warm_start_from(subsets)
        seeds = self._seeds(self.n_estimators)[len(model.features) if model else 0 :]
        step, scores = self.oob_step or self.n_estimators, []
        with progress("Fitting members", len(seeds), self.verbose) as advance:
            fitter = self._fitter(subsets, X, self._route("fit", fit_params))
            for first in range(0, len(seeds), step):
                model = self._extended(model, fitter, seeds[first : first + step], votes, advance)
                if self._watch.has_stopped:
                    break
                if votes and self.oob_step:
                    scores.append(votes.score())
                    if len(scores) >= 3 and np.ptp(scores[-3:]) <= self.oob_tol:
                        break
        assert model is not None
        results = votes.results() if votes else {}
        if model.forest:
            model.forest.predictor()
            if votes:
                trees = OutOfBagTrees(data, model.forest, model.samples)
                results["oob_importances_"] = trees.importances(self.verbose, is_quick=True)
        return self._adopt(
            model.fitted_on(data, votes.held_out(groups) if votes else None), results
        )

    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """Predict the class with the most votes for each row, or the mean of the members' values.

        A classifier obeys `set_threshold`.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The class labels of a classifier, or the values of a regressor.
        """
        return self._model.predict(X, **self._route("predict", params))

    @property
    def estimator_(self) -> Any:
        """The unfitted estimator that members are clones of."""
        _ = self._model
        return self._template()

    @property
    def estimators_(self) -> list[Any]:
        """The fitted members. Each takes the columns in `estimators_features_`."""
        model = self._model
        if model.forest is None:
            return list(model.members)
        template = self._template() if self._has_own_trees() else self._default_tree()
        trees = map(model.tree_on_its_columns, range(len(model.features)))
        return list(model.cached("estimators_", lambda: [clone(template)._adopt(t) for t in trees]))

    @property
    def estimators_features_(self) -> list[np.ndarray]:
        """The positions of each member's columns."""
        return [features.copy() for features in self._model.features]

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The positions of each member's training rows, as often as each was drawn."""
        return [sample.rows() for sample in self._model.samples]

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn's metadata routing how to reach the members.

        Returns
        -------
        MetadataRouter
            The routes. `sample_weight` and `groups` stay with the ensemble.
        """
        template, mapping = self._template(), MethodMapping()
        for caller in ("fit", "predict", "predict_proba", "predict_log_proba", "decision_function"):
            mapping.add(caller=caller, callee=self._members_method(caller))
        router = MetadataRouter(type(self).__name__).add_self_request(self)
        if not self._has_own_trees():
            router.add(estimator=template, method_mapping=mapping)
        return router

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return with_input_of(self.estimator, tags)

    def _members_method(self, caller: str) -> str:
        if not caller.startswith("predict"):
            return caller
        has_shares = hasattr(self._template(), "predict_proba")
        is_averaged = getattr(self, "voting", None) == "average"
        return "predict_proba" if has_shares and is_averaged else "predict"

    def _route(self, caller: str, arguments: dict[str, Any]) -> dict[str, Any]:
        if arguments and self._has_own_trees():
            raise TypeError(f"{caller} of bagged trees takes no argument {min(arguments)!r}.")
        if arguments and get_config()["enable_metadata_routing"]:
            routed = process_routing(self, caller, **arguments)
            return dict(routed["estimator"][self._members_method(caller)])
        return arguments

    def _default_tree(self) -> Any:
        decision_tree, _ = trees_for(self)
        return decision_tree()

    def _template(self) -> Any:
        return self._default_tree() if self.estimator is None else self.estimator

    def _has_own_trees(self) -> bool:
        return type(self._template()) in trees_for(self)

    def _categorical_features(self) -> Any:
        if self.categorical_features is None:
            return self._template().categorical_features if self._has_own_trees() else None
        if not self._has_own_trees():
            raise ValueError(
                "categorical_features is for Fernwood's trees; give other estimators a data frame."
            )
        return self.categorical_features

    def _extended(
        self,
        earlier: BaggingModel | None,
        fitter: MemberFitter,
        seeds: list[int],
        votes: OutOfBagAccumulator | None,
        advance: Callable[[], None],
    ) -> BaggingModel:
        """`earlier` with one more member for each seed, unless a callback stops the fit."""

        def fit_one(seed: int) -> Any:
            member = fitter.fit(seed)
            advance()
            return member

        def alone(members: list[Any]) -> BaggingModel:
            return fitter.model(seeds[: len(members)], members).with_parameters(vars(self))

        def joined(more: BaggingModel) -> BaggingModel:
            return earlier.joined(more) if earlier else more

        n_threads = thread_count(self.n_jobs)
        more = alone(self._watch.fit_members(fit_one, seeds, n_threads, lambda m: joined(alone(m))))
        if votes:
            fitter.add_votes(more, votes)
        return joined(more)

    def _fitter(self, subsets: Subsets, X: Any, arguments: dict[str, Any]) -> MemberFitter:
        template = self._template()
        if is_classifier(self) and hasattr(template, "__sklearn_tags__") and is_regressor(template):
            raise ValueError(
                f"{type(template).__name__} is a regressor, and cannot vote for a class; "
                "give a classifier, or use BaggingRegressor."
            )
        if not self._has_own_trees():
            is_reshuffled = self.bootstrap_features or subsets.n_features < subsets.data.X.shape[1]
            named = getattr(template, "categorical_features", None)
            if is_reshuffled and not isinstance(named, str | None):
                raise ValueError(
                    "Members get other columns than their categorical_features mean; leave that "
                    "out, and pass a data frame with category columns."
                )
            table = as_members_take_it(X, subsets.data.schema, subsets.data.X)
            return EstimatorFitter(subsets, template, table, arguments)
        check_parameters(template)
        return TreeFitter(subsets, template, self.n_jobs)

    def _accumulator(self, subsets: Subsets) -> OutOfBagAccumulator | None:
        if not (self.oob_score or self.oob_step):
            return None
        if self.warm_start:
            raise ValueError("Out-of-bag figures need all members from one fit; unset warm_start.")
        if not self.bootstrap and subsets.sampler.n_draws == subsets.sampler.n_units:
            raise ValueError("No row is ever out of bag; set bootstrap=True, or lower max_samples.")
        return OutOfBagAccumulator(subsets.data, self.oob_score)

    def _warm_start_from(self, subsets: Subsets) -> BaggingModel | None:
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return None
        model = self._model
        check_warm_start(model, len(model.features), self.n_estimators, subsets.data)
        is_alike = (model.forest is not None) == self._has_own_trees()
        if model.forest and is_alike:
            has_costs = model.forest.trees[0].costs is not None
            is_alike = has_costs == TreeSpec.of(self._template()).keeps_node_costs
        if not is_alike or len(model.features[0]) != subsets.n_features:
            raise ValueError("warm_start needs the max_features and estimator of the first fit.")
        return model


@estimator(BAGGING_CLASSIFIER)
class BaggingClassifier(OutOfBagClassifierMixin, TableClassifierMixin, Bagging):
    """Clones of a classifier, each fitted on a random sample of the rows and of the columns.

    Fernwood's decision trees, the default, are grown and traversed as in a forest. It takes one
    target.

    Parameters
    ----------
    voting : {"average", "majority"}
        Average the members' probabilities, or count their predictions. A member without
        probabilities always casts one vote. It can be changed without a new fit.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from fernwood import BaggingClassifier
    >>> bag = BaggingClassifier(GaussianNB(), 30, max_features=2, oob_score=True, random_state=0)
    >>> bag.fit(*load_iris(return_X_y=True)).oob_score_ > 0.9
    True
    """

    voting: str = "average"

    if TYPE_CHECKING:
        oob_decision_function_: np.ndarray = field(init=False)

    _rules: ClassVar[dict[str, Rule]] = Bagging._rules | {"voting": VOTING}

    def predict_proba(self, X: Any, **params: Any) -> np.ndarray:
        """Give each class's share of the members' votes.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._model.predict_proba(X, **self._route("predict_proba", params))

    def predict_log_proba(self, X: Any, **params: Any) -> np.ndarray:
        """Give the natural logarithm of `predict_proba`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        routed = self._route("predict_log_proba", params)
        return log_probabilities(self._model.predict_proba(X, **routed))

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    @documented(BAGGING_ROWS)  # `available_if` hides the method from `estimator`
    def decision_function(self, X: Any, **params: Any) -> np.ndarray:
        """Average the decision functions of the members that saw every class.

        The method exists only if `estimator` has it.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            For two classes, of shape (n_samples,) and positive for the second.
        """
        return self._model.mean_decision(X, **self._route("decision_function", params))


@estimator(BAGGING_REGRESSOR)
class BaggingRegressor(RegressorMixin, Bagging):
    """The mean of clones of a regressor, each fitted on a random sample of rows and columns.

    Fernwood's decision trees, the default, are grown and traversed as in a forest.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from fernwood import BaggingRegressor
    >>> bag = BaggingRegressor(LinearRegression(), random_state=0)
    >>> round(bag.fit([[x] for x in range(20)], range(0, 40, 2)).predict([[50]])[0])
    100
    """

    if TYPE_CHECKING:
        oob_prediction_: np.ndarray = field(init=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
