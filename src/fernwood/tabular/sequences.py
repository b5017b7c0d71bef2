"""Classifying signals."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import column_or_1d

from .._data.sequences import read_sequences
from .._docstrings import STACKED
from .._engine.sequences.features import SHARES, SequenceFeatures
from .._engine.stacking.copies import Repeats, digests_of, distinct_rows
from .._engine.stacking.stack import Stack
from .._engine.stacking.tuning import tuned
from .._estimator import Estimator
from .._models.sequences import SequenceModel
from .._models.stacked import STACK_RULES, Labels
from .._parameters import Rule, check_parameter, check_parameters, estimator
from .._runtime.blas import serial_blas
from .._runtime.progress import progress
from .._runtime.rng import seed_of
from .._runtime.threads import thread_count
from .._warnings import warn
from ._sklearn.bases import BaseEstimator, ClassifierMixin

_CASES = """
Parameters
----------
X : array-like or list
    Of shape (n_cases, length) or (n_cases, n_channels, length); or a list of cases of any lengths,
    each (length,), (n_channels, length), or a data frame with a column for each channel. NaN is a
    gap, and at the end of a case it is padding.
"""


@estimator(STACKED + _CASES)
class SequenceClassifier(ClassifierMixin, Estimator[SequenceModel], BaseEstimator):
    """Say what a signal is doing: one of one or several channels, of any length, with gaps.

    Extra trees read quantiles over intervals, and a kernel ridge regression reads convolutions
    that find a pattern wherever it is. Held-out cases decide what each counts.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_channels, n_features_in_)
        Each channel's and step's share of the trees' fall in impurity.
    n_channels_ : int
        The number of channels.
    n_features_in_ : int
        The usual length of the training cases.

    References
    ----------
    .. [1] A. Dempster, D. Schmidt and G. Webb, "QUANT: a minimalist interval method for time series
       classification", 2024.
    .. [2] A. Dempster, D. Schmidt and G. Webb, "MiniRocket: a very fast (almost) deterministic
       transform for time series classification", 2021.

    Examples
    --------
    >>> import numpy as np
    >>> import fernwood as fw
    >>> signals = [np.sin(np.arange(n) * (0.2 if n % 2 else 0.7)) for n in range(80, 120)]
    >>> model = fw.SequenceClassifier(random_state=0).fit(signals, ["run", "walk"] * 20)
    >>> model.predict([np.cos(np.arange(150) * 0.2)]).tolist()
    ['walk']
    """

    n_estimators: int = 64
    class_weight: dict[Any, float] | str | None = None
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None
    verbose: int = 0

    _model_class = SequenceModel
    _rules: ClassVar[dict[str, Rule]] = STACK_RULES

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the classes of some sequences.

        Parameters
        ----------
        y : array-like of shape (n_cases,)
            The class of each case.

        Returns
        -------
        self
            The fitted classifier.
        """
        check_parameters(self)
        (sequences, names, _), n_threads = read_sequences(X), self._n_threads()
        n_cases = len(sequences.lengths)
        rows, classes, labels, weights, factors = Labels.of(
            y, n_cases, sample_weight, self.class_weight
        )
        if len(rows) < n_cases:
            sequences = sequences.joined(list(map(sequences.case, rows)))
        if isinstance(y, np.ndarray):
            column_or_1d(y, warn=True)
        if not names and len(sequences.values) > 4 * sequences.lengths.max():
            warn(
                f"X has {len(sequences.values):,} channels of {sequences.lengths.max():,} steps. "
                "If it is the other way round, swap its last two axes."
            )
        random = np.random.default_rng(seed_of(self.random_state))
        with serial_blas(), progress("Learning", 3, self.verbose) as advance:
            features = SequenceFeatures.fit(sequences, random)
            codes, edges, table = features.of_all(sequences, n_threads)
            digests = digests_of(codes, table)
            repeats = Repeats.of(digests, labels, weights, factors)
            rows = distinct_rows(digests, labels, weights, random)
            codes, table, labels = codes[rows], table[rows], labels[rows]
            advance()
            settings = tuned(codes, labels, edges, SHARES, n_threads)
            advance()
            arguments = settings, self.n_estimators, factors, random, n_threads
            stack = Stack.fit(codes[:, None], table, labels, weights[rows], *arguments)
            advance()
        return self._adopt(SequenceModel(classes, stack, repeats, features, names))

    def predict(self, X: Any) -> np.ndarray:
        """Predict each case's likeliest class.

        Returns
        -------
        ndarray of shape (n_cases,)
            The labels.
        """
        return self._model.classes[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give each class's probability, calibrated on held-out cases.

        Returns
        -------
        ndarray of shape (n_cases, n_classes)
            In the order of `classes_`.
        """
        model = self._model
        return model.predict_proba(model.read(X), self._n_threads())

    @property
    def feature_importances_(self) -> np.ndarray:
        return self._model.importances()

    @property
    def classes_(self) -> np.ndarray:
        return self._model.classes

    @property
    def held_out_score_(self) -> float | None:
        return self._model.stack.held_out_score

    @property
    def n_channels_(self) -> int:
        return len(self._model.features.centres)

    @property
    def n_features_in_(self) -> int:
        return self._model.features.length

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _n_threads(self) -> int:
        check_parameter(self, "n_jobs")
        return thread_count(self.n_jobs)
