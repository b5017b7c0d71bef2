"""LightGBM's models, from their text."""

import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ..._engine.arrays import require
from ..._models.converted import LIGHTGBM
from .source import Source, categories_in, refusal, treelite

_ZERO = float(np.float32(1e-35))  # values this near to zero are read as zero
_IS_CATEGORICAL, _MISSING_TYPE, _ZERO_IS_MISSING = 1, 12, 4  # bits of a split's `decision_type`
_GIVE_X = "give fw.convert a data frame X with the training table's columns and types"


def from_estimator(model: Any, X: Any) -> Source:
    """Of a `Booster`, or of one of the estimators around it."""
    source = from_text(getattr(model, "booster_", model).model_to_string(), X)
    if not hasattr(model, "booster_"):
        return source
    return source._replace(classes=[model.classes_] if hasattr(model, "classes_") else [])


def from_text(text: str, X: Any) -> Source:
    body, end, tail = text.replace("\r\n", "\n").partition("\nend of trees")
    require(end, "The LightGBM model is cut short.")
    header, *trees = map(_fields, re.split(r"\nTree=\d+\n", body))
    objective = header.get("objective", "custom")
    if "sqrt" in objective.split():
        raise refusal(LIGHTGBM, "reg_sqrt squares its prediction")
    if objective.startswith(("multiclassova", "cross_entropy_lambda")):
        raise refusal(LIGHTGBM, f"Fernwood lacks the link of its objective, {objective.split()[0]}")
    names, ranges = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    sizes = {len(names), len(ranges), int(header["max_feature_idx"]) + 1}
    require(len(sizes) == 1 and trees, "The LightGBM model is damaged.")
    require(1 <= int(header["num_class"]) <= len(trees), "The LightGBM model is damaged.")
    for tree in trees:
        _check_tree(tree)
    with TemporaryDirectory() as folder:  # Treelite takes text only from a Booster
        (path := Path(folder, "model.txt")).write_text(body, "utf-8")
        imported = treelite().frontend.load_lightgbm_model(path)
    is_named = names != [f"Column_{index}" for index in range(len(names))]
    categories = _categories(ranges, tail, X)
    return Source(LIGHTGBM, imported, _thresholds, names if is_named else None, categories)


def _fields(text: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in text.split("\n"))


def _check_tree(tree: dict[str, str]) -> None:
    """Refuse what Treelite would read wrongly, or follow out of its arrays."""

    def numbers(name: str) -> np.ndarray:
        return np.array(tree.get(name, "").split(), np.int64)

    if tree.get("is_linear", "0") != "0":
        raise refusal(LIGHTGBM, "its leaves are linear models (linear_tree)")
    n_splits, kinds = int(tree["num_leaves"]) - 1, numbers("decision_type")
    if (kinds & (_MISSING_TYPE | _IS_CATEGORICAL) == _ZERO_IS_MISSING).any():
        raise refusal(LIGHTGBM, "it takes zeros as missing (zero_as_missing)")
    lefts, rights, bounds = map(numbers, ("left_child", "right_child", "cat_boundaries"))
    thresholds = np.array(tree["threshold"].split(), np.float64)
    is_whole = len(lefts) == len(rights) == len(kinds) == len(thresholds) == n_splits
    if is_whole and n_splits:
        nodes = np.delete(np.arange(-n_splits - 1, n_splits), n_splits + 1)  # but the root
        is_whole = bool(
            np.array_equal(np.sort([*lefts, *rights]), nodes)
            and np.isin(thresholds[kinds & _IS_CATEGORICAL > 0], range(len(bounds) - 1)).all()
            and int(tree["num_cat"]) == len(bounds[1:])
            and (np.diff([0, *bounds]) >= 0).all()
            and bounds.max(initial=0) == len(numbers("cat_threshold"))
        )
    require(is_whole, "The LightGBM model is damaged.")


def _thresholds(thresholds: np.ndarray) -> np.ndarray:
    around_zero = np.where(thresholds < 0, np.nextafter(-_ZERO, -1), _ZERO)
    return np.where(np.abs(thresholds) <= _ZERO, around_zero, thresholds)


def _categories(ranges: list[str], tail: str, X: Any) -> dict[int, Any]:
    """A data frame's categories where the model came from one; else the codes themselves."""
    codes = {
        column: [code for code in map(int, one.split(":")) if code >= 0]
        for column, one in enumerate(ranges)
        if one != "none" and not one.startswith("[")
    }
    written = re.search(r"^pandas_categorical:(.*)", tail, re.MULTILINE)
    lists = (written and json.loads(written[1])) or []
    declared = re.search(r"^\[categorical_feature: ([\d,]+)\]", tail, re.MULTILINE)
    # The model does not say whose lists they are. Ordered categories are not declared.
    columns = sorted({*codes, *map(int, declared[1].split(",") if declared else ())})
    if X is not None:
        columns = list(categories_in(X))
        require(len(columns) == len(lists), "X has other categorical columns than in training.")
    elif lists and len(lists) != len(columns):
        raise refusal(LIGHTGBM, f"it does not say which columns had categories; {_GIVE_X}")
    # A code that training did not keep goes where a missing value does, so needs no name.
    by_code = {column: {code: code for code in sorted(own)} for column, own in codes.items()}
    return by_code | dict(zip(columns, lists, strict=False))
