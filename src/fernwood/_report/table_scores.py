"""How well a model predicts rows whose targets are known."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing

from .._data.targets import Targets, target_matrix, target_names
from .._engine.arrays import power_of_two_near, row_blocks
from .._estimator import model_of
from .._io.columns import Table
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
    targets, (n_rows, blocks) = (
        model_of(estimator, TableModel).targets,
        predict_blocks(estimator, X),
    )
    y_true = true_targets(targets, y, n_rows)
    reports = score_outputs(targets, y_true, outcomes_of(targets, y_true, blocks))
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


def predict_blocks(estimator: Any, X: Any) -> tuple[int, Iterable[list[np.ndarray]]]:
    """The number of rows, and `predictions_of` them: a block at a time, if classes are many."""
    model = model_of(estimator, TableModel)
    if not model.targets.classes or model.targets.width <= _MOST_CLASSES_SHOWN:
        predicted = predictions_of(estimator, X)
        return len(predicted[0]), [predicted]
    matrix = model.encode(X)
    n_rows, table = matrix.shape[0], matrix if issparse(X) else X

    def of_block(rows: slice) -> list[np.ndarray]:
        some = np.arange(rows.start, rows.stop)
        with warnings.catch_warnings():
            ignore_unseen_categories()
            return predictions_of(estimator, X if len(some) == n_rows else take_rows(table, some))

    return n_rows, map(of_block, row_blocks(n_rows, model.targets.width))


def take_rows(table: Any, rows: np.ndarray) -> Any:
    return table.take(rows) if isinstance(table, Table) else _safe_indexing(table, rows)


def ignore_unseen_categories() -> None:
    """Encoding has warned of them, once and for the whole table."""
    warnings.filterwarnings("ignore", "Column .* has a category that training did not see")


def outcomes_of(
    targets: Targets, y_true: np.ndarray, blocks: Iterable[list[np.ndarray]]
) -> list[np.ndarray]:
    """What scores need of blocks of predictions, for each output.

    That is the rows' values; or (rows, 2), the likeliest class and the true one's probability.
    """
    true, parts, first = list(map(class_numbers, y_true, targets.classes)), [], 0
    for block in blocks:
        if targets.classes:
            block = list(map(_outcomes, block, (own[first:] for own in true)))
        parts.append(block)
        first += len(block[0])
    return list(map(np.concatenate, zip(*parts, strict=True)))


def class_numbers(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """-1 for a label that is no class."""
    number_of = {label: number for number, label in enumerate(classes.tolist())}
    return np.array([number_of.get(label, -1) for label in labels.tolist()], np.intp)


def _outcomes(probabilities: np.ndarray, true: np.ndarray) -> np.ndarray:
    true = true[: len(probabilities)]
    of_true = probabilities[np.arange(len(true)), true] * (true >= 0)
    return np.column_stack([probabilities.argmax(axis=1), of_true])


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
    """`predicted` is as `outcomes_of` gives it."""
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


def _classification(y_true: np.ndarray, outcomes: np.ndarray, classes: np.ndarray) -> Report:
    number_of = {label: number for number, label in enumerate(classes.tolist())}
    true = np.array([number_of.setdefault(label, len(number_of)) for label in y_true.tolist()])
    labels, predicted, is_known = list(number_of), outcomes[:, 0].astype(int), true < len(classes)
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
    facts: dict[str, Any] = {
        "n_rows": len(true),
        "accuracy": sum(n_right) / len(true),
        "balanced_accuracy": float(np.mean([one["recall"] for one in by_class if one["n_rows"]])),
        "log_loss": float(abs(np.log(np.maximum(outcomes[:, 1], _LEAST_PROBABILITY)).mean())),
    }
    text = format_table(
        zip(["Rows", "Accuracy", "Balanced accuracy", "Log loss"], facts.values(), strict=True)
    )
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
    rows += [
        [label, one["n_rows"], one["precision"], one["recall"]]
        for label, one in zip(labels, by_class, strict=True)
    ]
    if is_narrow:
        rows[0] += ["  predicted:", *labels]
        for row, counts in zip(rows[1:], confusion, strict=True):
            row += ["", *counts]
    return format_table(rows)
