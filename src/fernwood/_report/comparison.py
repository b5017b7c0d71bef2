"""`fernwood compare`: ranking models by cross-validation, or on a test table."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import model_selection
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import has_fit_parameter

from .._data.schema import Schema
from .._data.targets import Targets, target_matrix
from .._engine.arrays import power_of_two_near
from .._estimator import Estimator, model_of
from .._io.columns import Table, positions_in
from .._models.base import TableModel
from .._runtime.progress import progress
from .._runtime.waiting import working_time
from .._text import Report, counted, format_table, printable
from .._warnings import warn
from .baselines import baselines

Folds = list[tuple[np.ndarray, np.ndarray]]  # the rows to learn from, and those to score on
_N_FOLDS, _ROWS_TO_SCORE = 5, 20_000  # a long table needs only some of its folds


class Dataset(NamedTuple):
    table: Table  # for Fernwood's models
    matrix: np.ndarray  # the same, for scikit-learn's
    y: np.ndarray  # quantities or class numbers; -1 for a class that training lacks
    groups: np.ndarray | None = None

    @classmethod
    def of(cls, layout: TableModel, X: Table, y: Table) -> Self:
        classes = layout.targets.classes
        values = target_matrix(y, len(X), bool(classes))[:, 0]
        if classes:
            labels = values.tolist()
            values = positions_in(classes[0].tolist(), labels)
            if (unknown := np.flatnonzero(values < 0)).size:
                warn(
                    f"{len(unknown):,} of {len(labels):,} test rows have a label that training "
                    f"lacks, such as {labels[unknown[0]]!r}; they count as wrong."
                )
        elif values.min() == values.max():
            raise ValueError("The target is the same in every test row, so R² has no meaning.")
        return cls(X, layout.schema.encode(X), values)

    def take(self, rows: np.ndarray) -> "Dataset":
        groups = None if self.groups is None else self.groups[rows]
        return Dataset(self.table.take(rows), self.matrix[rows], self.y[rows], groups)


def learn_layout(X: Table, y: Table, has_classes: bool) -> TableModel:
    """The schema and the target that every model would learn from this table."""
    targets, values = Targets.learn(y, len(X), has_classes)
    if values.min() == values.max():
        raise ValueError(f"{targets.names[0]!r} is the same in every row; check --target.")
    return TableModel(Schema.learn(X, None)[0], targets)


def make_folds(layout: TableModel, y: np.ndarray, n_folds: int, groups: np.ndarray | None) -> Folds:
    """Seeded folds that share out each class evenly, and keep each group whole."""
    n_units, unit = (len(y), "row") if groups is None else (len(np.unique(groups)), "group")
    if n_units < n_folds:
        remedy = "lower --folds" if n_units > 1 else "check --groups"
        raise ValueError(f"{counted(n_units, unit)} cannot fill {n_folds} folds; {remedy}.")
    plain, grouped = model_selection.KFold, model_selection.GroupKFold
    if layout.targets.classes:
        sizes = np.bincount(y)
        if sizes.max() == 1:
            raise ValueError("No class has more than one row; check --target and --task.")
        if (rare := np.flatnonzero(sizes < n_folds)).size:
            warn(
                f"Some folds lack a class, as {len(rare):,} of {len(sizes):,} have fewer than "
                f"{n_folds} rows, such as {layout.targets.classes[0].tolist()[rare[0]]!r}."
            )
        if sizes.max() >= n_folds:  # scikit-learn cannot stratify otherwise
            plain, grouped = model_selection.StratifiedKFold, model_selection.StratifiedGroupKFold
    splitter = (plain if groups is None else grouped)(n_folds, shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # about the same rare classes
        folds = list(splitter.split(y, y, groups))
    return [fold for fold in folds if len(fold[1])]  # uneven groups can leave a fold empty


def cross_validated_score(estimator: Any, X: Table, y: Table, groups: Any) -> float:
    """The accuracy or R² of a fitted model's settings. A ValueError if the table cannot tell."""
    layout, outcomes = model_of(estimator, TableModel), []
    data, classes = Dataset.of(layout, X, y)._replace(groups=groups), layout.targets.classes
    with warnings.catch_warnings(action="ignore"):  # of rare classes and categories
        folds = make_folds(layout, data.y, _N_FOLDS, groups)
        for learned, scored in folds[: -(-_ROWS_TO_SCORE // len(folds[0][1]))]:
            model = clone(estimator).fit(
                X.take(learned), y.take(learned), groups=data.take(learned).groups
            )
            predicted = model.predict(X.take(scored))
            if classes:
                predicted = positions_in(classes[0].tolist(), predicted.tolist())
            outcomes.append((data.y[scored], predicted))
    true, predicted = map(np.concatenate, zip(*outcomes, strict=True))
    return _scores([(true, predicted)], data.y, bool(classes))[0][0]


def compare_models(
    layout: TableModel, data: Dataset, test: Dataset | Folds, *, verbose: bool = False
) -> Report:
    """Score every model on test rows, or on folds of `data`. The best comes first."""
    splits: Iterable[tuple[Dataset, Dataset]]
    if isinstance(test, Dataset):
        splits, n_folds, truth = [(data, test)], None, test.y
    else:
        splits = ((data.take(learned), data.take(scored)) for learned, scored in test)
        n_folds, truth = len(test), data.y
    has_classes = bool(layout.targets.classes)
    records = [_Record(*pair) for pair in baselines(layout, len(data.y)).items()]
    with progress("Comparing models", len(records) * (n_folds or 1), verbose) as advance:
        for training, held_out in splits:
            for record in records:
                record.add_fold(training, held_out)
                advance()
    results = [record.result(truth, has_classes) for record in records]
    facts = {
        "task": "classification" if has_classes else "regression",
        "measure": "accuracy" if has_classes else "r2",
        "n_rows": len(data.y),
        "n_columns": len(layout.schema.kinds),
        "n_folds": n_folds,
        "n_test_rows": None if n_folds else len(truth),
        "baseline": float(np.mean(truth == np.bincount(data.y).argmax())) if has_classes else None,
        "models": sorted(results, key=lambda one: np.inf if one["error"] else -one["score"]),
    }
    return Report(facts, _text(facts))


@dataclass
class _Record:
    """One model's predictions and times, fold by fold."""

    name: str
    template: Any
    outcomes: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)  # true, predicted
    seconds: list[tuple[float, float]] = field(default_factory=list)  # to fit, to predict
    converged: bool = True
    error: str | None = None

    def add_fold(self, training: Dataset, held_out: Dataset) -> None:
        if self.error:
            return
        model = clone(self.template)
        is_own = isinstance(model, Estimator)
        X, unseen = (one.table if is_own else one.matrix for one in (training, held_out))
        # A model that stops early must hold out whole groups, as the folds do.
        extras = {"groups": training.groups} if has_fit_parameter(model, "X_val") else {}
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                _, fitting = _timed(partial(model.fit, **extras), X, training.y)
                predicted, predicting = _timed(model.predict, unseen)
                if not np.isfinite(predicted).all():
                    raise ValueError("Some of its predictions are not numbers.")
            except Exception as error:  # the other models can still be ranked
                self.error = str(error).strip().partition("\n")[0] or type(error).__name__
            else:
                self.outcomes.append((held_out.y, predicted))
                self.seconds.append((fitting, predicting))
        if any("interrupted by user" in str(one.message) for one in caught):
            raise KeyboardInterrupt  # scikit-learn's networks turn Ctrl-C into a warning
        self.converged &= not any(one.category is ConvergenceWarning for one in caught)

    def result(self, truth: np.ndarray, has_classes: bool) -> dict[str, Any]:
        figures: list[Any] = [None] * 5
        if not self.error:
            scores, spread = _scores(self.outcomes, truth, has_classes)
            figures = [float(np.mean(scores)), spread, scores, *np.mean(self.seconds, 0).tolist()]
        names = ["score", "spread", "scores", "fit_seconds", "predict_seconds"]
        return {
            "model": self.name,
            **dict(zip(names, figures, strict=True)),
            "converged": self.converged,
            "error": self.error,
        }


def _timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = working_time()
    return work(*arguments), working_time() - start


def _scores(
    outcomes: list[tuple[np.ndarray, np.ndarray]], truth: np.ndarray, has_classes: bool
) -> tuple[list[float], float]:
    """Each fold's score, and their standard deviation; of a single score, its standard error.

    R² is relative to the variance of all of `truth`, as that of a small fold can be zero.
    """
    if has_classes:
        losses, scales = [true != predicted for true, predicted in outcomes], np.ones(len(truth))
    else:
        unit = power_of_two_near(np.abs(truth).max())
        losses = [np.square(true / unit - predicted / unit) for true, predicted in outcomes]
        scales = np.square(truth / unit - np.mean(truth / unit))
    scores = [float(1 - loss.mean() / scales.mean()) for loss in losses]
    if len(scores) > 1:
        return scores, float(np.std(scores, ddof=1))
    residuals = (losses[0] - (1 - scores[0]) * scales) / scales.mean()  # of a ratio of two means
    return scores, float(residuals.std() / np.sqrt(len(truth)))


def _text(facts: dict[str, Any]) -> str:
    size = f"{counted(facts['n_rows'], 'row')} of {counted(facts['n_columns'], 'column')}"
    if facts["n_folds"]:
        heading = f"{size}, in {facts['n_folds']} folds. ± is the standard deviation over folds."
    else:
        heading = f"{size}, tested on {facts['n_test_rows']:,} more. ± is the standard error."
    measure = "accuracy" if facts["measure"] == "accuracy" else "R²"
    rows: list[list[Any]] = [["model", measure, "±", "fit (s)", "predict (s)"]]
    notes = []
    if facts["baseline"] is not None:
        notes.append(f"Always guessing the commonest class scores {facts['baseline']:.4f}.")
    for one in facts["models"]:
        if one["error"]:
            rows.append([one["model"], *[None] * 4])
            notes.append(f"The {one['model']} failed: {printable(one['error'])}")
            continue
        scores = [f"{one[name]:.4f}" for name in ("score", "spread")]
        times = [f"{one[name]:.3f}" for name in ("fit_seconds", "predict_seconds")]
        rows.append([one["model"], *scores, *times])
        if not one["converged"]:
            notes.append(f"The {one['model']} had not converged, and might do better.")
    return "\n\n".join(filter(None, [heading, format_table(rows), "\n".join(notes)]))
