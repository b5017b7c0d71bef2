"""Random ferns for tables."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state

from .._data.targets import Targets, row_weights, target_matrix
from .._data.training_set import TrainingSet
from .._docstrings import CLASSIFIER
from .._engine.ferns.calibration import Calibration, capped, unit_of
from .._engine.ferns.column_tests import draw_tests
from .._engine.ferns.counts import NO_COUNTS
from .._engine.ranks import Encoding
from .._io.columns import positions_in
from .._models.ferns import MEMORY_LIMIT, MOST_PLACES, MOST_TESTS, PRIOR_RULES, FernsModel
from .._parameters import Rule, estimator, whole
from .._runtime.threads import thread_count
from .._warnings import warn
from ._decisions import TableClassifierMixin
from ._sklearn.callbacks import watched
from .base import TableEstimator, input_spec_of

# Counts the rows in ferns that have counted nothing yet.
Count = Callable[[FernsModel, TrainingSet], FernsModel]


@dataclass(frozen=True)
class FernsPlan:
    """The parameters that drawing ferns needs, so that it can be done on any machine."""

    n_estimators: int
    n_tests: int
    prior: float
    memory_limit: float
    random_state: Any
    n_jobs: int | None

    def draw(self, data: TrainingSet) -> FernsModel:
        """Ferns whose tests suit `data`, and that have counted nothing yet."""
        shape = (self.n_estimators, self.n_tests)
        random, table = check_random_state(self.random_state), data.ranked(self.n_jobs, Encoding())
        weights = capped(data.weights[data.kept], data.y[data.kept, 0])
        tests = draw_tests(table, weights, data.schema.n_categories, shape, random)
        counts, class_weights = [NO_COUNTS] * self.n_estimators, np.zeros(data.targets.width)
        parts = tests, counts, class_weights, Calibration(unit_of(weights))
        return FernsModel(data.schema, data.targets, *parts, prior=self.prior, n_jobs=self.n_jobs)

    def check_memory(self, n_classes: int, n_rows: int, before: FernsModel | None = None) -> None:
        """Refuse to count so many rows, afresh or on top of `before`, if that passes the limit."""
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


@estimator(CLASSIFIER)
class RandomFernsClassifier(TableClassifierMixin, TableEstimator[FernsModel]):
    """Semi-naive Bayes over ferns of random yes-or-no tests (Özuysal, Calonder, Lepetit and Fua).

    A fern's tests put a row in one of `2 ** n_tests` leaves, and training counts the classes in
    each. The ferns' likelihoods are multiplied, and tempered by leave-one-out on the training rows.

    Parameters
    ----------
    n_estimators : int
        The number of ferns.
    n_tests : int
        The number of tests in a fern, up to 24.
    prior : float
        The Dirichlet prior: the count that every class starts with in every leaf. It can be changed
        without a new fit.
    class_prior : {"empirical", "uniform"} or array-like of shape (n_classes,)
        The classes' shares of the training weight, equal shares, or a weight for each class. It can
        be changed without a new fit.
    memory_limit : float
        Bytes. A model that would need more is refused before anything is allocated.

    Examples
    --------
    >>> ferns = RandomFernsClassifier().partial_fit([[0], [1]], ["a", "b"], classes=list("abc"))
    >>> ferns.partial_fit([[1]] * 9, ["c"] * 9).predict([[0], [1]]).tolist()
    ['a', 'c']
    """

    n_estimators: int = field(default=200, kw_only=False)
    n_tests: int = 12
    prior: float = 0.1
    class_prior: Any = "empirical"
    memory_limit: float = MEMORY_LIMIT

    _model_class = FernsModel
    _rules: ClassVar[dict[str, Rule]] = {"n_tests": whole(1, MOST_TESTS)} | PRIOR_RULES

    @watched
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Draw the tests from the values in `X`, and count the classes in their leaves.

        Returns
        -------
        self
            The fitted classifier.
        """
        return self._fit(self._training_set(X, y, sample_weight))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add the counts of more rows.

        The first call draws the tests and fixes the categories and the calibration, so give it a
        varied batch.

        Parameters
        ----------
        classes : array-like of shape (n_classes,) or None
            All class labels. The first call needs them, unless its `y` has them all.

        Returns
        -------
        self
            The classifier.
        """
        if not self.__sklearn_is_fitted__():
            return self._fit(self._first_batch(X, y, classes, sample_weight))
        model = self._model
        if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(
                f"classes must stay {np.ravel(self.classes_).tolist()}, as in the first call."
            )
        matrix = model.encode(X)
        y = target_matrix(y, len(matrix), True)
        input_spec_of(self).check_outputs(y.shape[1])
        labels = _numbers_of(y[:, 0], model.targets)
        self._plan().check_memory(model.targets.width, len(matrix), model)
        weights = row_weights(sample_weight, len(matrix))
        return self._adopt(model.with_rows(matrix, labels, weights, self.verbose))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict class probabilities.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._model.predict_proba(X)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Predict the natural logarithm of `predict_proba`, without its underflow.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._model.predict_log_proba(X)

    def _first_batch(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> TrainingSet:
        data = self._training_set(X, y, sample_weight)
        rows = data.X[data.kept]
        if np.array_equal(rows[1:], rows[:-1], equal_nan=True):
            warn(
                "The tests are drawn from the first batch, and no two of its rows differ, so "
                "later ones cannot be told apart; start with a larger, varied batch."
            )
        if classes is None:
            return data
        targets = Targets(data.targets.names, [np.unique(classes)])
        numbers = _numbers_of(data.targets.classes[0], targets)
        return data._replace(targets=targets, y=numbers[data.y])

    def _fit(self, data: TrainingSet, count: Count | None = None) -> Self:
        plan = self._plan()
        plan.check_memory(data.targets.width, len(data.X))
        blank = plan.draw(data)
        if count is None:
            counted = blank.with_rows(data.X, data.y[:, 0], data.weights, self.verbose)
        else:
            counted = count(blank, data)
        return self._finish(counted.calibrated(data).fitted_on(data))

    def _plan(self) -> FernsPlan:
        return FernsPlan(**{one.name: getattr(self, one.name) for one in fields(FernsPlan)})

    def _finish(self, model: FernsModel) -> Self:
        model = model.with_parameters(self.get_params())
        model.log_class_prior()  # which refuses a wrong class_prior
        model.tables()  # so that the first prediction is quick too
        return self._adopt(model)


def fit_ferns(
    ferns: RandomFernsClassifier, X: Any, y: Any, sample_weight: Any, count: Count
) -> None:
    """As `ferns.fit`, with the rows counted by another backend."""
    ferns._fit(ferns._training_set(X, y, sample_weight), count)


def fit_ferns_on_shards(
    ferns: RandomFernsClassifier, train: Callable[[FernsPlan, int], FernsModel]
) -> None:
    """For a table that no one machine holds. `train` also gets a seed, to choose a shard with."""
    (seed,) = ferns._seeds(1)
    ferns._finish(train(copy.deepcopy(ferns._plan()), seed))


def _numbers_of(labels: np.ndarray, targets: Targets) -> np.ndarray:
    numbers = positions_in(targets.classes[0].tolist(), labels.tolist())
    if unknown := labels[numbers < 0].tolist():
        raise ValueError(
            f"y has the label {unknown[0]!r}, which is not among the classes; "
            "give them all to the first call of partial_fit."
        )
    return numbers
