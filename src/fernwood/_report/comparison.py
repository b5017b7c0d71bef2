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
from .._engine.arrays import power_of_two_near, row_blocks
from .._estimator import Estimator, model_of
from .._io.columns import Table, positions_in
from .._models.base import TableModel
from .._models.decision import Decision, usual_positive
from .._models.held_out import HeldOut
from .._runtime.progress import progress
from .._runtime.waiting import working_time
from .._text import Report, counted, format_table, printable
from .._warnings import warn
from .baselines import baselines
from .class_scores import (
    MEASURES,
    PREDICTED,
    brier_scores,
    class_outcomes,
    constant_guess,
    measures_of,
    plain_label,
    tallies_of,
)
from .table_scores import take_rows

Folds = list[tuple[np.ndarray, np.ndarray]]  # the rows to learn from, and those to score on
_N_FOLDS, _ROWS_TO_SCORE = 5, 20_000  # a long table needs only some of its folds
_NUMBER_COLUMNS = {"score": "R²", "spread": "±"}
_CLASS_COLUMNS = {
    "brier": "Brier",
    "brier_spread": "±",
    "log_loss": "log loss",
    "roc_auc": "ROC AUC",
    "average_precision": "AP",
    "accuracy": "accuracy",
}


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
    positive = (
        usual_positive(targets.classes[0], np.bincount(values[:, 0])) if has_classes else None
    )
    return TableModel(Schema.learn(X, None)[0], targets, decision=Decision(positive))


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


def cross_validation(
    estimator: Any, X: Table, y: Table, groups: Any
) -> tuple[float, HeldOut | None]:
    """The accuracy or R² of a fitted model's settings, and a classifier's probabilities.

    Raises ValueError if the table cannot tell.
    """
    layout, outcomes = model_of(estimator, TableModel), []
    data, classes = Dataset.of(layout, X, y)._replace(groups=groups), layout.targets.classes
    with warnings.catch_warnings(action="ignore"):  # of rare classes and categories
        folds = make_folds(layout, data.y, _N_FOLDS, groups)
        folds = folds[: -(-_ROWS_TO_SCORE // len(folds[0][1]))]
        kept = np.sort(np.concatenate([scored for _, scored in folds]))
        kept = kept[HeldOut.rows_to_keep(len(kept), layout.targets.width)]
        shares = np.zeros((len(kept), layout.targets.width))
        for learned, scored in folds:
            extras = {} if groups is None else {"groups": groups[learned]}
            model = clone(estimator).fit(X.take(learned), y.take(learned), **extras)
            predicted = model.predict(X.take(scored))
            if classes:
                predicted = positions_in(classes[0].tolist(), predicted.tolist())
                own = np.flatnonzero(np.isin(kept, scored))
                known = positions_in(classes[0].tolist(), model.classes_.tolist())
                shares[np.ix_(own, known)] = model.predict_proba(X.take(kept[own]))
            outcomes.append((data.y[scored], predicted))
    true, predicted = map(np.concatenate, zip(*outcomes, strict=True))
    held_out = HeldOut.kept("cross-validated", shares, data.y[kept], None, data.take(kept).groups)
    return _scores([(true, predicted)], data.y, bool(classes))[0][0], held_out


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
    n_classes = layout.targets.width if has_classes else 0
    only = layout.positive if n_classes == 2 else None
    templates = baselines(layout, len(data.y))
    records = [_Record(*pair, n_classes, only) for pair in templates.items()]
    with progress("Comparing models", len(records) * (n_folds or 1), verbose) as advance:
        for training, held_out in splits:
            for record in records:
                record.add_fold(training, held_out)
                advance()
    results = [record.result(truth) for record in records]
    key, sign = ("brier", 1) if has_classes else ("score", -1)
    facts = {
        "task": "classification" if has_classes else "regression",
        "measure": "accuracy" if has_classes else "r2",
        "ranked_by": "brier" if has_classes else "r2",
        "positive": None if only is None else plain_label(layout.positive_class),
        "n_rows": len(data.y),
        "n_columns": len(layout.schema.kinds),
        "n_folds": n_folds,
        "n_test_rows": None if n_folds else len(truth),
        "baseline": float(np.mean(truth == np.bincount(data.y).argmax())) if has_classes else None,
        "constant_guess": constant_guess(truth, n_classes, only) if has_classes else None,
        "models": sorted(results, key=lambda one: np.inf if one["error"] else sign * one[key]),
    }
    return Report(facts, _text(facts))


@dataclass
class _Record:
    """One model's predictions and times, fold by fold."""

    name: str
    template: Any
    n_classes: int  # 0 for a regressor
    only: int | None  # the positive one of two classes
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
                predicted, predicting = _timed(self._predict, model, unseen, held_out.y)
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

    def _predict(self, model: Any, X: Any, true: np.ndarray) -> np.ndarray:
        """Values, or `class_outcomes`."""
        if not self.n_classes:
            return model.predict(X)
        parts = []
        for rows in row_blocks(len(true), self.n_classes):
            shares = np.zeros((len(true[rows]), self.n_classes))  # its fold may have lacked a class
            own = model.predict_proba(take_rows(X, np.r_[rows]))
            shares[:, model.classes_] = own[:, : len(model.classes_)]
            parts.append(class_outcomes(shares, shares.argmax(axis=1), true[rows]))
        return np.concatenate(parts)

    def result(self, truth: np.ndarray) -> dict[str, Any]:
        names = ["score", "spread", "scores", "fit_seconds", "predict_seconds"]
        facts: dict[str, Any] = dict.fromkeys([*MEASURES, "brier_spread"] if self.n_classes else ())
        figures: list[Any] = [None] * len(names)
        if not self.error:
            outcomes = self.outcomes
            if self.n_classes:
                facts = self._measures()
                outcomes = [(true, own[:, PREDICTED]) for true, own in outcomes]
            scores, spread = _scores(outcomes, truth, bool(self.n_classes))
            figures = [float(np.mean(scores)), spread, scores, *np.mean(self.seconds, 0).tolist()]
        return {
            "model": self.name,
            **facts,
            **dict(zip(names, figures, strict=True)),
            "converged": self.converged,
            "error": self.error,
        }

    def _measures(self) -> dict[str, float | None]:
        """Means over the folds that have them."""
        folds = [measures_of(*one, tallies_of(*one), self.only) for one in self.outcomes]
        known = {key: [one[key] for one in folds if one[key] is not None] for key in MEASURES}
        if len(folds) > 1:
            spread = np.std(known["brier"], ddof=1)
        else:
            losses = brier_scores(self.outcomes[0][1])
            spread = losses.std() / np.sqrt(len(losses))
        means = {key: float(np.mean(values)) if values else None for key, values in known.items()}
        return means | {"brier_spread": float(spread)}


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
    titles, notes = _CLASS_COLUMNS if facts["constant_guess"] else _NUMBER_COLUMNS, []
    rows: list[list[Any]] = [["model", *titles.values(), "fit (s)", "predict (s)"]]
    for one in facts["models"]:
        times = [_fixed(one[name], 3) for name in ("fit_seconds", "predict_seconds")]
        rows.append([one["model"], *(_fixed(one[name], 4) for name in titles), *times])
        if one["error"]:
            notes.append(f"The {one['model']} failed: {printable(one['error'])}")
        elif not one["converged"]:
            notes.append(f"The {one['model']} had not converged, and might do better.")
    if guess := facts["constant_guess"]:
        rows.append(
            ["constant guess", *(_fixed(guess.get(name), 4) for name in titles), None, None]
        )
        label = printable(repr(facts["positive"]))
        whose = "means over the classes" if facts["positive"] is None else f"of the class {label}"
        notes[:0] = [
            "Models are ranked by the Brier score, the squared error of their probabilities.",
            f"ROC AUC and average precision (AP) are {whose}.",
        ]
    return "\n\n".join(filter(None, [heading, format_table(rows), "\n".join(notes)]))


def _fixed(value: float | None, n_decimals: int) -> str | None:
    return None if value is None else f"{value:.{n_decimals}f}"
