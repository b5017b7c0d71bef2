"""Rows with known targets, and how a model does on them: in a test, out of bag or in training."""

from dataclasses import dataclass
from typing import Any, Literal, Self, cast

import numpy as np
from scipy.sparse import issparse
from sklearn.metrics import r2_score

from .._data.frames import are_records, record_columns, with_columns
from .._engine.arrays import power_of_two_near
from .._estimator import model_of
from .._io.columns import Table
from .._models.base import TableModel
from .._models.decision import Decision
from .._models.fingerprint import row_hashes
from .._models.held_out import HeldOut
from .._models.out_of_bag import out_of_bag_votes
from .._text import Report
from .._warnings import warn
from .class_scores import PREDICTED, class_outcomes, score_classes
from .table_scores import (
    ignoring_unseen_categories,
    outcomes_of,
    outcomes_on,
    score_outputs,
    take_rows,
    true_targets,
)
from .wrappers import WrappedModel

Source = Literal["test", "out-of-bag", "held-out", "cross-validated", "training"]

_MOST_TRAINING_ROWS, _MOST_TRAINING_VOTES = 50_000, 20_000_000


@dataclass(frozen=True)
class LabelledRows:
    table: Any  # as the model takes it
    matrix: Any  # the same as numbers; it can be sparse
    y_true: np.ndarray  # (outputs, rows)

    @classmethod
    def of(cls, estimator: Any, X: Any, y: Any) -> Self:
        model = model_of(estimator, TableModel)
        if are_records(X) and not isinstance(model, WrappedModel):  # to shuffle and take from
            labels, kinds = model.schema.labels, enumerate(model.schema.kinds)
            categorical = frozenset(index for index, kind in kinds if kind == "category")
            X = Table(dict(zip(labels, record_columns(X, labels, categorical), strict=True)))
        matrix = model.encode(X)
        X = X.tocsr() if issparse(X) else X  # not every sparse format can give some of its rows
        X = with_columns(X, model.schema.names)  # columns are later shuffled by position
        return cls(X, matrix, true_targets(model.targets, y, matrix.shape[0]))

    def __len__(self) -> int:
        return self.y_true.shape[1]

    def take(self, rows: np.ndarray) -> "LabelledRows":
        if len(rows) == len(self):
            return self
        return LabelledRows(take_rows(self.table, rows), self.matrix[rows], self.y_true[:, rows])

    def n_also_in(self, others: "LabelledRows") -> int:
        """How many of these rows equal one of the others in every column."""
        return int(np.isin(row_hashes(self.matrix), row_hashes(others.matrix)).sum())


@dataclass(frozen=True)
class ScoredRows:
    """The `outcomes_of` the `chosen` of `rows`, and their scores, in lists by output."""

    source: Source
    rows: LabelledRows
    chosen: np.ndarray
    predicted: list[np.ndarray]
    scores: list[Report]

    @classmethod
    def of(cls, estimator: Any, source: Literal["test", "training"], rows: LabelledRows) -> Self:
        model = model_of(estimator, TableModel)
        most = min(_MOST_TRAINING_ROWS, _MOST_TRAINING_VOTES // model.targets.width)
        chosen = sample_rows(len(rows), len(rows) if source == "test" else most)
        sample = rows.take(chosen)
        with ignoring_unseen_categories():
            y_true, predicted = outcomes_on(estimator, sample.table, sample.y_true.T)
        return cls(source, rows, chosen, predicted, score_outputs(model, y_true, predicted))

    @classmethod
    def held_out(cls, estimator: Any) -> Self | None:
        """The rows that a classifier kept. None is scored by a choice in which it had a say."""
        model = model_of(estimator, TableModel)
        if not isinstance(kept := model.held_out, HeldOut):  # a file keeps only counts
            return None
        try:
            shares, classes = kept.cross_fitted(model.decision, model.has_logits)
        except ValueError:  # too few rows to make the choices without some of them
            return None
        y_true, outcomes = model.classes_[kept.labels], class_outcomes(shares, classes, kept.labels)
        threshold, is_given = model.decision.threshold, model.decision.goal is None
        scores = score_classes(
            y_true, outcomes, model.classes_, model.positive, threshold, is_given
        )
        rows = LabelledRows(None, None, y_true[None])
        return cls(cast(Source, kept.source), rows, np.arange(len(rows)), [outcomes], [scores])

    @classmethod
    def out_of_bag(cls, estimator: Any, rows: LabelledRows) -> Self | None:
        """From the votes that `fit` kept, provided that they belong to these rows.

        They know nothing of a calibration or a threshold.
        """
        model = model_of(estimator, TableModel)
        model, targets = model.updated(decision=Decision(model.positive)), model.targets
        if (votes := out_of_bag_votes(vars(estimator), targets)) is None:
            return None
        n_rows, blocks = votes
        if n_rows != len(rows):
            raise ValueError(
                f"The model was fitted on {n_rows:,} rows, but X has {len(rows):,}; give the "
                "training rows as X and y, and others as test=(X_test, y_test)."
            )
        by_output = map(targets.by_output if targets.classes else lambda one: list(one.T), blocks)
        predicted = outcomes_of(targets, rows.y_true, by_output, model.decision)
        chosen = np.flatnonzero(~np.isnan(np.column_stack(predicted)).any(axis=1))
        if len(chosen) < 2:
            return None
        y_true, predicted = rows.y_true[:, chosen], [own[chosen] for own in predicted]
        if not np.isclose(_score_as_in_fit(estimator, y_true.T, predicted), estimator.oob_score_):
            warn(
                "The report has no out-of-bag figures, as y does not give the model's oob_score_; "
                "give the training rows in their order, and fit without rows of zero weight."
            )
            return None
        return cls("out-of-bag", rows, chosen, predicted, score_outputs(model, y_true, predicted))


def sample_rows(n_rows: int, most: int) -> np.ndarray:
    """The same random rows every time, in order."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))


def _score_as_in_fit(estimator: Any, y_true: np.ndarray, outcomes: list[np.ndarray]) -> float:
    targets = model_of(estimator, TableModel).targets
    predicted = np.stack([own[:, PREDICTED] if targets.classes else own for own in outcomes], 1)
    if targets.classes:
        predicted = targets.labels(predicted.astype(int)).reshape(y_true.shape)
    if callable(estimator.oob_score):
        is_flat = y_true.shape[1] == 1
        return estimator.oob_score(*(one[:, 0] if is_flat else one for one in (y_true, predicted)))
    if targets.classes:
        return (y_true == predicted).all(axis=1).mean()
    unit = power_of_two_near(np.abs(y_true).max())
    return r2_score(y_true / unit, predicted / unit)
