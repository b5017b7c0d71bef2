"""The methods with which every classifier of tables calibrates itself and sets a threshold."""

from collections.abc import Hashable, Iterator
from typing import Any, Self

import numpy as np

from .._data.targets import row_weights, target_matrix
from .._docstrings import ROWS, documented
from .._estimator import change_model, model_of
from .._io.columns import positions_in
from .._models.base import TableModel
from .._models.decision import Goal, parse_threshold
from .._models.fingerprint import Fingerprint
from .._models.held_out import HeldOut
from .._models.held_out_counts import HeldOutCounts
from ._sklearn.bases import ClassifierMixin

_UNSEEN_ROWS = """
Parameters
----------
X : array-like or data frame of shape (n_samples, n_features)
    Rows that the model was not fitted on. None takes those that the fit held out: gradient
    boosting's, or the out-of-bag rows of a model with `oob_score=True`.
y : array-like of shape (n_samples,)
    Their classes.
sample_weight : array-like of shape (n_samples,)
    How much each of them counts.
"""


@documented(_UNSEEN_ROWS)
class TableClassifierMixin(ClassifierMixin):
    """Both are a part of the fitted model: they are saved with it, and a new fit drops them."""

    def calibrate(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Self:
        """Make `predict_proba` match how often each class occurs.

        A threshold that has a goal is chosen again on the same rows. A new fit drops the
        calibration. `decision_function` and the staged methods stay as they were.

        Returns
        -------
        self
            The classifier.
        """
        model = model_of(self, TableModel)
        model.require_one_choice()
        rows = _held_out(model, X, y, sample_weight)
        change_model(self, model.updated(decision=rows.calibrate(model.decision, model.has_logits)))
        return self

    def set_threshold(
        self,
        threshold: float | str | None,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        positive: Any = None,
    ) -> Self:
        """Make `predict` give the positive class wherever its probability reaches a threshold.

        Other rows get the likeliest of the other classes. A new fit drops the threshold.

        Parameters
        ----------
        threshold : float, str or None
            A probability; or a goal, for which it is chosen. "f1" is the best F1, "recall=0.8" the
            highest threshold that finds that share of the positive rows, and "cost=5" the least
            cost if a miss costs as much as 5 false alarms. None predicts the likeliest class again.
        positive : label
            The class to look for. None keeps `positive_class_`.

        Returns
        -------
        self
            The classifier.
        """
        model = model_of(self, TableModel)
        wanted = None if threshold is None else parse_threshold(threshold)
        if isinstance(wanted, Goal):
            decision = model.with_threshold(0.5, positive).decision._replace(goal=wanted)
            model = model.updated(decision=_held_out(model, X, y, sample_weight).choose(decision))
        elif X is not None or y is not None:
            raise TypeError('Rows serve only to choose a threshold for a goal, such as "f1".')
        else:
            model = model.with_threshold(wanted, positive)
        change_model(self, model)
        return self

    @property
    def threshold_(self) -> float | None:
        """The least probability of `positive_class_` at which `predict` gives that class."""
        return model_of(self, TableModel).decision.threshold

    @property
    def positive_class_(self) -> Hashable:
        """The class that a threshold and the measures of ranking refer to."""
        return model_of(self, TableModel).positive_class


@documented(ROWS)
class BoostedClassifierMixin(TableClassifierMixin):
    """The prediction methods of a classifier that adds up scores, round by round."""

    def predict_proba(self: Any, X: Any) -> np.ndarray:
        """Give each class's probability.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._model.predict_proba(X)

    def predict_log_proba(self: Any, X: Any) -> np.ndarray:
        """Give the natural logarithm of `predict_proba`, without its underflow.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._model.predict_log_proba(X)

    def decision_function(self: Any, X: Any) -> np.ndarray:
        """Give the scores, which are the sums of the members' outputs times their steps.

        In gradient boosting they are log odds. `AdaBoostClassifier` scales them as scikit-learn
        does, to a weighted mean of votes.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes one score, positive for the second.
        """
        return self._model.decision_function(X)

    def staged_predict_proba(self: Any, X: Any) -> Iterator[np.ndarray]:
        """Give `predict_proba` after each round.

        Returns
        -------
        iterator of ndarray of shape (n_samples, n_classes)
            One for each round that was kept.
        """
        return self._model.staged_estimates(X, range(1, self._model.n_stages + 1))

    def staged_decision_function(self: Any, X: Any) -> Iterator[np.ndarray]:
        """Give `decision_function` after each round.

        Returns
        -------
        iterator of ndarray of shape (n_samples,) or (n_samples, n_classes)
            One for each round that was kept.
        """
        return self._model.staged_decisions(X)


def _held_out(model: TableModel, X: Any, y: Any, sample_weight: Any) -> HeldOut | HeldOutCounts:
    if X is None and y is None and sample_weight is None:
        if model.held_out is None:
            raise ValueError(
                f"This {model.name} held no rows out, or too few to save; give X and y of rows "
                "that it was not fitted on, or fit a forest or bagging with oob_score=True."
            )
        return model.held_out
    if X is None or y is None:
        raise TypeError("Give both X and y, or neither and no sample_weight.")
    matrix = model.encode(X)
    if model.training_rows and model.training_rows.matches(matrix):
        remedy = "give other rows" + (", or none to use those it held out" * bool(model.held_out))
        raise ValueError(f"The model was fitted on these rows, and is too sure of them; {remedy}.")
    values, weights = target_matrix(y, matrix.shape[0], True), row_weights(sample_weight, len(y))
    if values.shape[1] > 1:
        raise ValueError(f"y has {values.shape[1]} columns, but the model predicts 1.")
    labels = positions_in(model.classes_.tolist(), values[:, 0].tolist())
    if labels.min() < 0:
        odd = values[:, 0].tolist()[labels.argmin()]
        raise ValueError(f"y has the class {odd!r}, which the model does not know.")
    if not (rows := np.flatnonzero(weights)).size:
        raise ValueError("Every row has a weight of zero; at least one needs more.")
    probabilities, fingerprint = model.raw_proba(X)[rows], Fingerprint.of(matrix)
    return HeldOut("given", probabilities, labels[rows], weights[rows], None, fingerprint)
