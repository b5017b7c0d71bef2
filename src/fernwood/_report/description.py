"""`fw.describe`: a fitted model's settings, size and columns."""

import inspect
from typing import Any

import numpy as np

from .._estimator import model_of
from .._models.base import TableModel
from .._models.model import Description
from .._text import Report, counted, format_cell, format_table, printable
from .rules import rules_of

_MOST_LISTED = 20
_MEASURES = ("oob_importance", "significant_importance", "importance")
_SCORES = {"oob_score": "Out-of-bag score", "held_out_score": "Held-out score"}
_RULES_HEADING = "Rules (a missing value or an unseen level takes the else branch)"


def describe(model: Any, *, max_leaves: int = 32) -> Report:
    """Describe a fitted model: its settings, size and columns, and a small tree's rules.

    Parameters
    ----------
    model : estimator
        Any fitted Fernwood model, of tables or of images.
    max_leaves : int, default=32
        The rules of a single tree are listed if it has at most this many leaves.

    Returns
    -------
    dict
        Plain values, which print as text. `fernwood describe --json` has the same keys.

    See Also
    --------
    evaluate : Score a model on labelled data.
    report : Put both on a page of HTML.

    Notes
    -----
    Every result has `model`, the name of the class, and `parameters`, those that differ from
    their defaults. The other keys depend on the model.

    - Tables: `task`, `targets`, `classes` (a list for each output), `oob_score`,
      `held_out_score`, `rules` and `columns`. A column has `name`, `kind`, `n_levels`, and if the
      model can tell, `importance` and either `oob_importance` or `significant_importance`.
    - Classifiers: `positive`, `threshold`, its `goal`, `threshold_chosen_on` and `calibrated_on`.
      The last two have the rows' `source` and `n_rows`. Each is None if it does not apply.
    - Trees, also bagged or boosted: `n_trees`, `n_leaves`, `depth`.
    - Bagging: `n_members`. Boosting: `n_rounds`, `n_members`.
    - Gradient boosting: `n_rounds`, `n_trees`, `n_leaves`.
    - Ferns: `n_ferns`, `n_tests`. RANSAC: `n_inliers`, `n_outliers`.
    - Detectors: `features`, `window`, `threshold`, `n_trees`, `training`; of a cascade also
      `n_stages`, `n_nodes`; of a Hough forest `n_leaves`, `depth`, `n_votes`.
    - Pixel forests: `classes`, `n_channels`, `reach`, `n_trees`, `n_leaves`, `depth`.
    - Classifiers of images and of sequences: `classes`, `class_sizes`, `held_out_score`,
      `n_examples`, `n_landmarks`, `n_trees`; of images also `size` and `augmented`; of sequences
      `length` and `channels` (each with `name` and `importance`).
    - Keypoint ferns: `target_size`, `n_keypoints`, `n_ferns`, `n_tests`, `n_bytes`.

    Examples
    --------
    >>> import fernwood as fw
    >>> tree = fw.DecisionTreeClassifier().fit([[1], [2]], ["no", "yes"])
    >>> fw.describe(tree)["rules"]
    ['if x0 <= 1.5: no (100% of 1 row)', 'else: yes (100% of 1 row)']
    """
    learned = model_of(model)
    facts = {"model": type(model).__name__, "parameters": changed_parameters(model)}
    if learned.kind == "table":
        own, details = _describe_table_model(model, max_leaves)
    else:
        own, details = learned.describe(), []
    summary = _summary(facts, own, learned.sizes())
    return Report(facts | own.facts, "\n\n".join([summary, *details]))


def _describe_table_model(estimator: Any, max_leaves: int) -> tuple[Description, list[str]]:
    """With the paragraphs that follow the summary."""
    from .importances import best_importances  # which imports scikit-learn

    model, best = model_of(estimator, TableModel), best_importances(estimator)
    schema, targets, sizes = model.schema, model.targets, model.sizes()
    columns: list[dict[str, Any]] = [
        {"name": name, "kind": kind, "n_levels": len(known)}
        for name, kind, known in zip(schema.labels, schema.kinds, schema.categories, strict=True)
    ]
    significant = best.values if best and best.measure == "significant splits" else None
    measures = {
        "importance": model.importances(),
        "significant_importance": significant,
        "oob_importance": getattr(estimator, "oob_importances_", None),
    }
    for measure, values in measures.items():
        for column, value in zip(columns, () if values is None else values, strict=False):
            column[measure] = float(value)
    tree = model.single_tree()
    scores = {name: getattr(estimator, f"{name}_", None) for name in _SCORES}
    rules = rules_of(tree) if tree and sizes["n_leaves"] <= max_leaves else None
    classes = _plain(targets.classes)
    facts = {
        "task": "classification" if classes else "regression",
        "targets": targets.names,
        "classes": classes,
        **sizes,
        **scores,
        **(_decision_facts(model) if classes else {}),
        "columns": columns,
        "rules": rules,
    }
    rows, caveat = decision_rows(model), "" if model.decision.is_plain else ", as it was fitted"
    for name, score in scores.items():
        if score is not None:
            rows.append((_SCORES[name], format_cell(score) + caveat))
    details = [_columns(columns)]
    if rules:
        details.append("\n".join([_RULES_HEADING + caveat, *map(printable, rules)]))
    return Description(facts, rows, list(filter(None, targets.names)), classes), details


def _decision_facts(model: TableModel) -> dict[str, Any]:
    decision = model.decision
    bases = {"threshold_chosen_on": decision.chosen_on, "calibrated_on": decision.calibrated_on}
    return {
        "positive": _plain(model.positive_class),
        "threshold": decision.threshold,
        "goal": decision.goal and str(decision.goal),
        **{key: one and {"source": one.source, "n_rows": one.n_rows} for key, one in bases.items()},
    }


def decision_rows(model: TableModel) -> list[tuple[str, str]]:
    """A classifier's positive class, calibration and threshold, each as a title and a text."""
    decision, rows = model.decision, []
    if model.positive is not None:
        rows.append(("Positive class", str(model.positive_class)))
    if decision.calibration:
        rows.append(("Calibrated", f"on {decision.calibrated_on}"))
    if decision.threshold is not None:
        how = f", chosen for {decision.goal} on {decision.chosen_on}" if decision.goal else ""
        rows.append(("Threshold", f"{decision.threshold:.9g}{how}"))
    return rows


def changed_parameters(estimator: Any) -> dict[str, Any]:
    defaults = inspect.signature(type(estimator)).parameters
    return {
        name: _plain(value)
        for name, value in estimator.get_params(deep=False).items()
        if repr(value) != repr(defaults[name].default)
    }


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return value if isinstance(value, str | int | float | None) else str(value)


def _summary(facts: dict[str, Any], own: Description, sizes: dict[str, int]) -> str:
    settings = ", ".join(f"{name}={value!r}" for name, value in facts["parameters"].items())
    rows = [("Model", f"{facts['model']}({settings})"), *(("Target", one) for one in own.targets)]
    for classes in own.classes:
        more = f" and {len(classes) - _MOST_LISTED:,} more" if len(classes) > _MOST_LISTED else ""
        rows.append(("Classes", ", ".join(map(str, classes[:_MOST_LISTED])) + more))
    counts = ", ".join(f"{name.removeprefix('n_')} {size:,}" for name, size in sizes.items())
    return format_table([*rows, ("Size", counts), *own.rows], n_left=2)


def _columns(columns: list[dict[str, Any]]) -> str:
    """Ranked by the least biased measure of importance that they have, which alone is shown."""
    measures = [name for name in _MEASURES if not np.isnan(columns[0].get(name, np.nan))]
    rows = [["column", "kind", *measures[:1]]]
    ranked = sorted(columns, key=lambda column: [-column[name] for name in measures])
    for column in ranked[:_MOST_LISTED]:
        kind = counted(column["n_levels"], "level") if column["n_levels"] else column["kind"]
        rows.append([column["name"], kind, *(f"{column[name]:.4f}" for name in measures[:1])])
    text, hidden = format_table(rows, n_left=2), len(columns) - _MOST_LISTED
    return f"{text}\nand {counted(hidden, 'more column')}" if hidden > 0 else text
