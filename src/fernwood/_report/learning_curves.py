"""An ensemble's score as its members are added one after another."""

from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from .._data.targets import Targets
from .._engine.arrays import power_of_two_near
from .._estimator import model_of
from .._io.columns import positions_in
from .._models.base import TableModel
from .class_scores import brier_scores, class_outcomes
from .scored_rows import ScoredRows, sample_rows
from .table_scores import ignoring_unseen_categories

_MOST_POINTS = 60
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 20_000, 200, 4_000_000


class Curve(NamedTuple):
    counts: list[int]
    scores: list[float]  # the Brier score or R², averaged over the outputs
    n_rows: int


def learning_curve(estimator: Any, scored: ScoredRows) -> Curve | None:
    """On a sample of the rows. None if they have no R²."""
    model = model_of(estimator, TableModel)
    width = max(model.targets.width, len(model.schema.kinds), model.n_stages)
    most_rows = np.clip(_MOST_CELLS // width, _FEWEST_ROWS, _MOST_ROWS)
    chosen = scored.chosen[sample_rows(len(scored.chosen), most_rows)]
    rows, counts = scored.rows.take(chosen), _counts(model.n_stages)
    with ignoring_unseen_categories():
        if scored.source == "out-of-bag":
            stages = model.staged_out_of_bag(rows.table, chosen, counts)
        else:
            stages = zip(model.staged_estimates(rows.table, counts), repeat(np.arange(len(rows))))
        truth = (
            _class_numbers(model.targets, rows.y_true) if model.targets.classes else rows.y_true.T
        )
        scores = [_score(model.targets, truth, *stage) for stage in stages]
    return None if np.isnan(scores).all() else Curve(counts, scores, len(rows))


def _counts(n_members: int) -> list[int]:
    """Closer together at the start, where the score changes most."""
    if n_members <= _MOST_POINTS:
        return list(range(1, n_members + 1))
    steps = np.linspace(1, np.sqrt(n_members), _MOST_POINTS) ** 2
    return np.unique(steps.round()).astype(int).tolist()


def _class_numbers(targets: Targets, y_true: np.ndarray) -> np.ndarray:
    outputs = zip(targets.classes, y_true, strict=True)
    return np.column_stack([positions_in(own.tolist(), labels.tolist()) for own, labels in outputs])


def _score(targets: Targets, y_true: np.ndarray, predicted: np.ndarray, rows: np.ndarray) -> float:
    """The Brier score or R² of some rows of the (rows, outputs) `y_true`."""
    y_true, predicted = y_true[rows], predicted.reshape(len(y_true), -1)[rows]
    if len(y_true) == 0:
        return np.nan
    if targets.classes:
        outputs = zip(targets.by_output(predicted), y_true.T, strict=True)
        return float(
            np.mean([brier_scores(class_outcomes(own, true, true)) for own, true in outputs])
        )
    units = [power_of_two_near(size) for size in np.abs(y_true).max(axis=0)]
    y_true, predicted = y_true / units, predicted / units
    if not np.ptp(y_true, axis=0).all():
        return np.nan
    return float(1 - np.mean(np.square(predicted - y_true).mean(axis=0) / y_true.var(axis=0)))
