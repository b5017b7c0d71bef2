"""The estimator that `--model` and `--set` describe."""

import ast
import difflib
from collections.abc import Mapping
from enum import StrEnum
from typing import Any

import fernwood as fw

from .options import Task


class Model(StrEnum):
    FOREST = "forest"
    EXTRA_TREES = "extra-trees"
    TREE = "tree"
    BAGGING = "bagging"
    FERNS = "ferns"
    BOOSTING = "boosting"
    ADABOOST = "adaboost"
    RANSAC = "ransac"


_FAMILIES = {
    Model.FOREST: "RandomForest",
    Model.EXTRA_TREES: "ExtraTrees",
    Model.TREE: "DecisionTree",
    Model.BAGGING: "Bagging",
    Model.FERNS: "RandomFerns",
    Model.BOOSTING: "Boosting",
    Model.ADABOOST: "AdaBoost",
    Model.RANSAC: "RANSAC",
}


def build(model: Model, task: str, settings: list[str], has_groups: bool) -> Any:
    """Unless set otherwise, a model is seeded, and has an out-of-bag score if it has bags."""
    role = "Classifier" if task == Task.CLASSIFICATION else "Regressor"
    if not hasattr(fw, _FAMILIES[model] + role):
        other = Model.ADABOOST if model == Model.BOOSTING else "another"
        raise ValueError(f"--model {model} cannot do {task}; choose {other}, or change --task.")
    estimator = getattr(fw, _FAMILIES[model] + role)(random_state=0)
    chosen = dict(map(_parse_setting, settings))
    if model in (Model.BAGGING, Model.BOOSTING, Model.ADABOOST, Model.RANSAC):
        has_settings = any(name.startswith("estimator__") for name in chosen)
        if learner := chosen.pop("estimator", has_settings and "tree"):
            estimator.estimator = _member(model, role, str(learner))
    if model == Model.BOOSTING and any(name.startswith("flavor__") for name in chosen):
        estimator.flavor = _named("flavor", chosen.pop("flavor", "gentle"), fw.flavors.BY_NAME)()
    _check_names(estimator, chosen)
    if chosen.get("bootstrap", has_groups or getattr(estimator, "bootstrap", False)):
        estimator.set_params(bootstrap=True, oob_score=True)
    return estimator.set_params(**chosen)


def apply_settings(estimator: Any, settings: list[str]) -> None:
    chosen = dict(map(_parse_setting, settings))
    _check_names(estimator, chosen)
    estimator.set_params(**chosen)


def _check_names(estimator: Any, chosen: dict[str, Any]) -> None:
    names = list(estimator.get_params())
    for name in chosen:
        if name not in names:
            closest = ", ".join(difflib.get_close_matches(name, names, cutoff=0))
            message = f"This model has no parameter {name!r}; the closest names are {closest}."
            raise ValueError(message.replace("__", "."))


def _member(model: Model, role: str, name: str) -> Any:
    tree = getattr(fw, "DecisionTree" + role)
    learners = {"stump": tree(max_depth=1), "tree": tree(max_depth=3)}
    if model == Model.BAGGING:
        learners["tree"] = tree()
    elif role == "Classifier":
        learners["stump"] = None  # boosting's own are quicker
    if model == Model.RANSAC:
        learners["linear"] = None
    if model == Model.BOOSTING:
        for pool in fw.learners.__all__:
            learners[pool.removeprefix("Random").lower()] = getattr(fw.learners, pool)()
    return _named("estimator", name, learners)


def _named(parameter: str, name: Any, choices: Mapping[str, Any]) -> Any:
    if str(name) not in choices:
        raise ValueError(f"--set {parameter} takes one of {', '.join(choices)}, and not {name!r}.")
    return choices[name]


def _parse_setting(setting: str) -> tuple[str, Any]:
    name, equals, text = (part.strip() for part in setting.partition("="))
    name = name.lower().replace("-", "_").replace(".", "__")
    if not equals:
        raise ValueError(f"--set takes NAME=VALUE, such as max_depth=8, and not {setting!r}.")
    try:
        return name, ast.literal_eval(text.title() if text.isalpha() else text)  # true, none
    except (ValueError, SyntaxError, TypeError):
        return name, text.lower()
