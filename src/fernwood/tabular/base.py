"""The base of the estimators of tables: scikit-learn's conventions, around a `TableModel`."""

from dataclasses import field
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state, column_or_1d

from .._data.training_set import InputSpec, TrainingSet
from .._docstrings import ROWS
from .._engine.arrays import require
from .._engine.sparse_rows import SparseRows
from .._estimator import Estimator
from .._models.base import TableModel
from .._models.out_of_bag import SPARSE_SHARES
from .._parameters import check_parameters, estimator
from ._sklearn.bases import BaseEstimator, CallbackSupportMixin
from ._sklearn.callbacks import Watch

M = TypeVar("M", bound=TableModel)

_COMMON = ("n_features_in_", "n_outputs_", "feature_names_in_", "classes_", "n_classes_")


@estimator(ROWS)
class TableEstimator(CallbackSupportMixin, Estimator[M], BaseEstimator):
    categorical_features: Any = None
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None
    verbose: int = 0

    if TYPE_CHECKING:
        n_features_in_: int = field(init=False)
        feature_names_in_: np.ndarray = field(init=False)
        n_outputs_: int = field(init=False)
        classes_: np.ndarray = field(init=False)  # for several outputs, a list of them
        n_classes_: int = field(init=False)

    _watch = Watch()

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's class, or its value.

        The class is the likeliest, unless `set_threshold` was called.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The class labels of a classifier, or the values of a regressor.
        """
        return self._model.predict(X)

    @property
    def is_categorical_(self) -> np.ndarray | None:
        """A flag for each column, or None if no column is categorical."""
        return self._model.schema.categorical_flags()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _model(self) -> M:
        """Under the present parameters, some of which can be changed without fitting again."""
        values = self.__dict__
        learned = values.get("_learned") or super()._model  # which raises NotFittedError
        if learned.feature_names_in_ is not None and "feature_names_in_" not in values:
            values = values | {"feature_names_in_": None}
        model = learned.with_parameters(values)
        if model is not learned and self._learned is learned:  # no fit has ended in the meantime
            self._learned = model  # so that what this copy caches is kept
        return model

    def _training_set(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        check_parameters(self)
        spec = input_spec_of(self)
        data = spec.read(X, y, sample_weight)
        if isinstance(y, np.ndarray) and not spec.takes_several_outputs:
            column_or_1d(y, warn=True)
        return data

    def _categorical_features(self) -> Any:
        return self.categorical_features

    def _class_weight(self) -> Any:
        return getattr(self, "class_weight", None)

    def _most_tasks(self) -> int | None:
        """How many members or rounds a fit reports to callbacks, if that is known."""
        return 0

    def _seeds(self, n_members: int) -> list[int]:
        random = check_random_state(self.random_state)
        return random.randint(2**63, size=n_members, dtype=np.uint64).tolist()

    def _adopt(self, model: M, results: dict[str, Any] | None = None) -> Self:
        """`results` are further attributes, such as `oob_score_`; they are saved with the model."""
        takes_sparse = self.__sklearn_tags__().input_tags.sparse
        for name in self._fitted_names():
            delattr(self, name)
        self._learned = model.updated(name=type(self).__name__, takes_sparse=takes_sparse)
        self._keep_results(results or {})
        self.n_features_in_ = len(model.schema.kinds)
        self.n_outputs_ = len(model.targets.names)
        if model.schema.names is not None:
            self.feature_names_in_ = np.array(model.schema.names, object)
        if counts := list(map(len, model.targets.classes)):
            self.classes_ = model.classes_
            self.__dict__["n_classes_"] = counts if len(counts) > 1 else counts[0]
        _ = self._model  # applies the parameters now, so that `predict` changes no attribute
        return self

    def _keep_results(self, results: dict[str, Any]) -> None:
        self.__dict__.update(results, _result_names=list(results))

    def _fitted_names(self) -> list[str]:
        names = ["_learned", "_result_names", *_COMMON, *getattr(self, "_result_names", ())]
        names += ["oob_decision_function_"] * (SPARSE_SHARES in names)
        return [name for name in names if name in vars(self)]

    def __getstate__(self) -> dict[str, Any]:
        if self.__sklearn_is_fitted__():
            _ = self._model  # a changed parameter can end a calibration
        state = super().__getstate__()
        if state["learned"] is not None:
            names = vars(self)["_result_names"]
            results = state["learned"]["results"] = {name: getattr(self, name) for name in names}
            if SPARSE_SHARES in results:
                state["learned"]["oob_shares"] = results.pop(SPARSE_SHARES).to_state()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if state["learned"] is None:
            return
        self._learned = self._model.completed(state["learned"])
        has_classes = bool(self._model.targets.classes)
        require(has_classes == is_classifier(self), "its targets do not suit it")
        stored = state["learned"]["results"]
        results = {name: stored[name] for name in stored if name not in _COMMON}
        is_known = [name.endswith("_") and not name.startswith("_") for name in results]
        require(all(is_known), "it has an unknown attribute")
        shapes = {"oob_score_": (), "oob_importances_": (self.n_features_in_,)}
        for name in shapes.keys() & results.keys():
            value = np.asarray(results[name])
            require(value.dtype.kind == "f" and value.shape == shapes[name], f"{name} is damaged")
        if shares := state["learned"].get("oob_shares"):
            results[SPARSE_SHARES] = SparseRows.from_state(shares, self._model.targets.width)
        self._keep_results(results)


def input_spec_of(estimator: TableEstimator[Any]) -> InputSpec:
    """How it reads training data. A backend such as Dask may do the reading itself."""
    tags = estimator.__sklearn_tags__()
    return InputSpec(
        type(estimator).__name__,
        is_classifier(estimator),
        tags.input_tags.sparse,
        tags.target_tags.multi_output,
        estimator._categorical_features(),
        estimator._class_weight(),
    )


def log_probabilities(shares: Any) -> Any:
    """Of what `predict_proba` gives: an array, or a list of them. A share of 0 is no error."""
    with np.errstate(divide="ignore"):
        return list(map(np.log, shares)) if isinstance(shares, list) else np.log(shares)
