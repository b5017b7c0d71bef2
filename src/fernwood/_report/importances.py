"""Which columns matter, by the most honest measure that is to be had.

The fall in impurity flatters columns with many values, even pure noise, so it comes last.
"""

import itertools
import warnings
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.sparse import issparse
from scipy.special import chdtri

from .._data.frames import as_frame
from .._engine.arrays import power_of_two_near
from .._estimator import model_of
from .._io.columns import Table
from .._models.bagging import BaggingModel
from .._models.base import TableModel
from .._models.tree_ensemble import TreeEnsemble
from .scored_rows import LabelledRows, ignore_unseen_categories, some_of
from .table_scores import predictions_of

_MOST_COLUMNS = 200  # each costs a prediction
_MOST_ROWS, _FEWEST_ROWS, _ROWS_IN_ALL = 10_000, 1000, 200_000
_SIGNIFICANCE = 0.05
_N_LEADING = 5


class Importances(NamedTuple):
    values: np.ndarray
    measure: Literal["test", "out-of-bag", "significant splits", "training"]


def best_importances(model: Any, tested: LabelledRows | None = None) -> Importances | None:
    """By permutation on out-of-bag or test rows; else from the training of the model."""
    shuffled = getattr(model, "oob_importances_", None)
    if shuffled is not None and np.isfinite(shuffled).all():
        return Importances(shuffled, "out-of-bag")
    significant, plain = significant_importances(model), model_of(model, TableModel).importances()
    known = plain if significant is None or not significant.any() else significant
    if tested is not None and (shuffled := _on_test_rows(model, tested, known)) is not None:
        return Importances(shuffled, "test")
    if known is None:
        return None
    return Importances(known, "significant splits" if known is significant else "training")


def leading_columns(model: Any, test: tuple[Any, Any] | None) -> list[str]:
    """The names of the few that matter most by permutation; none without rows to tell."""
    if test is None and not hasattr(model, "oob_importances_"):
        return []
    with warnings.catch_warnings():
        ignore_unseen_categories()
        found = best_importances(model, test and LabelledRows.of(model, *test))
    if found is None or found.measure not in ("test", "out-of-bag"):
        return []
    order = np.argsort(-found.values, kind="stable")[:_N_LEADING]
    return [
        model_of(model, TableModel).schema.labels[one] for one in order if found.values[one] > 0
    ]


def significant_importances(model: Any) -> np.ndarray | None:
    """Each column's share of the fall in impurity at the splits that chance does not explain."""
    fitted = model_of(model, TableModel)
    forest = fitted.forest if isinstance(fitted, BaggingModel) else fitted
    if not isinstance(forest, TreeEnsemble):
        return None
    totals = np.zeros(len(fitted.schema.kinds))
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


def _on_test_rows(model: Any, tested: LabelledRows, known: np.ndarray | None) -> np.ndarray | None:
    """The R² that is lost, or the rise in the Brier score. Of a wide table, for the top columns."""
    n_columns = tested.matrix.shape[1]
    if len(tested) < 2 or issparse(tested.matrix) or (known is None and n_columns > _MOST_COLUMNS):
        return None
    columns = np.arange(n_columns) if known is None else np.argsort(-known)[:_MOST_COLUMNS]
    rows = tested.take(
        some_of(len(tested), np.clip(_ROWS_IN_ALL // len(columns), _FEWEST_ROWS, _MOST_ROWS))
    )
    order, fitted = np.random.default_rng(0).permutation(len(rows)), model_of(model, TableModel)
    classes, rises = fitted.targets.classes, np.zeros(n_columns)
    losses = list(itertools.starmap(_Loss.of, itertools.zip_longest(rows.truths, classes)))

    def loss(table: Any) -> float:
        predicted = predictions_of(model, table)
        return float(np.mean([own(one) for own, one in zip(losses, predicted, strict=True)]))

    with warnings.catch_warnings():
        ignore_unseen_categories()
        usual = loss(rows.table)
        for column in columns:
            name = fitted.schema.labels[column]
            rises[column] = loss(_with_one_shuffled(rows.table, column, name, order)) - usual
    return rises if np.isfinite(rises).all() else None


class _Loss(NamedTuple):
    """The mean squared error of one output's predictions: of class shares, or over the variance."""

    truths: np.ndarray
    unit: float
    scale: float

    @classmethod
    def of(cls, truths: np.ndarray, classes: np.ndarray | None) -> "_Loss":
        if classes is None:
            unit = power_of_two_near(np.abs(truths).max())  # keeps squares in range
            return cls(truths / unit, unit, float(np.var(truths / unit)) or 1.0)
        number_of = {label: number for number, label in enumerate(classes.tolist())}
        numbers = np.array([number_of.get(label, -1) for label in truths.tolist()])
        return cls(numbers[:, None] == np.arange(len(classes)), 1.0, 1.0)

    def __call__(self, predicted: np.ndarray) -> float:
        with np.errstate(over="ignore"):
            return (
                np.square(predicted / self.unit - self.truths).sum() / len(predicted) / self.scale
            )


def _with_one_shuffled(table: Any, column: int, name: str, order: np.ndarray) -> Any:
    if isinstance(table, Table):
        shuffled = Table({name: table.columns[name]}).take(order)
        return replace(table, columns=table.columns | shuffled.columns)
    if (frame := as_frame(table)) is not None:
        return frame.with_columns(frame[order][:, int(column)]).to_native()
    cells = np.array(table, None if isinstance(table, np.ndarray) else object)
    cells[:, column] = cells[order, column]
    return cells
