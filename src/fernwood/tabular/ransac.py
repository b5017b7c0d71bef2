"""Regression that ignores outliers, by random sample consensus."""

import math
from collections.abc import Callable
from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import has_fit_parameter

from .._data.member_input import as_members_take_it
from .._data.schema import Schema
from .._data.targets import Targets, row_weights
from .._models.ransac import FittedConsensus, is_plain_linear
from .._parameters import NONE, SHARE, Rule, check_parameters, estimator, number, one_of, whole
from .._runtime.rng import new_rng, seed_of
from .._warnings import warn
from ._consensus import EstimatorTask, LinearTask, RegressionData
from ._consensus_search import ConsensusSearch
from ._ensemble import seeded_clone
from ._sklearn.bases import MetaEstimatorMixin, MultiOutputMixin, RegressorMixin
from ._sklearn.callbacks import watched
from .base import TableEstimator

_FUNCTION = Rule(callable, "a function")
_LIMIT = whole(0) | Rule(lambda value: isinstance(value, float) and value == math.inf, "infinity")
_MOST_COMPILED_WORK = 10**9  # rows times columns squared; past this LAPACK is as quick


@estimator
class RANSACRegressor(
    MetaEstimatorMixin, RegressorMixin, MultiOutputMixin, TableEstimator[FittedConsensus]
):
    """Fits `estimator`, by default a straight line, to the largest set of rows that agree.

    The parameters are scikit-learn's, but the default `residual_threshold` is about three standard
    deviations of the inliers' residuals.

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

    categorical_features: ClassVar[None] = None  # type: ignore[misc]  # the estimator's business
    _model_class = FittedConsensus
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
        return self._model.estimator

    @property
    def inlier_mask_(self) -> np.ndarray:
        return self._model.inliers

    @watched
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """A weight counts as that many copies of its row. Other arguments go to the estimator."""
        check_parameters(self)
        schema, outputs, everything = self._read(X, y, sample_weight, fit_params)
        rows, has_weight = everything, everything.weights is None or everything.weights > 0
        if not np.all(has_weight):
            rows = everything.take(np.flatnonzero(has_weight))
        size, rng = (
            self._sample_size(len(rows.y), schema),
            new_rng(seed_of(self.random_state)),
        )
        task = self._task(rows, size, rng)
        is_linear = isinstance(self._base(), LinearRegression)
        search = ConsensusSearch(self, rows, task, size, rng, is_linear)
        search.run_trials()
        self._check_outcome(search)
        search.settle()
        final, inliers, threshold = (
            task.estimator(search.run),
            task.inliers(search.run),
            search.threshold,
        )
        if rows is not everything:
            weighted, inliers = inliers, everything.residuals(final, self.loss) <= threshold
            inliers[has_weight] = weighted
        threshold = threshold * threshold if self.loss == "squared_error" else threshold
        results = {"n_trials_": search.run.n_trials, "residual_threshold_": float(threshold)}
        return self._adopt(
            FittedConsensus(schema, outputs, final, inliers), results | search.skips()
        )

    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """What `estimator_` predicts."""
        schema, width = self._model.schema, self.n_outputs_
        matrix = self._model.encode(X)
        if not matrix.shape[0]:  # which scikit-learn's estimators refuse
            return np.empty((0, width) if width > 1 else 0)
        X = self._as_estimator_takes_it(X, schema, matrix)
        return self.estimator_.predict(X, **self._route("predict", params)["predict"])

    def score(self, X: Any, y: Any, **params: Any) -> float:  # type: ignore[override]
        """The score of `estimator_` on all these rows, outliers too."""
        return self.estimator_.score(self._encode(X), y, **self._route("score", params)["score"])

    def get_metadata_routing(self) -> Any:
        """How scikit-learn's metadata routing reaches the estimator."""
        mapping = MethodMapping().add(caller="fit", callee="score")
        for method in ("fit", "score", "predict"):
            mapping.add(caller=method, callee=method)
        base = self._base()
        if self.estimator is None and get_config()["enable_metadata_routing"]:
            base.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        return MetadataRouter(type(self).__name__).add(estimator=base, method_mapping=mapping)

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
        X = self._as_estimator_takes_it(X, schema, matrix)
        outputs, targets = Targets.learn(y, matrix.shape[0], False)
        weights = None
        if sample_weight is not None:
            weights = row_weights(sample_weight, len(targets))
            if not weights.any():
                raise ValueError("Every row has a weight of zero; at least one needs more.")
            arguments = arguments | {"sample_weight": weights}
        routed = self._route("fit", arguments)
        takes_weights = weights is None or has_fit_parameter(self._base(), "sample_weight")
        if not (takes_weights or get_config()["enable_metadata_routing"]):
            raise ValueError(f"{type(self.estimator).__name__} does not support sample_weight.")
        is_flat = targets.shape[1] == 1 and np.asarray(y).ndim < 2
        y = targets[:, 0] if is_flat else targets
        return schema, outputs, RegressionData(X, y, weights, routed["fit"], routed["score"])

    def _encode(self, X: Any) -> Any:
        schema = self._model.schema
        return self._as_estimator_takes_it(X, schema, self._model.encode(X))

    def _as_estimator_takes_it(self, X: Any, schema: Schema, matrix: np.ndarray) -> Any:
        """Numbers become a matrix, as in scikit-learn. To a linear model, a date is its seconds."""
        if issparse(X) or not isinstance(self._base(), LinearRegression):
            is_numeric = set(schema.kinds) == {"number"}
            return matrix if is_numeric else as_members_take_it(X, schema, matrix)
        if "category" in schema.kinds:
            raise ValueError(
                f"Column {schema.labels[schema.kinds.index('category')]!r} holds categories, and "
                "a linear model needs numbers; leave it out, or choose another estimator."
            )
        if (is_missing := np.isnan(matrix)).any():
            row, column = np.argwhere(is_missing)[0]
            raise ValueError(
                f"Column {schema.labels[column]!r} has a missing value (NaN) in row {row}, and a "
                "linear model needs numbers; fill it in, or leave the row out."
            )
        return matrix

    def _sample_size(self, n_rows: int, schema: Schema) -> int:
        if self.min_samples is None and not isinstance(self._base(), LinearRegression):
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
        return EstimatorTask(rows, template, self.loss, *checks)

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
            message = (
                "RANSAC found a valid consensus set but exited early due to skipping more "
                f"iterations than `max_skips`. {advice}"
            )
            warn(message, ConvergenceWarning)
