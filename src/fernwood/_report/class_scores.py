"""A classifier's scores: how it ranks rows, how good its probabilities are, and what it decides."""

import math
from typing import Any

import numpy as np

from .._models.decision import Tally
from .._text import Report, counted, format_share, format_table, printable
from .._warnings import warn

MOST_CLASSES_SHOWN = 30  # and ranked, which takes each row's probability of each class
MEASURES = {
    "roc_auc": "ROC AUC",
    "average_precision": "Average precision",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
}
# The columns of `class_outcomes`.
PREDICTED, _OF_TRUE, _SQUARED_ERROR, PROBABILITIES = 0, 1, 2, slice(3, None)
_MOST_CLASSES_CONFUSED = 1000
_LEAST_PROBABILITY = 1e-15
_RECALLS = (0.1, 0.25, 0.5, 0.75, 0.9, 0.99)  # at which thresholds are listed
_REMEDY = (
    "give --threshold or\nset_threshold a probability, or train for a goal: "
    "f1, recall=0.8 or cost=5."
)


def class_outcomes(
    probabilities: np.ndarray, predicted: np.ndarray, true: np.ndarray
) -> np.ndarray:
    """What scores need of each row. `true` is -1 for a class that the model does not know."""
    n_rows, n_classes = probabilities.shape
    of_true = probabilities[np.arange(n_rows), true] * (true >= 0)
    squares = np.einsum("ij,ij->i", probabilities, probabilities) - of_true**2 + (1 - of_true) ** 2
    kept = probabilities[:, : n_classes * (n_classes <= MOST_CLASSES_SHOWN)]
    # For two classes, the Brier score is by custom that of just one.
    return np.column_stack([predicted, of_true, squares / (2 if n_classes == 2 else 1), kept])


def brier_scores(outcomes: np.ndarray) -> np.ndarray:
    return outcomes[:, _SQUARED_ERROR]


def tallies_of(true: np.ndarray, outcomes: np.ndarray) -> dict[int, Tally]:
    """Of each class against the rest, if the rows have both."""
    return {
        number: Tally.of(column, true == number)
        for number, column in enumerate(outcomes[:, PROBABILITIES].T)
        if 0 < np.count_nonzero(true == number) < len(true)
    }


def measures_of(
    true: np.ndarray, outcomes: np.ndarray, tallies: dict[int, Tally], only: int | None
) -> dict[str, Any]:
    """The `MEASURES`. Those of ranking are of `only` that class, or else means over the classes."""
    ranked = [tally for number, tally in tallies.items() if only in (None, number)]
    is_right = outcomes[:, PREDICTED] == true
    numbers = np.unique(true, return_inverse=True)[1]
    return {
        "roc_auc": _mean([tally.roc_auc() for tally in ranked]),
        "average_precision": _mean([tally.average_precision() for tally in ranked]),
        "log_loss": float(abs(np.log(outcomes[:, _OF_TRUE].clip(_LEAST_PROBABILITY)).mean())),
        "brier": float(brier_scores(outcomes).mean()),
        "accuracy": float(is_right.mean()),
        "balanced_accuracy": float(np.mean(np.bincount(numbers, is_right) / np.bincount(numbers))),
    }


def constant_guess(true: np.ndarray, n_classes: int, only: int | None) -> dict[str, Any]:
    """The `MEASURES` of giving every row the classes' shares among these rows."""
    numbers, counts = np.unique(true, return_counts=True)
    shares = counts / len(true)
    is_ranked = (numbers >= 0) & (numbers < n_classes) & (shares < 1)
    is_ranked &= (n_classes <= MOST_CLASSES_SHOWN) if only is None else (numbers == only)
    return {
        "roc_auc": 0.5 if is_ranked.any() else None,
        "average_precision": _mean(shares[is_ranked].tolist()),
        "log_loss": float(abs((shares * np.log(shares)).sum())),
        "brier": float(1 - np.square(shares).sum()) / (2 if n_classes == 2 else 1),
        "accuracy": float(shares.max()),
        "balanced_accuracy": 1 / len(shares),
    }


def _mean(values: list[float]) -> float | None:
    return float(np.mean(values)) if values else None


def score_classes(
    y_true: np.ndarray,
    outcomes: np.ndarray,
    classes: np.ndarray,
    positive: int | None,
    threshold: float | None,
    lists_threshold: bool = True,
    remedy: str = _REMEDY,
) -> Report:
    """`lists_threshold` is False if these rows chose it, and so would flatter it.

    `remedy` says how to find more of a positive class that is mostly missed.
    """
    number_of = {label: number for number, label in enumerate(classes.tolist())}
    true = np.array([number_of.setdefault(label, len(number_of)) for label in y_true.tolist()])
    labels, predicted = list(map(plain_label, number_of)), outcomes[:, PREDICTED].astype(int)
    if n_unknown := np.count_nonzero(true >= len(classes)):
        warn(
            f"{n_unknown:,} of {len(true):,} rows have a label that the model does not "
            f"know, such as {labels[len(classes)]!r}; they count as wrong."
        )
    n_true, n_predicted, n_right = (
        np.bincount(numbers, minlength=len(labels)).tolist()
        for numbers in (true, predicted, true[true == predicted])
    )
    tallies, only = tallies_of(true, outcomes), positive if len(classes) == 2 else None
    by_class = [
        {
            "label": label,
            "n_rows": n_true[number],
            "precision": n_right[number] / n_predicted[number] if n_predicted[number] else None,
            "recall": n_right[number] / n_true[number] if n_true[number] else None,
            "roc_auc": tallies[number].roc_auc() if number in tallies else None,
            "average_precision": tallies[number].average_precision() if number in tallies else None,
        }
        for number, label in enumerate(labels)
    ]
    facts: dict[str, Any] = {
        "n_rows": len(true),
        **measures_of(true, outcomes, tallies, only),
        "constant_guess": constant_guess(true, len(classes), only),
        "positive": None if positive is None else labels[positive],
        "threshold": threshold,
        "thresholds": [],
        "classes": by_class,
        "confusion": None,
    }
    if positive in tallies:
        facts["thresholds"] = _thresholds(tallies[positive], threshold if lists_threshold else None)
    if len(labels) <= _MOST_CLASSES_CONFUSED:
        confusion = np.bincount(true * len(labels) + predicted, minlength=len(labels) ** 2)
        facts["confusion"] = confusion.reshape(len(labels), -1).tolist()
    return Report(facts, _text(facts, len(classes), remedy))


def plain_label(label: Any) -> Any:
    return label if isinstance(label, str | int | float) else str(label)


def missed_class(scores: dict[str, Any]) -> dict[str, Any] | None:
    """The positive class, if it is ranked better than by chance but mostly missed by default."""
    for one in scores["classes"]:
        if one["label"] == scores["positive"] and scores["threshold"] is None:
            return one if (one["roc_auc"] or 0) > 0.5 and one["recall"] < 0.5 else None
    return None


def _thresholds(tally: Tally, own: float | None) -> list[dict[str, float | None]]:
    """What some short thresholds would do, from the highest down."""
    reaching = tally.thresholds[np.searchsorted(tally.recalls, _RECALLS)].tolist()
    wanted = {*map(_rounded_down, reaching)} - {0.0} | ({own} if own is not None else set())
    hits, flagged = np.r_[0, tally.hits], np.r_[0, tally.hits + tally.false_alarms]
    rows = []
    for threshold in sorted(wanted, reverse=True):
        at = np.count_nonzero(tally.thresholds >= threshold)
        rows.append(
            {
                "threshold": threshold,
                "flagged": float(flagged[at] / flagged[-1]),
                "precision": float(hits[at] / flagged[at]) if at else None,
                "recall": float(hits[at] / hits[-1]),
                "f1": float(2 * hits[at] / (flagged[at] + hits[-1])),
            }
        )
    return rows


def _rounded_down(probability: float) -> float:
    """To two digits of its distance from 0 or 1, and at most nine decimals."""
    scale = 10 ** (1 - math.floor(math.log10(max(min(probability, 1 - probability), 1e-8))))
    return math.floor(probability * scale + 1e-9) / scale


def _text(facts: dict[str, Any], n_classes: int, remedy: str) -> str:
    rows = [[counted(facts["n_rows"], "row"), "model", "constant guess"]]
    for key, title in MEASURES.items():
        if facts[key] is not None:
            rows.append([title, facts[key], facts["constant_guess"][key]])
    notes, label = [], printable(repr(facts["positive"]))
    if n_classes > 2 and facts["roc_auc"] is not None:
        notes.append("ROC AUC and average precision (AP) are means over the classes.")
    if facts["threshold"] is not None:
        notes.append(
            f"The positive class is {label}, predicted from a probability of "
            f"{facts['threshold']:.9g} up."
        )
    elif facts["positive"] is not None:
        notes.append(f"The positive class is {label}. The likeliest class is predicted.")
    parts = [format_table(rows), "\n".join(notes)]
    if len(facts["classes"]) <= MOST_CLASSES_SHOWN:
        parts.append(_class_table(facts["classes"], facts["confusion"], n_classes > 2))
    if facts["thresholds"]:
        table: list[list[Any]] = [["threshold", "rows flagged", "precision", "recall", "F1"]]
        for one in facts["thresholds"]:
            threshold, flagged, *scores = one.values()
            table.append([f"{threshold:.9g}", format_share(flagged), *scores])
        parts.append(format_table(table))
    if missed := missed_class(facts):
        parts.append(
            f"Predicting the likeliest class finds {format_share(missed['recall'])} of {label}. To "
            f"find more, {remedy}"
        )
    return "\n\n".join(filter(None, parts))


def _class_table(by_class: list[dict[str, Any]], confusion: list[list[int]], ranks: bool) -> str:
    labels = [str(one["label"]) for one in by_class]
    is_narrow = sum(max(len(label), 4) + 2 for label in labels) <= 70
    titles = {"n_rows": "rows", "precision": "precision", "recall": "recall"}
    titles |= {"roc_auc": "ROC AUC", "average_precision": "AP"} if ranks else {}
    rows: list[list[Any]] = [["class", *titles.values()]]
    for label, one in zip(labels, by_class, strict=True):
        rows.append([label, *map(one.get, titles)])
    if is_narrow:
        rows[0] += ["  predicted:", *labels]
        for row, counts in zip(rows[1:], confusion, strict=True):
            row += ["", *counts]
    return format_table(rows)
