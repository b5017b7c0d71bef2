"""What a fitted model is."""

import inspect
from typing import Any

import numpy as np

from .._estimator import model_of
from .._models.base import ImageModel
from .._text import counted, format_table, printable
from .result import Report

_MOST_LISTED = 20
_MEASURES = ("oob_importance", "significant_importance", "importance")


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

    - Tables: `task`, `targets`, `classes` (a list for each output), `oob_score`, `rules` and
      `columns`. A column has `name`, `kind`, `n_levels`, and if the model can tell, `importance`
      and either `oob_importance` or `significant_importance`.
    - Trees, also bagged or boosted: `n_trees`, `n_leaves`, `depth`.
    - Bagging: `n_members`. Boosting: `n_rounds`, `n_members`.
    - Ferns: `n_ferns`, `n_tests`. RANSAC: `n_inliers`, `n_outliers`.
    - Detectors: `features`, `window`, `threshold`, `n_trees`, `training`; of a cascade also
      `n_stages`, `n_nodes`; of a Hough forest `n_leaves`, `depth`, `n_votes`.
    - Pixel forests: `classes`, `n_channels`, `reach`, `n_trees`, `n_leaves`, `depth`.
    - Keypoint ferns: `target_size`, `n_keypoints`, `n_ferns`, `n_tests`, `n_bytes`.

    Examples
    --------
    >>> import fernwood as fw
    >>> tree = fw.DecisionTreeClassifier().fit([[1], [2]], ["no", "yes"])
    >>> fw.describe(tree)["rules"]
    ['if x0 <= 1.5: no (100% of 1 row)', 'else: yes (100% of 1 row)']
    """
    if isinstance(learned := model_of(model), ImageModel):
        return _describe_image_model(model, learned)
    # Models of images are described without scikit-learn, which these import.
    from .._models.base import TableModel
    from .._models.tree_ensemble import TreeEnsemble
    from .importances import best_importances
    from .rules import rules_of

    fitted = model_of(model, TableModel)
    schema, sizes = fitted.schema, fitted.sizes()
    columns: list[dict[str, Any]] = [
        {"name": name, "kind": kind, "n_levels": len(categories)}
        for name, kind, categories in zip(
            schema.labels, schema.kinds, schema.categories, strict=True
        )
    ]
    best = best_importances(model)
    measures = {
        "importance": fitted.importances(),
        "significant_importance": best.values
        if best and best.measure == "significant splits"
        else None,
        "oob_importance": getattr(model, "oob_importances_", None),
    }
    for measure, values in measures.items():
        for column, value in zip(columns, () if values is None else values, strict=False):
            column[measure] = float(value)
    facts: dict[str, Any] = {
        "model": type(model).__name__,
        "parameters": changed_parameters(model),
        "task": "classification" if fitted.targets.classes else "regression",
        "targets": fitted.targets.names,
        "classes": [_plain(classes) for classes in fitted.targets.classes],
        **sizes,
        "oob_score": getattr(model, "oob_score_", None),
        "columns": columns,
        "rules": None,
    }
    if (
        isinstance(fitted, TreeEnsemble)
        and sizes["n_trees"] == 1
        and sizes["n_leaves"] <= max_leaves
    ):
        facts["rules"] = rules_of(fitted)
    texts = [_summary(facts, sizes), _columns(columns), _rules(facts)]
    return Report(facts, "\n\n".join(filter(None, texts)))


def _describe_image_model(estimator: Any, model: ImageModel) -> Report:
    facts = {"model": type(estimator).__name__, "parameters": changed_parameters(estimator)}
    own = model.describe()
    heading = {"targets": own.targets, "classes": own.classes, "oob_score": None}
    return Report(facts | own.facts, _summary(facts | heading, model.sizes(), own.rows))


def changed_parameters(model: Any) -> dict[str, Any]:
    defaults = inspect.signature(type(model)).parameters
    return {
        name: _plain(value)
        for name, value in model.get_params(deep=False).items()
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


def _summary(facts: dict[str, Any], sizes: dict[str, int], more_rows: Any = ()) -> str:
    settings = ", ".join(f"{name}={value!r}" for name, value in facts["parameters"].items())
    rows = [["Model", f"{facts['model']}({settings})"]]
    rows += [["Target", name] for name in facts["targets"] if name]
    for classes in facts["classes"]:
        more = f" and {len(classes) - _MOST_LISTED:,} more" if len(classes) > _MOST_LISTED else ""
        rows.append(["Classes", ", ".join(map(str, classes[:_MOST_LISTED])) + more])
    rows.append(
        ["Size", ", ".join(f"{name.removeprefix('n_')} {size:,}" for name, size in sizes.items())]
    )
    if facts["oob_score"] is not None:
        rows.append(["Out-of-bag score", facts["oob_score"]])
    return format_table([*rows, *more_rows], n_left=2)


def _columns(columns: list[dict[str, Any]]) -> str:
    """Ranked by the most honest measure of importance that they have, which alone is shown."""
    measures = [name for name in _MEASURES if not np.isnan(columns[0].get(name, np.nan))]
    rows = [["column", "kind", *measures[:1]]]
    ranked = sorted(columns, key=lambda column: [-column[name] for name in measures])
    for column in ranked[:_MOST_LISTED]:
        kind = counted(column["n_levels"], "level") if column["n_levels"] else column["kind"]
        rows.append([column["name"], kind, *(f"{column[name]:.4f}" for name in measures[:1])])
    hidden = len(columns) - _MOST_LISTED
    return format_table(rows, n_left=2) + (
        f"\nand {counted(hidden, 'more column')}" if hidden > 0 else ""
    )


def _rules(facts: dict[str, Any]) -> str:
    if facts["rules"] is None:
        return ""
    heading = "Rules (a missing value or an unseen level takes the else branch)"
    return "\n".join([heading, *map(printable, facts["rules"])])
