"""How well a model predicts rows whose targets are known."""

from typing import Any

import numpy as np

from .._data.targets import Targets, target_matrix, target_names
from .._engine.arrays import power_of_two_near
from .._estimator import model_of
from .._models.base import TableModel
from .._text import format_table, printable
from .._warnings import warn
from .result import Report

_MOST_CLASSES_SHOWN = 30
_MOST_CLASSES_CONFUSED = 1000
_LEAST_PROBABILITY = 1e-15


def evaluate_on_rows(model: Any, X: Any, y: Any) -> Report:
    outputs, predicted = model_of(model, TableModel).targets, predictions_of(model, X)
    reports = score_outputs(outputs, truths_of(outputs, y, len(predicted[0])), predicted)
    if len(reports) == 1:
        return reports[0]
    titles = output_titles(outputs)
    texts = [f"{printable(title)}\n{report}" for title, report in zip(titles, reports, strict=True)]
    return Report({"targets": outputs.names, "outputs": reports}, "\n\n".join(texts))


def predictions_of(model: Any, X: Any) -> list[np.ndarray]:
    """For each output, the rows' values, or their (rows, classes) shares."""
    if not model_of(model, TableModel).targets.classes:
        return list(np.atleast_2d(model.predict(X).T))
    shares = model.predict_proba(X)
    return shares if isinstance(shares, list) else [shares]


def truths_of(outputs: Targets, y: Any, n_rows: int) -> np.ndarray:
    """`y` as (outputs, rows), in the model's order."""
    truths, n_outputs = target_matrix(y, n_rows, bool(outputs.classes)).T, len(outputs.names)
    if len(truths) != n_outputs:
        raise ValueError(f"y has {len(truths)} columns, but the model predicts {n_outputs}.")
    names = target_names(y)
    if names and set(names) == set(outputs.names):
        return truths[[names.index(name) for name in outputs.names]]
    return truths


def score_outputs(
    outputs: Targets, truths: np.ndarray, predicted: list[np.ndarray]
) -> list[Report]:
    if outputs.classes:
        return list(map(_classification, truths, predicted, outputs.classes))
    return list(map(_regression, truths, predicted))


def output_titles(outputs: Targets) -> list[str]:
    return [name or f"Output {index}" for index, name in enumerate(outputs.names)]


def _regression(truth: np.ndarray, predicted: np.ndarray) -> Report:
    unit = power_of_two_near(max(np.abs(truth).max(), np.abs(predicted).max()))
    errors, variance = predicted / unit - truth / unit, np.var(truth / unit)
    facts = {
        "n_rows": len(truth),
        "r2": float(1 - np.mean(errors**2) / variance) if np.ptp(truth / unit) else None,
        "rmse": float(np.sqrt(np.mean(errors**2)) * unit),
        "mae": float(np.mean(np.abs(errors)) * unit),
    }
    titles = ["Rows", "R²", "Root mean squared error", "Mean absolute error"]
    return Report(facts, format_table(list(zip(titles, facts.values(), strict=True))))


def _classification(truth: np.ndarray, shares: np.ndarray, classes: np.ndarray) -> Report:
    number_of = {label: number for number, label in enumerate(classes.tolist())}
    true = np.array([number_of.setdefault(label, len(number_of)) for label in truth.tolist()])
    labels, guessed, is_known = list(number_of), shares.argmax(axis=1), true < len(classes)
    if not is_known.all():
        warn(
            f"{np.sum(~is_known):,} of {len(true):,} rows have a label that the model does not "
            f"know, such as {labels[len(classes)]!r}; they count as wrong."
        )
    n_true, n_guessed, n_right = (
        np.bincount(numbers, minlength=len(labels)).tolist()
        for numbers in (true, guessed, true[true == guessed])
    )
    by_class = [
        {
            "label": label if isinstance(label, str | int | float) else str(label),
            "n_rows": rows,
            "precision": right / guesses if guesses else None,
            "recall": right / rows if rows else None,
        }
        for label, rows, guesses, right in zip(labels, n_true, n_guessed, n_right, strict=True)
    ]
    of_truth = shares[np.arange(len(true)), true * is_known] * is_known
    facts: dict[str, Any] = {
        "n_rows": len(true),
        "accuracy": sum(n_right) / len(true),
        "balanced_accuracy": float(np.mean([one["recall"] for one in by_class if one["n_rows"]])),
        "log_loss": float(abs(np.log(np.maximum(of_truth, _LEAST_PROBABILITY)).mean())),
    }
    text = format_table(
        list(
            zip(["Rows", "Accuracy", "Balanced accuracy", "Log loss"], facts.values(), strict=True)
        )
    )
    facts |= {"classes": by_class, "confusion": None}
    if len(labels) <= _MOST_CLASSES_CONFUSED:
        confusion = np.bincount(true * len(labels) + guessed, minlength=len(labels) ** 2)
        facts["confusion"] = confusion.reshape(len(labels), -1).tolist()
    if len(labels) <= _MOST_CLASSES_SHOWN:
        text += "\n\n" + _class_table(by_class, facts["confusion"])
    return Report(facts, text)


def _class_table(by_class: list[dict[str, Any]], confusion: list[list[int]]) -> str:
    labels = [str(one["label"]) for one in by_class]
    is_narrow = sum(max(len(label), 4) + 2 for label in labels) <= 70
    rows: list[list[Any]] = [["class", "rows", "precision", "recall"]]
    rows += [
        [label, one["n_rows"], one["precision"], one["recall"]]
        for label, one in zip(labels, by_class, strict=True)
    ]
    if is_narrow:
        rows[0] += ["  predicted:", *labels]
        for row, counts in zip(rows[1:], confusion, strict=True):
            row += ["", *counts]
    return format_table(rows)
