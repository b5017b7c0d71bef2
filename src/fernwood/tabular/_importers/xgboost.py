"""XGBoost's models, from their JSON."""

import json
from itertools import pairwise
from typing import Any

import numpy as np

from ..._engine.arrays import require
from ..._io import ubjson
from ..._models.converted import XGBOOST
from .source import Source, at_most_in_float32, categories_in, refusal, treelite

_GIVE_X = "give fw.convert a data frame X with the training table's columns and categories"


def from_estimator(model: Any, X: Any) -> Source:
    """Of a `Booster`, or of one of the estimators around it."""
    if not hasattr(model, "get_booster"):
        return from_json(ubjson.loads(model.save_raw("ubj")), X)
    _check_missing(model.missing)
    source = from_json(ubjson.loads(model.get_booster().save_raw("ubj")), X, is_estimator=True)
    is_classifier = model.__sklearn_tags__().estimator_type == "classifier"
    return source._replace(classes=[model.classes_] if is_classifier else [])


def from_json(document: dict[str, Any], X: Any, is_estimator: bool = False) -> Source:
    learner = document["learner"]
    booster, attributes = learner["gradient_booster"], learner.get("attributes", {})
    # Before version 2, an estimator wrote its parameters into its file.
    _check_missing(json.loads(attributes.get("scikit_learn", "{}")).get("missing"))
    if booster["name"] == "gblinear":
        raise refusal(XGBOOST, "it is a linear model (gblinear)")
    if (objective := learner["objective"]["name"]) == "binary:hinge":
        raise refusal(XGBOOST, f"Fernwood lacks the link of its objective, {objective}")
    model = booster.get("gbtree", booster)["model"]
    # After early stopping, the estimators predict with the best round; a Booster uses them all.
    if "best_iteration" in attributes and (is_estimator or "scikit_learn" in attributes):
        n_rounds = int(attributes["best_iteration"]) + 1
        n_trees = model["iteration_indptr"][n_rounds]
        del model["trees"][n_trees:], model["tree_info"][n_trees:]
        del model["iteration_indptr"][n_rounds + 1 :], booster.get("weight_drop", [])[n_trees:]
        model["gbtree_model_param"]["num_trees"] = str(n_trees)
    sizes = learner["learner_model_param"]
    n_scores = max(int(sizes["num_class"]), int(sizes.get("num_target", 1)))
    n_outputs = sum(max(int(one["tree_param"]["size_leaf_vector"]), 1) for one in model["trees"])
    is_whole = 0 < n_scores <= n_outputs and len(model["tree_info"]) == len(model["trees"])
    require(is_whole, "The XGBoost model is damaged.")
    for tree in model["trees"]:
        _check_tree(tree)
    kinds = learner.get("feature_types", [])
    stored = model.pop("cats", {}).get("enc")  # which Treelite refuses
    categories = _categories([i for i, kind in enumerate(kinds) if kind == "c"], stored, X)
    imported = treelite().frontend.from_xgboost_json(json.dumps(document), allow_unknown_field=True)
    return Source(XGBOOST, imported, _thresholds, learner.get("feature_names") or None, categories)


def _check_missing(missing: float | None) -> None:
    if missing is not None and missing == missing:
        raise refusal(XGBOOST, f"it takes {missing:g} as missing (missing=), and not NaN")


def _check_tree(tree: dict[str, Any]) -> None:
    """Refuse what Treelite would follow out of its arrays, or round in a circle."""
    lefts, rights = (np.array(tree[f"{side}_children"], np.int64) for side in ("left", "right"))
    children = np.append(lefts[lefts != -1], rights[lefts != -1])
    starts, sizes = (tree.get(f"categories_{one}", []) for one in ("segments", "sizes"))
    listed = [node for node, kind in enumerate(tree.get("split_type", [])) if kind]
    is_whole = (
        len(lefts) == int(tree["tree_param"]["num_nodes"]) > 0
        and len(set(children)) == len(children)
        and ((children > 0) & (children < len(lefts))).all()
        and set(listed) <= {*tree.get("categories_nodes", []), *np.flatnonzero(lefts == -1)}
        and len(starts) == len(sizes) == len(tree.get("categories_nodes", []))
        and min([0, *starts, *sizes]) == 0
        and max(np.add(starts, sizes), default=0) <= len(tree.get("categories", []))
    )
    require(is_whole, "The XGBoost model is damaged.")


def _thresholds(thresholds: np.ndarray) -> np.ndarray:
    """XGBoost sends a row left if its float32 value is less than the threshold."""
    return at_most_in_float32(np.nextafter(thresholds.astype(np.float32), np.float32(-np.inf)))


def _categories(columns: list[int], stored: list[Any] | None, X: Any) -> dict[int, list[Any]]:
    given, found = {} if X is None else categories_in(X), {}
    for column in columns:
        found[column] = (_names(stored[column]) if stored else None) or given.get(column)
        if found[column] is None:
            raise refusal(XGBOOST, f"it has not kept the names of its categories; {_GIVE_X}")
    return {column: own or [] for column, own in found.items()}


def _names(stored: dict[str, Any]) -> list[Any] | None:
    if "offsets" not in stored:
        return stored["values"]
    if not all(0 <= byte < 128 for byte in stored["values"]):
        return None  # XGBoost 3.2 counts letters but cuts bytes, so such names come out garbled
    text = bytes(stored["values"]).decode()
    return [text[start:end] for start, end in pairwise(stored["offsets"])]
