"""What each parameter of the models may be. One name means one thing in all of them."""

import functools
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeVar, dataclass_transform

import numpy as np

from ._docstrings import documented

_LARGEST = 2**31 - 1
_WHOLE, _REAL = (int, Integral), (float, int, Real)  # abstract classes are slow to test for

Model = TypeVar("Model")


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def estimator(shared: str = "") -> Callable[[type[Model]], type[Model]]:
    """Write the constructor that scikit-learn asks for, which only stores the fields.

    Also completes the docstrings from the `shared` text.
    """
    return lambda cls: documented(shared)(dataclass(cls, kw_only=True, eq=False, repr=False))


def refusing(name: str, advice: str) -> Callable[[type[Model]], type[Model]]:
    """Make an `estimator`'s constructor explain a parameter that users know from elsewhere."""

    def decorate(cls: Any) -> Any:
        construct = cls.__init__

        @functools.wraps(construct)
        def checked(self: Any, *arguments: Any, **keywords: Any) -> None:
            if name in keywords:
                raise TypeError(f"{cls.__name__} has no parameter {name!r}. {advice}")
            construct(self, *arguments, **keywords)

        cls.__init__ = checked
        return cls

    return decorate


class Rule(NamedTuple):
    accepts: Callable[[Any], bool]
    wording: str

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            lambda value: self.accepts(value) or other.accepts(value),
            f"{self.wording}, or {other.wording}",
        )


def whole(least: int, most: float = math.inf) -> Rule:
    return Rule(
        lambda value: isinstance(value, _WHOLE) and least <= int(value) <= most,
        f"a whole number from {least}" + (f" to {most:,}" if most < math.inf else " up"),
    )


def number(least: float, most: float = math.inf) -> Rule:
    return Rule(
        lambda value: isinstance(value, _REAL) and least <= float(value) <= most,
        f"a number from {least}" + (f" to {most}" if most < math.inf else " up"),
    )


def one_of(options: Collection[str]) -> Rule:
    wording = "one of " + ", ".join(map(repr, options))
    return Rule(lambda value: isinstance(value, str) and value in options, wording)


def instance(kinds: Any, wording: str) -> Rule:
    return Rule(lambda value: isinstance(value, kinds), wording)


NONE = instance(type(None), "None")
FLAG = instance(bool | np.bool_, "True or False")
SHARE = Rule(
    lambda value: isinstance(value, float | np.floating) and bool(0 < value <= 1),
    "a share above 0.0 and up to 1.0",
)
CLASS_WEIGHTS = instance(dict | list, "a dict, a list of dicts") | NONE

RULES = {
    "bootstrap": FLAG,
    "bootstrap_features": FLAG,
    "categorical_features": Rule(np.iterable, "a list of names, positions or flags") | NONE,
    "ccp_alpha": number(0),
    "class_weight": one_of(["balanced"]) | CLASS_WEIGHTS,
    "estimator": Rule(lambda value: hasattr(value, "fit"), "an estimator") | NONE,
    "learning_rate": number(1e-6, 100),
    "max_depth": whole(1) | NONE,
    "max_features": whole(1) | SHARE | one_of(["sqrt", "log2"]) | NONE,
    "max_leaf_nodes": whole(2) | NONE,
    "max_p_value": SHARE | NONE,
    "max_samples": whole(1, _LARGEST)
    | Rule(
        lambda value: isinstance(value, float | np.floating) and bool(0 < value <= 1000),
        "a share above 0.0",
    )
    | NONE,
    "mdl_pruning": FLAG,
    "memory_limit": number(0),
    "min_impurity_decrease": number(0),
    "min_samples_leaf": whole(1) | SHARE,
    "min_samples_split": whole(2) | SHARE,
    "min_weight_fraction_leaf": number(0, 0.5),
    "monotonic_cst": Rule(np.iterable, "a list of -1, 0 and 1, a dict of them by column") | NONE,
    "n_bins": whole(2, 64),
    "n_candidates": whole(1, 100_000_000),
    "n_estimators": whole(1, 1_000_000),
    "n_iter_no_change": whole(1) | NONE,
    "n_jobs": Rule(lambda value: isinstance(value, Integral) and value != 0, "a whole number but 0")
    | NONE,
    "oob_importance": FLAG | NONE,
    "oob_score": FLAG | Rule(callable, "a function of (y_true, y_predicted)"),
    "oob_step": whole(1) | NONE,
    "oob_tol": number(0),
    "quantiles": FLAG,
    "random_state": whole(0, 2**32 - 1) | instance(np.random.RandomState, "a RandomState") | NONE,
    "splitter": one_of(["best", "random"]),
    "tol": number(0),
    "validation_fraction": number(0, 0.9),
    "verbose": FLAG | whole(0),
    "voting": one_of(["average", "majority", "weighted"]),
    "warm_start": FLAG,
    "weight_trimming": number(0, 0.9),
}


def check_value(owner: str, name: str, value: Any, rule: Rule) -> None:
    if not rule.accepts(value):
        raise ValueError(
            f"The {name!r} parameter of {owner} must be {rule.wording}; got {value!r}."
        )


def check_parameter(model: Any, name: str) -> None:
    """A model's `_rules` come before the common ones. A subclass's own parameters have none."""
    if rule := model._rules.get(name) or RULES.get(name):
        check_value(type(model).__name__, name, getattr(model, name), rule)


def check_parameters(model: Any) -> None:
    for name in model.get_params(deep=False):
        check_parameter(model, name)


def count_of(limit: float | None, total: int) -> int:
    """A limit given as a count, as a share of `total`, or as None for no limit."""
    if limit is None:
        return _LARGEST
    return min(int(limit), _LARGEST) if isinstance(limit, Integral) else math.ceil(limit * total)


def feature_count(max_features: float | str | None, n_columns: int) -> int:
    if isinstance(max_features, str):
        return max(1, int(math.sqrt(n_columns) if max_features == "sqrt" else math.log2(n_columns)))
    if max_features is None or isinstance(max_features, Integral):
        return min(count_of(max_features, n_columns), n_columns)
    return max(1, int(max_features * n_columns))
