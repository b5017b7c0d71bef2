"""What a fitted model is."""

import inspect
from typing import Any

import numpy as np

from ..tabular._base import fitted_trees
from .rules import rules_of
from .text import Report, counted, grid, shown

_MOST_LISTED = 20


def describe(model: Any, *, max_leaves: int = 32) -> Report:
    """A model's settings, size and columns, and its rules if it is one tree of `max_leaves` or fewer.

    The result is a dict that prints as text.

    >>> from fernwood import DecisionTreeClassifier
    >>> describe(DecisionTreeClassifier().fit([[1], [2]], ["no", "yes"]))["rules"]
    ['if x0 <= 1.5: no (100% of 1 row)', 'else: yes (100% of 1 row)']
    """
    fitted = fitted_trees(model)
    schema, importances = fitted.schema, fitted.importances()
    columns: list[dict[str, Any]] = [
        {"name": name, "kind": kind, "n_levels": len(levels), "importance": float(importance)}
        for name, kind, levels, importance in zip(
            schema.labels, schema.kinds, schema.levels, importances, strict=True
        )
    ]
    for column, importance in zip(columns, getattr(model, "oob_importances_", ()), strict=False):
        column["oob_importance"] = float(importance)
    facts: dict[str, Any] = {
        "model": type(model).__name__,
        "parameters": _changed_parameters(model),
        "task": "classification" if fitted.outputs.classes else "regression",
        "targets": fitted.outputs.names,
        "classes": [_plain(classes) for classes in fitted.outputs.classes],
        "n_trees": len(fitted.trees),
        "n_leaves": sum(len(tree.leaves.n_rows) for tree in fitted.trees),
        "depth": max(int(tree.splits.depths()[-1]) for tree in fitted.trees),
        "oob_score": getattr(model, "oob_score_", None),
        "columns": columns,
    }
    is_small_tree = facts["n_trees"] == 1 and facts["n_leaves"] <= max_leaves
    facts["rules"] = rules_of(fitted) if is_small_tree else None
    return Report(
        facts, "\n\n".join(filter(None, [_summary(facts), _columns(columns), _rules(facts)]))
    )


def _changed_parameters(model: Any) -> dict[str, Any]:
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


def _summary(facts: dict[str, Any]) -> str:
    settings = ", ".join(f"{name}={value!r}" for name, value in facts["parameters"].items())
    trees, leaves = counted(facts["n_trees"], "tree"), counted(facts["n_leaves"], "leaf", "leaves")
    rows = [["Model", f"{facts['model']}({settings})"]]
    rows += [["Target", name] for name in facts["targets"] if name]
    for classes in facts["classes"]:
        more = f" and {len(classes) - _MOST_LISTED:,} more" if len(classes) > _MOST_LISTED else ""
        rows.append(["Classes", ", ".join(map(str, classes[:_MOST_LISTED])) + more])
    rows.append(["Size", f"{trees}, {leaves}, depth {facts['depth']}"])
    if facts["oob_score"] is not None:
        rows.append(["Out-of-bag score", facts["oob_score"]])
    return grid(rows, n_left=2)


def _columns(columns: list[dict[str, Any]]) -> str:
    measures = [name for name in ("importance", "oob_importance") if name in columns[0]]
    rows = [["column", "kind", *measures]]
    for column in sorted(columns, key=lambda column: -column[measures[-1]])[:_MOST_LISTED]:
        kind = counted(column["n_levels"], "level") if column["n_levels"] else column["kind"]
        rows.append([column["name"], kind, *(f"{column[name]:.4f}" for name in measures)])
    hidden = len(columns) - _MOST_LISTED
    return grid(rows, n_left=2) + (f"\nand {counted(hidden, 'more column')}" if hidden > 0 else "")


def _rules(facts: dict[str, Any]) -> str:
    if facts["rules"] is None:
        return ""
    heading = "Rules (a missing value or an unseen level takes the else branch)"
    return "\n".join([heading, *map(shown, facts["rules"])])
