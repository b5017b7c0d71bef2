"""How well a model predicts rows whose targets are known."""

from typing import Any

import numpy as np

from .._data.targets import Targets, target_matrix, target_names
from .._engine.arrays import power_of_two_near
from .._estimator import model_of
from .._models.base import TableModel
from .._text import Report, format_table, printable
from .._warnings import warn

_MOST_CLASSES_SHOWN = 30
_MOST_CLASSES_CONFUSED = 1000
_LEAST_PROBABILITY = 1e-15


def evaluate_on_table(estimator: Any, X: Any, y: Any, **options: Any) -> Report:
    if y is None:
        raise TypeError("evaluate needs the true targets, y.")
    if options:
        raise TypeError(f"evaluate takes {min(options)!r} only for a detector.")
    targets, predicted = model_of(estimator, TableModel).targets, predictions_of(estimator, X)
    reports = score_outputs(targets, true_targets(targets, y, len(predicted[0])), predicted)
    if len(reports) == 1:
        return reports[0]
    titles = output_titles(targets)
    texts = [f"{printable(title)}\n{report}" for title, report in zip(titles, reports, strict=True)]
    return Report({"targets": targets.names, "outputs": reports}, "\n\n".join(texts))


def predictions_of(estimator: Any, X: Any) -> list[np.ndarray]:
    """For each output, the rows' values, or their (rows, classes) probabilities."""
    if not model_of(estimator, TableModel).targets.classes:
        return list(np.atleast_2d(estimator.predict(X).T))
    probabilities = estimator.predict_proba(X)
    return probabilities if isinstance(probabilities, list) else [probabilities]


def true_targets(targets: Targets, y: Any, n_rows: int) -> np.ndarray:
    """`y` as (outputs, rows), in the model's order."""
    y_true, n_outputs = target_matrix(y, n_rows, bool(targets.classes)).T, len(targets.names)
    if len(y_true) != n_outputs:
        raise ValueError(f"y has {len(y_true)} columns, but the model predicts {n_outputs}.")
    names = target_names(y)
    if names and set(names) == set(targets.names):
        return y_true[[names.index(name) for name in targets.names]]
    return y_true


def score_outputs(
    targets: Targets, y_true: np.ndarray, predicted: list[np.ndarray]
) -> list[Report]:
    if targets.classes:
        return list(map(_classification, y_true, predicted, targets.classes))
    return list(map(_regression, y_true, predicted))


def output_titles(targets: Targets) -> list[str]:
    return [name or f"Output {index}" for index, name in enumerate(targets.names)]


def _regression(y_true: np.ndarray, predicted: np.ndarray) -> Report:
    unit = power_of_two_near(max(np.abs(y_true).max(), np.abs(predicted).max()))
    errors, variance = predicted / unit - y_true / unit, np.var(y_true / unit)
    facts = {
        "n_rows": len(y_true),
        "r2": float(1 - np.mean(errors**2) / variance) if np.ptp(y_true / unit) else None,
        "rmse": float(np.sqrt(np.mean(errors**2)) * unit),
        "mae": float(np.mean(np.abs(errors)) * unit),
    }
    titles = ["Rows", "R²", "Root mean squared error", "Mean absolute error"]
    return Report(facts, format_table(zip(titles, facts.values(), strict=True)))


def _classification(y_true: np.ndarray, probabilities: np.ndarray, classes: np.ndarray) -> Report:
    number_of = {label: number for number, label in enumerate(classes.tolist())}
    true = np.array([number_of.setdefault(label, len(number_of)) for label in y_true.tolist()])
    labels, predicted, is_known = list(number_of), probabilities.argmax(axis=1), true < len(classes)
    if not is_known.all():
        warn(
            f"{np.sum(~is_known):,} of {len(true):,} rows have a label that the model does not "
            f"know, such as {labels[len(classes)]!r}; they count as wrong."
        )
    n_true, n_predicted, n_right = (
        np.bincount(numbers, minlength=len(labels)).tolist()
        for numbers in (true, predicted, true[true == predicted])
    )
    by_class = [
        {
            "label": label if isinstance(label, str | int | float) else str(label),
            "n_rows": rows,
            "precision": right / claimed if claimed else None,
            "recall": right / rows if rows else None,
        }
        for label, rows, claimed, right in zip(labels, n_true, n_predicted, n_right, strict=True)
    ]
    true_probabilities = probabilities[np.arange(len(true)), true * is_known] * is_known
    facts: dict[str, Any] = {
        "n_rows": len(true),
        "accuracy": sum(n_right) / len(true),
        "balanced_accuracy": float(np.mean([one["recall"] for one in by_class if one["n_rows"]])),
        "log_loss": float(abs(np.log(np.maximum(true_probabilities, _LEAST_PROBABILITY)).mean())),
    }
    titles = ["Rows", "Accuracy", "Balanced accuracy", "Log loss"]
    text = format_table(zip(titles, facts.values(), strict=True))
    facts |= {"classes": by_class, "confusion": None}
    if len(labels) <= _MOST_CLASSES_CONFUSED:
        confusion = np.bincount(true * len(labels) + predicted, minlength=len(labels) ** 2)
        facts["confusion"] = confusion.reshape(len(labels), -1).tolist()
    if len(labels) <= _MOST_CLASSES_SHOWN:
        text += "\n\n" + _class_table(by_class, facts["confusion"])
    return Report(facts, text)


def _class_table(by_class: list[dict[str, Any]], confusion: list[list[int]]) -> str:
    labels = [str(one["label"]) for one in by_class]
    is_narrow = sum(max(len(label), 4) + 2 for label in labels) <= 70
    rows: list[list[Any]] = [["class", "rows", "precision", "recall"]]
    for label, one in zip(labels, by_class, strict=True):
        rows.append([label, one["n_rows"], one["precision"], one["recall"]])
    if is_narrow:
        rows[0] += ["  predicted:", *labels]
        for row, counts in zip(rows[1:], confusion, strict=True):
            row += ["", *counts]
    return format_table(rows)
