"""The sections on a classifier of one target: how it ranks rows, and what thresholds would do."""

from typing import Any

import numpy as np

from .._io.columns import positions_in
from .._models.base import TableModel
from .._report.class_scores import PREDICTED, PROBABILITIES, missed_class, tallies_of
from .._report.scored_rows import ScoredRows
from . import pictures

_MOST_CLASSES_DRAWN = 6
_MOST_BINS, _FEWEST_BINS, _ROWS_A_BIN = 12, 2, 25


def classes_to_draw(model: TableModel, scored: ScoredRows) -> list[int]:
    """Of the first target: the positive class, and among more than two the hardest to rank."""
    n_classes, by_class = len(model.targets.classes[0]), scored.scores[0]["classes"]
    if n_classes == 2:
        return [1 if model.positive is None else model.positive]
    ranked = [number for number in range(n_classes) if by_class[number]["roc_auc"] is not None]
    ranked.sort(key=lambda number: (number != model.positive, by_class[number]["roc_auc"]))
    return ranked[:_MOST_CLASSES_DRAWN]


def ranking(model: TableModel, scored: ScoredRows) -> dict[str, Any] | None:
    if len(model.targets.classes) != 1:
        return None
    labels, (outcomes,), (scores,) = model.classes_.tolist(), scored.predicted, scored.scores
    true = positions_in(labels, scored.rows.y_true[0, scored.chosen].tolist())
    tallies = tallies_of(true, outcomes)
    if not (drawn := [number for number in classes_to_draw(model, scored) if number in tallies]):
        return None
    curves = {labels[number]: tallies[number] for number in drawn}
    bins = {
        labels[one]: calibration_bins(outcomes[:, PROBABILITIES][:, one], true == one)
        for one in drawn
    }
    roc_point = recall_point = None  # where the model's own predictions lie
    if len(drawn) == 1:
        own = scores["classes"][drawn[0]]
        roc_point = np.mean(outcomes[true != drawn[0], PREDICTED] == drawn[0]), own["recall"]
        recall_point = None if own["precision"] is None else (own["recall"], own["precision"])
    return {
        "roc": pictures.roc(curves, roc_point),
        "precision_recall": pictures.precision_recall(curves, recall_point),
        "calibration": pictures.calibration(bins),
        "labels": list(curves),
        "n_classes": len(labels),
        "classes": scores["classes"] if len(labels) > 2 else [],
    }


def thresholds(model: TableModel, scored: ScoredRows) -> dict[str, Any] | None:
    scores = scored.scores[0]
    if len(model.targets.classes) != 1 or not scores["thresholds"]:
        return None
    return {
        "rows": scores["thresholds"],
        "label": scores["positive"],
        "own": scores["threshold"],
        "share": scores["classes"][model.positive]["n_rows"] / scores["n_rows"],
        "missed": missed_class(scores),
    }


def calibration_bins(probabilities: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
    """(3, bins): the mean probability, the share of positive rows, and its standard error.

    Bins lie between equal numbers of rows and equal sums of probability, so that a rare class has
    some where it is likely. Equal probabilities share a bin.
    """
    values, places, counts = np.unique(probabilities, return_inverse=True, return_counts=True)
    masses = counts * (values + probabilities.mean() + 1e-12)
    n_bins = np.clip(len(probabilities) // _ROWS_A_BIN, _FEWEST_BINS, _MOST_BINS)
    bins = ((np.cumsum(masses) - masses / 2) / masses.sum() * n_bins).astype(int)
    bins = np.unique(bins, return_inverse=True)[1][places]
    sizes = np.bincount(bins)
    means, shares = (np.bincount(bins, own) / sizes for own in (probabilities, is_positive))
    smoothed = (shares * sizes + 1) / (sizes + 2)
    return np.array([means, shares, np.sqrt(smoothed * (1 - smoothed) / sizes)])
