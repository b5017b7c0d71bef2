"""Random ferns for tables."""

from collections.abc import Callable
from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.utils import check_random_state

from .._data.targets import Targets, row_weights, target_matrix
from .._data.training_set import TrainingSet
from .._engine.arrays import require
from .._engine.ferns.calibration import Calibration, capped, unit_of
from .._engine.ferns.column_tests import draw_tests
from .._engine.ferns.counts import NO_COUNTS
from .._models.ferns import MOST_PLACES, MOST_TESTS, FittedFerns
from .._parameters import Rule, check_parameter, estimator, instance, number, one_of, whole
from .._runtime.threads import thread_count
from .._warnings import warn
from ._sklearn.bases import ClassifierMixin
from ._sklearn.callbacks import watched
from .base import TableEstimator


@estimator
class RandomFernsClassifier(ClassifierMixin, TableEstimator[FittedFerns]):
    """Semi-naive Bayes over ferns of random yes-or-no tests (Özuysal, Calonder, Lepetit and Fua).

    A fern's tests put a row in one of `2 ** n_tests` cells. Training counts classes in cells.
    The ferns' likelihoods are multiplied, and tempered by leave-one-out on the training rows.

    n_estimators, n_tests : the number of ferns, and of tests in each.
    prior : the Dirichlet prior, a count that every class starts with in every cell.
    class_prior : "empirical", "uniform", or a weight for each class.
    memory_limit : bytes. A model that would need more is refused before anything is allocated.

    >>> ferns = RandomFernsClassifier().partial_fit([[0], [1]], ["a", "b"], classes=list("abc"))
    >>> ferns.partial_fit([[1]] * 9, ["c"] * 9).predict([[0], [1]]).tolist()
    ['a', 'c']
    """

    n_estimators: int = field(default=200, kw_only=False)
    n_tests: int = 12
    prior: float = 0.1
    class_prior: Any = "empirical"
    memory_limit: float = 2e9

    _model_class = FittedFerns
    _rules: ClassVar[dict[str, Rule]] = {
        "n_tests": whole(1, MOST_TESTS),
        "prior": number(1e-12, 1e12),
        "class_prior": one_of(["empirical", "uniform"])
        | instance(list | tuple | np.ndarray, "a weight for each class"),
    }

    @watched
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Draw the tests from `X` (rows, columns), and count the classes of `y` (rows,)."""
        return self._start(self._training_set(X, y, sample_weight))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add the counts of more rows.

        The first call draws the tests and fixes the levels and the calibration, so give it a varied
        batch; it also needs all `classes`, unless its `y` has them all.
        """
        if not self.__sklearn_is_fitted__():
            data = self._training_set(X, y, sample_weight)
            rows = data.X[data.kept]
            if np.array_equal(rows[1:], rows[:-1], equal_nan=True):
                warn(
                    "The tests are drawn from the first batch, and no two of its rows differ, so "
                    "later ones cannot be told apart; start with a larger, varied batch."
                )
            if classes is not None:
                outputs = Targets(data.targets.names, [np.unique(classes)])
                labels = _numbers_of(data.targets.classes[0], outputs)[data.y]
                data = data._replace(targets=outputs, y=labels)
            return self._start(data)
        fitted = self._model
        if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(
                f"classes must stay {np.ravel(self.classes_).tolist()}, as in the first call."
            )
        matrix = fitted.encode(X)
        y = target_matrix(y, len(matrix), True)
        self._input_spec().check_outputs(y.shape[1])
        labels = _numbers_of(y[:, 0], fitted.targets)
        self._check_memory(fitted.targets.width, len(matrix), fitted)
        weights = row_weights(sample_weight, len(matrix))
        return self._adopt(fitted.with_rows(matrix, labels, weights, self.n_jobs, self.verbose), {})

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        places = self._posterior(X, lambda logs: np.exp(logs).argmax(axis=1))
        return self.classes_[places]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Shape (rows, classes)."""
        return self._posterior(X, np.exp)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The natural logarithm of `predict_proba`, without its underflow."""
        return self._posterior(X, np.asarray)

    def _start(self, data: TrainingSet) -> Self:
        self._check_memory(data.targets.width, len(data.X))
        labels = data.y[:, 0]
        fitted = self._draw(data).with_rows(data.X, labels, data.weights, self.n_jobs, self.verbose)
        return self._finish(self._calibrated(fitted, data))

    def _calibrated(self, fitted: FittedFerns, data: TrainingSet) -> FittedFerns:
        rows = data.kept_rows, data.y[data.kept, 0], data.weights[data.kept]
        return fitted.calibrated(*rows, self.prior, self.n_jobs)

    def _draw(self, data: TrainingSet) -> FittedFerns:
        """Ferns whose tests suit `data`, and that have counted nothing yet."""
        shape = (self.n_estimators, self.n_tests)
        random, table = check_random_state(self.random_state), data.ranked(self.n_jobs)
        weights = capped(data.weights[data.kept], data.y[data.kept, 0])
        tests = draw_tests(table, weights, data.schema.n_categories, shape, random)
        counts, class_weights = [NO_COUNTS] * self.n_estimators, np.zeros(data.targets.width)
        calibration = Calibration(unit_of(weights))
        return FittedFerns(data.schema, data.targets, tests, counts, class_weights, calibration)

    def _finish(self, fitted: FittedFerns) -> Self:
        self._log_class_prior(fitted)
        fitted.tables(self.prior, self.n_jobs)  # so that the first prediction is quick too
        return self._adopt(fitted, {})

    def _check_loaded(self) -> None:
        (n_leaves, n_classes), n_ferns = self._model.shape, len(self._model.counts)
        limit = max(self.memory_limit, RandomFernsClassifier.memory_limit)
        require(n_ferns * n_leaves * n_classes <= limit, "its tables pass its memory_limit")

    def _posterior(self, X: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        fitted = self._model
        for name in ("prior", "class_prior"):  # they can be changed without fitting again
            check_parameter(self, name)
        log_prior, power = self._log_class_prior(fitted), fitted.calibration.likelihood_power
        return fitted.log_likelihoods(
            fitted.encode(X),
            self.prior,
            self.n_jobs,
            lambda logs: finish(log_softmax(power * logs + log_prior, axis=1)),
        )

    def _log_class_prior(self, fitted: FittedFerns) -> np.ndarray:
        """Calibrated, and up to a constant. A class without rows is never predicted."""
        has_rows = fitted.class_weights > 0
        if isinstance(self.class_prior, str):
            weights = fitted.class_weights if self.class_prior == "empirical" else has_rows * 1.0
        else:
            weights = np.asarray(self.class_prior, np.float64)
            is_usable = weights.shape == has_rows.shape and np.isfinite(weights).all()
            if not (is_usable and weights.min() >= 0 and weights[has_rows].any()):
                raise ValueError(f"class_prior needs {len(has_rows)} weights, one for each class.")
        log_shares = np.log(np.where(has_rows, fitted.class_weights, 1))
        with np.errstate(divide="ignore"):
            return np.log(weights * has_rows) + (fitted.calibration.share_power - 1) * log_shares

    def _check_memory(self, n_classes: int, n_rows: int, before: FittedFerns | None = None) -> None:
        shape = before.tests.column.shape if before else (self.n_estimators, self.n_tests)
        n_ferns, places = int(shape[0]), n_classes << int(shape[1])
        n_counts = n_rows + (max(len(one.places) for one in before.counts) if before else 0)
        table, counts, while_counting = places, 12 * min(places, n_counts), 8 * places
        needed = n_ferns * (table + counts) + thread_count(self.n_jobs) * while_counting
        if needed > self.memory_limit or places > MOST_PLACES:
            raise ValueError(
                f"{n_ferns:,} ferns of {shape[1]} tests over {n_classes:,} classes need about "
                f"{needed / 1e6:,.0f} MB, and the limit is {self.memory_limit / 1e6:,.0f} MB; "
                "lower n_tests or n_estimators, or raise memory_limit."
            )


def _numbers_of(labels: np.ndarray, outputs: Targets) -> np.ndarray:
    number_of = {label: number for number, label in enumerate(outputs.classes[0].tolist())}
    try:
        return np.array([number_of[label] for label in labels.tolist()])
    except KeyError as error:
        raise ValueError(
            f"y has the label {error.args[0]!r}, which is not among the classes; "
            "give them all to the first call of partial_fit."
        ) from None
