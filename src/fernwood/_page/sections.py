"""What each section of the page shows; None if it does not apply. `page.html` has the words."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._data.frames import categorize
from .._estimator import model_of
from .._models.bagging import BaggingModel
from .._models.base import TableModel
from .._models.boosting import BoostingModel
from .._models.ransac import RansacModel
from .._models.tree_ensemble import TreeEnsemble
from .._report.column_summary import summarise
from .._report.description import changed_parameters
from .._report.importances import Importances
from .._report.learning_curves import learning_curve, members_of
from .._report.result import Report
from .._report.scored_rows import LabelledRows, Scored, some_of
from .._report.table_scores import output_titles
from . import pictures

Section = dict[str, Any]

_MOST_OUTPUTS_LISTED, _MOST_OUTPUTS_DRAWN = 50, 4
_MOST_CLASSES, _MOST_CLASSES_RANKED = 30, 15
_MOST_COLUMNS = 60
_MOST_DOTS = 3000
_TREE_DEPTH = 3


def heading(model: Any, title: str | None) -> Section:
    name, fitted = type(model).__name__, model_of(model, TableModel)
    return {
        "title": title or name,
        "model": name,
        "parameters": changed_parameters(model),
        "sizes": {size.removeprefix("n_"): count for size, count in fitted.sizes().items()},
        "targets": [target for target in fitted.targets.names if target],
    }


def scores(model: Any, trials: list[Scored], training: LabelledRows | None) -> Section:
    outputs, first = model_of(model, TableModel).targets, trials[0]
    n_repeated = first.rows.n_also_in(training) if training and first.source == "test" else 0
    return {
        "has_classes": bool(outputs.classes),
        "targets": output_titles(outputs)[:_MOST_OUTPUTS_LISTED],
        "n_targets": len(outputs.names),
        "trials": trials,
        "n_repeated": n_repeated,
        "can_have_bags": hasattr(model, "oob_score") and not hasattr(model, "oob_score_"),
    }


def errors(model: Any, trial: Scored) -> list[Section]:
    outputs, shown = model_of(model, TableModel).targets, []
    for index, name in enumerate(output_titles(outputs)[:_MOST_OUTPUTS_DRAWN]):
        if outputs.classes:
            facts = _confusion(trial.scores[index])
        else:
            facts = _residuals(trial.rows.truths[index, trial.chosen], trial.predicted[index])
        shown.append(facts | {"name": name})
    return shown


def _confusion(score: Report) -> Section:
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
            true, guessed = divmod(cell, len(classes))
            if count := wrong[true, guessed]:
                mistakes.append((classes[true]["label"], classes[guessed]["label"], count))
    return {"n_classes": len(classes), "worst": worst[:_MOST_CLASSES_RANKED], "mistakes": mistakes}


def _residuals(truth: np.ndarray, predicted: np.ndarray) -> Section:
    residuals, dots = truth - predicted, some_of(len(truth), _MOST_DOTS)
    return {
        "scatter": pictures.residuals_by_prediction(predicted[dots], residuals[dots]),
        "n_dots": len(dots),
        "histogram": pictures.residual_histogram(residuals),
    }


def curve(model: Any, trials: list[Scored], training: LabelledRows | None) -> Section | None:
    fitted, (n_members, members) = model_of(model, TableModel), members_of(model)
    if n_members == 1:
        return None
    if isinstance(fitted, BoostingModel) and training and trials[0].source == "test":
        trials = [*trials, Scored.of(model, "training", training)]  # the gap shows overfitting
    found = {trial.source: learning_curve(model, trial) for trial in trials}
    curves = {source: one for source, one in found.items() if one}
    if not curves:
        return None
    measure = "Accuracy" if fitted.targets.classes else "R²"
    return {
        "picture": pictures.curves(curves, members, measure),
        "measure": measure,
        "members": members,
        "samples": [(one, curves[one.source].n_rows) for one in trials if one.source in curves],
    }


def importances(model: Any, found: Importances | None) -> Section | None:
    if found is None or not found.values.any():
        return None
    fitted = model_of(model, TableModel)
    return {
        "picture": pictures.bars(fitted.schema.labels, found.values),
        "measure": found.measure,
        "is_boosted": isinstance(fitted, BoostingModel),
    }


def tree(model: Any) -> Section | None:
    fitted = trees = model_of(model, TableModel)
    sizes, scored_class = fitted.sizes(), None
    if isinstance(fitted, BaggingModel) and fitted.forest:
        trees = fitted.forest  # whose trees, unlike `estimators_`, number all the columns
    elif isinstance(fitted, RansacModel):
        trees = getattr(fitted.estimator, "_fitted", fitted)
    elif isinstance(fitted, BoostingModel) and "n_trees" in sizes:
        member = model.estimators_[0]
        trees = model_of(member[0] if isinstance(member, list) else member, TableModel)
        if fitted.targets.classes and not trees.targets.classes:
            classes = fitted.targets.classes[0].tolist()
            scored_class = classes[-1 if len(classes) == 2 else 0]
    if not isinstance(trees, TreeEnsemble):
        return None
    if trees.schema.names is None:  # a member that was fitted on the bare numbers
        trees = replace(trees, schema=replace(trees.schema, names=fitted.schema.names))
    return {
        "picture": pictures.tree(trees, _TREE_DEPTH),
        "is_alone": sizes.get("n_trees", len(trees.trees)) == 1,
        "is_cut": trees.trees[0].splits.depths()[-1] > _TREE_DEPTH,
        "scored_class": scored_class,
    }


def data(
    model: Any,
    training: LabelledRows | None,
    tested: LabelledRows | None,
    found: Importances | None,
) -> Section:
    fitted, rows = model_of(model, TableModel), training or tested
    assert rows is not None
    schema, targets = fitted.schema, []
    titles = output_titles(fitted.targets)[:_MOST_OUTPUTS_LISTED]
    for name, truth in zip(titles, rows.truths, strict=False):
        if fitted.targets.classes:
            labels = categorize(truth.tolist())
            targets.append(summarise(name, "category", labels.categories, labels.codes))
        else:
            targets.append(summarise(name, "number", [], truth))
    listed = np.arange(len(schema.kinds))
    ranks = found.values if found and len(listed) > _MOST_COLUMNS else None
    listed = (listed if ranks is None else np.argsort(-ranks, kind="stable"))[:_MOST_COLUMNS]
    columns = []
    for index in listed:
        values = rows.matrix[:, [index]]
        values = (values.toarray() if issparse(values) else values).ravel()
        known = schema.labels[index], schema.kinds[index], schema.categories[index]
        columns.append(summarise(*known, values))
    return {
        "source": "training" if training else "test",
        "n_rows": len(rows),
        "n_columns": len(schema.kinds),
        "is_ranked": ranks is not None,
        "targets": targets,
        "columns": columns,
    }
