"""An ensemble's score as its members are added one after another."""

import warnings
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from .._data.targets import Targets
from .._engine.arrays import power_of_two_near
from .._estimator import model_of
from .._models.base import TableModel
from .scored_rows import ScoredRows, sample_rows
from .table_scores import ignore_unseen_categories

_MOST_POINTS = 60
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 20_000, 200, 4_000_000


class Curve(NamedTuple):
    counts: list[int]
    scores: list[float]  # accuracy or R², averaged over the outputs
    n_rows: int


def learning_curve(estimator: Any, scored: ScoredRows) -> Curve | None:
    """On a sample of the rows. None if they have no R²."""
    model = model_of(estimator, TableModel)
    width = max(model.targets.width, len(model.schema.kinds), model.n_stages)
    most_rows = np.clip(_MOST_CELLS // width, _FEWEST_ROWS, _MOST_ROWS)
    chosen = scored.chosen[sample_rows(len(scored.chosen), most_rows)]
    rows, counts = scored.rows.take(chosen), _counts(model.n_stages)
    with warnings.catch_warnings():
        ignore_unseen_categories()
        if scored.source == "out-of-bag":
            stages = model.staged_out_of_bag(rows.table, chosen, counts)
        else:
            stages = zip(model.staged_predict(rows.table, counts), repeat(np.arange(len(rows))))
        scores = [_score(model.targets, rows.y_true.T, *stage) for stage in stages]
    return None if np.isnan(scores).all() else Curve(counts, scores, len(rows))


def _counts(n_members: int) -> list[int]:
    """Closer together at the start, where the score changes most."""
    if n_members <= _MOST_POINTS:
        return list(range(1, n_members + 1))
    steps = np.linspace(1, np.sqrt(n_members), _MOST_POINTS) ** 2
    return np.unique(steps.round()).astype(int).tolist()


def _score(targets: Targets, y_true: np.ndarray, predicted: np.ndarray, rows: np.ndarray) -> float:
    """Accuracy or R² of some rows of the (rows, outputs) `y_true`."""
    y_true, predicted = y_true[rows], predicted.reshape(y_true.shape)[rows]
    if len(y_true) == 0:
        return np.nan
    if targets.classes:
        return float(np.mean(y_true == predicted))
    units = [power_of_two_near(size) for size in np.abs(y_true).max(axis=0)]
    y_true, predicted = y_true / units, predicted / units
    if not np.ptp(y_true, axis=0).all():
        return np.nan
    return float(1 - np.mean(np.square(predicted - y_true).mean(axis=0) / y_true.var(axis=0)))
