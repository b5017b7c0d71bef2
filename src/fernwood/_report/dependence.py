"""Partial dependence: the mean prediction, were one column the same in all rows."""

from typing import Any, NamedTuple

import numpy as np

from .._estimator import model_of
from .._models.base import TableModel
from .importances import with_one_shuffled
from .scored_rows import LabelledRows, sample_rows
from .table_scores import ignoring_unseen_categories, predictions_of, take_rows

_MOST_NUMBERS, _MOST_CATEGORIES = 20, 10
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 500, 20, 100_000


class Dependence(NamedTuple):
    values: np.ndarray  # encoded: numbers ascending, or the commonest categories first
    means: np.ndarray  # (values, classes) or (values, 1), of the first target
    n_rows: int


def partial_dependence(estimator: Any, rows: LabelledRows, column: int) -> Dependence | None:
    """On a sample of the rows of a dense table. None if the column has fewer than two values."""
    model = model_of(estimator, TableModel)
    donors = _grid(rows.matrix[:, column], model.schema.kinds[column] == "category")
    if len(donors) < 2:
        return None
    most = np.clip(_MOST_CELLS // len(model.schema.kinds), _FEWEST_ROWS, _MOST_ROWS)
    sample = sample_rows(len(rows), most)
    # The values come from rows that have them, so they are as the user's table spells them.
    table = take_rows(rows.table, np.r_[donors, np.tile(sample, len(donors))])
    order = np.r_[: len(donors), np.arange(len(donors)).repeat(len(sample))]
    with ignoring_unseen_categories():
        table = with_one_shuffled(table, column, model.schema.labels[column], order)
        predicted = predictions_of(estimator, table)[0][len(donors) :]
    means = (predicted / len(sample)).reshape(len(donors), len(sample), -1).sum(axis=1)
    return Dependence(rows.matrix[donors, column].astype(np.float64), means, len(sample))


def _grid(column: np.ndarray, is_category: bool) -> np.ndarray:
    """A row for each of the commonest categories; or for numbers, at evenly spaced quantiles."""
    present = np.flatnonzero(~np.isnan(column))
    _, firsts, counts = np.unique(column[present], return_index=True, return_counts=True)
    if is_category:
        return present[firsts[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]]
    if len(counts) > _MOST_NUMBERS:
        shares = np.linspace(0.01, 0.99, _MOST_NUMBERS)
        places = np.unique(np.searchsorted(np.cumsum(counts), shares * len(present)))
        if len(places) < _MOST_NUMBERS // 4:  # most rows share one value, such as 0
            places = np.union1d(places, (shares * len(counts)).astype(int))
        firsts = firsts[places]
    return present[firsts]
