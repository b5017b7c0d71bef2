"""Ranking models by how well they predict rows that they have not seen."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from .._engine.arrays import power_of_two_near
from .._models.base import TableModel
from .._runtime.progress import progress
from .._runtime.waiting import working_time
from .._text import counted, format_table, printable
from ..tabular.base import TableEstimator
from .baselines import baselines
from .cross_validation import Examples, Folds
from .result import Report


def compare_models(
    known: TableModel, examples: Examples, validation: Examples | Folds, *, verbose: bool = False
) -> Report:
    """Score every model on test rows, or on folds of `examples`. The best comes first."""
    trials: Iterable[tuple[Examples, Examples]]
    if isinstance(validation, Examples):
        trials, n_folds, truth = [(examples, validation)], None, validation.y
    else:
        trials = ((examples.take(learned), examples.take(scored)) for learned, scored in validation)
        n_folds, truth = len(validation), examples.y
    has_classes = bool(known.targets.classes)
    entries = [_Entry(*pair) for pair in baselines(known, len(examples.y)).items()]
    with progress("Comparing models", len(entries) * (n_folds or 1), verbose) as advance:
        for training, held_out in trials:
            for entry in entries:
                entry.take_part(training, held_out)
                advance()
    results = [entry.result(truth, has_classes) for entry in entries]
    facts = {
        "task": "classification" if has_classes else "regression",
        "measure": "accuracy" if has_classes else "r2",
        "n_rows": len(examples.y),
        "n_columns": len(known.schema.kinds),
        "n_folds": n_folds,
        "n_test_rows": None if n_folds else len(truth),
        "baseline": float(np.mean(truth == np.bincount(examples.y).argmax()))
        if has_classes
        else None,
        "models": sorted(results, key=lambda one: np.inf if one["error"] else -one["score"]),
    }
    return Report(facts, _text(facts))


@dataclass
class _Entry:
    """One model's record over the folds."""

    name: str
    template: Any
    outcomes: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)  # true, predicted
    seconds: list[tuple[float, float]] = field(default_factory=list)  # to fit, to predict
    converged: bool = True
    error: str | None = None

    def take_part(self, training: Examples, held_out: Examples) -> None:
        if self.error:
            return
        model = clone(self.template)
        is_own = isinstance(model, TableEstimator)
        X, unseen = (one.table if is_own else one.matrix for one in (training, held_out))
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                _, fitting = _timed(model.fit, X, training.y)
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
        losses, scales = [true != guess for true, guess in outcomes], np.ones(len(truth))
    else:
        unit = power_of_two_near(np.abs(truth).max())
        losses = [np.square(true / unit - guess / unit) for true, guess in outcomes]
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
