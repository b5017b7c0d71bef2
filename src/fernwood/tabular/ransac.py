"""Regression that ignores outliers, by random sample consensus."""

import math
from collections.abc import Callable
from dataclasses import field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import has_fit_parameter

from .._data.schema import Schema
from .._data.targets import Targets, row_weights
from .._docstrings import TABLE
from .._models.ransac import (
    LinearFit,
    RansacModel,
    as_estimator_takes_it,
    is_linear,
    is_plain_linear,
)
from .._parameters import NONE, SHARE, Rule, check_parameters, estimator, number, one_of, whole
from .._runtime.rng import new_rng, seed_of
from .._warnings import warn
from ._ensemble import seeded_clone
from ._ransac import ConsensusSearch, EstimatorTask, LinearTask, RegressionData, linear_regression
from ._sklearn.bases import MetaEstimatorMixin, MultiOutputMixin, RegressorMixin
from ._sklearn.callbacks import watched
from .base import TableEstimator

_FUNCTION = Rule(callable, "a function")
_LIMIT = whole(0) | Rule(lambda value: isinstance(value, float) and value == math.inf, "infinity")
_MOST_COMPILED_WORK = 10**9  # rows times columns squared; past this LAPACK is as quick


@estimator(TABLE)
class RANSACRegressor(
    MetaEstimatorMixin, RegressorMixin, MultiOutputMixin, TableEstimator[RansacModel]
):
    """Fits `estimator`, by default a straight line, to the largest set of rows that agree.

    The parameters are scikit-learn's, but the default `residual_threshold` is estimated from the
    noise of the inliers.

    Parameters
    ----------
    estimator : estimator or None
        Any regressor. None is scikit-learn's `LinearRegression`, which runs as compiled code.
    n_jobs : int or None
        Passed on to `estimator`, if it has this parameter.
    min_samples : int, float or None
        The rows in a sample, as a count or a share. None, only for `LinearRegression`, is one more
        than the number of columns.
    residual_threshold : float or None
        The largest loss of an inlier. None is about three standard deviations of the inliers'
        residuals.
    is_data_valid : callable or None
        A function of a sample's `(X, y)`. False skips the sample.
    is_model_valid : callable or None
        A function of `(model, X, y)`, once the model is fitted to a sample. False skips the sample.
    max_trials : int or float
        The most samples to draw; it may be infinity.
    max_skips : int or float
        Stop after more samples than this were invalid, or no better than the best.
    stop_n_inliers : int or float
        Stop once a model has this many inliers.
    stop_score : float
        Stop once a model has this score on its inliers.
    stop_probability : float
        Stop once a sample of inliers alone is this likely to have been drawn.
    loss : {"absolute_error", "squared_error"} or callable
        What `residual_threshold` limits. A function gets `(y_true, y_predicted)`, and gives a
        number for each row.

    Attributes
    ----------
    estimator_ : estimator
        The regressor, fitted to the inliers.
    inlier_mask_ : ndarray of bool of shape (n_samples,)
        Which training rows are inliers.
    residual_threshold_ : float
        The threshold, as given or as estimated.
    n_trials_ : int
        The number of samples drawn.
    n_skips_no_inliers_ : int
        The samples whose model was no better than the best before it.
    n_skips_invalid_data_ : int
        The samples that `is_data_valid` refused.
    n_skips_invalid_model_ : int
        The samples that `is_model_valid` refused.

    See Also
    --------
    fernwood.ransac.fit : RANSAC for a model of your own.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [1, 3, 5, 70, 9, 11]
    >>> model = RANSACRegressor(random_state=0).fit(X, y)
    >>> model.inlier_mask_.tolist(), model.predict([[3]]).round(6).tolist()
    ([True, True, True, False, True, True], [7.0])
    """

    estimator: Any = field(default=None, kw_only=False)
    min_samples: float | None = None
    residual_threshold: float | None = None
    is_data_valid: Callable[..., bool] | None = None
    is_model_valid: Callable[..., bool] | None = None
    max_trials: float = 100
    max_skips: float = math.inf
    stop_n_inliers: float = math.inf
    stop_score: float = math.inf
    stop_probability: float = 0.99
    loss: str | Callable[..., np.ndarray] = "absolute_error"

    if TYPE_CHECKING:
        residual_threshold_: float = field(init=False)
        n_trials_: int = field(init=False)
        n_skips_no_inliers_: int = field(init=False)
        n_skips_invalid_data_: int = field(init=False)
        n_skips_invalid_model_: int = field(init=False)

    categorical_features: ClassVar[None] = None  # type: ignore[misc]  # the estimator's business
    _model_class = RansacModel
    _rules: ClassVar[dict[str, Rule]] = {
        "min_samples": whole(1) | SHARE | NONE,
        "residual_threshold": number(0) | NONE,
        "is_data_valid": _FUNCTION | NONE,
        "is_model_valid": _FUNCTION | NONE,
        "max_trials": _LIMIT,
        "max_skips": _LIMIT,
        "stop_n_inliers": _LIMIT,
        "stop_score": number(-math.inf),
        "stop_probability": number(0, 1),
        "loss": one_of(["absolute_error", "squared_error"]) | _FUNCTION,
    }

    def __sklearn_tags__(self) -> Any:
        tags, own = super().__sklearn_tags__(), get_tags(self._base()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = own.sparse, own.allow_nan
        return tags

    @property
    def estimator_(self) -> Any:
        """The regressor, fitted to the inliers."""
        return self._model.estimator

    @property
    def inlier_mask_(self) -> np.ndarray:
        """Which training rows are inliers."""
        return self._model.inliers

    @watched
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Find the inliers, and fit the estimator to them.

        Parameters
        ----------
        sample_weight : array-like of shape (n_samples,) or None
            A weight counts as that many copies of its row.
        **fit_params : dict
            Passed on to the estimator's `fit`.

        Returns
        -------
        self
            The fitted regressor.
        """
        check_parameters(self)
        schema, targets, all_rows = self._read(X, y, sample_weight, fit_params)
        rows, has_weight = all_rows, all_rows.weights is None or all_rows.weights > 0
        if not np.all(has_weight):
            rows = all_rows.take(np.flatnonzero(has_weight))
        size, rng = self._sample_size(len(rows.y), schema), new_rng(seed_of(self.random_state))
        search = ConsensusSearch(self, self._task(rows, size, rng), size, rng)
        search.run_trials()
        self._check_outcome(search)
        search.refit()
        final, inliers = search.task.estimator(search.run), search.task.inliers(search.run)
        if rows is not all_rows:  # rows without weight are inliers too, if they fit
            weighted, inliers = inliers, all_rows.residuals(final, self.loss) <= search.threshold
            inliers[has_weight] = weighted
        return self._adopt(RansacModel(schema, targets, final, inliers), search.results())

    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """Predict with `estimator_`.

        Parameters
        ----------
        **params : dict
            Passed on to its `predict`.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The values of each row.
        """
        return self._model.predict(X, **self._route("predict", params)["predict"])

    def score(self, X: Any, y: Any, **params: Any) -> float:  # type: ignore[override]
        """Score `estimator_` on all these rows, outliers too.

        Parameters
        ----------
        **params : dict
            Passed on to its `score`.

        Returns
        -------
        float
            The estimator's own score, which is usually R².
        """
        model = self._model
        table = as_estimator_takes_it(model.estimator, X, model.schema, model.encode(X))
        return model.estimator.score(table, y, **self._route("score", params)["score"])

    def get_metadata_routing(self) -> Any:
        """Tell how scikit-learn's metadata routing reaches the estimator.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRouter
            It routes `fit`, `predict` and `score` to the estimator's methods.
        """
        mapping = MethodMapping().add(caller="fit", callee="score")
        for method in ("fit", "score", "predict"):
            mapping.add(caller=method, callee=method)
        base = self._base()
        if self.estimator is None and get_config()["enable_metadata_routing"]:
            base.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        return MetadataRouter(type(self).__name__).add(estimator=base, method_mapping=mapping)

    def _adopt(self, model: RansacModel, results: dict[str, Any] | None = None) -> Self:
        if isinstance(model.estimator, LinearFit):  # from a file
            model = model.updated(estimator=linear_regression(*model.estimator))
        return super()._adopt(model, results)

    def _base(self) -> Any:
        return LinearRegression() if self.estimator is None else self.estimator

    def _route(self, method: str, arguments: dict[str, Any]) -> Any:
        """The arguments for each of the estimator's methods."""
        if arguments and get_config()["enable_metadata_routing"]:
            return process_routing(self, method, **arguments)["estimator"]
        return {"score": {}, method: arguments}

    def _read(
        self, X: Any, y: Any, sample_weight: Any, arguments: dict[str, Any]
    ) -> tuple[Schema, Targets, RegressionData]:
        schema, matrix = Schema.learn(X, None)
        X = as_estimator_takes_it(self._base(), X, schema, matrix)
        targets, values = Targets.learn(y, matrix.shape[0], False)
        weights = None
        if sample_weight is not None:
            weights = row_weights(sample_weight, len(values))
            if not weights.any():
                raise ValueError("Every row has a weight of zero; at least one needs more.")
            arguments = arguments | {"sample_weight": weights}
        routed = self._route("fit", arguments)
        takes_weights = weights is None or has_fit_parameter(self._base(), "sample_weight")
        if not (takes_weights or get_config()["enable_metadata_routing"]):
            raise ValueError(f"{type(self.estimator).__name__} does not support sample_weight.")
        is_flat = values.shape[1] == 1 and np.asarray(y).ndim < 2
        y = values[:, 0] if is_flat else values
        return schema, targets, RegressionData(X, y, weights, routed["fit"], routed["score"])

    def _sample_size(self, n_rows: int, schema: Schema) -> int:
        if self.min_samples is None and not is_linear(self._base()):
            raise ValueError(
                "`min_samples` needs to be explicitly set when estimator is not a LinearRegression."
            )
        size = len(schema.kinds) + 1 if self.min_samples is None else self.min_samples
        size = math.ceil(size * n_rows) if size < 1 else int(size)
        if size > n_rows:
            raise ValueError(
                f"`min_samples` may not be larger than the number of rows with weight: it is "
                f"{size}, and n_samples = {n_rows}."
            )
        return size

    def _task(self, rows: RegressionData, size: int, rng: np.ndarray) -> LinearTask | EstimatorTask:
        template, checks = self._base(), (self.is_data_valid, self.is_model_valid)
        if (
            is_plain_linear(template)
            and isinstance(rows.X, np.ndarray)
            and rows.X.shape[1] < size
            and rows.X.size * rows.X.shape[1] <= _MOST_COMPILED_WORK
            and rows.y.size == len(rows.y)
            and set(rows.fit_arguments) == (set() if rows.weights is None else {"sample_weight"})
            and not any(map(callable, (*checks, self.loss)))
            and self.stop_score == math.inf
        ):
            return LinearTask(rows, template, rng)
        template = seeded_clone(template, check_random_state(self.random_state))
        if self.n_jobs is not None and hasattr(template, "n_jobs") and self.estimator is not None:
            template.set_params(n_jobs=self.n_jobs)
        return EstimatorTask(rows, template, self)

    def _check_outcome(self, search: ConsensusSearch) -> None:
        advice = "See estimator attributes for diagnostics (n_skips*)."
        if not search.run.has_model:
            self.__dict__.update(search.skips())
            if search.has_skipped_too_many():
                raise ValueError(
                    f"RANSAC skipped more iterations than `max_skips` and has no model. {advice}"
                )
            raise ValueError(
                f"RANSAC could not find a valid consensus set in {search.run.n_trials} trials: "
                f"each sample was invalid or had no inliers. {advice}"
            )
        if search.has_skipped_too_many():
            warn(
                "RANSAC found a valid consensus set but exited early due to skipping more "
                f"iterations than `max_skips`. {advice}",
                ConvergenceWarning,
            )
