"""A scikit-learn pipeline or wrapper around a Fernwood model, as a model of tables to report on."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._data.checks import is_sparse
from .._data.schema import Schema
from .._data.targets import Targets, target_matrix, target_names
from .._estimator import Estimator, change_model, model_of
from .._io.columns import positions_in
from .._models.base import TableModel, class_number
from .._models.decision import Decision
from .._models.model import full_name
from .._models.stacked import StackedModel

_NO_TABLE = Schema(None, ["number"], [[]])


@dataclass(frozen=True, eq=False)
class WrappedModel(TableModel):
    """Its columns are those that the wrapper is given, and not those that reach our model."""

    wrapper: Any
    decides: bool = True  # itself, and not by `decision`, which then only tells what it does

    @property
    def reads_table(self) -> bool:
        """A pipeline can take anything, such as a list of documents."""
        return self.schema is not _NO_TABLE

    def encode(self, X: Any) -> Any:
        if not self.reads_table:
            return np.zeros((X.shape[0] if hasattr(X, "shape") else len(X), 1))
        with warnings.catch_warnings(action="ignore"):  # of categories that it may well know
            return self.schema.encode(X, self.name)

    def raw_predict(self, X: Any) -> np.ndarray:
        return np.asarray(self.wrapper.predict(X))

    def raw_proba(self, X: Any) -> Any:
        return self.wrapper.predict_proba(X)

    def class_numbers(self, X: Any) -> list[np.ndarray]:
        """What the wrapper predicts, for each output."""
        outputs = zip(self.targets.classes, np.atleast_2d(self.raw_predict(X).T), strict=True)
        return [positions_in(classes.tolist(), own.tolist()) for classes, own in outputs]

    def with_threshold(self, threshold: float | None, positive: Any = None) -> Self:
        model = super().with_threshold(threshold, positive)
        return model.updated(decides=self.decides and threshold is None)

    def sizes(self) -> dict[str, int]:
        return {}


class Wrapped(Estimator[WrappedModel]):
    _model_class = WrappedModel


def table_estimator(estimator: Any, y: Any, tables: Sequence[Any] = ()) -> Any:
    """One of Fernwood's, or a `Wrapped` that stands in. It describes the columns of `tables`."""
    if not isinstance(estimator, Estimator) and _holds_ours(estimator):
        check_is_fitted(estimator)
        while not isinstance(estimator, Estimator):
            if hasattr(estimator, "best_estimator_") or _only_passes_on(estimator):
                estimator = _inner(estimator)
            else:
                change_model(wrapped := Wrapped(), _model_around(estimator, y, tables))
                return wrapped
    model_of(estimator, TableModel)  # which refuses all others
    return estimator


def unwrapped(estimator: Any) -> tuple[Any, Callable[[Any], Any]]:
    """The classifier of images or sequences in pipelines and searches, and what they do to its X.

    Any other estimator comes back as it is.
    """
    inner, steps = estimator, []
    while isinstance(inner, Pipeline | FrozenEstimator) or hasattr(inner, "best_estimator_"):
        if isinstance(inner, Pipeline) and len(inner) > 1:
            steps.append(inner[:-1])
        inner = _inner(inner)
    if not (_is_fitted(inner) and isinstance(model_of(inner), StackedModel)):
        return estimator, lambda X: X
    return inner, lambda X: functools.reduce(lambda given, step: step.transform(given), steps, X)


def _holds_ours(estimator: Any) -> bool:
    parts = list(_chain(estimator))
    for one in parts[:]:
        if hasattr(one, "get_params") and not isinstance(one, type):
            parts += one.get_params().values()
    return any(isinstance(one, Estimator) for one in parts)


def _is_fitted(estimator: Any) -> bool:
    return isinstance(estimator, Estimator) and estimator.__sklearn_is_fitted__()


def _only_passes_on(estimator: Any) -> bool:
    if isinstance(estimator, Pipeline):
        return len(estimator) == 1
    return isinstance(estimator, FrozenEstimator)


def _inner(estimator: Any) -> Any:
    """The estimator that it predicts with, or the first of them; None if there is none."""
    if isinstance(estimator, Pipeline):
        return estimator[-1]
    own = getattr(estimator, "__dict__", {})  # a wrapper may pass `getattr` on
    for name in ("best_estimator_", "calibrated_classifiers_", "estimator_", "regressor_"):
        if name in own:
            return own[name][0] if isinstance(own[name], list) else own[name]
    return own.get("estimator")


def _chain(estimator: Any) -> Iterator[Any]:
    """From the outside in, as far as one of ours."""
    while estimator is not None:
        yield estimator
        estimator = None if isinstance(estimator, Estimator) else _inner(estimator)


def _model_around(wrapper: Any, y: Any, tables: Sequence[Any]) -> WrappedModel:
    has_classes = is_classifier(wrapper)
    if not (hasattr(wrapper, "predict_proba") if has_classes else is_regressor(wrapper)):
        raise TypeError(f"{full_name(wrapper)} is no regressor, and gives no probabilities.")
    classes = wrapper.classes_ if has_classes else []
    classes = classes if isinstance(classes, list) else [np.asarray(classes)]
    n_outputs = len(classes) or target_matrix(y, len(y), False).shape[1]
    *_, last = _chain(wrapper)
    is_of_tables = _is_fitted(last) and model_of(last).kind == "table"
    ours = model_of(last, TableModel) if is_of_tables else None
    known = (ours and all(ours.targets.names) and ours.targets.names, target_names(y))
    names: Any = next((one for one in known if one and len(one) == n_outputs), [None] * n_outputs)
    decision = _decision_of(wrapper, classes[0], ours) if len(classes) == 1 else Decision()
    model = WrappedModel(
        _NO_TABLE, Targets(names, classes), wrapper, name=type(wrapper).__name__, decision=decision
    )
    if tables and not is_sparse(tables[0]):
        with contextlib.suppress(ValueError, TypeError), warnings.catch_warnings(action="ignore"):
            described = model.updated(schema=Schema.learn(tables[0], None)[0])
            for table in tables[1:]:
                described.encode(table)
            return described
    return model


def _decision_of(wrapper: Any, classes: np.ndarray, ours: TableModel | None) -> Decision:
    """The positive class, and any threshold on the wrapper's own probabilities."""
    for one in _chain(wrapper):
        if isinstance(one, FixedThresholdClassifier | TunedThresholdClassifierCV):
            # A tuned threshold's class is its scorer's, which scikit-learn does not make public.
            of_scorer = getattr(getattr(one, "scoring", None), "_kwargs", {}).get("pos_label")
            label = getattr(one, "pos_label", of_scorer)
            positive = 1 if label is None else class_number(classes, label)
            if one.response_method == "decision_function":
                return Decision(positive)
            threshold = getattr(one, "best_threshold_", getattr(one, "threshold", "auto"))
            return Decision(positive, threshold=0.5 if threshold == "auto" else float(threshold))
        if ours and isinstance(one, Estimator):
            return Decision(ours.positive, threshold=ours.decision.threshold)
        if not (isinstance(one, Pipeline | FrozenEstimator) or hasattr(one, "best_estimator_")):
            break  # it makes probabilities of its own
    is_alike = ours is not None and ours.targets.width == len(classes) and ours.targets.classes
    return Decision(ours.positive if ours and is_alike else None)
