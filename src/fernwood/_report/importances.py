"""Feature importances, by the least biased measure that a model and its data allow.

Permutation on held-out rows comes first. The fall in impurity favours columns with many values,
even pure noise, so it comes last.
"""

import itertools
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.sparse import issparse
from scipy.special import chdtri

from .._data.frames import as_frame
from .._engine.arrays import MOST_CELLS, power_of_two_near
from .._estimator import model_of
from .._io.columns import Table, positions_in
from .._models.base import TableModel
from .._models.tree_ensemble import TreeEnsemble
from .scored_rows import LabelledRows, sample_rows
from .table_scores import ignoring_unseen_categories, predictions_of

_MOST_COLUMNS = 200  # each costs a prediction
_MOST_ROWS, _FEWEST_ROWS, _ROWS_IN_ALL = 10_000, 1000, 200_000
_SIGNIFICANCE = 0.05
_N_LEADING = 5


class Importances(NamedTuple):
    values: np.ndarray
    measure: Literal["test", "out-of-bag", "significant splits", "training"]


def best_importances(estimator: Any, test: LabelledRows | None = None) -> Importances | None:
    """By permutation on out-of-bag or test rows; else from the training of the model."""
    shuffled = getattr(estimator, "oob_importances_", None)
    if shuffled is not None and np.isfinite(shuffled).all():
        return Importances(shuffled, "out-of-bag")
    model = model_of(estimator, TableModel)
    forest, values = model.averaged_trees(), model.importances()
    found = None if values is None else Importances(values, "training")
    if forest and (significant := _significant_importances(forest)).any():
        found = Importances(significant, "significant splits")
    if test is None:
        return found
    shuffled = _permutation_importances(estimator, test, found.values if found else None)
    return found if shuffled is None else Importances(shuffled, "test")


def leading_columns(estimator: Any, test: tuple[Any, Any] | None) -> list[str]:
    """The names of the few that matter most by permutation; none without rows to tell."""
    if test is None and not hasattr(estimator, "oob_importances_"):
        return []
    with ignoring_unseen_categories():
        found = best_importances(estimator, test and LabelledRows.of(estimator, *test))
    if found is None or found.measure not in ("test", "out-of-bag"):
        return []
    order = np.argsort(-found.values, kind="stable")[:_N_LEADING]
    labels = model_of(estimator, TableModel).schema.labels
    return [labels[column] for column in order if found.values[column] > 0]


def _significant_importances(forest: TreeEnsemble) -> np.ndarray:
    """Each column's share of the fall in impurity, at splits that pass a chi-squared test."""
    totals = np.zeros(len(forest.schema.kinds))
    for tree in forest.trees:
        nodes, splits = forest.statistics(tree), tree.splits.is_split
        if nodes.gains.any():
            impurities = (nodes.impurities * nodes.weights / nodes.weights[0])[splits]
            chi_squares = nodes.n_rows[splits] * nodes.gains / np.maximum(impurities, 1e-300)
            # Bonferroni's correction, for every cut of every candidate in every node.
            n_tests = forest.n_candidates * nodes.n_rows[splits].sum()
            is_real = chi_squares > chdtri(1, _SIGNIFICANCE / n_tests)
            shares = nodes.gains * is_real / nodes.gains.sum()
            totals += np.bincount(tree.splits.column, shares, len(totals))
    return totals / totals.sum() if totals.any() else totals


def _permutation_importances(
    estimator: Any, test: LabelledRows, ranking: np.ndarray | None
) -> np.ndarray | None:
    """The R² that is lost, or the rise in the Brier score, for the top columns of `ranking`."""
    n_columns = test.matrix.shape[1]
    if len(test) < 2 or issparse(test.matrix) or (ranking is None and n_columns > _MOST_COLUMNS):
        return None
    columns = np.arange(n_columns) if ranking is None else np.argsort(-ranking)[:_MOST_COLUMNS]
    model = model_of(estimator, TableModel)
    most = min(_ROWS_IN_ALL // len(columns), MOST_CELLS // model.targets.width)
    rows = test.take(sample_rows(len(test), np.clip(most, _FEWEST_ROWS, _MOST_ROWS)))
    order = np.random.default_rng(0).permutation(len(rows))
    classes, rises = model.targets.classes, np.zeros(n_columns)
    losses = list(itertools.starmap(_SquaredLoss.of, itertools.zip_longest(rows.y_true, classes)))

    def loss(table: Any) -> float:
        predicted = predictions_of(estimator, table)
        return float(np.mean([own(one) for own, one in zip(losses, predicted, strict=True)]))

    with ignoring_unseen_categories():
        unshuffled = loss(rows.table)
        for column in columns:
            name = model.schema.labels[column]
            rises[column] = loss(with_one_shuffled(rows.table, column, name, order)) - unshuffled
    return rises if np.isfinite(rises).all() else None


class _SquaredLoss(NamedTuple):
    """The mean squared error of one output's predictions: of class shares, or over the variance."""

    y_true: np.ndarray
    unit: float
    scale: float

    @classmethod
    def of(cls, y_true: np.ndarray, classes: np.ndarray | None) -> "_SquaredLoss":
        if classes is None:
            unit = power_of_two_near(np.abs(y_true).max())  # keeps squares in range
            return cls(y_true / unit, unit, float(np.var(y_true / unit)) or 1.0)
        numbers = positions_in(classes.tolist(), y_true.tolist())
        return cls(numbers[:, None] == np.arange(len(classes)), 1.0, 1.0)

    def __call__(self, predicted: np.ndarray) -> float:
        with np.errstate(over="ignore"):
            total = np.square(predicted / self.unit - self.y_true).sum()
            return total / len(predicted) / self.scale


def with_one_shuffled(table: Any, column: int, name: str, order: np.ndarray) -> Any:
    """A table of the same kind, in which one column's cells are those of the rows in `order`."""
    if isinstance(table, Table):
        return replace(table, columns=table.columns | {name: table.columns[name].take(order)})
    if (frame := as_frame(table)) is not None:
        return frame.with_columns(frame[order][:, int(column)]).to_native()
    cells = np.array(table, None if isinstance(table, np.ndarray) else object)
    cells[:, column] = cells[order, column]
    return cells
