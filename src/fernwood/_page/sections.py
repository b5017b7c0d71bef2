"""What each section of the page shows; None if it does not apply. `page.html` has the words."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.checks import is_sparse
from .._data.frames import categorize
from .._engine.arrays import power_of_two_near
from .._models.base import TableModel
from .._report.dependence import partial_dependence
from .._report.description import changed_parameters, decision_rows
from .._report.importances import Importances
from .._report.learning_curves import learning_curve
from .._report.scored_rows import LabelledRows, ScoredRows, sample_rows
from .._report.table_scores import output_titles, what_rows_chose
from .._report.wrappers import WrappedModel
from .._text import Report, counted, format_number, printable, shorten
from . import pictures
from .decisions import classes_to_draw

Section = dict[str, Any]

_MOST_OUTPUTS_LISTED, _MOST_OUTPUTS_DRAWN = 50, 4
_MOST_CLASSES, _MOST_CLASSES_RANKED = 30, 15
_MOST_COLUMNS = 60
_MOST_DOTS = 3000
_TREE_DEPTH = 3
_MOST_DEPENDENCES = 6


@dataclass(frozen=True)
class Sections:
    estimator: Any
    model: TableModel
    training: LabelledRows | None
    test: LabelledRows | None
    evaluations: list[ScoredRows]  # the most trustworthy first
    best_importances: Importances | None

    def heading(self, given: Any, title: str | None) -> Section:
        """`given` is the estimator, or a wrapper around it."""
        name, code = type(given).__name__, " ".join(repr(given).split())
        if not isinstance(self.model, WrappedModel):
            settings = changed_parameters(self.estimator).items()
            listed = ", ".join(f"{key}={shorten(repr(value), 200)}" for key, value in settings)
            code = f"{type(self.estimator).__name__}({listed})"
        return {
            "title": title or name,
            "code": code,
            "decision": decision_rows(self.model),
            "sizes": {size.removeprefix("n_"): count for size, count in self.model.sizes().items()},
            "targets": list(filter(None, self.model.targets.names)),
        }

    def scores(self, reads_table: bool) -> Section:
        model, targets, estimator = self.model, self.model.targets, self.estimator
        test, training = self.test if reads_table else None, self.training
        seen = None if training else model.training_rows
        has_own = any(one.source == "held-out" for one in self.evaluations)
        return {
            "has_classes": bool(targets.classes),
            "targets": output_titles(targets)[:_MOST_OUTPUTS_LISTED],
            "n_targets": len(targets.names),
            "evaluations": self.evaluations,
            "n_repeated": test.n_also_in(training) if test and training else 0,
            "was_fitted_on_test": test and seen and seen.matches(test.matrix),
            "test_chose": test and what_rows_chose(model, test.matrix),
            "choices": " and ".join(model.decision.bases),
            "held_out_score": None
            if has_own or not model.decision.is_plain
            else getattr(estimator, "held_out_score_", None),
            "could_be_out_of_bag": hasattr(estimator, "oob_score")
            and not hasattr(estimator, "oob_score_"),
        }

    def errors(self) -> list[Section]:
        targets, first, sections = self.model.targets, self.evaluations[0], []
        for index, name in enumerate(output_titles(targets)[:_MOST_OUTPUTS_DRAWN]):
            if targets.classes:
                facts = confusion_section(first.scores[index])
            else:
                facts = _residuals(first.rows.y_true[index, first.chosen], first.predicted[index])
            sections.append(facts | {"name": name})
        return sections

    def curve(self, evaluations: list[ScoredRows]) -> Section | None:
        model = self.model
        if model.n_stages == 1:
            return None
        found = {one.source: learning_curve(self.estimator, one) for one in evaluations}
        curves = {source: one for source, one in found.items() if one}
        if not curves:
            return None
        measure = "Brier score" if model.targets.classes else "R²"
        drawn = [one for one in evaluations if one.source in curves]
        return {
            "picture": pictures.curves(curves, model.stage_noun, measure),
            "measure": measure,
            "members": model.stage_noun,
            "is_calibrated": model.decision.calibration is not None,
            "samples": [(one, curves[one.source].n_rows) for one in drawn],
        }

    def importances(self) -> Section | None:
        found = self.best_importances
        if found is None or not found.values.any():
            return None
        return {
            "picture": pictures.bars(self.model.schema.labels, found.values),
            "measure": found.measure,
            "meaning": self.model.importance_meaning,
        }

    def dependence(self) -> Section | None:
        model, found, rows = self.model, self.best_importances, self.test or self.training
        if found is None or rows is None or is_sparse(rows.matrix):
            return None
        lines, what = {"": 0}, output_titles(model.targets)[0]
        if model.targets.classes:
            labels = model.targets.classes[0].tolist()
            lines = {labels[one]: one for one in classes_to_draw(model, self.evaluations[0])}
        if not lines:  # there are too many classes
            return None
        leading = np.argsort(-found.values, kind="stable")[:_MOST_DEPENDENCES]
        leading = leading[found.values[leading] > 0]
        known = {one: partial_dependence(self.estimator, rows, one) for one in leading}
        curves = {column: one for column, one in known.items() if one}
        if not curves:
            return None
        means = np.concatenate([one.means[:, list(lines.values())] for one in curves.values()])
        limits = means.min(), means.max()
        return {
            "pictures": [
                (
                    model.schema.labels[column],
                    pictures.dependence(model, column, one, lines, limits),
                )
                for column, one in curves.items()
            ],
            "labels": list(lines) if model.targets.classes else [],
            "target": what if len(model.targets.names) > 1 else None,
            "n_rows": next(iter(curves.values())).n_rows,
            "source": "test" if self.test else "training",
        }

    def tree(self) -> Section | None:
        if (trees := self.model.trees_to_show()) is None:
            return None
        scored_class = None
        if self.model.targets.classes and not trees.targets.classes:  # its leaves hold scores
            classes = self.model.targets.classes[0].tolist()
            scored_class = classes[-1 if len(classes) == 2 else 0]
        return {
            "picture": pictures.tree(trees, _TREE_DEPTH),
            "is_alone": self.model.sizes().get("n_trees", len(trees.trees)) == 1,
            "is_cut": trees.trees[0].splits.depths()[-1] > _TREE_DEPTH,
            "scored_class": scored_class,
            "has_derived_tests": (
                trees.trees[0].splits.column >= len(self.model.schema.kinds)
            ).any(),
        }

    def data(self) -> Section:
        schema, rows, found = self.model.schema, self.training or self.test, self.best_importances
        assert rows is not None
        targets, titles = [], output_titles(self.model.targets)[:_MOST_OUTPUTS_LISTED]
        for name, y_true in zip(titles, rows.y_true, strict=False):
            if self.model.targets.classes:
                labels = categorize(y_true.tolist())
                targets.append(_summary(name, "category", labels.categories, labels.codes))
            else:
                targets.append(_summary(name, "number", [], y_true))
        listed = np.arange(len(schema.kinds))
        ranks = found.values if found and len(listed) > _MOST_COLUMNS else None
        listed = (listed if ranks is None else np.argsort(-ranks, kind="stable"))[:_MOST_COLUMNS]
        columns = []
        for index in listed:
            values = rows.matrix[:, [index]]
            values = (values.toarray() if is_sparse(values) else values).ravel()
            known = schema.labels[index], schema.kinds[index], schema.categories[index]
            columns.append(_summary(*known, values))
        return {
            "source": "training" if self.training else "test",
            "n_rows": len(rows),
            "n_columns": len(schema.kinds),
            "is_ranked": ranks is not None,
            "targets": targets,
            "columns": columns,
        }


def confusion_section(score: Report) -> Section:
    classes, confusion = score["classes"], score["confusion"]
    if len(classes) <= _MOST_CLASSES:
        return {"classes": classes, "confusion": confusion}
    present = [one for one in classes if one["n_rows"]]
    worst = sorted(present, key=lambda one: (one["recall"], -one["n_rows"]))
    mistakes = []
    if confusion is not None:
        wrong = np.array(confusion)
        np.fill_diagonal(wrong, 0)
        for cell in np.argsort(-wrong, axis=None, kind="stable")[:_MOST_CLASSES_RANKED]:
            true, predicted = divmod(cell, len(classes))
            if count := wrong[true, predicted]:
                mistakes.append((classes[true]["label"], classes[predicted]["label"], count))
    return {"n_classes": len(classes), "worst": worst[:_MOST_CLASSES_RANKED], "mistakes": mistakes}


def _residuals(y_true: np.ndarray, predicted: np.ndarray) -> Section:
    residuals, dots = y_true - predicted, sample_rows(len(y_true), _MOST_DOTS)
    return {
        "scatter": pictures.residuals_by_prediction(predicted[dots], residuals[dots]),
        "n_dots": len(dots),
        "histogram": pictures.residual_histogram(residuals),
    }


def _summary(name: str, kind: str, categories: list[Any], column: np.ndarray) -> Section:
    """`column` holds numbers, seconds since 1970 or positions in `categories`; NaN if missing."""
    present = column[~np.isnan(column)].astype(np.float64)
    if len(present) == 0:
        text = "none"
    elif kind == "category":
        sizes = np.bincount(present.astype(int))
        count = counted(int(np.count_nonzero(sizes)), "level")
        share = sizes.max() / len(column)
        text = f"{count}; commonest {printable(categories[sizes.argmax()])} ({share:.0%})"
    else:
        unit = power_of_two_near(np.abs(present).max())  # keeps the mean of two in range
        figures = present.min(), np.median(present / unit) * unit, present.max()
        least, median, most = map(_format_date if kind == "date" else format_number, figures)
        is_constant = figures[0] == figures[2]
        text = f"always {least}" if is_constant else f"{least} to {most}; median {median}"
    return {"name": name, "kind": kind, "missing": 1 - len(present) / len(column), "text": text}


def _format_date(seconds: float) -> str:
    return str(np.datetime_as_string(np.datetime64(round(seconds), "s"), unit="auto"))
