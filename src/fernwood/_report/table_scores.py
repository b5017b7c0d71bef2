"""How well a model predicts rows whose targets are known."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import repeat
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing

from .._data.targets import Targets, target_matrix, target_names
from .._engine.arrays import power_of_two_near, row_blocks
from .._estimator import change_model, model_of
from .._io.columns import Table, positions_in
from .._models.base import TableModel
from .._models.decision import Decision, usual_positive
from .._text import Report, format_table, printable
from .._warnings import warn
from .class_scores import MOST_CLASSES_SHOWN, PREDICTED, class_outcomes, score_classes
from .wrappers import WrappedModel, table_estimator


def evaluate_on_table(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    interval: float | None = None,
    threshold: float | None = None,
    positive: Any = None,
    **options: Any,
) -> Report:
    if y is None:
        raise TypeError("evaluate needs the true targets, y.")
    estimator = overruled(table_estimator(estimator, y), threshold, positive)
    if options:
        raise TypeError(f"evaluate takes {min(options)!r} only for a detector.")
    model = model_of(estimator, TableModel)
    if interval is not None and not model.has_intervals:
        raise ValueError(
            f"This {model.name} gives no intervals; train gradient boosting or a forest for "
            "regression, with quantiles=True."
        )
    y_true, outcomes = outcomes_on(estimator, X, y)
    reports = score_outputs(model, y_true, outcomes)
    with ignoring_unseen_categories():
        if interval is not None:
            return _with_interval(
                reports[0], y_true[0], model.predict_interval(X, interval), interval
            )
        if model.decision.bases and (chosen := what_rows_chose(model, model.encode(X))):
            warn(f"These rows chose the model's {chosen}, so it scores too well; use other rows.")
    if len(reports) == 1:
        return reports[0]
    titles = output_titles(model.targets)
    texts = [f"{printable(title)}\n{report}" for title, report in zip(titles, reports, strict=True)]
    return Report({"targets": model.targets.names, "outputs": reports}, "\n\n".join(texts))


def overruled(estimator: Any, threshold: float | None, positive: Any) -> Any:
    """A copy that has this threshold or this positive class, if either is given."""
    if threshold is None and positive is None:
        return estimator
    model = model_of(estimator, TableModel)
    changed = model.with_threshold(threshold, positive)
    if threshold is None and model.decision.threshold is not None:
        if changed.positive == model.positive:
            return estimator
        raise ValueError(
            f"The model's threshold is for the class {model.positive_class!r}; to make "
            f"{changed.positive_class!r} the positive one, give a threshold for it too."
        )
    copy = object.__new__(type(estimator))  # `copy.copy` would go through its saved state
    vars(copy).update(vars(estimator))
    change_model(copy, changed)
    return copy


def what_rows_chose(model: TableModel, matrix: Any) -> str:
    """Such as "calibration and threshold". Empty if these rows had no say in either."""
    return " and ".join(
        name
        for name, basis in model.decision.bases.items()
        if (rows := basis.fingerprint or model.training_rows) and rows.matches(matrix)
    )


def predictions_of(estimator: Any, X: Any) -> list[np.ndarray]:
    """For each output, the rows' values, or their (rows, classes) probabilities."""
    model = model_of(estimator, TableModel)
    predictor = model if isinstance(model, WrappedModel) else estimator  # a user's subclass, maybe
    if not model.targets.classes:
        return list(np.atleast_2d(predictor.predict(X).T))
    probabilities = predictor.predict_proba(X)
    return probabilities if isinstance(probabilities, list) else [probabilities]


def outcomes_on(estimator: Any, X: Any, y: Any) -> tuple[np.ndarray, list[np.ndarray]]:
    """`true_targets`, and the `outcomes_of` the estimator's predictions."""
    model, (n_rows, blocks) = model_of(estimator, TableModel), _predict_blocks(estimator, X)
    y_true = true_targets(model.targets, y, n_rows)
    outcomes = outcomes_of(model.targets, y_true, blocks, model.decision)
    if isinstance(model, WrappedModel) and model.targets.classes and model.decides:
        with ignoring_unseen_categories():
            for own, numbers in zip(outcomes, model.class_numbers(X), strict=True):
                own[:, PREDICTED] = numbers
    return y_true, outcomes


def _predict_blocks(estimator: Any, X: Any) -> tuple[int, Iterable[list[np.ndarray]]]:
    """The number of rows, and `predictions_of` them: a block at a time, if classes are many."""
    model = model_of(estimator, TableModel)
    if not model.targets.classes or model.targets.width <= MOST_CLASSES_SHOWN:
        predicted = predictions_of(estimator, X)
        return len(predicted[0]), [predicted]
    matrix = model.encode(X)
    n_rows, table = matrix.shape[0], X.tocsr() if issparse(X) else X

    def of_block(rows: slice) -> list[np.ndarray]:
        some = np.arange(rows.start, rows.stop)
        with ignoring_unseen_categories():
            return predictions_of(estimator, X if len(some) == n_rows else take_rows(table, some))

    return n_rows, map(of_block, row_blocks(n_rows, model.targets.width))


def take_rows(table: Any, rows: np.ndarray) -> Any:
    return table.take(rows) if isinstance(table, Table) else _safe_indexing(table, rows)


@contextmanager
def ignoring_unseen_categories() -> Iterator[None]:
    """Encoding has warned of them, once and for the whole table."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Column .* has a category that training did not see")
        yield


def outcomes_of(
    targets: Targets, y_true: np.ndarray, blocks: Iterable[list[np.ndarray]], decision: Decision
) -> list[np.ndarray]:
    """What scores need of blocks of predictions, for each output: values, or `class_outcomes`."""
    outputs, parts, first = zip(targets.classes, y_true, strict=False), [], 0
    true = [positions_in(classes.tolist(), labels.tolist()) for classes, labels in outputs]
    for block in blocks:
        if targets.classes:
            block = [
                class_outcomes(shares, decision.classes(shares), own[first : first + len(shares)])
                for shares, own in zip(block, true, strict=True)
            ]
        parts.append(block)
        first += len(block[0])
    return list(map(np.concatenate, zip(*parts, strict=True)))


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
    model: TableModel, y_true: np.ndarray, outcomes: list[np.ndarray]
) -> list[Report]:
    """`outcomes` are as `outcomes_of` gives them."""
    classes = model.targets.classes
    if not classes:
        return list(map(_regression, y_true, outcomes))
    positives = [model.positive] if len(classes) == 1 else map(usual_positive, classes)
    thresholds = repeat(model.decision.threshold)
    return list(map(score_classes, y_true, outcomes, classes, positives, thresholds))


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


def _with_interval(scores: Report, y_true: np.ndarray, bounds: np.ndarray, wanted: float) -> Report:
    low, high = bounds.T
    facts = {
        "interval": float(wanted),
        "coverage": float(np.mean((low <= y_true) & (y_true <= high))),
        "mean_width": float(((high - low) / len(low)).sum()),
        "median_width": float(np.median(high - low)),
    }
    titles = ["Coverage wanted", "Coverage", "Mean width", "Median width"]
    table = format_table(zip(titles, facts.values(), strict=True))
    return Report(scores | facts, f"{scores}\n\n{table}")
