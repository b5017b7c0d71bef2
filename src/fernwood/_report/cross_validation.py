"""The rows that compared models learn from and are scored on."""

import warnings
from typing import NamedTuple, Self

import numpy as np
from sklearn import model_selection

from .._data.schema import Schema
from .._data.targets import Targets, target_matrix
from .._io.columns import Table
from .._models.base import TableModel
from .._text import counted
from .._warnings import warn

Folds = list[tuple[np.ndarray, np.ndarray]]  # the rows to learn from, and those to score on


class Examples(NamedTuple):
    table: Table  # for Fernwood's models
    matrix: np.ndarray  # the same, for scikit-learn's
    y: np.ndarray  # quantities or class numbers; -1 for a class that training lacks

    @classmethod
    def of(cls, known: TableModel, X: Table, y: Table) -> Self:
        classes = known.targets.classes
        values = target_matrix(y, len(X), bool(classes))[:, 0]
        if classes:
            number_of = {label: number for number, label in enumerate(classes[0].tolist())}
            labels = values.tolist()
            values = np.array([number_of.get(label, -1) for label in labels])
            if (unknown := np.flatnonzero(values < 0)).size:
                warn(
                    f"{len(unknown):,} of {len(labels):,} test rows have a label that training "
                    f"lacks, such as {labels[unknown[0]]!r}; they count as wrong."
                )
        elif values.min() == values.max():
            raise ValueError("The target is the same in every test row, so R² has no meaning.")
        return cls(X, known.schema.encode(X), values)

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(self.table.take(rows), self.matrix[rows], self.y[rows])


def learn_columns(X: Table, y: Table, has_classes: bool) -> TableModel:
    """What every model would know of this table's columns and target."""
    outputs, values = Targets.learn(y, len(X), has_classes)
    if values.min() == values.max():
        raise ValueError(f"{outputs.names[0]!r} is the same in every row; check --target.")
    return TableModel(Schema.learn(X, None)[0], outputs)


def split_rows(known: TableModel, y: np.ndarray, n_folds: int, groups: np.ndarray | None) -> Folds:
    """Seeded folds that share out each class evenly, and keep each group whole."""
    n_units, unit = (len(y), "row") if groups is None else (len(np.unique(groups)), "group")
    if n_units < n_folds:
        remedy = "lower --folds" if n_units > 1 else "check --groups"
        raise ValueError(f"{counted(n_units, unit)} cannot fill {n_folds} folds; {remedy}.")
    plain, grouped = model_selection.KFold, model_selection.GroupKFold
    if known.targets.classes:
        sizes = np.bincount(y)
        if sizes.max() == 1:
            raise ValueError("No class has more than one row; check --target and --task.")
        if (rare := np.flatnonzero(sizes < n_folds)).size:
            warn(
                f"Some folds lack a class, as {len(rare):,} of {len(sizes):,} have fewer than "
                f"{n_folds} rows, such as {known.targets.classes[0].tolist()[rare[0]]!r}."
            )
        if sizes.max() >= n_folds:  # scikit-learn cannot stratify otherwise
            plain, grouped = model_selection.StratifiedKFold, model_selection.StratifiedGroupKFold
    splitter = (plain if groups is None else grouped)(n_folds, shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # about the same rare classes
        folds = list(splitter.split(y, y, groups))
    return [fold for fold in folds if len(fold[1])]  # uneven groups can leave a fold empty
